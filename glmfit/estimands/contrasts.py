"""Comparisons among the rows of any Estimates, and their joint test."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.threads import numerical
from glmfit.errors import choose, listing
from glmfit.estimands.coefficients import combinations, nonzero_weights
from glmfit.estimands.estimates import Estimates
from glmfit.estimands.interval_method import choose_method
from glmfit.formula.spec import Spec
from glmfit.formula.terms import cells
from glmfit.hypotheses.distributions import Test
from glmfit.hypotheses.multiplicity import ADJUSTMENTS
from glmfit.hypotheses.wald import hypothesis_names, read_hypothesis, spanning_rows, wald_of
from glmfit.inference.model import Model
from glmfit.typing import Scheme

SCHEMES = get_args(Scheme)
#: The most rows that are compared, tested or given a covariance, and the most comparisons made.
MOST_ROWS = 5_000
# The keys that say what is estimated. The others say where: in which stratum, at which values, for which row.
_WHAT = ("term", "contrast", "outcome")


class _Member(NamedTuple):
    name: Any
    #: None for a factor's reference level, whose log ratio is 0.
    row: int | None


def require_few(estimates: Estimates, task: str) -> None:
    if len(estimates.values) > MOST_ROWS:
        raise ValueError(
            f"{task} takes at most {MOST_ROWS:,} rows, and this table has {len(estimates.values):,}. "
            "Choose fewer rows or variables, or average with by=."
        )


@numerical
def contrast(estimates: Estimates, how: Any, adjust: str | None) -> Estimates:
    """Of ratios they are ratios. Of anything else they are differences, on the scale that is shown."""
    choose("adjust", adjust, (None, *ADJUSTMENTS))
    require_few(estimates, "contrast()")
    is_ratio = estimates.scale is not None and estimates.has_null
    source = estimates if is_ratio else estimates.as_reported()
    if isinstance(how, str):
        choose("how", how, SCHEMES)
        keys, weights = _by_scheme(source, how, is_ratio)
    else:
        keys, weights = _by_matrix(how, len(source.values))
    # A row without an estimate or an error spoils only the comparisons that use it.
    is_finite, is_used = np.isfinite(source.values), weights != 0
    values = weights @ np.where(is_finite, source.values, 0)
    for row in np.flatnonzero(~is_finite):
        values += np.where(is_used[:, row], weights[:, row] * source.values[row], 0)
    jacobian = weights @ np.nan_to_num(source.jacobian.matrix())
    jacobian[(is_used & np.isnan(source.errors)).any(axis=1)] = np.nan
    return replace(Estimates.of(keys, values, jacobian, source), scale=source.scale, adjust=adjust)


def _by_matrix(how: Any, size: int) -> tuple[list[dict[str, Any]], Array]:
    names = list(how) if isinstance(how, Mapping) else list(how.index) if isinstance(how, pd.DataFrame) else None
    try:
        weights = np.array(list(how.values()) if isinstance(how, Mapping) else how, dtype=float, ndmin=2)
    except (TypeError, ValueError):
        weights = np.zeros((0, 0))
    if weights.ndim != 2 or weights.shape[1] != size or not len(weights) or not np.isfinite(weights).all():
        raise ValueError(
            f"how= is {listing(SCHEMES)}, or a matrix with a row for each comparison and a number for each of the "
            f"{size} rows of to_frame(), such as {[-1, 1, *[0] * (size - 2)][: min(size, 8)]}."
        )
    if not weights.any(axis=1).all():
        raise ValueError("A row of how= is all 0, so it compares nothing. Remove it.")
    names = names or [written(row, [f"row {k + 1}" for k in range(size)]) for row in weights]
    return [{"contrast": name} for name in names], weights


def written(weights: Array, names: Sequence[str]) -> str:
    """A linear combination as text, with what is added before what is subtracted."""
    parts = []
    for k in sorted(np.flatnonzero(weights).tolist(), key=lambda k: weights[k] < 0):
        size = "" if abs(weights[k]) == 1 else f"{abs(weights[k]):.4g} × "
        parts.append(f"{'+' if weights[k] > 0 else '-'} {size}{names[k]}")
    return " ".join(parts).removeprefix("+ ")


def _by_scheme(estimates: Estimates, how: str, is_ratio: bool) -> tuple[list[dict[str, Any]], Array]:
    families, key = _families(estimates, is_ratio)
    compared = [(shared, members, pair) for shared, members in families.items() for pair in _pairs(how, len(members))]
    if not compared:
        raise ValueError(
            "No variable has two rows in this table, so there is nothing to compare. Ask for a factor's levels, or "
            "for groups with by=. To compare different variables, give a matrix."
        )
    keys, weights = [], np.zeros((len(compared), len(estimates.values)))
    for into, (shared, members, pair) in zip(weights, compared):
        first, second = (members[k] for k in pair)
        for member, sign in ((first, -1), (second, 1)):
            if member.row is not None:
                into[member.row] = sign
        keys.append(dict(shared) | {key: f"{second.name} {'/' if is_ratio else '-'} {first.name}"})
    return keys, weights


def _pairs(how: str, count: int) -> list[tuple[int, int]]:
    if how != "pairwise":
        return [(0 if how == "reference" else k - 1, k) for k in range(1, count)]
    if count * (count - 1) // 2 > MOST_ROWS:
        raise ValueError(f"{count} rows make more than {MOST_ROWS:,} pairs. Use 'reference' or 'sequential'.")
    return list(itertools.combinations(range(count), 2))


def _families(estimates: Estimates, is_ratio: bool) -> tuple[dict[tuple[Any, ...], list[_Member]], str]:
    """The rows that are compared with one another, by the keys that they share; and the key that names a comparison.

    Where an estimate comes in several strata, those are compared. Otherwise a variable's levels are.
    """
    keys = {name: list(column) for name, column in estimates.keys.items()}
    where = [name for name in keys if name not in _WHAT and len(set(keys[name])) > 1]
    columns = {} if estimates.model is None else _factor_columns(estimates.model.spec)
    families: dict[tuple[Any, ...], list[_Member]] = {}
    for row in range(len(estimates.values)):
        own = {name: column[row] for name, column in keys.items()}
        if where:
            label = ", ".join(f"{name} = {_text(own.pop(name))}" for name in where)
            families.setdefault(tuple(own.items()), []).append(_Member(_bracketed(label), row))
            continue
        shared, level, reference = _as_level(columns, own, is_ratio)
        first = [] if reference is None else [_Member(reference, None)]
        families.setdefault(tuple(shared.items()), first).append(_Member(level, row))
    is_taken = any(name == "contrast" for shared in families for name, _ in shared)
    return families, "comparison" if is_taken else "contrast"


def _as_level(
    columns: Mapping[str, tuple[str, str, str | None]], keys: dict[str, Any], is_ratio: bool
) -> tuple[dict[str, Any], str, str | None]:
    """The keys that a row shares with the rest of its variable, its own name, and that of any reference level."""
    if (found := columns.get(keys.get("term", ""))) is not None:
        variable, level, reference = found
        return keys | {"term": variable}, level, reference if is_ratio else None
    if "term" not in keys and "contrast" not in keys:
        # One prediction for each class.
        return {}, _text(keys.get("outcome", "")), None
    name = str(keys.pop("contrast", ""))
    level, is_divided, reference = name.rpartition(" / ")
    return (keys, level, reference) if is_ratio and is_divided and "term" in keys else (keys, _bracketed(name), None)


def _factor_columns(spec: Spec) -> dict[str, tuple[str, str, str | None]]:
    """By the name of each column that has a factor in it: its variable, its level, and any reference level."""
    found = {}
    for term in spec.terms:
        for column, cell in zip(term.columns, cells(term, spec.factors)):
            coded = [(spec.factors[i].levels or (), contrast, k) for i, contrast, k in cell if contrast is not None]
            if not coded or any(spec.factors[i].width > 1 for i in term.factors):
                continue
            names = [c.suffixes[k] if c.matrix is not None else _text(at[c.levels_of_columns[k]]) for at, c, k in coded]
            levels, first, _ = coded[0]
            reference = None if len(cell) > 1 or first.reference is None else _text(levels[first.reference])
            found[spec.names[column]] = spec.term_label(term), " × ".join(names), reference
    return found


def _text(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _bracketed(name: str) -> str:
    return f"({name})" if " " in name else name


@numerical
def joint_test(estimates: Estimates) -> Test:
    """That all the rows are null. Those that follow from others, as most pairs do, add nothing."""
    require_few(estimates, "wald_test()")
    if not estimates.has_null:
        raise ValueError("Predictions have no null value to test. Compare them first: contrast('reference').")
    if np.isnan(estimates.errors).any():
        raise ValueError("Some rows of this table have no standard error. Ask for a table without them.")
    rows = estimates.jacobian.matrix()
    kept = spanning_rows(estimates.covariance.deciding_columns(rows))
    return wald_of(estimates.covariance, rows[kept], estimates.values[kept])


@numerical
def of_coefficients(model: Model, hypothesis: Any, level: float, ci: str | None) -> Estimates:
    model.require_inference("contrast()")
    index = model.coefficients.index
    rows, constants = read_hypothesis(index, hypothesis)
    if constants.any():
        raise ValueError("contrast() takes sums of coefficients, such as 'a - b'. To test a value, use wald_test().")
    names = hypothesis_names(index)
    sums = [nonzero_weights(row) for row in rows]
    return combinations(
        model, {"contrast": [written(row, names) for row in rows]}, sums, level, choose_method(model, ci)
    )

"""The ratio at each value of a number against a reference value, and Wald tests of that curve's shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.threads import numerical
from glmfit.errors import DataWarning, listing, warn
from glmfit.estimands.coefficients import combinations, nonzero_weights
from glmfit.estimands.estimates import Estimates, Profile
from glmfit.estimands.increments import five_numbers, quantiles_of, strata_of
from glmfit.estimands.interval_method import IntervalMethod
from glmfit.estimands.variables import (
    crossed_with,
    grid,
    is_binary,
    is_numeric,
    names_of,
    samples_of,
    settings,
    warn_of_extrapolation,
)
from glmfit.families import LINKS
from glmfit.formula.columns import Numbers
from glmfit.formula.rows import Rows, constant
from glmfit.formula.spec import Spec
from glmfit.hypotheses.distributions import Test, test_frame
from glmfit.hypotheses.wald import wald
from glmfit.inference.model import Model

ASSOCIATION, NON_LINEARITY, LOG_NON_LINEARITY = "association", "non-linearity", "non-linearity in the logarithm"
INTERACTION = "interaction"

# By default the curve leaves out this share of the rows at each end, where a few values would take most of the axis.
_TAIL = 0.01
# Enough points to look smooth. A round step gives up to two and a half times as many.
_LEAST_POINTS = 50
#: Of the default values, a printed table has one in so many.
PRINTED_EVERY = 10
# Where each quarter of the data is probed for the shapes that the curve can take. Skewed data crowd at one end of a
# quarter, and their knots with them.
_NEAR_END = np.geomspace(1e-6, 0.5, 100)
_PROBES = np.unique([*np.linspace(0, 1, 101), *_NEAR_END, *(1 - _NEAR_END)])
_BINS = 60


@dataclass(frozen=True, eq=False)
class RatioCurves:
    name: str
    reference: float
    #: A row for each outcome (where there are several), stratum and value, in that order.
    estimates: Estimates
    #: The keys of each curve.
    groups: list[dict[str, Any]]
    values: Array
    #: The positions of the values that are worth printing.
    printed: Array
    #: The keys of a curve, which test it is, and the result.
    tests: list[tuple[dict[str, Any], str, Test]]

    def test_frame(self) -> pd.DataFrame:
        names = list(self.estimates.keys)[:-1]
        keys = {name: [group.get(key) for group, _, _ in self.tests] for name, key in zip(names, self.groups[0])}
        taken = test_frame({"test": [kind for _, kind, _ in self.tests]}, [test for _, _, test in self.tests])
        return pd.concat([pd.DataFrame(keys).rename(columns={name: f"{name}_" for name in taken}), taken], axis=1)


@numerical
def ratio_curves(
    model: Model, variable: Any, reference: Any, by: Any, values: Any, level: float, method: IntervalMethod
) -> RatioCurves:
    name, strata = _read_variable(model, variable), strata_of(model, by)
    _require_strata(model.spec, name, strata)
    points = grid(strata)
    if strata:
        warn_of_extrapolation(model.spec, settings(model.spec, points))
    reference = five_numbers(model, name)[2] if reference is None else _read_numbers("reference", reference, 0).item()
    if values is None:
        values, printed = _round_values(model, name, reference)
    else:
        values = np.unique(_read_numbers("values", values, 1))
        printed = np.arange(len(values))
    probes = _probes(model, name, np.append(values, reference))

    outcomes = list(dict.fromkeys(model.coefficients.index.outcomes or [None]))
    groups, sums, tests = [], [], []
    for outcome in outcomes:
        own = {} if outcome is None else {model.spec.outcome.name: outcome}
        log_ratios = partial(_log_ratios, model, name, outcome)
        shapes = [log_ratios(point, probes, probes[0]) for point in points]
        for point, shape in zip(points, shapes):
            groups.append(own | point)
            rows = log_ratios(point, values, reference)
            sums += [nonzero_weights(row) for row in rows]
            tests += [(groups[-1], kind, test) for kind, test in _shape_tests(model, probes, shape).items()]
        if len(points) > 1:
            tests.append((own, INTERACTION, _test(model, np.vstack([shape - shapes[0] for shape in shapes[1:]]))))

    lines = [[*group.values(), value] for group, value in product(groups, values.tolist())]
    names = [f"{key}_" if key == "outcome" and outcomes != [None] else key for key in [*strata, name]]
    keys = dict(zip(names if outcomes == [None] else ["outcome", *names], map(list, zip(*lines))))
    found = combinations(model, keys, sums, level, method, are_cells=True)
    # At the reference the ratio is 1 by definition: it has no test, and no degrees of freedom to find limits from.
    fixed = {k: Profile(np.nan, 0.0, 0.0) for k, weights in enumerate(sums) if not weights}
    found = replace(found, scale=LINKS["log"], profiles={**found.profiles, **fixed})
    return RatioCurves(name, reference, found, groups, values, printed, tests)


def _read_variable(model: Model, variable: Any) -> str:
    spec = model.spec
    (name,) = names_of(spec, [variable], "variable", spec.variables)
    if not is_numeric(spec, name):
        raise ValueError(f"A curve is for a number, and {name!r} is a factor. Call ratios({name!r}).plot().")
    if model.results.is_binary.get(name) or (model.typical_rows is not None and is_binary(model.typical_rows, name)):
        raise ValueError(f"{name!r} is only 0 or 1, so it has one ratio and no curve. Call ratios({name!r}).")
    for term in spec.terms_with(spec.factors_with([name])):
        for i in term.factors:
            spec.factors[i].expression.require_rowwise()
    return name


def _require_strata(spec: Spec, name: str, strata: Mapping[str, Any]) -> None:
    """They must be just the variables that the curve depends on."""
    crossed = crossed_with(spec, name)
    if name in strata:
        raise ValueError(f"{name!r} cannot be both the variable and in by=. Name another for one of them.")
    if apart := [other for other in strata if other not in crossed]:
        raise ValueError(
            f"The formula has no interaction of {name} with {apart[0]}, so the curve is the same in every stratum. "
            f"Cross them with *, or leave {apart[0]!r} out of by=."
        )
    if needed := [other for other in crossed if other not in strata]:
        raise ValueError(
            f"The curve of {name!r} depends on {listing(needed)}, so there is no single one. Give "
            f"by={crossed if crossed[1:] else crossed[0]!r}, or choose values with by={{{needed[0]!r}: [...]}}."
        )


def _read_numbers(option: str, given: Any, dimensions: int) -> Array:
    found = np.asarray(list(given) if pd.api.types.is_list_like(given) else given)
    if found.ndim != dimensions or found.dtype.kind not in "fiu" or not found.size or not np.isfinite(found).all():
        wanted = "a list of finite numbers" if dimensions else "one finite number"
        raise ValueError(f"{option}= must be {wanted}, but got {given!r:.60}.")
    return found.astype(float)


def _round_values(model: Model, name: str, reference: float) -> tuple[Array, Array]:
    """Round values over most of the data, with the reference; and the positions of the roundest."""
    least, *_, most = five_numbers(model, name)
    low, high = least, most
    if model.typical_rows is not None:
        low, high = quantiles_of(model, name, np.array([_TAIL, 1 - _TAIL]), "A curve")
    low, high = (min(low, reference), max(high, reference)) if low < high else (least, most)
    if low == high:
        raise ValueError(f"{name!r} is {low:g} in every row, so it has no curve.")
    power = int(np.floor(np.log10((high - low) / _LEAST_POINTS)))
    step = max(m * 10.0**power for m in (1, 2, 5) if m == 1 or m * 10.0**power <= (high - low) / _LEAST_POINTS)
    multiples = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    steps = np.clip(np.round(multiples * step, max(-power, 0)), low, high)
    values = np.union1d(steps, reference)
    return values, np.flatnonzero(np.isin(values, [*steps[multiples % PRINTED_EVERY == 0], reference]))


def _probes(model: Model, name: str, asked: Array) -> Array:
    """Values over the whole range of the data, so that no test depends on the part that is shown."""
    ends = [asked.min(), asked.max()]
    # A saved model has the quartiles of every spline. Any range shows the shape of other terms.
    has_range = model.typical_rows is not None or name in model.results.quartiles
    anchors = five_numbers(model, name) if has_range else ends
    if beyond := [value for value in np.unique(ends) if not anchors[0] <= value <= anchors[-1]]:
        warn(
            f"{name} runs from {anchors[0]:g} to {anchors[-1]:g} in the fit, so its curve is extrapolated to "
            f"{listing(beyond, 4)}. Take care with those ratios, or choose values and a reference in that range.",
            DataWarning,
        )
    return np.unique([np.clip(low + (high - low) * _PROBES, low, high) for low, high in pairwise(anchors)])


def _log_ratios(
    model: Model, name: str, outcome: Any, point: Mapping[str, Any], values: Array, reference: float
) -> Array:
    """For each value, the weights of the coefficients that give its log ratio against the reference."""
    spec, index, x = model.spec, model.coefficients.index, np.append(values, reference)
    held = settings(spec, [point])
    rows = Rows({other: constant(held[other], len(x)) for other in point} | {name: Numbers(x)}, range(len(x)))
    design = spec.design(rows, spec.terms_with(spec.factors_with([name]))).toarray()
    is_own = (index.columns >= 0) & [found == outcome for found in index.outcomes or [None] * len(index.names)]
    # Rounding in a product of matrices can differ from row to row, but the reference must cancel exactly.
    return np.where(is_own & (values != reference)[:, None], (design[:-1] - design[-1])[:, index.columns], 0)


def _test(model: Model, rows: Array) -> Test:
    """That all these combinations of the coefficients are 0, as far as they can be estimated."""
    if rows.any():
        rows = model.coefficients.estimable(rows, np.nan_to_num(model.bse))
    return wald(model, rows) if rows.any() else Test(np.nan, 0, model.covariance.df)


def _shape_tests(model: Model, x: Array, rows: Array) -> dict[str, Test]:
    """That the curve is flat; and that it is straight, if the model's curves include a straight line."""
    tests = {ASSOCIATION: _test(model, rows)}
    if tests[ASSOCIATION].df < 2:
        return tests
    scales: Sequence[tuple[str, Array]] = [(NON_LINEARITY, x), *([(LOG_NON_LINEARITY, np.log(x))] if x[0] > 0 else [])]
    for kind, scale in scales:
        line = scale - scale[0]
        departure = _test(model, rows - np.outer(line, line @ rows / (line @ line)))
        # Taking the line out frees one degree of freedom only if it was among the curves.
        if departure.df == tests[ASSOCIATION].df - 1:
            return tests | {kind: departure}
    return tests


def histogram(model: Model, name: str, low: float, high: float) -> tuple[Array, Array] | None:
    """The weight of the rows in each bin, and the bins' edges. A saved model has none."""
    if model.typical_rows is None or low == high:
        return None
    edges = np.linspace(low, high, _BINS + 1)
    if model.spec.kinds[name] == "integer":
        # Bins that held unequal numbers of whole values would make a comb.
        width = np.ceil((high - low) / _BINS)
        edges = np.ceil(low) - 0.5 + width * np.arange((high - low) // width + 2)
    samples = samples_of(model.typical_rows, name)
    return samples.sum(lambda sample: np.histogram(sample.x, edges, weights=sample.frequencies)[0]), edges

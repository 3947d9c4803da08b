"""A paper's first table as numbers: each variable's summary in each group, and standardised mean differences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, get_args

import numpy as np
import pandas as pd

from glmfit.arrays import Array, product, total, weight_of, weighted
from glmfit.design.matrix import Design, select
from glmfit.design.source import MemorySource, Source, only
from glmfit.design.threads import numerical
from glmfit.errors import DataError, as_mapping, choose, listing, suggestion
from glmfit.estimands.summary_choice import default_summary, read_variable, why_unfit, without_missing
from glmfit.estimands.variables import listed
from glmfit.formula.columns import Column, Numbers, as_labels, ordered_levels
from glmfit.formula.frames import Frame, as_frame
from glmfit.formula.quantiles import Sample, mean_and_sd, quantiles
from glmfit.formula.roles import read_options
from glmfit.formula.rows import Rows
from glmfit.formula.screening import SampleCounts, checked_weights
from glmfit.formula.spec import WEIGHTS
from glmfit.formula.subset import within_subset
from glmfit.formula.survey_design import SurveyDesign
from glmfit.formula.text import warn_of_case
from glmfit.typing import Summary

# More groups fit on no page.
_MOST_GROUPS = 20
_QUARTILES = {"median": 0.5, "q1": 0.25, "q3": 0.75}


@dataclass(frozen=True, eq=False)
class Group:
    #: The positions of its rows, or a slice of all.
    rows: Array | slice
    #: The product of both kinds of weights, and the frequency weights alone.
    weights: Array | None
    frequencies: Array | None
    #: The sum of the weights, the number of units observed, and Kish's effective sample size.
    size: float
    observed: float
    effective: float


@dataclass(frozen=True, eq=False)
class Described:
    """One variable."""

    name: str
    summary: str
    #: One None for a number.
    levels: Sequence[Any]
    #: Each has a row for the whole sample and then for each group, and a column for each level.
    statistics: Mapping[str, Array]
    smd: float
    #: "number"; "date" or "duration", which are in days; "flag" for booleans and 0/1; or "labels".
    kind: str


@dataclass(frozen=True, eq=False)
class Description:
    variables: list[Described]
    by: str | None
    levels: list[Any]
    #: The whole sample, and then a group for each level.
    groups: list[Group]
    #: The column of each kind of weights.
    roles: Mapping[str, str]
    survey: SurveyDesign | None
    #: Rows are dropped if they lack the group or a weight.
    sample: SampleCounts
    #: Why each column that was not asked for by name is left out.
    left_out: Mapping[str, str]
    #: Whether the default rule chose any number's summary.
    has_defaults: bool
    #: How many imputations it is the mean of, if any.
    imputations: int = 0


@numerical
def describe(data: Any, variables: Any, by: Any, summary: Any, per_row: Mapping[str, Any]) -> Description:
    frame = as_frame(data)
    if by is not None and not isinstance(by, str):
        raise ValueError(f"by= takes the name of one column, but got {by!r:.60}. To cross several, join them in one.")
    roles, given, surveyed = read_options(per_row, frame)
    reserved = [*listed(by), *roles.values()]
    names = _read_names(frame, variables, by, [*reserved, *(surveyed.columns if surveyed else ())])
    chosen = _read_summaries(summary, names)
    every = only(frame.read([name for name in [*names, *reserved] if name not in given], given), "describe()")
    inside = within_subset(every, roles.get("subset"))
    complete, missing = inside.complete(reserved)
    roles = {role: name for role, name in roles.items() if role in WEIGHTS}
    rows = _with_weight(complete, roles)
    if not rows.size:
        cause = f"Every row lacks {listing(reserved)} or has weight 0" if every.size else "The data have no rows"
        cause = "subset= is false in every row" if every.size and not inside.size else cause
        raise DataError(f"{cause}, so there is nothing to describe. Check the data and any filter.")
    survey = None if surveyed is None else surveyed.design(rows)
    levels, groups = _groups(rows, by, roles)

    found, left_out, has_defaults = [], {}, False
    for name in names:
        column, kind = read_variable(name, rows[name])
        own = chosen.get(name) or (summary if isinstance(summary, str) and kind == "number" else None)
        is_named = variables is not None or name in chosen
        if own != "count" and (cause := why_unfit(name, column, kind, is_named)):
            if is_named:
                raise DataError(
                    f"Column {name!r} has {cause}. Leave it out, convert numbers or dates that are stored as text, or "
                    f"list every value with summary={{{name!r}: 'count'}}."
                )
            left_out[name] = cause
            continue
        if kind == "labels" and own not in (None, "count"):
            raise DataError(f"Column {name!r} holds labels, so it has no {own}. Convert it with pd.to_numeric.")
        has_defaults |= own is None and kind == "number"
        own = own or default_summary(column, kind, groups[0].frequencies)
        if own == "count":
            found.append(_counted(name, rows[name], kind, groups, survey))
        else:
            found.append(_measured(name, column, kind, own, groups, survey))
    if not found:
        raise DataError("No column is left to describe. Name some in variables=.")
    sample = SampleCounts(every.size, rows.size, inside.size - complete.size, missing, outside=every.size - inside.size)
    return Description(found, by, levels, groups, roles, survey, sample, left_out, has_defaults)


def _read_names(frame: Frame, variables: Any, by: str | None, reserved: Sequence[str]) -> list[str]:
    if variables is None:
        return [name for name in dict.fromkeys(frame.names) if name not in reserved]
    names = list(dict.fromkeys(map(str, variables if pd.api.types.is_list_like(variables) else [variables])))
    if by in names:
        raise ValueError(f"{by!r} cannot be both in variables= and in by=. Leave it out of one.")
    return names


def _read_summaries(summary: Any, names: Sequence[str]) -> Mapping[str, str]:
    """Those that were chosen by name."""
    if summary is None or isinstance(summary, str):
        choose("summary", summary, (None, "mean", "median"))
        return {}
    for name, one in as_mapping(summary, "summary", "{'age': 'median'}, or 'mean' or 'median'").items():
        if name not in names:
            raise ValueError(f"summary= names {name!r}, which is not a variable of the table.{suggestion(name, names)}")
        choose("summary", one, get_args(Summary))
    return summary


def _with_weight(rows: Rows, roles: Mapping[str, str]) -> Rows:
    weights = product(*(checked_weights(role, name, rows) for role, name in roles.items())) if rows.size else None
    return rows if weights is None or weights.all() else rows.take(np.flatnonzero(weights))


def _coded(name: str, column: Column) -> tuple[list[Any], Array]:
    """The levels in their order, and each row's position among them; −1 where it is missing."""
    labels = as_labels(column)
    levels = ordered_levels(labels, name)
    warn_of_case(name, levels)
    return levels, labels.codes_in(levels)


def _groups(rows: Rows, by: str | None, roles: Mapping[str, str]) -> tuple[list[Any], list[Group]]:
    frequencies, sampling = (
        rows.floats(roles[role]) if role in roles else None for role in ("freq_weights", "prob_weights")
    )

    def group(chosen: Array | slice, count: int) -> Group:
        own_frequencies, own_sampling = select(frequencies, chosen), select(sampling, chosen)
        weights = product(own_frequencies, own_sampling)
        size, observed = weight_of(count, weights), weight_of(count, own_frequencies)
        effective = observed if own_sampling is None else 1 / total((own_sampling / size) ** 2, own_frequencies)
        return Group(chosen, weights, own_frequencies, size, observed, effective)

    whole = group(slice(None), rows.size)
    if by is None:
        return [], [whole]
    if (count := len(as_labels(rows[by]).used())) > _MOST_GROUPS:
        raise DataError(f"by={by!r} has {count:,} values, and a table takes {_MOST_GROUPS}. Bin it, as with pd.cut.")
    levels, codes = _coded(by, rows[by])
    members = [np.flatnonzero(codes == code) for code in range(len(levels))]
    return levels, [whole, *(group(chosen, len(chosen)) for chosen in members)]


def _counted(name: str, column: Column, kind: str, groups: Sequence[Group], survey: SurveyDesign | None) -> Described:
    if kind == "flag":
        labels = as_labels(column)
        levels: list[Any] = [False, True] if labels.origin == "boolean" else [0, 1]
        codes = labels.codes_in(levels)
    else:
        levels, codes = _coded(name, column)
    counts = np.array([np.bincount(codes[g.rows] + 1, g.weights, len(levels) + 1) for g in groups], dtype=float)
    missing, counts = counts[:, :1], counts[:, 1:]
    if not levels:
        return Described(name, "count", [None], {"n": 0 * missing, "missing": missing}, np.nan, kind)
    with np.errstate(invalid="ignore"):
        shares = counts / counts.sum(axis=1, keepdims=True)
    statistics = {"n": counts, "percent": 100 * shares, "missing": missing.repeat(len(levels), axis=1)}
    if survey is not None:
        statistics |= _by_design(survey, 100.0 * (codes == np.arange(len(levels))[:, None]), codes >= 0, groups)
    kind = "flag" if kind == "flag" else "labels"
    return Described(name, "count", levels, statistics, _mean_of_pairs(_difference_of_shares, shares[1:]), kind)


def _measured(
    name: str, column: Column, kind: str, summary: str, groups: Sequence[Group], survey: SurveyDesign | None
) -> Described:
    assert isinstance(column, Numbers)
    x = column.floats()
    found = [_moments(x[group.rows], group, summary == "median") for group in groups]
    statistics = {key: np.array([[one[key]] for one in found]) for key in found[0]}
    if survey is not None:
        statistics |= _by_design(survey, x[None], ~np.isnan(x), groups)
    moments = np.hstack([statistics["mean"], statistics["sd"]])[1:]
    return Described(name, summary, [None], statistics, _mean_of_pairs(_difference_of_means, moments), kind)


def _by_design(survey: SurveyDesign, values: Array, is_known: Array, groups: Sequence[Group]) -> dict[str, Array]:
    """The standard errors of the means of some values (k, n), and how many rows lack them. Each group is a domain."""
    errors, lacking = np.full((2, len(groups), len(values)), np.nan)
    for g, group in enumerate(groups):
        known = is_known[group.rows]
        places, weights = np.arange(len(is_known))[group.rows][known], weighted(known, group.weights)[known]
        lacking[g] = np.count_nonzero(~known)
        if len(places) and not survey.is_one_unit(places):
            own, shares = values[:, places], weights / weights.sum()
            totals = survey.totals(places, Design.of(own - total(own, shares)[:, None]), shares)
            errors[g] = np.linalg.norm(survey.deviations(totals), axis=0)
    return {"se": errors, "missing_rows": lacking}


def _moments(x: Array, group: Group, has_quartiles: bool) -> dict[str, float]:
    missing = float(total(np.isnan(x), group.weights))
    x, (weights, frequencies) = without_missing(x, group.weights, group.frequencies)
    size, observed = weight_of(len(x), weights), weight_of(len(x), frequencies)
    found = {"n": size, "missing": missing, "mean": np.nan, "sd": np.nan}
    found |= dict.fromkeys(_QUARTILES if has_quartiles else (), np.nan)
    if not len(x):
        return found
    # Sampling weights are scaled to the number of units observed, so that their own scale changes nothing.
    samples: Source[Sample] = MemorySource([Sample((x,), None if weights is None else weights * (observed / size))])
    # Rounding would give a constant a spread, and then an arbitrary standardised difference.
    mean, sd = (float(x[0]), 0.0) if x.min() == x.max() else mean_and_sd(samples)
    found |= {"mean": mean, "sd": sd if observed > 1 else np.nan}
    if has_quartiles:
        found |= zip(_QUARTILES, quantiles(samples, np.array([*_QUARTILES.values()])).tolist())
    return found


def _mean_of_pairs(difference: Callable[[Array, Array], float], groups: Array) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        pairs = [difference(first, second) for first, second in combinations(groups, 2)]
    return float(np.mean(pairs)) if pairs else np.nan


def _difference_of_means(first: Array, second: Array) -> float:
    """Each has a mean and an SD."""
    gap = abs(first[0] - second[0])
    return gap / np.sqrt((first[1] ** 2 + second[1] ** 2) / 2) if gap else 0.0


def _difference_of_shares(p: Array, q: Array) -> float:
    """Yang and Dalton's (2012) Mahalanobis distance, under the mean of the two multinomial covariances.

    With m = (p + q)/2 and d = p − q, that covariance is diag(m) − mm′ − dd′/4. So the Sherman–Morrison formula gives
    the squared distance as Σ(d²/m) / Σ(pq/m), which is infinite if the groups share no level.
    """
    p, q = p[p + q != 0], q[p + q != 0]
    return np.sqrt(np.sum((p - q) ** 2 / (p + q)) / np.sum(p * q / (p + q)))

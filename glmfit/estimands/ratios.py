"""Odds, risk and rate ratios: which combinations of the coefficients they are, and their estimates."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfit.design.threads import numerical
from glmfit.estimands.coefficients import combinations, nonzero_weights
from glmfit.estimands.estimates import Estimates, key_table
from glmfit.estimands.increments import Increments, Unit
from glmfit.estimands.interval_method import IntervalMethod
from glmfit.estimands.reference_grid import (
    States,
    baselines,
    curved_variables,
    design_row,
    level_weights,
    medians,
    states_at,
    terms_above,
)
from glmfit.estimands.variables import crossed_with, grid, is_numeric
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term, cells
from glmfit.inference.model import Model

#: A log ratio, as a weight for each of some columns of the design.
Weights = Mapping[int, float]


@dataclass(frozen=True, eq=False)
class Ratio:
    #: Its keys in the frame.
    keys: Mapping[str, Any]
    weights: Weights


@dataclass(frozen=True, eq=False)
class TermRatios:
    """A ratio for each column of a term."""

    term: Term
    ratios: list[Ratio]
    #: Where the curves that the term is crossed with are held.
    medians: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class VariableChange:
    """One variable's move from some factors' states to others. It is between two values, or else by its unit."""

    keys: Mapping[str, Any]
    before: States
    after: States
    between: tuple[Any, Any] | None = None


@dataclass(frozen=True, eq=False)
class VariableRatios:
    """The ratios for changes of one variable, through every term that holds it."""

    name: str
    changes: list[VariableChange]
    #: Values of other variables: one point for each stratum, or one empty point.
    points: list[dict[str, Any]]
    #: By change, and then by point.
    ratios: list[list[Ratio]]
    medians: Mapping[str, float]

    @property
    def differences(self) -> list[Weights]:
        """Each stratum's log ratios less the first's. They are all 0 without an interaction."""
        return [
            {j: row[k].weights.get(j, 0) - row[0].weights.get(j, 0) for j in {*row[k].weights, *row[0].weights}}
            for k in range(1, len(self.points))
            for row in self.ratios
        ]


#: A bare Term is an interaction with a curve, which has a joint test and no ratio of its own.
RatioGroup = TermRatios | VariableRatios | Term


@dataclass(frozen=True, eq=False)
class Ratios:
    groups: list[RatioGroup]
    #: Of the log ratios.
    estimates: Estimates
    #: For each outcome (None where there is one), the row of each ratio among the estimates.
    places: dict[Any, dict[Ratio, int]]


@numerical
def ratios(
    model: Model,
    names: Sequence[str],
    increments: Increments,
    strata: Mapping[str, list[Any]],
    level: float,
    method: IntervalMethod,
) -> Ratios:
    """The ratios of the named variables (or all), overall or within strata."""
    groups = _within_strata(model, names, increments, strata) if strata else _overall(model, names, increments)
    index = model.coefficients.index
    outcomes = index.outcomes or [None] * len(index.names)
    positions = {(outcome, int(column)): j for j, (outcome, column) in enumerate(zip(outcomes, index.columns))}
    places: dict[Any, dict[Ratio, int]] = {outcome: {} for outcome in outcomes}
    keys: list[dict[str, Any]] = []
    sums = []
    for outcome, ratio in itertools.product(places, _each_ratio(groups)):
        if all((outcome, column) in positions for column in ratio.weights):
            places[outcome][ratio] = len(keys)
            keys.append(({} if outcome is None else {"outcome": outcome}) | dict(ratio.keys))
            sums.append({positions[outcome, column]: weight for column, weight in ratio.weights.items()})
    table = key_table(keys) or {"term": []}
    return Ratios(groups, combinations(model, table, sums, level, method, are_cells=bool(strata)), places)


def _each_ratio(groups: Sequence[RatioGroup]) -> Iterator[Ratio]:
    for group in groups:
        if isinstance(group, TermRatios):
            yield from group.ratios
        elif isinstance(group, VariableRatios):
            yield from itertools.chain(*group.ratios)


def _overall(model: Model, names: Sequence[str], increments: Increments) -> list[RatioGroup]:
    spec = model.spec
    # A spline's coefficients mean nothing one by one, so its variable is compared at two values.
    splines = [f.expression.columns for f in spec.factors if f.width > 1 and len(f.expression.columns) == 1]
    curved = {*increments.spans, *(name for (name,) in splines if _stands_alone(spec, name))}
    groups: list[RatioGroup] = []
    bases, done = baselines(spec), set()
    terms = spec.terms_with(spec.factors_with(names)) if names else [term for term in spec.terms if term.factors]
    for term in terms:
        own = spec.columns_of([term])
        if curved.isdisjoint(own):
            is_baseline = all(column in bases for column in term.columns)
            crossed = [] if is_baseline else curved_variables(spec, terms_above(spec, term), own)
            groups.append(_term_ratios(spec, term, increments, medians(model, crossed)))
        elif len(term.factors) > 1:
            groups.append(term)
        for name in own:
            if name in curved and name not in done:
                done.add(name)
                groups.append(_variable_ratios(model, name, increments, {}))
    return groups


def _term_ratios(spec: Spec, term: Term, increments: Increments, middle: Mapping[str, float]) -> TermRatios:
    scale = math.prod(increments.units.get(i, Unit()).size for i in term.factors)
    held = states_at(spec, middle) if middle else {}
    curves = [other for other in terms_above(spec, term) if held.keys() & other.factors] if held else []
    found = []
    for column, cell in zip(term.columns, cells(term, spec.factors)):
        keys, weights = {"term": spec.names[column]}, {column: scale}
        if curves:
            change = {i: level_weights(c, k) if c else np.eye(spec.factors[i].width)[k] for i, c, k in cell}
            weights |= nonzero_weights(scale * design_row(spec, curves, held | change))
            keys["contrast"] = "at " + ", ".join(f"{name} = {value:.10g}" for name, value in middle.items())
        found.append(Ratio(keys, weights))
    return TermRatios(term, found, middle)


def _within_strata(
    model: Model, names: Sequence[str], increments: Increments, strata: Mapping[str, list[Any]]
) -> list[RatioGroup]:
    spec = model.spec
    if not names:
        names = [name for name in spec.variables if name not in strata and strata.keys() & crossed_with(spec, name)]
    if shared := [name for name in names if name in strata]:
        raise ValueError(f"{shared[0]!r} cannot be both the variable and in by=. Name another for one of them.")
    for other in strata:
        if apart := [name for name in names or [""] if other not in crossed_with(spec, name)]:
            raise ValueError(
                f"The formula has no interaction of {apart[0] or 'any variable'} with {other}, so the ratio is the "
                f"same in every stratum. Add one, as in '{apart[0] or 'x'} * {other}', or leave out by=."
            )
    spec.require_settable(names)
    return [_variable_ratios(model, name, increments, strata) for name in names]


def _variable_ratios(
    model: Model, name: str, increments: Increments, strata: Mapping[str, list[Any]]
) -> VariableRatios:
    spec, own = model.spec, model.spec.factors_with([name])
    terms, points = spec.terms_with(own), grid(strata)
    beside = [replace(term, factors=tuple(i for i in term.factors if i not in own)) for term in terms]
    middle = medians(model, curved_variables(spec, beside, {name, *strata}))
    by_point = [_changes(model, name, increments, middle | point) for point in points]

    def ratio(change: VariableChange, point: Mapping[str, Any]) -> Ratio:
        stratum = {f"{other}_" if other in ("term", "contrast", "outcome") else other: v for other, v in point.items()}
        difference = design_row(spec, terms, change.after) - design_row(spec, terms, change.before)
        return Ratio({**change.keys, **stratum}, nonzero_weights(difference))

    found = [list(map(ratio, changes, points)) for changes in zip(*by_point)]
    return VariableRatios(name, by_point[0], points, found, middle)


def _changes(model: Model, name: str, increments: Increments, point: Mapping[str, Any]) -> list[VariableChange]:
    """Each change of one variable, with some others set: from its reference level, by its unit, or across its span."""
    spec, own = model.spec, model.spec.factors_with([name])
    i, factor = own[0], spec.factors[own[0]]
    if name in increments.spans or len(own) > 1 or factor.width > 1:
        return [_across_span(model, name, increments, point)]
    held = states_at(spec, point) if point else {}
    if factor.levels is None:
        size = increments.units.get(i, Unit()).size
        return [VariableChange({"term": factor.name}, held | {i: np.zeros(1)}, held | {i: np.array([size])})]
    base, marks = factor.reference, np.eye(len(factor.levels))
    return [
        VariableChange(
            {"term": f"{factor.name}[T.{level}]"},
            held | {i: marks[base]},
            held | {i: marks[k]},
            (factor.levels[base], level),
        )
        for k, level in enumerate(factor.levels)
        if k != base
    ]


def _across_span(model: Model, name: str, increments: Increments, point: Mapping[str, Any]) -> VariableChange:
    spec = model.spec
    if not is_numeric(spec, name):
        raise ValueError(f"{name!r} enters the model in several ways. Use risk_ratios() or marginal_effects().")
    columns = (column for i in spec.factors_with([name]) for column in spec.factors[i].expression.columns)
    if needed := [column for column in columns if column != name and column not in point]:
        raise ValueError(f"The ratio for {name!r} depends on {needed[0]!r}. Give by={{{needed[0]!r}: [...]}}.")
    low, high = increments.span(model, name)
    before, after = (states_at(spec, {**point, name: value}) for value in (low, high))
    return VariableChange({"term": name, "contrast": f"{high:.10g} vs {low:.10g}"}, before, after, (low, high))


def _stands_alone(spec: Spec, name: str) -> bool:
    factors = [spec.factors[i] for i in spec.factors_with([name])]
    return is_numeric(spec, name) and all(f.expression.columns == (name,) and f.expression.rowwise for f in factors)

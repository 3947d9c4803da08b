"""Odds, risk and rate ratios: exponentiated coefficients, or combinations of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.threads import numerical
from glmfit.errors import listing
from glmfit.estimands import variables as describe
from glmfit.estimands.coefficients import Method, coefficient_frame
from glmfit.estimands.estimates import STATISTICS, Estimates, delta_errors, transformed, two_sided
from glmfit.estimands.increments import Increments, is_straight
from glmfit.estimands.reference_grid import (
    States,
    condition,
    curved_variables,
    design_row,
    held_at,
    medians,
    states_at,
    terms_above,
)
from glmfit.families import LINKS
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term, cells
from glmfit.hypotheses.profile import likelihood_ratio, profile_interval, restricted, unbounded_interval
from glmfit.inference.model import Model, touches
from glmfit.progress import progress
from glmfit.report.coefficient_labels import baseline_name, baseline_notes, baselines, level_weights, simple_effect
from glmfit.report.labels import DisplayNames


@dataclass(frozen=True, eq=False)
class Line:
    """One line of a table of ratios. Without `weights` it is a reference level, or a heading if it has no level."""

    heading: str
    level: str | None = None
    #: Its keys in the frame.
    keys: Mapping[str, Any] = field(default_factory=dict)
    #: The log ratio, as a weight for each of some columns of the design.
    weights: Mapping[int, float] | None = None
    #: The term whose joint test belongs beside the heading.
    tested: Term | None = None
    #: The factor whose rows it is about, and the level's position (None for a number).
    counted: tuple[int, int | None] | None = None
    #: Differences between strata's log ratios, as weights. The test that all are 0 belongs beside the heading.
    differences: Sequence[Mapping[int, float]] = ()


@dataclass(frozen=True, eq=False)
class Ratios:
    frame: pd.DataFrame
    lines: list[Line]
    #: For each outcome (None where there is one), the frame's row for each line that has one.
    places: dict[Any, dict[int, int]]
    notes: list[str]
    #: The variables within whose strata the ratios are.
    strata: tuple[str, ...] = ()


@numerical
def ratios(
    model: Model,
    names: Sequence[str],
    steps: Increments,
    strata: Mapping[str, list[Any]],
    level: float,
    method: Method,
    labels: DisplayNames,
    exponentiate: bool = True,
) -> Ratios:
    """The ratios of the named variables (or all), overall or within strata."""
    if strata:
        lines, notes = _within(model, names, steps, strata, labels)
    else:
        lines, notes = _overall(model, names, steps, labels, exponentiate)
    naming = model.naming
    outcomes = naming.outcomes or [None] * len(naming.names)
    coefficient = {(outcome, int(column)): j for j, (outcome, column) in enumerate(zip(outcomes, naming.columns))}
    places: dict[Any, dict[int, int]] = {outcome: {} for outcome in outcomes}
    keys: list[dict[str, Any]] = []
    sums = []
    for outcome, place in places.items():
        for k, line in enumerate(lines):
            if line.weights is not None and all((outcome, column) in coefficient for column in line.weights):
                place[k] = len(keys)
                keys.append(({} if outcome is None else {"outcome": outcome}) | dict(line.keys))
                sums.append({coefficient[outcome, column]: weight for column, weight in line.weights.items()})
    columns = dict.fromkeys(name for key in keys or [{"term": ""}] for name in key)
    table = {name + "_" * (name in STATISTICS): [key.get(name, "") for key in keys] for name in columns}
    frame = pd.DataFrame(table | dict(zip(STATISTICS, _numbers(model, sums, level, method).T)))
    return Ratios(transformed(frame, LINKS["log"]) if exponentiate else frame, lines, places, notes, tuple(strata))


def _numbers(model: Model, sums: list[dict[int, float]], level: float, method: Method) -> Array:
    """A row of STATISTICS for each weighted sum of coefficients."""
    numbers = np.empty((len(sums), len(STATISTICS)))
    single = [k for k, weights in enumerate(sums) if len(weights) == 1]
    units = np.array([weight for k in single for weight in sums[k].values()])
    found = coefficient_frame(model, [j for k in single for j in sums[k]], level, method)[list(STATISTICS)].to_numpy()
    found = found * np.column_stack([units, abs(units), np.sign(units), np.ones_like(units), units, units])
    found[units < 0, 4:] = found[units < 0, :3:-1]
    numbers[single] = found
    for k in progress([k for k, weights in enumerate(sums) if len(weights) != 1], "Ratios"):
        row = np.zeros(len(model.params))
        row[list(sums[k])] = list(sums[k].values())
        numbers[k] = _combination(model, row, level, bool(method.profiled[row != 0].any()))
    return numbers


def _combination(model: Model, row: Array, level: float, profiles: bool) -> Array:
    numbers, key = np.full(len(STATISTICS), np.nan), " ".join(f"{j}:{row[j]:.12g}" for j in np.flatnonzero(row))
    if touches(row, model.aliases):
        return numbers
    if model.is_limit and touches(row, model.undetermined):
        # Infinite terms that pull both ways leave NaN.
        numbers[0] = row[row != 0] @ model.params[row != 0]
        if profiles and np.isinf(numbers[0]):

            def limits() -> list[float]:
                held = row @ model.rows_for("A profile interval (ci='wald' does not)").functionals
                return unbounded_interval(model, held, np.sign(numbers[0]), level)

            numbers[4:] = model.remembered(f"limits of {key} at {level}", limits)
        return numbers
    value = row @ model.values
    numbers[:] = Estimates({}, value[None], delta_errors(model, row[None]), model.errors.df).frame(level).iloc[0]

    def profile() -> list[float]:
        training = model.rows_for("A profile interval (ci='wald' does not)")
        held = row @ training.functionals
        chi2 = likelihood_ratio(model, restricted(model, held[None]), training.solution)
        return [float(x) for x in (chi2, *profile_interval(model, held, level))]

    if profiles:
        chi2, *numbers[4:] = model.remembered(f"profile of {key} at {level}", profile)
        numbers[2] = np.copysign(np.sqrt(chi2), value)
        numbers[3] = two_sided(numbers[2], model.errors.df)
    return numbers


def _overall(
    model: Model, names: Sequence[str], steps: Increments, labels: DisplayNames, exponentiate: bool
) -> tuple[list[Line], list[str]]:
    spec = model.spec
    terms = [term for term in (spec.terms_with(spec.factors_with(names)) if names else spec.terms) if term.factors]
    # A spline's coefficients mean nothing one by one, so its variable is compared at two values.
    splines = [f.expression.columns for f in spec.factors if f.width > 1 and len(f.expression.columns) == 1]
    curved = {*steps.spans, *(name for (name,) in splines if _stands_alone(spec, name))}
    several: dict[str, None] = {}
    lines, done = [], set()
    bases = baselines(spec)
    notes = baseline_notes(model, [term for term in terms if not bases.keys().isdisjoint(term.columns)] * exponentiate)
    mark = f" ({baseline_name(model) if exponentiate else 'intercept'})"
    for term in terms:
        holds = [name for name in spec.columns_of([term]) if name in curved]
        if not holds:
            above = terms_above(spec, term)
            is_base = all(column in bases for column in term.columns)
            middle = {} if is_base else medians(model, curved_variables(spec, above, spec.columns_of([term])))
            for line in _term_lines(spec, term, steps, labels, middle):
                # A joint test of odds against 1 would be read as a test of their differences.
                marked = bases.keys() & (line.weights or ())
                lines.append(replace(line, heading=line.heading + mark, tested=None) if marked else line)
            notes += [] if is_base else condition(spec, term, labels, middle)
            numeric = [i for i in term.factors if spec.factors[i].levels is None and not is_straight(spec, i)]
            several |= dict.fromkeys(name for i in numeric for name in spec.factors[i].expression.columns)
        elif len(term.factors) > 1:
            lines.append(Line(" × ".join(_short_name(spec, i, labels) for i in term.factors), tested=term))
        for name in (name for name in holds if name not in done):
            done.add(name)
            middle, held = _held(model, name, (), labels)
            ((keys, text, weights),) = _changes(model, name, steps, middle, labels)
            own = [other for other in spec.terms_with(spec.factors_with([name])) if spec.columns_of([other]) == [name]]
            lines.append(Line(labels.variable(name), text, keys, weights, own[0] if len(own) == 1 else None))
            notes += held + steps.span_notes(model, name, labels.variable(name))
    if several:
        notes.append(
            f"Several coefficients share the effect of {listing(several, 4, False)}, so none is that effect alone. "
            "between= compares two values."
        )
    return lines, notes


def _stands_alone(spec: Spec, name: str) -> bool:
    factors = [spec.factors[i] for i in spec.factors_with([name])]
    return describe.is_numeric(spec, name) and all(
        f.expression.columns == (name,) and f.expression.rowwise for f in factors
    )


def _short_name(spec: Spec, i: int, labels: DisplayNames) -> str:
    factor = spec.factors[i]
    is_curve = factor.width > 1 and len(factor.expression.columns) == 1
    return labels.variable(factor.expression.columns[0]) if is_curve else labels.factor(factor)


def _term_lines(
    spec: Spec, term: Term, steps: Increments, labels: DisplayNames, middle: Mapping[str, float]
) -> list[Line]:
    """A line for each coefficient, and one for a factor's reference level. `middle` sets curves that it depends on."""
    units = [steps.units.get(i, (1.0, "")) for i in term.factors]
    heading = " × ".join(
        labels.factor(spec.factors[i]) + f" ({words})" * bool(words) for i, (_, words) in zip(term.factors, units)
    )
    scale, is_main = float(np.prod([size for size, _ in units])), len(term.factors) == 1
    marked = {id(c): c.levels_of_columns for part in term.parts for _, c in part if c and c.matrix is None}
    held = states_at(spec, middle) if middle else {}
    curves = [other for other in terms_above(spec, term) if held.keys() & other.factors] if held else []
    lines = []
    for column, cell in zip(term.columns, cells(term, spec.factors)):
        counted: tuple[int, int | None] | None = None
        words = []
        for i, contrast, k in cell:
            factor = spec.factors[i]
            if id(contrast) in marked:
                counted = (i, marked[id(contrast)][k])
                words.append(labels.level(factor.label, (factor.levels or ())[marked[id(contrast)][k]]))
            elif contrast is not None or factor.width > 1:
                words.append(contrast.suffixes[k] if contrast else f"[{k + 1}]")
            elif scale == 1:
                counted = (i, None)
        keys, level = {"term": spec.names[column]}, " × ".join(words) or None
        weights = {column: scale}
        if curves:
            change = {i: level_weights(c, k) if c else np.eye(spec.factors[i].width)[k] for i, c, k in cell}
            weights |= _sparse(scale * design_row(spec, curves, held | change))
            keys["contrast"] = f"at {DisplayNames().setting(middle)}"
        level = level if is_main else simple_effect(spec, term, cell, labels) or level
        lines.append(Line(heading, level, keys, weights, term, counted if is_main else None))
    i, contrast = term.parts[0][0] if is_main and term.parts and term.parts[0] else (0, None)
    if contrast is not None and contrast.reference is not None:
        base = labels.level(spec.factors[i].label, (spec.factors[i].levels or ())[contrast.reference])
        lines.insert(contrast.reference, Line(heading, base, tested=term, counted=(i, contrast.reference)))
    return lines


def _within(
    model: Model, names: Sequence[str], steps: Increments, strata: Mapping[str, list[Any]], labels: DisplayNames
) -> tuple[list[Line], list[str]]:
    spec = model.spec

    def crossing(name: str, others: Any) -> list[Term]:
        return [t for t in spec.terms_with(spec.factors_with([name])) if set(spec.columns_of([t])) & set(others)]

    names = names or [name for name in spec.variables if name not in strata and crossing(name, strata)]
    if shared := [name for name in names if name in strata]:
        raise ValueError(f"{shared[0]!r} cannot be both the variable and in by=. Name another for one of them.")
    for other in strata:
        if apart := [name for name in names or [""] if not crossing(name, [other])]:
            raise ValueError(
                f"The formula has no interaction of {apart[0] or 'any variable'} with {other}, so the ratio is the "
                f"same in every stratum. Add one, as in '{apart[0] or 'x'} * {other}', or leave out by=."
            )
    lines, notes = [], []
    for name in names:
        middle, held = _held(model, name, strata, labels)
        found = [(point, _changes(model, name, steps, middle | point, labels)) for point in describe.grid(strata)]
        differences = [
            {j: weights.get(j, 0) - first.get(j, 0) for j in weights | first}
            for _, changes in found[1:]
            for (*_, weights), (*_, first) in zip(changes, found[0][1])
        ]
        for k in range(len(found[0][1])):
            for point, changes in found:
                keys, text, weights = changes[k]
                keys |= {other + "_" * (other in ("term", "contrast", "outcome")): v for other, v in point.items()}
                line = Line(labels.variable(name) + f": {text}" * bool(text), labels.setting(point), keys, weights)
                lines.append(line if k else replace(line, differences=differences))
        notes += held
    return lines, notes


def _changes(
    model: Model, name: str, steps: Increments, point: Mapping[str, Any], labels: DisplayNames
) -> list[tuple[dict[str, Any], str, dict[int, float]]]:
    """The keys, words and column weights of each change of one variable, with some others set."""
    spec, own = model.spec, model.spec.factors_with([name])
    terms, factor = spec.terms_with(own), spec.factors[own[0]]
    changes: list[tuple[dict[str, Any], str, States, States]] = []
    held = states_at(spec, point) if point else {}
    is_simple = name not in steps.spans and len(own) == 1 and factor.width == 1
    if is_simple and factor.levels is not None:
        base = next((c.reference or 0 for t in terms for part in t.parts for i, c in part if c and i == own[0]), 0)
        marks = np.eye(len(factor.levels))
        for k, level in enumerate(factor.levels):
            if k != base:
                text = " vs ".join(labels.level(factor.label, value) for value in (level, factor.levels[base]))
                keys = {"term": f"{factor.name}[T.{level}]"}
                changes.append((keys, text, held | {own[0]: marks[base]}, held | {own[0]: marks[k]}))
    elif is_simple:
        size, words = steps.units.get(own[0], (1.0, ""))
        text = ", ".join(filter(None, [factor.label * (factor.label != name), words]))
        changes.append(({"term": factor.name}, text, held | {own[0]: np.zeros(1)}, held | {own[0]: np.array([size])}))
    else:
        if not describe.is_numeric(spec, name):
            raise ValueError(f"{name!r} enters the model in several ways. Use risk_ratios() or marginal_effects().")
        if needed := [c for i in own for c in spec.factors[i].expression.columns if c != name and c not in point]:
            raise ValueError(f"The ratio for {name!r} depends on {needed[0]!r}. Give by={{{needed[0]!r}: [...]}}.")
        low, high = steps.span(model, name)
        before, after = (states_at(spec, {**point, name: value}) for value in (low, high))
        text = f"{high:.10g} vs {low:.10g}"
        changes.append(({"term": name, "contrast": text}, text, before, after))
    found = []
    for keys, text, before, after in changes:
        difference = design_row(spec, terms, after) - design_row(spec, terms, before)
        found.append((keys, text, _sparse(difference)))
    return found


def _sparse(row: Array) -> dict[int, float]:
    return {int(j): float(row[j]) for j in np.flatnonzero(row)}


def _held(model: Model, name: str, strata: Any, labels: DisplayNames) -> tuple[dict[str, float], list[str]]:
    """The medians of the curves that a variable is crossed with, and a note of all that is held."""
    spec, own = model.spec, model.spec.factors_with([name])
    terms, given = spec.terms_with(own), {name, *strata}
    beside = [replace(term, factors=tuple(i for i in term.factors if i not in own)) for term in terms]
    middle = medians(model, curved_variables(spec, beside, given))
    free = [i for i in spec.factors_with(given) if set(spec.factors[i].expression.columns) <= given]
    values = held_at(spec, terms, {*free, *own}, labels, True, middle)
    return middle, [f"The ratio for {labels.variable(name)} holds at {values}."] if values else []

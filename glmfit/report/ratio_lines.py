"""The lines and notes of a table of ratios."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from glmfit.errors import listing
from glmfit.estimands.estimates import Estimates
from glmfit.estimands.increments import Increments, Unit, five_numbers, is_straight
from glmfit.estimands.ratios import Ratio, Ratios, TermRatios, VariableChange, VariableRatios, Weights
from glmfit.estimands.reference_grid import baselines
from glmfit.estimands.risk_ratios import RiskRatios
from glmfit.families import LINKS
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term, cells
from glmfit.inference.model import Model
from glmfit.report.coefficient_labels import baseline_name, baseline_notes, simple_effect
from glmfit.report.conditions import condition, held_at
from glmfit.report.labels import DisplayNames


@dataclass(frozen=True, eq=False)
class Line:
    """Without a `ratio` it is a reference level, or a heading if it has no level."""

    heading: str
    level: str | None = None
    ratio: Ratio | None = None
    #: The term whose joint test belongs beside the heading.
    tested: Term | None = None
    #: The factor whose rows it is about, and the level's position (None for a number).
    counted: tuple[int, int | None] | None = None
    #: Differences between strata's log ratios. The test that all are 0 belongs beside the heading.
    differences: Sequence[Weights] = ()


@dataclass(frozen=True, eq=False)
class RatioLines:
    estimates: Estimates
    lines: list[Line]
    #: For each outcome (None where there is one), the row of each ratio among the estimates.
    places: dict[Any, dict[Ratio, int]]
    notes: list[str]


def ratio_lines(
    model: Model, found: Ratios, increments: Increments, labels: DisplayNames, exponentiate: bool = True
) -> RatioLines:
    spec, bases = model.spec, baselines(model.spec)
    terms = [group.term for group in found.groups if isinstance(group, TermRatios)]
    lines: list[Line] = []
    notes = baseline_notes(model, [t for t in terms if exponentiate and not bases.keys().isdisjoint(t.columns)], labels)
    mark = baseline_name(model.wording) if exponentiate else "intercept"
    for group in found.groups:
        if isinstance(group, TermRatios):
            for line in _term_lines(spec, group, increments, labels):
                is_baseline = line.ratio is not None and bases.keys() & line.ratio.weights
                # A joint test of odds against 1 would be read as a test of their differences.
                lines.append(replace(line, heading=f"{line.heading} ({mark})", tested=None) if is_baseline else line)
            if not all(column in bases for column in group.term.columns):
                notes += condition(spec, group.term, labels, group.medians)
        elif isinstance(group, VariableRatios):
            lines += _variable_lines(spec, group, increments, labels)
            notes += _variable_notes(model, group, increments, labels)
        else:
            lines.append(Line(" × ".join(_short_name(spec, i, labels) for i in group.factors), tested=group))
    numeric = (i for term in terms for i in term.factors if spec.factors[i].levels is None)
    if shared := dict.fromkeys(
        n for i in numeric if not is_straight(spec, i) for n in spec.factors[i].expression.columns
    ):
        notes.append(
            f"Several coefficients share the effect of {listing(map(labels.variable, shared), 4, False)}, "
            "so none is that effect alone. Pass between= to compare two values."
        )
    estimates = replace(found.estimates, scale=LINKS["log"]) if exponentiate else found.estimates
    return RatioLines(estimates, lines, found.places, notes)


def _unit_words(unit: Unit) -> str:
    if unit.spread is not None:
        return f"per {unit.spread.upper()}, {float(f'{unit.size:.3g}'):g}"
    return "" if unit.size == 1 else f"per {unit.size:g}"


def _qualified(name: str, words: str) -> str:
    return f"{name} ({words})" if words else name


def _term_lines(spec: Spec, group: TermRatios, increments: Increments, labels: DisplayNames) -> list[Line]:
    """A line for each coefficient, and one for a factor's reference level."""
    term = group.term
    units = {i: increments.units.get(i, Unit()) for i in term.factors}
    heading = " × ".join(_qualified(labels.factor(spec.factors[i]), _unit_words(unit)) for i, unit in units.items())
    indicated = {c: c.levels_of_columns for part in term.parts for _, c in part if c and c.matrix is None}
    lines = []
    for ratio, cell in zip(group.ratios, cells(term, spec.factors)):
        counted: tuple[int, int | None] | None = None
        words = []
        for i, contrast, k in cell:
            factor = spec.factors[i]
            if contrast is not None and contrast in indicated:
                counted = (i, indicated[contrast][k])
                words.append(labels.level(factor.label, (factor.levels or ())[indicated[contrast][k]]))
            elif contrast is not None or factor.width > 1:
                words.append(contrast.suffixes[k] if contrast else f"[{k}]")
            elif units[i].size == 1:
                counted = (i, None)
        level = " × ".join(words) or None
        if len(term.factors) == 1:
            lines.append(Line(heading, level, ratio, term, counted))
        else:
            lines.append(Line(heading, simple_effect(spec, term, cell, labels) or level, ratio, term))
    if len(term.factors) == 1 and term.parts and term.parts[0]:
        i, contrast = term.parts[0][0]
        if contrast is not None and contrast.reference is not None:
            base = labels.level(spec.factors[i].label, (spec.factors[i].levels or ())[contrast.reference])
            lines.insert(0, Line(heading, base, tested=term, counted=(i, contrast.reference)))
    return lines


def _variable_lines(spec: Spec, group: VariableRatios, increments: Increments, labels: DisplayNames) -> list[Line]:
    name, own = labels.variable(group.name), spec.factors_with([group.name])
    factor = spec.factors[own[0]]

    def words(change: VariableChange) -> str:
        if change.between is not None:
            return " vs ".join(labels.level(factor.label, value) for value in reversed(change.between))
        transformed = labels.factor(factor) if factor.label != group.name else ""
        return ", ".join(filter(None, [transformed, _unit_words(increments.units.get(own[0], Unit()))]))

    if not group.points[0]:
        terms = [term for term in spec.terms_with(own) if spec.columns_of([term]) == [group.name]]
        return [Line(name, words(group.changes[0]), group.ratios[0][0], terms[0] if len(terms) == 1 else None)]
    lines = []
    for k, (change, row) in enumerate(zip(group.changes, group.ratios)):
        heading, differences = ": ".join(filter(None, [name, words(change)])), () if k else group.differences
        lines += [
            Line(heading, labels.setting(p), ratio, differences=differences) for p, ratio in zip(group.points, row)
        ]
    return lines


def _variable_notes(model: Model, group: VariableRatios, increments: Increments, labels: DisplayNames) -> list[str]:
    """The values at which other variables are held, and where a curve's two values come from."""
    spec, name, given = model.spec, labels.variable(group.name), {group.name, *group.points[0]}
    own = spec.factors_with([group.name])
    free = [i for i in spec.factors_with(given) if set(spec.factors[i].expression.columns) <= given]
    values = held_at(spec, spec.terms_with(own), {*free, *own}, labels, True, group.medians)
    notes = [f"The ratio for {name} holds at {values}."] if values else []
    if not group.points[0] and group.name not in increments.spans:
        notes.append(_span_note(five_numbers(model, group.name), name))
    return notes


def _span_note(five: Sequence[float], label: str) -> str:
    return f"{label} is compared at its {'quartiles' if five[1] < five[3] else 'extremes, as its quartiles coincide'}."


def _short_name(spec: Spec, i: int, labels: DisplayNames) -> str:
    factor = spec.factors[i]
    is_curve = factor.width > 1 and len(factor.expression.columns) == 1
    return labels.variable(factor.expression.columns[0]) if is_curve else labels.factor(factor)


def risk_ratio_lines(found: RiskRatios, outcomes: Sequence[Any], labels: DisplayNames) -> RatioLines:
    lines = []
    for stratum, compared in found.parts:
        name = compared if isinstance(compared, str) else compared.term
        heading = _qualified(labels.term(name), labels.setting(stratum))
        if isinstance(compared, str):
            lines.append(Line(heading, ratio=Ratio({}, {})))
        else:
            words = [labels.level(name, level) for level in compared.levels]
            lines += [
                Line(heading, f"{words[i]} vs {words[compared.reference]}", Ratio({}, {})) for i in compared.others
            ]
    places = {
        outcome: {line.ratio: k * len(outcomes) + j for k, line in enumerate(lines) if line.ratio}
        for j, outcome in enumerate(outcomes)
    }
    notes = [_span_note(five, labels.variable(name)) for name, five in found.quartiles.items()]
    return RatioLines(found.estimates, lines, places, notes)

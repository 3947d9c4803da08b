"""Ratios of average predicted risks: every row is given one value of a variable, and then another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.design.threads import numerical
from glmfit.errors import DataError
from glmfit.estimands import variables as describe
from glmfit.estimands.averages import Scenarios, Sums
from glmfit.estimands.comparisons import Comparison, Part, at_values, comparisons
from glmfit.estimands.effects import Awkward, Collected, Population, no_interaction, without_repeats
from glmfit.estimands.estimates import Estimates, transformed
from glmfit.estimands.increments import Increments, factor_samples, read_spans, rounded_quartiles, span_note, usual_span
from glmfit.estimands.ratios import Line, Ratios
from glmfit.families import LINKS
from glmfit.inference.model import Model
from glmfit.report.labels import DisplayNames


@numerical
def risk_ratios(
    model: Model, variable: Any, between: Any, by: Any, new: Any, level: float, labels: DisplayNames
) -> Ratios:
    spec = model.spec
    names = describe.names_of(spec, variable, "variable", spec.variables) or spec.variables
    if not names:
        raise ValueError("There is no variable to find the ratio for. Add a predictor to the formula.")
    steps = Increments({}, read_spans(spec, names, between))
    population = Population.of(model, "risk_ratios()", new, None, by)
    light, chunks = population.model, population.chunks if model.training is None else model.training.chunks
    awkward, compared = Awkward(variable is not None), {}
    notes: list[str] = []
    for name in names:
        with awkward.tolerated(name):
            compared[name] = _compared(model, light, chunks, name, steps, labels, notes)
    compared = without_repeats(compared)
    collected, lines = Collected(light), []
    for strata, blocks in population.strata(set_here=False):
        stratum = labels.setting(strata)
        for name in [name for name in names if name in compared or name in awkward.errors]:
            found = []
            with awkward.tolerated(name):
                found = [(comparison, _log_ratios(comparison, blocks)) for comparison in compared.get(name, ())]
            for comparison, sums in found:
                collected.add(comparison.keys("/"), sums, 1, strata)
                lines += _lines(comparison, stratum, labels)
            if not found:
                collected.add_blank({"term": name, "contrast": ""}, strata)
                lines.append(Line(_heading(name, stratum, labels), weights={}))
    notes += [*awkward.notes(collected), *no_interaction(model, names, population.by)]
    frame = Estimates(*collected.result(), model.errors.df).frame(level)
    outcomes: Sequence[Any] = model.predictor.outcomes or [None]
    places = {o: {k: k * len(outcomes) + j for k in range(len(lines))} for j, o in enumerate(outcomes)}
    return Ratios(transformed(frame, LINKS["log"]), lines, places, notes)


def _compared(
    model: Model,
    light: Model,
    chunks: Source[Block],
    name: str,
    steps: Increments,
    labels: DisplayNames,
    notes: list[str],
) -> list[Comparison]:
    """A variable's levels, or two values of a number, of which it adds a note."""
    spec, found = model.spec, []
    if name not in steps.spans:
        try:
            found = comparisons(light, chunks, name)
        except DataError:
            # A number that has neither a slope nor bands can still be set to two values.
            if not describe.is_numeric(spec, name):
                raise
    if not found:
        ends = steps.span(model, name)
        settings = describe.settings(spec, [{name: value} for value in ends])
        describe.warn_of_extrapolation(spec, settings)
        notes += steps.span_notes(model, name, labels.variable(name))
        return [Comparison(name, [f"{value:.10g}" for value in ends], 0, Scenarios(light, settings))]
    return [_at_quartiles(light, chunks, one, labels, notes) if isinstance(one, Part) else one for one in found]


def _at_quartiles(
    model: Model, chunks: Source[Block], part: Part, labels: DisplayNames, notes: list[str]
) -> Comparison:
    five = rounded_quartiles(factor_samples(chunks, model.spec.factors[part.factor], "averaging_weights"))
    if five[0] == five[-1]:
        raise DataError(f"{part.term} is {five[0]:g} in every row. Pass rows in which it varies as new=.")
    if (note := span_note(five, labels.variable(part.term))) not in notes:
        notes.append(note)
    return at_values(model, part, list(usual_span(five)))


def _log_ratios(comparison: Comparison, blocks: Source[Block]) -> Sums:
    means, jacobians = comparison.scenarios.sums(blocks)
    if (means < 0).any():
        raise DataError("Some average predictions are negative, so they have no ratio. Use marginal_effects().")
    logs, slopes = np.log(means), jacobians / means[..., None]
    others, base = comparison.others, comparison.reference
    return logs[others] - logs[base], slopes[others] - slopes[base]


def _heading(term: str, stratum: str, labels: DisplayNames) -> str:
    return f"{labels.variable(term)} ({stratum})" if stratum else labels.variable(term)


def _lines(comparison: Comparison, stratum: str, labels: DisplayNames) -> list[Line]:
    words = [labels.level(comparison.term, level) for level in comparison.levels]
    heading = _heading(comparison.term, stratum, labels)
    return [Line(heading, f"{words[i]} vs {words[comparison.reference]}", weights={}) for i in comparison.others]

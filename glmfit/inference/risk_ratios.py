"""Ratios of average predicted risks: every row is given one value of a variable, and then another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glmfit.design.threads import numerical
from glmfit.families import LINKS
from glmfit.inference import variables as describe
from glmfit.inference.averages import Scenarios
from glmfit.inference.effects import Collected, Comparison, Population, comparisons
from glmfit.inference.estimates import Estimates, delta_errors, transformed
from glmfit.inference.labels import Labels
from glmfit.inference.model import Model
from glmfit.inference.ratios import Line, Ratios
from glmfit.inference.steps import Steps, read_spans


@numerical
def risk_ratios(model: Model, variable: Any, between: Any, by: Any, new: Any, level: float, labels: Labels) -> Ratios:
    spec = model.spec
    names = describe.names_of(spec, variable, "variable", spec.variables) or spec.variables
    if not names:
        raise ValueError("There is no variable to find the ratio for. Add a predictor to the formula.")
    steps = Steps({}, read_spans(spec, names, between))
    population = Population.of(model, "risk_ratios()", new, None, by)
    light, chunks = population.model, population.chunks if model.training is None else model.training.chunks
    compared, notes = [], []
    for name in names:
        found = [] if name in steps.spans else comparisons(light, chunks, name)
        if not found:
            ends = steps.span(model, name)
            settings = describe.settings(spec, [{name: value} for value in ends])
            describe.warn_of_extrapolation(spec, settings)
            found = [Comparison(name, [f"{value:.10g}" for value in ends], 0, Scenarios(light, settings))]
            notes += steps.span_notes(model, name, labels.variable(name))
        compared += found
    collected, lines = Collected(light), []
    for strata, blocks in population.strata(set_here=False):
        for comparison in compared:
            means, jacobians = comparison.scenarios.sums(blocks)
            if (means < 0).any():
                raise ValueError(
                    "Some average predictions are negative, so they have no ratio. Use marginal_effects()."
                )
            logs, slopes = np.log(means), jacobians / means[..., None, None]
            others, base = comparison.others, comparison.reference
            collected.add(comparison.keys("/"), (logs[others] - logs[base], slopes[others] - slopes[base]), 1, strata)
            lines += _lines(comparison, labels.setting(strata), labels)
    keys, values, jacobian = collected.result()
    frame = Estimates(keys, values, delta_errors(model, jacobian), model.errors.df).frame(level)
    outcomes: Sequence[Any] = model.predictor.outcomes or [None]
    places = {o: {k: k * len(outcomes) + j for k in range(len(lines))} for j, o in enumerate(outcomes)}
    return Ratios(transformed(frame, LINKS["log"]), lines, places, notes)


def _lines(comparison: Comparison, stratum: str, labels: Labels) -> list[Line]:
    words = [labels.level(comparison.term, level) for level in comparison.levels]
    heading = labels.variable(comparison.term) + f" ({stratum})" * bool(stratum)
    return [Line(heading, f"{words[i]} vs {words[comparison.reference]}", weights={}) for i in comparison.others]

"""Ratios of average predicted risks: every row is given one value of a variable, and then another."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.design.threads import numerical
from glmfit.errors import DataError
from glmfit.estimands.averages import Scenarios, Sums
from glmfit.estimands.collected import Collected, Inestimable, without_repeats
from glmfit.estimands.comparisons import Comparison, DerivedNumber, at_values, comparisons
from glmfit.estimands.estimates import Estimates
from glmfit.estimands.increments import Increments, five_numbers, read_spans, rounded_quartiles, usual_span
from glmfit.estimands.pooling import pooled
from glmfit.estimands.population import Population
from glmfit.estimands.small_sample import for_few_trials
from glmfit.estimands.variables import factor_samples, is_numeric, names_of, settings, warn_of_extrapolation
from glmfit.families import LINKS
from glmfit.inference.model import Model


@dataclass(frozen=True, eq=False)
class RiskRatios:
    #: Of the log ratios.
    estimates: Estimates
    #: In the order of the estimates: each stratum with a comparison, or with the name of a variable that has none.
    parts: list[tuple[dict[str, Any], Comparison | str]]
    #: The extremes and quartiles of each number whose two values were not given.
    quartiles: dict[str, list[float]]
    #: Why a variable has no ratio.
    causes: dict[str, DataError]


@pooled
@numerical
def risk_ratios(model: Model, variable: Any, between: Any, by: Any, new: Any, level: float) -> RiskRatios:
    spec = model.spec
    names = names_of(spec, variable, "variable", spec.variables) or spec.variables
    if not names:
        raise ValueError("There is no variable to find the ratio for. Add a predictor to the formula.")
    increments = Increments({}, read_spans(spec, names, between))
    population = Population.of(model, "risk_ratios()", new, None, by)
    inestimable, compared = Inestimable(variable is not None), {}
    quartiles: dict[str, list[float]] = {}
    for name in names:
        with inestimable.tolerated(name):
            compared[name] = _compared(model, population, name, increments, quartiles)
    compared = without_repeats(compared)
    collected = Collected(population.model, population.new_rows)
    parts: list[tuple[dict[str, Any], Comparison | str]] = []
    for strata, blocks in population.strata(set_here=False):
        for name in [name for name in names if name in compared or name in inestimable.errors]:
            found = []
            with inestimable.tolerated(name):
                found = [(comparison, _log_ratios(comparison, blocks)) for comparison in compared.get(name, ())]
            for comparison, sums in found:
                collected.add(comparison.keys("/"), sums, 1, strata)
                parts.append((strata, comparison))
            if not found:
                collected.add_blank({"term": name, "contrast": ""}, strata)
                parts.append((strata, name))
    causes = inestimable.causes(collected)
    estimates = for_few_trials(model, collected.estimates(level))
    return RiskRatios(replace(estimates, scale=LINKS["log"]), parts, quartiles, causes)


def _compared(
    model: Model, population: Population, name: str, increments: Increments, quartiles: dict[str, list[float]]
) -> list[Comparison]:
    """A variable's levels, or two values of a number. Adds to the `quartiles`, where it takes those."""
    spec, without_rows, chunks, found = model.spec, population.model, model.typical_rows or population.chunks, []
    if name not in increments.spans:
        try:
            found = comparisons(without_rows, chunks, name)
        except DataError:
            # A number that has neither a slope nor bands can still be set to two values.
            if not is_numeric(spec, name):
                raise
    if not found:
        ends = increments.span(model, name)
        chosen = settings(spec, [{name: value} for value in ends])
        warn_of_extrapolation(spec, chosen)
        if name not in increments.spans:
            quartiles[name] = five_numbers(model, name)
        return [Comparison(name, [f"{value:.10g}" for value in ends], 0, Scenarios(without_rows, chosen))]

    def at_quartiles(part: DerivedNumber) -> Comparison:
        five = rounded_quartiles(factor_samples(chunks, spec.factors[part.factor]))
        if five[0] == five[-1]:
            raise DataError(f"{part.term} is {five[0]:g} in every row. Pass rows in which it varies as new=.")
        quartiles[part.term] = five
        return at_values(without_rows, part, list(usual_span(five)))

    return [at_quartiles(one) if isinstance(one, DerivedNumber) else one for one in found]


def _log_ratios(comparison: Comparison, blocks: Source[Block]) -> Sums:
    means, jacobians = comparison.scenarios.sums(blocks)
    if (means < 0).any():
        raise DataError("Some average predictions are negative, so they have no ratio. Use marginal_effects().")
    logs, slopes = np.log(means), jacobians / means[..., None]
    others, base = comparison.others, comparison.reference
    return logs[others] - logs[base], slopes[others] - slopes[base]

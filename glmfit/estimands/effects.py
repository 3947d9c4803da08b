"""Marginal effects and averaged predictions: choose the rows, set values, predict, compare, average."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from glmfit.arrays import weight_of
from glmfit.covariance.jacobian import Jacobian
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.design.threads import numerical
from glmfit.errors import DataError
from glmfit.estimands.averages import Scenarios, Sums, part_slope, plain_column, plain_slopes, slope
from glmfit.estimands.collected import Collected, Inestimable, without_repeats
from glmfit.estimands.comparisons import Comparison, DerivedNumber, comparisons
from glmfit.estimands.estimates import Estimates
from glmfit.estimands.pooling import pooled
from glmfit.estimands.population import Population
from glmfit.estimands.prediction import in_range, warn_undetermined
from glmfit.estimands.small_sample import for_few_trials
from glmfit.estimands.variables import grid, names_of, samples_of, settings, warn_of_extrapolation
from glmfit.formula.quantiles import mean_and_sd
from glmfit.inference.model import Model
from glmfit.progress import progress

# The rounding of a sum over many rows, relative to its terms.
_SUMMED = 1e-8


def _weight(blocks: Source[Block]) -> float:
    return float(blocks.sum(lambda block: weight_of(len(block), block.averaging_weights)))


@pooled
@numerical
def marginal_effects(
    model: Model, variables: Any, at: Any, by: Any, new: Any, level: float, is_named: bool
) -> tuple[Estimates, dict[str, DataError]]:
    """The effects, and why any variable has none. `is_named` says that the user chose the variables."""
    spec = model.spec
    names = spec.variables if variables is None else names_of(spec, variables, "variables", spec.variables)
    if not names:
        raise ValueError("There is no variable to find the effect of. Add a predictor to the formula, or name one.")
    population = Population.of(model, "marginal_effects()", new, at, by)
    # Whether a variable is 0/1, and its scale, belong to the model and not to the rows averaged over.
    chunks, fitted, model = model.typical_rows or population.chunks, model, population.model
    spec, inestimable, compared = model.spec, Inestimable(is_named), {}
    for name in names:
        with inestimable.tolerated(name):
            spec.require_settable([name])
            compared[name] = comparisons(model, chunks, name)
    compared = without_repeats(compared)
    sloped = [name for name, found in compared.items() if not found]
    plain = {name: column for name in sloped if (column := plain_column(spec, name)) is not None}
    spreads = {name: mean_and_sd(samples_of(chunks, name))[1] or 1.0 for name in sloped if name not in plain}
    collected = Collected(model, population.new_rows)
    for strata, blocks in population.strata(set_here=True):
        weight = _weight(blocks)
        slopes = dict(zip(plain, zip(*plain_slopes(model, blocks, list(plain.values()))))) if plain else {}
        shown = [name for name in names if name in compared or name in inestimable.errors]
        for name in progress(shown, "Marginal effects"):
            found = []
            with inestimable.tolerated(name):
                if name in sloped:
                    sums = slopes[name] if name in slopes else slope(model, blocks, name, spreads[name])
                    found = [([{"term": name, "contrast": "dy/dx"}], _limit_of_slope(model, sums))]
                else:
                    found = [_effect(model, blocks, comparison) for comparison in compared.get(name, ())]
            for keys, sums in found:
                collected.add(keys, sums, weight, strata)
            if not found:
                collected.add_blank({"term": name, "contrast": "dy/dx" if name in sloped else ""}, strata)
    causes = inestimable.causes(collected)
    return for_few_trials(fitted, collected.estimates(level)), causes


def _effect(
    model: Model, blocks: Source[Block], comparison: Comparison | DerivedNumber
) -> tuple[list[dict[str, Any]], Sums]:
    if isinstance(comparison, DerivedNumber):
        sums = _limit_of_slope(model, part_slope(model, blocks, comparison.factor))
        return [{"term": comparison.term, "contrast": "dy/dx"}], sums
    values, jacobians = comparison.scenarios.sums(blocks)
    others, base = comparison.others, comparison.reference
    return comparison.keys("-"), (values[others] - values[base], jacobians[others] - jacobians[base])


def _limit_of_slope(model: Model, sums: Sums) -> Sums:
    """A slope is linear in the infinite estimates, so its Jacobian says where they take it."""
    if not model.is_limit:
        return sums
    values, jacobians = sums
    in_coefficients = np.nan_to_num(jacobians[..., : len(model.coefficients)])
    signs = model.faces.signs(in_coefficients.reshape(values.size, -1), _SUMMED).reshape(values.shape)
    return values + np.where(signs == 0, 0, signs * np.inf), jacobians


@pooled
@numerical
def average_predictions(model: Model, new: Any, at: Any, by: Any, level: float) -> Estimates:
    population = Population.of(model, "predictions()", new, at, by)
    model = population.model
    points = grid(at) if isinstance(at, Mapping) else [{}]
    chosen = settings(model.spec, points)
    warn_of_extrapolation(model.spec, chosen)
    collected = Collected(model, population.new_rows)
    for strata, blocks in population.strata(set_here=False):
        values, jacobians = Scenarios(model, chosen).sums(blocks)
        weight = _weight(blocks)
        for point, value, jacobian in zip(points, values, jacobians):
            collected.add([{}], (value, jacobian), weight, strata | point)
    found = collected.estimates(level)
    means = found.values
    link, known = model.predictor.interval_link, ~np.isnan(means)
    means = in_range(model.family, means)
    if model.is_limit and link.limits is not None:
        # An average of risks that are all 1 may round to more.
        means = np.clip(means, *link.limits)
    warn_undetermined(means[None, known])
    with np.errstate(all="ignore"):
        linked = link.apply(means)
        slopes = link.slope(linked)
        jacobian = Jacobian.of(found.jacobian.matrix() / slopes[:, None])
        errors = found.errors / np.abs(slopes)
    return replace(found, values=linked, errors=errors, jacobian=jacobian, scale=link, has_null=False)

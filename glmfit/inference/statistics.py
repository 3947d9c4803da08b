"""Statistics of the whole fit. Each takes a pass over the rows, so it is computed when first asked for."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from glmfit.arrays import Array, total, weight_of
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.families import Binomial, NegativeBinomial
from glmfit.families.binomial import log_orderings
from glmfit.fitting.maximum import Maximum
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.objectives.abilities import WithLeverages, WithNuisance
from glmfit.objectives.likelihood import Likelihood
from glmfit.separation.hull import Directions
from glmfit.solvers.newton import newton

# Of fitting the null model's θ and its intercept in turn. They are nearly independent, so a few are enough.
_MOST_ROUNDS = 50


#: Finds some statistics, by name.
Finder = Callable[[Model, Maximum], dict[str, float]]


def _together(likelihood: Likelihood, tasks: Sequence[Callable[[Likelihood], Any]]) -> list[Any]:
    """Each task's result. Where a pass is costly, they share their passes."""
    if likelihood.blocks.in_memory:
        return [task(likelihood) for task in tasks]

    def run(task: Callable[[Likelihood], Any], blocks: Source[Block]) -> Any:
        return task(likelihood.on(blocks))

    return likelihood.blocks.together([partial(run, task) for task in tasks])


def _measures(coef: Array) -> list[Callable[[Likelihood], Any]]:
    return [methodcaller("log_likelihood", coef), methodcaller("deviance", coef)]


def _fitted(model: Model, maximum: Maximum) -> dict[str, float]:
    likelihood, coef = maximum.fitted_point()
    return dict(zip(("llf", "deviance"), _together(likelihood, _measures(coef))))


def _null(model: Model, maximum: Maximum) -> dict[str, float]:
    likelihood, start = maximum.likelihood.null_model(model.spec.has_intercept)
    # The start is usually the maximum already, so it is measured in the pass that shows this.
    found, value, deviance = _together(likelihood, [partial(newton, start=start), *_measures(start)])
    coef = found.coef
    if len(found.history) > 1:
        value, deviance = _together(likelihood, _measures(coef))
    # As in R's glm.nb, the null deviance holds the fit's θ, so that it can be set against the deviance.
    for _ in range(_MOST_ROUNDS):
        if not (isinstance(model.family, NegativeBinomial) and isinstance(likelihood, WithNuisance)):
            break
        if (updated := likelihood.with_nuisance_updated(coef, False)) is None:
            break
        likelihood, coef = updated, newton(updated, coef).coef
        value = None
    return {"llnull": likelihood.log_likelihood(coef) if value is None else value, "null_deviance": deviance}


def _own_predictor(model: Model, block: Block) -> Array:
    eta = block.predictor(model.coefficients.values) - model.estimation.sampling_shift
    if not model.is_limit:
        return eta
    gains = Directions.solved(model.separation.direction[None]).applied(block.design)[0]
    return model.predictor.at_infinity(eta, gains)


def _is_grouped(model: Model) -> bool:
    """Whether a row of a binomial model stands for several trials."""
    spec = model.spec
    return isinstance(model.family, Binomial) and (spec.outcome.kind != "event" or "var_weights" in spec.roles)


def _trials(model: Model, maximum: Maximum) -> dict[str, float]:
    """The number of single trials, and the log of the ways to order them, which grouping adds to the likelihood."""
    if not _is_grouped(model):
        return {"trials": model.sample.nobs, "log_orderings": 0.0}

    def sums(block: Block) -> tuple[float, float]:
        orderings = log_orderings(block.y, block.precision)
        return weight_of(len(block), block.weights), total(orderings, block.frequencies)

    return dict(zip(("trials", "log_orderings"), map(float, maximum.problem.working.blocks.sum(sums))))


def _pearson(model: Model, maximum: Maximum) -> dict[str, float]:
    likelihood, coef = maximum.fitted_point()
    likelihood, coef = likelihood.given_effects(coef)
    return {"pearson_chi2": likelihood.pearson(coef) if isinstance(likelihood, WithLeverages) else np.nan}


def _tjur(model: Model, maximum: Maximum) -> dict[str, float]:
    """The mean fitted probability among events, less that among the others."""
    if not isinstance(family := model.family, Binomial) or model.spec.random:
        return {"tjur": np.nan}

    def sums(block: Block) -> Array:
        risk, y = family.link.inverse(_own_predictor(model, block)), block.y
        return total(np.stack([y * risk, y, (1 - y) * risk, 1 - y]), block.weights)

    among_events, events, among_others, others = maximum.problem.working.blocks.sum(sums)
    return {"tjur": float(among_events / events - among_others / others)}


_SOURCES: dict[str, Finder] = {
    "llf": _fitted,
    "deviance": _fitted,
    "llnull": _null,
    "null_deviance": _null,
    "pearson_chi2": _pearson,
    "tjur": _tjur,
    "trials": _trials,
    "log_orderings": _trials,
}
NAMES = tuple(_SOURCES)


def statistic(model: Model, name: str) -> float:
    known = model.results.statistics
    if name not in known:
        if not model.can(Ability.LIKELIHOOD):
            return np.nan
        with np.errstate(all="ignore"):
            known.update(_SOURCES[name](model, model.maximum_for(name)))
    return float(known[name])


def find_together(model: Model, names: Sequence[str], others: Mapping[str, Finder]) -> None:
    """Where a pass is costly, find these statistics in shared passes, with those that only `others` can find."""
    maximum, known = model.maximum, model.results.statistics
    if maximum is None or maximum.problem.working.blocks.in_memory or model.is_limit:
        return
    if not model.can(Ability.LIKELIHOOD):
        return

    def run(finder: Finder, blocks: Source[Block]) -> dict[str, float]:
        return finder(model, maximum.on(blocks))

    finders = dict.fromkeys((_SOURCES | dict(others))[name] for name in (*names, *others) if name not in known)
    with np.errstate(all="ignore"):
        for found in maximum.problem.working.blocks.together([partial(run, finder) for finder in finders]):
            known.update(found)


def df_resid(model: Model) -> int:
    return model.sample.nobs - model.parameters


def aic(model: Model) -> float:
    return _information_criterion(model, 2)


def bic(model: Model) -> float:
    return _information_criterion(model, float(np.log(model.sample.nobs)))


def _information_criterion(model: Model, cost: float) -> float:
    """−2 log L plus a cost for each parameter. As in R, an estimated dispersion or θ counts as one."""
    if model.spec.sampling.is_weighted:
        return np.nan
    family = model.family
    extra = (
        family.estimates_theta if isinstance(family, NegativeBinomial) else bool(family and family.estimates_dispersion)
    )
    return -2 * statistic(model, "llf") + cost * (model.parameters + extra)


def pseudo_r2(model: Model) -> dict[str, float]:
    fitted, null = np.float64(statistic(model, "llf")), np.float64(statistic(model, "llnull"))
    size = float(model.sample.nobs)
    if _is_grouped(model):
        # Those of the single trials.
        size, orderings = statistic(model, "trials"), statistic(model, "log_orderings")
        fitted, null = fitted - orderings, null - orderings
    if model.family is not None and model.family.estimates_dispersion:
        fitted = null = np.float64(np.nan)
    with np.errstate(all="ignore"):
        nagelkerke = np.expm1(2 * (null - fitted) / size) / np.expm1(2 * null / size)
        return {"mcfadden": float(1 - fitted / null), "nagelkerke": float(nagelkerke), "tjur": statistic(model, "tjur")}

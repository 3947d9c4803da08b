"""Statistics of the whole fit. Each takes a pass over the rows, so it is computed when first asked for."""

from collections.abc import Callable

import numpy as np

from glmfit.arrays import Array, total, weight_of
from glmfit.design.block import Block
from glmfit.families import Binomial, NegativeBinomial
from glmfit.families.binomial import log_orderings
from glmfit.fitting.maximum import Maximum
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.objectives.abilities import WithLeverages, WithNuisance
from glmfit.separation.hull import Directions
from glmfit.solvers.newton import newton

# Of fitting the null model's θ and its intercept in turn. They are nearly independent, so a few are enough.
_MOST_ROUNDS = 50


def _fitted(model: Model, maximum: Maximum) -> dict[str, float]:
    likelihood, coef = maximum.fitted_point()
    return {"llf": likelihood.log_likelihood(coef), "deviance": likelihood.deviance(coef)}


def _null(model: Model, maximum: Maximum) -> dict[str, float]:
    likelihood, start = maximum.likelihood.null_model(model.spec.has_intercept)
    coef = newton(likelihood, start).coef
    # As in R's glm.nb, the null deviance holds the fit's θ, so that it can be set against the deviance.
    deviance = likelihood.deviance(coef)
    for _ in range(_MOST_ROUNDS):
        if not (isinstance(model.family, NegativeBinomial) and isinstance(likelihood, WithNuisance)):
            break
        if (updated := likelihood.with_nuisance_updated(coef, False)) is None:
            break
        likelihood, coef = updated, newton(updated, coef).coef
    return {"llnull": likelihood.log_likelihood(coef), "null_deviance": deviance}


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


_SOURCES: dict[str, Callable[[Model, Maximum], dict[str, float]]] = {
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


def df_resid(model: Model) -> int:
    return model.sample.nobs - model.parameters


def information_criterion(model: Model, cost: float) -> float:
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

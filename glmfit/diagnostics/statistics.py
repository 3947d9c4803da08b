"""Statistics of the whole fit. Each takes a pass over the rows, so it is computed when first asked for."""

from collections.abc import Callable

import numpy as np

from glmfit.arrays import Array, total, weight_of
from glmfit.design.block import Block
from glmfit.estimands.prediction import fitted_means
from glmfit.families import Binomial, NegativeBinomial
from glmfit.families.binomial import log_orderings
from glmfit.inference.model import Model, Training
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.solvers.newton import newton

# Of fitting the null model's θ and its intercept in turn. They are nearly independent, so a few are enough.
_MOST_ROUNDS = 50


def _fitted(model: Model, training: Training) -> dict[str, float]:
    likelihood, coef = training.at_maximum()
    return {"llf": likelihood.log_likelihood(coef), "deviance": likelihood.deviance(coef)}


def _null(model: Model, training: Training) -> dict[str, float]:
    likelihood, start = training.likelihood.null_model(model.spec.has_intercept)
    coef = newton(likelihood, start).coef
    # As in R's glm.nb, the null deviance holds the fit's θ, so that it can be set against the deviance.
    deviance = likelihood.deviance(coef)
    for _ in range(_MOST_ROUNDS if isinstance(model.family, NegativeBinomial) else 0):
        if (updated := likelihood.with_nuisance_updated(coef, False)) is None:
            break
        likelihood, coef = updated, newton(updated, coef).coef
    return {"llnull": likelihood.log_likelihood(coef), "null_deviance": deviance}


def _is_grouped(model: Model) -> bool:
    """Whether a row of a binomial model stands for several trials."""
    spec = model.spec
    return isinstance(model.family, Binomial) and (spec.outcome.kind != "event" or "var_weights" in spec.roles)


def _trials(model: Model, training: Training) -> dict[str, float]:
    """The number of single trials, and the log of the ways to order them, which grouping adds to the likelihood."""
    if not _is_grouped(model):
        return {"trials": model.sample.nobs, "log_orderings": 0.0}

    def sums(block: Block) -> tuple[float, float]:
        orderings = log_orderings(block.y, block.precision)
        return weight_of(len(block), block.weights), total(orderings, block.frequencies)

    return dict(zip(("trials", "log_orderings"), map(float, training.blocks.sum(sums))))


def _pearson(model: Model, training: Training) -> dict[str, float]:
    likelihood, coef = training.at_maximum()
    return {"pearson_chi2": likelihood.pearson(coef) if isinstance(likelihood, GlmLikelihood) else np.nan}


def _tjur(model: Model, training: Training) -> dict[str, float]:
    """The mean fitted probability among events, less that among the others."""
    if not isinstance(model.family, Binomial):
        return {"tjur": np.nan}

    def sums(block: Block) -> Array:
        risk, y = fitted_means(model, block)[0], block.y
        return total(np.stack([y * risk, y, (1 - y) * risk, 1 - y]), block.weights)

    among_events, events, among_others, others = training.blocks.sum(sums)
    return {"tjur": float(among_events / events - among_others / others)}


_SOURCES: dict[str, Callable[[Model, Training], dict[str, float]]] = {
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
    if name not in model.memo:
        with np.errstate(all="ignore"):
            model.memo.update(_SOURCES[name](model, model.rows_for(name)))
    return float(model.memo[name])


def df_resid(model: Model) -> int:
    return model.sample.nobs - model.rank


def information_criterion(model: Model, cost: float) -> float:
    """−2 log L plus a cost for each parameter. As in R, an estimated dispersion or θ counts as one."""
    if "prob_weights" in model.spec.roles:
        return np.nan
    family = model.family
    extra = (
        family.estimates_theta if isinstance(family, NegativeBinomial) else bool(family and family.estimates_dispersion)
    )
    return -2 * statistic(model, "llf") + cost * (model.rank + extra)


def pseudo_r2(model: Model) -> dict[str, float]:
    fitted, null = np.float64(statistic(model, "llf")), np.float64(statistic(model, "llnull"))
    size = float(model.sample.nobs)
    if _is_grouped(model):
        # Those of the single trials. A file that does not hold their number cannot give them.
        is_known = model.training is not None or "trials" in model.memo
        size, orderings = (statistic(model, name) if is_known else np.nan for name in ("trials", "log_orderings"))
        fitted, null = fitted - orderings, null - orderings
    if model.family is not None and model.family.estimates_dispersion:
        fitted = null = np.float64(np.nan)
    with np.errstate(all="ignore"):
        nagelkerke = np.expm1(2 * (null - fitted) / size) / np.expm1(2 * null / size)
        return {"mcfadden": float(1 - fitted / null), "nagelkerke": float(nagelkerke), "tjur": statistic(model, "tjur")}

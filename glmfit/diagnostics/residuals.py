"""Residuals. With frequency weights, a row's is that of one of the rows that it stands for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmfit.arrays import Array, weighted
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, only
from glmfit.design.threads import numerical
from glmfit.diagnostics.scored import grouped, has_class_probabilities
from glmfit.errors import choose
from glmfit.estimands.prediction import linear_and_unsettled, linear_predictors, own_pieces, predict
from glmfit.families import Family, NegativeBinomial
from glmfit.inference.model import Model

KINDS = ("response", "pearson", "deviance", "quantile")
# By default there are √n bins, as Gelman and Hill (2007) advise, but enough to show a shape and few enough to read.
_FEWEST_BINS, _MOST_BINS = 5, 50


def require_glm(model: Model, task: str, alternative: str) -> Family:
    if model.family is None:
        raise ValueError(
            f"{task} is defined for logit() and glm() fits, not for this one ({model.wording.title}). {alternative}"
        )
    return model.family


def own_predictor(model: Model, block: Block) -> Array:
    """The η that fits the model's own rows: without any correction for their sampling."""
    return linear_predictors(model, block)[0] - model.estimation.sampling_shift


@numerical
def residuals(model: Model, kind: str | None, seed: Any) -> Any:
    kind = ("response" if model.family is None else "deviance") if kind is None else kind
    choose("kind", kind, KINDS)
    chunk = only(model.rows_for("residuals()"), "residuals()")
    uniform = np.random.default_rng(seed).random(len(chunk)) if kind == "quantile" else np.zeros(0)
    if model.family is None and kind == "response":
        predicted = predict(model, None, "response", {})
        return (chunk.y if predicted.ndim == 1 else np.eye(predicted.shape[1])[chunk.y]) - predicted
    if model.predictor.is_ordered and kind == "quantile":
        chances = predict(model, None, "response", {}).to_numpy()
        side = np.sign(np.arange(chances.shape[1]) - chunk.y[:, None])
        tails = np.array([(chances * part).sum(axis=1) for part in (side < 0, side <= 0, side > 0, side >= 0)])
        return pd.Series(_normal_scores(tails, uniform), index=chunk.rows.index, name=kind)
    family = require_glm(model, f"residuals({kind!r})", "Use residuals('response').")
    pieces = MemorySource[Block](own_pieces(model, chunk))
    if kind == "quantile":
        tails = np.hstack(pieces.collect(partial(_tails, model, family)))
        values = _normal_scores(tails, uniform)
    else:
        values = np.hstack(pieces.collect(lambda block: _residuals(family, kind, own_predictor(model, block), block)))
    return pd.Series(values, index=chunk.rows.index, name=kind)


def _residuals(family: Family, kind: str, eta: Array, block: Block) -> Array:
    gap = block.y - family.link.inverse(eta)
    if kind == "response":
        return gap
    if kind == "pearson":
        # The kernel keeps its digits in the tails, where V(μ) rounds to 0.
        _, score, weight = family.kernel(eta, block.y)
        squares = score * score / weight
    else:
        squares = np.maximum(family.deviance(eta, block.y), 0)
    return np.where(gap == 0, 0, np.copysign(np.sqrt(squares * block.precision), gap))


def _normal_scores(tails: Array, uniform: Array) -> Array:
    """Dunn and Smyth's (1996) residuals from P(Y < y), P(Y ≤ y), P(Y > y) and P(Y ≥ y)."""
    # Each comes from the smaller tail, which keeps its digits.
    lower, upper = tails[0] + uniform * (tails[1] - tails[0]), tails[3] + uniform * (tails[2] - tails[3])
    return np.where(lower < upper, special.ndtri(lower), -special.ndtri(upper))


def _tails(model: Model, family: Family, block: Block) -> Array:
    y, mu, roles = block.y, family.link.inverse(own_predictor(model, block)), model.spec.roles
    size: Any = block.precision
    if "prob_weights" in roles:
        if model.spec.outcome.kind == "counts":
            raise ValueError("Quantile residuals are not available for trials with sampling weights. Use 'pearson'.")
        size = np.asarray(block.weights) / np.asarray(block.averaging_weights)
    if family.name in ("Gaussian", "gamma", "inverse Gaussian"):
        return np.repeat(_continuous_tails(family.name, y, mu, model.covariance.dispersion / size), 2, axis=0)
    counts = np.rint(y * size if family.name == "binomial" else y)
    before, through = (_count_tails(model, family, k, mu, np.rint(size)) for k in (counts - 1, counts))
    return np.array([np.where(counts > 0, before[0], 0), through[0], through[1], np.where(counts > 0, before[1], 1)])


def _continuous_tails(name: str, y: Array, mu: Array, dispersion: Any) -> list[Array]:
    if name == "Gaussian":
        return [special.ndtr(sign * (y - mu) / np.sqrt(dispersion)) for sign in (1, -1)]
    if name == "gamma":
        return [tail(1 / dispersion, y / (mu * dispersion)) for tail in (special.gammainc, special.gammaincc)]
    root = np.sqrt(dispersion * y)
    mirrored = np.exp(2 / (mu * dispersion) + special.log_ndtr(-(y / mu + 1) / root))
    return [special.ndtr(sign * (y / mu - 1) / root) + sign * mirrored for sign in (1, -1)]


def _count_tails(model: Model, family: Family, k: Array, mu: Array, trials: Any) -> list[Array]:
    """P(Y ≤ k) and P(Y > k)."""
    roles = model.spec.roles
    if family.name == "binomial":
        left = trials - k
        if np.all(trials == 1):
            return [np.where(left > 0, 1 - mu, 1), np.where(left > 0, mu, 0)]
        at_most, more = special.betainc(left, k + 1, 1 - mu), special.betainc(k + 1, left, mu)
        return [np.where(left > 0, at_most, 1), np.where(left > 0, more, 0)]
    if family.name == "Poisson" and "var_weights" not in roles:
        return [special.gammaincc(k + 1, mu), special.gammainc(k + 1, mu)]
    if isinstance(family, NegativeBinomial) and "var_weights" not in roles:
        share = mu / (mu + family.theta)
        return [special.betaincc(k + 1, family.theta, share), special.betainc(k + 1, family.theta, share)]
    with_weights = " with var_weights" if "var_weights" in roles else ""
    raise ValueError(
        f"Quantile residuals need the outcome's distribution function, and glmfit has none for the {family.name} "
        f"family{with_weights}. Use residuals('deviance')."
    )


@numerical
def binned_residuals(model: Model, values: Callable[[Block], Array] | None, bins: int | None) -> pd.DataFrame:
    """Mean response residuals in bins of `values` (or of the fitted means), and the reach of two standard errors."""
    remedy = "Use calibration()." if has_class_probabilities(model) else "Use residuals() or linearity()."
    family = require_glm(model, "A plot of binned residuals", remedy)
    block = only(model.rows_for("Binned residuals"), "Binned residuals")
    mu = family.link.inverse(own_predictor(model, block))
    x, weights = mu if values is None else values(block), weighted(np.ones(len(mu)), block.weights)
    if values is None and model.spec.random:
        # A group's modes follow its own residuals, so bins of means that use them would show a trend in any data.
        x = family.link.inverse(linear_and_unsettled(model, block.design, block.offset, False)[0][0])
    if bins is None:
        bins = int(np.clip(np.sqrt(model.sample.nobs), _FEWEST_BINS, _MOST_BINS))
    codes = grouped(x, block.averaging_weights, bins, "bins")
    variances = weights * family.variance(mu) * (block.precision if model.spec.sampling.is_weighted else 1)
    size, middle, gap, variance = (
        np.bincount(codes, v) for v in (weights, weights * x, weights * (block.y - mu), variances)
    )
    return pd.DataFrame(
        {
            "x": middle / size,
            "residual": gap / size,
            "reach": 2 * np.sqrt(model.covariance.dispersion * variance) / size,
        }
    )

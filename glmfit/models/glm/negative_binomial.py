"""The negative binomial's θ, by maximum likelihood with the means held fixed."""

from functools import partial

import numpy as np
import pandas as pd
import scipy

from glmfit.arrays import Array, total
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.families import NegativeBinomial

#: Stands for infinity, where the counts vary no more than Poisson counts.
POISSON_LIMIT = 1e10
# Newton's method in log θ. The likelihood is far from quadratic there, so a step changes θ by at most a factor e².
_MOST_STEPS, _LONGEST_STEP = 100, 2
# θ has settled if the first step is below the former. The search ends after one below the latter, whose error is
# about its square.
_SETTLED_STEP, _LAST_STEP = 1e-8, 1e-4
# For a large θ the likelihood is so flat that long steps can promise less than this, which is rounding.
_NO_GAIN = 1e-13


def best_theta(blocks: Source[Block], family: NegativeBinomial, coefficients: Array) -> float | None:
    """The best θ at these coefficients, or None if the family has it already."""
    fitted = blocks.kept(lambda block: (block.y, family.link.inverse(block.predictor(coefficients)), block.weights))
    excess, squares = fitted.sum(_moments)
    if excess <= 0:
        return None if family.theta == POISSON_LIMIT else POISSON_LIMIT
    # The gamma functions are costly, but depend on a row only through its count.
    counts, weights = map(np.concatenate, zip(*fitted.collect(_histogram)))
    # Without an earlier estimate (1 is the family's default), start by the method of moments.
    theta = family.theta if family.theta not in (1.0, POISSON_LIMIT) else squares / excess
    for iteration in range(_MOST_STEPS):
        slope, second_derivative = fitted.sum(partial(_mean_terms, theta))
        slope += weights @ (scipy.special.digamma(counts + theta) - scipy.special.digamma(theta))
        second_derivative += weights @ (scipy.special.polygamma(1, counts + theta) - scipy.special.polygamma(1, theta))
        # In log θ.
        score, curvature = theta * slope, abs(theta * slope + theta**2 * second_derivative)
        step = float(np.clip(score / curvature, -_LONGEST_STEP, _LONGEST_STEP)) if curvature else 0.0
        if iteration == 0 and theta == family.theta and (abs(step) < _SETTLED_STEP or score * step < _NO_GAIN):
            return None
        theta *= np.exp(step)
        if abs(step) < _LAST_STEP or score * step < _NO_GAIN or theta >= POISSON_LIMIT:
            break
    return min(float(theta), POISSON_LIMIT)


def _moments(rows: tuple[Array, Array, Array | None]) -> tuple[float, float]:
    """The squared residuals' excess over Poisson variation, and Σ μ². The first is expected to be the second ÷ θ."""
    y, mu, weights = rows
    return total((y - mu) ** 2 - y, weights), total(mu**2, weights)


def _histogram(rows: tuple[Array, Array, Array | None]) -> tuple[Array, Array]:
    codes, counts = pd.factorize(rows[0])
    return counts, np.bincount(codes, rows[2])


def _mean_terms(theta: float, rows: tuple[Array, Array, Array | None]) -> tuple[float, float]:
    """The parts of the first and second derivative in θ that depend on the means."""
    y, mu, weights = rows
    share = 1 / (mu + theta)
    gap = (mu - y) * share
    return total(gap - np.log1p(mu / theta), weights), total((mu / theta - gap) * share, weights)

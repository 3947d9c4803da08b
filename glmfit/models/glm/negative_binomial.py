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


def best_theta(blocks: Source[Block], family: NegativeBinomial, coefficients: Array) -> float | None:
    """The best θ at these coefficients, or None if the family has it already."""
    fitted = blocks.kept(lambda block: (block.y, family.link.inverse(block.predictor(coefficients)), block.weights))
    excess, squares = fitted.sum(lambda r: (total((r[0] - r[1]) ** 2 - r[0], r[2]), total(r[1] ** 2, r[2])))
    if excess <= 0:
        return None if family.theta == POISSON_LIMIT else POISSON_LIMIT
    # The gamma functions are costly, but depend on a row only through its count.
    counts, weights = map(np.concatenate, zip(*fitted.collect(_histogram)))
    theta = family.theta if family.theta not in (1.0, POISSON_LIMIT) else squares / excess
    for iteration in range(100):
        slope, second_derivative = fitted.sum(partial(_mean_terms, theta))
        slope += weights @ (scipy.special.digamma(counts + theta) - scipy.special.digamma(theta))
        second_derivative += weights @ (scipy.special.polygamma(1, counts + theta) - scipy.special.polygamma(1, theta))
        # In log θ.
        score, curvature = theta * slope, abs(theta * slope + theta**2 * second_derivative)
        step = float(np.clip(score / curvature, -2, 2)) if curvature else 0.0
        if iteration == 0 and theta == family.theta and (abs(step) < 1e-8 or score * step < 1e-13):
            return None
        theta *= np.exp(step)
        if abs(step) < 1e-4 or score * step < 1e-13 or theta >= POISSON_LIMIT:
            break
    return min(float(theta), POISSON_LIMIT)


def _histogram(rows: tuple[Array, Array, Array | None]) -> tuple[Array, Array]:
    codes, counts = pd.factorize(rows[0])
    return counts, np.bincount(codes, rows[2])


def _mean_terms(theta: float, rows: tuple[Array, Array, Array | None]) -> tuple[float, float]:
    y, mu, weights = rows
    share = 1 / (mu + theta)
    gap = (mu - y) * share
    return total(gap - np.log1p(mu / theta), weights), total((mu / theta - gap) * share, weights)

"""Random designs just below and just above each size at which the fit changes its strategy.

python -m tests.validation.sizes [first seed] [count]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.linalg import qr, solve_triangular
from scipy.special import expit

import glmfit
from tests.validation.designs import SHAPES, report

#: The rows, numeric columns and levels of a factor, on each side of a change.
CHANGES = {
    "Codes for factors, and secant updates": [(5_990, 5, 5), (6_010, 5, 5)],
    "A subsample's start": [(81_900, 4, 3), (81_940, 4, 3)],
    "Several blocks": [(40_000, 20, 2), (60_000, 20, 2)],
    "The symmetric product": [(3_000, 45, 2), (3_000, 49, 2)],
    "Tables over the cells": [(700, 2, 55), (700, 2, 62)],
    "An early linear program": [(3_000, 3, 95), (3_000, 3, 99)],
    "A Cholesky factor in panels": [(3_000, 30, 97), (3_000, 30, 101)],
    "A sparse coding": [(3_000, 2, 140), (3_000, 2, 144)],
}
SIZES = [size for sides in CHANGES.values() for size in sides]


def draw(seed):
    """A frame, and its family. In half of them, some rows of the first level have a flag and no event."""
    rng = np.random.default_rng([10, seed])
    (rows, width, levels), shape = SIZES[seed % len(SIZES)], SHAPES[seed % len(SHAPES)]
    x = rng.standard_cauchy((rows, width)) if shape == "heavy tails" else rng.normal(size=(rows, width))
    if shape == "outliers":
        x[rng.integers(rows, size=3), rng.integers(width, size=3)] *= 10.0 ** rng.integers(2, 9, 3)
    level = rng.permutation(rows) % levels
    eta = np.clip(x, -3, 3) @ rng.normal(0, 0.7 / np.sqrt(width), width) + rng.normal(0, 0.3, levels)[level]
    eta -= 4 * (rows > 5_000 and rng.random() < 0.5)
    family = str(rng.choice(["binomial", "binomial", "poisson"]))
    frame = pd.DataFrame(x * 10.0 ** rng.integers(-4, 7, width)).add_prefix("x").assign(g=pd.Categorical(level))
    frame["y"] = rng.poisson(np.exp(eta)) if family == "poisson" else rng.binomial(1, expit(eta))
    if rng.random() < 0.5:
        frame["x0"] = 1.0 * frame.index.isin(frame.index[(level == 0) & (frame.y == 0)][:3])
    return frame, family


def separated_rows(frame, family):
    """The flagged rows, and then the levels of one outcome. With so many rows, nothing else should separate."""
    is_flagged = (frame.x0 == 1) & frame.x0.isin([0, 1]).all()
    outcomes = frame.y.mask(is_flagged).groupby(frame.g, observed=True)
    is_all_events = (outcomes.transform("min") == 1) & (family == "binomial")
    return (is_flagged | (outcomes.transform("max") == 0) | is_all_events).to_numpy()


def distance_to_maximum(x, eta, y, family, firth):
    """The length of a Newton step from η, in standard errors, by a pivoted QR factorisation of all the rows."""
    mu = np.exp(eta) if family == "poisson" else expit(eta)
    weights = mu if family == "poisson" else mu * expit(-eta)
    rooted = x * np.sqrt(weights)[:, None]
    norms = np.maximum(np.linalg.norm(rooted, axis=0), np.finfo(float).tiny)
    q, r, order = qr(rooted / norms, mode="economic", pivoting=True)
    rank = (np.abs(np.diag(r)) > 1e-11).sum()
    residuals = y - mu if family == "poisson" else np.where(y, expit(-eta), -mu)
    if firth:
        residuals += (q[:, :rank] ** 2).sum(axis=1) * (0.5 if family == "poisson" else 0.5 - mu)
    return np.linalg.norm(solve_triangular(r[:rank, :rank], (residuals @ x / norms)[order[:rank]], trans="T"))


def check(seed):
    """What kind of case it was, the distance to the maximum, and a list of disagreements."""
    frame, family = draw(seed)
    firth = [False, "auto"][seed // len(SIZES) % 2]
    with warnings.catch_warnings(action="error"):
        for category in (glmfit.SeparationWarning, glmfit.DataWarning):
            warnings.simplefilter("ignore", category)
        fit = glmfit.glm("y ~ " + " + ".join(frame.columns.drop("y")), frame, family, firth=firth)
    separated = separated_rows(frame, family)
    kind = "quasi-complete" if separated.any() else "none"
    if list(fit.separation.rows) != list(frame.index[separated]):
        return kind, 0.0, [f"{len(fit.separation.rows)} separated rows, not {separated.sum()}"]
    x, y = fit.design_matrix()[fit.params.index].to_numpy(), frame.y.to_numpy()
    if fit.method == "firth":
        # The maximum is Firth's own, before the fallback moves its intercept.
        maximum = fit._model.maximum
        distance = distance_to_maximum(x, x @ maximum.problem.expand(maximum.solution.coef), y, family, True)
    else:
        eta = fit.predict(scale="link").to_numpy()
        distance = distance_to_maximum(x[~separated], eta[~separated], y[~separated], family, False)
    return kind, distance, [] if distance <= 1e-6 else [f"{distance:.1e} standard errors from the maximum"]


def main(first=0, count=480):
    return report(range(first, first + count), check)


if __name__ == "__main__":
    raise SystemExit(main(*map(int, sys.argv[1:])))

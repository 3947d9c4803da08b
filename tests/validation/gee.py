"""The coverage of GEE's default 95% intervals: python -m tests.validation.gee

Binary outcomes at five visits come from correlated normal variables, so that their marginal model is exactly logistic.
Their correlation has about the normal variables' pattern. A fifth of the visits are missed at random.
"""

import itertools
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import glmfit
from tests.benchmarks.timing import show

VISITS, MISSED = 5, 0.2
SLOPES = pd.Series({"arm": 0.5, "x": 0.4})
LAGS = abs(np.arange(VISITS)[:, None] - np.arange(VISITS))
TRUTHS = {"exchangeable": np.where(LAGS, 0.45, 1), "ar1": 0.65**LAGS}
WORKING = {"exchangeable": None, "ar1": "visit", "unstructured": "visit"}


def panel(rng, clusters, truth):
    """`arm` is constant within a cluster, and `x` varies."""
    person, visit = np.divmod(np.arange(clusters * VISITS), VISITS)
    rows = pd.DataFrame({"id": person, "visit": visit, "arm": person % 2, "x": rng.normal(size=len(person))})
    latent = rng.multivariate_normal(np.zeros(VISITS), TRUTHS[truth], clusters).ravel()
    rows["y"] = ndtr(latent) < expit(rows[SLOPES.index] @ SLOPES - 0.4)
    return rows[rng.random(len(rows)) > MISSED]


def covers(rows, working):
    """For each slope, whether its interval holds the truth. NaN if the fit is refused."""
    try:
        with warnings.catch_warnings(action="ignore"):
            fit = glmfit.logit("y ~ arm + x", rows, cluster="id", correlation=working, time=WORKING[working])
    except glmfit.DataError:
        return np.full(len(SLOPES), np.nan)
    low, high = fit.conf_int().loc[SLOPES.index].to_numpy().T
    return (low <= SLOPES.to_numpy()) & (SLOPES.to_numpy() <= high)


def study(replications=500):
    lines = []
    for seed, (truth, clusters) in enumerate(itertools.product(TRUTHS, (10, 30, 100))):
        rng = np.random.default_rng(seed)
        samples = (panel(rng, clusters, truth) for _ in range(replications))
        found = np.array([[covers(rows, working) for working in WORKING] for rows in samples], dtype=float)
        for working, hits in zip(WORKING, found.swapaxes(0, 1)):
            shares = [*np.nanmean(hits, axis=0), np.isnan(hits[:, 0]).mean()]
            lines.append([truth, clusters, working, *(f"{100 * share:.1f}" for share in shares)])
    show(lines, ["True correlation", "Clusters", "Working", "Between clusters, %", "Within, %", "Refused, %"])


if __name__ == "__main__":
    study()

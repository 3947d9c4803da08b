"""The coverage of a mixed logit's default 95% intervals: python -m tests.validation.mixed"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import glmfit
from tests.benchmarks.timing import show

SLOPES = pd.Series({"arm": 0.5, "x": 0.7})
#: Groups, rows in each, the standard deviation of their intercepts, and `quadrature=`.
DESIGNS = (
    (10, 30, 1, None),
    (30, 20, 0.3, None),
    (30, 20, 1, None),
    (100, 10, 1, None),
    (300, 3, 2, None),
    (300, 3, 2, 1),
    (300, 7, 4, None),
    (300, 7, 4, 1),
)
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(100)


def sample(rng, groups, size, sd, quadrature):
    """Whether each interval holds the truth, and the estimate of the standard deviation."""
    site = np.repeat(np.arange(groups), size)
    rows = pd.DataFrame({"site": site, "arm": site % 2, "x": rng.normal(size=len(site))})
    rows["y"] = rng.binomial(1, expit(rows[SLOPES.index] @ SLOPES - 1 + sd * rng.normal(size=groups)[site]))
    with warnings.catch_warnings(action="ignore"):
        fit = glmfit.logit("y ~ arm + x + (1 | site)", rows, quadrature=quadrature)
        tables = fit.coefficients(), fit.variance_components(), fit.marginal_effects("arm")
    found = pd.concat([table.to_frame() for table in tables]).iloc[1:]
    eta = SLOPES["x"] * rows.x.to_numpy()[:, None] - 1 + sd * NODES
    truth = [*SLOPES, sd, ((expit(eta + SLOPES["arm"]) - expit(eta)) @ WEIGHTS).mean() / WEIGHTS.sum()]
    return *((found["conf_low"] <= truth) & (truth <= found["conf_high"])), found["estimate"].iloc[2]


def study(replications=1000):
    lines = []
    for groups, size, sd, quadrature in DESIGNS:
        rng = np.random.default_rng([groups, size])
        *hits, mean = np.mean([sample(rng, groups, size, sd, quadrature) for _ in range(replications)], axis=0)
        method = "Laplace" if quadrature else "Default"
        lines.append([f"{groups} × {size}", sd, method, f"{mean:.2f}", *(f"{100 * share:.1f}" for share in hits)])
    shares = ["Between groups, %", "Within, %", "SD, %", "Marginal effect, %"]
    show(lines, ["Groups × rows", "SD", "Method", "Mean estimate of the SD", *shares])


if __name__ == "__main__":
    study()

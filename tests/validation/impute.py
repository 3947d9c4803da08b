"""The bias and coverage of pooled fits, with values missing at random: python -m tests.validation.impute

About a third of x is missing, more often where the outcome is high, and more so where z is 1.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import glmfit
from tests.benchmarks.timing import show

ROWS, CLUSTER_SIZE, SLOPE = 600, 6, 0.5


class Design(NamedTuple):
    name: str
    formula: str
    family: str
    #: Its coefficient is SLOPE, as are all the others.
    term: str
    #: The kind of x.
    x: str = "normal"
    cluster: str | None = None


DESIGNS = [
    Design("Logit, x × z", "y ~ x * z + u", "binomial", "x:z"),
    Design("Logit, binary x × z", "y ~ x * z + u", "binomial", "x:z", "binary"),
    Design("Linear, skewed x × z", "y ~ x * z + u", "gaussian", "x:z", "skewed"),
    Design("Linear, x²", "y ~ x + I(x ** 2) + z + u", "gaussian", "I(x ** 2)"),
    Design("Linear, x alone, 100 clusters", "y ~ x + z + u", "gaussian", "x", cluster="site"),
]
METHODS = {
    "complete rows": lambda fit, rows, design, seed: fit(rows),
    "impute(data)": lambda fit, rows, design, seed: fit(glmfit.impute(rows, seed=seed, cluster=design.cluster)),
    'missing="impute"': lambda fit, rows, design, seed: fit(rows, missing="impute"),
}


def sample(rng, design):
    z, u, site = rng.binomial(1, 0.5, ROWS), rng.normal(size=ROWS), np.arange(ROWS) // CLUSTER_SIZE
    shared = rng.normal(0, 0.7 if design.cluster else 0, (2, ROWS))[:, site]
    noise = (rng.gamma(4, size=ROWS) - 4) / 2 if design.x == "skewed" else rng.normal(size=ROWS)
    x = 0.4 * u + 0.4 * z + noise + shared[0]
    x = (x > 0.2) * 1.0 if design.x == "binary" else x
    eta = SLOPE * (x + z + u + {"x:z": x * z, "I(x ** 2)": x**2, "x": 0}[design.term]) - 0.6 + shared[1]
    y = rng.binomial(1, expit(eta)) if design.family == "binomial" else eta + rng.normal(size=ROWS)
    is_missing = rng.random(ROWS) < expit((0.4 + 0.6 * z) * (y - y.mean()) / y.std() + 0.5 * u - 0.9)
    rows = pd.DataFrame({"y": y, "x": np.where(is_missing, np.nan, x), "z": z, "u": u})
    return rows.assign(site=site) if design.cluster else rows


def replicate(number, seed):
    """For each method: the estimate, its error, and whether its interval holds the truth."""
    design = DESIGNS[number]
    rows = sample(np.random.default_rng([number, seed]), design)
    fit, found = partial(glmfit.glm, design.formula, family=design.family, cluster=design.cluster), []
    with warnings.catch_warnings(action="ignore"):
        for method in METHODS.values():
            one = method(fit, rows, design, seed)
            low, high = one.conf_int().loc[design.term]
            found.append([one.params[design.term], one.bse[design.term], low <= SLOPE <= high])
    return found


def study(replications, mapped=map):
    lines = []
    for number, design in enumerate(DESIGNS):
        found = np.array(list(mapped(partial(replicate, number), range(replications))), dtype=float)
        for method, (estimates, errors, hits) in zip(METHODS, found.transpose(1, 2, 0)):
            bias, ratio = 100 * (estimates.mean() / SLOPE - 1), errors.mean() / estimates.std(ddof=1)
            lines.append([design.name, method, f"{bias:+.1f}", f"{ratio:.2f}", f"{100 * hits.mean():.1f}"])
    show(lines, ["Design", "Method", "Bias, %", "Error over true SD", "Coverage, %"])


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        study(int(sys.argv[1]) if sys.argv[1:] else 400, partial(pool.map, chunksize=10))

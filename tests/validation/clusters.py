"""Simulations: how often tests with few clusters reject a true null at 5%."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import glmfit

#: Of the latent normal variables behind two outcomes of one cluster.
CORRELATION = 0.1
OUTCOMES = {"binomial": stats.bernoulli(0.35), "poisson": stats.poisson(2), "gaussian": stats.norm()}


class Design(NamedTuple):
    family: str
    clusters: int
    treated: int
    is_unequal: bool
    #: Of the factor whose joint test is counted.
    levels: int


DESIGNS = [
    Design("binomial", 6, 3, False, 3),
    Design("binomial", 6, 3, True, 3),
    Design("binomial", 10, 5, False, 3),
    Design("binomial", 10, 3, True, 3),
    Design("binomial", 20, 10, True, 4),
    Design("binomial", 20, 3, False, 4),
    Design("binomial", 20, 3, True, 4),
    Design("binomial", 50, 5, True, 10),
    Design("poisson", 6, 3, True, 3),
    Design("poisson", 20, 3, True, 4),
    Design("gaussian", 6, 3, True, 3),
    Design("gaussian", 20, 3, True, 4),
]


def draw(design, rng):
    """No predictor has an effect. `treated` and `group` are constant within a cluster, and x varies in both ways."""
    count = design.clusters
    sizes = np.geomspace(10, 80, count).round().astype(int) if design.is_unequal else np.full(count, 30)
    site = np.repeat(np.arange(count), sizes)
    latent = np.sqrt(CORRELATION) * rng.normal(size=count)[site] + np.sqrt(1 - CORRELATION) * rng.normal(size=len(site))
    columns = {
        "treated": (rng.permutation(count) < design.treated)[site] * 1,
        "group": (rng.permutation(count) % design.levels)[site],
        "x": rng.normal(size=count)[site] + rng.normal(size=len(site)),
    }
    return pd.DataFrame(columns | {"site": site, "y": OUTCOMES[design.family].ppf(stats.norm.cdf(latent))})


def simulate(number, replications):
    """The sizes of the tests of `treated`, x and `group`: with CR2, and then with CR1."""
    design, rng, found = DESIGNS[number], np.random.default_rng([14, number]), []
    for _ in range(replications):
        frame, p_values = draw(design, rng), []
        for vcov in ("CR2", "CR1"):
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                single, joint = (
                    glmfit.glm(formula, frame, design.family, cluster="site", vcov=vcov)
                    for formula in ("y ~ treated + x", "y ~ C(group)")
                )
            p_values += [*single.pvalues[["treated", "x"]], joint.anova().to_frame().p_value.item()]
        found.append(p_values)
    return (np.array(found) < 0.05).mean(axis=0)


def row(design, sizes):
    described = [design.family, design.clusters, "10 to 80" if design.is_unequal else 30, design.treated]
    cells = [f"{100 * new:.1f} ({100 * old:.1f})" for new, old in zip(sizes[:3], sizes[3:])]
    return [*described, *cells[:2], design.levels - 1, cells[2]]


HEADER = ["Family", "Clusters", "Rows in each", "Treated", "Treatment, %", "x, %", "Joint df", "Joint, %"]

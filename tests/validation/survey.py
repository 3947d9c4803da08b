"""The coverage of 95% intervals under stratified cluster sampling: python -m tests.validation.survey

Each stratum of a finite population has 40 clusters of 60 people. Covariates and outcomes are alike within clusters,
and the fitted model omits a term. A sample takes some clusters from each stratum, and then people with the outcome
twice as often as others. The truth is what the same call gives for the whole population.
"""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from scipy.linalg import hadamard
from scipy.special import expit

import glmfit
from tests.benchmarks.timing import show

CLUSTERS, PEOPLE = 40, 60
#: The strata of the population, the clusters sampled in each, and how errors are found.
DESIGNS = [
    (15, 2, "linearised"),
    (31, 2, "linearised"),
    (8, 20, "linearised, with fpc"),
    (15, 2, "jackknife"),
    (15, 2, "Fay's BRR"),
    (15, 2, "weights alone"),
]
HEADER = ["Strata × units", "Errors", "Slope", "Slope in a domain", "Prevalence", "Margin", "Risk ratio", "Joint test"]


@cache
def population(strata):
    rng = np.random.default_rng(0)
    cluster = np.arange(strata * CLUSTERS).repeat(PEOPLE)
    shared, mix, slope = rng.normal(size=(3, strata * CLUSTERS))[:, cluster]
    stratum, x = cluster // CLUSTERS, 0.5 * mix + rng.normal(size=len(cluster))
    exposed, job = rng.random(len(x)) < expit(shared / 2), rng.integers(0, 4, len(x))
    eta = -1 + stratum / strata + (0.6 + 0.2 * slope) * x - 0.1 * x**2 + 0.4 * exposed + 0.4 * shared
    columns = {"stratum": stratum, "psu": cluster % CLUSTERS, "x": x, "exposed": exposed * 1, "job": job}
    return pd.DataFrame(columns | {"y": rng.random(len(x)) < expit(eta), "old": rng.random(len(x)) < 0.3})


def sample(rng, strata, units, errors):
    """The rows, and the options that fit them."""
    people = population(strata)
    rank = rng.permuted(np.tile(np.arange(CLUSTERS), (strata, 1)), axis=1)[people.stratum, people.psu]
    # A correction is for the first stage alone, so there its clusters are taken whole.
    chance = np.ones(len(people)) if "fpc" in errors else np.where(people.y, 0.8, 0.4)
    rows = people.assign(psu=rank, w=CLUSTERS / units / chance)[(rank < units) & (rng.random(len(people)) < chance)]
    stratum, sign = rows.stratum.to_numpy()[:, None], 2 * rows.psu.to_numpy()[:, None] - 1
    if errors == "jackknife":
        dropped = np.arange(2 * strata)
        factors, parts = 1 + (stratum == dropped // 2) * sign * (-1) ** dropped, ("jackknife", "stratum", None)
    elif errors == "Fay's BRR":
        factors, parts = 1 + 0.5 * sign * hadamard(strata + 1)[1 + rows.stratum], ("brr", None, 0.5)
    elif errors == "weights alone":
        return rows, {"prob_weights": "w"}
    else:
        return rows, {"survey": glmfit.Survey("w", "stratum", "psu", CLUSTERS if "fpc" in errors else None)}
    weights = pd.DataFrame(factors, rows.index).mul(rows.w, axis=0).add_prefix("rep")
    method, strata, fay = parts
    return rows.join(weights), {"survey": glmfit.Survey("w", strata, replicates=list(weights), method=method, fay=fay)}


def asked(rows, **options):
    """The fit, and a row of a table for each quantity."""
    fit = glmfit.logit("y ~ x + exposed + C(job)", rows, **options)
    tables = (
        fit.contrast("x"),
        glmfit.logit("y ~ x + exposed", rows, subset="old", **options).contrast("x"),
        fit.predictions(at={}),
        fit.predictions(at={"exposed": 1}),
        fit.risk_ratios("exposed"),
    )
    return fit, pd.concat([table.to_frame() for table in tables])


def coverage(seed, strata, units, errors, replications):
    rng, hits = np.random.default_rng(seed), []
    census, truth = asked(population(strata))
    jobs = np.eye(len(census.params))[census.params.index.str.contains("job")]
    for _ in range(replications):
        rows, options = sample(rng, strata, units, errors)
        with warnings.catch_warnings(action="ignore"):
            fit, found = asked(rows, **options)
        test = fit.wald_test((jobs, jobs @ census.params.to_numpy())).to_frame()
        hits.append([*truth.estimate.between(found.conf_low, found.conf_high), test.p_value.item() > 0.05])
    return np.mean(hits, axis=0)


def study(replications=1000):
    lines = [
        [
            f"{strata} × {units}",
            errors,
            *(f"{100 * s:.1f}" for s in coverage(seed, strata, units, errors, replications)),
        ]
        for seed, (strata, units, errors) in enumerate(DESIGNS)
    ]
    show(lines, HEADER)


if __name__ == "__main__":
    study()

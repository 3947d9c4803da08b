"""Simulations: how often 95% intervals cover the truth, and how often a true null is rejected at 5%.

In each design x has a known coefficient, and z has none.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import glmfit

FORMULA = "y ~ x + z"


def _predictors(rng, rows):
    return pd.DataFrame({"x": np.arange(rows) % 2 * 1.0, "z": rng.normal(size=rows)})


def binary(rows, intercept, effect, rng):
    frame = _predictors(rng, rows)
    return frame.assign(y=rng.binomial(1, expit(intercept + effect * frame.x)))


def overdispersed(rows, rng):
    frame = _predictors(rng, rows)
    return frame.assign(y=rng.poisson(rng.gamma(2, np.exp(1 + 0.5 * frame.x) / 2)))


def skewed(rows, rng):
    frame = _predictors(rng, rows)
    return frame.assign(y=rng.gamma(3, np.exp(0.5 * frame.x) / 3))


def clustered(groups, rng):
    """Predictors vary between clusters only. Rows share a latent term, and each is logistic on its own."""
    frame = _predictors(rng, groups).rename_axis("site").reset_index()
    frame = frame.loc[frame.index.repeat(20)].reset_index(drop=True)
    shared = rng.random(groups)[frame.site]
    uniform = np.where(rng.random(len(frame)) < 0.4, shared, rng.random(len(frame)))
    return frame.assign(y=uniform < expit(-0.5 + 0.5 * frame.x))


def sampled(rng):
    frame = binary(3000, -1, 0.5, rng)
    chance = np.where(frame.y == 1, 0.4, 0.1) * np.where(frame.x == 1, 1, 0.6)
    return frame.assign(w=1 / chance)[rng.random(len(frame)) < chance]


def graded(rng):
    frame = _predictors(rng, 200)
    return frame.assign(y=np.digitize(0.5 * frame.x + rng.logistic(size=200), [-1, 0, 1.2]))


def chosen(rng):
    frame = _predictors(rng, 300)
    return frame.assign(y=(np.outer([0, 0.5, -0.5], frame.x) + rng.gumbel(size=(3, 300))).argmax(axis=0))


def matched(rng):
    frame = _predictors(rng, 400).assign(stratum=np.arange(400) // 4)
    utility = 0.5 * frame.x + rng.gumbel(size=400)
    return frame.assign(y=utility == utility.groupby(frame.stratum).transform("max"))


@dataclass(frozen=True)
class Design:
    data: str
    method: str
    draw: Callable
    truth: float
    fit: Callable = glmfit.logit
    table: Callable = lambda fit: fit.coefficients()


def _profile(fit):
    return fit.coefficients(ci="profile")


def _effects(fit):
    return fit.marginal_effects()


def _logistic(name, rows, intercept, effect):
    draw = partial(binary, rows, intercept, effect)
    return [
        Design(name, "default", draw, effect),
        Design(name, "ci='profile'", draw, effect, table=_profile),
        Design(name, "firth=True", draw, effect, partial(glmfit.logit, firth=True)),
        Design(name, "marginal effects", draw, expit(intercept + effect) - expit(intercept), table=_effects),
    ]


def _glm(family, **options):
    return partial(glmfit.glm, family=family, link="log", **options)


DESIGNS = [
    *_logistic("logit, n = 20", 20, -0.5, 2.0),
    *_logistic("logit, n = 50", 50, -1.0, 1.5),
    *_logistic("logit, n = 200", 200, -1.0, 0.7),
    *_logistic("logit, n = 2,000, 0.75% events", 2000, -5.3, 0.7),
    Design(
        "overdispersed counts, n = 200", "Poisson, HC1", partial(overdispersed, 200), 0.5, _glm("poisson", vcov="HC1")
    ),
    Design(
        "overdispersed counts, n = 50", "Poisson, HC3", partial(overdispersed, 50), 0.5, _glm("poisson", vcov="HC3")
    ),
    Design("overdispersed counts, n = 200", "quasi-Poisson", partial(overdispersed, 200), 0.5, _glm("quasipoisson")),
    Design(
        "overdispersed counts, n = 200",
        "negative binomial",
        partial(overdispersed, 200),
        0.5,
        _glm("negative_binomial"),
    ),
    Design("gamma, n = 40", "t", partial(skewed, 40), 0.5, _glm("gamma")),
    *(
        Design(
            f"logit, {groups} clusters of 20",
            "cluster=",
            partial(clustered, groups),
            0.5,
            partial(glmfit.logit, cluster="site"),
        )
        for groups in (20, 100)
    ),
    Design("logit, about 440 sampled rows", "prob_weights=", sampled, 0.5, partial(glmfit.logit, prob_weights="w")),
    Design("4 ordered classes, n = 200", "ordinal", graded, 0.5, glmfit.ordinal),
    Design("3 classes, n = 300", "multinomial", chosen, 0.5, glmfit.multinomial),
    Design(
        "100 matched sets of 4", "conditional_logit", matched, 0.5, partial(glmfit.conditional_logit, strata="stratum")
    ),
]


def simulate(number, replications):
    """The shares of the design's replications that were separated, covered the truth, and rejected the null."""
    design, results = DESIGNS[number], []
    rng = np.random.default_rng([9, *design.data.encode()])
    while len(results) < replications:
        frame = design.draw(rng)
        if frame.y.nunique() < 2:
            continue
        with warnings.catch_warnings(action="ignore", category=glmfit.SeparationWarning):
            fit = design.fit(FORMULA, frame)
        table = design.table(fit).to_frame()
        x, z = (table[table.term == name].iloc[0] for name in "xz")
        results.append((bool(fit.separation), x.conf_low <= design.truth <= x.conf_high, z.p_value < 0.05))
    return np.mean(results, axis=0)

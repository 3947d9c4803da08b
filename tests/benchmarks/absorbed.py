"""Absorbed effects on a million rows, beside pyfixest if it is installed: python -m tests.benchmarks.absorbed."""

import time
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.special import expit

import glmfit

TERMS = "x0 + x1 + x2 + x3 + x4 + x5 + g | firm + year"


def workload(rows=1_000_000, firms=50_000, years=1_000):
    r = np.random.default_rng(0)
    firm, year = r.integers(0, firms, rows), r.integers(0, years, rows)
    level = r.normal(0, 0.5, firms)[firm] + r.normal(0, 0.3, years)[year]
    x, g = r.normal(size=(6, rows)) + level / 2, r.integers(0, 5, rows)
    eta = np.array([0.3, -0.2, 0.1, 0.2, -0.1, 0]) @ x + 0.1 * g + level - 0.5
    columns = {f"x{j}": values for j, values in enumerate(x)} | {"g": pd.Categorical.from_codes(g, list("abcde"))}
    outcomes = {"poisson": r.poisson(np.exp(eta)), "binomial": (r.random(rows) < expit(eta)) * 1}
    return pd.DataFrame(columns | outcomes | {"firm": firm, "year": year})


def ours(family, data, **options):
    fit = glmfit.glm(f"{family} ~ {TERMS}", data, family, cluster="firm", vcov="CR1", **options)
    return fit.params["x0"], fit.bse["x0"]


def peer(family, data):
    import pyfixest

    call = pyfixest.fepois if family == "poisson" else partial(pyfixest.feglm, family="logit")
    fit = call(f"{family} ~ {TERMS}", data, vcov={"CRV1": "firm"})
    return fit.coef()["x0"], fit.se()["x0"]


def main(repeats=3):
    data = workload()
    calls = {"glmfit": partial(ours, bias_correction=False)} | ({"pyfixest": peer} if find_spec("pyfixest") else {})
    runs = [(family, *pair) for family in ("poisson", "binomial") for pair in calls.items()]
    for family, name, call in [*runs, ("binomial", "glmfit, corrected", ours)]:
        seconds = []
        for _ in range(repeats):
            start = time.perf_counter()
            estimate, error = call(family, data)
            seconds.append(time.perf_counter() - start)
        print(f"{family:9} {name:18} {min(seconds):6.2f} s   x0 = {estimate:.7f} ({error:.7f})")


if __name__ == "__main__":
    main()

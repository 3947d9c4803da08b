"""The cost of each table and check on a million rows, in fits: python -m tests.benchmarks.checks"""

import numpy as np
import pandas as pd
from tabulate import tabulate

import glmfit
from tests.benchmarks.timing import timed

ROWS = 1_000_000


def afresh(fit):
    """Without what earlier calls left in its memo."""
    fit._model.memo.clear()
    return fit


def main():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(ROWS, 10))).add_prefix("x")
    data = data.assign(**{name: pd.Categorical(rng.integers(0, k, ROWS)) for name, k in (("g", 8), ("h", 3))})
    data["y"] = rng.random(ROWS) < 1 / (1 + np.exp(1 - 0.5 * data.x0 + 0.3 * data.x1))
    base, fit = timed(lambda: glmfit.logit("y ~ .", data))
    calls = {
        "printing the summary": lambda: str(afresh(fit)),
        "printing odds_ratios()": lambda: str(afresh(fit).odds_ratios()),
        "crude_and_adjusted(), 13 models": lambda: str(glmfit.crude_and_adjusted("y ~ .", data)),
        "residuals()": fit.residuals,
        'residuals("quantile")': lambda: fit.residuals("quantile"),
        "influence()": fit.influence,
        "vif()": fit.vif,
        "linearity(), 10 variables": fit.linearity,
        "check()": fit.check,
        "roc()": fit.roc,
        "calibration()": fit.calibration,
        "classification()": fit.classification,
        "correct_intercept()": fit.correct_intercept,
        "validate(repeats=5)": lambda: fit.validate(repeats=5),
        'validate("cv", folds=5)': lambda: fit.validate("cv", folds=5),
    }
    seconds = {"the fit": base} | {name: timed(call, budget=0.5)[0] for name, call in calls.items()}
    rows = [(name, time, time / base) for name, time in seconds.items()]
    print(tabulate(rows, ["Call", "Seconds", "Fits"], "github", floatfmt=("", ".3f", ".2f")))


if __name__ == "__main__":
    main()

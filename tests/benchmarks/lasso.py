"""The cross-validated lasso path against glum, scikit-learn and R's glmnet: python -m tests.benchmarks.lasso

All fit the same penalties on the same folds, and then all the rows. glmfit starts from a formula and a frame, and
standardises within each fold. The Python peers get ready arrays, standardised once, and all the cores. Their
tolerances are looser than glmfit's: the last column is each one's distance from the exact coefficients.
"""

import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressorCV
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import PredefinedSplit

import glmfit
from tests.benchmarks.timing import ms, show, timed

#: Rows, columns, penalties and folds.
WORKLOADS = [(1_000, 50, 100, 10), (200_000, 20, 30, 5)]

GLMNET = """
suppressMessages(library(glmnet))
rows <- {rows}; values <- readBin("{folder}/data", "double", rows * {width})
data <- matrix(values, rows, byrow = TRUE); lambda <- readBin("{folder}/alphas", "double", 1000)
glmnet.control(thresh = 1e-9)
run <- function() cv.glmnet(data[, -(1:2)], data[, 1], family = "binomial", lambda = lambda, foldid = data[, 2] + 1)
seconds <- system.time(fit <- run())[["elapsed"]]
if (seconds < 2) seconds <- median(replicate(3, system.time(run())[["elapsed"]]))
cat(sprintf("%.15g", c(seconds, fit$lambda.min, as.numeric(coef(fit, s = "lambda.min")))))
"""


def workload(rows, columns, penalties, folds):
    """Standardised columns with correlation 0.3, of which eight matter."""
    rng = np.random.default_rng(0)
    x = 0.7**0.5 * rng.normal(size=(rows, columns)) + 0.3**0.5 * rng.normal(size=(rows, 1))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    y = rng.binomial(1, 1 / (1 + np.exp(0.5 - x[:, :8] @ [1, -1, 0.5, -0.5, 0.3, -0.3, 0.1, -0.1]))).astype(float)
    top = np.abs((y - y.mean()) @ x).max() / rows
    return x, y, np.geomspace(top, top / 1000, penalties), np.arange(rows) % folds


def with_glum(x, y, alphas, folds):
    model = GeneralizedLinearRegressorCV(
        family="binomial", l1_ratio=1, alphas=alphas, cv=PredefinedSplit(folds), gradient_tol=1e-4, n_jobs=-1
    ).fit(x, y)
    return model.alpha_, model.alpha_, np.append(model.intercept_, model.coef_)


def with_sklearn(x, y, alphas, folds):
    # C weighs a summed loss, so the penalty that it stands for is a little smaller on all the rows than in a fold.
    fitted = np.count_nonzero(folds)
    model = LogisticRegressionCV(
        Cs=1 / (alphas * fitted),
        l1_ratios=[1],
        cv=PredefinedSplit(folds),
        # liblinear is no faster here, and penalises the intercept.
        solver="saga",
        scoring="neg_log_loss",
        tol=1e-3,
        max_iter=1000,
        n_jobs=-1,
        random_state=0,
    ).fit(x, y)
    strength = 1 / np.ravel(model.C_)[0]
    return strength / fitted, strength / len(y), np.append(model.intercept_, model.coef_)


def with_glmnet(x, y, alphas, folds):
    """R times itself, so that neither its start nor the reading of the data counts."""
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([y, folds, x]).tofile(Path(folder, "data"))
        alphas.tofile(Path(folder, "alphas"))
        script = Path(folder, "run.R")
        script.write_text(GLMNET.format(folder=Path(folder).as_posix(), rows=len(y), width=x.shape[1] + 2))
        done = subprocess.run(["Rscript", script], capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"glmnet did not run: {done.stderr.strip()}\n")
        return None
    seconds, alpha, *params = map(float, done.stdout.split())
    return seconds, (alpha, alpha, np.array(params))


#: Each gives the penalty that it chose, that of its fit to all the rows, and the coefficients of that fit.
PEERS = {"glum": with_glum, "scikit-learn": with_sklearn}


def compare(rows, columns, penalties, count):
    x, y, alphas, folds = arrays = workload(rows, columns, penalties, count)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    ours, fit = timed(lambda: glmfit.elastic_net("y ~ .", frame, alpha=alphas, folds=folds))
    results = {"glmfit": (ours, (fit.alpha, fit.alpha, fit.params.to_numpy()))}
    results |= {name: timed(partial(peer, *arrays)) for name, peer in PEERS.items()}
    if shutil.which("Rscript") and (found := with_glmnet(*arrays)):
        results["glmnet (R)"] = found
    for name, (seconds, (alpha, final, params)) in results.items():
        exact = glmfit.elastic_net("y ~ .", frame, alpha=final, tol=1e-20).params
        size = f"{rows:,} × {columns}; {penalties} penalties, {count} folds" * (name == "glmfit")
        yield size, name, ms(seconds), f"{seconds / ours:.1f}×", f"{alpha:.3g}", f"{np.abs(params - exact).max():.0e}"


if __name__ == "__main__":
    header = ["Workload", "Package", "ms", "Over glmfit's", "Chosen alpha", "Largest error"]
    show([row for sizes in WORKLOADS for row in compare(*sizes)], header)

"""Imputing, fitting and pooling beside R's mice: python -m tests.benchmarks.impute [path of Rscript]"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import glmfit
from tests.benchmarks.timing import ms, peak_bytes, show, timed

ROWS, M, SWEEPS, TARGET = 10_000, 20, 10, 10
FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 + x5 + x6 + flag + group"
MICE = f"""
rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = "")
seconds <- system.time({{
  imputed <- mice::mice(rows, m = {M}, maxit = {SWEEPS}, seed = 1, printFlag = FALSE)
  found <- summary(mice::pool(with(imputed, glm({FORMULA}, family = binomial))))
}})[["elapsed"]]
write.csv(cbind(found, seconds), row.names = FALSE)
"""


def frame():
    """Ten columns. Three numbers and two factors each lack about a sixth of their values, at random."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(ROWS, 7)) + 0.6 * rng.normal(size=(ROWS, 1))
    rows = pd.DataFrame(x).add_prefix("x")
    rows["flag"] = np.where(rng.random(ROWS) < expit(x[:, 0]), "yes", "no")
    rows["group"] = np.array(list("abc"))[(rng.gumbel(size=(ROWS, 3)) + x[:, 1:4] / 2).argmax(axis=1)]
    rows["y"] = rng.binomial(1, expit(x @ rng.normal(0, 0.3, 7) + 0.5 * (rows.flag == "yes") - 0.5))
    for name in ("x0", "x1", "x2", "flag", "group"):
        rows[name] = rows[name].mask(rng.random(ROWS) < expit(0.5 * rows.x6 + 0.5 * rows.y - 2))
    return rows


def ours(rows):
    return glmfit.logit(FORMULA, glmfit.impute(rows, m=M, sweeps=SWEEPS)).coefficients().to_frame()


def compatible(rows):
    return glmfit.logit(FORMULA, rows, missing="impute").coefficients().to_frame()


def theirs(rows, rscript):
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder) / "rows.csv", Path(folder) / "mice.R"
        rows.to_csv(path, index=False)
        script.write_text(MICE)
        printed = subprocess.run([rscript, script, path], capture_output=True, text=True, check=True).stdout
    return pd.read_csv(io.StringIO(printed))


if __name__ == "__main__":
    rows = frame()
    peer, lines = theirs(rows, sys.argv[1] if sys.argv[1:] else "Rscript"), []
    seconds = peer["seconds"][0]
    for name, call, target in (("impute(), fit and pool", ours, f"{TARGET}"), ('missing="impute"', compatible, "")):
        own, found = timed(lambda call=call: call(rows))
        # The two differ by the noise of their draws, which is about a seventh of an error here.
        gap = ((found["estimate"] - peer["estimate"]).abs() / peer["std.error"]).max()
        errors = (found["std_error"] / peer["std.error"]).mean()
        assert gap < 0.6 and abs(errors - 1) < 0.05
        memory = f"{peak_bytes(lambda call=call: call(rows)) / 1e6:.0f}"
        lines.append(
            [name, ms(own), ms(seconds), f"{seconds / own:.0f}", target, f"{gap:.2f}", f"{errors:.3f}", memory]
        )
    show(
        lines,
        [
            "Workload",
            "glmfit, ms",
            "mice, ms",
            "Ratio",
            "Target",
            "Largest gap, in errors",
            "Ratio of errors",
            "Peak MB",
        ],
    )

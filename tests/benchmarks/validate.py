"""The bootstrap validation of a logit beside rms: python -m tests.benchmarks.validate

It needs Rscript with rms. Each draws its own resamples, so the answers agree to within their noise.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import glmfit
from tests.benchmarks.timing import ms, show, timed
from tests.benchmarks.workloads import Workload

WORKLOAD, RESAMPLES = Workload("validate", 10_000, 8, (5,), target=10), 200
# glmfit places a spline's knots again in each resample, which rms does not.
FORMULAS = {
    "Straight terms": WORKLOAD.formula,
    "Two splines": WORKLOAD.formula.replace("x0 + x1", "rcs(x0, 4) + rcs(x1, 4)"),
}
# The AUC, slope and Brier score of one resample vary by about this much.
SPREADS = np.array([0.005, 0.03, 0.002])
RMS = """
suppressMessages(library(rms)); set.seed(0)
rows <- read.csv("{path}", stringsAsFactors = TRUE)
fit <- lrm({formula}, rows, x = TRUE, y = TRUE)
seconds <- system.time(found <- validate(fit, B = {resamples})[, "index.corrected"])[["elapsed"]]
cat(seconds, (1 + found[["Dxy"]]) / 2, found[["Slope"]], found[["B"]])
"""


def theirs(rows, formula):
    with tempfile.TemporaryDirectory() as folder:
        path, script = Path(folder, "rows.csv"), Path(folder, "run.R")
        rows.to_csv(path, index=False)
        script.write_text(RMS.format(path=path.as_posix(), formula=formula, resamples=RESAMPLES))
        done = subprocess.run(["Rscript", script], capture_output=True, text=True, check=True)
    seconds, *measures = map(float, done.stdout.split())
    return seconds, np.array(measures)


def compare(name, rows):
    fit = glmfit.logit(FORMULAS[name], rows)
    own, table = timed(lambda: fit.validate(repeats=RESAMPLES))
    peer, expected = theirs(rows, FORMULAS[name])
    found = table.to_frame().set_index("term")["estimate"][["auc", "slope", "brier"]].to_numpy()
    gap = (np.abs(found - expected) / (SPREADS * np.sqrt(2 / RESAMPLES))).max()
    assert gap < 4, (found, expected)
    return [name, ms(own), ms(peer), f"{peer / own:.1f}", f"{WORKLOAD.target:g}", f"{gap:.1f}"]


if __name__ == "__main__":
    rows = WORKLOAD.frame()
    header = ["Workload", "glmfit, ms", "rms, ms", "Ratio", "Target", "Largest gap, in errors of resampling"]
    show([compare(name, rows) for name in FORMULAS], header)

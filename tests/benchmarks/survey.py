"""Survey fits beside svy and R's survey: python -m tests.benchmarks.survey"""

import io
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import glmfit
from tests.benchmarks.timing import ms, peak_bytes, show, timed
from tests.benchmarks.workloads import Workload

WORKLOAD, STRATA, REPLICATES = Workload("Survey", 100_000, 10, (5,)), 100, [f"rep{r}" for r in range(80)]
LINEARISED = glmfit.Survey("w", "stratum", "psu")
REPLICATED = glmfit.Survey("w", replicates=REPLICATES, method="bootstrap")
IN_R = """
suppressMessages(library(survey))
d <- read.csv("{folder}/rows.csv")
weights <- d$w * as.matrix(read.csv("{folder}/factors.csv"))[2 * d$stratum + d$psu + 1, ]
design <- svrepdesign(data = d, weights = ~w, repweights = weights, type = "bootstrap", mse = TRUE, degf = 79)
seconds <- system.time(fit <- svyglm({formula}, design, family = quasibinomial()))[["elapsed"]]
write.csv(data.frame(seconds, params = coef(fit), bse = SE(fit)))
"""


def frames():
    """Two units in each stratum, of which a bootstrap replicate takes one; and each unit's factors."""
    rng, rows = np.random.default_rng(1), WORKLOAD.frame()
    unit, first = rng.integers(0, 2 * STRATA, len(rows)), rng.integers(0, 2, (STRATA, len(REPLICATES)))
    factors = pd.DataFrame(2 * np.stack([first, 1 - first], axis=1).reshape(2 * STRATA, -1), columns=REPLICATES)
    rows = rows.assign(stratum=unit // 2, psu=unit % 2, w=rng.uniform(1, 5, len(rows)))
    return rows.join(factors.iloc[unit].reset_index(drop=True).mul(rows.w, axis=0)), factors


def ours(rows, design):
    fit = glmfit.logit(WORKLOAD.formula, rows, survey=design)
    return fit.params.to_numpy(), fit.bse.to_numpy(), fit.pvalues


def with_svy(rows):
    """Its sample is made beforehand, and is not timed."""
    import polars
    import svy

    columns = {name: rows[name].to_numpy() for name in rows if name not in REPLICATES}
    sample = svy.Sample(polars.DataFrame(columns), svy.Design(stratum="stratum", psu="psu", wgt="w"))
    terms = [*WORKLOAD.numeric, *map(svy.Cat, WORKLOAD.factors)]
    seconds, fit = timed(lambda: sample.glm.fit("y", x=terms, family="binomial"))
    return seconds, np.array([(one.est, one.se) for one in fit.coefs]).T


def with_r(rows, factors):
    with tempfile.TemporaryDirectory() as folder:
        rows.drop(columns=REPLICATES).to_csv(Path(folder, "rows.csv"), index=False)
        factors.to_csv(Path(folder, "factors.csv"), index=False)
        script = IN_R.format(folder=Path(folder).as_posix(), formula=WORKLOAD.formula)
        done = subprocess.run(["Rscript", "-"], input=script, capture_output=True, text=True, check=True)
    found = pd.read_csv(io.StringIO(done.stdout))
    return found.seconds[0], found[["params", "bse"]].to_numpy().T


def line(name, rows, design, peer, found, target):
    own, (params, bse, _) = timed(lambda: ours(rows, design))
    seconds, (their_params, their_bse) = found
    gap = max(np.abs((params - their_params) / bse).max(), np.abs(bse / their_bse - 1).max())
    memory = f"{peak_bytes(lambda: ours(rows, design)) / 1e6:.0f}"
    return [name, ms(own), peer, ms(seconds), f"{seconds / own:.1f}", target, f"{gap:.1e}", memory]


if __name__ == "__main__":
    rows, factors = frames()
    lines = [line("Linearised, 200 units", rows, LINEARISED, "svy", with_svy(rows), 2)]
    if shutil.which("Rscript"):
        lines.append(line("80 replicates", rows, REPLICATED, "R's survey", with_r(rows, factors), 10))
    show(lines, ["Workload", "glmfit, ms", "Peer", "Peer, ms", "Ratio", "Target", "Largest gap, in errors", "Peak MB"])

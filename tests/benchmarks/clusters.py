"""CR2 with its p-values, beside statsmodels' plain clustered errors: python -m tests.benchmarks.clusters"""

from functools import partial

import numpy as np

import glmfit
from tests.benchmarks.timing import ms, peak_bytes, show, timed
from tests.benchmarks.workloads import Workload

WORKLOAD = Workload("CR2", 1_000_000, 8, (5,), target=3)
#: Clusters, and the target for so many.
CLUSTERS = {200: 3, 100_000: 2}


def ours(rows):
    return glmfit.logit(WORKLOAD.formula, rows, cluster="site").pvalues


def theirs(rows):
    import statsmodels.formula.api as smf

    return smf.logit(WORKLOAD.formula, rows).fit(disp=0, cov_type="cluster", cov_kwds={"groups": rows.site}).pvalues


if __name__ == "__main__":
    frame, lines = WORKLOAD.frame(), []
    for count, target in CLUSTERS.items():
        rows = frame.assign(site=np.random.default_rng(0).integers(count, size=len(frame)))
        own, peer = (timed(partial(call, rows))[0] for call in (ours, theirs))
        lines.append(
            [f"{count:,}", ms(own), ms(peer), f"{peer / own:.1f}", target, peak_bytes(partial(ours, rows)) // 10**6]
        )
    show(lines, ["Clusters", "glmfit, ms", "statsmodels, ms", "Ratio", "Target", "Peak MB"])

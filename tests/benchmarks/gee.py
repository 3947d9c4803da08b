"""Exchangeable GEE beside statsmodels: python -m tests.benchmarks.gee"""

import numpy as np
from scipy.special import expit

import glmfit
from tests.benchmarks.timing import ms, peak_bytes, show, timed
from tests.benchmarks.workloads import Workload

WORKLOAD, CLUSTERS = Workload("GEE, exchangeable", 200_000, 8, (5,), target=30), 40_000


def frame():
    """Unequal clusters, in no order."""
    rng, rows = np.random.default_rng(1), WORKLOAD.frame()
    cluster = rng.permutation(np.append(range(CLUSTERS), rng.integers(0, CLUSTERS, len(rows) - CLUSTERS)))
    eta = rows[WORKLOAD.numeric] @ rng.normal(0, 0.3, WORKLOAD.numbers) + rng.normal(size=CLUSTERS)[cluster] - 0.5
    return rows.assign(id=cluster, y=rng.binomial(1, expit(eta)))


def ours(rows, **options):
    fit = glmfit.logit(WORKLOAD.formula, rows, cluster="id", correlation="exchangeable", **options)
    return fit.params, fit.bse, fit.pvalues


def theirs(rows):
    import statsmodels.api as sm

    model = sm.GEE.from_formula(
        WORKLOAD.formula, "id", rows, family=sm.families.Binomial(), cov_struct=sm.cov_struct.Exchangeable()
    )
    fit = model.fit()
    return fit.params, fit.bse, fit.pvalues


if __name__ == "__main__":
    rows = frame()
    (own, (params, bse, _)), (peer, (their_params, their_bse, _)) = (timed(lambda f=f: f(rows)) for f in (ours, theirs))
    gap = max(((params - their_params).abs() / bse).max(), (bse / their_bse - 1).abs().max())
    memory = f"{peak_bytes(lambda: ours(rows)) / 1e6:.0f}"
    show(
        [[WORKLOAD.name, ms(own), ms(peer), f"{peer / own:.0f}", f"{WORKLOAD.target:g}", f"{gap:.1e}", memory]],
        ["Workload", "glmfit, ms", "statsmodels, ms", "Ratio", "Target", "Largest gap, in errors", "Peak MB"],
    )

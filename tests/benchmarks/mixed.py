"""Random effects beside glmm and gpboost: python -m tests.benchmarks.mixed [part of a workload's name]"""

import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

import glmfit
from tests.benchmarks.timing import ms, peak_bytes, show, timed
from tests.benchmarks.workloads import Workload


@dataclass(frozen=True)
class Mixed:
    name: str
    rows: int
    numbers: int
    #: The number of levels of a, and of any b.
    groups: tuple[int, ...]
    terms: str = "(1 | a)"
    target: float = 3
    family: str = "binomial"
    quadrature: int | None = 1
    is_uneven: bool = False

    @property
    def fixed(self):
        return Workload(self.name, self.rows, self.numbers, (5,))

    @property
    def formula(self):
        return f"{self.fixed.formula} + {self.terms}"

    def frame(self, seed=1):
        """The groups come in no order. Uneven ones have lognormal sizes, from one row to hundreds."""
        rng, rows, count = np.random.default_rng(seed), self.fixed.frame(seed), self.groups[0]
        shares = np.exp(1.5 * self.is_uneven * rng.normal(size=count))
        a = rng.permutation(np.append(range(count), rng.choice(count, self.rows - count, p=shares / shares.sum())))
        eta = rows[self.fixed.numeric] @ rng.normal(0, 0.3, self.numbers) + 0.8 * rng.normal(size=count)[a] - 0.5
        if "x0" in self.terms:
            eta += 0.4 * rng.normal(size=count)[a] * rows.x0
        if len(self.groups) > 1:
            rows["b"] = a % self.groups[1] if "Nested" in self.name else rng.integers(0, self.groups[1], self.rows)
            eta += 0.5 * rng.normal(size=self.groups[1])[rows.b]
        return rows.assign(
            a=a, y=rng.binomial(1, expit(eta)) if self.family == "binomial" else rng.poisson(np.exp(eta))
        )


INTERCEPT = Mixed("Intercept", 200_000, 8, (5_000,))
WORKLOADS = (
    Mixed("Intercept, small", 2_000, 4, (60,), target=1),
    INTERCEPT,
    replace(INTERCEPT, name="Intercept, default quadrature", quadrature=None, target=5),
    replace(INTERCEPT, name="Intercept, uneven groups", is_uneven=True),
    replace(INTERCEPT, name="Intercept, Poisson", family="poisson"),
    Mixed("Intercept and slope", 50_000, 6, (1_000,), "(1 + x0 | a)", 2),
    Mixed("Crossed", 30_000, 6, (1_000, 100), "(1 | a) + (1 | b)", 2),
    Mixed("Nested", 100_000, 6, (4_000, 200), "(1 | a) + (1 | b)"),
)


def ours(workload, rows):
    fit = glmfit.glm(workload.formula, rows, workload.family, quadrature=workload.quadrature)
    return fit.params[workload.fixed.numeric].to_numpy(), fit.bse[workload.fixed.numeric].to_numpy()


def by_glmm(workload, rows):
    import glmm

    fit = glmm.fit(rows, workload.formula, workload.family, nagq=workload.quadrature or 7, anova_test="Wald")
    return pd.DataFrame({"beta": fit.beta, "se": fit.se}, fit.names).loc[workload.fixed.numeric].to_numpy().T


def by_gpboost(workload, rows):
    import gpboost

    x = pd.get_dummies(rows[[*workload.fixed.numeric, "g0"]], drop_first=True, dtype=float).assign(one=1.0)
    likelihood = "bernoulli_logit" if workload.family == "binomial" else "poisson"
    model = gpboost.GPModel(likelihood, rows[["a", "b"][: len(workload.groups)]])
    model.fit(rows.y.to_numpy(float), x.to_numpy())
    return np.asarray(model.get_coef(std_err=True))[:, : workload.numbers]


def row(workload):
    rows = workload.frame()
    own, (params, bse) = timed(lambda: ours(workload, rows))
    rust, theirs = timed(lambda: by_glmm(workload, rows))
    # gpboost has neither quadrature nor correlated slopes.
    is_able = workload.quadrature == 1 and "x0" not in workload.terms
    other = timed(lambda: by_gpboost(workload, rows))[0] if is_able else None
    gap = max(np.abs((params - theirs[0]) / bse).max(), np.abs(theirs[1] / bse - 1).max())
    ratio, memory = min(rust, other or np.inf) / own, peak_bytes(lambda: ours(workload, rows)) / 1e6
    times = map(ms, (own, rust, other))
    return [workload.name, *times, f"{ratio:.1f}", f"{workload.target:g}", f"{gap:.0e}", f"{memory:.0f}"]


if __name__ == "__main__":
    show(
        [row(workload) for workload in WORKLOADS if " ".join(sys.argv[1:]) in workload.name],
        ["Workload", "glmfit, ms", "glmm, ms", "gpboost, ms", "Ratio", "Target", "Gap, in errors", "Peak MB"],
    )

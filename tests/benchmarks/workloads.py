"""The simulated data of the benchmarks."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class Workload:
    name: str
    rows: int
    numbers: int
    levels: tuple[int, ...] = ()
    model: str = "logit"
    #: The ratio to reach, over the fastest peer unless `versus` names one.
    target: float = 3
    versus: str | None = None

    @property
    def numeric(self):
        return [f"x{j}" for j in range(self.numbers)]

    @property
    def factors(self):
        return [f"g{j}" for j in range(len(self.levels))]

    @property
    def formula(self):
        return "y ~ " + " + ".join(self.numeric + self.factors)

    @property
    def width(self):
        return 1 + self.numbers + sum(self.levels) - len(self.levels)

    def frame(self, seed=0):
        rng = np.random.default_rng(seed)
        columns = {name: rng.normal(size=self.rows) for name in self.numeric}
        eta = sum(x * rng.normal(0, self.numbers**-0.5) for x in columns.values()) - 0.5
        for name, count in zip(self.factors, self.levels):
            codes = rng.integers(0, count, self.rows)
            columns[name] = pd.Categorical.from_codes(codes, [f"l{k:04}" for k in range(count)])
            eta += rng.normal(0, 0.3, count)[codes]
        return pd.DataFrame(columns | self._outcome(rng, eta, columns))

    def _outcome(self, rng, eta, columns):
        rows, mean = self.rows, np.exp(0.5 * eta + 1)
        if self.model == "poisson":
            years = rng.uniform(0.2, 2, rows)
            return {"y": rng.poisson(mean * years), "years": years}
        if self.model == "gamma":
            return {"y": rng.gamma(3, mean / 3)}
        if self.model == "negative_binomial":
            return {"y": rng.poisson(rng.gamma(2, mean / 2))}
        if self.model == "multinomial":
            scores = np.array([0 * eta, eta, columns["x1"] - 0.5 * eta, 0.5 * columns["x2"]])
            return {"y": (scores + rng.gumbel(size=scores.shape)).argmax(axis=0)}
        if self.model == "ordinal":
            return {"y": np.digitize(eta + rng.logistic(size=rows), [-1.5, -0.3, 1])}
        if self.model == "conditional":
            ranks = (eta + rng.gumbel(size=rows)).reshape(-1, 5).argsort(axis=1).argsort(axis=1)
            cases = rng.integers(1, 3, (rows // 5, 1))
            return {"y": (ranks >= 5 - cases).ravel() * 1, "stratum": np.arange(rows) // 5}
        y = rng.binomial(1, expit(eta))
        if self.model == "separated":
            rare = np.arange(rows) % 2000 == 0
            return {"y": np.where(rare, 1, y), self.numeric[-1]: rare * 1.0}
        return {"y": y} | ({"site": rng.integers(0, max(rows // 100, 30), rows)} if self.model == "clustered" else {})


LOGIT = [
    Workload("small", 500, 4, (3,), target=5, versus="statsmodels"),
    Workload("medium", 50_000, 10, (5, 12), target=6),
    Workload("tall", 1_000_000, 20, target=6),
    Workload("mixed", 1_000_000, 8, (5, 20, 50), target=12),
    Workload("wide", 50_000, 300, target=10),
    Workload("many levels", 500_000, 5, (1000, 30), target=10, versus="glum"),
    Workload("separated", 100_000, 20, model="separated", target=8),
]
FAMILIES = [
    Workload(model.replace("_", " "), rows, 8, (5, 12), model)
    for model in ("poisson", "gamma", "negative_binomial", "clustered")
    for rows in (1_000, 1_000_000)
]
MODELS = [
    replace(Workload(model, rows, 8, (5,), model), target=5, versus="statsmodels")
    for model in ("multinomial", "ordinal", "conditional")
    for rows in (1_000, 200_000)
]

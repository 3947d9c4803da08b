"""Penalised fits to sparse text and to digits, beside scikit-learn's solvers: python -m tests.benchmarks.sparse

Each solver of scikit-learn runs at the loosest of its tolerances that reaches glmfit's objective to six digits.
glmfit runs at its defaults.
"""

import time
import warnings
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler

from glmfit.sklearn import GLMClassifier
from tests.benchmarks.timing import ms, peak_bytes, show, timed

SAME_OBJECTIVE, TOLERANCES = 1e-6, 10.0 ** -np.arange(2, 10)
# A solver is given up once a single run, still short of the objective, takes this many seconds.
PATIENCE = 3


def text(rows, words, length, classes=2, seed=0):
    """TF-IDF of documents whose words follow Zipf's law, and a class that depends on some of the words."""
    rng = np.random.default_rng(seed)
    chances = 1 / (np.arange(words) + 10)
    drawn = rng.permutation(words)[rng.choice(words, rows * length, p=chances / chances.sum())]
    cells = np.arange(rows, dtype=np.int32).repeat(length), drawn.astype(np.int32)
    x = TfidfTransformer().fit_transform(sparse.csr_array((np.ones(rows * length), cells), shape=(rows, words)))
    effects = rng.normal(0, 6, (words, classes)) * (rng.random((words, classes)) < 0.1)
    return x, (x @ effects + rng.gumbel(size=(rows, classes))).argmax(axis=1)


def digits():
    x, y = load_digits(return_X_y=True)
    return x[:1200], y[:1200]


@dataclass
class Case:
    name: str
    data: tuple
    #: scikit-learn's inverse penalty.
    c: float
    l1_ratio: float
    solvers: tuple
    target: float
    standardise: bool = False

    def ours(self):
        x, y = self.data
        return GLMClassifier(alpha=1 / (self.c * len(y)), l1_ratio=self.l1_ratio, standardise=self.standardise).fit(
            x, y
        )

    def scaled(self):
        x = self.data[0]
        return StandardScaler(with_mean=not sparse.issparse(x)).fit_transform(x) if self.standardise else x

    def objective(self, model, x, units=1.0):
        b, y = model.coef_ * units, self.data[1]
        penalty = self.l1_ratio * np.abs(b).sum() + (1 - self.l1_ratio) * (b**2).sum() / 2
        return log_loss(y, model.predict_proba(x)) + penalty / (self.c * len(y))

    def our_objective(self, model):
        x = self.data[0]
        return self.objective(model, x, StandardScaler(with_mean=False).fit(x).scale_ if self.standardise else 1.0)

    def theirs(self, solver, goal):
        """Its seconds, which leave out any scaling, and whether it reached the goal."""
        x, y = self.scaled(), self.data[1]
        for tol in TOLERANCES:
            # liblinear penalises the intercept, which a large scaling makes negligible.
            model = LogisticRegression(
                C=self.c,
                l1_ratio=self.l1_ratio,
                solver=solver,
                tol=tol,
                max_iter=1000,
                intercept_scaling=100,
                random_state=0,
            )
            began = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):
                gap = self.objective(model.fit(x, y), x) / goal - 1
            seconds = time.perf_counter() - began
            assert gap > -1e-9, f"{solver} found a better optimum"
            if gap < SAME_OBJECTIVE:
                return seconds if seconds > 1 else timed(lambda model=model: model.fit(x, y), budget=1)[0], True
            if seconds > PATIENCE:
                break
        return seconds, False


def cases():
    two, several, ridge = text(20_000, 30_000, 64), text(10_000, 20_000, 64, classes=10), ("lbfgs", "newton-cg")
    yield Case("Ridge on text", two, 1, 0, (*ridge, "liblinear"), 2)
    yield Case("The same, standardised", two, 1e-3, 0, (*ridge, "liblinear"), 2, standardise=True)
    yield Case("Lasso on text", two, 2, 1, ("liblinear",), 1)
    yield Case("Softmax ridge on text, 10 classes", several, 1, 0, (*ridge, "sag"), 1)
    yield Case("Softmax lasso on text, 10 classes", several, 1, 1, ("saga",), 1)
    yield Case("Ridge on digits", digits(), 1, 0, (*ridge, "newton-cholesky"), 1, standardise=True)


def row(case):
    own, model = timed(case.ours, budget=1)
    assert model.result_.converged
    (peer, reached), solver = min((case.theirs(solver, case.our_objective(model)), solver) for solver in case.solvers)
    x = case.data[0]
    memory = peak_bytes(case.ours) / (x.data.nbytes + x.indices.nbytes if sparse.issparse(x) else x.nbytes)
    ratio = f"{'' if reached else 'over '}{peer / own:.1f}"
    return [case.name, ms(own), f"{solver} {ms(peer)}", ratio, f"{case.target:g}", f"{memory:.1f}"]


if __name__ == "__main__":
    show(list(map(row, cases())), ["Workload", "glmfit, ms", "scikit-learn, ms", "Ratio", "Target", "Peak memory / X"])
    separated = timed(lambda: GLMClassifier().fit(*digits()))[0]
    show([["Digits, unpenalised and separated", ms(separated), "1,000"]], ["Workload", "glmfit, ms", "Target, ms"])

"""The slowest ordinary calls, each against its target: python -m tests.benchmarks.tail"""

import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy.special import expit

import glmfit
from tests.benchmarks.calls import PLAIN, afresh, base
from tests.benchmarks.timing import ms, peak_bytes, show, timed

DASK_ROWS = 2_000_000


def six_classes():
    """144 rows and 125 coefficients."""
    rng, cell = np.random.default_rng(0), np.arange(144)
    frame = pd.DataFrame({"a": rng.normal(size=144), "b": rng.normal(size=144), "g": cell % 12, "h": cell // 12})
    eta = np.outer(frame.a, rng.normal(size=6)) + rng.normal(size=(12, 6))[frame.g]
    frame["y"] = (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
    return partial(glmfit.multinomial, "y ~ a + b + C(g) + C(h)", frame)


def many_levels(reference_has_events):
    """3,000 rows in 300 levels. If the reference has no event, every level's coefficient is separated."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=3000), "b": rng.normal(size=3000), "g": np.arange(3000) % 300})
    frame["y"] = (rng.random(3000) < expit(0.5 * frame.a - 1.2 + rng.normal(0, 0.7, 300)[frame.g])) * 1
    frame.loc[frame.g == 0, "y"] = 0
    frame.loc[0, "y"] = int(reference_has_events)
    return partial(glmfit.logit, "y ~ a + b + C(g)", frame)


def separated_tables(folder):
    models = {
        "6 classes, 144 rows": six_classes(),
        "300 levels, 3,000 rows": many_levels(True),
        "The same, with a separated reference": many_levels(False),
    }
    calls = {
        "print": lambda fit, _: str(fit),
        "odds_ratios": lambda fit, _: str(fit.odds_ratios()),
        "save": lambda fit, _: fit.save(folder / "fit.json"),
    }
    rows = []
    for name, model in models.items():
        seconds, fit = timed(model, 0.5)
        times = [timed(afresh(call, fit, None), 0.5, 1)[0] for call in calls.values()]
        assert "Profile" in str(fit) and np.isfinite(fit.conf_int().to_numpy()).all()
        rows.append([name, len(fit.separation.terms), *map(ms, (seconds, *times, max(5 * seconds, 1)))])
    show(rows, ["Separated model", "Separated terms", "Fit, ms", *(f"{name}, ms" for name in calls), "Target, ms"])


def digits():
    from sklearn.datasets import load_digits
    from sklearn.linear_model import LogisticRegression

    from glmfit.sklearn import GLMClassifier

    x, y = load_digits(return_X_y=True)
    # Both have the same penalty, and scikit-learn's tolerance is set to give about as many digits.
    models = {
        "GLMClassifier(), by Firth's method": GLMClassifier(),
        "GLMClassifier, ridge": GLMClassifier(alpha=1 / 1200, l1_ratio=0, standardise=False),
        "scikit-learn, ridge": LogisticRegression(C=1, solver="newton-cholesky", tol=1e-10),
    }
    rows = []
    for name, model in models.items():
        seconds, fitted = timed(partial(model.fit, x[:1200], y[:1200]))
        rows.append([name, ms(seconds), f"{fitted.score(x[1200:], y[1200:]):.3f}"])
    show(rows, ["1,200 digits", "ms", "Accuracy on the others"])
    _, ours, theirs = (model.predict_proba(x) for model in models.values())
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def effects_of_many_classes():
    frame = base(5000).assign(k=np.random.default_rng(0).integers(40, size=5000))
    model = partial(glmfit.multinomial, "k ~ a + b + c + d + g + h", frame)
    fitting, effects = peak_bytes(model), peak_bytes(model().marginal_effects)
    row = ["40 classes, 5,000 rows", f"{fitting / 1e6:.0f}", f"{effects / 1e6:.0f}", f"{effects / fitting:.1f}", 2]
    show([row], ["Peak memory", "Fit, MB", "marginal_effects, MB", "In fits", "Target"])


def summary_on_dask(folder):
    import dask.dataframe as dd

    from glmfit.design.dask_source import Partitions

    frame = base(DASK_ROWS)
    dd.from_pandas(frame, npartitions=8).to_parquet(folder / "rows")
    seconds, fit = timed(lambda: glmfit.logit(PLAIN, dd.read_parquet(folder / "rows")), least=1)
    printing = afresh(lambda fit, _: str(fit), fit, None)
    with mock.patch.object(Partitions, "sum", autospec=True, side_effect=Partitions.sum) as passes:
        assert printing() == str(glmfit.logit(PLAIN, frame))
    row = [f"{DASK_ROWS:,}", ms(seconds), ms(timed(printing, least=1)[0]), passes.call_count, 1]
    show([row], ["Rows on Dask", "Fit, ms", "print, ms", "Its passes", "Target"])


if __name__ == "__main__":
    warnings.simplefilter("ignore", glmfit.SeparationWarning)
    with tempfile.TemporaryDirectory() as temporary:
        separated_tables(Path(temporary))
        digits()
        effects_of_many_classes()
        summary_on_dask(Path(temporary))

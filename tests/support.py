"""Data and comparisons that many tests share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glmfit

DATA = Path(__file__).parent / "data"


def dataset(name):
    return glmfit.datasets.load(name) if name in glmfit.datasets.CREDITS else pd.read_csv(DATA / f"{name}.csv")


def near(value, rel=1e-6):
    """Relative closeness only, so that small numbers are really compared."""
    return pytest.approx(value, rel=rel, abs=0, nan_ok=True)


def cell(table, column, **keys):
    """The one value of a Table's column in the row with these keys."""
    frame = table.to_frame()
    for name, value in keys.items():
        frame = frame[frame[name] == value]
    return frame[column].item()


def simulated(rows=300, seed=0):
    """Numbers x, z and positive u; 0/1 flag; factors g and h; weight w; cluster site; outcomes y, count and size."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=rows),
            "z": rng.normal(size=rows),
            "u": rng.uniform(0.5, 4, rows),
            "flag": rng.integers(0, 2, rows),
            "g": rng.choice(list("abc"), rows),
            "h": rng.choice(["hi", "lo"], rows),
            "w": rng.integers(1, 4, rows),
            "site": rng.integers(0, 20, rows),
        }
    )
    eta = 0.7 * frame.x - 0.4 * frame.z + 0.5 * (frame.g == "b") - 0.3 * frame.flag
    return frame.assign(
        y=rng.binomial(1, 1 / (1 + np.exp(-eta))),
        count=rng.poisson(np.exp(0.5 + 0.5 * eta)),
        size=rng.gamma(4, np.exp(0.3 * eta) / 4),
    )

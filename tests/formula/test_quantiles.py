import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import glmfit
from glmfit.design.source import MemorySource
from glmfit.formula import quantiles as module
from glmfit.formula.quantiles import Sample, quantiles
from tests.support import near

RNG = np.random.default_rng(0)
VALUES = {
    "smooth": RNG.normal(size=999),
    "ties": RNG.integers(-2, 3, 999) * 1.0,
    "spread": RNG.normal(size=999) * 10.0 ** RNG.integers(-200, 140, 999),
    "neighbours": 1 + np.finfo(float).eps * RNG.integers(0, 50, 999),
    "zeros": np.array([-0.0, 0.0, 5e-324] * 333),
}


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("name", VALUES)
def test_histograms_find_the_exact_order_statistics(name, count):
    x, repeats = VALUES[name], np.random.default_rng(1).integers(1, 4, 999)
    parts = zip(np.split(x, [0, 1, 500]), np.split(repeats * 1.0, [0, 1, 500]))
    samples, ordered = MemorySource([Sample((part,), weights) for part, weights in parts]), np.sort(x.repeat(repeats))
    ranks = np.linspace(0, len(ordered) - 1, count).round()
    assert module._order_statistics(samples, ranks).tolist() == ordered[ranks.astype(int)].tolist()
    shares = np.linspace(0, 1, count)
    assert quantiles(samples, shares).tolist() == near(np.quantile(ordered, shares).tolist(), 1e-9)


def test_fractional_weights():
    samples = MemorySource([Sample((np.array([3.0, 1.0, 2.0]),), np.array([2.5, 0.25, 2.25]))])
    assert quantiles(samples, np.array([0, 0.25, 0.5, 0.75, 1])).tolist() == [1, 2, 2, 3, 3]


def test_too_many_distinct_values_are_not_gathered(monkeypatch):
    monkeypatch.setattr(module, "MOST_DISTINCT", 600)
    data = dd.from_pandas(pd.DataFrame({"x": VALUES["smooth"], "y": np.arange(999) % 2}), 3)
    with pytest.raises(NotImplementedError, match="more than 600 distinct values"):
        glmfit.logit("y ~ cr(x, df=4) - 1", data)

import pickle

import dask.dataframe as dd
import numpy as np
import pytest

from glmfit.formula.model_frame import build_model_frame
from glmfit.formula.outcome import ResponseType
from glmfit.models.pilot import pilot_sample
from tests.support import near, simulated

ROWS = 200_000


@pytest.mark.parametrize("partitions", [None, 7])
@pytest.mark.parametrize("is_rare", [False, True])
def test_the_pilot_is_small_and_stands_for_all_the_rows(partitions, is_rare):
    data = simulated(ROWS)
    data = data.assign(y=data.y * (data.site == 0) if is_rare else data.y).sort_values("x", ignore_index=True)
    given = data if partitions is None else dd.from_pandas(data, partitions)
    pilot = pilot_sample(
        build_model_frame("y ~ x", given, ResponseType("event"), {}, {}).chunks, ROWS, 2, is_event=True
    )
    assert pilot.sum(len) < ROWS / 8
    sums = pilot.sum(
        lambda block: np.stack([block.design.panel[0], block.y, block.design.panel[1] ** 2]) @ block.weights
    )
    assert sums[0] == near(ROWS, 1e-9)
    assert sums[1:].tolist() == near([data.y.sum(), (data.x**2).sum()], 0.03)
    if partitions:
        assert len(pickle.dumps(pilot)) < 60 * pilot.sum(len)

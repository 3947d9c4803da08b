import sys

import pytest

from tests.support import dataset, simulated


@pytest.fixture
def data():
    return simulated()


@pytest.fixture
def birthwt():
    return dataset("birthwt")


@pytest.fixture
def endometrial():
    return dataset("endometrial")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if (pyplot := sys.modules.get("matplotlib.pyplot")) is not None:
        pyplot.close("all")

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

from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import glmfit
from glmfit.families.binomial import Binomial
from tests.support import simulated

LARGE = simulated(100_000)


def estimates(_=None):
    fit = glmfit.logit("y ~ x + z + g * h", LARGE)
    return [*fit.params, *fit.bse]


def blas_threads():
    return [library["num_threads"] for library in threadpool_info()]


def test_any_number_of_threads_gives_the_same_bits(monkeypatch):
    found = []
    for threads in (1, 2, 5):
        monkeypatch.setenv("GLMFIT_THREADS", str(threads))
        with threadpool_limits(threads):
            found.append(estimates())
    assert found[0] == found[1] == found[2]


def test_fits_from_several_user_threads_restore_the_limit():
    want, before = estimates(), blas_threads()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(estimates, range(8))) == [want] * 8
    assert blas_threads() == before


def test_an_interrupt_stops_the_fit_and_restores_the_limit(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = blas_threads()
    monkeypatch.setattr(Binomial, "summed_kernel", interrupt)
    with pytest.raises(KeyboardInterrupt):
        estimates()
    assert blas_threads() == before

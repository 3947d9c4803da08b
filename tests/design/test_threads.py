import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import glmfit
from glmfit.design import threads
from glmfit.design.threads import numerical
from glmfit.families.binomial import Binomial
from glmfit.formula.builder import Builder
from tests.support import simulated

LARGE, SMALL = simulated(100_000), simulated()


def estimates(_=None):
    fit = glmfit.logit("y ~ x + z + g * h", LARGE)
    return [*fit.params, *fit.bse]


def blas_threads():
    return [library["num_threads"] for library in threadpool_info()]


def test_any_number_of_threads_gives_the_same_bits(monkeypatch):
    found = []
    for count in (1, 2, 5):
        monkeypatch.setenv("GLMFIT_THREADS", str(count))
        with threadpool_limits(count):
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
    monkeypatch.setattr(Binomial, "kernel", interrupt)
    with pytest.raises(KeyboardInterrupt):
        estimates()
    assert blas_threads() == before


@contextmanager
def fit_in_another_thread():
    """A fit that stays in its formula until the block ends."""
    started, go_on = threading.Event(), threading.Event()

    def waiting(x):
        started.set()
        go_on.wait(30)
        return x

    def fit(waiting=waiting):
        glmfit.logit("y ~ waiting(x)", SMALL)

    def start():
        thread.start()
        assert started.wait(30)

    thread = threading.Thread(target=fit)
    try:
        yield start
    finally:
        go_on.set()
        thread.join()


def limits():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def blas():
    if not threads._libraries():
        pytest.skip("threadpoolctl finds no BLAS to limit")


def test_the_last_of_two_overlapping_fits_restores_the_limit(blas):
    with threadpool_limits(3, "blas"):
        with fit_in_another_thread() as start:
            numerical(start)()
            assert limits() == {1}
        assert limits() == {3}


@pytest.mark.parametrize("call", range(2))
def test_an_interrupt_while_the_limit_is_set_or_restored(blas, monkeypatch, call):
    real, calls = threads._set_threads, []

    def interrupted(library, count):
        calls.append(count)
        if count == (1, 3)[call] and calls.count(count) == 1:
            raise KeyboardInterrupt
        real(library, count)

    monkeypatch.setattr(threads, "_set_threads", interrupted)
    with threadpool_limits(3, "blas"):
        with pytest.raises(KeyboardInterrupt):
            glmfit.logit("y ~ x", SMALL)
        assert limits() == {3}


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_fit_can_fit_and_has_its_threads(blas):
    want = glmfit.logit("y ~ x + g", SMALL).llf

    def work():
        assert limits() == {3}
        assert glmfit.logit("y ~ x + g", SMALL).llf == want
        assert limits() == {3}

    def fork():
        child.start()
        child.join(30)
        child.kill()

    child = multiprocessing.get_context("fork").Process(target=work)
    with threadpool_limits(3, "blas"), fit_in_another_thread() as start:
        start()
        # Python 3.11 holds this lock while any fit plans its design.
        with getattr(Builder._dense_plan, "lock", nullcontext()):
            forker = threading.Thread(target=fork)
            forker.start()
            forker.join()
    assert child.exitcode == 0

"""Our threads work on row blocks while BLAS is held to one, so results never depend on the number of cores."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from glmfit.progress import start_clock, stop_clock

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")

# More threads than this only wait for the interpreter lock.
_MOST_THREADS = 8
_NAME = "glmfit"


_lock = threading.RLock()
#: The threads that are in a calculation. Each has the libraries that it must restore, with their numbers of threads.
_limited_threads: dict[int, dict[Any, int]] = {}


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, count: int) -> None:
    # From threadpoolctl 3.8, OpenBLAS's public setter ignores every thread but the first to call it.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


def _limit(thread: int) -> None:
    with _lock:
        to_restore = _limited_threads[thread] = {}
        for library in _libraries():
            if (count := library.get_num_threads() or 1) > 1:
                to_restore[library] = count
                _set_threads(library, 1)


def _release(thread: int) -> None:
    """Safe to repeat, and to call after a `_limit` that was cut short."""
    with _lock:
        for library, count in _limited_threads.get(thread, {}).items():
            # A thread that found the library limited shares this limit, and takes over the duty to restore it.
            # Where each thread has a limit of its own, as in MKL, there is no such thread.
            if sharers := [to_restore for to_restore in _limited_threads.values() if library not in to_restore]:
                sharers[0][library] = count
            else:
                _set_threads(library, count)
        _limited_threads.pop(thread, None)


def serial_blas(function: Callable[P, R]) -> Callable[P, R]:
    """Run with BLAS on one thread. Not a context manager, as Ctrl-C can land where its exit is skipped."""

    @wraps(function)
    def limited(*args: P.args, **options: P.kwargs) -> R:
        if (thread := threading.get_ident()) in _limited_threads:
            return function(*args, **options)
        try:
            try:
                _limit(thread)
                return function(*args, **options)
            finally:
                _release(thread)
        except BaseException:
            # The interrupt may have come during the release itself.
            _release(thread)
            raise

    return limited


def numerical(function: Callable[P, R]) -> Callable[P, R]:
    """Run a whole calculation with BLAS on one thread, NumPy's floating-point warnings off, and progress timed."""

    @wraps(function)
    def guarded(*args: P.args, **options: P.kwargs) -> R:
        has_clock = start_clock()
        try:
            with np.errstate(all="ignore"):
                return function(*args, **options)
        finally:
            if has_clock:
                stop_clock()

    return serial_blas(guarded)


def _after_fork() -> None:
    """The calculations that were under way never end in a forked child, so their limits on BLAS are lifted."""
    for thread in list(_limited_threads):
        _release(thread)
    _lock.release()
    # In Python 3.11, a cached property has one lock for all the objects of its class.
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("glmfit.")]
    for kind in {value for module in modules for value in vars(module).values() if isinstance(value, type)}:
        for member in vars(kind).values():
            if isinstance(member, cached_property):
                vars(member)["lock"] = threading.RLock()


if sys.platform != "win32":
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork)


def thread_count() -> int:
    """`GLMFIT_THREADS`, else `OMP_NUM_THREADS` (which joblib and Dask set in their workers), else the cores."""
    for variable in ("GLMFIT_THREADS", "OMP_NUM_THREADS"):
        if os.environ.get(variable, "").isdigit():
            return max(1, int(os.environ[variable]))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix=_NAME)


def quietly(function: Callable[[T], R], item: T) -> R:
    """Trial steps may overflow. That shows in the result, and is dealt with there."""
    with np.errstate(all="ignore"):
        return function(item)


def in_order(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """The function's result for each item, computed on our threads."""
    # One of our threads that waited for the others could wait for ever.
    if len(items) < 2 or (threads := thread_count()) == 1 or threading.current_thread().name.startswith(_NAME):
        return (quietly(function, item) for item in items)
    return _pool(threads, os.getpid()).map(lambda item: quietly(function, item), items)

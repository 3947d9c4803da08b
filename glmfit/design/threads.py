"""Our threads work on row blocks while BLAS is held to one, so results never depend on the number of cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")

# More threads than this only wait for the interpreter lock.
_MOST_THREADS = 8


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """The limit is process-wide, so the first thread in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limit: Any = None

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.limit = _controller().limit(limits=1)
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.limit.restore_original_limits()


serial_blas = _SerialBlas()


def numerical(function: Callable[P, R]) -> Callable[P, R]:
    """Run a whole calculation with BLAS on one thread, and with NumPy's floating-point warnings off."""

    @wraps(function)
    def guarded(*args: P.args, **options: P.kwargs) -> R:
        with serial_blas, np.errstate(all="ignore"):
            return function(*args, **options)

    return guarded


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
    return ThreadPoolExecutor(threads, thread_name_prefix="glmfit")


def quietly(function: Callable[[T], R], item: T) -> R:
    """Trial steps may overflow. That shows in the result, and is dealt with there."""
    with np.errstate(all="ignore"):
        return function(item)


def in_order(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """The function's result for each item, computed on our threads."""
    if len(items) < 2 or (threads := thread_count()) == 1:
        return (quietly(function, item) for item in items)
    return _pool(threads, os.getpid()).map(lambda item: quietly(function, item), items)

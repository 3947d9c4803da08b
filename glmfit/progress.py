"""A progress line for long work: shown in a terminal or notebook, never in a log."""

import math
import sys
import threading
import time
from collections.abc import Generator, Iterable, Sized
from types import FrameType
from typing import TypeVar

T = TypeVar("T")

DELAY = 2.0
_WIDTH, _REDRAW_AFTER = 24, 0.2


class _Line(threading.local):
    """One clock runs through a whole calculation, so that many short stages make no long silence."""

    began: float | None = None
    due = math.inf
    #: The task of the outermost loop, how many items it has done, and of how many. A bootstrap shows its replicates,
    #: not the iterations of each.
    loop: tuple[str, int, int | None] | None = None
    #: The frame that runs that loop.
    owner: FrameType | None = None
    shown = ""


_line = _Line()


def _watched() -> bool:
    stream = sys.stderr
    return stream is not None and (stream.isatty() or type(stream).__module__.startswith("ipykernel"))


def _forget_abandoned() -> None:
    """A loop that an error has left stays open for as long as its traceback is kept, as a notebook does."""
    frame = None if _line.owner is None else sys._getframe()
    while frame is not None and frame is not _line.owner:
        frame = frame.f_back
    if frame is not _line.owner:
        _line.loop = _line.owner = None
        stop_clock()


def start_clock() -> bool:
    """Whether this started it. If so, the caller stops it."""
    _forget_abandoned()
    if _line.began is not None:
        return False
    _line.began = time.monotonic()
    _line.due = _line.began + DELAY
    return True


def stop_clock() -> None:
    _line.began, _line.due = None, math.inf
    _erase()


def _erase() -> None:
    if _line.shown:
        print("\r" + " " * len(_line.shown) + "\r", end="", file=sys.stderr, flush=True)
        _line.shown = ""


def tick() -> None:
    """Draw the line, if the work has run a while."""
    if (now := time.monotonic()) < _line.due or _line.began is None:
        return
    _line.due, state = now + _REDRAW_AFTER, "Working"
    if _line.loop is not None:
        task, done, size = _line.loop
        bar = f"[{'#' * (_WIDTH * done // size):<{_WIDTH}}] {done}/{size}" if size else f"step {done + 1}"
        state = f"{task}: {bar}"
    elif threading.current_thread() is not threading.main_thread():
        # A worker would draw over the line of the loop that it works for.
        return
    if _watched():
        _line.shown = f"{state}, {now - _line.began:.0f} s".ljust(len(_line.shown))
        print("\r" + _line.shown, end="", file=sys.stderr, flush=True)


def progress(items: Iterable[T], task: str) -> Generator[T, None, None]:
    """Yield the items, with a bar (or a count, where their number is unknown) once the work has run a while."""
    _forget_abandoned()
    if _line.loop is not None:
        for item in items:
            tick()
            yield item
        return
    size, has_clock = len(items) if isinstance(items, Sized) else None, start_clock()
    owner = _line.owner = sys._getframe(1)
    try:
        for done, item in enumerate(items):
            _line.loop = task, done, size
            tick()
            yield item
    finally:
        if _line.owner is owner:
            _line.loop = _line.owner = None
            _erase()
            if has_clock:
                stop_clock()

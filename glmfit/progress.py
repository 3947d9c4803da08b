"""A progress line for long work: shown in a terminal or notebook, never in a log."""

import sys
import threading
import time
from collections.abc import Generator, Iterable, Sized
from typing import TypeVar

T = TypeVar("T")

DELAY = 2.0
_WIDTH = 24
# Only the outermost loop draws: a bootstrap shows its replicates, not the iterations of each.
_depth = threading.local()


def _watched() -> bool:
    stream = sys.stderr
    return stream is not None and (stream.isatty() or type(stream).__module__.startswith("ipykernel"))


def progress(items: Iterable[T], task: str) -> Generator[T, None, None]:
    """Yield the items, with a bar (or a count, where their number is unknown) once the work has run a while."""
    if getattr(_depth, "busy", False):
        yield from items
        return
    size = len(items) if isinstance(items, Sized) else None
    began = time.monotonic()
    due, text = began + DELAY, ""
    _depth.busy = True
    try:
        for done, item in enumerate(items):
            if (now := time.monotonic()) >= due and _watched():
                bar = f"[{'#' * (_WIDTH * done // size):<{_WIDTH}}] {done}/{size}" if size else f"step {done + 1}"
                due, text = now + 0.2, f"{task}: {bar}, {now - began:.0f} s"
                print("\r" + text, end="", file=sys.stderr, flush=True)
            yield item
    finally:
        _depth.busy = False
        if text:
            print("\r" + " " * len(text) + "\r", end="", file=sys.stderr, flush=True)

"""PartitionCache: a fixed amount of memory in which partitions wait between passes, so that they are not read again."""

import os
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmfit.design.block import Block
from glmfit.design.layout import Layout
from glmfit.design.lazy import LazyStep, stepped

# The default size, which GLMFIT_CACHE_MB replaces. It is small beside a laptop's memory.
_MEGABYTES = 400
# The largest entry, as a multiple of an equal share of the room. Caching only a few partitions would save little time.
_LARGEST_BLOCKS = 2
# A partition as it was read gets less, as the reader's allocator keeps its memory after the blocks take its place.
_LARGEST_UNBUILT = 0.4
# Roughly what an item of a list or dict takes, such as a label.
_ITEM_BYTES = 64


class _Entry(NamedTuple):
    steps: tuple[LazyStep, ...]
    chunks: list[Any]
    size: int


class PartitionCache:
    """Holds a partition as it was read until its blocks have been built, and from then on holds those.

    Every pass visits all the partitions in turn, so evicting one to make room for another would gain nothing.
    """

    def __init__(self, partitions: int) -> None:
        asked = os.environ.get("GLMFIT_CACHE_MB", "")
        self.room = (int(asked) if asked.isdigit() else _MEGABYTES) * 10**6
        self.share = self.room / partitions
        self.entries: dict[int, _Entry] = {}
        self.lock = threading.Lock()

    def find(self, number: int, steps: tuple[LazyStep, ...]) -> tuple[int, list[Any]] | None:
        """How many of the steps are done for a partition, and the chunks that they made."""
        entry = self.entries.get(number)
        if entry is None or steps[: len(entry.steps)] != entry.steps:
            return None
        return len(entry.steps), entry.chunks

    def advance(self, number: int, steps: tuple[LazyStep, ...], done: int, chunks: list[Any]) -> tuple[int, list[Any]]:
        """Take steps until there are blocks, and keep what is most use to later passes."""
        if done:
            return done, chunks
        best = 0, chunks
        for done, step in enumerate(steps, 1):
            chunks = list(stepped([step], chunks))
            if all(isinstance(chunk, Block) for chunk in chunks):
                best = done, chunks
                break
        self._offer(number, _Entry(steps[: best[0]], best[1], _size(best[1], set())))
        return done, chunks

    def _offer(self, number: int, entry: _Entry) -> None:
        largest = self.share * (_LARGEST_BLOCKS if entry.steps else _LARGEST_UNBUILT)
        with self.lock:
            if number in self.entries:
                self.room += self.entries[number].size
            if entry.size <= min(self.room, largest):
                self.entries[number] = entry
                self.room -= entry.size
            else:
                self.entries.pop(number, None)


def _size(value: Any, seen: set[int]) -> int:
    """The bytes of the arrays that a chunk keeps alive. A view counts as the whole of its base, once."""
    while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
        value = value.base
    if id(value) in seen or isinstance(value, Layout):
        return 0
    seen.add(id(value))
    if isinstance(value, np.ndarray | pd.Index):
        return int(value.nbytes)
    if isinstance(value, list | tuple | Mapping):
        return _ITEM_BYTES * len(value) + sum(
            _size(part, seen) for part in (value.values() if isinstance(value, Mapping) else value)
        )
    return sum(_size(getattr(value, name), seen) for name in getattr(type(value), "__slots__", ()))

"""A Source applies a function to each chunk of rows. Only a Source knows where the chunks are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, Generic, TypeVar

from glmfit.design.gram import PartialGram
from glmfit.design.threads import in_order, quietly, serial_blas
from glmfit.progress import tick

T = TypeVar("T")
R = TypeVar("R")


def add(left: Any, right: Any) -> Any:
    """Add two partial results: numbers, arrays, PartialGrams, None, or tuples of these."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    if (isinstance(left, PartialGram) or isinstance(right, PartialGram)) and _table_shapes(left) != _table_shapes(
        right
    ):
        return assembled(left) + assembled(right)
    return None if left is None else left + right


def _table_shapes(part: Any) -> Any:
    """The shapes of a PartialGram's tables. They can differ between blocks built from chunks of different sizes."""
    if not isinstance(part, PartialGram):
        return None
    return len(part.panel), [(coding.key, coding.matrix.shape) for coding in part.layout.codings]


def assembled(result: Any) -> Any:
    """Turn each PartialGram in a sum into its p × p matrix."""
    if isinstance(result, tuple):
        return tuple(map(assembled, result))
    return result.matrix() if isinstance(result, PartialGram) else result


class Source(ABC, Generic[T]):
    """Chunks of rows in a fixed order. There is always at least one, and any may be empty."""

    in_memory: bool

    @abstractmethod
    def map(self, function: Callable[[T], R]) -> "Source[R]":
        """A source of the function's results, computed anew on each pass."""

    @abstractmethod
    def split(self, function: Callable[[T], Iterable[R]]) -> "Source[R]":
        """A source of the pieces that the function makes of each chunk, kept where memory allows."""

    @abstractmethod
    def collect(self, function: Callable[[T], R]) -> list[R]:
        """The function's result for each chunk, in order. Keep these small unless the source is in memory."""

    @abstractmethod
    def sum(self, function: Callable[[T], Any]) -> Any:
        """The sum of the function's results, added in a fixed order."""

    def kept(self, function: Callable[[T], R]) -> "Source[R]":
        """Like `map`, for results that are worth keeping."""
        return self.split(lambda chunk: [function(chunk)])

    def single(self) -> T | None:
        """The chunk, if there is only one and it is in memory."""
        return None

    def every(self, test: Callable[[T], bool]) -> bool:
        """Whether all the chunks pass a test. Where the first fails, the rest may go unread."""
        return all(self.collect(test))

    def together(self, tasks: Sequence[Callable[["Source[T]"], Any]]) -> list[Any]:
        """Each task's result for this source. Where a pass is costly, the tasks share their passes.

        A task may be started several times, so it must do the same each time, and warn only after its last pass.
        """
        return [task(self) for task in tasks]


class MemorySource(Source[T]):
    in_memory = True

    def __init__(self, chunks: Sequence[Any], steps: tuple[Callable[[Any], Any], ...] = ()) -> None:
        self.chunks, self.steps = chunks, steps

    def map(self, function: Callable[[T], R]) -> Source[R]:
        return MemorySource(self.chunks, (*self.steps, function))

    def split(self, function: Callable[[T], Iterable[R]]) -> Source[R]:
        return MemorySource([piece for pieces in self.collect(function) for piece in pieces])

    def single(self) -> T | None:
        return self.collect(lambda chunk: chunk)[0] if len(self.chunks) == 1 else None

    @serial_blas
    def collect(self, function: Callable[[T], R]) -> list[R]:
        return list(self._results(function))

    @serial_blas
    def sum(self, function: Callable[[T], Any]) -> Any:
        return assembled(reduce(add, self._results(function)))

    def _results(self, function: Callable[[T], R]) -> Iterable[R]:
        def run(chunk: Any) -> R:
            for step in self.steps:
                chunk = step(chunk)
            return function(chunk)

        if len(self.chunks) == 1:
            return [_ticked(quietly(run, self.chunks[0]))]
        return map(_ticked, in_order(run, self.chunks))


def _ticked(result: R) -> R:
    tick()
    return result


def only(source: Source[T], need: str) -> T:
    """The one chunk of an in-memory source, for work that needs all the rows at once."""
    if not source.in_memory:
        raise NotImplementedError(
            f"{need} needs all the rows at once, and glmfit never collects a Dask DataFrame. "
            "Use a pandas frame, such as data.sample(frac=0.01).compute()."
        )
    (chunk,) = source.collect(lambda chunk: chunk)
    return chunk

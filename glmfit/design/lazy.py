"""Sources whose chunks are made anew on every pass, so that passes are worth sharing."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

from glmfit.design.source import Source, add, assembled

T = TypeVar("T")
R = TypeVar("R")

#: Makes any number of chunks of one.
LazyStep = Callable[[Any], Iterable[Any]]
#: The sum over no chunks.
NOTHING = ()


def add_parts(left: Any, right: Any) -> Any:
    """`add`, where either side may be `NOTHING`."""
    if _is_nothing(left):
        return right
    return left if _is_nothing(right) else add(left, right)


def _is_nothing(value: Any) -> bool:
    return isinstance(value, tuple) and not value


def stepped(steps: Sequence[LazyStep], chunks: Iterable[Any]) -> Iterator[Any]:
    """The chunks after all the steps, one at a time, so that each is finished while it is in the cache."""
    for chunk in chunks:
        yield from stepped(steps[1:], steps[0](chunk)) if steps else [chunk]


def summed(steps: Sequence[LazyStep], function: Callable[[Any], Any], chunks: Iterable[Any]) -> Any:
    return assembled(reduce(add_parts, map(function, stepped(steps, chunks)), NOTHING))


@dataclass(frozen=True, eq=False, repr=False)
class LazySource(Source[T]):
    """A source that records its steps, and takes them on each pass. A subclass defines only `sum`."""

    steps: tuple[LazyStep, ...]

    in_memory = False

    def map(self, function: Callable[[T], R]) -> Source[R]:
        return self.kept(function)

    def split(self, function: Callable[[T], Iterable[Any]]) -> Any:
        return replace(self, steps=(*self.steps, function))

    def collect(self, function: Callable[[T], R]) -> list[R]:
        return list(self.sum(lambda chunk: [function(chunk)]))

    def together(self, tasks: Sequence[Callable[[Source[T]], Any]]) -> list[Any]:
        # Each task runs until it asks for a sum that is not known yet. One pass finds all those sums, and the
        # tasks start again. Unlike threads, this leaves warnings and errors on the user's own stack.
        known: list[list[Any]] = [[] for _ in tasks]
        results: dict[int, Any] = {}
        while True:
            asked: dict[int, Callable[[Iterable[Any]], Any]] = {}
            for i, task in enumerate(tasks):
                if i not in results:
                    try:
                        results[i] = task(_Replay((), iter(known[i])))
                    except _NeedsPass as unknown:
                        asked[i] = unknown.args[0]
            if not asked:
                return [results[i] for i in range(len(tasks))]
            for i, answer in zip(asked, self.sum(partial(_each, list(asked.values())))):
                known[i].append(answer)


def _each(sums: Sequence[Callable[[Iterable[Any]], Any]], chunk: Any) -> tuple[Any, ...]:
    return tuple(function([chunk]) for function in sums)


class _NeedsPass(BaseException):
    """Stops a task that asks for a new sum. It is no `Exception`, so that the task's own handlers let it through."""


@dataclass(frozen=True, eq=False, repr=False)
class _Replay(LazySource[T]):
    """Answers a task's sums from earlier passes. It gives copies, since the task may change them and run again."""

    known: Iterator[Any]

    def sum(self, function: Callable[[T], Any]) -> Any:
        for answer in self.known:
            return copy.deepcopy(answer)
        raise _NeedsPass(partial(summed, self.steps, function))

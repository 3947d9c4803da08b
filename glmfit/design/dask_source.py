"""The Source for Dask. A pass is one task for each partition, which reads it, takes every step, and returns a sum."""

import io
import pickle
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from glmfit.design.lazy import NOTHING, LazySource, LazyStep, add_parts, stepped, summed
from glmfit.design.partition_cache import PartitionCache
from glmfit.design.source import Source
from glmfit.design.threads import numerical, thread_count
from glmfit.errors import DataError, Held, holding_warnings, optional, warn
from glmfit.progress import progress

T = TypeVar("T")

#: A partition → its first chunk, and a fingerprint that `matches` those of the same rows.
Reader = Callable[[Any], tuple[Any, Any]]


def pack(value: Any) -> bytes:
    """Pickle closures too, but not the sources that they can reach: a task needs only its own partition."""

    class Packer(optional("cloudpickle", "dask").Pickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            return (type(None), ()) if isinstance(part, Source) else super().reducer_override(part)

    stream = io.BytesIO()
    Packer(stream).dump(value)
    return stream.getvalue()


class _Answer(NamedTuple):
    value: Any
    #: None where the partition came from the cache.
    fingerprint: Any
    #: They go back with the result, to be raised at the user's line.
    warnings: Held


@dataclass(eq=False)
class Job:
    """What is done to each partition. Dask sees one opaque callable, so it neither hashes nor walks its contents."""

    read: Reader
    steps: tuple[LazyStep, ...]
    function: Callable[[Any], Any]
    #: Stays behind when the job goes to another process.
    cache: PartitionCache | None = None
    name: str = field(default_factory=lambda: f"glmfit-{uuid.uuid4().hex}")

    @numerical
    def __call__(self, partition: Any, number: int) -> list[_Answer]:
        """The answer comes in a list, so that it can be taken out and let go while Dask still holds the list."""
        fingerprint = None
        with holding_warnings() as warnings:
            if (cached := self.cache.find(number, self.steps) if self.cache else None) is None:
                chunk, fingerprint = self.read(partition)
                cached = 0, [chunk]
            done, chunks = cached if self.cache is None else self.cache.advance(number, self.steps, *cached)
            return [_Answer(summed(self.steps[done:], self.function, chunks), fingerprint, warnings)]

    @numerical
    def result(self, partition: Any) -> Any:
        """The function of a partition's one chunk, for a lazy collection."""
        (chunk,) = stepped(self.steps, [self.read(partition)[0]])
        return self.function(chunk)

    @cached_property
    def _packed(self) -> bytes:
        return pack((self.read, self.steps, self.function, None, self.name))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (Job, self._packed)

    def __dask_tokenize__(self) -> str:
        return self.name


def _unpacked(kind: Callable[..., T], packed: bytes, *others: Any) -> T:
    return kind(*pickle.loads(packed), *others)


class Partitions:
    """The partitions of one frame, shared by all the sources that are made of it."""

    def __init__(self, frame: Any, read: Reader, fingerprints: dict[int, Any] | None = None) -> None:
        self.frame, self.read = frame, read
        self.fingerprints = fingerprints or {}
        self.warned = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (Partitions, pack((self.frame, self.read, self.fingerprints)))

    @cached_property
    def _delayed(self) -> list[Any]:
        return list(self.frame.to_delayed())

    @cached_property
    def cache(self) -> PartitionCache:
        return PartitionCache(len(self._delayed))

    def sum(self, steps: tuple[LazyStep, ...], function: Callable[[Any], Any], most: int | None = None) -> Any:
        """The sum over the first `most` partitions, added in their order however they finish."""
        dask = optional("dask", "dask")
        client = getattr(dask.base.get_scheduler(), "__self__", None)
        is_local = not hasattr(client, "submit")
        cache = self.cache if _shares_memory() else None
        job = Job(self.read, steps, function, cache)
        call = dask.delayed(job, name=job.name, traverse=False)
        tasks = [
            call(None if cache and cache.find(i, steps) else partition, i, dask_key_name=(job.name, i))
            for i, partition in enumerate(self._delayed[:most])
        ]
        answers: dict[int, _Answer] = {}
        total, added, warnings = NOTHING, 0, list[Any]()
        ticks = progress(tasks, "Reading partitions")

        def take(number: int, box: list[_Answer]) -> None:
            nonlocal total, added, warnings
            answers[number] = box.pop()
            next(ticks, None)
            while added in answers:
                answer = answers.pop(added)
                if answer.fingerprint is not None:
                    self._require_unchanged(added, answer.fingerprint)
                total, added, warnings = add_parts(total, answer.value), added + 1, warnings or answer.warnings

        try:
            next(ticks)
            if is_local:
                _run_locally(tasks, take)
            else:
                _run_on(client, tasks, take)
        finally:
            ticks.close()
        # Every partition would say much the same, on every pass.
        if warnings and not self.warned:
            self.warned = True
            for message, category in warnings:
                warn(message, category)
        return total

    def _require_unchanged(self, number: int, fingerprint: Any) -> None:
        first = self.fingerprints.setdefault(number, fingerprint)
        if not first.matches(fingerprint):
            raise DataError(
                f"Partition {number} of the Dask DataFrame no longer holds the values that glmfit first read. "
                "If its files have changed, refit. If it is drawn at random, write it to Parquet first."
            )


def _shares_memory() -> bool:
    """Whether Dask runs its tasks in this process, where they can reach the partition cache."""
    dask = optional("dask", "dask")
    if isinstance(executor := dask.config.get("scheduler", None), Executor):
        return isinstance(executor, ThreadPoolExecutor)
    return dask.base.get_scheduler() in (None, *map(dask.base.named_schedulers.get, ("threads", "sync")))


def _run_locally(tasks: Sequence[Any], take: Callable[[int, list[_Answer]], None]) -> None:
    dask = optional("dask", "dask")
    numbers = {task.key: i for i, task in enumerate(tasks)}

    def finished(key: Any, box: Any, *_: Any) -> None:
        if key in numbers:
            take(numbers.pop(key), box)

    # Each thread holds a partition, so their number bounds the memory. An executor has its own number.
    has_executor = isinstance(dask.config.get("scheduler", None), Executor)
    threads = {} if has_executor else {"num_workers": dask.config.get("num_workers", None) or thread_count()}
    callbacks = [*optional("dask.callbacks", "dask").Callback.active, (None, None, None, finished, None)]
    boxes = dask.compute(*tasks, callbacks=callbacks, optimize_graph=False, chunksize=1, **threads)
    # Some schedulers make no callbacks.
    for number in list(numbers.values()):
        take(number, boxes[number])


def _run_on(client: Any, tasks: Sequence[Any], take: Callable[[int, list[_Answer]], None]) -> None:
    """Run on a distributed client. If a worker is lost, the scheduler repeats its tasks while `result` waits."""
    futures = deque(client.compute(list(tasks)))
    try:
        for number in range(len(tasks)):
            take(number, list(futures[0].result()))
            futures.popleft()
    finally:
        if futures:
            client.cancel(list(futures))


@dataclass(frozen=True, eq=False, repr=False)
class DaskSource(LazySource[T]):
    partitions: Partitions

    def sum(self, function: Callable[[T], Any]) -> Any:
        return self.partitions.sum(self.steps, function)

    def every(self, test: Callable[[T], bool]) -> bool:
        return all(self.partitions.sum(self.steps, lambda chunk: [test(chunk)], most=1)) and super().every(test)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (DaskSource, pack((self.steps,)), self.partitions)

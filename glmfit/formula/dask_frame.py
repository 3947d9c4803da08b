"""A Dask DataFrame as a Frame. Only the columns that are used are ever read."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from glmfit.design.dask_source import DaskSource, Job, Partitions
from glmfit.design.source import Source
from glmfit.design.threads import numerical
from glmfit.errors import DataError, optional
from glmfit.formula.columns import Column, read_column
from glmfit.formula.fingerprint import Fingerprint, fingerprint
from glmfit.formula.frames import Frame, aligned, column_or_level, is_dask
from glmfit.formula.rows import Rows

_AS_A_COLUMN = "Put it in the Dask DataFrame as a column, and pass that column's name."


class DaskFrame(Frame):
    def __init__(self, data: Any) -> None:
        levels = [level for level in data._meta.index.names if level is not None]
        super().__init__(data.columns.tolist(), data.__getitem__, None, levels)
        self.data = data

    def read(self, names: Sequence[str], given: Mapping[str, Any]) -> Source[Rows]:
        labels = {name: self.label(name) for name in names}
        series = {name: self._checked(name, values) for name, values in given.items() if is_dask(values)}
        lazy = {name: values for name, values in series.items() if self._lines_up(values)}
        assigned = lazy | {name: value for name, value in given.items() if isinstance(value, int | float | np.number)}
        # Some readers find no rows when asked for no columns.
        columns = [label for label in labels.values() if label in self.data.columns]
        used = [*dict.fromkeys(columns), *lazy] or self.data.columns[:1].tolist()
        frame = _without_categorize(self.data.assign(**assigned) if assigned else self.data)
        frame = frame[list(dict.fromkeys([*used, *assigned]))]
        # Dask's optimiser may give a Series a shuffle of its own.
        if lazy and (shuffles := _shuffles(self.data)) and len(_shuffles(frame.simplify())) > len(shuffles):
            raise _unmatched(next(iter(lazy)))
        for name, values in given.items():
            if name not in assigned:
                if not isinstance(values, pd.Series) and _shuffles(self.data):
                    raise _unmatched(name)
                frame = _with_column(frame, name, values)
        read = partial(_read, labels | {name: name for name in given})
        # The partition cache holds the columns alone, and not the values that Rows go on to remember.
        return DaskSource((_as_rows,), Partitions(frame, read))

    def gather(self, results: Source[Any], template: Callable[[], Any]) -> Any:
        assert isinstance(results, DaskSource)
        frame = results.partitions.frame
        job = Job(results.partitions.read, results.steps, lambda part: part)
        return frame.map_partitions(
            partial(Job.result, job), meta=template().set_axis(frame._meta.index), enforce_metadata=False
        )

    def _lines_up(self, values: Any) -> bool:
        """Whether Dask can match a Series to the rows: by known divisions, or as it is made from the same source."""
        are_co_aligned = optional("dask.dataframe.dask_expr._expr", "dask").are_co_aligned
        return bool(self.data.known_divisions or are_co_aligned(self.data.expr, values.expr))

    def _checked(self, name: str, values: Any) -> Any:
        if not hasattr(values, "divisions") or values.ndim != 1 or values.divisions != self.data.divisions:
            raise _other_partitions(name)
        if _shuffles(values) != _shuffles(self.data):
            raise _unmatched(name)
        return values


def _other_partitions(name: str) -> DataError:
    return DataError(f"{name} must be a Dask Series with the same partitions as the data. {_AS_A_COLUMN}")


def _unmatched(name: str) -> DataError:
    return DataError(
        f"{name} cannot be matched to the rows of the Dask DataFrame, as they have no fixed order after a shuffle, "
        f"sort or join. {_AS_A_COLUMN}"
    )


def _shuffles(collection: Any) -> set[str]:
    """The steps of a collection that deliver rows in whatever order they arrive."""
    steps = collection.expr.lower_completely().walk()
    return {step._name for step in steps if any(word in type(step).__name__ for word in ("Shuffle", "P2P"))}


def _without_categorize(frame: Any) -> Any:
    """The frame with astype() for each categorize(), from which Dask fails to select columns."""
    collection = optional("dask.dataframe.dask_expr", "dask").new_collection
    while found := [step for step in frame.expr.walk() if type(step).__name__ == "Categorize"]:
        step = found[0]
        cast = collection(step.frame).astype({label: step._meta[label].dtype for label in step.categories})
        frame = collection(frame.expr.substitute(step, cast.expr))
    return frame


def _with_column(frame: Any, name: str, values: Any) -> Any:
    """The frame with values from elsewhere as a further column. Each task gets only its own."""
    dask = optional("dask", "dask")
    # Dask merges small partitions when few columns are read, so they are paired up only after that.
    frame = frame.optimize()
    partitions, by_label = frame.to_delayed(), isinstance(values, pd.Series)
    orders: Sequence[Fingerprint | None] = [None] * len(partitions)
    if is_dask(values):
        pieces, values = values.to_delayed(), values._meta
        if len(pieces) != len(partitions):
            raise _other_partitions(name)
        pieces = [dask.delayed(_of_equal_size)(name, *pair) for pair in zip(pieces, partitions)]
    elif by_label:
        # Without divisions, each partition's labels usually start again from 0.
        if not (frame.known_divisions and values.index.is_unique):
            raise DataError(
                f"{name} is a pandas Series, which is matched by index. That needs unique labels, and a Dask DataFrame "
                f"with known divisions. {_AS_A_COLUMN} Or pass .to_numpy() to match by position."
            )
        values = values.sort_index()
        pieces = [values.loc[low:high] for low, high in pairwise(frame.divisions)]
    else:
        sizes, orders = zip(*dask.compute(*map(dask.delayed(_size_and_order), partitions)))
        ends = np.cumsum([0, *sizes])
        values = pd.Series(aligned(name, values, pd.RangeIndex(ends[-1])))
        pieces = [values.iloc[start:stop] for start, stop in pairwise(ends)]
    joined = [
        dask.delayed(partial(_joined, name, order))(partition, piece)
        for order, partition, piece in zip(orders, partitions, pieces)
    ]
    meta = frame._meta.assign(**{name: values.array[:0]})
    return optional("dask.dataframe", "dask").from_delayed(
        joined, meta, frame.divisions if frame.known_divisions else None, verify_meta=False
    )


def _of_equal_size(name: str, values: pd.Series, partition: pd.DataFrame) -> pd.Series:
    if len(values) != len(partition):
        raise _other_partitions(name)
    return values


@numerical
def _size_and_order(partition: pd.DataFrame) -> tuple[int, Fingerprint]:
    columns = [read_column(str(label), values) for label, values in partition.items()]
    return len(partition), fingerprint(columns, len(partition), by_position=True)


def _joined(name: str, order: Fingerprint | None, partition: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """By label, or by position if the rows still have the `order` in which they were counted."""
    if order is None:
        values = aligned(name, values, partition.index)
    elif not order.matches(_size_and_order(partition)[1]):
        raise DataError(
            f"{name} is matched by position, but a partition of the Dask DataFrame no longer holds the same rows in "
            f"the same order. {_AS_A_COLUMN}"
        )
    return partition.assign(**{name: values.set_axis(partition.index)})


def _read(labels: Mapping[str, Any], partition: pd.DataFrame) -> tuple[tuple[dict[str, Column], pd.Index], Fingerprint]:
    columns = {name: read_column(name, column_or_level(partition, label)) for name, label in labels.items()}
    return (columns, partition.index), fingerprint(columns.values(), len(partition))


def _as_rows(read: tuple[dict[str, Column], pd.Index]) -> list[Rows]:
    return [Rows(*read)]

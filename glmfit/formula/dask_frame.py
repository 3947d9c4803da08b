"""A Dask DataFrame as a Frame. Only the columns that are used are ever read."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.dask_source import DaskSource, Job, Partitions
from glmfit.design.source import Source
from glmfit.errors import DataError, optional
from glmfit.formula.columns import Column, Numbers, read_column
from glmfit.formula.frames import Frame, aligned, is_dask
from glmfit.formula.rows import Rows

_AS_A_COLUMN = "Put it in the Dask DataFrame as a column, and pass that column's name."


class DaskFrame(Frame):
    def __init__(self, data: Any) -> None:
        super().__init__(data.columns.tolist(), data.__getitem__, None)
        self.data = data

    def read(self, names: Sequence[str], given: Mapping[str, Any]) -> Source[Rows]:
        labels = {name: self.label(name) for name in names}
        lazy = {name: self._checked(name, values) for name, values in given.items() if is_dask(values)}
        # Some readers find no rows when asked for no columns.
        used = [*dict.fromkeys(labels.values()), *lazy] or self.data.columns[:1].tolist()
        frame = (self.data.assign(**lazy) if lazy else self.data)[used]
        for name, values in given.items():
            frame = frame if name in lazy else _with_column(frame, name, values)
        read = partial(_read, labels | {name: name for name in given})
        # The shelf holds the columns alone, and not the values that Rows go on to remember.
        return DaskSource((_as_rows,), Partitions(frame, read))

    def gather(self, results: Source[Any], template: Callable[[], Any]) -> Any:
        assert isinstance(results, DaskSource)
        frame = results.partitions.frame
        job = Job(results.partitions.read, results.steps, lambda part: part)
        return frame.map_partitions(
            partial(Job.result, job), meta=template().set_axis(frame._meta.index), enforce_metadata=False
        )

    def _checked(self, name: str, values: Any) -> Any:
        if not hasattr(values, "divisions") or values.ndim != 1 or values.divisions != self.data.divisions:
            raise DataError(f"{name} must be a Dask Series with the same partitions as the data. {_AS_A_COLUMN}")
        return values


def _with_column(frame: Any, name: str, values: Any) -> Any:
    """The frame with values from memory as a further column. Each task gets only its own."""
    dask = optional("dask", "dask")
    # Dask merges small partitions when few columns are read, so they are paired up only after that.
    frame = frame.optimize()
    partitions, by_label = frame.to_delayed(), isinstance(values, pd.Series)
    if by_label:
        # Without divisions, each partition's labels usually start again from 0.
        if not (frame.known_divisions and values.index.is_unique):
            raise DataError(
                f"{name} is a pandas Series, which is matched by index. That needs unique labels, and a Dask DataFrame "
                f"with known divisions. {_AS_A_COLUMN} Or pass .to_numpy() to match by position."
            )
        values = values.sort_index()
        pieces = [values.loc[low:high] for low, high in pairwise(frame.divisions)]
    else:
        ends = np.cumsum([0, *dask.compute(*map(dask.delayed(len), partitions))])
        values = pd.Series(aligned(name, values, pd.RangeIndex(ends[-1])))
        pieces = [values.iloc[start:stop] for start, stop in pairwise(ends)]
    joined = [dask.delayed(_joined)(name, *pair, by_label) for pair in zip(partitions, pieces)]
    meta = frame._meta.assign(**{name: values.array[:0]})
    return optional("dask.dataframe", "dask").from_delayed(
        joined, meta, frame.divisions if frame.known_divisions else None, verify_meta=False
    )


def _joined(name: str, partition: pd.DataFrame, values: pd.Series, by_label: bool) -> pd.DataFrame:
    values = aligned(name, values, partition.index) if by_label else values
    return partition.assign(**{name: values.set_axis(partition.index)})


def _read(labels: Mapping[str, Any], partition: pd.DataFrame) -> tuple[tuple[dict[str, Column], pd.Index], Array]:
    columns = {name: read_column(name, partition[label]) for name, label in labels.items()}
    return (columns, partition.index), np.array([len(partition), *map(_fingerprint, columns.values())], dtype=float)


def _as_rows(read: tuple[dict[str, Column], pd.Index]) -> list[Rows]:
    return [Rows(*read)]


def _fingerprint(column: Column) -> float:
    """A sum of squares, as a shuffle may put a partition's rows in another order each time."""
    if isinstance(column, Numbers):
        values = column.floats() if column.clean else np.nan_to_num(column.floats(), posinf=0, neginf=0)
    else:
        values = np.bincount(column.codes.astype(np.intp, copy=False) + 1).astype(float)
    return float(values @ values)

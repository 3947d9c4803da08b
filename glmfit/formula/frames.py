"""The user's data, seen as named columns that are read only when the formula uses them."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.design.source import MemorySource, Source
from glmfit.errors import DataError, FormulaError, counted, listing, suggestion
from glmfit.formula.columns import Labels, from_dictionary, read_column
from glmfit.formula.rows import Rows


class Frame:
    """Data in memory: pandas, Polars, Arrow or a dict of arrays."""

    #: For one of several imputations: the frame from which all of them learn their levels and knots.
    mosaic: "Frame | None" = None

    def __init__(
        self, labels: Iterable[Any], fetch: Callable[[Any], Any], index: pd.Index | None, levels: Iterable[Any] = ()
    ) -> None:
        """The `levels` of an index can be named like columns, but give way to them, and `y ~ .` leaves them out."""
        self._fetch, self._index = fetch, index
        written = [(str(label), label) for label in labels]
        #: Each usable name, and the labels of the columns that answer to it.
        self.labels: dict[str, list[Any]] = {}
        for name, label in written:
            self.labels.setdefault(name, []).append(label)
        #: One name for each column. A header typed as "y, age" answers to "age" as well as " age".
        self.names = [name if name.strip() in self.labels else name.strip() for name, _ in written]
        for name, (exact, label) in zip(self.names, written):
            if name != exact:
                self.labels.setdefault(name, []).append(label)
        for level in levels:
            self.labels.setdefault(str(level), [level])

    @property
    def size(self) -> int | None:
        return None if self._index is None else len(self._index)

    def __contains__(self, name: object) -> bool:
        return name in self.labels

    def label(self, name: str) -> Any:
        if name not in self.labels:
            raise self.no_column(name)
        if len(self.labels[name]) > 1:
            raise DataError(
                f"The data have {len(self.labels[name])} columns named {name!r}. Rename or drop the others."
            )
        return self.labels[name][0]

    def _from_stata(self, name: str) -> str:
        """The hint for i.city or c.age. The bare name would fit a factor's codes as a number."""
        prefix, _, column = name.partition(".")
        if column not in self.labels or prefix not in ("i", "c"):
            return ""
        return f" For Stata's {name}, write {f'C({column})' if prefix == 'i' else column}."

    def no_column(self, name: str, remedy: str = "") -> FormulaError:
        message = f"The data have no column {name!r}.{self._from_stata(name) or suggestion(name, self.names)}{remedy}"
        message += f" Found {counted(len(self.names), 'column')}: {listing(self.names, 12)}."
        if len(self.names) == 1 or any(found.startswith("Unnamed: ") for found in self.names[1:]):
            message += (
                " If they come from a file, check its separator (sep=) and any rows above its header (skiprows=)."
            )
        return FormulaError(message)

    def read(self, names: Sequence[str], given: Mapping[str, Any]) -> Source[Rows]:
        """The named columns, and per-row values that were passed beside the frame."""
        return MemorySource([self.rows(names, given)])

    def rows(self, names: Sequence[str], given: Mapping[str, Any]) -> Rows:
        fetched = {name: self._fetch(self.label(name)) for name in names}
        index = self._index
        if index is None:
            # With no column in use, any one tells how many rows there are.
            index = _shared_index(fetched or {name: self._fetch(self.label(name)) for name in self.names[:1]})
            fetched = {name: aligned(name, values, index) for name, values in fetched.items()}
        fetched |= {name: aligned(name, values, index) for name, values in given.items()}
        return Rows({name: read_column(name, values) for name, values in fetched.items()}, index)

    def gather(self, results: Source[Any], template: Callable[[], Any]) -> Any:
        """One Series or frame from each chunk's. `template` makes an empty one of the same kind."""
        (result,) = results.collect(lambda part: part)
        return result

    def columns(self) -> Mapping[str, Any]:
        """The columns as a dict, to which others can be chained. Each is still converted only if it is used."""
        return _Columns(self)


class _Columns(Mapping[str, Any]):
    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def __getitem__(self, name: str) -> Any:
        return self.frame._fetch(self.frame.label(name))

    def __contains__(self, name: object) -> bool:
        return name in self.frame

    def __iter__(self) -> Iterator[str]:
        return iter(self.frame.names)

    def __len__(self) -> int:
        return len(self.frame.names)


def library_of(value: Any) -> str:
    """Where a value's type comes from, which is known without importing any optional package."""
    return type(value).__module__.partition(".")[0]


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def is_matrix(data: Any) -> bool:
    """Whether the data are a NumPy or SciPy matrix, whose columns have no names."""
    return library_of(data) in ("numpy", "scipy") and getattr(data, "ndim", 0) == 2


def is_imputed(data: Any) -> bool:
    """Whether the data are a sequence of frames. A list of records is not."""
    if isinstance(data, pd.DataFrame | str) or not isinstance(data, Sequence) or not len(data):
        return False
    first = data[0]
    if isinstance(first, Mapping):
        return all(map(pd.api.types.is_list_like, first.values()))
    return hasattr(first, "columns")


def as_frame(data: Any) -> Frame:
    if isinstance(data, pd.DataFrame):
        levels = [level for level in data.index.names if level is not None]
        fetch = partial(column_or_level, data) if levels else data.__getitem__
        return Frame(data.columns.tolist(), fetch, data.index, levels)
    if isinstance(data, Frame):
        return data
    if isinstance(data, Mapping):
        # A frame's own columns bring its index levels along, also where others are chained to them.
        frames = [part.frame for part in getattr(data, "maps", [data]) if isinstance(part, _Columns)]
        levels = [name for frame in frames for name in frame.labels]
        return Frame(data, lambda label: _vector(label, data[label]), None, levels)
    if is_dask(data) and hasattr(data, "npartitions") and getattr(data, "ndim", 0) == 2 and hasattr(data, "columns"):
        from glmfit.formula.dask_frame import DaskFrame

        return DaskFrame(data)
    if library_of(data) == "polars" and hasattr(data, "get_column"):
        return Frame(data.columns, lambda label: _from_polars(data.get_column(label)), pd.RangeIndex(len(data)))
    if library_of(data) == "pyarrow" and hasattr(data, "column_names"):
        # A table made from pandas holds the index as columns, which `y ~ .` must not take for predictors.
        index = (data.schema.pandas_metadata or {}).get("index_columns", [])
        labels = [label for label in data.column_names if label not in index]
        levels = [label for label in data.column_names if label in index]
        return Frame(labels, lambda label: _from_arrow(data.column(label)), pd.RangeIndex(len(data)), levels)
    if is_imputed(data):
        raise DataError("This takes one frame, and not several imputations. Pass one of them, or the original data.")
    if is_matrix(data):
        raise DataError(
            f"The data must be a DataFrame or a dict of named columns, not {type(data).__name__}. Only predict() "
            "and glmfit.sklearn take a matrix. To judge such predictions, pass them to glmfit.assess()."
        )
    raise DataError(
        f"The data must be a pandas, Polars or Dask DataFrame, an Arrow table or a dict of arrays, not "
        f"{type(data).__name__}. Read a file with pandas.read_csv first, collect a lazy frame, and for one row use "
        "data.loc[[label]]."
    )


def column_or_level(data: pd.DataFrame, label: Any) -> pd.Series:
    if label in data.columns:
        return data[label]
    if data.index.names.count(label) > 1:
        raise DataError(f"The index has several levels named {label!r}. Rename the others.")
    return pd.Series(data.index.get_level_values(label), index=data.index)


def _from_polars(series: Any) -> Any:
    """Without pyarrow, which Polars' own conversion needs."""
    kind = type(series.dtype).__name__
    if series.dtype.is_integer() and series.null_count():
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if kind in ("Enum", "Categorical"):
        if kind == "Categorical":
            text = series.cast(str)
            series = text.cast(sys.modules["polars"].Enum(text.drop_nulls().unique().sort()))
        codes = series.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, series.dtype.categories.to_list(), ordered=kind == "Enum")
    if series.dtype.is_nested():
        return pd.Series(series.to_list(), dtype=object).array
    if getattr(series.dtype, "time_zone", None):
        return pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(series.dtype.time_zone).array
    return series.to_numpy()


def _from_arrow(column: Any) -> Any:
    if column.null_count and str(column.type).startswith(("int", "uint")):
        return pd.arrays.IntegerArray(np.asarray(column.fill_null(0)), np.asarray(column.is_null()))
    if hasattr(column.type, "ordered"):
        return from_dictionary(column)
    return _by_position(column.to_pandas())


def _by_position(series: pd.Series) -> Any:
    """The values without an index, so that they are never matched by one."""
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _vector(name: Any, values: Any) -> Any:
    if isinstance(values, pd.Series | pd.api.extensions.ExtensionArray):
        return values
    if is_dask(values):
        raise DataError(f"{name} is a Dask collection, but the data are in memory. Pass a Dask DataFrame as the data.")
    if library_of(values) == "pyarrow" and hasattr(values, "null_count"):
        return _from_arrow(values)
    if library_of(values) == "polars" and hasattr(values, "dtype"):
        return _from_polars(values)
    if np.ndim(values) > 1:
        raise DataError(f"{name} must have one value for each row, but has shape {np.shape(values)}.")
    return _by_position(pd.Series(values, copy=False))


def _shared_index(columns: Mapping[str, Any]) -> pd.Index:
    """The index of a dict's columns: that of its first Series, if it has one."""
    sizes = {name: len(values) for name, values in columns.items()}
    if len(set(sizes.values())) > 1:
        raise DataError(f"The columns differ in length: {sizes}. Give each one value for every row.")
    labelled = (values.index for values in columns.values() if isinstance(values, pd.Series))
    return next(labelled, pd.RangeIndex(max(sizes.values(), default=1)))


def aligned(name: str, values: Any, index: pd.Index) -> Any:
    """A Series is matched by its index, anything else by position."""
    if isinstance(values, pd.Series) and not values.index.equals(index):
        if not values.index.is_unique:
            raise DataError(
                f"{name} is a Series whose index has duplicates and differs from the data's, so its rows cannot be "
                "matched. Put it in the data as a column, or pass .to_numpy() to match by position."
            )
        positions = values.index.get_indexer(index)
        if (positions < 0).any():
            raise DataError(
                f"{name} is a Series with no value for the rows labelled {listing(index[positions < 0])}. "
                "Give it the data's index, or pass .to_numpy() to match by position."
            )
        return values.take(positions)
    if isinstance(values, int | float | np.number) and name.endswith("="):
        return np.full(len(index), values)
    vector = _vector(name, values)
    if len(vector) != len(index):
        raise DataError(
            f"{name} has {counted(len(vector), 'value')} for {counted(len(index), 'row')}. "
            "Give a column's name, or one value for each row."
        )
    return vector


def named_or_given(options: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, Any]]:
    """The column of each per-row option that is set, and the values of those that were not given as a column's name.

    Such values become a column named for their option, as in "offset=".
    """
    columns, given = {}, {}
    for option, value in options.items():
        if isinstance(value, str):
            columns[option] = value
        elif value is not None:
            columns[option] = f"{option}="
            given[f"{option}="] = value
    return columns, given


def first_rows(chunks: Source[Rows], names: Sequence[str]) -> Rows:
    """One row of each chunk. A column that is constant within partitions varies among these."""

    def first(rows: Rows) -> pd.DataFrame:
        columns = {name: rows.take(slice(0, 1))[name] for name in names}
        return pd.DataFrame({n: c.series() if isinstance(c, Labels) else c.values for n, c in columns.items()})

    return as_frame(pd.concat(chunks.collect(first), ignore_index=True)).rows(names, {})

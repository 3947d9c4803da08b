"""What a column of a paper's first table is, and which summary suits it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, total, weight_of
from glmfit.design.source import MemorySource
from glmfit.errors import DataError, listing
from glmfit.formula.columns import LARGEST_VALUE, Column, Labels, Numbers
from glmfit.formula.quantiles import Sample, few_values

#: Whole numbers with up to this many distinct values, such as a stage, are counted.
FEW_VALUES = 6
#: With more skewness than this, either way, a number is summarised by its median.
SKEWED = 1.0
# More levels are rarely meant to be listed.
_MOST_LEVELS = 50
# A column with a value of its own for each of more rows than this may be an identifier.
_IDENTIFIER_ROWS = 10
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])id([\W_]|$))|[a-z]I[dD]$")


def read_variable(name: str, column: Column) -> tuple[Column, str]:
    """The column, as numbers unless it holds labels, and its kind."""
    if isinstance(column, Numbers):
        x = column.floats()
        if not column.clean and (huge := np.abs(x) > LARGEST_VALUE).any():
            raise DataError(f"Column {name!r} holds {listing(np.unique(x[huge]))}. Replace such values with NaN.")
        values = _few_values(without_missing(x)[0])
        return column, "flag" if values and set(values) <= {0, 1} else "number"
    if column.origin == "boolean":
        return Numbers(np.where(column.codes < 0, np.nan, column.codes)), "flag"
    if column.origin == "date" and (timed := _days(column)) is not None:
        return Numbers(np.append(timed[0], np.nan)[column.codes]), timed[1]
    return column, "labels"


def _days(column: Labels) -> tuple[Array, str] | None:
    """Each level in days, since 1970 for a date, and the column's kind. Times of day have none."""
    levels: Any = pd.Index(column.levels)
    if isinstance(levels, pd.PeriodIndex):
        levels = levels.to_timestamp()
    if not len(levels):
        return np.zeros(0), "date"
    if hasattr(levels[0], "total_seconds"):
        return pd.TimedeltaIndex(levels).to_numpy() / np.timedelta64(1, "D"), "duration"
    if not hasattr(levels[0], "year"):
        return None
    # Objects may each have their own time zone.
    dates = pd.DatetimeIndex(pd.to_datetime(levels, utc=levels.dtype == object)).tz_localize(None)
    return (dates.to_numpy() - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"), "date"


def _few_values(x: Array) -> list[float] | None:
    found = few_values(MemorySource([Sample((x,))]), FEW_VALUES)
    return None if found is None else found.tolist()


def why_unfit(name: str, column: Column, kind: str, is_named: bool) -> str:
    """Why the column should not be summarised, or "". A number that was asked for always is."""
    if isinstance(column, Labels):
        count, present = len(column.used()), np.count_nonzero(column.codes >= 0)
        is_identifier = not is_named and column.origin == "text" and count == present > _IDENTIFIER_ROWS
        return f"{count:,} different labels" if count > _MOST_LEVELS or is_identifier else ""
    if is_named or kind != "number" or len(column.values) <= _IDENTIFIER_ROWS:
        return ""
    # A row number has a value for each row, and no gaps.
    x = column.floats()
    is_row_number = column.whole and np.ptp(x) == len(x) - 1 and len(pd.unique(x)) == len(x)
    return "an identifier" if is_row_number or _IDENTIFIER_NAME.search(name) else ""


def default_summary(column: Column, kind: str, frequencies: Array | None) -> str:
    """Sampling weights have no say, so that tables with and without them are laid out alike."""
    if isinstance(column, Labels) or kind == "flag":
        return "count"
    if kind != "number":
        return "median"
    x, (frequencies,) = without_missing(column.floats(), frequencies)
    size, values = weight_of(len(x), frequencies), _few_values(x)
    if values and all(value.is_integer() for value in values) and size >= 2 * len(values):
        return "count"
    if values is not None and len(values) < 2:
        return "mean"
    deviations = x - total(x, frequencies) / size
    deviations /= np.abs(deviations).max()
    squares = deviations * deviations
    skewness = np.sqrt(size) * total(squares * deviations, frequencies) / total(squares, frequencies) ** 1.5
    return "median" if abs(skewness) > SKEWED else "mean"


def without_missing(x: Array, *weights: Array | None) -> tuple[Array, list[Array | None]]:
    """The values that are not missing, and their weights."""
    if (kept := ~np.isnan(x)).all():
        return x, list(weights)
    return x[kept], [None if values is None else values[kept] for values in weights]

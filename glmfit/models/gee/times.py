"""Times: the column that orders a cluster's rows, as positions on one axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import DataError, plain
from glmfit.formula.columns import Labels, Numbers, as_typed, ordered_levels
from glmfit.formula.rows import Rows

_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True, eq=False)
class Times:
    #: As a message calls the column.
    name: str
    #: Each row's place among the distinct times, which are in order.
    codes: Array
    levels: Any
    #: Where each distinct time lies, or None for labels without an order.
    positions: Array | None
    #: What the positions count, if they are not the column's own numbers.
    unit: str = ""

    @classmethod
    def of(cls, rows: Rows, name: str) -> "Times":
        column, called = rows[name], "time=" if name == "time=" else f"time={name!r}"
        if isinstance(column, Numbers):
            codes, levels = pd.factorize(column.values, sort=True)
            if not np.isfinite(levels := as_typed(levels)).all():
                raise DataError(f"{called} holds infinite values. Correct them, or make them missing.")
            # Integers may be too large to subtract as floats, and too small a type to subtract as they are.
            wide = levels.astype(np.int64) if levels.dtype.kind == "i" else levels
            return cls(called, codes, levels, (wide - wide[0]).astype(float))
        if column.origin == "date":
            return cls._of_dates(called, column)
        levels = ordered_levels(column, name)
        if column.origin not in ("ordered", "boolean"):
            return cls(called, column.codes_in(levels), levels, None)
        # A category that no row has still takes up its place.
        return cls(called, column.codes_in(levels), levels, np.unique(column.codes).astype(float), "step")

    @classmethod
    def _of_dates(cls, called: str, column: Labels) -> "Times":
        places, used = pd.factorize(column.codes)
        dates = pd.Index(column.levels).take(used)
        try:
            if dates.dtype == object:
                dates = pd.DatetimeIndex(dates)
        except (TypeError, ValueError):
            raise DataError(
                f"{called} holds times that cannot be subtracted. Convert it with pd.to_datetime."
            ) from None
        ranks, levels = pd.factorize(dates, sort=True)
        if isinstance(levels, pd.PeriodIndex):
            return cls(called, ranks[places], levels, np.asarray(levels.astype("int64"), float), "period")
        return cls(called, ranks[places], levels, np.asarray((levels - levels[0]) / _DAY), "day")

    def labels(self) -> list[Any]:
        """The distinct times, as numbers or text."""
        levels = self.levels.astype(str) if isinstance(self.levels, pd.Index) else self.levels
        return [value if isinstance(value, int | float | str) else str(value) for value in map(plain, levels)]

"""Rounding: the one number of decimals that a table's estimates, errors and limits share."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from glmfit.report import numbers
from glmfit.report.sheet import PointEstimate

# A row that needs more decimals is in other units than the rest, and must not bury them in digits.
_MOST_SHARED = 5
# Journals give ratios two decimals, and other estimates up to three unless their errors are smaller.
_RATIO_DECIMALS, _USUAL_DECIMALS = 2, 3


@dataclass(frozen=True)
class Rounding:
    decimals: int
    is_ratio: bool
    #: Whether the user chose the decimals, so that no row may have its own.
    is_fixed: bool

    @classmethod
    def of(cls, points: Iterable[PointEstimate | None], is_ratio: bool, digits: int | None) -> "Rounding":
        """The fewest decimals that serve every row, unless `digits` gives them."""
        if digits is not None:
            return cls(digits, is_ratio, True)
        needs = [(point, _needed(point, is_ratio)) for point in points if point is not None]
        shared = [(point, need) for point, need in needs if need <= _MOST_SHARED]
        decimals = max((need for _, need in shared), default=_RATIO_DECIMALS if is_ratio else 0)
        # One more decimal is better than a limit written as a bound.
        least = 0.5 * 10.0**-decimals
        is_just_short = not is_ratio and any(least / 10 < abs(x) <= least for point, _ in shared for x in point)
        return cls(decimals + is_just_short, is_ratio, False)

    @classmethod
    def fixed(cls, decimals: int) -> "Rounding":
        return cls(decimals, is_ratio=False, is_fixed=True)

    def write(self, value: float, row: PointEstimate) -> str:
        """Any number of a row, such as its error."""
        if self.is_fixed or (need := _needed(row, self.is_ratio)) <= _MOST_SHARED:
            return numbers.fixed(value, self.decimals)
        is_near_one = self.is_ratio and round(row[0]) == 1
        return numbers.fixed(value, need) if is_near_one else numbers.scientific(value)

    def with_limits(self, row: PointEstimate) -> tuple[str, str]:
        """An estimate and its interval."""
        value, *limits = (self.write(number, row) or "n/a" for number in row)
        return value, "" if limits == ["n/a", "n/a"] else " to ".join(limits)


def points_of(frame: pd.DataFrame) -> list[PointEstimate]:
    return list(map(tuple, frame[["estimate", "conf_low", "conf_high"]].to_numpy(float).tolist()))


def around(value: float, error: float) -> PointEstimate:
    """A rough interval, by which to round an estimate that is printed with its error alone."""
    return float(value), float(value) - 2 * float(error), float(value) + 2 * float(error)


def _needed(row: PointEstimate, is_ratio: bool) -> int:
    """The decimals that show a row's size, and the first digit of its error."""
    value, low, high = map(float, row)
    # An interval is about four errors wide.
    error = (high - low) / 4
    if is_ratio:
        detail = abs(value - 1) if math.isnan(error) and not math.isclose(value, 1) else error
        return max(_RATIO_DECIMALS, _decimals(value, 1), _decimals(detail, 1))
    size = max((abs(number) for number in (value, low, high) if math.isfinite(number)), default=0)
    # An error too small for a float to hold beside the estimate is the rounding of an exact fit.
    has_error = 0 < error < math.inf and not math.isclose(low, high)
    return max(min(_decimals(size, 3), _USUAL_DECIMALS), _decimals(error, 1) if has_error else _decimals(size, 2))


def _decimals(size: float, digits: int) -> int:
    return numbers.decimals_for(size, digits) if 0 < size < math.inf else 0

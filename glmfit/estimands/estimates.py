"""Estimates: labelled values with their Jacobian. Coefficients, ratios, predictions and effects all become one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance
from glmfit.covariance.jacobian import Jacobian
from glmfit.covariance.rubin import Pooled
from glmfit.families import Link
from glmfit.formula.screening import SampleCounts
from glmfit.hypotheses.distributions import critical_value, two_sided
from glmfit.hypotheses.multiplicity import adjusted
from glmfit.inference.model import Model

STATISTICS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")


class Profile(NamedTuple):
    """What replaces a row's Wald test and interval."""

    #: The signed root of the likelihood ratio.
    statistic: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Estimates:
    keys: Mapping[str, Sequence[Any]]
    #: On the scale where intervals are symmetric, as are the errors and the Jacobian.
    values: Array
    #: NaN where the delta method says nothing.
    errors: Array
    jacobian: Jacobian
    #: That of the coefficients.
    covariance: Covariance
    level: float
    #: Its inverse gives the values as they are reported: ratios from their logarithms, or risks from log odds.
    scale: Link | None = None
    #: Whether a test against 0 means anything.
    has_null: bool = True
    #: By row.
    profiles: Mapping[int, Profile] = field(default_factory=dict)
    #: It says which estimates belong to one variable.
    model: Model | None = None
    #: How the p-values and intervals allow for their number, if they do.
    adjust: str | None = None
    #: For an average over new rows: what became of them.
    new_rows: SampleCounts | None = None

    @cached_property
    def df(self) -> Array:
        """Each row's degrees of freedom; inf for z."""
        return self.covariance.df_of(self.jacobian)

    def roots(self) -> Array:
        """A row for each estimate, whose products are their covariances."""
        root = self.jacobian.matrix() @ self.covariance.root.T
        root[np.isnan(self.errors)] = np.nan
        return root

    def cov(self) -> Array:
        """The covariance of `values`."""
        roots = self.roots()
        return roots @ roots.T

    def as_reported(self) -> "Estimates":
        """On the scale on which they are shown, by the delta method."""
        if self.scale is None:
            return self
        with np.errstate(all="ignore"):
            values, slopes = self.scale.inverse(self.values), self.scale.slope(self.values)
            jacobian, errors = Jacobian.of(self.jacobian.matrix() * slopes[:, None]), np.abs(slopes) * self.errors
        return replace(self, values=values, errors=errors, jacobian=jacobian, scale=None, profiles={})

    @classmethod
    def of(cls, keys: Sequence[Mapping[str, Any]], values: Array, jacobian: Array, like: "Estimates") -> "Estimates":
        """Other functions of the same coefficients, with a dictionary of keys for each."""
        table, errors = key_table(keys), np.where(np.isfinite(values), like.covariance.errors(jacobian), np.nan)
        return cls(table, values, errors, Jacobian.of(jacobian), like.covariance, like.level, model=like.model)

    @cached_property
    def frame(self) -> pd.DataFrame:
        frame = wald_frame(
            self.keys,
            self.values,
            self.errors,
            self.df,
            self.level,
            0 if self.has_null else None,
            self.scale,
            self.profiles,
        )
        if self.adjust is not None:
            self._adjust(frame)
        if self.covariance.df_name:
            frame = frame.rename(columns={"df": "df_"})
            frame["df"] = np.where(np.isnan(self.errors), np.nan, self.df)
        if isinstance(self.covariance, Pooled):
            frame = frame.rename(columns={"fmi": "fmi_"})
            frame["fmi"] = self.covariance.missing_information(self.jacobian, frame["df"].to_numpy())
        return frame

    def _adjust(self, frame: pd.DataFrame) -> None:
        assert self.adjust is not None
        statistics = frame["statistic"].to_numpy()
        frame["p_value"], critical = adjusted(self.adjust, statistics, self.df, self.level, self.roots)
        limits = self.values + np.array([[-1], [1]]) * critical * self.errors
        with np.errstate(over="ignore"):
            frame["conf_low"], frame["conf_high"] = limits if self.scale is None else self.scale.inverse(limits)


def key_table(keys: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """From the keys of each row to a column for each key. A row that lacks one has "" there."""
    names = dict.fromkeys(name for key in keys for name in key)
    return {name: [key.get(name, "") for key in keys] for name in names}


def key_columns(frame: pd.DataFrame) -> list[Any]:
    """Those that say what each row of estimates is."""
    return list(frame.columns[: frame.columns.get_loc("estimate")])


def wald_frame(
    keys: Mapping[str, Any],
    values: Array,
    errors: Array,
    df: Array | float,
    level: float,
    null: Any = 0,
    scale: Link | None = None,
    profiles: Mapping[int, Profile] | None = None,
) -> pd.DataFrame:
    """The key columns, and then the STATISTICS. It copies little, as it may have a row for every class of every row."""
    with np.errstate(all="ignore"):
        half_width = critical_value(level, df) * errors
        low, high = values - half_width, values + half_width
        statistic = np.full(len(values), np.nan) if null is None else (values - null) / errors
        for row, profile in (profiles or {}).items():
            statistic[row], low[row], high[row] = profile
        p_value = statistic.copy() if null is None else two_sided(statistic, df)
        if scale is not None:
            errors = np.abs(scale.slope(values)) * errors
            values, low, high = scale.inverse(values), scale.inverse(low), scale.inverse(high)
    # A variable may itself be called "estimate".
    named = {f"{name}_" if name in STATISTICS else name: column for name, column in keys.items()}
    return pd.DataFrame(named | dict(zip(STATISTICS, (values, errors, statistic, p_value, low, high))), copy=False)

"""Estimates: labelled values with delta-method errors. Coefficients, ratios, predictions and effects all become one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmfit.arrays import Array
from glmfit.families import Link
from glmfit.inference.model import Model

STATISTICS = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")


def critical_value(level: float, df: float = np.inf) -> float:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level={level!r} must lie between 0 and 1, such as 0.95.")
    return float(-special.ndtri((1 - level) / 2) if df == np.inf else -special.stdtrit(df, (1 - level) / 2))


def two_sided(statistic: Array, df: float = np.inf) -> Array:
    return 2 * (special.ndtr(-np.abs(statistic)) if df == np.inf else special.stdtr(df, -np.abs(statistic)))


def delta_errors(model: Model, jacobian: Array) -> Array:
    """The standard errors of quantities with this Jacobian in the coefficients."""
    return np.linalg.norm(jacobian @ model.root.T, axis=-1)


@dataclass(frozen=True, eq=False)
class Estimates:
    keys: Mapping[str, Sequence[Any]]
    values: Array
    errors: Array
    df: float = np.inf

    def frame(self, level: float = 0.95) -> pd.DataFrame:
        """With Wald tests against 0, and Wald intervals."""
        reach = critical_value(level, self.df) * self.errors
        with np.errstate(all="ignore"):
            statistic = self.values / self.errors
        numbers = (self.values, self.errors, statistic, two_sided(statistic, self.df))
        return labelled_frame(self.keys, (*numbers, self.values - reach, self.values + reach), copy=True)


def labelled_frame(keys: Mapping[str, Any], numbers: Sequence[Array], copy: bool) -> pd.DataFrame:
    """The key columns, and then the STATISTICS. A variable may itself be called "estimate"."""
    named = {f"{name}_" if name in STATISTICS else name: values for name, values in keys.items()}
    return pd.DataFrame(named | dict(zip(STATISTICS, numbers)), copy=copy)


def transformed(frame: pd.DataFrame, link: Link) -> pd.DataFrame:
    """Estimates on a link's scale, as means: odds ratios from log odds. The tests stay as they were."""
    with np.errstate(all="ignore"):
        values = frame["estimate"].to_numpy()
        limits = link.inverse(frame[["conf_low", "conf_high"]].to_numpy())
        errors = np.abs(link.slope(values)) * frame["std_error"].to_numpy()
        return frame.assign(
            estimate=link.inverse(values), std_error=errors, conf_low=limits[:, 0], conf_high=limits[:, 1]
        )

"""The reference distributions of tests and intervals: z and χ², or t and F on finite degrees of freedom."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from glmfit.arrays import Array

DEFAULT_LEVEL = 0.95
TESTS = {"lr": "likelihood-ratio", "wald": "Wald", "score": "score"}


def critical_value(level: float, df: Any = np.inf) -> Any:
    """For one number of degrees of freedom, or an array of them."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level={level!r:.40} must lie between 0 and 1, such as 0.95.")
    tail = (1 - level) / 2
    return -special.ndtri(tail) if np.isinf(df).all() else -special.stdtrit(df, tail)


def two_sided(statistic: Array, df: Any = np.inf) -> Array:
    return 2 * (special.ndtr(-np.abs(statistic)) if np.isinf(df).all() else special.stdtr(df, -np.abs(statistic)))


class Test(NamedTuple):
    """On the scale of χ². With finite `df_resid`, `chi2 / df` follows F."""

    chi2: float
    df: int
    df_resid: float = np.inf


def test_frame(keys: dict[str, Any], tests: Sequence[Test]) -> pd.DataFrame:
    chi2, df, df_resid = np.array(tests, dtype=float).reshape(-1, 3).T
    columns = {"statistic": np.where(df > 0, chi2, np.nan), "df": df.astype(int)}
    if np.isinf(df_resid).all():
        return pd.DataFrame(keys | columns | {"p_value": special.chdtrc(df, columns["statistic"])})
    columns["statistic"] /= np.maximum(df, 1)
    return pd.DataFrame(
        keys | columns | {"p_value": special.fdtrc(df, df_resid, columns["statistic"]), "df_resid": df_resid}
    )

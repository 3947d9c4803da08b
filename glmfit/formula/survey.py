"""Survey: how a sample was drawn, as the user declares it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, get_args

import numpy as np

from glmfit.errors import choose
from glmfit.typing import PerRow, ReplicateMethod


@dataclass(frozen=True, eq=False, repr=False)
class Survey:
    """A survey's design, for `survey=`: strata and sampling units, or replicate weights.

    It holds no data, so one design serves every model of the survey. Pass the whole sample as the data, and choose a
    domain with `subset=`. A part with a value for each row takes a column's name, a Series or an array.

    Args:
        weights: Each row's sampling weight. A row with 0 is not fitted, but stays in the design.
        strata: Each row's stratum; by default there is one. Beside jackknife replicates, it gives their scales.
        psu: Each row's primary sampling unit, numbered within its stratum. By default each row is one.
        fpc: How many units each row's stratum has in the population, or the fraction of them that was sampled.
            By default there is no finite-population correction.
        replicates: The names of the columns of replicate weights; by default none, and errors are linearised.
        method: How the replicates were made: `"jackknife"`, `"brr"`, `"bootstrap"` or `"sdr"` (successive
            differences). It has no default, and `replicates` needs it.
        fay: Fay's coefficient for `"brr"`: the share of its weight that a unit left out keeps. By default 0.
        scale: What multiplies the replicates' squared deviations: one number, or one for each. By default the
            method's own.
        df: The degrees of freedom; by default units less strata, or replicates less one.

    Example:
        >>> design = glmfit.Survey(weights="weight", strata="stratum", psu="psu")
        >>> nhanes = glmfit.datasets.load("nhanes2")
        >>> fit = glmfit.logit("highbp ~ zinc + race", nhanes, survey=design, subset=nhanes.diabetes == 0)
        >>> fit.anova().to_frame()["df_resid"].tolist()
        [31.0, 30.0]
    """

    weights: PerRow
    strata: PerRow | None = None
    psu: PerRow | None = None
    fpc: PerRow | None = None
    _: KW_ONLY
    replicates: Sequence[str] | None = None
    method: ReplicateMethod | None = None
    fay: float | None = None
    scale: float | Sequence[float] | None = None
    df: float | None = None

    def __post_init__(self) -> None:
        if self.weights is None:
            raise ValueError("A Survey needs weights=. For rows that were equally likely, give weights=1.")
        for name in ("strata", "psu", "fpc"):
            value = getattr(self, name)
            if isinstance(value, list | tuple) and len(value) <= 3 and all(isinstance(part, str) for part in value):
                raise ValueError(f"{name}= takes one column, but got {value!r}. Of several stages, give the first.")
        if self.df is not None and not (isinstance(self.df, Real) and 1 <= self.df < math.inf):
            raise ValueError(f"df={self.df!r} must be a number, 1 or more.")
        if self.replicates is not None:
            self._check_replicates()
        elif given := [name for name in ("method", "fay", "scale") if getattr(self, name) is not None]:
            raise ValueError(f"{given[0]}= belongs to replicate weights. Name their columns with replicates=.")

    def _check_replicates(self) -> None:
        names: Any = self.replicates
        names = tuple(names) if np.iterable(names) and not isinstance(names, str) else ()
        if len(names) < 2 or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
            raise ValueError(
                "replicates= takes the names of two or more columns, each once, such as "
                "[f'rep{j}' for j in range(1, 81)]."
            )
        if hasattr(self.replicates, "columns"):
            raise ValueError("replicates= takes the names of columns of the data. Pass this frame's .columns.")
        object.__setattr__(self, "replicates", names)
        choose("method", self.method, get_args(ReplicateMethod))
        for name in ("psu", "fpc"):
            if getattr(self, name) is not None:
                raise ValueError(f"Replicate weights hold the whole design, so leave out {name}=, or replicates=.")
        if self.strata is not None and (self.method != "jackknife" or self.scale is not None):
            raise ValueError("Beside replicates, strata= only gives a jackknife its scales. Leave it out.")
        if self.fay is not None:
            if self.method != "brr" or self.scale is not None:
                raise ValueError("fay= gives method='brr' its scale. With another method or scale=, leave it out.")
            if not (isinstance(self.fay, Real) and 0 <= self.fay < 1):
                raise ValueError(f"fay={self.fay!r} must be 0 or more, and below 1.")
        if self.scale is not None:
            scales = np.asarray(self.scale)
            is_sized = scales.dtype.kind in "iuf" and scales.shape in ((), (len(names),))
            if not (is_sized and (np.isfinite(scales) & (scales >= 0)).all() and scales.any()):
                raise ValueError(f"scale= must be a number above 0, or one for each of the {len(names)} replicates.")

    def __repr__(self) -> str:
        def shown(value: Any) -> str:
            return repr(value) if isinstance(value, str | Real) else f"<{len(value)} values>"

        parts = (f"{name}={shown(value)}" for name, value in vars(self).items() if value is not None)
        return f"Survey({', '.join(parts)})"

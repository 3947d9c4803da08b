"""The functions that a formula can call, and how a name in it finds its meaning."""

import builtins
import copy
import math
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import patsy

from glmfit.errors import FormulaError, suggestion, user_frame
from glmfit.formula.frames import Frame
from glmfit.formula.transforms import TRANSFORMS, Memorizing

CONTRASTS = {name: getattr(patsy, name) for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly", "ContrastMatrix")}


@dataclass(frozen=True, eq=False)
class Categorical:
    """What `C(data, contrast, levels, min_count=, missing=)` gives: the data, marked as a factor."""

    data: Any
    contrast: Any = None
    levels: Any = None
    _: KW_ONLY
    #: Levels with fewer rows than this, and new ones, share one level.
    min_count: int | None = None
    #: The level that missing values become.
    missing: str | None = None

    def __post_init__(self) -> None:
        count = self.min_count
        if count is not None and (isinstance(count, bool) or not isinstance(count, Integral) or count < 1):
            raise FormulaError(f"min_count={count!r} in C() is a number of rows: a whole number, 1 or more.")
        if self.levels is not None and not np.iterable(self.levels):
            raise FormulaError(f"levels={self.levels!r} in C() must list the levels, as in C(x, levels=['a', 'b']).")
        if self.missing is not None and not (
            isinstance(self.missing, str) and self.missing == self.missing.strip() != ""
        ):
            raise FormulaError(
                f"missing={self.missing!r} in C() must be the name of the level for missing values, as in "
                "C(x, missing='unknown')."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        marked = partial(Categorical, min_count=self.min_count, missing=self.missing)
        return marked, (self.data, picklable(self.contrast), self.levels)


#: What C() can be told, besides its data.
CODING_OPTIONS = ("contrast", "levels", "min_count", "missing")


@dataclass(frozen=True)
class _PickledContrast:
    """Is unpickled, or deep-copied, as the contrast itself."""

    contrast: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _new_contrast, (type(self.contrast), vars(self.contrast))


def _new_contrast(kind: type, attributes: dict[str, Any]) -> Any:
    contrast: Any = object.__new__(kind)
    vars(contrast).update(attributes)
    return contrast


def picklable(value: Any) -> Any:
    """What to pickle in the value's place. patsy's contrasts refuse pickling and copying, which Dask needs."""
    return _PickledContrast(value) if isinstance(value, tuple(CONTRASTS.values())) else value


def identity(values: Any) -> Any:
    return values


FUNCTIONS: dict[str, Any] = {
    "C": Categorical,
    "I": identity,
    "np": np,
    "pd": pd,
    **TRANSFORMS,
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    **CONTRASTS,
}

_R_SPELLINGS = {
    "factor": "C(x)",
    "as.factor": "C(x)",
    "relevel": "C(x, Treatment('reference'))",
    "s": "cr(x, df=4, constraints='center')",
    "ifelse": "np.where(condition, a, b)",
    "cut": "pd.cut(x, [edges])",
    "c": "a list, [a, b]",
    "strata": "glmfit.conditional_logit(..., strata=)",
}


def caller_scope() -> Mapping[str, Any]:
    """The names visible where the user called glmfit. They are looked up only if the formula needs one."""
    frame = user_frame()[0]
    return ChainMap(frame.f_locals, frame.f_globals)


def capture(name: str, is_called: bool, scope: Mapping[str, Any], frame: Frame) -> dict[str, Any]:
    """What must be remembered so that a name, which is no column, keeps its meaning: nothing for our own."""
    if name in scope and not (name in FUNCTIONS and _gives_way(name, scope[name])):
        value = scope[name]
        if hasattr(value, "__patsy_stateful_transform__"):
            return {name: Memorizing(value.__patsy_stateful_transform__)}
        shape = getattr(value, "shape", None)
        if isinstance(value, pd.DataFrame) or (isinstance(shape, tuple) and shape[:1] == (frame.size,)):
            raise frame.no_column(name, f" Your variable {name} cannot stand in for one: add its values to the data.")
        return {name: copy.deepcopy(value) if isinstance(value, list | dict | set | np.ndarray | pd.Series) else value}
    if name in FUNCTIONS or (hasattr(builtins, name) and (is_called or isinstance(getattr(builtins, name), type))):
        return {}
    if not is_called:
        raise frame.no_column(name)
    hint = f" Write {_R_SPELLINGS[name]}." if name in _R_SPELLINGS else suggestion(name, FUNCTIONS)
    raise FormulaError(f"The formula calls {name}(), which is not defined where glmfit was called.{hint}")


def _gives_way(name: str, value: Any) -> bool:
    """Whether the caller's value of one of our names is a twin of ours, or plainly not meant (C = 1.0, a logger)."""
    twins = (FUNCTIONS[name], getattr(patsy, name, None), getattr(math, name, None))
    return any(value is twin for twin in twins) or not callable(value)

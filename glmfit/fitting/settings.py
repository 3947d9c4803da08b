"""FitSettings: how a maximum is to be found."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

#: Set while imputations are fitted of which one is separated. `firth="auto"` then falls back in all of them.
always_fall_back = ContextVar("always_fall_back", default=False)


@dataclass(frozen=True, eq=False)
class FitSettings:
    #: "auto" for Firth's method under separation only.
    firth: bool | str = "auto"
    solver: str = "irls"
    #: Coefficients in order or by name, or an earlier fit.
    start: Any = None
    max_iter: int | None = None
    tol: float | None = None
    #: Whether it is one of many fits that are averaged. Firth's method then stops searching once its starts agree.
    is_resample: bool = False

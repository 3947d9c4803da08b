"""Objective: coefficients → value, score and curvature. It is all that a solver sees."""

from dataclasses import dataclass
from typing import Protocol

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky


@dataclass(frozen=True, eq=False, slots=True)
class Point:
    coef: Array
    #: To be maximised; −inf where b is not feasible.
    value: float
    score: Array
    #: Minus the second derivative, or a positive-definite approximation to it. None unless it was asked for.
    curvature: Array | None = None
    #: The factor of the Fisher information, where that is not the curvature.
    information: Cholesky | None = None


class Objective(Protocol):
    @property
    def scale(self) -> float:
        """The size of the problem in units of the value. Tolerances are relative to it."""

    @property
    def curvature_cost(self) -> float:
        """How many evaluations without the curvature cost as much as forming it. 0 on small data."""

    @property
    def is_exact(self) -> bool:
        """Whether the curvature is the true second derivative."""

    def __call__(self, coef: Array, curvature: bool) -> Point: ...

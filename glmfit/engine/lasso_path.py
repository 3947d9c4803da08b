"""The elastic net along falling penalties: proximal Newton steps from a warm start, on screened columns.

It maximises the mean log-likelihood less α Σ (l1 s|b| + ½ l2 s²b²), where s is a column's standard deviation.
That is the penalty on standardised columns, with no need to make them.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.engine.lasso_loss import MeanLikelihood
from glmfit.engine.lasso_step import MARGIN, Explicit, Implicit, lasso_step

TOLERANCE = 1e-14
MAX_ITER = 100
# With no more columns than this, screening costs more than it saves.
_FEW = 32
# With a ridge, the curvature is not formed for more coefficients than this; or this, if they far outnumber the rows.
_MOST_EXPLICIT, _MOST_EXPLICIT_WIDE = 2_000, 500


@dataclass(frozen=True, eq=False)
class Optimum:
    #: (K, p), with exact zeros.
    coefficients: Array
    #: The mean deviance.
    deviance: float
    converged: bool


class Path:
    """Starts at the model without predictors. Each call of `solve` goes on from the one before."""

    def __init__(self, likelihood: MeanLikelihood, intercepts: Array | None, l1: float, l2: float, max_iter: int):
        """`intercepts` are a guess at the coefficients of column 0, or None if that is not an intercept."""
        self.likelihood, self.l1, self.l2, self.max_iter = likelihood, l1, l2, max_iter
        self.spreads = likelihood.spreads()
        self.free = np.arange(likelihood.width) < (intercepts is not None)
        self.spreads[self.free] = 0
        self.varies = self.spreads > 0
        self.alpha = math.inf
        start = np.zeros((likelihood.response.predictors, likelihood.width))
        if intercepts is not None:
            start[:, 0] = intercepts
        self._work_on(self.free, start)
        # The kernel leaves out the saturated model's log-likelihood.
        self.null_deviance = likelihood.deviance(start)
        self.saturated = self.at.value + self.null_deviance / 2
        self.null_deviance = self._maximise(0.0, 1e-20).deviance
        self.strengths = self._strengths()
        #: The least α × l1 at which every coefficient is 0.
        self.largest = float(self.strengths.max())

    def solve(self, alpha: float, tol: float) -> Optimum:
        """The optimum at a penalty below the last. `tol` bounds the Newton decrement, as a share of the deviance."""
        bound = alpha * self.l1
        # The strong rule: a score seldom moves faster than the penalty does.
        wanted = self._screened(2 * bound - min(self.alpha * self.l1, max(self.largest, bound)))
        if (wanted & ~self.working).any() or len(self.columns) > 2 * np.count_nonzero(wanted) + _FEW:
            self._work_on(wanted, self._widened(self.point))
        self.alpha = alpha
        while True:
            optimum = self._maximise(alpha, tol)
            self.strengths = self._strengths()
            # The rule can err, so the columns that it left out are checked.
            if not (optimum.converged and (self.strengths[~self.working] > MARGIN * bound).any()):
                return optimum
            self._work_on(self.working | self._screened(bound, self.working), optimum.coefficients)

    def _strengths(self) -> Array:
        """Each standardised column's largest score."""
        score = self._widened(self.at.score) if self.narrow is self.likelihood else self.likelihood.score(self.at)
        return np.abs(score).max(axis=0) / np.where(self.varies, self.spreads, np.inf)

    def _screened(self, bound: float, held: Array | None = None) -> Array:
        """The columns held (by default, those in the model), and the strongest of any that pass the bound."""
        if len(self.varies) <= _FEW or not self.l1:
            return self.varies | self.free
        wanted = self._widened(self.point).any(axis=0) | self.free if held is None else held.copy()
        passing = np.flatnonzero((self.strengths >= bound) & self.varies & ~wanted)
        room = max(_FEW, np.count_nonzero(wanted) // (1 if self.l2 else 2))
        wanted[passing[np.argsort(-self.strengths[passing], kind="stable")[:room]]] = True
        return wanted

    def _work_on(self, working: Array, coefficients: Array) -> None:
        self.working, self.columns = working, np.flatnonzero(working)
        self.narrow = self.likelihood.on_columns(self.columns)
        self.point = coefficients[:, self.columns].ravel()
        self.scales = np.tile(self.spreads[self.columns], len(coefficients))
        most = _MOST_EXPLICIT_WIDE if len(self.columns) > 2 * self.likelihood.rows else _MOST_EXPLICIT
        self.is_explicit = not self.l2 or len(self.point) <= most
        self.at = self.narrow(self.point, self.is_explicit)
        self.matrix = self.at.curvature

    def _widened(self, values: Array) -> Array:
        wide = np.zeros((self.likelihood.response.predictors, self.likelihood.width))
        wide[:, self.columns] = values.reshape(len(wide), -1)
        return wide

    def _curvature(self, ridge: Array) -> Explicit | Implicit:
        if self.matrix is not None:
            return Explicit(self.matrix, ridge)
        product = partial(self.narrow.curvature_times, self.at)
        return Implicit(product, ridge, np.where(self.scales > 0, self.scales**2, 1.0))

    def _maximise(self, alpha: float, tol: float) -> Optimum:
        """Over the working columns. The last, negligible step is in the result, but is not evaluated."""
        lasso, ridge = alpha * self.l1 * self.scales, alpha * self.l2 * self.scales**2

        def penalty(point: Array) -> float:
            return float(lasso @ np.abs(point) + (ridge * point) @ point / 2)

        previous = math.inf
        for iteration in range(self.max_iter + 1):
            point, at, curvature = self.point, self.at, self._curvature(ridge)
            target, reached = lasso_step(curvature, point, at.score - ridge * point, lasso)
            step, value = target - point, at.value - penalty(point)
            decrement = float(step @ curvature.times(step))
            scale = max(self.saturated - value, 1e-4 * self.null_deviance)
            if reached and decrement <= tol * scale:
                return Optimum(self._widened(target), self._deviance(at.value + at.score @ step), True)
            if iteration == self.max_iter:
                break
            # After a short step the curvature has hardly changed, unless slow progress says otherwise.
            refresh = self.is_explicit and not self.likelihood.response.is_quadratic
            refresh = refresh and (decrement > 1e-5 * scale or decrement > 1e-2 * previous)
            rounding = 1e-13 * (abs(at.value) + scale)
            for size in (0.5**halvings for halvings in range(60)):
                trial = self.narrow(moved := target if size == 1 else point + size * step, refresh)
                if trial.value - penalty(moved) >= value + 1e-4 * size * decrement - rounding:
                    break
            else:
                break
            self.point, self.at, previous = moved, trial, decrement
            self.matrix = trial.curvature if refresh else self.matrix
        return Optimum(self._widened(self.point), self._deviance(self.at.value), False)

    def _deviance(self, value: float) -> float:
        return max(2 * float(self.saturated - value), 0.0)

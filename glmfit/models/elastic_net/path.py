"""The elastic net along falling penalties: proximal Newton steps from a warm start, on screened columns.

It maximises the mean log-likelihood less α Σ (l1 s|b| + ½ l2 s²b²), where s is a column's standard deviation.
That is the penalty on standardised columns, with no need to make them. An unpenalised column has s = 0, and without
standardising the others have s = 1.
"""

import math
from collections import deque
from dataclasses import dataclass
from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.sparse import is_sparse
from glmfit.models.elastic_net.conjugate import MatrixFreeCurvature, Preconditioner, conjugate_step
from glmfit.models.elastic_net.loss import Evaluation, MeanLikelihood
from glmfit.models.elastic_net.step import MARGIN, DenseCurvature, Step, lasso_step
from glmfit.solvers.newton import MOST_HALVINGS, SUFFICIENT_GAIN, VALUE_ROUNDING

# For the Newton decrement, as a share of the deviance. It is just above the deviance's own rounding.
_TOLERANCE = 1e-14
# With many coefficients, conjugate gradients pay for every digit. The last step is taken too, so this gives six or so.
_WIDE_TOLERANCE = 1e-10
#: For each penalty. From a warm start, a few are enough.
MAX_ITER = 100
# The largest penalty is read from the null model's scores, so that model is fitted to the last digit.
_NULL_TOLERANCE = 1e-20
# A nearly perfect fit has almost no deviance, so tolerances are relative to at least this share of the null deviance.
_LEAST_SCALE = 1e-4
# A step that leaves more than this share of the decrement shows that the kept curvature is out of date.
_SLOW_RATE = 1e-2
# A curvature is kept while the squared distance from its point is below this share of the deviance.
_STALE = 1e-3
# A preconditioner need not be close, so it is kept after a step of up to this share.
_STALE_PRECONDITIONER = 0.1
# With no more columns than this, screening costs more than it saves.
_FEW_COLUMNS = 64
# Without a formed curvature further columns cost little, so at least this many may enter at a time.
_LEAST_ROOM = 1_000
# Beyond this many coefficients, conjugate gradients cost less than to form the curvature and factor it. It is dearer to
# form for several classes, and far dearer, beside a product with it, for a sparse matrix.
_MOST_FORMED, _MOST_FORMED_CLASSES, _MOST_FORMED_SPARSE = 500, 250, 16
# Where they run out of moves, the columns are too correlated for them, and it is formed after all, up to this size.
_MOST_FORMED_AT_NEED = 2_500
# The moves that they may make in one step: with that to fall back on, and without.
_MOST_MOVES, _MOST_MOVES_ALONE = 250, 2_000
# They cut the squared residual to at most the first share, and nearer the maximum to as little as the second.
_LOOSEST, _TIGHTEST = 0.05, 1e-4
# A residual this far within the tolerance needs no more moves.
_WELL_WITHIN = 1e-2


@dataclass(frozen=True, eq=False)
class Penalty:
    l1: float
    l2: float
    #: Which columns it leaves alone.
    free: Array
    standardises: bool


@dataclass(frozen=True, eq=False)
class Optimum:
    #: (K, p), with exact zeros.
    coefficients: Array
    #: The mean deviance.
    deviance: float
    converged: bool


def _most_formed(likelihood: MeanLikelihood) -> int:
    """For how many coefficients the curvature is worth forming."""
    if is_sparse(likelihood.blocks[0].design):
        return _MOST_FORMED_SPARSE
    if likelihood.response.predictors > 1:
        return _MOST_FORMED_CLASSES
    # With many rows, its factor is cheap beside a pass over them.
    return min(max(likelihood.rows // 2, _MOST_FORMED), _MOST_FORMED_AT_NEED)


class Path:
    """Starts at the model without predictors. Each call of `solve` goes on from the one before."""

    def __init__(self, likelihood: MeanLikelihood, intercepts: Array | None, penalty: Penalty, max_iter: int) -> None:
        """`intercepts` are a guess at the coefficients of column 0, or None if that is not an intercept."""
        self.likelihood, self.l1, self.l2, self.max_iter = likelihood, penalty.l1, penalty.l2, max_iter
        self.has_intercept, self.spreads = intercepts is not None, likelihood.spreads()
        # Beside an intercept, a constant column is held at 0 whether it is penalised or not.
        self.free = penalty.free & ((self.spreads > 0) if self.has_intercept else likelihood.moments()[1] > 0)
        self.free[0] |= self.has_intercept
        self.varies = (self.spreads > 0) & ~penalty.free
        #: What the penalty multiplies each coefficient by.
        self.penalty_scales = np.where(self.varies, self.spreads if penalty.standardises else 1.0, 0.0)
        self.most_formed = _most_formed(likelihood)
        self.alpha = math.inf
        #: The last few penalties and their optima, from which the next is extrapolated.
        self.recent: deque[tuple[float, Array]] = deque(maxlen=3)
        start = np.zeros((likelihood.response.predictors, likelihood.width))
        if intercepts is not None:
            start[:, 0] = intercepts
        self._work_on(np.arange(likelihood.width) < self.has_intercept, start)
        # The kernel leaves out the saturated model's log-likelihood.
        self.null_deviance = float(self.on_working.deviances(start[None, :, self.columns])[0])
        self.saturated = self.at.value + self.null_deviance / 2
        self.null_deviance = self._maximise(0.0, _NULL_TOLERANCE).deviance
        if (self.free & ~self.working).any():
            self._work_on(self.free, self._widened(self.point))
            self._maximise(0.0, _NULL_TOLERANCE)
        #: The deviance before any penalised column enters.
        self.first_deviance = self._deviance(self.at.value)
        self.screens = bool(self.l1) and len(self.varies) > _FEW_COLUMNS
        if not self.screens:
            self._work_on(self.varies | self.free, self._widened(self.point))
        self.score_sizes = self._score_sizes()
        #: The least α × l1 at which every penalised coefficient is 0.
        self.largest = float(self.score_sizes.max())

    def solve(self, alpha: float, tol: float | None) -> Optimum:
        """The optimum at a penalty below the last. `tol` bounds the Newton decrement, as a share of the deviance."""
        optimum = self._solve_screened(alpha, tol) if self.screens else self._maximise(alpha, tol)
        self.alpha = alpha
        self.recent.append((alpha, optimum.coefficients))
        return optimum

    def _solve_screened(self, alpha: float, tol: float | None) -> Optimum:
        bound = alpha * self.l1
        # The sequential strong rule (Tibshirani et al. 2012): a score seldom moves faster than the penalty does.
        candidates = self._screened(2 * bound - min(self.alpha * self.l1, max(self.largest, bound)))
        if (candidates & ~self.working).any() or len(self.columns) > 2 * np.count_nonzero(candidates) + _FEW_COLUMNS:
            self._work_on(candidates, self._widened(self.point))
        while True:
            optimum = self._maximise(alpha, tol)
            self.score_sizes = self._score_sizes()
            # The rule can err, so the KKT conditions are checked in the columns that it left out.
            if not (optimum.converged and (self.score_sizes[~self.working] > MARGIN * bound).any()):
                return optimum
            self._work_on(self.working | self._screened(bound, self.working), optimum.coefficients)

    def _score_sizes(self) -> Array:
        """Each standardised column's largest score."""
        score = self.likelihood.score(self.at) if self.screens else self._widened(self.at.score)
        return np.abs(score).max(axis=0) / np.where(self.varies, self.penalty_scales, np.inf)

    def _screened(self, bound: float, held: Array | None = None) -> Array:
        """The columns held (by default, those in the model), and the best of any whose scores pass the bound."""
        candidates = self._widened(self.point).any(axis=0) | self.free if held is None else held.copy()
        passing = np.flatnonzero((self.score_sizes >= bound) & self.varies & ~candidates)
        room = max(_FEW_COLUMNS // 2, np.count_nonzero(candidates) // (1 if self.l2 else 2))
        if self.curvature is None:
            room = max(_LEAST_ROOM, np.count_nonzero(candidates))
        candidates[passing[np.argsort(-self.score_sizes[passing], kind="stable")[:room]]] = True
        return candidates

    def _work_on(self, working: Array, coefficients: Array) -> None:
        """Take these columns as the working set, with all others at 0."""
        self.working, self.columns = working, np.flatnonzero(working)
        self.on_working = self.likelihood.on_columns(self.columns)
        #: The working columns' coefficients, class by class.
        self.point = coefficients[:, self.columns].ravel()
        self.scales = np.tile(self.penalty_scales[self.columns], len(coefficients))
        self.at = self.on_working(self.point, len(self.point) <= self.most_formed or not self.scales.any())
        #: The curvature as it was last formed, and where; None where conjugate gradients take its place.
        self.curvature, self.formed_at = self.at.curvature, self.point

    def _widened(self, values: Array) -> Array:
        """From the working columns to (K, p)."""
        wide = np.zeros((self.likelihood.response.predictors, self.likelihood.width))
        wide[:, self.columns] = values.reshape(len(wide), -1)
        return wide

    def _proximal_step(
        self, preconditioner: Preconditioner | None, lasso: Array, ridge: Array, last_gain: float, threshold: float
    ) -> Step:
        """`last_gain` is the last decrement as a share of the deviance, and `threshold` the decrement that will do."""
        score = self.at.score - ridge * self.point
        if self.curvature is None and preconditioner is not None:
            can_form = len(score) <= _MOST_FORMED_AT_NEED
            product = partial(self.on_working.curvature_times, self.at)
            implicit = MatrixFreeCurvature(product, ridge, preconditioner)
            accuracy, most = min(max(last_gain, _TIGHTEST), _LOOSEST), _MOST_MOVES if can_form else _MOST_MOVES_ALONE
            step = conjugate_step(implicit, self.point, score, lasso, accuracy, _WELL_WITHIN * threshold, most)
            if step.reached or not can_form:
                return step
            self.most_formed = _MOST_FORMED_AT_NEED
            self._move(self.point, self.on_working(self.point, True))
        assert self.curvature is not None
        return lasso_step(DenseCurvature(self.curvature, ridge), self.point, score, lasso)

    def _extrapolated(self, alpha: float) -> Array | None:
        """The parabola through the last three optima, at the next penalty. It changes no sign."""
        if len(self.recent) < 3 or self.likelihood.response.is_quadratic:
            return None
        (a, first), (b, second), (c, last) = self.recent
        if not a > b > c > alpha:
            return None
        early = (alpha - b) * (alpha - c) / ((a - b) * (a - c))
        middle = (alpha - a) * (alpha - c) / ((b - a) * (b - c))
        guess = early * first + middle * second + (1 - early - middle) * last
        return np.where(guess * last > 0, guess, 0.0).take(self.columns, axis=1).ravel()

    def _evaluate(self, point: Array, scale: float, stalls: bool = False) -> Evaluation:
        """The curvature is formed anew only far from where it last was, or when progress is slow."""
        if self.curvature is None or self.likelihood.response.is_quadratic:
            return self.on_working(point, False)
        moved = point - self.formed_at
        return self.on_working(point, stalls or moved @ self.curvature @ moved > _STALE * scale)

    def _move(self, point: Array, at: Evaluation) -> None:
        self.point, self.at = point, at
        if at.curvature is not None:
            self.curvature, self.formed_at = at.curvature, point

    def _maximise(self, alpha: float, tol: float | None) -> Optimum:
        """Over the working columns. The last, negligible step is in the result, but is not evaluated."""
        lasso, ridge = alpha * self.l1 * self.scales, alpha * self.l2 * self.scales**2

        def penalised(point: Array, at: Evaluation) -> float:
            return at.value - float(lasso @ np.abs(point) + ((ridge * point) @ point / 2 if self.l2 else 0))

        value, previous = penalised(self.point, self.at), math.inf
        tol = tol or (_WIDE_TOLERANCE if self.curvature is None and len(lasso) > _MOST_FORMED else _TOLERANCE)
        preconditioner = None
        if (guess := self._extrapolated(alpha)) is not None:
            trial = self._evaluate(guess, self.saturated - value)
            if (better := penalised(guess, trial)) > value:
                self._move(guess, trial)
                value = better
        for iteration in range(self.max_iter + 1):
            scale = max(self.saturated - value, _LEAST_SCALE * self.null_deviance)
            if self.curvature is None and (preconditioner is None or previous > _STALE_PRECONDITIONER * scale):
                preconditioner = self.on_working.preconditioner(self.at, self.has_intercept)
            target, decrement, reached = self._proximal_step(
                preconditioner, lasso, ridge, previous / scale, tol * scale
            )
            point, at, step = self.point, self.at, target - self.point
            if reached and decrement <= tol * scale:
                return Optimum(self._widened(target), self._deviance(at.value + at.score @ step), True)
            if iteration == self.max_iter:
                break
            rounding = VALUE_ROUNDING * (abs(at.value) + scale)
            for halvings in range(MOST_HALVINGS):
                size = 0.5**halvings
                moved = target if size == 1 else point + size * step
                trial = self._evaluate(moved, scale, decrement > _SLOW_RATE * previous)
                if (better := penalised(moved, trial)) >= value + SUFFICIENT_GAIN * size * decrement - rounding:
                    break
            else:
                break
            self._move(moved, trial)
            value, previous = better, decrement
        return Optimum(self._widened(self.point), self._deviance(self.at.value), False)

    def _deviance(self, value: float) -> float:
        return max(2 * float(self.saturated - value), 0.0)

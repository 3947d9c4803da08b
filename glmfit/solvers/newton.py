"""Newton's method with step control. It sees an Objective, and never a row.

On small data every iteration forms the curvature, which is IRLS. On large data that costs several passes, so the
last factor is kept and corrected by secant (L-BFGS) updates for as long as that is the cheaper way to finish.
Convergence is always confirmed with the curvature at the final point.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glmfit.arrays import TINY, Array
from glmfit.design.cholesky import ILL_CONDITIONED, Cholesky, stiffened
from glmfit.objectives.objective import Objective, Point
from glmfit.progress import progress

#: For the Newton decrement over the objective's scale: a gain this small is lost in the rounding of the value.
TOLERANCE = 1e-16
#: Rounding can keep the decrement above the tolerance. One that has stopped falling is accepted up to this size.
NOISE_FLOOR = 1e-11
#: Ordinary fits take about ten. The rest is for inexact curvatures, which converge only linearly.
MAX_ITER = 200
#: The curvature's cost where a pass is mostly reading files. Every iteration then forms it.
ALMOST_FREE = 1e-6
#: Armijo's rule, with its usual constant: a step must gain this share of what the slope at its start promises.
SUFFICIENT_GAIN = 1e-4
#: A step that has been halved this often is below the rounding of the coefficients.
MOST_HALVINGS = 60
#: The relative rounding error of a log-likelihood that is summed over many rows.
VALUE_ROUNDING = 1e-13

# A curvature that costs less than this share of a pass is formed at every iteration.
_CHEAP = 1e-3
# The decrement has stopped falling once this many iterations in a row have failed to halve it.
_STALLED_AFTER = 5
# Under separation each step cuts the decrement only by a factor e, to 0.37. Near a finite maximum it falls far faster.
_SLOW_RATE = 0.2
# A decrement below this share of the threshold needs no further step.
_NEGLIGIBLE = 1e-3
# Below this decrement, as a share of the scale, the curvature changes little from one step to the next.
_NEAR = 1e-3
# The memory of L-BFGS. Older secant pairs describe the curvature at points too far away.
_MOST_PAIRS = 20
# A curvature that is nearly right has finished a fit before there are this many.
_MANY_PAIRS = 5
# A secant pair must show this share of the expected curvature along its step, or the update would be near singular.
_LEAST_CURVATURE = 0.01
# An old curvature that cannot even halve the decrement is replaced. From a new one, about so many passes finish a fit.
_POOR_RATE, _PASSES_TO_FINISH = 0.5, 7
# A difference of values is not trusted below these shares of the scale and of the value. The rounding can be that
# large where the value holds the log-determinant of an ill-conditioned matrix.
_FAINT_OF_SCALE, _FAINT_OF_VALUE = 1e-6, 1e-10
# The first trial step may promise at most this many times the size of the value.
_LARGEST_PROMISE = 100
# The usual safeguard of an interpolating line search: each trial is between these shares of the one before.
_SHORTEST_SHRINK, _LONGEST_SHRINK = 0.1, 0.5
# A step that is still infeasible after this many tries is far too long, and is cut faster.
_GENTLE_TRIES = 5
# A step that leaves this share of its slope went under a third of the way to the top. It may grow a millionfold.
_SLOPE_LEFT, _MOST_DOUBLINGS = 0.7, 20


class Iteration(NamedTuple):
    value: float
    #: score' H⁻¹ score: twice the gain that a full step promises.
    decrement: float
    #: The share of the previous step that was taken to get here.
    step_size: float
    #: Passes over the data so far.
    evaluations: int
    formed_curvature: bool


@dataclass(frozen=True, eq=False)
class Solution:
    #: The last point evaluated.
    point: Point
    #: The factor of its curvature, or of an earlier one if none was asked for.
    factor: Cholesky
    #: The maximum: that point plus the last, negligible step.
    coef: Array
    value: float
    converged: bool
    history: tuple[Iteration, ...]
    #: Whether it stopped because progress was slow, as it is under separation.
    crawling: bool = False

    @property
    def information(self) -> Cholesky:
        return self.point.information or self.factor


class Metric:
    """Turns a score into a step: H⁻¹ within the free directions, corrected by the two-loop recursion of L-BFGS.

    Each secant pair is a move of the coefficients and the fall of the score along it (Nocedal and Wright 2006, §7.2).
    """

    def __init__(self, factor: Cholesky, held: Array | None, pairs: list[tuple[Array, Array]], rough: bool) -> None:
        self.factor, self.pairs, self.rough = factor, pairs, rough
        self.fixed = None if held is None else orthonormal(factor.whiten(held.T))

    def _solve(self, score: Array) -> Array:
        if self.fixed is None:
            return self.factor.solve(score)
        white = self.factor.whiten(score)
        return self.factor.unwhiten(white - self.fixed @ (white @ self.fixed))

    def step(self, score: Array) -> Array:
        shares = []
        for moved, fell in reversed(self.pairs):
            shares.append(moved @ score / (moved @ fell))
            score = score - shares[-1] * fell
        step = self._solve(score)
        if self.rough and self.pairs:
            moved, fell = self.pairs[-1]
            step *= moved @ fell / (fell @ self._solve(fell))
        for (moved, fell), share in zip(self.pairs, reversed(shares)):
            step += (share - fell @ step / (moved @ fell)) * moved
        return step


def orthonormal(columns: Array) -> Array:
    return columns / np.sqrt(columns.T @ columns) if columns.shape[1] == 1 else np.linalg.qr(columns)[0]


def newton(
    objective: Objective,
    start: Array,
    *,
    tol: float = TOLERANCE,
    floor: float = NOISE_FLOOR,
    max_iter: int = MAX_ITER,
    guess: Cholesky | None = None,
    rough: bool = False,
    held: Array | None = None,
    patience: int | None = None,
    final_curvature: bool = True,
) -> Solution:
    """Maximise until the Newton decrement is at most `tol` times the objective's scale, or stalls below `floor`.

    `guess` stands in for the first curvature, and is `rough` if its overall size is unknown. `held @ b` stays as
    it starts. After `patience` slow iterations in a row it stops, so that the caller can look for separation.
    """
    threshold, cost = tol * objective.scale, objective.curvature_cost
    is_cheap = cost < _CHEAP
    point = objective(start, guess is None or is_cheap)
    metric = Metric(_factor(point, held, guess), held, [], rough and point.curvature is None)
    history: list[Iteration] = []
    size, evaluations, slow, previous = 0.0, 1, 0, math.inf
    least, stalls = math.inf, 0
    for iteration in progress(itertools.count(), "Fitting"):
        if point.value == -math.inf:
            break
        step = metric.step(point.score)
        step = step if math.isfinite(step @ point.score) else point.score
        decrement, fresh = abs(float(step @ point.score)), point.curvature is not None
        history.append(Iteration(point.value, decrement, size, evaluations, fresh))
        least, stalls = (decrement, 0) if decrement < least / 2 else (least, stalls + 1)
        is_noise = stalls >= _STALLED_AFTER and fresh and decrement <= floor * objective.scale
        if is_noise or (decrement <= threshold and (fresh or not final_curvature)):
            return Solution(point, metric.factor, point.coef + step, point.value + decrement / 2, True, (*history,))
        rate = decrement / previous
        slow = slow + 1 if fresh and rate > _SLOW_RATE else 0
        if iteration >= max_iter or slow == patience:
            break
        # Near the maximum, what the pairs learned of an inexact curvature's error still holds.
        near = not objective.is_exact and decrement < _NEAR * objective.scale
        # If that error is what slows the search, a new curvature would have it too.
        is_learning = near and len(metric.pairs) >= _MANY_PAIRS and stalls < _STALLED_AFTER - 1
        is_stale = not is_learning and _worth_refreshing(decrement, rate, threshold, cost)
        refresh = is_cheap or iteration + 1 == max_iter or is_stale
        # The last point needs its curvature, so form it if the next step should end well within the threshold.
        refresh = refresh or (final_curvature and decrement * (rate or 1) <= threshold / 4)
        # With only the curvature left to form, a step might be all rounding, which no search could judge.
        is_done = decrement <= _NEGLIGIBLE * threshold
        arrived, size, tries = (None, 0.0, 0) if is_done else _line_search(objective, point, step, decrement, refresh)
        evaluations += tries
        if arrived is None:
            if fresh and not metric.pairs:
                converged = decrement <= floor * objective.scale
                return Solution(point, metric.factor, point.coef, point.value, converged, (*history,))
            point, evaluations = objective(point.coef, True), evaluations + 1
            metric = Metric(_factor(point, held), held, [], False)
            continue
        if size == 1 and not objective.is_exact:
            arrived, size, tries = _extended(objective, arrived, step, decrement)
            evaluations += tries
        moved, fell = arrived.coef - point.coef, point.score - arrived.score
        is_curved = moved @ fell > _LEAST_CURVATURE * size**2 * decrement
        pairs = [*metric.pairs[-_MOST_PAIRS:], (moved, fell)] if is_curved else []
        if refresh:
            metric = Metric(_factor(arrived, held), held, pairs if near else [], False)
        else:
            metric.pairs = pairs
        # It is then too stiff in many directions, so its overall size is taken from the last pair.
        metric.rough = metric.rough or is_learning
        point, previous = arrived, decrement
    return Solution(point, metric.factor, point.coef, point.value, False, (*history,), slow == patience)


def _factor(point: Point, held: Array | None, guess: Cholesky | None = None) -> Cholesky:
    if point.curvature is None:
        return guess or Cholesky(np.eye(len(point.coef)))
    factor = Cholesky(point.curvature)
    if held is None or factor.least_pivot > ILL_CONDITIONED:
        return factor
    # The objective may be flat along what is held, and rounding would then let a step leak that way.
    return Cholesky(stiffened(point.curvature, held / np.sqrt(np.maximum(factor.diagonal, TINY))))


def _worth_refreshing(decrement: float, rate: float, threshold: float, cost: float) -> bool:
    """Whether finishing at the present rate would take more passes than a new curvature and a few more."""
    if rate == 0 or decrement <= threshold:
        return False
    log_fall_needed = math.log(decrement / max(threshold, TINY))
    return rate > _POOR_RATE or log_fall_needed > -math.log(rate) * (_PASSES_TO_FINISH + 2 * cost)


def _line_search(
    objective: Objective, point: Point, step: Array, decrement: float, curvature: bool
) -> tuple[Point | None, float, int]:
    """Backtrack until Armijo's rule holds. Returns the point (None on failure), the share and the tries."""
    faint = _FAINT_OF_SCALE * objective.scale + _FAINT_OF_VALUE * abs(point.value)
    # Where the weights have all but vanished, a step can promise far more than there is to gain.
    size, tries = min(1.0, _LARGEST_PROMISE * (abs(point.value) + objective.scale) / max(decrement, TINY)), 0
    while tries < MOST_HALVINGS and math.isfinite(decrement):
        trial, tries = objective(point.coef + size * step, curvature), tries + 1
        gain = trial.value - point.value
        # A tiny gain drowns in the rounding of the value, but the slope along the step still shows it.
        if max(abs(gain), decrement) <= faint:
            gain = 0.5 * size * (decrement + float(trial.score @ step))
        if gain >= SUFFICIENT_GAIN * size * decrement:
            return trial, size, tries
        if gain > -math.inf:
            # The top of the parabola with the value and slope at the start, and the value at the trial.
            shrink = 0.5 * size * decrement / (size * decrement - gain)
            size *= min(max(shrink, _SHORTEST_SHRINK), _LONGEST_SHRINK)
        else:
            size *= _LONGEST_SHRINK if tries < _GENTLE_TRIES else _SHORTEST_SHRINK
    return None, size, tries


def _extended(objective: Objective, arrived: Point, step: Array, decrement: float) -> tuple[Point, float, int]:
    """Double a step that has used up little of its slope, as happens where a stand-in curvature is far too large."""
    size, tries = 1.0, 0
    while arrived.score @ step > _SLOPE_LEFT * decrement and tries < _MOST_DOUBLINGS:
        further, tries = objective(arrived.coef + size * step, arrived.curvature is not None), tries + 1
        if not further.value > arrived.value:
            break
        arrived, size = further, 2 * size
    return arrived, size, tries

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

from glmfit.arrays import Array
from glmfit.design.cholesky import ILL_CONDITIONED, Cholesky, stiffened
from glmfit.objectives.objective import Objective, Point
from glmfit.progress import progress

TOLERANCE = 1e-16
#: Rounding can keep the decrement above the tolerance. One that has stopped falling is accepted up to this size.
NOISE_FLOOR = 1e-11
MAX_ITER = 200
_STALLED_AFTER = 5
_MOST_PAIRS = 20
#: The curvature's cost where a pass is mostly reading files. Every iteration then forms it.
ALMOST_FREE = 1e-6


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


class _Metric:
    """Turns a score into a step: H⁻¹ within the free directions, corrected by recent secant pairs."""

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
    is_cheap = cost < 1e-3
    point = objective(start, guess is None or is_cheap)
    metric = _Metric(_factor(point, held, guess), held, [], rough and point.curvature is None)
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
        slow = slow + 1 if fresh and rate > 0.2 else 0
        if iteration >= max_iter or slow == patience:
            break
        refresh = is_cheap or iteration + 1 == max_iter or _worth_refreshing(decrement, rate, threshold, cost)
        refresh = refresh or (final_curvature and decrement * (rate or 1) <= threshold / 4)
        # With only the curvature left to form, a step might be all rounding, which no search could judge.
        is_done = decrement <= 1e-3 * threshold
        arrived, size, tries = (None, 0.0, 0) if is_done else _line_search(objective, point, step, decrement, refresh)
        evaluations += tries
        if arrived is None:
            if fresh and not metric.pairs:
                converged = decrement <= floor * objective.scale
                return Solution(point, metric.factor, point.coef, point.value, converged, (*history,))
            point, evaluations = objective(point.coef, True), evaluations + 1
            metric = _Metric(_factor(point, held), held, [], False)
            continue
        if size == 1 and not objective.is_exact:
            arrived, size, tries = _extended(objective, arrived, step, decrement)
            evaluations += tries
        moved, fell = arrived.coef - point.coef, point.score - arrived.score
        pairs = [*metric.pairs[-_MOST_PAIRS:], (moved, fell)] if moved @ fell > 0.01 * size**2 * decrement else []
        if refresh:
            # Near the maximum, what the pairs learned of an inexact curvature's error still holds.
            near = not objective.is_exact and decrement < 1e-3 * objective.scale
            metric = _Metric(_factor(arrived, held), held, pairs if near else [], False)
        else:
            metric.pairs = pairs
        point, previous = arrived, decrement
    return Solution(point, metric.factor, point.coef, point.value, False, (*history,), slow == patience)


def _factor(point: Point, held: Array | None, guess: Cholesky | None = None) -> Cholesky:
    if point.curvature is None:
        return guess or Cholesky(np.eye(len(point.coef)))
    factor = Cholesky(point.curvature)
    if held is None or factor.least_pivot > ILL_CONDITIONED:
        return factor
    # The objective may be flat along what is held, and rounding would then let a step leak that way.
    return Cholesky(stiffened(point.curvature, held / np.sqrt(np.maximum(factor.diagonal, 1e-300))))


def _worth_refreshing(decrement: float, rate: float, threshold: float, cost: float) -> bool:
    """Whether finishing at the present rate would take more passes than a new curvature and a few more."""
    if rate == 0 or decrement <= threshold:
        return False
    return rate > 0.5 or math.log(decrement / max(threshold, 1e-300)) > -math.log(rate) * (7 + 2 * cost)


def _line_search(
    objective: Objective, point: Point, step: Array, decrement: float, curvature: bool
) -> tuple[Point | None, float, int]:
    """Shorten the step until the value rises. Returns the point (None on failure), the share and the tries."""
    faint = 1e-9 * objective.scale + 1e-13 * abs(point.value)
    # Where the weights have all but vanished, a step can promise far more than there is to gain.
    size, tries = min(1.0, 100 * (abs(point.value) + objective.scale) / max(decrement, 1e-300)), 0
    while tries < 60 and math.isfinite(decrement):
        trial, tries = objective(point.coef + size * step, curvature), tries + 1
        gain = trial.value - point.value
        # A tiny gain drowns in the rounding of the value, but the slope along the step still shows it.
        if abs(gain) <= faint and decrement <= 1e3 * faint:
            gain = 0.5 * size * (decrement + float(trial.score @ step))
        if gain >= 1e-4 * size * decrement:
            return trial, size, tries
        # The top of the parabola through what we know, within bounds; an infeasible trial tells nothing.
        shrink = 0.5 * size * decrement / (size * decrement - gain) if gain > -math.inf else 0.5 if tries < 5 else 0.1
        size *= min(max(shrink, 0.1), 0.5)
    return None, size, tries


def _extended(objective: Objective, arrived: Point, step: Array, decrement: float) -> tuple[Point, float, int]:
    """Double a step that has used up little of its slope, as happens where a stand-in curvature is far too large."""
    size, tries = 1.0, 0
    while arrived.score @ step > 0.7 * decrement and tries < 20:
        further, tries = objective(arrived.coef + size * step, arrived.curvature is not None), tries + 1
        if not further.value > arrived.value:
            break
        arrived, size = further, 2 * size
    return arrived, size, tries

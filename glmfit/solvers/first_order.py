"""Solvers that step by the score alone: L-BFGS, BFGS, conjugate gradients, gradient descent and SGD.

They work in rounds. Between rounds the curvature is formed, to centre and scale the columns and to test for the
maximum. It never decorrelates them, so correlated columns are as hard for these methods as the textbooks say.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.source import MemorySource, only
from glmfit.objectives.firth import Firth
from glmfit.objectives.likelihood import Likelihood
from glmfit.objectives.objective import Objective, Point
from glmfit.objectives.wrappers import Plain
from glmfit.progress import progress
from glmfit.solvers.newton import MOST_HALVINGS, SUFFICIENT_GAIN, TOLERANCE, Iteration, Solution

#: One iteration of SGD is an epoch.
MAX_ITER = 10_000
# A maximum on the edge of the mean's range is approached through a barrier, which these methods seldom get past.
_MAX_ITER_AT_BARRIER = 300
# Iterations in a round. Rounds double in length, as the weights settle and each new round loses the method's memory.
_FIRST_ROUND, _LONGEST_ROUND = 50, 800
# A difference below this share of its terms is rounding.
_ROUNDING = 1e-14
# A Barzilai–Borwein length has no bound, so it may need many more halvings than a Newton step.
_MOST_GRADIENT_HALVINGS = 200
# The ABBmin rule (Frassoldati, Zanni and Zanghirati 2008): where the short length is below this share of the long one,
# take the least of the last few short ones.
_SHORT_SHARE, _SHORT_MEMORY = 0.8, 5
# SciPy's line searches back away from a large loss, but give up at an infinite one. An ordinary loss here is near ±1.
_LARGEST_LOSS = 1e3
# The customary momentum and first learning rate for standardised columns.
_MOMENTUM, _FIRST_RATE = 0.9, 0.1
# The "bold driver" rule: the rate grows after an epoch that gains, and is cut after a first or a repeated failure.
_RATE_GROWTH, _FIRST_CUT, _REPEATED_CUT = 1.1, 0.8, 0.5
# A batch has this many times √n rows, which balances its noise against the cost of a call; but an epoch needs a few.
_BATCH_FACTOR, _FEWEST_BATCHES = 4, 4
# Fixed, so that a fit can be repeated.
_SEED = 0


class _Climb:
    """One run of a solver: where it stands, its record, and the coordinates z of this round, with Δb = axes @ z."""

    def __init__(self, objective: Objective, start: Array, tol: float) -> None:
        assert isinstance(objective, Plain | Likelihood)
        self.objective = objective if isinstance(objective, Plain) else Plain(objective)
        self.threshold = tol * objective.scale
        self.intercepts = _intercepts(self.objective.likelihood)
        self.history: list[Iteration] = []
        self.evaluations = self.stop_at = 0
        self.point = self.evaluate(start, True)

    def evaluate(self, coef: Array, curvature: bool = False) -> Point:
        self.evaluations += 1
        return self.objective(coef, curvature)

    def form_curvature(self) -> None:
        """Form the curvature here, and with it the true decrement and new axes."""
        if self.point.curvature is None:
            self.point = self.evaluate(self.point.coef, True)
        assert self.point.curvature is not None
        self.factor = Cholesky(self.point.curvature)
        self.axes = _standardising(self.point.curvature, self.intercepts)
        self.arrive(self.point, self.history.pop().step_size if self.history else 0.0)

    def arrive(self, point: Point, step_size: float) -> None:
        decrement = float(np.square(self.factor.whiten(point.score)).sum())
        self.history.append(Iteration(point.value, decrement, step_size, self.evaluations, point.curvature is not None))
        self.point = point

    @property
    def has_converged(self) -> bool:
        return self.history[-1].decrement <= self.threshold

    @property
    def goes_on(self) -> bool:
        return len(self.history) <= self.stop_at and not self.has_converged

    def gain(self, before: Point, after: Point) -> float:
        """The rise in value. Near the maximum that is lost in rounding, but the trapezium rule still has it."""
        measured = after.value - before.value
        integrated = float((after.coef - before.coef) @ (after.score + before.score)) / 2
        rounding = _ROUNDING * (abs(before.value) + self.objective.scale)
        return integrated if abs(measured - integrated) <= rounding else measured


def first_order(
    name: str,
    objective: Objective,
    start: Array,
    *,
    tol: float = TOLERANCE,
    max_iter: int | None = None,
    patient: bool = True,
) -> Solution:
    """Maximise until the Newton decrement, with the curvature at that very point, is at most `tol` times the scale.

    Unless `patient`, it stops after one round that falls short, so that the caller can look for separation.
    """
    climb = _Climb(objective, start, tol)
    if climb.point.value == -math.inf:
        return Solution(climb.point, Cholesky(np.eye(len(start))), start, -math.inf, False, ())
    climb.form_curvature()
    run = _method(name, climb)
    limit = max_iter or (_MAX_ITER_AT_BARRIER if getattr(climb.objective.likelihood, "barrier", 0) else MAX_ITER)
    length, crawling = _FIRST_ROUND, False
    for _ in progress(iter(lambda: climb.has_converged or len(climb.history) > limit, True), "Fitting"):
        done = len(climb.history)
        climb.stop_at, length = min(done - 1 + length, limit), min(2 * length, _LONGEST_ROUND)
        run(climb)
        if len(climb.history) == done:
            break
        climb.form_curvature()
        # A limit set by the user is for the whole run, which a second call would not know.
        if crawling := not (patient or max_iter or climb.has_converged):
            break
    point, factor, history = climb.point, climb.factor, (*climb.history,)
    if not climb.has_converged or factor.damped:
        return Solution(point, factor, point.coef, point.value, False, history, crawling)
    coef = point.coef + factor.solve(point.score)
    return Solution(point, factor, coef, point.value + history[-1].decrement / 2, True, history)


def _method(name: str, climb: _Climb) -> Callable[[_Climb], None]:
    """The function that runs one round."""
    if name == "sgd":
        return _Stochastic.of(climb)
    return _gradient_descent if name == "gd" else partial(_scipy, name)


def _intercepts(likelihood: Likelihood) -> Array:
    """The places in b of the intercept, each class's intercept, or the cut points."""

    def width_and_intercept(block: Block) -> tuple[int, bool]:
        first = np.eye(1, block.design.width)
        return block.design.width, bool(first.any() and (block.design.dot(first) == 1).all())

    widths, constant = zip(*likelihood.blocks.collect(width_and_intercept))
    return np.flatnonzero(likelihood.embed(np.eye(int(all(constant)), widths[0])).any(axis=0))


def _standardising(curvature: Array, intercepts: Array) -> Array:
    """Axes along which the columns have mean 0 and variance 1, under the weights of this curvature."""
    axes = np.eye(len(curvature))
    slopes = np.setdiff1d(np.arange(len(curvature)), intercepts)
    crossed = curvature[np.ix_(intercepts, slopes)]
    means = Cholesky(curvature[np.ix_(intercepts, intercepts)]).solve(crossed)
    axes[np.ix_(intercepts, slopes)] = -means
    squares = np.abs(curvature.diagonal())
    squares[slopes] = np.maximum(squares[slopes] - (crossed * means).sum(axis=0), _ROUNDING * squares[slopes])
    return axes / np.sqrt(np.where(squares > 0, squares, 1.0))


def _gradient_descent(climb: _Climb) -> None:
    """Steps along the gradient. Each first tries a Barzilai–Borwein length, and halves it until the value rises."""
    size = 1.0
    short: deque[float] = deque(maxlen=_SHORT_MEMORY)
    while climb.goes_on:
        before = climb.point
        gradient = before.score @ climb.axes
        for _ in range(_MOST_GRADIENT_HALVINGS):
            after = climb.evaluate(before.coef + climb.axes @ (size * gradient))
            if climb.gain(before, after) >= SUFFICIENT_GAIN * size * (gradient @ gradient):
                break
            size /= 2
        else:
            return
        climb.arrive(after, size)
        moved, fell = size * gradient, gradient - after.score @ climb.axes
        if (curvature := moved @ fell) <= 0:
            size *= 2
            continue
        # Short steps damp the steep directions, until a long one can cross the flat ones.
        short.append(curvature / (fell @ fell))
        long = moved @ moved / curvature
        size = min(short) if short[-1] < _SHORT_SHARE * long else long


def _scipy(name: str, climb: _Climb) -> None:
    from scipy.optimize import minimize

    origin, done = climb.point, len(climb.history)
    # SciPy's first step has length 1, so make that the length of the gradient.
    unit = float(np.linalg.norm(origin.score @ climb.axes))
    axes = climb.axes * unit
    latest, position = origin, np.zeros(len(axes))

    def visit(z: Array) -> Point:
        nonlocal latest
        coef = origin.coef + axes @ z
        if not np.array_equal(coef, latest.coef):
            latest = climb.evaluate(coef)
        return latest

    def loss(z: Array) -> tuple[float, Array]:
        point = visit(z)
        value = -climb.gain(origin, point) / unit**2
        return (value, -point.score @ axes / unit**2) if value < _LARGEST_LOSS else (_LARGEST_LOSS, np.zeros_like(z))

    def record(z: Array) -> None:
        nonlocal position
        if not climb.gain(climb.point, point := visit(z)) > 0:
            raise StopIteration
        climb.arrive(point, unit * float(np.linalg.norm(z - position)))
        position = z.copy()
        if not climb.goes_on:
            raise StopIteration

    method = {"lbfgs": "L-BFGS-B", "bfgs": "BFGS", "cg": "CG"}[name]
    limits = {"gtol": 0, "maxiter": _LONGEST_ROUND} | ({"ftol": 0} if name == "lbfgs" else {})
    minimize(loss, position, jac=True, method=method, callback=record, options=limits)
    if len(climb.history) == done:
        # No step met Wolfe's conditions, as happens beside a boundary. A plain one only has to rise.
        climb.stop_at = done
        _gradient_descent(climb)


@dataclass(eq=False)
class _Stochastic:
    """Mini-batch SGD with momentum and variance reduction (SVRG; Johnson and Zhang 2013).

    A batch's score is used less its own score at the start of the epoch, plus that of all the rows there. The noise
    then dies away near the maximum, so the rate need not. An epoch that loses value is undone, and the rate cut.
    """

    batches: list[Plain]
    rng: np.random.Generator
    rate: float = _FIRST_RATE

    @classmethod
    def of(cls, climb: _Climb) -> "_Stochastic":
        likelihood, rng = climb.objective.likelihood, np.random.default_rng(_SEED)
        if not likelihood.blocks.in_memory:
            only(likelihood.blocks, "solver='sgd' (unlike 'lbfgs')")
        blocks = [block for block in likelihood.blocks.collect(lambda block: block) if len(block)]
        rows = sum(map(len, blocks))
        size = min(_BATCH_FACTOR * math.sqrt(rows), rows / _FEWEST_BATCHES)
        # Firth's penalty is no sum over rows, so it enters through the score of all the rows alone.
        wrapper = Plain(likelihood) if isinstance(climb.objective, Firth) else climb.objective
        batches = [
            replace(wrapper, likelihood=likelihood.on(MemorySource([batch])))
            for block in blocks
            for batch in block.dealt(math.ceil(len(block) / size), rng)
        ]
        return cls(batches, rng)

    def __call__(self, climb: _Climb) -> None:
        velocity, failures = np.zeros(len(climb.axes)), 0
        while climb.goes_on and failures < MOST_HALVINGS:
            before = climb.point
            after = climb.evaluate(self._epoch(climb, velocity))
            if climb.gain(before, after) > 0:
                climb.arrive(after, self.rate)
                self.rate, failures = self.rate * _RATE_GROWTH, 0
                continue
            # The momentum may have overshot, so the rate is to blame only if the epoch fails without it.
            self.rate *= _REPEATED_CUT if failures else _FIRST_CUT
            velocity[:], failures = 0, failures + 1

    def _epoch(self, climb: _Climb, velocity: Array) -> Array:
        anchor, count = climb.point, len(self.batches)
        coef = anchor.coef
        climb.evaluations += 2
        for i in self.rng.permutation(count):
            change = self.batches[i](coef, False).score - self.batches[i](anchor.coef, False).score
            velocity *= _MOMENTUM
            velocity += self.rate * (anchor.score + count * change) @ climb.axes
            coef = coef + climb.axes @ velocity
        return coef

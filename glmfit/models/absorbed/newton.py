"""Newton's method in the coefficients and all the effects at once: IRLS, with the effects eliminated at each step."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.cholesky import ILL_CONDITIONED, Cholesky
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource
from glmfit.families import NegativeBinomial
from glmfit.models.absorbed.least_squares import LeastSquares, Parameters, fitted
from glmfit.models.absorbed.panel import Panel, Terms
from glmfit.models.absorbed.projection import EXACT, Projection
from glmfit.models.absorbed.separation import proven_separated
from glmfit.models.glm.negative_binomial import best_theta
from glmfit.objectives.abilities import LARGEST_LOSS
from glmfit.progress import progress
from glmfit.solvers.newton import MAX_ITER, MOST_HALVINGS, SUFFICIENT_GAIN, VALUE_ROUNDING, Iteration

# The fit ends with a step that moves no row's η by more than this. Newton's step leaves about its square; one by
# Fisher scoring leaves a share of itself.
_LAST_NEWTON_STEP, _LAST_SCORING_STEP = 1e-5, 1e-8
# With a unit of at least this share of η, the last step stays above η's rounding.
_LEAST_UNIT = 1e-8
# Ordinary fits end within this many steps, and their projections need only be this exact: the scores are exact, so
# the maximum does not depend on it. Longer fits project exactly, and look for separation at every other step.
_USUAL_STEPS, _ROUGH = 8, 1e-3
# After a step this short the weights have changed by about as little, so the last ones serve again.
_SAME_WEIGHTS = 5e-3
# Under a link with limits, no step moves a row further than this from its outcome: its weight could vanish there.
_LONGEST_MOVE = 5.0
# A row is a suspect if a step moves it towards its side by this share of the longest move.
_MOVING = 1e-3
# A row whose score is below this share of the first mean has lost its say in the step, and could be separated unseen.
_VANISHED = 1e-9


class _Step(NamedTuple):
    move: Parameters
    #: Of each row's η.
    change: Array


@dataclass(frozen=True, eq=False)
class JointSolution:
    #: With θ as fitted.
    panel: Panel
    parameters: Parameters
    converged: bool
    history: tuple[Iteration, ...]
    #: Of the last step, as a start for the next projection.
    column_effects: Array | None
    #: Rows that were proven separated, which ended the fit.
    separated: Array | None = None


def joint_newton(
    panel: Panel, parameters: Parameters, is_held: bool = False, max_iter: int | None = None, tol: float | None = None
) -> JointSolution:
    """`is_held` says that θ stays, and that no row is separated. `tol` is for the decrement over the value's size."""
    x, dummies = panel.x, panel.dummies
    eta = first_eta = panel.eta(parameters)
    terms, sides = panel.terms(eta), panel.family.sides(panel.block.y)
    has_limits, may_separate = panel.family.link.limits is not None, not is_held and bool(sides.any())
    usual_score = np.abs(terms.scores).mean()
    history: list[Iteration] = []
    column_effects, last_step, share, longest = None, None, 0.0, np.inf
    for iteration in progress(range(max_iter or MAX_ITER), "Fitting"):
        if terms.value == -np.inf:
            break
        is_long = iteration >= _USUAL_STEPS
        is_fresh = is_long or not has_limits or longest > _SAME_WEIGHTS
        if is_fresh:
            weights, is_newton = panel.curvature(eta, terms)
            # On the way to infinity the weights can defeat a projection. An inexact step still leads uphill.
            projection = Projection(dummies, weights, is_strict=False)
            system = LeastSquares(x, projection, EXACT if is_long else _ROUGH, column_effects)
            column_effects = system.column_effects
        move = system.solve(terms.scores, _squares(terms.scores, weights, is_long))
        change = fitted(x, dummies, move)
        decrement, longest = abs(float(terms.scores @ change)), float(np.abs(change).max())
        history.append(Iteration(terms.value, decrement, share, iteration + 1, is_fresh))

        negligible = _LAST_NEWTON_STEP if is_newton else _LAST_SCORING_STEP
        is_last: bool | np.bool_ = longest <= negligible * (1.0 if has_limits else _unit(eta, terms))
        is_vanished = (sides != 0) & (np.abs(terms.scores) <= _VANISHED * usual_score)
        if is_long and not is_last and is_vanished.any():
            # Where the columns fit a group almost perfectly, its effect creeps on without changing anything else.
            is_last = np.abs(np.where(is_vanished, x @ move.coef, change)).max() <= negligible
        if not is_last and tol is not None and decrement <= tol * terms.size:
            # Scores that keep their signs along the step prove that no row is separated.
            is_last = ((weights * np.abs(change) <= LARGEST_LOSS * np.abs(terms.scores)) | (sides == 0)).all()
        is_last = is_last and projection.is_verified
        if may_separate and (is_last or (is_long and iteration % 2 == 0)):
            suspects = is_vanished | (sides * change > max(_MOVING * longest, negligible))
            # Under separation the steps come to point along a separating combination, and so does their sum.
            for candidate in (change, eta - first_eta):
                if (separated := proven_separated(x, dummies, sides, candidate, suspects)) is not None:
                    return JointSolution(panel, parameters, False, (*history,), None, separated)
        if is_last:
            parameters, eta = parameters.moved(move), eta + change
            if is_held or (updated := _with_best_theta(panel, eta)) is None:
                return JointSolution(panel, parameters, True, (*history,), column_effects)
            panel, terms, longest = updated, updated.terms(eta), np.inf
            continue

        step = _Step(move, change)
        if not is_newton and last_step is not None:
            step = _conjugate(panel, eta, terms.scores, step, last_step)
            decrement, longest = float(terms.scores @ step.change), float(np.abs(step.change).max())
        share = _longest_share(eta, step.change, sides) if has_limits and longest > _LONGEST_MOVE else 1.0
        if (arrived := _step_halving(panel, eta, terms, step.change, decrement, share)) is None:
            break
        share, eta, terms = arrived
        parameters, last_step = parameters.moved(step.move, share), step
    return JointSolution(panel, parameters, False, (*history,), column_effects)


def best_effects(panel: Panel, coef: Array, start: Array) -> JointSolution:
    """With the coefficients and θ held. The columns' part of η becomes an offset."""
    offset = panel.x @ coef if panel.block.offset is None else panel.x @ coef + panel.block.offset
    held = replace(panel, block=replace(panel.block, offset=offset), x=panel.x[:, :0])
    return joint_newton(held, Parameters(np.zeros(0), start), is_held=True)


def _longest_share(eta: Array, change: Array, sides: Array) -> float:
    """Of a step, within `_LONGEST_MOVE`. A row that is far out on its own side has that much more room."""
    moves = np.abs(change) / (_LONGEST_MOVE + np.maximum(sides * eta, 0) / 2)
    return 1 / moves[sides * change <= 0].max(initial=1)


def _step_halving(
    panel: Panel, eta: Array, terms: Terms, change: Array, decrement: float, share: float
) -> tuple[float, Array, Terms] | None:
    """The first share that meets Armijo's rule, with η and the terms there; or None."""
    for _ in range(MOST_HALVINGS):
        arrived = eta + share * change
        trial = panel.terms(arrived)
        if trial.value - terms.value >= SUFFICIENT_GAIN * share * decrement - VALUE_ROUNDING * terms.size:
            return share, arrived, trial
        share /= 2
    return None


def _conjugate(panel: Panel, eta: Array, scores: Array, step: _Step, earlier: _Step) -> _Step:
    """Newton's step in the plane of two steps, if the likelihood is concave there. Scoring alone can zigzag."""
    changes = np.array([step.change, earlier.change])
    observed = weighted(panel.family.observed_weight(eta, panel.block.y), panel.block.weights)
    curvature = Cholesky(changes * observed @ changes.T)
    if not curvature.least_pivot > ILL_CONDITIONED:
        return step
    own, other = mix = curvature.solve(changes @ scores)
    return _Step(Parameters(own * step.move.coef, own * step.move.effects).moved(earlier.move, other), mix @ changes)


def _unit(eta: Array, terms: Terms) -> float:
    """Where η has the outcome's units: its size or the working residuals', whichever is less."""
    size = np.abs(eta).max()
    return float(np.clip(np.abs(terms.scores).sum() / terms.weights.sum(), _LEAST_UNIT * size, size))


def _squares(scores: Array, weights: Array, is_exact: bool) -> float:
    """About z'Wz for the working residuals z. A row far from its outcome has a huge z, and must not set the scale."""
    spread = float(np.abs(scores).sum()) ** 2 / float(weights.sum())
    # The sums within levels vanish at the maximum, while the rows' scores do not.
    return spread if is_exact else spread / len(scores)


def _with_best_theta(panel: Panel, eta: Array) -> Panel | None:
    family = panel.family
    if not (isinstance(family, NegativeBinomial) and family.estimates_theta):
        return None
    block = replace(panel.block, design=Design.of(np.zeros((0, len(eta)))), offset=eta)
    theta = best_theta(MemorySource(block.pieces()), family, np.zeros(0))
    return None if theta is None else replace(panel, family=family.with_theta(theta))

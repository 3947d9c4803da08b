"""Newton's method in the coefficients and all the effects at once."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from glmfit.arrays import Array, total, weighted
from glmfit.design.block import Block
from glmfit.design.cholesky import ILL_CONDITIONED, Cholesky
from glmfit.design.matrix import Design, select
from glmfit.design.source import MemorySource
from glmfit.families import Family, NegativeBinomial
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.least_squares import LeastSquares, Position, by_pieces, fitted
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

#: A move of the position, and of each row's η.
_Step = tuple[Position, Array]


class Terms(NamedTuple):
    """The log-likelihood up to a constant, the size of its parts, and each row's score in η and Fisher weight."""

    value: float
    size: float
    scores: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class Panel:
    """The rows of a fit. `x` is rows × columns, and stands in for the block's own design."""

    family: Family
    block: Block
    x: Array
    dummies: Dummies

    def eta(self, position: Position) -> Array:
        eta = fitted(self.x, self.dummies, position)
        return eta if self.block.offset is None else eta + self.block.offset

    def terms(self, eta: Array) -> Terms:
        scores, weights = np.empty(len(eta)), np.empty(len(eta))

        def part(rows: slice) -> tuple[float, float]:
            own = select(self.block.weights, rows)
            values, score, weight = self.family.kernel(eta[rows], self.block.y[rows])
            scores[rows], weights[rows] = weighted(score, own), weighted(weight, own)
            return total(values, own), total(np.abs(values), own)

        value, size = np.sum(by_pieces(part, len(eta)), axis=0)
        return Terms(float(value) if np.isfinite(value + scores.sum()) else -np.inf, size, scores, weights)

    def curvature(self, eta: Array, terms: Terms) -> tuple[Array, bool]:
        """The observed weights if all are positive, or else Fisher's; and whether they are the observed ones."""
        if self.family.link.name == self.family.canonical:
            return terms.weights, True
        observed = weighted(self.family.observed_weight(eta, self.block.y), self.block.weights)
        is_usable = bool(np.isfinite(observed).all() and ((observed > 0) | (terms.weights == 0)).all())
        return (np.maximum(observed, 0) if is_usable else terms.weights), is_usable

    def holding(self, coef: Array) -> "Panel":
        """The same rows, in which only the effects are free."""
        offset = self.x @ coef if self.block.offset is None else self.x @ coef + self.block.offset
        return replace(self, block=replace(self.block, offset=offset), x=self.x[:, :0])


@dataclass(frozen=True, eq=False)
class Ascent:
    #: With θ as fitted.
    panel: Panel
    position: Position
    converged: bool
    history: tuple[Iteration, ...]
    #: Of the last step, as a start for the next projection.
    loadings: Array | None
    #: Rows that were proven separated, which ended the fit.
    separated: Array | None = None


def ascend(
    panel: Panel, position: Position, is_held: bool = False, max_iter: int | None = None, tol: float | None = None
) -> Ascent:
    """`is_held` says that θ stays, and that no row is separated. `tol` is for the decrement over the value's size."""
    x, dummies, eta = panel.x, panel.dummies, panel.eta(position)
    terms, sides = panel.terms(eta), panel.family.sides(panel.block.y)
    has_limits, may_separate = panel.family.link.limits is not None, not is_held and bool(sides.any())
    history: list[Iteration] = []
    loadings, share, start, usual_score = None, 0.0, eta, np.abs(terms.scores).mean()
    longest, earlier = np.inf, None
    for iteration in progress(range(max_iter or MAX_ITER), "Fitting"):
        if terms.value == -np.inf:
            break
        is_long = iteration >= _USUAL_STEPS
        is_fresh = is_long or not has_limits or longest > _SAME_WEIGHTS
        if is_fresh:
            weights, is_newton = panel.curvature(eta, terms)
            # On the way to infinity the weights can defeat a projection. An inexact step still leads uphill.
            projection = Projection(dummies, weights, is_strict=False)
            system = LeastSquares(x, projection, EXACT if is_long else _ROUGH, loadings)
        step = system.solve(terms.scores, _squares(terms.scores, weights, is_long))
        change, loadings = fitted(x, dummies, step), system.loadings
        decrement, longest = abs(float(terms.scores @ change)), float(np.abs(change).max())
        history.append(Iteration(terms.value, decrement, share, iteration + 1, is_fresh))
        last_step = _LAST_NEWTON_STEP if is_newton else _LAST_SCORING_STEP
        is_last: bool | np.bool_ = longest <= last_step * (1.0 if has_limits else _unit(eta, terms))
        is_vanished = (sides != 0) & (np.abs(terms.scores) <= _VANISHED * usual_score)
        if is_long and not is_last and is_vanished.any():
            # Where the columns fit a group almost perfectly, its effect creeps on without changing anything else.
            is_last = np.abs(np.where(is_vanished, x @ step.coef, change)).max() <= last_step
        if not is_last and tol is not None and decrement <= tol * terms.size:
            # Scores that keep their signs along the step prove that no row is separated.
            is_last = ((weights * np.abs(change) <= LARGEST_LOSS * np.abs(terms.scores)) | (sides == 0)).all()
        is_last = is_last and projection.is_verified
        if may_separate and (is_last or (is_long and iteration % 2 == 0)):
            suspects = is_vanished | (sides * change > max(_MOVING * longest, last_step))
            if (separated := _separated(panel, sides, suspects, change, eta - start)) is not None:
                return Ascent(panel, position, False, (*history,), None, separated)
        if is_last:
            position, eta = position.moved(step), eta + change
            if is_held or (updated := _with_best_theta(panel, eta)) is None:
                return Ascent(panel, position, True, (*history,), loadings)
            panel, terms, longest = updated, updated.terms(eta), np.inf
            continue
        if not is_newton and earlier is not None:
            step, change = _conjugate(panel, eta, terms.scores, (step, change), earlier)
            decrement, longest = float(terms.scores @ change), float(np.abs(change).max())
        share, earlier = 1.0, (step, change)
        if has_limits and longest > _LONGEST_MOVE:
            # A row that is far out on its own side has that much more room.
            moves = np.abs(change) / (_LONGEST_MOVE + np.maximum(sides * eta, 0) / 2)
            share = 1 / moves[sides * change <= 0].max(initial=1)
        for _ in range(MOST_HALVINGS):
            arrived = eta + share * change
            trial = panel.terms(arrived)
            if trial.value - terms.value >= SUFFICIENT_GAIN * share * decrement - VALUE_ROUNDING * terms.size:
                break
            share /= 2
        else:
            break
        position, eta, terms = position.moved(step, share), arrived, trial
    return Ascent(panel, position, False, (*history,), loadings)


def _conjugate(panel: Panel, eta: Array, scores: Array, step: _Step, earlier: _Step) -> _Step:
    """Newton's step in the plane of two steps, if the likelihood is concave there. Scoring alone can zigzag."""
    changes = np.array([step[1], earlier[1]])
    observed = weighted(panel.family.observed_weight(eta, panel.block.y), panel.block.weights)
    curvature = Cholesky(changes * observed @ changes.T)
    if not curvature.least_pivot > ILL_CONDITIONED:
        return step
    own, other = mix = curvature.solve(changes @ scores)
    return Position(own * step[0].coef, own * step[0].effects).moved(earlier[0], other), mix @ changes


def _unit(eta: Array, terms: Terms) -> float:
    """Where η has the outcome's units: its size or the working residuals', whichever is less."""
    size = np.abs(eta).max()
    return float(np.clip(np.abs(terms.scores).sum() / terms.weights.sum(), _LEAST_UNIT * size, size))


def _squares(scores: Array, weights: Array, is_exact: bool) -> float:
    """About z'Wz for the working residuals z. A row far from its outcome has a huge z, and must not set the scale."""
    spread = float(np.abs(scores).sum()) ** 2 / float(weights.sum())
    # The sums within levels vanish at the maximum, while the rows' scores do not.
    return spread if is_exact else spread / len(scores)


def _separated(panel: Panel, sides: Array, suspects: Array, step: Array, travelled: Array) -> Array | None:
    """Under separation the steps come to point along a separating combination, and so does their sum."""
    for candidate in (step, travelled):
        if (found := proven_separated(panel.x, panel.dummies, sides, candidate, suspects)) is not None:
            return found
    return None


def _with_best_theta(panel: Panel, eta: Array) -> Panel | None:
    family = panel.family
    if not (isinstance(family, NegativeBinomial) and family.estimates_theta):
        return None
    block = replace(panel.block, design=Design.of(np.zeros((0, len(eta)))), offset=eta)
    theta = best_theta(MemorySource(block.pieces()), family, np.zeros(0))
    return None if theta is None else replace(panel, family=family.with_theta(theta))

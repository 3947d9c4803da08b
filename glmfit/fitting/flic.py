"""Firth's logistic regression with intercept correction (FLIC), for any likelihood with means."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.models.problem import Problem
from glmfit.objectives.abilities import WithMeans
from glmfit.objectives.likelihood import Likelihood

# Newton's method converges quadratically, so the error after a step this small is rounding.
_LAST_STEP = 1e-7
# A step moves an intercept by at most 1, so this many reach beyond any tail that rounding can show.
_MOST_STEPS = 100
# Columns that span the constant reproduce it this closely, despite the rounding of the normal equations.
_CONSTANT_ERROR = 1e-8


@dataclass(frozen=True, eq=False)
class Flic:
    """The change of each class's intercept that makes the fitted means total the outcomes, with the slopes held.

    Under a canonical link that is the intercept's maximum likelihood (Puhr et al. 2017).
    """

    shift: Array
    #: One row of b for each intercept.
    intercepts: Array
    #: The gradient in b of each total of fitted means, before the shift and after it.
    before: Array
    after: Array

    @classmethod
    def of(cls, problem: Problem, likelihood: Likelihood, coef: Array) -> "Flic | None":
        """None if the model cannot move all its linear predictors alike."""
        if not isinstance(likelihood, WithMeans) or (constant := _constant(problem)) is None:
            return None
        intercepts, shift, gradients = likelihood.embed(constant[None]), np.zeros(len(coef)), []
        for _ in range(_MOST_STEPS):
            gaps, gradient = likelihood.blocks.sum(partial(likelihood.residual_totals, coef + shift))
            gradients.append(gradient)
            step = Cholesky(gradient @ intercepts.T).solve(gaps)
            # From far out in a tail, a whole step would overshoot.
            shift += step @ intercepts / max(np.abs(step).max(), 1)
            if np.abs(step).max() < _LAST_STEP:
                return cls(shift, intercepts, gradients[0], gradient)
        return None

    def adjusted(self, root: Array) -> Array:
        """The covariance's root after the shift. The slopes keep their errors, and so does each total of means."""
        shift_jacobian = Cholesky(self.after @ self.intercepts.T).solve(self.before - self.after)
        return root + root @ shift_jacobian.T @ self.intercepts


def _constant(problem: Problem) -> Array | None:
    """The combination of the working columns that is 1 in every row, as that of all a factor's levels is."""
    if problem.model_frame.spec.has_intercept:
        return np.eye(1, problem.working.basis.rank)[0]

    def sums(block: Block) -> tuple[Any, Array]:
        return block.design.gram(None), block.design.tdot(np.ones(len(block)))

    blocks = problem.likelihood.blocks
    gram, totals = blocks.sum(sums)
    constant = Cholesky(gram).solve(totals)
    is_spanned = blocks.every(lambda block: np.allclose(block.design.dot(constant), 1, rtol=0, atol=_CONSTANT_ERROR))
    return constant if is_spanned else None

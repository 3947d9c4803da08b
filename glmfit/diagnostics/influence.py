"""Leverage and influence.

With frequency weights, a row's values are those of one of the rows that it stands for.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.sandwich import FULL_LEVERAGE
from glmfit.design.block import Block
from glmfit.design.gram import QuadraticForm
from glmfit.design.source import only
from glmfit.design.threads import numerical
from glmfit.inference.model import Model
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.kind import Ability


@dataclass(frozen=True, eq=False)
class Influence:
    """Pregibon's (1981) one-step measures, for blocks of the likelihood."""

    model: Model
    likelihood: GlmLikelihood
    coef: Array
    #: The inverse information.
    form: QuadraticForm

    @classmethod
    def of(cls, model: Model, task: str) -> "Influence":
        model.require(Ability.LEVERAGE, task)
        model.require_finite(task)
        model.require_inference(task)
        maximum = model.maximum_for(task)
        assert isinstance(maximum.likelihood, GlmLikelihood)
        solution = maximum.solution
        return cls(model, maximum.likelihood, solution.coef, QuadraticForm(solution.information.inverse()))

    @cached_property
    def _per_error(self) -> Array:
        """Coefficients × working columns: each one's change, in standard errors, for a unit of score."""
        return self.model.maximum_for("influence()").problem.expand(self.form.matrix).T / self.model.bse[:, None]

    def measures(self, block: Block, dfbetas: bool = False) -> Array:
        """Rows: leverage, Cook's distance, and on request the scaled change in each coefficient."""
        score, weight = self.likelihood.working(self.coef, block)
        frequencies = 1.0 if block.frequencies is None else block.frequencies
        eta_variance = block.design.quadratic(self.form)
        leverage = np.minimum(weight / frequencies * eta_variance, 1)
        # A row with leverage 1 alone determines a coefficient, so there is no fit without it to compare with.
        residual = np.where(leverage < 1 - FULL_LEVERAGE, score / frequencies / (1 - leverage), np.nan)
        scale = self.model.coefficients.rank * self.model.covariance.dispersion
        found = np.array([leverage, residual * residual * eta_variance / scale])
        return np.vstack([found, block.design.dot(self._per_error) * residual]) if dfbetas else found


@numerical
def influence_frame(model: Model, dfbetas: bool) -> pd.DataFrame:
    found = Influence.of(model, "influence()")
    index = only(model.rows_for("influence()"), "influence()").rows.index
    names = ["leverage", "cooks_distance", *(f"dfbetas_{name}" for name in model.coefficients.index.names if dfbetas)]
    values = np.hstack(found.likelihood.blocks.collect(partial(found.measures, dfbetas=dfbetas)))
    return pd.DataFrame(values.T, index=index, columns=names, copy=False)


class Influential(NamedTuple):
    #: The most that leaving the row out would move any coefficient, in standard errors; and which coefficient.
    shift: float
    label: Any
    coefficient: str


def influential_rows(model: Model, shift: float) -> tuple[list[Influential], float]:
    """The rows that move a coefficient by more than `shift`, the worst first; and the largest Cook's distance."""
    found, maximum = Influence.of(model, "check()"), model.maximum_for("check()")
    # No coefficient moves by more than √(p × Cook's distance) of its errors under the model, so few rows need a look.
    errors = np.linalg.norm(maximum.problem.expand(maximum.solution.information.root), axis=0)
    slack = model.coefficients.rank * np.nanmax(errors**2 * model.covariance.dispersion / model.bse**2)
    has_error = np.isfinite(model.bse)
    names = np.array(model.coefficients.index.names)[has_error]

    def in_block(block: Block) -> tuple[float, list[Influential]]:
        distances = found.measures(block)[1]
        suspects = block.take(np.flatnonzero(~(distances * slack <= shift**2)))
        shifts = np.nan_to_num(np.abs(found.measures(suspects, True)[2:]), nan=np.inf)[has_error]
        rows = map(Influential, shifts.max(axis=0).tolist(), suspects.rows.index, names[shifts.argmax(axis=0)])
        return np.nanmax(np.append(distances, 0)), [row for row in rows if row.shift > shift]

    distances, rows = zip(*found.likelihood.blocks.collect(in_block))
    return sorted(itertools.chain(*rows), key=lambda row: -row.shift), max(distances)

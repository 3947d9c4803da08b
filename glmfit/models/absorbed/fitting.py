"""From the rows to their maximum: set aside what is infinite, and fit the rest, until nothing more is."""

from dataclasses import dataclass, replace

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.block import Block
from glmfit.design.source import MemorySource
from glmfit.errors import DataError
from glmfit.families import Family
from glmfit.models.absorbed.columns import WithinColumns
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.least_squares import Parameters
from glmfit.models.absorbed.newton import JointSolution, joint_newton
from glmfit.models.absorbed.panel import Panel
from glmfit.models.absorbed.separation import infinite_groups
from glmfit.models.glm.likelihood import GlmLikelihood


@dataclass(frozen=True, eq=False)
class Remainder:
    """The rows that have a finite maximum, and their fit."""

    #: For each row given: whether it is left, and whether it was set aside for more than its group's outcomes.
    is_kept: Array
    is_separated: Array
    #: For each level, the sign of an infinite effect, times its rank in `infinite_groups`; otherwise 0.
    pulls: Array
    columns: WithinColumns
    joint: JointSolution


def fit_remainder(family: Family, block: Block, dummies: Dummies, max_iter: int | None, tol: float | None) -> Remainder:
    sides = family.sides(block.y)
    is_aside, pulls = infinite_groups(dummies, sides)
    is_separated = np.zeros(len(block), bool)
    while True:
        rows = np.flatnonzero(~(is_aside | is_separated))
        if not len(rows):
            cause = "The predictors and the effects together" if is_separated.any() else "The absorbed effects alone"
            raise DataError(
                f"{cause} predict every outcome perfectly (complete separation), so no estimate is finite. "
                "Absorb fewer or coarser factors, or remove predictors."
            )
        part, levels = (block, dummies) if len(rows) == len(block) else (block.take(rows), dummies.take(rows))
        # Numbered afresh, so that a row's position is that in the fit.
        part = replace(part, rows=part.rows.detached(part.rows.columns, {}))
        columns = WithinColumns.of(part, levels)
        panel = Panel(family, part, columns.x, levels)
        joint = joint_newton(panel, _start(panel), max_iter=max_iter, tol=tol)
        if joint.separated is None:
            return Remainder(~(is_aside | is_separated), is_separated, pulls, columns, joint)
        is_separated[rows[joint.separated]] = True
        rows = rows[~joint.separated]
        is_separated[rows[infinite_groups(dummies.take(rows), sides[rows])[0]]] = True


def _start(panel: Panel) -> Parameters:
    """No slopes. Under the log link each factor in turn matches its groups' totals; otherwise all rows are alike."""
    block, dummies, family = panel.block, panel.dummies, panel.family
    parameters = Parameters(np.zeros(panel.x.shape[1]), np.zeros(dummies.width))
    if family.link.name == "log" and family.mean_range[1] == np.inf:
        means = weighted(np.ones(len(block)) if block.offset is None else np.exp(block.offset), block.weights)
        for k in dummies.needed:
            codes, count = dummies.factors[k].codes, dummies.factors[k].count
            ratios = np.bincount(codes, weighted(block.y, block.weights), count) / np.bincount(codes, means, count)
            ratios[dummies.factors[k].sizes == 0] = 1
            parameters.effects[dummies.spans[k]] = np.log(ratios)
            means = means * ratios[codes]
        if np.isfinite(parameters.effects).all():
            return parameters
        parameters.effects[:] = 0
    intercept = GlmLikelihood(MemorySource(block.pieces()), 1.0, 0.0, family, panel.mean_outcome).null_model(True)[1]
    parameters.effects[dummies.spans[dummies.needed[0]]] = intercept[0]
    return parameters

"""The Problem of a conditional logit: its informative strata, in batches of one size."""

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.block import Block
from glmfit.design.matrix import Design, select
from glmfit.design.source import MemorySource, only
from glmfit.errors import DataError, counted
from glmfit.formula.columns import as_labels
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.sampling import SAME_WEIGHT, option_of
from glmfit.models.aliasing import model_basis
from glmfit.models.conditional_logit import KIND
from glmfit.models.conditional_logit.likelihood import ConditionalLikelihood
from glmfit.models.conditional_logit.predictor import MatchedPredictor
from glmfit.models.conditional_logit.strata import Batch, batches
from glmfit.models.outliers import refuse_huge_values
from glmfit.models.problem import LARGEST_SCALE, Problem
from glmfit.models.wording import Wording, subject
from glmfit.models.working_columns import WorkingColumns

# The most rows × cases in one stratum, as the recursion holds a number for each.
_LARGEST_STRATUM = 10_000_000
# The information is a difference of squares, so a value this many times the usual size leaves it four digits.
_LARGEST_RATIO = 1e6
# With fewer rows, a pass is all overhead. With more, the curvature costs about this many passes.
_FEW_ROWS, _CURVATURE_COST = 5000, 1.5


def conditional_problem(model_frame: ModelFrame) -> Problem:
    refuse_huge_values(model_frame, model_frame.spec.terms, _LARGEST_RATIO)
    found, sets = _batches(model_frame)
    blocks = MemorySource[Block](found)
    basis, gram = model_basis(model_frame, blocks, lambda _: None)
    working = WorkingColumns(blocks, basis, gram, None, 0.0 if model_frame.sample.used < _FEW_ROWS else _CURVATURE_COST)
    informative = sum(batch.strata for batch in found)
    strata = f"{sets:,} strata ({sets - informative:,} uninformative, with one outcome only)"
    return Problem(
        kind=KIND,
        wording=Wording("Conditional logistic regression", f"{subject(model_frame)}, in {strata}", "odds ratio"),
        model_frame=model_frame,
        working=working,
        likelihood=ConditionalLikelihood(working.rebased, min(informative, LARGEST_SCALE), working.curvature_cost),
        start=np.zeros(basis.rank),
        rebuild=conditional_problem,
        predictor=MatchedPredictor(),
        aliases=basis.null,
        has_firth=True,
    )


def _batches(model_frame: ModelFrame) -> tuple[list[Batch], int]:
    """The informative strata, and how many strata there are in all."""
    block, roles = only(model_frame.chunks, "conditional_logit()"), model_frame.spec.roles
    weights = block.weights if "prob_weights" in roles else None
    strata = as_labels(block.rows[roles["strata"]]).codes
    sizes = np.bincount(strata, block.frequencies)
    cases = np.bincount(strata, weighted(block.y, block.frequencies))
    states = np.where(cases < sizes, sizes * cases, 0)
    if states.max() > _LARGEST_STRATUM:
        raise DataError(
            f"A stratum has {sizes[states.argmax()]:,.0f} rows, and rows × cases may be at most "
            f"{_LARGEST_STRATUM:,}. With strata this large, glmfit.logit with C(stratum) gives the same answer."
        )
    rows = np.arange(len(block))
    if block.frequencies is not None:
        weights = None if weights is None else weights / block.frequencies
        rows = rows.repeat(np.rint(block.frequencies).astype(np.intp))
    grids = [rows[grid] for grid in batches(strata[rows], block.y[rows])]
    count = int(np.count_nonzero(sizes))
    if not grids:
        raise DataError(
            f"No stratum of {roles['strata']!r} has both a case and a control ({counted(count, 'set')} in all), "
            "so there is nothing to compare. Check strata=."
        )
    per_stratum = {
        role: as_labels(block.rows[name]).codes for role, name in roles.items() if option_of(role) == "cluster"
    }
    for role, values in (per_stratum | ({} if weights is None else {"prob_weights": weights})).items():
        if not all(np.allclose(values[grid], values[grid[0]], rtol=SAME_WEIGHT, atol=0) for grid in grids):
            raise DataError(f"{option_of(role)}= differs within a stratum. Give all rows of a matched set one value.")
    return [_batch(block, weights, grid) for grid in grids], count


def _batch(block: Block, weights: Array | None, grid: Array) -> Batch:
    part = block.take(grid.ravel())
    # Differences from the stratum's first row are exactly 0 for whatever is constant within it.
    x = part.design.toarray().T[1:].reshape(-1, *grid.shape)
    design = Design.of((x - x[:, :1]).reshape(len(x), -1))
    return Batch(design, part.y, part.rows, part.offset, select(weights, grid.ravel()), strata=grid.shape[1])

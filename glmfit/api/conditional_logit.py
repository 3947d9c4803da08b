"""Conditional logistic regression, for matched sets."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from glmfit.api.fit import Fit
from glmfit.api.glm import say_outcome, subject
from glmfit.api.options import Keywords, Options
from glmfit.arrays import Array
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.design.matrix import Design, select
from glmfit.design.source import MemorySource, only
from glmfit.design.threads import numerical
from glmfit.errors import DataError, FormulaError, counted
from glmfit.formula.columns import as_labels
from glmfit.formula.functions import caller_scope
from glmfit.formula.model_frame import ModelFrame, build_model_frame
from glmfit.formula.outcome import ResponseType
from glmfit.inference.class_predictors import MatchedPredictor
from glmfit.inference.estimation import fit_model
from glmfit.inference.model import CoefficientIndex
from glmfit.models.aliasing import model_basis
from glmfit.models.conditional_logit.likelihood import LARGEST_STRATUM, Batch, ConditionalLikelihood, batches
from glmfit.models.outliers import refuse_huge_values
from glmfit.models.problem import LARGEST_SCALE, Problem, WorkingColumns

# The information is a difference of squares, so a value this many times the usual size leaves it four digits.
_LARGEST_RATIO = 1e6


@numerical
def conditional_logit(formula: str, data: Any, strata: Any, **options: Unpack[Keywords]) -> Fit:
    """Fit a logistic regression within matched sets, by the exact conditional likelihood.

    Args:
        formula: A patsy formula. It has no intercept, as each stratum's own is conditioned away.
        data: The rows, in memory.
        strata: The matched set of each row: a column's name, a Series or an array.
        **options: As for `logit`, without `trials`, `var_weights` and `exposure`. Sampling weights and clusters
            must be constant within a stratum.
    """
    read = Options.read("conditional_logit", options, ("trials", "var_weights", "exposure"))
    if strata is None:
        raise ValueError("strata= must give each row's matched set. Without sets, use glmfit.logit.")
    per_row = read.per_row() | {"strata": strata}
    model_frame = build_model_frame(
        formula, data, ResponseType("event", read.event), caller_scope(), per_row, read.missing, intercept=True
    )
    spec = model_frame.spec
    if spec.width == 1:
        raise FormulaError(f"The formula {formula!r} has no predictor, and a conditional logit has no intercept.")
    refuse_huge_values(model_frame, spec.terms, _LARGEST_RATIO)
    found, sets = _batches(model_frame)
    blocks = MemorySource[Block](found)
    basis, gram = model_basis(model_frame, blocks, lambda _: None)
    working = WorkingColumns(blocks, basis, gram, None, 0.0 if model_frame.sample.used < 5000 else 1.5)
    informative = sum(batch.strata for batch in found)
    problem = Problem(
        kind="conditional_logit",
        title="Conditional logistic regression",
        subject=f"{subject(model_frame)}, in {sets:,} strata ({sets - informative:,} uninformative, with one outcome only)",
        ratio="odds ratio",
        model_frame=model_frame,
        working=working,
        likelihood=ConditionalLikelihood(working.rebased, min(informative, LARGEST_SCALE), working.curvature_cost),
        start=np.zeros(basis.rank),
        curvature=None,
        expansion=Basis.expand,
        naming=CoefficientIndex(spec.names[1:], np.arange(1, spec.width)),
        predictor=MatchedPredictor(),
        aliases=basis.null,
        has_firth=True,
        say=partial(say_outcome, spec.outcome),
        nothing_to_fit="is constant within every stratum",
    )
    return Fit(fit_model(problem, read))


def _batches(model_frame: ModelFrame) -> tuple[list[Batch], int]:
    """The informative strata, and how many strata there are in all."""
    block, roles = only(model_frame.chunks, "conditional_logit()"), model_frame.spec.roles
    weights = block.weights if "prob_weights" in roles else None
    strata = as_labels(block.rows[roles["strata"]]).codes
    sizes, cases = (
        np.bincount(strata, block.frequencies),
        np.bincount(strata, block.y * (1 if block.frequencies is None else block.frequencies)),
    )
    if (sizes * cases)[cases < sizes].max(initial=0) > LARGEST_STRATUM:
        raise DataError(
            f"A stratum has {sizes[(sizes * cases).argmax()]:,.0f} rows, and rows × cases may be at most "
            f"{LARGEST_STRATUM:,}. With strata this large, glmfit.logit with C(stratum) gives the same answer."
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
    per_stratum = {role: as_labels(block.rows[roles[role]]).codes for role in ("cluster", "cluster2") if role in roles}
    for role, values in (per_stratum | ({} if weights is None else {"prob_weights": weights})).items():
        if not all(np.allclose(values[grid], values[grid[0]], rtol=1e-12, atol=0) for grid in grids):
            raise DataError(f"{role.rstrip('2')}= differs within a stratum. Give all rows of a matched set one value.")
    return [_batch(block, weights, grid) for grid in grids], count


def _batch(block: Block, weights: Array | None, grid: Array) -> Batch:
    part = block.take(grid.ravel())
    # Differences from the stratum's first row are exactly 0 for whatever is constant within it.
    x = part.design.toarray().T[1:].reshape(-1, *grid.shape)
    design = Design.of((x - x[:, :1]).reshape(len(x), -1))
    return Batch(design, part.y, part.rows, part.offset, select(weights, grid.ravel()), strata=grid.shape[1])

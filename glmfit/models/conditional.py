"""Conditional logistic regression, for matched sets."""

from functools import partial
from typing import Any, Unpack

import numpy as np

from glmfit.arrays import Array
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.design.matrix import Design, select
from glmfit.design.source import MemorySource, only
from glmfit.design.threads import numerical
from glmfit.engine.conditional import LARGEST_STRATUM, Batch, ConditionalLikelihood, batches
from glmfit.errors import DataError, FormulaError, counted
from glmfit.formula.columns import as_labels
from glmfit.formula.functions import caller_scope
from glmfit.formula.intake import Intake, take_in
from glmfit.formula.outcome import Wanted
from glmfit.inference.class_predictors import MatchedPredictor
from glmfit.inference.model import Naming
from glmfit.models.aliasing import model_basis
from glmfit.models.glm import say_outcome, subject
from glmfit.models.options import Keywords, Options
from glmfit.models.outliers import refuse_huge_values
from glmfit.models.pipeline import fit_model
from glmfit.models.problem import LARGEST_SCALE, Problem, Working
from glmfit.results.fit import Fit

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
    intake = take_in(formula, data, Wanted("event", read.event), caller_scope(), per_row, read.missing, intercept=True)
    spec = intake.spec
    if spec.width == 1:
        raise FormulaError(f"The formula {formula!r} has no predictor, and a conditional logit has no intercept.")
    refuse_huge_values(intake, spec.terms, _LARGEST_RATIO)
    found, sets = _batches(intake)
    blocks = MemorySource[Block](found)
    basis, gram = model_basis(intake, blocks, lambda _: None)
    working = Working(blocks, basis, gram, None, 0.0 if intake.census.used < 5000 else 1.5)
    informative = sum(batch.strata for batch in found)
    problem = Problem(
        kind="conditional_logit",
        title="Conditional logistic regression",
        subject=f"{subject(intake)}, in {sets:,} strata ({sets - informative:,} uninformative, with one outcome only)",
        ratio="odds ratio",
        intake=intake,
        working=working,
        likelihood=ConditionalLikelihood(working.rebased, min(informative, LARGEST_SCALE), working.curvature_cost),
        start=np.zeros(basis.rank),
        curvature=None,
        expansion=Basis.expand,
        naming=Naming(spec.names[1:], np.arange(1, spec.width)),
        predictor=MatchedPredictor(),
        aliases=basis.null,
        has_firth=True,
        say=partial(say_outcome, spec.outcome),
        nothing_to_fit="is constant within every stratum",
    )
    return Fit(fit_model(problem, read))


def _batches(intake: Intake) -> tuple[list[Batch], int]:
    """The informative strata, and how many strata there are in all."""
    block, roles = only(intake.chunks, "conditional_logit()"), intake.spec.roles
    weights = block.weights if "prob_weights" in roles else None
    strata = as_labels(block.rows[roles["strata"]]).codes
    sizes, cases = (
        np.bincount(strata, block.repeats),
        np.bincount(strata, block.y * (1 if block.repeats is None else block.repeats)),
    )
    if (sizes * cases)[cases < sizes].max(initial=0) > LARGEST_STRATUM:
        raise DataError(
            f"A stratum has {sizes[(sizes * cases).argmax()]:,.0f} rows, and rows × cases may be at most "
            f"{LARGEST_STRATUM:,}. With strata this large, glmfit.logit with C(stratum) gives the same answer."
        )
    rows = np.arange(len(block))
    if block.repeats is not None:
        weights = None if weights is None else weights / block.repeats
        rows = rows.repeat(np.rint(block.repeats).astype(np.intp))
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

"""From the Problem of independent rows to that of GEE."""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, only
from glmfit.errors import DataError, counted
from glmfit.families import NegativeBinomial
from glmfit.formula.crossing import Crossing
from glmfit.formula.model_frame import ModelFrame
from glmfit.models.gee import KIND
from glmfit.models.gee.ar1 import Autoregressive
from glmfit.models.gee.clusters import ClusterBlock, cluster_blocks
from glmfit.models.gee.correlation import WorkingCorrelation
from glmfit.models.gee.equations import EstimatingEquations
from glmfit.models.gee.exchangeable import Exchangeable
from glmfit.models.gee.times import Times
from glmfit.models.gee.unstructured import Unstructured
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.problem import Problem


def _all_rows(model_frame: ModelFrame) -> Block:
    return only(model_frame.chunks, "GEE (correlation=)")


def correlated_rows(model_frame: ModelFrame, structure: str) -> tuple[list[ClusterBlock], WorkingCorrelation]:
    """The rows in whole clusters, and a working correlation that is yet to be estimated."""
    block, spec = _all_rows(model_frame), model_frame.spec
    times = Times.of(block.rows, spec.roles["time"]) if "time" in spec.roles else None
    blocks = cluster_blocks(block, spec, times)
    runs = [block.runs for block in blocks]
    if sum(len(part.sizes) for part in runs) == 1:
        raise DataError("cluster= has one cluster in the rows used. GEE needs many.")
    if (largest := max(part.counts.max() for part in runs)) == 1:
        raise DataError(
            "Every cluster has one row, so there is no correlation to estimate. "
            "Check cluster=, or leave out correlation=."
        )
    if times is None:
        return blocks, Exchangeable(largest)
    if structure == "ar1":
        return blocks, Autoregressive.of(times, runs)
    return blocks, Unstructured.of(times, runs)


def estimating_equations(
    problem: Problem, fitted: GlmLikelihood, blocks: list[ClusterBlock], correlation: WorkingCorrelation
) -> EstimatingEquations:
    """`fitted` is the likelihood of independent rows at its maximum, which has any θ."""
    rebased = MemorySource[Block](blocks).kept(problem.working.basis.rebase)
    return EstimatingEquations(
        rebased, fitted.scale, fitted.curvature_cost, fitted.family, fitted.mean_outcome, correlation=correlation
    )


def cluster_sizes(model_frame: ModelFrame) -> Array:
    block = _all_rows(model_frame)
    return np.bincount(Crossing.of(block.rows, model_frame.spec.sampling.clusters[0]).groups.codes, block.frequencies)


def as_gee(problem: Problem, correlation: str, sizes: Array) -> Problem:
    """With GEE's abilities and wording. `correlation` is in words."""
    wording, family = problem.wording, problem.predictor.family
    least = "" if sizes.min() == sizes.max() else f"{sizes.min():,.0f} to "
    facts = [
        f"{len(sizes):,} clusters of {least}{counted(round(sizes.max()), 'row')}",
        f"Working correlation: {correlation}",
        f"{(wording.ratio or 'coefficient').capitalize()}s are population-averaged",
    ]
    if isinstance(family, NegativeBinomial) and family.estimates_theta:
        facts.append("Theta is estimated as for independent rows")
    wording = replace(
        wording,
        title=f"{wording.title}, GEE",
        fitted_by="Generalised estimating equations",
        facts=(*wording.facts, *facts),
    )
    return replace(problem, kind=KIND, wording=wording)

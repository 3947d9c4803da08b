"""From the Problem of independent rows to that of a mixed model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, only
from glmfit.families import NegativeBinomial
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.glm.negative_binomial import POISSON_LIMIT
from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.mixed import KIND
from glmfit.models.mixed.density import Density, FamilyDensity, NegativeBinomialDensity, OrdinalDensity
from glmfit.models.mixed.groups import Grouped
from glmfit.models.mixed.likelihood import MixedLikelihood
from glmfit.models.mixed.result import mixed_result
from glmfit.models.ordinal.likelihood import OrdinalLikelihood
from glmfit.models.problem import Problem
from glmfit.objectives.likelihood import Likelihood

# Forming the curvature costs about this many evaluations, and one more for each parameter that is differenced.
_CURVATURE_COST = 2
# A negative binomial starts with this share of the fixed part's κ, as the random effects explain some of it; and with
# at least this κ, as 0 is a stationary point.
_KAPPA_SHARE, _LEAST_KAPPA = 0.7, 0.1
# θ is infinite if it adds less than this share to the variance of the largest count.
_NO_EXCESS = 1e-6


def mixed_likelihood(problem: Problem, fixed: Likelihood, rows: Grouped) -> MixedLikelihood:
    """`fixed` is the likelihood of independent rows, with any θ as fitted."""
    blocks = MemorySource[Block](rows.blocks).kept(problem.working.basis.rebase)
    density = _density(problem, fixed)
    cost = _CURVATURE_COST + len(density.ancillary) + rows.loadings.size
    return MixedLikelihood(blocks, fixed.scale, cost, fixed, len(problem.start), rows.structure, density, rows.loadings)


def _density(problem: Problem, fixed: Likelihood) -> Density:
    if isinstance(fixed, OrdinalLikelihood):
        return OrdinalDensity(fixed.link, fixed.null_cuts())
    assert isinstance(fixed, GlmLikelihood)
    family = fixed.family
    if not (isinstance(family, NegativeBinomial) and family.estimates_theta):
        return FamilyDensity(family)
    block = only(problem.model_frame.chunks, "Random effects")
    codes, counts = pd.factorize(block.y)
    kappa = max(_KAPPA_SHARE / np.sqrt(family.theta), _LEAST_KAPPA)
    return NegativeBinomialDensity(family, kappa, counts, np.bincount(codes, block.weights))


def as_mixed(problem: Problem, likelihood: MixedLikelihood, rows: Grouped, coef: Array, method: str) -> Problem:
    """With a mixed model's parameters, abilities and wording. `coef` is its maximum, and `method` is in words."""
    wording, spec = problem.wording, problem.model_frame.spec
    counts = {term.name: len(grouping) for term, grouping in zip(spec.random, rows.groupings)}
    groups = ", ".join(f"{name} ({count:,})" for name, count in counts.items())
    within = f"{(wording.ratio or 'coefficient').capitalize()}s hold within a group"
    title = f"Mixed-effects {wording.title if wording.title.startswith('Poisson') else _lowered(wording.title)}"
    wording = replace(wording, title=title, facts=(*wording.facts, f"Groups: {groups}", within, method))
    predictor, density = problem.predictor, likelihood.density
    if isinstance(density, NegativeBinomialDensity):
        is_poisson = density.kappa**2 * density.counts.max() < _NO_EXCESS
        predictor = GlmPredictor(density.given.with_theta(POISSON_LIMIT) if is_poisson else density.family)
    return replace(
        problem,
        kind=KIND,
        wording=wording,
        likelihood=likelihood,
        predictor=predictor,
        start=np.append(problem.start, coef[likelihood.size :]),
        expansion=partial(_expand_fixed, problem.expansion, likelihood.size),
        other_parameters=len(coef) - likelihood.size,
        details=partial(mixed_result, spec, rows.groupings, likelihood),
    )


def _lowered(title: str) -> str:
    return title[0].lower() + title[1:]


def _expand_fixed(expansion: Callable[[Basis, Array], Array], size: int, basis: Basis, coef: Array) -> Array:
    return expansion(basis, coef[..., :size])

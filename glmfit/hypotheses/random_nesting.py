"""Likelihood-ratio tests of models that differ in their random effects."""

import itertools
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from glmfit.design.block import Block
from glmfit.errors import listing
from glmfit.fitting.marginal import maximise_marginal
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.settings import FitSettings
from glmfit.formula.crossing import Crossing
from glmfit.hypotheses.restricted import likelihood_ratio, restricted
from glmfit.inference.model import Model
from glmfit.models.mixed.likelihood import MixedLikelihood


class Added(NamedTuple):
    """What the big model's random part has beyond the small one's."""

    names: list[str]
    variances: int


def added_components(small: Model, big: Model, first: Block, second: Block) -> Added:
    """The blocks hold the same rows in the same order. Groupings are matched by the groups that they make."""
    inner, outer = _components(small, first), _components(big, second)
    if lacking := [name for key, name in inner.items() if key not in outer]:
        raise ValueError(
            f"The models are not nested: the second lacks {listing(lacking, 3, False)}. Give the smaller model first, "
            "or compare their AIC."
        )
    added = {key: name for key, name in outer.items() if key not in inner}
    return Added(list(added.values()), sum(len(effects) == 1 for _, effects in added))


def _components(model: Model, block: Block) -> dict[tuple[bytes, frozenset[str]], str]:
    found: dict[tuple[bytes, frozenset[str]], str] = {}
    for term in model.spec.random:
        groups = Crossing.of(block.rows, term.group).groups.codes
        partition, names = pd.factorize(groups)[0].tobytes(), model.spec.with_terms(term.terms).names
        found |= {(partition, frozenset([name])): f"sd({name}) of {term.name}" for name in names}
        for pair in itertools.combinations(names, 2) if term.is_correlated else ():
            found[partition, frozenset(pair)] = f"cor({', '.join(pair)}) of {term.name}"
    return found


def mixed_ratio(small: Model, big: Model) -> float:
    """The likelihood-ratio χ², with both models integrated by the big one's rule."""
    if small.is_firth != big.is_firth or (big.is_firth and small.spec.names != big.spec.names):
        raise ValueError(
            "Firth's penalty depends on the fixed terms, so a test of random effects needs the same fixed terms and "
            "the same firth= in both models."
        )
    inner, outer = (model.maximum_for("A likelihood-ratio test") for model in (small, big))
    likelihood = cast(MixedLikelihood, outer.likelihood)
    if big.is_firth and not small.spec.random:
        # A mixed model's penalty need not be the small model's own, so both fits take the big one's.
        held = np.eye(len(outer.solution.coef))[-likelihood.loadings.size :]
        return likelihood_ratio(big, restricted(big, held), outer.solution)
    objective, solution, points = inner.objective, inner.solution, likelihood.points
    if isinstance(objective.likelihood, MixedLikelihood) and objective.likelihood.points != points:
        objective, solution, _ = maximise_marginal(objective, solution.coef, [points], FitSettings())
    inner = replace(inner, objective=objective, solution=solution)
    return max(2 * (_height(outer) - _height(inner)), 0) if solution.converged else np.nan


def _height(maximum: Maximum) -> float:
    """The objective at the maximum, with all the likelihood's constants."""
    likelihood, coef = maximum.fitted_point()
    if isinstance(likelihood, MixedLikelihood):
        return maximum.solution.value + likelihood.blocks.sum(likelihood.density.constant)
    return maximum.solution.value + likelihood.log_likelihood(coef) - likelihood(coef, False).value

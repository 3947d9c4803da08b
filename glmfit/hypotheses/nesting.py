"""Tests of a small model against a big one, after checking that they are nested and used the same rows."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from glmfit.arrays import Array
from glmfit.deferred import Deferred
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource, only
from glmfit.design.threads import numerical
from glmfit.families import NegativeBinomial
from glmfit.formula.columns import as_labels
from glmfit.hypotheses.distributions import TESTS, Test, test_frame
from glmfit.hypotheses.restricted import likelihood_ratio, require_likelihood, restricted, score_statistic, without_test
from glmfit.inference.model import Model
from glmfit.inference.statistics import statistic
from glmfit.models.kind import Ability

if TYPE_CHECKING:
    from glmfit.hypotheses import random_nesting
else:
    random_nesting = Deferred("glmfit.hypotheses.random_nesting")

# A smaller statistic comes from the fits' tolerances, where a variance is 0 or θ is infinite.
_NO_GAIN = 1e-5
# Outcomes, weights and offsets that differ by less than this share are the same but for rounding.
_SAME_VALUE = 1e-12
# Of a random sum of the small model's unit columns, the big model leaves less than this if it spans them.
_UNSPANNED = 1e-6
_NOT_NESTED = "The models are not nested: {}. Give the smaller model first, or compare their AIC."


@numerical
def nested_test(small: Model, big: Model, test: str) -> tuple[pd.DataFrame, int]:
    """The test, and how many of the added parameters are at the edge of their range in the small model."""
    task, is_mixed = f"A {TESTS[test]} test", bool(small.spec.random or big.spec.random)
    for model in (small, big):
        model.require(Ability.NESTED_TESTS, task)
        require_likelihood(model, task, "wald_test() on the bigger model")
    if test != "lr" or is_mixed or small.is_firth:
        big.require_finite(task)
    frees_theta = is_on_boundary(small, big)
    if frees_theta and (test != "lr" or small.is_firth or big.is_firth):
        raise ValueError(
            "Poisson and negative binomial fits are compared by lr_test(), and by maximum likelihood. "
            "If either is Firth's, merge or remove the separated terms."
        )
    if _described(small).lower() != _described(big).lower() and not frees_theta:
        raise ValueError(_NOT_NESTED.format(f"one is a {_described(small)} and the other a {_described(big)}"))
    first, second = (only(model.rows_for(task), "Comparing two models (anova() does not)") for model in (small, big))
    classes = [list(model.spec.outcome.classes) for model in (small, big)]
    if big.predictor.has_reference and set(classes[0]) == set(classes[1]):
        # The reference class changes the codes, but not the model.
        first = replace(first, y=np.array([classes[1].index(label) for label in classes[0]])[first.y])
    first = _same_rows(first, second)
    random = random_nesting.added_components(small, big, first, second) if is_mixed else None
    names = [*(["theta"] if frees_theta else []), *(random.names if random else [])]
    if small.coefficients.rank > big.coefficients.rank - (not names):
        raise ValueError(
            _NOT_NESTED.format(
                f"the first has {small.coefficients.rank} coefficients and the second {big.coefficients.rank}"
            )
        )
    if names and test != "lr":
        raise ValueError("Models that differ in their random effects are compared by lr_test().")
    recipes = _recipes(small, big, first, second)
    df = big.coefficients.rank - small.coefficients.rank + len(names)
    if is_mixed and names:
        chi2 = random_nesting.mixed_ratio(small, big)
    elif big.is_limit or (test == "lr" and not is_mixed and _estimates_theta(big) and not small.is_firth):
        chi2 = ratio_of_fits(small, big, big)
    elif test == "lr":
        chi2 = likelihood_ratio(big, restricted(big, _restriction(big, recipes)), big.maximum_for(task).solution)
    else:
        held = _restriction(big, recipes)
        chi2 = score_statistic(big, restricted(big, held, curvature=True), held[:0])
    added = [term.name for term in big.spec.terms if term.name not in {other.name for other in small.spec.terms}]
    edges = frees_theta + (random.variances if random else 0)
    chi2 = 0.0 if edges and chi2 < _NO_GAIN else chi2
    frame = test_frame({"term": [" + ".join([*added, *names])]}, [Test(chi2, df, big.covariance.df)])
    if not edges:
        return frame, 0
    # Under the null, half of all samples put a variance at 0, where it adds nothing (Self and Liang 1987). For several
    # variances the same mixture is an upper bound on p (Kodde and Palm 1986).
    without = special.chdtrc(df - 1, chi2) if df > 1 else float(chi2 == 0)
    return frame.assign(p_value=(frame["p_value"] + without) / 2), edges


def ratio_of_fits(small: Model, big: Model, whole: Model) -> float:
    """The likelihood ratio of two separate fits, with the whole model's dispersion.

    The likelihood has a finite bound even where estimates are infinite, so this also tests separated terms.
    """
    if not (small.estimation.converged and big.estimation.converged):
        return without_test()
    if _estimates_theta(whole):
        return max(2 * (statistic(big, "llf") - statistic(small, "llf")), 0)
    return max(statistic(small, "deviance") - statistic(big, "deviance"), 0) / whole.covariance.dispersion


def _estimates_theta(model: Model) -> bool:
    return isinstance(model.family, NegativeBinomial) and model.family.estimates_theta and not model.is_firth


def is_on_boundary(small: Model, big: Model) -> bool:
    """Whether the small model is Poisson, and the big one a negative binomial that estimates θ, with the same link."""
    inner, outer = small.family, big.family
    if inner is None or not (isinstance(outer, NegativeBinomial) and outer.estimates_theta):
        return False
    return inner.name == "Poisson" and inner.link.name == outer.link.name


def _described(model: Model) -> str:
    family, title = model.family, model.wording.title.removeprefix("Mixed-effects ")
    if isinstance(family, NegativeBinomial) and not family.estimates_theta:
        return f"{title} with θ = {family.theta:g}"
    return title


def _same_rows(first: Block, second: Block) -> Block:
    """The first block, in the order of the second."""
    labels, wanted = first.rows.index, second.rows.index
    if not labels.equals(wanted):
        if len(labels) != len(wanted) or not labels.is_unique or ((order := labels.get_indexer(wanted)) < 0).any():
            raise ValueError(
                f"The models used different rows ({len(labels):,} and {len(wanted):,}), perhaps because of missing "
                "values. Fit both to the same complete rows, such as data.dropna(subset=[...])."
            )
        first = first.take(order)
    for part, name, default in (("y", "outcomes", 0), ("weights", "weights", 1), ("offset", "offsets", 0)):
        ours, theirs = (
            default if values is None else values for values in (getattr(first, part), getattr(second, part))
        )
        if not np.allclose(ours, theirs, rtol=_SAME_VALUE, atol=0):
            raise ValueError(
                f"The models' rows have different {name}. Fit both to the same data with the same options."
            )
    return first


def _recipes(small: Model, big: Model, first: Block, second: Block) -> Array:
    """Each working column of the small model, as a combination of the big one's."""
    inner, outer = small.maximum_for("A test"), big.maximum_for("A test")
    designs = [first.design, second.design]
    if big.spec.strata:
        designs = _within_strata(small, big, first, second)
    designs = [inner.basis.apply(designs[0]), outer.basis.apply(designs[1])]
    joint = replace(second, design=Design.side_by_side(designs))
    gram = MemorySource(joint.pieces()).sum(lambda block: block.design.gram(None))
    width = designs[0].width
    recipes = Cholesky(gram[width:, width:]).solve(gram[width:, :width]).T
    sizes = np.sqrt(gram.diagonal())
    probe = np.random.default_rng(0).uniform(1, 2, width) / sizes[:width]
    if np.linalg.norm(joint.design.dot(np.concatenate([probe, -probe @ recipes]))) > _UNSPANNED:
        raise ValueError(_NOT_NESTED.format("the second cannot reproduce all the terms of the first"))
    return recipes


def _restriction(big: Model, recipes: Array) -> Array:
    """The rows A for which the big model with A b = 0 is the small one."""
    outer = big.maximum_for("A test")
    # The same recipes carry each linear predictor's coefficients over.
    embedded = outer.likelihood.embed(recipes)
    scales = np.sqrt(outer.solution.information.diagonal)
    # A is the null space of those rows, found in units that make the information's diagonal 1.
    scaled = embedded * scales
    axes = np.linalg.svd(scaled / np.linalg.norm(scaled, axis=1, keepdims=True))[2]
    return axes[len(embedded) :] * scales


def _within_strata(small: Model, big: Model, first: Block, second: Block) -> list[Design]:
    """Both designs without their intercepts, as differences from the first row of each informative stratum."""
    ours, theirs = (
        pd.factorize(as_labels(block.rows[model.spec.roles["strata"]]).codes)[0]
        for model, block in ((small, first), (big, second))
    )
    if not np.array_equal(ours, theirs):
        raise ValueError("The models' rows have different strata. Fit both with the same strata=.")
    leaders = np.unique(ours, return_index=True)[1][ours]
    informative = np.bincount(ours, second.y != second.y[leaders])[ours] > 0
    panels = (block.design.toarray().T[1:] for block in (first, second))
    return [Design.of((x - x[:, leaders]) * informative) for x in panels]

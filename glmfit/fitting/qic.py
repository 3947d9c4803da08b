"""Pan's (2001) quasi-likelihood information criterion: −2 Q + 2 tr(Ω V).

Q is the quasi-likelihood of independent rows at the GEE estimates, Ω the information of the independence fit, and V
the sandwich covariance without any correction.
"""

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.layout import dense
from glmfit.families import NegativeBinomial
from glmfit.fitting.maximum import Maximum
from glmfit.formula.crossing import Crossing
from glmfit.models.glm.likelihood import GlmLikelihood


def qic(independent: Maximum, maximum: Maximum) -> float:
    likelihood, lower, coef = independent.likelihood, independent.solution.information.lower, maximum.fitted_point()[1]
    assert isinstance(likelihood, GlmLikelihood)
    family = likelihood.family
    # The terms that a quasi-likelihood leaves out depend on θ, which differs between fits.
    value = likelihood.log_likelihood(coef) if isinstance(family, NegativeBinomial) else likelihood(coef, False).value
    penalty = float(np.trace(lower.T @ _plain_sandwich(maximum) @ lower))
    # geepack divides only the penalty by Σ r² / N. Where that has the outcome's units, the ranking of models would
    # depend on them, so there both terms are left in those units.
    if not family.estimates_dispersion and (pearson := likelihood.pearson(independent.solution.coef)):
        penalty *= independent.problem.model_frame.sample.nobs / pearson
    return 2 * (penalty - value)


def _plain_sandwich(maximum: Maximum) -> Array:
    """CR0. Each cluster lies in one block, which spares the merging of clusters that `covariance/` does."""
    problem, equations, coef = maximum.problem, maximum.objective.likelihood, maximum.solution.coef
    assert isinstance(equations, GlmLikelihood)

    def meat(block: Block) -> Array:
        design, scores = equations.row_scores(coef, block)
        groups = Crossing.of(block.rows, problem.model_frame.spec.sampling.clusters[0]).groups
        sums = design.group_sums(scores, groups.codes, groups.count)
        return dense(sums.T @ sums)

    bread = maximum.solution.information.inverse()
    return bread @ equations.whole(maximum.basis.over(problem.model_frame.chunks)).sum(meat) @ bread

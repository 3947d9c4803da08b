"""Pan's (2001) quasi-likelihood information criterion: −2 Q + 2 tr(Ω V).

Q is the quasi-likelihood of independent rows at the GEE estimates, Ω the information of the independence fit, and V
the sandwich covariance without any correction.
"""

import numpy as np

from glmfit.arrays import Array
from glmfit.families import NegativeBinomial
from glmfit.models.glm.likelihood import GlmLikelihood


def qic(likelihood: GlmLikelihood, coef: Array, covariance: Array, information: Array, dispersion: float) -> float:
    """The likelihood, its information and Σ r² / N are those of the independence fit."""
    family = likelihood.family
    # The terms that a quasi-likelihood leaves out depend on θ, which differs between fits.
    value = likelihood.log_likelihood(coef) if isinstance(family, NegativeBinomial) else likelihood(coef, False).value
    penalty = float(np.sum(information * covariance))
    # geepack divides only the penalty by the dispersion. Where that has the outcome's units, so would the ranking of
    # models, so there both terms are left in those units.
    return -2 * value + 2 * (penalty if family.estimates_dispersion else penalty / dispersion)

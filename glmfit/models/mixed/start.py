"""A start for a mixed model, from the fit without random effects."""

import numpy as np

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky
from glmfit.models.mixed.density import NegativeBinomialDensity
from glmfit.models.mixed.likelihood import MixedLikelihood

#: The variance of the latent error under each link. The Cauchy distribution has none.
LATENT_VARIANCES = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}
# The first standard deviation of each effect, and how many times it is updated.
_FIRST, _ROUNDS = 0.7, 2
# An update from few groups can be wild, so no start is larger than this.
_LARGEST = 3.0
# The modes need only show roughly how much groups differ.
_ROUGH = 0.1
# Of the modes' moments, so that no variance starts at exactly 0, where its score is 0 too.
_RIDGE = 1e-4


def mixed_start(likelihood: MixedLikelihood, coef: Array, has_intercept: bool) -> Array:
    """`coef` are the fixed part's own estimates."""
    loadings, structure, link = likelihood.loadings, likelihood.structure, likelihood.link.name
    kappa = likelihood.density.ancillary if isinstance(likelihood.density, NegativeBinomialDensity) else np.zeros(0)

    def with_variances(lower: Array) -> Array:
        """The fixed part's fit describes means that are averaged over the effects."""
        variance = (lower**2).sum()
        if link == "log":
            conditional = np.append(coef[0] - variance / 2, coef[1:]) if has_intercept else coef
        else:
            conditional = coef * np.sqrt(1 + variance / LATENT_VARIANCES.get(link, LATENT_VARIANCES["logit"]))
        return np.concatenate([conditional, kappa, lower[loadings.is_free]])

    lower, back = _FIRST * np.eye(len(loadings.order)), np.argsort(loadings.order)
    is_block, shares = loadings.is_free | loadings.is_free.T, structure.shares[:, None]
    for _ in range(_ROUNDS):
        if (modes := likelihood.modes(with_variances(lower), likelihood.latest.modes, _ROUGH)) is None:
            break
        likelihood.latest.modes, u = modes, modes.u + modes.step
        # MacKay's update: the modes' sum of squares, over the degrees of freedom that they use.
        squares, used = (
            (shares * values).sum(axis=-1)[np.ix_(back, back)] * is_block
            for values in (u[:, None] * u, np.eye(len(u))[..., None] - modes.precision.factor.inverse())
        )
        whiten = Cholesky(used).root
        updated = lower @ Cholesky(whiten @ squares @ whiten.T + _RIDGE * np.eye(len(u))).lower
        lower = np.clip(updated, -_LARGEST, _LARGEST)
    return with_variances(lower)

"""CR2 (Bell and McCaffrey 2002) and CR3, which make up for how closely each cluster fits itself.

With B a cluster's share of the information, its whitened score s becomes (1 − B)^(−1/2) s for CR2, which is unbiased
under the model. For CR3 it becomes (1 − B)⁻¹ s, the one-step jackknife.
"""

from dataclasses import replace

import numpy as np

from glmfit.covariance.cluster import MOST_SHARE_VALUES, clustered, clustered_by, share_values, with_own_directions
from glmfit.covariance.cluster_shares import cluster_shares
from glmfit.covariance.cluster_sums import cluster_scores
from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.sandwich import sandwich
from glmfit.covariance.satterthwaite import Satterthwaite
from glmfit.covariance.shares import gains
from glmfit.covariance.subsample import proportional_sample
from glmfit.design.layout import dense
from glmfit.errors import DataError

_POWERS = {"CR2": 0.5, "CR3": 1.0}
# All clusters are adjusted up to this many, or this many for each coefficient. Of more, those with a leverage above
# 1/150 are, and a sample of the others stands for them all: their adjustments are so small that the errors are right
# to 0.1%.
_ADJUSTED_IN_ALL, _ADJUSTED_FOR_EACH = 2000, 150


class TooLarge(DataError):
    """The clusters' shares of the information would not fit in memory."""


def by_default(point: FittedPoint, kind: str) -> Covariance:
    """CR2 wherever it can be had."""
    try:
        return bias_reduced(point, "CR2")
    except TooLarge:
        found = clustered(point, "CR1")
        return replace(found, description=f"{found.description}, as the model is too large for CR2")


def bias_reduced(point: FittedPoint, kind: str) -> Covariance:
    width, root = len(point.coef), point.information.root
    most = max(_ADJUSTED_IN_ALL, _ADJUSTED_FOR_EACH * width)
    (clusters,) = cluster_scores(point, point.sampling.clusters, leverages_above=most)
    chosen, weights = proportional_sample(clusters.leverages, most)
    if share_values(clusters.sizes[chosen], width) > MOST_SHARE_VALUES:
        raise TooLarge(
            f"{kind} for {width:,} coefficients and {len(clusters):,} clusters of this size needs over "
            f"{8 * MOST_SHARE_VALUES // 10**6} MB. Absorb the largest factors, as in 'y ~ x | firm', or use vcov='CR1'."
        )
    description = clustered_by(point, [len(clusters)], kind)
    scores = dense(clusters.scores[chosen])
    if not np.isfinite(scores).all() or not np.isfinite(root).all():
        return sandwich(point, np.full((width, width), np.nan), kind, description, len(clusters) - 1)
    shares = cluster_shares(point, clusters, chosen)
    change = np.zeros_like(scores)
    for members, values, vectors in shares:
        along = np.einsum("grp,gp->gr", vectors, scores[members] @ root.T)
        change[members] = np.einsum("gr,grp->gp", (gains(values, _POWERS[kind]) - 1) * along, vectors)
    adjusted = scores + weights[:, None] * change @ point.information.lower.T
    meat = adjusted.T @ adjusted
    if len(chosen) < len(clusters):
        meat += dense(clusters.scores.T @ clusters.scores) - scores.T @ scores
    df = len(clusters) - 1
    found = with_own_directions(point, sandwich(point, meat, kind, description, df, most_directions=df), shares)
    return replace(found, satterthwaite=Satterthwaite.of(root, shares, weights)) if kind == "CR2" else found

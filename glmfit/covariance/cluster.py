"""Cluster-robust errors without an adjustment of the scores, in one way or two (Cameron, Gelbach and Miller 2011).

CR0 has no small-sample factor. CR1 has G / (G − 1) × (n − 1) / (n − k), for G clusters, n rows and k parameters.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.cluster_shares import cluster_shares
from glmfit.covariance.cluster_sums import cluster_scores
from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.sandwich import correction, sandwich
from glmfit.covariance.shares import Shares, own_directions
from glmfit.design.layout import dense

#: The most numbers that the clusters' shares of the information may take: 400 MB.
MOST_SHARE_VALUES = 50_000_000


def clustered(point: FittedPoint, kind: str) -> Covariance:
    ways = point.sampling.clusters
    # Two ways add up, less their intersection.
    found = cluster_scores(point, [*ways, point.sampling.cluster_columns] if len(ways) == 2 else ways)
    meat = np.zeros((len(point.coef), len(point.coef)))
    for sign, clusters in zip((1, 1, -1), found):
        factor = 1.0 if kind == "CR0" else len(clusters) / (len(clusters) - 1)
        meat += sign * factor * dense(clusters.scores.T @ clusters.scores)
    if kind != "CR0":
        meat *= correction(point.nobs - 1, point.nobs - point.parameters)
    counts = [len(clusters) for clusters in found[: len(ways)]]
    # The G clusters' scores add up to 0, so they span only G − 1 directions.
    df = min(counts) - 1
    covariance = sandwich(point, meat, kind, clustered_by(point, counts, kind), df, most_directions=df)
    if len(ways) > 1 or df >= len(meat) or share_values(found[0].sizes, len(meat)) > MOST_SHARE_VALUES:
        return covariance
    # So few clusters leave directions without variation anyway, and only their shares tell which are one cluster's.
    return with_own_directions(point, covariance, cluster_shares(point, found[0], np.arange(counts[0])))


def clustered_by(point: FittedPoint, counts: Sequence[int], kind: str) -> str:
    names = (":".join(way).rstrip("=") for way in point.sampling.clusters)
    by = " and ".join(f"{name} ({count:,} clusters)" for name, count in zip(names, counts))
    return f"{kind} standard errors, clustered by {by}"


def share_values(sizes: Array, width: int) -> float:
    return width * np.minimum(sizes, width).sum()


def with_own_directions(point: FittedPoint, covariance: Covariance, shares: Sequence[Shares]) -> Covariance:
    own = own_directions(shares)
    return replace(covariance, null_space=own @ point.information.root) if len(own) else covariance

"""CR2's degrees of freedom: Satterthwaite's for one estimate, and the approximate Hotelling test's for several.

For q whitened, orthonormal contrasts C, Pustejovsky and Tipton (2018) match the total variance of their estimated
covariance to a Wishart's, on q (q + 1) / total degrees of freedom. Under the working model,

    total = Σ_gh tr(P_gh)² + tr(P_gh P_gh),    P_gg = C' B_g C,    P_gh = −C' A_g A_h C,    A_g = B_g (1 − B_g)^(−1/2).

That is a quadratic form in CC', so one matrix holds it for all contrasts. The matrix has p⁴/4 entries, so a wider
model goes through its clusters instead.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.shares import Shares, gains, own_directions
from glmfit.covariance.subsample import proportional_sample

#: Up to this many columns, the quadratic form is always the quicker way; and up to this many, it is for many rows.
_ALWAYS_BY_FORM, MOST_BY_FORM, _MANY_ROWS = 16, 30, 1000
# Contrasts are taken in batches whose largest array has about this many numbers.
_BATCH_VALUES = 500_000
# A joint test sums P_gh over all g, and over a sample of h if there are more than this many or they would cost more
# operations than this. Those terms are then a small part of the total.
_MOST_PAIRED, _PAIRING_COST, _FEWEST_PAIRED = 500, 3e9, 8
# The most second moments that may take the place of those pairs (32 MB).
_MOST_MOMENTS = 4_000_000


@dataclass(frozen=True, eq=False)
class DegreesOfFreedom(ABC):
    #: The root of the model's own covariance. Its product with a row of a Jacobian is that row's whitened contrast.
    model_root: Array

    @abstractmethod
    def of_each(self, rows: Array) -> Array: ...

    @abstractmethod
    def of_all(self, rows: Array) -> float:
        """For the joint test of these rows."""


@dataclass(frozen=True, eq=False)
class TotalVariance:
    """The total as a quadratic form in the upper triangle of CC'. It is a sum over all clusters, and shows none."""

    matrix: Array

    @property
    def width(self) -> int:
        return math.isqrt(2 * len(self.matrix))

    def of_each(self, contrasts: Array) -> Array:
        first, second = np.triu_indices(self.width)
        columns = np.ascontiguousarray(contrasts.T)
        products = columns[first] * columns[second]
        return np.einsum("ij,ij->j", self.matrix @ products, products)

    def of_all(self, contrasts: Array) -> float:
        products = (contrasts.T @ contrasts)[np.triu_indices(self.width)]
        return float(products @ self.matrix @ products)


@dataclass(frozen=True, eq=False)
class ByCluster:
    """The clusters' shares, in batches of one rank r."""

    #: Clusters × r × p: Z, such that B = Z'Z and A = Z' diag(gains) Z.
    roots: list[Array]
    gains: list[Array]
    #: How many clusters each stands for, through all the batches.
    weights: Array

    @property
    def width(self) -> int:
        return self.roots[0].shape[-1]

    def _parts(self, contrasts: Array) -> tuple[list[Array], list[Array]]:
        """For each batch: Z C, and diag(gains) Z C."""
        plain = [np.tensordot(root, contrasts.T, 1) for root in self.roots]
        return plain, [part * gain[..., None] for part, gain in zip(plain, self.gains)]

    def of_each(self, contrasts: Array) -> Array:
        step = max(_BATCH_VALUES // max(len(self.weights) * self.width, 1), 1)
        return np.concatenate([self._of_each(contrasts[k : k + step]) for k in range(0, len(contrasts), step)])

    def _of_each(self, contrasts: Array) -> Array:
        plain, gained = self._parts(contrasts)
        own = np.concatenate([(part**2).sum(axis=1) for part in plain])
        moved = np.concatenate([part.swapaxes(1, 2) @ root for part, root in zip(gained, self.roots)])
        # For each contrast, the rows A_g c. Their products with one another are the P_gh.
        moved = np.ascontiguousarray((moved * np.sqrt(self.weights)[:, None, None]).swapaxes(0, 1))
        gram = moved @ moved.swapaxes(1, 2) if len(self.weights) < self.width else moved.swapaxes(1, 2) @ moved
        between = (gram**2).sum(axis=(1, 2)) - ((moved**2).sum(axis=2) ** 2).sum(axis=1)
        return 2 * (self.weights @ own**2 + between)

    def of_all(self, contrasts: Array) -> float:
        plain, gained = self._parts(contrasts)
        own = self.weights @ np.concatenate([_traces(part, part) for part in plain])
        sizes = self.weights * np.concatenate([(part**2).sum(axis=(1, 2)) for part in gained])
        cost = sum(part.size for part in gained) * (self.width + len(contrasts))
        count = int(np.clip(_PAIRING_COST / max(cost, 1), _FEWEST_PAIRED, _MOST_PAIRED))
        sample, stands_for = proportional_sample(sizes, count)
        moments = (self.width * len(contrasts)) ** 2
        is_narrow = moments <= _MOST_MOMENTS and moments * len(self.weights) < cost * len(sample)
        between = self._pairs_by_moments if is_narrow else self._pairs_in_turn
        return float(own + between(gained, sample, stands_for * self.weights[sample]))

    def _pairs_in_turn(self, gained: list[Array], sample: Array, sample_weights: Array) -> float:
        """The total's terms for each cluster h of the sample, with every other cluster g."""
        members = [(part[g], root[g]) for part, root in zip(gained, self.roots) for g in range(len(root))]
        total, step = 0.0, max(_BATCH_VALUES // max(sum(part.size * part.shape[-1] for part in gained), 1), 1)
        for start in range(0, len(sample), step):
            chosen = sample[start : start + step]
            moved = np.array([members[h][1].T @ members[h][0] for h in chosen])
            pairs = np.hstack([_traces(part, _times_each(root, moved)) for part, root in zip(gained, self.roots)])
            pairs[np.arange(len(chosen)), chosen] = 0
            total += sample_weights[start : start + step] @ pairs @ self.weights
        return total

    def _pairs_by_moments(self, gained: list[Array], sample: Array, sample_weights: Array) -> float:
        """The same sum from the second moments of the A_g C, which need no pairs but have (pq)² entries."""
        moved = np.concatenate([root.swapaxes(1, 2) @ part for root, part in zip(self.roots, gained)])
        chosen = moved[sample]
        of_all, of_sample = _moments(moved, np.sqrt(self.weights)), _moments(chosen, np.sqrt(sample_weights))
        with_itself = (sample_weights * self.weights[sample]) @ _traces(chosen, chosen)
        return np.vdot(of_all, of_sample + of_sample.swapaxes(1, 3)) - with_itself

    @cached_property
    def as_form(self) -> TotalVariance:
        width = self.width
        shares = np.concatenate([root.swapaxes(1, 2) @ root for root in self.roots])
        gained = np.concatenate([root.swapaxes(1, 2) * g[:, None] @ root for root, g in zip(self.roots, self.gains)])
        single = _moments(gained, np.sqrt(self.weights)).swapaxes(1, 2).reshape(width**2, width**2)
        # The moments of A_g A_h over all pairs, in which those with g = h give way to B_g.
        tensor = (single @ single).reshape([width] * 4).swapaxes(1, 2)
        tensor = tensor - _moments(gained @ gained, self.weights) + _moments(shares, np.sqrt(self.weights))
        tensor = tensor + tensor.transpose(1, 2, 3, 0)
        # CC' is symmetric, so each entry below its diagonal is folded onto the one above.
        first, second = np.triu_indices(width)
        halves = np.where(first == second, 0.5, 1)
        folded = (tensor[first, second] + tensor[second, first]) * halves[:, None, None]
        matrix = (folded[:, first, second] + folded[:, second, first]) * halves
        return TotalVariance((matrix + matrix.T) / 2)


def _moments(matrices: Array, scales: Array) -> Array:
    """Σ scale² × M[a, b] M[c, d]."""
    shape = matrices.shape[1:]
    flat = matrices.reshape(len(matrices), math.prod(shape)) * scales[:, None]
    return (flat.T @ flat).reshape(shape * 2)


def _times_each(roots: Array, matrices: Array) -> Array:
    """Clusters × r × p, times each of H × p × q, in one product: H × clusters × r × q."""
    count, rank, width = roots.shape
    return (roots.reshape(count * rank, width) @ matrices).reshape(len(matrices), count, rank, matrices.shape[-1])


def _traces(left: Array, right: Array) -> Array:
    """tr(P)² + tr(P P), for P = left' right in each cluster."""
    product = left.swapaxes(1, 2) @ right
    return np.einsum("...ss->...", product) ** 2 + np.einsum("...st,...ts->...", product, product)


@dataclass(frozen=True, eq=False)
class Satterthwaite(DegreesOfFreedom):
    #: In the first whitened coordinates. Any others belong to single clusters, and have the model's own variance.
    total: ByCluster | TotalVariance

    @classmethod
    def of(cls, model_root: Array, shares: Sequence[Shares], weights: Array) -> "Satterthwaite":
        gained = [gains(part.values, 0.5) for part in shares]
        roots = [part.vectors * np.sqrt(part.values * (gain > 0))[..., None] for part, gain in zip(shares, gained)]
        if count := len(own := own_directions(shares)):
            rotation = np.linalg.qr(own.T, mode="complete")[0][:, ::-1]
            model_root, shared = rotation.T @ model_root, rotation[:, : len(rotation) - count]
            roots = [np.tensordot(root, shared, 1) for root in roots]
        return cls(model_root, ByCluster(roots, gained, np.concatenate([weights[part.members] for part in shares])))

    def _total_for(self, count: int) -> ByCluster | TotalVariance:
        widest = MOST_BY_FORM if count > _MANY_ROWS else _ALWAYS_BY_FORM
        return self.total.as_form if isinstance(self.total, ByCluster) and self.total.width <= widest else self.total

    def of_each(self, rows: Array) -> Array:
        contrasts = rows @ self.model_root.T
        contrasts /= np.linalg.norm(contrasts, axis=1, keepdims=True)
        return 2 / np.maximum(self._total_for(len(rows)).of_each(contrasts[:, : self.total.width]), 0)

    def of_all(self, rows: Array) -> float:
        contrasts = np.linalg.qr(self.model_root @ rows.T)[0].T
        total = self._total_for(1).of_all(contrasts[:, : self.total.width])
        return len(rows) * (len(rows) + 1) / total if total > 0 else np.inf

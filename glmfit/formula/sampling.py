"""SamplingDesign: how the rows came to be in the data, as far as errors depend on it."""

from collections.abc import Mapping
from dataclasses import dataclass

from glmfit.arrays import Array
from glmfit.design.block import Block

#: The roles of the first and second way of clustering.
CLUSTER_ROLES = ("cluster", "cluster2")


@dataclass(frozen=True)
class SamplingDesign:
    """Each part is the name of a column. Without any, the rows are independent and equally likely."""

    #: The inverse of each row's chance of being sampled.
    weights: str | None = None
    #: One way of clustering, or two crossed ones.
    clusters: tuple[str, ...] = ()

    @classmethod
    def of(cls, roles: Mapping[str, str]) -> "SamplingDesign":
        return cls(roles.get("prob_weights"), tuple(roles[role] for role in CLUSTER_ROLES if role in roles))

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None

    @property
    def is_simple(self) -> bool:
        """Whether the likelihood describes the sampling too, so that its own errors and tests are valid."""
        return not (self.is_weighted or self.clusters)

    def observations(self, block: Block) -> Array | None:
        """How many units were observed in each row: frequency × trials, without what sampling weights stand for."""
        return block.frequencies if self.is_weighted else block.averaging_weights

"""SamplingDesign: how the rows came to be in the data, as far as errors depend on it."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.formula.survey_design import SurveyDesign

#: The roles of the first and second way of clustering. Further columns of a crossing are "cluster:1" and so on.
CLUSTER_ROLES = ("cluster", "cluster2")
#: Weights that differ by less than this share are equal but for the rounding of dividing out the frequencies.
SAME_WEIGHT = 1e-12


def option_of(role: str) -> str:
    """The option by which the user gave a role."""
    return "cluster" if role.startswith("cluster") else role.partition(":")[0]


def with_crossings(per_row: Mapping[str, Any], columns: Container[str]) -> dict[str, Any]:
    """With `cluster="a:b"` as one role for each of its columns, unless a column has that very name."""
    roles = dict(per_row)
    for role in CLUSTER_ROLES:
        if isinstance(name := roles.get(role), str) and ":" in name and name not in columns:
            roles[role], *others = (part.strip() for part in name.split(":"))
            roles |= {f"{role}:{position}": other for position, other in enumerate(others, 1)}
    return roles


@dataclass(frozen=True)
class SamplingDesign:
    """Without any of its parts, the rows are independent and equally likely."""

    #: The column with the inverse of each row's chance of being sampled.
    weights: str | None = None
    #: One way of clustering, or two. In each, a cluster is a combination of these columns' values.
    clusters: tuple[tuple[str, ...], ...] = ()
    #: A survey's strata and units, or its replicates.
    survey: SurveyDesign | None = None

    @classmethod
    def of(cls, roles: Mapping[str, str], survey: SurveyDesign | None = None) -> "SamplingDesign":
        ways = (tuple(name for role, name in roles.items() if role.split(":")[0] == way) for way in CLUSTER_ROLES)
        return cls(roles.get("prob_weights"), tuple(filter(None, ways)), survey)

    @property
    def cluster_columns(self) -> list[str]:
        return list(dict.fromkeys(name for way in self.clusters for name in way))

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

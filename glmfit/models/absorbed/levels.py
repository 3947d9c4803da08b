"""The levels' effects as they are reported, what the fit leaves open of them, and how many they count for."""

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.groups import is_nested
from glmfit.formula.crossing import Crossing
from glmfit.formula.sampling import SamplingDesign
from glmfit.models.absorbed.columns import WithinColumns
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.projection import Projection


def probes(block: Block, dummies: Dummies, columns: WithinColumns, rank: int) -> tuple[Array, Array]:
    """A random change of the effects, and of the design's coefficients, that moves no row."""
    null, rng = columns.basis.null, np.random.default_rng(0)
    slopes = np.zeros(block.design.width)
    if not len(null) and len(dummies.factors) == len(dummies.needed) == sum(dummies.used) - rank + 1:
        # A constant can move from one factor to another, but that changes no row, old or new.
        return np.zeros(dummies.width), slopes
    sizes = np.abs(null) @ columns.sizes
    slopes[1:] = rng.uniform(1, 2, len(null)) / np.where(sizes > 0, sizes, 1) @ null
    effects = rng.uniform(-1, 1, dummies.width)
    moved = block.design.dot(slopes) + sum(effects[span][f.codes] for span, f in zip(dummies.spans, dummies.factors))
    return effects - Projection(dummies, np.ones(len(block))).fit(moved[:, None])[:, 0], slopes


def with_references(dummies: Dummies, effects: Array) -> Array:
    """The same sums, with the first level of each later factor at 0 in each connected set."""
    effects, (first, *later) = effects.copy(), sorted(dummies.needed)
    for k in later:
        _, of_first, of_later = dummies.connected_sets(first, k)
        own, used = effects[dummies.spans[k]], np.flatnonzero(dummies.factors[k].sizes)
        sets, references = np.unique(of_later[used], return_index=True)
        shifts = np.zeros(len(own))
        shifts[sets] = own[used[references]]
        own -= shifts[of_later]
        effects[dummies.spans[first]] += shifts[of_first]
    return effects


def nested_in_clusters(block: Block, dummies: Dummies, sampling: SamplingDesign) -> list[int]:
    """The factors whose groups each lie within one cluster."""
    ways = [Crossing.of(block.rows, way).groups for way in sampling.clusters]
    return [k for k, factor in enumerate(dummies.factors) if any(is_nested(factor, way) for way in ways)]


def counted_by_clusters(dummies: Dummies, nested: list[int]) -> int:
    """As in fixest: a constant, and all levels but one of each factor that is not nested in the clusters."""
    return 1 + sum(used - 1 for k, used in enumerate(dummies.used) if k not in nested)

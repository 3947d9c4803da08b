"""WorkingColumns: the design's rows, in well-conditioned columns of full rank."""

from dataclasses import dataclass

from glmfit.arrays import Array
from glmfit.design.basis import Basis, is_well_conditioned
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.formula.model_frame import ModelFrame
from glmfit.models.aliasing import model_basis
from glmfit.models.pilot import pilot_sample
from glmfit.solvers.newton import ALMOST_FREE

# Below this many rows × columns, the time of a pass is all overhead, so every iteration forms the curvature.
_SMALL = 60_000


def is_small(rows: int, coefficients: int) -> bool:
    return rows * coefficients < _SMALL


def pilot_of(model_frame: ModelFrame, predictors: int = 1) -> Source[Block] | None:
    spec = model_frame.spec
    return pilot_sample(
        model_frame.chunks, model_frame.sample.used, spec.width * predictors, spec.outcome.kind == "event"
    )


@dataclass(frozen=True, eq=False)
class WorkingColumns:
    """The rows, ready for a likelihood."""

    #: In the design's columns.
    blocks: Source[Block]
    basis: Basis
    #: X'WX in the working columns, for the prior weights.
    gram: Array
    #: A subsample in the working columns, for large data.
    pilot: Source[Block] | None
    curvature_cost: float

    @classmethod
    def of(cls, model_frame: ModelFrame, predictors: int = 1, pilot: Source[Block] | None = None) -> "WorkingColumns":
        """`pilot` is from `pilot_of`, if that has shared an earlier pass."""
        blocks = model_frame.chunks.split(Block.pieces)
        rows, width = model_frame.sample.used, model_frame.spec.width
        cost = 0.0 if is_small(rows, width * predictors) else ALMOST_FREE
        if cost and blocks.in_memory:
            cost = max(model_frame.chunks.collect(lambda block: block.design.layout.gram_cost))
        pilot = pilot or pilot_of(model_frame, predictors)
        if pilot is not None:
            # Columns that are independent in some of the rows are so in all of them. They need not be well conditioned
            # there, which is checked at the maximum.
            gram = pilot.sum(lambda block: block.design.gram(block.weights))
            if is_well_conditioned(gram):
                return cls(blocks, Basis.identity(width), gram, pilot, cost)
        basis, gram = model_basis(model_frame, blocks, lambda block: block.weights)
        return cls(blocks, basis, gram, None if pilot is None else pilot.kept(basis.rebase), cost)

    @property
    def rebased(self) -> Source[Block]:
        return self.basis.over(self.blocks)

"""Which rows a cone of separating directions predicts perfectly."""

from typing import NamedTuple

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.objectives.abilities import Separable
from glmfit.separation.cone import Cone


class Marked(NamedTuple):
    """A block, and which of its rows are separated."""

    block: Block
    rows: Array
    is_complete: bool


def separated_rows(cone: Cone, likelihood: Separable, params: Array) -> Source[Marked]:
    """`params` are any feasible coefficients."""

    def mark(block: Block) -> Marked:
        constraints = likelihood.constraints(params, block)
        separated = cone.margins(constraints) > 0
        return Marked(block, constraints.rows_behind(separated), bool(separated.all()))

    return likelihood.blocks.kept(mark)

"""Problem: what a kind of model hands to the shared pipeline."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.basis import Basis, is_well_conditioned
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.formula.model_frame import ModelFrame
from glmfit.inference.model import CoefficientIndex
from glmfit.models.aliasing import model_basis
from glmfit.models.pilot import pilot_sample
from glmfit.models.predictor import Predictor
from glmfit.objectives.likelihood import Likelihood
from glmfit.solvers.newton import ALMOST_FREE

# Below this many rows × columns, the time of a pass is all overhead, so every iteration forms the curvature.
_SMALL = 60_000
#: Where the dispersion is known, a fit ends within 1e-5 standard errors of its maximum however large it is.
LARGEST_SCALE = 1e6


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
        cost = 0.0 if rows * width * predictors < _SMALL else ALMOST_FREE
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


@dataclass(frozen=True, eq=False)
class Problem:
    kind: str
    title: str
    subject: str
    ratio: str | None
    model_frame: ModelFrame
    working: WorkingColumns
    likelihood: Likelihood
    #: A feasible b without the predictors' effects.
    start: Array
    #: Roughly proportional to the curvature there, or None.
    curvature: Array | None
    #: A basis, and b in it → params along the last axis. A linear map.
    expansion: Callable[[Basis, Array], Array]
    naming: CoefficientIndex
    predictor: Predictor
    #: Rows of coefficients that change no fitted value.
    aliases: Array
    has_firth: bool
    #: A value of y in words, such as "low = 1".
    say: Callable[[float], str]
    #: Why a column that is no combination of others may yet have no coefficient.
    nothing_to_fit: str = "is 0 in every row"
    #: The kind of errors for independent, unweighted rows, unless the user names one.
    vcov: str = "fisher"

    @property
    def original(self) -> Likelihood:
        """The likelihood in the coefficients as reported, on the design's own columns."""
        return self.likelihood.on(self.working.blocks)

    @property
    def expand(self) -> Callable[[Array], Array]:
        return partial(self.expansion, self.working.basis)

    def in_basis(self, basis: Basis, gram: Array) -> "Problem":
        """The same problem in other working columns of the same span."""
        working = replace(self.working, basis=basis, gram=gram, pilot=None)
        problem = replace(self, working=working, likelihood=self.likelihood.on(working.rebased), curvature=None)
        return replace(problem, start=problem.reduce(self.expand(self.start)))

    def reduce(self, params: Array) -> Array:
        """params → the b with the same fitted values, along the last axis."""
        if self.working.basis.is_identity:
            return params
        spanning = np.vstack([self.expand(np.eye(len(self.start))), self.aliases])
        return np.linalg.solve(spanning.T, params.T).T[..., : len(self.start)]

    @property
    def aliased(self) -> list[int]:
        """The coefficient that each alias leaves out."""
        # A conditional logit's design lacks the Spec's first column, the intercept.
        first = self.model_frame.spec.width - self.working.basis.width
        return np.flatnonzero(np.isin(self.naming.columns, first + self.working.basis.dropped)).tolist()

"""Whether an elastic net's unpenalised terms have estimates. No penalty on the others can give them any."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.source import MemorySource, only
from glmfit.errors import DataError, counted, listing
from glmfit.fitting.maximise import maximise
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.settings import FitSettings
from glmfit.formula.model_frame import MOST_COLUMNS, ModelFrame
from glmfit.formula.terms import Term
from glmfit.models.elastic_net.problem import NetProblem
from glmfit.models.glm.problem import glm_problem
from glmfit.models.multinomial.problem import multinomial_problem
from glmfit.separation.hull import Directions


class FreePart:
    """The ordinary model of the unpenalised terms alone."""

    def __init__(self, problem: NetProblem, terms: Sequence[Term]) -> None:
        if (width := sum(len(term.columns) for term in terms)) > MOST_COLUMNS:
            raise DataError(f"unpenalised= takes at most {MOST_COLUMNS:,} columns, but its terms have {width:,}.")
        self.family, self.model_frame = problem.predictor.family, problem.model_frame.with_terms(terms)

    def _maximum(self, model_frame: ModelFrame) -> Maximum | None:
        """None if every column is 0."""
        problem = multinomial_problem(model_frame) if self.family is None else glm_problem(model_frame, self.family)
        return maximise(problem, FitSettings(firth=False)) if problem.working.basis.rank else None

    def require_estimates(self) -> None:
        maximum, spec = self._maximum(self.model_frame), self.model_frame.spec
        if aliased := (spec.names if maximum is None else [spec.names[j] for j in maximum.basis.dropped]):
            raise DataError(
                f"Among the unpenalised terms, {listing(aliased, quote=False)} {'is' if len(aliased) == 1 else 'are'} "
                "constant or determined by the others. Remove what is redundant, or take it out of unpenalised=."
            )
        if maximum is not None and maximum.cone is not None and maximum.marked is not None:
            moved = maximum.cone.free.reshape(-1, spec.width).any(axis=0)
            names = [spec.names[j] for j in np.flatnonzero(moved) if j >= spec.has_intercept]
            rows = maximum.marked.sum(lambda marked: np.count_nonzero(marked.rows))
            raise DataError(
                f"The unpenalised terms separate {counted(rows, 'row')}, so there is no finite estimate of "
                f"{listing(names, quote=False)} at any penalty. Merge levels, or take that out of unpenalised=."
            )

    def predicts(self, repeats: Array) -> Array:
        """Which of all the rows have a finite prediction from a fit that has each row so many times."""
        design, fitted = only(self.model_frame.chunks, "elastic_net()").design, self.model_frame.reweighted(repeats)
        if self.family is None:
            block, outcome = only(fitted.chunks, "elastic_net()"), fitted.spec.outcome
            present, codes = np.unique(block.y, return_inverse=True)
            spec = replace(fitted.spec, outcome=replace(outcome, classes=tuple(outcome.classes[k] for k in present)))
            fitted = ModelFrame(spec, MemorySource([replace(block, y=codes)]), fitted.sample)
        if (maximum := self._maximum(fitted)) is None:
            undetermined = np.eye(design.width)
        elif maximum.cone is None:
            undetermined = maximum.basis.null
        else:
            undetermined = np.vstack([maximum.basis.null, maximum.cone.free.reshape(-1, design.width)])
        return np.count_nonzero(Directions.solved(undetermined).applied(design), axis=0) == 0

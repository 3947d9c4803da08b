"""From a frame to its imputations: which columns take part, and how the rows are grouped."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.groups import Groups
from glmfit.design.threads import numerical
from glmfit.formula.columns import Column
from glmfit.formula.crossing import Crossing
from glmfit.formula.frames import Frame
from glmfit.formula.rows import Rows
from glmfit.formula.survey import Survey
from glmfit.formula.survey_sample import SurveySample
from glmfit.resampling.imputation.chain import Chain, Equations, run_chains
from glmfit.resampling.imputation.imputed import Filling, Imputed
from glmfit.resampling.imputation.variables import Variable, require_labels, why_left_out


@dataclass(frozen=True)
class Request:
    m: int
    seed: int | None
    sweeps: int
    #: The columns that may take part. Those that are `named` are never taken for identifiers.
    names: Sequence[str] = ()
    named: Collection[str] = ()
    groupings: Sequence[tuple[str, ...]] = ()
    survey: Survey | None = None

    def read(self, frame: Frame) -> tuple["Request", Rows]:
        """With a survey's weights as a predictor and its units as clusters (Reiter et al. 2006); and the columns."""
        request, design = self, dict[str, Column]()
        if self.survey is not None:
            sample = SurveySample.read(self.survey, frame)
            weights, units = sample.parts["weights"], sample.unit_columns
            design = {name: sample.rows[name] for name in (weights, *units)}
            names = [*(name for name in self.names if name not in sample.columns), weights]
            request = replace(
                self, names=names, named=[*self.named, weights], groupings=[*self.groupings, *filter(None, [units])]
            )
        wanted = [*request.names, *(name for way in request.groupings for name in way)]
        rows = frame.rows([name for name in wanted if name not in design], {})
        return request, Rows({**rows.columns, **design}, rows.index)


@numerical
def impute(frame: Frame, request: Request) -> Imputed:
    request, rows = request.read(frame)
    groupings = [groups_of(rows, way) for way in request.groupings]
    variables, left_out = read_variables(rows, request.names, request.named, groupings)
    equations = Equations(variables, groupings)
    fillings = draw(partial(Chain, equations), equations, request, np.arange(rows.size), rows.size)
    return Imputed(request.m, request.sweeps, fillings, [one.name for one in variables], left_out, request.groupings)


def groups_of(rows: Rows, names: Sequence[str]) -> Groups:
    """A row that lacks its cluster is one of its own."""
    complete = rows.complete(names)[0]
    codes = np.full(rows.size, -1)
    known = Crossing.of(complete, names).groups
    codes[complete.positions] = known.codes
    codes[codes < 0] = known.count + np.arange(rows.size - complete.size)
    return Groups(codes, known.count + rows.size - complete.size)


def read_variables(
    rows: Rows, names: Sequence[str], named: Collection[str], groupings: Sequence[Groups], factors: Collection[str] = ()
) -> tuple[list[Variable], dict[str, str]]:
    """Those that can take part, and why each other cannot. `factors` are numbers that stand for levels."""
    causes = {name: why_left_out(name, rows[name], name in named) for name in names}
    for name in names:
        if name not in factors:
            require_labels(name, rows[name], is_used=not causes[name])
    variables = [Variable.of(name, rows[name], groupings, name in factors) for name in names if not causes[name]]
    return variables, {name: cause for name, cause in causes.items() if cause}


def draw(
    start: Callable[[np.random.Generator], Chain], equations: Equations, request: Request, positions: Array, size: int
) -> Mapping[str, Filling]:
    """`positions` says where the chains' rows stand among so many."""
    draws = run_chains(start, equations, request.m, request.sweeps, request.seed) if equations.incomplete else {}
    fillings = {}
    for one, (donors, trace, unseen) in draws.items():
        end = size + len(one.tails)
        places = np.append(positions, np.arange(size, end)).astype(np.min_scalar_type(end))
        fillings[one.name] = Filling(
            one.method,
            one.clusters is not None,
            places[one.gaps],
            places[donors],
            one.tails,
            trace,
            one.commonest,
            unseen,
        )
    return fillings

"""From a frame to its imputations: which columns take part, and how."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.groups import Groups
from glmfit.design.source import only
from glmfit.design.threads import numerical
from glmfit.errors import DataError
from glmfit.estimands import absorbed
from glmfit.estimands.variables import is_numeric
from glmfit.formula.columns import Column, Labels, Numbers
from glmfit.formula.crossing import Crossing
from glmfit.formula.frames import Frame
from glmfit.formula.rows import Rows
from glmfit.formula.sampling import option_of
from glmfit.formula.spec import Spec
from glmfit.inference.model import Model
from glmfit.inference.pooling import holding_warnings
from glmfit.resampling.imputation.chain import Chain, Draws, Equations, run_chains
from glmfit.resampling.imputation.compatible import Analysis, CompatibleChain
from glmfit.resampling.imputation.tails import tails_of, with_tails
from glmfit.resampling.imputation.variables import Method, Variable, gaps_of, why_left_out

#: Compatible draws also condition on the imputed values, so they take longer to forget where they began.
SWEEPS, COMPATIBLE_SWEEPS = 10, 20


@dataclass(frozen=True, eq=False)
class Filling:
    """One column's imputations."""

    method: Method
    is_by_cluster: bool
    #: The rows that are filled, and the row whose value each takes: (m, gaps).
    gaps: Array
    donors: Array
    #: After each sweep, the mean of the imputed numbers, or the share of them that have this level: (m, sweeps).
    trace: Array
    level: Any
    #: Donors beyond the last row stand for these numbers.
    tails: Array


@dataclass(frozen=True, eq=False)
class Imputed:
    m: int
    sweeps: int
    fillings: Mapping[str, Filling]
    #: The columns that informed the draws; and why each of the others did not.
    used: Sequence[str]
    left_out: Mapping[str, str]
    #: The columns of each way in which the rows are grouped.
    groupings: Sequence[Sequence[str]]
    #: The model that the draws agree with, if any: its formula, and the names of its terms.
    formula: str = ""
    terms: Collection[str] = ()

    def take(self, which: slice) -> "Imputed":
        fillings = {
            name: replace(one, donors=one.donors[which], trace=one.trace[which]) for name, one in self.fillings.items()
        }
        return replace(self, m=len(range(self.m)[which]), fillings=fillings)


@dataclass(frozen=True)
class Request:
    m: int
    seed: int | None
    sweeps: int | None = None
    #: The columns that may take part. Those that are `named` are never taken for identifiers.
    names: Sequence[str] = ()
    named: Collection[str] = ()
    groupings: Sequence[Sequence[str]] = ()


class Refilled(Frame):
    """A frame in which some columns' gaps hold the values of other rows. It copies a column only when it is read."""

    def __init__(self, frame: Frame, donors: Mapping[str, tuple[Array, Array, Array]]) -> None:
        """`donors` has each column's gaps, the rows that fill them, and its tails."""
        vars(self).update(vars(frame))
        self._frame, self._donors = frame, donors

    def rows(self, names: Sequence[str], given: Mapping[str, Any]) -> Rows:
        rows = self._frame.rows(names, given)
        columns = dict(rows.columns)
        for name in columns.keys() & self._donors.keys():
            gaps, donors, tails = self._donors[name]
            columns[name] = _refilled(with_tails(columns[name], tails), sources(rows.size, gaps, donors))
        return Rows(columns, rows.index)


class _Numbered(Refilled):
    """Its rows are labelled by their positions, and it remembers the columns that were last read."""

    def rows(self, names: Sequence[str], given: Mapping[str, Any]) -> Rows:
        rows = super().rows(names, given)
        self.last = Rows(rows.columns, pd.RangeIndex(rows.size))
        return self.last


def completed(frame: Frame, imputed: Imputed) -> list[Frame]:
    fillings = imputed.fillings.items()
    return [
        Refilled(frame, {name: (one.gaps, one.donors[k], one.tails) for name, one in fillings})
        for k in range(imputed.m)
    ]


def sources(size: int, gaps: Array, donors: Array) -> Array:
    """For each row, the row whose value it has."""
    rows = np.arange(size)
    rows[gaps] = donors
    return rows


def _refilled(column: Column, rows: Array) -> Column:
    column = column.take(rows)
    if isinstance(column, Numbers) and column.absent is not None and not column.absent.any():
        return replace(column, absent=None)
    return column


@numerical
def impute(frame: Frame, request: Request) -> Imputed:
    rows = frame.rows([*request.names, *(name for way in request.groupings for name in way)], {})
    groupings = [_groups(rows, way) for way in request.groupings]
    variables, left_out = _variables(rows, request.names, request.named, groupings)
    equations, sweeps = Equations(variables, groupings), request.sweeps or SWEEPS
    draws = _run(partial(Chain, equations), equations, request, sweeps)
    fillings = _fillings(draws, np.arange(rows.size), rows.size)
    return Imputed(request.m, sweeps, fillings, [one.name for one in variables], left_out, request.groupings)


def _run(start: Callable[..., Chain], equations: Equations, request: Request, sweeps: int) -> dict[Variable, Draws]:
    return run_chains(start, equations, request.m, sweeps, request.seed) if equations.incomplete else {}


def _groups(rows: Rows, names: Sequence[str]) -> Groups:
    """A row that lacks its cluster is one of its own."""
    complete = rows.complete(names)[0]
    codes = np.full(rows.size, -1)
    known = Crossing.of(complete, names).groups
    codes[complete.positions] = known.codes
    codes[codes < 0] = known.count + np.arange(rows.size - complete.size)
    return Groups(codes, known.count + rows.size - complete.size)


def _variables(
    rows: Rows, names: Sequence[str], named: Collection[str], groupings: Sequence[Groups], factors: Collection[str] = ()
) -> tuple[list[Variable], dict[str, str]]:
    causes = {name: why_left_out(name, rows[name], name in named) for name in names}
    variables = [Variable.of(name, rows[name], groupings, name in factors) for name in names if not causes[name]]
    return variables, {name: cause for name, cause in causes.items() if cause}


def _fillings(draws: Mapping[Variable, Draws], positions: Array, size: int) -> dict[str, Filling]:
    """`positions` says where the chains' rows stand among so many."""
    fillings = {}
    for one, (donors, trace) in draws.items():
        places = np.append(positions, size + np.arange(len(one.tails))).astype(
            np.min_scalar_type(size + len(one.tails))
        )
        is_by_cluster = one.clusters is not None
        fillings[one.name] = Filling(
            one.method, is_by_cluster, places[one.gaps], places[donors], trace, one.commonest, one.tails
        )
    return fillings


@numerical
def impute_for(fit: Callable[[Frame], Model], frame: Frame, request: Request) -> Imputed:
    """Imputations that agree with the model that `fit` gives, in the rows that it can use.

    A row without its outcome says nothing of the model (von Hippel 2007), so it is left as it is.
    """
    with holding_warnings():
        covariates = _covariates(_first_look(fit, frame).spec, frame)
        numbered = _Numbered(frame, _any_donors(frame, covariates))
        model = fit(numbered)
    spec = replace(model.spec, absorbed=None)
    spec.require_rowwise()
    if "freq_weights" in spec.roles:
        raise DataError(
            "A row with a frequency weight stands for several, and each needs imputed values of its own. Repeat the "
            "rows first, as with data.loc[data.index.repeat(counts)].reset_index(drop=True)."
        )
    blocks = model.rows_for("Imputation") if model.spec.absorbed is None else absorbed.everyone(model)
    positions = only(blocks, "Imputation").rows.index.to_numpy()
    filled, weights = numbered.last, spec.roles.get("prob_weights")
    unweighted = Rows({name: filled[name] for name in filled.columns if name != weights}, filled.index)
    block = spec.block(unweighted.take(positions))

    ways = list(dict.fromkeys([*map(tuple, request.groupings), *groupings_of(model.spec)]))
    outcome = [name for expression in spec.outcome.expressions for name in expression.columns]
    own = list(dict.fromkeys([*spec.variables, *filter(None, [weights])]))
    reserved = {*own, *outcome, *spec.kinds, *spec.roles.values(), *(name for way in ways for name in way)}
    others = [name for name in request.names if name not in reserved]
    raw = frame.rows([*covariates, *others, *(name for way in request.groupings for name in way)], {})
    rows = Rows({**filled.columns, **raw.columns}, filled.index).take(positions)
    rows = rows.having(rows.columns, {})
    groupings = [_groups(rows, way) for way in ways]
    # A column whose gaps a term deals with keeps them, and is no predictor here.
    own = [name for name in own if name in covariates or not len(gaps_of(rows[name]))]
    factors = [name for name in spec.variables if not is_numeric(spec, name)]
    variables, left_out = _variables(rows, [*own, *others], [*own, *request.named], groupings, factors)
    if stuck := [name for name in covariates if name in left_out and len(gaps_of(rows[name]))]:
        raise DataError(
            f"{stuck[0]!r} cannot be imputed ({left_out[stuck[0]]}). Fill it in, or drop the rows that lack it."
        )

    variables = [_extended(one, rows[one.name]) for one in variables]
    columns = {name: rows[name] for name in spec.variables}
    columns |= {one.name: with_tails(rows[one.name], one.tails) for one in variables if one.name in columns}
    is_labelled = model.predictor.outcomes is not None
    y = Labels(block.y, range(len(spec.outcome.classes)), "category") if is_labelled else Numbers(block.y)
    outcomes = [Variable.of("", y, ())] if np.ptp(block.y) else []
    equations, sweeps = Equations([*outcomes, *variables], groupings), request.sweeps or COMPATIBLE_SWEEPS
    analysis = Analysis(spec, model.predictor, block, columns, outcomes)
    with holding_warnings():
        draws = _run(partial(CompatibleChain, equations, analysis), equations, request, sweeps)
    used = list(dict.fromkeys([*outcome, *spec.variables, *(one.name for one in variables)]))
    left_out = {name: cause for name, cause in left_out.items() if name not in own}
    terms = [term.name for term in spec.terms]
    return Imputed(
        request.m, sweeps, _fillings(draws, positions, filled.size), used, left_out, ways, spec.formula, terms
    )


def _extended(variable: Variable, column: Column) -> Variable:
    has_tails = variable.method == "matching" and len(variable.gaps)
    return variable.extended(tails_of(column)) if has_tails and isinstance(column, Numbers) else variable


def _first_look(fit: Callable[[Frame], Model], frame: Frame) -> Model:
    """A fit that shows which part each column plays."""
    try:
        return fit(frame)
    except DataError:
        # The complete rows may be too few, or none.
        names = [name for name in frame.names if len(frame.labels[name]) == 1]
        return fit(Refilled(frame, _any_donors(frame, names)))


def _covariates(spec: Spec, frame: Frame) -> list[str]:
    """The variables that can be imputed: not those that also make the outcome, an offset, a weight or a group."""
    fixed = [*spec.outcome.expressions, *(factor.expression for factor in spec.offsets)]
    fixed += [expression for expression in spec.expressions if expression.handles_missing]
    kept = {name for expression in fixed for name in expression.columns}
    kept |= {*spec.roles.values(), *(name for way in groupings_of(spec) for name in way)}
    return [name for name in spec.variables if name not in kept and name in frame]


def _any_donors(frame: Frame, names: Sequence[str]) -> dict[str, tuple[Array, Array, Array]]:
    rows, rng, donors = frame.rows(names, {}), np.random.default_rng(0), {}
    for name in names:
        if 0 < len(gaps := gaps_of(rows[name])) < rows.size:
            donors[name] = gaps, rng.choice(np.delete(np.arange(rows.size), gaps), len(gaps)), np.zeros(0)
    return donors


def groupings_of(spec: Spec) -> list[tuple[str, ...]]:
    """The columns of each way in which a model groups its rows."""
    ways = [*spec.sampling.clusters, *((name,) for role, name in spec.roles.items() if option_of(role) == "strata")]
    return list(dict.fromkeys([*ways, *((name,) for name in spec.absorbed_columns)]))

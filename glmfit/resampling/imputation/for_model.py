"""From a model call to imputations that agree with it: which rows it can use, and which part each column plays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import only
from glmfit.design.threads import numerical
from glmfit.errors import DataError, holding_warnings
from glmfit.estimands import absorbed
from glmfit.estimands.variables import is_numeric
from glmfit.formula.columns import NUMERIC_KINDS, Column, Labels, Numbers, gaps_of
from glmfit.formula.factor import Factor
from glmfit.formula.frames import Frame
from glmfit.formula.rows import Rows
from glmfit.formula.sampling import option_of
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term
from glmfit.inference.model import Model
from glmfit.resampling.imputation.chain import Equations
from glmfit.resampling.imputation.compatible import Analysis, CompatibleChain
from glmfit.resampling.imputation.imputed import Fill, Imputed, Refilled
from glmfit.resampling.imputation.plan import Request, draw, groups_of, read_variables
from glmfit.resampling.imputation.tails import tails_of, with_tails
from glmfit.resampling.imputation.variables import Variable


class _Numbered(Refilled):
    """Its rows are labelled by their positions, and it remembers the columns that were read."""

    def __init__(self, frame: Frame, fills: Mapping[str, Fill]) -> None:
        super().__init__(frame, fills)
        self.seen: dict[str, Column] = {}

    def rows(self, names: Sequence[str], given: Mapping[str, Any]) -> Rows:
        rows = super().rows(names, given)
        self.seen |= rows.columns
        return Rows(rows.columns, pd.RangeIndex(rows.size))


@numerical
def impute_for(fit: Callable[[Frame], Model], frame: Frame, request: Request) -> Imputed:
    """In the rows that the model can use. One without its outcome says nothing of it (von Hippel 2007)."""
    with holding_warnings():
        covariates = _covariates(_first_look(fit, frame).spec, frame)
        numbered = _Numbered(frame, _any_fills(frame, covariates))
        model = fit(numbered)
    spec, ways = _plain_spec(model.spec), groupings_of(model.spec)
    request, asked = request.read(frame)
    ways = list(dict.fromkeys([*request.groupings, *ways]))
    positions, weights = _labels_used(model).to_numpy(), spec.roles.get("prob_weights")

    def used(columns: Mapping[str, Column]) -> Rows:
        return Rows({name: column.take(positions) for name, column in columns.items()}, range(len(positions)))

    # Sampling weights are a predictor, and no part of the outcome's likelihood.
    unweighted = replace(spec, roles={role: name for role, name in spec.roles.items() if role != "prob_weights"})
    block = unweighted.block(used(numbered.seen))
    rows = used({**numbered.seen, **asked.columns, **frame.rows(covariates, {}).columns})
    # A column whose gaps a term deals with keeps them, and is no predictor here.
    own = [
        name
        for name in dict.fromkeys([*spec.variables, *filter(None, [weights])])
        if name in covariates or not len(gaps_of(rows[name]))
    ]
    outcome = spec.outcome.columns
    reserved = {*outcome, *spec.kinds, *spec.roles.values(), *(name for way in ways for name in way)}
    names = [*own, *(name for name in request.names if name not in reserved)]
    groupings = [groups_of(rows, way) for way in ways]
    factors = [name for name in spec.variables if not is_numeric(spec, name)]
    variables, left_out = read_variables(rows, names, [*own, *request.named], groupings, factors)
    if stuck := [name for name in covariates if name in left_out and len(gaps_of(rows[name]))]:
        raise DataError(
            f"{stuck[0]!r} cannot be imputed ({left_out[stuck[0]]}). Fill it in, or drop the rows that lack it."
        )

    variables = [_extended(one, rows[one.name], spec, block) for one in variables]
    tails = {one.name: one.tails for one in variables}
    columns = {name: with_tails(rows[name], tails.get(name, np.zeros(0))) for name in spec.variables}
    analysis = Analysis(spec, model.predictor, block, columns, _outcomes(model, block))
    equations = Equations([*analysis.outcomes, *variables], groupings)
    equations = replace(equations, further=analysis.fellows_on_link_scale(equations))
    return Imputed(
        request.m,
        request.sweeps,
        draw(partial(CompatibleChain, equations, analysis), equations, request, positions, asked.size),
        list(dict.fromkeys([*outcome, *spec.variables, *(one.name for one in variables)])),
        {name: cause for name, cause in left_out.items() if name not in own},
        ways,
        spec.formula,
        [factors_of(spec, term) for term in spec.terms],
    )


def _labels_used(model: Model) -> pd.Index:
    everyone = model.rows_for("Imputation") if model.spec.absorbed is None else absorbed.everyone(model)
    return only(everyone, "Imputation").rows.index


def positions_used(fit: Callable[[Frame], Model], frame: Frame, model: Model) -> Array:
    """Where the rows of the `model`, which is the `fit` of this frame, stand in it."""
    if model.sample.used == model.sample.given:
        return np.arange(model.sample.given)
    if (index := frame.rows([], {}).index).is_unique:
        return index.get_indexer(_labels_used(model))
    with holding_warnings():
        return _labels_used(fit(_Numbered(frame, {}))).to_numpy()


def _first_look(fit: Callable[[Frame], Model], frame: Frame) -> Model:
    """A fit that shows which part each column plays."""
    try:
        return fit(frame)
    except DataError:
        # The complete rows may be too few, or none.
        return fit(_AnyFilled(frame, {}))


class _AnyFilled(Refilled):
    def rows(self, names: Sequence[str], given: Mapping[str, Any]) -> Rows:
        return Refilled(self._frame, _any_fills(self._frame, names)).rows(names, given)


def _any_fills(frame: Frame, names: Sequence[str]) -> dict[str, Fill]:
    rows, rng, fills = frame.rows(names, {}), np.random.default_rng(0), {}
    for name in names:
        if 0 < len(gaps := gaps_of(rows[name])) < rows.size:
            fills[name] = Fill(gaps, rng.choice(np.delete(np.arange(rows.size), gaps), len(gaps)), np.zeros(0))
    return fills


def _covariates(spec: Spec, frame: Frame) -> list[str]:
    """The variables that can be imputed: not those that also make the outcome, an offset, a weight or a group."""
    fixed = [*spec.outcome.expressions, *(factor.expression for factor in spec.offsets)]
    fixed += [expression for expression in spec.expressions if expression.handles_missing]
    kept = {name for expression in fixed for name in expression.columns}
    kept |= {*spec.roles.values(), *(name for way in groupings_of(spec) for name in way)}
    return [name for name in spec.variables if name not in kept and name in frame]


def _plain_spec(spec: Spec) -> Spec:
    """Without the effects of groups, for which the chains have predictors of their own."""
    spec.require_rowwise()
    if "freq_weights" in spec.roles:
        raise DataError(
            "A row with a frequency weight stands for several, and each needs imputed values of its own. Repeat the "
            "rows first, as with data.loc[data.index.repeat(counts)].reset_index(drop=True)."
        )
    return replace(spec, absorbed=None, random=())


def _outcomes(model: Model, block: Block) -> list[Variable]:
    classes = model.predictor.outcomes
    y = Numbers(block.y) if classes is None else Labels(block.y, range(len(classes)), "category")
    return [Variable.of("", y, ())] if np.ptp(block.y) else []


def _extended(variable: Variable, column: Column, spec: Spec, block: Block) -> Variable:
    """With each tail that the model's terms can take. A term such as pd.cut(x, edges) may have no value there."""
    if variable.method != "matching" or not len(variable.gaps) or not isinstance(column, Numbers):
        return variable

    def is_taken(tail: Array) -> bool:
        rows = block.rows.take(np.zeros(len(tail), np.intp)).having(
            spec.variables, {variable.name: Numbers(tail, column.whole)}
        )
        try:
            spec.design(rows, spec.terms_with(spec.factors_with([variable.name])))
        except DataError:
            return False
        return True

    return variable.extended(np.concatenate([column.values[:0], *filter(is_taken, tails_of(column))]))


def groupings_of(spec: Spec) -> list[tuple[str, ...]]:
    """The columns of each way in which a model groups its rows."""
    ways = [*spec.sampling.clusters, *((name,) for role, name in spec.roles.items() if option_of(role) == "strata")]
    ways += [*((name,) for name in spec.absorbed_columns), *(tuple(term.group) for term in spec.random)]
    return list(dict.fromkeys(ways))


def factors_of(spec: Spec, term: Term) -> frozenset[str]:
    """Their names. C(g) goes as g where the two are the same, as for labels or two values."""

    def name(factor: Factor) -> str:
        is_number = spec.kinds.get(factor.label) in NUMERIC_KINDS
        return factor.name if is_number and len(factor.levels or ()) > 2 else factor.label

    return frozenset(name(spec.factors[i]) for i in term.factors)

"""Marginal effects and averaged predictions: choose the rows, set values, predict, compare, average."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, weight_of
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, Source
from glmfit.design.threads import numerical
from glmfit.errors import DataError, DataWarning, warn
from glmfit.formula.new_data import new_blocks
from glmfit.formula.rows import Rows
from glmfit.inference import variables as describe
from glmfit.inference.averages import Scenarios, Sums, plain_column, plain_slopes, slope
from glmfit.inference.estimates import Estimates, delta_errors
from glmfit.inference.model import Model, as_mapping, touches
from glmfit.inference.prediction import in_range, mean_frame, warn_undetermined
from glmfit.progress import progress


@dataclass(frozen=True, eq=False)
class Population:
    """The rows to average over, and the values (`at`) and groups (`by`) to do it for."""

    model: Model
    chunks: Source[Block]
    at: Mapping[str, Any] | str | None
    by: list[str]

    @classmethod
    def of(cls, model: Model, task: str, new: Any, at: Any, by: Any) -> "Population":
        spec = model.spec
        model.require_finite(task)
        spec.require_rowwise()
        if at is not None and not (isinstance(at, str) and at == "mean"):
            describe.names_of(spec, list(as_mapping(at, "at", "{'age': [20, 30]}, or 'mean'")), "at=")
        if new is None and model.training is None and isinstance(at, Mapping) and at.keys() >= spec.kinds.keys():
            # Every variable is set, so any one row stands for all.
            new = {name: [value] for name, value in describe.grid(at)[0].items()}
        if new is None:
            chunks = model.rows_for(task).chunks
            names = describe.names_of(spec, by, "by= (pass new=data to group by another column)")
        else:
            names = [] if by is None else [by] if isinstance(by, str) else list(by)
            chunks = new_blocks(spec, new, also=names)
            if not chunks.sum(len):
                raise DataError("The new data have no complete row to average over. Check their missing values.")
        return cls(model.without_rows(), chunks, at, names)

    def strata(self, set_here: bool) -> Iterator[tuple[dict[str, Any], Source[Block]]]:
        """The keys and blocks of each group and, if `set_here`, each point of `at`."""
        spec = self.model.spec
        points = describe.grid(self.at) if set_here and isinstance(self.at, Mapping) and self.at else [{}]
        binary = {
            n: self.at == "mean" and describe.is_numeric(spec, n) and describe.is_binary(self.chunks, n)
            for n in spec.kinds
        }
        if points[0]:
            describe.warn_of_extrapolation(spec, describe.settings(spec, points))
        for keys, chunks in describe.groups(self.chunks, self.by):
            blocks = chunks.split(Block.pieces)
            if self.at == "mean":
                point = {name: describe.typical(spec, blocks, name, binary[name]) for name in spec.kinds}
                blocks = MemorySource([spec.block(describe.settings(spec, [point]), with_outcome=False)])
            for point in points:
                setting = describe.settings(spec, [point])
                yield keys | point, blocks.kept(partial(describe.with_values, spec, setting)) if point else blocks


@dataclass
class Collected:
    """Averages with their keys and Jacobians, one for each outcome of each result."""

    model: Model
    keys: list[dict[str, Any]] = field(default_factory=list)
    values: list[Array] = field(default_factory=list)
    jacobians: list[Array] = field(default_factory=list)

    def add(self, keys: Sequence[dict[str, Any]], sums: Sums, weight: float, strata: Mapping[str, Any]) -> None:
        outcomes = [{"outcome": outcome} for outcome in self.model.predictor.outcomes or ()] or [{}]
        for key in keys:
            # A variable may itself be called "term" or "outcome".
            self.keys += [key | o | {n + "_" * (n in key | o): v for n, v in strata.items()} for o in outcomes]
        self.values.append(sums[0].ravel() / weight)
        self.jacobians.append(self.model.predictor.pull_back(sums[1]).reshape(sums[0].size, -1) / weight)

    def result(self) -> tuple[dict[str, list[Any]], Array, Array]:
        """The key columns, the values and the Jacobian. What an aliased coefficient leaves open is NaN."""
        model, values, jacobian = self.model, np.concatenate(self.values), np.vstack(self.jacobians)
        aliased = np.isnan(model.params)
        if aliased.any():
            crossed = [j for term in model.spec.terms if len(term.factors) > 1 for j in term.columns]
            empty_cells = model.aliases[np.isin(model.naming.columns[aliased], crossed)]
            if (unknown := touches(jacobian, empty_cells)).any():
                warn(
                    "Some averages are NaN, as they need a combination of levels that has no rows. "
                    "Merge levels, drop the interaction, or choose other rows with by= or at=.",
                    DataWarning,
                )
            unknown |= jacobian[:, aliased].any(axis=1) & (np.abs(values) == 0)
            values[unknown], jacobian[unknown] = np.nan, np.nan
        return {name: [key[name] for key in self.keys] for name in self.keys[0]}, values, jacobian


def _weight(blocks: Source[Block]) -> float:
    return float(blocks.sum(lambda block: weight_of(len(block), block.shares)))


@dataclass(frozen=True, eq=False)
class Comparison:
    """The levels of a variable, each to be set against the reference."""

    term: str
    levels: list[Any]
    reference: int
    scenarios: Scenarios

    @property
    def others(self) -> list[int]:
        return [i for i in range(len(self.levels)) if i != self.reference]

    def keys(self, sign: str) -> list[dict[str, Any]]:
        base = self.levels[self.reference]
        return [{"term": self.term, "contrast": f"{self.levels[i]} {sign} {base}"} for i in self.others]


def comparisons(model: Model, chunks: Source[Block], name: str) -> list[Comparison]:
    """How a variable is compared by level; empty for one that has a slope."""
    spec = model.spec
    factors = spec.factors_with([name])
    references = {i: c.reference or 0 for t in spec.terms_with(factors) for part in t.parts for i, c in part if c}
    own = [i for i in factors if spec.factors[i].levels and spec.factors[i].label == name]
    if own:
        levels, reference = list(spec.factors[own[0]].levels or ()), references.get(own[0], 0)
    elif not describe.is_numeric(spec, name):
        levels, reference = describe.levels_of(chunks, name), 0
    elif describe.is_binary(chunks, name):
        levels, reference = [0, 1], 0
    elif all(spec.factors[i].levels or describe.is_stepped(chunks, spec.factors[i], name) for i in factors):
        # A number that enters only through bands, such as I(age > 65): compare the bands.
        return [
            _bands(model, chunks, i, name if len(factors) == 1 else spec.factors[i].label, references) for i in factors
        ]
    else:
        return []
    return [Comparison(name, levels, reference, Scenarios(model, describe.settings(spec, [{name: v} for v in levels])))]


def _bands(model: Model, chunks: Source[Block], i: int, term: str, references: Mapping[int, int]) -> Comparison:
    factor = model.spec.factors[i]
    levels = list(factor.levels or describe.steps_of(chunks, factor))
    values = np.arange(len(levels)) if factor.levels else np.array([levels], dtype=float)
    return Comparison(term, levels, references.get(i, 0), Scenarios(model, Rows({}, range(len(levels))), {i: values}))


@numerical
def marginal_effects(model: Model, variables: Any, at: Any, by: Any, new: Any) -> Estimates:
    spec = model.spec
    names = spec.variables if variables is None else describe.names_of(spec, variables, "variables", spec.variables)
    if not names:
        raise ValueError("There is no variable to find the effect of. Add a predictor to the formula, or name one.")
    population = Population.of(model, "marginal_effects()", new, at, by)
    # Whether a variable is 0/1, and its scale, belong to the model and not to the rows averaged over.
    chunks, model = population.chunks if model.training is None else model.training.chunks, population.model
    compared = {name: comparisons(model, chunks, name) for name in names}
    plain = {name: column for name in names if not compared[name] and (column := plain_column(model, name)) is not None}
    spreads = {
        name: describe.moments(chunks, name)[1] or 1.0 for name in names if not compared[name] and name not in plain
    }
    collected = Collected(model)
    for strata, blocks in population.strata(set_here=True):
        weight = _weight(blocks)
        slopes = dict(zip(plain, zip(*plain_slopes(model, blocks, list(plain.values()))))) if plain else {}
        for name in progress(names, "Marginal effects"):
            for comparison in compared[name]:
                values, jacobians = comparison.scenarios.sums(blocks)
                others, base = comparison.others, comparison.reference
                differences = values[others] - values[base], jacobians[others] - jacobians[base]
                collected.add(comparison.keys("-"), differences, weight, strata)
            if not compared[name]:
                sums = slopes[name] if name in slopes else slope(model, blocks, name, spreads[name])
                collected.add([{"term": name, "contrast": "dy/dx"}], sums, weight, strata)
    keys, values, jacobian = collected.result()
    return Estimates(keys, values, delta_errors(model, jacobian), model.errors.df)


@numerical
def average_predictions(model: Model, new: Any, at: Any, by: Any, level: float) -> pd.DataFrame:
    population = Population.of(model, "predictions()", new, at, by)
    model = population.model
    points = describe.grid(at) if isinstance(at, Mapping) else [{}]
    settings = describe.settings(model.spec, points)
    describe.warn_of_extrapolation(model.spec, settings)
    collected = Collected(model)
    for strata, blocks in population.strata(set_here=False):
        values, jacobians = Scenarios(model, settings).sums(blocks)
        weight = _weight(blocks)
        for point, value, jacobian in zip(points, values, jacobians):
            collected.add([{}], (value, jacobian), weight, strata | point)
    keys, means, jacobian = collected.result()
    link, known = model.predictor.interval_link, ~np.isnan(means)
    means = in_range(model, means)
    warn_undetermined(means[None, known])
    with np.errstate(all="ignore"):
        linked = link.apply(means)
        return mean_frame(model, keys, linked, delta_errors(model, jacobian) / np.abs(link.slope(linked)), level)

"""Marginal effects and averaged predictions: choose the rows, set values, predict, compare, average."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, weight_of
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, Source
from glmfit.design.threads import numerical
from glmfit.errors import DataError, DataWarning, listing, warn
from glmfit.estimands import variables as describe
from glmfit.estimands.averages import Scenarios, Sums, part_slope, plain_column, plain_slopes, slope
from glmfit.estimands.comparisons import Comparison, Part, comparisons
from glmfit.estimands.estimates import Estimates, delta_errors
from glmfit.estimands.prediction import in_range, mean_frame, pieces, warn_undetermined
from glmfit.formula.new_data import new_blocks
from glmfit.inference.model import Model, as_mapping, touches
from glmfit.progress import progress

# The rounding of a sum over many rows, relative to its terms.
_SUMMED = 1e-8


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
        spec.require_rowwise()
        if at is not None and not (isinstance(at, str) and at == "mean"):
            describe.names_of(spec, list(as_mapping(at, "at", "{'age': [20, 30]}, or 'mean'")), "at=")
        is_set = isinstance(at, Mapping) and at.keys() >= spec.kinds.keys()
        if new is None and model.training is None and is_set:
            # Every variable is set, so any one row stands for all.
            new = {name: [value] for name, value in describe.grid(at)[0].items()}
        if new is None:
            chunks = model.rows_for(task).chunks
            names = describe.names_of(spec, by, "by= (pass new=data to group by another column)")
        else:
            names = [] if by is None else [by] if isinstance(by, str) else list(by)
            chunks = new_blocks(spec, new, names, can_be_unweighted=lambda: is_set or _has_equal_shares(model))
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
            blocks = chunks.split(partial(pieces, self.model))
            if self.at == "mean":
                point = {name: describe.typical(spec, blocks, name, binary[name]) for name in spec.kinds}
                blocks = MemorySource([spec.block(describe.settings(spec, [point]), with_outcome=False)])
            for point in points:
                setting = describe.settings(spec, [point])
                yield keys | point, blocks.kept(partial(describe.with_values, spec, setting)) if point else blocks


def _has_equal_shares(model: Model) -> bool:
    """Whether the fit is known to count its rows alike, as with trials=10."""
    if model.training is None:
        return False
    ends = model.training.chunks.collect(
        lambda b: (
            [] if b.averaging_weights is None or not len(b) else [b.averaging_weights.min(), b.averaging_weights.max()]
        )
    )
    return len({end for pair in ends for end in pair}) <= 1


@dataclass
class Collected:
    """Averages with their keys and Jacobians, one for each outcome of each result."""

    model: Model
    keys: list[dict[str, Any]] = field(default_factory=list)
    values: list[Array] = field(default_factory=list)
    jacobians: list[Array] = field(default_factory=list)
    #: For each value, whether it only holds the place of an awkward variable.
    blank: list[bool] = field(default_factory=list)

    def add(self, keys: Sequence[dict[str, Any]], sums: Sums, weight: float, strata: Mapping[str, Any]) -> None:
        outcomes = [{"outcome": outcome} for outcome in self.model.predictor.outcomes or ()] or [{}]
        for key in keys:
            # A variable may itself be called "term" or "outcome".
            self.keys += [key | o | {n + "_" * (n in key | o): v for n, v in strata.items()} for o in outcomes]
        self.blank += [False] * sums[0].size
        self.values.append(sums[0].ravel() / weight)
        self.jacobians.append(sums[1].reshape(sums[0].size, -1) / weight)

    def add_blank(self, key: dict[str, Any], strata: Mapping[str, Any]) -> None:
        count = len(self.model.predictor.outcomes or [0])
        self.add([key], (np.full(count, np.nan), np.zeros((count, len(self.model.params)))), 1, strata)
        self.blank[-count:] = [True] * count

    def result(self) -> tuple[dict[str, list[Any]], Array, Array]:
        """The key columns, the values and their errors. What the fit leaves open is NaN."""
        model, values, jacobian = self.model, np.concatenate(self.values), np.vstack(self.jacobians)
        if model.is_limit and (np.isnan(values) & ~np.array(self.blank)).any():
            warn(
                "Some averages are NaN, as they have no limit: they depend on how the infinite estimates grow. "
                "Use Firth's method where the model has it, merge levels, or choose other rows with by= or at=.",
                DataWarning,
            )
        aliased = np.isnan(model.params) & ~model.undetermined.any(axis=0)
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
        errors = delta_errors(model, jacobian)
        # An error of 0 means that all the rows are at a limit, where the delta method says nothing.
        errors[~np.isfinite(values) | ((errors == 0) & model.is_limit)] = np.nan
        return {name: [key[name] for key in self.keys] for name in self.keys[0]}, values, errors


def _weight(blocks: Source[Block]) -> float:
    return float(blocks.sum(lambda block: weight_of(len(block), block.averaging_weights)))


@dataclass
class Awkward:
    """The variables that have no effect of the kind asked for. One of them does not spoil a table of all."""

    #: Whether the variables were asked for by name, in which case the error is raised.
    is_named: bool
    errors: dict[str, DataError] = field(default_factory=dict)

    @contextmanager
    def tolerated(self, name: str) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            if self.is_named:
                raise
            self.errors.setdefault(name, error)

    def notes(self, collected: Collected) -> list[str]:
        """Warns of each, or raises if there is nothing else to show."""
        if all(collected.blank) and self.errors:
            raise next(iter(self.errors.values()))
        notes = [f"No estimate for {name}: {error}" for name, error in self.errors.items()]
        for note in notes:
            warn(note, DataWarning)
        return notes


@numerical
def marginal_effects(
    model: Model, variables: Any, at: Any, by: Any, new: Any, is_named: bool
) -> tuple[Estimates, list[str]]:
    """The effects, and notes on how to read them. `is_named` says that the user chose the variables."""
    spec = model.spec
    names = spec.variables if variables is None else describe.names_of(spec, variables, "variables", spec.variables)
    if not names:
        raise ValueError("There is no variable to find the effect of. Add a predictor to the formula, or name one.")
    population = Population.of(model, "marginal_effects()", new, at, by)
    # Whether a variable is 0/1, and its scale, belong to the model and not to the rows averaged over.
    chunks, model = population.chunks if model.training is None else model.training.chunks, population.model
    awkward, compared = Awkward(is_named), {}
    for name in names:
        with awkward.tolerated(name):
            compared[name] = comparisons(model, chunks, name)
    compared = without_repeats(compared)
    sloped = [name for name, found in compared.items() if not found]
    plain = {name: column for name in sloped if (column := plain_column(model, name)) is not None}
    spreads = {name: describe.moments(chunks, name)[1] or 1.0 for name in sloped if name not in plain}
    collected = Collected(model)
    for strata, blocks in population.strata(set_here=True):
        weight = _weight(blocks)
        slopes = dict(zip(plain, zip(*plain_slopes(model, blocks, list(plain.values()))))) if plain else {}
        for name in progress(
            [name for name in names if name in compared or name in awkward.errors], "Marginal effects"
        ):
            found = []
            with awkward.tolerated(name):
                if name in sloped:
                    sums = slopes[name] if name in slopes else slope(model, blocks, name, spreads[name])
                    found = [([{"term": name, "contrast": "dy/dx"}], _limit_of_slope(model, sums))]
                else:
                    found = [_effect(model, blocks, comparison) for comparison in compared.get(name, ())]
            for keys, sums in found:
                collected.add(keys, sums, weight, strata)
            if not found:
                collected.add_blank({"term": name, "contrast": "dy/dx" if name in sloped else ""}, strata)
    varied = [name for name in at if len(describe.grid({name: at[name]})) > 1] if isinstance(at, Mapping) else []
    notes = [*awkward.notes(collected), *no_interaction(model, names, [*population.by, *varied])]
    return Estimates(*collected.result(), model.errors.df), notes


def without_repeats(compared: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """A term such as (end - start).dt.days belongs to two variables, and is kept for the first."""
    kept: dict[str, list[Any]] = {}
    seen: set[str] = set()
    for name, found in compared.items():
        own = [one for one in found if one.term not in seen]
        seen.update(one.term for one in own)
        if own or not found:
            kept[name] = own
    return kept


def no_interaction(model: Model, names: Sequence[str], groups: Sequence[str]) -> list[str]:
    """A note for each grouping that the model does not cross with the variables."""
    spec, notes = model.spec, []
    baseline = "risks" if model.family is None or model.family.mean_range == (0, 1) else "means"
    for group in groups:
        crossed = spec.columns_of(spec.terms_with(spec.factors_with([group])))
        if apart := [name for name in names if name != group and name not in crossed]:
            notes.append(
                f"The model has no interaction of {listing(apart, 6, False)} with {group}, so differences between "
                f"the groups of {group} come only from their baseline {baseline}. "
                f"This is no subgroup analysis: for that, add '{apart[0]} * {group}' to the formula."
            )
    return notes


def _effect(model: Model, blocks: Source[Block], comparison: Comparison | Part) -> tuple[list[dict[str, Any]], Sums]:
    if isinstance(comparison, Part):
        sums = _limit_of_slope(model, part_slope(model, blocks, comparison.factor))
        return [{"term": comparison.term, "contrast": "dy/dx"}], sums
    values, jacobians = comparison.scenarios.sums(blocks)
    others, base = comparison.others, comparison.reference
    return comparison.keys("-"), (values[others] - values[base], jacobians[others] - jacobians[base])


def _limit_of_slope(model: Model, sums: Sums) -> Sums:
    """A slope is linear in the infinite estimates, so its Jacobian says where they take it."""
    if not model.is_limit:
        return sums
    values, jacobians = sums
    signs = model.faces.signs(np.nan_to_num(jacobians).reshape(values.size, -1), _SUMMED).reshape(values.shape)
    return values + np.where(signs == 0, 0, signs * np.inf), jacobians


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
    keys, means, errors = collected.result()
    link, known = model.predictor.interval_link, ~np.isnan(means)
    means = in_range(model, means)
    if model.is_limit and link.limits is not None:
        # An average of risks that are all 1 may round to more.
        means = np.clip(means, *link.limits)
    warn_undetermined(means[None, known])
    with np.errstate(all="ignore"):
        linked = link.apply(means)
        return mean_frame(model, keys, linked, errors / np.abs(link.slope(linked)), level)

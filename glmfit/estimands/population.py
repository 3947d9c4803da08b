"""Population: the rows that an average is over."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from glmfit.deferred import Deferred
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, Source
from glmfit.errors import DataError, FormulaError, as_mapping, listing, suggestion
from glmfit.estimands.prediction import pieces
from glmfit.estimands.variables import (
    grid,
    groups,
    is_binary,
    is_numeric,
    listed,
    names_of,
    settings,
    typical,
    warn_of_extrapolation,
    with_values,
)
from glmfit.formula.new_data import new_blocks
from glmfit.formula.quoting import quote
from glmfit.formula.screening import SampleCounts
from glmfit.inference.model import Model
from glmfit.models.kind import Ability

if TYPE_CHECKING:
    from glmfit.estimands import absorbed, mixed
else:
    absorbed = Deferred("glmfit.estimands.absorbed")
    mixed = Deferred("glmfit.estimands.mixed")


@dataclass(frozen=True, eq=False)
class Population:
    """The rows to average over, and the values (`at`) and groups (`by`) to do it for."""

    model: Model
    chunks: Source[Block]
    at: Mapping[str, Any] | str | None
    by: list[str]
    #: What became of the rows, if they are new.
    new_rows: SampleCounts | None

    @classmethod
    def of(cls, model: Model, task: str, new: Any, at: Any, by: Any) -> "Population":
        model.require(Ability.MEANS, task)
        if model.spec.absorbed is not None:
            if isinstance(at, str):
                raise ValueError("No row has typical absorbed effects, so at= takes only values, as in {'age': 30}.")
            model.spec.require_settable(at if isinstance(at, Mapping) else ())
            model = absorbed.for_averages(model)
        if grouping := model.spec.group_columns:
            chosen = {*(at if isinstance(at, Mapping) else ()), *listed(by)} - model.spec.kinds.keys()
            if named := [name for name in grouping if name in chosen]:
                raise ValueError(
                    f"Averages are over the random effects, so they cannot tell the groups of {named[0]} apart. For "
                    "each group's own, average predict() within it, or see random_effects()."
                )
            model = mixed.population_averaged(model)
        spec = model.spec
        spec.require_rowwise()
        if at is not None and not (isinstance(at, str) and at == "mean"):
            names_of(spec, list(as_mapping(at, "at", "{'age': [20, 30]}, or 'mean'")), "at=")
        is_set = isinstance(at, Mapping) and at.keys() >= spec.kinds.keys() and spec.absorbed is None
        if new is None and model.rows is None and is_set:
            # Every variable is set, so any one row stands for all.
            new = {name: [value] for name, value in grid(at)[0].items()}
        names, counts = listed(by), None
        _require_groups(model, names, new is not None)
        if new is None:
            chunks = model.rows_for(task) if spec.absorbed is None else absorbed.everyone(model)
            names = list(dict.fromkeys(names))
        else:
            chunks, counts = new_blocks(spec, new, names, can_be_unweighted=lambda: is_set or _has_equal_weights(model))
            if not chunks.sum(len):
                raise DataError("The new data have no complete row to average over. Check their missing values.")
        if spec.survey is not None and (new is not None or at == "mean"):
            # These rows were chosen, and not sampled.
            model = replace(model, spec=replace(spec, survey=None))
        return cls(model.without_rows(), chunks, at, names, counts)

    def strata(self, set_here: bool) -> Iterator[tuple[dict[str, Any], Source[Block]]]:
        """The keys and blocks of each group and, if `set_here`, each point of `at`."""
        spec = self.model.spec
        points = grid(self.at) if set_here and isinstance(self.at, Mapping) and self.at else [{}]
        binary = {n: self.at == "mean" and is_numeric(spec, n) and is_binary(self.chunks, n) for n in spec.kinds}
        if points[0]:
            warn_of_extrapolation(spec, settings(spec, points))
        for keys, chunks in groups(self.chunks, self.by):
            blocks = chunks if spec.survey else chunks.split(partial(pieces, self.model.predictor))
            if self.at == "mean":
                point = {name: typical(spec, blocks, name, binary[name]) for name in spec.kinds}
                blocks = MemorySource([spec.block(settings(spec, [point]), with_outcome=False)])
            for point in points:
                setting = settings(spec, [point])
                yield keys | point, blocks.kept(partial(with_values, spec, setting)) if point else blocks


def _require_groups(model: Model, names: list[str], has_new: bool) -> None:
    """A model knows a group that it does not name only by its other variables. Without any, all groups look alike."""
    spec = model.spec
    known = [*spec.kinds, *spec.absorbed_columns]
    for name in names:
        if (isinstance(name, str) and name in known) or (has_new and known):
            continue
        name = str(name)[:60]
        own = f"For each group's own mean, fit '{spec.outcome.name} ~ {quote(name)}', or call describe(by=)."
        if not known:
            raise FormulaError(
                f"by= names {name!r}, but the model has no variables, so all groups would be alike. {own}"
            )
        rows = "the imputations as new=" if model.mosaic else "new=data"
        raise FormulaError(
            f"by= names {name!r}, which is not a variable of the model.{suggestion(name, known)} Its variables are "
            f"{listing(known, 12)}. To average this model's results within such groups, pass {rows}. {own}"
        )


def _has_equal_weights(model: Model) -> bool:
    """Whether the fit is known to count its rows alike, as with trials=10."""
    if model.rows is None:
        return False

    def extremes(block: Block) -> list[float]:
        weights = block.averaging_weights
        return [] if weights is None or not len(block) else [weights.min(), weights.max()]

    return len({end for pair in model.rows.collect(extremes) for end in pair}) <= 1

"""New rows, read through the Spec that a fit learned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.errors import DataError
from glmfit.formula.frames import Frame, as_frame
from glmfit.formula.intake import WEIGHTS, checked_weights
from glmfit.formula.rows import Rows
from glmfit.formula.spec import Spec


@dataclass(frozen=True, eq=False)
class NewData:
    frame: Frame
    #: For each chunk: all its rows, and those that have every needed column.
    rows: Source[tuple[Rows, Rows]]


def read_new(
    spec: Spec,
    data: Any,
    with_outcome: bool = False,
    also: Sequence[str] = (),
    per_row: Mapping[str, Any] | None = None,
    with_weights: bool = False,
) -> NewData:
    """`per_row` renews an offset or exposure, and `also` names further columns.

    The fit's weights are read with the outcome, or if asked for, wherever the data have their column.
    """
    spec.require_rowwise()
    frame, (given, renamed) = as_frame(data), _renewed(spec, per_row or {})
    weights = {role: spec.roles[role] for role in WEIGHTS if (with_outcome or with_weights) and role in spec.roles}
    weights = {role: name for role, name in weights.items() if name in frame or (role == "trials" and with_outcome)}
    outcome = [name for expression in spec.outcome.expressions for name in expression.columns if with_outcome]
    names = list(dict.fromkeys([*spec.kinds, *outcome, *weights.values(), *also]))
    wanted = dict.fromkeys(column for name in names if (column := renamed.get(name, name)) not in given)
    for name in (name for name in wanted if name not in frame):
        if name in spec.roles.values() and name.endswith("="):
            raise DataError(
                f"The model's {name} was given as values, so new data need their own. Pass {name} to predict(), add "
                f"them as a column named {name!r}, or fit with the name of a column."
            )
        raise DataError(str(frame.no_column(name, " The model needs it.")))

    def prepare(rows: Rows) -> tuple[Rows, Rows]:
        rows = Rows({name: spec.conform(name, rows[renamed.get(name, name)]) for name in names}, rows.index)
        complete = rows.complete(names)[0]
        for role, name in weights.items():
            checked_weights(role, name, complete)
        return rows, complete

    return NewData(frame, frame.read(list(wanted), given).kept(prepare))


def _renewed(spec: Spec, per_row: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The values that were passed, and what now stands for each of the fit's columns."""
    given, renamed = {}, {}
    for role, value in ((role, value) for role, value in per_row.items() if value is not None):
        if role not in spec.roles:
            raise ValueError(f"The model was fitted without {role}=, so it cannot take one now.")
        if (name := spec.roles[role]) in spec.variables:
            raise ValueError(
                f"{name!r} is both the {role} and a predictor, so set that column in the new data instead."
            )
        if isinstance(value, str):
            renamed[name] = value
        else:
            renamed[name] = f"{role}="
            given[f"{role}="] = value
    return given, renamed


def new_blocks(spec: Spec, data: Any, with_outcome: bool = False, also: Sequence[str] = ()) -> Source[Block]:
    """The blocks of the complete rows of new data, with their weights."""
    rows = read_new(spec, data, with_outcome, also, with_weights=True).rows
    return rows.kept(lambda pair: spec.block(pair[1], with_outcome, warns=True, keep=also))

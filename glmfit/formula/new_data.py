"""New rows, read through the Spec that a fit learned."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

import numpy as np

from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.errors import DataError, counted, listing
from glmfit.formula.absorbed import EFFECTS
from glmfit.formula.frames import Frame, as_frame, named_or_given
from glmfit.formula.gaps import complete_rows
from glmfit.formula.left_out import screening_columns, without_left_out
from glmfit.formula.rows import Rows
from glmfit.formula.sampling import option_of
from glmfit.formula.screening import SampleCounts, checked_weights
from glmfit.formula.spec import WEIGHTS, Spec
from glmfit.formula.unseen import UnseenRows, without_unfitted_gaps
from glmfit.typing import Unseen

#: What a level that the fit has not seen may do.
UNSEEN = get_args(Unseen)
# The weights that say how many units a row stands for.
_AVERAGING_WEIGHTS = ("freq_weights", "prob_weights", "trials")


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
    weighted: Sequence[str] = (),
    unseen: str = "raise",
) -> NewData:
    """`per_row` renews an offset or exposure, and `also` names further columns.

    `weighted` are the kinds of weights to read, if the fit has them. Trials are always read with the outcome.
    With `unseen="nan"`, a row with a new level is left out as an incomplete one is.
    """
    spec.require_rowwise()
    frame, (given, renamed) = as_frame(data), _renewed(spec, per_row or {})
    roles = {*weighted, "trials"} if with_outcome else set(weighted)
    weights = {role: spec.roles[role] for role in WEIGHTS if role in roles and role in spec.roles}
    require_roles(spec, frame, list(weights))
    outcome = spec.outcome.columns if with_outcome else []
    names = list(dict.fromkeys([*spec.kinds, *outcome, *weights.values(), *also, *spec.absorbed_columns]))
    # A row without its group is one of a new group.
    groups = [name for name in spec.group_columns if name in frame and name not in names]
    names += groups
    for name in (name for name in spec.group_columns if name not in frame):
        if alike := [other for other in frame.names if other.strip().casefold() == name.strip().casefold()]:
            raise DataError(
                f"The model's groups are in {name!r}, and the new data have {alike[0]!r}. Rename it for each group's "
                "own predictions, or drop it for the average over groups."
            )
    wanted = dict.fromkeys(column for name in names if (column := renamed.get(name, name)) not in given)
    for name in (name for name in wanted if name not in frame):
        if name in spec.roles.values() and name.endswith("="):
            raise DataError(
                f"The model's {name} was given as values, so new data need their own. Pass {name} to predict(), add "
                f"them as a column named {name!r}, or fit with the name of a column."
            )
        raise DataError(str(frame.no_column(name, " The model needs it.")))

    wanted |= dict.fromkeys(name for name in screening_columns(spec, frame) if name not in given)
    expressions = [*spec.expressions, *(spec.outcome.expressions if with_outcome else ())]
    options = [name for name in names if name in weights.values() or name not in (*spec.kinds, *outcome, *groups)]

    def prepare(read: Rows) -> tuple[Rows, Rows]:
        columns = {name: read[renamed.get(name, name)] for name in names}
        lenient = UnseenRows(spec, read.size) if unseen == "nan" else None
        if lenient is not None:
            columns = {name: lenient.blanked(name, column) for name, column in columns.items()}
        rows = Rows({name: spec.conform(name, column) for name, column in columns.items()}, read.index)
        complete = without_left_out(spec, complete_rows(rows, options, expressions)[0], read)
        complete = without_unfitted_gaps(spec, complete)
        if lenient is not None:
            complete = lenient.removed(complete)
        for role, name in weights.items():
            checked_weights(role, name, complete)
        return rows, complete

    return NewData(frame, frame.read(list(wanted), given).kept(prepare))


def require_roles(spec: Spec, frame: Frame, options: Sequence[str]) -> None:
    """Refuse new rows that lack the fit's weights or clusters, where the result depends on them."""
    for role, name in spec.roles.items():
        if (option := option_of(role)) not in options or name in frame:
            continue
        cause = f"was given {option}= as values" if name.endswith("=") else f"has {option}={name!r}"
        neutral = "a different value in each row if they are independent" if option == "cluster" else "1 for equal rows"
        other = " Or fit with the name of a column." if name.endswith("=") else ""
        raise DataError(
            f"The model {cause}, and this result depends on the new rows' own, but they have no column {name!r}. "
            f"Add it, with {neutral}.{other}"
        )


def _renewed(spec: Spec, per_row: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The values that were passed, and what now stands for each of the fit's columns."""
    columns, given = named_or_given(per_row)
    for role in columns:
        if role not in spec.roles:
            raise ValueError(f"The model was fitted without {role}=, so it cannot take one now.")
        if (name := spec.roles[role]) in spec.variables:
            raise ValueError(
                f"{name!r} is both the {role} and a predictor, so set that column in the new data instead."
            )
    return given, {spec.roles[role]: name for role, name in columns.items()}


def new_blocks(
    spec: Spec, data: Any, also: Sequence[str], can_be_unweighted: Callable[[], bool]
) -> tuple[Source[Block], SampleCounts]:
    """The complete rows of new data, with what they count for in an average; and how many were incomplete.

    Without the fit's weights they are refused, unless there is one row or `can_be_unweighted` says otherwise.
    """
    frame = as_frame(data)
    # With cbind(events, others), the trials are in the outcome.
    counts = spec.outcome.columns if len(spec.outcome.expressions) == 2 else []
    roles = [role for role in _AVERAGING_WEIGHTS if role in spec.roles]
    present = [role for role in roles if spec.roles[role] in frame]
    has_counts = bool(counts) and all(name in frame for name in counts)
    rows = read_new(spec, data, has_counts, also, weighted=present).rows
    given, complete = map(int, rows.sum(lambda pair: np.array([pair[0].size, pair[1].size])))
    is_lacking = present != roles or (counts and not has_counts)
    if is_lacking and not can_be_unweighted() and complete > 1:
        require_roles(spec, frame, roles)
        raise DataError(
            f"Each row counts for its trials in an average, so the new rows need the outcome's {listing(counts)}. "
            "Add them, with the same values in every row for equal rows."
        )
    sample = SampleCounts(given, complete, given - complete)
    return rows.kept(partial(_block_to_average, spec, has_counts, also)), sample


def _block_to_average(spec: Spec, with_outcome: bool, keep: Sequence[str], pair: tuple[Rows, Rows]) -> Block:
    block = spec.block(pair[1], with_outcome, warns=True, keep=keep)
    if spec.absorbed is not None and (unknown := int(np.isnan(block.rows.floats(EFFECTS)).sum())):
        raise DataError(
            f"The fit does not determine the absorbed effects of {counted(unknown, 'new row')}, as for a level that "
            "it never met. Leave out those rows, which predict() shows as NaN."
        )
    return block if block.averaging_weights is None else block.where(block.averaging_weights > 0)

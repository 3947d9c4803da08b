"""Which rows a fit uses, and what became of the others."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glmfit.arrays import product, weight_of
from glmfit.errors import DataError, counted, listing
from glmfit.families.power import is_count
from glmfit.formula.columns import Numbers
from glmfit.formula.expression import Expression
from glmfit.formula.gaps import complete_rows
from glmfit.formula.outcome import has_trials, require_no_events
from glmfit.formula.rows import Rows
from glmfit.formula.spec import WEIGHTS, kind_of
from glmfit.formula.subset import within_subset


@dataclass(frozen=True)
class SampleCounts:
    """What became of the rows."""

    given: int
    used: int
    #: Rows with a missing value, and how many lack each column.
    dropped: int
    missing: Mapping[str, int] = field(default_factory=dict)
    #: The rows used, each as often as its frequency weight.
    nobs: int = 0
    #: Rows that `subset=` left out. They are not counted as dropped, whatever they lack.
    outside: int = 0

    @property
    def inside(self) -> int:
        return self.given - self.outside

    @property
    def weightless(self) -> int:
        return self.inside - self.dropped - self.used


@dataclass(frozen=True)
class ChunkCounts:
    """One chunk's part of the SampleCounts."""

    given: int
    inside: int
    complete: int
    used: int
    missing: dict[str, int]
    #: The sum of the frequency weights, and of those times the sampling weights.
    frequency_total: float
    sampling_total: float
    kinds: dict[str, str]


def screened_chunk(
    names: Sequence[str],
    roles: Mapping[str, str],
    outcome: Sequence[Expression],
    every: Sequence[Expression],
    rows: Rows,
) -> tuple[Rows, ChunkCounts]:
    """One mask over all the used columns. Rows without weight go too, as they must make no level or knot."""
    inside = within_subset(rows, roles.get("subset"))
    kept, missing = complete_rows(inside, roles.values(), every)
    complete = kept.size
    weights = {role: checked_weights(role, roles[role], kept) for role in WEIGHTS if role in roles}
    if "trials" in weights and len(outcome) == 1 and not weights["trials"].all():
        require_no_events(outcome[0], kept.take(np.flatnonzero(weights["trials"] == 0)))
    has_weight = product(*(values > 0 for values in weights.values()))
    if len(outcome) == 2:
        has_weight = product(has_weight, has_trials(outcome, kept))
    if has_weight is not None and not has_weight.all():
        kept = kept.take(np.flatnonzero(has_weight))
        weights = {role: values[has_weight] for role, values in weights.items()}
    frequencies = weights.get("freq_weights")
    sizes = weight_of(kept.size, frequencies), weight_of(kept.size, product(frequencies, weights.get("prob_weights")))
    kinds = {name: kind_of(rows.columns[name]) for name in names}
    return kept, ChunkCounts(rows.size, inside.size, complete, kept.size, missing, *sizes, kinds)


def checked_weights(role: str, name: str, rows: Rows) -> Any:
    column = rows[name]
    if not isinstance(column, Numbers) and column.origin != "boolean":
        raise DataError(
            f"{role}= must be numbers, but holds {listing(column.levels[:4])}. Convert it with pd.to_numeric."
        )
    values = rows.floats(name)
    counts = role in ("freq_weights", "trials")
    with np.errstate(invalid="ignore"):
        valid = is_count(values) if counts else np.isfinite(values) & (values >= 0)
    if not valid.all():
        need = "whole numbers, 0 or more" if counts else "finite, and 0 or more"
        other = " For other kinds of weights, use prob_weights= or var_weights=." if role == "freq_weights" else ""
        raise DataError(f"{role}= must be {need}, but {name!r} holds {listing(np.unique(values[~valid]))}.{other}")
    return values


def sample_counts(counts: Sequence[ChunkCounts], on_missing: str) -> SampleCounts:
    missing = dict(sum((Counter(count.missing) for count in counts), Counter()))
    parts = ("given", "inside", "complete", "used")
    given, inside, complete, used = (sum(getattr(count, part) for count in counts) for part in parts)
    where = listing([f"{name!r} in {counted(count, 'row')}" for name, count in missing.items()], 8, quote=False)
    if missing and on_missing == "raise":
        raise DataError(f"Values are missing: {where}. Fill them in, or use missing='drop' to leave those rows out.")
    if not used:
        if not given:
            cause = "The data have no rows"
        elif not inside:
            cause = "subset= is false in every row"
        elif not complete:
            cause = f"Every row lacks a value ({where})"
        else:
            cause = "Every row has weight 0"
        raise DataError(f"{cause}, so there is nothing to fit. Check the data and any filter, or drop a column.")
    nobs = round(sum(count.frequency_total for count in counts))
    return SampleCounts(given, used, inside - complete, missing, nobs, given - inside)

"""The completed frames of several imputations, and the mosaic of them from which all learn levels and knots."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.errors import DataError, listing
from glmfit.formula.columns import Column, Labels, Numbers, chunk_levels, gaps_of, merge_levels
from glmfit.formula.frames import Frame, as_frame, is_dask
from glmfit.formula.likeness import looks_imputed, require_agreement, require_same_numbers, unlike
from glmfit.formula.rows import Rows
from glmfit.formula.sampling import option_of
from glmfit.formula.spec import WEIGHTS

# Whole numbers with up to this many values may be a factor's codes.
_MOST_CODES = 1000
# The roles that say how the rows were sampled or grouped.
_DESIGN_ROLES = {
    **{role: f"{role}=" for role in (*WEIGHTS, "cluster", "strata")},
    "absorbed": "the absorbed effects",
    "random": "the groups of a random effect",
}


class Drawn(ABC):
    """Imputations that were made here, so that their frames are known to be alike."""

    @abstractmethod
    def _completed(self) -> tuple[list[Frame], Collection[str]]:
        """The frames, and the columns that were filled in them."""


def completed_frames(given: Any, filled: Collection[str] | None = None) -> list[Frame]:
    """Refuses frames that cannot be imputations of the same data. `filled` names the imputed columns, if known."""
    if isinstance(given, Drawn):
        given, filled = given._completed()
    if len(given) < 2:
        raise DataError(
            f"Pooling needs two or more imputations, and the list has {len(given)}. Pass one frame as itself."
        )
    if any(map(is_dask, given)):
        raise NotImplementedError("Imputations are pooled in memory. Pass the columns that the model uses, in pandas.")
    frames = [copy(as_frame(one)) for one in given]
    first = frames[0]
    index = first.rows([], {}).index
    for number, frame in enumerate(frames[1:], 2):
        if odd := sorted(set(first.names) ^ set(frame.names)):
            raise unlike(number, f"columns ({listing(odd)})", "Give them all the same columns")
        if len(own := frame.rows([], {}).index) != len(index):
            raise unlike(number, f"rows ({len(index):,} and {len(own):,})", "Keep all, and choose some with subset=")
        if not own.equals(index):
            remedy = "Sort them alike. If they are cut from one long frame, give each .reset_index(drop=True)"
            raise unlike(number, "rows' labels", remedy)
        if filled is None:
            require_agreement(first, frame, number)
    mosaic = _Mosaic(frames, filled)
    for frame in frames:
        frame.mosaic = mosaic
    return frames


def require_observed(frame: Frame, roles: Mapping[str, str], of_survey: Mapping[str, str]) -> None:
    """Refuses weights and groups that were imputed. Both mappings give the column that plays each part."""
    if not isinstance(mosaic := frame.mosaic, _Mosaic):
        return
    parts = {name: (_DESIGN_ROLES.get(option_of(role)), role in WEIGHTS) for role, name in roles.items()}
    parts |= {name: (f"the survey's {option_of(part)}", part == "weights") for part, name in of_survey.items()}
    for name, (part, is_weight) in parts.items():
        if part and name in frame and mosaic.is_imputed(name, is_weight):
            option = f"{'exclude' if is_weight else 'cluster'}={name!r}"
            raise DataError(
                f"{name!r} was imputed, so it cannot give {part}: the draws would make up a design that the data never "
                "had. Fill it in from the records or remove those rows, and impute again with "
                f"{'survey=' if name in of_survey.values() else option}."
            )


class _Mosaic(Frame):
    """Row r is that of imputation r mod m. So complete columns, and the number of rows, are as in each of them."""

    def __init__(self, frames: Sequence[Frame], filled: Collection[str] | None) -> None:
        vars(self).update(vars(frames[0]))
        self._frames, self._filled = frames, filled
        self._blended: dict[str, Column] = {}
        self._verdicts: dict[str, bool] = {}

    def _columns(self, name: str) -> list[Column]:
        return [frame.rows([name], {})[name] for frame in self._frames]

    def is_imputed(self, name: str, is_weight: bool) -> bool:
        if name not in self._verdicts:
            self._verdicts[name] = (
                looks_imputed(self._columns(name), is_weight) if self._filled is None else name in self._filled
            )
        return self._verdicts[name]

    def rows(self, names: Sequence[str], given: Mapping[str, Any]) -> Rows:
        for name in names:
            if name not in self._blended:
                self._blended[name] = _blend(name, self._columns(name), is_checked=self._filled is None)
        beside = self._frames[0].rows([], given)
        return Rows({name: self._blended[name] for name in names} | dict(beside.columns), beside.index)


def _blend(name: str, columns: Sequence[Column], is_checked: bool) -> Column:
    first = columns[0]
    for number, column in enumerate(columns[1:], 2):
        if not np.array_equal(gaps_of(first), gaps_of(column)):
            raise unlike(number, f"missing values of {name!r}", "Leave the incomplete original out of the list")
        if type(column) is not type(first):
            raise unlike(number, f"type of {name!r}", "Give it one dtype")
    if labels := [column for column in columns if isinstance(column, Labels)]:
        same_order = all(list(one.levels) == list(labels[0].levels) for one in labels)
        if same_order and all(np.array_equal(one.codes, labels[0].codes) for one in labels):
            return first
        levels = labels[0].levels if same_order else merge_levels(list(map(chunk_levels, labels)), name)
        return Labels(_pick(np.array([one.codes_in(levels) for one in labels])), levels, labels[0].origin)
    numbers = [column for column in columns if isinstance(column, Numbers)]
    values = np.array([one.floats() for one in numbers])
    if np.array_equal(values, np.broadcast_to(values[0], values.shape), equal_nan=True):
        return first
    for number, other in enumerate(values[1:] if is_checked else (), 2):
        require_same_numbers(name, values[0], other, number)
    picked, dtype = _pick(values), numbers[0].values.dtype
    keeps_dtype = numbers[0].absent is None and all(one.values.dtype == dtype for one in numbers)
    return Numbers(picked.astype(dtype) if keeps_dtype else picked, numbers[0].whole)


def _pick(values: Array) -> Array:
    """From imputations × rows. A level or an extreme that only some imputations have is among those picked."""
    rows = np.arange(values.shape[1])
    picked = values[rows % len(values), rows]
    varies = np.flatnonzero((values != values[0]).any(axis=0) & ~np.isnan(values[0]))
    drawn = values[:, varies]
    wanted = np.unique(drawn)
    if len(wanted) > _MOST_CODES or (wanted != np.rint(wanted)).any():
        wanted = np.array([np.nanmin(values), np.nanmax(values)])
    is_free = np.ones(len(varies), bool)
    for _ in range(len(wanted)):
        # Putting one in may take out another.
        if not len(lacking := np.setdiff1d(wanted, picked)):
            break
        places = np.flatnonzero((drawn == lacking[0]).any(axis=0) & is_free)[:1]
        picked[varies[places]], is_free[places] = lacking[0], False
        wanted = wanted if len(places) else wanted[wanted != lacking[0]]
    return picked

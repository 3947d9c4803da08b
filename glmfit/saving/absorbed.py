"""Saved absorbed effects: their counts always, and their levels only if the user asks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from glmfit.formula.absorbed import Absorbed, Levels
from glmfit.formula.bars import split_at_bar
from glmfit.formula.grouping import Grouping
from glmfit.schema import require


def write_absorbed(absorbed: Absorbed) -> dict[str, Any]:
    fields = {
        "rank": absorbed.rank,
        "counted": absorbed.counted,
        "corrected": absorbed.is_corrected,
        "held": list(absorbed.held),
    }
    if (levels := absorbed.levels) is None:
        return fields | {"levels": None}
    factors = [factor.saved() for factor in levels.factors]
    arrays = {name: getattr(levels, name).tolist() for name in ("effects", "pulls", "probe", "design_probe")}
    return fields | {"levels": {"factors": factors, **arrays}}


def read_absorbed(fields: Mapping[str, Any] | None, formula: str, width: int) -> Absorbed | None:
    columns = split_at_bar(formula)[1]
    require(bool(columns) == (fields is not None), "the absorbed effects do not match the formula")
    if fields is None:
        return None
    levels = None if fields["levels"] is None else _read_levels(fields["levels"], columns, width)
    return Absorbed(columns, fields["rank"], fields["counted"], fields["corrected"], levels, tuple(fields["held"]))


def _read_levels(fields: Mapping[str, Any], columns: tuple[tuple[str, ...], ...], width: int) -> Levels:
    factors = [Grouping.read(names, saved) for names, saved in zip(columns, fields["factors"], strict=True)]
    size = sum(map(len, factors))
    effects, pulls, probe = (np.array(fields[name], float).reshape(size) for name in ("effects", "pulls", "probe"))
    return Levels(tuple(factors), effects, pulls, probe, np.array(fields["design_probe"], float).reshape(width))

"""Grouping: a factor whose levels have effects of their own, absorbed or random."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.formula.columns import as_labels, ordered_levels, unmatched
from glmfit.formula.crossing import crossed
from glmfit.formula.lookalikes import ambiguous, lookalikes
from glmfit.formula.rows import Rows
from glmfit.schema import COUNT, LABEL, require

#: The schema of a saved one.
GROUPING = {"values": [[LABEL]], "positions": [[COUNT]]}


@dataclass(frozen=True, eq=False)
class Grouping:
    """One column, or the crossing of several."""

    columns: tuple[str, ...]
    #: Each column's values in order, and for each level of the factor its position among them.
    values: Sequence[Sequence[Any]]
    positions: Sequence[Array]

    @classmethod
    def learn(cls, columns: tuple[str, ...], rows: Rows) -> tuple["Grouping", Array]:
        """The factor, and each row's level."""
        values, positions, codes = [], list[Array](), np.zeros(0, np.intp)
        for name in columns:
            labels = as_labels(rows[name])
            values.append(ordered_levels(labels, name))
            own, width = labels.codes_in(values[-1]), len(values[-1])
            if positions:
                codes, positions = crossed(codes, positions, own, width, sort=True)
            else:
                codes, positions = own, [np.arange(width)]
        return cls(columns, values, positions), codes

    @classmethod
    def read(cls, columns: tuple[str, ...], saved: Mapping[str, Any]) -> "Grouping":
        positions = np.array(saved["positions"], dtype=np.intp)
        require(len(columns) == len(positions) == len(saved["values"]), "a grouping factor has the wrong columns")
        is_sound = all(at.max() + 1 == len(set(own)) == len(own) for at, own in zip(positions, saved["values"]))
        require(is_sound and np.unique(positions, axis=1).shape == positions.shape, "the groups' levels are wrong")
        return cls(columns, saved["values"], list(positions))

    def saved(self) -> dict[str, Any]:
        return {"values": list(map(list, self.values)), "positions": [at.tolist() for at in self.positions]}

    def __len__(self) -> int:
        return len(self.positions[0])

    def codes(self, rows: Rows) -> Array:
        """Each row's level, or −1 for one that the fit did not meet."""
        found = [as_labels(rows[name]).codes_in(values) for name, values in zip(self.columns, self.values)]
        if len(found) == 1:
            return found[0]
        return pd.MultiIndex.from_arrays(self.positions).get_indexer(pd.MultiIndex.from_arrays(found))

    def checked_codes(self, rows: Rows) -> Array:
        """`codes`, where a new level gets a prediction too. So one that may be a known level is refused."""
        codes = self.codes(rows)
        new = rows.take(np.flatnonzero(codes < 0))
        for name, values in zip(self.columns, self.values) if new.size else ():
            if alike := lookalikes(unmatched(as_labels(new[name]).used(), values), values):
                raise ambiguous(name, alike, "If they are new groups, leave them blank or give them other labels.")
        return codes

    def labels(self) -> list[Any]:
        parts = [[values[i] for i in at.tolist()] for values, at in zip(self.values, self.positions)]
        return parts[0] if len(parts) == 1 else [":".join(map(str, level)) for level in zip(*parts)]

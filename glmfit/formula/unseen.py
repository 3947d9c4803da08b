"""New rows with a level that the fit never saw, which `unseen="nan"` sets aside so that the others can be scored."""

from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.errors import DataWarning, counted, listing, warn
from glmfit.formula.columns import NUMERIC_KINDS, Column, Labels, Numbers, as_labels
from glmfit.formula.factor import Factor
from glmfit.formula.gaps import labelled_as_missing
from glmfit.formula.rows import Rows
from glmfit.formula.spec import Spec


def warn_unscored(lost: Array, cause: str) -> None:
    warn(f"There is no prediction for {counted(int(lost.sum()), 'row')} {cause}.", DataWarning)


def without_unfitted_gaps(spec: Spec, rows: Rows) -> Rows:
    """The complete rows, less those that need the level of C(x, missing=) where the fit had no gap to estimate it."""
    for factor in spec.factors:
        expression = factor.expression
        if not (factor.levels and expression.handles_missing and rows.size):
            continue
        if (gaps := labelled_as_missing(expression, rows)).any():
            labels = expression.value(rows).data
            assert isinstance(labels, Labels)
            if (lost := gaps & factor.has_no_level(labels)).any():
                warn_unscored(
                    lost,
                    f"in which {factor.label} is missing. It never was in the rows of the fit, so missing= has no "
                    "estimate. Fill in those values",
                )
                rows = rows.take(np.flatnonzero(~lost))
    return rows


class UnseenRows:
    """Finds such rows in one chunk: first by its categorical columns, and then by its factors."""

    def __init__(self, spec: Spec, size: int) -> None:
        self.spec, self.lost = spec, np.zeros(size, bool)
        self.levels: dict[str, list[Any]] = {}

    def blanked(self, name: str, column: Column) -> Column:
        """The column without categories that code such as `grade >= 'B'` could not place."""
        if not self.spec.has_closed_categories(name):
            return column
        labels = as_labels(column)
        unseen = (labels.codes >= 0) & (labels.codes_in(self.spec.categories[name]) < 0)
        self._note(name, labels, unseen, np.arange(len(unseen)))
        return Labels(np.where(unseen, -1, labels.codes), labels.levels, labels.origin)

    def removed(self, rows: Rows) -> Rows:
        """The complete rows, less those that are lost."""
        for factor in self.spec.factors if rows.size else ():
            name = factor.expression.columns[0]
            if (unseen := self._has_no_value(factor, rows) & ~self.lost[rows.positions]).any():
                self._note(name, as_labels(rows[name]), unseen, rows.positions)
        if not self.lost.any():
            return rows
        where = [f"{name}: {listing(levels, 4) or 'missing'}" for name, levels in self.levels.items()]
        warn_unscored(self.lost, f"with a level that the fit has not seen ({listing(where, 4, False)})")
        return rows.take(np.flatnonzero(~self.lost[rows.positions]))

    def _note(self, name: str, labels: Labels, unseen: Array, positions: Array) -> None:
        if unseen.any():
            self.lost[positions[unseen]] = True
            self.levels.setdefault(name, []).extend(labels.take(np.flatnonzero(unseen)).used())

    def _has_no_value(self, factor: Factor, rows: Rows) -> Array:
        expression = factor.expression
        if factor.levels is None and all(self.spec.kinds[name] in NUMERIC_KINDS for name in expression.columns):
            return np.zeros(rows.size, bool)
        data = expression.value(rows).data
        if isinstance(data, np.ndarray):
            return np.asarray(np.isnan(data).any(axis=0))
        if factor.levels is not None:
            return factor.has_no_level(as_labels(data))
        # Code that looks labels up, such as g.map(points), gives NaN for a new one.
        return np.isnan(data.floats()) if isinstance(data, Numbers) else data.codes < 0

"""The degrees of freedom that a saved model keeps where it is too wide for their quadratic form."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.jacobian import Combination, combination
from glmfit.covariance.satterthwaite import DegreesOfFreedom
from glmfit.errors import DataWarning, warn

#: Rows of a Jacobian.
Key = tuple[Combination, ...]


@dataclass(frozen=True, eq=False)
class Listed(DegreesOfFreedom):
    """Those of each coefficient, and of some other rows. The clusters' own shares could reveal their data."""

    by_coefficient: Array
    known: dict[Key, float]
    #: While the model is being saved, what finds the entries of `known`.
    source: DegreesOfFreedom | None = None

    def of_each(self, rows: Array) -> Array:
        found = self.by_coefficient[np.abs(rows).argmax(axis=1)]
        for k in np.flatnonzero((np.count_nonzero(rows, axis=1) > 1) & np.isfinite(rows).all(axis=1)):
            found[k] = self._known(rows[[k]])
        return self._completed(found, rows)

    def of_all(self, rows: Array) -> float:
        if len(rows) == 1:
            return float(self.of_each(rows)[0])
        return float(self._completed(np.array([self._known(rows)]), np.abs(rows).sum(axis=0)[None])[0])

    def _known(self, rows: Array) -> float:
        key = tuple(combination(dict(enumerate(row))) for row in rows)
        if self.source is not None and key not in self.known:
            self.known[key] = self.source.of_all(rows) if len(rows) > 1 else float(self.source.of_each(rows)[0])
        return self.known.get(key, np.nan)

    def _completed(self, found: Array, rows: Array) -> Array:
        if not np.isnan(found).any():
            return found
        warn(
            "This saved model is too wide to hold all its degrees of freedom, so these results take the fewest of the "
            "coefficients that they involve. For the exact ones, use the fit itself, or pickle it.",
            DataWarning,
        )
        return np.where(np.isnan(found), np.where(rows != 0, self.by_coefficient, np.inf).min(axis=1), found)

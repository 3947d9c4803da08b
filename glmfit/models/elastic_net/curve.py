"""The curve of held-out deviance, and the penalties that it chooses."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array


@dataclass(frozen=True, eq=False)
class Curve:
    """The mean held-out deviance at each penalty, and its standard error over the folds."""

    means: Array
    errors: Array

    @classmethod
    def of(cls, deviances: Array, weights: Array) -> "Curve":
        """From each fold's mean deviances (folds, penalties), and the folds' weights."""
        means = np.average(deviances, axis=0, weights=weights)
        return cls(means, np.sqrt(np.average((deviances - means) ** 2, axis=0, weights=weights) / (len(weights) - 1)))

    def choices(self) -> dict[str, int]:
        """The place of the least deviance, and of the largest penalty within one standard error of it."""
        means = np.where(np.isnan(self.means), np.inf, self.means)
        best = int(means.argmin())
        return {"min": best, "1se": int(np.argmax(means <= means[best] + np.nan_to_num(self.errors[best])))}

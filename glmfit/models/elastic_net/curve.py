"""The curve of held-out deviance, and the penalties that it chooses."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array


@dataclass(frozen=True, eq=False)
class DevianceCurve:
    """The mean held-out deviance at each penalty, and its standard error over the folds."""

    means: Array
    errors: Array

    @classmethod
    def of(cls, deviances: Array, weights: Array) -> "DevianceCurve":
        """From each fold's mean deviances (folds, penalties), and the folds' weights."""
        means = np.average(deviances, axis=0, weights=weights)
        errors = np.sqrt(np.average((deviances - means) ** 2, axis=0, weights=weights) / (len(weights) - 1))
        # A held-out row that a fit calls impossible makes the loss infinite.
        return cls(*np.where(np.isfinite(means), [means, errors], np.inf))

    def choices(self) -> dict[str, int]:
        """The place of the least deviance, and of the largest penalty within one standard error of it."""
        best = int(self.means.argmin())
        return {"min": best, "1se": int(np.argmax(self.means <= self.means[best] + self.errors[best]))}

"""CoefficientIndex: the name, column and class of each coefficient."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.formula.spec import Spec


@dataclass(frozen=True, eq=False)
class CoefficientIndex:
    """What each coefficient is."""

    names: list[str]
    #: Its column of the design, or −1 for a cut point.
    columns: Array
    #: Its class, where each class has its own coefficients.
    outcomes: list[Any] | None = None

    @cached_property
    def for_pandas(self) -> pd.Index:
        if self.outcomes is None:
            return pd.Index(self.names)
        classes = list(dict.fromkeys(self.outcomes))
        width = len(self.names) // len(classes)
        codes = np.divmod(np.arange(len(self.names)), width)
        return pd.MultiIndex([classes, self.names[:width]], codes, names=["outcome", "term"], verify_integrity=False)

    def keys(self, chosen: Any) -> dict[str, list[Any]]:
        """The key columns of a table of some coefficients."""
        keys = {"outcome": self.outcomes, "term": self.names}
        return {name: [values[j] for j in chosen] for name, values in keys.items() if values is not None}

    def labels(self, spec: Spec) -> list[str]:
        return [name if column < 0 else spec.labels[column] for name, column in zip(self.names, self.columns)]

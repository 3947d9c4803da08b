"""Handle: what every group of a fit's methods stands on."""

from typing import Any

import numpy as np
import pandas as pd

from glmfit.api.call import Call
from glmfit.inference.model import Model
from glmfit.models.kind import Ability


class Handle:
    """An immutable handle to a Model. The methods of its subclasses only delegate."""

    _model: Model
    _call: Call | None = None

    def __init__(self, model: Model) -> None:
        self.__dict__["_model"] = model

    def __getstate__(self) -> dict[str, Any]:
        return {"_model": self._model}

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A fit cannot be changed, so {name!r} cannot be set. Refit with other options.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def _model_with(self, ability: Ability, task: str) -> Model:
        self._model.require(ability, task)
        return self._model

    def _series(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values.copy(), index=self._model.coefficients.index.for_pandas.view(), copy=False)

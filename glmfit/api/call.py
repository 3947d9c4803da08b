"""Call: how a fit was asked for, so that it can be asked for again with further terms and other columns."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from glmfit.errors import DataError
from glmfit.inference.model import Model

# A refit of the same data agrees far more closely than this share of a standard error.
_SAME_ESTIMATE = 1e-4


@dataclass(frozen=True, eq=False)
class Call:
    """It refers to the user's own frame, so it is neither pickled nor saved."""

    function: Callable[..., Any]
    positional: tuple[Any, ...]
    keywords: Mapping[str, Any]

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return dict(inspect.signature(self.function).bind(*self.positional, **self.keywords).arguments)

    def again(self, formula: str) -> Model:
        return self.function(**self.arguments | {"formula": formula, "start": None})._model

    def with_data(self, data: Any) -> Model:
        """The model of one other frame, which is not imputed again."""
        missing = {"missing": "drop"} if self.arguments.get("missing") == "impute" else {}
        return self.function(**self.arguments | missing | {"data": data})._model

    def require_unchanged(self, model: Model, task: str) -> None:
        with warnings.catch_warnings(action="ignore"):
            now = self.again(model.spec.formula)
        before, after = model.coefficients.values, now.coefficients.values
        is_same = now.sample.nobs == model.sample.nobs and before.shape == after.shape
        if not is_same or (np.abs(after - before) > _SAME_ESTIMATE * model.bse).any():
            raise DataError(f"{task} fits the model again, but its data have changed since. Refit it first.")

"""What every part of a Fit stands on: an immutable handle to the Model."""

from typing import Any

from glmfit.inference.model import Model


class Result:
    _model: Model

    def __init__(self, model: Model) -> None:
        self.__dict__["_model"] = model

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A fit cannot be changed, so {name!r} cannot be set. Refit with other options.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

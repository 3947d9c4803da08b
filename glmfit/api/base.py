"""What every part of a Fit stands on: an immutable handle to the Model."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glmfit.deferred import Deferred
from glmfit.inference.model import Model

if TYPE_CHECKING:
    from glmfit.diagnostics import statistics
    from glmfit.estimands import limits
    from glmfit.saving import file
else:
    limits = Deferred("glmfit.estimands.limits")
    statistics = Deferred("glmfit.diagnostics.statistics")
    file = Deferred("glmfit.saving.file")


class Result:
    _model: Model

    def __init__(self, model: Model) -> None:
        self.__dict__["_model"] = model

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A fit cannot be changed, so {name!r} cannot be set. Refit with other options.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON for `glmfit.load`, without the training rows or their labels.

        What the summary and the default table of ratios need from the rows is worked out now and saved, as is
        anything else that this fit has already shown, such as profile intervals.
        """
        model = self._model
        if model.training is not None:
            # Printing a table leaves what it took from the rows in the model's memo.
            repr(self)
            with suppress(ValueError):  # Not every model has ratios.
                repr(self.ratios())  # type: ignore[attr-defined]
            for name in statistics.NAMES if model.kind != "elastic_net" else ():
                statistics.statistic(model, name)
            limits.remember_faces(model)
        file.write_file(model, Path(path))

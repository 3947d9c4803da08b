"""Loading a model that `save` wrote."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from glmfit.api.fit import Fit
from glmfit.api.penalised import PenalisedFit
from glmfit.errors import as_mapping
from glmfit.models.kind import Ability
from glmfit.saving.file import read_file
from glmfit.typing import FilePath


def load(path: FilePath, functions: Mapping[str, object] | None = None) -> Fit | PenalisedFit:
    """Load a saved model. It prints, tests and predicts as the fit did; what needs the training rows says so.

    No code from the file is run, other than arithmetic and a closed list of functions on the columns of new data.

    Args:
        path: The file that `fit.save` wrote.
        functions: Your own functions that the formula calls, by their names there, and any custom link or family
            by the name of its class. By default there are none.

    Returns:
        A `Fit` or a `PenalisedFit`, whichever was saved.

    Raises:
        DataError: The file is damaged, is no saved model, or comes from a newer glmfit.
        FormulaError: A function is missing from `functions`, or the file holds code that is not allowed.

    Example:
        >>> glmfit.logit("low ~ age", glmfit.datasets.load("birthwt")).save("model.json")
        >>> glmfit.load("model.json").formula
        'low ~ age'
    """
    model = read_file(Path(path), {} if functions is None else as_mapping(functions, "functions", "{'dose': dose}"))
    return PenalisedFit(model) if model.can(Ability.PENALTY_PATH) else Fit(model)

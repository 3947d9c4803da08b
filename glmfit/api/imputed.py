"""A model call whose data are imputations, or that asks for them."""

import inspect
from collections.abc import Callable
from typing import Any

from glmfit.api.call import Call
from glmfit.api.fit import Fit
from glmfit.api.impute import COMPATIBLE_SWEEPS, DEFAULT_M, Imputations, in_memory
from glmfit.errors import DataError
from glmfit.formula.completed import completed_frames
from glmfit.formula.frames import as_frame, is_imputed
from glmfit.formula.survey import Survey
from glmfit.inference.model import Model
from glmfit.inference.pooling import fitted_alike, pool
from glmfit.report.imputations import with_provenance
from glmfit.report.pooling import with_cautions
from glmfit.resampling.imputation.for_model import impute_for
from glmfit.resampling.imputation.plan import Request

# These give a table, and deal with imputations themselves.
_OWN_POOLING = ("crude_and_adjusted", "describe")


def pooled_result(call: Call) -> Any:
    """Any call that returns a Fit is made once for each imputation."""
    name, arguments = call.function.__name__, call.arguments
    if name in _OWN_POOLING:
        return call.function(**arguments)
    if inspect.signature(call.function).return_annotation not in ("Fit", Fit):
        raise DataError(
            f"{name}() cannot pool imputations, as it gives no estimates with standard errors for Rubin's rules. "
            "Call it on each frame of glmfit.impute(data), and average their predictions."
        )
    return Fit(pooled_model(call.with_data, arguments["data"], arguments.get("missing"), arguments.get("survey")))


def pooled_model(
    fit: Callable[[Any], Model], data: Any, missing: str | None, survey: Survey | None, prefix: str = ""
) -> Model:
    """`fit` takes one frame, and begins its warnings with `prefix`."""
    imputed = None
    if missing == "impute":
        if is_imputed(data):
            raise DataError("The data are imputed already. Leave out missing='impute', or pass the original frame.")
        frame = in_memory(data)
        imputed = impute_for(fit, frame, Request(DEFAULT_M, 0, COMPATIBLE_SWEEPS, survey=survey))
        if not imputed.fillings:
            return fit(data)
        data = imputed.frames(frame)
    elif isinstance(data, Imputations):
        imputed, data = data._imputed, data._imputed.frames(as_frame(data._data))
    models, held = fitted_alike(fit, completed_frames(data))
    model = pool(models)
    model = with_cautions(model, model.imputations, held, prefix)
    return model if imputed is None else with_provenance(model, imputed)

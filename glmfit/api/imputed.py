"""A model call whose data are imputations, or that asks for them."""

import inspect
from collections.abc import Callable
from typing import Any

from glmfit.api.call import Call
from glmfit.api.fit import Fit
from glmfit.api.impute import COMPATIBLE_SWEEPS, DEFAULT_M, Imputations, in_memory
from glmfit.errors import DataError
from glmfit.formula.completed import completed_frames
from glmfit.formula.frames import is_imputed
from glmfit.formula.likeness import are_copies
from glmfit.formula.survey import Survey
from glmfit.inference.model import Model
from glmfit.inference.pooling import fitted_alike, pool
from glmfit.report.imputations import as_copies, require_interaction, with_provenance, with_unknown_draws
from glmfit.report.pooling import with_pooled_cautions
from glmfit.resampling.imputation.for_model import impute_for, positions_used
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
    imputed = data._imputed if isinstance(data, Imputations) else None
    if missing == "impute":
        if is_imputed(data):
            raise DataError("The data are imputed already. Leave out missing='impute', or pass the original frame.")
        frame = in_memory(data)
        imputed = impute_for(fit, frame, Request(DEFAULT_M, 0, COMPATIBLE_SWEEPS, survey=survey))
        if not imputed.fillings:
            return fit(data)
        frames = completed_frames(imputed.frames(frame), imputed.fillings)
    else:
        frames = completed_frames(data)
    models, held = fitted_alike(fit, frames)
    model = pool(models)
    model = with_pooled_cautions(model, model.imputations, held, prefix)
    if imputed is not None:
        return with_provenance(model, imputed, positions_used(fit, frames[0], models[0]))
    return as_copies(model) if are_copies(frames) else model


def for_subgroups(crossed: Model, data: Any, arm: str, name: str) -> Model:
    """The model that crosses the arm with a variable, if these imputations can serve it."""
    if not isinstance(data, Imputations):
        return with_unknown_draws(crossed)
    require_interaction(crossed, data._imputed, arm, name)
    return crossed

"""From the arguments of a call to its model frame."""

from collections.abc import Mapping, Sequence
from typing import Any

from glmfit.api.options import Options
from glmfit.families import Binomial, Family
from glmfit.formula.model_frame import MOST_COLUMNS, ModelFrame, build_model_frame
from glmfit.formula.outcome import ResponseType
from glmfit.models.glm.problem import with_poisson_event


def read_frame(
    formula: str,
    data: Any,
    response: ResponseType,
    options: Options,
    scope: Mapping[str, Any],
    *,
    roles: Mapping[str, Any] | None = None,
    most_columns: int = MOST_COLUMNS,
    intercept: bool | None = None,
    takes_random: bool = False,
) -> ModelFrame:
    """`roles` has further values for each row, beside those among the options."""
    per_row = {**options.per_row(), **(roles or {})}
    return build_model_frame(
        formula, data, response, scope, per_row, options.missing, most_columns, intercept, takes_random
    )


def glm_frame(
    formula: str,
    data: Any,
    family: Family,
    options: Options,
    scope: Mapping[str, Any],
    most_columns: int = MOST_COLUMNS,
    absorbed: Sequence[str] = (),
    takes_random: bool = False,
) -> ModelFrame:
    """`absorbed` are the columns after a bar. Their effects hold an intercept, so factors are coded as beside one."""
    if options.exposure is not None and family.link.name not in ("log", "cloglog"):
        raise ValueError(
            f"exposure= adds its logarithm to the linear predictor, which suits the log and cloglog links but not "
            f"the {family.link.name} link. Use offset=, or trials= for a binomial denominator."
        )
    if isinstance(family, Binomial):
        fractional = family.estimates_dispersion or options.var_weights is not None
        response = ResponseType("proportion" if fractional else "event", options.event, takes_trials=True)
    else:
        response = ResponseType("number", options.event)
    model_frame = read_frame(
        formula,
        data,
        response,
        options,
        scope,
        roles={f"absorbed:{k}": name for k, name in enumerate(absorbed)},
        most_columns=most_columns,
        intercept=True if absorbed else None,
        takes_random=takes_random,
    )
    return with_poisson_event(model_frame, family)

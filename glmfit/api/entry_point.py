"""What every call that reads data does before and after its own work."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from glmfit.api.base import BaseFit
from glmfit.api.call import Call
from glmfit.deferred import Deferred
from glmfit.errors import listing, suggestion
from glmfit.formula.frames import is_imputed

if TYPE_CHECKING:
    from glmfit.api import imputed
else:
    imputed = Deferred("glmfit.api.imputed")

P = ParamSpec("P")
R = TypeVar("R")

_WEIGHTS = (
    "weights= is ambiguous, and each kind gives other standard errors. Use freq_weights= if a row stands for several "
    "identical rows, prob_weights= for sampling or inverse-probability weights, or var_weights= if a row is an "
    "average with smaller variance (R's weights= in glm)."
)
_STRATA = (
    "For matched sets, call conditional_logit(formula, data, strata=...). For a survey's strata, pass "
    "survey=glmfit.Survey(weights=..., strata=...). To adjust for a few large strata, add "
    "C(stratum) to the formula; for the ratio within each, cross it with the exposure and pass by= to odds_ratios()."
)
_NO_OFFSET = "An offset has no meaning with unordered classes. Add it as an ordinary term."
#: For an option that other models have, and one lacks by design.
_REMEDIES = {
    ("elastic_net", "cluster"): "It gives no standard errors. To keep clusters whole, give folds= for each row.",
    ("conditional_logit", "survey"): "Pass the sets' weights as prob_weights=, and the sampling units as cluster=.",
    ("multinomial", "offset"): _NO_OFFSET,
    ("one_vs_rest", "offset"): _NO_OFFSET,
}


def entry_point(function: Callable[P, R]) -> Callable[P, R]:
    """Refuse unknown keywords, pool over any imputations, and let a fit remember its call."""
    parameters = inspect.signature(function).parameters

    @wraps(function)
    def checked(*args: P.args, **keywords: P.kwargs) -> R:
        _refuse_unknown(function.__name__, parameters, keywords)
        is_pooled = keywords.get("missing") == "impute" or any(map(is_imputed, (*args[:2], keywords.get("data"))))
        result = imputed.pooled_result(Call(function, args, keywords)) if is_pooled else function(*args, **keywords)
        if isinstance(result, BaseFit):
            vars(result)["_call"] = Call(checked if is_pooled else function, args, keywords)
        return result

    return checked


def _refuse_unknown(function: str, parameters: Mapping[str, inspect.Parameter], keywords: Iterable[str]) -> None:
    """With a remedy, which Python's own TypeError lacks."""
    for name in keywords:
        if name in parameters:
            continue
        if name == "weights":
            raise TypeError(_WEIGHTS)
        refusal = f"{function}() has no option {name!r}."
        if name == "strata":
            raise TypeError(f"{refusal} {_STRATA}")
        if remedy := _REMEDIES.get((function, name)):
            raise TypeError(f"{refusal} {remedy}")
        if name in ("m", "seed", "sweeps") and "missing" in parameters:
            raise TypeError(
                f"{refusal} To choose it for imputations, pass glmfit.impute(data, {name}=..., model=fit) as the data, "
                "where fit is the model without missing=."
            )
        options = [option for option, parameter in parameters.items() if parameter.default is not parameter.empty]
        raise TypeError(f"{refusal}{suggestion(name, options)} It takes {listing(options, len(options))}.")

"""Models for an outcome with several classes: multinomial, one against the rest, and ordinal."""

from collections.abc import Sequence
from typing import Any, Unpack

from glmfit.api.fit import Fit
from glmfit.api.frames import read_frame
from glmfit.api.options import Keywords, Options
from glmfit.api.pipeline import fit_model
from glmfit.design.threads import numerical
from glmfit.errors import choose
from glmfit.formula.functions import caller_scope
from glmfit.formula.outcome import ResponseType
from glmfit.models.multinomial.problem import multinomial_problem
from glmfit.models.one_vs_rest.problem import one_vs_rest_problem
from glmfit.models.ordinal.problem import ordinal_problem

_BINARY_ONLY = ("event", "trials", "exposure")


@numerical
def multinomial(formula: str, data: Any, reference: Any = None, **options: Unpack[Keywords]) -> Fit:
    """Fit a multinomial (softmax) regression, with Firth's method under separation.

    Args:
        formula: A patsy formula whose outcome has two or more classes.
        data: The rows, as for `logit`.
        reference: The class that the others are compared with; by default the first.
        **options: As for `logit`, without `event`, `trials`, `offset` and `exposure`.
    """
    read = Options.read("multinomial", options, (*_BINARY_ONLY, "offset"))
    model_frame = read_frame(formula, data, ResponseType("classes", reference=reference), read, caller_scope())
    return Fit(fit_model(multinomial_problem(model_frame), read))


@numerical
def one_vs_rest(formula: str, data: Any, **options: Unpack[Keywords]) -> Fit:
    """Fit one logistic regression for each class. Predicted probabilities are divided by their sum.

    Args:
        formula: A patsy formula whose outcome has two or more classes.
        data: The rows, as for `logit`.
        **options: As for `multinomial`.
    """
    read = Options.read("one_vs_rest", options, (*_BINARY_ONLY, "offset"))
    return Fit(
        fit_model(one_vs_rest_problem(read_frame(formula, data, ResponseType("classes"), read, caller_scope())), read)
    )


@numerical
def ordinal(
    formula: str, data: Any, order: Sequence[Any] | None = None, link: str = "logit", **options: Unpack[Keywords]
) -> Fit:
    """Fit the cumulative model P(Y ≤ j) = F(cut_j − xβ). A positive coefficient favours the higher classes.

    Args:
        formula: A patsy formula. The cut points take the place of its intercept.
        data: The rows, as for `logit`.
        order: The classes from lowest to highest. Not needed for numbers or an ordered categorical.
        link: `"logit"`, `"probit"` or `"cloglog"`.
        **options: As for `logit`, without `event`, `trials` and `exposure`.
    """
    choose("link", link, ("logit", "probit", "cloglog"))
    read = Options.read("ordinal", options, _BINARY_ONLY)
    model_frame = read_frame(formula, data, ResponseType("ordered", order=order), read, caller_scope(), intercept=True)
    return Fit(fit_model(ordinal_problem(model_frame, link), read))

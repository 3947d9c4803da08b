"""The path of an elastic net, kept in its Model as plain values, and the Model at any place on it."""

from dataclasses import replace
from numbers import Real
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import choose, counted
from glmfit.inference.model import Model

RULES = ("min", "1se")
NO_INFERENCE = (
    "a penalty shrinks and selects the coefficients, so standard errors, intervals and p-values would not mean what "
    "they say. For those, fit a model that was chosen beforehand with glmfit.logit, glm or multinomial."
)


class CrossValidation(TypedDict):
    folds: int
    #: None where the user gave the folds.
    seed: int | None
    means: list[float]
    errors: list[float]
    #: The place on the path that each rule chooses.
    choices: dict[str, int]


class Net(TypedDict):
    l1_ratio: float
    alphas: list[float]
    #: The coefficients that are anywhere other than 0; their values at each alpha; their columns' standard deviations.
    used: list[int]
    values: list[list[float]]
    spreads: list[float]
    deviances: list[float]
    validation: CrossValidation | None
    #: Where on the path the Model is, and the rule that chose it, if one did.
    place: int
    rule: str | None
    #: The cautions that hold at every place.
    cautions: list[str]


def net_of(model: Model) -> Net:
    return model.memo["net"]


def validation_of(model: Model, task: str) -> CrossValidation:
    if (validation := net_of(model)["validation"]) is None:
        raise ValueError(f"{task} needs cross-validation. Refit without alpha=, or with a list of alphas.")
    return validation


def penalised(model: Model) -> Array:
    """Which coefficients the penalty acts on."""
    return model.naming.columns >= model.spec.has_intercept


def placed(model: Model, choice: Any) -> Model:
    """The model at a rule's choice, or at one of the path's alphas."""
    net = net_of(model)
    rule = None
    if isinstance(choice, Real):
        gaps = np.abs(np.array(net["alphas"]) - float(choice))
        place = int(gaps.argmin())
        if not gaps[place] <= 1e-5 * net["alphas"][place]:
            raise ValueError(
                f"alpha={choice!r} is not on the path; the nearest is {net['alphas'][place]:.6g}. "
                f"Take a value from fit.path.index, or refit with alpha={choice!r}."
            )
    else:
        choose("rule", choice, RULES)
        place, rule = validation_of(model, f"The rule {choice!r}")["choices"][choice], choice
    params = np.zeros(len(model.params))
    params[net["used"]] = net["values"][place]
    return replace(
        model,
        params=params,
        values=params,
        rank=int(np.count_nonzero(params)),
        cautions=(*net["cautions"], *_at_the_end(net, place, rule)),
        memo=model.memo | {"net": net | {"place": place, "rule": rule}, "deviance": net["deviances"][place]},
    )


def _at_the_end(net: Net, place: int, rule: str | None) -> list[str]:
    validation, last = net["validation"], len(net["alphas"]) - 1
    if rule is None or validation is None or place < last or not last:
        return []
    fall = validation["means"][last - 1] - validation["means"][last]
    if fall < 0.01 * validation["errors"][last]:
        return []
    return [
        f"The cross-validated deviance is still falling at the last of {counted(last + 1, 'penalty value')}, so a "
        "smaller one may predict better. Pass alpha= a list that goes lower."
    ]


def path_frame(model: Model) -> pd.DataFrame:
    net = net_of(model)
    values = np.zeros((len(net["alphas"]), len(model.params)))
    values[:, net["used"]] = net["values"]
    return pd.DataFrame(values, pd.Index(net["alphas"], name="alpha"), model.naming.index.view())


def sizes(model: Model) -> Array:
    """How many columns of the design are in the model, for any class, at each alpha."""
    net = net_of(model)
    columns, counts = model.naming.columns[net["used"]], penalised(model)[net["used"]]
    return np.array([len(np.unique(columns[counts & (np.array(values) != 0)])) for values in net["values"]])


def curve_frame(model: Model, task: str) -> pd.DataFrame:
    net, validation, null = net_of(model), validation_of(model, task), model.memo["null_deviance"]
    return pd.DataFrame(
        {
            "alpha": net["alphas"],
            "nonzero": sizes(model),
            "explained": 1 - np.array(net["deviances"]) / null,
            "cv_deviance": validation["means"],
            "std_error": validation["errors"],
        }
    )


def selected_variables(model: Model) -> list[str]:
    columns = set(model.naming.columns[model.params != 0].tolist())
    return model.spec.columns_of(term for term in model.spec.terms if columns.intersection(term.columns))


def likeliest(model: Model, means: Any) -> pd.Series:
    """The class with the largest of the predicted probabilities."""
    outcome = model.spec.outcome
    if model.ratio != "odds ratio" or not outcome.classes:
        raise ValueError(f"The outcome {outcome.name!r} is not modelled as classes. Call predict() for its mean.")
    if not isinstance(means, pd.Series | pd.DataFrame):
        raise NotImplementedError("predict_class() does not take a Dask DataFrame. Use predict(), which is lazy.")
    chances = np.asarray(means) if means.ndim == 2 else np.column_stack([1 - means, means])
    classes = pd.Series(pd.Index(outcome.classes).take(chances.argmax(axis=1)), index=means.index, name=outcome.name)
    return classes.mask(np.isnan(chances[:, 0]))

"""Estimates that need the rows are found in each imputation, and pooled on their own scale.

A function of the coefficients alone needs none of this: a pooled Model's coefficients and covariance serve it.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial, wraps
from inspect import signature
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.jacobian import Jacobian
from glmfit.covariance.rubin import Pooled, scaled_deviations
from glmfit.design.threads import numerical
from glmfit.errors import DataError, holding_warnings
from glmfit.estimands.estimates import Estimates
from glmfit.formula.completed import completed_frames
from glmfit.formula.frames import is_imputed
from glmfit.inference.model import Model
from glmfit.inference.pooling import mean_counts, warn_once
from glmfit.progress import progress

P = ParamSpec("P")
R = TypeVar("R")


def in_each(model: Model, function: Callable[[Model], R]) -> list[R]:
    """The function's result in each imputation. What it warns of is said once."""
    with holding_warnings() as held:
        found = [function(one) for one in progress(model.imputations, "Pooling")]
    warn_once(held)
    return found


def pooled(function: Callable[Concatenate[Model, P], R]) -> Callable[Concatenate[Model, P], R]:
    """Let a function of a Model take a pooled one. It returns Estimates, alone or in tuples, lists and dataclasses.

    Its argument `new` may then be imputations too.
    """

    @wraps(function)
    def pooling(model: Model, /, *args: P.args, **options: P.kwargs) -> R:
        if not model.imputations:
            return function(model, *args, **options)
        call = signature(function).bind(model, *args, **options)
        frames = dict(zip(model.imputations, _frames_of(model, call.arguments.get("new"))))

        def of_one(one: Model) -> R:
            if "new" in call.arguments:
                call.arguments["new"] = frames[one]
            return function(one, *call.args[1:], **call.kwargs)

        return _pooled_within(model, in_each(model, of_one))

    return pooling


def _frames_of(model: Model, new: Any) -> list[Any]:
    """The new rows of each imputation's model: its own frame, if they are imputations too."""
    count = len(model.imputations)
    if not is_imputed(new):
        return [new] * count
    if len(new) != count:
        raise DataError(
            f"The fit is pooled over {count} imputations, and new= has {len(new)}. Pass a frame for each, or one."
        )
    return completed_frames(new)


def _pooled_within(model: Model, results: Sequence[Any]) -> Any:
    """What is no Estimates only describes them, and is the same in each imputation."""
    first = results[0]
    if isinstance(first, Estimates):
        return pooled_estimates(model, results)
    if not _holds_estimates(first):
        return first
    if isinstance(first, tuple | list):
        return type(first)(_pooled_within(model, parts) for parts in zip(*results, strict=True))
    names = [field.name for field in fields(first)]
    return replace(first, **{name: _pooled_within(model, [getattr(one, name) for one in results]) for name in names})


def _holds_estimates(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return any(map(_holds_estimates, value))
    if isinstance(value, Estimates | Model):
        return isinstance(value, Estimates)
    return is_dataclass(value) and any(_holds_estimates(getattr(value, field.name)) for field in fields(value))


@numerical
def pooled_estimates(model: Model, each: Sequence[Estimates]) -> Estimates:
    assert isinstance(model.covariance, Pooled)
    first = each[0]
    for other in each[1:]:
        require_same_rows([*first.keys.values()], [*other.keys.values()])
    values = np.array([one.values for one in each])
    deviations = scaled_deviations(values)
    errors = np.sqrt(np.mean([one.errors**2 for one in each], axis=0) + np.sum(deviations**2, axis=0))
    return replace(
        first,
        values=values.mean(axis=0),
        errors=errors,
        jacobian=Jacobian(len(errors), partial(_side_by_side, [one.jacobian for one in each], deviations)),
        covariance=model.covariance.of_estimates([one.covariance for one in each]),
        profiles={},
        model=model,
        new_rows=first.new_rows and mean_counts([one.new_rows for one in each if one.new_rows]),
    )


def _side_by_side(jacobians: Sequence[Jacobian], deviations: Array, chosen: Array) -> Array:
    return np.hstack([*(jacobian.rows(chosen) for jacobian in jacobians), deviations[:, chosen].T])


def require_same_rows(ours: Sequence[Any], theirs: Sequence[Any]) -> None:
    """Each has the key columns of one imputation's results."""
    if len(ours) != len(theirs) or not all(pd.Index(a).equals(pd.Index(b)) for a, b in zip(ours, theirs)):
        raise DataError(
            "The imputations give different rows of results, which cannot be pooled: an imputed value decides whether "
            "a row is used, or whether a group has any. Merge rare groups, or choose the values with at= or new=."
        )


def needs_each(model: Model, new: Any) -> bool:
    """Whether predictions take more than the pooled coefficients: each imputation's rows, or its groups' effects."""
    return bool(model.imputations) and (new is None or model.has_group_effects)


def mean_prediction(model: Model, scale: str, predict: Callable[[Model], Any]) -> Any:
    """One mean is averaged on its interval's scale, as in `predictions()`. Classes' chances keep their sum of 1."""
    each = in_each(model, predict)
    if not isinstance(each[0], pd.Series | pd.DataFrame):
        raise NotImplementedError("This pooled model cannot predict lazily. Pass the rows as a pandas frame.")
    for other in each[1:]:
        require_same_rows([each[0].index], [other.index])
    if scale == "link" or model.family is None:
        return sum(each) / len(each)
    link = model.predictor.interval_link
    return pd.Series(link.inverse(np.mean([link.apply(one.to_numpy()) for one in each], axis=0)), index=each[0].index)

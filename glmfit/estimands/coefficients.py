"""Estimates of coefficients and of their linear combinations, by Wald's method or from the profile likelihood."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.jacobian import Jacobian, combination
from glmfit.design.threads import numerical
from glmfit.estimands.estimates import Estimates, Profile
from glmfit.estimands.interval_method import IntervalMethod, choose_method
from glmfit.hypotheses.distributions import critical_value, two_sided
from glmfit.hypotheses.profile import profile_limits, profile_statistic
from glmfit.inference.coefficients import touches
from glmfit.inference.model import Model
from glmfit.progress import progress


def coefficient_estimates(model: Model, level: float, method: IntervalMethod, tests: bool = True) -> Estimates:
    """`tests=False` spares the fits that a profile's p-value needs."""
    every = range(len(model.coefficients))
    return combinations(model, model.coefficients.index.keys(every), [{j: 1.0} for j in every], level, method, tests)


def p_values(model: Model) -> Array:
    params = model.coefficients.params
    with np.errstate(all="ignore"):
        statistics = params / model.bse
    for j in progress(np.flatnonzero(choose_method(model, None).profiled & np.isfinite(params)).tolist(), "Profiling"):
        statistics[j] = np.sqrt(profile_statistic(model, combination({j: 1})))
    units = _jacobian([{j: 1.0} for j in range(len(params))], len(params))
    return two_sided(statistics, model.covariance.df_of(units))


@numerical
def combinations(
    model: Model,
    keys: Mapping[str, Sequence[Any]],
    sums: Sequence[Mapping[int, float]],
    level: float,
    method: IntervalMethod,
    tests: bool = True,
    are_cells: bool = False,
) -> Estimates:
    """Each of the `sums` has a weight for some coefficients, by position.

    A lone coefficient stands as it is reported, unless the sums `are_cells` of an interaction. Where a cell is empty,
    the coefficient of another has taken its place.
    """
    critical_value(level)
    values, errors = np.array([_wald(model, weights) for weights in sums]).reshape(-1, 2).T.copy()
    jacobian = _jacobian(sums, len(model.coefficients))
    if are_cells and len(model.coefficients.aliases):
        is_unknown = touches(jacobian.matrix(), model.coefficients.aliases)
        values[is_unknown] = errors[is_unknown] = np.nan
    due = [k for k, weights in enumerate(sums) if method.profiled[list(weights)].any() and not np.isnan(values[k])]
    profiles = {k: _profile(model, sums[k], values[k], level, tests) for k in progress(due, "Profiling")}
    return Estimates(keys, values, errors, jacobian, model.covariance, level, profiles=profiles, model=model)


def nonzero_weights(row: Array) -> dict[int, float]:
    """A row of weights as one of the `sums`."""
    return {int(j): float(row[j]) for j in np.flatnonzero(row)}


def _jacobian(sums: Sequence[Mapping[int, float]], width: int) -> Jacobian:
    return Jacobian(len(sums), partial(_dense_rows, sums, width))


def _dense_rows(sums: Sequence[Mapping[int, float]], width: int, chosen: Array) -> Array:
    rows = np.zeros((len(chosen), width))
    for row, k in zip(rows, chosen):
        row[list(sums[k])] = list(sums[k].values())
    return rows


def _wald(model: Model, weights: Mapping[int, float]) -> tuple[float, float]:
    """The value and its error."""
    coefficients = model.coefficients
    if len(weights) == 1:
        ((j, weight),) = weights.items()
        return weight * coefficients.params[j], abs(weight) * model.bse[j]
    row = coefficients.dense(tuple(weights.items()))
    if touches(row, coefficients.aliases):
        return np.nan, np.nan
    if model.is_limit and touches(row, model.separation.undetermined):
        # Infinite terms of opposite signs leave NaN.
        return row[row != 0] @ coefficients.params[row != 0], np.nan
    return float(row @ coefficients.values), float(model.covariance.errors(row))


def _profile(model: Model, weights: Mapping[int, float], value: float, level: float, tests: bool) -> Profile:
    # A multiple of one coefficient has that coefficient's profile.
    factor = next(iter(weights.values())) if len(weights) == 1 else 1.0
    profiled = combination({j: weight / factor for j, weight in weights.items()})
    low, high = (factor * limit for limit in profile_limits(model, profiled, level)[:: int(np.sign(factor))])
    chi2 = profile_statistic(model, profiled) if tests and np.isfinite(value) else np.nan
    return Profile(np.copysign(np.sqrt(chi2), value), low, high)

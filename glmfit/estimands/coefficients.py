"""Each coefficient's interval and test, by Wald's method or from the profile likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import choose
from glmfit.estimands.estimates import Estimates, two_sided
from glmfit.hypotheses.profile import profile_limits, profile_statistic, require_likelihood
from glmfit.inference.model import Model
from glmfit.progress import progress

#: A Firth fit profiles all its coefficients by default up to this many rows × coefficients², ...
PROFILE_ALL_UP_TO = 5e7
#: ... and its separated ones up to this many rows × coefficients × separated coefficients, while the same product
#: for the separated rows, which make a profile slow to find, stays within the first limit.
PROFILE_SEPARATED_UP_TO = 2e10


@dataclass(frozen=True, eq=False)
class Method:
    """Which coefficients are profiled."""

    profiled: Array
    description: str


def choose_method(model: Model, ci: str | None) -> Method:
    choose("ci", ci, (None, "wald", "profile"))
    finite, infinite = np.isfinite(model.params), np.isinf(model.params)
    profile = "Profile penalised-likelihood" if model.method == "firth" else "Profile-likelihood"
    degrees = "" if model.errors.df == np.inf else f", from t on {model.errors.df:,.0f} degrees of freedom"
    wald = Method(np.zeros_like(finite), f"Wald intervals and tests{degrees}")
    # A file of version 1 has no limits for infinite estimates.
    infinite &= model.training is not None or "observations" in model.memo
    infinite &= model.dispersion > 0
    if ci == "profile":
        require_likelihood(model, "A profile interval", "ci='wald'")
        caveat = ", which do not use the robust errors" if model.errors.is_robust else ""
        return Method(finite | infinite, f"{profile} intervals and tests{caveat}")
    if ci == "wald" or model.errors.is_robust or model.no_inference or not (model.method == "firth" or infinite.any()):
        return wald

    # Sizes count single trials, so that the method is the same whether or not rows are grouped.
    total, in_separation = model.observations
    # Factoring the information costs as much as p² further rows.
    rows = total + model.rank**2
    if model.method == "firth" and rows * model.rank**2 <= PROFILE_ALL_UP_TO:
        return Method(finite, f"{profile} intervals and tests")
    separated = model.undetermined.any(axis=0) & finite if model.method == "firth" else infinite
    work = model.rank * separated.sum()
    if not work or rows * work > PROFILE_SEPARATED_UP_TO or in_separation * work > PROFILE_ALL_UP_TO:
        return Method(wald.profiled, f"{wald.description}, as the model is large (ci='profile' profiles them)")
    if model.method != "firth":
        return Method(separated, f"{wald.description}; an infinite estimate has its profile-likelihood limit")
    return Method(
        separated,
        f"{profile} intervals and tests for the separated terms; Wald for the others, as the model is large "
        "(ci='profile' profiles all)",
    )


def p_values(model: Model) -> Array:
    with np.errstate(all="ignore"):
        statistics = model.params / model.bse
    for j in progress(
        np.flatnonzero(choose_method(model, None).profiled & np.isfinite(model.params)).tolist(), "Profiling"
    ):
        statistics[j] = np.sqrt(profile_statistic(model, j))
    return two_sided(statistics, model.errors.df)


def coefficient_frame(
    model: Model, chosen: Sequence[int], level: float, method: Method, tests: bool = True
) -> pd.DataFrame:
    """The table of some coefficients. A profiled one's statistic is the signed root of its likelihood ratio."""
    picked = np.asarray(chosen, dtype=int)
    frame = Estimates(model.naming.keys(picked), model.params[picked], model.bse[picked], model.errors.df).frame(level)
    if not method.profiled[picked].any():
        return frame
    numbers = frame[["statistic", "conf_low", "conf_high"]].to_numpy(copy=True)
    for row in progress(np.flatnonzero(method.profiled[picked]), "Profiling"):
        j = int(picked[row])
        numbers[row, 1:] = profile_limits(model, j, level)
        if tests and np.isfinite(model.params[j]):
            numbers[row, 0] = np.copysign(np.sqrt(profile_statistic(model, j)), model.params[j])
    statistic, low, high = numbers.T
    return frame.assign(
        statistic=statistic, p_value=two_sided(statistic, model.errors.df), conf_low=low, conf_high=high
    )

"""Do predicted risks agree with observed rates?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from glmfit.arrays import Array, weighted
from glmfit.covariance.jacobian import Jacobian
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource
from glmfit.diagnostics.scored import Scored, grouped
from glmfit.estimands.estimates import wald_frame
from glmfit.families import Binomial
from glmfit.formula.natural_splines import spline_columns
from glmfit.hypotheses.distributions import critical_value
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.problem import LARGEST_SCALE
from glmfit.separation.cone import proves_overlap
from glmfit.solvers.newton import Solution, newton

# Risks of exactly 0 or 1 are held this far inside, so that they have log odds.
_EDGE = 1e-15
# The risks are a near start for their own recalibration, so a fit that needs more iterations is running to infinity.
_MAX_ITER = 60
# Equal rows' risks can differ in their last bits. Rounded to this many decimals, they fall in one group.
_RISK_DECIMALS = 13
# The smooth curve has four knots, so it needs more groups than that.
_KNOTS, _FEWEST_GROUPS = (0, 1 / 3, 2 / 3, 1), 5
# It is drawn through this many points, between these quantiles of the risks, so that no lone risk stretches it.
_CURVE_POINTS, _CURVE_RANGE = 100, (0.002, 0.998)


def log_odds(risk: Array) -> Array:
    inside = np.clip(risk, _EDGE, 1 - _EDGE)
    return np.log(inside / (1 - inside))


def brier(scored: Scored) -> float:
    squares = scored.events @ (1 - scored.risk) ** 2 + scored.others @ scored.risk**2
    return float(squares / (scored.events.sum() + scored.others.sum()))


def log_loss(scored: Scored) -> float:
    logs = special.xlogy(scored.events, scored.risk).sum() + special.xlog1py(scored.others, -scored.risk).sum()
    return float(-logs / (scored.events.sum() + scored.others.sum()))


def _can_shift(scored: Scored) -> bool:
    """No shift moves a risk of 0 or 1. So none may be wrong, and the other rows must have both outcomes."""
    risk, events, others = scored.risk, scored.events, scored.others
    inside = (risk > 0) & (risk < 1)
    is_wrong = events[risk == 0].any() or others[risk == 1].any()
    return bool(events[inside].any() and others[inside].any() and not is_wrong)


def _recalibrated(scored: Scored, columns: list[Array]) -> tuple[GlmLikelihood, Solution | None]:
    """The logistic regression on these columns, with the predicted log odds as an offset. None if it has no maximum."""
    design = Design.of(np.array([np.ones(len(scored.risk)), *columns]))
    block = replace(scored.block, design=design, offset=log_odds(scored.risk))
    size = scored.events.sum() + scored.others.sum()
    likelihood = GlmLikelihood(
        MemorySource(block.pieces()), min(size, LARGEST_SCALE), 0.0, Binomial(), scored.events.sum() / size
    )
    if not _can_shift(scored):
        return likelihood, None
    found = newton(likelihood, np.zeros(design.width), max_iter=_MAX_ITER)
    return likelihood, found if found.converged and (not columns or proves_overlap(likelihood, found)) else None


def intercept_and_slope(scored: Scored, with_errors: bool = True) -> tuple[Array, Array, Array]:
    """Their values, errors and degrees of freedom. The intercept is that with the slope held at 1."""
    values, errors, df = np.full(2, np.nan), np.full(2, np.nan), np.full(2, np.inf)
    for k, columns in enumerate([[], [log_odds(scored.risk)]]):
        likelihood, found = _recalibrated(scored, columns)
        if found is not None:
            values[k] = found.coef[k] + k
            if with_errors:
                covariance = scored.covariance(likelihood, found.coef, found.information)
                errors[k], df[k] = (
                    np.linalg.norm(covariance.root[:, k]),
                    covariance.df_of(Jacobian.of(np.eye(k + 1)))[k],
                )
    return values, errors, df


@dataclass(frozen=True, eq=False)
class Agreement:
    #: Intercept, slope, Brier score, log loss and Hosmer–Lemeshow, in the columns of estimates and `df`.
    measures: pd.DataFrame
    #: For each group of risks: n, predicted, observed, conf_low, conf_high.
    groups: pd.DataFrame
    #: A spline of the observed rate: predicted, observed, conf_low, conf_high. Empty where none can be fitted.
    smooth: pd.DataFrame


def agreement(scored: Scored, groups: int, level: float, is_new: bool) -> Agreement:
    values, errors, df = intercept_and_slope(scored)
    line = wald_frame({"term": ["intercept", "slope"]}, values, errors, df, level, null=np.array([0, 1]))
    codes = grouped(scored.risk.round(_RISK_DECIMALS), scored.block.weights, groups, "groups")
    weights = scored.events + scored.others
    size, events, expected = (np.bincount(codes, part) for part in (weights, scored.events, weights * scored.risk))
    # Hosmer and Lemeshow's rule: the statistic has two degrees of freedom fewer on the rows of the fit.
    degrees = len(size) - (0 if is_new else 2)
    gaps = (events - expected) ** 2
    chi2 = np.where(gaps > 0, gaps / (expected * (1 - expected / size)), 0).sum()
    chi2 = chi2 if scored.sampling.is_simple and degrees > 0 else np.nan
    others = [
        {"term": "brier", "estimate": brier(scored)},
        {"term": "log_loss", "estimate": log_loss(scored)},
        {"term": "hosmer_lemeshow", "statistic": chi2, "df": max(degrees, 0), "p_value": special.chdtrc(degrees, chi2)},
    ]
    rates, effective = events / size, size.astype(float)
    if scored.sampling.is_weighted:
        effective = size**2 / np.bincount(codes, weighted(scored.block.precision * np.ones(len(codes)), weights))
    binned = {"n": size, "predicted": expected / size, "observed": rates} | _wilson(rates, effective, level)
    measures = pd.DataFrame([*line.to_dict("records"), *others])
    return Agreement(measures, pd.DataFrame(binned), _smooth(scored, expected / size, level))


def _wilson(rates: Array, size: Array, level: float) -> dict[str, Array]:
    """Wilson's score interval for a proportion."""
    prior = critical_value(level) ** 2 / size
    middle, half_width = rates + prior / 2, np.sqrt(prior * rates * (1 - rates) + prior**2 / 4)
    return {
        "conf_low": np.maximum((middle - half_width) / (1 + prior), 0),
        "conf_high": (middle + half_width) / (1 + prior),
    }


def _smooth(scored: Scored, centres: Array, level: float) -> pd.DataFrame:
    columns = ["predicted", "observed", "conf_low", "conf_high"]
    if len(centres) < _FEWEST_GROUPS:
        return pd.DataFrame(columns=columns, dtype=float)
    knots = np.quantile(log_odds(centres), _KNOTS)
    x = log_odds(scored.risk)
    likelihood, found = _recalibrated(scored, [x, *spline_columns(x, knots)])
    if found is None:
        return pd.DataFrame(columns=columns, dtype=float)
    risks = np.interp(np.linspace(0, 1, _CURVE_POINTS), [0, 1], np.quantile(scored.risk, _CURVE_RANGE))
    design = np.array([np.ones(len(risks)), log_odds(risks), *spline_columns(log_odds(risks), knots)])
    covariance = scored.covariance(likelihood, found.coef, found.information)
    eta = design[1] + found.coef @ design
    half_width = critical_value(level, covariance.df_of(Jacobian.of(design.T))) * covariance.errors(design.T)
    return pd.DataFrame(dict(zip(columns, [risks, *special.expit([eta, eta - half_width, eta + half_width])])))

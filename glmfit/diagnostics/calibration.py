"""Do predicted risks agree with observed rates?"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from glmfit.arrays import Array, total, weight_of
from glmfit.covariance.jacobian import Jacobian
from glmfit.design.block import Block
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource
from glmfit.diagnostics.discrimination import Ranking
from glmfit.diagnostics.proportions import wilson
from glmfit.diagnostics.scored import Scored, log_odds
from glmfit.estimands.estimates import wald_frame
from glmfit.families import Binomial, Family
from glmfit.formula.natural_splines import spline_columns
from glmfit.hypotheses.distributions import critical_value
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.glm.problem import likelihood_scale
from glmfit.separation.cone import proves_overlap
from glmfit.solvers.newton import Solution, newton

# Risks of exactly 0 or 1 are held this far inside, so that they have log odds.
_EDGE = 1e-15
# The risks are a near start for their own recalibration, so a fit that needs more iterations is running to infinity.
_MAX_ITER = 60
# The smooth curve has four knots, so it needs more groups than that.
_KNOTS, _FEWEST_GROUPS = (0, 1 / 3, 2 / 3, 1), 5
# It is drawn through this many points, between these quantiles of the risks, so that no lone risk stretches it.
_CURVE_POINTS, _CURVE_RANGE = 100, (0.002, 0.998)
_CURVE_COLUMNS = ("predicted", "observed", "conf_low", "conf_high")
# The histogram of the risks has this many bars.
_SPREAD_BINS = 60
_LOGISTIC = Binomial()
RISK_MEASURES = ("auc", "intercept", "slope", "brier", "log_loss")


def _finite(odds: Array) -> Array:
    return np.where(np.isinf(odds), np.sign(odds) * -np.log(_EDGE), odds)


def brier(scored: Scored) -> float:
    squares = scored.events @ (1 - scored.risk) ** 2 + scored.others @ scored.risk**2
    return float(squares / scored.weights.sum())


def log_loss(scored: Scored) -> float:
    events, others = scored.events, scored.others
    of_event, of_other, _ = _LOGISTIC.link.logs(scored.log_odds)
    # A row without events adds no log of its risk, even where that is infinite.
    logs = events @ np.where(events > 0, of_event, 0) + others @ np.where(others > 0, of_other, 0)
    return float(-logs / (events.sum() + others.sum()))


def _can_shift(scored: Scored) -> bool:
    """No shift moves a risk of 0 or 1. So none may be wrong, and the other rows must have both outcomes."""
    odds, events, others = scored.log_odds, scored.events, scored.others
    inside = np.isfinite(odds)
    is_wrong = events[odds == -np.inf].any() or others[odds == np.inf].any()
    return bool(events[inside].any() and others[inside].any() and not is_wrong)


def recalibration(family: Family, block: Block, eta: Array, columns: list[Array]) -> GlmLikelihood:
    """The regression of the block's outcome on an intercept and these columns, with η as its offset."""
    design, size = Design.of(np.array([np.ones(len(eta)), *columns])), weight_of(len(eta), block.weights)
    mean, square = total(block.y, block.weights) / size, total(block.y**2, block.weights) / size
    blocks = MemorySource[Block](replace(block, design=design, offset=eta).pieces())
    return GlmLikelihood(blocks, likelihood_scale(family, size, mean, square), 0.0, family, mean)


def finite_maximum(likelihood: GlmLikelihood, width: int) -> Solution | None:
    """Of a `recalibration` with so many coefficients, whose outcomes are not all alike."""
    found = newton(likelihood, np.zeros(width), max_iter=_MAX_ITER)
    return found if found.converged and (width == 1 or proves_overlap(likelihood, found)) else None


def _recalibrated(scored: Scored, columns: list[Array]) -> tuple[GlmLikelihood, Solution | None]:
    """The logistic regression on these columns, with the predicted log odds as an offset. None if it has no maximum."""
    likelihood = recalibration(_LOGISTIC, scored.block, _finite(scored.log_odds), columns)
    return likelihood, finite_maximum(likelihood, 1 + len(columns)) if _can_shift(scored) else None


def intercept_and_slope(scored: Scored, with_errors: bool = True) -> tuple[Array, Array, Array]:
    """Their values, errors and degrees of freedom. The intercept is that with the slope held at 1."""
    values, errors, df = np.full(2, np.nan), np.full(2, np.nan), np.full(2, np.inf)
    x = _finite(scored.log_odds)
    for k, columns in enumerate([[], [x]] if _can_shift(scored) else []):
        likelihood = recalibration(_LOGISTIC, scored.block, x, columns)
        if (found := finite_maximum(likelihood, k + 1)) is not None:
            values[k] = found.coef[k] + k
            if with_errors:
                covariance = scored.covariance(likelihood, found.coef, found.information)
                errors[k] = np.linalg.norm(covariance.root[:, k])
                df[k] = covariance.df_of(Jacobian.of(np.eye(k + 1)))[k]
    return values, errors, df


@dataclass(frozen=True, eq=False)
class Agreement:
    #: Intercept, slope, Brier score, log loss and Hosmer–Lemeshow, in the columns of estimates and `df`.
    measures: pd.DataFrame
    #: For each group of risks: n, predicted, observed, conf_low, conf_high.
    groups: pd.DataFrame
    #: A spline of the observed rate: predicted, observed, conf_low, conf_high. Empty where none can be fitted.
    smooth: pd.DataFrame
    smoother: "Smoother | None"
    #: The weight of events and of others between each `low` and `high` risk.
    spread: pd.DataFrame
    auc: float


def agreement(scored: Scored, groups: int, level: float, is_new: bool) -> Agreement:
    values, errors, df = intercept_and_slope(scored)
    line = wald_frame({"term": ["intercept", "slope"]}, values, errors, df, level, null=np.array([0, 1]))
    codes = scored.risk_groups(groups)
    size, events, expected = scored.group_totals(codes)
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
        effective = size**2 / np.bincount(codes, scored.block.precision * scored.weights)
    binned = {"n": size, "predicted": expected / size, "observed": rates} | wilson(rates, effective, level)
    measures = pd.DataFrame([*line.to_dict("records"), *others])
    smoother = Smoother.of(scored, expected / size)
    if smoother is None or (smooth := smoother.frame(scored, level)) is None:
        smoother, smooth = None, pd.DataFrame(columns=_CURVE_COLUMNS, dtype=float)
    return Agreement(measures, pd.DataFrame(binned), smooth, smoother, _spread(scored), Ranking.of(scored).area)


@dataclass(frozen=True, eq=False)
class Smoother:
    """A restricted cubic spline of the log odds, and the risks at which it is drawn."""

    knots: Array
    risks: Array

    @classmethod
    def of(cls, scored: Scored, centres: Array) -> "Smoother | None":
        """`centres` are the mean risks of the groups."""
        if len(centres) < _FEWEST_GROUPS:
            return None
        ends = np.quantile(scored.risk, _CURVE_RANGE)
        return cls(np.quantile(_finite(log_odds(centres)), _KNOTS), np.linspace(ends[0], ends[1], _CURVE_POINTS))

    def _columns(self, odds: Array) -> list[Array]:
        x = _finite(odds)
        return [x, *spline_columns(x, self.knots)]

    @cached_property
    def _design(self) -> Array:
        return np.array([np.ones(len(self.risks)), *self._columns(log_odds(self.risks))])

    def rates(self, scored: Scored) -> Array:
        """The observed rate at each of `risks`; NaN if the spline has no maximum."""
        found = _recalibrated(scored, self._columns(scored.log_odds))[1]
        return self.risks * np.nan if found is None else special.expit(self._design[1] + found.coef @ self._design)

    def frame(self, scored: Scored, level: float) -> pd.DataFrame | None:
        likelihood, found = _recalibrated(scored, self._columns(scored.log_odds))
        if found is None:
            return None
        design, covariance = self._design, scored.covariance(likelihood, found.coef, found.information)
        eta = design[1] + found.coef @ design
        half_width = critical_value(level, covariance.df_of(Jacobian.of(design.T))) * covariance.errors(design.T)
        rates = special.expit([eta, eta - half_width, eta + half_width])
        return pd.DataFrame(dict(zip(_CURVE_COLUMNS, [self.risks, *rates])))


def _spread(scored: Scored) -> pd.DataFrame:
    edges = np.linspace(0, min(max(scored.risk.max(), _EDGE), 1), _SPREAD_BINS + 1)
    events, others = (np.histogram(scored.risk, edges, weights=part)[0] for part in (scored.events, scored.others))
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], "events": events, "others": others})


def risk_measures(scored: Scored) -> dict[str, float]:
    """What resampling corrects for optimism."""
    intercept, slope = intercept_and_slope(scored, False)[0]
    area = Ranking.of(scored).area if scored.has_both else np.nan
    return dict(zip(RISK_MEASURES, (area, intercept, slope, brier(scored), log_loss(scored))))

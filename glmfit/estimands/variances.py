"""The standard deviations and correlations of random effects, and the measures of clustering that follow from them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np
from scipy import special

from glmfit.arrays import Array
from glmfit.covariance.jacobian import Jacobian
from glmfit.design.threads import numerical
from glmfit.errors import choose
from glmfit.estimands.estimates import Estimates, Profile
from glmfit.estimands.mixed import joint_covariance, result_of
from glmfit.estimands.pooling import pooled
from glmfit.families import LINKS
from glmfit.formula.random import effect_slices
from glmfit.formula.spec import Spec
from glmfit.hypotheses.distributions import critical_value
from glmfit.hypotheses.profile import checked_limits
from glmfit.hypotheses.restricted import require_likelihood
from glmfit.hypotheses.variance_profile import correlation_limits, sd_limits
from glmfit.inference.model import Model
from glmfit.inference.row_results import remembered
from glmfit.models.kind import Ability
from glmfit.models.mixed.likelihood import MixedLikelihood
from glmfit.models.mixed.start import LATENT_VARIANCES
from glmfit.models.ordinal.predictor import CumulativePredictor
from glmfit.progress import progress

# By default the limits are profiled while that is about a second's work, counted in evaluations of a row's density.
_MOST_WORK = 3e6
# With a larger error on its own scale, a quantity is so near the boundary that Wald's interval says nothing.
_ROUGH_ERROR = 0.7
# With a larger one, an interval that cannot be profiled is taken on the quantity's own scale, and cut at its range.
_NO_SCALE = 1.0
# Beyond this standard deviation of η, the profile reaches variances at which the integral is slow and inexact.
_LARGEST_PROFILED = 15
# A correlation this near to ±1 is that, but for rounding.
_ROUNDING = 1e-14
# The median of the absolute difference of two standard normal values.
_MEDIAN_GAP = np.sqrt(2) * special.ndtri(0.75)

Kind = Literal["sd", "correlation", "intraclass correlation", "median ratio"]


@dataclass(frozen=True, eq=False)
class Quantity:
    """Each is a monotone function of a smooth one: a variance, a correlation, or a share of the latent variance."""

    kind: Kind
    group: str
    term: str
    #: The effects whose variances it adds up, or the two that it correlates.
    effects: tuple[int, ...]
    latent_variance: float = 0.0

    @property
    def key(self) -> str:
        """A median ratio has the profile of its standard deviation."""
        return f"{'sd' if self.ends[1] == np.inf else self.kind} {list(self.effects)}"

    @property
    def ends(self) -> tuple[float, float]:
        """The range of the smooth function."""
        return {"correlation": (-1, 1), "intraclass correlation": (0, 1)}.get(self.kind, (0, np.inf))

    def smooth(self, loadings: Array) -> tuple[float, Array]:
        """With its gradient in the loadings."""
        own, gradient = list(self.effects), np.zeros_like(loadings)
        if self.kind == "correlation":
            sizes = np.linalg.norm(loadings[own], axis=1)[:, None]
            units = loadings[own] / sizes
            value = units[0] @ units[1]
            gradient[own] = (units[::-1] - value * units) / sizes
            return (np.sign(value) if abs(value) > 1 - _ROUNDING else value), gradient
        value, gradient[own] = (loadings[own] ** 2).sum(), 2 * loadings[own]
        if self.kind != "intraclass correlation":
            return value, gradient
        whole = (loadings**2).sum() + self.latent_variance
        return value / whole, (gradient - 2 * loadings * value / whole) / whole

    def linear(self, smooth: Any) -> Any:
        """What is estimated and pooled: a standard deviation in place of a variance."""
        return np.sqrt(smooth) if self.ends[1] == np.inf else smooth

    def shown(self, linear: Any) -> tuple[Any, Any]:
        """With its slope."""
        if self.kind != "median ratio":
            return linear, 1.0
        return np.exp(_MEDIAN_GAP * linear), _MEDIAN_GAP * np.exp(_MEDIAN_GAP * linear)

    def wald_limits(self, value: float, error: float, critical: float) -> tuple[Array, float]:
        """Those of `linear`, from the scale on which its range is the whole line; and its error on that scale."""
        low, high = self.ends
        link, width = (LINKS["log"], 1) if high == np.inf else (LINKS["logit"], high - low)
        centre = link.apply(np.array((value - low) / width))
        spread = error / width / link.slope(centre) if np.isfinite(centre) else np.nan
        if not spread < _NO_SCALE:
            # At the boundary that scale has no meaning. Without a slope there, nothing narrows the range.
            reach = critical * error if error > 0 or np.isnan(value + error) else np.inf
            return np.clip(value + np.array([-reach, reach]), low, high), float(spread)
        return low + width * link.inverse(centre + np.array([-1, 1]) * critical * spread), float(spread)


def components(spec: Spec) -> list[Quantity]:
    found = []
    for term, own in zip(spec.random, effect_slices(spec.random)):
        names = dict(enumerate(spec.with_terms(term.terms).names, own.start))
        found += [Quantity("sd", term.name, f"sd({name})", (j,)) for j, name in names.items()]
        for j, k in itertools.combinations(names, 2) if term.is_correlated else ():
            found.append(Quantity("correlation", term.name, f"cor({names[j]}, {names[k]})", (j, k)))
    return found


def clustering(model: Model) -> list[Quantity]:
    """There are none with random slopes, as they would depend on the row."""
    terms, found = model.spec.random, list[Quantity]()
    if not all(term.is_intercept for term in terms):
        return found
    link = model.family.link if model.family else cast(CumulativePredictor, model.predictor).link
    nesting = result_of(model.imputations[0] if model.imputations else model).within
    for k, (term, within) in enumerate(zip(terms, nesting)):
        if latent := LATENT_VARIANCES.get(link.name):
            kind: Kind = "intraclass correlation"
            found.append(Quantity(kind, term.name, kind, tuple(within), latent))
        if model.wording.ratio is not None:
            found.append(Quantity("median ratio", term.name, f"median {model.wording.ratio}", (k,)))
    return found


@pooled
@numerical
def linear_estimates(model: Model, quantities: Sequence[Quantity], level: float) -> Estimates:
    loadings, covariance = result_of(model).loadings, joint_covariance(model)
    values, jacobian = np.zeros(len(quantities)), np.zeros((len(quantities), covariance.root.shape[1]))
    for k, quantity in enumerate(quantities):
        smooth, gradient = quantity.smooth(loadings)
        values[k] = quantity.linear(smooth)
        if quantity.ends[1] == np.inf:
            # At 0, a standard deviation has the slope of the loading that it grows by.
            own = np.arange(len(loadings)) == quantity.effects[0]
            gradient = gradient / (2 * values[k]) if smooth else np.diag(own)
        jacobian[k, -loadings.size :] = gradient.ravel()
    keys = {"group": [one.group for one in quantities], "term": [one.term for one in quantities]}
    return Estimates(keys, values, covariance.errors(jacobian), Jacobian.of(jacobian), covariance, level, None, False)


@numerical
def with_intervals(
    model: Model, quantities: Sequence[Quantity], level: float, ci: str | None
) -> tuple[Estimates, list[bool]]:
    """The estimates as they are shown, and whether each has profile limits."""
    choose("ci", ci, (None, "wald", "profile"))
    if ci == "profile":
        require_likelihood(model, "A profile interval", "ci='wald'")
    found = linear_estimates(model, quantities, level)
    criticals = np.broadcast_to(critical_value(level, found.df), len(quantities))
    profiles, are_profiled, shown = {}, [], []
    for k, quantity in progress(list(enumerate(quantities)), "Profiling"):
        limits, spread = quantity.wald_limits(found.values[k], found.errors[k], criticals[k])
        are_profiled.append(ci == "profile" or (ci is None and _needs_profile(model, quantities, k, level, spread)))
        if are_profiled[-1]:
            limits = np.array(_profile_limits(model, quantity, level))
        profiles[k] = Profile(np.nan, *quantity.shown(limits)[0])
        value, slope = quantity.shown(found.values[k])
        shown.append((value, slope if np.isfinite(spread) else np.nan))
    values, slopes = np.array(shown).T
    jacobian = Jacobian.of(found.jacobian.matrix() * slopes[:, None])
    found = replace(found, values=values, errors=found.errors * slopes, jacobian=jacobian, profiles=profiles)
    return found, are_profiled


def _needs_profile(model: Model, quantities: Sequence[Quantity], k: int, level: float, spread: float) -> bool:
    if not model.can(Ability.LIKELIHOOD) or model.estimation.no_inference:
        return False
    if model.maximum is None:
        return (quantities[k].key, level) in result_of(model).limits
    likelihood = cast(MixedLikelihood, model.maximum.likelihood)
    if np.linalg.norm(model.maximum.solution.coef[-likelihood.loadings.size :]) > _LARGEST_PROFILED:
        return False
    work = likelihood.work * len(components(model.spec))
    if quantities[k].kind == "intraclass correlation" and len(model.spec.random) > 1:
        work = np.inf
    return work <= _MOST_WORK or not spread < _ROUGH_ERROR


def _profile_limits(model: Model, quantity: Quantity, level: float) -> list[float]:
    def sd(effect: int) -> list[float]:
        return _profile_limits(model, Quantity("sd", "", "", (effect,)), level)

    def compute() -> list[float]:
        maximum, critical = model.maximum_for("A profile interval", "Use ci='wald', or refit."), critical_value(level)
        if quantity.kind == "intraclass correlation":
            # Exact for one variance. For several, the limits of each are combined so that they are widest.
            limits = np.square([sd(j) for j in range(len(model.spec.random))])
            own = np.isin(np.arange(len(limits)), quantity.effects)
            others = limits[~own].sum(axis=0)[::-1] + quantity.latent_variance
            return (1 / (1 + others / limits[own].sum(axis=0))).tolist()
        if quantity.kind != "correlation":
            return checked_limits(sd_limits(model, maximum, quantity.effects[0], critical))
        # If either effect may have no variance, any correlation is possible.
        if not all(sd(j)[0] > 0 for j in quantity.effects):
            return [-1.0, 1.0]
        return correlation_limits(model, maximum, list(quantity.effects), critical)

    return remembered(result_of(model).limits, (quantity.key, level), compute)

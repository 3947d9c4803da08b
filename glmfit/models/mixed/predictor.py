"""Means averaged over the random effects.

A row's random part z'b is normal with the standard deviation |y|, where y = Λ'z for a root Λ of the effects'
covariance. Each entry of y is linear in Λ and in the row's columns, so it is one more linear predictor, and effects
and their errors follow as for any other model.
"""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import TINY, Array
from glmfit.families import Link
from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.gradient import Gradient
from glmfit.models.ordinal.likelihood import INFINITE_CUT
from glmfit.models.ordinal.predictor import CumulativePredictor, cut_differences
from glmfit.models.predictor import Predictor, Signs

# The trapezoidal rule converges geometrically for these smooth curves. This step in η gives about eight digits, and
# the normal density itself needs a step no longer than the second, in standard deviations.
_STEP, _LONGEST_STEP = 0.4, 0.7
# It reaches so many standard deviations, and for a rare event up to so many more, as the integrand's peak moves out.
_REACH, _FURTHER = 6.0, 3.0
_BATCH_VALUES = 32_000


def _moments(link: Link, eta: Array, sd: Array, second: bool) -> Array:
    """E F, E F' and E F'Z at η + sd × Z, for the inverse link F. With `second`: E F'', E F''Z and E F''Z²."""
    if link.name == "log":
        mean = np.exp(eta + sd * sd / 2)
        return np.array([mean, sd * mean, (1 + sd * sd) * mean] if second else [mean, mean, sd * mean])
    largest = float(np.nanmax(sd, initial=0))
    step = 1 / np.hypot(largest / _STEP, 1 / _LONGEST_STEP)
    half = np.arange(0, _REACH + min(largest, _FURTHER), step)
    z = np.append(-half[:0:-1], half)
    weights = np.exp(-z * z / 2)
    weights = weights / weights.sum() * z ** np.arange(3)[:, None]
    result, finite = np.zeros((3, eta.size)), np.clip(eta, -INFINITE_CUT, INFINITE_CUT)
    for start in range(0, len(z), batch := max(_BATCH_VALUES // max(eta.size, 1), 1)):
        own = slice(start, start + batch)
        points = (finite + z[own, None, None] * sd).reshape(len(z[own]), -1)
        mean, slope = link.curve(points)
        if second:
            result += weights[:, own] @ (slope * link.relative_curvature(points))
        else:
            result[0] += weights[0, own] @ mean
            result[1:] += weights[:2, own] @ slope
    result = result.reshape(3, *eta.shape)
    if np.isinf(eta).any():
        result = np.where(np.isinf(eta), 0, result)
        result[0] += (eta == np.inf) & (not second)
    return result


@dataclass(frozen=True, eq=False)
class PopulationAveraged(Predictor):
    """The coefficients are those of `given`, then Λ by rows. The design ends in the m columns z."""

    #: The predictor for given effects.
    given: GlmPredictor | CumulativePredictor
    effects: int

    name = "population-averaged"

    def __post_init__(self) -> None:
        for name in ("outcomes", "is_ordered", "family"):
            object.__setattr__(self, name, getattr(self.given, name))

    @property
    def interval_link(self) -> Link:
        return self.given.interval_link

    @property
    def _link(self) -> Link:
        return self.given.link if isinstance(self.given, CumulativePredictor) else self.given.family.link

    def linear(self, params: Array) -> Array:
        size, count = params.shape[-1] - self.effects**2, self.effects
        fixed = self.given.linear(params[..., :size])
        result = np.zeros((*fixed.shape[:-2], fixed.shape[-2] + count, fixed.shape[-1] + count))
        result[..., :-count, :-count] = fixed
        result[..., -count:, -count:] = params[..., size:].reshape(*params.shape[:-1], count, count).swapaxes(-1, -2)
        return result

    def linear_transpose(self, gradient: Array) -> Array:
        count = self.effects
        in_loadings = gradient[..., -count:, -count:].swapaxes(-1, -2).reshape(*gradient.shape[:-2], count**2)
        return np.concatenate([self.given.linear_transpose(gradient[..., :-count, :-count]), in_loadings], axis=-1)

    def with_offset(self, eta: Array, offset: Array | None) -> Array:
        if offset is None:
            return eta
        return np.vstack([self.given.with_offset(eta[: -self.effects], offset), eta[-self.effects :]])

    def _parts(self, eta: Array) -> tuple[Array, Array, Array]:
        """The fixed linear predictors, the standard deviation, and its gradient in y."""
        y = eta[-self.effects :]
        sd = np.sqrt(np.einsum("jn,jn->n", y, y))
        return eta[: -self.effects], sd, y / np.maximum(sd, TINY)

    def _pattern(self, count: int) -> Array:
        """From the averages of F to the means."""
        return np.eye(1) if self.outcomes is None else cut_differences(count)

    def _gradient(self, in_eta: Array, *in_y: tuple[Array, Array]) -> Gradient:
        """The gradient of each average of F in y is the sum of the outer products of the pairs."""
        pattern = self._pattern(len(in_eta))
        if self.outcomes is None:
            scales = np.vstack([in_eta, sum(left * right for left, right in in_y)])
            return Gradient(np.ones((1, len(scales))), scales)
        pairs = tuple((-pattern @ left, np.vstack([np.zeros_like(in_eta), right])) for left, right in in_y)
        others = (0, self.effects)
        return Gradient(np.pad(pattern, ((0, 0), others)), np.pad(in_eta, (others, (0, 0))), pairs)

    def response(self, eta: Array) -> tuple[Array, Gradient]:
        fixed, sd, unit = self._parts(eta)
        mean, in_eta, in_sd = _moments(self._link, fixed, sd, False)
        if self.outcomes is not None:
            mean = np.abs(np.diff(mean, axis=0, prepend=0, append=1))
        return mean, self._gradient(in_eta, (in_sd, unit))

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        fixed, sd, unit = self._parts(eta)
        plain, once, twice = _moments(self._link, fixed, sd, True)
        in_fixed, in_y = change[: -self.effects], change[-self.effects :]
        in_sd = (unit * in_y).sum(axis=0)
        # By Stein's lemma E F'Z ÷ sd is E F'', which is how the turning of the unit vector enters.
        turning = (plain, in_y - unit * in_sd)
        return self._gradient(plain * in_fixed + once * in_sd, (once * in_fixed + twice * in_sd, unit), turning)

    def unsettled(self, eta: Array, direction: Array, signs: Signs) -> Array:
        def of_fixed(weights: Array) -> Array:
            return signs(np.pad(weights, ((0, self.effects), (0, 0))))

        return self.given.unsettled(eta[: -self.effects], direction[: -self.effects], of_fixed)

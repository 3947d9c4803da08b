"""Cubic splines that are linear past their outer knots: Harrell's and R's bases, and where each puts its knots."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from glmfit.arrays import Array, total
from glmfit.design.source import Source
from glmfit.errors import DataWarning, listing, warn
from glmfit.formula.quantiles import Sample, between, even_quantiles, extremes, few_values, quantiles, size_of

# Harrell's rules, as in rms. A value is heavily tied if it has this share of the rows.
_TIED = 0.05
# With fewer rows than this, the outer knots are the fifth values from each end, and not quantiles.
_SMALL_SAMPLE, _FROM_END = 100, 5
# Knots on a boundary move this share of the way to the next knot, as in R.
_SHOVE = 1 / 8


def spline_columns(x: Array, knots: Array) -> Array:
    """The columns that a restricted cubic spline has beyond x itself: two fewer than its knots.

    They are those of x scaled so that the knots run from 0 to 1.
    """
    x, knots = ((values - knots[0]) / (knots[-1] - knots[0]) for values in (x, knots))
    beyond = np.maximum(np.minimum(x, 1) - knots[:-1, None], 0)
    cubes, inner = beyond * beyond * beyond, knots[:-2, None]
    # Past the last knot the cubes cancel, so the line is written out and loses no digits.
    line = 3 * (knots[-2] - inner) * np.maximum(x - 1, 0)
    return cubes[:-1] + (1 - inner) * (line - cubes[-1] / (1 - knots[-2]))


def natural_columns(x: Array, knots: Array) -> Array:
    """The columns of R's `ns`: B-splines without the first, rotated to be linear at the outer knots."""
    from scipy.interpolate import BSpline

    padded = np.pad(knots, 3, mode="edge")
    splines = np.eye(len(knots) + 2)[:, 1:]
    # Adding 0 turns −0 into 0, whose sign would change the rotation.
    second_derivatives = BSpline(padded, splines, 3)(knots[[0, -1]], 2) + 0.0
    rotation = np.linalg.qr(second_derivatives.T, mode="complete")[0][:, 2:]
    return with_linear_tails(BSpline(padded, splines @ rotation, 3), x, knots[0], knots[-1])


def with_linear_tails(spline: Callable[..., Array], x: Array, lower: float, upper: float) -> Array:
    """A SciPy spline's values, carried on along its tangents outside a range."""
    result = spline(np.clip(x, lower, upper))
    for beyond, edge in ((x < lower, lower), (x > upper, upper)):
        result[beyond] += np.outer(x[beyond] - edge, spline(edge, 1))
    return result


def quantile_knots(samples: Source[Sample], count: int, lower: float, upper: float) -> Array:
    """The inner knots of R's `ns`: evenly spaced quantiles of the values in the range."""
    inside = samples.kept(partial(between, lower, upper, True))
    if not size_of(inside):
        raise ValueError(f"no value lies between the bounds {lower:g} and {upper:g}")
    knots = even_quantiles(inside, count)
    for edge in (lower, upper):
        if (tied := knots == edge).any():
            if tied.all():
                raise ValueError(f"so many values are {edge:g} that every knot falls there; give knots=")
            knots[tied] += _SHOVE * min(knots[~tied] - edge, key=abs)
            warn(f"So many values are {edge:g} that ns() moved a knot inwards from there, as R does.", DataWarning)
    return knots


def harrell_knots(samples: Source[Sample], count: int) -> Array:
    """The knots that rms chooses. Ties can change their number, which gets a warning."""
    few = few_values(samples, count + 2)
    knots = np.unique(_default_knots(samples, count) if few is None else few[1:-1])
    if len(knots) < 3:
        raise ValueError(
            "the values are too few or too tied to place three knots; give them, as in rcs(x, [1, 2, 5]), or use C(x)"
        )
    if len(knots) != count:
        warn(
            f"The values are too few or too tied for {count} knots, so rcs() has {len(knots)}, as in rms: "
            f"{listing(knots, 12)}. To choose others, give a list of knots.",
            DataWarning,
        )
    return knots


def _default_knots(samples: Source[Sample], count: int) -> list[float]:
    """Harrell's quantiles.

    An end that is heavily tied has its knot at the next value, and the other knots share the rest of the rows.
    """
    outer = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    has_first, has_last = _tied_ends(samples)
    first, last = -np.inf, np.inf
    if has_first or has_last:
        second, penultimate = extremes(samples.map(partial(between, *extremes(samples), False)))
        first, last = second if has_first else first, penultimate if has_last else last
        samples, count = samples.kept(partial(between, first, last, False)), count - has_first - has_last
    knots = quantiles(samples, np.linspace(outer if count > 2 else 0.5, 1 - outer, count))
    if len(np.unique(knots)) < min(count, 3):
        knots = quantiles(samples, np.linspace(outer, 1 - outer, 2 * count))
    if count > 1 and _FROM_END <= size_of(samples) < _SMALL_SAMPLE:
        low, high = _sorted(samples)[[_FROM_END - 1, -_FROM_END]]
        if not has_first:
            knots[0] = low
        if not has_last:
            knots[count - 1] = high
    return [knot for knot in (first, *knots, last) if np.isfinite(knot)]


def _sorted(samples: Source[Sample]) -> Array:
    """A small sample's values, each as often as its weight."""
    parts = samples.collect(lambda s: s.x.repeat(1 if s.frequencies is None else np.rint(s.frequencies).astype(int)))
    return np.sort(np.concatenate(parts))


def _tied_ends(samples: Source[Sample]) -> tuple[bool, bool]:
    """Whether the least and the greatest value are heavily tied, while no value between them is."""
    size, ends = size_of(samples), extremes(samples)

    def are_tied(values: Any) -> Array:
        return samples.sum(lambda s: np.array([total(s.x == value, s.frequencies) for value in values])) / size >= _TIED

    first, last = are_tied(ends).tolist()
    if not (first or last) or 1 / size >= _TIED:
        return False, False
    # A heavily tied value must be one of these quantiles, which are half its share apart.
    inner = np.setdiff1d(quantiles(samples, np.linspace(0, 1, round(2 / _TIED) + 1)), ends)
    return (False, False) if are_tied(inner).any() else (first, last)

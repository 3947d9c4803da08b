"""What each transform learned, written out: means, polynomials and splines."""

import itertools
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from glmfit.arrays import Array
from glmfit.formula import transforms
from glmfit.formula.transforms import State, Transform
from glmfit.report.equation.script import Columns, Script, minus, number, signed_sum

# A piece's coefficient this small, on a scale where the piece runs from 0 to 1, is rounding.
_ROUNDING = 1e-13


def written(script: Script, transform: Transform, state: State, x: str, options: dict[str, Any]) -> Columns | None:
    """The columns of a transform of the variable x. None for one that glmfit does not know."""
    if isinstance(transform, transforms.Center):
        return Columns([f"({minus(x, state['mean'])})"])
    if isinstance(transform, transforms.Standardize):
        return Columns([f"(({minus(x, state['mean'])}) / {number(state['spread'])})"])
    if isinstance(transform, transforms.Poly):
        return (
            _orthogonal(script, state, x)
            if state
            else Columns([_power(x, k + 1) for k in range(int(options.get("degree", 1)))])
        )
    if isinstance(transform, transforms.RestrictedCubicSplines):
        return _harrell(script, state["knots"], x)

    def apply(values: Array) -> Array:
        return transform.apply(state, values)

    if isinstance(transform, transforms.BSplines):
        return _piecewise(script, apply, np.unique(state["knots"]), state["degree"], x, has_straight_tails=False)
    if isinstance(transform, transforms.NaturalSplines):
        return _piecewise(script, apply, np.unique(state["knots"]), 3, x, has_straight_tails=True)
    if not isinstance(transform, transforms.CubicSplines):
        return None
    knots = np.unique([state["lower_bound"], *state["knots"], state["upper_bound"]])
    if transform.cyclic:
        x = script.define(f"{x}_cycle", f"{number(knots[0])} + ({minus(x, knots[0])}) % {number(np.ptp(knots))}")
    return _piecewise(script, apply, knots, 3, x, has_straight_tails=not transform.cyclic)


def _power(x: str, degree: int) -> str:
    return "" if not degree else x if degree == 1 else f"{x}**{degree}"


def _orthogonal(script: Script, state: State, x: str) -> Columns:
    """By the three-term recurrence, as plain powers would cancel."""
    norms = state["norms"]
    columns = [number(1 / norms[0])]
    for k, centre in enumerate(state["centres"]):
        earlier = f" - {number(norms[k])} * {columns[-2]}" if k else ""
        text = f"(({minus(x, state['mean'] + centre)}) * {columns[-1]}{earlier}) / {number(norms[k + 1])}"
        columns.append(script.define(f"{x}_p{k + 1}", text))
    return Columns(columns[1:])


def _harrell(script: Script, knots: list[float], x: str) -> Columns:
    """The columns themselves, so that the coefficients are those of the summary and can be rounded."""
    script.say(f"{x} has knots at {', '.join(map(number, knots))}.")
    cubes, (before, last) = [f"max({minus(x, knot)}, 0)**3" for knot in knots], knots[-2:]
    columns = [x]
    for k, knot in enumerate(knots[:-2]):
        weights = 1, -(last - knot) / (last - before), (before - knot) / (last - before)
        lines = "\n    ".join(signed_sum(zip(weights, [cubes[k], *cubes[-2:]])))
        columns.append(script.define(f"{x}_s{k + 1}", f"(\n    {lines}\n) / {number(last - knots[0])}**2"))
    return Columns(columns)


def _piecewise(
    script: Script, apply: Callable[[Array], Array], knots: Array, degree: int, x: str, has_straight_tails: bool
) -> Columns:
    """A polynomial between each two knots. Unlike truncated powers, these do not cancel where the knots are uneven."""
    script.say(f"{x} has knots at {', '.join(map(number, knots))}.")
    # Each piece's origin, its signed length, its degree, and the bounds within which it holds.
    pieces = [(low, high - low, degree, low, high) for low, high in itertools.pairwise(knots)]
    if has_straight_tails:
        pieces = [
            (knots[0], -np.ptp(knots), 1, -np.inf, knots[0]),
            *pieces,
            (knots[-1], np.ptp(knots), 1, knots[-1], np.inf),
        ]
    else:
        pieces[0] = (*pieces[0][:3], -np.inf, pieces[0][4])
        pieces[-1] = (*pieces[-1][:4], np.inf)
    texts, rows = [], []
    for origin, length, order, low, high in pieces:
        points = (np.arange(order + 1) + 0.5) / (order + 1)
        values = apply(origin + length * points).reshape(order + 1, -1)
        coefficients = polynomial.polyfit(points, values, order)
        coefficients[np.abs(coefficients) < _ROUNDING * np.abs(values).max()] = 0
        for power, row in enumerate(coefficients):
            texts.append(" * ".join(filter(None, [_within(x, low, high), _power(f"({minus(x, origin)})", power)])))
            rows.append(row / length**power)
    return Columns(texts, np.array(rows))


def _within(x: str, low: float, high: float) -> str:
    if np.isfinite(low):
        return f"({number(low)} <= {x} < {number(high)})" if np.isfinite(high) else f"({x} >= {number(low)})"
    return f"({x} < {number(high)})" if np.isfinite(high) else ""


def crossed(state: State, bases: list[Columns]) -> Columns:
    """The columns of te(): every product of its bases' columns, under any constraint."""
    matrix = reduce(np.kron, [np.eye(len(base.pieces)) if base.matrix is None else base.matrix for base in bases])
    pieces = [" * ".join(filter(None, choice)) for choice in itertools.product(*(base.pieces for base in bases))]
    return Columns(pieces, transforms.Tensor().apply(state, matrix))

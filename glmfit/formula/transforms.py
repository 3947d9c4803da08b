"""Formula functions that learn from the training rows: center, standardize, poly and the splines.

They give patsy's columns (R's for `poly`, `ns` and `rcs`), but learn from sums over a Source, honour frequency weights,
and keep their state as plain numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import patsy

from glmfit.arrays import Array, total, weight_of
from glmfit.design.source import Source, only
from glmfit.formula.natural_splines import (
    harrell_knots,
    natural_columns,
    quantile_knots,
    spline_columns,
    with_linear_tails,
)
from glmfit.formula.quantiles import Sample, distinct_values, even_quantiles, extremes

State = dict[str, Any]

#: Polynomials of a higher degree are lost in rounding.
MOST_DEGREE = 30
# A spline with more columns is a slip, and would exhaust the memory before the design's own limit is checked.
_MOST_DF = 1000
# A polynomial's norm below this share of the linear one's is rounding: the distinct values are used up.
_VANISHED = 1e-10


def _mean(samples: Source[Sample], function: Any = None) -> tuple[Array, float]:
    """The mean of the data arguments' function, and the number of rows."""

    def sums(sample: Sample) -> tuple[Any, float]:
        values = sample.x if function is None else function(*sample.arrays)
        return total(values.T, sample.frequencies), weight_of(len(values), sample.frequencies)

    summed, count = samples.sum(sums)
    return np.asarray(summed / count), count


class Transform:
    """`learn` and `apply` both get the call's options, which are the arguments after the data."""

    #: How many leading arguments are data; None for all.
    data_arguments: int | None = 1
    #: (samples, *options) → state
    learn: Callable[..., State]
    #: (state, *data, *options) → a vector, or a matrix with a row for each row of the data
    apply: Callable[..., Array]

    def bounds(self, state: State) -> tuple[float, float] | None:
        """The range beyond which a value is an extrapolation that deserves a warning."""
        return None


class Center(Transform):
    def learn(self, samples: Source[Sample]) -> State:
        return {"mean": _mean(samples)[0].tolist()}

    def apply(self, state: State, x: Array) -> Array:
        return x - state["mean"]


class Standardize(Transform):
    def learn(self, samples: Source[Sample], center: bool = True, rescale: bool = True, ddof: int = 0) -> State:
        mean, count = _mean(samples)
        spread = np.sqrt(_mean(samples, lambda x: (x - mean) ** 2)[0] * count / (count - ddof))
        return {
            "mean": (mean if center else np.zeros_like(mean)).tolist(),
            "spread": spread.tolist() if rescale else 1.0,
        }

    def apply(self, state: State, x: Array, *_: Any, **__: Any) -> Array:
        return (x - state["mean"]) / state["spread"]


class Poly(Transform):
    """Orthonormal polynomials by their three-term recurrence, or plain powers with `raw=True`."""

    def learn(self, samples: Source[Sample], degree: int = 1, raw: bool = False) -> State:
        if not 1 <= degree <= MOST_DEGREE or degree != int(degree):
            raise ValueError(f"the degree must be a whole number from 1 to {MOST_DEGREE}")
        if raw:
            return {}
        mean, count = _mean(samples)
        state: State = {"mean": float(mean), "centres": [], "norms": [float(np.sqrt(count))]}
        for _ in range(int(degree)):
            centre, _ = _mean(samples, lambda x: (x - mean) * self._polynomials(state, x)[-1] ** 2)
            state["centres"].append(float(centre * count))
            # The new polynomial's norm is found from its values before they are normalised.
            state["norms"].append(1.0)
            mean_square, _ = _mean(samples, lambda x: self._polynomials(state, x)[-1] ** 2)
            state["norms"][-1] = float(np.sqrt(count * mean_square))
            if not state["norms"][-1] > _VANISHED * state["norms"][1]:
                raise ValueError("the degree must be less than the number of distinct values")
        return state

    def apply(self, state: State, x: Array, degree: int = 1, raw: bool = False) -> Array:
        return np.array([x**power for power in range(1, int(degree) + 1)] if raw else self._polynomials(state, x)[1:]).T

    @staticmethod
    def _polynomials(state: State, x: Array) -> list[Array]:
        x, norms = x - state["mean"], state["norms"]
        columns = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
        for k, centre in enumerate(state["centres"]):
            columns.append(((x - centre) * columns[-1] - norms[k] * columns[-2]) / norms[k + 1])
        return columns[1:]


def _span(samples: Source[Sample], lower: float | None, upper: float | None) -> tuple[float, float]:
    least, most = extremes(samples)
    lower, upper = float(least if lower is None else lower), float(most if upper is None else upper)
    if not lower < upper:
        raise ValueError(f"a spline needs a range of values, but they run from {lower:g} to {upper:g}")
    return lower, upper


def _given_knots(knots: Any) -> Array:
    found = np.sort(np.asarray(knots, dtype=float).ravel())
    if not np.isfinite(found).all() or len(found) > _MOST_DF:
        raise ValueError(f"the knots must be finite numbers, and at most {_MOST_DF}")
    return found


def _inner_knots(knots: Any, df: Any, df_without: int, place: Callable[[int], Array]) -> Array:
    """Those given, or as many as `df` asks for. Each adds a column to the `df_without` that the spline has anyway."""
    if knots is None:
        fewest = max(df_without, 1)
        if np.ndim(df) or df not in range(fewest, _MOST_DF + 1):
            raise ValueError(f"give knots=, or a whole df= from {fewest} to {_MOST_DF}")
        return _given_knots(place(int(df) - df_without))
    inner = _given_knots(knots)
    if df is not None and len(inner) != df - df_without:
        raise ValueError(f"df={df} goes with {df - df_without} knots, not {len(inner)}; give only one of the two")
    return inner


class BSplines(Transform):
    """Past the outer knots each piece carries on as the same polynomial, as in R."""

    def learn(
        self,
        samples: Source[Sample],
        df: int | None = None,
        knots: Any = None,
        degree: int = 3,
        include_intercept: bool = False,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
    ) -> State:
        lower, upper = _span(samples, lower_bound, upper_bound)
        inner = _inner_knots(knots, df, degree + bool(include_intercept), partial(even_quantiles, samples)).tolist()
        if inner and not lower <= inner[0] <= inner[-1] < upper:
            raise ValueError(f"the knots {inner} must lie between {lower:g} and {upper:g}; lower df, or give knots=")
        all_knots = [lower] * (degree + 1) + inner + [upper] * (degree + 1)
        return {"knots": all_knots, "degree": degree, "first": 0 if include_intercept else 1}

    def apply(self, state: State, x: Array, *_: Any, **__: Any) -> Array:
        from scipy.interpolate import BSpline

        knots, degree = np.array(state["knots"]), state["degree"]
        return BSpline(knots, np.eye(len(knots) - degree - 1)[:, state["first"] :], degree)(x)

    def bounds(self, state: State) -> tuple[float, float]:
        return state["knots"][0], state["knots"][-1]


@dataclass(frozen=True)
class CubicSplines(Transform):
    """patsy's `cr` (natural) and `cc` (cyclic), with the knots and the constraint learned here."""

    cyclic: bool

    def learn(
        self,
        samples: Source[Sample],
        df: int | None = None,
        knots: Any = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        constraints: Any = None,
    ) -> State:
        lower, upper = _span(samples, lower_bound, upper_bound)
        centred = isinstance(constraints, str) and constraints == "center"
        # "center" is one constraint, and a matrix has one in each row.
        spent = 0 if constraints is None else len(np.atleast_2d(constraints))
        inner = _inner_knots(
            knots, df, 2 - spent - self.cyclic, lambda n: even_quantiles(distinct_values(samples, lower, upper), n)
        )
        state: State = {"knots": inner.tolist(), "lower_bound": lower, "upper_bound": upper}
        if centred:
            constraints = _mean(samples, lambda x: self.apply(state, x))[0]
        return state if constraints is None else state | {"constraints": np.atleast_2d(constraints).tolist()}

    def apply(self, state: State, x: Array, *_: Any, **__: Any) -> Array:
        if self.cyclic:
            # patsy cannot take an empty chunk, so a spare row goes along.
            return patsy.cc(np.append(x, state["lower_bound"]), **state)[:-1]
        from scipy.interpolate import CubicSpline

        # Each column is the spline through its values at the knots, so patsy, which is slow, need give only those.
        knots = np.unique([state["lower_bound"], *state["knots"], state["upper_bound"]])
        spline = CubicSpline(knots, patsy.cr(knots, **state), bc_type="natural")
        return with_linear_tails(spline, x, knots[0], knots[-1])

    def bounds(self, state: State) -> tuple[float, float] | None:
        return None if self.cyclic else (state["lower_bound"], state["upper_bound"])


class LinearTails(Transform):
    """A spline whose outer knots may lie inside the data. Only a value beyond both is an extrapolation."""

    @staticmethod
    def state(samples: Source[Sample], knots: Array) -> State:
        least, most = _span(samples, None, None)
        listed = knots.tolist()
        return {"knots": listed, "lower_bound": min(least, listed[0]), "upper_bound": max(most, listed[-1])}

    def bounds(self, state: State) -> tuple[float, float]:
        return state["lower_bound"], state["upper_bound"]


class RestrictedCubicSplines(LinearTails):
    """Harrell's `rcs`: x itself, and then a column in x's units for each knot but the last two."""

    def learn(self, samples: Source[Sample], knots: Any = 5) -> State:
        if np.ndim(knots) == 0:
            if knots not in range(3, _MOST_DF + 1):
                raise ValueError(f"give a number of knots from 3 to {_MOST_DF}, or a list of their places")
            return self.state(samples, harrell_knots(samples, int(knots)))
        knots = _given_knots(knots)
        if len(knots) < 3 or not np.diff(knots).all():
            raise ValueError(f"give three or more knots, all different, and not {knots.tolist()}")
        return self.state(samples, knots)

    def apply(self, state: State, x: Array, *_: Any, **__: Any) -> Array:
        knots = np.array(state["knots"])
        return np.vstack([x, np.ptp(knots) * spline_columns(x, knots)]).T


class NaturalSplines(LinearTails):
    """R's `ns`. Its `Boundary.knots` are named as in `bs`."""

    def learn(
        self,
        samples: Source[Sample],
        df: int | None = None,
        knots: Any = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
    ) -> State:
        lower, upper = _span(samples, lower_bound, upper_bound)
        inner = _inner_knots(knots, df, 1, lambda count: quantile_knots(samples, count, lower, upper))
        if not ((lower < inner) & (inner < upper)).all():
            raise ValueError(f"the knots {inner.tolist()} must lie strictly between {lower:g} and {upper:g}")
        return self.state(samples, np.array([lower, *inner, upper]))

    def apply(self, state: State, x: Array, *_: Any, **__: Any) -> Array:
        return natural_columns(x, np.array(state["knots"]))


class Tensor(Transform):
    data_arguments = None

    def learn(self, samples: Source[Sample], constraints: Any = None) -> State:
        if isinstance(constraints, str) and constraints == "center":
            constraints = _mean(samples, patsy.te)[0]
        return {} if constraints is None else {"constraints": np.atleast_2d(constraints).tolist()}

    def apply(self, state: State, *bases: Array, **_: Any) -> Array:
        return patsy.te(*bases, **state)


@dataclass(frozen=True)
class Memorizing(Transform):
    """A transform that the user wrote with `patsy.stateful_transform`. Its state is their own object."""

    kind: Any

    def learn(self, samples: Source[Sample], *args: Any, **options: Any) -> State:
        learner = self.kind()
        learner.memorize_chunk(only(samples, "A custom stateful transform").x, *args, **options)
        learner.memorize_finish()
        return {"learner": learner}

    def apply(self, state: State, *args: Any, **options: Any) -> Array:
        return state["learner"].transform(*args, **options)


TRANSFORMS: dict[str, Transform] = {
    "center": Center(),
    "standardize": Standardize(),
    "scale": Standardize(),
    "poly": Poly(),
    "bs": BSplines(),
    "cr": CubicSplines(cyclic=False),
    "cc": CubicSplines(cyclic=True),
    "ns": NaturalSplines(),
    "rcs": RestrictedCubicSplines(),
    "te": Tensor(),
}

"""Which penalties an elastic net is fitted at, and the way down them."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.errors import DataError
from glmfit.models.elastic_net.path import Optimum, Path
from glmfit.progress import progress

#: Whether a fit at one penalty keeps the path that led there. An estimator of a bare matrix saves that work.
keeps_approach = ContextVar("keeps_approach", default=True)
# glmnet's defaults, so that the paths agree: the number of penalties, and the last one's share of the first, with more
# rows than columns and with fewer.
_PATH_LENGTH, _LAST_SHARE, _LAST_SHARE_WIDE = 100, 1e-4, 1e-2
# No penalty sets a ridge's coefficients to 0, so, as in glmnet, its path starts where that of this l1_ratio would.
_LEAST_L1_RATIO = 1e-3
# glmnet's early end: after this many penalties, once only this share of the deviance is left, or once a penalty adds
# less than this share to what is explained.
_SHORTEST_PATH, _SATURATED, _NO_GAIN = 5, 1e-3, 1e-5
# A largest score below this share of the outcome's spread is rounding.
_UNCORRELATED = 1e-12
# Each penalty on the way down to a given one is at least this share of the one before.
_STRIDE = 0.6
# Those penalties only give warm starts, so they are few, are solved loosely, and for a ridge begin as at this l1_ratio.
_MOST_STRIDES, _WARM_UP_TOLERANCE, _WARM_UP_L1_RATIO = 30, 1e-3, 0.1


@dataclass(frozen=True, eq=False)
class PenaltyPlan:
    l1_ratio: float
    #: The user's penalties, falling; None for the default path.
    alphas: Array | None
    validates: bool
    rule: str
    folds: Any
    seed: int
    #: The names of terms or variables.
    unpenalised: tuple[str, ...] = ()
    standardises: bool = True


def solve_path(path: Path, plan: PenaltyPlan, rows: int, tol: float | None) -> tuple[list[float], list[Optimum]]:
    """The penalties of the path, and the optimum on all the rows at each."""
    top = path.largest / max(plan.l1_ratio, _LEAST_L1_RATIO)
    if plan.alphas is not None and (plan.validates or not keeps_approach.get()):
        return plan.alphas.tolist(), descend(path, plan.alphas.tolist(), tol)
    if plan.alphas is not None:
        alphas = _approach(path, float(plan.alphas[0]))
        return alphas, [path.solve(alpha, tol) for alpha in progress(alphas, "Fitting the path")]
    if not top > _UNCORRELATED * np.sqrt(path.null_deviance):
        raise DataError(
            "No predictor is correlated with the outcome at all, beyond any unpenalised terms, so every penalty gives "
            "the same fit and there is nothing to choose. Check the formula, or pass alpha=."
        )
    is_wide = rows < np.count_nonzero(~path.free)
    alphas = np.geomspace(top, top * (_LAST_SHARE_WIDE if is_wide else _LAST_SHARE), _PATH_LENGTH).tolist()
    optima: list[Optimum] = []
    for alpha in progress(alphas, "Fitting the path"):
        optima.append(path.solve(alpha, tol))
        if len(optima) >= _SHORTEST_PATH:
            left, before = (optimum.deviance / path.first_deviance for optimum in (optima[-1], optima[-2]))
            # What the unpenalised terms explain does not count, or strong ones would end the path at its start.
            if left < _SATURATED or before - left < _NO_GAIN * (1 - left):
                break
    return alphas[: len(optima)], optima


def _approach(path: Path, alpha: float) -> list[float]:
    """Penalties that lead down to `alpha` from where the path stands, in strides that keep each start warm."""
    top = min(path.alpha, path.largest / max(path.l1, _WARM_UP_L1_RATIO))
    if not top > alpha:
        return [alpha]
    strides = min(int(np.ceil(np.log(alpha / top) / np.log(_STRIDE))), _MOST_STRIDES)
    first = 1 if path.alpha == top else 0
    return [*np.geomspace(top, alpha, strides + 1)[first:-1].tolist(), alpha]


def descend(path: Path, alphas: list[float], tol: float | None) -> list[Optimum]:
    """The optimum at each of these penalties, with warm starts across any wide gap."""
    optima = []
    for alpha in progress(alphas, "Fitting the path"):
        # A ridge has no columns to screen and no signs to find, so Newton's method needs no leading.
        if path.l1 and alpha < _STRIDE * path.alpha:
            for between in _approach(path, alpha)[:-1]:
                path.solve(between, _WARM_UP_TOLERANCE)
        optima.append(path.solve(alpha, tol))
    return optima

"""Fitting the path of penalties, and cross-validating it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.folds import deal
from glmfit.errors import DataError, listing
from glmfit.formula.columns import as_labels
from glmfit.models.elastic_net.curve import Curve
from glmfit.models.elastic_net.loss import MeanLikelihood
from glmfit.models.elastic_net.path import TOLERANCE, Optimum, Path
from glmfit.models.elastic_net.problem import NetProblem
from glmfit.models.elastic_net.result import CrossValidation, PenaltyPath
from glmfit.progress import progress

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
# The last step of a fit is taken as well, so held-out deviances are right to six digits or so.
_FOLD_TOLERANCE = 1e-10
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


def _follow(path: Path, plan: PenaltyPlan, problem: NetProblem, tol: float) -> tuple[list[float], list[Optimum]]:
    """The penalties of the path, and the optimum on all the rows at each."""
    top = path.largest / max(plan.l1_ratio, _LEAST_L1_RATIO)
    if plan.alphas is not None and plan.validates:
        return plan.alphas.tolist(), _descend(path, plan.alphas.tolist(), tol)
    if plan.alphas is not None:
        alphas = _approach(path, float(plan.alphas[0]))
        return alphas, [path.solve(alpha, tol) for alpha in progress(alphas, "Fitting the path")]
    if not top > _UNCORRELATED * np.sqrt(path.null_deviance):
        raise DataError(
            "No predictor is correlated with the outcome at all, so every penalty gives the same fit and there is "
            "nothing to choose. Check the formula, or pass alpha=."
        )
    is_wide = problem.model_frame.sample.nobs < np.count_nonzero(~path.free)
    alphas = np.geomspace(top, top * (_LAST_SHARE_WIDE if is_wide else _LAST_SHARE), _PATH_LENGTH).tolist()
    optima: list[Optimum] = []
    for alpha in progress(alphas, "Fitting the path"):
        optima.append(path.solve(alpha, tol))
        if len(optima) >= _SHORTEST_PATH:
            left, before = (optimum.deviance / path.null_deviance for optimum in (optima[-1], optima[-2]))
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


def _descend(path: Path, alphas: list[float], tol: float) -> list[Optimum]:
    optima = []
    for alpha in progress(alphas, "Fitting the path"):
        if alpha < _STRIDE * path.alpha:
            for between in _approach(path, alpha)[:-1]:
                path.solve(between, _WARM_UP_TOLERANCE)
        optima.append(path.solve(alpha, tol))
    return optima


def _held_out_shares(problem: NetProblem, plan: PenaltyPlan) -> Array:
    """The share of each row that each fold holds out."""
    block, roles = problem.block, problem.model_frame.spec.roles
    if "folds" in roles:
        labels = as_labels(block.rows[roles["folds"]])
        if len(present := np.unique(labels.codes)) < 2:
            raise DataError("folds= puts every row in one fold. Give at least two labels, or a number of folds.")
        shares = labels.codes == present[:, None]
    elif plan.folds > (rows := problem.model_frame.sample.nobs):
        raise DataError(
            f"{plan.folds:,} folds need as many rows, but there are {rows:,}. Lower folds=, or pass alpha=."
        )
    else:
        shares = deal(problem.strata, block.frequencies, plan.folds, plan.seed)
    for share in shares:
        problem.require_variety(block.y[share < 1])
    return shares


def _validate(
    problem: NetProblem, plan: PenaltyPlan, shares: Array, alphas: list[float], limit: int, tol: float
) -> tuple[CrossValidation, list[float]]:
    """The cross-validation, and the penalties at which some fold did not converge."""
    deviances, weights, failed = [], [], []
    for share in progress(shares, "Cross-validating"):
        fitted, held = problem.block.repeated(1.0 - share), problem.block.repeated(share)
        optima = _descend(problem.path(fitted, plan.l1_ratio, limit), alphas, tol)
        test = MeanLikelihood.of(problem.response, held)
        deviances.append(test.deviances(np.array([optimum.coefficients for optimum in optima])))
        weights.append(test.weight)
        failed += [alpha for alpha, optimum in zip(alphas, optima) if not optimum.converged]
    curve = Curve.of(np.array(deviances), np.array(weights))
    validation = CrossValidation(
        folds=len(shares),
        seed=plan.seed if isinstance(plan.folds, Integral) else None,
        means=curve.means.tolist(),
        errors=curve.errors.tolist(),
        choices=curve.choices(),
    )
    return validation, failed


@dataclass(frozen=True, eq=False)
class FittedPath:
    path: PenaltyPath
    null_deviance: float
    #: The columns that were held at 0 for being constant, and the penalties at which some fit did not converge.
    constants: list[str]
    failed: list[float]


def fit_path(problem: NetProblem, plan: PenaltyPlan, max_iter: int, tol: float | None) -> FittedPath:
    shares = _held_out_shares(problem, plan) if plan.validates else None
    solver = problem.path(problem.block, plan.l1_ratio, max_iter)
    constants = [problem.model_frame.spec.names[j] for j in np.flatnonzero(~solver.varies & ~solver.free)]
    if not solver.varies.any():
        cause = (
            f"Every predictor is constant ({listing(constants, quote=False)})" if constants else "There is no predictor"
        )
        raise DataError(f"{cause}, so there is nothing to penalise. Add a predictor that varies to the formula.")
    alphas, optima = _follow(solver, plan, problem, tol or TOLERANCE)
    failed = [alpha for alpha, optimum in zip(alphas, optima) if not optimum.converged]
    validation = None
    if shares is not None:
        validation, also = _validate(problem, plan, shares, alphas, max_iter, max(tol or 0, _FOLD_TOLERANCE))
        failed += also
    values = np.array([problem.params(optimum.coefficients, plan.l1_ratio) for optimum in optima])
    columns = problem.predictor.index(problem.model_frame.spec).columns
    used, weight = np.flatnonzero(values.any(axis=0)), solver.likelihood.weight
    path = PenaltyPath(
        l1_ratio=plan.l1_ratio,
        alphas=alphas,
        used=used.tolist(),
        values=values[:, used].tolist(),
        spreads=solver.spreads[columns[used]].tolist(),
        deviances=[optimum.deviance * weight for optimum in optima],
        validation=validation,
    )
    return FittedPath(path, solver.null_deviance * weight, constants, failed)

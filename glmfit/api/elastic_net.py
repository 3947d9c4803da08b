"""Ridge, lasso and their mix, with glmnet's objective."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Unpack

import numpy as np

from glmfit.api.options import Keywords, Options
from glmfit.api.penalised import PenalisedFit
from glmfit.arrays import Array
from glmfit.covariance.sandwich import Errors
from glmfit.design.basis import Basis
from glmfit.design.threads import numerical
from glmfit.errors import ConvergenceWarning, DataError, DataWarning, choose, counted, listing, warn
from glmfit.families import Family, NegativeBinomial
from glmfit.formula.columns import as_labels
from glmfit.formula.functions import caller_scope
from glmfit.inference.estimation import Caution
from glmfit.inference.model import Model, Training
from glmfit.inference.separation import Separation
from glmfit.models.elastic_net.folds import Curve, deal, splits
from glmfit.models.elastic_net.loss import MeanLikelihood
from glmfit.models.elastic_net.path import MAX_ITER, TOLERANCE, Optimum, Path
from glmfit.models.elastic_net.problem import FAMILIES, NetProblem, net_problem
from glmfit.models.elastic_net.result import NO_INFERENCE, RULES, CrossValidation, Net, placed
from glmfit.progress import progress

_PATH_LENGTH, _FOLDS = 100, 10
# The last step of a fit is taken as well, so held-out deviances are right to six digits or so.
_FOLD_TOLERANCE = 1e-10
# Each penalty on the way down to a given one is at least this share of the one before.
_STRIDE = 0.6


@dataclass(frozen=True, eq=False)
class _Options(Options):
    #: Each row's fold, if the user gave them.
    labels: Any = None

    def per_row(self) -> dict[str, Any]:
        return super().per_row() | {"folds": self.labels}


@dataclass(frozen=True, eq=False)
class _Plan:
    l1_ratio: float
    #: The user's penalties, falling; None for the default path.
    alphas: Array | None
    validates: bool
    rule: str
    folds: Any
    seed: int


def elastic_net(
    formula: str,
    data: Any,
    family: str | Family = "binomial",
    l1_ratio: float = 1.0,
    alpha: float | Sequence[float] | None = None,
    *,
    rule: str | None = None,
    folds: Any = None,
    seed: int | None = None,
    **options: Unpack[Keywords],
) -> PenalisedFit:
    """Fit a lasso, a ridge or their mix. There may be far more columns than rows.

    It maximises the mean log-likelihood less `alpha * (l1_ratio * sum(|b|) + (1 - l1_ratio) * sum(b ** 2) / 2)`,
    where b are the coefficients of the standardised columns. The intercept is free, and coefficients are reported
    on the original scale. These are glmnet's conventions; its `lambda` is `alpha` here, and its `alpha` is `l1_ratio`.

    Args:
        formula: A patsy formula, as for `logit`.
        data: The rows, as for `logit`, but not a Dask frame.
        family: `"binomial"`, `"poisson"`, `"gaussian"` or `"multinomial"`; or a `Family`, with its link.
        l1_ratio: 1 for the lasso, 0 for ridge, or a mix between.
        alpha: The penalty; or several, to choose from by cross-validation. `None` cross-validates a path of up to 100.
        rule: `"min"` (the default) takes the least cross-validated deviance, and `"1se"` the largest penalty within
            one standard error of it. `fit.at(rule)` gives the other without refitting.
        folds: How many folds (10 by default), or each row's fold as a column's name, a Series or an array.
        seed: Seeds the dealing of rows into folds. The default is 0.
        **options: `event`, `trials`, `freq_weights`, `var_weights`, `prob_weights`, `offset`, `exposure`, `missing`,
            `max_iter` (for each penalty) and `tol`, as for `logit`.
    """
    if not isinstance(family, Family):
        choose("family", family, FAMILIES)
    elif isinstance(family, NegativeBinomial) and family.estimates_theta:
        raise ValueError("elastic_net() does not estimate θ. Give it, as in NegativeBinomial(theta=2).")
    without = ["vcov", "cluster", "firth", "solver", "start"]
    without += ["event", "trials", "offset", "exposure"] if family == "multinomial" else []
    plan = _plan(l1_ratio, alpha, rule, folds, seed)
    read = _Options.read("elastic_net", options, without)
    read = read if isinstance(plan.folds, Integral) else _Options(**vars(read) | {"labels": plan.folds})
    return PenalisedFit(_fit(formula, data, family, plan, read, caller_scope()))


def _plan(l1_ratio: Any, alpha: Any, rule: Any, folds: Any, seed: Any) -> _Plan:
    if not (isinstance(l1_ratio, Real) and 0 <= float(l1_ratio) <= 1):
        raise ValueError(f"l1_ratio={l1_ratio!r} must lie between 0 (ridge) and 1 (lasso).")
    alphas = None if alpha is None else np.asarray(alpha)
    if alphas is not None and not (
        alphas.dtype.kind in "iuf" and alphas.ndim <= 1 and alphas.size and (np.isfinite(alphas) & (alphas > 0)).all()
    ):
        raise ValueError(
            f"alpha={alpha!r} must be a number above 0, or a list of them. Leave it out to cross-validate a path; "
            "for no penalty, use glmfit.logit, glm or multinomial."
        )
    validates = alphas is None or alphas.ndim == 1
    given = [name for name, value in (("rule", rule), ("folds", folds), ("seed", seed)) if value is not None]
    if given and not validates:
        raise ValueError(f"{given[0]}= is for choosing a penalty, but alpha={alpha!r} fixes it. Leave out one of them.")
    rule, folds, seed = "min" if rule is None else rule, _FOLDS if folds is None else folds, seed or 0
    choose("rule", rule, RULES)
    if isinstance(folds, Real) and not (isinstance(folds, Integral) and int(folds) >= 2):
        raise ValueError(f"folds={folds!r} must be a whole number, 2 or more, or give each row's fold.")
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise ValueError(f"seed={seed!r} must be a whole number, 0 or more.")
    falling = None if alphas is None else np.unique(alphas.astype(float))[::-1]
    return _Plan(float(l1_ratio), falling, validates, rule, folds, int(seed))


@numerical
def _fit(
    formula: str, data: Any, family: str | Family, plan: _Plan, options: Options, scope: Mapping[str, Any]
) -> Model:
    problem = net_problem(formula, data, family, options, scope)
    limit = options.max_iter or MAX_ITER
    shares = _shares(problem, plan) if plan.validates else None
    path = problem.path(problem.block, plan.l1_ratio, limit)
    cautions: list[Caution] = [(text, DataWarning) for text in _constants(problem, path)]
    alphas, optima = _follow(path, plan, problem, options.tol or TOLERANCE)
    failed = [alpha for alpha, optimum in zip(alphas, optima) if not optimum.converged]
    validation = None
    if shares is not None:
        validation, also = _validate(problem, plan, shares, alphas, limit, max(options.tol or 0, _FOLD_TOLERANCE))
        failed += also
    if failed:
        message = (
            f"The fit did not converge in {counted(limit, 'iteration')} at some penalties, of which the largest is "
            f"{max(failed):.3g}, so the results there are not final. Raise max_iter=, or use a larger alpha."
        )
        cautions.append((message, ConvergenceWarning))
    for caution in cautions:
        warn(*caution)
    values = np.array([problem.params(optimum.coefficients, plan.l1_ratio) for optimum in optima])
    used = np.flatnonzero(values.any(axis=0))
    net = Net(
        l1_ratio=plan.l1_ratio,
        alphas=alphas,
        used=used.tolist(),
        values=values[:, used].tolist(),
        spreads=path.spreads[problem.naming.columns[used]].tolist(),
        deviances=[optimum.deviance * path.likelihood.weight for optimum in optima],
        validation=validation,
        place=0,
        rule=None,
        cautions=[message for message, _ in cautions],
    )
    model = _model(problem, net, path.null_deviance * path.likelihood.weight, not failed)
    return placed(model, plan.rule if plan.validates else alphas[-1])


def _constants(problem: NetProblem, path: Path) -> list[str]:
    spec = problem.model_frame.spec
    names = [spec.names[j] for j in np.flatnonzero(~path.varies & ~path.free)]
    if not path.varies.any():
        cause = f"Every predictor is constant ({listing(names, quote=False)})" if names else "There is no predictor"
        raise DataError(f"{cause}, so there is nothing to penalise. Add a predictor that varies to the formula.")
    if not names:
        return []
    return [f"Constant, so held at 0: {listing(names, quote=False)}. Remove those terms, or merge levels."]


def _follow(path: Path, plan: _Plan, problem: NetProblem, tol: float) -> tuple[list[float], list[Optimum]]:
    """The penalties of the path, and the optimum on all the rows at each."""
    # No penalty sets a ridge's coefficients to 0, so its path starts where they are negligible.
    top = path.largest / max(plan.l1_ratio, 1e-3)
    if plan.alphas is not None and plan.validates:
        return plan.alphas.tolist(), _descend(path, plan.alphas.tolist(), tol)
    if plan.alphas is not None:
        alphas = _approach(path, float(plan.alphas[0]))
        return alphas, [path.solve(alpha, tol) for alpha in progress(alphas, "Fitting the path")]
    if not top > 1e-12 * np.sqrt(path.null_deviance):
        raise DataError(
            "No predictor is correlated with the outcome at all, so every penalty gives the same fit and there is "
            "nothing to choose. Check the formula, or pass alpha=."
        )
    is_wide = problem.model_frame.sample.nobs < np.count_nonzero(~path.free)
    alphas = np.geomspace(top, top * (1e-2 if is_wide else 1e-4), _PATH_LENGTH).tolist()
    optima: list[Optimum] = []
    for alpha in progress(alphas, "Fitting the path"):
        optima.append(path.solve(alpha, tol))
        # It ends early once nearly all the deviance is explained, or a smaller penalty explains no more.
        if len(optima) >= 5:
            left, before = (optimum.deviance / path.null_deviance for optimum in (optima[-1], optima[-2]))
            if left < 1e-3 or before - left < 1e-5 * (1 - left):
                break
    return alphas[: len(optima)], optima


def _approach(path: Path, alpha: float) -> list[float]:
    """Penalties that lead down to `alpha` from where the path stands, in strides that keep each start warm."""
    top = min(path.alpha, path.largest / max(path.l1, 0.1))
    if not top > alpha:
        return [alpha]
    strides = min(int(np.ceil(np.log(alpha / top) / np.log(_STRIDE))), 30)
    return [*np.geomspace(top, alpha, strides + 1)[int(path.alpha == top) : -1].tolist(), alpha]


def _descend(path: Path, alphas: list[float], tol: float) -> list[Optimum]:
    optima = []
    for alpha in progress(alphas, "Fitting the path"):
        if alpha < _STRIDE * path.alpha:
            for between in _approach(path, alpha)[:-1]:
                path.solve(between, 1e-3)
        optima.append(path.solve(alpha, tol))
    return optima


def _shares(problem: NetProblem, plan: _Plan) -> Array:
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
    problem: NetProblem, plan: _Plan, shares: Array, alphas: list[float], limit: int, tol: float
) -> tuple[CrossValidation, list[float]]:
    """The cross-validation, and the penalties at which some fold did not converge."""
    deviances, weights, failed = [], [], []
    for _, (fitted, held) in zip(progress(shares, "Cross-validating"), splits(problem.block, shares)):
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


def _model(problem: NetProblem, net: Net, null_deviance: float, converged: bool) -> Model:
    """The Model, but for what depends on its place on the path."""
    model_frame, size = problem.model_frame, len(problem.naming.names)
    penalty = {0.0: "Ridge", 1.0: "Lasso"}.get(net["l1_ratio"], "Elastic-net")
    # Predictions and effects need the rows. Nothing that needs a maximum of the likelihood applies.
    absent: dict[str, Any] = dict.fromkeys(("likelihood", "objective", "solution", "expand", "null_coef"))
    return Model(
        kind="elastic_net",
        title=f"{penalty} {problem.title}",
        subject=problem.subject,
        ratio=problem.ratio,
        spec=model_frame.spec,
        sample=model_frame.sample,
        predictor=problem.predictor,
        naming=problem.naming,
        params=np.zeros(size),
        values=np.zeros(size),
        root=np.full((1, size), np.nan),
        errors=Errors("fisher", "No standard errors"),
        aliases=np.zeros((0, size)),
        undetermined=np.zeros((0, size)),
        direction=np.zeros(0),
        method="penalised",
        converged=converged,
        separation=Separation(),
        rank=0,
        dispersion=1.0,
        history=(),
        cautions=(),
        no_inference=NO_INFERENCE,
        training=Training(model_frame.chunks, model_frame.chunks, Basis.identity(model_frame.spec.width), **absent),
        memo={"net": net, "null_deviance": null_deviance},
    )

"""Cross-validating the penalties of an elastic net."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from glmfit.arrays import Array
from glmfit.design.folds import deal
from glmfit.errors import DataError
from glmfit.fitting.unpenalised import FreePart
from glmfit.formula.columns import as_labels
from glmfit.models.elastic_net.curve import DevianceCurve
from glmfit.models.elastic_net.fitting import PenaltyPlan, descend
from glmfit.models.elastic_net.loss import MeanLikelihood
from glmfit.models.elastic_net.path import Penalty
from glmfit.models.elastic_net.problem import NetProblem
from glmfit.models.elastic_net.result import CrossValidation
from glmfit.progress import progress

# The last step of a fit is taken as well, so held-out deviances are right to six digits or so.
_FOLD_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Folds:
    """Which rows each fold holds out, and which of those it can be judged by.

    The rest of the rows may lack a class, or leave an unpenalised coefficient infinite or undetermined. The loss of a
    held-out row that depends on that is infinite or arbitrary at every penalty, so it says nothing of them.
    """

    problem: NetProblem
    #: The share of each row that is held out, and whether it is scored: each (folds, n).
    shares: Array
    scored: Array
    seed: int | None

    @classmethod
    def of(cls, problem: NetProblem, plan: PenaltyPlan, free: FreePart | None) -> "Folds":
        shares, y = _held_out_shares(problem, plan), problem.block.y
        outcome, scored = problem.model_frame.spec.outcome, shares > 0
        name = outcome.name
        for share, counts in zip(shares, scored):
            if lack := problem.lack(y[share < 1]):
                raise _cannot_validate(
                    f"Holding out one of the folds leaves {lack} in {name!r}, so the rest cannot be fitted"
                )
            if problem.family == "multinomial":
                counts &= np.isin(y, y[share < 1])
            if free is not None:
                counts &= free.predicts(1.0 - share)
        if np.count_nonzero(scored.any(axis=1)) < 2:
            cause = "leaves an unpenalised term without a finite estimate"
            if free is None:
                cause = (
                    f"leaves no row with {outcome.classes[y[((shares > 0) & ~scored).any(axis=0)][0]]!r} in {name!r}"
                )
            raise _cannot_validate(f"Holding out a fold {cause}, so its rows cannot be predicted")
        return cls(problem, shares, scored, plan.seed if isinstance(plan.folds, Integral) else None)

    @property
    def unscored(self) -> int:
        """How many rows some fold cannot predict."""
        return int(np.count_nonzero(((self.shares > 0) & ~self.scored).any(axis=0)))

    def validate(
        self, penalty: Penalty, alphas: list[float], max_iter: int, tol: float | None
    ) -> tuple[CrossValidation, list[float]]:
        """The cross-validation, and the penalties at which some fold did not converge."""
        deviances, weights, failed, tol = [], [], [], max(tol or 0, _FOLD_TOLERANCE)
        for fold in progress(np.flatnonzero(self.scored.any(axis=1)), "Cross-validating"):
            problem, share = self.problem, self.shares[fold]
            if problem.family == "multinomial":
                problem = problem.of_classes(np.isin(np.arange(len(problem.intercepts)), problem.block.y[share < 1]))
            optima = descend(problem.path(problem.block.repeated(1.0 - share), penalty, max_iter), alphas, tol)
            test = MeanLikelihood.of(problem.response, problem.block.repeated(share * self.scored[fold]))
            deviances.append(test.deviances(np.array([optimum.coefficients for optimum in optima])))
            weights.append(test.weight)
            failed += [alpha for alpha, optimum in zip(alphas, optima) if not optimum.converged]
        curve = DevianceCurve.of(np.array(deviances), np.array(weights))
        if np.isinf(curve.means).all():
            raise DataError(
                "At every penalty, some held-out row gets a mean that the family cannot have. Use a link without "
                "bounds, such as link='log', or try larger penalties."
            )
        means, errors = curve.means.tolist(), curve.errors.tolist()
        return CrossValidation(len(self.shares), self.seed, means, errors, curve.choices()), failed


def _cannot_validate(cause: str) -> DataError:
    return DataError(f"{cause}. Merge rare values, choose other folds=, or pass alpha= to skip cross-validation.")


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
    return shares

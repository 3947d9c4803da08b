"""Moving the intercept: for down-sampled non-events, or to make the mean prediction right after Firth's method."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from glmfit.arrays import Array, total, weight_of
from glmfit.design.block import Block
from glmfit.design.matrix import Design
from glmfit.design.threads import numerical
from glmfit.engine.newton import newton
from glmfit.inference import statistics
from glmfit.inference.model import Model, Training

#: In the memo of a corrected model: what was added to the intercept to undo the sampling; 0 after FLIC.
SHIFT = "sampling shift"


def sampling_shift(model: Model) -> float:
    """How far the model's linear predictor is above the one that fits its own rows."""
    return model.memo.get(SHIFT, 0.0)


@numerical
def correct_intercept(model: Model, negatives_kept: Any, prevalence: Any) -> Model:
    task = "correct_intercept()"
    if model.family is None or not model.spec.has_intercept:
        raise ValueError(f"{task} needs a logit() or glm() fit with an intercept.")
    if SHIFT in model.memo:
        raise ValueError("This fit's intercept is corrected already. Call correct_intercept() on the original fit.")
    if negatives_kept is not None and prevalence is not None:
        raise ValueError("Give either negatives_kept= or prevalence=, not both.")
    model.require_finite(task)
    if negatives_kept is None and prevalence is None:
        return _refitted(model, model.rows_for(task))
    if model.family.link.name != "logit":
        raise ValueError(
            "Only under the logit link does down-sampling change the intercept alone. "
            "Refit with prob_weights=, giving each non-event the weight 1 / negatives_kept."
        )
    if negatives_kept is not None:
        if not (isinstance(negatives_kept, Real) and 0 < float(negatives_kept) <= 1):
            raise ValueError(f"negatives_kept={negatives_kept!r} is the share of non-events kept: above 0, at most 1.")
        if "prob_weights" in model.spec.roles:
            raise ValueError("Sampling weights undo the sampling already. To match a known rate, give prevalence=.")
        shift, reason = np.log(float(negatives_kept)), f"for keeping {100 * float(negatives_kept):g}% of the non-events"
    else:
        if not (isinstance(prevalence, Real) and 0 < float(prevalence) < 1):
            raise ValueError(f"prevalence={prevalence!r} is the population's share of events: between 0 and 1.")
        blocks = model.rows_for("prevalence= (negatives_kept= does not)").blocks
        events, size = blocks.sum(lambda block: (total(block.y, block.weights), weight_of(len(block), block.weights)))
        shift = special.logit(float(prevalence)) - special.logit(events / size)
        reason = f"to a prevalence of {100 * float(prevalence):g}%"
    known = {name: statistics.statistic(model, name) for name in statistics.NAMES} if model.training else {}
    caution = (
        f"The intercept is corrected by {shift:+.3g} {reason}, so predictions are for the population. The rows of "
        "the fit are not a sample of it: pass population rows as new= to average effects or to judge predictions."
    )
    return _shifted(model, float(shift), caution, known | {SHIFT: float(shift)})


def _refitted(model: Model, training: Training) -> Model:
    """FLIC: the maximum-likelihood intercept, with the slopes held."""
    likelihood, theta = training.likelihood, training.solution.theta
    held = replace(likelihood, blocks=likelihood.blocks.kept(partial(_intercept_only, theta)), curvature_cost=0)
    found = newton(held, np.zeros(1))
    if not found.converged:
        raise ValueError("The intercept could not be re-estimated with the slopes held. Use the fit as it is.")
    caution = "The intercept is re-estimated by maximum likelihood with the slopes held (FLIC)."
    known = {"llf": held.log_likelihood(found.theta), "deviance": held.deviance(found.theta), SHIFT: 0.0}
    return _shifted(model, float(found.theta[0]), caution, known)


def _intercept_only(theta: Array, block: Block) -> Block:
    return replace(block, design=Design.of(np.ones((1, len(block)))), offset=block.predictor(theta))


def _with_offset(shift: float, block: Block) -> Block:
    return replace(block, offset=(np.zeros(len(block)) if block.offset is None else block.offset) + shift)


def _shifted(model: Model, shift: float, caution: str, known: dict[str, float]) -> Model:
    """The likelihood gets the opposite offset, so that its maximum, profiles and tests move with the intercept."""
    training, memo = model.training, dict(model.memo)
    if training is not None:
        step, solution = shift * np.eye(1, model.rank)[0], training.solution
        likelihood = training.likelihood.on(training.likelihood.blocks.map(partial(_with_offset, -shift)))
        point = replace(solution.point, theta=solution.point.theta + step)
        training = replace(
            training,
            likelihood=likelihood,
            objective=replace(training.objective, likelihood=likelihood),
            solution=replace(solution, theta=solution.theta + step, point=point),
            null_theta=training.null_theta + step,
        )
        memo.pop("tjur", None)
    for key in list(memo):
        if key.startswith("profile limits 0 "):
            memo[key] = [limit + shift for limit in memo[key]]
    if memo.pop("profile test 0", None) is not None and training is None:
        memo["profile test 0"] = np.nan
    step = shift * np.eye(1, len(model.params))[0]
    return replace(
        model,
        params=model.params + step,
        values=model.values + step,
        cautions=(*model.cautions, caution),
        training=training,
        memo=memo | known,
    )

"""Moving the intercept: for down-sampled non-events, or to make the mean prediction right after Firth's method."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from glmfit.arrays import total, weight_of
from glmfit.design.threads import numerical
from glmfit.diagnostics import statistics
from glmfit.families import LINKS
from glmfit.fitting.flic import SHIFT, Flic
from glmfit.inference.model import Model, Training


def sampling_shift(model: Model) -> float:
    """How far the model's linear predictor is above the one that fits its own rows."""
    return model.memo.get(SHIFT, 0.0)


@numerical
def correct_intercept(model: Model, negatives_kept: Any, prevalence: Any) -> Model:
    task = "correct_intercept()"
    if model.family is None or not model.spec.has_intercept:
        raise ValueError(f"{task} needs a logit() or glm() fit with an intercept.")
    if sampling_shift(model):
        raise ValueError("This fit's intercept is corrected already. Call correct_intercept() on the original fit.")
    if negatives_kept is not None and prevalence is not None:
        raise ValueError("Give either negatives_kept= or prevalence=, not both.")
    model.require_finite(task)
    if negatives_kept is None and prevalence is None:
        if SHIFT in model.memo:
            return model
        training = model.rows_for(task)
        if (flic := Flic.of(training, True)) is None:
            raise ValueError("The intercept could not be re-estimated with the slopes held. Use the fit as it is.")
        caution = "The intercept is re-estimated with the slopes held (FLIC)."
        moved = _shifted(model, replace(training, mean_shift=flic.shift), float(flic.shift[0]), caution, {SHIFT: 0.0})
        return replace(moved, memo={key: value for key, value in moved.memo.items() if key not in statistics.NAMES})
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
        shift = -np.diff(LINKS["logit"].apply(np.array([float(prevalence), events / size])))[0]
        reason = f"to a prevalence of {100 * float(prevalence):g}%"
    known = {name: statistics.statistic(model, name) for name in statistics.NAMES} if model.training else {}
    caution = (
        f"The intercept is corrected by {shift:+.3g} {reason}, so predictions are for the population. The rows of "
        "the fit are not a sample of it: pass population rows as new= to average effects or to judge predictions."
    )
    moved_rows = model.training and replace(model.training, sampling_shift=shift * np.eye(1, model.rank)[0])
    return _shifted(model, moved_rows, float(shift), caution, known | {SHIFT: float(shift)})


def _shifted(model: Model, training: Training | None, shift: float, caution: str, known: dict[str, float]) -> Model:
    """The intercept's profile moves with it."""
    memo = dict(model.memo)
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

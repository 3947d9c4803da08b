"""The rows and the outcome of an elastic net: all that differs between its four families."""

from dataclasses import dataclass, replace

import numpy as np

from glmfit.arrays import Array, total, weight_of
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, only
from glmfit.errors import DataError, FormulaError, listing
from glmfit.families import Binomial, Family, resolve_family
from glmfit.formula.model_frame import ModelFrame
from glmfit.models.elastic_net.loss import AllClasses, MeanLikelihood, OneMean, Response, centred
from glmfit.models.elastic_net.path import Path
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.glm.problem import outcome_moments, ratio_name
from glmfit.models.multinomial.predictor import SoftmaxPredictor
from glmfit.models.predictor import Predictor
from glmfit.models.wording import subject

#: Each family, and the name of its model.
FAMILIES = {
    "binomial": "logistic regression",
    "poisson": "Poisson regression",
    "gaussian": "linear regression",
    "multinomial": "multinomial regression",
}
#: Far above the limit for other models, as no matrix of columns × columns is formed.
MOST_PENALISED_COLUMNS = 200_000


@dataclass(frozen=True, eq=False)
class NetProblem:
    #: A key of `FAMILIES`, or "other".
    family: str
    title: str
    subject: str
    ratio: str | None
    model_frame: ModelFrame
    predictor: Predictor
    response: Response
    #: All the rows, with `centres` taken from the columns and `level` from the outcome.
    block: Block
    centres: Array
    level: float
    #: A guess at the intercepts of the model without predictors.
    intercepts: Array

    @property
    def strata(self) -> Array:
        """What every fold should have its share of: each class, or the zeros and the other counts."""
        y = self.block.y
        if self.family == "gaussian":
            return np.zeros(len(y), bool)
        return y if self.family == "multinomial" else y > 0

    def require_variety(self, y: Array) -> None:
        """Refuse a fold that leaves outcomes for which an intercept is infinite, or nothing to explain."""
        outcome = self.model_frame.spec.outcome
        if self.family == "multinomial":
            absent = np.flatnonzero(np.bincount(y, minlength=len(outcome.classes)) == 0)
            lack = f"no row with {listing(outcome.classes[k] for k in absent)}" if len(absent) else ""
        else:
            is_stuck = (
                self.family == "gaussian"
                or y[0] == 0
                or (y[0] == 1 and isinstance(getattr(self.response, "family", None), Binomial))
            )
            lack = "only one value" if is_stuck and not np.ptp(y) else ""
        if lack:
            raise DataError(
                f"Holding out one of the folds leaves {lack} in {outcome.name!r}, so the rest cannot be fitted. "
                "Merge rare outcomes, choose other folds=, or pass alpha= to skip cross-validation."
            )

    def path(self, block: Block, l1_ratio: float, max_iter: int) -> Path:
        """The path for these rows, which are standardised by themselves."""
        has_intercept, ridge = self.model_frame.spec.has_intercept, 1 - l1_ratio
        if self.family == "gaussian":
            # glmnet standardises the outcome too, which leaves the ridge divided by its standard deviation.
            y = block.y - _mean(block.y, block) if has_intercept else block.y
            ridge /= np.sqrt(_mean(y * y, block))
        likelihood = MeanLikelihood.of(self.response, block)
        return Path(likelihood, self.intercepts if has_intercept else None, l1_ratio, ridge, max_iter)

    def params(self, coefficients: Array, l1_ratio: float) -> Array:
        """The coefficients of the design's own columns, class by class."""
        params, has_intercept = coefficients.copy(), self.model_frame.spec.has_intercept
        if self.family == "multinomial" and l1_ratio == 1:
            # With an even number of classes the lasso leaves a range of common levels open. Take its middle.
            params -= np.median(params, axis=0)
        if has_intercept:
            params[:, 0] += self.level - params @ self.centres
            if self.family == "multinomial":
                params[:, 0] -= params[:, 0].mean()
        return params.ravel()


def _mean(values: Array, block: Block) -> float:
    return float(total(values, block.weights) / weight_of(len(block), block.weights))


def net_problem(model_frame: ModelFrame, family: str | Family) -> NetProblem:
    spec, block = model_frame.spec, only(model_frame.chunks, "elastic_net()")
    block, centres = centred(block) if spec.has_intercept else (block, np.zeros(spec.width))
    if family == "multinomial":
        return _classes(model_frame, block, centres)
    return _one_mean(family, model_frame, block, centres)


def _classes(model_frame: ModelFrame, block: Block, centres: Array) -> NetProblem:
    spec, classes = model_frame.spec, model_frame.spec.outcome.classes
    if spec.offsets:
        raise FormulaError("An offset that all classes share cancels in a multinomial model. Remove it.")
    return NetProblem(
        family="multinomial",
        title=FAMILIES["multinomial"],
        subject=f"Outcome: {spec.outcome.name} ({listing(classes, 8, False)}) in {model_frame.sample.nobs:,} rows",
        ratio="odds ratio",
        predictor=SoftmaxPredictor(classes, has_reference=False),
        response=AllClasses(len(classes)),
        level=0.0,
        intercepts=np.log(np.bincount(block.y, block.weights) / weight_of(len(block), block.weights)),
        model_frame=model_frame,
        block=block,
        centres=centres,
    )


def _one_mean(chosen: str | Family, model_frame: ModelFrame, block: Block, centres: Array) -> NetProblem:
    spec, family, level = model_frame.spec, resolve_family(chosen), 0.0
    name = family.name.lower() if family.name.lower() in FAMILIES and family.link.name == family.canonical else "other"
    mean = outcome_moments(model_frame, family)[1]
    if name == "gaussian":
        y = block.y if block.offset is None else block.y - block.offset
        if not np.ptp(y):
            raise DataError(
                f"The outcome {spec.outcome.name!r}, less any offset, is {y[0]:g} in every row used, so there is "
                "nothing to model. Check its coding, and any filter or missing values."
            )
        level, mean = _mean(y, block) if spec.has_intercept else 0.0, 0.0
        block = replace(block, y=y - level, offset=None)
    return NetProblem(
        family=name,
        title=FAMILIES.get(name, f"{family.name} regression, {family.link.name} link"),
        subject=subject(model_frame),
        ratio=ratio_name(spec, family),
        predictor=GlmPredictor(family),
        response=OneMean(family),
        level=level,
        intercepts=GlmLikelihood(MemorySource([block]), 1, 0, family, mean).null_model(True)[1],
        model_frame=model_frame,
        block=block,
        centres=centres,
    )

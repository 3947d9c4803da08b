"""The rows and the outcome of an elastic net: all that differs between its families."""

from dataclasses import dataclass, replace

import numpy as np

from glmfit.arrays import Array, weight_of, weighted_mean
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, only
from glmfit.errors import DataError, FormulaError, listing
from glmfit.families import Family, resolve_family
from glmfit.formula.model_frame import ModelFrame
from glmfit.models.elastic_net.loss import AllClasses, MeanLikelihood, OneMean, Response, centred
from glmfit.models.elastic_net.path import Path, Penalty
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.glm.problem import outcome_moments, ratio_name
from glmfit.models.multinomial.predictor import SoftmaxPredictor
from glmfit.models.predictor import Predictor
from glmfit.models.wording import subject

#: The families that glmnet has by name, and the names of their models.
FAMILIES = {
    "binomial": "logistic regression",
    "poisson": "Poisson regression",
    "gaussian": "linear regression",
    "multinomial": "multinomial regression",
}
#: Far above the limit for other models, as no matrix of columns × columns is formed. A sparse matrix has no limit.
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

    def lack(self, y: Array) -> str:
        """What keeps these outcomes from being fitted, as they leave nothing to explain; or ""."""
        if np.ptp(y):
            return ""
        if (family := self.predictor.family) is None:
            classes = self.model_frame.spec.outcome.classes
            return f"no row with {listing(name for k, name in enumerate(classes) if k != y[0])}"
        return "only one value" if self.family == "gaussian" or y[0] in family.mean_range else ""

    def of_classes(self, present: Array) -> "NetProblem":
        """The problem in which only these classes exist. The rows of any other must not be used."""
        if present.all():
            return self
        block = replace(self.block, y=(np.cumsum(present) - 1)[self.block.y])
        return replace(self, block=block, response=AllClasses(int(present.sum())), intercepts=self.intercepts[present])

    def path(self, block: Block, penalty: Penalty, max_iter: int) -> Path:
        """The path for these rows, which are standardised by themselves."""
        has_intercept = self.model_frame.spec.has_intercept
        if self.family == "gaussian":
            # glmnet standardises the outcome too, which leaves the ridge divided by its standard deviation.
            y = block.y - weighted_mean(block.y, block.weights) if has_intercept else block.y
            penalty = replace(penalty, l2=penalty.l2 / np.sqrt(weighted_mean(y * y, block.weights)))
        return Path(
            MeanLikelihood.of(self.response, block), self.intercepts if has_intercept else None, penalty, max_iter
        )

    def params(self, coefficients: Array, penalty: Penalty) -> Array:
        """The coefficients of the design's own columns, class by class."""
        params = coefficients.copy()
        if self.family == "multinomial" and not penalty.l2:
            # With an even number of classes the lasso leaves a range of common levels open. Take its middle.
            used = params.any(axis=0)
            params[:, used] -= np.median(params[:, used], axis=0)
        if self.model_frame.spec.has_intercept:
            params[:, 0] += self.level - params @ self.centres
        if self.family == "multinomial":
            params[:, penalty.free] -= params[:, penalty.free].mean(axis=0)
        return params.ravel()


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
    if len(absent := np.setdiff1d(np.arange(len(classes)), block.y)):
        raise DataError(
            f"No row has {listing(classes[k] for k in absent)} in {spec.outcome.name!r}. Merge rare classes."
        )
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
        level, mean = weighted_mean(y, block.weights) if spec.has_intercept else 0.0, 0.0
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

"""How well the model's recipe would predict other rows: Harrell's bootstrap optimism, or cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, total, weight_of
from glmfit.design.block import Block
from glmfit.design.folds import deal
from glmfit.design.threads import numerical
from glmfit.diagnostics.calibration import RISK_MEASURES, Agreement, risk_measures
from glmfit.diagnostics.scored import Scored, against_the_rest, exact_log_odds, log_odds
from glmfit.errors import choose
from glmfit.families import Binomial
from glmfit.formula.crossing import Crossing
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.progress import progress
from glmfit.resampling.recipe import Predicted, Recipe

#: Enough for the optimism of an AUC to settle within about 0.002 on a few hundred rows.
BOOTSTRAP_REPEATS = 200
_FOLDS = 10
_SLOPE = RISK_MEASURES.index("slope")

Measure = Callable[[Predicted], Array]


@dataclass(frozen=True, eq=False)
class Optimism:
    """Of each of a measure's values."""

    apparent: Array
    optimism: Array
    refits: int
    #: Resamples in which a value was undefined, and so is left out of its mean.
    undefined: int
    recipe: Recipe

    @classmethod
    def of(cls, apparent: Array, gaps: Array, refits: int, recipe: Recipe) -> "Optimism":
        known = ~np.isnan(gaps)
        optimism = np.where(known, gaps, 0).sum(axis=0) / known.sum(axis=0)
        return cls(apparent, optimism, refits, int((~known & ~np.isnan(apparent)).any(axis=1).sum()), recipe)

    @property
    def corrected(self) -> Array:
        return self.apparent - self.optimism


class Resampler:
    """A resample is how many times each row counts, as a multiple of its own frequency."""

    def __init__(self, model: Model, seed: Any, task: str) -> None:
        model.require(Ability.VALIDATION, task)
        if model.estimation.sampling_shift:
            raise ValueError(
                f"{task} refits the model as it was fitted. Call it on the fit before correct_intercept()."
            )
        if model.spec.survey is not None:
            raise ValueError(f"{task} does not resample within a survey's design. Fit with prob_weights= and cluster=.")
        if len(model.spec.sampling.clusters) > 1:
            raise ValueError(
                f"{task} resamples whole clusters, which two crossed ways do not allow. Fit with one cluster=."
            )
        model.require_finite(task)
        if model.can(Ability.STANDARD_ERRORS):
            model.require_inference(task)
        self.model, self.recipe, self.rng = model, Recipe(model, task), np.random.default_rng(seed)
        self.block = self.recipe.block

    @cached_property
    def _clusters(self) -> Array | None:
        """Each row's cluster, or None where rows are independent."""
        ways = self.model.spec.sampling.clusters
        return Crossing.of(self.block.rows, ways[0]).groups.codes if ways else None

    def _drawn(self) -> Array:
        frequencies = self.block.frequencies
        if self._clusters is None and frequencies is not None:
            return self.rng.multinomial(self.model.sample.nobs, frequencies / frequencies.sum()) / frequencies
        units = np.arange(len(self.block)) if self._clusters is None else self._clusters
        count = units.max() + 1
        return np.bincount(self.rng.integers(count, size=count), minlength=count)[units] * 1.0

    def _folds(self, count: int) -> Array:
        """The part of each row that each fold holds out. Each fold has its share of each class."""
        units = self.model.sample.nobs if self._clusters is None else self._clusters.max() + 1
        if count > units:
            raise ValueError(f"folds={count} is more than the {units:,} independent rows or clusters. Use fewer.")
        if self._clusters is not None:
            return deal(np.zeros(units), None, count, self.rng)[:, self._clusters] * 1.0
        strata = self.block.y if self.model.spec.outcome.classes else np.zeros(len(self.block))
        return deal(strata, self.block.frequencies, count, self.rng) * 1.0

    def bootstrap(self, measure: Measure, repeats: int, slopes: Sequence[int]) -> Optimism:
        """The mean gap between how a refit does on its own resample and on all the rows.

        `slopes` are the places of calibration slopes among the values. On a separated resample a refit's own slope has
        no bound, so the fit's stands in for it, as it does exactly where both are by maximum likelihood.
        """
        apparent = measure(self.recipe.apparent())
        gaps = np.full((repeats, len(apparent)), np.nan)
        for k in progress(range(repeats), "Bootstrap"):
            resample = self._drawn()
            if (predicted := self.recipe.predicted(resample)) is not None:
                own = measure(predicted.repeated(resample))
                if predicted.is_separated:
                    own[[*slopes]] = apparent[[*slopes]]
                gaps[k] = own - measure(predicted)
        return Optimism.of(apparent, gaps, repeats, self.recipe)

    def cross_validation(self, measure: Measure, repeats: int, folds: int) -> Optimism:
        """Each repeat is measured on the out-of-fold predictions of all its folds together."""
        apparent = measure(self.recipe.apparent())
        gaps, held_out = np.full((repeats, len(apparent)), np.nan), []
        splits = (held for _ in range(repeats) for held in self._folds(folds))
        for step, held in zip(progress(range(repeats * folds), "Cross-validation"), splits):
            if (predicted := self.recipe.predicted(1 - held)) is not None:
                held_out.append(predicted.repeated(held))
            if (step + 1) % folds == 0:
                if len(held_out) == folds:
                    gaps[step // folds] = apparent - measure(Predicted.joined(held_out))
                held_out = []
        return Optimism.of(apparent, gaps, repeats * folds, self.recipe)


def read_count(option: str, value: Any, default: int, least: int) -> int:
    if value is not None and (isinstance(value, bool) or not isinstance(value, Integral) or value < least):
        raise ValueError(f"{option}={value!r} must be a whole number, {least} or more.")
    return default if value is None else int(value)


def _real_rows(model: Model, predicted: Predicted) -> Block:
    weights = model.estimation.class_weights
    return predicted.block if weights is None else weights.removed(predicted.block)


def _scored(model: Model, predicted: Predicted) -> dict[Any, Scored]:
    predictor, eta = model.predictor, predicted.eta
    risks = np.clip(predictor.mean(eta), 0, 1)
    odds = log_odds(risks, lambda rows: exact_log_odds(predictor, eta[:, rows]))
    every = Scored(risks, odds, _real_rows(model, predicted), model.spec.sampling)
    return against_the_rest(every, predictor.outcomes, None)


def _measures(model: Model, predicted: Predicted) -> dict[str, float]:
    if isinstance(model.family, Binomial):
        return risk_measures(_scored(model, predicted)[None])
    block, eta, family = _real_rows(model, predicted), predicted.eta, model.family
    means, size = model.predictor.mean(eta), weight_of(len(block), block.weights)
    if family is not None:
        # Deviances under different θ are in different units, so all are under the fit's. The log loss judges θ.
        losses = {"mean_deviance": family.deviance(eta[0], block.y), "rmse": (block.y - means[0]) ** 2}
        if predicted.log_density is not None:
            losses["log_loss"] = -predicted.log_density
        found = {name: total(loss, block.weights) / size for name, loss in losses.items()}
        return found | {"rmse": np.sqrt(found["rmse"])}
    own = means[block.y, np.arange(len(block))]
    rows = [means.argmax(axis=0) == block.y, (means**2).sum(axis=0) - 2 * own + 1, -np.log(own)]
    return dict(zip(("accuracy", "brier", "log_loss"), total(np.array(rows), block.weights) / size))


@numerical
def validate(model: Model, method: str, repeats: Any, folds: Any, seed: Any) -> tuple[pd.DataFrame, Optimism]:
    """The frame has `term`, `apparent`, `optimism` and `estimate`."""
    if not isinstance(method, str):
        raise ValueError(
            f"validate() resamples the rows of the fit, and takes the method 'bootstrap' or 'cv', not a "
            f"{type(method).__name__}. To judge other rows, use roc(new) or calibration(new)."
        )
    choose("method", method, ("bootstrap", "cv"))
    if method == "bootstrap" and folds is not None:
        raise ValueError("folds= belongs to method='cv'. Add that, or leave it out.")
    repeats = read_count("repeats", repeats, BOOTSTRAP_REPEATS if method == "bootstrap" else 1, 1)
    folds, resampler = read_count("folds", folds, _FOLDS, 2), Resampler(model, seed, "validate()")
    terms: dict[str, None] = {}

    def measure(predicted: Predicted) -> Array:
        found = _measures(model, predicted)
        terms.update(dict.fromkeys(found))
        return np.array(list(found.values()))

    found = (
        resampler.bootstrap(measure, repeats, [_SLOPE] if isinstance(model.family, Binomial) else [])
        if method == "bootstrap"
        else resampler.cross_validation(measure, repeats, folds)
    )
    columns = {"term": list(terms), "apparent": found.apparent, "optimism": found.optimism, "estimate": found.corrected}
    return pd.DataFrame(columns), found


def corrected_calibration(
    model: Model, apparent: dict[Any, Agreement], repeats: int, seed: Any
) -> tuple[dict[Any, Agreement], Optimism]:
    """With a column `corrected` beside the measures and the smooth curve of each class."""
    starts = np.cumsum([0, *(len(RISK_MEASURES) + len(one.smooth) for one in apparent.values())])[:-1]
    resampler = Resampler(model, seed, "calibration(bootstrap=)")
    found = resampler.bootstrap(partial(_calibration, model, apparent), repeats, list(starts + _SLOPE))
    corrected, values = {}, iter(found.corrected.tolist())
    for name, one in apparent.items():
        measures = dict(zip(RISK_MEASURES, values))
        curve = np.clip([next(values) for _ in range(len(one.smooth))], 0, 1)
        corrected[name] = replace(
            one,
            measures=one.measures.assign(corrected=one.measures["term"].map(measures)),
            smooth=one.smooth.assign(corrected=curve),
            auc=measures["auc"],
        )
    return corrected, found


def _calibration(model: Model, apparent: dict[Any, Agreement], predicted: Predicted) -> Array:
    each, parts = _scored(model, predicted), []
    for name, one in apparent.items():
        scored = each[name]
        parts += [*risk_measures(scored).values(), *(() if one.smoother is None else one.smoother.rates(scored))]
    return np.array(parts)

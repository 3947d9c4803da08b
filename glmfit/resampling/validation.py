"""How well the model would predict other rows: Harrell's bootstrap optimism, or cross-validation.

A resample is the training rows with other weights, so every refit has the same levels and knots.
"""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, total, weight_of, weighted
from glmfit.design.block import Block
from glmfit.design.folds import deal
from glmfit.design.matrix import Design
from glmfit.design.source import only
from glmfit.design.threads import numerical
from glmfit.diagnostics import calibration
from glmfit.diagnostics.discrimination import Ranking
from glmfit.diagnostics.scored import Scored
from glmfit.errors import DataError, choose
from glmfit.families import Binomial
from glmfit.fitting.refit import refit
from glmfit.formula.crossing import Crossing
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.progress import progress


@dataclass(frozen=True, eq=False)
class Validation:
    #: term, apparent, optimism, estimate.
    frame: pd.DataFrame
    refits: int
    #: Refits that were separated or lacked a level, and measures left out as undefined in a resample.
    unstable: int
    undefined: int


@dataclass(eq=False)
class _Resampler:
    """A resample is how many times each row counts, as a multiple of its own frequency."""

    model: Model
    block: Block
    rng: np.random.Generator
    unstable: int = 0

    @cached_property
    def clusters(self) -> Array | None:
        """Each row's cluster, or None where rows are independent."""
        ways = self.model.spec.sampling.clusters
        return Crossing.of(self.block.rows, ways[0]).groups.codes if ways else None

    def drawn(self) -> Array:
        """A bootstrap sample."""
        frequencies = self.block.frequencies
        if self.clusters is None and frequencies is not None:
            return self.rng.multinomial(self.model.sample.nobs, frequencies / frequencies.sum()) / frequencies
        units = np.arange(len(self.block)) if self.clusters is None else self.clusters
        count = units.max() + 1
        return np.bincount(self.rng.integers(count, size=count), minlength=count)[units] * 1.0

    def folds(self, count: int) -> Array:
        """The part of each row that each fold holds out."""
        units = self.model.sample.nobs if self.clusters is None else self.clusters.max() + 1
        if count > units:
            raise ValueError(f"folds={count} is more than the {units:,} independent rows or clusters. Use fewer.")
        if self.clusters is None:
            return deal(np.zeros(len(self.block)), self.block.frequencies, count, self.rng) * 1.0
        return deal(np.zeros(units), None, count, self.rng)[:, self.clusters] * 1.0

    def refitted(self, resample: Array) -> Array:
        """The coefficients; NaN if the resample has only one outcome."""
        own = self.model.maximum_for("validate()")
        try:
            maximum = refit(own, weights=resample)
        except DataError:
            return np.full(len(self.model.coefficients), np.nan)
        self.unstable += maximum.marked is not None or maximum.basis.rank < own.basis.rank
        return maximum.values

    def linear(self, values: Array, block: Block) -> Array:
        predictor = self.model.predictor
        return predictor.with_offset(block.design.dot(predictor.linear(values)), block.offset)

    def judged(self, values: Array, block: Block) -> Array:
        found = np.array(list(_measures(self.model, self.linear(np.nan_to_num(values), block), block).values()))
        return found * np.nan if np.isnan(values).any() else found


def _measures(model: Model, eta: Array, block: Block) -> dict[str, float]:
    family, means, size = model.family, model.predictor.mean(eta), weight_of(len(block), block.weights)
    if isinstance(family, Binomial):
        scored = Scored(np.clip(means[0], 0, 1), block, model.spec.sampling)
        has_both = scored.events.any() and scored.others.any()
        intercept, slope = calibration.intercept_and_slope(scored, False)[0] if has_both else (np.nan, np.nan)
        scores = {"brier": calibration.brier(scored), "log_loss": calibration.log_loss(scored)}
        return {"auc": Ranking.of(scored).area, "intercept": intercept, "slope": slope} | scores
    if family is not None:
        deviance, squares = total(
            np.array([family.deviance(eta[0], block.y), (block.y - means[0]) ** 2]), block.weights
        )
        return {"mean_deviance": deviance / size, "rmse": np.sqrt(squares / size)}
    own = means[block.y, np.arange(len(block))]
    rows = [means.argmax(axis=0) == block.y, (means**2).sum(axis=0) - 2 * own + 1, -np.log(own)]
    return dict(zip(("accuracy", "brier", "log_loss"), total(np.array(rows), block.weights) / size))


@numerical
def validate(model: Model, method: str, repeats: Any, folds: Any, seed: Any) -> Validation:
    task = "validate()"
    choose("method", method, ("bootstrap", "cv"))
    if method == "bootstrap" and folds is not None:
        raise ValueError("folds= belongs to method='cv'. Add that, or leave it out.")
    repeats, folds = (
        (200 if method == "bootstrap" else 1) if repeats is None else repeats,
        10 if folds is None else folds,
    )
    for name, value, least in (("repeats", repeats, 1), ("folds", folds, 2)):
        if not (isinstance(value, Integral) and int(value) >= least):
            raise ValueError(f"{name}={value!r} must be a whole number, {least} or more.")
    model.require(Ability.VALIDATION, task)
    if model.estimation.sampling_shift:
        raise ValueError(f"{task} refits the model as it was fitted. Call it on the fit before correct_intercept().")
    if model.spec.survey is not None:
        raise ValueError(f"{task} does not resample within a survey's design. Fit with prob_weights= and cluster=.")
    if len(model.spec.sampling.clusters) > 1:
        raise ValueError(
            f"{task} resamples whole clusters, which two crossed ways do not allow. Fit with one cluster=."
        )
    model.require_finite(task)
    model.require_inference(task)
    block = only(model.rows_for(task), task)
    resampler = _Resampler(model, block, np.random.default_rng(seed))
    apparent = _measures(model, resampler.linear(model.coefficients.values, block), block)
    values = np.array(list(apparent.values()))
    if method == "bootstrap":
        gaps = np.array([_optimism(resampler) for _ in progress(range(repeats), "Bootstrap")])
    else:
        gaps = values - _cross_validated(resampler, repeats, folds)
    known = ~np.isnan(gaps)
    optimism = np.where(known, gaps, 0).sum(axis=0) / known.sum(axis=0)
    frame = pd.DataFrame(
        {"term": list(apparent), "apparent": values, "optimism": optimism, "estimate": values - optimism}
    )
    return Validation(
        frame, repeats * (1 if method == "bootstrap" else folds), resampler.unstable, (~known).any(axis=1).sum()
    )


def _optimism(resampler: _Resampler) -> Array:
    resample = resampler.drawn()
    values = resampler.refitted(resample)
    return resampler.judged(values, resampler.block.repeated(resample)) - resampler.judged(values, resampler.block)


def _cross_validated(resampler: _Resampler, repeats: int, folds: int) -> Array:
    """Each repeat's measures, on the out-of-fold predictions of all its folds together."""
    splits = (held for _ in range(repeats) for held in resampler.folds(folds))
    found, held_out = [], []
    for step, held in zip(progress(range(repeats * folds), "Cross-validation"), splits):
        test = resampler.block.repeated(held)
        eta = resampler.linear(resampler.refitted(1 - held), test)
        held_out.append((eta, test.y, weighted(np.ones(len(test)), test.weights)))
        if (step + 1) % folds == 0:
            eta, y, weights = map(np.hstack, zip(*held_out))
            rows = resampler.block.rows.take(np.zeros(len(y), np.intp))
            pooled = Block(Design.of(np.empty((0, len(y)))), y, rows, weights=weights)
            measures = np.array(list(_measures(resampler.model, np.nan_to_num(eta), pooled).values()))
            found.append(measures * np.nan if np.isnan(eta).any() else measures)
            held_out = []
    return np.array(found)

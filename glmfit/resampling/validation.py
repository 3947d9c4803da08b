"""How well the model would predict other rows: Harrell's bootstrap optimism, or cross-validation.

A resample is the training rows with other weights, so every refit has the same levels and knots.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, total, weight_of
from glmfit.design.block import Block
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource, only
from glmfit.design.threads import numerical
from glmfit.diagnostics import calibration
from glmfit.diagnostics.discrimination import Ranking
from glmfit.diagnostics.intercept import sampling_shift
from glmfit.diagnostics.scored import Scored
from glmfit.errors import choose
from glmfit.families import Binomial
from glmfit.fitting.flic import Flic
from glmfit.formula.columns import as_labels
from glmfit.inference.model import Model
from glmfit.objectives.firth import Firth, Plain
from glmfit.progress import progress
from glmfit.separation.cone import proves_overlap
from glmfit.solvers.newton import newton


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
    model: Model
    block: Block
    rng: np.random.Generator
    unstable: int = 0

    def __post_init__(self) -> None:
        self.frequencies = np.ones(len(self.block)) if self.block.frequencies is None else self.block.frequencies
        roles = self.model.spec.roles
        #: Each row's cluster, or None where rows are independent.
        self.clusters = (
            pd.factorize(as_labels(self.block.rows[roles["cluster"]]).codes)[0] if "cluster" in roles else None
        )

    def drawn(self) -> Array:
        """How often each row is in a bootstrap sample."""
        if self.clusters is not None:
            count = self.clusters.max() + 1
            return np.bincount(self.rng.integers(count, size=count), minlength=count)[self.clusters] * self.frequencies
        if self.block.frequencies is None:
            return np.bincount(self.rng.integers(len(self.block), size=len(self.block)), minlength=len(self.block))
        return self.rng.multinomial(self.model.sample.nobs, self.frequencies / self.frequencies.sum())

    def folds(self, count: int) -> Iterator[Array]:
        """How often each row is in each fold."""
        units = self.model.sample.nobs if self.clusters is None else self.clusters.max() + 1
        if count > units:
            raise ValueError(f"folds={count} is more than the {units:,} independent rows or clusters. Use fewer.")
        if self.clusters is None and self.block.frequencies is not None:
            left = np.rint(self.frequencies).astype(np.int64)
            for remaining in range(count, 0, -1):
                yield (taken := self.rng.binomial(left, 1 / remaining))
                left = left - taken
        else:
            fold = self.rng.permutation(units) % count
            for k in range(count):
                yield ((fold if self.clusters is None else fold[self.clusters]) == k) * self.frequencies

    def sample(self, counts: Array) -> Block:
        rows = np.flatnonzero(counts)
        return self.block.take(rows).reweighted(counts[rows] / self.frequencies[rows])

    def refit(self, sample: Block) -> Array:
        """The coefficients, by the fit's own method, with Firth's where a resample is separated."""
        model, training = self.model, self.model.rows_for("validate()")
        likelihood = training.likelihood.on(MemorySource(training.basis.rebase(sample).pieces()))
        start, is_firth = training.solution.coef, model.method == "firth"
        objective = Firth(likelihood) if is_firth else Plain(likelihood)
        found = newton(objective, start, tol=1e-12, guess=training.solution.factor, max_iter=50)
        if not (found.converged and (is_firth or proves_overlap(likelihood, found))):
            self.unstable += 1
            # From no effects, so that what the resample leaves open is not learned from the rows left out.
            family = model.family
            has_firth = model.kind != "ordinal" and (family is None or family.link.name in family.firth_links)
            found = newton(Firth(likelihood) if has_firth else Plain(likelihood), training.null_coef, tol=1e-10)
            if found.value == -np.inf:
                found = newton(likelihood, training.null_coef, tol=1e-6)
        coef = found.coef
        if np.ndim(training.mean_shift):
            flic = Flic.of(replace(training, likelihood=likelihood, solution=found), model.spec.has_intercept)
            coef = coef if flic is None else coef + flic.shift
        return training.expand(coef)

    def predictors(self, values: Array, block: Block) -> Array:
        predictor = self.model.predictor
        return predictor.with_offset(block.design.dot(predictor.linear(values)), block.offset)

    def measures(self, eta: Array, block: Block) -> dict[str, float]:
        family, means, size = self.model.family, self.model.predictor.mean(eta), weight_of(len(block), block.weights)
        if isinstance(family, Binomial):
            scored = Scored(np.clip(means[0], 0, 1), block, self.model.spec)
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

    def judge(self, values: Array, block: Block) -> Array:
        return np.array(list(self.measures(self.predictors(values, block), block).values()))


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
    if model.kind == "conditional_logit":
        raise ValueError(f"{task} needs predictions for single rows, which a conditional logit does not make.")
    if sampling_shift(model):
        raise ValueError(f"{task} refits the model as it was fitted. Call it on the fit before correct_intercept().")
    if "cluster2" in model.spec.roles:
        raise ValueError(
            f"{task} resamples whole clusters, which two crossed ways do not allow. Fit with one cluster=."
        )
    model.require_finite(task)
    model.require_inference(task)
    block = only(model.rows_for(task).chunks, task)
    resampler = _Resampler(model, block, np.random.default_rng(seed))
    apparent = resampler.measures(resampler.predictors(model.values, block), block)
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
    sample = resampler.sample(resampler.drawn())
    values = resampler.refit(sample)
    return resampler.judge(values, sample) - resampler.judge(values, resampler.block)


def _cross_validated(resampler: _Resampler, repeats: int, folds: int) -> Array:
    """Each repeat's measures, on the out-of-fold predictions of all its folds together."""
    splits = (counts for _ in range(repeats) for counts in resampler.folds(folds))
    found, held_out = [], []
    for step, counts in zip(progress(range(repeats * folds), "Cross-validation"), splits):
        test = resampler.sample(counts)
        eta = resampler.predictors(resampler.refit(resampler.sample(resampler.frequencies - counts)), test)
        held_out.append((eta, test.y, test.weights))
        if (step + 1) % folds == 0:
            eta, y, weights = map(np.hstack, zip(*held_out))
            rows = resampler.block.rows.take(np.zeros(len(y), np.intp))
            pooled = Block(Design.of(np.empty((0, len(y)))), y, rows, weights=weights)
            found.append(list(resampler.measures(eta, pooled).values()))
            held_out = []
    return np.array(found)

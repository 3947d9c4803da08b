"""The whole recipe of a model, followed again on a resample: knots and levels, any penalty, θ, and the coefficients."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from glmfit.arrays import Array, weight_of, weighted
from glmfit.design.block import Block
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource, only
from glmfit.errors import DataError, holding_warnings
from glmfit.families import Binomial, NegativeBinomial
from glmfit.fitting.refit import refit
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.relearning import Relearner
from glmfit.formula.spec import Spec
from glmfit.inference.model import Model
from glmfit.inference.penalised import net_of
from glmfit.models.predictor import Predictor

# Jeffreys' prior adds half an observation of each outcome.
_PRIOR_COUNT = 0.5


@dataclass(frozen=True, eq=False)
class Predicted:
    """What a fit says of some rows."""

    #: Their outcomes, weights and offsets, without a design.
    block: Block
    #: The linear predictors (K, n).
    eta: Array
    #: For a negative binomial, each outcome's log-probability under the θ of its fit.
    log_density: Array | None = None
    #: Whether the rows that it was fitted to were separated.
    is_separated: bool = False

    @classmethod
    def of(cls, predictor: Predictor, values: Array, block: Block) -> "Predicted":
        eta = predictor.eta(values, block.design, block.offset)
        family = predictor.family
        density = family.log_density(block.y, eta[0], 1.0, 1.0) if isinstance(family, NegativeBinomial) else None
        return cls(replace(block, design=Design.of(np.empty((0, len(block))))), eta, density)

    def repeated(self, factors: Array) -> "Predicted":
        rows = np.flatnonzero(factors)
        density = None if self.log_density is None else self.log_density[rows]
        return Predicted(self.block.repeated(factors), self.eta[:, rows], density)

    @classmethod
    def joined(cls, parts: list["Predicted"]) -> "Predicted":
        y = np.concatenate([part.block.y for part in parts])
        weights = np.concatenate([weighted(np.ones(len(part.block)), part.block.weights) for part in parts])
        rows = parts[0].block.rows.take(np.zeros(len(y), np.intp))
        densities = [part.log_density for part in parts if part.log_density is not None]
        block = Block(Design.of(np.empty((0, len(y)))), y, rows, weights=weights)
        return cls(block, np.hstack([part.eta for part in parts]), np.concatenate(densities) if densities else None)


class _Refit(NamedTuple):
    predictor: Predictor
    values: Array
    aliases: Array
    is_separated: bool = False
    #: Where some estimates are infinite: the rows that make them so.
    infinite: Array | None = None


class Recipe:
    """It counts the resamples that needed special care."""

    def __init__(self, model: Model, task: str) -> None:
        self.model, self.block = model, only(model.rows_for(task), task)
        self.relearner = Relearner(model.spec, self.block)
        self.separated = self.lacked_level = self.smoothed = 0

    def apparent(self) -> Predicted:
        return Predicted.of(self.model.predictor, self.model.coefficients.values, self.block)

    def predicted(self, resample: Array) -> Predicted | None:
        """All the rows, by the fit to them repeated so many times. None if nothing can be fitted to those."""
        # What the fit warned of is known, and the rest is counted.
        try:
            with holding_warnings():
                spec, block = self.relearner.relearned(resample)
                found = self._finite_fit(spec, block.repeated(resample))
        except DataError:
            return None
        self.separated += found.is_separated
        values = found.values
        if len(found.aliases) > (len(self.model.coefficients.aliases) if spec.terms is self.model.spec.terms else 0):
            self.lacked_level += 1
            values = _with_average_effects(found, spec, block)
        return replace(Predicted.of(found.predictor, values, block), is_separated=found.is_separated)

    def _finite_fit(self, spec: Spec, sample: Block) -> _Refit:
        """A risk of 0 for an outcome that the resample happens to lack would make the loss infinite."""
        rows = np.ones(len(sample), bool)
        classes = self.model.predictor.outcomes
        if classes is None or len(np.unique(sample.y)) == len(classes):
            try:
                found = self._fit(spec, sample)
                if found.infinite is None:
                    return found
                rows = found.infinite
            except DataError:  # It has one outcome only, or too few of one to choose a penalty by.
                pass
        self.smoothed += 1
        return self._fit(spec, _with_prior(sample, rows, self._prior_outcomes()))

    def _prior_outcomes(self) -> Array:
        y, classes = self.block.y, self.model.predictor.outcomes
        if classes is not None:
            return np.arange(len(classes), dtype=y.dtype)
        if isinstance(self.model.family, Binomial):
            return np.array([0.0, 1.0])
        return y[y > 0].min(initial=np.abs(y).max(), keepdims=True)

    def _fit(self, spec: Spec, sample: Block) -> _Refit:
        model = self.model
        counts = replace(model.sample, used=len(sample), nobs=round(weight_of(len(sample), sample.frequencies)))
        if model.fit_again is not None:
            if self.block.frequencies is None:
                # Copies of a row must share a fold. Apart, they would predict each other and favour a small penalty.
                sample = replace(sample, frequencies=None)
            net = net_of(model)
            again = model.fit_again(ModelFrame(spec, MemorySource([sample]), counts), net.rule or net.alphas[net.place])
            return _Refit(again.predictor, again.coefficients.values, again.coefficients.aliases)
        own = model.maximum_for("Resampling")
        own = replace(own, settings=replace(own.settings, firth=own.settings.firth or "auto", is_resample=True))
        maximum = refit(own, rows=ModelFrame(spec, MemorySource([sample]), counts))
        problem, marked = maximum.problem, maximum.marked
        found = _Refit(problem.predictor.fitted(maximum.objective.likelihood), maximum.values, problem.aliases)
        if marked is None or problem.has_firth:
            return found._replace(is_separated=marked is not None)
        return found._replace(infinite=np.concatenate(marked.collect(lambda part: part.rows)))


def _with_prior(sample: Block, rows: Array, outcomes: Array) -> Block:
    """The sample with half an observation more of each of the outcomes, spread over the marked rows."""
    marked = np.flatnonzero(rows)
    share = _PRIOR_COUNT / weighted(np.ones(len(sample)), sample.weights)[marked].sum()
    added = np.tile(marked, len(outcomes))
    factors = np.append(np.ones(len(sample)), np.full(len(added), share))
    longer = sample.take(np.append(np.arange(len(sample)), added)).reweighted(factors)
    return replace(longer, y=np.append(sample.y, outcomes.repeat(len(marked))))


def _with_average_effects(found: _Refit, spec: Spec, block: Block) -> Array:
    """The coefficients, with a level that the resample lacks at the average effect of the other levels.

    Left at 0 it would take the reference's effect, and the loss would depend on the coding. The aliases change no
    fitted value, so they are used to make each term vary least over all the rows.
    """
    weights, size = block.averaging_weights, weight_of(len(block), block.averaging_weights)
    gram, sums = MemorySource([block]).sum(
        lambda b: (b.design.gram(weights), b.design.tdot(weighted(np.ones(len(b)), weights)))
    )
    terms = np.repeat(np.arange(len(spec.terms)), [len(term.columns) for term in spec.terms])
    covariance = np.where(terms[:, None] == terms, gram - np.outer(sums, sums) / size, 0)
    directions, linear = found.predictor.linear(found.aliases), found.predictor.linear(found.values)
    products = (directions @ covariance).reshape(len(directions), -1)
    form = products @ directions.reshape(len(directions), -1).T
    units = np.sqrt(np.where(form.diagonal() > 0, form.diagonal(), 1))
    steps = np.linalg.lstsq(form / np.outer(units, units), -(products @ linear.ravel()) / units, rcond=None)[0]
    return np.asarray(found.values + steps / units @ found.aliases)

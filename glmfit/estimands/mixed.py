"""A mixed model's means: at a known group's modes, and otherwise averaged over the random effects."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import cast

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance
from glmfit.covariance.rubin import scaled_deviations
from glmfit.design.block import Block
from glmfit.errors import DataError, DataWarning, listing, warn
from glmfit.estimands.estimates import wald_frame
from glmfit.estimands.interval_scale import on_interval_scale, through_means
from glmfit.estimands.pooling import require_same_rows
from glmfit.formula.model_frame import redesigned
from glmfit.formula.rows import Rows
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term
from glmfit.inference.coefficients import Coefficients
from glmfit.inference.model import Model
from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.gradient import Change
from glmfit.models.index import CoefficientIndex
from glmfit.models.mixed.conditional_variance import conditional_variances
from glmfit.models.mixed.likelihood import MixedLikelihood
from glmfit.models.mixed.predictor import PopulationAveraged
from glmfit.models.mixed.result import MixedResult
from glmfit.models.ordinal.predictor import CumulativePredictor

# The modes are differenced over this share of a standard error.
_NUDGE = 1e-4


def result_of(model: Model) -> MixedResult:
    assert isinstance(model.details, MixedResult)
    return model.details


def _predictor(model: Model) -> PopulationAveraged:
    assert isinstance(model.predictor, GlmPredictor | CumulativePredictor)
    return PopulationAveraged(model.predictor, len(result_of(model).loadings))


def _effect_terms(spec: Spec) -> list[Term]:
    return [term for random in spec.random for term in random.terms]


def joint_covariance(model: Model) -> Covariance:
    """Of the coefficients, and then of the loadings by rows."""
    root, own = model.covariance.root, result_of(model).root
    if model.estimation.no_inference:
        own = own * np.nan
    return replace(model.covariance, root=np.hstack([root, own.reshape(len(root), -1)]))


def population_averaged(model: Model) -> Model:
    """The model of the means over all groups. It has no random terms: their columns end its design instead."""
    loadings, old, separation = result_of(model).loadings.ravel(), model.coefficients, model.separation
    spec = replace(model.spec.with_terms([*model.spec.terms, *_effect_terms(model.spec)]), random=())

    def widened(rows: Array) -> Array:
        return np.concatenate([rows, np.zeros((*rows.shape[:-1], len(loadings)))], axis=-1)

    names = [*old.index.names, *(f"loading {k}" for k in range(len(loadings)))]
    index = CoefficientIndex(names, np.append(old.index.columns, np.full(len(loadings), -1)))
    params, values = np.append(old.params, loadings), np.append(old.values, loadings)
    return replace(
        model,
        spec=spec,
        predictor=_predictor(model),
        coefficients=Coefficients(index, params, values, widened(old.aliases), old.rank),
        covariance=joint_covariance(model),
        separation=replace(
            separation,
            undetermined=widened(separation.undetermined),
            direction=widened(separation.direction),
            faces=widened(model.faces.rows) if model.is_limit else None,
        ),
        details=None,
        rows=model.rows and model.rows.kept(partial(redesigned, spec)),
        maximum=None,
    )


@dataclass(frozen=True, eq=False)
class RandomParts:
    """The random effects of some rows."""

    model: Model
    #: Their columns (m, n); and for each random term, each row's group or −1 for one that the fit did not meet.
    z: Array
    codes: list[Array]

    @classmethod
    def of(cls, model: Model, rows: Rows) -> "RandomParts":
        spec, predicted = model.spec, result_of(model).predicted
        is_named = [all(name in rows.columns for name in term.group) for term in spec.random]
        if predicted is None and any(is_named):
            warn(
                "The model was saved without its groups, so every row gets the average over groups. For a known "
                f"group's own prediction, save it with groups=True; otherwise drop {listing(spec.group_columns)}.",
                DataWarning,
            )
        codes = [
            predicted[k].grouping.checked_codes(rows) if predicted and is_there else np.full(rows.size, -1)
            for k, is_there in enumerate(is_named)
        ]
        return cls(model, spec.with_terms(_effect_terms(spec)).design(rows).toarray().T, codes)

    @cached_property
    def is_known(self) -> Array:
        """(m, n)."""
        return np.repeat(np.array(self.codes) >= 0, [term.width for term in self.model.spec.random], axis=0)

    def known(self, result: MixedResult | None = None) -> Array:
        """What the known groups' modes add to η."""
        if (predicted := (result or result_of(self.model)).predicted) is None:
            return np.zeros(self.z.shape[1])
        modes = np.vstack([own.modes.take(codes, axis=1) for own, codes in zip(predicted, self.codes)])
        return (self.z * modes * self.is_known).sum(axis=0)

    def linear(self, eta: Array, loadings: Array, known: Array) -> Array:
        """The linear predictors of `PopulationAveraged`, from the fixed part's."""
        return np.vstack([self.model.predictor.with_offset(eta, known), loadings.T @ self.z * ~self.is_known])

    def means(self, eta: Array) -> Array:
        if self.is_known.all():
            return self.model.predictor.mean(self.model.predictor.with_offset(eta, self.known()))
        return _predictor(self.model).mean(self.linear(eta, result_of(self.model).loadings, self.known()))


def _on_interval_scale(model: Model, linear: Array) -> tuple[Array, Change]:
    """A row with no effect left to average over takes the exact form, in which no risk rounds to 1."""
    predictor = _predictor(model)
    own, is_given = slice(-predictor.effects), ~linear[-predictor.effects :].any(axis=0)
    given, of_given = on_interval_scale(model.predictor, linear[own], model.is_limit)
    averaged, of_averaged = through_means(predictor, linear)

    def moved(change: Array) -> Array:
        return np.where(is_given, of_given(change[own]), of_averaged(change))

    return np.where(is_given, given, averaged), moved


def row_errors(model: Model, block: Block, eta: Array) -> tuple[Array, Array]:
    """The means (J, n) on their intervals' scale; their change along each row of the root, then with their own modes.

    The last makes each row's variance right, but not the covariance of rows of known groups.
    """
    parts, result = RandomParts.of(model, block.rows), result_of(model)
    known, changes, spread = parts.known(), np.zeros((len(result.root), len(block))), np.zeros(len(block))
    values, moved = _on_interval_scale(model, parts.linear(eta, result.loadings, known))
    if parts.is_known.any():
        remedy = "predict() gives their estimates. For the average over groups, drop the grouping columns."
        maximum = model.maximum_for("An interval for a known group", remedy)
        (likelihood, coef), root = maximum.fitted_point(), maximum.solution.information.root
        assert isinstance(likelihood, MixedLikelihood) and maximum.problem.details is not None
        for row, change in zip(root, changes):
            nudged = cast(MixedResult, maximum.problem.details(coef + _NUDGE * row, root))
            change[:] = (parts.known(nudged) - known) / _NUDGE
        spread = conditional_variances(likelihood, coef, parts.codes, result.loadings.T @ parts.z * parts.is_known)
    roots = [
        moved(parts.linear(block.design.dot(model.predictor.linear(row)), loadings, change))
        for row, loadings, change in zip(model.covariance.root, result.root, changes)
    ]
    slopes = moved(parts.linear(np.zeros_like(eta), np.zeros_like(result.loadings), np.ones(len(block))))
    return values, np.array([*roots, slopes * np.sqrt(spread)])


def conditional_modes(model: Model, level: float) -> pd.DataFrame:
    """Each group's effects, with their spread. Those of imputations are pooled by Rubin's rules."""
    each = [result_of(one).predicted for one in model.imputations or [model]]
    if each[0] is None:
        raise DataError(
            "This needs the groups' effects, and the model was saved without them. "
            "Save it with save(path, groups=True), or refit."
        )
    frames = []
    for term, found in zip(model.spec.random, zip(*each)):
        for other in found[1:]:
            require_same_rows([found[0].grouping.labels()], [other.grouping.labels()])
        modes, variances = np.array([own.modes for own in found]), np.mean([own.spreads**2 for own in found], axis=0)
        if model.imputations:
            variances += (scaled_deviations(modes) ** 2).sum(axis=0)
        levels = pd.Series(found[0].grouping.labels(), dtype=object)
        for name, values, errors in zip(model.spec.with_terms(term.terms).names, modes.mean(axis=0), variances**0.5):
            keys = {"group": term.name, "term": name, "level": levels}
            frames.append(wald_frame(keys, values, errors, np.inf, level, None))
    return pd.concat(frames, ignore_index=True).drop(columns=["statistic", "p_value"])

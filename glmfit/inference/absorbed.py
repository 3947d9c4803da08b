"""From the model frame of a formula with a bar to its Model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from glmfit.arrays import Array, weight_of
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.groups import Groups
from glmfit.design.source import MemorySource, only
from glmfit.errors import DataError, counted, listing
from glmfit.families import Family
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.settings import FitSettings
from glmfit.formula.absorbed import Absorbed, Levels
from glmfit.formula.columns import as_labels
from glmfit.formula.grouping import Grouping
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.spec import Spec
from glmfit.inference.absorbed_errors import counts_crossing_effects, covariance_with
from glmfit.inference.estimation import estimate
from glmfit.inference.model import Model
from glmfit.inference.separation import Separation
from glmfit.models.absorbed import KIND, correction, levels
from glmfit.models.absorbed.columns import WithinColumns
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.fitting import Remainder, fit_remainder
from glmfit.models.absorbed.least_squares import Parameters
from glmfit.models.absorbed.likelihood import AbsorbedLikelihood
from glmfit.models.absorbed.newton import best_effects
from glmfit.models.absorbed.predictor import AbsorbedPredictor
from glmfit.models.absorbed.projection import free_effects
from glmfit.models.absorbed.result import Absorption, Estimate
from glmfit.models.glm.problem import ratio_name, title, usual_vcov
from glmfit.models.problem import Problem
from glmfit.models.wording import Wording, subject
from glmfit.models.working_columns import WorkingColumns
from glmfit.objectives.wrappers import Plain
from glmfit.separation.rows import Marked
from glmfit.solvers.newton import Solution

_CORRECTED = "Maximum likelihood, corrected for incidental-parameter bias (Fernández-Val and Weidner 2016)"


def absorbed_model(
    model_frame: ModelFrame,
    absorbed: tuple[tuple[str, ...], ...],
    family: Family,
    settings: FitSettings,
    corrects: bool,
    vcov: str | None,
    bread: str | None,
) -> Model:
    """The Model has no cautions yet."""
    everyone, spec = only(model_frame.chunks, "Absorbing effects"), model_frame.spec
    factors, codes = zip(*(Grouping.learn(columns, everyone.rows) for columns in absorbed))
    all_dummies = Dummies([Groups(own, len(factor)) for factor, own in zip(factors, codes)])
    names = [":".join(columns) for columns in absorbed]
    remainder = fit_remainder(family, everyone, all_dummies, settings.max_iter, settings.tol)
    joint, columns = remainder.joint, remainder.columns
    block, dummies, family, basis = joint.panel.block, joint.panel.dummies, joint.panel.family, columns.basis
    if not basis.rank:
        raise _nothing_to_estimate(spec.names[1:], names, bool(remainder.is_separated.any()))
    if corrects:
        correction.require_long_groups(block, dummies, names)
    uncorrected = _estimate_at(remainder, joint.parameters)
    corrects = corrects and joint.converged
    reported = _corrected(remainder, uncorrected) if corrects else uncorrected

    rank, nested = free_effects(dummies), levels.nested_in_clusters(block, dummies, spec.sampling)
    known = Levels(factors, reported.effects, remainder.pulls, *levels.probes(block, dummies, columns, rank))
    in_sandwich = levels.counted_by_clusters(dummies, nested) if spec.sampling.clusters else rank
    held = _constant_within_groups(spec, everyone, codes)
    spec = replace(spec, absorbed=Absorbed(absorbed, rank, in_sandwich, corrects, known, held))
    effects = dummies.dot(reported.effects)
    rows = MemorySource[Block]([replace(block, offset=effects if block.offset is None else block.offset + effects)])
    sample = replace(model_frame.sample, nobs=round(weight_of(len(block), block.frequencies)))
    model_frame = ModelFrame(spec, rows, sample)
    wording = Wording(
        title(family),
        subject(model_frame),
        ratio_name(spec, family),
        fitted_by=_CORRECTED if corrects else "Maximum likelihood",
        facts=_facts(names, dummies, remainder, everyone),
    )
    maximum = _maximum(model_frame, wording, basis, reported.likelihood, remainder, settings)
    details = Absorption(reported, uncorrected, basis, everyone, all_dummies, remainder.is_kept, nested)
    model = replace(estimate(maximum, vcov, bread), details=details)
    if counts_crossing_effects(model, details):
        covariance = covariance_with(model, details, np.zeros((len(block), 0))).mapped(basis.expand)
        model = replace(model, covariance=replace(covariance, bread=bread))
    return _with_verdict(model, details, remainder)


def _constant_within_groups(spec: Spec, block: Block, factors: Sequence[Array]) -> tuple[str, ...]:
    """The variables of interactions that do not vary within the groups of some absorbed factor."""

    def is_constant(values: Array, groups: Array) -> bool:
        one_of_each = np.empty(groups.max() + 1, values.dtype)
        one_of_each[groups] = values
        return bool((one_of_each[groups] == values).all())

    crossed = spec.columns_of(term for term in spec.terms if len(spec.columns_of([term])) > 1)
    codes = {name: as_labels(block.rows[name]).codes for name in crossed}
    return tuple(name for name in crossed if any(is_constant(codes[name], groups) for groups in factors))


def _nothing_to_estimate(columns: list[str], names: list[str], is_separated: bool) -> DataError:
    if not columns:
        return DataError("There is no predictor before the bar, so there is nothing to estimate. Add one.")
    terms, factors = listing(columns, 4, False), listing(names, 4, False)
    if is_separated:
        return DataError(
            f"With the effects of {factors}, {terms} predicts some outcomes perfectly (separation), so no estimate is "
            "finite. Merge levels, or use other predictors."
        )
    return DataError(
        f"Every term ({terms}) is absorbed by the effects of {factors}, so there is nothing to estimate. "
        "Add a predictor that varies within the groups, or absorb fewer factors."
    )


def _estimate_at(remainder: Remainder, parameters: Parameters) -> Estimate:
    columns, panel = remainder.columns, remainder.joint.panel
    has_rows = np.concatenate([factor.sizes > 0 for factor in panel.dummies.factors])
    effects = levels.with_references(panel.dummies, parameters.effects - columns.column_effects @ parameters.coef)
    likelihood = AbsorbedLikelihood.at(panel, parameters, remainder.joint.column_effects)
    return Estimate(likelihood, columns.basis.expand(parameters.coef), np.where(has_rows, effects, np.nan))


def _corrected(remainder: Remainder, maximum: Estimate) -> Estimate:
    """The coefficients less their bias, and the effects that fit best beside them."""
    joint, bias = remainder.joint, correction.bias(maximum.likelihood)
    assert joint.column_effects is not None
    coef, effects = joint.parameters.coef - bias, joint.parameters.effects + joint.column_effects @ bias
    found = best_effects(joint.panel, coef, effects)
    # The expansion behind the correction assumes that the bias is a small part of the estimate, or of its error.
    information = maximum.likelihood.point.curvature
    assert information is not None
    if (
        not found.converged
        or bias @ information @ bias > joint.parameters.coef @ information @ joint.parameters.coef + 1
    ):
        raise DataError(
            "The correction of incidental-parameter bias breaks down, as the outcomes in some groups are predicted "
            "almost perfectly. Use glmfit.conditional_logit, or pass bias_correction=False."
        )
    return _estimate_at(remainder, Parameters(coef, found.parameters.effects))


def _facts(names: list[str], dummies: Dummies, remainder: Remainder, everyone: Block) -> tuple[str, ...]:
    facts = ["Absorbed: " + ", ".join(f"{name} ({counted(used, 'level')})" for name, used in zip(names, dummies.used))]
    if (is_aside := ~remainder.is_kept & ~remainder.is_separated).any():
        counts = (int(np.count_nonzero(remainder.pulls[span])) for span in dummies.spans)
        groups = " and ".join(f"{counted(count, 'group')} of {name}" for name, count in zip(names, counts) if count)
        facts.append(f"Set aside, as their outcomes make the effect infinite: {groups} ({_rows(everyone, is_aside)})")
    if remainder.is_separated.any():
        facts.append(f"Set aside, as they are predicted perfectly: {_rows(everyone, remainder.is_separated)}")
    return tuple(facts)


def _rows(block: Block, chosen: Array) -> str:
    return counted(round(chosen.sum() if block.frequencies is None else block.frequencies[chosen].sum()), "row")


def _maximum(
    model_frame: ModelFrame,
    wording: Wording,
    basis: Basis,
    likelihood: AbsorbedLikelihood,
    remainder: Remainder,
    settings: FitSettings,
) -> Maximum:
    spec, point, family, joint = model_frame.spec, likelihood.point, likelihood.family, remainder.joint
    slopes = replace(Basis.identity(spec.width), kept=np.arange(1, spec.width))
    assert point.curvature is not None
    problem = Problem(
        kind=KIND,
        wording=wording,
        model_frame=model_frame,
        working=WorkingColumns(slopes.over(model_frame.chunks), basis, point.curvature, None, 0.0),
        likelihood=likelihood,
        predictor=AbsorbedPredictor(family),
        start=np.zeros(basis.rank),
        aliases=basis.null,
        rebuild=_no_refit,
        vcov=usual_vcov(spec, family),
    )
    solution = Solution(point, Cholesky(point.curvature), point.coef, point.value, joint.converged, joint.history)
    return Maximum(problem, settings, Plain(likelihood), solution)


def _no_refit(model_frame: ModelFrame) -> NoReturn:
    raise ValueError("A model with absorbed effects cannot be refitted to other rows or terms. Fit it anew.")


def _with_verdict(model: Model, details: Absorption, remainder: Remainder) -> Model:
    """A coefficient that only the rows set aside could determine has no estimate."""
    coefficients, basis = model.coefficients, details.basis
    is_undetermined = np.zeros(len(coefficients), bool)
    if len(basis.null) and not remainder.is_kept.all():
        always = WithinColumns.of(details.everyone, details.dummies).basis.dropped
        is_undetermined |= basis.null[~np.isin(basis.dropped, always)].any(axis=0)
    params = np.where(is_undetermined, np.nan, coefficients.params)
    model = replace(model, coefficients=replace(coefficients, params=params))
    if model.estimation.no_inference:
        reason = (
            f"the fit did not converge in {counted(len(remainder.joint.history), 'iteration')}, so these are not the "
            "final estimates and have no standard errors. Raise max_iter=; or, if some means are at the edge of "
            "their range, use the log link (logit for the binomial family)."
        )
        model = replace(model, estimation=replace(model.estimation, no_inference=reason))
    if not (remainder.is_separated.any() and is_undetermined.any()):
        return model
    labels = tuple(np.array(coefficients.index.names)[is_undetermined].tolist())
    separation = replace(
        Separation.none(len(coefficients)),
        kind="quasi-complete",
        terms=labels,
        labels=labels,
        count=int(remainder.is_separated.sum()),
        cause=f"{_rows(details.everyone, remainder.is_separated)} can be predicted perfectly with the effects",
        marked=MemorySource([Marked(details.everyone, remainder.is_separated, False)]),
    )
    return replace(model, separation=separation)

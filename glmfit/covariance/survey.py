"""Errors under a survey's design: by linearisation (Binder 1983), or from the fits to replicate weights."""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.cluster import MOST_SHARE_VALUES, share_values, with_own_directions
from glmfit.covariance.cluster_shares import cluster_shares
from glmfit.covariance.cluster_sums import ClusterScores, chunks_of
from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.sandwich import sandwich
from glmfit.design.block import Block
from glmfit.errors import listing
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.replicates import replicate_maxima
from glmfit.formula.survey_design import Linearised, Replicated, SurveyDesign, places_of

# A share of an estimate's error that is smaller than this is the rounding of sums that cancel.
_ROUNDING = 1e-7


def linearised(point: FittedPoint, kind: str) -> Covariance:
    """The sandwich of the scores' covariance under the design. For replicates, that is one Newton step for each."""
    survey = point.sampling.survey
    assert survey is not None
    return _from_scores(point, survey, _score_totals(point, survey))


def _score_totals(point: FittedPoint, survey: SurveyDesign) -> Array:
    def totals(block: Block) -> Array:
        return survey.totals(places_of(block.rows), *point.with_scores.row_scores(point.coef, block))

    return chunks_of(point).sum(totals)


def _from_scores(point: FittedPoint, survey: SurveyDesign, totals: Array) -> Covariance:
    description = f"Survey standard errors from {survey.method}"
    description += ", linearised" if isinstance(survey, Replicated) else ""
    # A stratum that was sampled whole adds no variance, which must not pass for a term that one unit has to itself.
    spread = survey.deviations(totals, corrected=False)
    found = sandwich(point, spread.T @ spread, "survey", description, survey.df, survey.most_directions)
    if isinstance(survey, Linearised) and survey.most_directions < len(point.coef):
        found = _with_own_directions(point, survey, totals, found)
    bread = (point.bread or point.information).root
    return _with_root(found, survey.deviations(totals) @ bread.T @ bread)


def _with_own_directions(point: FittedPoint, survey: Linearised, totals: Array, found: Covariance) -> Covariance:
    """So few units leave directions without variation anyway, and only their shares tell which are one unit's."""
    units, *others = chunks_of(point).collect(lambda block: survey.units[places_of(block.rows)])
    sizes = np.bincount(units, minlength=survey.width)
    if others or share_values(sizes, len(point.coef)) > MOST_SHARE_VALUES:
        return found
    clusters = ClusterScores(totals, sizes, np.zeros(len(sizes)), units)
    return with_own_directions(point, found, cluster_shares(point, clusters, np.flatnonzero(sizes)))


def _with_root(covariance: Covariance, deviations: Array) -> Covariance:
    by_unit, root = np.linalg.qr(deviations)
    return replace(covariance, root=root, by_unit=by_unit)


def from_replicates(maximum: Maximum, point: FittedPoint, survey: Replicated) -> Covariance:
    """From a fit to each replicate. If one has no finite maximum, all are linearised, which needs none."""
    totals = _score_totals(point, survey)
    found = _from_scores(point, survey, totals)
    if maximum.cone is not None:
        return found
    maxima = replicate_maxima(maximum, survey, point.coef + totals @ point.information.inverse())
    if failed := [name for name, coef in zip(survey.names, maxima) if coef is None]:
        caution = (
            f"The model has no finite maximum in {len(failed)} of {survey.width} replicates ({listing(failed, 4)}), "
            "which are separated or lack a level. So the errors come from the replicates' scores, without refitting. "
            "Those of rare levels may be too small; consider merging them."
        )
        return replace(found, caution=caution)
    found = replace(found, description=f"Survey standard errors from {survey.method}")
    return _with_root(found, survey.deviations(np.array(maxima) - point.coef))


def with_sampled_covariates(
    covariance: Covariance, survey: SurveyDesign, jacobian: Array, totals: Array
) -> tuple[Array, Covariance]:
    """The Jacobian and covariance of averages over the survey's own rows (Graubard and Korn 1999).

    `totals` says how each average changes with each unit or replicate while the coefficients are held. Those changes
    become a few further parameters, which are correlated with the coefficients.
    """
    root, by_unit = covariance.root, covariance.by_unit
    if by_unit is None or not np.isfinite(root).all():
        return jacobian, covariance
    own = survey.deviations(np.where(np.isfinite(totals), totals, 0).T)
    sizes = np.hypot(np.nan_to_num(covariance.errors(jacobian)), np.linalg.norm(own, axis=0))
    # Only as many parameters as are needed, so that averages that add up to a constant still do so.
    axes, lengths, mixes = np.linalg.svd(own / np.where(sizes > 0, sizes, 1), full_matrices=False)
    kept = lengths > _ROUNDING
    axes, further = axes[:, kept], (mixes[kept] * lengths[kept, None] * sizes).T
    shared = np.zeros((len(root), axes.shape[1]))
    shared[: by_unit.shape[1]] = by_unit.T @ axes
    apart = np.asarray(np.linalg.qr(axes - by_unit @ shared[: by_unit.shape[1]], mode="r"))
    joint = np.block([[root, shared], [np.zeros((len(apart), root.shape[1])), apart]])
    return np.hstack([jacobian, further]), replace(covariance, root=joint, null_space=None, by_unit=None)

"""A randomised arm's effect, by standardisation, with errors that survive a wrong model (Ye et al. 2023).

Arm a's mean is the average of p_a, each row's prediction had it been in that arm. Its error is that of the average of
1(arm = a) (y − p_a) / share_a + p_a.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, total, weight_of, weighted
from glmfit.covariance.choice import covariance_at
from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.jacobian import Jacobian
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.matrix import Design
from glmfit.design.source import Source, only
from glmfit.design.threads import numerical
from glmfit.errors import DataError
from glmfit.estimands.arms import Arms
from glmfit.estimands.estimates import Estimates
from glmfit.estimands.pooling import pooled
from glmfit.estimands.prediction import predicted_means
from glmfit.estimands.variables import settings, with_values
from glmfit.families import LINKS, Family, Link
from glmfit.formula.columns import as_labels
from glmfit.formula.crossing import Crossing
from glmfit.formula.spec import Spec
from glmfit.formula.survey_design import places_of
from glmfit.hypotheses.distributions import critical_value
from glmfit.inference.model import Model
from glmfit.models.glm.problem import predicts_risks
from glmfit.models.kind import Ability
from glmfit.objectives.abilities import WithRowScores
from glmfit.objectives.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class ArmMeans(WithRowScores):
    """The estimating equations of the arms' means, as moves b from their estimates, so that any sandwich serves them.

    A block's design has each row's centred influence values, and its outcome is the row's arm.
    """

    shares: Array

    def row_scores(self, coef: Array, block: Block) -> tuple[Design, Array]:
        return Design.of(block.design.panel * self.shares[:, None]), weighted(np.ones(len(block)), block.weights)

    def information_terms(self, coef: Array, block: Block) -> Iterator[tuple[Design, Array]]:
        # An arm is known from its own rows, which is what gives few treated clusters their few degrees of freedom.
        in_arm = np.arange(len(self.shares))[:, None] == block.y
        yield Design.of(in_arm * 1.0), weighted(np.ones(len(block)), block.weights)

    def kernel(self, coef: Array, curvature: bool, block: Block) -> tuple[float, Array, Any]:
        design, weights = self.row_scores(coef, block)
        score, sizes = design.tdot(weights), np.bincount(block.y, weights, len(coef))
        return float(coef @ (score - sizes * coef / 2)), score - sizes * coef, np.diag(sizes)

    def null_model(self, has_intercept: bool) -> tuple[Likelihood, Array]:
        return self, np.zeros(len(self.shares))


@dataclass(frozen=True, eq=False)
class TreatmentEffect:
    arms: Arms
    #: "risk" or "mean".
    measure: str
    #: Each arm's; and each other arm's against the reference. The ratios are logs.
    means: Estimates
    differences: Estimates
    ratios: list[Estimates]


@pooled
@numerical
def treatment_effect(model: Model, arm: Any, level: float) -> TreatmentEffect:
    task, spec, family = "treatment_effect()", model.spec, model.family
    model.require(Ability.MEANS, task)
    model.require_inference(task)
    model.require(Ability.TREATMENT_EFFECT, task)
    model.require_finite(task)
    if family is None:
        raise ValueError(f"{task} is for one event or mean, not several classes. Use marginal_effects() or a logit.")
    if spec.absorbed is not None:
        raise ValueError(f"{task} is not available with absorbed effects. Use marginal_effects() or risk_ratios().")
    if model.estimation.sampling_shift:
        raise ValueError(f"{task} averages over the rows of the fit. Call it on the fit before correct_intercept().")
    critical_value(level)
    spec.require_rowwise()
    arms = Arms.of(model, arm, "arm=")
    is_risk = predicts_risks(spec, family)
    means, covariance = _arm_means(model, family, arms, is_risk)
    names, units = [str(value) for value in arms.levels], np.eye(len(means))
    plain = Estimates({}, means, covariance.errors(units), Jacobian.of(units), covariance, level, model=model)

    def compared(term: str, link: Link) -> Estimates:
        values = link.apply(means)
        jacobian = units / link.slope(values)[:, None]
        keys = [{"term": term, "contrast": f"{name} vs {names[0]}"} for name in names[1:]]
        found = Estimates.of(keys, values[1:] - values[0], jacobian[1:] - jacobian[0], plain)
        return found if link.name == "identity" else replace(found, scale=LINKS["log"])

    measure, is_positive = "risk" if is_risk else "mean", family.mean_range[0] == 0
    link = LINKS["logit" if is_risk else "log" if is_positive else "identity"]
    values, keys = link.apply(means), [{"term": measure, "contrast": name} for name in names]
    each = replace(Estimates.of(keys, values, units / link.slope(values)[:, None], plain), scale=link, has_null=False)
    ratios = [compared(f"{measure} ratio", LINKS["log"])] if is_positive else []
    if is_risk:
        ratios.append(compared("odds ratio", LINKS["logit"]))
    return TreatmentEffect(arms, measure, each, compared(f"{measure} difference", LINKS["identity"]), ratios)


def _arm_means(model: Model, family: Family, arms: Arms, is_risk: bool) -> tuple[Array, Covariance]:
    spec, light = model.spec, model.without_rows()
    predicted = model.rows_for("treatment_effect()").kept(partial(_predicted, light, arms))

    def totals(pair: tuple[Block, Array]) -> tuple[Array, Array, Array]:
        block, codes = pair
        weights = weighted(np.ones(len(block)), block.averaging_weights)
        sizes, outcomes = (np.bincount(codes, part, len(arms.levels)) for part in (weights, weights * block.y))
        return block.design.tdot(weights), sizes, outcomes

    sums, sizes, outcomes = predicted.sum(totals)
    edges = (0, 1) if is_risk else family.mean_range
    for value, observed in zip(arms.levels, outcomes / sizes):
        if observed in edges:
            raise DataError(
                f"Every outcome with {arms.name} = {value} is {observed:g}, so that arm shows no variation to take an "
                "error from. Use ratios(), which has Firth's profile interval, or an exact test."
            )
    if not np.isfinite(sums).all():
        raise DataError(
            f"The model cannot predict every row in every arm of {arms.name}, as a combination of levels has no rows. "
            "Merge levels, or drop the interaction."
        )
    size = sizes.sum()
    by_trials = spec.outcome.kind == "counts" and not family.estimates_dispersion and not model.covariance.is_robust
    blocks = predicted.kept(partial(_influence, sizes / size, by_trials))
    # Under a canonical link the influence values average to the means. Under another they are centred on their own.
    centre = blocks.sum(lambda block: total(block.design.panel, block.weights)) / size
    blocks = blocks.kept(lambda block: replace(block, design=Design.of(block.design.panel - centre[:, None])))
    nobs = round(blocks.sum(lambda block: weight_of(len(block), block.frequencies)))
    equations, information = ArmMeans(blocks, size, 0.0, sizes / size), Cholesky(np.diag(sizes))
    point = FittedPoint(equations, np.zeros(len(sizes)), information, spec.sampling, nobs)
    found = covariance_at(point, model.covariance.kind if spec.sampling.clusters or spec.survey else "sampling")
    if _lies_in_one_cluster(blocks, spec, len(sizes)):
        raise DataError(
            f"An arm of {arms.name} lies within one cluster, so its effect cannot be told from that cluster's. "
            "A trial needs two or more clusters in each arm."
        )
    return sums / size, found


def _lies_in_one_cluster(blocks: Source[Block], spec: Spec, count: int) -> bool:
    if spec.survey is not None:
        block = only(blocks, "survey=")
        return any(spec.survey.is_one_unit(places_of(block.rows)[block.y == arm]) for arm in range(count))

    def some_clusters(way: Sequence[str], block: Block) -> list[list[Any]]:
        crossing = Crossing.of(block.rows, way)
        labels, codes = crossing.labels(), crossing.groups.codes
        return [list(labels[pd.unique(codes[block.y == arm])[:2]]) for arm in range(count)]

    by_way = (zip(*blocks.collect(partial(some_clusters, way))) for way in spec.sampling.clusters)
    return any(len(set().union(*parts)) < 2 for by_arm in by_way for parts in by_arm)


def _predicted(model: Model, arms: Arms, block: Block) -> tuple[Block, Array]:
    """The block with each row's prediction in each arm as its design, and each row's own arm."""
    spec, means = model.spec, []
    for value in arms.levels:
        changed = with_values(spec, settings(spec, [{arms.name: value}]), block)
        means.append(predicted_means(model, changed, True)[0])
    return replace(block, design=Design.of(np.array(means))), as_labels(block.rows[arms.name]).codes_in(arms.levels)


def _influence(shares: Array, by_trials: bool, pair: tuple[Block, Array]) -> Block:
    block, codes = pair
    weights = weighted(np.ones(len(block)), block.averaging_weights)
    if by_trials:
        # Each row becomes its events and its other trials, as those are the independent units.
        parts, twice = np.concatenate([block.y, 1 - block.y]), np.tile(np.arange(len(block)), 2)
        rows, events = twice[parts > 0], (np.arange(len(twice)) < len(block))[parts > 0]
        weights, codes = weights[rows] * parts[parts > 0], codes[rows]
        block = replace(block.take(rows), y=events * 1.0, frequencies=weights)
    means = block.design.panel
    in_arm = np.arange(len(shares))[:, None] == codes
    values = means + in_arm * (block.y - means) / shares[:, None]
    return replace(block, design=Design.of(values), y=codes.astype(np.intp), weights=weights)


def number_needed_to_treat(differences: pd.DataFrame) -> pd.DataFrame:
    """1 / |difference|. Where the interval passes through infinity, its upper limit is negative (Altman 1998)."""
    signs = np.where(differences["estimate"] < 0, -1, 1)
    near, far = np.sort(differences[["conf_low", "conf_high"]].to_numpy() * signs[:, None], axis=1).T
    with np.errstate(divide="ignore"):
        limits = {"estimate": 1 / differences["estimate"].abs(), "conf_low": 1 / far, "conf_high": 1 / near}
    return differences.assign(term="NNT", std_error=np.nan, statistic=np.nan, **limits)

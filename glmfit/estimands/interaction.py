"""The interaction of two exposures, on the additive and the multiplicative scale (Knol and VanderWeele 2012)."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.threads import numerical
from glmfit.estimands.arms import Arms, require_one_outcome
from glmfit.estimands.coefficients import combinations, nonzero_weights
from glmfit.estimands.estimates import Estimates
from glmfit.estimands.interval_method import IntervalMethod
from glmfit.estimands.pooling import pooled
from glmfit.estimands.reference_grid import design_row, states_at
from glmfit.estimands.variables import crossed_with
from glmfit.families import LINKS
from glmfit.formula.quoting import quote
from glmfit.inference.model import Model


@dataclass(frozen=True, eq=False)
class Interaction:
    first: Arms
    second: Arms
    #: For each pair of levels but the references: the log ratios against the one common reference, within the
    #: second's strata, and within the first's.
    joint: Estimates
    first_within: Estimates
    second_within: Estimates
    #: RERI and AP by the delta method (Hosmer and Lemeshow 1992), and the log of the ratio of ratios.
    additive: Estimates
    multiplicative: Estimates


@pooled
@numerical
def interaction(model: Model, a: Any, b: Any, level: float, method: IntervalMethod) -> Interaction:
    task, spec = "interaction()", model.spec
    model.require_inference(task)
    model.require_finite(task)
    require_one_outcome(model, task)
    first, second = Arms.of(model, a, "a="), Arms.of(model, b, "b=")
    for one, other in ((first, second), (second, first)):
        if other.name not in (crossed := crossed_with(spec, one.name)):
            raise ValueError(f"The formula has no interaction of {a} with {b}. Refit with '{quote(a)} * {quote(b)}'.")
        if third := [name for name in crossed if name != other.name]:
            raise ValueError(
                f"{one.name} interacts with {third[0]} too, so its ratios depend on that. Remove that interaction, or "
                f"fit each level of {third[0]} apart."
            )
    terms = spec.terms_with([first.factor, second.factor])
    rows = {(u, v): design_row(spec, terms, states_at(spec, {a: u, b: v})) for u in first.levels for v in second.levels}
    (u0, *us), (v0, *vs), columns = first.levels, second.levels, model.coefficients.index.columns

    def estimated(term: str, differences: Mapping[str, Array]) -> Estimates:
        by_position = [np.where(columns >= 0, row[columns], 0) for row in differences.values()]
        sums = [nonzero_weights(row) for row in by_position]
        keys = {"term": [term] * len(sums), "contrast": list(differences)}
        return replace(combinations(model, keys, sums, level, method, are_cells=True), scale=LINKS["log"])

    others, pairs = list(rows)[1:], list(itertools.product(us, vs))
    joint = estimated("joint", {f"{a} = {u}, {b} = {v}": rows[u, v] - rows[u0, v0] for u, v in others})
    ratios = joint.as_reported()
    gradients, keys, values, jacobians = ratios.jacobian.matrix(), [], [], []
    for u, v in pairs:
        both, alone = others.index((u, v)), [others.index((u, v0)), others.index((u0, v))]
        if np.isnan(ratios.errors[[both, *alone]]).any():
            gradients[both] = np.nan
        excess = ratios.values[both] - ratios.values[alone].sum() + 1
        gradient, share = gradients[both] - gradients[alone].sum(axis=0), excess / ratios.values[both]
        keys += [{"term": term, "contrast": f"{a} = {u}, {b} = {v}"} for term in ("RERI", "AP")]
        values += [excess, share]
        jacobians += [gradient, (gradient - share * gradients[both]) / ratios.values[both]]
    return Interaction(
        first,
        second,
        joint,
        estimated(a, {f"{u} vs {u0}, at {b} = {v}": rows[u, v] - rows[u0, v] for u in us for v in second.levels}),
        estimated(b, {f"{v} vs {v0}, at {a} = {u}": rows[u, v] - rows[u, v0] for v in vs for u in first.levels}),
        Estimates.of(keys, np.array(values), np.array(jacobians), joint),
        estimated(
            "multiplicative",
            {f"{a} = {u}, {b} = {v}": rows[u, v] - rows[u, v0] - rows[u0, v] + rows[u0, v0] for u, v in pairs},
        ),
    )

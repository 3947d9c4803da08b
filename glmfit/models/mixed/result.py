"""MixedResult: what a mixed model has beyond its fixed effects."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.groups import is_nested
from glmfit.formula.grouping import GROUPING, Grouping
from glmfit.formula.random import effect_slices
from glmfit.formula.spec import Spec
from glmfit.models.mixed.batched import (
    loaded,
    sandwiched,
)
from glmfit.models.mixed.likelihood import MixedLikelihood
from glmfit.schema import COUNT, FINITE, NUMBER, TEXT, Nullable, check, require

# A direction in which a level's rows would move its mode by less than this share has a variance of 0.
_NO_SHRINKAGE = 1e-6


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """One random term's effects in each of its groups: (width, groups)."""

    grouping: Grouping
    modes: Array
    #: The standard deviations about the modes, given the outcomes and the estimates.
    spreads: Array


@dataclass(frozen=True, eq=False)
class MixedResult:
    #: A root of the covariance of all the effects, in formula order: (m, m).
    loadings: Array
    #: How it changes along each row of the coefficients' `Covariance.root`: (rows, m, m).
    root: Array
    #: Of the quadrature, for each effect.
    points: int
    #: For each random term: its number of groups, and the terms whose groups hold its own whole.
    counts: list[int]
    within: list[list[int]]
    #: For each random term. None in a model that was saved without its groups.
    predicted: list[GroupEffects] | None
    #: Profile limits that have been found, by the quantity's name and the level.
    limits: dict[tuple[str, float], list[float]] = field(default_factory=dict)

    @property
    def covariance(self) -> Array:
        return self.loadings @ self.loadings.T

    def saved(self) -> dict[str, Any]:
        fields = {
            "loadings": self.loadings.tolist(),
            "root": self.root.tolist(),
            "points": self.points,
            "counts": self.counts,
            "within": self.within,
            "limits": [[name, level, limits] for (name, level), limits in sorted(self.limits.items())],
        }
        if self.predicted is None:
            return fields | {"groups": None}
        groups = [
            {"levels": own.grouping.saved(), "modes": own.modes.tolist(), "spreads": own.spreads.tolist()}
            for own in self.predicted
        ]
        return fields | {"groups": groups}


def mixed_result(
    spec: Spec, groupings: Sequence[Grouping], likelihood: MixedLikelihood, coef: Array, root: Array
) -> MixedResult:
    """`root` is that of the covariance of b."""
    loadings, slices, terms = likelihood.loadings, effect_slices(spec.random), likelihood.structure.terms
    modes = likelihood.exact_modes(coef)
    back, values = np.argsort(loadings.order), coef[-loadings.size :]
    lower = loadings.lower(values)
    information = np.abs(modes.information.sum(axis=-1).diagonal() @ loadings.placing)
    for own, levels in zip(slices, terms):
        lower[own, own] = _on_boundary(lower[own, own], information[own].max() / levels.count)
    reported = loadings.scaling @ lower
    effects = loaded(reported, (modes.u + modes.step)[back])
    variances = np.einsum("iin->in", sandwiched(reported[:, loadings.order], modes.precision.factor.inverse()))
    predicted = []
    for own, grouping, levels in zip(slices, groupings, terms):
        cell = levels.examples
        predicted.append(
            GroupEffects(grouping, effects[own].take(cell, 1), np.sqrt(np.abs(variances[own].take(cell, 1))))
        )
    return MixedResult(
        reported,
        loadings.reported(root[:, -loadings.size :]),
        likelihood.points,
        [levels.count for levels in terms],
        [[j for j, outer in enumerate(terms) if outer is inner or is_nested(inner, outer)] for inner in terms],
        predicted,
    )


def _on_boundary(lower: Array, information: float) -> Array:
    """A term's L with what is 0 but for the tolerance of the fit set to 0: whole effects, and then combinations."""
    least = np.sqrt(_NO_SHRINKAGE / max(information, 1))
    lower = lower * (np.linalg.norm(lower, axis=1) > least)[:, None]
    if len(lower) == 1 or not np.tril(lower, -1).any():
        return lower
    left, sizes, right = np.linalg.svd(lower)
    return lower if sizes[-1] > least else (left * sizes * (sizes > least)) @ right * lower.any(axis=1)[:, None]


_GROUPS = {"levels": GROUPING, "modes": [[FINITE]], "spreads": [[FINITE]]}
_SHAPE = {
    "loadings": [[FINITE]],
    "root": [[[NUMBER]]],
    "points": COUNT,
    "counts": [COUNT],
    "within": [[COUNT]],
    "limits": [(TEXT, FINITE, (NUMBER, NUMBER))],
    "groups": Nullable([_GROUPS]),
}


def read_result(fields: Any, spec: Spec, _: int) -> MixedResult:
    check(fields, _SHAPE, "model.details")
    terms, size = spec.random, sum(term.width for term in spec.random)
    is_sound = len(fields["counts"]) == len(fields["within"]) == len(terms) > 0
    require(is_sound and all(j < len(terms) for own in fields["within"] for j in own), "the random terms are wrong")
    predicted = None
    if fields["groups"] is not None:
        predicted = []
        for term, saved in zip(terms, fields["groups"], strict=True):
            grouping = Grouping.read(term.group, saved["levels"])
            arrays = (np.array(saved[name], float).reshape(term.width, len(grouping)) for name in ("modes", "spreads"))
            predicted.append(GroupEffects(grouping, *arrays))
    return MixedResult(
        np.array(fields["loadings"], float).reshape(size, size),
        np.array(fields["root"], float).reshape(len(fields["root"]), size, size),
        fields["points"],
        fields["counts"],
        fields["within"],
        predicted,
        {(name, level): limits for name, level, limits in fields["limits"]},
    )

"""Absorbed: the factors after a formula's bar, and how their effects reach any rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.errors import DataError
from glmfit.formula.columns import Numbers
from glmfit.formula.grouping import Grouping
from glmfit.formula.rows import Rows

#: The column of a placed block's rows that holds the sum of their effects.
EFFECTS = "absorbed effects="
#: A probe's entries are about 1, and come from a solve. A smaller sum of them than this is its error.
UNMOVED = 1e-6


@dataclass(frozen=True, eq=False)
class Levels:
    """Arrays run over the levels of all the factors, one factor after another."""

    factors: tuple[Grouping, ...]
    #: NaN for a level that has no row left in the fit.
    effects: Array
    #: ± for a level whose effect is ±∞, and otherwise 0. Where two such levels meet, the larger number prevails.
    pulls: Array
    #: A change of the effects and of the design's coefficients that moves no row of the fit. The fit does not
    #: determine whatever it does move.
    probe: Array
    design_probe: Array

    @cached_property
    def starts(self) -> Array:
        return np.cumsum([0, *map(len, self.factors)])

    def reported(self) -> Array:
        return np.where(self.pulls == 0, self.effects, np.copysign(np.inf, self.pulls))

    def of_rows(self, block: Block) -> tuple[list[Array], Array]:
        """Each row's level of each factor; and the sum of their effects, or NaN where the fit does not determine it."""
        codes = [factor.codes(block.rows) for factor in self.factors]
        is_unseen = np.any([own < 0 for own in codes], axis=0)
        places = [start + np.maximum(own, 0) for start, own in zip(self.starts, codes)]
        effects = np.sum([self.effects[at] for at in places], axis=0)
        moved = np.sum([self.probe[at] for at in places], axis=0) + block.design.dot(self.design_probe)
        effects[np.abs(moved) > UNMOVED * (1 + abs(block.design).dot(np.abs(self.design_probe)))] = np.nan
        pulls = np.array([self.pulls[at] for at in places])
        lead = pulls.max(axis=0).clip(min=0) + pulls.min(axis=0).clip(max=0)
        effects[lead != 0] = np.copysign(np.inf, lead[lead != 0])
        effects[is_unseen] = np.nan
        return places, effects


@dataclass(frozen=True, eq=False)
class Absorbed:
    #: The columns of each factor.
    factors: tuple[tuple[str, ...], ...]
    #: How many effects are free, and how many of them the small-sample factor of a sandwich counts.
    rank: int
    counted: int
    #: Whether the coefficients are corrected for incidental-parameter bias.
    is_corrected: bool
    #: None in a model that was saved without its groups.
    levels: Levels | None
    #: The variables of interactions that are constant within some factor's groups. The effects hold their main effects.
    held: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor))

    @property
    def names(self) -> list[str]:
        return [":".join(factor) for factor in self.factors]

    def known_levels(self) -> Levels:
        if self.levels is None:
            raise DataError(
                "This needs the absorbed effects, and the model was saved without them. "
                "Save it with save(path, groups=True), or refit."
            )
        return self.levels

    def placed(self, block: Block) -> Block:
        """The block with its rows' effects in its offset."""
        return with_effects(block, *self.known_levels().of_rows(block))

    def places(self, block: Block) -> list[Array]:
        """The level of each factor in each row of a placed block."""
        return [block.rows[_place_column(k)].values for k in range(len(self.factors))]

    def level_sums(self, values: Array, block: Block) -> Array:
        width = len(self.known_levels().effects)
        return np.sum([np.bincount(at, values, width) for at in self.places(block)], axis=0)


def _place_column(k: int) -> str:
    return f"absorbed level {k}="


def with_effects(block: Block, places: Sequence[Array], effects: Array) -> Block:
    added = {_place_column(k): Numbers(at, True, True) for k, at in enumerate(places)} | {EFFECTS: Numbers(effects)}
    rows = Rows({name: block.rows[name] for name in block.rows.columns} | added, block.rows.index)
    return replace(block, rows=rows, offset=effects if block.offset is None else block.offset + effects)

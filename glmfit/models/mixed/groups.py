"""From the rows of a fit to the Structure of its random effects, or a refusal if they cannot be estimated."""

import math
from dataclasses import dataclass

import numpy as np

from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.groups import Groups, is_nested, outer_levels
from glmfit.design.matrix import select
from glmfit.design.source import MemorySource
from glmfit.errors import DataError, listing
from glmfit.formula.grouping import Grouping
from glmfit.formula.random import RandomTerm, effect_slices
from glmfit.formula.spec import Spec
from glmfit.models.mixed.batched import (
    group_sums,
)
from glmfit.models.mixed.cells import Cells
from glmfit.models.mixed.elimination import Effects, combinations
from glmfit.models.mixed.loadings import Loadings, standardised
from glmfit.models.mixed.structure import Structure

#: Crossed factors other than the largest leave one dense matrix of their effects. At this size it takes 800 MB.
MOST_CROSSED = 10_000
#: For one group of one term. With correlations, these have 210 variance parameters.
MOST_EFFECTS = 20
# Values of about 1 that are reproduced this closely lie in the span, but for the rounding of the normal equations.
_SPANNED = 1e-6
# Each piece has about this many rows, which suit the cache.
_PIECE_ROWS = 25_000
# Variance parameters are confounded if their patterns of covariance, scaled to length 1, have an eigenvalue below this.
_CONFOUNDED = 1e-11


@dataclass(frozen=True, eq=False)
class Grouped:
    structure: Structure
    loadings: Loadings
    #: The rows of each of the structure's pieces, in the design's own columns.
    blocks: list[Block]
    #: The levels of each random term.
    groupings: list[Grouping]


def grouped(spec: Spec, block: Block) -> Grouped:
    terms, slices = spec.random, effect_slices(spec.random)
    learned = {group: Grouping.learn(group, block.rows) for group in {term.group for term in terms}}
    groupings = [learned[term.group][0] for term in terms]
    by_row = [Groups(learned[term.group][1], len(grouping)) for term, grouping in zip(terms, groupings)]
    for term, groups in zip(terms, by_row):
        _require_informative(spec, term, groups, block)
    # Terms that make the same groups are one factor, whatever their columns are called.
    members: dict[int, list[int]] = {}
    for k in sorted(range(len(terms)), key=lambda k: -by_row[k].count * terms[k].width):
        same = (j for j in members if by_row[j].count == by_row[k].count and is_nested(by_row[j], by_row[k]))
        members.setdefault(next(same, k), []).append(k)
    leaders = sorted(members, key=lambda k: -by_row[k].count)
    order = np.concatenate([np.arange(slices[k].start, slices[k].stop) for j in leaders for k in members[j]])
    loadings, columns = standardised(spec, block, order)

    cells = combinations([by_row[j] for j in leaders])
    if cells.count > max(by_row[leaders[0]].count, len(block) / 2):
        # Crossed factors leave few rows to merge, so each row may as well be a cell.
        cells = Groups(np.arange(len(block)), len(block))
    if not cells.is_sorted:
        block, columns = block.take(cells.order), [select(z, cells.order) for z in columns]
    whole = Cells(cells.sizes, block.y, block.weights, tuple(columns), slice(None), slice(None))
    piece_count = max(round(len(block) / _PIECE_ROWS), 1)
    pieces = tuple(whole.parts(math.ceil(len(block) / piece_count)))
    levels = [outer_levels(cells, groups) for groups in by_row]
    factors = tuple(Effects(levels[j], sum(terms[k].width for k in members[j])) for j in leaders)
    structure = Structure(pieces, factors, tuple(levels))
    _require_within_limit(structure, [terms[j].name for j in leaders])
    for j in leaders:
        _require_identifiable(whole, levels[j], loadings, [(terms[k], slices[k]) for k in members[j]])
    return Grouped(structure, loadings, [block.take(piece.rows) for piece in pieces], groupings)


def _require_informative(spec: Spec, term: RandomTerm, groups: Groups, block: Block) -> None:
    if groups.count == 1:
        raise DataError(
            f"{term.name} has one level in the rows used, so there is no variation between its groups to estimate. "
            "Remove that random term."
        )
    if term.width > MOST_EFFECTS or (term.is_correlated and term.width > groups.count):
        raise DataError(
            f"Each of the {groups.count:,} groups of {term.name} would have {term.width:,} random effects. There can "
            f"be {MOST_EFFECTS}, and no more than there are groups if they are correlated. The slopes go before the "
            "bar and the groups after it; for an effect of each level in each group, write (1 | group:factor)."
        )
    if not term.terms[0].factors and groups.count <= spec.width and _is_spanned(block, groups):
        raise DataError(
            f"The fixed terms already give each level of {term.name} its own intercept, so a random one has nothing "
            "left to explain. Keep one or the other."
        )
    if spec.outcome.kind == "number" and "trials" not in spec.roles:
        return
    is_class = spec.outcome.kind == "classes"
    sample = block.y.take(groups.examples)
    if (sample.take(groups.codes) != block.y).any() or not (is_class or np.isin(sample, (0, 1)).all()):
        return
    if groups.count == len(block) and (block.weights is None or (block.weights <= 1).all()):
        raise DataError(
            f"Each level of {term.name} has one row, and one {'class' if is_class else 'binary outcome'} cannot show "
            "how much groups differ. Remove that random term, or name the column that rows share."
        )
    raise DataError(
        f"{spec.outcome.name} never varies within a level of {term.name}, so the variance between them is infinite. "
        f"Analyse one row for each level, or leave out the random term and pass cluster={term.name!r}."
    )


def _is_spanned(block: Block, groups: Groups) -> bool:
    """Whether the design's columns can give each group any value. One random choice of values shows it."""
    values = np.random.default_rng(0).normal(size=groups.count)[groups.codes]
    gram = MemorySource(block.pieces()).sum(lambda piece: piece.design.gram(None))
    fitted = block.design.dot(Cholesky(gram).solve(block.design.tdot(values)))
    return bool(np.abs(values - fitted).max() < _SPANNED)


def _require_within_limit(structure: Structure, names: list[str]) -> None:
    if (size := structure.plan.dense_size) > MOST_CROSSED:
        raise DataError(
            f"The random effects of {listing(names, 4, False)} are crossed, and beside the largest factor there are "
            f"{size:,} of them. The limit is {MOST_CROSSED:,}. If one factor lies within another, write (1 | a/b); "
            "otherwise merge levels, or absorb the factors, as in 'y ~ x | a + b'."
        )


def _require_identifiable(
    cells: Cells, levels: Groups, loadings: Loadings, terms: list[tuple[RandomTerm, slice]]
) -> None:
    """Each variance and covariance gives the rows a pattern of covariance. They must be linearly independent."""
    pairs = [(own.start + i, own.start + j) for _, own in terms for i, j in np.argwhere(loadings.is_free[own, own])]
    if len(pairs) == 1:
        return
    products = group_sums(levels, cells.products(np.ones(len(cells.y))))
    units = loadings.placing.T
    patterns = np.array([np.outer(units[i], units[j]) + np.outer(units[j], units[i]) for i, j in pairs])
    moved = np.einsum("aij,jkn->aikn", patterns, products)
    gram = np.einsum("aikn,bkin->ab", moved, moved)
    sizes = np.sqrt(gram.diagonal())
    if not sizes.all() or np.linalg.eigvalsh(gram / sizes / sizes[:, None])[0] < _CONFOUNDED:
        names = list(dict.fromkeys(term.name for term, _ in terms))
        if len(names) > 1:
            cause = "they make the same groups. Remove one of them"
        elif len(terms) > 1:
            cause = "its terms share one. A term has an intercept unless it begins with 0, as in (0 + x | group)"
        else:
            cause = "a slope's variable is constant within each group. Move it out of the random term"
        raise DataError(f"The random effects of {listing(names, 4, False)} cannot be told apart, as {cause}.")

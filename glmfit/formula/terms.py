"""Terms and their columns. patsy decides which factors need all their levels; the columns are in R's order."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from patsy import Term as PatsyTerm
from patsy.redundancy import pick_contrasts_for_term

from glmfit.errors import FormulaError
from glmfit.formula.contrasts import Contrast, learn_contrast
from glmfit.formula.factor import Factor, too_many_columns

#: Some of a term's factors, by their position in the Spec, each with its contrast, or None for numbers.
Part = tuple[tuple[int, Contrast | None], ...]

# Choosing the codings looks at every subset of a term's factors.
_MOST_CROSSED = 10
# A design that is too wide is blamed on its widest term, if that has this share of the columns.
_SHARE_TO_BLAME = 0.1


@dataclass(frozen=True, eq=False)
class Term:
    name: str
    factors: tuple[int, ...]
    parts: tuple[Part, ...]
    start: int
    stop: int

    @property
    def columns(self) -> range:
        return range(self.start, self.stop)


def term_name(member: Sequence[int], factors: Sequence[Factor]) -> str:
    return ":".join(factors[i].name for i in member) or "Intercept"


def widths(part: Part, factors: Sequence[Factor]) -> list[int]:
    return [factors[i].width if contrast is None else len(contrast.suffixes) for i, contrast in part]


@lru_cache(maxsize=256)
def _codings(factors: tuple[int, ...], spanned: frozenset[tuple[int, ...]]) -> list[dict[int, bool]]:
    """The parts of a term, each as which of its categorical factors need all their levels.

    `spanned` has what earlier terms share with this one.
    """
    used: set[Any] = set()
    for shared in spanned:
        pick_contrasts_for_term(PatsyTerm(shared), (), used)
    return pick_contrasts_for_term(PatsyTerm(factors), (), used)


def learn_terms(
    members: Sequence[tuple[int, ...]], factors: Sequence[Factor], asked: Sequence[Any], most_columns: int
) -> tuple[Term, ...]:
    """Code each term, given as its factors' positions. The empty one is the intercept."""
    numeric = {i for i, factor in enumerate(factors) if factor.levels is None}
    # Terms with the same numeric factors share what they span.
    spanned: dict[frozenset[int], list[tuple[int, ...]]] = {}
    contrasts: dict[tuple[int, bool], Contrast] = {}

    def contrast(i: int, full_rank: bool) -> Contrast:
        if (i, full_rank) not in contrasts:
            contrasts[i, full_rank] = learn_contrast(factors[i], asked[i], full_rank)
        return contrasts[i, full_rank]

    terms: list[Term] = []
    for member in sorted(members, key=len):
        name = term_name(member, factors)
        start = terms[-1].stop if terms else 0
        if len(member) == 1 and member[0] in numeric and frozenset(member) not in spanned:
            # The commonest term has no coding to choose.
            spanned[frozenset(member)] = [()]
            terms.append(Term(name, member, (((member[0], None),),), start, start + factors[member[0]].width))
            continue
        if len(set(member) - numeric) > _MOST_CROSSED:
            raise FormulaError(f"The term {name} crosses more than {_MOST_CROSSED} factors. Use fewer.")
        earlier = spanned.setdefault(frozenset(numeric.intersection(member)), [])
        coded = tuple(i for i in member if i not in numeric)
        codings = _codings(coded, frozenset(tuple(i for i in coded if i in other) for other in earlier))
        earlier.append(coded)
        parts = tuple(
            tuple((i, None if i in numeric else contrast(i, coding[i])) for i in member if i in numeric or i in coding)
            for coding in codings
        )
        terms.append(Term(name, member, parts, start, start + sum(math.prod(widths(p, factors)) for p in parts)))
    if terms and terms[-1].stop > most_columns:
        widest = max(terms, key=lambda term: len(term.columns))
        if len(widest.columns) > _SHARE_TO_BLAME * terms[-1].stop:
            raise too_many_columns(widest.name, len(widest.columns), most_columns)
        raise too_many_columns(f"{terms[-1].name}, with those before it,", terms[-1].stop, most_columns)
    return tuple(terms)


def cells(term: Term, factors: Sequence[Factor]) -> list[list[tuple[int, Contrast | None, int]]]:
    """For each of the term's columns, its (factor, contrast, that factor's column). The first factor runs fastest."""
    return [
        [(i, contrast, k) for (i, contrast), k in zip(part, reversed(choice))]
        for part in term.parts
        for choice in itertools.product(*map(range, reversed(widths(part, factors))))
    ]


def column_names(term: Term, factors: Sequence[Factor]) -> list[str]:
    """patsy's names."""
    names = []
    for part in term.parts:
        pieces = []
        for i, contrast in part:
            name, width = factors[i].name, factors[i].width
            if contrast:
                pieces.append([name + suffix for suffix in contrast.suffixes])
            else:
                pieces.append([f"{name}[{k}]" for k in range(width)] if width > 1 else [name])
        names += [":".join(reversed(choice)) or "Intercept" for choice in itertools.product(*reversed(pieces))]
    return names


def column_labels(term: Term, factors: Sequence[Factor]) -> list[str]:
    """Names for a reader: "race: white vs black", "smoke: yes × age"."""
    indicated = {id(c): c.levels_of_columns for part in term.parts for _, c in part if c and c.matrix is None}

    def label(factor: Factor, contrast: Contrast | None, k: int) -> str:
        if contrast is None or factor.levels is None:
            return factor.label if factor.width == 1 else f"{factor.label} [{k}]"
        if contrast.matrix is not None:
            return f"{factor.label} {contrast.suffixes[k]}"
        level = factor.levels[indicated[id(contrast)][k]]
        if level is True and contrast.reference is not None:
            return factor.label
        if contrast.reference is None or len(term.factors) > 1:
            return f"{factor.label}: {level}"
        return f"{factor.label}: {level} vs {factor.levels[contrast.reference]}"

    return [" × ".join(label(factors[i], c, k) for i, c, k in cell) or "Intercept" for cell in cells(term, factors)]


def patsy_order(members: Sequence[tuple[int, ...]], terms: Sequence[Term], factors: Sequence[Factor]) -> list[int]:
    """The columns as patsy lists them: terms without numbers first, then grouped by their numeric factors."""

    def numbers(member: tuple[int, ...]) -> frozenset[int]:
        return frozenset(i for i in member if factors[i].levels is None)

    groups = {group: rank for rank, group in enumerate(dict.fromkeys([frozenset(), *map(numbers, members)]))}
    return [j for term in sorted(terms, key=lambda term: groups[numbers(term.factors)]) for j in term.columns]

"""The bars of a formula: `y ~ x | firm + year` absorbs factors, and `(1 + x | site)` is a random effect."""

import re
from functools import lru_cache
from typing import NamedTuple

from glmfit.errors import FormulaError
from glmfit.formula.quoting import bare_name, hide_names, is_bracketed, quote, restore_names, split_outside

_NOT_ABSORBED = (
    "Cannot absorb {!r}. After the bar come names of columns, joined by +, with a:b for a crossing, as in "
    "'y ~ x | firm + region:year'. Compute any other grouping as a column first, and put offsets before the bar."
)
_NOT_A_GROUP = (
    "Cannot group random effects by {!r}. After the bar comes a column's name, a:b for a crossing, or a/b for b "
    "within a. For several groupings write (1 | a) + (1 | b), and compute any other as a column first."
)


class Bar(NamedTuple):
    """One random term as it is written, such as (1 + time | patient)."""

    effects: str
    #: The columns whose combinations are the groups.
    group: tuple[str, ...]
    is_correlated: bool


def has_bar(formula: str) -> bool:
    return "|" in formula and any("~" in part for part in split_outside(hide_names(formula)[0], "|")[:-1])


@lru_cache(maxsize=256)
def split_at_bar(formula: str) -> tuple[str, tuple[tuple[str, ...], ...]]:
    """The formula before any bar, and the columns of each factor after it."""
    if not has_bar(formula):
        return formula, ()
    code, hidden = hide_names(formula)
    before, after, *others = split_outside(code, "|")
    if others:
        raise FormulaError(
            f"{formula!r} has several bars. Use one, and join the factors with +: 'y ~ x | firm + year'."
        )
    if len(summands := split_outside(before, "+")) > 1 and summands[-1] == "1":
        group = restore_names(after, hidden)
        raise FormulaError(
            f"'+ 1 | {group}' is ambiguous. For a random intercept write + (1 | {group}), and to absorb it leave out "
            "the '+ 1'."
        )
    factors: dict[frozenset[str], tuple[str, ...]] = {}
    for term in split_outside(after, "+"):
        columns = _crossing(term, hidden, _NOT_ABSORBED)
        factors.setdefault(frozenset(columns), columns)
    return restore_names(before, hidden), tuple(factors.values())


def with_terms(formula: str, terms: str) -> str:
    """The formula with further terms, which go before any bar."""
    before, factors = split_at_bar(formula)
    after = " + ".join(":".join(map(quote, columns)) for columns in factors)
    return f"{before} + {terms} | {after}" if factors else f"{before} + {terms}"


@lru_cache(maxsize=256)
def split_random(formula: str) -> tuple[str, tuple[Bar, ...]]:
    """The formula without its random terms, and those terms. (1 | a/b) is two."""
    code, hidden = hide_names(formula)
    if "|" not in code or len(sides := split_outside(code, "~")) != 2:
        return formula, ()
    fixed, bars = [], []
    for summand in split_outside(sides[1], "+"):
        first, *subtracted = split_outside(summand, "-")
        if is_bracketed(first) and len(parts := split_outside(first[1:-1], "|")) > 1:
            bars += _bars(parts, hidden, restore_names(first, hidden))
            summand = " - ".join(["", *subtracted])
        fixed.append(summand)
    right = "".join(part if part.startswith(" - ") else f" + {part}" for part in fixed if part)
    right = right[3:] if right.startswith(" + ") else f"1{right}"
    return (restore_names(f"{sides[0]} ~ {right}", hidden), tuple(bars)) if bars else (formula, ())


def _bars(parts: list[str], hidden: list[str], written: str) -> list[Bar]:
    effects, *between, group = parts
    if between not in ([], [""]) or not effects:
        raise FormulaError(f"Cannot read the random term {written}. Write it like (1 | site) or (1 + time | patient).")
    nested = split_outside(group, "/")
    crossings = (_crossing(":".join(nested[: k + 1]), hidden, _NOT_A_GROUP) for k in range(len(nested)))
    return [Bar(restore_names(effects, hidden), columns, not between) for columns in crossings]


def _crossing(code: str, hidden: list[str], refusal: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_column(restore_names(part, hidden), refusal) for part in split_outside(code, ":")))


def _column(code: str, refusal: str) -> str:
    inner = match[1].strip() if (match := re.fullmatch(r"C\((.+)\)", code)) else code
    if (name := bare_name(inner)) is not None:
        return name
    if re.fullmatch(r"[\w.]+", inner) and inner not in (".", "0", "1"):
        return inner
    raise FormulaError(refusal.format(code))

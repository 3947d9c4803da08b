"""The bar of `y ~ x | firm + year`, and the factors after it."""

import re
from functools import lru_cache

from glmfit.errors import FormulaError
from glmfit.formula.quoting import bare_name, hide_names, quote, restore_names

# A string, a bracket, or one of the signs that divide a formula.
_SIGNS = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[()\[\]{}|+:]""")


def _split(code: str, sign: str) -> list[str]:
    """At each sign that is outside brackets and strings."""
    parts, start, depth = [], 0, 0
    for match in _SIGNS.finditer(code):
        depth += (match[0] in ("(", "[", "{")) - (match[0] in (")", "]", "}"))
        if match[0] == sign and not depth:
            parts.append(code[start : match.start()])
            start = match.end()
    return [part.strip() for part in (*parts, code[start:])]


def has_bar(formula: str) -> bool:
    return "|" in formula and any("~" in part for part in _split(hide_names(formula)[0], "|")[:-1])


@lru_cache(maxsize=256)
def split_at_bar(formula: str) -> tuple[str, tuple[tuple[str, ...], ...]]:
    """The formula before any bar, and the columns of each factor after it."""
    if not has_bar(formula):
        return formula, ()
    code, hidden = hide_names(formula)
    before, after, *others = _split(code, "|")
    if others:
        raise FormulaError(
            f"{formula!r} has several bars. Use one, and join the factors with +: 'y ~ x | firm + year'."
        )
    factors: dict[frozenset[str], tuple[str, ...]] = {}
    for term in _split(after, "+"):
        columns = tuple(dict.fromkeys(_column(restore_names(part, hidden)) for part in _split(term, ":")))
        factors.setdefault(frozenset(columns), columns)
    return restore_names(before, hidden), tuple(factors.values())


def with_terms(formula: str, terms: str) -> str:
    """The formula with further terms, which go before any bar."""
    before, factors = split_at_bar(formula)
    after = " + ".join(":".join(map(quote, columns)) for columns in factors)
    return f"{before} + {terms} | {after}" if factors else f"{before} + {terms}"


def _column(code: str) -> str:
    inner = match[1].strip() if (match := re.fullmatch(r"C\((.+)\)", code)) else code
    if (name := bare_name(inner)) is not None:
        return name
    if re.fullmatch(r"[\w.]+", inner) and inner not in (".", "0", "1"):
        return inner
    raise FormulaError(
        f"Cannot absorb {code!r}. After the bar come names of columns, joined by +, with a:b for a crossing, as in "
        "'y ~ x | firm + region:year'. Compute any other grouping as a column first, and put offsets before the bar."
    )

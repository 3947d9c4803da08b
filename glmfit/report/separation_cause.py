"""The cause of a separation in plain words, such as "all 13 rows with NV = 1 have HG = 1"."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from glmfit.arrays import Array, total, weight_of
from glmfit.design.source import Source
from glmfit.errors import listing
from glmfit.formula.columns import Numbers
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term
from glmfit.models.wording import say_outcome
from glmfit.separation.rows import Marked

# A sentence holds this many facts. They are sought in this many terms, as each costs passes over the rows.
_MOST_FACTS, _MOST_TERMS = 3, 50
# Fewer than this share of the separated rows, at the end of some variable's range, may be there by chance.
_LEAST_SHARE = 0.25


@dataclass(frozen=True)
class _Fact:
    rows: int
    text: str


def separation_cause(marked: Source[Marked], spec: Spec, columns: Sequence[int]) -> str:
    """`columns` are those of the design that the other rows leave undetermined."""
    terms = [term for term in spec.terms if term.factors and any(j in term.columns for j in columns)]
    count = round(marked.sum(lambda m: total(m.rows, m.block.frequencies)))
    say = partial(say_outcome, spec.outcome)
    facts: list[_Fact] = []
    for term in terms[:_MOST_TERMS]:
        factors = [spec.factors[i] for i in term.factors]
        if all(factor.levels is not None for factor in factors):
            found = _cell_facts(marked, spec, term, say)
        elif len(factors) == 1 and len(factors[0].expression.columns) == 1:
            found = _threshold_facts(marked, factors[0].expression.columns[0], count, say)
        else:
            continue
        if sum(fact.rows for fact in found) == count:
            facts = found
            break
        facts += [fact for fact in found if fact not in facts]
    variables = listing(spec.columns_of(terms), 5, quote=False) or "the intercept"
    several = "a combination of " if len(spec.columns_of(terms)) > 1 else ""
    name = spec.outcome.name
    claim = f"rules out a class of {name}" if len(spec.outcome.classes) > 2 else f"predicts {name} perfectly"
    overall = f"{several}{variables} {claim} in {count:,} of the rows"
    shown = "; ".join(fact.text for fact in sorted(facts, key=lambda fact: -fact.rows)[:_MOST_FACTS])
    if not facts:
        return overall
    return shown if len(facts) <= _MOST_FACTS and sum(fact.rows for fact in facts) >= count else f"{overall} ({shown})"


def _fact(rows: float, condition: str, outcome: str, is_denied: bool = False) -> _Fact:
    if rows == 1:
        return _Fact(1, f"the one row with {condition} {'does not have' if is_denied else 'has'} {outcome}")
    if is_denied:
        return _Fact(round(rows), f"none of the {rows:,.0f} rows with {condition} has {outcome}")
    return _Fact(round(rows), f"all {rows:,.0f} rows with {condition} have {outcome}")


def _cell_facts(marked: Source[Marked], spec: Spec, term: Term, say: Callable[[float], str]) -> list[_Fact]:
    """Levels, or combinations of levels, whose rows are all separated."""
    factors = [spec.factors[i] for i in term.factors]
    shape = [len(factor.levels or ()) for factor in factors]
    cells, classes = math.prod(shape), max(len(spec.outcome.classes), 2)

    def cross_table(pair: Marked) -> Array:
        block, separated, _ = pair
        codes = np.ravel_multi_index([factor.values(block.rows) for factor in factors], shape)
        block.rows.cache.clear()
        # The last class holds the rows that are not separated.
        kinds = np.where(separated, np.clip(block.y, 0, classes - 1), classes).astype(np.intp)
        return np.bincount(codes * (classes + 1) + kinds, block.frequencies, cells * (classes + 1))

    table = marked.sum(cross_table).reshape(cells, classes + 1)
    facts = []
    for cell in np.flatnonzero((table[:, -1] == 0) & table.any(axis=1)):
        levels = [(factor.levels or ())[k] for factor, k in zip(factors, np.unravel_index(cell, shape))]
        condition = " and ".join(f"{factor.label} = {level}" for factor, level in zip(factors, levels))
        seen, absent = np.flatnonzero(table[cell, :-1]), np.flatnonzero(table[cell, :-1] == 0)
        if len(seen) == 1:
            facts.append(_fact(table[cell].sum(), condition, say(seen[0])))
        elif len(absent):
            facts.append(_fact(table[cell].sum(), condition, " or ".join(map(say, absent.tolist())), is_denied=True))
    return facts


def _threshold_facts(marked: Source[Marked], name: str, count: int, say: Callable[[float], str]) -> list[_Fact]:
    """Either end of a numeric variable's range, if all rows there are separated and share their outcome."""
    if not all(marked.collect(lambda pair: isinstance(pair.block.rows.columns[name], Numbers))):
        return []
    facts = []
    for sign, relation in ((1, "≥"), (-1, "≤")):
        top, y, separated = max(marked.collect(partial(_end, name, sign)))
        if not separated:
            continue
        bound = max(marked.collect(partial(_first_exception, name, sign, y)))
        parts = np.array(marked.collect(partial(_beyond, name, sign, bound)))
        rows, edge = parts[:, 0].sum(), parts[:, 1].min()
        if rows and (rows >= _LEAST_SHARE * count or (edge == top and rows > 1)):
            facts.append(_fact(rows, f"{name} {'=' if edge == top else relation} {sign * edge + 0:.12g}", say(y)))
    return facts


def _end(name: str, sign: int, pair: Marked) -> tuple[float, float, bool]:
    block, separated, _ = pair
    if not len(block):
        return -np.inf, 0, False
    x = block.rows.floats(name)
    row = int(x.argmax() if sign > 0 else x.argmin())
    return sign * x[row], block.y[row], bool(separated[row])


def _first_exception(name: str, sign: int, y: float, pair: Marked) -> float:
    block, separated, _ = pair
    return float((sign * block.rows.floats(name)[~separated | (block.y != y)]).max(initial=-np.inf))


def _beyond(name: str, sign: int, bound: float, pair: Marked) -> tuple[float, float]:
    x = sign * pair.block.rows.floats(name)
    rows = np.flatnonzero(x > bound)
    frequencies = pair.block.frequencies
    return weight_of(len(rows), None if frequencies is None else frequencies[rows]), x[rows].min(initial=np.inf)

"""A formula's text → its outcome, terms and offsets. patsy parses; the algebra of terms is done here,
without recursion over sums, so that `.` can join in and a formula can have thousands of terms."""

import re
import tokenize
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from patsy import PatsyError
from patsy.parse_formula import parse_formula

from glmfit.errors import FormulaError
from glmfit.formula.bars import has_bar
from glmfit.formula.quoting import (
    bare_name,
    hide_names,
    hide_number_words,
    quote,
    restore_names,
    split_outside,
    without_strings,
)

#: The codes of a term's factors.
Codes = tuple[str, ...]

# Far more than any model can have. It stops a formula such as .**5 before its terms fill the memory.
_MOST_TERMS = 100_000


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    #: One code, or two for successes and failures.
    outcome: Codes
    #: The code inside each `offset(...)`.
    offsets: Codes
    has_dot: bool
    #: patsy's parse tree of the right side, and the names that were hidden from it.
    right: Any
    hidden: list[str]

    @property
    def codes(self) -> list[str]:
        """All the code that is written on either side, even in a term that is subtracted."""
        return [*self.outcome, *(_code(node, self.hidden) for node in _leaves(self.right))]


@dataclass
class _Sum:
    terms: dict[frozenset[str], Codes] = field(default_factory=dict)
    #: True where the intercept is asked for, False where it is removed.
    intercept: bool | None = None

    def add(self, codes: Codes) -> None:
        factors = {_identity(code): code for code in reversed(codes)}
        self.terms.setdefault(frozenset(factors), tuple(dict.fromkeys(factors[_identity(code)] for code in codes)))

    def extend(self, other: "_Sum") -> None:
        """Add the other's terms. One that is here already keeps its place and its order of factors."""
        for key, codes in other.terms.items():
            self.terms.setdefault(key, codes)


def _identity(code: str) -> str:
    name = bare_name(code)
    return code if name is None else quote(name)


def _code(node: Any, hidden: list[str]) -> str:
    text = node.token.extra
    # A keyword or a dotted name, such as class or Sepal.Length, means a column; visit.dt.month is code.
    is_name = text != "." and re.fullmatch(r"[\w.]+", text) and not re.search(r"__quoted|\.(dt|cat)\.", text)
    text = restore_names(text, hidden)
    return quote(text) if is_name else text


@lru_cache(maxsize=256)
def parse(text: str) -> Formula:
    if has_bar(text):
        raise FormulaError(
            f"The bar in {text!r} absorbs effects, which only logit() and glm() do. Add the factors as C(name), "
            "or write I(a | b) for 'a or b'."
        )
    code, hidden = hide_names(text)
    code = hide_number_words(code, hidden)
    _refuse_caret(without_strings(code), hidden)
    if "~" not in without_strings(code) or code.strip().startswith("~"):
        raise FormulaError(f"The formula {text!r} has no outcome. Write it as 'outcome ~ predictors'.")
    try:
        left, right = parse_formula(code).args
    except (PatsyError, tokenize.TokenError, SyntaxError, ValueError, AssertionError) as error:
        reason = getattr(error, "message", None) or "it is not valid"
        raise FormulaError(
            f"Cannot read the formula {text!r}: {reason}. Write it like 'y ~ a + b', with back ticks round "
            "names that hold spaces or symbols."
        ) from None
    sides = left.args if left.type == "+" else [left]
    if any(side.type != "PYTHON_EXPR" for side in sides):
        raise FormulaError(
            f"The left of ~ in {text!r} must be one outcome, or successes + failures. Put arithmetic inside I(...)."
        )
    outcome = tuple(_code(side, hidden) for side in sides)
    if len(outcome) == 1 and (inner := _inside("cbind", sides[0].token.extra)):
        outcome = tuple(restore_names(part, hidden) for part in split_outside(inner, ","))
        if len(outcome) != 2:
            raise FormulaError(f"cbind() in {text!r} takes two columns: cbind(successes, failures).")
    atoms = [node.token.extra for node in _leaves(right)]
    offsets = dict.fromkeys(restore_names(inner, hidden) for atom in atoms if (inner := _inside("offset", atom)))
    return Formula(text, outcome, tuple(offsets), "." in atoms, right, hidden)


def _leaves(root: Any) -> list[Any]:
    """The nodes of a parse tree that are Python code."""
    nodes = [root]
    for node in nodes:
        nodes.extend(node.args)
    return [node for node in nodes if node.type == "PYTHON_EXPR"]


def _inside(function: str, code: str) -> str | None:
    match = re.fullmatch(rf"{function}\((.+)\)", code)
    return match[1] if match else None


def _refuse_caret(code: str, hidden: list[str]) -> None:
    if "^" not in code:
        return
    match = re.search(r"(\w+(?:\([^()]*\))?)\s*\^\s*(-?[\w.]+)", code)
    power = restore_names(f"I({match[1]}**{match[2]})", hidden) if match else "I(x**2)"
    raise FormulaError(
        f"In Python ^ is exclusive or, not a power. Write {power} for a power, or (a + b)**2 for all interactions."
    )


@lru_cache(maxsize=256)
def expand(formula: Formula, dot: Codes = (), set_aside: Codes = ()) -> tuple[bool, tuple[Codes, ...]]:
    """Whether there is an intercept, and the terms in formula order. `dot` has the codes that `.` stands for."""
    try:
        result = _Algebra(formula, dot, set_aside).evaluate(formula.right)
    except RecursionError:
        raise FormulaError("The formula nests its operators too deeply. Write it as a sum of terms.") from None
    terms = []
    for codes in result.terms.values():
        if not any(_inside("offset", code) for code in codes):
            terms.append(codes)
        elif len(codes) > 1:
            raise FormulaError(f"An offset cannot be part of an interaction, as in {':'.join(codes)}. Add it with +.")
    return result.intercept is not False, tuple(terms)


@dataclass
class _Algebra:
    formula: Formula
    dot: Codes
    #: Columns that `.` leaves out, and that may be subtracted all the same.
    set_aside: Codes

    def evaluate(self, node: Any) -> _Sum:
        steps = []
        while node.type in ("+", "-") and len(node.args) == 2:
            steps.append((node.type, node.args[1]))
            node = node.args[0]
        result = self._operand(node)
        for sign, operand in reversed(steps):
            other = self.evaluate(operand)
            if sign == "+":
                result.extend(other)
            else:
                self._subtract(result, other)
            if operand.type == "ZERO" or other.intercept:
                result.intercept = (sign == "+") == bool(other.intercept)
        return result

    def _subtract(self, result: _Sum, other: _Sum) -> None:
        if any(_inside("offset", code) for codes in other.terms.values() for code in codes):
            raise FormulaError("An offset cannot be subtracted. Leave it out, or write + offset(-x) for its negative.")
        removed = [result.terms.pop(key, None) for key in other.terms]
        allowed = [frozenset([code]) for code in self.set_aside]
        if removed and not any(removed) and not any(key in allowed for key in other.terms):
            term = ":".join(next(iter(other.terms.values())))
            raise FormulaError(
                f"'- {term}' removes nothing, as no such term stands before it. Check its spelling; "
                f"for a difference, write I(a - {term})."
            )

    def _operand(self, node: Any) -> _Sum:
        result = _Sum()
        if node.type == "PYTHON_EXPR":
            for code in self.dot if node.token.extra == "." else [_code(node, self.formula.hidden)]:
                result.add((code,))
        elif node.type in ("ZERO", "ONE"):
            result.intercept = node.type == "ONE"
        elif node.type == "+":
            result = self.evaluate(node.args[0])
        elif node.type == "-" and node.args[0].type in ("ZERO", "ONE"):
            result.intercept = node.args[0].type == "ZERO"
        elif node.type == "**":
            result = self._power(node)
        elif node.type in ("*", ":", "/"):
            result = self._product(node)
        else:
            raise self._arithmetic(node)
        return result

    def _arithmetic(self, node: Any) -> FormulaError:
        text = restore_names(node.origin.relevant_code(), self.formula.hidden)
        return FormulaError(
            f"Cannot read {text!r} as terms in the formula {self.formula.text!r}. Put arithmetic inside I(...), "
            "as in I(x / 10), and use ~ once."
        )

    def _product(self, node: Any) -> _Sum:
        left, right = map(self.evaluate, node.args)
        if left.intercept is not None or right.intercept is not None:
            raise self._arithmetic(node)
        if len(left.terms) == 1 and left.terms.keys() == right.terms.keys():
            raise _crossed_with_itself(left, "2")
        result = _Sum({} if node.type == ":" else dict(left.terms))
        if node.type == "*":
            result.extend(right)
        lefts = list(left.terms.values())
        _interact([tuple(code for codes in lefts for code in codes)] if node.type == "/" else lefts, right, result)
        return result

    def _power(self, node: Any) -> _Sum:
        base, exponent = self.evaluate(node.args[0]), node.args[1]
        written = exponent.origin.relevant_code()
        if len(base.terms) == 1:
            raise _crossed_with_itself(base, written)
        if base.intercept is not None or not written.isdecimal() or int(written) < 1:
            raise self._arithmetic(node)
        result, latest = _Sum(dict(base.terms)), base
        for _ in range(1, min(int(written), len(base.terms))):
            latest = _interact(list(base.terms.values()), latest, _Sum())
            result.extend(latest)
        return result


def _interact(lefts: list[Codes], right: _Sum, into: _Sum) -> _Sum:
    if len(lefts) * len(right.terms) > _MOST_TERMS:
        raise FormulaError(
            f"Crossing {len(lefts):,} terms with {len(right.terms):,} makes too many interactions. List those you need."
        )
    for left in lefts:
        for codes in right.terms.values():
            into.add(left + codes)
    return into


def _crossed_with_itself(base: _Sum, exponent: str) -> FormulaError:
    code = " * ".join(next(iter(base.terms.values())))
    return FormulaError(
        f"In a formula, * and ** cross terms, so {code} crossed with itself is only {code}. "
        f"For the power, write I({code}**{exponent})."
    )

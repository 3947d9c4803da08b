"""Script: the comments and definitions that come before the linear predictor, and the names that they use."""

import keyword
import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, NamedTuple

from glmfit.arrays import Array
from glmfit.errors import plain
from glmfit.report.sheet import printable

# A float's 16th and 17th digits are mostly the noise of its arithmetic.
_CONSTANT_DIGITS = 15
_RESERVED = {*keyword.kwlist, *dir(math)}
_RESERVED |= {"max", "min", "abs", "round", "int", "float", "str", "len", "isinstance", "ValueError", "np", "pd"}


class Columns(NamedTuple):
    """A factor's columns, as combinations of some pieces of text. The piece "" is the constant 1."""

    pieces: list[str]
    #: Pieces × columns; None where each piece is a column.
    matrix: Array | None = None


def number(value: float, digits: int = _CONSTANT_DIGITS) -> str:
    return f"{value:z.{digits}g}" if math.isfinite(value) else f"float('{value}')"


def literal(value: Any) -> str:
    """A label or a number as Python writes it. A date is its text."""
    value = plain(value)
    return repr(value) if isinstance(value, str | int | float | None) else repr(str(value))


def minus(x: str, value: float) -> str:
    return f"{x} {'+' if value < 0 else '-'} {number(abs(value))}" if value else x


def signed_sum(terms: Iterable[tuple[float, str]], digits: int = _CONSTANT_DIGITS) -> list[str]:
    """Each coefficient with what it multiplies, as in ["-1.5", "+ 2 * x"]."""
    parts: list[str] = []
    for value, piece in terms:
        sign = ("- " if value < 0 else "+ ") if parts else "-" if value < 0 else ""
        size = number(abs(value), digits)
        parts.append(sign + (size if not piece else piece if size == "1" else f"{size} * {piece}"))
    return parts or ["0"]


class Script:
    def __init__(self, columns: Iterable[str]) -> None:
        self.comments: dict[str, None] = {}
        self.definitions: list[str] = []
        #: The categories of each ordered column that code compares, by the name that stands for it.
        self.orders: dict[str, list[Any]] = {}
        self._defined: dict[str, str] = {}
        columns = list(columns)
        #: What stands for each column: its own name, if Python allows that.
        self.names = {name: name for name in columns if _as_name(name) == name and name not in _RESERVED}
        self._taken = {*_RESERVED, *self.names}
        for name in (name for name in columns if name not in self.names):
            self.names[name] = self.fresh(name)
            what = f"the values given as {name}" if name.endswith("=") else f"the column {name!r}"
            self.say(f"{self.names[name]} is {what}.")

    def say(self, text: str) -> None:
        self.comments[printable(text)] = None

    def fresh(self, wanted: Any) -> str:
        """A name that nothing else has."""
        name = _as_name(str(wanted))
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def refuse(self, condition: str, message: str) -> None:
        """Stop at a row for which the arithmetic would give a wrong number."""
        if (line := f"if {condition}: raise ValueError({message!r})") not in self.definitions:
            self.definitions.append(line)

    def function(self, wanted: str, template: str) -> str:
        """The name of a function, which is written once. The template has {} for that name."""
        if template not in self._defined:
            self._defined[template] = self.fresh(wanted)
            self.definitions.append(template.format(self._defined[template]))
        return self._defined[template]

    def define(self, wanted: str, text: str) -> str:
        """A name for the text, which is the same if it is needed again."""
        if text not in self._defined:
            self._defined[text] = self.fresh(wanted)
            self.definitions.append(f"{self._defined[text]} = {text}")
        return self._defined[text]


def _as_name(text: str) -> str:
    letters = "".join(c if f"_{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", text))
    name = letters if letters == text else re.sub("_+", "_", letters).strip("_")
    return name if name.isidentifier() else f"x{name}"

"""Checking that plain values, as read from a file, have the expected types and structure."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple


class Rule(NamedTuple):
    words: str
    passes: Callable[[Any], bool]


class Each(NamedTuple):
    """An object with any keys, whose values all have one shape."""

    value: Any


class Nullable(NamedTuple):
    shape: Any


class MayLack(NamedTuple):
    """A field that may be left out."""

    shape: Any


def one_of(*choices: str) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda value: type(value) is str and value in choices)


def _is_number(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 2**63)


TEXT = Rule("text", lambda value: type(value) is str)
FLAG = Rule("true or false", lambda value: type(value) is bool)
NUMBER = Rule("a number", _is_number)
FINITE = Rule("a finite number", lambda value: _is_number(value) and math.isfinite(value))
POSITIVE = Rule("a positive number", lambda value: _is_number(value) and value > 0)
SIZE = Rule("a finite number, 0 or more", lambda value: FINITE.passes(value) and value >= 0)
INTEGER = Rule("a whole number", lambda value: type(value) is int and _is_number(value))
COUNT = Rule("a count", lambda value: INTEGER.passes(value) and value >= 0)
LABEL = Rule("a label", lambda value: isinstance(value, Hashable) and value is not None and value == value)
ANY = Rule("a value", lambda _: True)


def check(value: Any, shape: Any, where: str) -> None:
    """A list in a shape stands for any number of its item, and a tuple for exactly its items."""
    if isinstance(shape, Rule):
        require(shape.passes(value), f"{where} is not {shape.words}")
    elif isinstance(shape, Nullable | MayLack):
        if value is not None or isinstance(shape, MayLack):
            check(value, shape.shape, where)
    elif isinstance(shape, Each | dict):
        require(type(value) is dict and all(map(TEXT.passes, value)), f"{where} is not an object")
        for key, part in (dict.fromkeys(value, shape.value) if isinstance(shape, Each) else shape).items():
            if key in value or not isinstance(part, MayLack):
                check(value[key], part, f"{where}.{key}")
    else:
        require(type(value) in (list, tuple), f"{where} is not a list")
        shapes = shape * len(value) if isinstance(shape, list) else shape
        require(len(shapes) == len(value), f"{where} does not have {len(shapes)} items")
        for item, part in zip(value, shapes):
            if not (isinstance(part, Rule) and part.passes(item)):
                check(item, part, f"an item of {where}")


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)

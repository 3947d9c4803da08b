"""Checking that plain values, as read from a file, have the expected types and structure."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple


class Rule(NamedTuple):
    words: str
    passes: Callable[[Any], bool]


class Each(NamedTuple):
    """An object with any keys, whose values all have one schema."""

    value: Any


class Nullable(NamedTuple):
    schema: Any


class MayLack(NamedTuple):
    """A field that may be left out."""

    schema: Any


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


def check(value: Any, schema: Any, where: str) -> None:
    """A list in a schema stands for any number of its item, and a tuple for exactly its items."""
    if isinstance(schema, Rule):
        require(schema.passes(value), f"{where} is not {schema.words}")
    elif isinstance(schema, Nullable | MayLack):
        if value is not None or isinstance(schema, MayLack):
            check(value, schema.schema, where)
    elif isinstance(schema, Each | dict):
        require(type(value) is dict and all(map(TEXT.passes, value)), f"{where} is not an object")
        for key, part in (dict.fromkeys(value, schema.value) if isinstance(schema, Each) else schema).items():
            if key in value or not isinstance(part, MayLack):
                check(value[key], part, f"{where}.{key}")
    else:
        require(type(value) in (list, tuple), f"{where} is not a list")
        schemas = schema * len(value) if isinstance(schema, list) else schema
        require(len(schemas) == len(value), f"{where} does not have {len(schemas)} items")
        for item, part in zip(value, schemas):
            if not (isinstance(part, Rule) and part.passes(item)):
                check(item, part, f"an item of {where}")


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)

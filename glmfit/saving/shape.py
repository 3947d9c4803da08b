"""The type of every field of a saved model. A checksum shows only that a file is as its writer left it."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from glmfit.diagnostics.statistics import NAMES


class Test(NamedTuple):
    words: str
    passes: Callable[[Any], bool]


class Each(NamedTuple):
    """An object with any keys, whose values all have one shape."""

    value: Any


class Nullable(NamedTuple):
    shape: Any


class Later(NamedTuple):
    """A field that version 1 lacks."""

    shape: Any


def one_of(*choices: str) -> Test:
    return Test(f"one of {', '.join(choices)}", lambda value: type(value) is str and value in choices)


def _is_number(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 2**63)


TEXT = Test("text", lambda value: type(value) is str)
FLAG = Test("true or false", lambda value: type(value) is bool)
NUMBER = Test("a number", _is_number)
FINITE = Test("a finite number", lambda value: _is_number(value) and math.isfinite(value))
POSITIVE = Test("a positive number", lambda value: _is_number(value) and value > 0)
SIZE = Test("a finite number, 0 or more", lambda value: FINITE.passes(value) and value >= 0)
INTEGER = Test("a whole number", lambda value: type(value) is int and _is_number(value))
COUNT = Test("a count", lambda value: INTEGER.passes(value) and value >= 0)
LABEL = Test("a label", lambda value: isinstance(value, Hashable) and value is not None and value == value)
ANY = Test("a value", lambda _: True)

_EXPRESSION = {
    "code": TEXT,
    "columns": [TEXT],
    "names": Each(Each(ANY)),
    "learned": [{"call": COUNT}],
    "integers": FLAG,
    "rowwise": FLAG,
    "probe": Later(Nullable([Nullable(NUMBER)])),
}
_DESIGN = {
    "formula": TEXT,
    "columns": Each(one_of("integer", "float", "boolean", "text", "category", "ordered", "date")),
    "categories": Each([LABEL]),
    "roles": Each(TEXT),
    "sampling_scale": POSITIVE,
    "outcome": {
        "kind": one_of("event", "counts", "number", "classes"),
        "classes": [LABEL],
        "expressions": [_EXPRESSION],
    },
    "factors": [{"expression": _EXPRESSION, "levels": Nullable([LABEL]), "width": COUNT, "left_out": Later(FLAG)}],
    "offsets": [_EXPRESSION],
    "contrasts": [{"suffixes": [TEXT], "reference": Nullable(COUNT), "matrix": Nullable([[FINITE]])}],
    "terms": [{"name": TEXT, "factors": [COUNT], "parts": [[(COUNT, Nullable(COUNT))]]}],
    "written": [[COUNT]],
}
_PART = {"name": Later(TEXT), "theta": Later(POSITIVE), "theta_estimated": Later(FLAG), "power": Later(FINITE)}
MODEL = {
    "kind": one_of("glm", "multinomial", "one_vs_rest", "ordinal", "conditional_logit", "elastic_net"),
    "title": TEXT,
    "subject": TEXT,
    "ratio": Nullable(TEXT),
    "method": one_of("ml", "firth", "penalised"),
    "converged": FLAG,
    "rank": COUNT,
    "dispersion": Test("0 or more", lambda value: _is_number(value) and not value < 0),
    "cautions": [TEXT],
    "no_inference": TEXT,
    "rows": {"given": COUNT, "used": COUNT, "dropped": COUNT, "missing": Each(COUNT), "nobs": COUNT},
    "design": _DESIGN,
    "response": {"type": TEXT, "family": Later(_PART), "link": Later(_PART), "has_reference": Later(FLAG)},
    "coefficients": {
        "names": [TEXT],
        "columns": [INTEGER],
        "outcomes": Nullable([LABEL]),
        "estimates": [NUMBER],
        "values": [NUMBER],
        "aliases": [[FINITE]],
    },
    "covariance": {"kind": TEXT, "description": TEXT, "df": NUMBER, "root": [[NUMBER]]},
    "separation": {
        "kind": one_of("none", "quasi-complete", "complete"),
        "terms": [LABEL],
        "labels": [TEXT],
        "count": COUNT,
        "cause": TEXT,
        "undetermined": [[FINITE]],
        "direction": [FINITE],
    },
    "history": [(NUMBER, NUMBER, NUMBER, COUNT, FLAG)],
    "computed": Each(ANY),
}
_NET = {
    "l1_ratio": SIZE,
    "alphas": [SIZE],
    "used": [COUNT],
    "values": [[FINITE]],
    "spreads": [SIZE],
    "deviances": [NUMBER],
    "validation": Nullable(
        {
            "folds": COUNT,
            "seed": Nullable(INTEGER),
            "means": [NUMBER],
            "errors": [NUMBER],
            "choices": {"min": COUNT, "1se": COUNT},
        }
    ),
    "place": COUNT,
    "rule": Nullable(one_of("min", "1se")),
    "cautions": [TEXT],
}
#: The results in `computed`, by how their names start. The first that fits counts.
COMPUTED: dict[str, Any] = {
    **dict.fromkeys((*NAMES, "sampling shift", "joint test ", "profile test ", "sd ", "iqr "), NUMBER),
    "net": _NET,
    "binary ": FLAG,
    "counts ": [(SIZE, SIZE)],
    "five numbers ": (FINITE,) * 5,
    "term tests ": Each([NUMBER]),
    "profile limits ": (NUMBER,) * 2,
    "profile of ": (NUMBER,) * 3,
    "overdispersion": (NUMBER,) * 2,
    "faces": [[FINITE]],
}


def check_model(fields: Any) -> None:
    check(fields, MODEL, "model")
    for name, result in fields["computed"].items():
        check(result, next((s for start, s in COMPUTED.items() if name.startswith(start)), ANY), f"computed.{name}")


def check(value: Any, shape: Any, where: str) -> None:
    """A list in a shape stands for any number of its item, and a tuple for exactly its items."""
    if isinstance(shape, Test):
        require(shape.passes(value), f"{where} is not {shape.words}")
    elif isinstance(shape, Nullable | Later):
        if value is not None or isinstance(shape, Later):
            check(value, shape.shape, where)
    elif isinstance(shape, Each | dict):
        require(type(value) is dict and all(map(TEXT.passes, value)), f"{where} is not an object")
        for key, part in (dict.fromkeys(value, shape.value) if isinstance(shape, Each) else shape).items():
            if key in value or not isinstance(part, Later):
                check(value[key], part, f"{where}.{key}")
    else:
        require(type(value) in (list, tuple), f"{where} is not a list")
        shapes = shape * len(value) if isinstance(shape, list) else shape
        require(len(shapes) == len(value), f"{where} does not have {len(shapes)} items")
        for item, part in zip(value, shapes):
            if not (isinstance(part, Test) and part.passes(item)):
                check(item, part, f"an item of {where}")


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)

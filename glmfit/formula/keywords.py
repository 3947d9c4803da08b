"""The keyword arguments that code passes, as words such as "na=" and "dummy_na=True".

They are read from the formula's syntax tree, and from the bytecode of the caller's functions.
"""

import ast
import dis
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import Any

from glmfit.formula import syntax

NAMES_OF_MISSING = frozenset({"nan", "NA", "NaT"})
# Where pandas' string methods take `na` if it is given by position.
_NA_POSITIONS = {"startswith": 1, "endswith": 1, "contains": 3, "match": 3, "fullmatch": 3}
# The value of an argument that is computed, and so cannot be read from the code.
_COMPUTED = object()


def arguments(call: ast.Call) -> dict[str, ast.expr]:
    """A call's keyword arguments, with a string method's `na` however it was given."""
    given = {word.arg: word.value for word in call.keywords if word.arg}
    if isinstance(call.func, ast.Attribute) and getattr(call.func.value, "attr", "") == "str":
        position = _NA_POSITIONS.get(call.func.attr, len(call.args))
        if position < len(call.args):
            given["na"] = call.args[position]
    return given


def of_call(call: ast.Call, scope: Mapping[str, Any]) -> set[str]:
    words: set[str] = set()
    for name, node in arguments(call).items():
        written = syntax.dotted(node) or ""
        if written.rpartition(".")[2] not in NAMES_OF_MISSING:
            words |= _words(name, node.value if isinstance(node, ast.Constant) else scope.get(written, _COMPUTED))
    return words


def in_tree(node: ast.AST, scope: Mapping[str, Any]) -> set[str]:
    return {word for call in ast.walk(node) if isinstance(call, ast.Call) for word in of_call(call, scope)}


@lru_cache(maxsize=256)
def in_bytecode(code: CodeType) -> frozenset[str]:
    words = {word for inner in code.co_consts if isinstance(inner, CodeType) for word in in_bytecode(inner)}
    steps = list(dis.get_instructions(code))
    for i, (step, following) in enumerate(pairwise(steps)):
        # A call loads its arguments' values, and then a tuple of the keywords (KW_NAMES up to Python 3.12).
        if step.arg is None or not (step.opname == "KW_NAMES" or following.opname == "CALL_KW"):
            continue
        is_in_step = True
        for name, load in zip(reversed(code.co_consts[step.arg]), reversed(steps[:i])):
            words |= _words(name, load.argval if is_in_step and load.opname == "LOAD_CONST" else _COMPUTED)
            # A value that takes several instructions hides where the earlier ones are.
            is_in_step = is_in_step and load.opname in ("LOAD_CONST", "LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF")
    return frozenset(words)


def _words(name: str, value: Any) -> set[str]:
    if value is None:
        return set()
    return {f"{name}=", f"{name}={value!r}"} if isinstance(value, bool | str) else {f"{name}="}

"""A formula's code as a reader would write it: exper², log(income), age ≥ 65."""

import re
from collections.abc import Mapping
from typing import Any

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SIGNS = {"**": "^", "*": "×", ">=": "≥", "<=": "≤", "==": "=", "!=": "≠", "&": "and", "|": "or", "~": "not "}
_TOKEN = re.compile(
    r"""`(?P<ticked>[^`]*)` | \bQ\((?P<q>['"])(?P<quoted>.*?)(?P=q)\) | (?P<s>['"])(?P<text>.*?)(?P=s)
    | \ ?\*\*\ ?(?P<power>-?\d+)(?![\w.]) | (?P<dropped>\b(?:np|numpy|pd|math)\.(?=\w) | \bI(?=\())
    | (?P<name>(?<![\w.])[^\W\d][\w.]*(?![\w.(=])) | (?P<sign>\*\*|[<>=!]=|[*&|~])""",
    re.VERBOSE,
)


def code_words(code: str, names: Mapping[Any, str]) -> str:
    """`names` has what to print for some of the columns."""

    def written(token: re.Match[str]) -> str:
        if column := token["ticked"] or token["quoted"] or token["name"]:
            return names.get(column, column)
        if token["power"]:
            return token["power"].translate(SUPERSCRIPTS)
        return _SIGNS[token["sign"]] if token["sign"] else token["text"] or ""

    return _TOKEN.sub(written, code[2:-1] if _is_wrapped(code) else code)


def _is_wrapped(code: str) -> bool:
    """Whether one I() holds all of it, unlike I(a) + I(b)."""
    depth = 0
    for character in code[1:-1]:
        depth += {"(": 1, ")": -1}.get(character, 0)
        if depth == 0:
            return False
    return code.startswith("I(") and code.endswith(")")

"""A formula's code as a reader would write it: exper², log(income), age ≥ 65."""

import re
from collections.abc import Mapping
from itertools import accumulate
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

    function, argument = outer_call(code)
    return code_words(argument, names) if function in ("I", "C") else _TOKEN.sub(written, code)


def outer_call(code: str) -> tuple[str, str]:
    """The function and its first argument, where one call is all of the code, unlike f(a) + f(b). Else two blanks."""
    function, _, rest = code.partition("(")
    depths = list(accumulate((int(c in "([{") - int(c in ")]}") for c in rest), initial=1))[1:]
    if not function.isidentifier() or 0 not in depths or depths.index(0) < len(rest) - 1:
        return "", ""
    commas = (k for k, character in enumerate(rest) if character == "," and depths[k] == 1)
    return function, rest[: next(commas, -1)]

"""A formula's text: column names in back ticks, `Q()` or as Python keywords, and its strings and brackets."""

import ast
import keyword
import re
from collections.abc import Iterator
from functools import lru_cache

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_QUOTED = re.compile(rf"{_STRING}|`((?:[^`]|``)+)`")
_Q_CALL = re.compile(rf"Q\(({_STRING})\)")
_STAND_IN = re.compile(r"__(quoted|plain)(\d+)__")
_NUMBER = r"0[xXoObB][\da-fA-F_]+|(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][-+]?\d+)?[jJ]?"
# Names that can be no Python code, as some part starts with a digit: 1st, bdi.2m, pretest.1.
_ODD = rf"(?<![\w.)\]])(?!(?:{_NUMBER})(?![\w.]))((?:\w+\.+)*\d\w*)"
_HIDDEN = re.compile(rf"{_QUOTED.pattern}|{_ODD}")
# A string, a bracket, or one of the signs that divide a formula.
_SIGNS = re.compile(rf"{_STRING}|[()\[\]{{}}|+:/~,-]")
# patsy takes these for numbers.
_NUMBER_WORDS = re.compile(rf"{_STRING}|(?<![\w.])((?i:inf|infinity|nan))(?![\w.])")


def quote(name: str) -> str:
    """The code that stands for a column, whatever its name."""
    return name if name.isidentifier() and not keyword.iskeyword(name) else "`" + name.replace("`", "``") + "`"


@lru_cache(maxsize=16384)
def bare_name(code: str) -> str | None:
    """The column's name, if the code is nothing but a name."""
    if code.isidentifier():
        return code
    if (match := _QUOTED.fullmatch(code)) and match[1]:
        return match[1].replace("``", "`")
    if match := _Q_CALL.fullmatch(code):
        return str(ast.literal_eval(match[1]))
    return None


def hide_names(code: str) -> tuple[str, list[str]]:
    """Replace each back-ticked or odd name with an identifier, so that it is never read as code."""
    names: list[str] = []

    def stand_in(match: re.Match[str]) -> str:
        if match[2]:
            return _plain_stand_in(match[2], names)
        if match[1] is None:
            return match[0]
        names.append(match[1].replace("``", "`"))
        return f"__quoted{len(names) - 1}__"

    return _HIDDEN.sub(stand_in, code), names


def hide_number_words(code: str, names: list[str]) -> str:
    """Hide inf and nan too, adding them to the names."""
    return _NUMBER_WORDS.sub(lambda match: _plain_stand_in(match[1], names) if match[1] else match[0], code)


def _plain_stand_in(name: str, names: list[str]) -> str:
    names.append(name)
    return f"__plain{len(names) - 1}__"


def restore_names(code: str, names: list[str]) -> str:
    def written(match: re.Match[str]) -> str:
        return quote(names[int(match[2])]) if match[1] == "quoted" else names[int(match[2])]

    return _STAND_IN.sub(written, code) if names else code


def hidden_name(identifier: str, names: list[str]) -> str | None:
    match = _STAND_IN.fullmatch(identifier)
    return names[int(match[2])] if match and names else None


def quote_keywords(code: str, columns: list[str]) -> str:
    """Put back ticks round the given keywords, outside strings and other back ticks."""
    words = re.compile(rf"{_QUOTED.pattern}|\b({'|'.join(columns)})\b")
    return words.sub(lambda match: f"`{match[2]}`" if match[2] else match[0], code)


def without_strings(code: str) -> str:
    return re.sub(_STRING, "''", code)


def _signs(code: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each sign, and how many brackets are open after it."""
    depth = 0
    for match in _SIGNS.finditer(code):
        depth += (match[0] in ("(", "[", "{")) - (match[0] in (")", "]", "}"))
        yield match, depth


def split_outside(code: str, sign: str) -> list[str]:
    """Split at each such sign that is outside brackets and strings."""
    cuts = [match.start() for match, depth in _signs(code) if match[0] == sign and not depth]
    return [code[start + 1 : stop].strip() for start, stop in zip([-1, *cuts], [*cuts, len(code)])]


def is_bracketed(code: str) -> bool:
    """Whether one pair of round brackets holds it all, unlike (a):(b)."""
    return code.startswith("(") and code.endswith(")") and all(depth for _, depth in _signs(code[:-1]))

"""Column names inside formulas: back ticks, `Q()` and Python keywords."""

import ast
import keyword
import re
from functools import lru_cache

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_QUOTED = re.compile(rf"{_STRING}|`((?:[^`]|``)+)`")
_Q_CALL = re.compile(rf"Q\(({_STRING})\)")
_STAND_IN = re.compile(r"__quoted(\d+)__")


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
    """Replace each back-ticked name with an identifier, so that it is never read as code."""
    names: list[str] = []

    def stand_in(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        names.append(match[1].replace("``", "`"))
        return f"__quoted{len(names) - 1}__"

    return _QUOTED.sub(stand_in, code), names


def restore_names(code: str, names: list[str]) -> str:
    return _STAND_IN.sub(lambda match: quote(names[int(match[1])]), code) if names else code


def hidden_name(identifier: str, names: list[str]) -> str | None:
    match = _STAND_IN.fullmatch(identifier)
    return names[int(match[1])] if match and names else None


def quote_keywords(code: str, columns: list[str]) -> str:
    """Put back ticks round the given keywords, outside strings and other back ticks."""
    words = re.compile(rf"{_QUOTED.pattern}|\b({'|'.join(columns)})\b")
    return words.sub(lambda match: f"`{match[2]}`" if match[2] else match[0], code)


def without_strings(code: str) -> str:
    return re.sub(_STRING, "''", code)

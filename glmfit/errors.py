"""glmfit's errors and warnings, and the pieces that their messages are made of."""

import difflib
import importlib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType, ModuleType
from typing import Any

PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep
#: Warnings that are not yet raised: each one's message and category.
Held = list[tuple[str, type[Warning]]]
_held: ContextVar[Held | None] = ContextVar("held_warnings", default=None)


class FormulaError(ValueError):
    """The formula cannot be read, or does not mean what it seems to.

    Example:
        >>> glmfit.logit("low ~ age +", glmfit.datasets.load("birthwt"))
        Traceback (most recent call last):
        glmfit.errors.FormulaError: ...
    """


class DataError(ValueError):
    """The data cannot be used as they are.

    Example:
        >>> glmfit.logit("race ~ age", glmfit.datasets.load("birthwt"))  # Three classes.
        Traceback (most recent call last):
        glmfit.errors.DataError: ...
    """


class SeparationWarning(UserWarning):
    """Some rows are predicted perfectly, so a maximum-likelihood estimate is infinite.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error"):
        ...     glmfit.logit("HG ~ NV", glmfit.datasets.load("endometrial"))
        Traceback (most recent call last):
        glmfit.errors.SeparationWarning: ...
    """


class ConvergenceWarning(UserWarning):
    """The fit did not reach an ordinary maximum.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error"):
        ...     glmfit.logit("low ~ lwt", glmfit.datasets.load("birthwt"), max_iter=1)
        Traceback (most recent call last):
        glmfit.errors.ConvergenceWarning: ...
    """


class DataWarning(UserWarning):
    """The data were used, but something in them deserves a look.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error"):
        ...     glmfit.logit("low ~ lwt + I(2 * lwt)", glmfit.datasets.load("birthwt"))
        Traceback (most recent call last):
        glmfit.errors.DataWarning: ...
    """


def user_frame() -> tuple[FrameType, int]:
    """The nearest frame outside glmfit, and how many calls above our caller it is."""
    frame, depth = sys._getframe(1), 0
    while frame.f_back is not None and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, however deep in glmfit we are."""
    if (held := _held.get()) is not None:
        held.append((message, category))
    else:
        warnings.warn(message, category, stacklevel=user_frame()[1] + 1)


@contextmanager
def holding_warnings() -> Iterator[Held]:
    """glmfit's warnings go into the list, and are not raised."""
    held: Held = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that the user would type."""
    return value.item() if type(value).__module__ == "numpy" else value


def listing(values: Iterable[Any], most: int = 6, quote: bool = True) -> str:
    """A few of the values, for a message."""
    items = list(values)
    shown = [repr(plain(item)) if quote else str(item) for item in items[:most]]
    text = ", ".join(item if len(item) <= 100 else item[:97] + "..." for item in shown)
    return text if len(items) <= most else f"{text} and {len(items) - most:,} more"


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}" + ("" if number == 1 else "s")


def suggestion(name: Any, choices: Iterable[Any]) -> str:
    """' Did you mean ...?' where a choice is close to the name, or nothing."""
    folded = {str(choice).strip().casefold(): choice for choice in choices}
    close = difflib.get_close_matches(str(name).strip().casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def choose(option: str, value: Any, choices: Iterable[Any]) -> None:
    """Refuse a value of an option that is none of its choices."""
    allowed = list(choices)
    if not any(isinstance(value, type(choice)) and value == choice for choice in allowed):
        if hasattr(value, "columns"):
            raise ValueError(f"{option}= takes one of {listing(allowed, 12)}, and not data.")
        raise ValueError(f"{option}={value!r} is not one of {listing(allowed, 12)}.{suggestion(value, allowed)}")


def optional(module: str, extra: str) -> ModuleType:
    """Import a module that comes with an optional extra."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, from glmfit's {extra!r} extra. "
            f'In a clone of glmfit, run: pip install ".[{extra}]"'
        ) from error


def as_mapping(value: Any, option: str, example: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"{option}= takes a dict, as in {option}={example}, but got {value!r}.")
    return value

"""Checks on text that is about to become a factor: is it really numbers or dates, or labels typed in two ways?"""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from numbers import Real
from typing import Any

from glmfit.errors import DataError, DataWarning, listing, warn

_CURRENCY = r"(?:[$€£¥₹]|USD|EUR|GBP|CHF)?"
_DIGITS = r"(?:\d[\d,.'’\s]*|[.,]\d+)(?:[eE][-+]?\d+)?"
_NUMBER = re.compile(rf"['(]?[-+−–]?\s*{_CURRENCY}\s*[-−]?{_DIGITS}\s*{_CURRENCY}%?[-)]?")
_LIMIT = rf"{_CURRENCY}\d[\d.,]*%?"
# Bands such as -69, 70-79 and 80-.
_BAND_UP_TO = re.compile(rf"[-−–]\s*{_LIMIT}")
_CLOSED_BAND = re.compile(rf"{_LIMIT}\s*(?:[-−–]|to)\s*<?{_LIMIT}")
_BAND_FROM = re.compile(rf"{_LIMIT}\s*[-−–]")
# Names of levels, which are neither quantities nor labels for them: region 07, chromosome X, district 2A.
_CODE = re.compile(r"0\d+|\d*[A-Z]{1,2}\d*")
_WITH_UNIT = re.compile(rf"[-+−]?{_DIGITS}\s*([^\W\d][^\d]{{0,8}})")
DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/. ]\d\d?[-/. ]|[-/. ]?[A-Za-z]{3,9}[-/. ]?)\d\d(\d\d)?)([ T].*)?"
)
_MISSING_MARK = re.compile(r"[-–—.?*]+|#.*|n[./]?[ad]\.?|nan|null|none|missing|unknown|<na>|\\n|-?inf", re.IGNORECASE)
# Up to this many whole numbers beside other labels, such as 0, 1, 2 and "3+", are a factor.
_FEW = 10
# The same for categories that show one sign of a Stata or SPSS file, such as stages 1 to 4 and "unknown",
_FEW_IF_SUSPECT = 4
# and for those that show both: they are ordered, and they mix real numbers with text.
_FEW_IF_LABELLED = 2
# So many labels show what a column is, and more would only slow the patterns down.
_MOST_INSPECTED = 500


def refuse_dates(name: str, code: str) -> DataError:
    return DataError(
        f"Column {name!r} holds dates or times, which would become one coefficient each. Make it a number, such as "
        f"(pd.to_datetime(data[{name!r}]) - start).dt.days, or write C({code}) to treat each date as a level."
    )


def has_missing_mark(levels: Sequence[Any]) -> bool:
    return any(isinstance(level, str) and _MISSING_MARK.fullmatch(level) for level in levels)


def check_is_factor(name: str, code: str, levels: Sequence[Any], origin: str) -> None:
    if origin == "text":
        check_is_not_numbers(name, code, levels)
    check_is_not_labelled_number(name, code, levels, origin)


def check_is_not_numbers(name: str, code: str, levels: Sequence[Any]) -> None:
    """Refuse text that would make a dummy of every distinct number."""
    labels = [level for level in levels[:_MOST_INSPECTED] if isinstance(level, str)]
    if not any(character.isdigit() for label in labels for character in label):
        return
    if 2 * sum(bool(DATE.fullmatch(label)) for label in labels) > len(labels):
        raise refuse_dates(name, code)
    numeric = [label for label in labels if _NUMBER.fullmatch(label)]
    bands = _open_bands(labels)
    unsigned = [label for label in numeric if label not in bands]
    if len(unsigned) <= _FEW and all(label.isdigit() for label in unsigned):
        # Only beside measurements are -50 and an accountant's 50- negative numbers.
        numeric = unsigned
    others = [label for label in labels if label not in numeric]
    words = [label for label in others if not _MISSING_MARK.fullmatch(label)]
    measured = len(numeric) > _FEW or not all(label.isdigit() for label in numeric)
    units = [match[1] for label in words if (match := _WITH_UNIT.fullmatch(label))]
    only_numbers = numeric and not words
    mostly_measurements = measured and len(numeric) >= 2 * len(words) > 0
    # Two units allow for "1 day" beside "2 days".
    numbers_with_unit = len(units) > max(_FEW, len(labels) // 2) and len(set(units)) <= 2
    if not (only_numbers or mostly_measurements or numbers_with_unit):
        return
    blocking = others + [label for label in numeric if not re.fullmatch(r"[-+]?\d*\.?\d+", label)]
    rest = (level for level in levels[_MOST_INSPECTED:] if isinstance(level, str) and not _NUMBER.fullmatch(level))
    blocking = [*itertools.islice(rest, 2), *blocking]
    cause = f", because of values such as {listing(blocking, 4)}" if blocking else f" ({listing(numeric, 4)})"
    raise DataError(
        f"Column {name!r} looks like numbers but is stored as text{cause}. Convert it with pd.to_numeric, or read "
        f"the file with na_values=, decimal= or thousands=. If its values are labels, write C({code})."
    )


def _open_bands(labels: Sequence[str]) -> set[str]:
    """The labels such as 80-, and the one such as -69 if it stands beside other bands."""
    bands = set(filter(_BAND_FROM.fullmatch, labels))
    lowest = set(filter(_BAND_UP_TO.fullmatch, labels))
    if len(lowest) == 1 and (bands or any(map(_CLOSED_BAND.match, labels))):
        return bands | lowest
    return bands


def check_is_not_labelled_number(name: str, code: str, levels: Sequence[Any], origin: str) -> None:
    """Refuse a number of which a few values have labels, as Stata and SPSS files give it."""
    labels = [
        level for level in levels if isinstance(level, str) and not (origin == "text" and _NUMBER.fullmatch(level))
    ]
    if not labels or len(levels) - len(labels) <= max(_FEW, len(labels)):
        return
    if origin == "text" or all(isinstance(level, str | Real) for level in levels):
        raise _labelled_number(name, code, labels)


def check_categories(name: str, code: str, used: Sequence[Any], declared: Sequence[Any], is_ordered: bool) -> None:
    """Refuse a categorical predictor that may as well be a number with value labels.

    The labels are sought among all the `declared` categories, since dropping their rows leaves a categorical.
    """
    texts = [level for level in declared if isinstance(level, str)]
    if not texts or len(used) <= _FEW_IF_LABELLED:
        return
    has_real_numbers = any(isinstance(level, Real) for level in used)
    numbers = sum(map(_is_quantity, used[:_MOST_INSPECTED]))
    if numbers <= _FEW_IF_LABELLED:
        return
    labels = [text for text in texts if not _is_quantity(text)]
    if numbers <= len(labels) or all(_CODE.fullmatch(text) and not _MISSING_MARK.fullmatch(text) for text in labels):
        return
    are_bands = all(any(map(str.isdigit, label)) for label in labels)
    if are_bands or not (has_real_numbers or is_ordered):
        most = _FEW
    elif has_real_numbers and is_ordered:
        most = _FEW_IF_LABELLED
    else:
        most = _FEW_IF_SUSPECT
    if numbers > most:
        raise _labelled_number(name, code, labels)


def _is_quantity(level: Any) -> bool:
    if not isinstance(level, str):
        return isinstance(level, Real)
    return bool(_NUMBER.fullmatch(level)) and not (_CODE.fullmatch(level) or _BAND_FROM.fullmatch(level))


def _labelled_number(name: str, code: str, labels: Sequence[str]) -> DataError:
    return DataError(
        f"Column {name!r} looks like a number with labels for some of its values ({listing(labels)}), but every value "
        "would become a level. For a number, replace the labels with numbers or NaN and use pd.to_numeric, or read the "
        f"file with convert_categoricals=False. If its values are levels, write C({code})."
    )


def warn_of_case(name: str, levels: Sequence[Any]) -> None:
    spellings: dict[str, list[str]] = {}
    for level in levels:
        if isinstance(level, str):
            spellings.setdefault(" ".join(unicodedata.normalize("NFKC", level).casefold().split()), []).append(level)
    if twins := [" and ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]:
        warn(
            f"{name!r} has labels that differ only in case or spacing, and they were kept apart: "
            f"{listing(twins, 3, False)}. If they mean the same, tidy the column, as with .str.lower().",
            DataWarning,
        )

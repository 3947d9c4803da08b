"""Labels that are none of the known ones, but may be one of them in another type or spelling.

Where a new label gets a result of its own, as a pooled level or a new group does, such a one must not pass for new.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

import pandas as pd

from glmfit.errors import DataError, listing, plain
from glmfit.formula.text import DATE

#: How files write a missing value. Words such as "none" and "unknown" are left out, as they are often real levels.
MISSING_MARKS = (".", "?", "-", "n/a", "#n/a", "nan", "null", "<na>")
_NUMERAL = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)")
# Spaces, visible or not, and a time of midnight in any zone.
_IDLE = re.compile(r"[ t]00:00(:00(\.0+)?)?(z|[-+]\d\d:\d\d)?$|[\s\u200b\ufeff]")
_TRUTHS = {"false": 0, "true": 1}


def lookalikes(labels: Sequence[Any], known: Sequence[Any]) -> dict[Any, Any]:
    """Of labels that match no known one, those that resemble one, with that one. A known None is a missing value."""
    if not labels:
        return {}
    with_dates = any(isinstance(label, date) for label in (*labels, *known))
    meant = {reading: level for level in known for reading in _readings(level, with_dates)}
    return {label: meant[one] for label in labels for one in _readings(label, with_dates) if one in meant}


def _readings(label: Any, with_dates: bool) -> Sequence[Any]:
    """What is left of a label without its type, case, spaces and padding zeros."""
    if label is None:
        return MISSING_MARKS
    if isinstance(label, int):
        return [label]
    text = unicodedata.normalize("NFKC", str(plain(label)))
    if with_dates and DATE.fullmatch(text) and (when := pd.to_datetime(text, errors="coerce", format="mixed")) == when:
        day_first = pd.to_datetime(text, format="mixed", dayfirst=not text[:4].isdigit())
        return [day_first.tz_localize(None), when.tz_localize(None)]
    text = _IDLE.sub("", text.casefold())
    return [Decimal(text.replace(",", ".")) if _NUMERAL.fullmatch(text) else _TRUTHS.get(text, text)]


def ambiguous(name: str, alike: Mapping[Any, Any], if_new: str) -> DataError:
    pairs = [
        f"{plain(label)!r} looks like {'a missing value' if level is None else repr(plain(level))}"
        for label, level in alike.items()
    ]
    return DataError(
        f"{name} has labels that may be the fit's own in another type or spelling: {listing(pairs, 4, False)}. "
        f"Write them as in the fit's data, as with dtype= and na_values= when reading a file. {if_new}"
    )

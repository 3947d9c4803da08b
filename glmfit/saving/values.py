"""Values as strict JSON. What JSON lacks is an object with one key, a tag from a closed list that starts with $."""

import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

_DTYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}


class Unwritable(TypeError):
    """Its argument is a value that the format has no type for."""


class _Type(NamedTuple):
    kind: Any
    #: To simpler values, and back.
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _zone(moment: dt.datetime) -> str | None:
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def _in_zone(moment: Any, zone: str | None) -> Any:
    return moment if zone is None else moment.astimezone(ZoneInfo(zone))


def _write_array(array: Any) -> list[Any]:
    return [_DTYPES.get(array.dtype.kind, "object"), list(array.shape), list(np.ravel(array))]


def _read_array(parts: list[Any]) -> Any:
    dtype, shape, values = parts
    return np.fromiter(values, {name: name for name in (*_DTYPES.values(), "object")}[dtype]).reshape(shape)


_TYPES = {
    "$float": _Type(float, repr, float),
    "$tuple": _Type(tuple, list, tuple),
    "$set": _Type(set, lambda values: sorted(values, key=repr), set),
    "$map": _Type(dict, lambda pairs: [list(pair) for pair in pairs.items()], dict),
    "$bytes": _Type(bytes, bytes.hex, bytes.fromhex),
    "$decimal": _Type(Decimal, str, Decimal),
    "$date": _Type(dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "$time": _Type(dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "$datetime": _Type(
        dt.datetime, lambda t: [t.isoformat(), _zone(t)], lambda t: _in_zone(dt.datetime.fromisoformat(t[0]), t[1])
    ),
    "$duration": _Type(dt.timedelta, lambda d: [d.days, d.seconds, d.microseconds], lambda d: dt.timedelta(*d)),
    "$timestamp": _Type(
        pd.Timestamp, lambda t: [t.isoformat(), _zone(t)], lambda t: _in_zone(pd.Timestamp(t[0]), t[1])
    ),
    "$timedelta": _Type(pd.Timedelta, lambda d: d.as_unit("ns").value, pd.Timedelta),
    "$period": _Type(pd.Period, lambda p: [p.ordinal, p.freqstr], lambda p: pd.Period(ordinal=p[0], freq=p[1])),
    "$interval": _Type(pd.Interval, lambda i: [i.left, i.right, i.closed], lambda i: pd.Interval(*i)),
    "$array": _Type(np.ndarray, _write_array, _read_array),
    "$series": _Type(pd.Series, lambda s: [s.index.tolist(), s.tolist()], lambda s: pd.Series(s[1], index=s[0])),
}
_TAGS = {entry.kind: tag for tag, entry in _TYPES.items()}


def encode(value: Any) -> Any:
    """The value in JSON's own types. A subclass is not taken for its base, as it would come back changed."""
    if isinstance(value, np.generic):
        value = pd.Index([value])[0] if value.dtype.kind in "Mm" else value.item()
    elif type(value) is range:
        value = list(value)
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        # Most of a file is rows of numbers, which need no visit each.
        is_plain = set(map(type, value)) == {float} and math.isfinite(sum(value))
        return value if is_plain else list(map(encode, value))
    if kind is dict and all(type(key) is str and not key.startswith("$") for key in value):
        return {key: encode(part) for key, part in value.items()}
    if kind not in _TAGS:
        raise Unwritable(value)
    return {_TAGS[kind]: encode(_TYPES[_TAGS[kind]].write(value))}


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(decode, value))
    if not isinstance(value, dict):
        return value
    if any(key.startswith("$") for key in value):
        ((tag, parts),) = value.items()
        return _TYPES[tag].read(decode(parts))
    return {key: decode(part) for key, part in value.items()}

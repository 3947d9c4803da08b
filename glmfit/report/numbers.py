"""Numbers as text. A number that is not zero is never written as 0.000."""

import math
from numbers import Integral

# Outside this range, plain notation has too many zeros to count.
_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-4, 1e7
# A float holds no more decimals than this.
_MOST_DECIMALS = 15
# A ratio this near 1, or a count this near a whole number, is so but for rounding.
_IS_ONE, _IS_WHOLE = 1e-10, 1e-6


def number(value: float, digits: int = 3) -> str:
    """About `digits` significant digits, and all the digits before the point."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    if value == 0:
        return "0"
    if not _SMALLEST_PLAIN <= abs(value) < _LARGEST_PLAIN:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{decimals_for(value, digits)}f}"


def decimals_for(value: float, digits: int) -> int:
    """The decimals that show this many significant digits."""
    return max(digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2]), 0)


def fixed(value: float, decimals: int) -> str:
    """With just so many decimals. A number too small for them is written as a bound, such as <0.001."""
    if not math.isfinite(value) or abs(value) >= _LARGEST_PLAIN:
        return number(value)
    if value and not float(f"{value:.{decimals}f}"):
        return f"{'<' if value > 0 else '>-'}{10**-decimals:.{decimals}f}"
    return f"{value or 0:.{decimals}f}"


def scientific(value: float) -> str:
    return f"{value:.2e}" if math.isfinite(value) and value else number(value)


def check_digits(digits: int | None) -> None:
    if digits is not None and not (isinstance(digits, Integral) and 0 <= digits <= _MOST_DECIMALS):
        raise ValueError(f"digits={digits!r} is the number of decimals: a whole number from 0 to {_MOST_DECIMALS}.")


def estimate(value: float, decimals: int | None = None, spread: float = math.nan) -> str:
    """As journals print them: 2578, 18.7, 1.84, 0.29, 0.074.

    `decimals` fixes their number. Otherwise there are more where a narrow `spread` (an interval's width) needs them.
    """
    if not math.isfinite(value) or value == 0 or abs(value) >= _LARGEST_PLAIN:
        return number(value)
    if decimals is not None and float(f"{value:.{decimals}f}"):
        return f"{value:.{decimals}f}"
    if abs(value) < _SMALLEST_PLAIN:
        return number(value)
    decimals = decimals_for(value, 3 if abs(value) >= 1 else 2)
    if 0 < spread < math.inf:
        decimals = max(decimals, min(decimals_for(spread / 3, 1), decimals_for(value, 10)))
    return f"{value:.{decimals}f}"


def ratio(value: float, decimals: int | None = None, spread: float = math.nan) -> str:
    """Like `estimate`, with more decimals where it would round to 1 and hide which side it is on."""
    text, gap = estimate(value, decimals, spread), abs(value - 1)
    if decimals is None and gap > _IS_ONE and float(text) == 1:
        return f"{value:.{decimals_for(gap, 1)}f}"
    return text


def with_limits(value: float, low: float, high: float, is_ratio: bool, decimals: int | None = None) -> tuple[str, str]:
    """An estimate and its interval, rounded alike."""
    write, spread = ratio if is_ratio else estimate, float(high) - float(low)
    limits = [write(limit, decimals, spread) or "n/a" for limit in (low, high)]
    return write(value, decimals, spread) or "n/a", "" if limits == ["n/a", "n/a"] else " to ".join(limits)


def p_value(value: float) -> str:
    return "" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def p_statement(value: float) -> str:
    """For a sentence: p = 0.012, or p < 0.001."""
    text = p_value(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text or 'n/a'}"


def count(value: float) -> str:
    """A number of rows, which weights may have made fractional."""
    return f"{value:,.0f}" if abs(value - round(value)) < _IS_WHOLE or value >= 1000 else number(value, 4)


def events(happened: float, size: float) -> str:
    """Such as 30/74 (40.5), for a column headed events/N (%)."""
    return f"{count(happened)}/{count(size)}" + (f" ({fixed(100 * happened / size, 1)})" if size else "")


def interval_name(level: float) -> str:
    return f"{100 * level:g}% CI"


def degrees(df: float) -> str:
    """Degrees of freedom that need not be whole."""
    if math.isnan(df):
        return ""
    return f"{df:.1f}" if df < 100 else f"{df:,.0f}"

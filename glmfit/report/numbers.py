"""Numbers as text. A number that is not zero is never written as 0.000."""

import math
from numbers import Integral

# Outside this range, plain notation has too many zeros to count.
_SMALLEST_PLAIN, _LARGEST_PLAIN = 1e-4, 1e7
# A float holds no more decimals than this.
_MOST_DECIMALS = 15
# A count this near a whole number is one but for rounding.
_IS_WHOLE = 1e-6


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


def estimate(value: float, decimals: int | None = None) -> str:
    """As journals print them: 2578, 18.7, 1.84, 0.29, 0.074. `decimals` fixes their number."""
    if not math.isfinite(value) or value == 0 or abs(value) >= _LARGEST_PLAIN:
        return number(value)
    if decimals is not None and float(f"{value:.{decimals}f}"):
        return f"{value:.{decimals}f}"
    return number(value, 2 if _SMALLEST_PLAIN <= abs(value) < 1 else 3)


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

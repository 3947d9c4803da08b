"""Numbers as text. A number that is not zero is never written as 0.000."""

import math


def number(value: float, digits: int = 3) -> str:
    """About `digits` significant digits, and all the digits before the point."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e7:
        return f"{value:.{digits - 1}e}"
    rounded = float(f"{value:.{digits - 1}e}")
    return f"{value:.{max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)}f}"


def ratio(value: float, digits: int = 3) -> str:
    """Like `number`, with more decimals where it would round to 1."""
    gap = abs(value - 1)
    if 0 < gap < 0.01:
        return f"{value:.{min(1 - math.floor(math.log10(gap)), 12)}f}"
    return number(value, digits)


def p_value(value: float) -> str:
    return "" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"

"""What the figures share: the Axes, the colours, and text that stays text."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.errors import optional
from glmfit.report.for_paper import without_advice
from glmfit.report.sheet import printable

# Okabe and Ito's colours, which readers with any kind of colour vision can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F7F")
_MARKERS = "osD^v"
GUIDE = {"color": "0.55", "linewidth": 0.9, "linestyle": "--", "zorder": 1}
#: Places for a legend that keep it off the data.
ABOVE = {"loc": "lower center", "bbox_to_anchor": (0.5, 1)}
BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
#: More points than this only hide each other, and make a figure slow and large.
MOST_POINTS = 5_000


def colour(k: int) -> str:
    return _COLOURS[k % len(_COLOURS)]


def marker(k: int) -> str:
    return _MARKERS[k % len(_MARKERS)]


def palette(count: int) -> list[Any]:
    """So many colours, no two alike."""
    if count <= len(_COLOURS):
        return list(_COLOURS[:count])
    return list(map(tuple, optional("matplotlib", "plot").colormaps["turbo"](np.linspace(0.05, 0.95, count))))


def footnote(ax: Any, cautions: Sequence[str], notes: Sequence[str] = (), overhang: float = 0) -> None:
    """Write cautions under the x axis, so that they go wherever the figure goes. They start `overhang` points left."""
    lines = [*(f"! {text}" for text in map(without_advice, cautions) if text), *map(without_advice, notes)]
    if lines:
        width = max(int(13 * ax.get_position().width * ax.figure.get_figwidth()), 30)
        text = "\n".join(textwrap.fill(literal(line), width) for line in lines)
        place = {
            "xycoords": ("axes fraction", ax.xaxis.label),
            "xytext": (-overhang, -6),
            "textcoords": "offset points",
        }
        ax.annotate(text, (0, 0), va="top", fontsize="x-small", color="0.3", **place)


def literal(text: Any) -> str:
    """Between two dollar signs matplotlib would read mathematics."""
    return printable(str(text)).replace("$", r"\$")


def figure(size: tuple[float, float], rows: int = 1, columns: int = 1) -> tuple[Any, Any]:
    return optional("matplotlib.pyplot", "plot").subplots(rows, columns, figsize=size, layout="constrained")


def axes(ax: Any, x: str, y: str, size: tuple[float, float] = (5.6, 3.8)) -> Any:
    ax = figure(size)[1] if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel=literal(x), ylabel=literal(y))
    return ax


def legend(ax: Any, entries: Sequence[tuple[Any, Any]], **options: Any) -> None:
    """Add (artist, name) pairs to the legend, after any that an earlier plot put there."""
    old = ax.get_legend()
    earlier = [] if old is None else [(h, t.get_text()) for h, t in zip(old.legend_handles, old.get_texts())]
    named = earlier + [(artist, legend_name(name)) for artist, name in entries if name != ""]
    if named:
        ax.legend(*zip(*named), **{"frameon": False, "fontsize": "small"} | options)


def legend_name(name: Any) -> str:
    """matplotlib leaves out a name that starts with an underscore."""
    return f" {literal(name)}" if str(name).startswith("_") else literal(name)


def label_points(ax: Any, named: Sequence[tuple[Any, Array]], crowd: Array) -> None:
    """Write each name at the corner of its point where it covers the fewest of the crowd and of the other names."""
    ax.autoscale_view()
    pixels, taken = ax.transData.transform(crowd), list[Any]()

    def covered(text: Any) -> int:
        box = text.get_window_extent().padded(2)
        return box.count_contains(pixels) + len(pixels) * box.count_overlaps(taken)

    for name, point in named:
        look = {"textcoords": "offset points", "fontsize": "small"}
        corners = [
            ax.annotate(literal(name), tuple(point), (x, y), ha=ha, va=va, **look)
            for y, va in ((3, "bottom"), (-3, "top"))
            for x, ha in ((4, "left"), (-4, "right"))
        ]
        best = min(corners, key=covered)
        for text in corners:
            if text is not best:
                text.remove()
        taken.append(best.get_window_extent())


def thinned(size: int, most: int = MOST_POINTS) -> Array:
    """The positions of at most so many rows: always the same ones, in order."""
    return np.arange(size) if size <= most else np.sort(np.random.default_rng(0).choice(size, most, replace=False))


def evenly_spaced(size: int, most: int) -> Array:
    """The positions of at most so many ordered rows, with the first and the last."""
    return np.unique(np.linspace(0, size - 1, most).round().astype(int))


def whole_ticks(ax: Any) -> None:
    ax.xaxis.set_major_locator(optional("matplotlib.ticker", "plot").MaxNLocator(integer=True))


def log_ticks(ax: Any, which: str = "x") -> None:
    """Plain numbers on a logarithmic axis, such as 0.5, 1, 2, 5."""
    ticker, axis = optional("matplotlib.ticker", "plot"), ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_view_interval()
    decades = np.log10(high) - np.log10(low)
    if decades < 0.8:
        axis.set_major_locator(ticker.MaxNLocator(5))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if decades < 2.8 else (1,), numticks=9))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:.10g}"))
    axis.set_minor_locator(ticker.NullLocator())

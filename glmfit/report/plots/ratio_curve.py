"""A curve of ratios on a log axis, above the distribution of its variable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.report.plots.canvas import GUIDE, literal, log_ticks
from glmfit.report.plots.curves import curves

# The histogram has this share of the height to itself, and this share is left clear around the curves.
_STRIP, _MARGIN = 0.12, 0.04
# A band may widen the axis by this factor beyond the curves. A wider one is cut off, or they would look flat.
_WIDEST_BAND = 100
# Ratios are drawn up to this size, so that the axis does not overflow.
_LARGEST = 1e50
# With fewer values there is no curve to see.
_LEAST_VALUES = 4


@dataclass(frozen=True, eq=False)
class CurveFigure:
    #: The `value`, `estimate`, `conf_low` and `conf_high` of one curve after another.
    points: pd.DataFrame
    #: The names and levels that tell each curve apart.
    groups: Sequence[Mapping[str, str]]
    x: str
    y: str
    reference: float
    histogram: tuple[Array, Array] | None
    tests: Sequence[str]
    cautions: Sequence[str]


def ratio_curve(figure: CurveFigure, ax: Any) -> Any:
    count = len(figure.points) // len(figure.groups)
    if count < _LEAST_VALUES:
        raise ValueError(f"A curve needs {_LEAST_VALUES} or more values. Give more in values=, or leave it out.")
    frame = figure.points[["estimate", "conf_low", "conf_high"]].clip(1 / _LARGEST, _LARGEST)
    low, high = _range(frame)
    # A space keeps a variable's name clear of the others.
    frame[f"{figure.x} "] = figure.points["value"]
    for name in figure.groups[0]:
        frame[f" {name}"] = np.repeat([group[name] for group in figure.groups], count)
    is_new = ax is None
    ax = curves(frame, f"{figure.x} ", [f" {name}" for name in figure.groups[0]], figure.y, figure.cautions, ax)
    strip = 0 if figure.histogram is None else _STRIP
    height = np.log(high / low) / (1 - strip - 2 * _MARGIN)
    ax.set_yscale("log")
    low, high = low / np.exp(_MARGIN * height), high * np.exp(_MARGIN * height)
    ax.set_ylim(low, high)
    log_ticks(ax, "y")
    # No tick stands beside the histogram, which has its own scale.
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.set_ylim(low / np.exp(strip * height), high)
    ax.axhline(1, **GUIDE)
    ax.plot(figure.reference, 1, marker="o", markersize=5, color="0.2")
    if figure.histogram is not None:
        weights, edges = figure.histogram
        look = {"transform": ax.get_xaxis_transform(), "color": "0.8", "linewidth": 0, "step": "post", "zorder": 0}
        ax.fill_between(edges, np.append(weights, 0) * strip / (weights.max() or 1), **look)
    ax.set_title("\n".join(map(literal, figure.tests)), loc="left", fontsize="small")
    if is_new:
        ax.figure.set_figheight(ax.figure.get_figheight() + 0.15 * len(figure.tests))
        if ax.get_legend() is not None:
            # The bands leave no corner free.
            ax.get_legend().set_loc("upper left")
            ax.get_legend().set_bbox_to_anchor((1, 1))
            ax.figure.set_figwidth(7.2)
    return ax


def _range(frame: pd.DataFrame) -> tuple[float, float]:
    """Of the curves, the ratio 1, and as much of the bands as there is room for."""
    ratios = np.append(frame["estimate"].dropna(), 1)
    every = np.append(frame.to_numpy(), 1)
    low = max(np.nanmin(every), ratios.min() / _WIDEST_BAND)
    high = min(np.nanmax(every), ratios.max() * _WIDEST_BAND)
    return (low, high) if low < high else (0.5, 2)

"""The ROC curve, the calibration curve and the confusion table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import TINY
from glmfit.report import numbers
from glmfit.report.plots.canvas import BESIDE, GUIDE, MOST_POINTS, axes, colour, legend, literal

_SQUARE = (4.4, 4.2)
# A legend of so many lines stays below this sensitivity.
_MOST_INSIDE, _LEGEND_TOP = 3, 0.25


def roc(curves: Mapping[Any, pd.DataFrame], areas: Sequence[float], ax: Any) -> Any:
    ax = axes(ax, "1 − specificity", "Sensitivity", _SQUARE)
    earlier = sum(line.get_gid() == "roc" for line in ax.lines)
    ax.plot([0, 1], [0, 1], **GUIDE)
    entries = []
    for k, ((name, curve), area) in enumerate(zip(curves.items(), areas), earlier):
        shown = curve.iloc[np.unique(np.linspace(0, len(curve) - 1, MOST_POINTS).round().astype(int))]
        (line,) = ax.plot(1 - shown["specificity"], shown["sensitivity"], color=colour(k), linewidth=1.8, gid="roc")
        entries.append((line, f"AUC {area:.3f}" if name is None else f"{name}: AUC {area:.3f}"))
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    # The corner under the diagonal is free, unless a curve is worse than chance or the legend is long.
    is_free = all(_is_clear_of_corner(line) for line in ax.lines if line.get_gid() == "roc")
    legend(ax, entries, **({"loc": "lower right"} if is_free and earlier + len(entries) <= _MOST_INSIDE else BESIDE))
    return ax


def _is_clear_of_corner(line: Any) -> bool:
    x, y = map(np.asarray, line.get_data())
    return not np.any((x > _LEGEND_TOP) & (y < _LEGEND_TOP))


def calibration(groups: Mapping[Any, pd.DataFrame], smooth: Mapping[Any, pd.DataFrame], ax: Any) -> Any:
    ax = axes(ax, "Predicted risk", "Observed rate", _SQUARE)
    earlier = sum(line.get_gid() == "calibration" for line in ax.lines)
    entries, top = [], ax.get_xlim()[1] / 1.03 if earlier else 0.0
    for k, (name, binned) in enumerate(groups.items(), earlier):
        curve, ink = smooth[name], colour(k)
        if len(groups) == 1:
            ax.fill_between(
                curve["predicted"], curve["conf_low"], curve["conf_high"], color=ink, alpha=0.13, linewidth=0
            )
        ax.plot(curve["predicted"], curve["observed"], color=ink, linewidth=1.6)
        ax.vlines(binned["predicted"], binned["conf_low"], binned["conf_high"], color=ink, linewidth=0.9, alpha=0.7)
        (dots,) = ax.plot(binned["predicted"], binned["observed"], "o", color=ink, markersize=4.5, gid="calibration")
        entries.append((dots, "" if name is None else name))
        top = max(top, *binned["conf_high"], *binned["predicted"], *curve["predicted"])
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=(-0.02 * top, 1.03 * top), ylim=(-0.02 * top, 1.03 * top))
    legend(ax, entries, **BESIDE)
    return ax


def confusion(table: pd.DataFrame, ax: Any) -> Any:
    """Shaded by the share of each observed class."""
    ax = axes(ax, "Predicted", "Observed", _SQUARE)
    counts = table.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), TINY)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (i, j), count in np.ndenumerate(counts):
        ax.text(j, i, numbers.count(count), ha="center", va="center", color="white" if shares[i, j] > 0.6 else "black")
    ax.set_xticks(range(len(table)), map(literal, table.columns))
    ax.set_yticks(range(len(table)), map(literal, table.index))
    return ax

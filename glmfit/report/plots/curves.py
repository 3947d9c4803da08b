"""Predictions against a variable: curves with bands for a number, points with bars for a factor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmfit.report.plots.canvas import axes, colour, legend, literal


def curves(frame: pd.DataFrame, x: str, groups: Sequence[str], y: str, ax: Any) -> Any:
    """One curve for each combination of the `groups` columns."""
    ax = axes(ax, x.strip(), y)
    levels = list(dict.fromkeys(frame[x]))
    is_curve = frame[x].dtype.kind in "if" and len(levels) > 3
    parts = list(frame.groupby(list(groups), sort=False)) if groups else [((), frame)]
    entries = []
    for k, (values, part) in enumerate(parts):
        if is_curve:
            part = part.sort_values(x)
            ax.fill_between(part[x], part["conf_low"], part["conf_high"], color=colour(k), alpha=0.16, linewidth=0)
            (artist,) = ax.plot(part[x], part["estimate"], color=colour(k), linewidth=2)
        else:
            places = np.array([levels.index(level) for level in part[x]]) + 0.4 * (k - (len(parts) - 1) / 2) / len(
                parts
            )
            ax.vlines(places, part["conf_low"], part["conf_high"], color=colour(k))
            (artist,) = ax.plot(places, part["estimate"], "o", color=colour(k))
        entries.append((artist, ", ".join(f"{name.strip()} = {value}" for name, value in zip(groups, values))))
    if not is_curve:
        ax.set_xticks(range(len(levels)), map(literal, levels))
        ax.set_xlim(-0.5, len(levels) - 0.5)
    legend(ax, entries)
    return ax

"""The Love plot: each variable's standardised mean difference."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glmfit.report.plots.canvas import ABOVE, GUIDE, axes, colour, legend, literal, marker

# By convention, groups are balanced below this difference.
_BALANCED = 0.1


def love_plot(differences: Sequence[tuple[str, float]], name: str, ax: Any) -> Any:
    """On the Axes of an earlier one, the variables keep their rows and the points get another colour."""
    if not differences:
        raise ValueError("This table compares no groups, so it has no differences to plot. Give describe() a by=.")
    ax = axes(ax, "Absolute standardised mean difference", "", (6, 1.3 + 0.25 * len(differences)))
    earlier = 0 if ax.get_legend() is None else len(ax.get_legend().get_texts())
    ordered = sorted(differences, key=lambda pair: -np.nan_to_num(pair[1], nan=-1))
    names, values = np.array([literal(label) for label, _ in ordered]), np.array([value for _, value in ordered])
    look = {"color": colour(earlier), "linestyle": "", "markersize": 6, "clip_on": False}
    (points,) = ax.plot(np.where(np.isinf(values), np.nan, values), names, marker=marker(earlier), **look)
    if (infinite := np.isinf(values)).any():
        ax.plot(np.ones(infinite.sum()), names[infinite], marker=">", transform=ax.get_yaxis_transform(), **look)
    if not earlier:
        ax.axvline(_BALANCED, **GUIDE)
    widest = max(1.05 * values[np.isfinite(values)].max(initial=2 * _BALANCED), ax.get_xlim()[1] if earlier else 0)
    ax.set(xlim=(0, widest), ylim=(len(ax.get_yticks()) - 0.4, -0.6))
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)
    ax.tick_params(axis="y", length=0, pad=6)
    legend(ax, [(points, name)], **ABOVE, ncols=3)
    return ax

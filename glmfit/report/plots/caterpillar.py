"""The caterpillar plot: the groups' effects in order, with their intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmfit.report import numbers
from glmfit.report.labels import DisplayNames
from glmfit.report.plots.canvas import GUIDE, axes, colour, evenly_spaced, figure, literal

# With more groups than this, their names could not be read. With more than the second, their intervals only overlap.
_MOST_NAMED, _MOST_DRAWN = 40, 1_000


def caterpillar(frame: pd.DataFrame, names: Mapping[str, str], words: DisplayNames, level: float, ax: Any) -> Any:
    """One panel for each effect. It returns the first."""
    effects = list(frame.groupby(["group", "term"], sort=False))
    if ax is not None and len(effects) > 1:
        raise ValueError(
            "These are several effects, for several panels. Choose one with group= and term=, or omit ax=."
        )
    panels = [ax]
    if ax is None:
        most = max(len(rows) for _, rows in effects)
        size = (1.5 + 3.2 * len(effects), max(1.2 + 0.17 * most, 3) if most <= _MOST_NAMED else 4.2)
        panels = list(np.atleast_1d(figure(size, 1, len(effects))[1]))
    for ((group, term), rows), panel in zip(effects, panels):
        ordered = rows.sort_values("estimate", kind="stable")
        ranks = evenly_spaced(len(rows), _MOST_DRAWN)
        shown, is_named, name = ordered.iloc[ranks], len(rows) <= _MOST_NAMED, words.variable(group)
        axes(panel, f"{names[term]} ({numbers.interval_name(level)})", name if is_named else f"{name}, by rank")
        look = {"color": colour(0), "linewidth": 1.2 if is_named else 0.5, "alpha": 1 if is_named else 0.4}
        panel.hlines(ranks + 1, shown["conf_low"], shown["conf_high"], **look)
        panel.plot(shown["estimate"], ranks + 1, "o", color=colour(0), markersize=4 if is_named else 1.5)
        panel.axvline(0, **GUIDE)
        if is_named:
            panel.set_yticks(ranks + 1, [literal(words.level(group, one)) for one in shown["level"]], fontsize="small")
    return panels[0]

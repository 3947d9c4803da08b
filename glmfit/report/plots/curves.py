"""Predictions against a variable: curves with bands for a number, points with bars for a factor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import optional
from glmfit.report.labels import DisplayNames
from glmfit.report.plots.canvas import ABOVE, BESIDE, axes, footnote, legend, literal, palette

_DASHES = ("-", "--", ":", "-.", (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dvx"
# More entries than this do not fit in one line above the curves.
_LEGEND_ABOVE = 3


def curves(
    frame: pd.DataFrame,
    x: str,
    groups: Sequence[str],
    y: str,
    cautions: Sequence[str],
    ax: Any,
    words: DisplayNames | None = None,
) -> Any:
    """One curve for each combination of the `groups` columns. Of several, one sets the dashes and the rest colours."""
    words = words or DisplayNames()
    levels = list(dict.fromkeys(frame[x]))
    is_curve = frame[x].dtype.kind in "if" and len(levels) > 3
    fewest = min(groups, key=lambda name: frame[name].nunique(), default="")
    dashed = [fewest] if len(groups) > 1 and frame[fewest].nunique() <= len(_DASHES) else []
    hues, hue_names = _coded(frame, [name for name in groups if name not in dashed], words)
    styles, style_names = _coded(frame, dashed, words)
    is_crowded = len(hue_names) + (len(style_names) if dashed else 0) > _LEGEND_ABOVE
    ax, inks = (
        axes(ax, words.variable(x).strip(), y, (7.2 if is_crowded else 5.6, 3.8 + 0.5 * len(cautions))),
        palette(len(hue_names)),
    )

    def look(style: int) -> dict[str, Any]:
        return {"linestyle": _DASHES[style], "linewidth": 2} if is_curve else {"marker": _MARKERS[style], "ls": ""}

    pairs = list(dict.fromkeys(zip(hues, styles)))
    for k, (hue, style) in enumerate(pairs):
        part, ink = frame[(hues == hue) & (styles == style)], inks[hue]
        if is_curve:
            part, shade = part.sort_values(x), 0.16 if len(pairs) <= 6 else 0.08
            places = part[x]
            ax.fill_between(places, part["conf_low"], part["conf_high"], color=ink, alpha=shade, linewidth=0)
        else:
            places = np.array([levels.index(level) for level in part[x]]) + 0.6 * ((k + 0.5) / len(pairs) - 0.5)
            ax.vlines(places, part["conf_low"], part["conf_high"], color=ink)
        ax.plot(places, part["estimate"], color=ink, **look(style))
    if not is_curve:
        ax.set_xticks(range(len(levels)), [literal(words.level(x, level)) for level in levels])
        ax.set_xlim(-0.5, len(levels) - 0.5)
    key = optional("matplotlib.lines", "plot").Line2D
    entries = [(key([], [], color=ink, **look(0)), name) for ink, name in zip(inks, hue_names)]
    entries += [(key([], [], color="0.3", **look(style)), name) for style, name in enumerate(style_names)]
    legend(ax, entries, **(BESIDE | {"handlelength": 3} if is_crowded else ABOVE | {"ncols": _LEGEND_ABOVE}))
    footnote(ax, cautions)
    return ax


def _coded(frame: pd.DataFrame, names: Sequence[str], words: DisplayNames) -> tuple[Array, list[str]]:
    """Each row's combination of these columns, and the words for each combination."""
    texts = [words.setting({name.strip(): frame[name].iloc[i] for name in names}) for i in range(len(frame))]
    codes, distinct = pd.factorize(np.array(texts, dtype=object))
    return codes, list(distinct)

"""Curves of performance, which several models can share: ROC, calibration, net benefit and gains. And confusion."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmfit.arrays import TINY
from glmfit.diagnostics.calibration import Agreement
from glmfit.report import numbers
from glmfit.report.plots.canvas import (
    BESIDE,
    GUIDE,
    MOST_POINTS,
    axes,
    colour,
    evenly_spaced,
    legend,
    legend_name,
    literal,
)

_SQUARE = (4.4, 4.2)
# A legend of so many lines stays below this sensitivity.
_MOST_INSIDE, _LEGEND_TOP = 3, 0.25
_UNDER_DIAGONAL, _OVER = {"loc": "lower right"}, {"loc": "lower left", "bbox_to_anchor": (0, 1)}
# A legend with a longer line than this would reach the curves, so it goes over the plot.
_LONGEST_INSIDE = 30
# The histograms of risk fill this share of a calibration plot's height, under its zero.
_SPREAD_HEIGHT = 0.14
# A decision curve is cut off at this share of its height below zero, as treating all falls without bound.
_BELOW_ZERO = 0.15


class CurveLabel(NamedTuple):
    """What a curve is called. A name that the user did not give shows only once models share the Axes."""

    name: str
    is_given: bool = False


def _drawn(ax: Any, kind: str) -> list[Any]:
    return [line for line in ax.lines if line.get_gid() == kind]


def _name_curves(ax: Any, label: CurveLabel, entries: Sequence[tuple[Any, str]], is_alone: bool, **place: Any) -> None:
    """Each entry is an artist, and what to say of it after the model's name. The legend lists all that have a label."""
    for artist, detail in entries:
        artist.set_label(legend_name(f"{label.name}: {detail}" if detail else label.name))
    short = {artist: legend_name(detail) for artist, detail in entries} if is_alone and not label.is_given else {}
    shown = [(artist, short.get(artist, name)) for artist, name in zip(*ax.get_legend_handles_labels())]
    # The guides of a decision curve go after the models.
    shown.sort(key=lambda entry: entry[0].get_gid() in ("all", "none"))
    if shown := [(artist, name) for artist, name in shown if name]:
        is_long = max(len(name) for _, name in shown) > _LONGEST_INSIDE
        ax.legend(*zip(*shown), frameon=False, fontsize="small", **(_OVER if is_long else place))


def _of_class(name: Any, detail: str = "") -> str:
    return ", ".join(filter(None, ["" if name is None else str(name), detail]))


def roc(curves: Mapping[Any, pd.DataFrame], areas: Sequence[float], label: CurveLabel, ax: Any) -> Any:
    ax = axes(ax, "1 − specificity", "Sensitivity", _SQUARE)
    earlier = len(_drawn(ax, "roc"))
    ax.plot([0, 1], [0, 1], **GUIDE)
    entries = []
    for k, ((name, curve), area) in enumerate(zip(curves.items(), areas), earlier):
        shown = curve.iloc[evenly_spaced(len(curve), MOST_POINTS)]
        (line,) = ax.plot(1 - shown["specificity"], shown["sensitivity"], color=colour(k), linewidth=1.8, gid="roc")
        entries.append((line, f"AUC {area:.3f}" if name is None else f"{name}: AUC {area:.3f}"))
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    # The corner under the diagonal is free, unless a curve is worse than chance or the legend is long.
    is_free = all(map(_is_clear_of_corner, _drawn(ax, "roc"))) and earlier + len(entries) <= _MOST_INSIDE
    _name_curves(ax, label, entries, not earlier, **(_UNDER_DIAGONAL if is_free else BESIDE))
    return ax


def paired_rocs(models: Sequence[tuple[Mapping[Any, pd.DataFrame], Sequence[float], str]], ax: Any) -> Any:
    for curves, areas, name in models:
        ax = roc(curves, areas, CurveLabel(name, True), ax)
    return ax


def _is_clear_of_corner(line: Any) -> bool:
    x, y = map(np.asarray, line.get_data())
    return not np.any((x > _LEGEND_TOP) & (y < _LEGEND_TOP))


def _curves(found: Mapping[Any, Agreement], ax: Any) -> tuple[Any, list[Any], float]:
    """The Axes, the dots of each class, and the largest risk or rate to show."""
    ax = axes(ax, "Predicted risk", "Observed rate", _SQUARE)
    earlier = len(_drawn(ax, "calibration"))
    artists, top = [], ax.get_xlim()[1] / 1.03 if earlier else 0.0
    for k, one in enumerate(found.values(), earlier):
        binned, curve, ink = one.groups, one.smooth, colour(k)
        if len(found) == 1:
            ax.fill_between(
                curve["predicted"], curve["conf_low"], curve["conf_high"], color=ink, alpha=0.13, linewidth=0
            )
        if "corrected" in curve:
            ax.plot(curve["predicted"], curve["observed"], color=ink, linewidth=1.2, linestyle=":")
        ax.plot(
            curve["predicted"], curve["corrected" if "corrected" in curve else "observed"], color=ink, linewidth=1.6
        )
        ax.vlines(binned["predicted"], binned["conf_low"], binned["conf_high"], color=ink, linewidth=0.9, alpha=0.7)
        artists += ax.plot(binned["predicted"], binned["observed"], "o", color=ink, markersize=4.5, gid="calibration")
        top = max(top, *binned["conf_high"], *binned["predicted"], *curve["predicted"])
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.set(xlim=(-0.02 * top, 1.03 * top), ylim=(-0.02 * top, 1.03 * top))
    return ax, artists, top


def calibration_curves(found: Mapping[Any, Agreement], ax: Any) -> Any:
    """The curves alone, for a small panel."""
    ax, artists, _ = _curves(found, ax)
    legend(ax, list(zip(artists, map(_of_class, found))), **BESIDE)
    return ax


def calibration(found: Mapping[Any, Agreement], label: CurveLabel, ax: Any) -> Any:
    """The curves, with the spread of the risks under them. A lone curve has its statistics in the corner."""
    ax, artists, top = _curves(found, ax)
    is_lone = len(_drawn(ax, "calibration")) == 1
    for artist, one in zip(artists, found.values()):
        _spread(ax, one.spread, artist.get_color())
    ax.set(xlim=(-0.02 * top, 1.03 * top), ylim=(-1.2 * _SPREAD_HEIGHT / (1 - _SPREAD_HEIGHT) * top, 1.03 * top))
    ax.set_yticks([tick for tick in ax.get_xticks() if 0 <= tick <= 1.03 * top])
    for text in [text for text in ax.texts if text.get_gid() == "statistics"]:
        text.remove()
    statistics = [_statistics(one) for one in found.values()]
    if is_lone:
        lines = [f"{name} {value}" for name, value in statistics[0].items()]
        if "corrected" in next(iter(found.values())).smooth:
            lines = ["Bootstrap-corrected (dotted: apparent)", *lines]
        ax.text(0.03, 0.98, "\n".join(lines), transform=ax.transAxes, va="top", fontsize="small", gid="statistics")
    details = [
        _of_class(key, f"intercept {own['Intercept']}, slope {own['Slope']}") for key, own in zip(found, statistics)
    ]
    if is_lone and not label.is_given:
        artists[0].set_label(legend_name(f"{label.name}: {details[0]}"))
    else:
        is_alone = len(_drawn(ax, "calibration")) == len(found)
        _name_curves(ax, label, list(zip(artists, details)), is_alone, **_OVER)
    return ax


def _statistics(found: Agreement) -> dict[str, str]:
    measures = found.measures.set_index("term")
    values = measures["corrected" if "corrected" in measures else "estimate"]
    shown = {
        "Intercept": (values["intercept"], 2),
        "Slope": (values["slope"], 2),
        "AUC": (found.auc, 3),
        "Brier": (values["brier"], 3),
    }
    return {name: "n/a" if np.isnan(value) else f"{value:z.{decimals}f}" for name, (value, decimals) in shown.items()}


def _spread(ax: Any, spread: pd.DataFrame, ink: str) -> None:
    """Events rise from a line and others hang from it, each scaled to its own tallest bar."""
    edges, middle = np.append(spread["low"], spread["high"].iloc[-1]), _SPREAD_HEIGHT / 2 + 0.005
    is_first = not any(patch.get_gid() == "spread" for patch in ax.patches)
    for column, word, sign in (("events", "events", 1), ("others", "no event", -1)):
        heights = middle + sign * _SPREAD_HEIGHT / 2 * spread[column] / spread[column].max()
        look = {"color": ink, "alpha": 0.45 if sign > 0 else 0.25, "linewidth": 0, "gid": "spread"}
        ax.stairs(heights, edges, baseline=middle, fill=True, transform=ax.get_xaxis_transform(), **look)
        if is_first:
            place = {"transform": ax.transAxes, "ha": "right", "va": "center"}
            ax.text(-0.01, middle + sign * _SPREAD_HEIGHT / 5, word, fontsize="x-small", color="0.4", **place)


def decision_curve(curves: Mapping[Any, pd.DataFrame], label: CurveLabel, ax: Any) -> Any:
    ax = axes(ax, "Threshold risk", "Net benefit")
    earlier, entries = len(_drawn(ax, "benefit")), []
    top = ax.get_ylim()[1] / 1.05 if earlier else 0.0
    for k, (name, curve) in enumerate(curves.items(), earlier):
        x, look = curve["threshold"], {"marker": "o" if len(curve) == 1 else ""}
        (line,) = ax.plot(x, curve["net_benefit"], color=colour(k), linewidth=1.8, gid="benefit", **look)
        entries.append((line, _of_class(name)))
        guide = "" if _drawn(ax, "all") else "Treat all"
        ax.plot(x, curve["treat_all"], color="0.45", linewidth=1.1, gid="all", label=guide, **look)
        top = max(top, curve["net_benefit"].max(), curve["treat_all"].max())
    if not earlier:
        ax.axhline(0, label="Treat none", gid="none", **GUIDE)
    if top > 0:
        ax.set_ylim(-_BELOW_ZERO * top, 1.05 * top)
    # Beside the two guides, even a lone curve needs its name.
    _name_curves(ax, label._replace(is_given=label.is_given or None in curves), entries, not earlier, loc="upper right")
    return ax


def gains(frames: Mapping[Any, pd.DataFrame], label: CurveLabel, ax: Any) -> Any:
    ax = axes(ax, "Share of rows, from the highest risk down", "Share of events captured", _SQUARE)
    earlier, entries = len(_drawn(ax, "gains")), []
    ax.plot([0, 1], [0, 1], **GUIDE)
    for k, (name, frame) in enumerate(frames.items(), earlier):
        x, y = (np.append(0, frame[column]) for column in ("share", "captured"))
        (line,) = ax.plot(x, y, color=colour(k), linewidth=1.8, marker="o", markersize=3.5, gid="gains")
        entries.append((line, _of_class(name)))
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    _name_curves(ax, label, entries, not earlier, **_UNDER_DIAGONAL)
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

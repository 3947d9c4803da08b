"""The forest plot of a table: its labels on the left, its intervals in the middle and its numbers on the right."""

from typing import Any

import numpy as np
import pandas as pd

from glmfit.report import numbers
from glmfit.report.plots.canvas import GUIDE, axes, colour, legend, literal, log_ticks
from glmfit.report.sheet import Chart, PointEstimate, Sheet

# More rows would make a figure over four feet tall, and longer labels would crowd out the intervals.
_MOST_ROWS, _LONGEST_LABEL = 200, 48
# Log ratios are drawn up to this size, so that the axis and its margins do not overflow.
_LARGEST_LOG = 200


def forest(sheet: Sheet, frame: pd.DataFrame, ax: Any) -> Any:
    chart = sheet.chart or _chart_of(sheet, frame)
    rows = [(style, cells) for style, _, cells in sheet.styled_rows() if style != "footer"]
    if not 0 < len(rows) <= _MOST_ROWS:
        raise ValueError(f"A forest plot takes 1 to {_MOST_ROWS} rows, not {len(rows):,}. Choose some variables.")
    count = len(chart.series)
    ax = axes(ax, chart.axis, "", (7.2, 1 + 0.25 * len(rows) * max(1, 0.6 * count)))
    low, high = _range(chart)
    if chart.is_ratio:
        ax.set_xscale("log")
    ax.set(xlim=(low, high), ylim=(len(rows) - 0.4, -0.6))
    if chart.is_ratio:
        log_ticks(ax)
    if chart.null is not None:
        ax.axvline(chart.null, **GUIDE)
    references: set[int] = set()
    entries = []
    for k, (name, points) in enumerate(chart.series.items()):
        shift = 0.72 * (k - (count - 1) / 2) / count
        for row, point in points.items():
            if point is not None or row not in references:
                if point is None:
                    references.add(row)
                place = (1.03, row if point is None else row + shift)
                _draw(ax, chart, point, place[1], colour(k), "osD^v"[k % 5])
                look = {"fontsize": "small" if count == 1 else "x-small", "va": "center"}
                look |= {"color": colour(k)} if count > 1 and point is not None else {}
                ax.text(*place, _words(chart, point), transform=ax.get_yaxis_transform(), **look)
        entries.append((ax.plot([], [], color=colour(k), marker="osD^v"[k % 5], markersize=5)[0], name))
    names = [", ".join(filter(None, cells[: sheet.labels])) for _, cells in rows]
    names = [name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…" for name in names]
    names = [f"    {name}" if style == "level" else name for (style, _), name in zip(rows, names)]
    ax.set_yticks(range(len(rows)), list(map(literal, names)))
    for label, (style, _) in zip(ax.get_yticklabels(), rows):
        label.set(fontweight="bold" if style == "heading" else "normal", horizontalalignment="left")
    widest = max(label.get_window_extent().width for label in ax.get_yticklabels())
    ax.tick_params(axis="y", length=0, pad=widest * 72 / ax.figure.dpi + 8)
    ax.spines["left"].set_visible(False)
    legend(ax, entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=min(count, 3))
    return ax


def _chart_of(sheet: Sheet, frame: pd.DataFrame) -> Chart:
    """For a table whose rows are those of its frame."""
    column = next((name for name in ("estimate", "statistic") if name in frame), None)
    if column is None or len(frame) != len(sheet.rows):
        raise ValueError("This table has no estimates to plot. Draw what you need from to_frame().")
    values = frame.reindex(columns=[column, "conf_low", "conf_high"]).to_numpy(float).tolist()
    return Chart(sheet.header[sheet.labels], {"": dict(enumerate(map(tuple, values)))}, null=0)


def _range(chart: Chart) -> tuple[float, float]:
    values = np.array([x for points in chart.series.values() for point in points.values() for x in point or ()])
    values = np.append(values, [] if chart.null is None else chart.null)
    if chart.is_ratio:
        values = np.clip(np.log(values[(values > 0) & (values < np.inf)]), -_LARGEST_LOG, _LARGEST_LOG)
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 0)
    margin = 0.06 * (high - low) or 1
    limits = np.array([low - margin, high + margin])
    return tuple(np.exp(limits) if chart.is_ratio else limits)


def _draw(ax: Any, chart: Chart, point: PointEstimate | None, y: float, ink: str, marker: str) -> None:
    if point is None:
        ax.plot(chart.null, y, marker=marker, markersize=4, color="0.55", markerfacecolor="none")
        return
    low, high = ax.get_xlim()
    ax.plot(np.clip(point[1:], low, high), [y, y], color=ink, linewidth=1.5, solid_capstyle="butt")
    if low <= point[0] <= high:
        ax.plot(point[0], y, marker=marker, markersize=5.5, color=ink)
    for edge, arrow, is_beyond in ((low, "<", any(x < low for x in point)), (high, ">", any(x > high for x in point))):
        if is_beyond:
            ax.plot(edge, y, marker=arrow, markersize=5.5, color=ink, clip_on=False)


def _words(chart: Chart, point: PointEstimate | None) -> str:
    if point is None:
        return "reference"
    value, interval = numbers.with_limits(*point, chart.is_ratio, chart.decimals)
    return f"{value} ({interval})" if interval else value

"""The forest plot of a table: its labels on the left, its intervals in the middle and its numbers on the right."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmfit.report.for_paper import typeset
from glmfit.report.plots.canvas import ABOVE, GUIDE, axes, colour, footnote, legend, literal, log_ticks, marker
from glmfit.report.rounding import Rounding
from glmfit.report.sheet import Chart, PointEstimate, Sheet

# More rows would make a figure over four feet tall, and longer labels would crowd out the intervals.
_MOST_ROWS, _LONGEST_LABEL = 200, 48
# Log ratios are drawn up to this size, so that the axis and its margins do not overflow.
_LARGEST_LOG = 200
# Between columns of text, in points.
_GAP = 10.0
_UNDRAWN = ("error", "footer")


def forest(sheet: Sheet, frame: pd.DataFrame, ax: Any) -> Any:
    chart = sheet.chart or _chart_of(sheet, frame)
    drawn = {i: (style, row) for i, (style, _, row) in enumerate(sheet.styled_rows()) if style not in _UNDRAWN}
    rows, heights = list(drawn.values()), {i: y for y, i in enumerate(drawn)}
    if not 0 < len(rows) <= _MOST_ROWS:
        raise ValueError(f"A forest plot takes 1 to {_MOST_ROWS} rows, not {len(rows):,}. Choose some variables.")
    # A figure goes alone, so it takes the notes without which its numbers would be misread.
    count, marks = len(chart.series), [note for note in sheet.notes if note.startswith("†") or " holds at " in note]
    marks += [f"{row[0]}, {row[-1]}" for style, _, row in sheet.styled_rows() if row[0].startswith("p for trend")]
    footer = 0.15 * sum(1 + len(text) // 90 for text in (*sheet.cautions, *marks))
    ax = axes(ax, chart.axis, "", (7.2 + len(chart.counts), 1.2 + footer + 0.25 * len(rows) * max(1, 0.6 * count)))
    low, high = _range(chart)
    if chart.is_ratio:
        ax.set_xscale("log")
    ax.set(xlim=(low, high), ylim=(len(rows) - 0.4, -0.6))
    if chart.is_ratio:
        log_ticks(ax)
    if chart.null is not None:
        ax.axvline(chart.null, **GUIDE)
    rounding = Rounding.of((p for own in chart.series.values() for p in own.values()), chart.is_ratio, chart.decimals)
    references: set[int] = set()
    entries = []
    for k, (name, points) in enumerate(chart.series.items()):
        shift = 0.72 * (k - (count - 1) / 2) / count
        for row, point in points.items():
            if point is not None or row not in references:
                if point is None:
                    references.add(row)
                place = (1.03, heights[row] if point is None else heights[row] + shift)
                _draw(ax, chart, point, place[1], colour(k), marker(k))
                look = {"fontsize": "small" if count == 1 else "x-small", "va": "center"}
                look |= {"color": colour(k)} if count > 1 and point is not None else {}
                text = _words(point, rounding, "†" if row in chart.marked.get(name, ()) else "")
                ax.text(*place, text, transform=ax.get_yaxis_transform(), **look)
        entries.append((ax.plot([], [], color=colour(k), marker=marker(k), markersize=5)[0], name))
    for y, (_, cells) in enumerate(rows):
        if chart.tests is not None and (p_value := cells[chart.tests]):
            text = f"{sheet.header[chart.tests]} {p_value}"
            ax.text(1.03, y, text, transform=ax.get_yaxis_transform(), fontsize="small", va="center", style="italic")
    names = [", ".join(filter(None, cells[: sheet.labels])) for _, cells in rows]
    names = [name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…" for name in names]
    names = [f"    {name}" if style == "level" else name for (style, _), name in zip(rows, names)]
    ax.set_yticks(range(len(rows)), list(map(literal, names)))
    for label, (style, _) in zip(ax.get_yticklabels(), rows):
        label.set(fontweight="bold" if style == "heading" else "normal", horizontalalignment="left")
    margin = _GAP
    for j in reversed(chart.counts):
        margin += _counts(ax, _column_name(sheet, j), [cells[j] for _, cells in rows], margin) + _GAP
    margin += _widest(ax, ax.get_yticklabels())
    ax.tick_params(axis="y", length=0, pad=margin)
    ax.spines["left"].set_visible(False)
    legend(ax, entries, **ABOVE, ncols=min(count, 3))
    footnote(ax, sheet.cautions, marks, margin)
    return ax


def _column_name(sheet: Sheet, j: int) -> str:
    return "\n".join([sheet.header[j], *(name for name, start, stop in sheet.spanners if start <= j < stop)])


def _counts(ax: Any, name: str, cells: Sequence[str], margin: float) -> float:
    """Write a column that ends `margin` points left of the Axes, and return its width."""
    look = {"xytext": (-margin, 0), "textcoords": "offset points", "ha": "right", "fontsize": "small"}
    heading = "\n".join(map(literal, name.split("\n")))
    texts = [ax.annotate(heading, (0, 1), xycoords="axes fraction", va="bottom", fontweight="bold", **look)]
    texts += [
        ax.annotate(literal(cell), (0, y), xycoords=ax.get_yaxis_transform(), va="center", **look)
        for y, cell in enumerate(cells)
        if cell
    ]
    return _widest(ax, texts)


def _widest(ax: Any, texts: Sequence[Any]) -> float:
    """In points."""
    return float(max(text.get_window_extent().width for text in texts) * 72 / ax.figure.dpi)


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


def _draw(ax: Any, chart: Chart, point: PointEstimate | None, y: float, ink: str, shape: str) -> None:
    if point is None:
        ax.plot(chart.null, y, marker=shape, markersize=4, color="0.55", markerfacecolor="none")
        return
    low, high = ax.get_xlim()
    ax.plot(np.clip(point[1:], low, high), [y, y], color=ink, linewidth=1.5, solid_capstyle="butt")
    if low <= point[0] <= high:
        ax.plot(point[0], y, marker=shape, markersize=5.5, color=ink)
    for edge, arrow, is_beyond in ((low, "<", any(x < low for x in point)), (high, ">", any(x > high for x in point))):
        if is_beyond:
            ax.plot(edge, y, marker=arrow, markersize=5.5, color=ink, clip_on=False)


def _words(point: PointEstimate | None, rounding: Rounding, mark: str) -> str:
    if point is None:
        return "reference"
    value, interval = map(typeset, rounding.with_limits(point))
    return f"{value}{mark} ({interval})" if interval else value + mark

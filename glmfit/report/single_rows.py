"""A variable with two levels on one row, in place of a heading, a reference and a level."""

from dataclasses import replace

from glmfit.report.sheet import Chart, Sheet

# The name of such a variable says which level is meant.
_SELF_EVIDENT = (("0", "1"), ("False", "True"))


def single_rows(sheet: Sheet) -> Sheet:
    chart = sheet.chart
    if chart is None or not any(None in points.values() for points in chart.series.values()):
        raise ValueError("This table has no reference rows to fold. Call it on a table such as odds_ratios().")
    rows, styles, gone = list(sheet.rows), list(sheet.styles), set[int]()
    for i in (i for i in range(len(rows)) if _is_pair(sheet, chart, i)):
        heading, reference, row = map(list, rows[i : i + 3])
        is_evident = (reference[0], row[0]) in _SELF_EVIDENT
        row[0] = heading[0] if is_evident else f"{heading[0]}: {row[0]} vs {reference[0]}"
        for j in chart.counts:
            row[j] = row[j] and f"{row[j]} vs {reference[j]}"
        rows[i + 2], styles[i + 2] = row, "heading"
        gone |= {i, i + 1}
    places = {i: place for place, i in enumerate(i for i in range(len(rows)) if i not in gone)}
    series = {name: {places[i]: p for i, p in points.items() if i in places} for name, points in chart.series.items()}
    marked = {name: [places[i] for i in own if i in places] for name, own in chart.marked.items()}
    return replace(
        sheet,
        rows=[rows[i] for i in places],
        styles=tuple(styles[i] for i in places),
        chart=replace(chart, series=series, marked=marked),
    )


def _is_pair(sheet: Sheet, chart: Chart, i: int) -> bool:
    """Whether row i is a bare heading over just two levels, of which the first is every model's reference."""
    if sheet.styles[i : i + 3] != ("heading", "level", "level") or sheet.styles[i + 3 : i + 4] == ("level",):
        return False
    firsts = [points[i + 1] for points in chart.series.values() if i + 1 in points]
    return set(firsts) == {None} and not any(sheet.rows[i][1:])

"""Plain text within 100 columns: numbers line up on their points, and a table too wide is cut into panels."""

import re
import textwrap

from glmfit.report.sheet import Sheet, printable

WIDTH = 100
# tabulate strips spaces from a cell, so this blank holds their place until it is done.
_PAD = "\u2800"
# In characters: the gap between columns, and the indent of a level.
_GAP, _INDENT = 2, 2
# Labels wrap down to the first width before the table is cut into panels, and to the second if a panel is too wide.
_LEAST_LABEL, _NARROWEST = 24, 6
_NUMBER = re.compile(r"\(?[<>]?-?[\d,]+(\.\d+)?(e[-+]\d+)?[†*)]*|-?inf\**")


def to_text(sheet: Sheet) -> str:
    def filled(lines: tuple[str, ...], first: str = "", later: str = "") -> list[str]:
        return [
            textwrap.fill(printable(line), WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)
            for line in lines
        ]

    parts = [
        "\n".join(filled((sheet.title, *sheet.lead), later="  ")),
        *filled(sheet.cautions, "! ", "  "),
        *_panels(sheet),
        "\n".join(filled(sheet.notes)),
    ]
    return "\n\n".join(filter(None, parts))


def _aligned(cells: list[str]) -> list[str]:
    """Cells that are numbers, intervals or fractions, padded so that their points, "to"s or slashes line up."""
    for mark in (" (", " to ", "/", "."):
        if mark == ".":
            fits = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
        else:
            fits = [mark in cell and cell != "n/a" for cell in cells]
        if any(fits):
            tails = [_tail(cell, mark) if fit else 0 for cell, fit in zip(cells, fits)]
            longest = max(tails)
            fits = [fit or (mark == " (" and bool(cell)) for cell, fit in zip(cells, fits)]
            return [cell + _PAD * (longest - tail) if fit else cell for cell, tail, fit in zip(cells, tails, fits)]
    return cells


def _tail(cell: str, mark: str) -> int:
    """How much of a cell lies from the mark on. A whole number ends before its stars or bracket."""
    if mark in cell:
        return len(cell) - cell.index(mark)
    return len(cell) - len(cell.rstrip("*)")) if mark == "." else 0


def _panels(sheet: Sheet) -> list[str]:
    if not sheet.header:
        return []
    header = list(map(printable, sheet.header))
    columns = [[printable(row[j]) for row in sheet.rows] for j in range(len(header))]
    columns[sheet.labels :] = map(_aligned, columns[sheet.labels :])
    # tabulate keeps two spaces beside each name in the header.
    widths = [max([len(name) + 2, *map(len, cells)]) for name, cells in zip(header, columns)]
    if "level" in sheet.styles:
        widths[0] += _INDENT
    panels = sheet.panels([width + _GAP for width in widths], WIDTH, _LEAST_LABEL + _GAP)
    return [_panel(sheet, header, columns, widths, panel) for panel in panels]


def _panel(sheet: Sheet, header: list[str], columns: list[list[str]], widths: list[int], panel: list[int]) -> str:
    from tabulate import tabulate

    shown, limits = [*range(sheet.labels), *panel], widths[: sheet.labels]
    excess = sum(widths[j] + _GAP for j in shown) - _GAP - WIDTH
    while excess > 0 and max(limits, default=0) > _NARROWEST:
        limits[limits.index(max(limits))] -= 1
        excess -= 1
    rows: list[list[str]] = []
    rule_at = None
    for i, (style, ruled, _) in enumerate(sheet.styled_rows()):
        cells = [columns[j][i] for j in shown]
        for j, limit in enumerate(limits):
            indent = _PAD * _INDENT if style == "level" and j == 0 else ""
            cells[j] = textwrap.fill(cells[j], limit, initial_indent=indent, subsequent_indent=indent)
        rule_at = sum(1 + max(cell.count("\n") for cell in row) for row in rows) if ruled else rule_at
        rows.append([cells[0] or _PAD, *cells[1:]])
    names = [textwrap.fill(header[j], max(limits[j] - 2, 1)) if j < sheet.labels else header[j] for j in shown]
    align = ["left" if j < sheet.labels else "right" for j in shown]
    lines = tabulate(rows, names, disable_numparse=True, colalign=align if rows else None).split("\n")
    top = 1 + max(name.count("\n") for name in names)
    if rule_at is not None:
        lines.insert(top + 1 + rule_at, lines[top])
    extents = dict(zip(shown, (match.span() for match in re.finditer("-+", lines[top]))))
    lines = _spanner_lines(sheet, extents) + lines
    return "\n".join(line.replace(_PAD, " ").rstrip() for line in lines).strip("\n")


def _spanner_lines(sheet: Sheet, extents: dict[int, tuple[int, int]]) -> list[str]:
    """Each spanner centred over its columns, on as many lines as it needs."""
    placed = []
    for name, start, stop in sheet.spanners:
        if start in extents:
            left, width = extents[start][0], extents[stop - 1][1] - extents[start][0]
            placed.append((left, [part.center(width) for part in textwrap.wrap(printable(name), width)]))
    lines = [""] * max((len(parts) for _, parts in placed), default=0)
    for left, parts in placed:
        for k, part in enumerate(parts, len(lines) - len(parts)):
            lines[k] = lines[k].ljust(left) + part
    return lines

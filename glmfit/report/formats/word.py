"""A Word table with a journal's three rules, which the author can go on editing."""

import os
from functools import partial
from typing import Any

from glmfit.errors import optional
from glmfit.report.for_paper import for_paper, with_room_for_stars
from glmfit.report.sheet import Sheet, printable

_LEFT, _CENTRE, _RIGHT = 0, 1, 2
# In points: a cell's margins, and the text width of a page. A character is about half as wide as its type is tall.
_MARGINS, _PAGE, _CHARACTER = 12, 468, 0.54
# The smallest legible type in points, the characters that a label may wrap down to, and the rows that a page holds.
_LEAST_SIZE, _LEAST_LABEL, _ROWS_ON_A_PAGE = 8, 20, 35
# A space, point or bracket, in characters.
_NARROW = 0.6
# A narrow table's columns are widened by at most this factor, as the widths of characters are only estimates.
_MOST_WIDENING = 1.15


def to_docx(sheet: Sheet, target: Any) -> None:
    """Write to a path or a binary file, or append to an open `docx.Document`."""
    docx, sheet = optional("docx", "word"), with_room_for_stars(for_paper(sheet))
    points = docx.shared.Pt
    is_open = hasattr(target, "add_table")
    document = target if is_open else docx.Document()
    if not is_open:
        document.sections[0].left_margin = document.sections[0].right_margin = points(72)
        document.styles["Normal"].font.name, document.styles["Normal"].font.size = "Times New Roman", points(10)

    section = document.sections[-1]
    page = (
        (section.page_width - section.left_margin - section.right_margin) / points(1) if section.page_width else _PAGE
    )
    widths = [_LEAST_SIZE * _CHARACTER * length + _MARGINS for length in _lengths(sheet)]
    panels = [sheet.only(p) for p in sheet.panels(widths, page, _LEAST_SIZE * _CHARACTER * _LEAST_LABEL + _MARGINS)]
    write = partial(_write, docx)
    title = write(document.add_paragraph(), sheet.title, 11, bold=True)
    title.keep_with_next, title.space_before = True, points(12)
    for line in (*sheet.lead, *sheet.cautions):
        write(document.add_paragraph(), line, 10).keep_with_next = True
    size = min(_size(panel, page) for panel in panels)
    for k, panel in enumerate(panels):
        if k:
            # Word joins tables that touch.
            write(document.add_paragraph(), "", 6)
        _table(docx, document, panel, size, _widths(panel, size, page))
    for note in sheet.notes:
        write(document.add_paragraph(), note, 8.5)
    if not is_open:
        document.save(target if hasattr(target, "write") else os.fspath(target))


def _write(docx: Any, paragraph: Any, text: str, size: float, bold: bool = False, side: int = _LEFT) -> Any:
    points = docx.shared.Pt
    run = paragraph.add_run(printable(text))
    run.bold, run.font.size = bold, points(size)
    layout = paragraph.paragraph_format
    layout.alignment, layout.line_spacing = docx.enum.text.WD_ALIGN_PARAGRAPH(side), 1
    layout.space_before = layout.space_after = points(2)
    if not text:
        # An empty cell is as tall as its paragraph mark.
        paragraph._p.get_or_add_pPr().append(run._r.rPr)
    return layout


def _table(docx: Any, document: Any, sheet: Sheet, size: float, widths: list[float]) -> None:
    points, write = docx.shared.Pt, partial(_write, docx, size=size)
    table = document.add_table(0, len(sheet.header))
    table.autofit = False
    for column, width in zip(table.columns, widths):
        column.width = points(width)
    sides = [_LEFT if j < sheet.labels else _RIGHT for j in range(len(sheet.header))]
    if sheet.spanners:
        cells = table.add_row().cells
        for name, start, stop in sheet.spans():
            merged = cells[start].merge(cells[stop - 1])
            write(merged.paragraphs[0], name, bold=True, side=_CENTRE).keep_with_next = True
    cells = table.add_row().cells
    for cell, name, side in zip(cells, sheet.header, sides):
        write(cell.paragraphs[0], name, bold=True, side=side).keep_with_next = True
    _rule(docx, table.rows[0].cells, "top", 12)
    _rule(docx, cells, "bottom", 6)
    for heading in table.rows:
        # Repeated at the top of each page.
        heading._tr.get_or_add_trPr().append(docx.oxml.OxmlElement("w:tblHeader"))
    for style, ruled, row in sheet.styled_rows():
        cells = table.add_row().cells
        for j, (cell, text, side) in enumerate(zip(cells, row, sides)):
            layout = write(cell.paragraphs[0], text, bold=style == "heading" and j == 0, side=side)
            layout.keep_with_next = len(sheet.rows) <= _ROWS_ON_A_PAGE
            layout.left_indent = points(10 if style == "level" and j == 0 else 0)
        if ruled:
            _rule(docx, cells, "top", 4)
    if sheet.rows:
        _rule(docx, cells, "bottom", 12)


def _lengths(sheet: Sheet) -> list[float]:
    """Each column's, in characters. Labels have room for an indent or bold type."""
    columns = zip(sheet.header, *sheet.rows)
    return [max(map(_length, column)) + (4 if j < sheet.labels else 1) for j, column in enumerate(columns)]


def _length(text: str) -> float:
    return sum(_NARROW if character in " .,()/" else 1 for character in text)


def _size(sheet: Sheet, page: float) -> float:
    """The longest labels wrap, and then the type shrinks."""
    lengths = [min(n, _LEAST_LABEL) if j < sheet.labels else n for j, n in enumerate(_lengths(sheet))]
    fitting = (page - _MARGINS * len(lengths)) / _CHARACTER / sum(lengths)
    return min(max(int(2 * fitting) / 2, _LEAST_SIZE), 10)


def _widths(sheet: Sheet, size: float, page: float) -> list[float]:
    widths = [size * _CHARACTER * length + _MARGINS for length in _lengths(sheet)]
    while sum(widths) > page and (widest := max(widths[: sheet.labels], default=0)) > 4 * _MARGINS:
        widths[widths.index(widest)] -= 1
    return [width * min(page / sum(widths), _MOST_WIDENING) for width in widths]


def _rule(docx: Any, cells: Any, edge: str, eighths: int) -> None:
    qualified = docx.oxml.ns.qn
    for element in dict.fromkeys(cell._tc for cell in cells):
        properties = element.get_or_add_tcPr()
        if (borders := properties.find(qualified("w:tcBorders"))) is None:
            properties.append(borders := docx.oxml.OxmlElement("w:tcBorders"))
        line = {qualified("w:val"): "single", qualified("w:sz"): str(eighths), qualified("w:color"): "auto"}
        borders.append(docx.oxml.OxmlElement(f"w:{edge}", line))

"""A Word table with a journal's three rules, which the author can go on editing."""

import os
from typing import Any

from glmfit.errors import optional
from glmfit.report.sheet import Sheet, printable

_LEFT, _CENTRE, _RIGHT = 0, 1, 2
# Points: a character of the table's type, a cell's margins, and the text width of a page.
_CHARACTER, _MARGINS, _PAGE = 5.4, 14, 468


def to_docx(sheet: Sheet, target: Any) -> None:
    """Write to a path or a binary file, or append to an open `docx.Document`."""
    docx = optional("docx", "word")
    points = docx.shared.Pt
    is_open = hasattr(target, "add_table")
    document = target if is_open else docx.Document()
    if not is_open:
        document.sections[0].left_margin = document.sections[0].right_margin = points(72)

    def write(paragraph: Any, text: str, size: float = 10, bold: bool = False, side: int = _LEFT) -> Any:
        run = paragraph.add_run(printable(text))
        run.bold, run.font.size = bold, points(size)
        layout = paragraph.paragraph_format
        layout.alignment, layout.line_spacing = docx.enum.text.WD_ALIGN_PARAGRAPH(side), 1
        layout.space_before = layout.space_after = points(2)
        return layout

    write(document.add_paragraph(), sheet.title, 11, bold=True).keep_with_next = True
    for line in (*sheet.lead, *sheet.cautions):
        write(document.add_paragraph(), line).keep_with_next = True
    table = document.add_table(0, len(sheet.header))
    table.autofit = False
    for column, width in zip(table.columns, _widths(sheet)):
        column.width = points(width)
    sides = [_LEFT if j < sheet.labels else _RIGHT for j in range(len(sheet.header))]
    if sheet.spanners:
        cells = table.add_row().cells
        for name, start, stop in sheet.spanners:
            merged = cells[start].merge(cells[stop - 1])
            write(merged.paragraphs[0], name, bold=True, side=_CENTRE)
    cells = table.add_row().cells
    for cell, name, side in zip(cells, sheet.header, sides):
        write(cell.paragraphs[0], name, bold=True, side=side)
    _rule(docx, table.rows[0].cells, "top", 12)
    _rule(docx, cells, "bottom", 6)
    for heading in table.rows:
        # Repeated at the top of each page.
        heading._tr.get_or_add_trPr().append(docx.oxml.OxmlElement("w:tblHeader"))
    for style, ruled, row in sheet.styled_rows():
        cells = table.add_row().cells
        for j, (cell, text, side) in enumerate(zip(cells, row, sides)):
            layout = write(cell.paragraphs[0], text, bold=style == "heading" and j == 0, side=side)
            layout.left_indent = points(10 * (style == "level" and j == 0))
        if ruled:
            _rule(docx, cells, "top", 4)
    if sheet.rows:
        _rule(docx, cells, "bottom", 12)
    for note in sheet.notes:
        write(document.add_paragraph(), note, 8.5)
    if not is_open:
        document.save(target if hasattr(target, "write") else os.fspath(target))


def _widths(sheet: Sheet) -> list[float]:
    """Numbers get the room that they need, and labels share the rest of the page."""
    widths = [_CHARACTER * max(map(len, column)) + _MARGINS for column in zip(sheet.header, *sheet.rows)]
    labels, numbers = [width + 12 for width in widths[: sheet.labels]], widths[sheet.labels :]
    shrink = min(max(_PAGE - sum(numbers), _PAGE / 5) / max(sum(labels), 1), 1)
    widths = [max(width * shrink, min(width, 80)) for width in labels] + numbers
    return [width * min(_PAGE / sum(widths), 1.25) for width in widths]


def _rule(docx: Any, cells: Any, edge: str, eighths: int) -> None:
    qualified = docx.oxml.ns.qn
    for element in dict.fromkeys(cell._tc for cell in cells):
        properties = element.get_or_add_tcPr()
        if (borders := properties.find(qualified("w:tcBorders"))) is None:
            properties.append(borders := docx.oxml.OxmlElement("w:tcBorders"))
        line = {qualified("w:val"): "single", qualified("w:sz"): str(eighths), qualified("w:color"): "auto"}
        borders.append(docx.oxml.OxmlElement(f"w:{edge}", line))

"""A Word table with a journal's three rules, which the author can go on editing."""

import os
from typing import Any

from glmfit.errors import optional
from glmfit.report.sheet import Sheet, printable

_LEFT, _CENTRE, _RIGHT = 0, 1, 2
# In points: a cell's margins, and the text width of a page. A character is about half as wide as its type is tall.
_MARGINS, _PAGE, _CHARACTER = 12, 468, 0.54
_LEAST_LABEL, _ROWS_ON_A_PAGE = 20, 35


def to_docx(sheet: Sheet, target: Any) -> None:
    """Write to a path or a binary file, or append to an open `docx.Document`."""
    docx = optional("docx", "word")
    points = docx.shared.Pt
    is_open = hasattr(target, "add_table")
    document = target if is_open else docx.Document()
    if not is_open:
        document.sections[0].left_margin = document.sections[0].right_margin = points(72)
        document.styles["Normal"].font.name, document.styles["Normal"].font.size = "Times New Roman", points(10)

    usual, widths = _measure(sheet)

    def write(paragraph: Any, text: str, size: float = usual, bold: bool = False, side: int = _LEFT) -> Any:
        run = paragraph.add_run(printable(text))
        run.bold, run.font.size = bold, points(size)
        layout = paragraph.paragraph_format
        layout.alignment, layout.line_spacing = docx.enum.text.WD_ALIGN_PARAGRAPH(side), 1
        layout.space_before = layout.space_after = points(2)
        if not text:
            # An empty cell is as tall as its paragraph mark.
            paragraph._p.get_or_add_pPr().append(run._r.rPr)
        return layout

    title = write(document.add_paragraph(), sheet.title, 11, bold=True)
    title.keep_with_next, title.space_before = True, points(12)
    for line in (*sheet.lead, *sheet.cautions):
        write(document.add_paragraph(), line, 10).keep_with_next = True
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
            layout.left_indent = points(10 * (style == "level" and j == 0))
        if ruled:
            _rule(docx, cells, "top", 4)
    if sheet.rows:
        _rule(docx, cells, "bottom", 12)
    for note in sheet.notes:
        write(document.add_paragraph(), note, 8.5)
    if not is_open:
        document.save(target if hasattr(target, "write") else os.fspath(target))


def _measure(sheet: Sheet) -> tuple[float, list[float]]:
    """The size of the type and the columns' widths. The longest labels wrap, and then the type shrinks."""
    lengths = [max(map(len, column)) + 1 for column in zip(sheet.header, *sheet.rows)]
    lengths[: sheet.labels] = [length + 3 for length in lengths[: sheet.labels]]
    room = max(_PAGE - _MARGINS * len(lengths), _PAGE / 2) / _CHARACTER
    if sheet.labels and (excess := sum(lengths) - int(room / 10)) > 0:
        longest = max(lengths[: sheet.labels])
        lengths[lengths.index(longest)] = max(longest - excess, min(longest, _LEAST_LABEL))
    size = min(max(int(2 * room / sum(lengths)) / 2, 6), 10)
    widths = [size * _CHARACTER * length + _MARGINS for length in lengths]
    return size, [width * min(max(_PAGE / sum(widths), 1), 1.15) for width in widths]


def _rule(docx: Any, cells: Any, edge: str, eighths: int) -> None:
    qualified = docx.oxml.ns.qn
    for element in dict.fromkeys(cell._tc for cell in cells):
        properties = element.get_or_add_tcPr()
        if (borders := properties.find(qualified("w:tcBorders"))) is None:
            properties.append(borders := docx.oxml.OxmlElement("w:tcBorders"))
        line = {qualified("w:val"): "single", qualified("w:sz"): str(eighths), qualified("w:color"): "auto"}
        borders.append(docx.oxml.OxmlElement(f"w:{edge}", line))

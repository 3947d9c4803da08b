"""A LaTeX table that needs only the booktabs package."""

import math
from dataclasses import dataclass

from glmfit.report.for_paper import for_paper
from glmfit.report.formats.latex_text import STAND_IN, STAND_IN_MACRO, escape, needs_stand_in
from glmfit.report.sheet import Sheet

# In ems: what a label may wrap down to, and the indent of a level.
_LEAST_LABEL, _INDENT = 11, 1
# The width of a stand-in such as [U+4E2D], in ems.
_STAND_IN_WIDTH = 4
# The room for three stars, in ems.
_STARS_WIDTH = 1.3
# LaTeX holds only so many floats that wait for a page.
_MOST_WAITING = 10
# Bold type is about this much wider. Wrapped text loses about as much at the ends of its lines.
_WIDER = 1.15
# In ems: to fit the page, the widest label column is narrowed by this step, but not below this width.
_NARROWING, _NARROWEST = 0.5, 4
# As shares of the line: the notes are this much wider than the table, and at least this wide.
_NOTES_OVERHANG, _NARROWEST_NOTES = 0.1, 0.6


@dataclass(frozen=True)
class _Size:
    """A size of type, and what the page of the article class holds of it at 10 to 12 points."""

    command: str
    #: The page's width and the gap between columns, in ems.
    page: float
    gap: float
    lines: int


_NORMAL = _Size("", 32.5, 1.2, 33)
_SMALL = _Size(r"\footnotesize\setlength{\tabcolsep}{4pt}", 38.5, 0.95, 40)
_TINY = _Size(r"\scriptsize\setlength{\tabcolsep}{4pt}", 42, 1, 46)


def _number(text: str, is_starred: bool) -> str:
    """In a table with stars, they and the closing brackets hang to the right, so that the digits line up."""
    if not is_starred or not text:
        return escape(text)
    digits = text.rstrip("*)")
    tail = text[len(digits) :]
    hung = f"$^{{{tail}}}$" if "*" in tail else tail
    return f"{escape(digits)}\\makebox[{_STARS_WIDTH}em][l]{{{hung}}}"


def _ems(text: str) -> float:
    """About how wide the text is in Computer Modern."""
    return sum(map(_width, text))


def _width(character: str) -> float:
    if needs_stand_in(character):
        return _STAND_IN_WIDTH
    if character in " .,:()[]fijlrt":
        return 0.33
    return 0.8 if character in "mw<>=×%-" or character.isupper() else 0.52


def _widths(sheet: Sheet) -> list[float]:
    widths = [max(map(_ems, column)) for column in zip(sheet.header, *sheet.rows)]
    for style, _, row in sheet.styled_rows():
        if style == "heading":
            widths[0] = max(widths[0], _ems(row[0]) * _WIDER)
        elif style == "level":
            widths[0] = max(widths[0], _ems(row[0]) + _INDENT)
    return widths


def to_latex(sheet: Sheet) -> str:
    """Too wide a table is cut into panels, and too long a one goes on in further floats under the same number."""
    sheet = for_paper(sheet)
    widths = _widths(sheet)

    def panels(size: _Size) -> list[list[int]]:
        return sheet.panels([width + size.gap for width in widths], size.page, _LEAST_LABEL + size.gap)

    size = _NORMAL if sum(widths) + _NORMAL.gap * len(widths) <= _NORMAL.page else _SMALL
    size = _TINY if len(panels(size)) > 1 and len(panels(_TINY)) == 1 else size
    notes = [note.rstrip(".") + "." for note in (*sheet.lead, *sheet.cautions, *sheet.notes)]
    share = min(max((sum(widths) + size.gap * len(widths)) / size.page + _NOTES_OVERHANG, _NARROWEST_NOTES), 1)
    note_lines = math.ceil(sum(map(_ems, notes)) / (share * _SMALL.page) * size.lines / _SMALL.lines)
    blocks = []
    for panel in panels(size):
        blocks += _tabulars(sheet.only(panel), [*widths[: sheet.labels], *(widths[j] for j in panel)], size)
    if notes:
        begin = f"\\begin{{minipage}}{{{share:.2f}\\linewidth}}\\footnotesize"
        blocks.append(([begin, *map(escape, notes), r"\end{minipage}"], note_lines))
        # The notes keep the last piece company, if a page holds both.
        if (together := blocks[-2][1] + note_lines) <= size.lines:
            blocks[-2:] = [([*blocks[-2][0], r"\par\smallskip", *blocks[-1][0]], together)]
    floats: list[list[str]] = []
    left = 0
    for block, height in blocks:
        if height > left or not floats:
            floats.append([])
            left = size.lines
        if floats[-1]:
            floats[-1].append(r"\par\medskip")
        floats[-1] += block
        left -= height
    lines = []
    for k, body in enumerate(floats):
        if k > 0 and k % _MOST_WAITING == 0:
            lines.append(r"\clearpage")
        body = [r"\centering", _caption(sheet.title, k > 0), r"\smallskip", size.command, *body]
        macro = STAND_IN_MACRO if any(STAND_IN in line for line in body) else ""
        lines += [r"\begin{table}[htbp]", macro, *body, r"\end{table}"]
    return "\n".join(filter(None, lines)) + "\n"


def _caption(title: str, is_continued: bool) -> str:
    text = escape(title)
    if is_continued:
        return f"\\addtocounter{{table}}{{-1}}\\caption[]{{{text} (continued)}}"
    # The list of tables is set where the macro is not defined.
    listed = f"[{{{escape(title, has_macro=False)}}}]" if STAND_IN in text else ""
    return f"\\caption{listed}{{{text}}}"


def _tabulars(sheet: Sheet, widths: list[float], size: _Size) -> list[tuple[list[str], int]]:
    """One panel, in pieces that each fit a page, with their heights in lines."""
    limits = widths[: sheet.labels]
    excess = sum(widths) + size.gap * len(widths) - size.page
    while excess > 0 and max(limits, default=0) > _NARROWEST:
        limits[limits.index(max(limits))] -= _NARROWING
        excess -= _NARROWING
    kinds = ["l" if limit == width else f"p{{{limit:.1f}em}}" for limit, width in zip(limits, widths)]
    is_starred = "error" in sheet.styles

    def written(style: str, row: list[str]) -> tuple[str, int]:
        cells = [escape(cell) if j < sheet.labels else _number(cell, is_starred) for j, cell in enumerate(row)]
        if style == "heading":
            cells[0] = f"\\textbf{{{cells[0]}}}"
        elif style == "level":
            cells[0] = r"\quad " + cells[0]
        height = 1
        for j in (j for j, kind in enumerate(kinds) if kind != "l"):
            hang = r"\hangindent1.5em " if style == "level" and j == 0 else ""
            cells[j] = f"\\parbox[t]{{\\linewidth}}{{\\raggedright {hang}\\strut {cells[j]}\\strut}}"
            height = max(height, math.ceil(_WIDER * _ems(row[j]) / (limits[j] - _INDENT)))
        return " & ".join(cells) + r" \\", height

    head = [f"\\begin{{tabular}}{{{''.join(kinds)}{'r' * (len(widths) - len(kinds))}}}", r"\toprule"]
    top = 3
    if sheet.spanners:
        spans = [(name, b - a, sum(widths[a:b]) + size.gap * (b - a - 1)) for name, a, b in sheet.spans()]
        head.append(" & ".join(_spanner(*span) for span in spans) + r" \\")
        head.append(" ".join(f"\\cmidrule(lr){{{a + 1}-{b}}}" for _, a, b in sheet.spanners))
        top += max(math.ceil(_ems(name) / width) for name, _, width in spans if name)
    names = [escape(name) for name in sheet.header]
    if is_starred:
        names[sheet.labels :] = [f"\\multicolumn{{1}}{{c}}{{{name}}}" for name in names[sheet.labels :]]
    head += [" & ".join(names) + r" \\", r"\midrule"]
    body: list[str] = []
    pieces, used, heading = [], top, ""
    for style, ruled, row in sheet.styled_rows():
        line, height = written(style, row)
        # A heading needs room for a level below it, and an estimate for its error.
        needed = height + 1 if style == "heading" or (is_starred and not style) else height
        if body and used + needed > size.lines:
            pieces.append((body, used))
            repeated = written("heading", [heading, *[""] * (len(row) - 1)])[0]
            body, used = ([repeated], top + 1) if style == "level" else ([], top)
        heading = row[0] if style == "heading" else heading
        if ruled and body:
            body.append(r"\midrule")
        body.append(line)
        used += height
    return [([*head, *rows, r"\bottomrule", r"\end{tabular}"], tall) for rows, tall in [*pieces, (body, used)]]


def _spanner(name: str, columns: int, width: float) -> str:
    text = escape(name)
    if _ems(name) > width:
        text = f"\\parbox[b]{{{width:.1f}em}}{{\\centering {text}}}"
    return f"\\multicolumn{{{columns}}}{{c}}{{{text}}}" if name else ""

"""GitHub's Markdown, which Pandoc and Quarto also read."""

import re

from glmfit.report.for_paper import for_paper
from glmfit.report.sheet import Sheet, printable

# "<0.001" and "a & b" are harmless, and read better left alone.
_SPECIAL = re.compile(r"[\\`*_\[\]|$~^@]|<(?=[A-Za-z/!?])|&(?=[#\w])|^[#>]")


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text))


def _bold(text: str) -> str:
    return f"**{text.strip()}**" if text.strip() else ""


def to_markdown(sheet: Sheet) -> str:
    sheet = for_paper(sheet)
    header = list(map(_escape, sheet.header))
    for name, start, _ in sheet.spanners:
        header[start] = f"{_escape(name)}: {header[start]}"
    rows = [header]
    for style, _, row in sheet.styled_rows():
        first, *others = map(_escape, row)
        if style == "heading":
            first = _bold(first)
        elif style == "level":
            first = "&emsp;" + first
        rows.append([first, *others])
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    rule = [":" + "-" * (w - 1) if j < sheet.labels else "-" * (w - 1) + ":" for j, w in enumerate(widths)]
    rows.insert(1, rule)
    lines = [
        "| "
        + " | ".join(c.ljust(w) if j < sheet.labels else c.rjust(w) for j, (c, w) in enumerate(zip(row, widths)))
        + " |"
        for row in rows
    ]
    parts = [
        _bold(_escape(sheet.title)),
        *map(_escape, sheet.lead),
        *(f"> {_escape(caution)}" for caution in sheet.cautions),
        "\n".join(lines),
        *map(_escape, sheet.notes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"

"""Sheet: a table's text, ready for any format."""

import html
import textwrap
from dataclasses import dataclass

WIDTH = 100


@dataclass(frozen=True)
class Sheet:
    title: str
    header: list[str]
    rows: list[list[str]]
    #: How many leading columns are labels. The others are numbers.
    labels: int = 1
    #: Lines under the title, warnings above the table, and notes below it.
    lead: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def to_text(sheet: Sheet) -> str:
    from tabulate import tabulate

    widths = [max(map(len, column)) for column in zip(sheet.header, *sheet.rows)]
    room = max((WIDTH - sum(width + 4 for width in widths[sheet.labels :])) // max(sheet.labels, 1) - 2, 12)
    rows = [
        ["\n".join(textwrap.wrap(c, room)) if j < sheet.labels else c for j, c in enumerate(row)] for row in sheet.rows
    ]
    align = ["left" if j < sheet.labels else "right" for j in range(len(sheet.header))]
    body = tabulate(rows, sheet.header, disable_numparse=True, colalign=align if rows else None)
    parts = [
        "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in (sheet.title, *sheet.lead)),
        *(textwrap.fill(line, WIDTH, initial_indent="! ", subsequent_indent="  ") for line in sheet.cautions),
        body,
        "\n".join(textwrap.fill(line, WIDTH) for line in sheet.notes),
    ]
    return "\n\n".join(filter(None, parts))


def to_html(sheet: Sheet) -> str:
    def row(cells: list[str], tag: str) -> str:
        sides = ("left" if j < sheet.labels else "right" for j in range(len(cells)))
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align:{s}">{html.escape(c)}</{tag}>' for c, s in zip(cells, sides))
            + "</tr>"
        )

    def lines(texts: tuple[str, ...]) -> str:
        return "".join(f"<p>{html.escape(text)}</p>" for text in texts)

    body = "".join(row(cells, "td") for cells in sheet.rows)
    return (
        f"<div><p><b>{html.escape(sheet.title)}</b></p>{lines(sheet.lead + sheet.cautions)}"
        f"<table><thead>{row(sheet.header, 'th')}</thead><tbody>{body}</tbody></table>{lines(sheet.notes)}</div>"
    )

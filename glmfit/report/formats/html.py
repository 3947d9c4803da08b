"""HTML. Styles are inline, as notebooks strip style sheets, and colours are the page's own, so any theme suits."""

from html import escape

from glmfit.report.for_paper import for_paper, with_room_for_stars
from glmfit.report.sheet import Sheet, printable

_RULE, _FAINT = "solid currentColor", "1px solid rgba(128,128,128,.45)"
_CELL = "padding:.22em .8em;border:0;vertical-align:top"
_ROW = '<tr style="background:none;border:0">'
_CAUTION = "margin:.5em 0;padding:.4em .7em;border-left:3px solid #d98e04;background:rgba(217,142,4,.13)"


def _escape(text: str) -> str:
    # MathJax pairs dollar signs only within one run of text.
    return escape(printable(text)).replace("$", "<span>$</span>")


def _paragraphs(lines: tuple[str, ...], style: str) -> str:
    # With no width of their own, they wrap to the table's.
    return "".join(f'<div style="width:0;min-width:100%"><div style="{style}">{_escape(x)}</div></div>' for x in lines)


def to_html(sheet: Sheet) -> str:
    return on_screen(for_paper(sheet))


def on_screen(sheet: Sheet) -> str:
    sheet = with_room_for_stars(sheet)

    def row(cells: list[str], tag: str, style: str, first: str = "") -> str:
        written = []
        for j, cell in enumerate(cells):
            side = "text-align:left" if j < sheet.labels else "text-align:right;white-space:nowrap"
            own = style + first if j == 0 else style
            written.append(f'<{tag} style="{_CELL};{side};{own}">{_escape(cell)}</{tag}>')
        return f"{_ROW}{''.join(written)}</tr>"

    head = row(sheet.header, "th", f"font-weight:600;border-bottom:1px {_RULE};")
    if sheet.spanners:
        spans = "".join(
            f'<th colspan="{stop - start}" style="{_CELL};text-align:center;font-weight:600">'
            + (f'<div style="border-bottom:{_FAINT};padding-bottom:.2em">{_escape(name)}</div>' if name else "")
            + "</th>"
            for name, start, stop in sheet.spans()
        )
        head = f"{_ROW}{spans}</tr>{head}"
    firsts = {"heading": "font-weight:600", "level": "padding-left:2em"}
    body = "\n".join(
        row(cells, "td", f"border-top:{_FAINT};" if ruled else "", firsts.get(style, ""))
        for style, ruled, cells in sheet.styled_rows()
    )
    return (
        '<div class="glmfit tex2jax_ignore mathjax_ignore" style="width:fit-content;min-width:min(32em,100%);'
        'max-width:min(60em,100%);overflow-x:auto;margin:.5em 0;line-height:1.4">'
        + _paragraphs((sheet.title,), "font-weight:600;font-size:1.08em")
        + _paragraphs(sheet.lead, "opacity:.8")
        + _paragraphs(sheet.cautions, _CAUTION)
        + '\n<table style="display:table;width:100%;table-layout:auto;margin:.5em 0;border-collapse:collapse;'
        "color:inherit;"
        f'font-size:1em;font-variant-numeric:tabular-nums;border:0;border-top:2px {_RULE};border-bottom:2px {_RULE}">'
        f'\n<thead style="border:0">{head}</thead>\n<tbody>{body}</tbody>\n</table>\n'
        + _paragraphs(sheet.notes, "font-size:.86em;opacity:.8")
        + "</div>"
    )

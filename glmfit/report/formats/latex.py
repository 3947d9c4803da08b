"""A LaTeX table that needs only the booktabs package."""

import re

from glmfit.report.sheet import Sheet, printable

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi - pi rho - sigma tau upsilon phi "
    "chi psi omega"
)
_MATH = {"×": "times", "≥": "geq", "≤": "leq", "±": "pm", "†": "dagger", "∞": "infty", "≠": "neq", "Δ": "Delta"}
_MATH |= {chr(ord("α") + k): name for k, name in enumerate(_GREEK.split()) if name != "-"}
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # A bracket or star at the start of a row would be read as an argument of the \\ before it.
    | {character: "{" + character + "}" for character in "[]*`"}
    | {character: f"${character}$" for character in "<>|"}
    | {character: f"$\\{name}$" for character, name in _MATH.items()}
    | {"\\": r"\textbackslash{}", "~": r"$\sim$", "^": r"\textasciicircum{}", "−": "$-$", "²": "$^2$"}
    | {"†": r"$^\dagger$", '"': r"\texttt{\char34}"}
)
# Text of about this many characters fills a line.
_LINE = 74


def _escape(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_ESCAPES))


def _number(text: str) -> str:
    return re.sub(r"(?<![\w/])-(?=\d|inf)", "$-$", _escape(text)).replace("inf", r"$\infty$")


def to_latex(sheet: Sheet) -> str:
    lengths = [max(map(len, column)) + 2 for column in zip(sheet.header, *sheet.rows)]
    kinds = ["l" if j < sheet.labels else "r" for j in range(len(lengths))]
    widest = max(range(sheet.labels), key=lengths.__getitem__, default=None)
    if widest is not None and sum(lengths) > _LINE and lengths[widest] > 40:
        kinds[widest] = f"p{{{max(1 - (sum(lengths) - lengths[widest]) / _LINE, 0.25):.2f}\\linewidth}}"
    lines = [r"\begin{table}[htbp]", r"\centering", f"\\caption{{{_escape(sheet.title)}}}", r"\smallskip"]
    if sum(lengths) > _LINE:
        is_crowded = sum(lengths) > 1.25 * _LINE and set(kinds) <= {"l", "r"}
        lines.append((r"\scriptsize" if is_crowded else r"\footnotesize") + r"\setlength{\tabcolsep}{4pt}")
    lines += [f"\\begin{{tabular}}{{{''.join(kinds)}}}", r"\toprule"]
    if sheet.spanners:
        spans = (f"\\multicolumn{{{b - a}}}{{c}}{{{_escape(name)}}}" if name else "" for name, a, b in sheet.spans())
        lines += [" & ".join(spans) + r" \\", " ".join(f"\\cmidrule(lr){{{a + 1}-{b}}}" for _, a, b in sheet.spanners)]
    lines += [" & ".join(map(_escape, sheet.header)) + r" \\", r"\midrule"]
    for style, ruled, row in sheet.styled_rows():
        first, *others = (_escape(cell) if j < sheet.labels else _number(cell) for j, cell in enumerate(row))
        first = f"\\textbf{{{first}}}" if style == "heading" else r"\quad " * (style == "level") + first
        lines += [r"\midrule"] * ruled + [" & ".join([first, *others]) + r" \\"]
    lines += [r"\bottomrule", r"\end{tabular}"]
    if notes := [_escape(note.rstrip(".") + ".") for note in (*sheet.lead, *sheet.cautions, *sheet.notes)]:
        width = min(max(sum(lengths) / _LINE + 0.1, 0.6), 1)
        lines += [
            r"\par\smallskip",
            f"\\begin{{minipage}}{{{width:.2f}\\linewidth}}\\footnotesize",
            *notes,
            r"\end{minipage}",
        ]
    return "\n".join([*lines, r"\end{table}"]) + "\n"

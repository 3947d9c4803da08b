"""What changes between the screen and an export: advice on what to type is left out, and signs are typeset."""

import re
from dataclasses import replace

from glmfit.report.code_words import SUPERSCRIPTS
from glmfit.report.sheet import Sheet

# Advice is a sentence, or its last clause, that starts with one of these verbs and names an option or a call.
# It is found in the text, as saved models hold their cautions as text.
_VERBS = "use|call|pass|give|see|raise|leave out|refit|add|merge|try|set"
_ADVICE = re.compile(rf"(?:^|[:;] )(?:{_VERBS}) (?=.*(?:\w=|\w\(['\")]|(?<= )'.+'|\bparams\b)).*", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
# A space as wide as a digit, and about as wide as a star.
_FIGURE_SPACE = "\u2007"
MOST_STARS = 3


def without_advice(text: str) -> str:
    sentences = (_ADVICE.sub(".", sentence) for sentence in _SENTENCE_END.split(text))
    return " ".join(sentence for sentence in sentences if sentence != ".")


def for_paper(sheet: Sheet) -> Sheet:
    def prose(lines: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(_signs(text) for line in lines if (text := without_advice(line)))

    return replace(
        sheet,
        title=sheet.title.removesuffix(f": {sheet.formula}"),
        header=["χ²" if name == "chi2" else name for name in sheet.header],
        rows=[[*row[: sheet.labels], *map(typeset, row[sheet.labels :])] for row in sheet.rows],
        lead=prose(sheet.lead),
        cautions=prose(sheet.cautions),
        notes=prose(sheet.notes),
    )


def _signs(text: str) -> str:
    return re.sub(r"(?<= )-(?=\d)", "−", re.sub(r"(?<= )chi2(?= )", "χ²", text))


def typeset(cell: str) -> str:
    """Numbers with true minus signs, ∞ and powers of ten."""
    cell = re.sub(r"(?<=\d)e([-+]\d+)", lambda power: "×10" + str(int(power[1])).translate(SUPERSCRIPTS), cell)
    return re.sub(r"\binf\b", "∞", re.sub(r"(?<![\w/])-(?=\d|inf\b)", "−", cell))


def with_room_for_stars(sheet: Sheet) -> Sheet:
    """Cells padded on the right, so that their last digits line up whatever stars or bracket follow them."""

    def padded(cell: str) -> str:
        return cell and cell + _FIGURE_SPACE * (MOST_STARS - len(cell) + len(cell.rstrip("*)")))

    if "error" not in sheet.styles:
        return sheet
    header, *rows = ([*row[: sheet.labels], *map(padded, row[sheet.labels :])] for row in (sheet.header, *sheet.rows))
    return replace(sheet, header=header, rows=rows)

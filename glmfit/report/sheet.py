"""Sheet: a table's text, ready for any format."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

#: A variable's name, one of its levels, the errors of the row above, a statistic below the estimates, or any other row.
Style = Literal["heading", "level", "error", "footer", ""]
#: An estimate and its limits.
PointEstimate = tuple[float, float, float]

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Chart:
    """The numbers behind a sheet's rows, for a forest plot."""

    axis: str
    #: For each named series, the point of each row that has one. A reference level has None.
    series: Mapping[str, Mapping[int, PointEstimate | None]]
    is_ratio: bool = False
    #: Where to draw the line of no effect.
    null: float | None = None
    decimals: int | None = None
    #: The sheet's columns of counts, which are drawn beside the labels.
    counts: tuple[int, ...] = ()
    #: For each series, the rows whose numbers carry a dagger.
    marked: Mapping[str, Collection[int]] = field(default_factory=dict)
    #: The sheet's column of tests that belong to headings, which are drawn where a heading has no estimate.
    tests: int | None = None


@dataclass(frozen=True)
class EffectsOf:
    """What a table of marginal effects keeps of its model, so that it can be set beside others."""

    model: str
    outcome: str
    #: The outcome's value that is the event, or None.
    event: Any
    nobs: int
    labels: Mapping[Any, str]
    #: All of the model's, whether or not the table has their effects.
    variables: Sequence[str]
    absorbed: Sequence[str]
    #: Its variables that are factors, and what else a reader must know of it.
    factors: Sequence[str]
    conditions: Sequence[str]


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
    #: One for each row, or none.
    styles: tuple[Style, ...] = ()
    #: Names over runs of columns: (name, first column, the column after the last).
    spanners: tuple[tuple[str, int, int], ...] = ()
    chart: Chart | None = None
    #: The formula with which the title ends on the screen. Exports leave it out.
    formula: str = ""
    effects_of: EffectsOf | None = None

    def styled_rows(self) -> list[tuple[Style, bool, list[str]]]:
        """Each row's style, whether a rule goes above it, and its cells."""
        styles: list[Style] = list(self.styles) or ["" for _ in self.rows]
        ruled = styles.index("footer") if "footer" in styles else -1
        return [(style, i == ruled, row) for i, (style, row) in enumerate(zip(styles, self.rows))]

    def spans(self) -> list[tuple[str, int, int]]:
        """The spanners, with a nameless one for each column outside them."""
        covered = {j for _, start, stop in self.spanners for j in range(start, stop)}
        bare = [("", j, j + 1) for j in range(len(self.header)) if j not in covered]
        return sorted([*self.spanners, *bare], key=lambda span: span[1])

    def panels(self, widths: Sequence[float], page: float, least_label: float) -> list[list[int]]:
        """The columns of numbers, in runs that fit the page beside the labels. A spanner's columns stay together.

        `widths` include the gaps. A label is taken to wrap down to `least_label`.
        """
        room = page - min(sum(min(width, least_label) for width in widths[: self.labels]), page / 2)
        panels: list[list[int]] = [[]]
        for _, start, stop in self.spans():
            if start >= self.labels:
                if panels[-1] and sum(widths[j] for j in (*panels[-1], *range(start, stop))) > room:
                    panels.append([])
                panels[-1] += range(start, stop)
        return panels

    def only(self, panel: Sequence[int]) -> "Sheet":
        """The labels and one panel."""
        shown = [*range(self.labels), *panel]
        return replace(
            self,
            header=[self.header[j] for j in shown],
            rows=[[row[j] for j in shown] for row in self.rows],
            spanners=tuple((n, shown.index(a), shown.index(a) + b - a) for n, a, b in self.spanners if a in shown),
        )


def printable(text: str) -> str:
    """Line breaks and other control characters become spaces, as no format takes them in a cell."""
    return _CONTROL.sub(" ", text)


def from_columns(columns: list[tuple[str, list[str]]]) -> tuple[list[str], list[list[str]]]:
    """The header and rows of named columns."""
    return [name for name, _ in columns], [list(row) for row in zip(*(cells for _, cells in columns))]


def under_headings(sections: Iterable[tuple[str | None, list[list[str]]]]) -> tuple[list[list[str]], tuple[Style, ...]]:
    """The rows and styles of sections, each indented under its heading unless that is None."""
    rows: list[list[str]] = []
    styles: list[Style] = []
    for heading, own in sections:
        if heading is not None:
            rows.append([heading, *[""] * (len(own[0]) - 1)])
            styles.append("heading")
        rows += own
        styles += ["" if heading is None else "level"] * len(own)
    return rows, tuple(styles)

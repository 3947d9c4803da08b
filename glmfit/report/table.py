"""Table: unrounded numbers, and the ways to show them."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from glmfit.estimands.estimates import Estimates
from glmfit.report.formats import html, latex, markdown, text, word
from glmfit.report.plots.forest import forest
from glmfit.report.sheet import Sheet

Target = str | os.PathLike[str] | None


def _written(content: str, path: Target) -> str:
    if path is not None:
        Path(path).write_text(content, encoding="utf-8")
    return content


class Table:
    """Prints as text, shows as HTML in a notebook, exports, and plots."""

    def __init__(
        self,
        numbers: Estimates | pd.DataFrame,
        layout: Callable[[], Sheet],
        *,
        preview: Callable[[], Sheet] | None = None,
        draw: Callable[[Any], Any] | None = None,
    ) -> None:
        # A long table has a short `preview` for the screen, and `draw` replaces the forest plot.
        self._layout, self._preview, self._draw = layout, preview, draw
        self._estimates = numbers if isinstance(numbers, Estimates) else None
        self._frame = numbers.frame if isinstance(numbers, Estimates) else numbers

    @cached_property
    def _sheet(self) -> Sheet:
        return self._layout()

    @cached_property
    def _shown(self) -> Sheet:
        return self._sheet if self._preview is None else self._preview()

    def to_frame(self) -> pd.DataFrame:
        """The unrounded numbers, with a plain index."""
        return self._frame.copy()

    def with_title(self, title: str) -> "Table":
        """The same table under another title, which LaTeX takes as its caption."""
        numbers = self._frame if self._estimates is None else self._estimates
        return Table(numbers, partial(replace, self._sheet, title=str(title)), draw=self._draw)

    def to_markdown(self, path: Target = None) -> str:
        """A pipe table with its title and notes, as GitHub, Pandoc and Quarto read it. Also written to any `path`."""
        return _written(markdown.to_markdown(self._sheet), path)

    def to_latex(self, path: Target = None) -> str:
        """A `table` environment. The document needs `\\usepackage{booktabs}`. Also written to any `path`."""
        return _written(latex.to_latex(self._sheet), path)

    def to_html(self, path: Target = None) -> str:
        """An HTML fragment that takes its colours from the page. Also written to any `path`."""
        fragment = html.to_html(self._sheet)
        # A fragment cannot declare its encoding, so the file has character references.
        _written(fragment.encode("ascii", "xmlcharrefreplace").decode(), path)
        return fragment

    def to_docx(self, path: Any) -> None:
        """Write a Word file, or append to an open `docx.Document`. Needs the `word` extra."""
        word.to_docx(self._sheet, path)

    def plot(self, ax: Any = None) -> Any:
        """Draw the table on a matplotlib Axes (by default a new one), and return that. Needs the `plot` extra.

        Estimates become a forest plot, on a log axis if they are ratios.
        """
        return forest(self._sheet, self._frame, ax) if self._draw is None else self._draw(ax)

    def __repr__(self) -> str:
        return text.to_text(self._shown)

    def _repr_html_(self) -> str:
        return html.to_html(self._shown)

    def __getstate__(self) -> dict[str, Any]:
        # A layout may hold the model and its rows, so its result goes in its place. A long table's holds neither.
        # The Jacobian of predictions holds their rows, so the estimates stay behind too.
        state = self.__dict__ | {"_estimates": None}
        return state if self._preview else state | {"_sheet": self._sheet, "_layout": None}

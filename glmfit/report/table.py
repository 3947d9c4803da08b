"""Table: unrounded numbers, and the ways to show them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pandas as pd

from glmfit.deferred import Deferred
from glmfit.estimands.estimates import Estimates
from glmfit.report.formats import html, latex, markdown, text, word
from glmfit.report.plots.forest import forest
from glmfit.report.sheet import Sheet
from glmfit.report.single_rows import single_rows
from glmfit.typing import Adjustment, Axes, Comparisons, DisplayLabels, Document, FilePath, Scheme

if TYPE_CHECKING:
    from glmfit.report import contrasts
else:
    contrasts = Deferred("glmfit.report.contrasts")


def _written(content: str, path: FilePath | None) -> str:
    if path is not None:
        Path(path).write_text(content, encoding="utf-8")
    return content


def _titled(layout: Sheet | Callable[[], Sheet], title: str) -> Sheet:
    return replace(layout if isinstance(layout, Sheet) else layout(), title=title)


class Table:
    """A result, as the calls of a fit return it. It prints as text, shows as HTML in a notebook, exports and plots.

    Example:
        >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
        >>> isinstance(fit.odds_ratios(), glmfit.Table)
        True
    """

    def __init__(
        self,
        numbers: Estimates | pd.DataFrame,
        layout: Sheet | Callable[[], Sheet],
        *,
        preview: Callable[[], Sheet] | None = None,
        draw: Callable[[Any], Any] | None = None,
    ) -> None:
        # A `layout` that is a function waits until the table is shown.
        # A long table has a short `preview` for the screen, and `draw` replaces the forest plot.
        self._layout, self._preview, self._draw = layout, preview, draw
        self._estimates = numbers if isinstance(numbers, Estimates) else None
        self._frame = numbers.frame if isinstance(numbers, Estimates) else numbers

    @cached_property
    def _sheet(self) -> Sheet:
        return self._layout if isinstance(self._layout, Sheet) else self._layout()

    @cached_property
    def _shown(self) -> Sheet:
        return self._sheet if self._preview is None else self._preview()

    def to_frame(self) -> pd.DataFrame:
        """The unrounded numbers, without reference rows or notes.

        Returns:
            A new frame with a plain index.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.odds_ratios().to_frame()["term"].tolist()
            ['age', 'lwt', 'smoke[T.yes]']
        """
        return self._frame.copy()

    def contrast(
        self,
        how: Scheme | Comparisons,
        adjust: Adjustment | None = None,
        *,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> Table:
        """Compare the rows of a table of estimates: by their ratio if they are ratios, and else by their difference.

        Rows are compared within a variable: across its strata if it has several, and otherwise across its levels.
        Among ratios, a factor's reference level counts as the first row.

        Args:
            how: `"reference"` for each row against the first, `"pairwise"` for all pairs, or `"sequential"` for each
                against the one before. Or a matrix with a weight for each row of `to_frame()`, or a dict of such rows.
            adjust: `"holm"`, `"bonferroni"` or `"single-step"` (exact, as Tukey's and Dunnett's), over all the
                comparisons made; by default none. Intervals are widened too.
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The number of decimals. By default they suit the table.

        Returns:
            A `Table`, with Wald intervals and tests.

        Example:
            >>> fit = glmfit.logit("low ~ race + smoke + lwt", glmfit.datasets.load("birthwt"))
            >>> fit.odds_ratios("race").contrast("pairwise", adjust="holm").to_frame()["contrast"].tolist()
            ['other / black', 'white / black', 'white / other']
        """
        return contrasts.among_rows(self._estimates_for("contrast()"), self._shown, how, adjust, labels, digits)

    def wald_test(self, *, digits: int | None = None) -> Table:
        """The joint test that every row of a table of estimates is 0, or 1 for ratios.

        Args:
            digits: The number of decimals of the statistic; by default 2.

        Returns:
            A `Table` with one row.

        Example:
            >>> fit = glmfit.logit("low ~ smoke * race + age", glmfit.datasets.load("birthwt"))
            >>> effects = fit.marginal_effects("smoke", by="race")
            >>> effects.contrast("reference").wald_test().to_frame()["df"].item()
            2
        """
        return contrasts.all_null(self._estimates_for("wald_test()"), self._shown, digits)

    def cov(self) -> pd.DataFrame:
        """The covariance of a table's estimates. Its diagonal is the square of `std_error`.

        Returns:
            A frame whose rows and columns are numbered as the rows of `to_frame()`.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.marginal_effects().cov().shape
            (3, 3)
        """
        return contrasts.covariance_frame(self._estimates_for("cov()"))

    def _estimates_for(self, task: str) -> Estimates:
        estimates = self._estimates
        if estimates is None or estimates.model is None:
            raise ValueError(
                f"{task} needs estimates of one kind from one model: a table of coefficients, ratios, marginal "
                "effects, predictions or contrasts, which has not been pickled. To compare arms or subgroups, take "
                "predictions(at=) or marginal_effects(by=)."
            )
        estimates.model.require_inference(task)
        return estimates

    def with_title(self, title: str) -> Table:
        """The same table under another title.

        Args:
            title: The text, which LaTeX takes as its caption.

        Returns:
            A new `Table`.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> str(fit.odds_ratios().with_title("Risk factors")).splitlines()[0]
            'Risk factors'
        """
        if self._preview is None:
            return self._with_sheet(_titled(self._sheet, str(title)))
        return self._with_sheet(partial(_titled, self._layout, str(title)), partial(_titled, self._preview, str(title)))

    def with_single_rows(self) -> Table:
        """The same table of ratios, with each variable that has two levels on one row.

        Returns:
            A new `Table`. Such a row says which level is compared with which, and has the counts of both.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> "smoke: yes vs no" in str(fit.odds_ratios().with_single_rows())
            True
        """
        return self._with_sheet(single_rows(self._sheet))

    def _with_sheet(self, layout: Sheet | Callable[[], Sheet], preview: Callable[[], Sheet] | None = None) -> Table:
        numbers = self._frame if self._estimates is None else self._estimates
        return Table(numbers, layout, preview=preview, draw=self._draw)

    def to_markdown(self, path: FilePath | None = None) -> str:
        """A pipe table with its title and notes, as GitHub, Pandoc and Quarto read it.

        Args:
            path: A file to write it to as well; by default none.

        Returns:
            The Markdown.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> text = fit.odds_ratios().to_markdown("table.md")
        """
        return _written(markdown.to_markdown(self._sheet), path)

    def to_latex(self, path: FilePath | None = None) -> str:
        """A `table` environment, for a document that uses the package booktabs.

        Args:
            path: A file to write it to as well; by default none.

        Returns:
            The LaTeX.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> text = fit.odds_ratios().to_latex("table.tex")
        """
        return _written(latex.to_latex(self._sheet), path)

    def to_html(self, path: FilePath | None = None) -> str:
        """An HTML fragment that takes its colours from the page.

        Args:
            path: A file to write it to as well; by default none.

        Returns:
            The HTML.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> text = fit.odds_ratios().to_html("table.html")
        """
        fragment = html.to_html(self._sheet)
        # A fragment cannot declare its encoding, so the file has character references.
        _written(fragment.encode("ascii", "xmlcharrefreplace").decode(), path)
        return fragment

    def to_docx(self, path: FilePath | IO[bytes] | Document) -> None:
        """Write a Word table. Needs the `word` extra.

        Args:
            path: The file to write, or an open `docx.Document` to append to.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.odds_ratios().to_docx("table.docx")
        """
        word.to_docx(self._sheet, path)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the table. Estimates become a forest plot, on a log axis if they are ratios. Needs the `plot` extra.

        Args:
            ax: The matplotlib Axes to draw on; by default a new one.

        Returns:
            The Axes.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.odds_ratios().plot().get_xscale()
            'log'
        """
        return forest(self._sheet, self._frame, ax) if self._draw is None else self._draw(ax)

    def __repr__(self) -> str:
        return text.to_text(self._shown)

    def _repr_html_(self) -> str:
        return html.on_screen(self._shown)

    def __getstate__(self) -> dict[str, Any]:
        # A layout may hold the model and its rows, so its result goes in its place. A long table's holds neither.
        # The Jacobian of predictions holds their rows, so the estimates stay behind too.
        state = self.__dict__ | {"_estimates": None}
        return state if self._preview else state | {"_layout": self._sheet}

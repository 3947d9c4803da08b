"""A fit's curve of ratios against a reference value."""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.handle import Handle
from glmfit.deferred import Deferred
from glmfit.models.kind import Ability
from glmfit.typing import Axes, DisplayLabels, Interval, Names, Values

if TYPE_CHECKING:
    from glmfit.report import ratio_curve as curve_tables
else:
    curve_tables = Deferred("glmfit.report.ratio_curve")


class Curves(Handle):
    """Dose and response."""

    def ratio_curve(
        self,
        variable: str,
        reference: float | None = None,
        by: Names | Values | None = None,
        *,
        values: ArrayLike | None = None,
        level: float = 0.95,
        ci: Interval | None = None,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> curve_tables.RatioCurve:
        """The odds, risk or rate ratio at each value of a number against a reference, with tests of the curve's shape.

        Args:
            variable: A number, however it enters the formula.
            reference: The value whose ratio is 1; by default the median.
            by: The variables that it interacts with, for a curve in each stratum; by default none. A dict gives the
                values.
            values: Those to compare with the reference; by default round values from the 1st to the 99th percentile.
            level: The intervals' coverage, between 0 and 1; by default 0.95.
            ci: `"wald"` or `"profile"`. By default Wald, and profile for a Firth fit.
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The decimals of the ratios; by default as journals print them.

        Returns:
            A `RatioCurve`: a Table with the Wald `tests` of association and of non-linearity.

        Example:
            >>> fit = glmfit.logit("low ~ rcs(lwt, 4) + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.ratio_curve("lwt", reference=120, values=[100, 120, 150]).to_frame()["lwt"].tolist()
            [100.0, 120.0, 150.0]
        """
        model = self._model_with(Ability.STANDARD_ERRORS, "ratio_curve()")
        return curve_tables.ratio_curve_table(model, variable, reference, by, values, level, ci, labels, digits)

    @arguments_as_for(ratio_curve)
    def plot_ratio(
        self,
        variable: str,
        reference: float | None = None,
        by: Names | Values | None = None,
        *,
        values: ArrayLike | None = None,
        level: float = 0.95,
        ci: Interval | None = None,
        labels: DisplayLabels | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw `ratio_curve` on a log axis, with its band, its tests and the variable's distribution.

        Args:
            variable, reference, by, values, level, ci, labels: As for `Fit.ratio_curve`.
            ax: The matplotlib Axes to draw on; by default a new one.

        Returns:
            The Axes.

        Example:
            >>> fit = glmfit.logit("low ~ rcs(lwt, 4) + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.plot_ratio("lwt", reference=120).get_yscale()
            'log'
        """
        return self.ratio_curve(variable, reference, by, values=values, level=level, ci=ci, labels=labels).plot(ax)

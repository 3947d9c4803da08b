"""A fit's figures. Each draws on the matplotlib Axes `ax` (by default a new one) and returns it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from glmfit.api.base import Result
from glmfit.deferred import Deferred

if TYPE_CHECKING:
    from glmfit.report.plots import diagnostics, effects
else:
    diagnostics = Deferred("glmfit.report.plots.diagnostics")
    effects = Deferred("glmfit.report.plots.effects")


class Plots(Result):
    def plot_effect(
        self,
        variable: str,
        by: Any = None,
        *,
        values: Any = None,
        new: Any = None,
        level: float = 0.95,
        labels: Mapping[Any, str] | None = None,
        ax: Any = None,
    ) -> Any:
        """The average prediction, with its band, as one variable is set to each of its values in every row.

        Args:
            variable: A number or a factor.
            by: Variables to set as well, with a curve for each value. A dict gives the values.
            values: Those of the variable; by default its range or its levels.
            new: Rows to average over, in place of the training rows.
            level: The bands' coverage.
            labels: Names to print, as for `ratios`.
            ax: The Axes to draw on.
        """
        return effects.effect(self._model, variable, by, values, new, level, labels, ax)

    def plot_boundary(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
        threshold: float | None = None,
        ax: Any = None,
    ) -> Any:
        """The rows in the plane of two numeric variables, and the regions in which each class is predicted.

        Args:
            x: A numeric variable. Both may be left out if the model has just two.
            y: Another.
            at: Values for other variables; by default their means or most common levels.
            threshold: As for `predict_class`.
            ax: The Axes to draw on.
        """
        return effects.boundary(self._model, x, y, at, threshold, ax)

    def plot_residuals(self, against: str | None = None, *, bins: int | None = None, ax: Any = None) -> Any:
        """Mean residuals in bins of the fitted values, or of a numeric variable. About 95% should lie in the band."""
        return diagnostics.binned_residuals(self._model, against, bins, ax)

    def plot_influence(self, *, label: int = 3, ax: Any = None) -> Any:
        """Cook's distance against leverage, with the index labels of the `label` most influential rows."""
        return diagnostics.influence(self._model, label, ax)

    def plot_profile(self, term: Any, *, level: float = 0.95, ax: Any = None) -> Any:
        """The profile likelihood of one coefficient, named as in `params`, beside Wald's approximation."""
        return diagnostics.profile(self._model, term, level, ax)

    def plot_separation(self, against: str | None = None, *, ax: Any = None) -> Any:
        """The separated rows among the others: the outcome against the variable or combination that separates."""
        return diagnostics.separation(self._model, against, ax)

    def plot_convergence(self, *, ax: Any = None) -> Any:
        """The Newton decrement, twice the gain still to be had, at each iteration."""
        return diagnostics.convergence(self._model, ax)

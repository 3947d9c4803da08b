"""The plots of an unpenalised fit. They need the `plot` extra."""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from glmfit.api.handle import Handle
from glmfit.deferred import Deferred
from glmfit.models.kind import Ability
from glmfit.typing import Axes, Data, DisplayLabels, Level, Names, Values

if TYPE_CHECKING:
    from glmfit.report.plots import diagnostics, effects
else:
    diagnostics = Deferred("glmfit.report.plots.diagnostics")
    effects = Deferred("glmfit.report.plots.effects")


class Plotting(Handle):
    """Plots of effects and of checks."""

    def plot_effect(
        self,
        variable: str,
        by: Names | Values | None = None,
        *,
        values: ArrayLike | None = None,
        new: Data | None = None,
        level: float = 0.95,
        labels: DisplayLabels | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the average prediction, with its band, as one variable is set to each of its values in every row.

        Args:
            variable: A number or a factor.
            by: Variables to set as well, with a curve for each value; by default none. A dict gives the values.
            values: Those of the variable; by default its range or its levels.
            new: Rows to average over; by default those used in the fit. A pooled fit takes imputations too.
            level: The intervals' coverage, between 0 and 1; by default 0.95.
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            ax: The matplotlib Axes to draw on; by default a new one.

        Returns:
            The Axes.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> ax = fit.plot_effect("lwt", by="smoke")
        """
        return effects.effect(self._model, variable, by, values, new, level, labels, ax)

    def plot_residuals(self, against: str | None = None, *, bins: int | None = None, ax: Axes | None = None) -> Axes:
        """Draw mean residuals in bins. About 95% should lie in the band.

        Args:
            against: A numeric variable to bin by; by default the fitted values.
            bins: How many; by default the square root of the number of rows, but from 5 to 50.
            ax: The matplotlib Axes to draw on; by default a new one.

        Returns:
            The Axes.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> ax = fit.plot_residuals("age", bins=8)
        """
        return diagnostics.binned_residuals(self._model_with(Ability.RESIDUALS, "plot_residuals()"), against, bins, ax)

    def plot_influence(self, *, label: int = 3, ax: Axes | None = None) -> Axes:
        """Draw Cook's distance against leverage.

        Args:
            label: How many of the most influential rows to mark with their index labels; by default 3.
            ax: The matplotlib Axes to draw on; by default a new one.

        Returns:
            The Axes.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> ax = fit.plot_influence(label=5)
        """
        return diagnostics.influence(self._model, label, ax)

    def plot_profile(self, term: str | tuple[Level, str], *, level: float = 0.95, ax: Axes | None = None) -> Axes:
        """Draw the profile likelihood of one coefficient beside Wald's approximation.

        Args:
            term: The coefficient, named as in `params`.
            level: The coverage of the interval that is marked; by default 0.95.
            ax: The matplotlib Axes to draw on; by default a new one.

        Returns:
            The Axes.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> ax = fit.plot_profile("lwt")
        """
        return diagnostics.profile(self._model, term, level, ax)

    def plot_separation(self, against: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw the separated rows among the others.

        Args:
            against: The variable to draw the outcome against; by default the variable or combination that separates.
            ax: The matplotlib Axes to draw on; by default a new one.

        Returns:
            The Axes.

        Example:
            >>> data = glmfit.datasets.load("endometrial")
            >>> fit = glmfit.logit("HG ~ NV + PI + EH", data)  # Gives a SeparationWarning.
            >>> ax = fit.plot_separation()
        """
        return diagnostics.separation(self._model_with(Ability.CHECKS, "plot_separation()"), against, ax)

    def plot_convergence(self, *, ax: Axes | None = None) -> Axes:
        """Draw the Newton decrement, twice the gain still to be had, at each iteration.

        Args:
            ax: The matplotlib Axes to draw on; by default a new one.

        Returns:
            The Axes.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> ax = fit.plot_convergence()
        """
        return diagnostics.convergence(self._model_with(Ability.CHECKS, "plot_convergence()"), ax)

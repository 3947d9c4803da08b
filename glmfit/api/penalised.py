"""PenalisedFit: the finished, immutable result of an elastic net."""

from __future__ import annotations

from typing import NoReturn

import pandas as pd

from glmfit.api.base import BaseFit, Tables
from glmfit.api.fit import Fit
from glmfit.inference import penalised
from glmfit.report import penalised as report
from glmfit.report.plots import path as plots
from glmfit.report.table import Table
from glmfit.typing import Axes, PenaltyRule

_NEED_INFERENCE = frozenset(
    ("bse", "pvalues", "conf_int", "cov_params", "wald_test", "anova", "predictions", "risk_ratios", "aic", "bic")
)
_UNPENALISED = "It is for an unpenalised fit: use glmfit.logit, glm or multinomial."
_REMEDIES = {
    "plot_effect": "Use marginal_effects(), or predict() on a grid of values.",
    "plot_convergence": "See converged.",
    **dict.fromkeys(("residuals", "plot_residuals"), "Subtract predict() from the outcome, or use calibration()."),
    **dict.fromkeys(("llf", "llnull", "pseudo_r2"), "See deviance and null_deviance, or cross_validation()."),
    **dict.fromkeys(("separation", "plot_separation"), "The penalty keeps every estimate finite."),
}


class NoInference(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` and a notebook's completion pass over what is not there."""


class PenalisedFit(BaseFit):
    """A lasso, ridge or elastic net at one penalty, with the path that led there, as `elastic_net` returns it.

    It prints as its summary. It has no standard errors, so its tables have no intervals or tests.

    Example:
        >>> fit = glmfit.elastic_net("diabetes ~ .", glmfit.datasets.load("pima"), alpha=[0.2, 0.1, 0.05])
        >>> fit.path.shape
        (3, 8)
    """

    def _tables(self) -> Tables:
        return Tables(report.summary, report.coefficients, report.ratio_table, report.marginal_effects)

    @property
    def selected(self) -> list[str]:
        """The variables that have any coefficient other than 0, in formula order."""
        return penalised.selected_variables(self._model)

    @property
    def alpha(self) -> float:
        """The penalty of these coefficients."""
        net = penalised.net_of(self._model)
        return net.alphas[net.place]

    @property
    def alpha_min(self) -> float:
        """The penalty with the least cross-validated deviance."""
        return self.at("min").alpha

    @property
    def alpha_1se(self) -> float:
        """The largest penalty whose cross-validated deviance is within one standard error of the least."""
        return self.at("1se").alpha

    @property
    def l1_ratio(self) -> float:
        """The lasso's share of the penalty."""
        return penalised.net_of(self._model).l1_ratio

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients at each penalty, from the largest down."""
        return penalised.path_frame(self._model)

    def at(self, choice: PenaltyRule | float) -> PenalisedFit:
        """The same path at another penalty. Nothing is refitted.

        Args:
            choice: `"min"` for the least cross-validated deviance, `"1se"` for the largest penalty within one standard
                error of it, or one of the path's penalties.

        Returns:
            A new `PenalisedFit`.

        Example:
            >>> fit = glmfit.elastic_net("diabetes ~ .", glmfit.datasets.load("pima"))
            >>> print(fit.at("1se").alpha > fit.alpha)
            True
        """
        return PenalisedFit(report.with_place_caution(penalised.placed(self._model, choice)))

    def cross_validation(self, *, digits: int | None = None) -> Table:
        """The cross-validated deviance along the path.

        Args:
            digits: The number of decimals printed for the deviance. By default they suit the table.

        Returns:
            A `Table` of each `alpha`, with `nonzero`, `explained`, `cv_deviance`, its `std_error`, and the `rule` that
            chooses it.

        Example:
            >>> fit = glmfit.elastic_net("diabetes ~ .", glmfit.datasets.load("pima"))
            >>> best = fit.cross_validation().to_frame().nsmallest(3, "cv_deviance")
        """
        return report.validation_table(self._model, digits)

    def plot_path(self, ax: Axes | None = None, standardised: bool = True) -> Axes:
        """Draw each coefficient against the penalty.

        Args:
            ax: The matplotlib Axes to draw on; by default a new one.
            standardised: Whether each is drawn for one standard deviation of its column (the default), or in its units.

        Returns:
            The Axes.

        Example:
            >>> fit = glmfit.elastic_net("diabetes ~ .", glmfit.datasets.load("pima"))
            >>> ax = fit.plot_path()
        """
        return plots.plot_path(self._model, ax, standardised)

    def plot_cv(self, ax: Axes | None = None) -> Axes:
        """Draw the cross-validated deviance, with its standard errors and both rules' choices.

        Args:
            ax: The matplotlib Axes to draw on; by default a new one.

        Returns:
            The Axes.

        Example:
            >>> fit = glmfit.elastic_net("diabetes ~ .", glmfit.datasets.load("pima"))
            >>> ax = fit.plot_cv()
        """
        return plots.plot_cv(self._model, ax)

    def __getattr__(self, name: str) -> NoReturn:
        if name in _NEED_INFERENCE:
            raise NoInference(f"{name} is not available: {penalised.NO_INFERENCE}")
        is_for_unpenalised = hasattr(Fit, name) and not name.startswith("_")
        remedy = _REMEDIES.get(name, _UNPENALISED if is_for_unpenalised else "")
        raise AttributeError(f"A penalised fit has no {name!r}. {remedy}".strip(), name=name, obj=self)

"""PenalisedFit: the finished, immutable result of an elastic net."""

from typing import Any

import pandas as pd

from glmfit.api.base import BaseFit
from glmfit.api.fit import Fit
from glmfit.inference import penalised
from glmfit.report import penalised as report
from glmfit.report.plots import path as plots
from glmfit.report.table import Table

_NEED_INFERENCE = frozenset(
    ("bse", "pvalues", "conf_int", "cov_params", "wald_test", "anova", "predictions", "risk_ratios", "aic", "bic")
)
_UNPENALISED = "It is for an unpenalised fit: use glmfit.logit, glm or multinomial."
_REMEDIES = {
    "validate": "Use cross_validation(), or pass held-out rows to roc() or calibration().",
    "plot_effect": "Use marginal_effects(), or predict() on a grid of values.",
    "plot_convergence": "See converged.",
    **dict.fromkeys(("residuals", "plot_residuals"), "Subtract predict() from the outcome, or use calibration()."),
    **dict.fromkeys(("llf", "llnull", "pseudo_r2"), "See deviance and null_deviance, or cross_validation()."),
    **dict.fromkeys(("separation", "plot_separation"), "The penalty keeps every estimate finite."),
}


class NoInference(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` and a notebook's completion pass over what is not there."""


class PenalisedFit(BaseFit):
    """A lasso, ridge or elastic net at one penalty, with the path that led there. It prints as its summary."""

    _tables = report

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

    def at(self, choice: str | float) -> "PenalisedFit":
        """The fit at `"min"`, `"1se"` or one of the path's penalties. Nothing is refitted."""
        return PenalisedFit(report.with_place_caution(penalised.placed(self._model, choice)))

    def cross_validation(self) -> Table:
        """For each `alpha`: `nonzero`, `explained`, `cv_deviance`, its `std_error`, and the `rule` that chooses it."""
        return report.validation_table(self._model)

    def plot_path(self, ax: Any = None, standardised: bool = True) -> Any:
        """Draw each coefficient against the penalty, for one standard deviation of its column. Returns the Axes."""
        return plots.plot_path(self._model, ax, standardised)

    def plot_cv(self, ax: Any = None) -> Any:
        """Draw the cross-validated deviance, with its standard errors and both rules' choices. Returns the Axes."""
        return plots.plot_cv(self._model, ax)

    def __getattr__(self, name: str) -> Any:
        if name in _NEED_INFERENCE:
            raise NoInference(f"{name} is not available: {penalised.NO_INFERENCE}")
        remedy = _REMEDIES.get(name, _UNPENALISED * (hasattr(Fit, name) and not name.startswith("_")))
        raise AttributeError(f"A penalised fit has no {name!r}. {remedy}".strip(), name=name, obj=self)

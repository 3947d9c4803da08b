"""PenalisedFit: the finished, immutable result of an elastic net."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from glmfit.api.checks import Performance
from glmfit.api.fit import Fit
from glmfit.api.numbers import Numbers
from glmfit.api.plots import Plots
from glmfit.estimands import prediction
from glmfit.models.elastic_net import result as penalised
from glmfit.report import penalised as report
from glmfit.report.table import Table

Names = str | Sequence[str] | None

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


class PenalisedFit(Performance):
    """A lasso, ridge or elastic net at one penalty, with the path that led there. It prints as its summary."""

    formula = Numbers.formula
    family = Numbers.family
    nobs = Numbers.nobs
    n_dropped = Numbers.n_dropped
    deviance = Numbers.deviance
    null_deviance = Numbers.null_deviance
    plot_boundary = Plots.plot_boundary

    @property
    def params(self) -> pd.Series:
        """The coefficients on the original scale; exactly 0 for the columns left out."""
        return pd.Series(self._model.params, index=self._model.naming.index.view(), copy=True)

    @property
    def converged(self) -> bool:
        """Whether the optimum was reached at every penalty, in every fold."""
        return self._model.converged

    @property
    def selected(self) -> list[str]:
        """The variables that have any coefficient other than 0, in formula order."""
        return penalised.selected_variables(self._model)

    @property
    def alpha(self) -> float:
        """The penalty of these coefficients."""
        net = penalised.net_of(self._model)
        return net["alphas"][net["place"]]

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
        return penalised.net_of(self._model)["l1_ratio"]

    @property
    def path(self) -> pd.DataFrame:
        """The coefficients at each penalty, from the largest down."""
        return penalised.path_frame(self._model)

    def at(self, choice: str | float) -> "PenalisedFit":
        """The fit at `"min"`, `"1se"` or one of the path's penalties. Nothing is refitted."""
        return PenalisedFit(penalised.placed(self._model, choice))

    def summary(self) -> Table:
        """What was modelled, how the penalty was chosen, and the coefficients."""
        return report.summary(self._model)

    def coefficients(self, *, labels: Mapping[Any, str] | None = None) -> Table:
        """All the coefficients."""
        return report.coefficients(self._model, labels)

    def cross_validation(self) -> Table:
        """For each `alpha`: `nonzero`, `explained`, `cv_deviance`, its `std_error`, and the `rule` that chooses it."""
        return report.validation_table(self._model)

    def ratios(
        self, variable: Names = None, per: Any = None, by: Any = None, *, between: Any = None, labels: Any = None
    ) -> Table:
        """Shrunken odds or rate ratios, with the options of `Fit.ratios`. Several classes are set against the first."""
        return report.ratio_table(self._model, variable, per, by, between, labels)

    def odds_ratios(self, variable: Names = None, per: Any = None, by: Any = None, **options: Any) -> Table:
        """Shrunken odds ratios, without the intercept. The options are those of `ratios`."""
        if self._model.ratio not in (None, "odds ratio"):
            raise ValueError(f"This model gives {self._model.ratio}s, not odds ratios. Call ratios().")
        return self.ratios(variable, per, by, **options)

    def marginal_effects(
        self, variables: Names = None, at: Mapping[str, Any] | str | None = None, by: Names = None, new: Any = None
    ) -> Table:
        """Each variable's effect on the mean, as for `Fit.marginal_effects` but with no interval."""
        return report.marginal_effects(self._model, variables, at, by, new)

    def predict(self, new: Any = None, scale: str = "response", *, offset: Any = None, exposure: Any = None) -> Any:
        """The means or linear predictors, as for `Fit.predict`."""
        return prediction.predict(self._model, new, scale, {"offset": offset, "exposure": exposure})

    def predict_class(self, new: Any = None, *, offset: Any = None) -> pd.Series:
        """The most probable value of the outcome; missing where an input is."""
        return penalised.likeliest(self._model, self.predict(new, offset=offset))

    def plot_path(self, ax: Any = None, standardised: bool = True) -> Any:
        """Draw each coefficient against the penalty, for one standard deviation of its column. Returns the Axes."""
        return report.plot_path(self._model, ax, standardised)

    def plot_cv(self, ax: Any = None) -> Any:
        """Draw the cross-validated deviance, with its standard errors and both rules' choices. Returns the Axes."""
        return report.plot_cv(self._model, ax)

    def __getattr__(self, name: str) -> Any:
        if name in _NEED_INFERENCE:
            raise NoInference(f"{name} is not available: {penalised.NO_INFERENCE}")
        remedy = _REMEDIES.get(name, _UNPENALISED * (hasattr(Fit, name) and not name.startswith("_")))
        raise AttributeError(f"A penalised fit has no {name!r}. {remedy}".strip(), name=name, obj=self)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()

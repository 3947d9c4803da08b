"""Fit: the finished, immutable result of a model with standard errors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmfit.api.base import BaseFit, Names
from glmfit.deferred import Deferred
from glmfit.families import NegativeBinomial
from glmfit.inference.separation import Separation
from glmfit.models.kind import Ability
from glmfit.report.fit_cautions import with_correction

if TYPE_CHECKING:
    from glmfit.diagnostics import influence, intercept, residuals
    from glmfit.estimands import coefficients, interval_method, prediction
    from glmfit.inference import statistics
    from glmfit.report import checks, performance, ratio_tables, tables
    from glmfit.report.plots import diagnostics, effects
    from glmfit.report.table import Table
else:
    statistics = Deferred("glmfit.inference.statistics")
    coefficients = Deferred("glmfit.estimands.coefficients")
    interval_method = Deferred("glmfit.estimands.interval_method")
    prediction = Deferred("glmfit.estimands.prediction")
    intercept = Deferred("glmfit.diagnostics.intercept")
    residuals = Deferred("glmfit.diagnostics.residuals")
    influence = Deferred("glmfit.diagnostics.influence")
    checks = Deferred("glmfit.report.checks")
    performance = Deferred("glmfit.report.performance")
    ratio_tables = Deferred("glmfit.report.ratio_tables")
    tables = Deferred("glmfit.report.tables")
    effects = Deferred("glmfit.report.plots.effects")
    diagnostics = Deferred("glmfit.report.plots.diagnostics")


class Fit(BaseFit):
    """A fitted model. It prints as its summary."""

    _tables = Deferred("glmfit.report.standard")

    @property
    def bse(self) -> pd.Series:
        """Their standard errors."""
        return self._series(self._model_with(Ability.STANDARD_ERRORS, "bse").bse)

    @property
    def pvalues(self) -> pd.Series:
        """Their p-values: Wald's, or the penalised likelihood ratio's for a Firth fit."""
        return self._series(coefficients.p_values(self._model_with(Ability.STANDARD_ERRORS, "pvalues")))

    def conf_int(self, alpha: float | None = None, *, level: float = 0.95, ci: str | None = None) -> pd.DataFrame:
        """The limits `conf_low` and `conf_high`. Give `level=0.9`, or `alpha=0.1` as in statsmodels."""
        if alpha is not None and not 0 < alpha <= 0.5:
            raise ValueError(f"alpha={alpha!r} is the share outside the interval. Did you mean level={alpha!r}?")
        model, level = self._model_with(Ability.STANDARD_ERRORS, "conf_int()"), level if alpha is None else 1 - alpha
        frame = coefficients.coefficient_estimates(
            model, level, interval_method.choose_method(model, ci), tests=False
        ).frame
        return frame[["conf_low", "conf_high"]].set_axis(model.coefficients.index.for_pandas.view())

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        model = self._model_with(Ability.STANDARD_ERRORS, "cov_params()")
        root = np.where(np.isfinite(model.coefficients.params), model.covariance.root, np.nan)
        return pd.DataFrame(
            root.T @ root,
            index=model.coefficients.index.for_pandas.view(),
            columns=model.coefficients.index.for_pandas.view(),
        )

    @property
    def method(self) -> str:
        """`"ml"` or `"firth"`."""
        return self._model.estimation.method

    @property
    def separation(self) -> Separation:
        """The verdict: `.kind`, `.rows` and `.terms`. It prints in plain words."""
        return self._model.separation

    @property
    def history(self) -> pd.DataFrame:
        """The objective's value and the Newton decrement at each iteration, and the work done by then."""
        return pd.DataFrame(self._model.estimation.history).rename_axis("iteration")

    @property
    def df_resid(self) -> int:
        """`nobs` less the number of coefficients that are not aliased."""
        return statistics.df_resid(self._model)

    @property
    def dispersion(self) -> float:
        """Pearson's estimate, or 1 for a family that fixes it."""
        return self._model.covariance.dispersion

    @property
    def theta(self) -> float | None:
        """The negative binomial's θ; None for other models."""
        return family.theta if isinstance(family := self._model.family, NegativeBinomial) else None

    @property
    def llf(self) -> float:
        """The log-likelihood, without any Firth penalty. NaN for a quasi-likelihood."""
        return statistics.statistic(self._model, "llf")

    @property
    def llnull(self) -> float:
        """The log-likelihood without the predictors."""
        return statistics.statistic(self._model, "llnull")

    @property
    def aic(self) -> float:
        """Akaike's criterion. NaN with sampling weights."""
        return statistics.information_criterion(self._model, 2)

    @property
    def bic(self) -> float:
        """The Bayesian criterion, from the log-likelihood and `nobs`."""
        return statistics.information_criterion(self._model, float(np.log(self.nobs)))

    @property
    def pseudo_r2(self) -> pd.Series:
        """`mcfadden`, `nagelkerke` and `tjur`."""
        return pd.Series(statistics.pseudo_r2(self._model))

    def risk_ratios(
        self,
        variable: Names = None,
        by: Names = None,
        level: float = 0.95,
        *,
        between: Any = None,
        new: Any = None,
        labels: Mapping[Any, str] | None = None,
        digits: int | None = None,
    ) -> Table:
        """Ratios of average predicted risks, with every row given one value of the variable and then another.

        Args:
            variable: One variable or several; by default all.
            by: Variables within whose groups to average.
            level: The intervals' coverage.
            between: For a numeric variable, the two values, as in `{"age": (20, 30)}`; by default its quartiles.
            new: Rows to average over, in place of the training rows.
            labels: As for `ratios`.
            digits: As for `ratios`.
        """
        return ratio_tables.risk_ratio_table(self._model, variable, between, by, new, level, labels, digits)

    def correct_intercept(self, negatives_kept: float | None = None, prevalence: float | None = None) -> Fit:
        """A new fit with the same slopes and standard errors, whose intercept is corrected for down-sampling.

        With no argument the intercept is re-estimated with the slopes held (FLIC), which removes the pull of
        Firth's predictions towards one half.

        Args:
            negatives_kept: The share of non-events that was kept, where all events were.
            prevalence: Or the share of events in the population.
        """
        if negatives_kept is None and prevalence is None:
            model = intercept.recentred(self._model)
        else:
            model = intercept.for_population(self._model, negatives_kept, prevalence)
        return self if model is self._model else Fit(with_correction(model, negatives_kept, prevalence))

    def predictions(
        self, new: Any = None, at: Mapping[str, Any] | str | None = None, by: Names = None, level: float = 0.95
    ) -> Table:
        """Predictions with intervals that stay in range: for each row, or averaged if `at` or `by` is given."""
        return tables.predictions(self._model, new, at, by, level)

    def wald_test(self, hypothesis: Any) -> Table:
        """Test linear equations in the coefficients, given as text such as `"a = 0, b = c"` or as `(L, c)`."""
        return tables.wald_test(self._model_with(Ability.STANDARD_ERRORS, "wald_test()"), hypothesis)

    def anova(self, test: str | None = None) -> Table:
        """Type II tests of the terms: `"lr"`, `"wald"` or `"score"`. By default `"lr"`, or Wald with robust errors."""
        return tables.anova(self._model_with(Ability.STANDARD_ERRORS, "anova()"), test)

    def proportional_odds_test(self) -> Table:
        """For an ordinal fit: score tests that all terms, and each term, have one coefficient for every cut."""
        return tables.proportional_odds_test(self._model_with(Ability.PROPORTIONAL_ODDS, "proportional_odds_test()"))

    def design_matrix(self) -> pd.DataFrame:
        """The design as patsy builds it. Its columns are in patsy's order, so match them to `params` by name."""
        return prediction.design_matrix(self._model)

    def check(self) -> checks.Check:
        """A short report of what needs attention: separation, few events, collinearity, curves, influential rows."""
        return checks.Check(self._model_with(Ability.CHECKS, "check()"))

    def residuals(self, kind: str | None = None, *, seed: Any = 0) -> Any:
        """A Series of residuals on the index of the rows used (a frame for several classes).

        Args:
            kind: `"response"`, `"pearson"`, `"deviance"` or `"quantile"`. The default is deviance for a GLM, and
                response otherwise.
            seed: For quantile residuals, which are randomised where the outcome is discrete.
        """
        return residuals.residuals(self._model_with(Ability.RESIDUALS, "residuals()"), kind, seed)

    def influence(self, dfbetas: bool = True) -> pd.DataFrame:
        """Each row's `leverage` and `cooks_distance`, and a column `dfbetas_<name>` for each coefficient.

        DFBETAS is the estimate less the one-step estimate without the row, in standard errors. `dfbetas=False`
        leaves out those columns, which are as large as the design matrix.
        """
        return influence.influence_frame(self._model, dfbetas)

    def vif(self) -> Table:
        """Each term's generalised variance inflation factor: `gvif`, `df`, and `gvif_scaled` = gvif^(1/(2 df))."""
        return checks.vif(self._model_with(Ability.CHECKS, "vif()"))

    def linearity(self) -> Table:
        """For each numeric variable, a score test of its straight line on the link scale against a spline."""
        return checks.linearity_table(self._model_with(Ability.CHECKS, "linearity()"))

    def validate(
        self, method: str = "bootstrap", *, repeats: int | None = None, folds: int | None = None, seed: Any = 0
    ) -> Table:
        """Performance corrected for overfitting, by refitting the model to resamples of its rows or clusters.

        Args:
            method: `"bootstrap"` for Harrell's optimism correction, or `"cv"` for cross-validation.
            repeats: The number of resamples (by default 200), or of whole cross-validations (by default 1).
            folds: For cross-validation; by default 10.
            seed: The same seed gives the same result.
        """
        return performance.validate(self._model, method, repeats, folds, seed)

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

    def plot_residuals(self, against: str | None = None, *, bins: int | None = None, ax: Any = None) -> Any:
        """Mean residuals in bins of the fitted values, or of a numeric variable. About 95% should lie in the band."""
        return diagnostics.binned_residuals(self._model_with(Ability.RESIDUALS, "plot_residuals()"), against, bins, ax)

    def plot_influence(self, *, label: int = 3, ax: Any = None) -> Any:
        """Cook's distance against leverage, with the index labels of the `label` most influential rows."""
        return diagnostics.influence(self._model, label, ax)

    def plot_profile(self, term: Any, *, level: float = 0.95, ax: Any = None) -> Any:
        """The profile likelihood of one coefficient, named as in `params`, beside Wald's approximation."""
        return diagnostics.profile(self._model, term, level, ax)

    def plot_separation(self, against: str | None = None, *, ax: Any = None) -> Any:
        """The separated rows among the others: the outcome against the variable or combination that separates."""
        return diagnostics.separation(self._model_with(Ability.CHECKS, "plot_separation()"), against, ax)

    def plot_convergence(self, *, ax: Any = None) -> Any:
        """The Newton decrement, twice the gain still to be had, at each iteration."""
        return diagnostics.convergence(self._model_with(Ability.CHECKS, "plot_convergence()"), ax)


def lr_test(small: Fit, big: Fit) -> Table:
    """The likelihood-ratio test of two fits. Raises unless they are nested and used the same rows."""
    return tables.nested_test(small._model, big._model, "lr")


def score_test(small: Fit, big: Fit) -> Table:
    """Rao's score test of two fits. Raises unless they are nested and used the same rows."""
    return tables.nested_test(small._model, big._model, "score")

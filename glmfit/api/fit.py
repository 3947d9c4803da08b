"""Fit: the finished, immutable result of a model with standard errors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, cast

import pandas as pd

from glmfit.api.base import BaseFit, Tables
from glmfit.api.checking import Checking
from glmfit.api.curves import Curves
from glmfit.api.docstrings import arguments_as_for
from glmfit.api.plotting import Plotting
from glmfit.api.questions import Questions
from glmfit.api.random_effects import RandomEffects
from glmfit.deferred import Deferred
from glmfit.families import NegativeBinomial
from glmfit.inference.separation import Separation
from glmfit.models.kind import Ability
from glmfit.report.fit_cautions import with_correction
from glmfit.typing import Between, Data, DisplayLabels, Hypothesis, Interval, Names, TermTest, Unseen, Values

if TYPE_CHECKING:
    from glmfit.diagnostics import intercept
    from glmfit.estimands import coefficients, interval_method, prediction
    from glmfit.inference import r_squared, statistics
    from glmfit.models.gee.result import GeeResult
    from glmfit.report import hypothesis_tests, ratio_tables, summary, table, tables
else:
    intercept = Deferred("glmfit.diagnostics.intercept")
    coefficients = Deferred("glmfit.estimands.coefficients")
    interval_method = Deferred("glmfit.estimands.interval_method")
    prediction = Deferred("glmfit.estimands.prediction")
    r_squared = Deferred("glmfit.inference.r_squared")
    statistics = Deferred("glmfit.inference.statistics")
    hypothesis_tests = Deferred("glmfit.report.hypothesis_tests")
    ratio_tables = Deferred("glmfit.report.ratio_tables")
    summary = Deferred("glmfit.report.summary")
    table = Deferred("glmfit.report.table")
    tables = Deferred("glmfit.report.tables")


class Fit(BaseFit, Checking, Curves, Plotting, Questions, RandomEffects):
    """A fitted model, as `logit`, `glm` and their kin return it. It cannot be changed, and prints as its summary.

    Example:
        >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
        >>> fit.nobs, fit.converged, fit.method
        (189, True, 'ml')
    """

    def _tables(self) -> Tables:
        return Tables(summary.summary, tables.coefficients, ratio_tables.ratio_table, tables.marginal_effects)

    @property
    def bse(self) -> pd.Series:
        """The coefficients' standard errors."""
        return self._series(self._model_with(Ability.STANDARD_ERRORS, "bse").bse)

    @property
    def tvalues(self) -> pd.Series:
        """Each coefficient over its standard error."""
        model = self._model_with(Ability.STANDARD_ERRORS, "tvalues")
        return self._series(model.coefficients.params) / model.bse

    @property
    def pvalues(self) -> pd.Series:
        """The coefficients' p-values: Wald's, or the penalised likelihood ratio's for a Firth fit."""
        return self._series(coefficients.p_values(self._model_with(Ability.STANDARD_ERRORS, "pvalues")))

    def conf_int(self, alpha: float | None = None, *, level: float = 0.95, ci: Interval | None = None) -> pd.DataFrame:
        """The coefficients' confidence intervals.

        Args:
            alpha: The share outside the interval, up to 0.5, as in statsmodels. By default `level` is used.
            level: The intervals' coverage, between 0 and 1; by default 0.95.
            ci: `"wald"` or `"profile"`. By default Wald, and profile for a Firth fit.

        Returns:
            A frame of `conf_low` and `conf_high`, indexed as `params` is.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.conf_int(level=0.9).loc["lwt"].round(3).to_dict()
            {'conf_low': -0.022, 'conf_high': -0.002}
        """
        if alpha is not None and not 0 < alpha <= 0.5:
            raise ValueError(f"alpha={alpha!r} is the share outside the interval. Did you mean level={alpha!r}?")
        model, level = self._model_with(Ability.STANDARD_ERRORS, "conf_int()"), level if alpha is None else 1 - alpha
        method = interval_method.choose_method(model, ci)
        frame = coefficients.coefficient_estimates(model, level, method, tests=False).frame
        return frame[["conf_low", "conf_high"]].set_axis(model.coefficients.index.for_pandas.view())

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the coefficients, of the kind that `vcov=` or `cluster=` chose.

        Returns:
            A square frame, indexed both ways as `params` is.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> print(fit.cov_params().loc["age", "age"].round(5))
            0.00107
        """
        model = self._model_with(Ability.STANDARD_ERRORS, "cov_params()")
        index = model.coefficients.index.for_pandas
        return pd.DataFrame(model.cov_params(), index=index.view(), columns=index.view())

    @property
    def method(self) -> str:
        """`"ml"` for maximum likelihood, `"gee"`, `"firth"` for either with his penalty, or `"shrunk"`."""
        return self._model.estimation.method

    @property
    def separation(self) -> Separation:
        """The verdict on separation: `.kind`, `.rows` and `.terms`. It prints in plain words."""
        return self._model_with(Ability.SEPARATION, "separation").separation

    @property
    def history(self) -> pd.DataFrame:
        """The objective's value and the Newton decrement at each iteration, and the work done by then."""
        self._model.require_single("history")
        return pd.DataFrame(self._model.estimation.history).rename_axis("iteration")

    @property
    def imputations(self) -> tuple[Fit, ...]:
        """The fit to each imputation, if this one is pooled; otherwise empty."""
        return tuple(map(Fit, self._model.imputations))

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
        """The log-likelihood, without any Firth penalty. NaN for a quasi-likelihood and for GEE."""
        return statistics.statistic(self._model, "llf")

    @property
    def llnull(self) -> float:
        """The log-likelihood without the predictors."""
        return statistics.statistic(self._model, "llnull")

    @property
    def aic(self) -> float:
        """Akaike's criterion. NaN with sampling weights."""
        return statistics.aic(self._model)

    @property
    def bic(self) -> float:
        """The Bayesian criterion, from the log-likelihood and `nobs`."""
        return statistics.bic(self._model)

    @property
    def rsquared(self) -> float:
        """R² of a linear model: the Gaussian family with the identity link. NaN for other models."""
        return r_squared.r_squared(self._model).plain

    @property
    def rsquared_adj(self) -> float:
        """R², adjusted for the number of coefficients."""
        return r_squared.r_squared(self._model).adjusted

    @property
    def pseudo_r2(self) -> pd.Series:
        """The pseudo-R² of `mcfadden`, `nagelkerke` and `tjur`."""
        return pd.Series(statistics.pseudo_r2(self._model))

    @property
    def working_correlation(self) -> pd.DataFrame:
        """A GEE fit's correlation within a cluster, by time or by position. It has at most 50 rows."""
        model = self._model_with(Ability.WORKING_CORRELATION, "working_correlation")
        return cast("GeeResult", model.details).frame()

    @property
    def qic(self) -> float:
        """Pan's criterion for comparing GEE fits to the same rows. Lower is better."""
        return cast("GeeResult", self._model_with(Ability.WORKING_CORRELATION, "qic").details).qic

    def risk_ratios(
        self,
        variable: Names | None = None,
        by: Names | None = None,
        level: float = 0.95,
        *,
        between: Between | None = None,
        new: Data | None = None,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """Ratios of average predicted risks, with every row given one value of the variable and then another.

        Args:
            variable: One variable or several; by default all.
            by: Variables within whose groups to average; by default none.
            level: The intervals' coverage, between 0 and 1; by default 0.95.
            between: For a numeric variable, the two values, as in `{"age": (20, 30)}`; by default its quartiles.
            new: Rows to average over; by default those used in the fit. A pooled fit takes imputations too.
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The number of decimals printed. By default they suit the table.

        Returns:
            A `Table` of the ratios, with intervals by the delta method.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.risk_ratios("smoke").to_frame()["estimate"].round(2).tolist()
            [1.55]
        """
        return ratio_tables.risk_ratio_table(self._model, variable, between, by, new, level, labels, digits)

    def correct_intercept(self, negatives_kept: float | None = None, prevalence: float | None = None) -> Fit:
        """Correct the intercept for a down-sampling of the outcome.

        With no argument the intercept is re-estimated with the slopes held (FLIC), which removes the pull of
        Firth's predictions towards one half.

        Args:
            negatives_kept: The share of non-events that was kept, where all events were.
            prevalence: Or the share of events in the population.

        Returns:
            A `Fit` with the same slopes, which keep their standard errors.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> corrected = fit.correct_intercept(negatives_kept=0.1)
            >>> (corrected.params - fit.params).round(2).tolist()
            [-2.3, 0.0, 0.0, 0.0]
        """
        self._model.require_single("correct_intercept()")
        if negatives_kept is None and prevalence is None:
            model = intercept.recentred(self._model)
        else:
            model = intercept.for_population(self._model, negatives_kept, prevalence)
        return self if model is self._model else Fit(with_correction(model, negatives_kept, prevalence))

    @arguments_as_for(risk_ratios, BaseFit.predict)
    def predictions(
        self,
        new: Data | None = None,
        at: Values | Literal["mean"] | None = None,
        by: Names | None = None,
        level: float = 0.95,
        *,
        unseen: Unseen = "raise",
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """Predictions with intervals that stay in range: for each row, or averaged if `at` or `by` is given.

        Args:
            new: The rows; by default those used in the fit. With `at` or `by`, a pooled fit takes imputations too.
            at: Values to give every row, as in `{"age": [20, 30]}`, or `"mean"` for one typical row. By default the
                rows keep their own.
            by, level: As for `risk_ratios`.
            unseen: As for `predict`.
            labels, digits: As for `risk_ratios`.

        Returns:
            A `Table` of each `estimate`, with its `std_error`, `conf_low` and `conf_high`.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.predictions(at={"lwt": [100, 150]}).to_frame()["estimate"].round(2).tolist()
            [0.38, 0.26]
        """
        return tables.predictions(self._model, new, at, by, level, labels, digits, unseen)

    @arguments_as_for(risk_ratios)
    def wald_test(
        self, hypothesis: Hypothesis, *, labels: DisplayLabels | None = None, digits: int | None = None
    ) -> table.Table:
        """Test linear equations in the coefficients, all at once.

        Args:
            hypothesis: Text such as `"a = 0, b = c"`, a dict of the coefficients' values, or a matrix and a vector
                `(L, c)` for L β = c. With several classes, a coefficient is named `class:term`.
            labels, digits: As for `risk_ratios`.

        Returns:
            A `Table` of the test's `statistic`, `df` and `p_value`.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.wald_test("age = 0, lwt = 0").to_frame()["p_value"].round(3).tolist()
            [0.046]
        """
        model = self._model_with(Ability.STANDARD_ERRORS, "wald_test()")
        return hypothesis_tests.wald_test(model, hypothesis, labels, digits)

    @arguments_as_for(risk_ratios)
    def anova(
        self, test: TermTest | None = None, *, labels: DisplayLabels | None = None, digits: int | None = None
    ) -> table.Table:
        """Type II tests: each term is tested in the model without the interactions that contain it.

        Args:
            test: `"lr"`, `"wald"` or `"score"`. By default the likelihood ratio, or Wald with sandwich errors.
            labels, digits: As for `risk_ratios`.

        Returns:
            A `Table` of each term's `statistic`, `df` and `p_value`.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.anova().to_frame().set_index("term")["p_value"].round(3).to_dict()
            {'age': 0.227, 'lwt': 0.036, 'smoke': 0.039}
        """
        return hypothesis_tests.anova(self._model_with(Ability.STANDARD_ERRORS, "anova()"), test, labels, digits)

    def design_matrix(self) -> pd.DataFrame:
        """The design as patsy builds it.

        Returns:
            A frame of the rows used. Its columns are in patsy's order, so match them to `params` by name.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> list(fit.design_matrix().columns)
            ['Intercept', 'smoke[T.yes]', 'age', 'lwt']
        """
        return prediction.design_matrix(self._model)


@arguments_as_for(Fit.summary)
def lr_test(small: Fit, big: Fit, *, labels: DisplayLabels | None = None, digits: int | None = None) -> table.Table:
    """The likelihood-ratio test of two fits. Raises unless they are nested and used the same rows.

    Args:
        small: The fit with fewer terms.
        big: A fit to the same rows, in which `small` is nested.
        labels, digits: As for `Fit.summary`.

    Returns:
        A `Table` of the test's `statistic`, `df` and `p_value`.

    Example:
        >>> births = glmfit.datasets.load("birthwt")
        >>> small, big = glmfit.logit("low ~ lwt", births), glmfit.logit("low ~ lwt + race", births)
        >>> glmfit.lr_test(small, big).to_frame()["p_value"].round(3).tolist()
        [0.066]
    """
    return _nested_test(small, big, "lr", labels, digits)


@arguments_as_for(lr_test)
def score_test(small: Fit, big: Fit, *, labels: DisplayLabels | None = None, digits: int | None = None) -> table.Table:
    """Rao's score test of two fits. Raises unless they are nested and used the same rows.

    Args:
        small, big, labels, digits: As for `lr_test`.

    Returns:
        A `Table` of the test's `statistic`, `df` and `p_value`.

    Example:
        >>> births = glmfit.datasets.load("birthwt")
        >>> small, big = glmfit.logit("low ~ lwt", births), glmfit.logit("low ~ lwt + race", births)
        >>> glmfit.score_test(small, big).to_frame()["p_value"].round(3).tolist()
        [0.061]
    """
    return _nested_test(small, big, "score", labels, digits)


def _nested_test(small: Fit, big: Fit, test: str, labels: DisplayLabels | None, digits: int | None) -> table.Table:
    if not (isinstance(small, BaseFit) and isinstance(big, BaseFit)):
        raise TypeError(f"{test}_test() takes two fits, as in {test}_test(small, big). For each term, use fit.anova().")
    return hypothesis_tests.nested_test(small._model, big._model, test, labels, digits)

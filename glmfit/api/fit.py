"""Fit: the finished, immutable result of a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from glmfit.api.checks import Checks
from glmfit.api.numbers import Numbers
from glmfit.api.plots import Plots
from glmfit.deferred import Deferred

if TYPE_CHECKING:
    from glmfit.diagnostics import classes, intercept
    from glmfit.estimands import prediction
    from glmfit.report import ratio_tables, summary, tables
    from glmfit.report.table import Table
else:
    intercept = Deferred("glmfit.diagnostics.intercept")
    prediction = Deferred("glmfit.estimands.prediction")
    classes = Deferred("glmfit.diagnostics.classes")
    ratio_tables = Deferred("glmfit.report.ratio_tables")
    summary = Deferred("glmfit.report.summary")
    tables = Deferred("glmfit.report.tables")

Names = str | Sequence[str] | None


class Fit(Numbers, Checks, Plots):
    """A fitted model. It prints as its summary."""

    def summary(self, level: float = 0.95, ci: str | None = None, *, digits: int | None = None) -> Table:
        """What was modelled and how, with the coefficients and their ratios."""
        return summary.summary(self._model, level, ci, digits)

    def coefficients(
        self,
        level: float = 0.95,
        ci: str | None = None,
        *,
        labels: Mapping[Any, str] | None = None,
        digits: int | None = None,
    ) -> Table:
        """The coefficients. `ci` is `"wald"` or `"profile"`; profile intervals come with likelihood-ratio tests."""
        return tables.coefficients(self._model, level, ci, labels, digits)

    def ratios(
        self,
        variable: Names = None,
        per: Any = None,
        by: Any = None,
        level: float = 0.95,
        ci: str | None = None,
        *,
        between: Any = None,
        labels: Mapping[Any, str] | None = None,
        digits: int | None = None,
    ) -> Table:
        """Odds, risk or rate ratios, whichever the link gives, grouped by variable as in a paper.

        Args:
            variable: One variable or several; by default all.
            per: The units for numeric variables, as in `{"age": 10}`. `"sd"` or `"iqr"`, alone or in the dict,
                gives the ratio for one standard deviation or interquartile range. 0/1 columns are left as they are.
            by: The other variables of an interaction, for the ratio in each of their strata. A dict such as
                `{"age": [20, 30]}` gives their values.
            level: The intervals' coverage.
            ci: `"wald"` or `"profile"`. The default is Wald, and profile for a Firth fit.
            between: Two values to compare, as in `{"age": (20, 30)}`, through every term that holds the variable.
                A spline or `poly()` is compared at its quartiles by default.
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`.
            digits: The number of decimals. By default it suits each number.
        """
        return ratio_tables.ratio_table(self._model, variable, per, by, level, ci, between, labels, digits)

    def odds_ratios(
        self,
        variable: Names = None,
        per: Any = None,
        by: Any = None,
        level: float = 0.95,
        ci: str | None = None,
        *,
        between: Any = None,
        labels: Mapping[Any, str] | None = None,
        digits: int | None = None,
    ) -> Table:
        """Odds ratios, without the intercept. The options are those of `ratios`."""
        if self._model.ratio is not None and not self._model.ratio.endswith("odds ratio"):
            raise ValueError(f"This model gives {self._model.ratio}s, not odds ratios. Call ratios().")
        return self.ratios(variable, per, by, level, ci, between=between, labels=labels, digits=digits)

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

    def marginal_effects(
        self,
        variables: Names = None,
        at: Mapping[str, Any] | str | None = None,
        by: Names = None,
        level: float = 0.95,
        new: Any = None,
        *,
        labels: Mapping[Any, str] | None = None,
        digits: int | None = None,
    ) -> Table:
        """Each variable's effect on the mean, through every term that holds it.

        Args:
            variables: Which ones; by default all.
            at: Values to give every row, as in `{"age": [20, 30]}`, or `"mean"` for one typical row.
            by: Variables within whose groups to average.
            level: The intervals' coverage.
            new: Rows to average over, in place of the training rows.
            labels: As for `ratios`.
            digits: As for `ratios`.
        """
        return tables.marginal_effects(self._model, variables, at, by, new, level, labels, digits)

    def predict(self, new: Any = None, scale: str = "response", *, offset: Any = None, exposure: Any = None) -> Any:
        """A Series on the index of `new` (a frame for several classes), with NaN where an input is missing.

        Args:
            new: The rows to score; by default those used in the fit.
            scale: `"response"` or `"link"`.
            offset: The new rows' offset, if the fit's was given as values or is in another column.
            exposure: Likewise.
        """
        return prediction.predict(self._model, new, scale, {"offset": offset, "exposure": exposure})

    def predict_class(self, new: Any = None, threshold: float | None = None, *, costs: Any = None) -> Any:
        """Each row's predicted class, as a Series of the outcome's own values, with NaN where an input is missing.

        Args:
            new: The rows to classify; by default those used in the fit.
            threshold: The event is predicted at this risk or more; by default 0.5. Of several classes, the most
                probable is predicted.
            costs: In place of a threshold, as in `{"false_positive": 1, "false_negative": 4}`.
        """
        return classes.predict_class(self._model, new, threshold, costs)

    def correct_intercept(self, negatives_kept: float | None = None, prevalence: float | None = None) -> Fit:
        """A new fit with the same slopes and standard errors, whose intercept is corrected for down-sampling.

        With no argument the intercept is re-estimated with the slopes held (FLIC), which removes the pull of
        Firth's predictions towards one half.

        Args:
            negatives_kept: The share of non-events that was kept, where all events were.
            prevalence: Or the share of events in the population.
        """
        return Fit(intercept.correct_intercept(self._model, negatives_kept, prevalence))

    def predictions(
        self, new: Any = None, at: Mapping[str, Any] | str | None = None, by: Names = None, level: float = 0.95
    ) -> Table:
        """Predictions with intervals that stay in range: for each row, or averaged if `at` or `by` is given."""
        return tables.predictions(self._model, new, at, by, level)

    def wald_test(self, hypothesis: Any) -> Table:
        """Test linear equations in the coefficients, given as text such as `"a = 0, b = c"` or as `(L, c)`."""
        return tables.wald_test(self._model, hypothesis)

    def anova(self, test: str | None = None) -> Table:
        """Type II tests of the terms: `"lr"`, `"wald"` or `"score"`. By default `"lr"`, or Wald with robust errors."""
        return tables.anova(self._model, test)

    def proportional_odds_test(self) -> Table:
        """For an ordinal fit: score tests that all terms, and each term, have one coefficient for every cut."""
        return tables.proportional_odds_test(self._model)

    def design_matrix(self) -> pd.DataFrame:
        """The design as patsy builds it. Its columns are in patsy's order, so match them to `params` by name."""
        return prediction.design_matrix(self._model)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()


def lr_test(small: Fit, big: Fit) -> Table:
    """The likelihood-ratio test of two fits. Raises unless they are nested and used the same rows."""
    return tables.nested_test(small._model, big._model, "lr")


def score_test(small: Fit, big: Fit) -> Table:
    """Rao's score test of two fits. Raises unless they are nested and used the same rows."""
    return tables.nested_test(small._model, big._model, "score")

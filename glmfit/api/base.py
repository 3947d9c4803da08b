"""BaseFit: the calls that every fit has, penalised or not."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import pandas as pd

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.judging import Judging
from glmfit.api.predicting import Predicting
from glmfit.deferred import Deferred
from glmfit.families import Family
from glmfit.typing import Between, Data, DisplayLabels, FilePath, Interval, Names, Per, Scores, Values

if TYPE_CHECKING:
    from glmfit.inference import statistics
    from glmfit.report import absorbed, contrasts, table
    from glmfit.saving import file
else:
    contrasts = Deferred("glmfit.report.contrasts")
    absorbed = Deferred("glmfit.report.absorbed")
    statistics = Deferred("glmfit.inference.statistics")
    table = Deferred("glmfit.report.table")
    file = Deferred("glmfit.saving.file")


class Tables(NamedTuple):
    """The functions behind the tables that a penalised fit lays out differently, as it has no standard errors."""

    summary: Callable[..., table.Table]
    coefficients: Callable[..., table.Table]
    ratios: Callable[..., table.Table]
    marginal_effects: Callable[..., table.Table]


class BaseFit(Predicting, Judging, ABC):
    """The numbers and tables of any fit."""

    @abstractmethod
    def _tables(self) -> Tables: ...

    @property
    def params(self) -> pd.Series:
        """The coefficients. NaN where aliased; ±inf or NaN where separated and not penalised."""
        return self._series(self._model.coefficients.params)

    @property
    def formula(self) -> str:
        """The formula, as it was written."""
        return self._model.spec.formula

    @property
    def family(self) -> Family | None:
        """A GLM's family, with its `link`."""
        return self._model.family

    @property
    def converged(self) -> bool:
        """Whether the maximum was reached and verified."""
        return self._model.estimation.converged

    @property
    def nobs(self) -> int:
        """The rows used, each as often as its frequency weight."""
        return self._model.sample.nobs

    @property
    def n_dropped(self) -> int:
        """The rows left out for missing values."""
        return self._model.sample.dropped

    @property
    def deviance(self) -> float:
        """The residual deviance."""
        return statistics.statistic(self._model, "deviance")

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept, if there is one, and the offset."""
        return statistics.statistic(self._model, "null_deviance")

    def summary(
        self,
        level: float = 0.95,
        ci: Interval | None = None,
        *,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """What was modelled and how, with the coefficients and their ratios. A fit prints as this.

        Args:
            level: The intervals' coverage, between 0 and 1; by default 0.95. A penalised fit has no intervals.
            ci: `"wald"`, or `"profile"` with likelihood-ratio tests. By default Wald, and profile for a Firth fit.
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The number of decimals printed. By default they suit the table.

        Returns:
            A `Table`, whose `to_frame()` has a row for each coefficient.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> text = fit.summary(level=0.9, digits=2).to_markdown()
        """
        return self._tables().summary(self._model, level, ci, labels, digits)

    @arguments_as_for(summary)
    def coefficients(
        self,
        level: float = 0.95,
        ci: Interval | None = None,
        *,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """The coefficients, with their errors, tests and intervals unless the fit is penalised.

        Args:
            level, ci, labels, digits: As for `summary`.

        Returns:
            A `Table` with a row for each coefficient.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> list(fit.coefficients(ci="profile").to_frame().columns)
            ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'conf_low', 'conf_high']
        """
        return self._tables().coefficients(self._model, level, ci, labels, digits)

    @arguments_as_for(summary)
    def odds_ratios(
        self,
        variable: Names | None = None,
        per: Per | None = None,
        by: Names | Values | None = None,
        level: float = 0.95,
        ci: Interval | None = None,
        *,
        between: Between | None = None,
        trend: Names | Mapping[str, Scores] | None = None,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """Odds ratios, grouped by variable as in a paper. For a link other than the logit, see `ratios`.

        Args:
            variable: One variable or several; by default all.
            per: The units for numeric variables, as in `{"age": 10}`; by default 1. `"sd"` or `"iqr"`, alone or in the
                dict, stands for one standard deviation or interquartile range. 0/1 columns are left as they are.
            by: The other variables of an interaction, for the ratio in each of their strata. A dict such as
                `{"age": [20, 30]}` gives their values. By default they are at their reference level or at 0.
            level, ci: As for `summary`.
            between: Two values to compare, as in `{"age": (20, 30)}`, through every term that holds the variable.
                A spline or `poly()` is compared at its quartiles by default.
            trend: Factors whose test for trend is printed too, or a dict of their scores as for `trend_test`.
            labels, digits: As for `summary`.

        Returns:
            A `Table` of the ratios, without the intercept. Its `plot()` is a forest plot.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> frame = fit.odds_ratios(per={"lwt": 10}).to_frame()
            >>> frame.set_index("term")["estimate"].round(2).to_dict()
            {'age': 0.96, 'lwt': 0.89, 'smoke[T.yes]': 1.96}
        """
        if self._model.wording.ratio is not None and not self._model.wording.ratio.endswith("odds ratio"):
            raise ValueError(f"This model gives {self._model.wording.ratio}s, not odds ratios. Call ratios().")
        return self.ratios(variable, per, by, level, ci, between=between, trend=trend, labels=labels, digits=digits)

    @arguments_as_for(odds_ratios)
    def ratios(
        self,
        variable: Names | None = None,
        per: Per | None = None,
        by: Names | Values | None = None,
        level: float = 0.95,
        ci: Interval | None = None,
        *,
        between: Between | None = None,
        trend: Names | Mapping[str, Scores] | None = None,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """Odds, risk, rate or mean ratios, whichever the family and link give, grouped by variable as in a paper.

        Args:
            variable, per, by, level, ci, between, trend, labels, digits: As for `odds_ratios`.

        Returns:
            A `Table` of the ratios, without the intercept. Its `plot()` is a forest plot.

        Example:
            >>> fit = glmfit.glm("Days ~ Eth + Sex", glmfit.datasets.load("quine"), "quasipoisson")
            >>> fit.ratios("Eth").to_frame()["estimate"].round(2).tolist()
            [0.57]
        """
        found = self._tables().ratios(self._model, variable, per, by, level, ci, between, labels, digits)
        return found if trend is None else contrasts.with_trends(found, self._model, trend, labels)

    @arguments_as_for(summary)
    def marginal_effects(
        self,
        variables: Names | None = None,
        at: Values | Literal["mean"] | None = None,
        by: Names | None = None,
        level: float = 0.95,
        new: Data | None = None,
        *,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """Each variable's average effect on the mean, through every term that holds it.

        Args:
            variables: Which ones; by default all.
            at: Values to give every row, as in `{"age": [20, 30]}`, or `"mean"` for one typical row. By default the
                rows keep their own.
            by: Variables within whose groups to average; by default none.
            level: As for `summary`.
            new: Rows to average over; by default those used in the fit. A pooled fit takes imputations too.
            labels, digits: As for `summary`.

        Returns:
            A `Table` of slopes for numbers, and of differences for factors and 0/1 columns.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.marginal_effects("smoke", at={"age": [20, 30]}).to_frame()["estimate"].round(2).tolist()
            [0.15, 0.13]
        """
        return self._tables().marginal_effects(self._model, variables, at, by, new, level, labels, digits)

    def fixed_effects(self, *, labels: DisplayLabels | None = None, digits: int | None = None) -> table.Table:
        """The effect of each level of the factors after a formula's bar, on the scale of the linear predictor.

        Args:
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The number of decimals printed; by default 3.

        Returns:
            A `Table` with the columns `group`, `level` and `estimate`. A row's effects add up to its intercept.

        Example:
            >>> fit = glmfit.glm("Days ~ Sex | Age + Eth", glmfit.datasets.load("quine"), "quasipoisson")
            >>> fit.fixed_effects().to_frame()["level"].tolist()
            ['F0', 'F1', 'F2', 'F3', 'A', 'N']
        """
        return absorbed.fixed_effects(self._model, labels, digits)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def save(self, path: FilePath, *, groups: bool = False) -> None:
        """Write the model as JSON for `glmfit.load`, without the training rows or their labels.

        Args:
            path: The file to write.
            groups: Whether to include absorbed or random groups' labels and effects, for `predict`. By default they
                are left out, as they may identify people.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.save("model.json")
        """
        file.write_file(self._model, Path(path), groups)

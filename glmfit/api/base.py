"""BaseFit: the calls that every fit has, penalised or not."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmfit.deferred import Deferred
from glmfit.families import Family
from glmfit.inference.model import Model
from glmfit.models.kind import Ability

if TYPE_CHECKING:
    from glmfit.diagnostics import classes
    from glmfit.estimands import prediction
    from glmfit.inference import statistics
    from glmfit.report import performance
    from glmfit.report.plots import effects
    from glmfit.report.table import Table
    from glmfit.saving import file
else:
    statistics = Deferred("glmfit.inference.statistics")
    prediction = Deferred("glmfit.estimands.prediction")
    classes = Deferred("glmfit.diagnostics.classes")
    performance = Deferred("glmfit.report.performance")
    effects = Deferred("glmfit.report.plots.effects")
    file = Deferred("glmfit.saving.file")


Names = str | Sequence[str] | None


class BaseFit:
    """An immutable handle to a Model. Each method only delegates."""

    _model: Model
    #: The module that lays out its summary, coefficients, ratios and effects.
    _tables: Any

    def __init__(self, model: Model) -> None:
        self.__dict__["_model"] = model

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A fit cannot be changed, so {name!r} cannot be set. Refit with other options.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)

    def _model_with(self, ability: Ability, task: str) -> Model:
        self._model.require(ability, task)
        return self._model

    def _series(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values.copy(), index=self._model.coefficients.index.for_pandas.view(), copy=False)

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

    def summary(self, level: float = 0.95, ci: str | None = None, *, digits: int | None = None) -> Table:
        """What was modelled and how, with the coefficients and their ratios."""
        return self._tables.summary(self._model, level, ci, digits)

    def coefficients(
        self,
        level: float = 0.95,
        ci: str | None = None,
        *,
        labels: Mapping[Any, str] | None = None,
        digits: int | None = None,
    ) -> Table:
        """The coefficients. `ci` is `"wald"` or `"profile"`; profile intervals come with likelihood-ratio tests."""
        return self._tables.coefficients(self._model, level, ci, labels, digits)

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
        return self._tables.ratio_table(self._model, variable, per, by, level, ci, between, labels, digits)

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
        if self._model.wording.ratio is not None and not self._model.wording.ratio.endswith("odds ratio"):
            raise ValueError(f"This model gives {self._model.wording.ratio}s, not odds ratios. Call ratios().")
        return self.ratios(variable, per, by, level, ci, between=between, labels=labels, digits=digits)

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
        return self._tables.marginal_effects(self._model, variables, at, by, new, level, labels, digits)

    def predict(self, new: Any = None, scale: str = "response", *, offset: Any = None, exposure: Any = None) -> Any:
        """A Series on the index of `new` (a frame for several classes), with NaN where an input is missing.

        Args:
            new: The rows to score; by default those used in the fit.
            scale: `"response"` or `"link"`.
            offset: The new rows' offset, if the fit's was given as values or is in another column.
            exposure: Likewise.
        """
        return prediction.predict(
            self._model_with(Ability.PREDICTION, "predict()"), new, scale, {"offset": offset, "exposure": exposure}
        )

    def predict_class(
        self,
        new: Any = None,
        threshold: float | None = None,
        *,
        costs: Any = None,
        offset: Any = None,
        exposure: Any = None,
    ) -> Any:
        """Each row's predicted class, as a Series of the outcome's own values, with NaN where an input is missing.

        Args:
            new: The rows to classify; by default those used in the fit.
            threshold: The event is predicted at this risk or more; by default 0.5. Of several classes, the most
                probable is predicted.
            costs: In place of a threshold, as in `{"false_positive": 1, "false_negative": 4}`.
        """
        return classes.predict_class(self._model, new, threshold, costs, {"offset": offset, "exposure": exposure})

    def roc(self, new: Any = None, level: float = 0.95, *, outcome: Any = None) -> performance.Roc:
        """The ROC curve, and its area with DeLong's interval.

        Args:
            new: Rows with the outcome; by default those used in the fit.
            level: The interval's coverage.
            outcome: Of several classes, the one to set against the rest; by default each in turn.
        """
        return performance.roc(self._model, new, level, outcome)

    def calibration(
        self, new: Any = None, groups: int = 10, level: float = 0.95, *, outcome: Any = None
    ) -> performance.Calibration:
        """The calibration curve, intercept and slope, Brier score, log loss and Hosmer–Lemeshow test.

        Args:
            new: Rows with the outcome; by default those used in the fit.
            groups: Into how many quantile groups of risk the curve and the test divide the rows.
            level: The intervals' coverage.
            outcome: As for `roc`.
        """
        return performance.calibration(self._model, new, groups, level, outcome)

    def classification(
        self, new: Any = None, threshold: float | None = None, *, costs: Mapping[str, float] | None = None
    ) -> performance.Classification:
        """The confusion table, with accuracy, sensitivity and their kin.

        Args:
            new: Rows with the outcome; by default those used in the fit.
            threshold: The event is predicted at this risk or more; by default 0.5. Of several classes, the most
                probable is predicted.
            costs: In place of a threshold, as in `{"false_positive": 1, "false_negative": 4}`. The expected cost is
                least at the threshold false_positive / (false_positive + false_negative).
        """
        return performance.classification(self._model, new, threshold, costs)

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

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON for `glmfit.load`, without the training rows or their labels."""
        file.write_file(self._model, Path(path))

"""The calls of every fit that predict, and that judge predictions against outcomes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from glmfit.api.handle import Handle
from glmfit.deferred import Deferred
from glmfit.models.kind import Ability
from glmfit.typing import Axes, Column, Costs, Data, Labels, Level, Scale, Unseen

if TYPE_CHECKING:
    from glmfit.diagnostics import classes
    from glmfit.estimands import prediction
    from glmfit.report import performance
    from glmfit.report.plots import effects
else:
    classes = Deferred("glmfit.diagnostics.classes")
    prediction = Deferred("glmfit.estimands.prediction")
    performance = Deferred("glmfit.report.performance")
    effects = Deferred("glmfit.report.plots.effects")


class Predicting(Handle):
    """Predictions, and how good they are."""

    def predict(
        self,
        new: Data | None = None,
        scale: Scale = "response",
        *,
        offset: Column | None = None,
        exposure: Column | None = None,
        unseen: Unseen = "raise",
    ) -> pd.Series | pd.DataFrame:
        """Each row's predicted mean, such as its risk.

        A conditional logit gives each row's chance of being a case within its stratum, so `new` needs the strata.
        A lasso needs only the columns that it selected.

        Args:
            new: The rows to score; by default those used in the fit.
            scale: `"response"` (the default) for the mean, or `"link"` for the linear predictor.
            offset: The new rows' offset, as a column's name or values. By default the fit's own column is used.
            exposure: Likewise for their exposure.
            unseen: What a level that the fit has not seen does: `"raise"` (the default) an error, or `"nan"` give its
                rows NaN, with a warning that names it.

        Returns:
            A Series on the index of the rows, with NaN where an input is missing. Several classes give a frame with a
            column for each, and a Dask frame gives a lazy Dask result.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.predict({"age": [25, 25], "lwt": [120, 120], "smoke": ["no", "yes"]}).round(2).tolist()
            [0.26, 0.4]
        """
        return prediction.predict(
            self._model_with(Ability.PREDICTION, "predict()"),
            new,
            scale,
            {"offset": offset, "exposure": exposure},
            unseen,
        )

    def predict_class(
        self,
        new: Data | None = None,
        threshold: float | None = None,
        *,
        costs: Costs | None = None,
        offset: Column | None = None,
        exposure: Column | None = None,
        unseen: Unseen = "raise",
    ) -> pd.Series:
        """Each row's predicted class.

        Args:
            new: The rows to classify; by default those used in the fit.
            threshold: The event is predicted at this risk or more; by default 0.5. Of several classes, the most
                probable is predicted.
            costs: In place of a threshold, as in `{"false_positive": 1, "false_negative": 4}`. It sets the threshold
                of least expected cost, false_positive / (false_positive + false_negative).
            offset: The new rows' offset, as a column's name or values. By default the fit's own column is used.
            exposure: Likewise for their exposure.
            unseen: What a level that the fit has not seen does: `"raise"` (the default) an error, or `"nan"` give its
                rows NaN, with a warning that names it.

        Returns:
            A Series of the outcome's own values, with NaN where an input is missing.

        Example:
            >>> fit = glmfit.logit("diabetes ~ glu", glmfit.datasets.load("pima"))
            >>> fit.predict_class({"glu": [90, 150]}, threshold=0.3).tolist()
            ['No', 'Yes']
        """
        return classes.predict_class(
            self._model, new, threshold, costs, {"offset": offset, "exposure": exposure}, unseen
        )

    def roc(
        self,
        new: Data | None = None,
        level: float = 0.95,
        *,
        outcome: Level | None = None,
        labels: Labels | None = None,
        digits: int | None = None,
    ) -> performance.Roc:
        """The ROC curve, and its area with DeLong's interval.

        Args:
            new: Rows with the outcome; by default those used in the fit, which flatter the model.
            level: The intervals' coverage, between 0 and 1; by default 0.95.
            outcome: Of several classes, the one to set against the rest; by default each in turn.
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The number of decimals printed. By default they suit the table.

        Returns:
            A `Roc`: a `Table` of the area that has `auc` and `curve`, and plots as the curve.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.roc().auc.to_frame()["estimate"].round(2).tolist()
            [0.65]
        """
        return performance.roc(self._model, new, level, outcome, labels, digits)

    def calibration(
        self,
        new: Data | None = None,
        groups: int = 10,
        level: float = 0.95,
        *,
        outcome: Level | None = None,
        labels: Labels | None = None,
        digits: int | None = None,
    ) -> performance.Calibration:
        """The calibration curve, intercept and slope, Brier score, log loss and Hosmer–Lemeshow test.

        Args:
            new: Rows with the outcome; by default those used in the fit, which flatter the model.
            groups: Into how many quantile groups of risk the curve and the test divide the rows; by default 10.
            level: The intervals' coverage, between 0 and 1; by default 0.95.
            outcome: Of several classes, the one to set against the rest; by default each in turn.
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The number of decimals printed. By default they suit the table.

        Returns:
            A `Calibration`: a `Table` that has `intercept`, `slope`, `brier`, `log_loss`, `hosmer_lemeshow` and
            `curve`, and plots as the curve.

        Example:
            >>> data = glmfit.datasets.load("pima")
            >>> fit = glmfit.logit("diabetes ~ glu + bmi", data[:100])
            >>> print(f"{fit.calibration(data[100:]).slope:.2f}")
            0.71
        """
        return performance.calibration(self._model, new, groups, level, outcome, labels, digits)

    def classification(
        self,
        new: Data | None = None,
        threshold: float | None = None,
        *,
        costs: Costs | None = None,
        labels: Labels | None = None,
        digits: int | None = None,
    ) -> performance.Classification:
        """The confusion table, with accuracy, sensitivity and their kin.

        Args:
            new: Rows with the outcome; by default those used in the fit, which flatter the model.
            threshold: The event is predicted at this risk or more; by default 0.5. Of several classes, the most
                probable is predicted.
            costs: In place of a threshold, as in `{"false_positive": 1, "false_negative": 4}`. It sets the threshold
                of least expected cost, false_positive / (false_positive + false_negative).
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The number of decimals printed. By default they suit the table.

        Returns:
            A `Classification`: a `Table` that has `confusion`, `accuracy`, `sensitivity`, `specificity` and the like.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> print(fit.classification(costs={"false_positive": 1, "false_negative": 3}).threshold)
            0.25
        """
        return performance.classification(self._model, new, threshold, costs, labels, digits)

    def plot_boundary(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        at: Mapping[str, Level] | None = None,
        threshold: float | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the rows in the plane of two numeric variables, and the regions in which each class is predicted.

        Args:
            x: The variable across. Both may be left out if the model has just two numeric variables.
            y: The variable upwards.
            at: Values for other variables; by default their means or most common levels.
            threshold: The event is predicted at this risk or more; by default 0.5.
            ax: The matplotlib Axes to draw on; by default a new one.

        Returns:
            The Axes.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> ax = fit.plot_boundary("age", "lwt", at={"smoke": "yes"})
        """
        return effects.boundary(self._model, x, y, at, threshold, ax)

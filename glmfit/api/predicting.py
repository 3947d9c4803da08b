"""The calls of every fit that predict."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.handle import Handle
from glmfit.deferred import Deferred
from glmfit.models.kind import Ability
from glmfit.typing import Axes, Costs, Data, Level, PerRow, Scale, Unseen

if TYPE_CHECKING:
    from glmfit.diagnostics import classes
    from glmfit.estimands import prediction
    from glmfit.report import equation as equations
    from glmfit.report.plots import effects
else:
    classes = Deferred("glmfit.diagnostics.classes")
    prediction = Deferred("glmfit.estimands.prediction")
    equations = Deferred("glmfit.report.equation")
    effects = Deferred("glmfit.report.plots.effects")


class Predicting(Handle):
    """Predictions, and the equation behind them."""

    def predict(
        self,
        new: Data | None = None,
        scale: Scale = "response",
        *,
        offset: PerRow | None = None,
        exposure: PerRow | None = None,
        unseen: Unseen = "raise",
    ) -> pd.Series | pd.DataFrame:
        """Each row's predicted mean, such as its risk.

        A conditional logit gives each row's chance of being a case within its stratum, so `new` needs the strata.
        A lasso needs only the columns that it selected.

        Args:
            new: The rows to score; by default those used in the fit. A matrix has the columns `x0`, `x1`, and so on.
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
        model = self._model_with(Ability.PREDICTION, "predict()")
        return prediction.predict(model, new, scale, {"offset": offset, "exposure": exposure}, unseen)

    @arguments_as_for(predict)
    def predict_class(
        self,
        new: Data | None = None,
        threshold: float | None = None,
        *,
        costs: Costs | None = None,
        offset: PerRow | None = None,
        exposure: PerRow | None = None,
        unseen: Unseen = "raise",
    ) -> pd.Series:
        """Each row's predicted class.

        Args:
            new: The rows to classify; by default those used in the fit.
            threshold: The event is predicted at this risk or more; by default 0.5. Of several classes, the most
                probable is predicted.
            costs: In place of a threshold, as in `{"false_positive": 1, "false_negative": 4}`. It sets the threshold
                of least expected cost, false_positive / (false_positive + false_negative).
            offset, exposure, unseen: As for `predict`.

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

    def equation(self, digits: int = 12) -> str:
        """The whole model as text that a reader can compute from: its knots, centring, levels and link.

        Args:
            digits: The significant digits of the coefficients; by default 12. Knots and other constants keep theirs.

        Returns:
            Lines of arithmetic. They are also Python, given one row's values and `from math import *`.

        Example:
            >>> fit = glmfit.logit("low ~ lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> print(fit.equation(digits=3))
            # Logistic regression: low ~ lwt + smoke
            # A condition in brackets counts 1 if it holds, and 0 if not.
            if smoke not in ['no', 'yes']: raise ValueError('unknown smoke')
            lp = (
                0.622
                - 0.0133 * lwt
                + 0.677 * (smoke == 'yes')
            )
            risk = 1 / (1 + exp(-lp))  # Probability of low = 1
        """
        return equations.equation(self._model, digits)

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

"""A fit's checks: of its assumptions, and of its predictions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from glmfit.api.base import Result
from glmfit.deferred import Deferred

if TYPE_CHECKING:
    from glmfit.diagnostics import residuals
    from glmfit.report import checks, performance
    from glmfit.report.table import Table
else:
    residuals = Deferred("glmfit.diagnostics.residuals")
    checks = Deferred("glmfit.report.checks")
    performance = Deferred("glmfit.report.performance")


class Performance(Result):
    """What needs only a model's predictions."""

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


class Checks(Performance):
    def check(self) -> checks.Check:
        """A short report of what needs attention: separation, few events, collinearity, curves, influential rows."""
        return checks.Check(self._model)

    def residuals(self, kind: str | None = None, *, seed: Any = 0) -> Any:
        """A Series of residuals on the index of the rows used (a frame for several classes).

        Args:
            kind: `"response"`, `"pearson"`, `"deviance"` or `"quantile"`. The default is deviance for a GLM, and
                response otherwise.
            seed: For quantile residuals, which are randomised where the outcome is discrete.
        """
        return residuals.residuals(self._model, kind, seed)

    def influence(self, dfbetas: bool = True) -> pd.DataFrame:
        """Each row's `leverage` and `cooks_distance`, and a column `dfbetas_<name>` for each coefficient.

        DFBETAS is the estimate less the one-step estimate without the row, in standard errors. `dfbetas=False`
        leaves out those columns, which are as large as the design matrix.
        """
        return residuals.influence(self._model, dfbetas)

    def vif(self) -> Table:
        """Each term's generalised variance inflation factor: `gvif`, `df`, and `gvif_scaled` = gvif^(1/(2 df))."""
        return checks.vif(self._model)

    def linearity(self) -> Table:
        """For each numeric variable, a score test of its straight line on the link scale against a spline."""
        return checks.linearity_table(self._model)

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

"""The calls of every fit that judge its predictions against outcomes, and that correct for overfitting."""

from __future__ import annotations

from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.handle import Handle
from glmfit.deferred import Deferred
from glmfit.typing import Costs, Data, DisplayLabels, Level, Resampling, Shrinkage, Unseen

if TYPE_CHECKING:
    from glmfit.api import fit as fits
    from glmfit.diagnostics import scored
    from glmfit.report import table
    from glmfit.report.performance import calibration as calibrations
    from glmfit.report.performance import classification as classifications
    from glmfit.report.performance import decisions, discrimination, sheets, validation
    from glmfit.resampling import shrinkage as shrinking
else:
    fits = Deferred("glmfit.api.fit")
    shrinking = Deferred("glmfit.resampling.shrinkage")
    scored = Deferred("glmfit.diagnostics.scored")
    table = Deferred("glmfit.report.table")
    calibrations = Deferred("glmfit.report.performance.calibration")
    classifications = Deferred("glmfit.report.performance.classification")
    decisions = Deferred("glmfit.report.performance.decisions")
    discrimination = Deferred("glmfit.report.performance.discrimination")
    sheets = Deferred("glmfit.report.performance.sheets")
    validation = Deferred("glmfit.report.performance.validation")


class Judging(Handle):
    """How good the predictions are."""

    def roc(
        self,
        new: Data | None = None,
        level: float = 0.95,
        *,
        outcome: Level | None = None,
        unseen: Unseen = "raise",
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> discrimination.Roc:
        """The ROC curve, and its area with DeLong's interval.

        Args:
            new: Rows with the outcome; by default those used in the fit, which flatter the model.
            level: The intervals' coverage, between 0 and 1; by default 0.95.
            outcome: Of several classes, the one to set against the rest; by default each in turn.
            unseen: What a level that the fit has not seen does: `"raise"` (the default) an error, or `"nan"` leave its
                rows out, with a warning that names it.
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The number of decimals printed. By default they suit the table.

        Returns:
            A `Roc`: a `Table` of the area that has `auc`, `gini`, `ks` and `curve`, and plots as the curve.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.roc().auc.to_frame()["estimate"].round(2).tolist()
            [0.65]
        """
        return discrimination.roc(scored.Judged.of(self._model, new, "roc()", unseen), level, outcome, labels, digits)

    @arguments_as_for(roc)
    def calibration(
        self,
        new: Data | None = None,
        groups: int = 10,
        level: float = 0.95,
        *,
        outcome: Level | None = None,
        bootstrap: int | None = None,
        seed: int | None = 0,
        unseen: Unseen = "raise",
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> calibrations.Calibration:
        """The calibration curve, intercept and slope, Brier score, log loss and Hosmer–Lemeshow test.

        Args:
            groups: Into how many quantile groups of risk the curve and the test divide the rows; by default 10.
            bootstrap: So many resamples, such as 200, correct the curve and its statistics on the rows of the fit for
                overfitting, as `validate` does. By default there are none.
            seed: For those; by default 0.
            new, level, outcome, unseen, labels, digits: As for `roc`.

        Returns:
            A `Calibration`: a `Table` that has `intercept`, `slope`, `brier`, `log_loss`, `hosmer_lemeshow`,
            `curve` and `smooth`. It plots as the curve, with its statistics and the spread of the risks.

        Example:
            >>> data = glmfit.datasets.load("pima")
            >>> fit = glmfit.logit("diabetes ~ glu + bmi", data[:100])
            >>> print(f"{fit.calibration(data[100:]).slope:.2f}")
            0.71
        """
        if bootstrap is None and seed != 0:
            raise ValueError("seed= belongs to bootstrap=. Add that, or leave it out.")
        judged = scored.Judged.of(self._model, new, "calibration()", unseen)
        resampling = None if bootstrap is None else (self._model, bootstrap, seed)
        return calibrations.calibration(judged, groups, level, outcome, labels, digits, resampling)

    @arguments_as_for(roc)
    def classification(
        self,
        new: Data | None = None,
        threshold: float | None = None,
        *,
        costs: Costs | None = None,
        level: float = 0.95,
        unseen: Unseen = "raise",
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> classifications.Classification:
        """The confusion table, with accuracy, sensitivity and their kin, and the interval of each.

        Args:
            threshold: The event is predicted at this risk or more; by default 0.5. Of several classes, the most
                probable is predicted.
            costs: In place of a threshold, as in `{"false_positive": 1, "false_negative": 4}`. It sets the threshold
                of least expected cost, false_positive / (false_positive + false_negative).
            new, level, unseen, labels, digits: As for `roc`.

        Returns:
            A `Classification`: a `Table` that has `confusion`, `accuracy`, `sensitivity`, `specificity` and the like.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> print(fit.classification(costs={"false_positive": 1, "false_negative": 3}).threshold)
            0.25
        """
        judged = scored.Judged.of(self._model, new, "classification()", unseen, with_errors=False)
        return classifications.classification(judged, threshold, costs, level, labels, digits)

    @arguments_as_for(roc)
    def decision_curve(
        self,
        new: Data | None = None,
        thresholds: ArrayLike | None = None,
        *,
        outcome: Level | None = None,
        unseen: Unseen = "raise",
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> sheets.Curve:
        """The net benefit of treating the rows whose risk reaches a threshold, beside that of treating all.

        Args:
            thresholds: Risks from 0 to below 1. By default they are round numbers across the predicted risks.
            new, outcome, unseen, labels, digits: As for `roc`.

        Returns:
            A `Curve` of each `threshold`, with `net_benefit`, `treat_all` and the share `treated`.

        Example:
            >>> fit = glmfit.logit("diabetes ~ glu + bmi + ped + age", glmfit.datasets.load("pima"))
            >>> fit.decision_curve(thresholds=[0.1, 0.4]).to_frame()["net_benefit"].round(3).tolist()
            [0.278, 0.147]
        """
        judged = scored.Judged.of(self._model, new, "decision_curve()", unseen, with_errors=False)
        return decisions.decision_curve(judged, thresholds, outcome, labels, digits)

    @arguments_as_for(roc)
    def lift(
        self,
        new: Data | None = None,
        groups: int = 10,
        *,
        outcome: Level | None = None,
        unseen: Unseen = "raise",
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> sheets.Curve:
        """Groups of rows from the highest risks down: how far each one's rate is above average, and the events caught.

        Args:
            groups: Into how many quantile groups of risk to divide the rows; by default 10.
            new, outcome, unseen, labels, digits: As for `roc`.

        Returns:
            A `Curve` of each `group`, with `lowest_risk`, `n`, `events`, the rates `predicted` and `observed`, `lift`,
            and the cumulative `share` of rows, share of events `captured` and `cumulative_lift`. It plots as gains.

        Example:
            >>> fit = glmfit.logit("diabetes ~ glu + bmi + ped + age", glmfit.datasets.load("pima"))
            >>> fit.lift(groups=4).to_frame()["share"].tolist()
            [0.25, 0.5, 0.75, 1.0]
        """
        judged = scored.Judged.of(self._model, new, "lift()", unseen, with_errors=False)
        return decisions.lift(judged, groups, outcome, labels, digits)

    @arguments_as_for(roc)
    def validate(
        self,
        method: Resampling = "bootstrap",
        *,
        repeats: int | None = None,
        folds: int | None = None,
        seed: int | None = 0,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """Performance corrected for overfitting, by refitting the model to resamples of its rows or clusters.

        Each refit learns its own knots, rare levels and θ, and an elastic net chooses its penalty again.

        Args:
            method: `"bootstrap"` (the default) for Harrell's optimism correction, or `"cv"` for cross-validation.
            repeats: The number of resamples (by default 200), or of whole cross-validations (by default 1).
            folds: For cross-validation; by default 10.
            seed: The same seed gives the same result; by default 0.
            labels, digits: As for `roc`.

        Returns:
            A `Table` of each measure's `apparent` value, its `optimism`, and the corrected `estimate`.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.validate("cv", folds=5).to_frame()["term"].tolist()
            ['auc', 'intercept', 'slope', 'brier', 'log_loss']
        """
        return validation.validate(self._model, method, repeats, folds, seed, labels, digits)

    @property
    def shrinkage(self) -> float:
        """The factor by which `shrink` multiplied the slopes; 1 for any other fit."""
        return self._model.estimation.shrinkage

    def shrink(self, method: Shrinkage = "bootstrap", *, repeats: int | None = None, seed: int | None = 0) -> fits.Fit:
        """Undo overfitting: multiply every slope by one factor, and estimate the intercept again.

        Args:
            method: `"bootstrap"` (the default) for the calibration slope that `validate` finds, or `"heuristic"` for
                van Houwelingen's 1 − df/χ².
            repeats: The number of resamples; by default 200.
            seed: The same seed gives the same result; by default 0.

        Returns:
            A new `Fit`, which predicts, is judged and is saved as any other, but has no standard errors.

        Example:
            >>> fit = glmfit.logit("diabetes ~ glu + bmi + ped + age", glmfit.datasets.load("pima"))
            >>> print(f"{fit.shrink('heuristic').shrinkage:.3f}")
            0.947
        """
        factor, resamples = shrinking.shrinkage_factor(self._model, method, repeats, seed)
        return fits.Fit(
            validation.described_as_shrunk(shrinking.shrunk(self._model, factor), self._model, resamples, seed)
        )

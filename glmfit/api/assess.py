"""Judging a column of risks without a fit, and comparing the discrimination of two."""

from __future__ import annotations

from numpy.typing import ArrayLike

from glmfit.api.base import BaseFit
from glmfit.api.docstrings import arguments_as_for
from glmfit.api.entry_point import entry_point
from glmfit.api.frames import glm_frame
from glmfit.api.glm import logit
from glmfit.api.options import Options
from glmfit.design.threads import numerical
from glmfit.diagnostics.scored import Judged
from glmfit.errors import DataError
from glmfit.families import Binomial
from glmfit.formula.frames import as_frame
from glmfit.formula.functions import caller_scope
from glmfit.formula.quoting import quote
from glmfit.formula.survey import Survey
from glmfit.report.performance import assessment, decisions, discrimination
from glmfit.report.performance.calibration import Calibration, calibration
from glmfit.report.performance.classification import Classification, classification
from glmfit.report.performance.discrimination import Roc
from glmfit.report.performance.sheets import Curve
from glmfit.report.table import Table
from glmfit.typing import ClusterOption, Costs, Data, DisplayLabels, Level, Missing, PerRow, Unseen


class Assessment:
    """A column of risks beside its outcomes, as `assess` returns it. It prints as its main measures.

    Example:
        >>> data = glmfit.datasets.load("pima").eval("risk = glu / 400")
        >>> print(f"{glmfit.assess('diabetes', 'risk', data).roc().gini:.2f}")
        0.58
    """

    def __init__(self, judged: Judged) -> None:
        self._judged = judged

    def summary(self) -> Table:
        """The AUC, Gini, KS, calibration intercept and slope, Brier score and log loss.

        Returns:
            A `Table` of each `term`, with its `estimate` and any interval.

        Example:
            >>> data = glmfit.datasets.load("pima").eval("risk = glu / 400")
            >>> text = glmfit.assess("diabetes", "risk", data).summary().to_markdown()
        """
        return assessment.overview(self._judged)

    @arguments_as_for(BaseFit.roc)
    def roc(self, level: float = 0.95, *, labels: DisplayLabels | None = None, digits: int | None = None) -> Roc:
        """The ROC curve, and its area with DeLong's interval.

        Args:
            level, labels, digits: As for `Fit.roc`.

        Returns:
            A `Roc`.

        Example:
            >>> data = glmfit.datasets.load("pima").eval("risk = glu / 400")
            >>> ax = glmfit.assess("diabetes", "risk", data).roc().plot()
        """
        return discrimination.roc(self._judged, level, None, labels, digits)

    @arguments_as_for(BaseFit.calibration)
    def calibration(
        self, groups: int = 10, level: float = 0.95, *, labels: DisplayLabels | None = None, digits: int | None = None
    ) -> Calibration:
        """The calibration curve, intercept and slope, Brier score, log loss and Hosmer–Lemeshow test.

        Args:
            groups, level, labels, digits: As for `Fit.calibration`.

        Returns:
            A `Calibration`.

        Example:
            >>> data = glmfit.datasets.load("pima").eval("risk = glu / 400")
            >>> print(glmfit.assess("diabetes", "risk", data).calibration().slope > 1)
            True
        """
        return calibration(self._judged, groups, level, None, labels, digits)

    @arguments_as_for(BaseFit.classification)
    def classification(
        self,
        threshold: float | None = None,
        *,
        costs: Costs | None = None,
        level: float = 0.95,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> Classification:
        """The confusion table, with accuracy, sensitivity and their kin, and the interval of each.

        Args:
            threshold, costs, level, labels, digits: As for `Fit.classification`.

        Returns:
            A `Classification`.

        Example:
            >>> data = glmfit.datasets.load("pima").eval("risk = glu / 400")
            >>> print(glmfit.assess("diabetes", "risk", data).classification(0.1).sensitivity)
            1.0
        """
        return classification(self._judged, threshold, costs, level, labels, digits)

    @arguments_as_for(BaseFit.decision_curve)
    def decision_curve(
        self, thresholds: ArrayLike | None = None, *, labels: DisplayLabels | None = None, digits: int | None = None
    ) -> Curve:
        """The net benefit of treating the rows whose risk reaches a threshold, beside that of treating all.

        Args:
            thresholds, labels, digits: As for `Fit.decision_curve`.

        Returns:
            A `Curve`.

        Example:
            >>> data = glmfit.datasets.load("pima").eval("risk = glu / 400")
            >>> ax = glmfit.assess("diabetes", "risk", data).decision_curve().plot()
        """
        return decisions.decision_curve(self._judged, thresholds, None, labels, digits)

    @arguments_as_for(BaseFit.lift)
    def lift(self, groups: int = 10, *, labels: DisplayLabels | None = None, digits: int | None = None) -> Curve:
        """Groups of rows from the highest risks down: how far each one's rate is above average, and the events caught.

        Args:
            groups, labels, digits: As for `Fit.lift`.

        Returns:
            A `Curve`.

        Example:
            >>> data = glmfit.datasets.load("pima").eval("risk = glu / 400")
            >>> len(glmfit.assess("diabetes", "risk", data).lift(5).to_frame())
            5
        """
        return decisions.lift(self._judged, groups, None, labels, digits)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


@entry_point
@arguments_as_for(logit)
def assess(
    outcome: str,
    risk: str,
    data: Data,
    *,
    event: Level | None = None,
    trials: PerRow | None = None,
    freq_weights: PerRow | None = None,
    prob_weights: PerRow | None = None,
    cluster: ClusterOption | None = None,
    survey: Survey | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
) -> Assessment:
    """Judge risks from anywhere, such as a published score, as those of a fit are judged on new data.

    Args:
        outcome: A column's name, or anything that can stand left of a formula's `~`.
        risk: The name of the column of probabilities.
        data, event, trials, freq_weights, prob_weights, cluster, survey, subset, missing: As for `logit`.

    Returns:
        An `Assessment`, which has `roc`, `calibration`, `classification`, `decision_curve` and `lift`.

    Example:
        >>> data = glmfit.datasets.load("pima")
        >>> data["risk"] = 1 / (1 + np.exp(5.5 - 0.038 * data.glu))
        >>> glmfit.assess("diabetes", "risk", data).roc().auc.to_frame()["estimate"].round(2).tolist()
        [0.79]
    """
    options = Options.among(locals())
    if not (isinstance(outcome, str) and isinstance(risk, str)):
        raise DataError(
            "assess() takes the names of two columns and then the data, as in assess('died', 'risk', data)."
        )
    left = quote(outcome) if outcome in as_frame(data) else outcome
    model_frame = numerical(glm_frame)(f"{left} ~ 0 + {quote(risk)}", data, Binomial(), options, caller_scope())
    if model_frame.spec.factors[0].levels is not None:
        raise DataError(f"{risk!r} must hold probabilities, but holds labels. Convert it, as with pd.to_numeric.")
    return Assessment(Judged.of_column(model_frame))


@arguments_as_for(BaseFit.roc)
def compare_auc(
    first: BaseFit | Assessment,
    second: BaseFit | Assessment,
    new: Data | None = None,
    level: float = 0.95,
    *,
    outcome: Level | None = None,
    unseen: Unseen = "raise",
    labels: DisplayLabels | None = None,
    digits: int | None = None,
) -> Table:
    """The second AUC less the first, with DeLong's paired test. Raises unless both are of the same rows.

    Args:
        first: A fit, or a column of risks from `assess`.
        second: Another.
        new: Rows with the outcome, on which to judge the fits; by default their own.
        level, outcome, unseen, labels, digits: As for `Fit.roc`.

    Returns:
        A `Table` of the difference, with the two areas in `first` and `second`. It plots as both curves.

    Example:
        >>> data = glmfit.datasets.load("pima")
        >>> fits = [glmfit.logit(formula, data[:100]) for formula in ("diabetes ~ age", "diabetes ~ glu")]
        >>> list(glmfit.compare_auc(*fits, data[100:]).to_frame().columns[:2])
        ['term', 'estimate']
    """
    if not (isinstance(first, BaseFit | Assessment) and isinstance(second, BaseFit | Assessment)):
        raise TypeError("compare_auc() takes two fits. For a column of risks, pass glmfit.assess(outcome, risk, data).")
    if new is not None and isinstance(first, Assessment) and isinstance(second, Assessment):
        raise ValueError("new= is for fits. Two assessments have their own rows, so leave it out.")
    one, other = (
        given._judged if isinstance(given, Assessment) else Judged.of(given._model, new, "compare_auc()", unseen)
        for given in (first, second)
    )
    return discrimination.compare_auc(one, other, level, outcome, labels, digits)

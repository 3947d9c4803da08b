"""What the tables of performance share: the measures' names, the lines about the rows, and curves that have names."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from glmfit.diagnostics.scored import Judged
from glmfit.errors import counted
from glmfit.formula.spec import Spec
from glmfit.models.kind import Ability
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.labels import DisplayNames
from glmfit.report.plots.performance import CurveLabel
from glmfit.report.sheet import Sheet, Style, under_headings
from glmfit.report.table import Table
from glmfit.typing import Axes

#: On its own rows a fit's calibration intercept is 0 but for rounding. Below this share of its standard error or its
#: optimism, a measure is printed as 0.
ROUNDING = 1e-6
# The measures lie mostly between 0 and 1.
_DECIMALS = 3
# A legend has room for about this many characters of a formula.
_NAME_WIDTH = 40

NAMES = {
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "intercept": "Calibration intercept",
    "slope": "Calibration slope",
    "brier": "Brier score",
    "log_loss": "Log loss",
    "hosmer_lemeshow": "Hosmer-Lemeshow statistic",
    "mean_deviance": "Mean deviance",
    "rmse": "Root mean squared error",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "f1": "F1",
}


def labels_and_decimals(spec: Spec, labels: Any, digits: int | None, *others: Spec) -> tuple[DisplayNames, int]:
    numbers.check_digits(digits)
    return DisplayNames.read(labels, [spec, *others]), _DECIMALS if digits is None else digits


def rows_judged(judged: Judged, is_corrected: bool = False) -> str:
    size = counted(judged.chunks.sum(lambda b: len(b) if b.frequencies is None else b.frequencies.sum()), "row")
    if judged.model is None or judged.is_new:
        dropped = f"; {judged.dropped:,} more dropped for {judged.dropped_for}" if judged.dropped else ""
        return f"On {size}{dropped}" if judged.model is None else f"On the {size} given{dropped}"
    if is_corrected:
        return f"On the {size} of the fit"
    if judged.model.spec.random:
        return f"On the {size} of the fit, with risks averaged over the groups. Pass new data"
    other = ", or see validate()" if judged.model.can(Ability.VALIDATION) else ""
    return f"On the {size} of the fit, which flatters the model. Pass new data{other}"


def cautions_of(judged: Judged, words: DisplayNames) -> tuple[str, ...]:
    return () if judged.model is None else cautions(judged.model, words, judged.is_new)


def performance_sheet(
    judged: Judged, words: DisplayNames, title: str, header: list[str], rows: list[list[str]], **parts: Any
) -> Sheet:
    """A sheet that says which rows were judged."""
    warned = cautions_of(judged, words)
    return replace(Sheet(title, header, rows, lead=(rows_judged(judged),), cautions=warned), **parts)


def risk_name(judged: Judged, words: DisplayNames) -> str:
    """What sets these risks apart from others: the predictors, and any penalty or shrinkage."""
    spec, model = judged.spec, judged.model
    terms = (words.crossing(spec, term.factors) if words.given else term.name for term in spec.terms if term.factors)
    name = textwrap.shorten(" + ".join(terms), _NAME_WIDTH, placeholder=" …")
    method = "" if model is None else model.estimation.method
    return (name or "Intercept only") + (f" ({method})" if method in ("penalised", "shrunk") else "")


def curve_name(judged: Judged, words: DisplayNames) -> str:
    return risk_name(judged, words) + (", rows given" if judged.is_new and judged.model is not None else "")


def against_rest(spec: Spec, words: DisplayNames, name: Any) -> str:
    return f"{words.level(spec.outcome.name, name)} vs the rest"


def rows_by_class(
    spec: Spec, words: DisplayNames, rows: Mapping[Any, list[list[str]]]
) -> tuple[list[list[str]], tuple[Style, ...]]:
    """Rows and their styles, under a heading for each of several classes."""
    return under_headings((None if key is None else against_rest(spec, words, key), own) for key, own in rows.items())


def by_outcome(frames: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    """One frame, with a first column `outcome` where there are several classes."""
    if None in frames:
        return frames[None]
    return pd.concat(frames, names=["outcome"]).reset_index(0).reset_index(drop=True)


def for_each(values: Mapping[Any, float]) -> float | pd.Series:
    """The one number, or a Series over several classes."""
    return next(iter(values.values())) if len(values) == 1 else pd.Series(values).rename_axis("outcome")


class Curve(Table):
    """A table that plots as a curve, which can share its Axes with those of other models.

    Example:
        >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
        >>> ax = fit.decision_curve().plot(label="Clinical")
    """

    def __init__(self, frame: pd.DataFrame, sheet: Sheet, draw: Callable[[CurveLabel, Any], Any], name: str) -> None:
        super().__init__(frame, sheet, draw=partial(draw, CurveLabel(name)))
        self._draw_named, self._name = draw, name

    def plot(self, ax: Axes | None = None, label: str | None = None) -> Axes:
        """Draw the curve. Needs the `plot` extra.

        Args:
            ax: The matplotlib Axes to draw on; by default a new one.
            label: Its name in the legend. By default curves that share an Axes are named by their predictors.

        Returns:
            The Axes.

        Example:
            >>> data = glmfit.datasets.load("pima")
            >>> ax = glmfit.logit("diabetes ~ glu", data).roc().plot(label="Glucose")
            >>> ax = glmfit.logit("diabetes ~ .", data).roc().plot(ax, label="All")
        """
        return self._draw_named(CurveLabel(self._name) if label is None else CurveLabel(str(label), True), ax)

"""Predicted classes against observed ones."""

from functools import partial
from typing import Any

import pandas as pd

from glmfit.design.threads import numerical
from glmfit.diagnostics import classes
from glmfit.diagnostics.scored import Judged
from glmfit.report import numbers
from glmfit.report.performance.sheets import NAMES, labels_and_decimals, performance_sheet
from glmfit.report.plots import performance as plots
from glmfit.report.sheet import Sheet, Style
from glmfit.report.table import Table


class Classification(Table):
    """Predicted classes against observed ones. With several classes, each rate but `accuracy` is a Series over them.

    `to_frame()` has each rate with its interval.

    Attributes:
        threshold: A row is called an event when its risk is at least this. None with several classes.
        confusion: The counts, observed × predicted.
        accuracy: The share of rows classified correctly.
        balanced_accuracy: The mean of that share within each observed class.
        sensitivity: The share of events that were predicted.
        recall: Another name for `sensitivity`.
        specificity: The share of non-events that were predicted.
        ppv: The share of predicted events that happened.
        precision: Another name for `ppv`.
        npv: The share of predicted non-events that were right.
        f1: The harmonic mean of `sensitivity` and `ppv`.

    Example:
        >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
        >>> print(f"{fit.classification(threshold=0.3).sensitivity:.2f}")
        0.68
    """

    threshold: float | None
    confusion: pd.DataFrame
    accuracy: float
    balanced_accuracy: float
    sensitivity: float | pd.Series
    recall: float | pd.Series
    specificity: float | pd.Series
    ppv: float | pd.Series
    precision: float | pd.Series
    npv: float | pd.Series
    f1: float | pd.Series

    def __init__(
        self, frame: pd.DataFrame, sheet: Sheet, confusion: pd.DataFrame, printed: list[str], threshold: float | None
    ) -> None:
        table = confusion.to_numpy()
        super().__init__(frame, sheet, draw=partial(plots.confusion, pd.DataFrame(table, printed, printed)))

        def rate(term: str) -> Any:
            values = frame.loc[frame["term"] == term, "estimate"].to_numpy()
            return float(values[0]) if len(values) == 1 else pd.Series(values, index=list(confusion.index))

        self.threshold, self.confusion, self.accuracy = threshold, confusion, rate("accuracy")
        self.balanced_accuracy = classes.balanced_accuracy(table)
        self.sensitivity = self.recall = rate("sensitivity")
        self.ppv = self.precision = rate("ppv")
        self.specificity, self.npv, self.f1 = rate("specificity"), rate("npv"), rate("f1")


@numerical
def classification(
    judged: Judged, threshold: Any, costs: Any, level: float, labels: Any, digits: int | None
) -> Classification:
    words, decimals = labels_and_decimals(judged.spec, labels, digits)
    cut, names = classes.read_threshold(judged.spec, threshold, costs), classes.class_names(judged.spec)
    table, outcome = classes.confusion(judged, cut), judged.spec.outcome.name
    frame, printed = classes.rates(judged, table, cut, level), [words.level(outcome, name) for name in names]
    rows = [[f"Observed {name}", *map(numbers.count, counts)] for name, counts in zip(printed, table)]
    for term, rates in frame.groupby("term", sort=False):
        cells = [_with_interval(rate, decimals) for rate in rates.itertuples()]
        rows.append([NAMES[term], *[""] * (len(names) - len(cells)), *cells])
    if cut is None:
        note = "The most probable class is predicted. Each class's rates are against the rest; accuracy is overall."
    else:
        note = f"{words.term(outcome)} = {printed[1]} is predicted at a risk of {cut:.4g} or more"
        note += "." if costs is None else ", the threshold that the costs imply."
    styles: tuple[Style, ...] = tuple("" if i < len(names) else "footer" for i in range(len(rows)))
    title, header = f"Classification of {words.term(outcome)}", ["", *(f"Predicted {name}" for name in printed)]
    sheet = performance_sheet(
        judged, words, title, header, rows, notes=(note, _interval_note(judged, level)), styles=styles
    )
    confusion = pd.DataFrame(table, pd.Index(names, name="observed"), pd.Index(names, name="predicted"))
    return Classification(frame, sheet, confusion, printed, cut)


def _with_interval(rate: Any, decimals: int) -> str:
    value, low, high = (numbers.fixed(x, decimals) for x in (rate.estimate, rate.conf_low, rate.conf_high))
    return f"{value} ({low} to {high})" if low else value or "n/a"


def _interval_note(judged: Judged, level: float) -> str:
    if not classes.has_intervals(judged):
        return "There are no intervals: they need these rows' clusters or survey design, and a frame in memory."
    effective = "" if judged.sampling.is_simple else ", on the effective size under the clusters or sampling weights"
    return f"In brackets: Wilson's {numbers.interval_name(level)}{effective}."

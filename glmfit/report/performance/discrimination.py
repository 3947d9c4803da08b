"""The area under the ROC curve, and the paired comparison of two."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from glmfit.design.threads import numerical
from glmfit.diagnostics.discrimination import Ranking, area_frame, difference_frame, paired_with
from glmfit.diagnostics.scored import Judged
from glmfit.errors import DataError
from glmfit.report import numbers
from glmfit.report.labels import DisplayNames
from glmfit.report.performance.sheets import (
    Curve,
    against_rest,
    by_outcome,
    cautions_of,
    curve_name,
    for_each,
    labels_and_decimals,
    performance_sheet,
    risk_name,
    rows_by_class,
    rows_judged,
)
from glmfit.report.plots import performance as plots
from glmfit.report.rounding import Rounding, points_of
from glmfit.report.sheet import Chart, Sheet
from glmfit.report.table import Table

_CHANCE = 0.5


class Roc(Curve):
    """The ROC curve. It prints as the table of its area, and plots as the curve.

    Attributes:
        auc: The area under the curve with DeLong's interval, and a test against 0.5.
        gini: 2 × AUC − 1, which is Somers' D. With several classes, a Series over them.
        ks: Kolmogorov and Smirnov's largest gap between the risks of events and those of others. Likewise.
        curve: The `sensitivity` and `specificity` at each `threshold`.

    Example:
        >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
        >>> list(fit.roc().curve.columns)
        ['threshold', 'sensitivity', 'specificity']
    """

    auc: Table
    gini: float | pd.Series
    ks: float | pd.Series
    curve: pd.DataFrame

    def __init__(self, frame: pd.DataFrame, sheet: Sheet, rankings: Mapping[Any, Ranking], name: str) -> None:
        curves = {key: ranking.curve() for key, ranking in rankings.items()}
        super().__init__(frame, sheet, partial(plots.roc, curves, frame["estimate"].tolist()), name)
        self.auc, self.curve = Table(frame, sheet), by_outcome(curves)
        self.gini = for_each({key: ranking.gini for key, ranking in rankings.items()})
        self.ks = for_each({key: ranking.ks for key, ranking in rankings.items()})


def _cells(frame: pd.DataFrame, decimals: int) -> list[str]:
    """The estimate, its error and its interval."""
    value, error, low, high = frame[["estimate", "std_error", "conf_low", "conf_high"]].iloc[0]
    written, interval = Rounding.fixed(decimals).with_limits((value, low, high))
    return [written, numbers.fixed(error, decimals), interval]


def _allowing(judged: Judged) -> str:
    return "" if judged.sampling.is_simple else ", allowing for the clusters or sampling weights"


def reversal(judged: Judged, words: DisplayNames, areas: pd.DataFrame) -> tuple[str, ...]:
    """A note on risks that rank the rows clearly worse than chance does."""
    if judged.outcomes is not None or not areas["conf_high"].fillna(areas["estimate"]).item() < _CHANCE:
        return ()
    remedy = "check how these rows code the outcome and the predictors"
    if judged.model is None:
        remedy = "if they are the risks of the other outcome, pass that as event=, or take 1 − risk"
    event = words.outcome(judged.spec.outcome)
    return (f"The AUC is below {_CHANCE}, so the rows with the event ({event}) have the lower risks: {remedy}.",)


@numerical
def roc(judged: Judged, level: float, outcome: Any, labels: Any, digits: int | None) -> Roc:
    words, decimals = labels_and_decimals(judged.spec, labels, digits)
    frames, rankings, rows, points = {}, {}, [], {}
    for k, (name, scored) in enumerate(judged.by_outcome(outcome, "roc()").items()):
        ranking = rankings[name] = Ranking.of(scored)
        frames[name] = area_frame(scored, ranking, {"term": ["auc"]}, level)
        label = "AUC" if name is None else f"AUC, {against_rest(judged.spec, words, name)}"
        others = (numbers.fixed(value, decimals) for value in (ranking.gini, ranking.ks))
        rows.append([label, *_cells(frames[name], decimals), *others])
        points[k] = points_of(frames[name])[0]
    method = f"DeLong's interval{_allowing(judged)}."
    if by_outcome(frames)["std_error"].isna().any():
        method += " There is none if the ranking is perfect or all tied, or if an outcome occurs only once."
    sheet = performance_sheet(
        judged,
        words,
        "Area under the ROC curve",
        ["", "estimate", "SE", numbers.interval_name(level), "Gini", "KS"],
        rows,
        notes=(method, *reversal(judged, words, by_outcome(frames))),
        chart=Chart("AUC", {"": points}, null=_CHANCE, decimals=decimals),
    )
    return Roc(by_outcome(frames), sheet, rankings, curve_name(judged, words))


@numerical
def compare_auc(first: Judged, second: Judged, level: float, outcome: Any, labels: Any, digits: int | None) -> Table:
    task, both = "compare_auc()", (first, second)
    words, decimals = labels_and_decimals(first.spec, labels, digits, second.spec)
    if set(first.outcomes or ()) != set(second.outcomes or ()):
        raise DataError(f"{task} needs two models of one outcome, but their classes differ. Fit both to the same one.")
    names = [f"{place}: {risk_name(judged, words)}" for place, judged in zip(("First", "Second"), both)]
    ones, others = (judged.by_outcome(outcome, task) for judged in both)
    frames, curves = {}, [dict[Any, pd.DataFrame](), dict[Any, pd.DataFrame]()]
    cells: dict[Any, list[list[str]]] = {}
    for key, one in ones.items():
        rankings = Ranking.of(one), Ranking.of(paired_with(one, others[key], task))
        frames[key] = difference_frame(one, *rankings, level)
        own = cells[key] = []
        for name, ranking, drawn in zip(names, rankings, curves):
            own.append([name, *_cells(area_frame(one, ranking, {"term": ["auc"]}, level), decimals), ""])
            drawn[key] = ranking.curve()
        own.append(["Second − first", *_cells(frames[key], decimals), numbers.p_value(frames[key]["p_value"].item())])

    rows, styles = rows_by_class(first.spec, words, cells)
    frame, notes = by_outcome(frames), [f"DeLong's paired test{_allowing(first)}."]
    if not (first.is_new or second.is_new):
        notes.append("On the rows of two nested fits it has little power: lr_test() is the test of the added terms.")
    header = ["", "AUC", "SE", numbers.interval_name(level), "p"]

    sheet = Sheet(
        "Comparison of areas under the ROC curve",
        header,
        rows,
        lead=(rows_judged(min(both, key=lambda judged: judged.is_new)),),
        cautions=tuple(dict.fromkeys(text for judged in both for text in cautions_of(judged, words))),
        notes=tuple(notes),
        styles=styles,
    )
    areas = [frame[place].tolist() for place in ("first", "second")]
    return Table(frame, sheet, draw=partial(plots.paired_rocs, list(zip(curves, areas, names))))

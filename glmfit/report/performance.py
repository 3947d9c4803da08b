"""How well a model predicts: results that print, export and plot."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.threads import numerical
from glmfit.diagnostics import classes
from glmfit.diagnostics.calibration import agreement
from glmfit.diagnostics.discrimination import Ranking, area_frame
from glmfit.diagnostics.scored import Judged
from glmfit.errors import counted
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import subject
from glmfit.report.plots import performance as plots
from glmfit.report.rounding import Rounding
from glmfit.report.sheet import Chart, Sheet, Style
from glmfit.report.table import Table
from glmfit.resampling import validation

# On its own rows a fit's calibration intercept is 0 but for rounding. Below this share of its standard error or its
# optimism, a measure is printed as 0.
_ROUNDING = 1e-6

# The measures lie mostly between 0 and 1.
_DECIMALS = 3

_NAMES = {
    "auc": "AUC",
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


def _printing(model: Model, labels: Any, digits: int | None) -> tuple[DisplayNames, int]:
    numbers.check_digits(digits)
    return DisplayNames.read(labels, [model.spec]), _DECIMALS if digits is None else digits


def _framed(
    judged: Judged, words: DisplayNames, title: str, header: list[str], rows: list[list[str]], **parts: Any
) -> Sheet:
    """A sheet that says which rows were judged."""
    size = counted(judged.chunks.sum(lambda b: len(b) if b.frequencies is None else b.frequencies.sum()), "row")
    if judged.is_new:
        lead = f"On {size} of new data"
        if judged.dropped:
            lead += f"; {judged.dropped:,} more dropped for missing values"
    else:
        other = "validate()" if judged.model.can(Ability.VALIDATION) else "cross_validation()"
        lead = f"On the {size} of the fit, which flatters the model. Pass new data, or see {other}"
    return Sheet(title, header, rows, lead=(lead,), cautions=cautions(judged.model, judged.is_new, words), **parts)


def _by_outcome(frames: Mapping[Any, pd.DataFrame]) -> pd.DataFrame:
    """One frame, with a first column `outcome` where there are several classes."""
    if None in frames:
        return frames[None]
    return pd.concat(frames, names=["outcome"]).reset_index(0).reset_index(drop=True)


def _ready(sheet: Sheet) -> Sheet:
    return sheet


class Roc(Table):
    """The ROC curve. It prints as the table of its area, and plots as the curve.

    Attributes:
        auc: The area under the curve with DeLong's interval, and a test against 0.5.
        curve: The `sensitivity` and `specificity` at each `threshold`.

    Example:
        >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
        >>> list(fit.roc().curve.columns)
        ['threshold', 'sensitivity', 'specificity']
    """

    auc: Table
    curve: pd.DataFrame

    def __init__(self, frame: pd.DataFrame, sheet: Sheet, curves: Mapping[Any, pd.DataFrame]) -> None:
        areas = frame["estimate"].tolist()
        super().__init__(frame, partial(_ready, sheet), draw=partial(plots.roc, curves, areas))
        self.auc, self.curve = Table(frame, partial(_ready, sheet)), _by_outcome(curves)


@numerical
def roc(model: Model, new: Any, level: float, outcome: Any, labels: Any = None, digits: int | None = None) -> Roc:
    words, decimals = _printing(model, labels, digits)
    judged = Judged.of(model, new, "roc()")
    frames, curves, rows, points = {}, {}, [], {}
    for k, (name, scored) in enumerate(judged.by_outcome(outcome, "roc()").items()):
        ranking = Ranking.of(scored)
        frames[name], curves[name] = area_frame(scored, ranking, {"term": ["auc"]}, level), ranking.curve()
        area, error, low, high = frames[name][["estimate", "std_error", "conf_low", "conf_high"]].iloc[0]
        value, interval = Rounding.of((), False, decimals).with_limits((area, low, high))
        label = "AUC" if name is None else f"AUC, {words.level(model.spec.outcome.name, name)} vs the rest"
        rows.append([label, value, numbers.fixed(error, decimals), interval])
        points[k] = area, low, high
    adjusted = "" if scored.sampling.is_simple else ", allowing for the clusters or sampling weights"
    sheet = _framed(
        judged,
        words,
        "Area under the ROC curve",
        ["", "estimate", "SE", numbers.interval_name(level)],
        rows,
        notes=(f"DeLong's interval{adjusted}.",),
        chart=Chart("AUC", {"": points}, null=0.5, decimals=decimals),
    )
    return Roc(_by_outcome(frames), sheet, curves)


class Calibration(Table):
    """Predicted risks against observed rates. With several classes, each number is a Series over them.

    Attributes:
        intercept: The shift in log odds that the rows ask for, with the slope held at 1. Ideally 0.
        slope: The coefficient of the predicted log odds. Ideally 1; below 1, predictions are too extreme.
        brier: The mean squared error of the risks.
        log_loss: The mean negative log-likelihood.
        hosmer_lemeshow: The test's `statistic`, `df` and `p_value`.
        curve: For each group of risks: `n`, `predicted`, `observed` and Wilson's limits.

    Example:
        >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
        >>> print(f"{fit.calibration().brier:.3f}")
        0.203
    """

    intercept: float | pd.Series
    slope: float | pd.Series
    brier: float | pd.Series
    log_loss: float | pd.Series
    hosmer_lemeshow: pd.Series | pd.DataFrame
    curve: pd.DataFrame

    def __init__(self, frame: pd.DataFrame, sheet: Sheet, groups: Mapping[Any, pd.DataFrame], smooth: Any) -> None:
        super().__init__(frame, partial(_ready, sheet), draw=partial(plots.calibration, groups, smooth))

        def pick(term: str, columns: Any) -> Any:
            rows = frame[frame["term"] == term]
            return rows.set_index("outcome")[columns] if len(groups) > 1 else rows[columns].iloc[0]

        self.intercept, self.slope = pick("intercept", "estimate"), pick("slope", "estimate")
        self.brier, self.log_loss = pick("brier", "estimate"), pick("log_loss", "estimate")
        self.hosmer_lemeshow = pick("hosmer_lemeshow", ["statistic", "df", "p_value"])
        self.curve = _by_outcome(groups)


@numerical
def calibration(
    model: Model, new: Any, groups: int, level: float, outcome: Any, labels: Any = None, digits: int | None = None
) -> Calibration:
    words, decimals = _printing(model, labels, digits)
    judged = Judged.of(model, new, "calibration()")
    scored = judged.by_outcome(outcome, "calibration()")
    found = {name: agreement(one, groups, level, judged.is_new) for name, one in scored.items()}
    rows: list[list[str]] = []
    styles: list[Style] = []
    for name, one in found.items():
        if name is not None:
            rows.append([f"{words.level(model.spec.outcome.name, name)} vs the rest", "", "", ""])
            styles.append("heading")
        for row in one.measures.itertuples():
            value = 0.0 if abs(row.estimate) < _ROUNDING * row.std_error else row.estimate
            label, cells = (
                _NAMES[row.term],
                Rounding.of((), False, decimals).with_limits((value, row.conf_low, row.conf_high)),
            )
            if row.term == "hosmer_lemeshow":
                label, cells = f"{label} ({row.df:g} df)", (numbers.fixed(row.statistic, decimals) or "n/a", "")
            rows.append([label, *cells, numbers.p_value(row.p_value)])
            styles.append("" if name is None else "level")
    notes = ["The intercept is tested against 0, and the slope against 1."]
    if any(np.isnan(one.measures["estimate"][0]) for one in found.values()):
        notes.append("There is no intercept or slope where risks of exactly 0 or 1 are wrong, or leave nothing to fit.")
    elif any(np.isnan(one.measures["estimate"][1]) for one in found.values()):
        notes.append("There is no slope where the risks are all alike, or separate the outcomes perfectly.")
    if not next(iter(scored.values())).sampling.is_simple:
        notes.append("Intervals allow for the clusters or sampling weights, under which Hosmer-Lemeshow does not hold.")
    header = ["", "estimate", numbers.interval_name(level), "p"]
    sheet = _framed(judged, words, "Calibration", header, rows, notes=tuple(notes), styles=tuple(styles))
    measures, binned, smooth = (
        {name: getattr(one, part) for name, one in found.items()} for part in ("measures", "groups", "smooth")
    )
    return Calibration(_by_outcome(measures), sheet, binned, smooth)


class Classification(Table):
    """Predicted classes against observed ones. With several classes, each rate but `accuracy` is a Series over them.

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
        self, judged: Judged, table: Array, threshold: float | None, has_costs: bool, words: DisplayNames, decimals: int
    ) -> None:
        names, outcome = classes.class_names(judged.model), judged.model.spec.outcome.name
        rates, printed = classes.rates(table), [words.level(outcome, name) for name in names]
        shown = {
            key: pd.Series(rate, index=names) if threshold is None else float(rate[1]) for key, rate in rates.items()
        }
        self.threshold = threshold
        self.confusion = pd.DataFrame(table, pd.Index(names, name="observed"), pd.Index(names, name="predicted"))
        self.accuracy = float(table.trace() / table.sum())
        self.balanced_accuracy = float(np.nanmean(rates["sensitivity"]))
        self.sensitivity = self.recall = shown["sensitivity"]
        self.ppv = self.precision = shown["ppv"]
        self.specificity, self.npv, self.f1 = shown["specificity"], shown["npv"], shown["f1"]
        records: list[dict[str, Any]] = [{"term": "accuracy", "outcome": None, "estimate": self.accuracy}]
        rows = [[f"Observed {name}", *map(numbers.count, counts)] for name, counts in zip(printed, table)]
        rows.append(["Accuracy", *[""] * (len(names) - 1), numbers.fixed(self.accuracy, decimals)])
        chosen = range(len(names)) if threshold is None else [1]
        for key, rate in rates.items():
            records += [{"term": key, "outcome": names[j], "estimate": rate[j]} for j in chosen]
            cells = [(numbers.fixed(x, decimals) or "n/a") if j in chosen else "" for j, x in enumerate(rate)]
            rows.append([_NAMES[key], *cells])
        if threshold is None:
            note = "The most probable class is predicted. Each class's rates are against the rest; accuracy is overall."
        else:
            note = f"{words.term(outcome)} = {printed[1]} is predicted at a risk of {threshold:.4g} or more"
            note += ", the threshold that the costs imply." if has_costs else "."
        styles: list[Style] = ["" if i < len(names) else "footer" for i in range(len(rows))]
        header = ["", *(f"Predicted {name}" for name in printed)]
        sheet = _framed(
            judged, words, f"Classification of {words.term(outcome)}", header, rows, notes=(note,), styles=tuple(styles)
        )
        frame = pd.DataFrame(records).drop(columns=[] if threshold is None else ["outcome"])
        super().__init__(
            frame, partial(_ready, sheet), draw=partial(plots.confusion, pd.DataFrame(table, printed, printed))
        )


@numerical
def classification(
    model: Model, new: Any, threshold: Any, costs: Any, labels: Any = None, digits: int | None = None
) -> Classification:
    words, decimals = _printing(model, labels, digits)
    judged = Judged.of(model, new, "classification()", with_errors=False)
    cut = classes.read_threshold(model, threshold, costs)
    return Classification(judged, classes.confusion(judged, cut), cut, costs is not None, words, decimals)


def validate(
    model: Model, method: str, repeats: Any, folds: Any, seed: Any, labels: Any = None, digits: int | None = None
) -> Table:
    words, decimals = _printing(model, labels, digits)
    found = validation.validate(model, method, repeats, folds, seed)
    values = found.frame[["apparent", "optimism", "estimate"]].to_numpy(copy=True)
    values[np.abs(values[:, 0]) < _ROUNDING * np.abs(values[:, 1]), 0] = 0
    names = [_NAMES[term] for term in found.frame["term"]]
    rows = [[name, *(numbers.fixed(x, decimals) or "n/a" for x in row)] for name, row in zip(names, values)]
    units = "clusters" if model.spec.sampling.clusters else "rows"
    if method == "bootstrap":
        title, how = "Bootstrap validation", f"Harrell's optimism over {found.refits:,} resamples of the {units}"
    else:
        title, how = (
            "Cross-validation",
            f"Pooled out-of-fold predictions from {found.refits:,} refits, split by {units}",
        )
    notes = [f"{how} (seed {seed}). Any choice of variables or knots is not repeated, so its optimism is not counted."]
    if found.unstable:
        notes.append(
            f"{found.unstable:,} refits were separated or lacked a level, and used Firth's method if they could."
        )
    if found.undefined:
        notes.append(f"In {counted(found.undefined, 'resample')} a measure was undefined, and is left out of its mean.")
    series = {
        name: {i: (x, np.nan, np.nan) for i, x in enumerate(values[:, j])}
        for name, j in (("apparent", 0), ("validated", 2))
    }
    chart = Chart("Performance", series, decimals=decimals)
    header = ["", "apparent", "optimism", "validated"]
    sheet = Sheet(
        title, header, rows, 1, (subject(model, words),), cautions(model, words=words), tuple(notes), chart=chart
    )
    return Table(found.frame, partial(_ready, sheet))

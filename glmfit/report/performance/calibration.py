"""Predicted risks against observed rates."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.design.threads import numerical
from glmfit.diagnostics.calibration import Agreement, agreement
from glmfit.diagnostics.scored import Judged
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.performance.sheets import (
    NAMES,
    ROUNDING,
    Curve,
    by_outcome,
    curve_name,
    labels_and_decimals,
    performance_sheet,
    rows_by_class,
    rows_judged,
)
from glmfit.report.performance.validation import resampling_notes
from glmfit.report.plots import performance as plots
from glmfit.report.rounding import Rounding
from glmfit.report.sheet import Sheet
from glmfit.resampling.validation import corrected_calibration, read_count

GROUPS = 10


class Calibration(Curve):
    """Predicted risks against observed rates. With several classes, each number is a Series over them.

    Attributes:
        intercept: The shift in log odds that the rows ask for, with the slope held at 1. Ideally 0.
        slope: The coefficient of the predicted log odds. Ideally 1; below 1, predictions are too extreme.
        brier: The mean squared error of the risks.
        log_loss: The mean negative log-likelihood.
        hosmer_lemeshow: The test's `statistic`, `df` and `p_value`.
        curve: For each group of risks: `n`, `predicted`, `observed` and Wilson's limits.
        smooth: A spline of the `observed` rate at each `predicted` risk, its band, and any `corrected` rate.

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
    smooth: pd.DataFrame

    def __init__(self, found: Mapping[Any, Agreement], sheet: Sheet, name: str) -> None:
        frame, self.curve, self.smooth = (
            by_outcome({key: getattr(one, part) for key, one in found.items()})
            for part in ("measures", "groups", "smooth")
        )
        super().__init__(frame, sheet, partial(plots.calibration, found), name)

        def pick(term: str, columns: Any) -> Any:
            rows = frame[frame["term"] == term]
            return rows.set_index("outcome")[columns] if len(found) > 1 else rows[columns].iloc[0]

        self.intercept, self.slope = pick("intercept", "estimate"), pick("slope", "estimate")
        self.brier, self.log_loss = pick("brier", "estimate"), pick("log_loss", "estimate")
        self.hosmer_lemeshow = pick("hosmer_lemeshow", ["statistic", "df", "p_value"])


@numerical
def calibration(
    judged: Judged,
    groups: int,
    level: float,
    outcome: Any,
    labels: Any,
    digits: int | None,
    resampling: tuple[Model, Any, Any] | None = None,
) -> Calibration:
    """`resampling` asks for the bootstrap: the model with its rows, how many resamples, and the seed."""
    words, decimals = labels_and_decimals(judged.spec, labels, digits)
    scored = judged.by_outcome(outcome, "calibration()")
    found = {name: agreement(one, groups, level, judged.is_new) for name, one in scored.items()}
    header, notes = ["", "estimate", numbers.interval_name(level), "p"], _notes(judged, found)
    if resampling is not None:
        model, repeats, seed = resampling
        if judged.is_new:
            raise ValueError("bootstrap= corrects for judging a fit on its own rows. With new data, leave it out.")
        found, optimism = corrected_calibration(model, found, read_count("bootstrap", repeats, 0, 1), seed)
        header.append("corrected")
        notes += resampling_notes(model, optimism, "bootstrap", seed)
    cells = {name: [_row(row, decimals) for row in one.measures.itertuples()] for name, one in found.items()}
    rows, styles = rows_by_class(judged.spec, words, cells)
    lead = (rows_judged(judged, resampling is not None),)
    sheet = performance_sheet(judged, words, "Calibration", header, rows, lead=lead, notes=tuple(notes), styles=styles)
    return Calibration(found, sheet, curve_name(judged, words))


def _row(row: Any, decimals: int) -> list[str]:
    value = 0.0 if abs(row.estimate) < ROUNDING * row.std_error else row.estimate
    label, cells = NAMES[row.term], Rounding.fixed(decimals).with_limits((value, row.conf_low, row.conf_high))
    if row.term == "hosmer_lemeshow":
        label, cells = f"{label} ({row.df:g} df)", (numbers.fixed(row.statistic, decimals) or "n/a", "")
    corrected = [numbers.fixed(row.corrected, decimals)] if hasattr(row, "corrected") else []
    return [label, *cells, numbers.p_value(row.p_value), *corrected]


def _notes(judged: Judged, found: Mapping[Any, Agreement]) -> list[str]:
    notes = ["The intercept is tested against 0, and the slope against 1."]
    if any(np.isnan(one.measures["estimate"][0]) for one in found.values()):
        notes.append("There is no intercept or slope where risks of exactly 0 or 1 are wrong, or leave nothing to fit.")
    elif any(np.isnan(one.measures["estimate"][1]) for one in found.values()):
        notes.append("There is no slope where the risks are all alike, or separate the outcomes perfectly.")
    if not judged.sampling.is_simple:
        notes.append("Intervals allow for the clusters or sampling weights, under which Hosmer-Lemeshow does not hold.")
    return notes

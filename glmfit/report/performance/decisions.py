"""The decision curve, and the table of lift."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.design.threads import numerical
from glmfit.diagnostics import decisions
from glmfit.diagnostics.discrimination import Ranking
from glmfit.diagnostics.scored import Judged
from glmfit.report import numbers
from glmfit.report.labels import DisplayNames
from glmfit.report.performance.sheets import (
    Curve,
    by_outcome,
    curve_name,
    labels_and_decimals,
    performance_sheet,
    rows_by_class,
)
from glmfit.report.plots import performance as plots
from glmfit.report.sheet import Style

# With the default thresholds, the curve is drawn through this many points and not only the round ones.
_DRAWN_THRESHOLDS = 200


def _rows(
    judged: Judged, words: DisplayNames, frames: Mapping[Any, pd.DataFrame], cells: Callable[[Any], list[str]]
) -> tuple[list[list[str]], tuple[Style, ...]]:
    return rows_by_class(judged.spec, words, {key: list(map(cells, own.itertuples())) for key, own in frames.items()})


@numerical
def decision_curve(judged: Judged, thresholds: Any, outcome: Any, labels: Any, digits: int | None) -> Curve:
    words, decimals = labels_and_decimals(judged.spec, labels, digits)
    rankings = {name: Ranking.of(one) for name, one in judged.by_outcome(outcome, "decision_curve()").items()}
    if thresholds is None:
        listed = decisions.round_thresholds(list(rankings.values()))
        drawn = np.linspace(0, listed[-1], _DRAWN_THRESHOLDS)
    else:
        listed = decisions.read_thresholds(thresholds)
        drawn = np.unique(listed)
    frames, curves = ({key: decisions.net_benefit(one, at) for key, one in rankings.items()} for at in (listed, drawn))

    def cells(row: Any) -> list[str]:
        benefits = (numbers.fixed(value, decimals) for value in (row.net_benefit, row.treat_all))
        return [f"{row.threshold:.6g}", *benefits, numbers.fixed(100 * row.treated, 1)]

    rows, styles = _rows(judged, words, frames, cells)
    note = (
        "Rows are treated at a risk of the threshold or more. Net benefit is true positives less false positives × "
        "threshold / (1 − threshold), for each row. That of treating none is 0."
    )
    header = ["threshold", "net benefit", "treating all", "treated (%)"]
    sheet = performance_sheet(judged, words, "Decision curve", header, rows, notes=(note,), styles=styles)
    return Curve(by_outcome(frames), sheet, partial(plots.decision_curve, curves), curve_name(judged, words))


@numerical
def lift(judged: Judged, groups: Any, outcome: Any, labels: Any, digits: int | None) -> Curve:
    words, decimals = labels_and_decimals(judged.spec, labels, digits)
    frames = {name: decisions.lift(one, groups) for name, one in judged.by_outcome(outcome, "lift()").items()}

    def cells(row: Any) -> list[str]:
        lifts = [numbers.fixed(value, 2 if digits is None else digits) for value in (row.lift, row.cumulative_lift)]
        shares = (numbers.fixed(100 * value, 1) for value in (row.share, row.captured))
        counts = numbers.events(row.events, row.n)
        return [str(row.group), numbers.fixed(row.lowest_risk, decimals), counts, lifts[0], *shares, lifts[1]]

    rows, styles = _rows(judged, words, frames, cells)
    header = ["group", "risk from", "events/N (%)", "lift", "rows (%)", "events (%)", "lift"]
    note = "Groups run from the highest risks down, and ties stay together. Lift is a rate over that of all the rows."
    sheet = performance_sheet(
        judged, words, "Lift", header, rows, notes=(note,), styles=styles, spanners=(("Cumulative", 4, 7),)
    )
    return Curve(by_outcome(frames), sheet, partial(plots.gains, frames), curve_name(judged, words))

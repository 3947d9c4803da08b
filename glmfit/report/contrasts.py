"""The tables of contrasts, joint tests and trends."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from glmfit.errors import choose, counted, listing
from glmfit.estimands.contrasts import contrast, joint_test, of_coefficients, require_few
from glmfit.estimands.estimates import Estimates, key_columns
from glmfit.estimands.interval_method import choose_method
from glmfit.families import LINKS
from glmfit.hypotheses.distributions import test_frame
from glmfit.hypotheses.trend import trend_test
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import in_words
from glmfit.report.fit_cautions import described
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import interval_words, method_notes
from glmfit.report.ratio_tables import require_ratio
from glmfit.report.rounding import Rounding
from glmfit.report.sheet import Chart, Sheet, from_columns
from glmfit.report.table import Table
from glmfit.report.tables import tests

_ADJUSTED = {
    "holm": "p-values are adjusted by Holm's method, and intervals by Bonferroni's",
    "bonferroni": "p-values and intervals are adjusted by Bonferroni's method",
    "single-step": "p-values and intervals are adjusted by the single-step method",
}


def _named(found: Estimates, keys: pd.Series) -> list[str]:
    texts = list(map(str, keys))
    return texts if found.model is None else [in_words(text, found.model, DisplayNames()) for text in texts]


def contrast_sheet(
    found: Estimates, title: str, notes: Sequence[str], warned: Sequence[str], digits: int | None
) -> Sheet:
    frame, is_ratio, interval = found.frame, found.scale is not None, numbers.interval_name(found.level)
    keys = [("" if key in ("term", "contrast") else key, _named(found, frame[key])) for key in key_columns(frame)]
    points = list(map(tuple, frame[["estimate", "conf_low", "conf_high"]].to_numpy().tolist()))
    written = list(map(Rounding.of(points, is_ratio, digits).with_limits, points))
    name = "ratio" if is_ratio else "difference"
    columns = [
        (name, [value for value, _ in written]),
        (interval, [limits for _, limits in written]),
        ("p", list(map(numbers.p_value, frame["p_value"]))),
    ]
    if found.adjust is not None:
        notes = [*notes, f"{_ADJUSTED[found.adjust]}, for {counted(int(frame['p_value'].count()), 'comparison')}."]
    chart = Chart(f"{name.capitalize()} ({interval})", {"": dict(enumerate(points))}, is_ratio, float(is_ratio), digits)
    return Sheet(title, *from_columns(keys + columns), len(keys), (), tuple(warned), tuple(notes), chart=chart)


def among_rows(estimates: Estimates, parent: Sheet, how: Any, adjust: str | None, digits: int | None) -> Table:
    numbers.check_digits(digits)
    found = contrast(estimates, how, adjust)
    assert found.model is not None
    title = f"{'Ratios' if found.scale else 'Differences'} within: {parent.title}"
    # The last note is on the table's own method. The others say where its estimates hold.
    notes = [note for note in parent.notes[:-1] if "p-value" not in note]
    notes += method_notes(found.model, "Wald intervals and tests")
    return Table(found, partial(contrast_sheet, found, title, notes, parent.cautions, digits))


def all_null(estimates: Estimates, parent: Sheet) -> Table:
    assert estimates.model is not None
    term = f"All are {1 if estimates.scale else 0}"
    frame, model = test_frame({"term": [term]}, [joint_test(estimates)]), estimates.model
    return tests(model, frame, f"Wald test: {parent.title}", [f"{model.covariance.description}."])


def covariance_frame(estimates: Estimates) -> pd.DataFrame:
    require_few(estimates, "cov()")
    return pd.DataFrame(estimates.as_reported().cov())


def coefficient_contrasts(
    model: Model, hypothesis: Any, level: float, ci: str | None, exponentiate: bool, digits: int | None
) -> Table:
    numbers.check_digits(digits)
    choose("exponentiate", exponentiate, (True, False))
    title = f"Contrasts, as {require_ratio(model)}s" if exponentiate else "Contrasts of coefficients"
    found = replace(of_coefficients(model, hypothesis, level, ci), scale=LINKS["log"] if exponentiate else None)
    notes = method_notes(model, interval_words(model, choose_method(model, ci)))
    return Table(found, partial(contrast_sheet, found, title, notes, cautions(model), digits))


def trend_note(name: str, scores: Mapping[Any, float]) -> str:
    levels = [f"{level} = {score:g}" for level, score in scores.items()]
    return f"The trend of {name} is a Wald test of these scores in place of its levels: {listing(levels, 12, False)}."


def trend_table(model: Model, variable: Any, scores: Any) -> Table:
    frame, scored, linear = trend_test(model, variable, scores)
    notes = [trend_note(variable, scored), f"{linear.covariance.description}."]
    return tests(described(linear, "In the model of the trend: "), frame, "Test for trend", notes)

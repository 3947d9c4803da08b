"""The tables of contrasts, joint tests and trends."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from glmfit.errors import choose, counted, listing
from glmfit.estimands.contrasts import contrast, joint_test, of_coefficients, require_few
from glmfit.estimands.estimates import Estimates, key_columns
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.variables import listed
from glmfit.families import LINKS
from glmfit.hypotheses.distributions import test_frame
from glmfit.hypotheses.trend import trend_test
from glmfit.hypotheses.wald import require_testable
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import in_words
from glmfit.report.fit_cautions import with_fit_cautions
from glmfit.report.hypothesis_tests import table_of_tests
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import interval_words, method_notes
from glmfit.report.ratio_tables import require_ratio
from glmfit.report.rounding import Rounding, points_of
from glmfit.report.sheet import Chart, Sheet, Style, from_columns
from glmfit.report.table import Table

_OPERATOR = re.compile("( [-+*/] )")
_ADJUSTED = {
    "holm": "p-values are adjusted by Holm's method, and intervals by Bonferroni's",
    "bonferroni": "p-values and intervals are adjusted by Bonferroni's method",
    "single-step": "p-values and intervals are adjusted by the single-step method",
}


def _named(found: Estimates, key: str, words: DisplayNames) -> list[str]:
    """A key column for a reader. A contrast is written in the names of coefficients, or of its term's levels."""
    assert found.model is not None
    texts = []
    for row in found.frame.to_dict("records"):
        text, owner = words.level(key, row[key]), row.get("term")
        if key == "contrast":
            parts = _OPERATOR.split(text)
            text = "".join(words.given.get((owner, part), words.variable(part)) for part in parts)
        elif key == "term":
            text = "".join(map(words.variable, _OPERATOR.split(text)))
        texts.append(in_words(text, found.model, words))
    return texts


def contrast_sheet(
    found: Estimates, title: str, notes: Sequence[str], warned: Sequence[str], words: DisplayNames, digits: int | None
) -> Sheet:
    frame, is_ratio, interval = found.frame, found.scale is not None, numbers.interval_name(found.level)
    keys = [
        ("" if key in ("term", "contrast") else words.variable(key), _named(found, key, words))
        for key in key_columns(frame)
    ]
    points = points_of(frame)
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


def among_rows(
    estimates: Estimates, parent: Sheet, how: Any, adjust: str | None, labels: Any, digits: int | None
) -> Table:
    numbers.check_digits(digits)
    found = contrast(estimates, how, adjust)
    assert found.model is not None
    words = DisplayNames.read(labels, [found.model.spec], key_columns(found.frame))
    title = f"{'Ratios' if found.scale else 'Differences'} within: {parent.title}"
    # The last note is on the table's own method. The others say where its estimates hold.
    notes = [note for note in parent.notes[:-1] if "p-value" not in note]
    notes += method_notes(found.model, "Wald intervals and tests")
    return Table(found, partial(contrast_sheet, found, title, notes, parent.cautions, words, digits))


def all_null(estimates: Estimates, parent: Sheet, digits: int | None) -> Table:
    assert estimates.model is not None
    term = f"All are {1 if estimates.scale else 0}"
    test, model = joint_test(estimates), estimates.model
    require_testable(estimates.covariance, test.df)
    frame = test_frame({"term": [term]}, [test])
    notes = [f"{model.covariance.description}."]
    return table_of_tests(model, frame, f"Wald test: {parent.title}", notes, None, digits)


def covariance_frame(estimates: Estimates) -> pd.DataFrame:
    require_few(estimates, "cov()")
    return pd.DataFrame(estimates.as_reported().cov())


def coefficient_contrasts(
    model: Model, hypothesis: Any, level: float, ci: str | None, exponentiate: bool, labels: Any, digits: int | None
) -> Table:
    numbers.check_digits(digits)
    choose("exponentiate", exponentiate, (True, False))
    title = f"Contrasts, as {require_ratio(model)}s" if exponentiate else "Contrasts of coefficients"
    found = replace(of_coefficients(model, hypothesis, level, ci), scale=LINKS["log"] if exponentiate else None)
    notes = method_notes(model, interval_words(model, choose_method(model, ci)))
    words = DisplayNames.read(labels, [model.spec])
    return Table(found, partial(contrast_sheet, found, title, notes, cautions(model, words), words, digits))


def trend_note(words: DisplayNames, name: str, scores: Mapping[Any, float]) -> str:
    levels = listing([f"{words.level(name, level)} = {score:g}" for level, score in scores.items()], 12, False)
    return f"The trend of {words.variable(name)} is a Wald test of these scores in place of its levels: {levels}."


def trend_table(model: Model, variable: Any, scores: Any, labels: Any, digits: int | None) -> Table:
    frame, scored, linear = trend_test(model, variable, scores)
    words = DisplayNames.read(labels, [model.spec])
    notes = [trend_note(words, variable, scored), f"{linear.covariance.description}."]
    linear = with_fit_cautions(linear, "In the model of the trend: ")
    return table_of_tests(linear, frame, "Test for trend", notes, labels, digits)


def with_trends(table: Table, model: Model, trend: Any, labels: Any) -> Table:
    """A table of ratios with the p-value for each factor's trend beneath it."""
    words, rows, notes = DisplayNames.read(labels, [model.spec]), [], []
    for name in listed(trend):
        frame, scores, _ = trend_test(model, name, trend[name] if isinstance(trend, Mapping) else None)
        rows.append((f"p for trend: {words.variable(name)}", numbers.p_value(frame["p_value"].item())))
        notes.append(trend_note(words, name, scores))

    def layout() -> Sheet:
        sheet = table._sheet
        added = [[label, *[""] * (len(sheet.header) - 2), p_value] for label, p_value in rows]
        footers: list[Style] = ["footer" for _ in added]
        styles = (*(style for style, _, _ in sheet.styled_rows()), *footers)
        # The note on the method stays last.
        return replace(
            sheet, rows=sheet.rows + added, styles=styles, notes=(*sheet.notes[:-1], *notes, *sheet.notes[-1:])
        )

    return Table(table._estimates_for("trend="), layout)

"""The table of a curve of ratios, with the tests of its shape."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.estimands import ratio_curve as estimand
from glmfit.estimands.interval_method import choose_method
from glmfit.hypotheses.distributions import Test, test_frame
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.labels import DisplayNames, capitalised
from glmfit.report.notes import covariates, interval_words, method_notes
from glmfit.report.plots.ratio_curve import CurveFigure, ratio_curve
from glmfit.report.ratio_tables import require_ratio, with_model_notes
from glmfit.report.rounding import Rounding
from glmfit.report.sheet import Sheet, Style, under_headings
from glmfit.report.table import Table

_UNDETERMINED = "n/a: the data do not determine the ratio at this value."


class RatioCurve(Table):
    """Ratios against a reference value. It prints as a table of round values, and plots as the curve.

    Attributes:
        tests: A Wald `test` in each row: `"association"`, `"non-linearity"` and, among strata, `"interaction"`.

    Example:
        >>> fit = glmfit.logit("low ~ rcs(lwt, 4) + smoke", glmfit.datasets.load("birthwt"))
        >>> fit.ratio_curve("lwt").tests["df"].tolist()
        [3, 2]
    """

    tests: pd.DataFrame


def ratio_curve_table(
    model: Model,
    variable: Any,
    reference: Any,
    by: Any,
    values: Any,
    level: float,
    ci: str | None,
    labels: Any,
    digits: int | None,
) -> RatioCurve:
    ratio, method = require_ratio(model), choose_method(model, ci)
    model.require_inference("A curve of ratios")
    numbers.check_digits(digits)
    words = DisplayNames.read(labels, [model.spec])
    found = estimand.ratio_curves(model, variable, reference, by, values, level, method)
    name, reference = words.variable(found.name), words.level(found.name, found.reference)

    def layout() -> Sheet:
        rows, styles = _rows(found, words, digits)
        header = [name, ratio, numbers.interval_name(level)]
        sheet = Sheet(f"{ratio.capitalize()}s against {name} = {reference}", header, rows, styles=styles)
        others = covariates(model, {found.name, *found.groups[0]}, words)
        return with_model_notes(
            sheet,
            model,
            *(f"Wald tests. {line}." for line in _test_lines(found, words, has_statistics=True)),
            *_untested(found, name),
            *([_UNDETERMINED] if np.isnan(found.estimates.values).any() else []),
            *([f"Adjusted for {others}."] if others else []),
            *method_notes(model, interval_words(model, method).replace(" and tests", ""), named=True),
            words=words,
        )

    points = found.estimates.frame[["estimate", "conf_low", "conf_high"]]
    figure = CurveFigure(
        points.assign(value=np.tile(found.values, len(found.groups))),
        [{words.variable(key): words.level(key, value) for key, value in group.items()} for group in found.groups],
        name,
        f"{ratio.capitalize()} against {reference} ({numbers.interval_name(level)})",
        found.reference,
        estimand.histogram(model, found.name, found.values[0], found.values[-1]),
        _test_lines(found, words, has_statistics=False),
        cautions(model, words),
    )
    table = RatioCurve(found.estimates, layout, draw=partial(ratio_curve, figure))
    table.tests = found.test_frame()
    return table


def _rows(
    found: estimand.RatioCurves, words: DisplayNames, digits: int | None
) -> tuple[list[list[str]], tuple[Style, ...]]:
    points = found.estimates.frame[["estimate", "conf_low", "conf_high"]].to_numpy().reshape(len(found.groups), -1, 3)
    values, points = found.values[found.printed], points[:, found.printed]
    rounding = Rounding.of(map(tuple, points[:, values != found.reference].reshape(-1, 3)), True, digits)

    def row(value: float, point: Array) -> list[str]:
        cells = ("reference", "") if value == found.reference else rounding.with_limits(tuple(point))
        return [words.level(found.name, value), *cells]

    return under_headings(
        (words.setting(group) or None, list(map(row, values, curve))) for group, curve in zip(found.groups, points)
    )


def _test_lines(found: estimand.RatioCurves, words: DisplayNames, has_statistics: bool) -> list[str]:
    """A line for each curve, and one for their differences."""
    lines: dict[tuple[str, bool], list[str]] = {}
    for group, kind, test in found.tests:
        key = words.setting(group), kind == estimand.INTERACTION
        lines.setdefault(key, []).append(f"{kind} {_test_words(test, has_statistics)}")
    joined = [(group, "; ".join(parts)) for (group, _), parts in lines.items()]
    return [f"{group}: {text}" if group else capitalised(text) for group, text in joined]


def _test_words(test: Test, has_statistic: bool) -> str:
    statistic, p_value = test_frame({}, [test]).loc[0, ["statistic", "p_value"]]
    if np.isnan(p_value):
        return "cannot be tested"
    p = numbers.p_statement(p_value)
    name = f"χ²({test.df})" if np.isinf(test.df_resid) else f"F({test.df}, {numbers.degrees(test.df_resid)})"
    return f"{name} = {statistic:.2f}, {p}" if has_statistic else p


def _untested(found: estimand.RatioCurves, name: str) -> list[str]:
    if any(kind in (estimand.NON_LINEARITY, estimand.LOG_NON_LINEARITY) for _, kind, _ in found.tests):
        return []
    return [f"Non-linearity is not tested, as the model does not leave {name} a choice of a line or a curve."]

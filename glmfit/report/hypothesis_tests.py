"""The tables of tests: Wald's, of terms, of nested fits and of proportional odds."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from glmfit.hypotheses import nesting, parallel_lines, wald
from glmfit.hypotheses.anova import anova as type_two
from glmfit.hypotheses.anova import default_test
from glmfit.hypotheses.distributions import TESTS
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import in_words
from glmfit.report.labels import DisplayNames, capitalised
from glmfit.report.notes import (
    joint_test_words,
)
from glmfit.report.sheet import Sheet, from_columns
from glmfit.report.table import Table
from glmfit.report.tables import key_cells


def table_of_tests(
    model: Model, frame: pd.DataFrame, title: str, notes: Sequence[str], labels: Any, digits: int | None
) -> Table:
    numbers.check_digits(digits)
    words = DisplayNames.read(labels, [model.spec]).by_class(model.spec)

    def layout() -> Sheet:
        is_f = "df_resid" in frame
        degrees = [f"F tests on {df:,g} residual degrees of freedom." for df in frame.get("df_resid", [])[:1]]
        named = {term.name: words.crossing(model.spec, term.factors) for term in model.spec.terms}
        terms = [named.get(name) or in_words(words.variable(name), model, words) for name in frame.get("term", ())]
        keys = [
            ("" if key == "term" else key, key_cells(frame, key, terms, words))
            for key in ("outcome", "term")
            if key in frame
        ]
        decimals = 2 if digits is None else digits
        columns = [
            ("F" if is_f else "chi2", [numbers.fixed(value, decimals) or "n/a" for value in frame["statistic"]]),
            ("df", list(map(str, frame["df"]))),
            ("p", list(map(numbers.p_value, frame["p_value"]))),
        ]
        if is_f and (own := joint_test_words(model)):
            columns.insert(2, ("residual df", list(map(numbers.degrees, frame["df_resid"]))))
            degrees = list(own if (frame["statistic"].isna() & (frame["df"] > 0)).any() else own[:1])
        return Sheet(title, *from_columns(keys + columns), len(keys), (), cautions(model, words), (*notes, *degrees))

    return Table(frame, layout)


def _test_name(model: Model, test: str) -> str:
    return ("penalised " if model.is_firth and test != "wald" else "") + TESTS[test]


def wald_test(model: Model, hypothesis: Any, labels: Any, digits: int | None) -> Table:
    return table_of_tests(
        model, wald.wald_test(model, hypothesis), "Wald test", [f"{model.covariance.description}."], labels, digits
    )


def _robustness_notes(model: Model, test: str) -> list[str]:
    ignores_errors = model.covariance.is_robust and test != "wald"
    return ["This does not use the robust errors; a Wald test does."] if ignores_errors else []


def anova(model: Model, test: str | None, labels: Any, digits: int | None) -> Table:
    test = default_test(model) if test is None else test
    frame, title = type_two(model, test), f"Type II {_test_name(model, test)} tests"
    return table_of_tests(model, frame, title, _robustness_notes(model, test), labels, digits)


def nested_test(small: Model, big: Model, test: str, labels: Any, digits: int | None) -> Table:
    frame, edges = nesting.nested_test(small, big, test)
    name, notes = _test_name(big, test), _robustness_notes(big, test)
    if edges:
        df = frame["df"].item()
        edge = "The Poisson model is the edge at which θ is infinite"
        edge = edge if nesting.is_on_boundary(small, big) else "A variance of 0 is the edge of its range"
        notes.append(f"{edge}, so p is from an equal mixture of chi2 on {df - 1} and {df} degrees of freedom.")
        notes += ["With several parameters at an edge, that p is an upper bound."] if edges > 1 else []
    return table_of_tests(big, frame, f"{capitalised(name)} test of the added terms", notes, labels, digits)


def proportional_odds_test(model: Model, labels: Any, digits: int | None) -> Table:
    notes = ["A small p-value says that the term's effect differs between the cut points."]
    return table_of_tests(
        model, parallel_lines.proportional_odds_test(model), "Score tests of proportional odds", notes, labels, digits
    )

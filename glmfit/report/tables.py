"""The tables of a fitted model: their titles, columns and notes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from glmfit.inference import effects, hypotheses, nesting, prediction
from glmfit.inference.coefficients import choose_method, coefficient_frame
from glmfit.inference.estimates import STATISTICS
from glmfit.inference.model import Model
from glmfit.inference.ratios import ratios
from glmfit.report import numbers
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table


def intervals(frame: pd.DataFrame, write: Callable[[float], str]) -> list[str]:
    return [
        f"{write(low)} to {write(high)}" if write(low) else ""
        for low, high in zip(frame["conf_low"], frame["conf_high"])
    ]


def method_notes(model: Model, intervals: str) -> tuple[str, ...]:
    firth = "Firth's penalised likelihood. " if model.method == "firth" else ""
    return (f"{firth}{model.errors.description}. {intervals}.",)


def _estimates(
    frame: pd.DataFrame, title: str, name: str, level: float, notes: Sequence[str], terms: Sequence[str] | None = None
) -> Sheet:
    keys = [column for column in frame if column not in STATISTICS]
    write = numbers.ratio if name.endswith("ratio") else numbers.number
    columns = {"" if k == "term" else k: terms if k == "term" and terms else list(map(str, frame[k])) for k in keys}
    columns[name] = list(map(write, frame["estimate"]))
    if write is numbers.number:
        columns["SE"] = list(map(write, frame["std_error"]))
    columns[f"{100 * level:g}% CI"] = intervals(frame, write)
    if frame["p_value"].notna().any():
        columns["p"] = list(map(numbers.p_value, frame["p_value"]))
    return Sheet(title, list(columns), [list(row) for row in zip(*columns.values())], len(keys), notes=tuple(notes))


def coefficients(model: Model, level: float, ci: str | None) -> Table:
    method = choose_method(model, ci)
    frame = coefficient_frame(model, range(len(model.params)), level, method)
    notes = method_notes(model, method.description)
    return Table(
        frame, partial(_estimates, frame, "Coefficients", "coef", level, notes, model.naming.labels(model.spec))
    )


def ratio_table(model: Model, variable: Any, per: Any, level: float, ci: str | None) -> Table:
    if model.ratio is None:
        raise ValueError(
            f"The coefficients of this model ({model.title}) are not logarithms of ratios. "
            "Call marginal_effects(), risk_ratios() or coefficients()."
        )
    method = choose_method(model, ci)
    found, labels = ratios(model, variable, per, level, method), model.naming.labels(model.spec)
    terms = [labels[j] + (f" (per {units:g})" if units != 1 else "") for j, units in zip(found.chosen, found.units)]
    notes = (*found.conditions, *method_notes(model, method.description))
    return Table(
        found.frame, partial(_estimates, found.frame, f"{model.ratio.capitalize()}s", model.ratio, level, notes, terms)
    )


def _where(at: Any) -> str:
    return "At the means of numbers and the most common level of the rest" if at == "mean" else "Averaged over the rows"


def marginal_effects(model: Model, variables: Any, at: Any, by: Any, new: Any, level: float) -> Table:
    frame = effects.marginal_effects(model, variables, at, by, new).frame(level)
    notes = (f"{_where(at)}.", *method_notes(model, "Delta-method intervals"))
    return Table(frame, partial(_estimates, frame, "Marginal effects", "effect", level, notes))


def predictions(model: Model, new: Any, at: Any, by: Any, level: float) -> Table:
    notes = method_notes(model, f"Delta-method intervals on the {model.predictor.interval_link.name} scale")
    if at is None and by is None:
        frame = prediction.row_predictions(model, new, level)
    else:
        frame, notes = effects.average_predictions(model, new, at, by, level), (f"{_where(at)}.", *notes)
    return Table(frame, partial(_estimates, frame, "Predictions", "prediction", level, notes))


def tests(frame: pd.DataFrame, title: str, notes: Sequence[str] = ()) -> Table:
    def layout() -> Sheet:
        rows = [
            [str(term), numbers.number(statistic, 4), str(df), numbers.p_value(p)]
            for term, statistic, df, p in zip(frame["term"], frame["statistic"], frame["df"], frame["p_value"])
        ]
        degrees = [f"F tests on {df:,g} residual degrees of freedom." for df in frame.get("df_resid", [])[:1]]
        return Sheet(title, ["", "F" if degrees else "chi2", "df", "p"], rows, notes=(*notes, *degrees))

    return Table(frame, layout)


def _test_name(model: Model, test: str) -> str:
    return ("penalised " if model.method == "firth" and test != "wald" else "") + hypotheses.TESTS[test]


def wald_test(model: Model, hypothesis: Any) -> Table:
    return tests(hypotheses.wald_test(model, hypothesis), "Wald test", [f"{model.errors.description}."])


def anova(model: Model, test: str | None) -> Table:
    test = hypotheses.default_test(model) if test is None else test
    return tests(hypotheses.anova(model, test), f"Type II {_test_name(model, test)} tests")


def nested_test(small: Model, big: Model, test: str) -> Table:
    name = _test_name(big, test)
    return tests(nesting.nested_test(small, big, test), f"{name[0].upper()}{name[1:]} test of the added terms")

"""The tables of a fitted model: their titles, columns and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from glmfit.errors import counted, listing
from glmfit.estimands import effects, prediction
from glmfit.estimands.coefficients import choose_method, coefficient_frame
from glmfit.estimands.estimates import STATISTICS
from glmfit.hypotheses import anova as hypotheses
from glmfit.hypotheses import nesting, parallel_lines
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import coefficient_labels
from glmfit.report.labels import DisplayNames
from glmfit.report.plots.curves import curves
from glmfit.report.sheet import Chart, Sheet, from_columns
from glmfit.report.table import Table

# A longer table of predictions shows only its ends on the screen.
_MOST_SHOWN, _END = 60, 5
NO_INTERVALS = "There are no standard errors, intervals or tests."


def method_notes(model: Model, intervals: str, named: bool = False) -> tuple[str, ...]:
    """The footnote on the method. `named` begins it with the kind of model."""
    firth = "Firth's penalised likelihood" * (model.method == "firth")
    fitted = ", ".join(filter(None, [model.title * named, firth]))
    if model.no_inference:
        return (f"{fitted}. " * bool(fitted) + NO_INTERVALS,)
    usual = model.errors.kind == "fisher" and (named or intervals.startswith("Profile"))
    return (" ".join(f"{part}." for part in (fitted, "" if usual else model.errors.description, intervals) if part),)


def limit_notes(model: Model) -> list[str]:
    note = "These are limits as the infinite estimates grow. The errors take the separated rows' means as known."
    return [note] if model.is_limit else []


def rows_left_out(model: Model) -> list[str]:
    sample, lines = model.sample, []
    if sample.dropped:
        by_column = listing([f"{name.rstrip('=')} {count:,}" for name, count in sample.missing.items()], 10, False)
        lines.append(f"Dropped for missing values: {sample.dropped:,} of {counted(sample.given, 'row')} ({by_column})")
    if weightless := sample.given - sample.dropped - sample.used:
        lines.append(f"Left out for weight 0: {counted(weightless, 'row')}")
    roles = [
        f"{role} = {name.rstrip('=')}" for role, name in model.spec.roles.items() if not role.startswith("cluster")
    ]
    return [*lines, f"With {', '.join(roles)}"] if roles else lines


def predicted_name(model: Model) -> str:
    """What a prediction is, for an axis."""
    outcome = model.spec.outcome
    if model.family is not None and model.family.mean_range != (0, 1):
        return f"Predicted mean of {outcome.name}"
    return f"Probability of {outcome.name}" + (f" = {outcome.classes[1]}" if outcome.kind == "event" else "")


def estimates(
    frame: pd.DataFrame,
    title: str,
    name: str,
    level: float,
    notes: Sequence[str],
    terms: Sequence[str] | None = None,
    digits: int | None = None,
    cautions: Sequence[str] = (),
) -> Sheet:
    """A row for each of the frame's. `terms` replaces its term column."""
    keys = [column for column in frame if column not in STATISTICS]
    columns = [
        ("" if key == "term" else key, list(terms if key == "term" and terms else map(_key, frame[key])))
        for key in keys
    ]
    points = list(map(tuple, frame[["estimate", "conf_low", "conf_high"]].to_numpy().tolist()))
    written = [numbers.with_limits(value, low, high, False, digits) for value, low, high in points]
    columns.append((name, [value for value, _ in written]))
    columns.append(("SE", [numbers.estimate(error, digits) for error in frame["std_error"]]))
    columns.append((numbers.interval_name(level), [interval for _, interval in written]))
    has_tests = bool(frame["p_value"].notna().any())
    if has_tests:
        columns.append(("p", list(map(numbers.p_value, frame["p_value"]))))
    axis = f"{name[0].upper()}{name[1:]} ({numbers.interval_name(level)})"
    chart = Chart(axis, {"": dict(enumerate(points))}, null=0 if has_tests else None, decimals=digits)
    return Sheet(title, *from_columns(columns), len(keys), (), tuple(cautions), tuple(notes), chart=chart)


def _key(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def coefficients(model: Model, level: float, ci: str | None, labels: Any, digits: int | None) -> Table:
    numbers.check_digits(digits)
    method = choose_method(model, ci)
    frame = coefficient_frame(model, range(len(model.params)), level, method)
    notes = method_notes(model, method.description)
    terms = coefficient_labels(model, DisplayNames.read(labels, [model.spec]))
    return Table(frame, lambda: estimates(frame, "Coefficients", "coef", level, notes, terms, digits, cautions(model)))


def _where(at: Any) -> str:
    return "At the means of numbers and the most common level of the rest" if at == "mean" else "Averaged over the rows"


def marginal_effects(
    model: Model,
    variables: Any,
    at: Any,
    by: Any,
    new: Any,
    level: float,
    labels: Any = None,
    digits: int | None = None,
) -> Table:
    numbers.check_digits(digits)
    words = DisplayNames.read(labels, [model.spec])
    found, remarks = effects.marginal_effects(model, variables, at, by, new, variables is not None)
    frame = found.frame(level)
    notes = (*remarks, f"{_where(at)}.", *limit_notes(model), *method_notes(model, "Delta-method intervals"))
    subject = predicted_name(model)
    title = f"Marginal effects on the {subject[0].lower()}{subject[1:]}"
    terms = list(map(words.variable, frame["term"]))
    warned = cautions(model, new is not None)
    return Table(frame, partial(estimates, frame, title, "effect", level, notes, terms, digits, warned))


def predictions(model: Model, new: Any, at: Any, by: Any, level: float) -> Table:
    intervals = f"Delta-method intervals on the {model.predictor.interval_link.name} scale"
    notes = (*limit_notes(model), *method_notes(model, intervals))
    title, draw, warned = predicted_name(model), None, cautions(model, new is not None)
    if at is None and by is None:
        frame = prediction.row_predictions(model, new, level)
    else:
        frame, notes = effects.average_predictions(model, new, at, by, level), (f"{_where(at)}.", *notes)
        varied = [name for name in at if name in frame and frame[name].nunique() > 1] if isinstance(at, Mapping) else []
        groups = [] if by is None else [by] if isinstance(by, str) else list(by)
        notes = (*effects.no_interaction(model, varied, groups), *notes)
        if keys := [column for column in frame if column not in (*STATISTICS, "outcome")]:
            x = max(keys, key=lambda key: frame[key].nunique())
            groups = [key for key in frame if key not in (*STATISTICS, x) and frame[key].nunique() > 1]
            draw = partial(curves, frame, x, groups, title, warned)
    layout = partial(estimates, title=title, name="prediction", level=level, notes=notes, cautions=warned)
    preview = partial(_ends, frame, layout) if len(frame) > _MOST_SHOWN else None
    return Table(frame, partial(layout, frame), preview=preview, draw=draw)


def _ends(frame: pd.DataFrame, layout: Any) -> Sheet:
    sheet = layout(pd.concat([frame[:_END], frame[-_END:]]))
    rows = [*sheet.rows[:_END], ["..."] + [""] * (len(sheet.header) - 1), *sheet.rows[_END:]]
    return replace(sheet, rows=rows, notes=(f"{len(frame):,} rows; to_frame() has them all.", *sheet.notes))


def tests(model: Model, frame: pd.DataFrame, title: str, notes: Sequence[str] = ()) -> Table:
    def layout() -> Sheet:
        degrees = [f"F tests on {df:,g} residual degrees of freedom." for df in frame.get("df_resid", [])[:1]]
        keys = [
            ("" if key == "term" else key, list(map(str, frame[key]))) for key in ("outcome", "term") if key in frame
        ]
        columns = [
            ("F" if degrees else "chi2", [numbers.estimate(value) or "n/a" for value in frame["statistic"]]),
            ("df", list(map(str, frame["df"]))),
            ("p", list(map(numbers.p_value, frame["p_value"]))),
        ]
        return Sheet(title, *from_columns(keys + columns), len(keys), (), cautions(model), (*notes, *degrees))

    return Table(frame, layout)


def _test_name(model: Model, test: str) -> str:
    return ("penalised " if model.method == "firth" and test != "wald" else "") + hypotheses.TESTS[test]


def wald_test(model: Model, hypothesis: Any) -> Table:
    return tests(model, hypotheses.wald_test(model, hypothesis), "Wald test", [f"{model.errors.description}."])


def _unrobust(model: Model, test: str) -> list[str]:
    return ["This does not use the robust errors; a Wald test does."] * (model.errors.is_robust and test != "wald")


def anova(model: Model, test: str | None) -> Table:
    test = hypotheses.default_test(model) if test is None else test
    return tests(
        model, hypotheses.anova(model, test), f"Type II {_test_name(model, test)} tests", _unrobust(model, test)
    )


def nested_test(small: Model, big: Model, test: str) -> Table:
    name, frame, notes = _test_name(big, test), nesting.nested_test(small, big, test), _unrobust(big, test)
    if nesting.is_on_boundary(small, big):
        df = frame["df"].item()
        notes.append(
            f"The Poisson model is the edge at which θ is infinite, so p is from an equal mixture of chi2 on {df - 1} "
            f"and {df} degrees of freedom."
        )
    return tests(big, frame, f"{name[0].upper()}{name[1:]} test of the added terms", notes)


def proportional_odds_test(model: Model) -> Table:
    notes = ["A small p-value says that the term's effect differs between the cut points."]
    return tests(model, parallel_lines.proportional_odds_test(model), "Score tests of proportional odds", notes)

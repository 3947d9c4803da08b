"""The tables of a fitted model: their titles, columns and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from glmfit.errors import choose
from glmfit.estimands import effects
from glmfit.estimands import variables as describe
from glmfit.estimands.coefficients import coefficient_estimates
from glmfit.estimands.estimates import Estimates, key_columns
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.row_predictions import row_predictions
from glmfit.formula.frames import as_frame
from glmfit.formula.new_data import UNSEEN
from glmfit.hypotheses import nesting, parallel_lines, wald
from glmfit.hypotheses.anova import anova as type_two
from glmfit.hypotheses.anova import default_test
from glmfit.hypotheses.distributions import TESTS
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import coefficient_labels, in_words
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import (
    FMI_NOTE,
    average_notes,
    conditions_of_fit,
    delta_words,
    incomplete_notes,
    inestimable_notes,
    interval_words,
    joint_test_words,
    limit_notes,
    method_notes,
    model_name,
    no_interaction,
    predicted_name,
    unmodelled_groups,
)
from glmfit.report.plots.curves import curves
from glmfit.report.rounding import Rounding
from glmfit.report.sheet import Chart, EffectsOf, Sheet, from_columns
from glmfit.report.table import Table

# A longer table of predictions shows only its ends on the screen.
_MOST_SHOWN, _END = 60, 5


def estimate_sheet(
    frame: pd.DataFrame,
    title: str,
    name: str,
    level: float,
    notes: Sequence[str],
    terms: Sequence[str] | None = None,
    digits: int | None = None,
    cautions: Sequence[str] = (),
    words: DisplayNames | None = None,
) -> Sheet:
    """A row for each of the frame's. `terms` replaces its term column, and `words` names the other keys."""
    keys, names = key_columns(frame), words or DisplayNames()
    columns = [("" if key == "term" else names.variable(key), _keys(frame, key, terms, names)) for key in keys]
    points = list(map(tuple, frame[["estimate", "conf_low", "conf_high"]].to_numpy().tolist()))
    rounding = Rounding.of(points, False, digits)
    written = list(map(rounding.with_limits, points))
    columns.append((name, [value for value, _ in written]))
    columns.append(("SE", list(map(rounding.write, frame["std_error"], points))))
    columns.append((numbers.interval_name(level), [interval for _, interval in written]))
    has_tests = bool(frame["p_value"].notna().any())
    if has_tests:
        columns.append(("p", list(map(numbers.p_value, frame["p_value"]))))
    if "fmi" in frame:
        columns.append(("FMI", [numbers.fixed(share, 2) for share in frame["fmi"]]))
        notes = (FMI_NOTE, *notes)
    axis = f"{name[0].upper()}{name[1:]} ({numbers.interval_name(level)})"
    chart = Chart(axis, {"": dict(enumerate(points))}, null=0 if has_tests else None, decimals=digits)
    return Sheet(title, *from_columns(columns), len(keys), (), tuple(cautions), tuple(notes), chart=chart)


def _keys(frame: pd.DataFrame, key: str, terms: Sequence[str] | None, words: DisplayNames) -> list[str]:
    if key == "term" and terms:
        return list(terms)
    if key == "contrast" and "term" in frame:
        return [words.contrast(term, str(text)) for term, text in zip(frame["term"], frame[key])]
    return [words.level(key, value) for value in frame[key]]


def coefficients(model: Model, level: float, ci: str | None, labels: Any, digits: int | None) -> Table:
    numbers.check_digits(digits)
    method = choose_method(model, ci)
    found = coefficient_estimates(model, level, method)
    frame = found.frame
    notes = method_notes(model, interval_words(model, method))
    words = DisplayNames.read(labels, [model.spec])

    def layout() -> Sheet:
        terms, warned = coefficient_labels(model, words), cautions(model, words=words)
        return estimate_sheet(
            frame, "Coefficients", "coef", level, notes, terms, digits, warned, words.by_class(model.spec)
        )

    return Table(found, layout)


def _where(at: Any) -> str:
    return "At the means of numbers and the most common level of the rest" if at == "mean" else "Averaged over the rows"


def effects_with_notes(
    model: Model, variables: Any, at: Any, by: Any, new: Any, level: float, is_named: bool
) -> tuple[Estimates, list[str]]:
    found, causes = effects.marginal_effects(model, variables, at, by, new, level, is_named)
    varied = [name for name in at if len(describe.grid({name: at[name]})) > 1] if isinstance(at, Mapping) else []
    apart = no_interaction(model, describe.listed(variables) or model.spec.variables, [*describe.listed(by), *varied])
    return found, [*incomplete_notes(model, found), *inestimable_notes(causes), *apart]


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
    found, remarks = effects_with_notes(model, variables, at, by, new, level, variables is not None)
    frame = found.frame
    notes = (*remarks, f"{_where(at)}.", *average_notes(model, new, at), *method_notes(model, delta_words(found)))
    subject = predicted_name(model, words)
    title = f"Marginal effects on the {subject[0].lower()}{subject[1:]}"
    terms, outcome = list(map(words.term, frame["term"])), model.spec.outcome
    warned, event = cautions(model, new is not None, words), outcome.classes[1] if outcome.kind == "event" else None
    held = model.spec.variables, () if model.spec.absorbed is None else model.spec.absorbed.names
    factors, conditions = (
        [factor.label for factor in model.spec.factors if factor.levels],
        conditions_of_fit(model, words),
    )
    source = EffectsOf(
        model_name(model), outcome.name, event, model.sample.nobs, words.given, *held, factors, conditions
    )

    def layout() -> Sheet:
        sheet = estimate_sheet(frame, title, "effect", level, notes, terms, digits, warned, words.by_class(model.spec))
        return replace(sheet, effects_of=source)

    return Table(found, layout)


def predictions(
    model: Model,
    new: Any,
    at: Any,
    by: Any,
    level: float,
    labels: Any = None,
    digits: int | None = None,
    unseen: str = "raise",
) -> Table:
    choose("unseen", unseen, UNSEEN)
    if unseen == "nan" and not (at is None and by is None):
        raise ValueError(
            "unseen='nan' is for single rows. For an average, leave out those that predict() shows as NaN."
        )
    numbers.check_digits(digits)
    words = DisplayNames.read(labels, [model.spec], describe.listed(by)).by_class(model.spec)
    intervals = f"Delta-method intervals on the {model.predictor.interval_link.name} scale"
    notes = (
        *(limit_notes(model) if at is None and by is None else average_notes(model, new, at)),
        *method_notes(model, intervals),
    )
    title, draw, warned = predicted_name(model, words), None, cautions(model, new is not None, words)
    is_by_row, groups = at is None and by is None, model.spec.group_columns
    has_groups = is_by_row and any(new is None or name in as_frame(new) for name in groups)
    if has_groups:
        known = "A known group's rows use its modes, and their errors count the modes' spread."
        notes = (f"{known} Any others are averaged over the groups.", *notes[1:])
    if is_by_row:
        found = row_predictions(model, new, level, unseen)
        frame = found.frame
    else:
        found, notes = effects.average_predictions(model, new, at, by, level), (f"{_where(at)}.", *notes)
        frame = found.frame
        varied = [name for name in at if name in frame and frame[name].nunique() > 1] if isinstance(at, Mapping) else []
        groups = describe.listed(by)
        incomplete = incomplete_notes(model, found)
        notes = (*incomplete, *unmodelled_groups(model, by), *no_interaction(model, varied, groups), *notes)
        if keys := [column for column in key_columns(frame) if column != "outcome"]:
            x = max(keys, key=lambda key: frame[key].nunique())
            groups = [key for key in key_columns(frame) if key != x and frame[key].nunique() > 1]
            draw = partial(curves, frame, x, groups, title, (*incomplete, *warned), words=words)
    layout = partial(
        estimate_sheet,
        title=title,
        name="prediction",
        level=level,
        notes=notes,
        digits=digits,
        cautions=warned,
        words=words,
    )
    preview = partial(_ends, frame, layout) if len(frame) > _MOST_SHOWN else None
    # The errors of known groups' rows are not found together, so such rows cannot be compared.
    return Table(frame if has_groups else found, partial(layout, frame), preview=preview, draw=draw)


def _ends(frame: pd.DataFrame, layout: Any) -> Sheet:
    sheet = layout(pd.concat([frame[:_END], frame[-_END:]]))
    rows = [*sheet.rows[:_END], ["..."] + [""] * (len(sheet.header) - 1), *sheet.rows[_END:]]
    return replace(sheet, rows=rows, notes=(f"{len(frame):,} rows; to_frame() has them all.", *sheet.notes))


def tests(
    model: Model,
    frame: pd.DataFrame,
    title: str,
    notes: Sequence[str] = (),
    labels: Any = None,
    digits: int | None = None,
) -> Table:
    numbers.check_digits(digits)
    words = DisplayNames.read(labels, [model.spec]).by_class(model.spec)

    def layout() -> Sheet:
        is_f = "df_resid" in frame
        degrees = [f"F tests on {df:,g} residual degrees of freedom." for df in frame.get("df_resid", [])[:1]]
        named = {term.name: words.crossing(model.spec, term.factors) for term in model.spec.terms}
        terms = [named.get(name) or in_words(words.variable(name), model, words) for name in frame.get("term", ())]
        keys = [
            ("" if key == "term" else key, _keys(frame, key, terms, words))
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
        return Sheet(
            title, *from_columns(keys + columns), len(keys), (), cautions(model, words=words), (*notes, *degrees)
        )

    return Table(frame, layout)


def _test_name(model: Model, test: str) -> str:
    return ("penalised " if model.is_firth and test != "wald" else "") + TESTS[test]


def wald_test(model: Model, hypothesis: Any, labels: Any = None, digits: int | None = None) -> Table:
    return tests(
        model, wald.wald_test(model, hypothesis), "Wald test", [f"{model.covariance.description}."], labels, digits
    )


def _unrobust(model: Model, test: str) -> list[str]:
    ignores_errors = model.covariance.is_robust and test != "wald"
    return ["This does not use the robust errors; a Wald test does."] if ignores_errors else []


def anova(model: Model, test: str | None, labels: Any = None, digits: int | None = None) -> Table:
    test = default_test(model) if test is None else test
    return tests(
        model, type_two(model, test), f"Type II {_test_name(model, test)} tests", _unrobust(model, test), labels, digits
    )


def nested_test(small: Model, big: Model, test: str, labels: Any = None, digits: int | None = None) -> Table:
    (frame, edges), name, notes = nesting.nested_test(small, big, test), _test_name(big, test), _unrobust(big, test)
    if edges:
        df = frame["df"].item()
        edge = "The Poisson model is the edge at which θ is infinite"
        edge = edge if nesting.is_on_boundary(small, big) else "A variance of 0 is the edge of its range"
        notes.append(f"{edge}, so p is from an equal mixture of chi2 on {df - 1} and {df} degrees of freedom.")
        notes += ["With several parameters at an edge, that p is an upper bound."] if edges > 1 else []
    return tests(big, frame, f"{name[0].upper()}{name[1:]} test of the added terms", notes, labels, digits)


def proportional_odds_test(model: Model, labels: Any = None, digits: int | None = None) -> Table:
    notes = ["A small p-value says that the term's effect differs between the cut points."]
    return tests(
        model, parallel_lines.proportional_odds_test(model), "Score tests of proportional odds", notes, labels, digits
    )

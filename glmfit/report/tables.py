"""The tables of coefficients, marginal effects and predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from glmfit.errors import choose
from glmfit.estimands import effects
from glmfit.estimands.coefficients import coefficient_estimates
from glmfit.estimands.estimates import Estimates, key_columns
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.row_predictions import row_predictions
from glmfit.estimands.variables import grid, listed
from glmfit.formula.frames import as_frame
from glmfit.formula.new_data import UNSEEN
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import coefficient_labels
from glmfit.report.labels import DisplayNames, capitalised
from glmfit.report.notes import (
    FMI_NOTE,
    average_notes,
    conditions_of_fit,
    delta_words,
    incomplete_notes,
    inestimable_notes,
    interval_words,
    method_notes,
    model_name,
    no_interaction,
    predicted_name,
    row_notes,
    unmodelled_groups,
)
from glmfit.report.plots.curves import curves
from glmfit.report.rounding import Rounding, points_of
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
    columns = [("" if key == "term" else names.variable(key), key_cells(frame, key, terms, names)) for key in keys]
    points = points_of(frame)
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
    axis = f"{capitalised(name)} ({numbers.interval_name(level)})"
    chart = Chart(axis, {"": dict(enumerate(points))}, null=0 if has_tests else None, decimals=digits)
    return Sheet(title, *from_columns(columns), len(keys), (), tuple(cautions), tuple(notes), chart=chart)


def key_cells(frame: pd.DataFrame, key: str, terms: Sequence[str] | None, words: DisplayNames) -> list[str]:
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
        terms, warned = coefficient_labels(model, words), cautions(model, words)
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
    varied = [name for name in at if len(grid({name: at[name]})) > 1] if isinstance(at, Mapping) else []
    apart = no_interaction(model, listed(variables) or model.spec.variables, [*listed(by), *varied])
    return found, [*incomplete_notes(model, found), *inestimable_notes(causes), *apart]


def marginal_effects(
    model: Model,
    variables: Any,
    at: Any,
    by: Any,
    new: Any,
    level: float,
    labels: Any,
    digits: int | None,
) -> Table:
    numbers.check_digits(digits)
    words = DisplayNames.read(labels, [model.spec])
    found, remarks = effects_with_notes(model, variables, at, by, new, level, variables is not None)
    frame = found.frame
    notes = (*remarks, f"{_where(at)}.", *average_notes(model, new, at), *method_notes(model, delta_words(found)))
    subject = predicted_name(model, words)
    title = f"Marginal effects on the {subject[0].lower()}{subject[1:]}"
    terms, warned = list(map(words.term, frame["term"])), cautions(model, words, new is not None)
    source = _effects_of(model, words)

    def layout() -> Sheet:
        sheet = estimate_sheet(frame, title, "effect", level, notes, terms, digits, warned, words.by_class(model.spec))
        return replace(sheet, effects_of=source)

    return Table(found, layout)


def _effects_of(model: Model, words: DisplayNames) -> EffectsOf:
    spec = model.spec
    return EffectsOf(
        model=model_name(model),
        outcome=spec.outcome.name,
        event=spec.outcome.classes[1] if spec.outcome.kind == "event" else None,
        nobs=model.sample.nobs,
        labels=words.given,
        variables=spec.variables,
        absorbed=() if spec.absorbed is None else spec.absorbed.names,
        factors=[factor.label for factor in spec.factors if factor.levels],
        conditions=conditions_of_fit(model, words),
    )


def predictions(
    model: Model,
    new: Any,
    at: Any,
    by: Any,
    level: float,
    labels: Any,
    digits: int | None,
    unseen: str,
) -> Table:
    choose("unseen", unseen, UNSEEN)
    is_by_row = at is None and by is None
    if unseen == "nan" and not is_by_row:
        raise ValueError(
            "unseen='nan' is for single rows. For an average, leave out those that predict() shows as NaN."
        )
    numbers.check_digits(digits)
    words = DisplayNames.read(labels, [model.spec], listed(by)).by_class(model.spec)
    intervals = f"Delta-method intervals on the {model.predictor.interval_link.name} scale"
    title, draw, warned = predicted_name(model, words), None, cautions(model, words, new is not None)
    has_groups = is_by_row and any(new is None or name in as_frame(new) for name in model.spec.group_columns)
    own = row_notes(model, has_groups) if is_by_row else average_notes(model, new, at)
    notes = (*own, *method_notes(model, intervals))
    if is_by_row:
        found = row_predictions(model, new, level, unseen)
        frame = found.frame
    else:
        found, notes = effects.average_predictions(model, new, at, by, level), (f"{_where(at)}.", *notes)
        frame = found.frame
        varied = [name for name in at if name in frame and frame[name].nunique() > 1] if isinstance(at, Mapping) else []
        incomplete = incomplete_notes(model, found)
        notes = (*incomplete, *unmodelled_groups(model, by), *no_interaction(model, varied, by), *notes)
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

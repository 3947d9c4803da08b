"""The tables and plots of an elastic net. None has a standard error, an interval or a p-value."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.errors import ConvergenceWarning, DataWarning, counted, listing, warn
from glmfit.estimands.coefficients import coefficient_estimates
from glmfit.estimands.estimates import Estimates
from glmfit.estimands.increments import Increments, strata_of
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.ratios import ratios
from glmfit.estimands.variables import names_of
from glmfit.fitting.elastic_net import FittedPath
from glmfit.hypotheses.distributions import DEFAULT_LEVEL, critical_value
from glmfit.inference import penalised as path
from glmfit.inference.model import Model
from glmfit.inference.statistics import statistic
from glmfit.models.elastic_net.result import CrossValidation
from glmfit.report import numbers
from glmfit.report.coefficient_labels import basis_columns, coefficient_labels
from glmfit.report.fit_cautions import Caution
from glmfit.report.grouped import GroupedLines
from glmfit.report.labels import DisplayNames
from glmfit.report.plots.path import RULE_NAMES, plot_cv
from glmfit.report.ratio_lines import ratio_lines
from glmfit.report.ratio_tables import require_ratio, with_model_notes
from glmfit.report.rounding import Rounding, around
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table
from glmfit.report.tables import effects_with_notes, estimate_sheet

_SHRUNK = "Penalised estimates are shrunk towards no effect, and have no standard errors or p-values."
# Past this many coefficients or variables, tables leave out those with no effect.
_MOST_ROWS = 60
# A last step that gains this share of a standard error shows that the curve has not levelled off.
_STILL_FALLING = 0.01


def _without_inference(sheet: Sheet, columns: dict[int, str], axis: str, model: Model, words: DisplayNames) -> Sheet:
    """The sheet with just its labels and these columns, under these names."""
    assert sheet.chart is not None
    sheet = replace(
        sheet,
        header=[*sheet.header[: sheet.labels], *columns.values()],
        rows=[[*row[: sheet.labels], *(row[j] for j in columns)] for row in sheet.rows],
        spanners=(),
        chart=replace(sheet.chart, axis=axis, null=float(sheet.chart.is_ratio)),
    )
    net = path.net_of(model)
    chosen = f" ({RULE_NAMES[net.rule]})" if net.rule else ""
    penalty = f"Penalty: alpha = {numbers.number(net.alphas[net.place])}{chosen}, lasso share {net.l1_ratio:g}"
    lead = [penalty if net.standardises else f"{penalty}, in the columns' own units"]
    if free := [words.term(model.spec.term_label(term)) for term in path.unpenalised_terms(model)]:
        lead.append(f"Unpenalised: {listing(free, 12, quote=False)}")
    sheet = with_model_notes(sheet, model, _SHRUNK, words=words)
    return replace(sheet, lead=(*sheet.lead, *lead))


def _sheet(
    model: Model,
    frame: pd.DataFrame,
    title: str,
    name: str,
    notes: list[str],
    terms: list[str],
    words: DisplayNames,
    digits: int | None,
) -> Sheet:
    sheet = estimate_sheet(frame, title, name, DEFAULT_LEVEL, notes, terms, digits, words=words.by_class(model.spec))
    return _without_inference(sheet, {sheet.labels: name}, name.capitalize(), model, words)


def _check_options(model: Model, level: float, ci: str | None, digits: int | None) -> None:
    numbers.check_digits(digits)
    critical_value(level)
    if level != DEFAULT_LEVEL or ci is not None:
        model.require_inference("An interval")


def _coefficients(model: Model) -> Estimates:
    return coefficient_estimates(model, DEFAULT_LEVEL, choose_method(model, None))


def coefficients(model: Model, level: float, ci: str | None, labels: Any, digits: int | None) -> Table:
    _check_options(model, level, ci, digits)
    words = DisplayNames.read(labels, [model.spec])
    found, terms = _coefficients(model), coefficient_labels(model, words)
    return Table(found, lambda: _sheet(model, found.frame, "Coefficients", "coef", [], terms, words, digits))


def _asked(model: Model, variables: Any) -> tuple[Any, list[str]]:
    """The variables for a table, and a note if a wide model's are cut down to those selected."""
    if variables is not None or len(model.spec.variables) <= _MOST_ROWS:
        return variables, []
    selected = path.selected_variables(model)
    left = len(model.spec.variables) - len(selected)
    return (selected, [f"Not shown: {counted(left, 'variable')} with no effect."]) if selected and left else (None, [])


def ratio_table(
    model: Model,
    variable: Any,
    per: Any,
    by: Any,
    level: float,
    ci: str | None,
    between: Any,
    labels: Any,
    digits: int | None,
) -> Table:
    _check_options(model, level, ci, digits)
    name, spec, classes = require_ratio(model), model.spec, model.predictor.outcomes
    variable, notes = _asked(model, variable)
    names, words = names_of(spec, variable, "variable", spec.variables), DisplayNames.read(labels, [spec])
    compared, increments = path.against_first_class(model), Increments.read(model, names, per, between)
    estimated = ratios(compared, names, increments, strata_of(model, by), level, choose_method(compared, None))
    found = ratio_lines(compared, estimated, increments, words)

    def layout() -> Sheet:
        grouped = GroupedLines(words)
        grouped.add("", compared, found, None)
        sheet = grouped.sheet(f"{name.capitalize()}s", name, level, digits)
        base = "" if classes is None else words.level(spec.outcome.name, classes[0])
        columns = {first: f"{outcome} vs {base}" for outcome, first, _ in sheet.spanners} or {1: name}
        sheet = replace(sheet, notes=(*sheet.notes, *notes))
        return _without_inference(sheet, columns, name.capitalize(), model, words)

    return Table(found.estimates, layout)


def marginal_effects(
    model: Model, variables: Any, at: Any, by: Any, new: Any, level: float, labels: Any, digits: int | None
) -> Table:
    _check_options(model, level, None, digits)
    (shown, notes), words = _asked(model, variables), DisplayNames.read(labels, [model.spec])
    found, remarks = effects_with_notes(model, shown, at, by, new, level, variables is not None)
    notes = [*remarks, "At one typical row." if isinstance(at, str) else "Averaged over the rows.", *notes]
    terms = list(map(words.term, found.keys["term"]))
    return Table(found, lambda: _sheet(model, found.frame, "Marginal effects", "effect", notes, terms, words, digits))


def path_cautions(fitted: FittedPath, max_iter: int) -> list[str]:
    """Each is raised as a warning too."""
    found: list[Caution] = []
    if fitted.constants:
        names = listing(fitted.constants, quote=False)
        found.append((f"Constant, so held at 0: {names}. Remove those terms, or merge levels.", DataWarning))
    if fitted.unscored:
        message = (
            f"The cross-validated deviance leaves out {counted(fitted.unscored, 'row')} that the other folds cannot "
            "predict at any penalty: they lack the class, or give an unpenalised term no finite estimate. Merge rare "
            "classes or levels."
        )
        found.append((message, DataWarning))
    if fitted.failed:
        message = (
            f"The fit did not converge in {counted(max_iter, 'iteration')} at some penalties, of which the largest is "
            f"{max(fitted.failed):.3g}, so the results there are not final. Raise max_iter=, or use a larger alpha."
        )
        found.append((message, ConvergenceWarning))
    for caution in found:
        warn(*caution)
    return [message for message, _ in found]


def with_place_caution(model: Model) -> Model:
    """The model with its path's cautions, and one more if a rule chose the path's end."""
    net = path.net_of(model)
    found, validation, last = list(net.cautions), net.validation, len(net.alphas) - 1
    is_at_end = net.rule is not None and net.place == last > 0
    if is_at_end and validation and -np.diff(validation.means)[-1] >= _STILL_FALLING * validation.errors[last]:
        found.append(
            f"The cross-validated deviance is still falling at the last of {counted(last + 1, 'penalty value')}, so a "
            "smaller one may predict better. Pass alpha= a list that goes lower."
        )
    return replace(model, wording=replace(model.wording, cautions=tuple(found)))


def validation_table(model: Model, digits: int | None) -> Table:
    numbers.check_digits(digits)
    frame = path.curve_frame(model, "cross_validation()")
    validation = path.net_of(model).validation_for("cross_validation()")
    rules = [" and ".join(rule for rule, at in validation.choices.items() if at == i) for i in frame.index]

    def layout() -> Sheet:
        rounding = Rounding.of(map(around, frame["cv_deviance"], frame["std_error"]), False, digits)
        rows = [
            [
                rule,
                numbers.number(alpha),
                f"{size:,}",
                f"{share:.1%}",
                *(rounding.write(x, around(mean, error)) for x in (mean, error)),
            ]
            for rule, (alpha, size, share, mean, error) in zip(rules, frame.itertuples(index=False))
        ]
        header = ["rule", "alpha", "nonzero", "explained", "CV deviance", "SE"]
        note = "CV deviance is the mean for a held-out row. Explained is the share of the null deviance, on all rows."
        return Sheet(f"Cross-validation: {_folds(validation)}", header, rows, notes=(note,))

    return Table(frame.assign(rule=rules), layout, draw=partial(plot_cv, model))


def _folds(validation: CrossValidation) -> str:
    seed = validation.seed
    return f"{validation.folds:,} folds" + (" as given" if seed is None else f", seed {seed}")


def summary(model: Model, level: float, ci: str | None, labels: Any, digits: int | None) -> Table:
    _check_options(model, level, ci, digits)
    found, words = _coefficients(model), DisplayNames.read(labels, [model.spec])

    def layout() -> Sheet:
        names, shown = coefficient_labels(model, words), _shown(model)
        title, terms = f"{model.wording.title}: {model.spec.formula}", [names[j] for j in shown]
        sheet = _sheet(model, found.frame.iloc[shown], title, "coef", _notes(model, shown), terms, words, digits)
        if model.wording.ratio and model.coefficients.index.outcomes is None:
            columns = model.coefficients.index.columns
            has_ratio = (columns >= model.spec.has_intercept) & ~np.isin(columns, basis_columns(model.spec))
            with np.errstate(over="ignore"):
                values = np.where(has_ratio, np.exp(model.coefficients.params), np.nan)[shown]
            points = [around(value, np.nan) for value in values]
            rounding = Rounding.of(points, True, digits)
            rows = [[*row, rounding.write(point[0], point)] for row, point in zip(sheet.rows, points)]
            sheet = replace(sheet, header=[*sheet.header, model.wording.ratio], rows=rows)
        net = path.net_of(model)
        size, width = path.sizes(model)[net.place], model.spec.width - model.spec.has_intercept - len(net.unpenalised)
        lead = (
            *sheet.lead,
            f"Selected: {size:,} of {counted(width, 'penalised column' if net.unpenalised else 'column')}",
        )
        return replace(sheet, lead=lead, formula=model.spec.formula)

    return Table(found, layout)


def _shown(model: Model) -> list[int]:
    if len(model.coefficients) <= _MOST_ROWS:
        return list(range(len(model.coefficients)))
    used, paths = path.effect_sizes(model)
    sizes = np.abs(paths[path.net_of(model).place])
    largest = np.argsort(-sizes, kind="stable")[: min(_MOST_ROWS, int(np.count_nonzero(sizes)))]
    return sorted({*np.flatnonzero(~path.penalised(model)).tolist(), *used[largest].tolist()})


def _notes(model: Model, shown: list[int]) -> list[str]:
    net, notes = path.net_of(model), []
    if len(hidden := np.delete(model.coefficients.params, shown)):
        zeros, small = int(np.sum(hidden == 0)), int(np.sum(hidden != 0))
        kinds = (zeros, "that are 0"), (small, "with the smallest effects")
        parts = [f"{count:,} {kind}" for count, kind in kinds if count]
        notes.append(f"Coefficients not shown: {' and '.join(parts)}. See params.")
    if model.coefficients.index.outcomes is not None:
        notes.append("Every class has its own coefficients. Call odds_ratios() to set them against the first class.")
    if (validation := net.validation) is not None:
        sizes = path.sizes(model)
        choices = [
            f"{RULE_NAMES[rule]} at alpha = {numbers.number(net.alphas[i])} (deviance "
            f"{numbers.number(validation.means[i], 4)}, SE {numbers.number(validation.errors[i], 2)}; "
            f"{counted(sizes[i], 'column')})"
            for rule, i in validation.choices.items()
        ]
        notes.append(f"Cross-validation ({_folds(validation)}): {'; '.join(choices)}.")
    deviance, null = statistic(model, "deviance"), statistic(model, "null_deviance")
    notes.append(f"Deviance {numbers.number(deviance, 5)}, null deviance {numbers.number(null, 5)}.")
    return notes

"""The tables and plots of an elastic net. None has a standard error, an interval or a p-value."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import counted
from glmfit.estimands import effects
from glmfit.estimands.coefficients import choose_method, coefficient_frame
from glmfit.estimands.increments import Increments, strata_of
from glmfit.estimands.ratios import ratios
from glmfit.estimands.variables import names_of
from glmfit.inference.model import CoefficientIndex, Model
from glmfit.models.elastic_net import result as path
from glmfit.report import numbers
from glmfit.report.coefficient_labels import coefficient_labels
from glmfit.report.labels import DisplayNames
from glmfit.report.plots.canvas import GUIDE, axes, colour, legend
from glmfit.report.ratio_tables import Grouped, about, require_ratio
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table
from glmfit.report.tables import estimates

_SHRUNK = "Penalised estimates are shrunk towards no effect, and have no standard errors or p-values."
_RULES = {"min": "least deviance", "1se": "one-standard-error rule"}
# Past this many coefficients or variables, tables leave out those with no effect.
_MOST_ROWS = 60
_MOST_NAMED = 7
# The shared tables ask for a level, though there is no interval to give it to.
_LEVEL = 0.95


def _only(sheet: Sheet, columns: dict[int, str], axis: str, model: Model) -> Sheet:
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
    chosen = f" ({_RULES[net['rule']]})" if net["rule"] else ""
    penalty = f"Penalty: alpha = {numbers.number(net['alphas'][net['place']])}{chosen}, l1_ratio = {net['l1_ratio']:g}"
    sheet = about(sheet, model, _SHRUNK)
    return replace(sheet, lead=(*sheet.lead, penalty))


def _sheet(
    model: Model, frame: pd.DataFrame, title: str, name: str, notes: list[str], terms: list[str] | None = None
) -> Sheet:
    sheet = estimates(frame, title, name, _LEVEL, notes, terms)
    return _only(sheet, {sheet.labels: name}, name.capitalize(), model)


def _coefficient_frame(model: Model) -> pd.DataFrame:
    return coefficient_frame(model, range(len(model.params)), _LEVEL, choose_method(model, None))


def coefficients(model: Model, labels: Any) -> Table:
    frame, words = _coefficient_frame(model), DisplayNames.read(labels, [model.spec])
    return Table(frame, lambda: _sheet(model, frame, "Coefficients", "coef", [], coefficient_labels(model, words)))


def _against_first_class(model: Model) -> Model:
    """Odds are always against some class, and these coefficients have none."""
    naming, width = model.naming, model.spec.width
    if naming.outcomes is None:
        return model
    params = (model.params.reshape(-1, width)[1:] - model.params[:width]).ravel()
    naming = CoefficientIndex(naming.names[width:], naming.columns[width:], naming.outcomes[width:])
    return replace(model, params=params, values=params, root=model.root[:, width:], naming=naming)


def _asked(model: Model, variables: Any) -> tuple[Any, list[str]]:
    """The variables for a table, and a note if a wide model's are cut down to those selected."""
    if variables is not None or len(model.spec.variables) <= _MOST_ROWS:
        return variables, []
    selected = path.selected_variables(model)
    left = len(model.spec.variables) - len(selected)
    return (selected, [f"Not shown: {counted(left, 'variable')} with no effect."]) if selected and left else (None, [])


def ratio_table(model: Model, variable: Any, per: Any, by: Any, between: Any, labels: Any) -> Table:
    name, spec, classes = require_ratio(model), model.spec, model.predictor.outcomes
    variable, notes = _asked(model, variable)
    names, words = names_of(spec, variable, "variable", spec.variables), DisplayNames.read(labels, [spec])
    compared, steps = _against_first_class(model), Increments.read(model, names, per, between)
    found = ratios(compared, names, steps, strata_of(model, by), _LEVEL, choose_method(compared, None), words)

    def layout() -> Sheet:
        grouped = Grouped(words)
        grouped.add("", compared, found, None)
        sheet = grouped.sheet(f"{name.capitalize()}s", name, _LEVEL, None)
        base = "" if classes is None else words.level(spec.outcome.name, classes[0])
        columns = {first: f"{outcome} vs {base}" for outcome, first, _ in sheet.spanners} or {1: name}
        return _only(replace(sheet, notes=(*sheet.notes, *notes)), columns, name.capitalize(), model)

    return Table(found.frame, layout)


def marginal_effects(model: Model, variables: Any, at: Any, by: Any, new: Any) -> Table:
    shown, notes = _asked(model, variables)
    found, remarks = effects.marginal_effects(model, shown, at, by, new, variables is not None)
    frame = found.frame()
    where = "At one typical row." if isinstance(at, str) else "Averaged over the rows."
    return Table(frame, lambda: _sheet(model, frame, "Marginal effects", "effect", [*remarks, where, *notes]))


def validation_table(model: Model) -> Table:
    frame = path.curve_frame(model, "cross_validation()")
    validation = path.validation_of(model, "cross_validation()")
    rules = [" and ".join(rule for rule, at in validation["choices"].items() if at == i) for i in frame.index]

    def layout() -> Sheet:
        rows = [
            [rule, numbers.number(alpha), f"{size:,}", f"{share:.1%}", numbers.number(mean, 5), numbers.number(error)]
            for rule, (alpha, size, share, mean, error) in zip(rules, frame.itertuples(index=False))
        ]
        header = ["rule", "alpha", "nonzero", "explained", "CV deviance", "SE"]
        note = "CV deviance is the mean for a held-out row. Explained is the share of the null deviance, on all rows."
        return Sheet(f"Cross-validation: {_folds(validation)}", header, rows, notes=(note,))

    return Table(frame.assign(rule=rules), layout, draw=lambda ax: plot_cv(model, ax))


def _folds(validation: path.CrossValidation) -> str:
    seed = validation["seed"]
    return f"{validation['folds']:,} folds" + (" as given" if seed is None else f", seed {seed}")


def summary(model: Model) -> Table:
    frame = _coefficient_frame(model)

    def layout() -> Sheet:
        labels, shown = coefficient_labels(model, DisplayNames()), _shown(model)
        title, terms = f"{model.title}: {model.spec.formula}", [labels[j] for j in shown]
        sheet = _sheet(model, frame.iloc[shown], title, "coef", _notes(model, shown), terms)
        if model.ratio and model.naming.outcomes is None:
            with np.errstate(over="ignore"):
                values = np.where(path.penalised(model), np.exp(model.params), np.nan)[shown]
            rows = [[*row, numbers.ratio(value)] for row, value in zip(sheet.rows, values)]
            sheet = replace(sheet, header=[*sheet.header, model.ratio], rows=rows)
        size, width = path.sizes(model)[path.net_of(model)["place"]], model.spec.width - model.spec.has_intercept
        return replace(sheet, lead=(*sheet.lead, f"Selected: {size:,} of {counted(width, 'column')}"))

    return Table(frame, layout)


def _effect_sizes(model: Model) -> tuple[Array, Array]:
    """The penalised coefficients that are ever in the model, and their paths for one standard deviation."""
    net = path.net_of(model)
    keep = path.penalised(model)[net["used"]]
    return np.array(net["used"], dtype=int)[keep], (np.array(net["values"]) * net["spreads"])[:, keep]


def _shown(model: Model) -> list[int]:
    if len(model.params) <= _MOST_ROWS:
        return list(range(len(model.params)))
    used, paths = _effect_sizes(model)
    sizes = np.abs(paths[path.net_of(model)["place"]])
    largest = np.argsort(-sizes, kind="stable")[: min(_MOST_ROWS, int(np.count_nonzero(sizes)))]
    return sorted([*np.flatnonzero(~path.penalised(model)).tolist(), *used[largest].tolist()])


def _notes(model: Model, shown: list[int]) -> list[str]:
    net, notes = path.net_of(model), []
    if len(hidden := np.delete(model.params, shown)):
        zeros, small = int(np.sum(hidden == 0)), int(np.sum(hidden != 0))
        parts = [f"{zeros:,} that are 0"] * bool(zeros) + [f"{small:,} with the smallest effects"] * bool(small)
        notes.append(f"Coefficients not shown: {' and '.join(parts)}. See params.")
    if model.naming.outcomes is not None:
        notes.append("Every class has its own coefficients; odds_ratios() sets them against the first class.")
    if (validation := net["validation"]) is not None:
        sizes = path.sizes(model)
        choices = [
            f"{_RULES[rule]} at alpha = {numbers.number(net['alphas'][i])} (deviance "
            f"{numbers.number(validation['means'][i], 4)}, SE {numbers.number(validation['errors'][i], 2)}; "
            f"{counted(sizes[i], 'column')})"
            for rule, i in validation["choices"].items()
        ]
        notes.append(f"Cross-validation ({_folds(validation)}): {'; '.join(choices)}.")
    deviance, null = model.memo["deviance"], model.memo["null_deviance"]
    notes.append(f"Deviance {numbers.number(deviance, 5)}, null deviance {numbers.number(null, 5)}.")
    return notes


def _penalty_axes(model: Model, ax: Any, label: str) -> Any:
    """Axes on which the penalty falls to the right, with a line at each choice."""
    ax, net = axes(ax, "alpha", label, (6.8, 3.8)), path.net_of(model)
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    choices = net["validation"]["choices"] if net["validation"] else {}
    for (rule, place), style in zip(choices.items(), ("--", ":")):
        legend(
            ax,
            [(ax.axvline(net["alphas"][place], **GUIDE | {"linestyle": style}), _RULES[rule])],
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=2,
        )
    return ax


def plot_path(model: Model, ax: Any, standardised: bool) -> Any:
    net, labels, outcomes = path.net_of(model), model.naming.labels(model.spec), model.naming.outcomes
    ax = _penalty_axes(model, ax, "Coefficient for one standard deviation" if standardised else "Coefficient")
    used, effect = _effect_sizes(model)
    values = effect if standardised else path.path_frame(model).to_numpy()[:, used]
    # Those that matter along most of the path get a colour and a name.
    order = np.argsort(-np.abs(effect).sum(axis=0), kind="stable")
    ax.axhline(0, color="0.55", linewidth=0.5)
    if len(order) > _MOST_NAMED:
        ax.plot(net["alphas"], values[:, order[_MOST_NAMED:]], color="0.8", linewidth=0.7)
    for k, i in enumerate(order[:_MOST_NAMED]):
        (line,) = ax.plot(net["alphas"], values[:, i], color=colour(k), marker="." if len(values) < 5 else "")
        name = labels[used[i]] if outcomes is None else f"{outcomes[used[i]]}: {labels[used[i]]}"
        legend(ax, [(line, name)], loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_cv(model: Model, ax: Any) -> Any:
    frame = path.curve_frame(model, "plot_cv()")
    ax = _penalty_axes(model, ax, "Cross-validated deviance")
    ax.errorbar(frame["alpha"], frame["cv_deviance"], frame["std_error"], fmt=".", color=colour(0), ecolor="0.8")
    return ax

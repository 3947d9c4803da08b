"""What a model predicts: against one variable, or as regions in the plane of two."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmfit.design.block import Block
from glmfit.design.source import only
from glmfit.design.threads import numerical
from glmfit.diagnostics import classes
from glmfit.diagnostics.scored import require_risks
from glmfit.errors import as_mapping
from glmfit.estimands import effects, variables
from glmfit.estimands.comparisons import is_coded, representatives
from glmfit.estimands.increments import quantiles_of, strata_of
from glmfit.estimands.prediction import predicted_means
from glmfit.formula.columns import Numbers
from glmfit.formula.rows import Rows, constant
from glmfit.inference.model import Model
from glmfit.report.cautions import cautions
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import incomplete_notes, no_interaction, predicted_name
from glmfit.report.plots.canvas import BESIDE, axes, colour, legend, literal, thinned
from glmfit.report.plots.curves import curves
from glmfit.report.plots.diagnostics import numeric_variable

# Enough points to look smooth: along a curve, where each costs a pass over the rows, and along a side of the plane.
_CURVE_POINTS, _GRID = 41, 200


def effect(model: Model, variable: str, by: Any, values: Any, new: Any, level: float, labels: Any, ax: Any) -> Any:
    (name,) = variables.names_of(model.spec, [variable], "variable", model.spec.variables)
    words = DisplayNames.read(labels, [model.spec])
    groups = [] if isinstance(by, Mapping) else variables.names_of(model.spec, by, "by=", model.spec.variables)
    coded = {
        key: found for key in [*groups, *([name] if values is None else [])] if (found := _coded_values(model, key))
    }

    def values_of(key: str) -> dict[str, Any]:
        return {key: list(coded[key][1])} if key in coded else strata_of(model, key)

    strata = {key: values_of(key)[key] for key in groups} if groups else strata_of(model, by)
    if name in strata:
        raise ValueError(f"{name!r} cannot be both the variable and in by=. Name another for one of them.")
    chunks = model.typical_rows_for("plot_effect()")
    if values is None and variables.is_numeric(model.spec, name) and not variables.is_binary(chunks, name):
        low, high = quantiles_of(model, name, np.array([0.0, 1.0]), "plot_effect()")
        values = np.linspace(low, high, _CURVE_POINTS)
    at = values_of(name) if values is None else {name: values}
    averaged = effects.average_predictions(model, new, strata | at, None, level)
    found = averaged.frame
    # The keys come first, under names that may have been changed to keep clear of the others.
    names = [*strata, name] if model.predictor.outcomes is None else [model.spec.outcome.name, *strata, name]
    frame = pd.DataFrame(
        {"estimate": found["estimate"], "conf_low": found["conf_low"], "conf_high": found["conf_high"]}
    )
    shown = [f"{words.variable(coded[key][0] if key in coded else key)} " for key in names]
    for j, (key, title) in enumerate(zip(names, shown)):
        column = found.iloc[:, j]
        if key in coded:
            frame[title] = [coded[key][1][value] for value in column]
        elif key == name and values is not None:
            frame[title] = column
        else:
            frame[title] = [words.level(key, value) for value in column]
    notes = [
        *incomplete_notes(model, averaged),
        *no_interaction(model, [name], list(strata)),
        *cautions(model, words, new is not None),
    ]
    return curves(frame, shown[-1], shown[:-1], predicted_name(model, words), notes, ax)


def _coded_values(model: Model, name: str) -> tuple[str, dict[Any, Any]] | None:
    """For a variable that enters only through codes: their name, and a value for each with its place on the axis."""
    spec, chunks = model.spec, model.typical_rows_for("plot_effect()")
    factors = [spec.factors[i] for i in spec.factors_with([name])]
    if not is_coded(spec, chunks, name) or any(f.width > 1 or f.expression.columns != (name,) for f in factors):
        return None
    words, places = DisplayNames(), {}
    for key, value in representatives(spec, chunks, name).items():
        is_number = len(factors) == 1 and factors[0].levels is None
        places[value] = key[0] if is_number else ", ".join(words.level(name, part) for part in key)
    return ", ".join(factor.label for factor in factors), places


@numerical
def boundary(model: Model, x: Any, y: Any, at: Any, threshold: Any, ax: Any) -> Any:
    task, spec = "plot_boundary()", model.spec
    require_risks(model, task)
    if spec.absorbed is not None:
        raise ValueError(
            f"{task} is not available with absorbed effects, as each group has its own. Use plot_effect()."
        )
    spec.require_rowwise()
    cut, chunks = classes.read_threshold(model.spec, threshold, None), model.rows_for(task)
    block = only(chunks, task)
    if x is None and y is None and len(numeric := [n for n in spec.variables if variables.is_numeric(spec, n)]) == 2:
        x, y = numeric
    if x is None or y is None or x == y:
        raise ValueError(f"{task} needs two different numeric variables, as in plot_boundary('age', 'weight').")
    plane = [numeric_variable(spec, name, task) for name in (x, y)]
    given: Mapping[str, Any] = {} if at is None else as_mapping(at, "at", "{'sex': 'female'}")
    variables.names_of(spec, list(given), "at=", [name for name in spec.kinds if name not in plane])
    held = {
        name: variables.typical(
            spec, chunks, name, variables.is_numeric(spec, name) and variables.is_binary(chunks, name)
        )
        for name in spec.kinds
        if name not in plane and name not in given
    } | dict(given)
    grid = np.meshgrid(*(np.linspace(values.min(), values.max(), _GRID) for values in map(block.rows.floats, plane)))
    setting = variables.settings(spec, [held])
    columns = {name: constant(setting[name], _GRID**2) for name in held}
    rows = Rows(columns | {name: Numbers(values.ravel()) for name, values in zip(plane, grid)}, range(_GRID**2))
    means = predicted_means(model, Block(spec.design(rows), None, rows, spec.offset(rows)), True)
    # A class is predicted where its lead over every rival is positive.
    if cut is None:
        ranked = np.sort(means, axis=0)
        leads = means - np.where(means == ranked[-1], ranked[-2], ranked[-1])
    else:
        leads = np.array([cut - means[0], means[0] - cut])
    ax, sample, entries = axes(ax, x, y, (6.4, 4.4)), block.take(thinned(len(block), 1500)), []
    for k, (name, lead) in enumerate(zip(classes.class_names(model.spec), leads.reshape(-1, _GRID, _GRID))):
        if (lead > 0).any():
            ax.contourf(*grid, lead, [0, 2], colors=[colour(k)], alpha=0.12)
            if (lead < 0).any():
                ax.contour(*grid, lead, [0], colors="0.3", linewidths=1.2)
        own = np.rint(sample.y) == k
        points = (sample.rows.floats(variable)[own] for variable in plane)
        dots = ax.scatter(
            *points, s=16, color=colour(k), marker="o^sDv"[k % 5], alpha=0.75, linewidths=0, clip_on=False
        )
        entries.append((dots, f"{spec.outcome.name} = {name}"))
    if held:
        rounded = {name: float(f"{value:.4g}") if isinstance(value, float) else value for name, value in held.items()}
        ax.set_title(literal(f"At {DisplayNames().setting(rounded)}"), fontsize="small", wrap=True)
    legend(ax, entries, **BESIDE, handletextpad=0)
    return ax

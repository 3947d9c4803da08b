"""The summary of a fit: what was modelled, on which rows, by what method, and the estimates."""

from typing import Any

import numpy as np
import pandas as pd

from glmfit.diagnostics import statistics
from glmfit.estimands.coefficients import choose_method, coefficient_frame
from glmfit.estimands.reference_grid import coefficient_conditions
from glmfit.families import NegativeBinomial
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import baseline_name, baseline_notes, baselines, coefficient_labels
from glmfit.report.labels import DisplayNames
from glmfit.report.sheet import Chart, Sheet, Style
from glmfit.report.table import Table
from glmfit.report.tables import NO_INTERVALS, rows_left_out


def summary(model: Model, level: float, ci: str | None, digits: int | None = None) -> Table:
    numbers.check_digits(digits)
    method = choose_method(model, ci)
    frame = coefficient_frame(model, range(len(model.params)), level, method)

    def layout() -> Sheet:
        spec, interval = model.spec, numbers.interval_name(level)
        rows, styles, points = _rows(model, frame, digits)
        bases = list(dict.fromkeys(baselines(spec).values()))
        held = coefficient_conditions(model, [t for t in spec.terms if t.factors and t not in bases and model.ratio])
        errors = NO_INTERVALS if model.no_inference else f"{model.errors.description}. {method.description}."
        fitted_by = "Firth's penalised likelihood" if model.method == "firth" else "Maximum likelihood"
        axis, is_ratio = (model.ratio or "coefficient").capitalize(), model.ratio is not None
        return Sheet(
            f"{model.title}{' (Firth)' if model.method == 'firth' else ''}: {spec.formula}",
            ["", "coef", "SE", *filter(None, [model.ratio]), interval, "p"],
            rows,
            lead=(model.subject, *rows_left_out(model)),
            cautions=cautions(model),
            notes=(*baseline_notes(model, bases), *held, f"{fitted_by}. {errors}", *_fit_statistics(model)),
            styles=tuple(styles),
            chart=Chart(f"{axis} ({interval})", {"": points}, is_ratio, float(is_ratio), digits),
        )

    return Table(frame, layout)


def _rows(model: Model, frame: pd.DataFrame, digits: int | None) -> tuple[list[list[str]], list[Style], dict[int, Any]]:
    """A row for each coefficient, under its class where each has its own."""
    spec, naming, is_ratio = model.spec, model.naming, model.ratio is not None
    limits = frame[["estimate", "conf_low", "conf_high"]].to_numpy()
    with np.errstate(over="ignore"):
        shown = (np.exp(limits) if is_ratio else limits).tolist()
    rows: list[list[str]] = []
    styles: list[Style] = []
    points = {}
    labels, bases = coefficient_labels(model, DisplayNames()), baselines(spec) if is_ratio else {}
    for j, (label, error, p_value) in enumerate(zip(labels, frame["std_error"], frame["p_value"])):
        if naming.outcomes is not None and (not j or naming.outcomes[j] != naming.outcomes[j - 1]):
            base = spec.outcome.classes[0] if model.kind == "multinomial" else "the rest"
            rows.append([f"{naming.outcomes[j]} vs {base}"] + [""] * (4 + is_ratio))
            styles.append("heading")
        value, interval = numbers.with_limits(shown[j][0], shown[j][1], shown[j][2], is_ratio, digits)
        coefficient = numbers.estimate(limits[j, 0], digits, 4 * error) or "n/a"
        tests = [*[value] * is_ratio, interval, numbers.p_value(p_value)]
        if is_ratio and naming.columns[j] < spec.has_intercept:
            tests = [""] * len(tests)
        else:
            points[len(rows)] = tuple(shown[j])
        mark = f" ({baseline_name(model)})" * (naming.columns[j] in bases)
        rows.append([label + mark, coefficient, numbers.estimate(error, digits), *tests])
        styles.append("" if naming.outcomes is None else "level")
    return rows, styles, points


def _fit_statistics(model: Model) -> list[str]:
    family = model.family
    values = {
        "log-likelihood": statistics.statistic(model, "llf"),
        "deviance": statistics.statistic(model, "deviance"),
        "null deviance": statistics.statistic(model, "null_deviance"),
        "AIC": statistics.information_criterion(model, 2),
        "BIC": statistics.information_criterion(model, np.log(model.sample.nobs)),
    }
    parts = [f"{name} {numbers.number(value, 5)}" for name, value in values.items() if not np.isnan(value)]
    if family is not None and family.estimates_dispersion:
        parts.append(f"dispersion {numbers.number(model.dispersion, 4)}")
    if isinstance(family, NegativeBinomial):
        parts.append(f"theta {numbers.number(family.theta, 4)}")
    shares = [
        f"{name} {numbers.number(v)}"
        for name, v in zip(("McFadden", "Nagelkerke", "Tjur"), statistics.pseudo_r2(model).values())
        if not np.isnan(v)
    ]
    lines = [", ".join(parts), f"Pseudo-R2: {', '.join(shares)}" * bool(shares)]
    return [f"{line[0].upper()}{line[1:]}." for line in lines if line]

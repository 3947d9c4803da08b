"""The summary of a fit: what was modelled, on which rows, by what method, and the estimates."""

from typing import Any

import numpy as np
import pandas as pd

from glmfit.estimands.coefficients import coefficient_estimates
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.reference_grid import baselines
from glmfit.families import NegativeBinomial
from glmfit.inference import statistics
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import baseline_name, baseline_notes, coefficient_labels
from glmfit.report.conditions import coefficient_conditions
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import NO_INTERVALS, interval_words, rows_left_out
from glmfit.report.sheet import Chart, Sheet, Style
from glmfit.report.table import Table

# With more degrees of freedom than this, an interval is within 3% of the one from z.
_FEW_DF = 50


def summary(model: Model, level: float, ci: str | None, digits: int | None = None) -> Table:
    numbers.check_digits(digits)
    method = choose_method(model, ci)
    found = coefficient_estimates(model, level, method)
    frame = found.frame

    def layout() -> Sheet:
        spec, interval = model.spec, numbers.interval_name(level)
        rows, styles, points = _rows(model, frame, digits)
        has_df = "df" in frame and frame["df"].min() < _FEW_DF
        if has_df:
            each = iter(frame["df"])
            for row, style in zip(rows, styles):
                row.insert(3, "" if style == "heading" else numbers.degrees(next(each)))
        bases = list(dict.fromkeys(baselines(spec).values()))
        held = coefficient_conditions(
            model, [t for t in spec.terms if t.factors and t not in bases and model.wording.ratio]
        )
        errors = (
            NO_INTERVALS
            if model.estimation.no_inference
            else f"{model.covariance.description}. {interval_words(model, method)}."
        )
        fitted_by = model.kind.firth_name if model.is_firth else model.wording.fitted_by
        axis, is_ratio = (model.wording.ratio or "coefficient").capitalize(), model.wording.ratio is not None
        return Sheet(
            f"{model.wording.title}{' (Firth)' if model.is_firth else ''}: {spec.formula}",
            ["", "coef", "SE", *(["df"] if has_df else []), *filter(None, [model.wording.ratio]), interval, "p"],
            rows,
            lead=(model.wording.subject, *rows_left_out(model), *model.wording.facts),
            cautions=cautions(model),
            notes=(*baseline_notes(model, bases), *held, f"{fitted_by}. {errors}", *_fit_statistics(model)),
            styles=tuple(styles),
            chart=Chart(f"{axis} ({interval})", {"": points}, is_ratio, float(is_ratio), digits),
        )

    return Table(found, layout)


def _rows(model: Model, frame: pd.DataFrame, digits: int | None) -> tuple[list[list[str]], list[Style], dict[int, Any]]:
    """A row for each coefficient, under its class where each has its own."""
    spec, index, is_ratio = model.spec, model.coefficients.index, model.wording.ratio is not None
    limits = frame[["estimate", "conf_low", "conf_high"]].to_numpy()
    with np.errstate(over="ignore"):
        shown = (np.exp(limits) if is_ratio else limits).tolist()
    rows: list[list[str]] = []
    styles: list[Style] = []
    points = {}
    labels, bases = coefficient_labels(model, DisplayNames()), baselines(spec) if is_ratio else {}
    for j, (label, error, p_value) in enumerate(zip(labels, frame["std_error"], frame["p_value"])):
        if index.outcomes is not None and (not j or index.outcomes[j] != index.outcomes[j - 1]):
            base = spec.outcome.classes[0] if model.predictor.has_reference else "the rest"
            rows.append([f"{index.outcomes[j]} vs {base}"] + [""] * (5 if is_ratio else 4))
            styles.append("heading")
        value, interval = numbers.with_limits(shown[j][0], shown[j][1], shown[j][2], is_ratio, digits)
        # Rounded as for its interval, which is about four standard errors wide.
        coefficient = numbers.estimate(limits[j, 0], digits, 4 * error) or "n/a"
        tests = [interval, numbers.p_value(p_value)]
        if is_ratio:
            tests.insert(0, value)
        if is_ratio and index.columns[j] < spec.has_intercept:
            tests = [""] * len(tests)
        else:
            points[len(rows)] = tuple(shown[j])
        mark = f" ({baseline_name(model.wording)})" if index.columns[j] in bases else ""
        rows.append([label + mark, coefficient, numbers.estimate(error, digits), *tests])
        styles.append("" if index.outcomes is None else "level")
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
        parts.append(f"dispersion {numbers.number(model.covariance.dispersion, 4)}")
    if isinstance(family, NegativeBinomial):
        parts.append(f"theta {numbers.number(family.theta, 4)}")
    shares = [
        f"{name} {numbers.number(v)}"
        for name, v in zip(("McFadden", "Nagelkerke", "Tjur"), statistics.pseudo_r2(model).values())
        if not np.isnan(v)
    ]
    lines = [", ".join(parts), f"Pseudo-R2: {', '.join(shares)}" if shares else ""]
    return [f"{line[0].upper()}{line[1:]}." for line in lines if line]

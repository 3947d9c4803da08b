"""The summary of a fit: what was modelled, on which rows, by what method, and the estimates."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmfit.deferred import Deferred
from glmfit.diagnostics.dispersion import find_with_dispersion
from glmfit.estimands.coefficients import coefficient_estimates
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.reference_grid import baselines
from glmfit.families import NegativeBinomial
from glmfit.inference import statistics
from glmfit.inference.model import Model
from glmfit.inference.r_squared import r_squared
from glmfit.models.kind import Ability
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import (
    baseline_name,
    baseline_notes,
    basis_columns,
    basis_notes,
    coefficient_labels,
)
from glmfit.report.conditions import coefficient_conditions
from glmfit.report.labels import DisplayNames, capitalised
from glmfit.report.notes import (
    FMI_NOTE,
    NO_INTERVALS,
    fitted_by,
    interval_words,
    lead_lines,
    model_heading,
)
from glmfit.report.rounding import Rounding, around
from glmfit.report.sheet import Chart, Sheet, Style
from glmfit.report.table import Table

if TYPE_CHECKING:
    from glmfit.report import mixed
else:
    mixed = Deferred("glmfit.report.mixed")

# With more degrees of freedom than this, an interval is within 3% of the one from z.
_FEW_DF = 50
# Beyond this share of the rows, reviewers ask why they were dropped.
_MANY_DROPPED = 0.1


def summary(model: Model, level: float, ci: str | None, labels: Any, digits: int | None) -> Table:
    numbers.check_digits(digits)
    words = DisplayNames.read(labels, [model.spec])
    method = choose_method(model, ci)
    found = coefficient_estimates(model, level, method)
    frame = found.frame

    def layout() -> Sheet:
        find_with_dispersion(model, ["llf", "llnull", "tjur", "trials"])
        spec, interval = model.spec, numbers.interval_name(level)
        rows, styles, points = _rows(model, frame, words, digits)
        has_df = "df" in frame and frame["df"].min() < _FEW_DF
        header = ["", "coef", "SE", *filter(None, [model.wording.ratio]), interval, "p"]
        if has_df:
            _insert_column(3, "df", map(numbers.degrees, frame["df"]), header, rows, styles)
        if model.imputations:
            _insert_column(len(header), "FMI", (numbers.fixed(x, 2) for x in frame["fmi"]), header, rows, styles)
        bases = list(dict.fromkeys(baselines(spec).values()))
        held = coefficient_conditions(
            model, [t for t in spec.terms if t.factors and t not in bases and model.wording.ratio], words
        )
        errors = (
            NO_INTERVALS
            if model.estimation.no_inference
            else f"{model.covariance.description}. {interval_words(model, method)}."
        )
        axis, is_ratio = (model.wording.ratio or "coefficient").capitalize(), model.wording.ratio is not None
        sheet = Sheet(
            model_heading(model),
            header,
            rows,
            lead=lead_lines(model, words),
            cautions=cautions(model, words),
            notes=(
                *baseline_notes(model, bases, words),
                *basis_notes(model),
                *held,
                *(mixed.summary_notes(model, words) if spec.random else ()),
                *_missing_notes(model),
                f"{fitted_by(model)}. {errors}",
                *_fit_statistics(model),
            ),
            styles=tuple(styles),
            chart=Chart(f"{axis} ({interval})", {"": points}, is_ratio, float(is_ratio), digits),
            formula=spec.formula,
        )
        if model.can(Ability.STANDARD_ERRORS):
            return sheet
        return sheet.only([j for j, name in enumerate(sheet.header) if name in ("coef", model.wording.ratio)])

    return Table(found, layout)


def _insert_column(
    place: int, name: str, texts: Iterator[str], header: list[str], rows: list[list[str]], styles: list[Style]
) -> None:
    header.insert(place, name)
    for row, style in zip(rows, styles):
        row.insert(place, "" if style == "heading" else next(texts))


def _missing_notes(model: Model) -> list[str]:
    sample = model.sample
    if model.imputations:
        return [FMI_NOTE]
    # Imputing the outcome from the model's own variables would add nothing.
    if sample.dropped <= _MANY_DROPPED * sample.inside or sample.missing.keys().isdisjoint(model.spec.variables):
        return []
    return [
        f"Dropping {sample.dropped / sample.inside:.0%} of the rows loses precision, and can bias the estimates. "
        "missing='impute' keeps them, by multiple imputation."
    ]


def _rows(
    model: Model, frame: pd.DataFrame, words: DisplayNames, digits: int | None
) -> tuple[list[list[str]], list[Style], dict[int, Any]]:
    """A row for each coefficient, under its class where each has its own."""
    spec, index, is_ratio = model.spec, model.coefficients.index, model.wording.ratio is not None
    limits = frame[["estimate", "conf_low", "conf_high"]].to_numpy()
    with np.errstate(over="ignore"):
        shown = list(map(tuple, (np.exp(limits) if is_ratio else limits).tolist()))
    is_intercept, is_basis = index.columns < spec.has_intercept, np.isin(index.columns, basis_columns(spec))
    has_point = ~(is_intercept | is_basis) if is_ratio else np.ones(len(shown), bool)
    rounding = Rounding.of((shown[j] for j in np.flatnonzero(has_point)), is_ratio, digits)
    sizes = list(map(around, frame["estimate"], frame["std_error"])) if is_ratio else shown
    coefficients = Rounding.of(sizes, False, digits)
    rows: list[list[str]] = []
    styles: list[Style] = []
    points = {}
    labels, bases = coefficient_labels(model, words), baselines(spec) if is_ratio else {}
    for j, (label, error, p_value) in enumerate(zip(labels, frame["std_error"], frame["p_value"])):
        if index.outcomes is not None and (not j or index.outcomes[j] != index.outcomes[j - 1]):
            rows.append([words.versus(model, index.outcomes[j])] + [""] * (5 if is_ratio else 4))
            styles.append("heading")
        value, interval = rounding.with_limits(shown[j]) if has_point[j] else ("", "")
        tests = [interval, "" if is_ratio and is_intercept[j] else numbers.p_value(p_value)]
        if is_ratio:
            tests.insert(0, value)
        if has_point[j]:
            points[len(rows)] = shown[j]
        mark = f" ({baseline_name(model.wording)})" if index.columns[j] in bases else ""
        coefficient = coefficients.write(limits[j, 0], sizes[j]) or "n/a"
        rows.append([label + mark, coefficient, coefficients.write(error, sizes[j]), *tests])
        styles.append("" if index.outcomes is None else "level")
    return rows, styles, points


def _fit_statistics(model: Model) -> list[str]:
    family = model.family
    values = {
        "log-likelihood": statistics.statistic(model, "llf"),
        "deviance": statistics.statistic(model, "deviance"),
        "null deviance": statistics.statistic(model, "null_deviance"),
        "AIC": statistics.aic(model),
        "BIC": statistics.bic(model),
    }
    parts = [f"{name} {numbers.number(value, 5)}" for name, value in values.items() if not np.isnan(value)]
    if family is not None and family.estimates_dispersion and not np.isnan(model.covariance.dispersion):
        parts.append(f"dispersion {numbers.number(model.covariance.dispersion, 4)}")
    if isinstance(family, NegativeBinomial):
        parts.append(f"theta {numbers.number(family.theta, 4)}")
    shares = [
        f"{name} {numbers.number(v)}"
        for name, v in zip(("McFadden", "Nagelkerke", "Tjur"), statistics.pseudo_r2(model).values())
        if not np.isnan(v)
    ]
    of_all = " of the fixed and random effects together" if model.spec.random else ""
    lines = [", ".join(parts), f"Pseudo-R²{of_all}: {', '.join(shares)}" if shares else ""]
    explained = zip(("R²", "adjusted R²"), r_squared(model))
    lines.append(", ".join(f"{name} {numbers.fixed(share, 3)}" for name, share in explained if not np.isnan(share)))
    return [f"{capitalised(line)}." for line in lines if line]

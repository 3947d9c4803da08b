"""The summary of a fit: what was modelled, on which rows, by what method, and the estimates."""

import numpy as np

from glmfit.errors import counted, listing
from glmfit.families import NegativeBinomial
from glmfit.inference import statistics
from glmfit.inference.coefficients import choose_method, coefficient_frame
from glmfit.inference.model import Model
from glmfit.inference.ratios import conditions
from glmfit.report import numbers
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table
from glmfit.report.tables import intervals


def summary(model: Model, level: float, ci: str | None) -> Table:
    method = choose_method(model, ci)
    frame = coefficient_frame(model, range(len(model.params)), level, method)

    def layout() -> Sheet:
        spec, naming = model.spec, model.naming
        columns = {} if naming.outcomes is None else {"outcome": list(map(str, naming.outcomes))}
        columns[""] = naming.labels(spec)
        labels = len(columns)
        columns["coef"] = ["n/a" if np.isnan(value) else numbers.number(value) for value in frame["estimate"]]
        columns["SE"] = list(map(numbers.number, frame["std_error"]))
        interval, p_values = f"{100 * level:g}% CI", list(map(numbers.p_value, frame["p_value"]))
        if model.ratio is None:
            columns |= {interval: intervals(frame, numbers.number), "p": p_values}
        else:
            with np.errstate(over="ignore"):
                ratios = np.exp(frame[["estimate", "conf_low", "conf_high"]])
            shown = {
                model.ratio: map(numbers.ratio, ratios["estimate"]),
                interval: intervals(ratios, numbers.ratio),
                "p": p_values,
            }
            has_ratio = naming.columns >= spec.has_intercept
            columns |= {
                name: [cell * bool(has) for cell, has in zip(cells, has_ratio)] for name, cells in shown.items()
            }
        title = f"{model.title}{' (Firth)' if model.method == 'firth' else ''}: {spec.formula}"
        held = conditions(spec, [term for term in spec.terms if term.factors]) if model.ratio else []
        fitted_by = "Firth's penalised likelihood" if model.method == "firth" else "Maximum likelihood"
        notes = (*held, f"{fitted_by}. {model.errors.description}. {method.description}.", _fit_statistics(model))
        rows = [list(row) for row in zip(*columns.values())]
        lead = (model.subject, *_rows_left_out(model))
        return Sheet(title, list(columns), rows, labels, lead, (*model.cautions, *_overdispersion(model)), notes)

    return Table(frame, layout)


def _rows_left_out(model: Model) -> list[str]:
    census, lines = model.census, []
    if census.dropped:
        by_column = listing([f"{name.rstrip('=')} {count:,}" for name, count in census.missing.items()], 10, False)
        lines.append(f"Dropped for missing values: {census.dropped:,} of {counted(census.given, 'row')} ({by_column})")
    if weightless := census.given - census.dropped - census.used:
        lines.append(f"Left out for weight 0: {counted(weightless, 'row')}")
    roles = [
        f"{role} = {name.rstrip('=')}" for role, name in model.spec.roles.items() if not role.startswith("cluster")
    ]
    return [*lines, f"With {', '.join(roles)}"] if roles else lines


def _overdispersion(model: Model) -> list[str]:
    """Counts whose Pearson χ² is well past, and surely past, its degrees of freedom."""
    family, df = model.family, statistics.df_resid(model)
    if family is None or model.errors.is_robust or df < 1 or not model.converged:
        return []
    if not (family.name == "Poisson" or (family.name == "binomial" and model.spec.outcome.kind != "event")):
        return []
    ratio = statistics.statistic(model, "pearson_chi2") / df
    if ratio < max(1.5, 1 + 4 * np.sqrt(2 / df)):
        return []
    other = "'quasipoisson' or 'negative_binomial'" if family.name == "Poisson" else "'quasibinomial'"
    return [
        f"Overdispersion: the Pearson chi2 is {ratio:.1f} times its degrees of freedom, so these standard errors are "
        f"too small. Use family={other}, or vcov='HC1'."
    ]


def _fit_statistics(model: Model) -> str:
    family = model.family
    values = {
        "log-likelihood": statistics.statistic(model, "llf"),
        "deviance": statistics.statistic(model, "deviance"),
        "null deviance": statistics.statistic(model, "null_deviance"),
        "AIC": statistics.information_criterion(model, 2),
        "BIC": statistics.information_criterion(model, np.log(model.census.nobs)),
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
    text = ", ".join(parts) + (f". Pseudo-R2: {', '.join(shares)}." if shares else ".")
    return text[0].upper() + text[1:]

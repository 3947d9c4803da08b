"""The regression table of an economics paper: a column for each model, with stars, and errors in brackets beneath."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from glmfit.errors import listing, suggestion
from glmfit.estimands.coefficients import coefficient_estimates
from glmfit.estimands.estimates import STATISTICS, key_columns
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.variables import listed
from glmfit.inference import statistics
from glmfit.inference.model import Model
from glmfit.inference.r_squared import is_linear, r_squared
from glmfit.report import mixed, numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import coefficient_labels
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import conditions_of_fit, interval_words, method_notes, model_name
from glmfit.report.rounding import Rounding, around
from glmfit.report.sheet import Chart, PointEstimate, Sheet, Style
from glmfit.report.side_by_side import different_samples, unlike_likelihoods
from glmfit.report.table import Table

#: A star for each of these that p is below.
_STARRED = (0.1, 0.05, 0.01)
_KEY = "Standard errors in brackets. * p < 0.10, ** p < 0.05, *** p < 0.01."
_INTERACTED = "Interacted"
_STATISTICS = ("N", "R²", "Adjusted R²", "Pseudo-R²", "Log-likelihood", "AIC")


@dataclass(frozen=True)
class Result:
    """One fit's coefficients, or one table's effects. The first four have an entry for each estimate."""

    frame: pd.DataFrame
    #: The default label, by which rows of different results line up, and the one printed.
    keys: list[str]
    labels: list[str]
    #: The names by which `drop=` can ask for it.
    names: list[set[str]]
    #: The names of all that the model holds, and the factors that it absorbs.
    held: set[str]
    absorbed: Sequence[str]
    #: Those of its variables that have an effect for each level.
    factors: Sequence[str]
    kind: str
    outcome: str
    cautions: Sequence[str]
    notes: Sequence[str]
    statistics: Mapping[str, str]
    #: The heading of each class's column, where there are several.
    classes: Mapping[Any, str] = field(default_factory=dict)


def economics_table(
    given: Mapping[str, Model | Table], drop: Any, level: float, ci: str | None, labels: Any, digits: int | None
) -> Table:
    numbers.check_digits(digits)
    models = {title: one for title, one in given.items() if isinstance(one, Model)}
    terms = [term for one in given.values() if isinstance(one, Table) for term in _variables(one)]
    words = DisplayNames.read(labels, [model.spec for model in models.values()], terms)
    results = {
        title: _coefficients(one, level, ci, words) if isinstance(one, Model) else _effects(title, one, words)
        for title, one in given.items()
    }
    dropped = listed(drop)
    known = sorted({name for result in results.values() for name in (*result.held, *result.absorbed)})
    if unknown := [name for name in dropped if name not in known]:
        raise ValueError(
            f"drop= names {unknown[0]!r}, which no model has.{suggestion(unknown[0], known)} "
            f"They have {listing(known, 12)}."
        )
    frame = pd.concat([_kept(result, dropped).assign(model=title) for title, result in results.items()])
    keys = [name for name in frame if name not in (*STATISTICS, "df", "model")]
    frame = frame[["model", *keys, *STATISTICS]].fillna({"contrast": ""}).reset_index(drop=True)
    return Table(frame, lambda: _sheet(results, models, dropped, words, digits))


def _variables(table: Table) -> list[str]:
    source = table._sheet.effects_of
    return [] if source is None else [source.outcome, *source.variables, *source.absorbed, *table._frame["term"]]


def _kept(result: Result, dropped: Sequence[str]) -> pd.DataFrame:
    """Its index is each estimate's position in the result."""
    return result.frame.loc[[i for i, names in enumerate(result.names) if names.isdisjoint(dropped)]]


def _coefficients(model: Model, level: float, ci: str | None, words: DisplayNames) -> Result:
    spec, index, method = model.spec, model.coefficients.index, choose_method(model, ci)
    by_column = {
        column: {term.name, *spec.columns_of([term]), *(spec.factors[i].name for i in term.factors)}
        for term in spec.terms
        for column in term.columns
    }
    names = [{name, *by_column.get(column, ())} for name, column in zip(index.names, index.columns)]
    found = r_squared(model)
    values = {"R²": numbers.fixed(found.plain, 3), "Adjusted R²": numbers.fixed(found.adjusted, 3)}
    if not is_linear(model):
        values = {
            "Pseudo-R²": numbers.fixed(statistics.pseudo_r2(model)["mcfadden"], 3),
            "Log-likelihood": numbers.fixed(statistics.statistic(model, "llf"), 1),
            "AIC": numbers.fixed(statistics.aic(model), 1),
        }
    if spec.random:
        values |= mixed.footer(model)
    is_usual = method.scope == "none" and not (model.is_firth or model.estimation.no_inference)
    errors = [f"{model.covariance.description}."] if is_usual else method_notes(model, interval_words(model, method))
    return Result(
        coefficient_estimates(model, level, method).frame,
        coefficient_labels(model, DisplayNames()),
        coefficient_labels(model, words),
        names,
        set().union(*names),
        () if spec.absorbed is None else spec.absorbed.names,
        [factor.label for factor in spec.factors if factor.levels],
        "Coefficients",
        words.outcome(spec.outcome),
        cautions(model, words),
        [f"{model_name(model)}.", *conditions_of_fit(model, words), *errors],
        {"N": f"{model.sample.nobs:,}"} | values,
        {outcome: words.versus(model, outcome) for outcome in dict.fromkeys(index.outcomes or ())},
    )


def _effects(title: str, table: Table, words: DisplayNames) -> Result:
    sheet, frame = table._sheet, table.to_frame()
    if (source := sheet.effects_of) is None:
        raise TypeError(
            f"compare() takes fits, and the marginal_effects() of unpenalised fits, but {title} is the table "
            f"{sheet.title!r}. Pass the fit itself."
        )
    strata = [key for key in key_columns(frame) if key not in ("outcome", "term", "contrast")]
    # The table's own labels hold wherever compare() is given none.
    merged = DisplayNames({**source.labels, **words.given})

    def labels(names: DisplayNames) -> list[str]:
        return [
            ", ".join(filter(None, [names.effect(row["term"], row["contrast"]), names.setting(_part(row, strata))]))
            for row in frame.to_dict("records")
        ]

    return Result(
        frame,
        labels(DisplayNames()),
        labels(merged),
        [{term} for term in frame["term"]],
        {*frame["term"], *source.variables},
        source.absorbed,
        source.factors,
        "Marginal effects",
        merged.event(source.outcome, source.event),
        sheet.cautions,
        [
            f"{source.model}.",
            *source.conditions,
            *(note.replace("Delta-method intervals", "Delta method") for note in sheet.notes),
        ],
        {"N": f"{source.nobs:,}"},
        {outcome: merged.level(source.outcome, outcome) for outcome in dict.fromkeys(frame.get("outcome", ()))},
    )


def _part(row: Mapping[Any, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: row[name] for name in names}


def _sheet(
    results: Mapping[str, Result],
    models: Mapping[str, Model],
    dropped: Sequence[str],
    words: DisplayNames,
    digits: int | None,
) -> Sheet:
    # A column for each result, or for each of its classes.
    columns: list[tuple[str, str, dict[str, Any]]] = []
    printed: dict[str, str] = {}
    spanners = []
    for title, result in results.items():
        kept = _kept(result, dropped)
        for i in kept.index:
            printed.setdefault(result.keys[i], result.labels[i])
        if result.classes:
            spanners.append((title, 1 + len(columns), 1 + len(columns) + len(result.classes)))
        for outcome, heading in (result.classes or {None: title}).items():
            own = kept[kept["outcome"] == outcome] if result.classes else kept
            columns.append((title, heading, {result.keys[i]: row for i, row in own.to_dict("index").items()}))
    every = (row for _, _, found in columns for row in found.values())
    rounding = Rounding.of((around(row["estimate"], row["std_error"]) for row in every), False, digits)
    order = sorted(printed, key=lambda key: key == "Intercept")
    rows: list[list[str]] = []
    styles: list[Style] = []
    for key in order:
        values, errors = zip(*(_cells(found.get(key), rounding) for _, _, found in columns))
        rows += [[printed[key], *values], ["", *errors]]
        styles += ["", "error"]
    footer = _footer(results, dropped, words)
    firsts = [not k or title != columns[k - 1][0] for k, (title, _, _) in enumerate(columns)]
    for label, texts in footer.items():
        rows.append([label, *(texts[title] if first else "" for (title, _, _), first in zip(columns, firsts))])
        styles.append("footer")
    kinds = list(dict.fromkeys(result.kind for result in results.values()))
    series = {
        title if heading == title else f"{title}: {heading}": {
            2 * k: _point(found[key]) for k, key in enumerate(order) if key in found
        }
        for title, heading, found in columns
    }
    title = " and ".join(kinds).capitalize()
    said = {name: [*([f"{one.kind}."] if kinds[1:] else []), *one.notes] for name, one in results.items()}
    explained = ["The pseudo-R² is McFadden's."] if "Pseudo-R²" in footer else []
    if any(_INTERACTED in texts.values() for texts in footer.values()):
        explained.append(
            f"{_INTERACTED}: the coefficients of the variables that it is crossed with hold where it is 0, or at its "
            "reference level."
        )
    return Sheet(
        title,
        ["", *(heading for _, heading, _ in columns)],
        rows,
        lead=_shared({name: [f"Dependent variable: {one.outcome}"] for name, one in results.items()}),
        cautions=(*_comparability(models), *_shared({name: one.cautions for name, one in results.items()})),
        notes=(*_shared(said), _KEY, *explained),
        styles=tuple(styles),
        spanners=tuple(spanners),
        chart=Chart(title, series, null=0, decimals=digits),
    )


def _point(row: Mapping[str, float]) -> PointEstimate:
    return row["estimate"], row["conf_low"], row["conf_high"]


def _cells(row: Mapping[str, float] | None, rounding: Rounding) -> tuple[str, str]:
    """An estimate with its stars, and its error in brackets."""
    if row is None:
        return "", ""
    value, error = row["estimate"], row["std_error"]
    stars = "".join("*" for limit in _STARRED if row["p_value"] < limit)
    size = around(value, error)

    def written(number: float) -> str:
        # Beside stars, a bound such as <0.001 would be read as a p-value.
        text = rounding.write(number, size)
        return numbers.scientific(number) if "<" in text or ">" in text else text

    return (written(value) or "n/a") + stars, "" if np.isnan(error) else f"({written(error)})"


def _footer(results: Mapping[str, Result], dropped: Sequence[str], words: DisplayNames) -> dict[str, dict[str, str]]:
    """Which results have each dropped term and absorbed factor, and their statistics."""
    unseen = [*dropped, *(name for result in results.values() for name in result.absorbed)]
    footer = {
        words.term(name): {title: _holds(result, name, dropped) for title, result in results.items()}
        for name in unseen
        if name != "Intercept"
    }
    own = [name for one in results.values() for name in one.statistics if name not in _STATISTICS]
    for name in dict.fromkeys([*own, *_STATISTICS]):
        footer[name] = {title: one.statistics.get(name, "") for title, one in results.items()}
    return {label: texts for label, texts in footer.items() if any(texts.values())}


def _holds(result: Result, name: str, dropped: Sequence[str]) -> str:
    if name not in dropped:
        # The row is about effects for each level, which a straight line in the same variable is not.
        return "Yes" if name in (*result.absorbed, *result.factors) else "No"
    shown = {one for names in result.names if names.isdisjoint(dropped) for one in names}
    if any(name in names and not names.isdisjoint(shown) for names in result.names):
        return _INTERACTED
    return "Yes" if name in {*result.held, *result.absorbed} else "No"


def _comparability(models: Mapping[str, Model]) -> list[str]:
    """Only likelihoods that are printed can be wrongly compared."""
    printed = {title: model for title, model in models.items() if not is_linear(model)}
    return [*(different_samples(models) if models else []), *unlike_likelihoods(printed)]


def _shared(lines: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """What holds for some columns, under their names, and then once what holds for all."""
    common = [line for line in next(iter(lines.values())) if all(line in own for own in lines.values())]
    groups: dict[str, list[str]] = {}
    for title, own in lines.items():
        if rest := [line for line in own if line not in common]:
            groups.setdefault(" ".join(line.rstrip(".") + "." for line in rest), []).append(title)
    return (*(f"{', '.join(titles)}: {text}" for text, titles in groups.items()), *common)

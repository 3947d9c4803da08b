"""A paper's first table: its rows, its notes and its frame."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.errors import counted, listing
from glmfit.estimands.description import Described, Description, describe
from glmfit.estimands.mean_description import mean_description
from glmfit.estimands.summary_choice import FEW_VALUES, SKEWED
from glmfit.formula.frames import is_imputed
from glmfit.report import numbers
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import outside_subset
from glmfit.report.plots.balance import love_plot
from glmfit.report.sheet import Sheet, Style
from glmfit.report.table import Table

_STATISTICS = ("n", "percent", "mean", "sd", "median", "q1", "q3", "missing")
_SUMMARIES = {"count": "n (%)", "mean": "mean (SD)", "median": "median (IQR)"}
# A survey's table gives the error of each mean and percentage, and counts the rows that lack a value.
_SURVEY_STATISTICS = ("se", "missing_rows")
_SURVEY_SUMMARIES = _SUMMARIES | {"count": "% (SE)", "mean": "mean (SE)"}
# Under this spread a mean has at least one decimal. A median has no such floor, as its cell holds three numbers.
_WHOLE_FROM = 100
_SECONDS_IN_A_DAY = 86_400

StyledRow = tuple[Style, list[str]]


def description_table(
    data: Any, variables: Any, by: Any, summary: Any, per_row: Mapping[str, Any], labels: Any, digits: int | None
) -> Table:
    numbers.check_digits(digits)
    found = (mean_description if is_imputed(data) else describe)(data, variables, by, summary, per_row)
    known = [one.name for one in found.variables] + ([] if found.by is None else [found.by])
    words = DisplayNames.among(labels, known, "table")
    differences = [(words.variable(one.name), one.smd) for one in found.variables if len(found.levels) > 1]
    draw = partial(love_plot, differences, "Weighted" if "prob_weights" in found.roles else "Unweighted")
    # The sheet is made now, so that the table holds none of the rows.
    sheet = _sheet(found, words, digits)
    return Table(_frame(found), sheet, draw=draw)


def _frame(found: Description) -> pd.DataFrame:
    """A row for each number and each level. The groups' columns follow the whole sample's, with their level's name."""
    lines = [(one, k) for one in found.variables for k in range(len(one.levels))]
    columns: dict[str, Any] = {
        "variable": [one.name for one, _ in lines],
        "level": pd.Series([one.levels[k] for one, k in lines], dtype=object),
        "summary": [one.summary for one, _ in lines],
        "smd": [one.smd for one, _ in lines],
    }
    for g, suffix in enumerate(["", *(f"_{level}" for level in found.levels)]):
        for name in _STATISTICS if found.survey is None else (*_STATISTICS, *_SURVEY_STATISTICS):
            columns[name + suffix] = [
                one.statistics[name][g, k] if name in one.statistics else np.nan for one, k in lines
            ]
    return pd.DataFrame(columns)


def _sheet(found: Description, words: DisplayNames, digits: int | None) -> Sheet:
    is_weighted, has_smd = "prob_weights" in found.roles, len(found.levels) > 1
    count = partial(_fixed, _decimals(found.groups[0].size / 100) if is_weighted else 0)
    groups = ["Overall", *(_group_name(found.by or "", level, words) for level in found.levels)]
    # N has a row of its own, as in the header it would make the table too wide for a page.
    header, totals = ["", *groups], ["N", *(count(group.size) for group in found.groups)]
    lines: list[StyledRow] = [("", [*totals, ""] if has_smd else totals)]
    for one in found.variables:
        for k, (style, cells) in enumerate(_lines(one, words, count, digits)):
            smd = "" if k or math.isnan(one.smd) else "<0.001" if 0 < one.smd < 0.001 else f"{one.smd:.3f}"
            lines.append((style, [*cells, smd] if has_smd else cells))
    if is_weighted:
        for name, sizes in (
            ("Unweighted N", [_fixed(0, group.observed) for group in found.groups]),
            ("Effective N", [_fixed(1, group.effective) for group in found.groups]),
        ):
            lines.append(("footer", [name, *sizes, ""] if has_smd else [name, *sizes]))
    title = "Weighted characteristics" if is_weighted else "Characteristics"
    return Sheet(
        title if found.by is None else f"{title} by {words.variable(found.by)}",
        [*header, "SMD"] if has_smd else header,
        [cells for _, cells in lines],
        lead=tuple(_lead(found, words)),
        notes=tuple(_notes(found, words)),
        styles=tuple(style for style, _ in lines),
    )


def _group_name(by: str, level: Any, words: DisplayNames) -> str:
    """A bare 1 or True would say nothing."""
    is_worded = isinstance(level, str) or (by, str(level)) in words.given
    return words.level(by, level) if is_worded else words.setting({by: level})


def _lines(
    one: Described, words: DisplayNames, count: Callable[[float], str], digits: int | None
) -> Iterator[StyledRow]:
    name = words.variable(one.name) + (" (days)" if one.kind == "duration" else "")
    statistics, has_errors = one.statistics, "se" in one.statistics
    heading = f"{name}, {(_SURVEY_SUMMARIES if has_errors else _SUMMARIES)[one.summary]}"

    def counts(k: int) -> list[str]:
        if has_errors:
            pairs = zip(statistics["percent"][:, k], statistics["se"][:, k])
            return ["" if math.isnan(p) else f"{_percent(p, digits)} ({_percent(se, digits)})" for p, se in pairs]
        pairs = zip(statistics["n"][:, k], statistics["percent"][:, k])
        return ["" if math.isnan(percent) else f"{count(n)} ({_percent(percent, digits)})" for n, percent in pairs]

    if one.summary != "count":
        yield "", [heading, *_measures(one, digits)]
    elif one.kind == "flag" and not any((one.name, str(level)) in words.given for level in one.levels):
        yield "", [heading, *counts(1)]
    else:
        yield "heading", [heading, *("" for _ in statistics["n"])]
        for k, level in enumerate(one.levels if "percent" in statistics else ()):
            yield "level", [words.level(one.name, level), *counts(k)]
    if has_errors and statistics["missing"].any():
        yield "level", ["Missing (rows)", *map(partial(_fixed, 0), statistics["missing_rows"][:, 0])]
    elif statistics["missing"].any():
        yield "level", ["Missing", *map(count, statistics["missing"][:, 0])]


def _measures(one: Described, digits: int | None) -> list[str]:
    """A number's cells. All have the same decimals, which suit its spread."""
    values = {name: found[:, 0].tolist() for name, found in one.statistics.items()}
    spread = values["q3"][0] - values["q1"][0] if one.summary == "median" else 0
    spread = next((size for size in (spread, values["sd"][0], abs(values["mean"][0])) if size > 0), 1)
    spreads = values.get("se", values["sd"])
    spread = spreads[0] if one.summary == "mean" and spreads[0] > 0 else spread
    usual = max(_decimals(spread), int(one.summary == "mean" and spread < _WHOLE_FROM))
    plain = partial(_fixed, usual if digits is None else digits)
    write = partial(_date, "D" if spread >= 1 else "m") if one.kind == "date" else plain
    if one.summary == "median":
        quartiles = zip(values["median"], values["q1"], values["q3"])
        # A dash keeps the table on one page, but beside a minus sign or a date it would be misread.
        to = " to " if one.kind == "date" or any(low < 0 for low in values["q1"]) else "–"
        return ["" if math.isnan(m) else f"{write(m)} ({write(low)}{to}{write(high)})" for m, low, high in quartiles]
    unit = " days" if one.kind == "date" else ""
    return [
        "" if math.isnan(mean) else f"{write(mean)} ({'n/a' if math.isnan(sd) else plain(sd) + unit})"
        for mean, sd in zip(values["mean"], spreads)
    ]


def _decimals(spread: float) -> int:
    """Enough for two significant digits of the spread."""
    return max(1 - math.floor(math.log10(spread)), 0)


def _fixed(decimals: int, value: float) -> str:
    # A year has no comma.
    return f"{value:z,.{decimals}f}" if abs(value) >= 10_000 else f"{value:z.{decimals}f}"


def _percent(value: float, digits: int | None) -> str:
    if math.isnan(value):
        return "n/a"
    decimals = 1 if digits is None else digits
    text = _fixed(decimals, value)
    return f"<{_fixed(decimals, 10.0**-decimals)}" if value and not float(text) else text


def _date(unit: str, days: float) -> str:
    moment = np.datetime64(round(days * _SECONDS_IN_A_DAY), "s")
    return str(moment.astype(f"datetime64[{unit}]")).replace("T", " ")


def _lead(found: Description, words: DisplayNames) -> Iterator[str]:
    sample = found.sample
    yield from outside_subset(sample)
    for name, count in sample.missing.items():
        what = "weight" if name != found.by and name in found.roles.values() else words.variable(name.rstrip("="))
        yield f"Left out for a missing {what}: {count:,} of {counted(sample.inside, 'row')}"
    if sample.weightless:
        yield f"Left out for weight 0: {counted(sample.weightless, 'row')}"
    if found.survey is not None:
        yield f"Survey design: {found.survey.words}"
    if found.imputations:
        errors = "" if found.survey is None else ", with errors by Rubin's rules"
        yield f"Averaged over {found.imputations} imputations{errors}"


def _notes(found: Description, words: DisplayNames) -> Iterator[str]:
    if found.has_defaults:
        spread = "SD" if found.survey is None else "SE"
        yield (
            f"Unless chosen otherwise, numbers have their mean ({spread}), or their median (IQR) if the skewness is "
            f"beyond ±{SKEWED:g}; whole numbers with up to {FEW_VALUES} values are counted."
        )
    if any(one.statistics["missing"].any() for one in found.variables):
        yield "Percentages and summaries are of the values that are not missing."
    if found.survey is not None:
        yield "N is the sum of the weights, and the effective N is Kish's. SE: standard error under the design."
    elif "prob_weights" in found.roles:
        yield "Counts are sums of weights. The effective N is Kish's."
    if len(found.levels) > 1:
        pairs = ", averaged over all pairs of groups" if len(found.levels) > 2 else ""
        yield f"SMD: absolute standardised mean difference{pairs}; Yang and Dalton's for levels."
    if found.left_out:
        causes = [f"{words.variable(name)} ({cause})" for name, cause in found.left_out.items()]
        yield f"Not summarised: {listing(causes, len(causes), quote=False)}."

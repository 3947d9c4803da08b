"""The tables of a trial or an exposure study: treatment effect, subgroups and interaction."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmfit.errors import counted
from glmfit.estimands.arms import Arms, cell_counts
from glmfit.estimands.estimates import Estimates, key_columns
from glmfit.estimands.interaction import interaction
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.subgroups import Subgroups
from glmfit.estimands.treatment import TreatmentEffect, number_needed_to_treat, treatment_effect
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import covariates, interval_words, method_notes
from glmfit.report.ratio_tables import counts_header, require_ratio, with_model_notes
from glmfit.report.rounding import Rounding
from glmfit.report.sheet import Chart, Sheet, Style
from glmfit.report.table import Table

_LIMITS = ["estimate", "conf_low", "conf_high"]


def _counts(cell: tuple[float, float] | None) -> str:
    if cell is None:
        return ""
    events, size = cell
    if np.isnan(events):
        return numbers.count(size)
    return numbers.events(events, size)


def _cells(row: Any, is_ratio: bool, digits: int | None, times: float = 1) -> list[str]:
    """An estimate, its interval and its p-value. Each row is a measure of its own, so it is rounded alone."""
    point = times * row.estimate, times * row.conf_low, times * row.conf_high
    return [*Rounding.of([point], is_ratio, digits).with_limits(point), numbers.p_value(row.p_value)]


def _section(rows: int) -> list[Style]:
    """The styles of a heading and the rows beneath it."""
    return ["level" if row else "heading" for row in range(rows)]


def _frame(parts: Sequence[Estimates]) -> pd.DataFrame:
    return pd.concat([part.frame for part in parts], ignore_index=True)


def treatment_table(model: Model, arm: Any, level: float, labels: Any, digits: int | None) -> Table:
    numbers.check_digits(digits)
    words, found = DisplayNames.read(labels, [model.spec]), treatment_effect(model, arm, level)
    is_risk = found.measure == "risk"
    frame = _frame([found.means, found.differences, *found.ratios])
    if is_risk:
        frame = pd.concat([frame, number_needed_to_treat(found.differences.frame)], ignore_index=True)

    def layout() -> Sheet:
        counts, names = cell_counts(model, [arm]), [words.level(arm, value) for value in found.arms.levels]
        times, own_digits = (100, 1 if digits is None else digits) if is_risk else (1, digits)
        rows = [["Risk, %" if is_risk else "Mean", "", "", "", ""]]
        for name, value, row in zip(names, found.arms.levels, found.means.frame.itertuples()):
            rows.append([name, _counts(counts.get((value,))), *_cells(row, False, own_digits, times)])
        styles: list[Style] = _section(1 + len(names))
        points = {}
        for k, name in enumerate(names[1:]):
            rows.append([f"{name} vs {names[0]}", "", "", "", ""])
            difference = found.differences.frame.iloc[k]
            term = "Risk difference, percentage points" if is_risk else "Mean difference"
            points[len(rows)] = tuple(times * difference[_LIMITS].to_numpy(float))
            rows.append([term, "", *_cells(difference, False, own_digits, times)])
            for ratio in (part.frame.iloc[k] for part in found.ratios):
                rows.append([ratio.term.capitalize(), "", *_cells(ratio, True, digits)])
            if is_risk:
                rows.append(_needed_row(frame[frame["term"] == "NNT"].iloc[k], difference.estimate, digits))
            styles += _section(len(rows) - len(styles))
        interval = numbers.interval_name(level)
        header = ["", counts_header(model.spec), "estimate", interval, "p"]
        chart = Chart(f"{term} ({interval})", {"": points}, null=0, decimals=own_digits, counts=(1,))
        sheet = Sheet(f"Effect of {words.variable(arm)}", header, rows, styles=tuple(styles), chart=chart)
        return with_model_notes(sheet, model, *_treatment_notes(model, found, frame, words), words=words)

    return Table(frame, layout)


def _needed_row(row: Any, difference: float, digits: int | None) -> list[str]:
    value, low, high = (numbers.estimate(one, digits).replace("inf", "∞") for one in row[_LIMITS])
    term = f"Number needed to treat, for one event {'fewer' if difference < 0 else 'more'}"
    return [term, "", value, f"{low} to ∞ to {high}" if row.conf_high < 0 else f"{low} to {high}", ""]


def _treatment_notes(model: Model, found: TreatmentEffect, frame: pd.DataFrame, words: DisplayNames) -> list[str]:
    others = covariates(model, [found.arms.name], words)
    adjusted = f", adjusted for {others}" if others else ""
    notes = [
        f"{model.wording.title}{adjusted}. Each arm's {found.measure} is averaged over all participants.",
        "Intervals are from influence values (Ye et al. 2023). They assume that the arms were randomised.",
    ]
    if model.spec.sampling.clusters or model.spec.survey:
        notes.append(f"{found.means.covariance.description}.")
    if (frame["conf_high"][frame["term"] == "NNT"] < 0).any():
        notes.append("The number needed to treat passes through infinity: a negative one is for the opposite effect.")
    if model.is_firth or (model.family is not None and model.family.link.name != model.family.canonical):
        notes.append(
            "The estimates rely on the model being right, as it is not maximum likelihood with a canonical link."
        )
    return notes


def subgroup_table(
    overall: Subgroups, parts: Sequence[Subgroups], arms: Arms, measure: str, labels: Any, digits: int | None
) -> Table:
    model, words = overall.model, DisplayNames.read(labels, [part.model.spec for part in parts])
    frames = [part.estimates.frame for part in parts]
    frames = [
        pd.concat(
            [
                pd.DataFrame({"subgroup": part.name, "level": pd.Series(part.levels, dtype=object)}),
                own.drop(columns=key_columns(own)),
            ],
            axis=1,
        ).assign(p_interaction=part.p_interaction)
        for part, own in zip(parts, frames)
    ]

    def layout() -> Sheet:
        is_ratio, times = measure.endswith("ratio"), 100 if measure == "risk difference" else 1
        name = f"{measure}, percentage points" if times == 100 else measure
        rows: list[list[str]] = []
        styles: list[Style] = []
        points = {}
        every = (times * part.estimates.frame[_LIMITS].to_numpy(float) for part in (overall, *parts))
        rounding = Rounding.of((tuple(row) for own in every for row in own), is_ratio, digits)
        for part in (overall, *parts):
            counts = cell_counts(part.model, [*filter(None, [part.name]), arms.name])
            if part.name is not None:
                rows.append([words.variable(part.name), "", "", "", "", numbers.p_value(part.p_interaction)])
                styles.append("heading")
            for value, row in zip(part.levels, part.estimates.frame.itertuples()):
                label, within = ("Overall", ()) if part.name is None else (words.level(part.name, value), (value,))
                by_arm = [_counts(counts.get((*within, one))) for one in reversed(arms.levels)]
                points[len(rows)] = times * row.estimate, times * row.conf_low, times * row.conf_high
                rows.append([label, *by_arm, *rounding.with_limits(points[len(rows)]), ""])
                styles.append("heading" if part.name is None else "level")
        interval, names = (
            numbers.interval_name(overall.estimates.level),
            [words.level(arms.name, v) for v in arms.levels],
        )
        axis = f"{name.capitalize()}, {names[1]} vs {names[0]} ({interval})"
        sheet = Sheet(
            f"Effect of {words.variable(arms.name)} in subgroups",
            ["", *reversed(names), name, interval, "p for interaction"],
            rows,
            styles=tuple(styles),
            spanners=((counts_header(model.spec), 1, 3),),
            chart=Chart(axis, {"": points}, is_ratio, float(is_ratio), digits, (1, 2), tests=5),
        )
        sheet = with_model_notes(sheet, model, *_subgroup_notes(overall, parts, arms, measure, words), words=words)
        own = [f"{words.variable(str(part.name))}: {one}" for part in parts for one in cautions(part.model, words)]
        return replace(sheet, cautions=(*sheet.cautions, *(one for one in own if not one.endswith(sheet.cautions))))

    return Table(pd.concat(frames, ignore_index=True), layout)


def _subgroup_notes(
    overall: Subgroups, parts: Sequence[Subgroups], arms: Arms, measure: str, words: DisplayNames
) -> list[str]:
    model = overall.model
    others = covariates(model, [arms.name], words)
    notes = [
        "Each variable has a model of its own, with its interaction added"
        + (f", adjusted for {others}." if others else "."),
        f"p is from the Wald test that the {measure}s are equal, and is not adjusted for the number of variables.",
    ]
    for part in parts:
        if lost := model.sample.nobs - part.model.sample.nobs:
            notes.append(f"{words.variable(str(part.name))} is missing in {counted(lost, 'row')}.")
    is_own = measure == model.wording.ratio
    intervals = (
        interval_words(model, choose_method(model, None))
        if is_own
        else "Delta-method intervals of averaged predictions"
    )
    return [*notes, *method_notes(model, intervals, named=True)]


def interaction_table(model: Model, a: Any, b: Any, level: float, labels: Any, digits: int | None) -> Table:
    numbers.check_digits(digits)
    ratio, words = require_ratio(model), DisplayNames.read(labels, [model.spec])
    found = interaction(model, a, b, level, choose_method(model, None))
    parts = [found.joint, found.first_within, found.second_within, found.additive, found.multiplicative]

    def layout() -> Sheet:
        (u0, *us), (v0, *vs) = found.first.levels, found.second.levels
        counts, cells = cell_counts(model, [a, b]), list(itertools.product(found.first.levels, found.second.levels))
        pairs = [f" ({words.setting({a: u, b: v})})" if len(cells) > 4 else "" for u in us for v in vs]

        def within(name: str, levels: Sequence[Any], other: Arms) -> list[str]:
            changes = (f"{words.level(name, value)} vs {words.level(name, levels[0])}" for value in levels[1:])
            return [f"{change}, at {words.setting({other.name: at})}" for change in changes for at in other.levels]

        sections = [
            ("Against one reference", [words.setting({a: u, b: v}) for u, v in cells[1:]]),
            (f"Ratios for {words.variable(a)}", within(a, found.first.levels, found.second)),
            (f"Ratios for {words.variable(b)}", within(b, found.second.levels, found.first)),
            ("Additive interaction", [term + pair for pair in pairs for term in ("RERI", "AP")]),
            ("Multiplicative interaction", [f"Ratio of {ratio}s{pair}" for pair in pairs]),
        ]
        rows: list[list[str]] = []
        styles: list[Style] = []
        points: dict[int, Any] = {1: None}
        for part, (heading, names) in zip(parts, sections):
            rows.append([heading, "", "", "", ""])
            if part is found.joint:
                rows.append([words.setting({a: u0, b: v0}), _counts(counts.get((u0, v0))), "1", "reference", ""])
            for k, (name, row) in enumerate(zip(names, part.frame.itertuples())):
                if part is not found.additive:
                    points[len(rows)] = row.estimate, row.conf_low, row.conf_high
                counted_here = _counts(counts.get(cells[k + 1])) if part is found.joint else ""
                rows.append([name, counted_here, *_cells(row, part is not found.additive, digits)])
            styles += _section(len(rows) - len(styles))
        interval = numbers.interval_name(level)
        sheet = Sheet(
            f"Interaction of {words.variable(a)} and {words.variable(b)}, by {ratio}s",
            ["", counts_header(model.spec), "estimate", interval, "p"],
            rows,
            styles=tuple(styles),
            chart=Chart(f"{ratio.capitalize()} ({interval})", {"": points}, True, 1.0, digits, (1,)),
        )
        notes = [
            "RERI is the relative excess risk due to interaction, and AP is its share of the joint ratio. Both are 0 "
            "without additive interaction. Their intervals are by the delta method."
        ]
        if ratio.endswith("odds ratio"):
            notes.append("From odds ratios, they are those of the risks only if the event is rare.")
        if any(value < 0 for value, (u, v) in zip(found.joint.values, cells[1:]) if u == u0 or v == v0):
            notes.append("An exposure is preventive. AP is meant for a reference that has the lowest risk.")
        return with_model_notes(
            sheet, model, *notes, *method_notes(model, interval_words(model, choose_method(model, None))), words=words
        )

    return Table(_frame(parts), layout)

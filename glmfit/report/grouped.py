"""Grouped: lines of ratios under their headings, gathered from any number of models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from glmfit.estimands.interval_method import IntervalMethod
from glmfit.estimands.level_counts import counts_events, level_counts, level_exposures
from glmfit.hypotheses.anova import joint_p_value, term_p_values
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.labels import DisplayNames
from glmfit.report.ratio_lines import Line, RatioLines
from glmfit.report.rounding import Rounding
from glmfit.report.sheet import Chart, PointEstimate, Sheet, Style

#: A heading, and one of its levels or None.
Key = tuple[str, str | None]


@dataclass
class Series:
    """One model's numbers, or one outcome's, by line."""

    name: str
    #: None for a reference level.
    points: dict[Key, PointEstimate | None] = field(default_factory=dict)
    p_values: dict[Key, float] = field(default_factory=dict)
    #: The headings whose numbers carry a dagger.
    marked: set[str] = field(default_factory=set)


@dataclass
class GroupedLines:
    """Lines under their headings, gathered from any number of models."""

    labels: DisplayNames
    levels: dict[str, dict[str | None, None]] = field(default_factory=dict)
    series: dict[str, Series] = field(default_factory=dict)
    counts: dict[Key, str] = field(default_factory=dict)
    #: What the counts are.
    counted: str = ""
    notes: dict[str, None] = field(default_factory=dict)

    def add(
        self, name: str, model: Model, found: RatioLines, method: IntervalMethod | None, mark: bool = False
    ) -> None:
        """`method` decides the kind of joint test, and None leaves them out."""
        values = found.estimates.frame[["estimate", "conf_low", "conf_high", "p_value"]].to_numpy().tolist()
        self.notes |= dict.fromkeys(found.notes)
        for position, (outcome, places) in enumerate(found.places.items()):
            title = ": ".join(filter(None, [name, "" if outcome is None else self._outcome(model, outcome, method)]))
            series = self.series.setdefault(title, Series(title))
            for given in found.lines:
                for line in self._with_flag_levels(model, given):
                    key = line.heading, line.level
                    self.levels.setdefault(line.heading, {})[line.level] = None
                    self._count(model, line)
                    if line.ratio is not None and line.ratio in places:
                        estimate, low, high, series.p_values[key] = values[places[line.ratio]]
                        series.points[key] = estimate, low, high
                    elif line.ratio is None and line.level is not None:
                        series.points[key] = None
                    if mark:
                        series.marked.add(line.heading)
                if method is not None and (not position or model.kind.fits_classes_apart):
                    self._test(model, given, method, series, position)

    def _outcome(self, model: Model, outcome: Any, method: IntervalMethod | None) -> str:
        if method is None:
            return self.labels.level(model.spec.outcome.name, outcome)
        return self.labels.versus(model, outcome)

    def _with_flag_levels(self, model: Model, line: Line) -> list[Line]:
        """A 0/1 column is shown as a factor, so that both groups have their counts."""
        if line.counted is None or line.level is not None or not level_counts(model, i := line.counted[0]):
            return [line]
        absent, present = (self.labels.level(model.spec.factors[i].label, value) for value in (0, 1))
        return [Line(line.heading, absent, counted=(i, 0)), replace(line, level=present, counted=(i, 1))]

    def _count(self, model: Model, line: Line) -> None:
        i, code = line.counted or (0, None)
        if code is None or not (counts := level_counts(model, i)):
            return
        events, size = counts[code]
        if rates := level_exposures(model, i):
            self.counted, text = "events/exposure", "/".join(map(numbers.count, rates[code]))
        elif counts_events(model.spec):
            self.counted, text = "events/N (%)", numbers.events(events, size)
        else:
            self.counted, text = "N", numbers.count(size)
        self.counts[line.heading, line.level] = text

    def _test(self, model: Model, line: Line, method: IntervalMethod, series: Series, position: int) -> None:
        term, key = line.tested, (line.heading, None)
        if (term is None and not line.differences) or key in series.p_values:
            return
        # The test of one coefficient is on its own line already.
        if term is not None and len(term.columns) == 1 and (line.level is not None or line.ratio is not None):
            return
        test = method.joint_test(model)
        if term is None:
            p_value = joint_p_value(model, line.differences, test, position)
        else:
            p_value = found[position] if (found := term_p_values(model, test).get(term.name)) else np.nan
        if np.isnan(p_value):
            return
        series.p_values[key] = p_value
        kind = "penalised likelihood-ratio" if model.is_firth else "likelihood-ratio"
        if test == "wald":
            kind = "Wald"
        if term:
            kind = f"type II {kind}"
        what = "the whole term" if term else "the interaction: that the variable's ratios are equal in these strata"
        if model.predictor.has_reference:
            what += ", for all outcomes"
        self.notes[f"A p-value beside a heading tests {what} ({kind} test)."] = None

    def sheet(
        self,
        title: str,
        name: str,
        level: float,
        digits: int | None,
        counts: bool = False,
        footer: Sequence[tuple[str, Mapping[str, str]]] = (),
    ) -> Sheet:
        """`name` is what the estimates are, `counts` adds the counts, and `footer` has rows of text by series."""
        is_ratio, interval = name.endswith("ratio"), numbers.interval_name(level)
        series, compact = list(self.series.values()), len(self.series) > 1
        short = "OR" if name == "odds ratio" else name
        columns = [f"{short} ({interval})", "p"] if compact else [name, interval, "p"]
        leading = ["", self.counted] if counts and self.counts else [""]
        keys = [(heading, at) for heading, levels in self.levels.items() for at in dict.fromkeys([None, *levels])]
        rounding = Rounding.of((point for one in series for point in one.points.values()), is_ratio, digits)
        rows = []
        for key in keys:
            row = [key[0] if key[1] is None else key[1], self.counts.get(key, "")][: len(leading)]
            for one in series:
                cells = ["", ""]
                if (point := one.points.get(key)) is not None:
                    cells = list(rounding.with_limits(point))
                    if key[0] in one.marked:
                        cells[0] += "†"
                elif key in one.points:
                    cells = [numbers.fixed(float(is_ratio), rounding.decimals), "reference"]
                if compact:
                    cells = [f"{cells[0]} ({cells[1]})" if cells[1] else cells[0]]
                row += cells
                row.append(numbers.p_value(one.p_values.get(key, np.nan)))
            rows.append(row)
        for label, texts in footer:
            blanks = [""] * (len(columns) - 1)
            rows.append([label, ""][: len(leading)] + [c for one in series for c in (texts.get(one.name, ""), *blanks)])
        styles: list[Style] = ["heading" if at is None else "level" for _, at in keys]
        styles += ["footer"] * len(footer)
        starts = range(len(leading), len(leading) + len(columns) * len(series), len(columns))
        points = {one.name: {i: one.points[key] for i, key in enumerate(keys) if key in one.points} for one in series}
        marked = {one.name: [i for i, key in enumerate(keys) if key[0] in one.marked] for one in series}
        axis, counted = f"{name.capitalize()} ({interval})", tuple(range(1, len(leading)))
        return Sheet(
            title,
            leading + columns * len(series),
            rows,
            notes=tuple(self.notes),
            styles=tuple(styles),
            spanners=tuple((one.name, at, at + len(columns)) for one, at in zip(series, starts) if one.name),
            chart=Chart(axis, points, is_ratio, float(is_ratio), digits, counted, marked),
        )

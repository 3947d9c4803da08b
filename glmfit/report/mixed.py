"""The tables of a mixed model's random part, and what its summary says of it."""

import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.errors import choose, listing
from glmfit.estimands.mixed import conditional_modes, result_of
from glmfit.estimands.variances import Quantity, clustering, components, linear_estimates, with_intervals
from glmfit.formula.random import effect_slices
from glmfit.formula.terms import column_labels
from glmfit.hypotheses.distributions import DEFAULT_LEVEL
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.coefficient_labels import in_words
from glmfit.report.labels import DisplayNames
from glmfit.report.level_tables import level_table
from glmfit.report.notes import NO_INTERVALS, profile_name
from glmfit.report.plots.caterpillar import caterpillar
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table
from glmfit.report.tables import estimate_sheet

# With this many groups, the 95% interval of a term that is constant within them covers about 92%.
_FEW_GROUPS = 30
_MODES = (
    "Conditional modes, on the scale of the linear predictor. They are shrunk towards 0, and their errors take "
    "the model's estimates as known."
)


def _require_random(model: Model, task: str) -> None:
    model.kind.require(Ability.RANDOM_EFFECTS, task, model.wording.title)


def _words(model: Model, labels: Any) -> DisplayNames:
    return DisplayNames.read(labels, [model.spec], [term.name for term in model.spec.random])


def _name(model: Model, quantity: Quantity, words: DisplayNames) -> str:
    if quantity.kind not in ("sd", "correlation"):
        return quantity.term
    names = [_effect_labels(model, words)[j] for j in quantity.effects]
    return f"SD of {names[0]}" if quantity.kind == "sd" else f"correlation of {names[0]} and {names[1]}"


def _effect_labels(model: Model, words: DisplayNames) -> list[str]:
    spec, labels = model.spec, []
    for term in (term for random in spec.random for term in random.terms):
        is_plain = len(term.columns) == 1 and not any(spec.factors[i].levels for i in term.factors)
        own = column_labels(term, spec.factors)
        labels += [words.crossing(spec, term.factors)] if is_plain else [in_words(text, model, words) for text in own]
    return labels


def summary_notes(model: Model, words: DisplayNames) -> list[str]:
    quantities = [*components(model.spec), *clustering(model)]
    values = linear_estimates(model, quantities, DEFAULT_LEVEL).values
    by_group: dict[str, list[str]] = {}
    for quantity, value in zip(quantities, values):
        if not np.isnan(value):
            with np.errstate(over="ignore"):
                shown = numbers.number(quantity.shown(value)[0], 3)
            by_group.setdefault(quantity.group, []).append(f"{_name(model, quantity, words)} {shown}")
    lines = [f"Random effects of {words.variable(group)}: {', '.join(parts)}." for group, parts in by_group.items()]
    return [*lines, *boundary_notes(model, words), *few_groups(model, words)]


def few_groups(model: Model, words: DisplayNames) -> list[str]:
    counts = result_of((*model.imputations, model)[0]).counts
    count, name = min(zip(counts, (term.name for term in model.spec.random)))
    note = (
        f"With {count} groups of {words.variable(name)}, their variance tends to be understated, and the intervals of "
        "terms that are constant within them too narrow."
    )
    return [note] if count < _FEW_GROUPS else []


def footer(model: Model) -> dict[str, str]:
    """The variance components, for the foot of a column of `compare`."""
    quantities = components(model.spec)
    values = linear_estimates(model, quantities, DEFAULT_LEVEL).values
    return {
        f"{one.group}: {_name(model, one, DisplayNames())}": numbers.fixed(v, 3) for one, v in zip(quantities, values)
    }


def boundary_notes(model: Model, words: DisplayNames) -> list[str]:
    """Where the estimates are at the edge of their range, in plain words."""
    if model.imputations:
        return []
    loadings, labels, notes = result_of(model).loadings, _effect_labels(model, words), []
    for term, own in zip(model.spec.random, effect_slices(model.spec.random)):
        group, sizes = words.variable(term.name), np.linalg.norm(loadings[own], axis=1)
        if flat := [label for label, size in zip(labels[own], sizes) if not size]:
            what = "" if term.is_intercept else f" in {listing(flat, 4, False)}"
            notes.append(f"The groups of {group} differ{what} no more than by chance, so that variance is 0.")
        units = loadings[own][sizes > 0] / sizes[sizes > 0, None]
        if len(units) > 1 and np.linalg.matrix_rank(units) < len(units):
            notes.append(f"The effects of {group} are perfectly correlated: one fewer describes the groups as well.")
    return notes


def variance_table(model: Model, level: float, ci: str | None, labels: Any, digits: int | None) -> Table:
    _require_random(model, "variance_components()")
    words = _words(model, labels)
    notes = ["On the scale of the linear predictor.", *boundary_notes(model, words)]
    return _table(model, components(model.spec), "Variance components", notes, level, ci, words, digits)


def clustering_table(model: Model, level: float, ci: str | None, labels: Any, digits: int | None) -> Table:
    _require_random(model, "intraclass_correlation()")
    if not (quantities := clustering(model)):
        raise ValueError(
            "intraclass_correlation() is for random intercepts, under the logit, probit, cloglog or log link. With a "
            "random slope it differs from row to row. Use variance_components()."
        )
    kinds, notes = {quantity.kind for quantity in quantities}, []
    if "intraclass correlation" in kinds:
        notes.append("The correlation is that of two rows of one group, on the latent scale.")
        if len(model.spec.random) > 1:
            notes.append("Where it is profiled, it combines the limits of each variance, and so is cautious.")
    if "median ratio" in kinds:
        notes.append("The median ratio sets the higher of two groups drawn at random against the lower.")
    return _table(model, quantities, "Variation between groups", notes, level, ci, _words(model, labels), digits)


def _table(
    model: Model,
    quantities: Sequence[Quantity],
    title: str,
    notes: Sequence[str],
    level: float,
    ci: str | None,
    words: DisplayNames,
    digits: int | None,
) -> Table:
    numbers.check_digits(digits)
    found, are_profiled = with_intervals(model, quantities, level, ci)
    terms = [_name(model, quantity, words) for quantity in quantities]
    profile = f"{profile_name(model)} intervals"
    method = "Wald intervals, on a log or logit scale unless they reach the edge of the range"
    if all(are_profiled):
        method = profile
    elif any(are_profiled):
        named = (f"{term} ({words.variable(one.group)})" for term, one in zip(terms, quantities))
        method += f"; {profile.lower()} for {listing(itertools.compress(named, are_profiled), 6, False)}"
    notes = [*notes, NO_INTERVALS if model.estimation.no_inference else f"{method}."]

    def layout() -> Sheet:
        frame = found.frame.assign(group=list(map(words.variable, found.frame["group"])))
        return estimate_sheet(frame, title, "estimate", level, notes, terms, digits, cautions(model, words))

    return Table(found, layout)


def random_effects(model: Model, group: Any, term: Any, level: float, labels: Any, digits: int | None) -> Table:
    _require_random(model, "random_effects()")
    numbers.check_digits(digits)
    words, frame = _words(model, labels), conditional_modes(model, level)
    for name, chosen in (("group", group), ("term", term)):
        if chosen is not None:
            choose(name, chosen, tuple(frame[name].unique()))
            frame = frame[frame[name] == chosen].reset_index(drop=True)
    effects = (name for random in model.spec.random for name in model.spec.with_terms(random.terms).names)
    names = dict(zip(effects, _effect_labels(model, words)))
    layout = partial(_modes_sheet, names, cautions(model, words), level, words, digits)
    return level_table(frame, ["group", "term"], layout, partial(caterpillar, frame, names, words, level))


def _modes_sheet(
    names: Mapping[str, str],
    warned: Sequence[str],
    level: float,
    words: DisplayNames,
    digits: int | None,
    frame: pd.DataFrame,
    *notes: str,
) -> Sheet:
    levels, terms = list(map(words.level, frame["group"], frame["level"])), [names[name] for name in frame["term"]]
    frame = frame.assign(group=list(map(words.variable, frame["group"])), level=levels, p_value=np.nan)
    return estimate_sheet(frame, "Random effects", "mode", level, (*notes, _MODES), terms, digits, warned)

"""Several models in one table: rivals, or the crude models beside the adjusted one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmfit.errors import listing
from glmfit.estimands.estimates import STATISTICS
from glmfit.estimands.increments import Increments
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.ratios import ratios
from glmfit.estimands.variables import names_of
from glmfit.formula.spec import Spec
from glmfit.formula.terms import cells
from glmfit.inference import statistics
from glmfit.inference.model import Model
from glmfit.inference.r_squared import r_squared
from glmfit.inference.same_sample import same_sample
from glmfit.models.kind import Ability
from glmfit.models.mixed.result import MixedResult
from glmfit.report import mixed, numbers
from glmfit.report.cautions import cautions, overdispersion
from glmfit.report.coefficient_labels import in_words
from glmfit.report.grouped import GroupedLines
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import interval_words, method_notes, subject
from glmfit.report.ratio_lines import Line, RatioLines, ratio_lines
from glmfit.report.ratio_tables import require_ratio, with_model_notes
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table


def _stacked(parts: Sequence[tuple[str, Model, RatioLines]]) -> pd.DataFrame:
    frames = [found.estimates.frame.assign(model=name, method=model.estimation.method) for name, model, found in parts]
    frame = pd.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)
    keys = [name for name in ("model", "method", "outcome", "term", "contrast") if name in frame]
    return frame[[*keys, *STATISTICS, *(["df", "fmi"] if "fmi" in frame else [])]].fillna({"contrast": ""})


def _known(spec: Spec) -> list[str]:
    return [*spec.variables, *(name for f in spec.factors for name in (f.label, f.name))]


def comparison(
    models: Mapping[str, Model], per: Any, between: Any, level: float, ci: str | None, labels: Any, digits: int | None
) -> Table:
    numbers.check_digits(digits)
    words, first = DisplayNames.read(labels, [model.spec for model in models.values()]), next(iter(models.values()))
    kinds = {model.wording.ratio for model in models.values()}
    name = (first.wording.ratio if len(kinds) == 1 else None) or "coefficient"
    for option, given in (("per=", per), ("between=", between)):
        if isinstance(given, Mapping):
            known = dict.fromkeys(name for model in models.values() for name in _known(model.spec))
            names_of(first.spec, list(given), option, list(known))

    def within(model: Model, given: Any) -> Any:
        return {k: v for k, v in given.items() if k in _known(model.spec)} if isinstance(given, Mapping) else given

    parts = []
    for title, model in models.items():
        increments = Increments.read(model, [], within(model, per), within(model, between))
        estimated = ratios(model, [], increments, {}, level, choose_method(model, ci))
        found = ratio_lines(model, estimated, increments, words, name != "coefficient")
        parts.append((title, model, found))

    def layout() -> Sheet:
        grouped = GroupedLines(words)
        footer: dict[str, dict[str, str]] = {}
        described: dict[str, list[str]] = {}
        orders: dict[frozenset[str], list[str]] = {}
        for title, model, found in parts:
            method, known = choose_method(model, ci), len(grouped.series)
            own = [note if all(note in part[2].notes for part in parts) else f"{title}: {note}" for note in found.notes]
            lines = [_in_first_order(model.spec, line, orders) for line in found.lines]
            grouped.add(title, model, replace(found, lines=lines, notes=own), method)
            for label, text in _statistics(model).items():
                footer.setdefault(label, {})[list(grouped.series)[known]] = text
            described.setdefault(method_notes(model, interval_words(model, method), named=True)[0], []).append(title)
        filled = [(label, texts) for label, texts in footer.items() if any(texts.values())]
        # The variance components of a later model go beside those of the first.
        filled.sort(key=lambda row: row[0] in ("Log-likelihood", "AIC", "BIC"))
        sheet = grouped.sheet(f"{name.capitalize()}s", name, level, digits, footer=filled)
        methods = [f"{', '.join(titles)}: {text}" if len(described) > 1 else text for text, titles in described.items()]
        subjects = dict.fromkeys(subject(model, words) for model in models.values())
        lead = tuple(subjects) if len(subjects) == 1 else tuple(f"{t}: {subject(m, words)}" for t, m in models.items())
        warned = [f"{title}: {caution}" for title, model in models.items() for caution in cautions(model, words)]
        warned = [*different_samples(models), *unlike_likelihoods(models), *_unlike_estimands(models, name), *warned]
        return replace(sheet, lead=lead, cautions=tuple(warned), notes=(*sheet.notes, *methods))

    return Table(_stacked(parts), layout)


def _in_first_order(spec: Spec, line: Line, orders: dict[frozenset[str], list[str]]) -> Line:
    """An interaction's line, with its factors in the order in which the first model that has it wrote them."""
    term = line.tested
    if term is None or len(term.factors) < 2:
        return line
    names = [spec.factors[i].name for i in term.factors]
    order = orders.setdefault(frozenset(names), names)

    def reordered(text: str, factors: Sequence[int]) -> str:
        words = text.split(" × ")
        if len(words) != len(factors):
            return text
        return " × ".join(word for _, word in sorted(zip((order.index(spec.factors[i].name) for i in factors), words)))

    if order == names:
        return line
    level = line.level
    if level is not None and line.ratio is not None:
        cell = cells(term, spec.factors)[spec.names.index(line.ratio.keys["term"]) - term.start]
        level = reordered(level, [i for i, contrast, _ in cell if contrast is not None or spec.factors[i].width > 1])
    return replace(line, heading=reordered(line.heading, term.factors), level=level)


def _statistics(model: Model) -> dict[str, str]:
    values = {
        "Log-likelihood": statistics.statistic(model, "llf"),
        "AIC": statistics.aic(model),
        "BIC": statistics.bic(model),
    }
    shares = {name: numbers.fixed(share, 3) for name, share in zip(("R²", "Adjusted R²"), r_squared(model))}
    if model.spec.random:
        shares |= mixed.footer(model)
    return {"N": f"{model.sample.nobs:,}"} | shares | {k: numbers.fixed(v, 1) for k, v in values.items()}


def different_samples(models: Mapping[str, Model]) -> list[str]:
    """A caution where the models did not see the same outcomes in the same rows."""
    (title, first), *others = models.items()
    unlike = [name for name, model in others if not same_sample(first, model)]
    if not unlike:
        return []
    sizes = listing([f"{name} {model.sample.nobs:,}" for name, model in models.items()], 12, quote=False)
    return [
        f"Different samples: the rows, outcome or weights of {listing(unlike, 12, False)} differ from those of {title} "
        f"(N: {sizes}). Log-likelihood, AIC and BIC cannot be compared, and estimates may differ for that reason "
        "alone. Fit all to the same complete rows."
    ]


def _likelihood_kind(model: Model) -> str:
    if model.spec.strata:
        return f"a probability conditional on {model.spec.strata.rstrip('=')}"
    if model.kind.fits_classes_apart:
        return "a product of separate fits"
    return "a density" if model.family is not None and model.family.estimates_dispersion else "a probability"


def unlike_likelihoods(models: Mapping[str, Model]) -> list[str]:
    """A caution where the likelihoods are on different scales, even for the same rows."""
    kinds: dict[str, list[str]] = {}
    for title, model in models.items():
        if not np.isnan(statistics.statistic(model, "llf")):
            kinds.setdefault(_likelihood_kind(model), []).append(title)
    each = "; ".join(f"{kind} for {listing(titles, 12, False)}" for kind, titles in kinds.items())
    caution = f"Different kinds of likelihood: {each}. Log-likelihood, AIC and BIC cannot be compared across them."
    points = {title: one.details.points for title, one in models.items() if isinstance(one.details, MixedResult)}
    rough = [title for title, count in points.items() if count == 1]
    approximate = (
        f"The log-likelihood, AIC and BIC of {listing(rough, 12, False)} are by Laplace's approximation, and cannot be "
        "compared with those by quadrature. Use lr_test(), or quadrature=1 in all."
    )
    return [
        text for text, applies in ((caution, len(kinds) > 1), (approximate, 0 < len(rough) < len(points))) if applies
    ]


def _unlike_estimands(models: Mapping[str, Model], name: str) -> list[str]:
    """Under most links, an effect within a group is larger than that in the population, even without confounding."""
    within = [title for title, model in models.items() if model.has_group_effects]
    averaged = [title for title, model in models.items() if model.can(Ability.WORKING_CORRELATION)]
    if not (within and averaged):
        return []
    return [
        f"The {name}s of {listing(within, 12, False)} hold within a group, and those of {listing(averaged, 12, False)} "
        "are population-averaged. So they can differ even if all the models are right."
    ]


def crude_table(
    adjusted: Model,
    crude: Sequence[Model],
    increments: Increments,
    level: float,
    ci: str | None,
    words: DisplayNames,
    digits: int | None,
) -> Table:
    name = require_ratio(adjusted)
    named = [*(("crude", model) for model in crude), ("adjusted", adjusted)]
    parts = [
        (title, m, ratio_lines(m, ratios(m, [], increments, {}, level, choose_method(m, ci)), increments, words))
        for title, m in named
    ]

    def layout() -> Sheet:
        grouped = GroupedLines(words)
        firth = [model for _, model in named if model.is_firth]
        plain = [model for _, model in named if not model.is_firth]
        for title, model, found in parts:
            held = [f"Adjusted: {note}" if "holds at" in note else note for note in found.notes]
            mark = bool(plain) and model.is_firth
            grouped.add(title.capitalize(), model, replace(found, notes=held), choose_method(model, ci), mark)
        notes = ["Crude: one variable at a time, on the same rows. Adjusted: all variables together."]
        for sign, models in (("", plain), ("† " if plain else "", firth)):
            texts = (
                method_notes(model, interval_words(model, choose_method(model, ci)), named=not sign)[0]
                for model in models
            )
            notes += [sign + text for text in dict.fromkeys(texts)]
        sheet = grouped.sheet(f"Crude and adjusted {name}s", name, level, digits, counts=True)
        sheet = with_model_notes(sheet, adjusted, *notes, words=words)
        return replace(sheet, cautions=(*_adjusted_cautions(adjusted, words), *_crude_cautions(crude, words)))

    return Table(_stacked(parts), layout)


def _is_fallback(model: Model, caution: str) -> bool:
    return model.is_firth and bool(model.separation) and caution.startswith(str(model.separation))


def _adjusted_cautions(model: Model, words: DisplayNames) -> list[str]:
    """Worded so that none is taken to be about the crude ratios."""
    fallback = f"{model.separation} The adjusted ratios use Firth's penalised likelihood."
    own = (fallback if _is_fallback(model, text) else text for text in model.wording.cautions)
    return [f"Adjusted: {in_words(text, model, words)}" for text in (*own, *overdispersion(model))]


def _crude_cautions(crude: Sequence[Model], words: DisplayNames) -> list[str]:
    """Each once, with the crude models that it is true of. The fallback to Firth's method has its dagger instead."""
    found: dict[str, list[str]] = {}
    for model in crude:
        own = [in_words(text, model, words) for text in model.wording.cautions if not _is_fallback(model, text)]
        if overdispersion(model):
            own.append("Overdispersion makes the intervals too narrow.")
        for text in own:
            found.setdefault(text, []).extend(map(words.variable, model.spec.variables))
    return [f"Crude, for {listing(names, 12, False)}: {text}" for text, names in found.items()]

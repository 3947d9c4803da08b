"""From the Models of several imputations to one: Rubin's rules for the coefficients, and what they share."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from glmfit.covariance.rubin import Pooled
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, Source, only
from glmfit.design.threads import numerical
from glmfit.errors import DataError, Held, holding_warnings, listing, warn
from glmfit.families import NegativeBinomial
from glmfit.fitting.refit import refit
from glmfit.fitting.settings import always_fall_back
from glmfit.formula.screening import SampleCounts
from glmfit.formula.terms import Term
from glmfit.inference.coefficients import Coefficients
from glmfit.inference.estimation import estimate
from glmfit.inference.model import Model
from glmfit.inference.row_results import RowResults
from glmfit.models.predictor import Predictor
from glmfit.progress import progress

T = TypeVar("T")

_NUMBER = re.compile(r"(-?\d(?:,?\d)*(?:\.\d+)?)")


def without_numbers(text: str) -> tuple[str, ...]:
    """What is the same in each imputation's version of a sentence."""
    return tuple(_NUMBER.split(text)[::2])


def warn_once(held: Held) -> None:
    """Of those that differ only in their numbers, the first is raised."""
    first: dict[tuple[str, ...], tuple[str, type[Warning]]] = {}
    for message, category in held:
        first.setdefault(without_numbers(message), (message, category))
    for message, category in first.values():
        warn(message, category)


def averaged_text(texts: Sequence[str]) -> str:
    """The first text, with each number that differs replaced by its mean over those texts that are worded alike."""
    alike = [_NUMBER.split(text) for text in texts if without_numbers(text) == without_numbers(texts[0])]

    def mean(written: tuple[str, ...]) -> str:
        if len(set(written)) == 1:
            return written[0]
        decimals = max(len(one.partition(".")[2]) for one in written)
        return f"{np.mean([float(one.replace(',', '')) for one in written]):z,.{decimals}f}"

    return "".join(map(mean, zip(*alike)))


def fitted_alike(fit: Callable[[T], Model], items: Sequence[T]) -> tuple[list[Model], Held]:
    """A model for each item, and their warnings. If one needs Firth's fallback, all are fitted by it."""
    models = []
    with holding_warnings() as held:
        for item in progress(items, "Fitting the imputations"):
            models.append(model := fit(item))
            if model.is_firth and model.separation and not always_fall_back.get():
                break
        else:
            return models, held
    token = always_fall_back.set(True)
    try:
        return fitted_alike(fit, items)
    finally:
        always_fall_back.reset(token)


def with_terms(model: Model, terms: Sequence[Term], vcov: str | None, bread: str | None, task: str) -> Model:
    """The model fitted again with these terms, in each of its imputations if it has any. It has no cautions yet."""

    def again(one: Model) -> Model:
        return estimate(refit(one.maximum_for(task), terms=terms), vcov, bread)

    return pool(fitted_alike(again, model.imputations)[0]) if model.imputations else again(model)


@numerical
def pool(models: Sequence[Model]) -> Model:
    """It holds no rows of its own, so whatever needs them is refused unless it asks each imputation."""
    _require_poolable(models)
    first, results, mosaic = models[0], RowResults(), _mosaic(models)
    # Quartiles and spreads are those of the mosaic, so that every imputation is asked the same question.
    shared = {name: getattr(results, name) for name in ("is_binary", "quartiles", "spreads")}
    models = [replace(one, mosaic=mosaic, results=replace(one.results, **shared)) for one in models]
    facts: dict[tuple[str, ...], list[str]] = {}
    for fact in (fact for one in models for fact in one.wording.facts):
        facts.setdefault(without_numbers(fact), []).append(fact)
    wording = replace(
        first.wording,
        subject=averaged_text([one.wording.subject for one in models]),
        cautions=(),
        facts=(*map(averaged_text, facts.values()), f"Pooled over {len(models)} imputations by Rubin's rules"),
    )
    unsure = next((k for k, one in enumerate(models) if one.estimation.no_inference), None)
    estimation = replace(
        first.estimation,
        converged=all(one.estimation.converged for one in models),
        history=(),
        no_inference="" if unsure is None else f"in imputation {unsure + 1}, {models[unsure].estimation.no_inference}",
    )
    absorbed = first.spec.absorbed
    return Model(
        kind=first.kind,
        wording=wording,
        spec=first.spec if absorbed is None else replace(first.spec, absorbed=replace(absorbed, levels=None)),
        sample=mean_counts([one.sample for one in models]),
        predictor=_mean_predictor(models),
        coefficients=_mean_coefficients(models),
        covariance=pooled_covariance(models),
        estimation=estimation,
        separation=next((one.separation for one in models if one.separation), first.separation),
        results=results,
        imputations=tuple(models),
        mosaic=mosaic,
    )


def pooled_covariance(models: Sequence[Model]) -> Pooled:
    values = np.array([one.coefficients.values for one in models])
    residual_df = max(float(np.mean([one.sample.nobs - one.parameters for one in models])), 1.0)
    words = f"{averaged_text([one.covariance.description for one in models])}, pooled over {len(models)} imputations"
    return Pooled.of_coefficients([one.covariance for one in models], values, residual_df, words)


def _require_poolable(models: Sequence[Model]) -> None:
    for number, model in enumerate(models, 1):
        if model.is_limit:
            has_firth = model.maximum is not None and model.maximum.problem.has_firth
            raise DataError(
                f"Imputation {number} has infinite estimates of {listing(model.separation.labels, 5, False)}, as some "
                "rows are predicted perfectly, and those cannot be pooled. "
                f"{'Leave out firth=False, merge levels' if has_firth else 'Merge levels'} or remove those terms."
            )
        if model.coefficients.index.names != models[0].coefficients.index.names:
            raise DataError(
                f"Imputations 1 and {number} give different coefficients. Give their columns the same types."
            )
        if model.estimation.method != models[0].estimation.method:
            raise DataError(f"Imputations 1 and {number} need different methods, as one is separated. Pass firth=True.")


def _mosaic(models: Sequence[Model]) -> Source[Block]:
    """Every m-th row of each imputation: a sample of the size of one, with the values of all."""
    blocks = [only(one.rows_for("Pooling"), "Pooling") for one in models]
    return MemorySource(
        [block.take(np.arange(k, len(block), len(blocks))) for k, block in enumerate(blocks[: len(blocks[0])])]
    )


def mean_counts(samples: Sequence[SampleCounts]) -> SampleCounts:
    """They differ only where an imputed value decides whether a row is used."""

    def mean(name: str) -> int:
        return round(np.mean([getattr(sample, name) for sample in samples]))

    first, used = samples[0], mean("used")
    # The rows that are accounted for stay as many, so that rounding loses none.
    outside = max(first.outside + first.used + first.dropped - used - mean("dropped"), 0) if first.outside else 0
    return replace(first, used=used, nobs=mean("nobs"), dropped=mean("dropped"), outside=outside)


def _mean_predictor(models: Sequence[Model]) -> Predictor:
    predictor: Any = models[0].predictor
    if not isinstance(family := predictor.family, NegativeBinomial) or not family.estimates_theta:
        return predictor
    # 1/θ is the variance of the rows' rates. It is finite even where an imputation has the Poisson fit.
    inverse = np.mean([1 / one.family.theta for one in models if isinstance(one.family, NegativeBinomial)])
    return replace(predictor, family=family.with_theta(float(1 / inverse)))


def _mean_coefficients(models: Sequence[Model]) -> Coefficients:
    """A coefficient that one imputation cannot estimate has no pooled estimate."""
    each, first = [one.coefficients for one in models], models[0].coefficients
    params = np.array([one.params for one in each])
    is_missing = np.isnan(params)
    is_uneven = is_missing.any(axis=0) & ~is_missing.all(axis=0)
    for one in each:
        # Leaving out a column that is all 0 changes no other coefficient's meaning. Leaving out any other does.
        mixed = one.aliases[np.count_nonzero(one.aliases, axis=1) > 1]
        if (doubtful := is_uneven & np.isnan(one.params) & mixed.any(axis=0)).any():
            raise DataError(
                f"{listing(np.array(first.index.names)[doubtful], 4, False)} is aliased in some imputations and not in "
                "others, so their coefficients mean different things. Merge rare levels, or remove that term."
            )
    added = np.eye(len(first))[is_uneven & ~is_missing[0]]
    values = np.mean([one.values for one in each], axis=0)
    return Coefficients(
        first.index, params.mean(axis=0), values, np.vstack([first.aliases, added]), first.rank - len(added)
    )

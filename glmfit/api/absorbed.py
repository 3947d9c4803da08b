"""Fitting a formula with a bar: which options go with absorbed effects."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from glmfit.api.frames import glm_frame
from glmfit.api.options import Options
from glmfit.deferred import Deferred
from glmfit.errors import DataError
from glmfit.families import Family
from glmfit.families.power import Poisson, is_count
from glmfit.fitting.settings import FitSettings
from glmfit.formula.bars import has_bar, split_at_bar
from glmfit.formula.frames import is_dask
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.sampling import option_of
from glmfit.inference.model import Model
from glmfit.models.glm.problem import outcome_moments
from glmfit.report.fit_cautions import with_fit_cautions

if TYPE_CHECKING:
    from glmfit.inference import absorbed
    from glmfit.models.absorbed import correction
else:
    absorbed = Deferred("glmfit.inference.absorbed")
    correction = Deferred("glmfit.models.absorbed.correction")


def absorbs_effects(formula: Any) -> bool:
    return isinstance(formula, str) and has_bar(formula)


def fit_absorbed(formula: str, data: Any, family: Family, options: Options, scope: Mapping[str, Any]) -> Model:
    _check_options(options, family)
    if is_dask(data):
        raise NotImplementedError(
            "Absorbed effects need all the rows at once, and glmfit never collects a Dask DataFrame. "
            "Pass the columns that the model uses as a pandas frame, or put the factors before the bar as C(name)."
        )
    before, factors = split_at_bar(formula)
    columns = list(dict.fromkeys(name for factor in factors for name in factor))
    model_frame = glm_frame(before, data, family, options, scope, absorbed=columns)
    roles = {role: name for role, name in model_frame.spec.roles.items() if option_of(role) != "absorbed"}
    model_frame = replace(model_frame, spec=replace(model_frame.spec, formula=formula, roles=roles))
    _check_outcome(model_frame, family, options)
    corrects = correction.is_due(options.bias_correction, family, model_frame.spec)
    settings = FitSettings(False, max_iter=options.max_iter, tol=options.tol)
    return with_fit_cautions(
        absorbed.absorbed_model(model_frame, factors, family, settings, corrects, options.vcov, options.bread)
    )


def _check_options(options: Options, family: Family) -> None:
    is_observed = "observed" in (options.vcov, options.bread) and family.link.name != family.canonical
    refusals = {
        "survey=": options.survey is not None,
        "correlation=": options.correlation is not None,
        "firth=True": options.firth is True,
        f"solver={options.solver!r}": options.solver != "irls",
        "start=": options.start is not None,
        f"vcov={options.vcov!r} (unlike 'HC1')": options.vcov in ("HC2", "HC3"),
        f"The observed information under the {family.link.name} link": is_observed,
    }
    for option, is_given in refusals.items():
        if is_given:
            raise ValueError(
                f"{option} is not available with absorbed effects. Leave it out, or put the factors before the bar "
                "as C(name)."
            )


def _check_outcome(model_frame: ModelFrame, family: Family, options: Options) -> None:
    """Poisson's estimates need only the right mean (PPML), but its own errors need counts."""
    is_robust = options.is_ppml(family)
    is_poisson = isinstance(family, Poisson)
    outcome_moments(model_frame, family, takes_fractions=is_poisson)
    if is_poisson and not is_robust and not model_frame.chunks.every(lambda block: bool(is_count(block.y).all())):
        raise DataError(
            f"The outcome {model_frame.spec.outcome.name!r} is not all whole numbers, so Poisson's own errors do not "
            "hold. Pass vcov='HC1' or cluster= for Poisson pseudo-maximum likelihood, or use family='quasipoisson'."
        )

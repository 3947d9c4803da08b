"""The lines above and below a table that say how its numbers were found."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from glmfit.covariance.covariance import Covariance
from glmfit.errors import DataError, DataWarning, counted, listing, warn
from glmfit.estimands.estimates import Estimates
from glmfit.estimands.interval_method import IntervalMethod
from glmfit.estimands.variables import crossed_with, listed
from glmfit.formula.outcome import Outcome
from glmfit.formula.sampling import option_of
from glmfit.formula.screening import SampleCounts
from glmfit.inference.model import Model
from glmfit.inference.r_squared import is_linear
from glmfit.report.labels import DisplayNames

NO_INTERVALS = "There are no standard errors, intervals or tests."
FMI_NOTE = "FMI: the fraction of the information that is missing."
_AT_LIMITS = "These are limits as the infinite estimates grow. The errors take the separated rows' means as known."
_ROLES = {
    "freq_weights": "frequency weights",
    "var_weights": "precision weights",
    "prob_weights": "sampling weights",
    "strata": "matched sets",
}


def profile_name(model: Model) -> str:
    return "Profile penalised-likelihood" if model.is_firth else "Profile-likelihood"


def interval_words(model: Model, method: IntervalMethod) -> str:
    profile = profile_name(model)
    wald = _with_degrees("Wald intervals and tests", model.covariance)
    caveat = ", which do not use the robust errors" if model.covariance.is_robust else ""
    return {
        "all": f"{profile} intervals and tests{caveat}",
        "separated": f"{profile} intervals and tests for the separated terms; Wald for the others, as the model is "
        "large. Pass ci='profile' to profile all",
        "infinite": f"{wald}; an infinite estimate has its profile-likelihood limit",
        "none": wald,
        "too large": f"{wald}, as the model is large. Pass ci='profile' to profile them",
    }[method.scope]


def model_name(model: Model) -> str:
    return "Linear regression" if is_linear(model) else model.wording.title


def model_heading(model: Model) -> str:
    return f"{model.wording.title}{' (Firth)' if model.is_firth else ''}: {model.spec.formula}"


def fitted_by(model: Model) -> str:
    return model.kind.firth_name if model.is_firth else model.wording.fitted_by


def mean_name(model: Model) -> str:
    return "risk" if model.has_risks else "mean"


def covariates(model: Model, shown: Collection[str], words: DisplayNames) -> str:
    """The variables that a table is adjusted for, or ""."""
    return listing([words.variable(name) for name in model.spec.variables if name not in shown], 20, quote=False)


def delta_words(found: Estimates, scale: str = "") -> str:
    return _with_degrees(f"Delta-method intervals{scale}", found.covariance)


def _with_degrees(words: str, covariance: Covariance) -> str:
    if covariance.df_name:
        return f"{words}, from t on {covariance.df_name} degrees of freedom"
    return f"{words}, from t on {covariance.df:,.0f} degrees of freedom" if covariance.df < np.inf else words


def method_notes(model: Model, intervals: str, named: bool = False) -> tuple[str, ...]:
    """The footnote on the method. `named` begins it with the kind of model."""
    fitted = [model.wording.title] if named else []
    if model.is_firth:
        fitted.append(model.kind.firth_name)
    if model.is_bias_corrected and named:
        fitted.append("corrected for incidental-parameter bias")
    sentences = [", ".join(fitted)] if fitted else []
    if model.estimation.no_inference:
        sentences.append(NO_INTERVALS.removesuffix("."))
    elif model.covariance.kind == "fisher" and not model.imputations and (named or intervals.startswith("Profile")):
        sentences.append(intervals)
    else:
        sentences += [model.covariance.description, intervals]
    return (" ".join(f"{sentence}." for sentence in sentences),)


def inestimable_notes(causes: Mapping[str, DataError]) -> list[str]:
    """A note, and a warning, for each variable that has no estimate."""
    notes = [f"No estimate for {name}: {error}" for name, error in causes.items()]
    for note in notes:
        warn(note, DataWarning)
    return notes


def row_notes(model: Model, has_groups: bool) -> list[str]:
    """For each row's own prediction. `has_groups` says whether the rows name their groups of random effects."""
    if model.spec.absorbed is not None:
        return ["Each row keeps its absorbed effects, and its error counts theirs."]
    if not has_groups:
        return _mean_notes(model)
    known = "A known group's rows use its modes, and their errors count the modes' spread."
    return [f"{known} Any others are averaged over the groups.", *([_AT_LIMITS] if model.is_limit else [])]


def _mean_notes(model: Model) -> list[str]:
    if model.spec.absorbed is not None:
        uncorrected = " They use the uncorrected fit, whose biases nearly cancel in an average."
        note = "Averages keep each row's absorbed effects, and count rows that were set aside at their limits."
        return [note + uncorrected if model.is_bias_corrected else note]
    averaged = ["Population-averaged: each mean is integrated over the random effects."] if model.spec.random else []
    return [*averaged, _AT_LIMITS] if model.is_limit else averaged


def average_notes(model: Model, new: Any, at: Any = None) -> list[str]:
    """For an average over the rows of the fit, or `new` ones."""
    if model.covariance.kind != "survey" or not model.spec.kinds:
        return _mean_notes(model)
    if new is None and not isinstance(at, str):
        return [*_mean_notes(model), "The errors count the sampling of the covariates too."]
    return [*_mean_notes(model), "The errors take these values of the covariates as fixed, and not as sampled."]


def incomplete_notes(model: Model, found: Estimates) -> list[str]:
    """For an average over new rows. A pooled fit warns too, as it was made so that no row would be left out."""
    rows = found.new_rows
    if rows is None or not rows.dropped:
        return []
    note = f"Left out for missing values: {rows.dropped:,} of {counted(rows.given, 'new row')}."
    if model.imputations:
        note += " To average over all, pass imputations of them as new=."
        warn(note, DataWarning)
    return [note]


def unmodelled_groups(model: Model, groups: Any) -> list[str]:
    """A note for each grouping of predictions that is not in the model."""
    return [
        f"{name} is not in the model, so its groups differ here only by the model's variables. These are not their "
        "own means or prevalences."
        for name in listed(groups)
        if name not in (*model.spec.kinds, *model.spec.absorbed_columns)
    ]


def joint_test_words(model: Model) -> tuple[str, ...]:
    """Where each test has its own residual degrees of freedom: their name, and why one may be lacking."""
    covariance, degrees = model.covariance, f"the design's {model.covariance.df:,g} degrees of freedom"
    few = degrees if covariance.kind == "survey" else "the clusters"
    lacking = f"n/a: {few} are too few to test so many coefficients together."
    if model.imputations:
        return "D1 tests, pooled over the imputations.", lacking
    if covariance.kind == "survey":
        return f"Adjusted Wald tests, on {degrees}.", lacking
    return ("Approximate Hotelling tests, on CR2 errors.", lacking) if covariance.df_name else ()


def subject(model: Model, words: DisplayNames) -> str:
    """What is modelled, under the outcome's label."""
    outcome, text = model.spec.outcome, model.wording.subject
    own = f"{outcome.name} = {outcome.classes[1]}" if outcome.kind == "event" else outcome.name
    return text.replace(f": {own}", f": {_outcome(outcome, words)}", 1)


def _outcome(outcome: Outcome, words: DisplayNames) -> str:
    """A column's bare name does not say which value is the event, as a label or a comparison does."""
    text = words.outcome(outcome)
    is_bare = outcome.kind == "event" and (text,) == outcome.expressions[0].columns
    return f"{text} = {outcome.classes[1]}" if is_bare else text


def lead_lines(model: Model, words: DisplayNames) -> tuple[str, ...]:
    """What stands under a table's title: the outcome, the rows used, and the model's own facts."""
    return (subject(model, words), *_sample_lines(model, words), *_role_lines(model, words), *model.wording.facts)


def conditions_of_fit(model: Model, words: DisplayNames) -> list[str]:
    """What sets this fit's column apart from another's: weights and offsets, groups, and any correction."""
    corrected = [model.wording.fitted_by] if model.is_bias_corrected else []
    return [*outside_subset(model.sample), *_role_lines(model, words), *model.wording.facts, *corrected]


def outside_subset(sample: SampleCounts) -> list[str]:
    return [f"Outside the subset: {sample.outside:,} of {counted(sample.given, 'row')}"] if sample.outside else []


def _sample_lines(model: Model, words: DisplayNames) -> list[str]:
    sample, lines = model.sample, outside_subset(model.sample)
    if sample.dropped:
        by_column = listing([f"{_column(name, words)} {count:,}" for name, count in sample.missing.items()], 10, False)
        lines.append(f"Dropped for missing values: {sample.dropped:,} of {counted(sample.inside, 'row')} ({by_column})")
    if sample.weightless:
        lines.append(f"Left out for weight 0: {counted(sample.weightless, 'row')}")
    return lines


def _role_lines(model: Model, words: DisplayNames) -> list[str]:
    roles = [
        _role(role) if name.endswith("=") else f"{_role(role)} ({words.variable(name)})"
        for role, name in model.spec.roles.items()
        if option_of(role) != "cluster"
    ]
    return [f"With {', '.join(roles)}"] if roles else []


def _column(name: str, words: DisplayNames) -> str:
    # Values that were passed directly go by their option, as in "offset=".
    return _role(name[:-1]) if name.endswith("=") else words.variable(name)


def _role(option: str) -> str:
    return _ROLES.get(option, option.replace("_", " "))


def predicted_name(model: Model, words: DisplayNames) -> str:
    """What a prediction is, for an axis."""
    outcome = model.spec.outcome
    if mean_name(model) == "mean":
        return f"Predicted mean of {words.term(outcome.name)}"
    return f"Probability of {_outcome(outcome, words)}"


def no_interaction(model: Model, names: Any, groups: Any) -> list[str]:
    """A note for each grouping that the model does not cross with the variables."""
    names, notes = listed(names), []
    for group in listed(groups):
        crossed = crossed_with(model.spec, group)
        if apart := [name for name in names if name != group and name not in crossed]:
            notes.append(
                f"The model has no interaction of {listing(apart, 6, False)} with {group}, so differences between "
                f"the groups of {group} come only from their baseline {mean_name(model)}s. "
                f"This is no subgroup analysis. Add '{apart[0]} * {group}' to the formula for that."
            )
    return notes

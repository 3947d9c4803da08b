"""The table of `validate`, and what is said of any resampling and of shrinkage."""

from dataclasses import replace
from typing import Any

import numpy as np

from glmfit.errors import counted
from glmfit.families import NegativeBinomial
from glmfit.inference.model import Model
from glmfit.inference.penalised import net_of
from glmfit.models.kind import Ability
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.notes import fitted_by, subject
from glmfit.report.performance.sheets import NAMES, ROUNDING, labels_and_decimals
from glmfit.report.sheet import Chart, Sheet
from glmfit.report.table import Table
from glmfit.resampling import validation


def _repeated_steps(model: Model) -> str:
    factors, family, held = model.spec.factors, model.family, "Your own choice of terms is"
    steps = {
        "knots and other summaries of the data": any(factor.expression.state for factor in factors),
        "rare levels": any(factor.pools for factor in factors),
        "θ": isinstance(family, NegativeBinomial) and family.estimates_theta,
    }
    if model.can(Ability.PENALTY_PATH):
        steps["the penalty"] = net_of(model).rule is not None
        held = held if steps["the penalty"] else "The penalty is held, and your own choice of terms is"
    again = ", ".join(step for step, is_taken in steps.items() if is_taken)
    return (
        f"{f'Learned again in each: {again}. ' if again else ''}{held} not repeated, so that optimism is not counted."
    )


def resampling_notes(model: Model, found: validation.Optimism, method: str, seed: Any) -> list[str]:
    units, recipe = "clusters" if model.spec.sampling.clusters else "rows", found.recipe
    if method == "bootstrap":
        how = f"Harrell's optimism over {found.refits:,} resamples of the {units}"
    else:
        how = f"Pooled out-of-fold predictions from {found.refits:,} refits, split by {units}"
    special = {
        "were separated, and used Firth's method": recipe.separated,
        "lacked a level, which got the average effect of the others": recipe.lacked_level,
        "lacked a class or had no finite estimate, and got half an observation more of each outcome": recipe.smoothed,
        "could not place a term's knots or levels, and kept the fit's": recipe.relearner.kept,
    }
    notes = [f"{how} (seed {seed}). {_repeated_steps(model)}"]
    notes += [f"{count:,} of the refits {what}." for what, count in special.items() if count]
    if found.undefined:
        notes.append(f"In {counted(found.undefined, 'resample')} a measure was undefined, and is left out of its mean.")
    return notes


def validate(model: Model, method: str, repeats: Any, folds: Any, seed: Any, labels: Any, digits: int | None) -> Table:
    words, decimals = labels_and_decimals(model.spec, labels, digits)
    frame, found = validation.validate(model, method, repeats, folds, seed)
    values = frame[["apparent", "optimism", "estimate"]].to_numpy(copy=True)
    # A fit's intercept on its own rows is 0 but for rounding.
    values[(frame["term"] == "intercept").to_numpy() & (np.abs(values[:, 0]) < ROUNDING), 0] = 0
    rows = [
        [NAMES[term], *(numbers.fixed(x, decimals) or "n/a" for x in row)] for term, row in zip(frame["term"], values)
    ]
    series = {
        name: {i: (x, np.nan, np.nan) for i, x in enumerate(values[:, j])}
        for name, j in (("apparent", 0), ("validated", 2))
    }
    sheet = Sheet(
        "Bootstrap validation" if method == "bootstrap" else "Cross-validation",
        ["", "apparent", "optimism", "validated"],
        rows,
        lead=(subject(model, words),),
        cautions=cautions(model, words),
        notes=tuple(resampling_notes(model, found, method, seed)),
        chart=Chart("Performance", series, decimals=decimals),
    )
    return Table(frame, sheet)


def described_as_shrunk(model: Model, original: Model, resamples: int, seed: Any) -> Model:
    """The shrunk model, with the words that say what was done to the original."""
    how = (
        f"the bootstrap's calibration slope, {counted(resamples, 'resample')}, seed {seed}"
        if resamples
        else "1 − df/χ²"
    )
    fact = f"Slopes multiplied by {model.estimation.shrinkage:.3f} ({how}); intercept re-estimated"
    wording, method = model.wording, fitted_by(original)
    if original.can(Ability.PENALTY_PATH):
        net = net_of(original)
        method = f"Penalised likelihood (alpha = {numbers.number(net.alphas[net.place])})"
    wording = replace(
        wording,
        title=f"{wording.title}, shrunk",
        fitted_by=f"{method}, then uniform shrinkage",
        facts=(*wording.facts, fact),
        cautions=tuple(f"Before shrinkage: {text}" for text in wording.cautions),
    )
    return replace(model, wording=wording)

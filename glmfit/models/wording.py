"""Wording: how a model is named for a reader."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import total, weight_of
from glmfit.design.block import Block
from glmfit.errors import listing
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.outcome import Outcome


@dataclass(frozen=True)
class Wording:
    title: str
    #: What is modelled, such as "Event: low = 1 in 59 of 189 rows".
    subject: str
    #: The name of an exponentiated coefficient, or None where it has no meaning.
    ratio: str | None
    #: What the reader must know of the fit, each a few sentences.
    cautions: tuple[str, ...] = ()
    #: The method, unless it is Firth's.
    fitted_by: str = "Maximum likelihood"
    #: Further lines under the title, such as how many groups there are.
    facts: tuple[str, ...] = ()


def subject(model_frame: ModelFrame) -> str:
    outcome, sample, roles = model_frame.spec.outcome, model_frame.sample, model_frame.spec.roles
    rows = f"{sample.nobs:,} rows"
    if outcome.kind == "number":
        return f"Outcome: {outcome.name} in {rows}"

    def count(block: Block) -> tuple[float, float]:
        units = block.frequencies if outcome.kind == "event" or "prob_weights" in roles else block.averaging_weights
        return total(block.y, units), weight_of(len(block), units)

    events, size = model_frame.chunks.sum(count)
    if outcome.kind == "event":
        return f"Event: {say_outcome(outcome, 1)} in {events:,.0f} of {rows}"
    trials = "" if "prob_weights" in roles else f" in {events:,.0f} of {size:,.0f} trials"
    return f"Event: {outcome.name}{trials}, in {rows}"


def say_outcome(outcome: Outcome, y: float) -> str:
    if outcome.kind == "counts":
        return f"{outcome.name} in {'every' if y else 'no'} trial"
    return f"{outcome.name} = {outcome.classes[int(y)] if outcome.classes else f'{y:g}'}"


def class_counts(model_frame: ModelFrame) -> str:
    """Such as "a (20), b (31), in 51 rows"."""
    classes = model_frame.spec.outcome.classes
    counts = model_frame.chunks.sum(lambda block: np.bincount(block.y, block.frequencies, len(classes)).astype(float))
    each = listing([f"{label} ({count:,.0f})" for label, count in zip(classes, counts)], 10, quote=False)
    return f"{each}, in {model_frame.sample.nobs:,} rows"

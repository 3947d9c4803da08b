"""The left of the formula: which value is the event, which are the classes, and how rows are encoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from glmfit.arrays import Array, product
from glmfit.design.source import Source
from glmfit.errors import DataError, FormulaError, listing, plain, suggestion
from glmfit.families.power import is_count
from glmfit.formula import text
from glmfit.formula.bad_values import check_finite, refuse_rows
from glmfit.formula.columns import (
    CATEGORICAL_KINDS,
    Column,
    Labels,
    Numbers,
    as_labels,
    chunk_levels,
    match_levels,
    merge_levels,
)
from glmfit.formula.expression import Expression
from glmfit.formula.factor import in_given_order, is_treatment, reference_position
from glmfit.formula.functions import Categorical
from glmfit.formula.rows import Rows

_ANSWERS = {"no": 0, "n": 0, "false": 0, "0": 0, "yes": 1, "y": 1, "true": 1, "1": 1}
#: An outcome with more values is a measurement or an identifier, and its information matrix would be huge.
MOST_CLASSES = 100
# The most distinct values taken from a chunk: enough to say what is wrong with an outcome that has too many.
_MOST_GATHERED = 10 * MOST_CLASSES


@dataclass(frozen=True)
class ResponseType:
    """What a model takes as its outcome. A "proportion" or a "number" may also be given as an event."""

    kind: Literal["event", "proportion", "number", "classes", "ordered"]
    event: Any = None
    #: The classes in their order, or the one to put first.
    order: Sequence[Any] | None = None
    reference: Any = None
    #: Whether successes out of trials are allowed.
    takes_trials: bool = False


@dataclass(frozen=True, eq=False)
class Outcome:
    #: One, or successes and failures.
    expressions: tuple[Expression, ...]
    kind: Literal["event", "counts", "number", "classes"]
    #: For an event: (the other value, the event).
    classes: tuple[Any, ...] = ()

    @property
    def name(self) -> str:
        return self.expressions[0].label

    @property
    def columns(self) -> list[str]:
        return [name for expression in self.expressions for name in expression.columns]

    def encode(self, rows: Rows, trials: str | None = None) -> tuple[Array, Array | None]:
        """Each row's y and its trials. Counts become proportions, and classes become codes."""
        if self.kind == "counts":
            return self._proportions(rows, trials)
        if self.kind == "number":
            return np.array(_numbers(self.expressions[0], rows)), None
        column = _column(self.expressions[0], rows)
        if (
            self.kind == "event"
            and isinstance(column, Numbers)
            and all(isinstance(c, int | float) for c in self.classes)
        ):
            events = column.values == self.classes[1]
            if np.count_nonzero(events) + np.count_nonzero(column.values == self.classes[0]) == rows.size:
                return events.astype(float), None
        labels = as_labels(column)
        positions = match_levels(labels.levels, self.classes)
        answers = [_answer(level) for level in self.classes]
        if self.kind == "event" and None not in answers:
            positions = [answers.index(a) if (a := _answer(level)) in answers else -1 for level in labels.levels]
        codes = labels.recoded(positions)
        if codes.min(initial=0) < 0:
            refuse_rows(self.expressions[0], codes < 0, rows, f"is none of {listing(self.classes)}")
        return codes.astype(float) if self.kind == "event" else codes, None

    def _proportions(self, rows: Rows, trials: str | None) -> tuple[Array, Array]:
        counts = [_numbers(expression, rows) for expression in self.expressions]
        for expression, values in zip(self.expressions, counts):
            if not (valid := is_count(values)).all():
                refuse_rows(
                    expression, ~valid, rows, "is not a count (for a proportion, give the trials as var_weights=)"
                )
        size = counts[0] + counts[1] if trials is None else rows.floats(trials)
        if (counts[0] > size).any():
            refuse_rows(self.expressions[0], counts[0] > size, rows, "is more than the trials")
        return counts[0] / size, np.array(size)


def _column(expression: Expression, rows: Rows) -> Column:
    data = expression.value(rows).data
    if isinstance(data, np.ndarray):
        raise FormulaError(
            f"The outcome {expression.code} has several columns. Give one, or cbind(successes, failures)."
        )
    if isinstance(data, Numbers) and not data.clean:
        check_finite(expression, data.values, rows)
    if isinstance(data, Labels) and (missing := data.missing()) is not None:
        refuse_rows(expression, missing, rows, "has no value")
    return data


def _numbers(expression: Expression, rows: Rows) -> Array:
    column = _column(expression, rows)
    if isinstance(column, Numbers):
        return column.floats()
    if column.origin != "boolean" and rows.size:
        raise DataError(
            f"The outcome {expression.code} must be numbers, but holds {listing(column.used())}. "
            "Convert it with pd.to_numeric."
        )
    return column.codes.astype(float)


def has_trials(expressions: Sequence[Expression], rows: Rows) -> Array:
    """Which rows have any successes or failures."""
    return (_numbers(expressions[0], rows) != 0) | (_numbers(expressions[1], rows) != 0)


def row_counts(expressions: Sequence[Expression], roles: Mapping[str, str], rows: Rows) -> Array | None:
    """How many single rows each one stands for, by its frequency weight and its trials."""
    counts = [rows.floats(roles[role]) for role in ("freq_weights", "trials") if role in roles]
    if len(expressions) == 2:
        counts.append(_numbers(expressions[0], rows) + _numbers(expressions[1], rows))
    return product(*counts)


def require_no_events(expression: Expression, rows: Rows) -> None:
    """For rows with no trials."""
    if (events := _numbers(expression, rows) != 0).any():
        refuse_rows(expression, events, rows, "is more than the trials")


def _answer(level: Any) -> int | None:
    """1 for yes, y, true and 1 in any case; 0 for their opposites."""
    if isinstance(level, str):
        return _ANSWERS.get(level.casefold())
    return int(level) if isinstance(level, int | float) and level in (0, 1) else None


def learn_outcome(
    expressions: tuple[Expression, ...], chunks: Source[Rows], response: ResponseType, trials: bool
) -> Outcome:
    expression, name = expressions[0], expressions[0].label
    if trials or len(expressions) == 2:
        if not response.takes_trials or response.event is not None or (trials and len(expressions) == 2):
            raise FormulaError(
                "Successes out of trials need a binomial model, without event=, and either trials= or "
                "cbind(successes, failures). For a sum of columns, write I(a + b)."
            )
        if coded := [e.code for e in expressions if e.words & {"C", "Categorical"}]:
            raise FormulaError(f"{coded[0]} makes levels of a count of successes or failures. Give the count itself.")
        return Outcome(expressions, "counts")

    def levels_in(rows: Rows) -> tuple[Sequence[Any], Sequence[Any] | None, str]:
        column = _column(expression, rows)
        if isinstance(column, Labels):
            used, order = chunk_levels(column)
            return used[:_MOST_GATHERED], order, column.origin
        if response.kind == "number" and response.event is None and expression.value(rows).marked is None:
            return [], None, "number"
        ones, zeros = np.count_nonzero(column.values == 1), np.count_nonzero(column.values == 0)
        if ones + zeros == rows.size:
            return [level for level, count in ((0, zeros), (1, ones)) if count], None, "number"
        return as_labels(column).levels[:_MOST_GATHERED], None, "number"

    found = chunks.collect(levels_in)
    marked = None if expression.is_bare else chunks.collect(partial(_coding, expression))[0]
    levels = merge_levels(
        [part[:2] for part in found],
        name,
        response.kind == "ordered" and response.order is None and not (marked and marked.levels is not None),
    )
    origin = next((origin for used, _, origin in found if len(used)), "number")
    if marked is None:
        text.check_is_not_labelled_number(name, expression.code, levels, origin)
    else:
        response = _as_written(expression, marked, levels, response)
    if response.kind in ("classes", "ordered"):
        return Outcome(expressions, "classes", _classes(name, levels, origin, response))
    if response.kind != "event" and response.event is None:
        if origin == "number" and (response.kind == "number" or levels != [0, 1]):
            return Outcome(expressions, "number")
        if response.kind == "number" and {_answer(level) for level in levels} != {0, 1} and len(levels) > 2:
            if origin == "text":
                text.check_is_not_numbers(name, expression.code, levels)
            return Outcome(expressions, "number")
    return Outcome(expressions, "event", _event_classes(name, expression.code, levels, response.event))


def _coding(expression: Expression, rows: Rows) -> Categorical | None:
    """What the outcome's code says of its levels, through C() or by listing categories."""
    value = expression.value(rows)
    if expression.lists_categories and isinstance(value.data, Labels) and value.data.origin in CATEGORICAL_KINDS:
        marked = value.marked or Categorical(None)
        return marked if marked.levels is not None else replace(marked, levels=value.data.levels)
    return value.marked


def _as_written(expression: Expression, marked: Categorical, levels: list[Any], response: ResponseType) -> ResponseType:
    """Turn Treatment() and levels= on the outcome into the event, the order or the reference."""
    code, name = expression.code, expression.label
    if marked.min_count is not None or marked.missing is not None:
        raise FormulaError(f"In {code}, min_count= and missing= are for predictors. Recode the outcome as a column.")
    reference = getattr(marked.contrast, "reference", None)
    if not is_treatment(marked.contrast) or (response.kind == "ordered" and reference is not None):
        remedy = "levels=[...], from lowest to highest" if response.kind == "ordered" else "Treatment(reference)"
        raise FormulaError(f"The contrast in {code} has no meaning for this model's outcome. Write C(y, {remedy}).")
    if reference is None and marked.levels is None:
        return response
    order = list(levels if marked.levels is None else in_given_order(code, levels, list(marked.levels)))
    if reference is not None:
        order.insert(0, order.pop(reference_position(code, order, reference)))
    if response.kind == "ordered":
        option, agrees = "order", response.order is None or in_given_order(code, order, list(response.order)) == order
    elif response.kind == "classes":
        option = "reference"
        agrees = response.reference is None or _position(name, option, response.reference, order) == 0
    else:
        option, event = "event", _event_classes(name, code, levels, order[0])[0]
        agrees = response.event is None or _event_classes(name, code, levels, response.event)[1] == event
    if not agrees:
        raise FormulaError(
            f"{code} puts {plain(order[0])!r} first, in the order {listing(order)}, but {option}="
            f"{getattr(response, option)!r} says otherwise. Leave out one of the two."
        )
    return replace(response, event=event) if option == "event" else replace(response, order=order)


def _event_classes(name: str, code: str, levels: list[Any], event: Any) -> tuple[Any, Any]:
    answers = [_answer(level) for level in levels]
    is_plain = None not in answers
    classes = [levels[answers.index(answer)] for answer in (0, 1) if answer in answers] if is_plain else levels
    if len(classes) == 1:
        raise DataError(
            f"The outcome {name!r} is {listing(classes)} in every row used, so there is nothing to model. "
            "It needs rows with and without the event; check its coding, and any filter or missing values."
        )
    if len(classes) > 2:
        fractions = all(isinstance(level, int | float) and 0 <= level <= 1 for level in classes)
        remedy = (
            "For proportions, give counts and trials=, or use glmfit.glm(..., family='quasibinomial')."
            if fractions
            else f"Use glmfit.multinomial or glmfit.ordinal for several classes, I({code} == {plain(classes[-1])!r}) "
            "for one against the rest, or trials= for counts. If some values mean 'missing', set them to NaN."
        )
        raise DataError(f"The outcome {name!r} must have two values, but has {listing(classes)}. {remedy}")
    if event is None:
        if not is_plain:
            raise DataError(
                f"The outcome {name!r} is {listing(classes[:1])} or {listing(classes[1:])}, and glmfit does not guess "
                f"which is the event. Say which, as in event={plain(classes[1])!r}."
            )
        return classes[0], classes[1]
    answer = _answer(plain(event))
    position = answer if is_plain and answer is not None else _position(name, "event", event, classes)
    return classes[1 - position], classes[position]


def _position(name: str, option: str, value: Any, classes: list[Any]) -> int:
    position = match_levels([value], classes)[0] if np.ndim(value) == 0 else -1
    if position < 0:
        raise DataError(
            f"{option}={value!r} is not a value of {name!r}, which has {listing(classes)}.{suggestion(value, classes)}"
        )
    return position


def _classes(name: str, levels: list[Any], origin: str, response: ResponseType) -> tuple[Any, ...]:
    if not 2 <= len(levels) <= MOST_CLASSES:
        raise DataError(
            f"The outcome {name!r} must have from 2 to {MOST_CLASSES} classes, but has {listing(levels)}. "
            "Check its coding; for a measurement or a count, use glmfit.glm."
        )
    text.warn_of_case(name, levels)
    if response.order is not None:
        order = list(response.order)
        positions = match_levels(levels, order)
        if -1 in positions or len(set(order)) < len(order):
            raise DataError(f"order={order!r} must list each value of {name!r} once: {listing(levels, 12)}.")
        return tuple(level for _, level in sorted(zip(positions, levels)))
    if response.kind == "ordered" and origin not in ("number", "ordered", "boolean"):
        raise DataError(
            f"The classes of {name!r} have no order. Give it from lowest to highest, as in order={levels[:12]!r}."
        )
    if response.reference is not None:
        levels.insert(0, levels.pop(_position(name, "reference", response.reference, levels)))
    return tuple(levels)

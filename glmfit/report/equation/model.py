"""The linear predictors of an equation, and the way from them to the means."""

import itertools
import math
import textwrap
from collections import defaultdict
from numbers import Integral
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.estimands.prediction import for_scoring
from glmfit.families import LINKS, Link
from glmfit.formula.contrasts import Contrast
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Part, widths
from glmfit.inference.model import Model
from glmfit.models.glm.problem import predicts_risks
from glmfit.models.kind import Ability
from glmfit.report.cautions import reweighting
from glmfit.report.equation.code import Rewriter
from glmfit.report.equation.inputs import read_inputs
from glmfit.report.equation.levels import conditions
from glmfit.report.equation.script import Columns, Script, number, signed_sum
from glmfit.report.notes import model_heading
from glmfit.report.sheet import printable

_TASK = "equation()"
# A float has no more significant digits.
_MOST_DIGITS = 17
# Comments are wrapped to the width of a printed table.
_WIDTH = 98
_INVERSES = {
    "logit": "1 / (1 + exp(-{}))",
    "probit": "(1 + erf({} / sqrt(2))) / 2",
    "cloglog": "1 - exp(-exp({}))",
    "cauchit": "0.5 + atan({}) / acos(-1)",
    "log": "exp({})",
    "identity": "{}",
    "sqrt": "{}**2",
    "inverse": "1 / {}",
    "inverse_squared": "1 / sqrt({})",
}


class _Writer:
    def __init__(self, spec: Spec, digits: int) -> None:
        self.spec, self.digits, self.script = spec, digits, Script(spec.kinds)
        script = self.script
        read_inputs(script, spec)
        ordered = (name for name in spec.categories if spec.kinds[name] == "ordered")
        script.orders = {script.names[name]: spec.categories[name] for name in ordered}
        self.levels = {i: conditions(script, factor) for i, factor in enumerate(spec.factors) if factor.levels}
        rewriters = {i: Rewriter(script, f.expression) for i, f in enumerate(spec.factors) if not f.levels}
        self.numbers = {i: one.columns(one.subject(), spec.factors[i].width) for i, one in rewriters.items()}
        self.offsets = [(one := Rewriter(script, f.expression)).text(one.subject()) for f in spec.offsets]

    def _columns(self, i: int, contrast: Contrast | None) -> Columns:
        if contrast is None:
            return self.numbers[i]
        if contrast.matrix is None:
            return Columns([self.levels[i][k] for k in contrast.levels_of_columns])
        return Columns(self.levels[i], contrast.matrix)

    def _products(self, part: Part, coefficients: Array) -> Any:
        """Each product of the factors' pieces, with its coefficient."""
        columns = [self._columns(i, contrast) for i, contrast in part]
        values = coefficients.reshape(widths(part, self.spec.factors), order="F")
        for axis, one in enumerate(columns):
            if one.matrix is not None:
                values = np.moveaxis(np.tensordot(one.matrix, values, (1, axis)), 0, axis)
        choices = itertools.product(*(one.pieces for one in columns))
        return zip((" * ".join(filter(None, choice)) for choice in choices), values.ravel().tolist())

    def linear(self, name: str, coefficients: Array) -> str:
        sums, start = defaultdict[str, float](float), 0
        for part in (part for term in self.spec.terms for part in term.parts):
            stop = start + math.prod(widths(part, self.spec.factors))
            for piece, value in self._products(part, coefficients[start:stop]):
                sums[piece] += value
            start = stop
        terms = [*((value, piece) for piece, value in sums.items() if value), *((1.0, text) for text in self.offsets)]
        return "\n    ".join([f"{name} = (", *signed_sum(terms, self.digits)]) + "\n)"

    def inverse(self, link: Link, x: str) -> str:
        if link.name in _INVERSES and type(link) is type(LINKS[link.name]):
            return _INVERSES[link.name].format(x)
        self.script.say(f"inverse_link is the inverse of your {link.name} link.")
        return f"inverse_link({x})"


def _remarked(line: str, remark: str) -> str:
    return f"{line}  # {printable(remark)}"


def _probability(model: Model, level: Any) -> str:
    return f"Probability of {model.spec.outcome.name} = {level}"


def _one_mean(model: Model, writer: _Writer, coefficients: Array) -> list[str]:
    assert model.family is not None
    outcome, is_risk = model.spec.outcome, predicts_risks(model.spec, model.family)
    lp, result = writer.script.fresh("lp"), writer.script.fresh("risk" if is_risk else "mean")
    remark = _probability(model, outcome.classes[1]) if outcome.classes else f"Mean of {outcome.name}"
    if outcome.kind == "counts":
        remark = f"Probability of {outcome.name} in one trial"
    return [
        writer.linear(lp, coefficients[0]),
        _remarked(f"{result} = {writer.inverse(model.family.link, lp)}", remark),
    ]


def _ordered(model: Model, writer: _Writer, coefficients: Array) -> list[str]:
    script, classes, link = writer.script, model.spec.outcome.classes, vars(model.predictor)["link"]
    lp = script.fresh("lp")
    lines, below = [writer.linear(lp, np.append(0, -coefficients[0, 1:]))], []
    for level, cut in zip(classes, coefficients[:, 0]):
        below.append(script.fresh(f"up_to_{level}"))
        lines.append(f"{below[-1]} = {writer.inverse(link, f'({number(cut, writer.digits)} - {lp})')}")
    for level, upper, lower in zip(classes, [*below, "1"], ["", *below]):
        text = f"{upper} - {lower}" if lower else upper
        lines.append(_remarked(f"{script.fresh(f'p_{level}')} = {text}", _probability(model, level)))
    return lines


def _unordered(model: Model, writer: _Writer, coefficients: Array) -> list[str]:
    script, predictor, classes = writer.script, model.predictor, model.spec.outcome.classes
    names = [script.fresh(f"lp_{level}") for level in predictor.linear_names]
    lines = list(map(writer.linear, names, coefficients))
    link = LINKS["logit" if model.kind.fits_classes_apart else "log"]
    shares = [*(["1"] if predictor.has_reference else []), *(writer.inverse(link, name) for name in names)]
    total = script.fresh("total")
    lines.append(f"{total} = {' + '.join(shares)}")
    for level, share in zip(classes, shares):
        lines.append(_remarked(f"{script.fresh(f'p_{level}')} = {share} / {total}", _probability(model, level)))
    return lines


def equation(model: Model, digits: Any) -> str:
    if isinstance(digits, bool) or not (isinstance(digits, Integral) and 1 <= int(digits) <= _MOST_DIGITS):
        raise ValueError(f"digits={digits!r} is the number of significant digits: from 1 to {_MOST_DIGITS}.")
    model.require(Ability.EQUATION, _TASK)
    model.require_finite(_TASK)
    heading = [model_heading(model), *model.wording.facts, *reweighting(model)]
    if shift := model.estimation.sampling_shift:
        heading.append(f"The intercept is corrected by {shift:+.3g} for the sampling of the outcome.")
    if not model.estimation.converged:
        heading.append("The fit did not converge, so these are not the final estimates.")
    if aliased := [
        name for name, value in zip(model.coefficients.index.names, model.coefficients.params) if np.isnan(value)
    ]:
        heading.append(
            f"Aliased, and taken as 0: {', '.join(dict.fromkeys(aliased))}. So this holds only for combinations of "
            "values like those of the fit."
        )
    model = for_scoring(model)
    model.spec.require_rowwise()
    writer, predictor = _Writer(model.spec, int(digits)), model.predictor
    write = _one_mean if predictor.outcomes is None else _ordered if predictor.is_ordered else _unordered
    lines = write(model, writer, predictor.linear(model.coefficients.values))
    if writer.levels or any(one.matrix is not None for one in writer.numbers.values()):
        heading.append("A condition in brackets counts 1 if it holds, and 0 if not.")
    heading[0] = " ".join(heading[0].split())
    said = (*map(printable, heading), *writer.script.comments)
    comments = [
        f"# {line}"
        for text in said
        for line in textwrap.wrap(text, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    ]
    return "\n".join([*comments, *writer.script.definitions, *lines])

"""Sums over rows of predicted means and their slopes, with analytic Jacobians in the coefficients.

Changing a variable changes only the terms that hold it, so only those columns are built again.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glmfit.arrays import Array, total, weighted
from glmfit.design.block import Block
from glmfit.design.matrix import Design
from glmfit.design.source import Source
from glmfit.estimands.limits import at_limit
from glmfit.estimands.variables import factor_slope
from glmfit.formula.factor import factor_values
from glmfit.formula.rows import Rows, constant
from glmfit.formula.spec import Spec
from glmfit.formula.survey_design import places_of
from glmfit.inference.model import Model
from glmfit.models.gradient import Gradient

#: Values (m, J), and their Jacobians (m, J, P) in the coefficients. A value is NaN if a row of it has no limit.
Sums = tuple[Array, Array]
# Within a radius r, Chebyshev interpolation of the logistic curve, whose poles are at ±iπ, has an error of about
# exp(−nodes × arcsinh(π / r)). This exponent gives 13 digits.
_LOG_ACCURACY = 30
# Interpolating is worth it with fewer nodes than this share of the scenarios.
_MOST_NODES = 0.9
# It is accepted if the series' last two coefficients, which estimate its error, are below this share of the sums.
_INTERPOLATION_ERROR = 1e-11


def _limit_of_eta(model: Model, design: Design, eta: Array) -> tuple[Array, Array | float]:
    """η, at its limit if estimates are infinite; and for each mean 0, or NaN if some row's has no limit."""
    if not model.is_limit:
        return eta, 0.0
    eta, unsettled = at_limit(model, design, eta)
    return eta, np.where(unsettled.any(axis=1), np.nan, 0)


def _jacobian(model: Model, in_design: Array, gradient: Gradient, block: Block, values: Array) -> Array:
    """In the coefficients, and then in any absorbed effects or in the weights of a survey's units.

    It is made from that in the design's columns, the rows' own gradient, and the `values` (J, n) that are averaged.
    """
    jacobian = model.predictor.linear_transpose(in_design)
    if (survey := model.spec.survey) is not None:
        # A survey's group of rows is one block, so this is the mean of them all.
        weights = weighted(np.ones(len(block)), block.averaging_weights)
        centred = Design.of(values - total(values, weights)[:, None] / weights.sum())
        return np.hstack([jacobian, survey.totals(places_of(block.rows), centred, weights).T])
    if (absorbed := model.spec.absorbed) is None:
        return jacobian
    in_effects = absorbed.level_sums(weighted(gradient.scales[0], block.averaging_weights), block)
    return np.hstack([jacobian, in_effects[None]])


def _eta_for_slopes(model: Model, block: Block) -> tuple[Array, Array | float]:
    """`_limit_of_eta` for slopes at a block's rows. An infinite mean has no slope."""
    predictor = model.predictor
    eta = predictor.eta(model.coefficients.values, block.design, block.offset)
    eta, unknown = _limit_of_eta(model, block.design, eta)
    return eta, np.nan if model.is_limit and np.isinf(predictor.mean(eta)).any() else unknown


@dataclass(frozen=True, eq=False)
class Scenarios:
    """The means if every row had the values of each row of `settings` in turn, or each of `codes` for a factor."""

    model: Model
    settings: Rows
    codes: Mapping[int, Array] | None = None

    def sums(self, blocks: Source[Block]) -> Sums:
        spec, changed = self.model.spec, set(self.settings.columns)
        factors = list(self.codes) if self.codes else spec.factors_with(changed)
        spec.require_settable(name for i in factors for name in changed or spec.factors[i].expression.columns)
        # A limit depends on the whole row.
        terms = spec.terms if self.model.is_limit else spec.terms_with(factors)
        # Factors that depend on nothing else have one value in each scenario.
        fixed = dict(self.codes or {}) or {
            i: spec.factors[i].values(self.settings)
            for i in factors
            if changed >= set(spec.factors[i].expression.columns)
        }
        others = {i for term in terms for i in term.factors} - set(factors)
        kept = np.ones(spec.width)
        kept[[j for term in terms for j in term.columns]] = 0
        # If the changed terms hold nothing that varies by row, a scenario adds one constant to every row's η.
        is_shift = not others and len(fixed) == len(factors) and not self.model.is_limit
        shifts = spec.design(self.settings, terms, fixed) if is_shift else None
        moves_offset = any(changed.intersection(offset.expression.columns) for offset in spec.offsets)
        predictor = self.model.predictor
        linear = predictor.linear(self.model.coefficients.values)
        constants = None if shifts is None else shifts.dot(linear)

        def part(constants: Array | None, block: Block) -> tuple[Array, Array, Array]:
            base, size = block.design.dot(linear * kept), len(block)
            given = {i: factor_values(spec.factors[i], block) for i in others}
            values, jacobians, gradients = [], [], []
            for s in range(self.settings.size if constants is None else constants.shape[1]):
                offset, design = block.offset, None
                if moves_offset or constants is None:
                    chosen = {name: constant(self.settings[name].take(slice(s, s + 1)), size) for name in changed}
                    rows = block.rows.having([*spec.columns_of(terms), *(spec.kinds if moves_offset else ())], chosen)
                    offset = spec.offset_with(block, rows) if moves_offset else offset
                if constants is None:
                    given |= {i: np.broadcast_to(v[..., s : s + 1], (*v.shape[:-1], size)) for i, v in fixed.items()}
                    design = spec.design(rows, terms, given)
                eta = base + (design.dot(linear) if design is not None else constants[:, s : s + 1])  # type: ignore[index]
                eta, unknown = _limit_of_eta(self.model, design or block.design, predictor.with_offset(eta, offset))
                mean, gradient = predictor.response(eta)
                jacobian = gradient.against(block.design, block.averaging_weights) * kept
                if design is not None:
                    jacobian += gradient.against(design, block.averaging_weights)
                values.append(total(mean, block.averaging_weights) + unknown)
                jacobians.append(_jacobian(self.model, jacobian, gradient, block, mean))
                gradients.append(gradient.summed(block.averaging_weights))
            return np.array(values), np.array(jacobians), np.array(gradients)

        def sums_at(constants: Array | None) -> tuple[Array, ...]:
            return blocks.sum(partial(part, constants))

        is_smooth = constants is not None and len(constants) == 1 and not moves_offset
        values, jacobians, gradients = (is_smooth and _interpolated(sums_at, constants)) or sums_at(constants)
        if shifts is not None:
            for jacobian, gradient, shift in zip(jacobians, gradients, shifts.toarray()):
                jacobian[:, : len(self.model.coefficients)] += predictor.linear_transpose(gradient[..., None] * shift)
        return values, jacobians


def _interpolated(sums_at: Callable[[Array], tuple[Array, ...]], shifts: Any) -> tuple[Array, ...] | None:
    """The sums at many shifts of η, interpolated from a few. None if that is not accurate, or saves little."""
    centre, radius = (shifts.max() + shifts.min()) / 2, np.ptp(shifts) / 2
    count = math.ceil(_LOG_ACCURACY / np.arcsinh(np.pi / radius)) + 2 if radius > 0 else 0
    if not 0 < count < _MOST_NODES * shifts.size:
        return None
    nodes = np.polynomial.chebyshev.chebpts1(count)
    series = np.linalg.inv(np.polynomial.chebyshev.chebvander(nodes, count - 1))
    found = sums_at(centre + radius * nodes[None])
    for part in found:
        if not (np.abs(np.tensordot(series[-2:], part, 1)) <= _INTERPOLATION_ERROR * np.abs(part).max()).all():
            return None
    weights = np.polynomial.chebyshev.chebvander((shifts[0] - centre) / radius, count - 1) @ series
    return tuple(np.tensordot(weights, part, 1) for part in found)


def plain_column(spec: Spec, name: str) -> int | None:
    """The variable's column, if it enters the model as itself and nowhere else."""
    factors = spec.factors_with([name])
    terms = spec.terms_with(factors)
    in_offset = any(name in offset.expression.columns for offset in spec.offsets)
    is_plain = len(terms) == 1 and len(terms[0].factors) == 1 and spec.factors[factors[0]].expression.is_bare
    return terms[0].start if is_plain and not in_offset else None


def plain_slopes(model: Model, blocks: Source[Block], columns: Sequence[int]) -> Sums:
    """The slopes of any number of plain variables, from one pass."""
    predictor = model.predictor
    linear = predictor.linear(model.coefficients.values)
    # Where they enter one linear predictor, each slope is its coefficient times the same sums.
    is_shared = not linear[1:, columns].any()
    changes = np.eye(1, len(linear)) if is_shared else linear[:, columns].T

    def part(block: Block) -> tuple[Array, Array, Array | float]:
        eta, unknown = _eta_for_slopes(model, block)
        weights = block.averaging_weights
        first, jacobians = predictor.response(eta)[1], []
        for change in changes[..., None]:
            second, slopes = predictor.second_derivative(eta, change), first.applied(change)
            jacobians.append(_jacobian(model, second.against(block.design, weights), second, block, slopes))
        return first.summed(weights), np.array(jacobians), unknown

    gradient, jacobians, unknown = blocks.sum(part)
    if is_shared:
        jacobians = linear[0, columns, None, None] * jacobians
    for jacobian, column in zip(jacobians, columns):
        own = gradient[..., None] * np.eye(1, model.spec.width, column)[0]
        jacobian[:, : len(model.coefficients)] += predictor.linear_transpose(own)
    return (gradient @ linear[:, columns]).T + unknown, jacobians


def slope(model: Model, blocks: Source[Block], name: str, spread: float) -> Sums:
    """The slope in one variable, through every term and offset that holds it."""
    spec = model.spec
    factors = [i for i in spec.factors_with([name]) if spec.factors[i].levels is None]
    offsets = [offset for offset in spec.offsets if name in offset.expression.columns]

    def part(block: Block) -> Sums:
        rows = block.rows.having(spec.kinds, {})
        derivatives = {i: factor_slope(spec.factors[i], name, spread, rows) for i in factors}
        shift = sum(factor_slope(offset, name, spread, rows)[0] for offset in offsets)
        return _slope_sums(model, block, rows, derivatives, shift)

    return blocks.sum(part)


def part_slope(model: Model, blocks: Source[Block], i: int) -> Sums:
    """The slope in a numeric factor itself, such as the year of a date."""

    def part(block: Block) -> Sums:
        return _slope_sums(model, block, block.rows.having(model.spec.kinds, {}), {i: np.ones((1, len(block)))}, 0)

    return blocks.sum(part)


def _slope_sums(model: Model, block: Block, rows: Rows, derivatives: Mapping[int, Array], shift: Any) -> Sums:
    """From the derivatives of some factors, and that of the offset."""
    spec, predictor = model.spec, model.predictor
    linear = predictor.linear(model.coefficients.values)
    # The product rule: one design for each factor, with that factor's derivative in its place.
    designs = [spec.design(rows, spec.terms_with([i]), {i: values}) for i, values in derivatives.items()]
    change = sum((design.dot(linear) for design in designs), np.zeros((len(linear), len(block))))
    change = predictor.with_offset(change, shift)
    eta, unknown = _eta_for_slopes(model, block)
    gradient = predictor.response(eta)[1]
    second = predictor.second_derivative(eta, change)
    jacobian = second.against(block.design, block.averaging_weights)
    jacobian += sum(gradient.against(design, block.averaging_weights) for design in designs)
    slopes = gradient.applied(change)
    summed = total(slopes, block.averaging_weights) + unknown
    return summed[None], _jacobian(model, jacobian, second, block, slopes)[None]

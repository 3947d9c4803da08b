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
from glmfit.formula.rows import Rows, constant
from glmfit.inference.model import Model
from glmfit.inference.variables import factor_slope

#: Values (m, J), and their Jacobians (m, J, K, p) in each linear predictor's coefficients.
Sums = tuple[Array, Array]


def _against_columns(design: Design, pulled: Array) -> Array:
    """X' applied to the last axis of (J, K, n)."""
    return design.tdot(pulled.reshape(math.prod(pulled.shape[:-1]), -1)).reshape(*pulled.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class Scenarios:
    """The means if every row had the values of each row of `settings` in turn, or each of `codes` for a factor."""

    model: Model
    settings: Rows
    codes: Mapping[int, Array] | None = None

    def sums(self, blocks: Source[Block]) -> Sums:
        spec, changed = self.model.spec, set(self.settings.columns)
        factors = list(self.codes) if self.codes else spec.factors_with(changed)
        terms = spec.terms_with(factors)
        # Factors that depend on nothing else have one value in each scenario.
        fixed = dict(self.codes or {}) or {
            i: spec.factors[i].values(self.settings)
            for i in factors
            if changed >= set(spec.factors[i].expression.columns)
        }
        others = {i for term in terms for i in term.factors} - set(factors)
        kept = np.ones(spec.width)
        kept[[j for term in terms for j in term.columns]] = 0
        alike = not others and len(fixed) == len(factors)
        shifts = spec.design(self.settings, terms, fixed) if alike else None
        moves_offset = any(changed.intersection(offset.expression.columns) for offset in spec.offsets)
        predictor = self.model.predictor
        linear = predictor.linear(self.model.values)
        constants = None if shifts is None else shifts.dot(linear)

        def part(constants: Array | None, block: Block) -> tuple[Array, Array, Array]:
            base, size = block.design.dot(linear * kept), len(block)
            given = {
                i: spec.factors[i].values(block.rows.having(spec.factors[i].expression.columns, {})) for i in others
            }
            values, jacobians, gradients = [], [], []
            for s in range(self.settings.size if constants is None else constants.shape[1]):
                offset, design = block.offset, None
                if moves_offset or constants is None:
                    chosen = {name: constant(self.settings[name].take(slice(s, s + 1)), size) for name in changed}
                    rows = block.rows.having([*spec.columns_of(terms), *(spec.kinds if moves_offset else ())], chosen)
                    offset = spec.offset(rows) if moves_offset else offset
                if constants is None:
                    given |= {i: np.broadcast_to(v[..., s : s + 1], (*v.shape[:-1], size)) for i, v in fixed.items()}
                    design = spec.design(rows, terms, given)
                eta = base + (design.dot(linear) if design is not None else constants[:, s : s + 1])  # type: ignore[index]
                mean, gradient = predictor.response(predictor.with_offset(eta, offset))
                pulled = weighted(gradient, block.shares)
                jacobian = _against_columns(block.design, pulled) * kept
                values.append(total(mean, block.shares))
                jacobians.append(jacobian if design is None else jacobian + _against_columns(design, pulled))
                gradients.append(pulled.sum(axis=-1))
            return np.array(values), np.array(jacobians), np.array(gradients)

        def sums_at(constants: Array | None) -> tuple[Array, ...]:
            return blocks.sum(partial(part, constants))

        is_smooth = constants is not None and len(constants) == 1 and not moves_offset
        values, jacobians, gradients = (is_smooth and _interpolated(sums_at, constants)) or sums_at(constants)
        if shifts is not None:
            jacobians += gradients[..., None] * shifts.toarray()[:, None, None, :]
        return values, jacobians


def _interpolated(sums_at: Callable[[Array], tuple[Array, ...]], shifts: Any) -> tuple[Array, ...] | None:
    """The sums at many shifts of η, from those at a few. None if that is not accurate, or saves little."""
    centre, radius = (shifts.max() + shifts.min()) / 2, np.ptp(shifts) / 2
    # Enough Chebyshev nodes for 13 digits of the logistic curve, whose poles are at ±iπ.
    count = math.ceil(30 / np.arcsinh(np.pi / radius)) + 2 if radius > 0 else 0
    if not 0 < count < 0.9 * shifts.size:
        return None
    nodes = np.polynomial.chebyshev.chebpts1(count)
    series = np.linalg.inv(np.polynomial.chebyshev.chebvander(nodes, count - 1))
    found = sums_at(centre + radius * nodes[None])
    if not all((np.abs(np.tensordot(series[-2:], part, 1)) <= 1e-11 * np.abs(part).max()).all() for part in found):
        return None
    weights = np.polynomial.chebyshev.chebvander((shifts[0] - centre) / radius, count - 1) @ series
    return tuple(np.tensordot(weights, part, 1) for part in found)


def plain_column(model: Model, name: str) -> int | None:
    """The variable's column, if it enters the model as itself and nowhere else."""
    spec = model.spec
    factors = spec.factors_with([name])
    terms = spec.terms_with(factors)
    in_offset = any(name in offset.expression.columns for offset in spec.offsets)
    is_plain = len(terms) == 1 and len(terms[0].factors) == 1 and spec.factors[factors[0]].expression.is_bare
    return terms[0].start if is_plain and not in_offset else None


def plain_slopes(model: Model, blocks: Source[Block], columns: Sequence[int]) -> Sums:
    """The slopes of any number of plain variables, from one pass: each is its coefficient times the same sums."""
    predictor = model.predictor
    linear = predictor.linear(model.values)

    def part(block: Block) -> tuple[Array, Array]:
        eta = predictor.with_offset(block.design.dot(linear), block.offset)
        bends = [weighted(predictor.bend(eta, unit[:, None]), block.shares) for unit in np.eye(len(linear))]
        return total(predictor.response(eta)[1], block.shares), _against_columns(block.design, np.array(bends))

    gradient, bends = blocks.sum(part)
    jacobians = np.einsum("km,kjlp->mjlp", linear[:, columns], bends)
    jacobians[np.arange(len(columns)), :, :, columns] += gradient
    return (gradient @ linear[:, columns]).T, jacobians


def slope(model: Model, blocks: Source[Block], name: str, spread: float) -> Sums:
    """The slope in one variable, through every term and offset that holds it."""
    spec, predictor = model.spec, model.predictor
    linear = predictor.linear(model.values)
    factors = [i for i in spec.factors_with([name]) if spec.factors[i].levels is None]
    offsets = [offset for offset in spec.offsets if name in offset.expression.columns]

    def part(block: Block) -> Sums:
        rows = block.rows.having(spec.kinds, {})
        # The product rule: one design for each factor, with that factor's derivative in its place.
        designs = [
            spec.design(rows, spec.terms_with([i]), {i: factor_slope(spec.factors[i], name, spread, rows)})
            for i in factors
        ]
        change = sum((design.dot(linear) for design in designs), np.zeros((len(linear), len(block))))
        for offset in offsets:
            change = predictor.with_offset(change, factor_slope(offset, name, spread, rows)[0])
        eta = predictor.with_offset(block.design.dot(linear), block.offset)
        pulled = weighted(predictor.response(eta)[1], block.shares)
        jacobian = _against_columns(block.design, weighted(predictor.bend(eta, change), block.shares))
        jacobian += sum(_against_columns(design, pulled) for design in designs)
        return np.einsum("jkn,kn->j", pulled, change)[None], jacobian[None]

    return blocks.sum(part)

"""A Spec learned again from a resample of its rows: knots, means and other summaries, and which levels are rare."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.source import MemorySource
from glmfit.errors import DataError, FormulaError
from glmfit.formula.columns import Numbers
from glmfit.formula.factor import Factor, learn_factor
from glmfit.formula.learning import learn_state
from glmfit.formula.rows import Rows
from glmfit.formula.spec import Spec
from glmfit.formula.terms import learn_terms

# The column of a resample's frequencies. Options that are passed as values have such names too.
_FREQUENCIES = "resample="


class Relearner:
    """For the block of a fit.

    A level that the resample lacks keeps its column, which is then aliased, so that every row of the fit has a design.
    """

    def __init__(self, spec: Spec, block: Block) -> None:
        self.spec, self.block = spec, block
        self.learning = [i for i, factor in enumerate(spec.factors) if factor.expression.state or factor.pools]
        #: How many resamples had to keep something that the fit learned, such as knots where too few values were left.
        self.kept = 0

    def relearned(self, resample: Array) -> tuple[Spec, Block]:
        """The Spec of the rows repeated so many times their own frequencies, and all the rows in its columns."""
        if not self.learning:
            return self.spec, self.block
        rows, spec = self.block.rows.having(self.spec.variables, {}), self.spec
        factors, contrasts, is_relearned = list(spec.factors), list(self._contrasts), True
        for i in self.learning:
            try:
                factors[i], contrasts[i] = self._factor(factors[i], rows, resample)
            except (DataError, FormulaError):
                is_relearned = False
                rows.cache.clear()
        try:
            is_alike = all(
                (new.levels, new.width) == (old.levels, old.width) for new, old in zip(factors, spec.factors)
            )
            terms = spec.terms if is_alike else learn_terms(spec.written, factors, contrasts, np.iinfo(int).max)
            spec = replace(spec, factors=tuple(factors), terms=terms, _builders={})
            block = replace(self.block, design=spec.design(rows))
        except (DataError, FormulaError):
            spec, block, is_relearned = self.spec, self.block, False
        self.kept += not is_relearned
        return spec, block

    @cached_property
    def _contrasts(self) -> list[object]:
        """What each C() asked for."""
        rows = self.block.rows.having(self.spec.variables, {})
        marks = (factor.expression.evaluate(rows).marked if factor.levels else None for factor in self.spec.factors)
        return [marked and marked.contrast for marked in marks]

    def _factor(self, factor: Factor, rows: Rows, resample: Array) -> tuple[Factor, object]:
        expression, block = factor.expression, self.block
        if expression.state:
            expression = expression.unlearned()
            sample, frequencies = self._drawn(rows.having(expression.columns, {}), resample)
            learn_state(expression, MemorySource([sample]), frequencies)
        observed = self.spec.sampling.observations(block)
        counts = resample if observed is None else (resample * observed).round()
        return learn_factor(expression, MemorySource([rows]), len(block), lambda _: counts)

    def _drawn(self, rows: Rows, resample: Array) -> tuple[Rows, str | None]:
        """The resample's rows, and the column of their frequencies if they have one."""
        if self.block.frequencies is None:
            # Quantiles of plain rows are much faster than weighted ones.
            return rows.take(np.arange(rows.size).repeat(resample.astype(np.intp))), None
        counts = Numbers((resample * self.block.frequencies).round())
        weighted = rows.having([*rows.columns, _FREQUENCIES], {_FREQUENCIES: counts})
        return weighted.take(np.flatnonzero(resample)), _FREQUENCIES

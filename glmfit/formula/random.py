"""RandomTerm: the columns of a term such as (1 + time | patient), and its groups."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from glmfit.errors import FormulaError
from glmfit.formula.bars import Bar
from glmfit.formula.parse import Codes, expand, parse
from glmfit.formula.terms import Term


@dataclass(frozen=True, eq=False)
class RandomTerm:
    #: The columns whose combinations are the groups.
    group: tuple[str, ...]
    #: Those of its effects. They use the Spec's factors, and their columns are counted from 0.
    terms: tuple[Term, ...]
    is_correlated: bool

    @property
    def name(self) -> str:
        return ":".join(self.group)

    @property
    def width(self) -> int:
        return self.terms[-1].stop

    @property
    def parameters(self) -> int:
        return self.width * (self.width + 1) // 2 if self.is_correlated else self.width

    @property
    def is_intercept(self) -> bool:
        """Whether that is its only effect."""
        return not any(term.factors for term in self.terms)


def written_effects(bar: Bar) -> tuple[Codes, ...]:
    """The codes of each of a random term's effects. The intercept has none."""
    parsed = parse(f"y ~ {bar.effects}")
    has_intercept, written = expand(parsed)
    if parsed.offsets or parsed.has_dot or not (has_intercept or written):
        raise FormulaError(
            f"Cannot use {bar.effects!r} as random effects. Before the bar come 1 for an intercept and any slopes, "
            "as in (1 + time | patient)."
        )
    return ((), *written) if has_intercept else written


def effect_slices(terms: Sequence[RandomTerm]) -> list[slice]:
    """Where each term's effects stand among those of all the terms."""
    ends = list(itertools.accumulate(term.width for term in terms))
    return list(map(slice, [0, *ends], ends))

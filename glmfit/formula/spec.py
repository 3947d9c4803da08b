"""Spec: all that was learned from the formula and the data. It turns any rows into a block of the design."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, product
from glmfit.design.block import Block
from glmfit.design.matrix import Design
from glmfit.errors import DataError, listing
from glmfit.formula.absorbed import EFFECTS, Absorbed
from glmfit.formula.builder import Builder
from glmfit.formula.columns import (
    CATEGORICAL_KINDS,
    NUMERIC_KINDS,
    Column,
    Labels,
    Numbers,
    as_labels,
    unmatched,
)
from glmfit.formula.expression import Expression
from glmfit.formula.factor import Factor, unseen_levels
from glmfit.formula.outcome import Outcome
from glmfit.formula.random import RandomTerm
from glmfit.formula.rows import Rows
from glmfit.formula.sampling import SamplingDesign, option_of
from glmfit.formula.survey_design import SurveyDesign
from glmfit.formula.terms import Term, column_labels, column_names

WEIGHTS = ("freq_weights", "var_weights", "prob_weights", "trials")
_GROUPING = ("cluster", "strata", "folds", "time", "absorbed")


@dataclass(frozen=True, eq=False)
class Spec:
    formula: str
    outcome: Outcome
    factors: tuple[Factor, ...]
    terms: tuple[Term, ...]
    #: Each term's factors, in the order written.
    written: tuple[tuple[int, ...], ...]
    offsets: tuple[Factor, ...]
    #: Each column that the right side uses: "integer", "float", or the origin of its labels.
    kinds: Mapping[str, str]
    #: The column behind each per-row option, such as "freq_weights". Values passed directly have the option's name.
    roles: Mapping[str, str]
    #: What gives the sampling weights a mean of 1.
    sampling_scale: float = 1.0
    #: The categories of each categorical column that code uses, as in I(grade >= 'B').
    categories: Mapping[str, list[Any]] = field(default_factory=dict)
    #: By factor, the levels that only dropped or weightless rows had. A saved model knows just that there were some.
    left_out: Mapping[int, list[Any] | None] = field(default_factory=dict)
    #: The factors after a bar, once they are fitted. A block has their effects in its offset.
    absorbed: Absorbed | None = None
    #: The design of a survey, whose places the fit's blocks have. A saved model has none.
    survey: SurveyDesign | None = None
    #: Terms such as (1 | site). Their slopes are among the factors, but not among the terms.
    random: tuple[RandomTerm, ...] = ()
    _builders: dict[Any, Builder] = field(default_factory=dict, repr=False)

    @property
    def width(self) -> int:
        return self.terms[-1].stop if self.terms else 0

    @property
    def has_intercept(self) -> bool:
        return bool(self.terms) and not self.terms[0].factors

    @property
    def all_terms(self) -> list[Term]:
        """The fixed terms, and then the effects of each random one."""
        return [*self.terms, *(term for random in self.random for term in random.terms)]

    @cached_property
    def sampling(self) -> SamplingDesign:
        return SamplingDesign.of(self.roles, self.survey)

    @property
    def strata(self) -> str | None:
        """The column of matched sets."""
        return self.roles.get("strata")

    def with_terms(self, terms: Iterable[Term]) -> "Spec":
        """The Spec of a smaller model, with all the same levels and knots."""
        kept: list[Term] = []
        for term in terms:
            start = kept[-1].stop if kept else 0
            kept.append(replace(term, start=start, stop=start + len(term.columns)))
        return replace(self, terms=tuple(kept), written=tuple(term.factors for term in kept), _builders={})

    def needing(self, terms: Iterable[Term]) -> "Spec":
        """`with_terms`, and without the factors and columns that only other terms use."""
        smaller = self.with_terms(terms)
        places = {i: place for place, i in enumerate(sorted({i for term in smaller.terms for i in term.factors}))}
        factors = tuple(self.factors[i] for i in places)
        kept = tuple(
            replace(
                term,
                factors=tuple(places[i] for i in term.factors),
                parts=tuple(tuple((places[i], contrast) for i, contrast in part) for part in term.parts),
            )
            for term in smaller.terms
        )
        used = {name for factor in (*factors, *self.offsets) for name in factor.expression.columns}
        return replace(
            smaller,
            factors=factors,
            terms=kept,
            written=tuple(term.factors for term in kept),
            kinds={name: kind for name, kind in self.kinds.items() if name in used},
            categories={name: known for name, known in self.categories.items() if name in used},
            left_out={places[i]: levels for i, levels in self.left_out.items() if i in places},
        )

    @cached_property
    def names(self) -> list[str]:
        return [name for term in self.terms for name in column_names(term, self.factors)]

    @cached_property
    def labels(self) -> list[str]:
        return [label for term in self.terms for label in column_labels(term, self.factors)]

    @cached_property
    def variables(self) -> list[str]:
        """The columns that the terms use, in formula order."""
        return self.columns_of(self.terms)

    def columns_of(self, terms: Iterable[Term]) -> list[str]:
        used = (name for term in terms for i in term.factors for name in self.factors[i].expression.columns)
        return list(dict.fromkeys(used))

    def factors_with(self, variables: Iterable[str]) -> list[int]:
        return sorted({i for name in variables for i in self._users.get(name, ())})

    def terms_with(self, factors: Iterable[int]) -> tuple[Term, ...]:
        return tuple(self.terms[k] for k in sorted({k for i in factors for k in self._users.get(i, ())}))

    @cached_property
    def _users(self) -> dict[str | int, list[int]]:
        """By a variable's name, the factors that use it; by a factor's position, the terms."""
        users: dict[Any, list[int]] = {}
        for uses in ([f.expression.columns for f in self.factors], [term.factors for term in self.terms]):
            for user, used in enumerate(uses):
                for key in used:
                    users.setdefault(key, []).append(user)
        return users

    def term_label(self, term: Term) -> str:
        return " × ".join(self.factors[i].label for i in term.factors) or "Intercept"

    def design(
        self,
        rows: Rows,
        terms: tuple[Term, ...] | None = None,
        given: Mapping[int, Array] | None = None,
        warns: bool = False,
    ) -> Design:
        """The columns of some terms (by default all). `given` sets factors' values directly."""
        if terms not in self._builders:
            self._builders[terms] = Builder(self.terms if terms is None else terms, self.factors, self.width)

        def values(i: int) -> Array:
            return given[i] if given and i in given else self.factors[i].values(rows, warns)

        return self._builders[terms].build(values, rows.size)

    def offset(self, rows: Rows) -> Array | None:
        return np.sum([factor.as_offset(rows) for factor in self.offsets], axis=0) if self.offsets else None

    def offset_with(self, block: Block, rows: Rows) -> Array | None:
        """The block's offset if its variables had the values of these rows. It keeps any absorbed effects."""
        offset = self.offset(rows)
        return offset if self.absorbed is None else block.rows.floats(EFFECTS) + (0 if offset is None else offset)

    def placed(self, block: Block) -> Block:
        return block if self.absorbed is None else self.absorbed.placed(block)

    @property
    def absorbed_columns(self) -> list[str]:
        return [] if self.absorbed is None else self.absorbed.columns

    @property
    def group_columns(self) -> list[str]:
        """Those that group random effects."""
        return list(dict.fromkeys(name for term in self.random for name in term.group))

    def require_settable(self, names: Iterable[str]) -> None:
        names = list(names)
        if absorbed := [name for name in names if name in self.absorbed_columns]:
            raise DataError(
                f"{absorbed[0]!r} is absorbed, so each row keeps its own value of it. Put it before the bar instead."
            )
        if held := [name for name in names if self.absorbed is not None and name in self.absorbed.held]:
            raise DataError(
                f"{held[0]!r} is constant within the absorbed groups, so only its interactions are estimated, and not "
                f"its own effect. Use by={held[0]!r} for another variable's effect in its groups."
            )

    def block(self, rows: Rows, with_outcome: bool = True, warns: bool = False, keep: Iterable[str] = ()) -> Block:
        """The block of complete rows. It has the weights that the rows hold, and shares no memory with them."""
        design, offset = self.design(rows, warns=warns), self.offset(rows)
        y, trials = self.outcome.encode(rows, self.roles.get("trials")) if with_outcome else (None, None)
        frequencies, precision, sampling, given = (
            np.array(rows.floats(self.roles[role])) if self.roles.get(role) in rows.columns else None
            for role in WEIGHTS
        )
        trials = given if trials is None else trials
        averaging_weights = product(frequencies, None if sampling is None else sampling * self.sampling_scale, trials)
        grouping = [name for role, name in self.roles.items() if option_of(role) in _GROUPING]
        grouping += self.group_columns
        names = [*self.kinds, *keep, *self.absorbed_columns, *(name for name in grouping if name in rows.columns)]
        rows.cache.clear()
        rows = rows.detached(names, self._columns_in_panel(design, rows))
        weights = product(averaging_weights, precision)
        return self.placed(Block(design, y, rows, offset, weights, frequencies, averaging_weights))

    def _columns_in_panel(self, design: Design, rows: Rows) -> dict[str, Column]:
        """The columns of which the design's panel is already a copy."""
        places = {column: row for row, column in enumerate(design.layout.positions.tolist())}
        # Code may need a column's own dtype.
        exact = {name for f in self.factors if not f.expression.is_bare for name in f.expression.columns}
        in_panel: dict[str, Column] = {}
        for term in self.terms:
            if len(term.factors) == 1 and (expression := self.factors[term.factors[0]].expression).is_bare:
                name = expression.columns[0]
                if isinstance(column := rows.columns[name], Numbers) and (
                    name not in exact or column.values.dtype == float
                ):
                    in_panel[name] = Numbers(design.panel[places[term.start]], column.whole, True)
        return in_panel

    @property
    def expressions(self) -> list[Expression]:
        """Those of the right side."""
        return [factor.expression for factor in (*self.factors, *self.offsets)]

    def require_rowwise(self) -> None:
        for expression in self.expressions:
            expression.require_rowwise()

    def conform(self, name: str, column: Column) -> Column:
        """A column of new data, as the kind that it was in the fit."""
        kind = self.kinds.get(name)
        if name in self.categories:
            return self._in_categories(name, as_labels(column))
        if kind in CATEGORICAL_KINDS and name in self._read_by_code:
            # A saved model lists no categories where its code gives the same for plain labels.
            return replace(as_labels(column), origin="text")
        if kind not in NUMERIC_KINDS:
            if isinstance(column, Labels) or kind is None:
                return column
            labels = as_labels(column)
            if kind == "date" and not len(labels.levels):
                return Labels(labels.codes, pd.DatetimeIndex([]), "date")
            if kind == "boolean" and set(labels.levels) <= {0, 1}:
                return Labels(labels.recoded([int(level) for level in labels.levels]), [False, True], "boolean")
            return Labels(labels.codes, labels.levels, "text") if kind == "text" else labels
        if isinstance(column, Numbers):
            return replace(column, whole=kind == "integer")
        if all(self.factors[i].expression.marks_column for i in self.factors_with([name])) and name in self.variables:
            return column
        if words := [level for level in column.levels if not isinstance(level, int | float)]:
            raise DataError(
                f"Column {name!r} was numbers in the fit, but here holds {listing(words)}. "
                "Convert it with pd.to_numeric."
            )
        return Numbers(np.array([*column.levels, np.nan], dtype=float)[column.codes], kind == "integer")

    @cached_property
    def _read_by_code(self) -> set[str]:
        return {name for e in self.expressions if e.reads_values for name in e.columns}

    def has_closed_categories(self, name: str) -> bool:
        """Whether code needs the column in the fit's own categories, so that a new one cannot even be pooled."""
        if name not in self.categories:
            return False
        users = [self.factors[i] for i in self.factors_with([name])]
        return not users or any(
            f.pool < 0 or (f.expression.reads_values and self.kinds[name] == "ordered") for f in users
        )

    def _in_categories(self, name: str, labels: Labels) -> Labels:
        known = self.categories[name]
        if not self.has_closed_categories(name):
            known = known + unmatched(labels.levels, known)
        codes = labels.codes_in(known)
        if (unseen := (codes < 0) & (labels.codes >= 0)).any():
            raise unseen_levels(name, labels.take(np.flatnonzero(unseen)).used(), known)
        return Labels(codes, known, "ordered" if self.kinds[name] == "ordered" else "category")


def kind_of(column: Column) -> str:
    if isinstance(column, Labels):
        return column.origin
    return "integer" if column.whole else "float"


def nothing_to_estimate(spec: Spec) -> DataError:
    """For a design of rank 0."""
    terms = listing([spec.term_label(term) for term in spec.terms if term.factors], 4, quote=False)
    if spec.strata:
        cause, remedy = "constant within every stratum", "Add a predictor that varies within strata"
    else:
        cause, remedy = "0 in every row used", "Keep the intercept, or add a predictor that varies"
    return DataError(f"Every term ({terms}) is {cause}, so there is nothing to estimate. {remedy}.")

"""Where a term is missing. That is wherever one of its inputs is, unless the term fills or tests that input."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import DataError, FormulaError
from glmfit.formula import batches, keywords, syntax
from glmfit.formula.columns import Numbers
from glmfit.formula.rows import Rows

if TYPE_CHECKING:
    from glmfit.formula.expression import Expression

#: Functions that test for a missing value, and so always have a result.
_TESTS = {"isna", "isnull", "notna", "notnull", "isnan", "isnat", "isfinite"}
#: Functions whose result is missing only where all their operands are.
_FILLS = {"fillna", "combine_first", "nan_to_num", "fmax", "fmin"}
#: Functions that fill from other rows or columns, so only their result tells what is still missing.
_FILLS_FROM_OTHERS = {"ffill", "bfill", "interpolate", "nansum", "nanmean", "nanmax", "nanmin", "nanmedian", "nanprod"}
#: Arguments by which a pandas call is told what a missing value becomes, as `keywords` spells them.
_NA_OPTIONS = {
    "na=",
    "na_value=",
    "na_rep=",
    "dummy_na=True",
    "use_na_sentinel=False",
    "skipna=True",
    "na_option='top'",
    "na_option='bottom'",
}


def handles_missing(words: frozenset[str]) -> bool:
    """Whether code with these names in it fills or tests missing values."""
    recodes = words & {"replace", "map", "isin"} and words & keywords.NAMES_OF_MISSING
    return bool(
        recodes
        or words >= {"C", "missing="}
        or words & (_TESTS | _FILLS | _FILLS_FROM_OTHERS | _NA_OPTIONS | {"fill_value="})
    )


def complete_rows(rows: Rows, names: Iterable[str], expressions: Iterable["Expression"]) -> tuple[Rows, dict[str, int]]:
    """The rows in which the named columns and all the expressions have values, and how many lack each column."""
    needed = dict.fromkeys(names)
    unfilled: dict[str, Array] = {}
    for expression in expressions:
        if not expression.handles_missing:
            needed |= dict.fromkeys(expression.columns)
        elif gaps := {n: mask for n in expression.columns if (mask := rows[n].missing()) is not None and mask.any()}:
            missing = _Gaps(expression, rows).of(expression.tree)
            unfilled |= {name: mask & missing | unfilled.get(name, False) for name, mask in gaps.items()}
    return rows.complete(needed, unfilled)


def missing_in(expression: "Expression", node: ast.expr, rows: Rows) -> Array:
    """The rows in which a part of the expression is missing."""
    return _Gaps(expression, rows).of(node)


def labelled_as_missing(expression: "Expression", rows: Rows) -> Array:
    """The rows to which C(x, missing=) gives that level: those in which x is missing."""
    gaps = _Gaps(expression, rows)
    return gaps.any_of(_coded(call) for call in expression.calls if gaps.labels_missing(call))


def _coded(call: ast.Call) -> ast.expr:
    return call.args[0] if call.args else keywords.arguments(call)["data"]


@dataclass(frozen=True)
class _Gaps:
    """Walks an expression's syntax tree. Each `of...` method marks the rows in which a node is missing."""

    expression: "Expression"
    rows: Rows

    def of(self, node: ast.AST) -> Array:
        if isinstance(node, ast.Name) and node.id.startswith(syntax.COLUMN):
            missing = self.rows[self.expression.columns[int(node.id.removeprefix(syntax.COLUMN))]].missing()
            return self.nowhere() if missing is None else missing
        if isinstance(node, ast.Call) and syntax.uses_columns(node):
            return self.of_call(node)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr | ast.Mult):
            return self.of_logic(node)
        if syntax.is_self_comparison(node):
            return self.nowhere()
        if isinstance(node, ast.Subscript) and syntax.uses_columns(node.value) and self.is_summary(node):
            return self.nowhere()
        return self.any_of(ast.iter_child_nodes(node))

    def nowhere(self) -> Array:
        return np.zeros(self.rows.size, bool)

    def any_of(self, nodes: Iterable[ast.AST]) -> Array:
        return reduce(np.logical_or, map(self.of, nodes), self.nowhere())

    def value(self, node: ast.expr) -> Any:
        return self.expression.part(node, self.rows)

    def truth(self, node: ast.expr) -> Array:
        values = pd.Series(np.broadcast_to(np.asarray(self.value(node)), self.rows.size))
        return np.asarray(values.where(values.notna(), False), dtype=bool)

    def is_handler(self, node: ast.AST) -> bool:
        return handles_missing(self.expression.words_in(node))

    def labels_missing(self, call: ast.Call) -> bool:
        return self.expression.called_name(call) == "C" and "missing=" in keywords.of_call(call, self.expression.scope)

    def is_summary(self, node: ast.expr) -> bool:
        try:
            return batches.is_summary(self.value(node), self.rows.size)
        except (FormulaError, DataError):
            return False

    def of_logic(self, node: ast.BinOp) -> Array:
        """A test settles `m.notna() & (m > 0)` alone where it is false, and `m.isna() | (m > 0)` where it is true."""
        left, right = self.of(node.left), self.of(node.right)
        missing = left | right
        for side, lacking in ((node.left, left), (node.right, right)):
            if missing.any() and self.expression.words_in(side) & _TESTS:
                settled = ~lacking & (self.truth(side) == isinstance(node.op, ast.BitOr))
                missing = missing & ~(settled & ~self.undefined(node))
        return missing

    def of_call(self, node: ast.Call) -> Array:
        if self.labels_missing(node):
            return self.nowhere()
        name = self.expression.called_name(node)
        is_method = isinstance(node.func, ast.Attribute) and syntax.uses_columns(node.func)
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) and is_method else []
        operands = [*receiver, *node.args, *(word.value for word in node.keywords)]
        missing = self.any_of(operands)
        if not missing.any() or self.expression.is_transform(node) or name in ("C", "I"):
            return missing
        if name in _TESTS or self.is_summary(node):
            return self.nowhere()
        if name in ("fillna", "combine_first") and operands[1:]:
            self.require_gaps_remain(node, *operands[:2])
        if name in _FILLS:
            filled = ~reduce(np.logical_and, map(self.of, operands[:2])) if operands[1:] else name == "nan_to_num"
            return missing & (np.logical_not(filled) | self.undefined(node))
        if name == "transform":
            # Such as the mean of a row's group, which is there to fill with.
            return missing & self.undefined(node)
        if name in ("where", "mask", "select") and len(operands) > 1:
            return self.of_choice(name, operands, is_method, missing)
        own = [part for part in operands if isinstance(part, ast.Lambda) or not syntax.uses_columns(part)]
        # The fill_value of shift() is for the first rows, and not for missing values.
        options = set() if name == "shift" else keywords.of_call(node, self.expression.scope)
        if options & _NA_OPTIONS:
            given = keywords.arguments(node)
            self.require_gaps_remain(node, _without_accessor(operands[0]), given.get("na", given.get("na_value")))
        words = {name, *options}
        words = words.union(*map(self.expression.words_in, own if is_method else [node.func, *own]))
        if not handles_missing(frozenset(words)):
            return missing
        try:
            return missing & (self.undefined(node) | self.left_missing(node, operands, words))
        except (FormulaError, DataError):  # It tests for missing values only to refuse them.
            return missing

    def require_gaps_remain(self, node: ast.Call, filled: ast.expr, filler: ast.expr | None) -> None:
        """Refuse a fill that comes too late: NaN > 0 is false, which leaves (m > 0).fillna(True) nothing to fill."""
        lost = self.of(filled) & ~self.undefined(filled)
        if lost.any() and (filler is None or np.asarray(self.value(node) != self.value(filler))[lost].any()):
            raise FormulaError(
                f"In {self.expression.code}, a comparison or conversion gives the missing values a value before they "
                "are filled. Fill the column first, as in m.fillna(1) > 0."
            )

    def of_choice(self, name: str, operands: list[ast.expr], is_method: bool, missing: Array) -> Array:
        """Over a test for missing values, only the branch that is taken needs a value."""
        if name == "select":
            conditions, chosen = (getattr(part, "elts", []) for part in operands[:2])
        elif is_method:  # x.where(condition, other)
            conditions, chosen = [operands[1]], [operands[0]]
        else:  # np.where(condition, x, other)
            conditions, chosen = [operands[0]], [operands[1]]
        if not any(map(self.is_handler, conditions)):
            return missing
        otherwise = self.any_of(operands[2:]) if operands[2:] or not is_method else missing
        for condition, branch in reversed(list(zip(conditions, chosen))):
            taken = self.truth(condition) != (name == "mask")
            otherwise = self.of(condition) | np.where(taken, self.of(branch), otherwise)
        return otherwise

    def undefined(self, node: ast.expr) -> Array:
        """The rows in which the node's computed value is NaN or the like."""
        return self.nulls(self.value(node))

    def nulls(self, value: Any) -> Array:
        return np.asarray(np.reshape(np.asarray(pd.isna(value)), (self.rows.size, -1)).any(axis=1))

    def left_missing(self, node: ast.Call, operands: list[ast.expr], words: set[str]) -> Array:
        """The rows in which a function that fills one argument is missing because it compares another.

        NaN > 0 is false, which hides that. So the function is run again on nullable numbers, where NA > 0 stays NA.
        """
        function: Callable[..., Any] | None = self.expression.callee(node)
        if function is None or node.keywords or words & {"isnan", "isfinite", "nan_to_num", "fmax", "fmin"}:
            return self.nowhere()
        values = [self.value(part) for part in operands]
        try:
            nullable = [v.astype("Float64") if isinstance(v, pd.Series) and v.dtype == float else v for v in values]
            return self.nulls(function(*nullable))
        except Exception:  # It is the caller's code, which need not take nullable numbers.
            return self.nowhere()


def _without_accessor(node: ast.expr) -> ast.expr:
    """g for g.str."""
    return node.value if isinstance(node, ast.Attribute) and node.attr == "str" else node


def stand_ins(expression: "Expression", name: str, rows: Rows) -> Array:
    """A numeric column, with the numbers that the term puts in place of its missing values; NaN where it has none."""
    x = rows.floats(name)
    if not expression.handles_missing or not np.isnan(x).any():
        return x
    whole = expression.data(rows)
    for call in expression.calls:
        filler = expression.part(call, rows)
        if np.shape(filler) == x.shape and getattr(getattr(filler, "dtype", None), "kind", "") in ("f", "i"):
            tried = np.where(np.isnan(x), filler, x)
            got = expression.data(rows.having(expression.columns, {name: Numbers(tried)}))
            x = np.where(batches.agreement(got, whole), tried, x)
    return x

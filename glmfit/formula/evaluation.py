"""Running an expression's code on some rows."""

import ast
from dataclasses import dataclass, replace
from functools import partial
from types import CodeType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import DataError, FormulaError, listing
from glmfit.formula import gaps, operands, syntax
from glmfit.formula.columns import CATEGORICAL_KINDS, Column, Labels, Numbers, as_labels, read_column
from glmfit.formula.functions import CODING_OPTIONS, FUNCTIONS, Categorical
from glmfit.formula.rows import Rows
from glmfit.formula.transforms import Transform

if TYPE_CHECKING:
    from glmfit.formula.expression import Expression


@dataclass(frozen=True, eq=False)
class Value:
    """An expression's result: a column, or a matrix with a row for each of its columns."""

    data: Column | Array
    #: Present where it was written C(...).
    marked: Categorical | None = None
    #: What lies beyond a spline's knots, in words.
    extrapolated: tuple[str, ...] = ()


def evaluate(expression: "Expression", rows: Rows) -> Value:
    if expression.is_bare:
        return Value(rows[expression.columns[0]])
    extrapolated: list[str] = []
    result, marked = run(expression, expression.tree, rows, extrapolated), None
    # Unwrap C(), ours or patsy's. Where they are nested, the outer one's arguments win.
    while all(hasattr(result, part) for part in ("data", "contrast", "levels")):
        given = [(name, getattr(part, name, None)) for part in (result, marked) for name in CODING_OPTIONS]
        marked, result = Categorical(None, **{name: value for name, value in given if value is not None}), result.data
    data = _as_data(expression, result, rows.size)
    if marked and expression.handles_missing and isinstance(data, Numbers):
        # Integers become floats to hold NaN, but their levels are still written 2 and not 2.0.
        data = replace(
            data, whole=data.whole or all(getattr(rows.columns[n], "whole", False) for n in expression.columns)
        )
    if marked and marked.missing is not None and not isinstance(data, np.ndarray):
        data = _with_missing_level(as_labels(data), marked.missing, gaps.labelled_as_missing(expression, rows))
    return Value(data, marked, tuple(extrapolated))


def _with_missing_level(labels: Labels, name: str, is_missing: Array) -> Labels:
    levels = list(labels.levels) if name in list(labels.levels) else [*labels.levels, name]
    codes = np.where(is_missing, levels.index(name), labels.codes.astype(np.intp))
    return Labels(codes, levels, labels.origin if labels.origin in CATEGORICAL_KINDS else "text")


def run(expression: "Expression", node: ast.expr, rows: Rows | None, extrapolated: list[str] | None = None) -> Any:
    """The value of the code, or of a part of it. Warnings of extrapolation are added to `extrapolated`."""
    # Another thread may set `whole` while this one runs.
    was_whole = expression.whole
    program = expression.program if node is expression.tree else compiled(expression, node)
    if expression.watch is not None:
        expression.watch.require_unchanged()
    names = FUNCTIONS | expression.scope | operands.HELPERS
    names |= {f"__state{position}": state for position, state in expression.state.items()}
    names |= {
        "__apply": partial(_apply, expression, extrapolated),
        "__gather": lambda *args, **options: (args, options),
    }
    if rows is not None:
        names |= {f"{syntax.COLUMN}{i}": _argument(expression, rows[name]) for i, name in enumerate(expression.columns)}
    try:
        with np.errstate(all="ignore"):
            return eval(program, names)
    except (FormulaError, DataError):
        raise
    except Exception as error:
        if isinstance(error, TypeError | IndexError) and not was_whole:
            # Code such as flag_a & flag_b, or table[code], needs its integers as integers.
            expression.whole = True
            expression.forget_program()
            return run(expression, node, rows, extrapolated)
        raise failure(expression, error, rows) from error
    finally:
        if expression.watch is not None:
            expression.watch.excuse_changes()


def compiled(expression: "Expression", node: ast.expr) -> CodeType:
    """The node's code, with learned calls replaced by what was learned."""
    learned = {id(call): position for position, call in enumerate(expression.calls) if position in expression.state}
    may_be_whole = expression.compares or "where" in expression.words

    def rewritten(part: ast.AST) -> Any:
        if isinstance(part, ast.Name | ast.Constant) or not part._fields:
            return part
        new: Any = syntax.rebuilt(part, rewritten)
        if isinstance(part, ast.Call) and id(part) in learned:
            state: ast.expr = ast.Name(f"__state{learned[id(part)]}", ast.Load())
            if not expression.is_transform(part):
                return state
            return ast.Call(ast.Name("__apply", ast.Load()), [part.func, state, *new.args], new.keywords)
        if isinstance(part, ast.Call) and expression.is_transform(part):
            # Rows are screened before a transform learns. Until then its argument stands for it, with the same gaps.
            return new.args[0]
        if isinstance(part, ast.Call) and not syntax.uses_columns(part.func):
            return operands.guarded_function(new) if may_be_whole else new
        return operands.guarded(new, may_be_whole)

    return compile(ast.fix_missing_locations(ast.Expression(rewritten(node))), "<formula>", "eval")


def _argument(expression: "Expression", column: Column) -> Any:
    if expression.marks_column:
        return column
    return operands.operand(column, expression.whole, expression.is_elementwise, expression.compares)


def _apply(
    expression: "Expression",
    extrapolated: list[str] | None,
    transform: Transform,
    state: Any,
    *args: Any,
    **options: Any,
) -> Any:
    count = transform.data_arguments or len(args)
    data = [as_floats(expression, values) for values in args[:count]]
    if extrapolated is not None and (bounds := transform.bounds(state)):
        beyond = data[0][(data[0] < bounds[0]) | (data[0] > bounds[1])]
        if len(beyond):
            extrapolated.append(
                f"{expression.code} was learned from {bounds[0]:g} to {bounds[1]:g}, and is extrapolated to "
                f"{listing(np.unique(beyond), 4)}. Take care with those rows, or leave them out."
            )
    return transform.apply(state, *data, *args[count:], **options)


def _as_data(expression: "Expression", result: Any, size: int) -> Column | Array:
    if isinstance(result, Numbers | Labels):
        return result
    if not isinstance(result, pd.Series | pd.api.extensions.ExtensionArray):
        result = np.asarray(result)
    if result.ndim not in (1, 2) or len(result) != size or result.shape[1:] == (0,):
        raise FormulaError(
            f"{expression.code} must give one value for each of {size:,} rows, but has shape {result.shape}."
        )
    if result.ndim == 2 and result.shape[1] > 1:
        return as_floats(expression, result).T
    return read_column(expression.code, result[:, 0] if result.ndim == 2 else result)


def as_floats(expression: "Expression", values: Any) -> Array:
    try:
        if getattr(values, "dtype", np.dtype(float)).kind not in "fiub" and not hasattr(values, "cat"):
            raise TypeError
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise DataError(
            f"{expression.code} needs numbers, but {listing(expression.columns)} holds text or dates. "
            "Convert it, for example with pd.to_numeric."
        ) from None


def failure(expression: "Expression", error: Exception, rows: Rows | None = None) -> ValueError:
    if isinstance(error, NameError) and str(error.name).startswith(syntax.COLUMN):
        # Only a transform's options are run without rows.
        return FormulaError(
            f"In {expression.code}, a column stands where an option belongs. Give each variable a term of its own."
        )
    columns = {name: rows.columns[name] for name in expression.columns} if rows else {}
    for name, column in columns.items():
        if isinstance(error, TypeError) and isinstance(column, Labels) and column.origin != "boolean":
            return DataError(
                f"Cannot compute {expression.code}: column {name!r} holds labels or dates, such as "
                f"{listing(sorted(column.levels, key=_is_numeral)[:3])}. "
                "If they are numbers, convert it with pd.to_numeric."
            )
    return FormulaError(f"Cannot compute {expression.code}: {error} ({type(error).__name__}).")


def _is_numeral(level: Any) -> bool:
    return str(level).lstrip("-").replace(".", "", 1).isdigit()

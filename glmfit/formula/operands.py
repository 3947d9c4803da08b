"""Columns and operators as a formula's own code sees them, so that the code means the same for every dtype."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from glmfit.formula.columns import Column, Labels, as_typed

# Floats hold every whole number up to the first, and int64 those below the second.
_EXACT, _WIDEST = 2.0**53, 2.0**63
# Rounding stays far below this, and an integer that wraps round is off by far more.
_ROUNDING = 1e-9


def operand(column: Column, whole: bool, is_elementwise: bool, compares: bool) -> Any:
    """An array for plain arithmetic, and otherwise a Series of its own, which the caller's function may change."""
    if isinstance(column, Labels):
        return column.series()
    values = column.floats() if column.absent is not None and column.absent.any() else column.values
    values = as_typed(values) if compares else values
    kind: Any = float
    if whole and column.whole and values.dtype.kind != "f":
        kind = np.int64 if values.max(initial=0) < _WIDEST else np.uint64
    elif whole and column.whole and _are_whole(values, _WIDEST):
        kind = np.int64
    values = values.astype(kind, copy=not is_elementwise)
    return values if is_elementwise else pd.Series(values, copy=False)


def _kind(values: Any) -> str:
    return getattr(getattr(values, "dtype", None), "kind", "")


def _are_whole(values: Any, limit: float) -> bool:
    return bool(np.all(np.abs(values) < limit) and not np.any(values % 1))


def _count(values: Any) -> Any:
    """True + True is 2, where NumPy gives True."""
    return values * 1.0 if _kind(values) == "b" else values


def _negate(values: Any) -> Any:
    """~1 is false, where NumPy gives −2."""
    is_flag = _kind(values) in ("i", "f") and (np.isin(values, (0, 1)) | np.isnan(values)).all()
    return values == 0 if is_flag else ~values


def _exact(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """The function's result, even where integers would wrap round on the way to it."""
    if not any(_kind(value) in ("i", "u") for value in args):
        return function(*args, **options)

    def using(kind: type) -> Any:
        return function(*(value.astype(kind) if _kind(value) in ("i", "u") else value for value in args), **options)

    def agrees(other: Any) -> bool:
        return bool(np.allclose(np.asarray(result, float), np.asarray(other, float), _ROUNDING, 0, equal_nan=True))

    try:
        result = function(*args, **options)
    except (OverflowError, ValueError):  # Such as a constant past the dtype's range, or a negative power.
        return using(float)
    if _kind(result) not in ("i", "u", "f", "b"):
        return result
    wide = None
    # Python's own integers are slow but exact, so they decide only where floats fail or disagree.
    for kind in (float, object):
        try:
            found = using(kind)
            if agrees(found):
                return result
            wide = found if _kind(found) == "b" else found.astype(float)
        except Exception:  # The code may be the caller's, and need not take these types.
            continue
        if not np.isfinite(wide).all():
            break
    if wide is None:
        return result
    return wide.astype(np.int64) if _kind(result) in ("i", "u") and _are_whole(wide, _EXACT) else wide


def _call(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """A function that puts a new label in a categorical, as in filling it, is given plain labels."""
    try:
        return _exact(function, *args, **options)
    except TypeError as error:
        if "new category" not in str(error):
            raise
    return _exact(function, *(value.astype(object) if hasattr(value, "cat") else value for value in args), **options)


def _method(name: str) -> Callable[..., Any]:
    return lambda values, *args, **options: getattr(values, name)(*args, **options)


def _fillna(values: Any, /, *args: Any, **options: Any) -> Any:
    """A categorical takes a new label, and flags stay flags."""
    filler = args[0] if args else options.get("value")
    values = _taking(values, filler)
    if isinstance(values, pd.Series) and values.dtype == object and filler is not None:
        filled = values.where(values.notna(), filler)
        is_flag = pd.api.types.is_scalar(filler) and filler in (0, 1)
        return filled.astype(bool) if is_flag and pd.api.types.infer_dtype(values) == "boolean" else filled
    return values.fillna(*args, **options)


def _taking(values: Any, other: Any) -> Any:
    """A categorical that can be given the other value or values."""
    if not (isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype)):
        return values
    if not pd.api.types.is_scalar(other):
        return values.astype(object)
    return values if pd.isna(other) or other in values.cat.categories else values.cat.add_categories([other])


def _where(method: str, values: Any, condition: Any, other: Any = np.nan) -> Any:
    return getattr(_taking(values, other), method)(condition, other)


# The operators and methods whose result can overflow an integer.
_GROWING = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Pow: "pow", ast.LShift: "lshift"}
_GROWING_METHODS = {"add", "sub", "mul", "multiply", "pow", "rpow", "sum", "prod", "cumsum", "cumprod", "pipe", "dot"}
#: What `guarded` code calls, by the names that it uses.
HELPERS = {
    "__count": _count,
    "__negate": _negate,
    "__exact": _exact,
    "__call": _call,
    "__method": _method,
    "__fillna": _fillna,
    "__where": _where,
    "__operator": operator,
}


def _name(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _through(helper: str, *args: ast.expr, keywords: list[ast.keyword] | None = None) -> ast.expr:
    return ast.Call(_name(helper), list(args), keywords or [])


def guarded(node: ast.AST, may_be_whole: bool) -> ast.AST:
    """One node of the code, with the helper that keeps its meaning. `may_be_whole` is false where all is floats."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
        return _through("__negate", node.operand)
    if isinstance(node, ast.BinOp) and type(node.op) in _GROWING:
        right = _through("__count", node.right) if isinstance(node.op, ast.Add | ast.Sub) else node.right
        if not may_be_whole:
            return ast.BinOp(node.left, node.op, right)
        return _through(
            "__exact", ast.Attribute(_name("__operator"), _GROWING[type(node.op)], ast.Load()), node.left, right
        )
    if not (may_be_whole and isinstance(node, ast.Call)):
        return node
    if isinstance(node.func, ast.Attribute):
        if node.func.attr == "fillna":
            return _through("__fillna", node.func.value, *node.args, keywords=node.keywords)
        if node.func.attr in ("where", "mask") and len(node.args) == 2 and not node.keywords:
            return _through("__where", ast.Constant(node.func.attr), node.func.value, *node.args)
        if node.func.attr in _GROWING_METHODS:
            method = _through("__method", ast.Constant(node.func.attr))
            return _through("__exact", method, node.func.value, *node.args, keywords=node.keywords)
    return node


def guarded_function(node: ast.Call) -> ast.expr:
    """The same for the call of a function, which is no method of a column."""
    return _through("__call", node.func, *node.args, keywords=node.keywords)

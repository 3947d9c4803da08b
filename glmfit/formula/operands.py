"""Columns as a formula's own code sees them, so that the code means the same for every dtype."""

import ast
from typing import Any

import numpy as np
import pandas as pd

from glmfit.formula.columns import Column, Labels, as_typed
from glmfit.formula.syntax import uses_columns


def operand(column: Column, whole: bool, is_elementwise: bool, compares: bool) -> Any:
    """An array for plain arithmetic, and otherwise a Series of its own, which the caller's function may change."""
    if isinstance(column, Labels):
        return column.series()
    values = as_typed(column.values) if compares else column.values
    integers = whole and column.whole and (values.dtype.kind != "f" or not (values % 1).any())
    values = values.astype(np.int64 if integers else float, copy=not is_elementwise)
    return values if is_elementwise else pd.Series(values, copy=False)


def _count(values: Any) -> Any:
    return values * 1.0 if getattr(getattr(values, "dtype", None), "kind", "") == "b" else values


def _negate(values: Any) -> Any:
    is_flag = getattr(getattr(values, "dtype", None), "kind", "") in ("i", "f") and np.isin(values, (0, 1)).all()
    return values == 0 if is_flag else ~values


HELPERS = {"__count": _count, "__negate": _negate}


class Arithmetic(ast.NodeTransformer):
    """Makes True + True 2, where NumPy gives True, and ~1 false, where NumPy gives −2."""

    @staticmethod
    def _through(helper: str, node: ast.expr) -> ast.expr:
        return ast.Call(ast.Name(helper, ast.Load()), [node], [])

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub) and uses_columns(node.right):
            node.right = self._through("__count", node.right)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return self._through("__negate", node.operand) if isinstance(node.op, ast.Invert) else node

"""Expression: a factor's code, with all that it learned from the training rows and from the caller.

This module reads the code. `learning` fills in the state, and `evaluation` runs the code.
"""

import ast
import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import listing
from glmfit.formula import batches, evaluation, gaps, keywords, syntax
from glmfit.formula.columns import Column
from glmfit.formula.dependencies import dependencies, is_own_function, read_code
from glmfit.formula.evaluation import Value
from glmfit.formula.frames import Frame
from glmfit.formula.functions import FUNCTIONS, Categorical, capture, identity, picklable
from glmfit.formula.quoting import bare_name
from glmfit.formula.rows import Rows
from glmfit.formula.transforms import Transform
from glmfit.formula.watch import Watch, changed_since_fit


@dataclass(eq=False)
class Expression:
    """The code of one factor, such as log(x) or C(g, Sum()). Its fields change only during the fit."""

    code: str
    columns: tuple[str, ...]
    #: The caller's functions and constants that the code uses.
    scope: dict[str, Any] = field(default_factory=dict)
    #: By the call's position in `syntax.calls`: a transform's state, or a summary such as x.mean(), frozen.
    state: dict[int, Any] = field(default_factory=dict)
    #: Whether integer columns stay integers. Otherwise they become floats, which cannot overflow.
    whole: bool = False
    #: False where a row's value depends on the other rows, so that new data cannot be scored.
    rowwise: bool = True
    #: Some training rows, and what the caller's own code gave for them in the fit. Never saved.
    spot_check: tuple[Rows, Column | Array] | None = None
    #: Notices changes in the caller's functions and objects. Set at the end of the fit.
    watch: Watch | None = None

    @classmethod
    def resolve(cls, code: str, frame: Frame, scope: Mapping[str, Any]) -> "Expression":
        if (name := bare_name(code)) is not None:
            if name not in frame:
                if name in scope and hasattr(scope[name], "__len__"):
                    capture(name, False, scope, frame)
                raise frame.no_column(name)
            return cls(code, (name,))
        read = syntax.read(code, frame.labels)
        captured: dict[str, Any] = {}
        for name, is_called in read.names.items():
            captured |= capture(name, is_called, scope, frame)
        if not read.columns:
            unknown = [name for name, is_called in read.names.items() if not is_called]
            raise frame.no_column(unknown[0] if unknown else code, f" The term {code} must use at least one.")
        return cls(code, tuple(read.columns), captured, whole=code.startswith("C("))

    @cached_property
    def is_bare(self) -> bool:
        """Whether the code is only a column's name."""
        return bare_name(self.code) is not None

    @property
    def label(self) -> str:
        """As in a printed table."""
        if not self.reads_values:
            return self.columns[0]
        code = self.code.replace("`", "")
        return code[2:-1] if code.startswith("I(") and code.endswith(")") else code

    @cached_property
    def tree(self) -> ast.expr:
        return syntax.read(self.code, self.columns).tree

    @cached_property
    def calls(self) -> list[ast.Call]:
        return syntax.calls(self.tree)

    @cached_property
    def live_names(self) -> list[str]:
        """The caller's functions and objects, which can change after the fit. Plain values were copied."""
        fixed = list | dict | set | np.ndarray | pd.Series | np.ufunc | Transform
        return [
            name
            for name, value in self.scope.items()
            if not (isinstance(value, fixed) or pd.api.types.is_scalar(value) or value is np or value is pd)
            or (
                isinstance(value, list | dict)
                and any(callable(part) for _, part in dependencies({name: value}, frozenset()))
            )
        ]

    def words_in(self, node: ast.AST) -> frozenset[str]:
        """The names in a part of the code, and in the caller's functions that it uses."""
        words = syntax.words(node) | keywords.in_tree(node, self.scope)
        for _, value in dependencies({name: self.scope[name] for name in words & self.scope.keys()}, words):
            if is_own_function(value):
                words |= read_code(value.__code__)[1] | keywords.in_bytecode(value.__code__)
            elif callable(value):
                words |= {getattr(value, "__name__", "")}
            elif isinstance(value, float) and np.isnan(value):
                words |= {"nan"}
        return words

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset() if self.is_bare else self.words_in(self.tree)

    @cached_property
    def handles_missing(self) -> bool:
        return gaps.handles_missing(self.words)

    @property
    def lists_categories(self) -> bool:
        """Whether the code sets an order of categories, as pd.Categorical(y, ["no", "yes"]) does."""
        listed = (
            call.args[1:] or any(word.arg == "categories" for word in call.keywords)
            for call in self.calls
            if self.callee(call) is pd.Categorical
        )
        return any(listed) or bool(self.words & {"CategoricalDtype", "reorder_categories", "set_categories"})

    @property
    def reads_values(self) -> bool:
        """Whether code runs on the columns' values, as it does in all but x and C(x, ...)."""
        return not (self.is_bare or self.marks_column)

    @cached_property
    def marks_column(self) -> bool:
        """Whether this is C(column, ...), which needs the column's codes and never its values."""
        tree = None if self.is_bare else self.tree
        return (
            isinstance(tree, ast.Call)
            and self.callee(tree) is Categorical
            and [syntax.dotted(argument) for argument in tree.args[:1]] == [f"{syntax.COLUMN}0"]
            and not any(map(syntax.uses_columns, [*tree.args[1:], *tree.keywords]))
        )

    @cached_property
    def is_elementwise(self) -> bool:
        """Whether the code is only arithmetic and functions that we know, which NumPy arrays are enough for."""
        parts = [node for node in ast.walk(self.tree) if isinstance(node, ast.Attribute | ast.Subscript | ast.BinOp)]
        unknown = [node for node in parts if not isinstance(node, ast.BinOp) or isinstance(node.op, ast.MatMult)]
        return not any(map(syntax.uses_columns, unknown)) and all(map(self.is_known, self.calls))

    def callee(self, call: ast.Call) -> Any:
        """The function that is called; None for a method of a column."""
        head, *attributes = (syntax.dotted(call.func) or "").split(".")
        value = self.scope.get(head, FUNCTIONS.get(head))
        for attribute in attributes:
            value = getattr(value, attribute, None)
        return value

    def called_name(self, call: ast.Call) -> str:
        """The name of the method, or of the function where it was defined. The caller's own have none."""
        callee = self.callee(call)
        if is_own_function(callee) and callee is not identity:
            return ""
        written = getattr(call.func, "attr", getattr(call.func, "id", ""))
        return written if written in FUNCTIONS else getattr(callee, "__name__", written)

    def is_transform(self, call: ast.Call) -> bool:
        return isinstance(self.callee(call), Transform)

    def is_known(self, call: ast.Call) -> bool:
        """Whether the function is known to work on each row by itself."""
        callee = self.callee(call)
        known = (Categorical, identity, np.where, np.clip)
        return isinstance(callee, np.ufunc | Transform) or any(callee is function for function in known)

    def require_unchanged(self) -> None:
        """Refuse if the caller's code has changed. The spot check also catches, say, a new file that it reads."""
        if self.watch is not None:
            self.watch.require_unchanged()
        if self.spot_check is None:
            return
        rows, fitted = self.spot_check
        if not batches.agreement(self.data(rows), fitted).all():
            raise changed_since_fit(self.code, f"The result of {listing(self.live_names, quote=False)}")

    def require_rowwise(self) -> None:
        if not self.rowwise:
            raise batches.depends_on_other_rows(self.code)
        self.require_unchanged()

    def part(self, node: ast.expr, rows: Rows) -> Any:
        """The value of a part of the code."""
        return evaluation.run(self, node, rows)

    @cached_property
    def program(self) -> CodeType:
        return evaluation.compiled(self, self.tree)

    def unlearned(self) -> "Expression":
        """A copy that has learned nothing from the rows yet. It shares the reading of the code, which is slow."""
        copy = Expression(self.code, self.columns)
        vars(copy).update(vars(self), state={}, watch=None)
        copy.forget_program()
        return copy

    def forget_program(self) -> None:
        """After a change of `state` or `whole`, on which the compiled code depends."""
        self.__dict__.pop("program", None)

    @property
    def compares(self) -> bool:
        """Whether the code may compare or round, where a float32's last digit or an integer's dtype matters."""
        return self.whole or not self.is_elementwise or self._has_comparison

    @cached_property
    def _has_comparison(self) -> bool:
        return any(sign in self.code for sign in ("<", ">", "==", "!=", "//"))

    def value(self, rows: Rows) -> Value:
        """`evaluate`, remembered on the rows."""
        if self.is_bare:
            return self.evaluate(rows)
        if self.code not in rows.cache:
            rows.cache[self.code] = self.evaluate(rows)
        return rows.cache[self.code]

    def evaluate(self, rows: Rows) -> Value:
        return evaluation.evaluate(self, rows)

    def data(self, rows: Rows) -> Column | Array:
        return self.evaluate(rows).data

    def __getstate__(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__} | {"watch": None}
        modules = {name: value.__name__ for name, value in self.scope.items() if isinstance(value, ModuleType)}
        return fields | {
            "scope": {k: picklable(v) for k, v in self.scope.items() if k not in modules},
            "modules": modules,
        }

    def __setstate__(self, fields: dict[str, Any]) -> None:
        modules = {name: importlib.import_module(module) for name, module in fields.pop("modules").items()}
        self.__dict__.update(fields, scope=fields["scope"] | modules)

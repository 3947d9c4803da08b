"""A factor's code, which works on columns, rewritten for one row's plain values."""

import ast
from typing import Any

import numpy as np
import pandas as pd

from glmfit.errors import FormulaError, plain
from glmfit.formula import evaluation, keywords, syntax
from glmfit.formula.expression import Expression
from glmfit.formula.transforms import Tensor
from glmfit.report.equation import bases
from glmfit.report.equation.script import Columns, Script, literal

MISSING = "A missing value is None or NaN."
_TESTED = "({0} is None)"
_SAME = "log log2 log10 log1p exp expm1 sqrt sin cos tan sinh cosh tanh floor ceil abs"
#: Functions and methods by name: their parameters, the receiver first and any default after "=", and what to write.
_TEMPLATES: dict[str, tuple[str, str]] = {
    **{name: ("x", f"{name}({{0}})") for name in _SAME.split()},
    **dict.fromkeys(("isna", "isnull", "isnan"), ("x", _TESTED)),
    **dict.fromkeys(("notna", "notnull"), ("x", "({0} is not None)")),
    **dict.fromkeys(("fillna", "combine_first"), ("x value", f"({{1}} if {_TESTED} else {{0}})")),
    "nan_to_num": ("x nan=0", f"({{1}} if {_TESTED} else {{0}})"),
    "I": ("x", "{0}"),
    "absolute": ("x", "abs({0})"),
    "square": ("x", "({0}**2)"),
    "power": ("x y", "({0}**{1})"),
    "arcsinh": ("x", "asinh({0})"),
    "maximum": ("x y", "max({0}, {1})"),
    "minimum": ("x y", "min({0}, {1})"),
    "round": ("x decimals=0", "round({0}, {1})"),
    "isin": ("x values", "({0} in {1})"),
    "between": ("x left right", "({1} <= {0} <= {2})"),
}
_METHODS = {
    "where": ("x cond other", "({0} if {1} else {2})"),
    "mask": ("x cond other", "({2} if {1} else {0})"),
    "len": ("x", "len({0})"),
}
_FUNCTIONS = {"where": ("condition x y", "({1} if {0} else {2})")}


def _parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _operand(node: ast.expr) -> str:
    """Text that can stand beside any operator."""
    is_whole = isinstance(node, ast.Name | ast.Call | ast.Subscript | ast.Attribute | ast.Constant | ast.List)
    return ast.unparse(node) if is_whole else f"({ast.unparse(node)})"


def _constant(value: Any) -> str | None:
    """None for what is no plain value."""
    if isinstance(value, dict | pd.Series):
        return "{" + ", ".join(f"{literal(key)}: {literal(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list | tuple | set | np.ndarray | pd.Index):
        parts = [_constant(part) or "None" for part in (sorted(value, key=str) if isinstance(value, set) else value)]
        return f"[{', '.join(parts)}]"
    if isinstance(value, float) and np.isinf(value):
        return f"float('{value}')"
    return literal(value) if isinstance(plain(value), str | int | float) else None


class Rewriter:
    def __init__(self, script: Script, expression: Expression) -> None:
        self.script, self.expression = script, expression
        calls = [] if expression.is_bare else expression.calls
        self.learned = {id(call): expression.state[k] for k, call in enumerate(calls) if k in expression.state}
        if expression.handles_missing:
            script.say(MISSING)

    def subject(self) -> ast.expr:
        """The code inside any C() or I()."""
        node = ast.Name(f"{syntax.COLUMN}0") if self.expression.is_bare else self.expression.tree
        while isinstance(node, ast.Call) and self.expression.called_name(node) in ("C", "I"):
            node = node.args[0] if node.args else node.keywords[0].value
        return node

    def text(self, node: ast.expr) -> str:
        return _operand(self._rewritten(node))

    def variable(self, node: ast.expr) -> str:
        """A name for the node's value."""
        rewritten = self._rewritten(node)
        if isinstance(rewritten, ast.Name):
            return rewritten.id
        outer = getattr(getattr(rewritten, "func", None), "id", "")
        first = self.script.names[self.expression.columns[0]]
        return self.script.define(f"{outer}_{first}" if outer else f"{first}_value", ast.unparse(rewritten))

    def columns(self, node: ast.expr, width: int | None = None) -> Columns:
        """`width` is the number of columns, if that is known."""
        if isinstance(node, ast.Call) and self.expression.is_transform(node):
            return self._transformed(node)
        text = self.text(node)
        return Columns([text] if width in (1, None) else [f"{text}[{k}]" for k in range(width or 1)])

    def _transformed(self, call: ast.Call) -> Columns:
        transform, state = self.expression.callee(call), self.learned[id(call)]
        if isinstance(transform, Tensor):
            return bases.crossed(state, [self.columns(part) for part in call.args])
        given = dict(zip(["degree"], call.args[1:])) | keywords.arguments(call)
        options = {name: evaluation.run(self.expression, part, None) for name, part in given.items()}
        if (found := bases.written(self.script, transform, state, self.variable(call.args[0]), options)) is None:
            raise self._refusal()
        return found

    def _refusal(self) -> FormulaError:
        return FormulaError(
            f"equation() cannot write out {self.expression.code}, which has a transform of your own or computes with "
            "a spline's columns. Compute them as columns before the fit."
        )

    def _rewritten(self, node: Any) -> Any:
        if isinstance(node, ast.Name) and node.id.startswith(syntax.COLUMN):
            return ast.Name(self.script.names[self.expression.columns[int(node.id.removeprefix(syntax.COLUMN))]])
        if isinstance(node, ast.Name | ast.Attribute) and not syntax.uses_columns(node):
            return self._named(node)
        if isinstance(node, ast.Attribute) and node.attr in ("str", "dt"):
            return self._rewritten(node.value)
        if isinstance(node, ast.Call):
            return self._call(node)
        if syntax.is_self_comparison(node):
            return _parsed(f"{self.text(node.left)} is {'' if isinstance(node.ops[0], ast.NotEq) else 'not '}None")
        if isinstance(node, ast.Compare) and (ranked := self._ranked(node)) is not None:
            return ranked
        new: Any = syntax.rebuilt(node, self._rewritten) if node._fields else node
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr) and self._is_logical(node):
            return ast.BoolOp(ast.And() if isinstance(node.op, ast.BitAnd) else ast.Or(), [new.left, new.right])
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
            return ast.UnaryOp(ast.Not(), new.operand)
        return new

    def _is_logical(self, node: ast.BinOp) -> bool:
        """On bare numbers, & and | work on bits, in Python as in NumPy."""
        return not any(isinstance(side, ast.Name | ast.Constant) for side in (node.left, node.right))

    def _ranked(self, node: ast.Compare) -> ast.expr | None:
        """`grade >= 'B'` goes by the categories' order, and not by the alphabet's."""
        sides = [node.left, *node.comparators]
        orders = [
            self.script.orders[side.id]
            for side in map(self._rewritten, sides)
            if getattr(side, "id", "") in self.script.orders
        ]
        if not orders or not any(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in node.ops):
            return None
        ranks = self.script.define("order", _constant(orders[0]) or "")
        first, *others = (_parsed(f"{ranks}.index({self.text(side)})") for side in sides)
        return ast.Compare(first, node.ops, others)

    def _named(self, node: ast.Name | ast.Attribute) -> ast.expr:
        """A constant becomes its value."""
        name = syntax.dotted(node) or ""
        if name.partition(".")[0] not in {*self.expression.scope, "np", "pd"}:
            return node
        value = evaluation.run(self.expression, node, None)
        if (text := _constant(value)) is not None:
            return _parsed("None" if text == "nan" else text)
        self.script.say(f"{name} is as in the formula.")
        return node

    def _call(self, call: ast.Call) -> ast.expr:
        expression = self.expression
        if expression.is_transform(call):
            columns = self._transformed(call)
            if len(columns.pieces) > 1 or columns.matrix is not None:
                raise self._refusal()
            return _parsed(columns.pieces[0])
        if id(call) in self.learned:
            return _parsed(_constant(self.learned[id(call)]) or literal(self.learned[id(call)]))
        is_method = isinstance(call.func, ast.Attribute) and syntax.uses_columns(call.func)
        receiver = [call.func.value] if is_method and isinstance(call.func, ast.Attribute) else []
        name = expression.called_name(call)
        texts = [self.text(part) for part in (*receiver, *call.args)] if name not in ("astype", "cut") else []
        if (text := self._known(call, name, is_method, texts)) is not None:
            return _parsed(text)
        if is_method and name not in ("lower", "upper", "strip", "title", "startswith", "endswith"):
            self.script.say(f".{name}() is pandas' method, for one value.")
        return syntax.rebuilt(call, self._rewritten)  # type: ignore[return-value]

    def _known(self, call: ast.Call, name: str, is_method: bool, texts: list[str]) -> str | None:
        """Plain Python for one of NumPy's or pandas' calls, or None."""
        if name == "astype" and isinstance(call.func, ast.Attribute) and call.args:
            x, kind = self.text(call.func.value), ast.unparse(call.args[0]).lower()
            return next((f"{to}({x})" for to in ("int", "str", "bool") if to in kind), x)
        if name == "cut":
            return None
        given = {word: self.text(part) for word, part in keywords.arguments(call).items()}
        if name == "clip":
            bounds = dict(zip(("min", "max"), texts[1:]))
            bounds |= {"min" if word in ("lower", "a_min", "min") else "max": text for word, text in given.items()}
            x = texts[0]
            for side, function in (("min", "max"), ("max", "min")):
                x = x if bounds.get(side, "None") == "None" else f"{function}({x}, {bounds[side]})"
            return x
        if name in ("map", "apply", "replace") and is_method and len(texts) == 2 and not given:
            if isinstance(_parsed(texts[1]), ast.Dict):
                return f"{texts[1]}.get({texts[0]}{f', {texts[0]}' if name == 'replace' else ''})"
            return f"{texts[1]}({texts[0]})" if name != "replace" else None
        if (template := (_TEMPLATES | (_METHODS if is_method else _FUNCTIONS)).get(name)) is None:
            return None
        parameters = [word.partition("=") for word in template[0].split()]
        values = {word: default for word, _, default in parameters if default}
        values |= dict(zip((word for word, *_ in parameters), texts)) | given
        if len(texts) > len(parameters) or values.keys() != {word for word, *_ in parameters}:
            return None
        return template[1].format(*(values[word] for word, *_ in parameters))

"""What the code in a saved model may do: a closed list of element-wise operations on columns and constants."""

import ast
import operator
from collections.abc import Container, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmfit.errors import FormulaError, plain
from glmfit.formula import syntax
from glmfit.formula.expression import Expression
from glmfit.formula.functions import CODING_OPTIONS, CONTRASTS, FUNCTIONS
from glmfit.formula.transforms import MOST_DEGREE, Poly, Transform

# Constants whose arithmetic gives more than this are refused: Python would work out 9**9**9 digit by digit.
_LARGEST_CONSTANT = 1e300


class _Kind(NamedTuple):
    """What a part of the code gives. Only numbers may be multiplied, since text and lists would be repeated."""

    is_number: bool
    #: The same for what it holds, if it is a container.
    holds_numbers: bool
    #: Its value, if that is a number that no column affects; NaN if it is such a number but is not known here.
    value: Any = None


_NUMBER, _OTHER = _Kind(True, True), _Kind(False, False)
# It may be one of Python's own integers, whose powers have no bound.
_SOME_CONSTANT = _Kind(True, True, np.nan)


class _Rule(NamedTuple):
    #: How many arguments may go by position. Any further one could be an `out`.
    positional: int
    keywords: str = ""
    #: None for numbers if all that it is given holds numbers.
    gives: _Kind | None = None


def _rules(names: str, rule: _Rule, prefix: str = "") -> dict[str, _Rule]:
    return dict.fromkeys((prefix + name for name in names.split()), rule)


_FUNCTIONS = {
    "I": _Rule(1),
    "C": _Rule(3, " ".join(CODING_OPTIONS), _OTHER),
    **dict.fromkeys(CONTRASTS, _Rule(2, "reference omit scores matrix column_suffixes", _OTHER)),
    "round": _Rule(2, "ndigits"),
    "np.where": _Rule(3),
    "np.select": _Rule(3, "default"),
    "np.clip": _Rule(3, "a_min a_max min max"),
    "np.round": _Rule(2, "decimals"),
    "np.isin": _Rule(2, "invert", _NUMBER),
    "np.digitize": _Rule(3, "bins right", _NUMBER),
    "np.nan_to_num": _Rule(1, "nan posinf neginf"),
    **_rules("isna isnull notna notnull", _Rule(1, "", _NUMBER), "pd."),
    "pd.Categorical": _Rule(3, "categories ordered", _OTHER),
    "pd.cut": _Rule(3, "bins right labels include_lowest ordered precision", _OTHER),
    **_rules("Timestamp Timedelta", _Rule(1, "tz weeks days hours minutes seconds", _OTHER), "pd."),
}
_METHODS = {
    "isin": _Rule(1, "", _NUMBER),
    "between": _Rule(3, "left right inclusive", _NUMBER),
    "abs": _Rule(0),
    "clip": _Rule(2, "lower upper"),
    "round": _Rule(1, "decimals"),
    **_rules("where mask", _Rule(2, "other")),
    **_rules("map apply astype combine_first", _Rule(1)),
    **_rules("isna isnull notna notnull", _Rule(0, "", _NUMBER)),
    "fillna": _Rule(1, "value"),
    "replace": _Rule(2),
    **_rules("add sub", _Rule(1, "fill_value")),
    **_rules("lower upper strip title", _Rule(0, "", _OTHER), "str."),
    **_rules("startswith endswith contains", _Rule(1, "case regex na", _NUMBER), "str."),
    **_rules("str.len dt.total_seconds", _Rule(0, "", _NUMBER)),
}
_SUMMARIES = "mean median std var min max sum quantile"
#: Allowed only where the fit has frozen their values, so that they are never run on new rows.
_FROZEN_FUNCTIONS = {
    **_rules(f"{_SUMMARIES} percentile ptp unique", _Rule(2, "q ddof"), "np."),
    **_rules(f"{_SUMMARIES} percentile", _Rule(2, "q ddof"), "np.nan"),
    **_rules("len min max sum", _Rule(1)),
}
_FROZEN_METHODS = _rules(f"{_SUMMARIES} mode unique nunique count value_counts", _Rule(1, "q ddof normalize"))
_DATE_PARTS = {f"dt.{name}" for name in ("year", "quarter", "month", "day", "dayofweek", "dayofyear", "hour", "days")}
_NUMPY_CONSTANTS = ("np.pi", "np.e", "np.inf", "np.nan")
_TYPES = {"int": _NUMBER, "float": _NUMBER, "bool": _NUMBER, "int64": _NUMBER, "float64": _NUMBER}
_TYPES |= {"str": _OTHER, "category": _OTHER}
_ARITHMETIC: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
}


def is_elementwise(function: Any) -> bool:
    return isinstance(function, np.ufunc) and function.signature is None


def vet(expression: Expression, kinds: Mapping[str, str], supplied: Container[str], remedy: str) -> None:
    """Refuse an expression that could do more than the lists above allow. Nothing in it is run.

    `kinds` is the Spec's. `supplied` has the names in the scope that come from the caller, and not from a file.
    """
    if not expression.is_bare:
        calls = dict(enumerate(expression.calls))
        learned = {id(calls[position]): state for position, state in expression.state.items()}
        _Vetter(expression, kinds, supplied, learned, remedy).kind(expression.tree)


@dataclass(frozen=True)
class _Vetter:
    expression: Expression
    kinds: Mapping[str, str]
    supplied: Container[str]
    #: By the id of a call's node: a transform's state, or a frozen summary.
    learned: Mapping[int, Any]
    remedy: str

    def refusal(self, what: str) -> FormulaError:
        return FormulaError(f"The term {self.expression.code} has {what}, which a saved model may not. {self.remedy}")

    def kind(self, node: ast.AST) -> _Kind:
        if isinstance(node, ast.Constant):
            return self.constant(node.value)
        if isinstance(node, ast.Name):
            return self.name(node.id)
        if isinstance(node, ast.Attribute):
            return self.attribute(node)
        if isinstance(node, ast.Call):
            return self.call(node)
        if isinstance(node, ast.BinOp):
            return self.arithmetic(node)
        if isinstance(node, ast.Subscript):
            return self.subscript(node)
        if not isinstance(node, ast.UnaryOp | ast.Compare | ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Slice):
            raise self.refusal(f"Python's {type(node).__name__} syntax")
        parts = {id(part): self.kind(part) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)}
        if isinstance(node, ast.UnaryOp):
            inner = parts[id(node.operand)]
            if inner.value is None:
                return inner
            return inner._replace(value=-inner.value) if isinstance(node.op, ast.USub) else _SOME_CONSTANT
        if isinstance(node, ast.Compare):
            return _NUMBER if syntax.uses_columns(node) else _SOME_CONSTANT
        held = [parts[id(part)] for part in node.values] if isinstance(node, ast.Dict) else parts.values()
        return _Kind(False, all(part.is_number for part in held))

    def constant(self, value: Any) -> _Kind:
        if isinstance(value, int | float | np.number):
            if isinstance(value, int) and abs(value) >= 2**63:
                raise self.refusal("an integer of more than 64 bits")
            return _Kind(True, True, plain(value))
        if isinstance(value, np.ndarray | pd.Series):
            return _NUMBER if value.dtype.kind in "fiub" else _OTHER
        if isinstance(value, list | tuple | set | dict):
            held = [self.constant(part) for part in (value.values() if isinstance(value, dict) else value)]
            return _Kind(False, all(part.is_number for part in held))
        return _OTHER

    def name(self, name: str) -> _Kind:
        scope = self.expression.scope
        if name.startswith(syntax.COLUMN) and name not in scope:
            column = self.expression.columns[int(name.removeprefix(syntax.COLUMN))]
            return _NUMBER if self.kinds.get(column, "float") in ("integer", "float", "boolean") else _OTHER
        if name in scope and not isinstance(scope[name], ModuleType):
            return self.constant(scope[name])
        if name in CONTRASTS or is_elementwise(FUNCTIONS.get(name)):
            return _OTHER
        raise self.refusal(f"the name {name}")

    def attribute(self, node: ast.Attribute) -> _Kind:
        if (path := self.path(node)) in _NUMPY_CONSTANTS:
            return self.constant(getattr(np, node.attr))
        receiver, member = _member(node)
        if member not in _DATE_PARTS or not syntax.uses_columns(receiver):
            raise self.refusal(path or f".{member}")
        self.kind(receiver)
        return _NUMBER

    def subscript(self, node: ast.Subscript) -> _Kind:
        self.kind(node.slice)
        if isinstance(node.value, ast.Attribute) and node.value.attr == "str" and syntax.uses_columns(node.value):
            self.kind(node.value.value)
            return _OTHER
        base = self.kind(node.value)
        if base.is_number:
            return _NUMBER
        is_item = base.holds_numbers and not isinstance(node.slice, ast.Slice)
        return _SOME_CONSTANT if is_item else _Kind(False, base.holds_numbers)

    def arithmetic(self, node: ast.BinOp) -> _Kind:
        left, right, op = self.kind(node.left), self.kind(node.right), type(node.op)
        if op not in (*_ARITHMETIC, ast.BitAnd, ast.BitOr):
            raise self.refusal(f"the {op.__name__} operator")
        if not (left.is_number and right.is_number):
            if op in (ast.Mult, ast.Mod, ast.Pow):
                raise self.refusal("*, % or ** on something other than numbers")
            # A quotient of two durations is a number.
            return _NUMBER if op in (ast.Div, ast.FloorDiv) else _OTHER
        if left.value is None or right.value is None:
            return _NUMBER
        if op not in _ARITHMETIC:
            return _SOME_CONSTANT
        with np.errstate(all="ignore"):
            size = abs(_ARITHMETIC[op](np.float64(left.value), np.float64(right.value)))
        if size >= _LARGEST_CONSTANT or (op is ast.Pow and np.isnan(size)):
            raise self.refusal("arithmetic on constants that may be too large to compute")
        return _SOME_CONSTANT if np.isnan(size) else _Kind(True, True, _ARITHMETIC[op](left.value, right.value))

    def path(self, node: ast.expr) -> str | None:
        """The dotted name of something that is no column, with NumPy and pandas under their usual names."""
        head, dot, rest = (syntax.dotted(node) or syntax.COLUMN).partition(".")
        if head.startswith(syntax.COLUMN):
            return None
        value = self.expression.scope.get(head)
        return ("np" if value is np else "pd" if value is pd else head) + dot + rest

    def call(self, node: ast.Call) -> _Kind:
        is_learned, receiver = id(node) in self.learned, []
        if (path := self.path(node.func)) is not None:
            rule = self.function(node, path, is_learned)
        elif isinstance(node.func, ast.Attribute):
            owner, path = _member(node.func)
            rule = (_FROZEN_METHODS | _METHODS if is_learned else _METHODS).get(path)
            receiver = [self.kind(owner)]
        else:
            raise self.refusal("a call of something that is not a named function")
        if rule is None:
            raise self.refusal(f"a call of {path}()")
        extra = [word.arg or "**" for word in node.keywords if word.arg not in rule.keywords.split()]
        if extra or len(node.args) > rule.positional:
            raise self.refusal(f"{f'the argument {extra[0]}=' if extra else 'too many arguments'} in {path}()")
        if receiver and path == "astype":
            return self.conversion(node)
        given = [*node.args, *(word.value for word in node.keywords)]
        kinds = [self.kind(part) for part in given]
        self.check_arguments(node, path, kinds)
        if is_learned and not self.expression.is_transform(node):
            return self.constant(self.learned[id(node)])
        if receiver and path in ("map", "apply"):
            is_function = isinstance(given[0], ast.Name) and given[0].id in self.supplied
            return _NUMBER if is_function or kinds[0].holds_numbers else _OTHER
        if path in ("I", "round") and not syntax.uses_columns(node):
            return _SOME_CONSTANT if kinds[0].is_number else _OTHER
        return rule.gives or (_NUMBER if all(kind.holds_numbers for kind in (*receiver, *kinds)) else _OTHER)

    def function(self, node: ast.Call, path: str, is_learned: bool) -> _Rule | None:
        written = (syntax.dotted(node.func) or "").split(".")
        if len(written) > 2 or any(part.startswith("_") for part in written[1:]):
            return None
        head, scope = written[0], self.expression.scope
        as_written = _Rule(len(node.args), " ".join(word.arg or "" for word in node.keywords), _NUMBER)
        if head in self.supplied and len(written) == 1 and not isinstance(scope[head], np.ufunc):
            return as_written
        if not (head in self.supplied or len(written) == 1 or path.startswith(("np.", "pd."))):
            return None
        callee = self.expression.callee(node)
        if is_elementwise(callee):
            return _Rule(callee.nin, "", _NUMBER)
        if head in scope and not (scope[head] is np or scope[head] is pd):
            return None
        if isinstance(callee, Transform):
            return as_written if is_learned else None
        return (_FROZEN_FUNCTIONS | _FUNCTIONS if is_learned else _FUNCTIONS).get(path)

    def check_arguments(self, node: ast.Call, path: str, kinds: list[_Kind]) -> None:
        callee = self.expression.callee(node) if self.path(node.func) else None
        if isinstance(callee, np.ufunc) and not all(kind.holds_numbers for kind in kinds):
            raise self.refusal(f"{path}() of something other than numbers")
        if isinstance(callee, Poly) and not all(
            kind.value is not None and kind.value <= MOST_DEGREE for kind in kinds[1:]
        ):
            raise self.refusal(f"a degree that is not a number up to {MOST_DEGREE}")
        if path == "pd.cut":
            bins = dict(zip([*("x", "bins", "right")[: len(node.args)], *(word.arg for word in node.keywords)], kinds))
            if bins["bins"].value is not None:
                raise self.refusal("a number of bins in place of their edges")
        # Given a name as text, apply() would call any method of pandas.
        if path == "apply" and not (isinstance(node.args[0], ast.Name) and callable(self.meaning(node.args[0].id))):
            raise self.refusal("apply() of something that is not a named function")

    def meaning(self, name: str) -> Any:
        return self.expression.scope.get(name, FUNCTIONS.get(name))

    def conversion(self, node: ast.Call) -> _Kind:
        (target,) = node.args
        is_builtin = isinstance(target, ast.Name) and target.id not in self.expression.scope
        name = syntax.dotted(target) if is_builtin else target.value if isinstance(target, ast.Constant) else None
        if name not in _TYPES:
            raise self.refusal(f"astype() of a type other than {', '.join(_TYPES)}")
        return _TYPES[str(name)]


def _member(node: ast.Attribute) -> tuple[ast.expr, str]:
    """What an attribute belongs to, and its name with any accessor: g and "str.len"."""
    if isinstance(node.value, ast.Attribute) and node.value.attr in ("str", "dt"):
        return node.value.value, f"{node.value.attr}.{node.attr}"
    return node.value, node.attr

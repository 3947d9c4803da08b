"""Expression: a factor's code, with all that it learned from the training rows and from the caller."""

import ast
import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.source import Source
from glmfit.errors import DataError, FormulaError, listing
from glmfit.formula import batches, gaps, keywords, operands, syntax
from glmfit.formula.columns import Column, Labels, Numbers, read_column
from glmfit.formula.frames import Frame, first_rows
from glmfit.formula.functions import FUNCTIONS, Categorical, capture, identity, picklable
from glmfit.formula.holdings import holdings, is_own_function, read_code
from glmfit.formula.quantiles import Sample
from glmfit.formula.quoting import bare_name
from glmfit.formula.rows import Rows
from glmfit.formula.transforms import Transform
from glmfit.formula.watch import Watch, changed_since_fit


@dataclass(frozen=True, eq=False)
class Value:
    """An expression's result: a column, or a matrix with a row for each of its columns."""

    data: Column | Array
    #: Present where it was written C(...).
    marked: Categorical | None = None
    #: What lies beyond a spline's knots, in words.
    extrapolated: tuple[str, ...] = ()


@dataclass(eq=False)
class Expression:
    """Changed only while it learns."""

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
    #: Some training rows and their values, where the caller's own code gave them. Never saved.
    witness: tuple[Rows, Column | Array] | None = None
    #: Set once the fit is done with the caller's code.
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
        return bare_name(self.code) is not None

    @cached_property
    def tree(self) -> ast.expr:
        return syntax.read(self.code, self.columns).tree

    @cached_property
    def _calls(self) -> list[ast.Call]:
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
                and any(callable(part) for _, part in holdings({name: value}, frozenset()))
            )
        ]

    def words_in(self, node: ast.AST) -> frozenset[str]:
        """The names in a part of the code, and in the caller's functions that it uses."""
        words = syntax.words(node) | keywords.in_tree(node, self.scope)
        for _, value in holdings({name: self.scope[name] for name in words & self.scope.keys()}, words):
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
        return not self.is_bare and gaps.handles_missing(self.words)

    @property
    def lists_categories(self) -> bool:
        """Whether the code sets an order of categories, as pd.Categorical(y, ["no", "yes"]) does."""
        listed = (
            call.args[1:] or any(word.arg == "categories" for word in call.keywords)
            for call in self._calls
            if self.callee(call) is pd.Categorical
        )
        return any(listed) or bool(self.words & {"CategoricalDtype", "reorder_categories", "set_categories"})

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
    def _is_elementwise(self) -> bool:
        """Whether the code is only arithmetic and functions that we know, which NumPy arrays are enough for."""
        parts = [node for node in ast.walk(self.tree) if isinstance(node, ast.Attribute | ast.Subscript | ast.BinOp)]
        odd = [node for node in parts if isinstance(getattr(node, "op", ast.MatMult()), ast.MatMult)]
        return not any(map(syntax.uses_columns, odd)) and all(map(self._is_known, self._calls))

    def callee(self, call: ast.Call) -> Any:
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

    def _is_known(self, call: ast.Call) -> bool:
        callee = self.callee(call)
        known = (Categorical, identity, np.where, np.clip)
        return isinstance(callee, np.ufunc | Transform) or any(callee is function for function in known)

    def learn(self, chunks: Source[Rows], frequencies: str | None) -> None:
        """Learn each transform's state, inner ones first, and freeze summaries of the data."""
        if self.is_bare or self.marks_column:
            return
        for position, call in enumerate(self._calls):
            callee = self.callee(call)
            if isinstance(callee, Transform):
                self.state[position] = self._learn_transform(callee, call, chunks, frequencies)
            elif not self._is_known(call) and call is not self.tree:
                for summary in chunks.sum(partial(self._summary, call, frequencies)):
                    if not chunks.in_memory:
                        raise self._depends_on_batch()
                    self.state[position] = summary
        self.__dict__.pop("_program", None)
        if not self._is_elementwise:
            self.rowwise = not self._is_sequential and all(chunks.collect(self._scores_alike))
            if (frequencies and not self.rowwise) or not (
                chunks.in_memory or (self.rowwise and self._scores_alike(first_rows(chunks, self.columns)))
            ):
                raise self._depends_on_batch()

    @property
    def _is_sequential(self) -> bool:
        # In the caller's own code, `shift` may well be a variable, so there only the filling ones count.
        called = {self.called_name(call) for call in self._calls}
        return bool(called & batches.SEQUENTIAL or self.words & {"ffill", "bfill"})

    def require_no_lag(self, rows: Rows, left_out: int) -> None:
        """For the rows that remain after some were left out, whose neighbours are then other rows."""
        if self.is_bare or self.marks_column or self._is_elementwise:
            return
        if self._is_sequential or batches.depends_on_order(self._data, self.value(rows).data, rows):
            raise FormulaError(
                f"{self.code} depends on the order of the rows, and would skip the {left_out:,} left out for a missing "
                "value or a weight of 0. Compute it as a column before the fit."
            )

    def require_unchanged(self) -> None:
        """The witness also shows a change that no variable does, such as one in a file that the code reads."""
        if self.watch is not None:
            self.watch.require_unchanged()
        if self.witness is not None and not batches.agreement(self._data(self.witness[0]), self.witness[1]).all():
            raise changed_since_fit(self.code, f"The result of {listing(self.live_names, quote=False)}")

    def _data(self, rows: Rows) -> Column | Array:
        return self.evaluate(rows).data

    def _summary(self, program: ast.expr, frequencies: str | None, rows: Rows) -> list[Any]:
        """The call's value if it is a summary of the rows, such as x.mean(); otherwise nothing."""
        if not batches.is_summary(value := self._run(program, rows), rows.size):
            return []
        return [self._run(program, batches.repeated(self.code, rows, frequencies)) if frequencies else value]

    def _learn_transform(
        self, transform: Transform, call: ast.Call, chunks: Source[Rows], frequencies: str | None
    ) -> Any:
        count = transform.data_arguments or len(call.args)
        data = ast.Tuple(call.args[:count], ast.Load())
        gather = ast.Call(ast.Name("__gather", ast.Load()), call.args[count:], call.keywords)
        args, options = self._run(gather, None)

        def sample(rows: Rows) -> Sample:
            arrays = tuple(map(self._floats, self._run(data, rows)))
            if self.handles_missing and (missing := gaps.missing_in(self, data, rows)).any():
                # These are filled after the transform.
                arrays, rows = tuple(values[~missing] for values in arrays), rows.take(np.flatnonzero(~missing))
            for values in arrays:
                check_finite(self, values.T, rows)
            return Sample(arrays, rows.floats(frequencies) if frequencies else None)

        try:
            with np.errstate(all="ignore"):
                return transform.learn(chunks.kept(sample), *args, **options)
        except (FormulaError, DataError, NotImplementedError):
            raise
        except Exception as error:
            raise self._failed(error) from error

    def _floats(self, values: Any) -> Array:
        try:
            if getattr(values, "dtype", np.dtype(float)).kind not in "fiub" and not hasattr(values, "cat"):
                raise TypeError
            return np.asarray(values, dtype=float)
        except (TypeError, ValueError):
            raise DataError(
                f"{self.code} needs numbers, but {listing(self.columns)} holds text or dates. "
                "Convert it, for example with pd.to_numeric."
            ) from None

    def _scores_alike(self, rows: Rows) -> bool:
        first, whole = rows[self.columns[0]], self.value(rows).data
        return rows.size < 2 or batches.scores_alike(self._data, first, whole, rows)

    def require_rowwise(self) -> None:
        if not self.rowwise:
            raise self._depends_on_batch()
        self.require_unchanged()

    def _depends_on_batch(self) -> FormulaError:
        return FormulaError(
            f"A row's value of {self.code} depends on the other rows, so it cannot be worked out for other data, for "
            "partitions or for repeated rows. "
            "Use center(), standardize() or fixed cut points, or compute it as a column before the fit."
        )

    def _compile(self, node: ast.expr) -> CodeType:
        """The node's code, with learned calls replaced by what was learned."""
        learned = {id(call): position for position, call in enumerate(self._calls) if position in self.state}
        may_be_whole = self._compares or "where" in self.words

        def rewritten(part: ast.AST) -> Any:
            if isinstance(part, ast.Name | ast.Constant) or not part._fields:
                return part
            new: Any = syntax.rebuilt(part, rewritten)
            if isinstance(part, ast.Call) and id(part) in learned:
                state: ast.expr = ast.Name(f"__state{learned[id(part)]}", ast.Load())
                if not self.is_transform(part):
                    return state
                return ast.Call(ast.Name("__apply", ast.Load()), [part.func, state, *new.args], new.keywords)
            if isinstance(part, ast.Call) and self.is_transform(part):
                # Before it has learned, it can show only where it is missing.
                return new.args[0]
            if isinstance(part, ast.Call) and not syntax.uses_columns(part.func):
                return operands.guarded_function(new) if may_be_whole else new
            return operands.guarded(new, may_be_whole)

        return compile(ast.fix_missing_locations(ast.Expression(rewritten(node))), "<formula>", "eval")

    def part(self, node: ast.expr, rows: Rows) -> Any:
        """The value of a part of the code."""
        return self._run(node, rows)

    @cached_property
    def _program(self) -> CodeType:
        return self._compile(self.tree)

    def _run(self, node: ast.expr, rows: Rows | None, extrapolated: list[str] | None = None) -> Any:
        # Another thread may change it meanwhile.
        was_whole = self.whole
        program = self._program if node is self.tree else self._compile(node)
        if self.watch is not None:
            self.watch.require_unchanged()
        names = FUNCTIONS | self.scope | operands.HELPERS
        names |= {f"__state{position}": state for position, state in self.state.items()}
        names |= {"__apply": partial(self._apply, extrapolated), "__gather": lambda *args, **options: (args, options)}
        if rows is not None:
            names |= {f"{syntax.COLUMN}{i}": self._argument(rows[name]) for i, name in enumerate(self.columns)}
        try:
            with np.errstate(all="ignore"):
                return eval(program, names)
        except (FormulaError, DataError):
            raise
        except Exception as error:
            if isinstance(error, TypeError | IndexError) and not was_whole:
                # Such as flag_a & flag_b, or table[code].
                self.whole = True
                self.__dict__.pop("_program", None)
                return self._run(node, rows, extrapolated)
            raise self._failed(error, rows) from error
        finally:
            if self.watch is not None:
                self.watch.excuse_changes()

    def _failed(self, error: Exception, rows: Rows | None = None) -> ValueError:
        columns = {name: rows.columns[name] for name in self.columns} if rows else {}
        for name, column in columns.items():
            if isinstance(error, TypeError) and isinstance(column, Labels) and column.origin != "boolean":
                return DataError(
                    f"Cannot compute {self.code}: column {name!r} holds labels or dates, such as "
                    f"{listing(sorted(column.levels, key=_is_numeral)[:3])}. "
                    "If they are numbers, convert it with pd.to_numeric."
                )
        return FormulaError(f"Cannot compute {self.code}: {error} ({type(error).__name__}).")

    def _argument(self, column: Column) -> Any:
        if self.marks_column:
            return column
        return operands.operand(column, self.whole, self._is_elementwise, self._compares)

    @property
    def _compares(self) -> bool:
        return self.whole or not self._is_elementwise or self._has_comparison

    @cached_property
    def _has_comparison(self) -> bool:
        return any(sign in self.code for sign in ("<", ">", "==", "!=", "//"))

    def _apply(
        self, extrapolated: list[str] | None, transform: Transform, state: Any, *args: Any, **options: Any
    ) -> Any:
        count = transform.data_arguments or len(args)
        data = [self._floats(values) for values in args[:count]]
        if extrapolated is not None and (bounds := transform.bounds(state)):
            beyond = data[0][(data[0] < bounds[0]) | (data[0] > bounds[1])]
            if len(beyond):
                extrapolated.append(
                    f"{self.code} was learned from {bounds[0]:g} to {bounds[1]:g}, and is extrapolated to "
                    f"{listing(np.unique(beyond), 4)}. Take care with those rows, or leave them out."
                )
        return transform.apply(state, *data, *args[count:], **options)

    def value(self, rows: Rows) -> Value:
        """`evaluate`, remembered on the rows."""
        if self.is_bare:
            return Value(rows[self.columns[0]])
        if self.code not in rows.memo:
            rows.memo[self.code] = self.evaluate(rows)
        return rows.memo[self.code]

    def evaluate(self, rows: Rows) -> Value:
        if self.is_bare:
            return Value(rows[self.columns[0]])
        extrapolated: list[str] = []
        result, marked = self._run(self.tree, rows, extrapolated), None
        while all(hasattr(result, part) for part in ("data", "contrast", "levels")):
            outer = marked or Categorical(None)
            contrast = result.contrast if outer.contrast is None else outer.contrast
            levels = result.levels if outer.levels is None else outer.levels
            marked, result = Categorical(None, contrast, levels), result.data
        data = self._as_data(result, rows.size)
        if marked and self.handles_missing and isinstance(data, Numbers):
            # Integers become floats to hold NaN, but their levels are still written 2 and not 2.0.
            data = replace(
                data, whole=data.whole or all(getattr(rows.columns[n], "whole", False) for n in self.columns)
            )
        return Value(data, marked, tuple(extrapolated))

    def _as_data(self, result: Any, size: int) -> Column | Array:
        if isinstance(result, Numbers | Labels):
            return result
        if not isinstance(result, pd.Series | pd.api.extensions.ExtensionArray):
            result = np.asarray(result)
        if result.ndim not in (1, 2) or len(result) != size or result.shape[1:] == (0,):
            raise FormulaError(
                f"{self.code} must give one value for each of {size:,} rows, but has shape {result.shape}."
            )
        if result.ndim == 2 and result.shape[1] > 1:
            return self._floats(result).T
        return read_column(self.code, result[:, 0] if result.ndim == 2 else result)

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


def check_finite(expression: Expression, values: Array, rows: Rows) -> None:
    """Refuse infinities, and NaN that a transform made, with the values behind them."""
    usable = np.abs(values) < 1e150
    if not usable.all():
        refuse_rows(
            expression, np.asarray(~usable.reshape(-1, rows.size).all(axis=0)), rows, "is infinite or undefined"
        )


def refuse_rows(expression: Expression, bad: Array, rows: Rows, fault: str) -> None:
    rows = rows.take(np.flatnonzero(bad))
    shown = rows.take(slice(0, 1000))
    causes = "; ".join(f"{name} = {listing(_distinct(shown[name]), 4)}" for name in expression.columns[:3])
    remedy = "Correct those values or set them to NaN" if expression.is_bare else "Change the term or leave them out"
    raise DataError(f"{expression.code} {fault} in {rows.size:,} of the rows, where {causes}. {remedy}.")


def _is_numeral(level: Any) -> bool:
    return str(level).lstrip("-").replace(".", "", 1).isdigit()


def _distinct(column: Column) -> Any:
    return column.used() if isinstance(column, Labels) else pd.unique(column.values)

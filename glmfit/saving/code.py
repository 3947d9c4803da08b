"""A saved expression: its code, the names that it took from the caller, and what it learned."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmfit.errors import FormulaError, listing
from glmfit.formula import syntax
from glmfit.formula.bars import split_at_bar, split_random
from glmfit.formula.expression import Expression
from glmfit.formula.parse import parse
from glmfit.formula.quoting import bare_name
from glmfit.formula.random import written_effects
from glmfit.formula.spec import Spec
from glmfit.formula.transforms import Memorizing
from glmfit.formula.vetting import is_elementwise, vet
from glmfit.formula.watch import first_run
from glmfit.saving.probe import is_same, probe
from glmfit.saving.values import Unwritable, encode

_WRAP = (
    "Compute it as a column before the fit, or move it into a function of your own and pass that to "
    "glmfit.load(..., functions=)."
)
_UNTRUSTED = "glmfit writes no such file, so do not trust this one."
_MODULES = {"numpy": np, "pandas": pd}
# However many rows there are, a saved constant or summary may always have the first number of values, and never more
# than the second.
_FEW_VALUES, _MOST_VALUES = 10, 1_000
# A spline's df= is at most 1,000, and its boundary adds some knots. A file with more than this is refused.
_MOST_KNOTS = 1_100
#: All that any transform learns, each a number or nested lists of numbers.
_STATE = {"mean", "spread", "centres", "norms", "knots", "degree", "first", "lower_bound", "upper_bound", "constraints"}


class FunctionsError(FormulaError):
    """What was passed as `functions=` is at fault, and not the file."""


def supplied(functions: Mapping[str, Any], name: str, what: str) -> Any:
    if name not in functions:
        raise FunctionsError(
            f"The model uses {name}, {what} of your own, and a file holds no code. Pass it as "
            f"glmfit.load(path, functions={{{name!r}: {name}}})."
        )
    return functions[name]


def write_expression(expression: Expression, kinds: Mapping[str, str], rows: int) -> dict[str, Any]:
    """`rows` is the number of rows in the fit. A constant or a summary of about their size could be those rows."""
    code = expression.code
    if any(isinstance(value, Memorizing) for value in expression.scope.values()):
        raise FormulaError(f"The term {code} has a stateful transform of your own, which cannot be saved. {_WRAP}")
    names = {name: _write_name(value) for name, value in expression.scope.items()}
    own = [name for name, entry in names.items() if "supplied" in entry]
    vet(expression, kinds, own, _WRAP)
    for name, entry in names.items():
        require_few(code, f"the variable {name}", entry.get("value"), rows // 2)
    learned = []
    for position, state in expression.state.items():
        is_transform = expression.is_transform(expression.calls[position])
        if not is_transform:
            state = np.asarray(state) if isinstance(state, pd.Index | pd.api.extensions.ExtensionArray) else state
            require_few(code, "a summary of the data", state, rows // 10)
        learned.append({"call": position, "state" if is_transform else "summary": state})
    expression.require_unchanged()
    return {
        "code": code,
        "columns": list(expression.columns),
        "names": names,
        "learned": learned,
        "integers": expression.whole,
        "rowwise": expression.rowwise,
        "probe": probe(expression, kinds) if own and expression.rowwise else None,
    }


def _write_name(value: Any) -> dict[str, Any]:
    if modules := [name for name, module in _MODULES.items() if value is module]:
        return {"module": modules[0]}
    if is_elementwise(value) and vars(np).get(name := value.__name__) is value:
        return {"numpy": name}
    try:
        encode(value)
    except Unwritable:
        return {"supplied": True}
    return {"value": value}


def _count(value: Any) -> int:
    if isinstance(value, list | tuple | set | dict):
        return sum(map(_count, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, range) else int(np.size(value))


def require_few(code: str, what: str, value: Any, most: int) -> None:
    if (count := _count(value)) > min(max(most, _FEW_VALUES), _MOST_VALUES):
        raise FormulaError(
            f"In the term {code}, {what} has {count:,} values, so saving it could give away training rows. {_WRAP}"
        )


def read_expression(fields: Mapping[str, Any], kinds: Mapping[str, str], functions: Mapping[str, Any]) -> Expression:
    code, columns = fields["code"], tuple(fields["columns"])
    read = None if (name := bare_name(code)) is not None else syntax.read(code, columns)
    if columns != (tuple(read.columns) if read else (name,)) or fields["names"].keys() - (read.names if read else ()):
        raise FormulaError(f"The term {code} does not use the columns and names that the file lists. {_UNTRUSTED}")
    # These would take the place of the columns, or of glmfit's own helpers.
    if reserved := [name for name in fields["names"] if name.startswith("__")]:
        raise FormulaError(f"The term {code} defines {listing(reserved)}. {_UNTRUSTED}")
    scope = {name: _read_name(name, entry, functions) for name, entry in fields["names"].items()}
    state = {entry["call"]: entry["state"] if "state" in entry else entry["summary"] for entry in fields["learned"]}
    expression = Expression(code, columns, scope, state, bool(fields["integers"]), bool(fields["rowwise"]))
    own = [name for name, entry in fields["names"].items() if "supplied" in entry]
    vet(expression, kinds, own, _UNTRUSTED)
    for position, learned in state.items():
        if expression.is_transform(expression.calls[position]):
            parts = {key: np.array(value, dtype=float) for key, value in learned.items()}
            is_finite = all(np.isfinite(part).all() for part in parts.values())
            if parts.keys() - _STATE or np.size(parts.get("knots", [])) > _MOST_KNOTS or not is_finite:
                raise FormulaError(f"The term {code} has a state that no transform learns. {_UNTRUSTED}")
    if own:
        with first_run(expression):
            found = probe(expression, kinds) if expression.rowwise else []
        # Version 1 has no probe.
        if fields.get("probe") is not None and not is_same(found, fields["probe"]):
            raise FunctionsError(
                f"With {' and '.join(f'functions[{name!r}]' for name in own)}, the term {code} gives other values "
                "than it did in the fit. Pass the function that was fitted, with the settings that it had then."
            )
    return expression


def _read_name(name: str, entry: Mapping[str, Any], functions: Mapping[str, Any]) -> Any:
    ((how, value),) = entry.items()
    if how == "supplied":
        return supplied(functions, name, "a function or object")
    if how == "numpy" and is_elementwise(function := vars(np).get(value)):
        return function
    return _MODULES[value] if how == "module" else entry["value"]


def require_formula_agrees(spec: Spec, is_saving: bool) -> None:
    """The formula's text is never run, but a user may well fit it again. So it may hold only code that was vetted."""
    fixed, bars = split_random(split_at_bar(spec.formula)[0])
    codes = [*parse(fixed).codes, *(code for bar in bars for term in written_effects(bar) for code in term)]
    vetted = {expression.code for expression in (*spec.outcome.expressions, *spec.expressions)}
    vetted |= {".", *(f"offset({code})" for code in vetted)}
    if others := [code for code in codes if code not in vetted and bare_name(code) is None]:
        remedy = "Refit without it." if is_saving else _UNTRUSTED
        raise FormulaError(f"The formula has {others[0]}, which is in none of the model's terms. {remedy}")

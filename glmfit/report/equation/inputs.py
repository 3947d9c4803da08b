"""The lines that read and check a row's values. Without them a condition takes a gap or a slip for plain false."""

import ast
from collections.abc import Iterator

from glmfit.formula import gaps, keywords, syntax
from glmfit.formula.expression import Expression
from glmfit.formula.factor import Factor
from glmfit.formula.spec import Spec
from glmfit.report.equation.script import Script

_TIDY = """def {}(x):  # NaN and blank text are missing, as None is.
    x = x.strip() if isinstance(x, str) else x
    return None if x != x or x == '' else x"""


def read_inputs(script: Script, spec: Spec) -> None:
    tidied, required = dict[str, None](), dict[str, None]()
    for factor in (factor for factor in (*spec.factors, *spec.offsets) if not _checks_itself(factor)):
        filled = set(_filled(factor.expression))
        for place, column in enumerate(factor.expression.columns):
            tidied[script.names[column]] = None
            if f"{syntax.COLUMN}{place}" not in filled:
                required[script.names[column]] = None
    if tidied:
        tidy = script.function("tidy", _TIDY)
        script.definitions += [f"{name} = {tidy}({name})" for name in tidied]
    if required:
        script.refuse(f"None in [{', '.join(required)}]", "a value is missing")


def _checks_itself(factor: Factor) -> bool:
    """A plain number carries NaN to the result, and a plain factor is checked against its levels."""
    expression = factor.expression
    return expression.is_bare or (expression.marks_column and factor.pool < 0 and not expression.handles_missing)


def _filled(expression: Expression) -> Iterator[str]:
    """The names that stand where the code fills or tests a missing value."""
    for node in ast.walk(expression.tree) if expression.handles_missing else ():
        if syntax.is_self_comparison(node) or (isinstance(node, ast.Call) and _handles_missing(expression, node)):
            yield from (part.id for part in ast.walk(node) if isinstance(part, ast.Name))


def _handles_missing(expression: Expression, call: ast.Call) -> bool:
    """Whether the call itself does, and not only one within it."""
    own = [part for part in (call.func, *call.args) if not syntax.uses_columns(part)]
    words = {expression.called_name(call), *keywords.of_call(call, expression.scope)}
    return gaps.handles_missing(frozenset(words.union(*map(expression.words_in, own))))

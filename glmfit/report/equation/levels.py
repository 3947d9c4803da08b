"""The condition that puts a row in each level of a factor."""

import ast
from typing import Any

import numpy as np
import pandas as pd

from glmfit.formula import evaluation, gaps, keywords
from glmfit.formula.expression import Expression
from glmfit.formula.factor import Factor
from glmfit.formula.lookalikes import MISSING_MARKS
from glmfit.report.equation.code import Rewriter
from glmfit.report.equation.script import Script, literal, number

_CUT_PARAMETERS = ("x", "bins", "right", "labels", "retbins", "precision", "include_lowest")
# What `formula/lookalikes.py` does, in short.
_MISSPELT = f"""def {{}}(x, levels):  # Is x one of the levels, or a missing value, written in another way?
    def plain(label):
        text = ''.join(str(label).casefold().split()).removesuffix('00:00:00')
        return float(text) if text.lstrip('-').replace('.', '', 1).isdecimal() else text
    gaps = {list(MISSING_MARKS)}
    return x not in [None, *levels] and plain(x) in [plain(level) for level in levels] + gaps"""


def conditions(script: Script, factor: Factor) -> list[str]:
    assert factor.levels is not None
    expression, rewriter = factor.expression, Rewriter(script, factor.expression)
    subject, missing = rewriter.subject(), _missing_level(expression)
    own = [level for k, level in enumerate(factor.levels) if k != factor.pool and level != missing]
    if isinstance(subject, ast.Call) and expression.callee(subject) is pd.cut:
        x, bands = _bands(rewriter, subject, missing is not None)
        tests = {level: bands[level] for level in own}
        known = list((tests if factor.pool < 0 else bands).values())
        known += [f"{x} is None"] if missing is not None and (missing in factor.levels or factor.pool >= 0) else []
        script.refuse(f"not ({' or '.join(known)})", f"{x} is in no band of the model")
    elif all(isinstance(level, bool) for level in own) and missing is None and factor.pool < 0:
        x = rewriter.text(subject)
        if isinstance(subject, ast.Name):
            script.refuse(f"{x} not in [False, True]", f"unknown {x}")
        tests = {level: x if level else f"(not {x})" for level in own}
    else:
        x = _variable(rewriter, subject, missing is not None)
        tests = {level: f"({x} == {literal(level)})" for level in own}
        listed = ", ".join([*map(literal, own), *(["None", repr(missing)] if missing in factor.levels else [])])
        if factor.pool < 0:
            script.refuse(f"{x} not in [{listed}]", f"unknown {x}")
        else:
            spellings = ", ".join(map(literal, [*own, *factor.twins, *([] if missing is None else [missing])]))
            script.refuse(f"{script.function('misspelt', _MISSPELT)}({x}, [{spellings}])", f"check how {x} is written")
            if missing is None and not isinstance(subject, ast.Name):
                script.refuse(f"{x} is None", f"{x} has no value")
            tests[factor.levels[factor.pool]] = f"({x} not in [{listed}])"
    if missing in factor.levels:
        tests[missing] = f"({x} in [None, {missing!r}])"
    pooled = f"(not ({' or '.join(tests.values())}))"
    return [tests.get(level, pooled) for level in factor.levels]


def _missing_level(expression: Expression) -> Any:
    for call in [] if expression.is_bare else reversed(expression.calls):
        if expression.called_name(call) == "C" and (given := keywords.arguments(call).get("missing")) is not None:
            return evaluation.run(expression, given, None)
    return None


def _variable(rewriter: Rewriter, node: ast.expr, may_be_missing: bool) -> str:
    """Code that does not fill missing values is None as soon as one of its columns is."""
    script, expression = rewriter.script, rewriter.expression
    if not may_be_missing or isinstance(node, ast.Name) or gaps.handles_missing(expression.words_in(node)):
        return rewriter.variable(node)
    names = [script.names[name] for name in expression.columns]
    absent = " or ".join(f"{name} is None" for name in names)
    return script.define(f"{names[0]}_value", f"None if {absent} else {rewriter.text(node)}")


def _bands(rewriter: Rewriter, call: ast.Call, may_be_missing: bool) -> tuple[str, dict[Any, str]]:
    """The variable of a pd.cut(), and each level's inequalities. Its own labels round the edges."""
    given = dict(zip(_CUT_PARAMETERS, call.args)) | keywords.arguments(call)
    x = _variable(rewriter, given.pop("x"), may_be_missing)
    options = {name: evaluation.run(rewriter.expression, part, None) for name, part in given.items()}
    edges, is_right = np.asarray(options["bins"], dtype=float), options.get("right", True)
    labels = pd.cut(edges[1:] if is_right else edges[:-1], **options)
    tests: dict[Any, list[str]] = {}
    for k, label in enumerate(np.asarray(labels, dtype=object).tolist()):
        is_closed = not is_right or (k == 0 and options.get("include_lowest"))
        low = f"{number(edges[k])} {'<=' if is_closed else '<'} " if np.isfinite(edges[k]) else ""
        high = f" {'<=' if is_right else '<'} {number(edges[k + 1])}" if np.isfinite(edges[k + 1]) else ""
        tests.setdefault(label, []).append(f"{f'{x} is not None and ' if may_be_missing else ''}{low}{x}{high}")
    return x, {label: f"({' or '.join(parts)})" for label, parts in tests.items()}

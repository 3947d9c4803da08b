"""What a saved model's code may not do. The formulas that it may hold are tried in results/test_saving.py."""

import os

import pytest

from glmfit.errors import FormulaError
from glmfit.formula import syntax
from glmfit.formula.expression import Expression
from glmfit.formula.vetting import vet

KINDS = {"x": "float", "g": "text"}


def vetted(code, state=None, **scope):
    vet(Expression(code, tuple(syntax.read(code, KINDS).columns), scope, state or {}), KINDS, scope, "")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("log(x + print(1))", "call of print"),
        ("I(x + __import__('math').pi)", r"\.pi"),
        ("I(x.__class__)", "__class__"),
        ("I(x + np.lib)", "np.lib"),
        ("np.save('file', x)", "call of np.save"),
        ("pd.read_csv(g)", "call of pd.read_csv"),
        ("x.to_csv('file')", "call of to_csv"),
        ("x.apply('to_csv')", "not a named function"),
        ("x.map(print)", "the name print"),
        ("x.map(np)", "the name np"),
        ("g.str.format(x)", "call of str.format"),
        ("np.add.outer(x, x)", "call of np.add.outer"),
        ("np.matmul(x, x)", "call of np.matmul"),
        ("np.exp(x, out=x)", "argument out="),
        ("np.exp(x, x)", "too many arguments"),
        ("np.clip(x, 0, 1, x)", "too many arguments"),
        ("np.exp(**{'x': x})", r"argument \*\*"),
        ("np.exp(*[x])", "Starred"),
        ("I([log][0](x))", "not a named function"),
        ("I([v for v in x])", "ListComp"),
        ("I((lambda: x)())", "not a named function"),
        ("I(x + (v := 1))", "NamedExpr"),
        ("I(f'{x}')", "JoinedStr"),
        ("__apply(x)", "call of __apply"),
        ("I(x - x.mean())", "call of mean"),
        ("center(x)", "call of center"),
        ("I(x + 9**9**9)", "too large"),
        ("I(x + [9][0] ** [9][0] ** [9][0])", "too large"),
        ("I(x + I(9) ** I(9))", "too large"),
        ("I(x + 9 ** ~-10**17)", "too large"),
        ("I(x + 9 ** (10**30 + 10**12 - 10**30))", "too large"),
        ("I(x + (1 << 10**12))", "LShift"),
        ("I(x + 99999999999999999999)", "64 bits"),
        ("I(x + [0] * 10**12)", "other than numbers"),
        ("I(g * 10**12)", "other than numbers"),
        ("I(x.astype(str) * 10**12)", "other than numbers"),
        ("I('%999999999999d' % x)", "other than numbers"),
        ("np.multiply(g, 10**12)", "other than numbers"),
        ("x.astype('U999999999')", "astype"),
        ("pd.cut(x, 10**12)", "number of bins"),
    ],
)
def test_refused(code, message):
    with pytest.raises(FormulaError, match=message):
        vetted(code)


def test_a_learned_call_is_vetted_too():
    for code, message in (
        ("I(x - print(x))", "call of print"),
        ("center(x + print(1))", "call of print"),
        ("poly(x, 10**12, raw=True)", "degree"),
    ):
        with pytest.raises(FormulaError, match=message):
            vetted(code, {0: {}})


def test_a_supplied_name_opens_nothing_else():
    for code in ("tools.getcwd(x)", "tools.path.exists(g)", "x.map(tools)", "f.__call__(x)", "I(x + f.__globals__)"):
        with pytest.raises(FormulaError, match="which a saved model may not"):
            vetted(code, tools=os, f=vetted)

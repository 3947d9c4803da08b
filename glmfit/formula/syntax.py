"""A factor's code as a Python syntax tree, in which every column has become a numbered variable."""

import ast
import keyword
import unicodedata
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

from glmfit.errors import FormulaError
from glmfit.formula.quoting import hidden_name, hide_names, quote, quote_keywords

COLUMN = "__column"
_KEYWORDS = [word for word in keyword.kwlist if word not in ("and", "or", "not", "True", "False", "None")]
_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# Python nests a sum as deeply as it is long, and every walk of the tree recurses that deeply.
_LONGEST_CHAIN = 50
_CHAINS = ((ast.Add, ast.Sub), (ast.Mult,), (ast.BitAnd,), (ast.BitOr,))


@dataclass
class Syntax:
    tree: ast.expr
    columns: list[str] = field(default_factory=list)
    #: The other names, and whether each is called.
    names: dict[str, bool] = field(default_factory=dict)


def read(code: str, columns: Iterable[str]) -> Syntax:
    """Parse the code. A name means a column if there is one, unless it is called; a quoted name always does."""
    known = {unicodedata.normalize("NFKC", name): name for name in columns}
    known |= {name: name for name in known.values()}
    try:
        text, hidden = hide_names(code)
        try:
            tree = ast.parse(text.strip(), mode="eval").body
        except SyntaxError:
            text, hidden = hide_names(quote_keywords(code, [word for word in _KEYWORDS if word in known] or ["$^"]))
            tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        squeezed = "".join(code.split())
        meant = [name for name in known if not name.isidentifier() and "".join(name.split()) in squeezed]
        example = quote(max(meant, key=len)) if meant else "`body weight`"
        raise FormulaError(
            f"Cannot read {code!r} in the formula. Join terms with +, and put back ticks round a name that holds "
            f"spaces or symbols: {example}."
        ) from None
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.BitOr):
        raise FormulaError(
            f"{code!r} looks like a random effect, which stands alone in brackets and is added with +, as in "
            "'y ~ x + (1 + x | site)'. For 'a or b', write I(a | b)."
        )
    tree = _balanced(tree) if len(code) > _LONGEST_CHAIN else tree
    syntax = Syntax(tree)
    syntax.tree = _Resolver(syntax, known, hidden, _bound_names(tree)).visit(tree)
    return syntax


def _balanced(node: Any) -> Any:
    """The tree with each long sum or product regrouped in halves."""
    chain: Any = next((ops for ops in _CHAINS if isinstance(node, ast.BinOp) and isinstance(node.op, ops)), ())
    links, first = [], node
    while isinstance(first, ast.BinOp) and isinstance(first.op, chain):
        links.append((first.op, first.right))
        first = first.left
    if len(links) <= _LONGEST_CHAIN:
        return rebuilt(node, _balanced)
    return _halved([(op, _balanced(item)) for op, item in [(chain[0](), first), *reversed(links)]])


def _halved(links: list[tuple[ast.operator, ast.expr]]) -> ast.expr:
    """Join the items by the operator before each, apart from the first."""
    if len(links) == 1:
        return links[0][1]
    left, right = links[: len(links) // 2], links[len(links) // 2 :]
    joint = right[0][0]
    if isinstance(joint, ast.Sub):
        right = [(ast.Add() if isinstance(op, ast.Sub) else ast.Sub(), item) for op, item in right]
    return ast.BinOp(_halved(left), joint, _halved(right))


def rebuilt(node: ast.AST, change: Callable[[ast.AST], ast.AST]) -> ast.AST:
    """A copy of the node, with each of its children changed."""

    def changed(part: Any) -> Any:
        if isinstance(part, list):
            return list(map(changed, part))
        return change(part) if isinstance(part, ast.AST) else part

    return type(node)(**{name: changed(part) for name, part in ast.iter_fields(node)})


def words(node: ast.AST) -> frozenset[str]:
    """The names, attributes and keywords in the code."""
    found = (getattr(part, key, None) for part in ast.walk(node) for key in ("id", "attr", "arg"))
    implied = ["isnan"] if any(map(is_self_comparison, ast.walk(node))) else []
    return frozenset(word for word in (*found, *implied) if word)


def is_self_comparison(node: ast.AST) -> bool:
    """Whether it is m != m or m == m, the old test for NaN."""
    return isinstance(node, ast.Compare) and dotted(node.comparators[0]) == (dotted(node.left) or "")


def _bound_names(tree: ast.expr) -> set[str]:
    """The variables of lambdas and comprehensions."""
    nodes = list(ast.walk(tree))
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return stored | {node.arg for node in nodes if isinstance(node, ast.arg)}


def dotted(node: ast.AST) -> str | None:
    """'np.log' for the tree of np.log."""
    if isinstance(node, ast.Attribute):
        base = dotted(node.value)
        return base and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


@dataclass
class _Resolver(ast.NodeTransformer):
    syntax: Syntax
    known: dict[str, str]
    hidden: list[str]
    bound: Container[str]

    def column(self, name: str) -> ast.Name:
        if name not in self.syntax.columns:
            self.syntax.columns.append(name)
        return ast.Name(f"{COLUMN}{self.syntax.columns.index(name)}", ast.Load())

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if (name := hidden_name(node.id, self.hidden)) is not None:
            return self.column(name)
        if node.id in self.known:
            # A lambda's variable that shares a column's name is renamed with it, and so still hides it.
            renamed = self.column(self.known[node.id])
            renamed.ctx = node.ctx
            return renamed
        if node.id not in self.bound:
            self.syntax.names.setdefault(node.id, False)
        return node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(self.column(self.known[node.arg]).id) if node.arg in self.known else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        head, _, rest = (dotted(node) or "").partition(".")
        if (name := f"{hidden_name(head, self.hidden) or head}.{rest}") in self.known:
            return self.column(self.known[name])
        if isinstance(node.value, ast.Name) and node.value.id == "np":
            self.syntax.names.setdefault("np", False)
            return node
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = node.func
        if not isinstance(function, ast.Name) or hidden_name(function.id, self.hidden) is not None:
            return self.generic_visit(node)
        if function.id == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
            return self.column(str(node.args[0].value))
        self.syntax.names[function.id] = True
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(argument) for argument in node.keywords]
        return node


def uses_columns(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Name) and part.id.startswith(COLUMN) for part in ast.walk(node))


def calls(node: ast.AST) -> list[ast.Call]:
    """The calls that involve columns, inner ones first, outside lambdas and comprehensions."""
    if isinstance(node, _SCOPES):
        return []
    found = [call for child in ast.iter_child_nodes(node) for call in calls(child)]
    return [*found, node] if isinstance(node, ast.Call) and uses_columns(node) else found

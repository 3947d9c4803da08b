"""Watch: notices that a caller's function or object is no longer what it was in the fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from glmfit.design.source import Source, only
from glmfit.errors import FormulaError
from glmfit.formula import syntax
from glmfit.formula.dependencies import AttributePath, dependencies, digest
from glmfit.formula.frames import first_rows
from glmfit.formula.rows import Rows

if TYPE_CHECKING:
    from glmfit.formula.expression import Expression

# How many training rows are kept to try the caller's code on again.
_SPOT_CHECK_ROWS = 200


class Watch:
    """A digest of everything that the expression reaches through the caller's names, to compare with later."""

    def __init__(self, expression: "Expression") -> None:
        self.code, self.words = expression.code, syntax.words(expression.tree)
        self.scope = {name: expression.scope[name] for name in expression.live_names}
        self.digests = self._digests()

    def _digests(self) -> dict[AttributePath, Any]:
        return {path: digest(value) for path, value in dependencies(self.scope, self.words)}

    def _changed(self) -> list[AttributePath]:
        now = self._digests()
        return [path for path, was in self.digests.items() if now.get(path) != was]

    def excuse_changes(self) -> None:
        """After a run: what the code changes by itself, such as a counter or a cache, is no setting."""
        changed = set(self._changed())
        self.digests = {path: was for path, was in self.digests.items() if path not in changed}

    def require_unchanged(self) -> None:
        if changed := self._changed():
            raise changed_since_fit(self.code, " → ".join(map(str, changed[0])))


@contextmanager
def first_run(expression: "Expression") -> Iterator[None]:
    """Watch the expression from the end of this run, which shows what its code changes by itself."""
    watch = Watch(expression)
    yield
    watch.excuse_changes()
    expression.watch = watch


def start_watch(expression: "Expression", chunks: Source[Rows]) -> None:
    """At the end of a fit, note what the caller's functions and objects are, and what they give."""
    if expression.live_names and expression.rowwise:
        rows = only(chunks, expression.code) if chunks.in_memory else first_rows(chunks, expression.columns)
        some = rows.take(slice(None, None, -(-rows.size // _SPOT_CHECK_ROWS))).detached(expression.columns, {})
        with first_run(expression):
            expression.spot_check = some.having(expression.columns, {}), expression.data(some)


def changed_since_fit(code: str, what: str) -> FormulaError:
    return FormulaError(
        f"{what} has changed since the fit, so {code} is no longer the term that was fitted. Put it back as it was, "
        "or refit. A number or list that the formula names directly is remembered, and may change freely."
    )

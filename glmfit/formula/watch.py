"""Watch: notices that a caller's function or object is no longer what it was in the fit."""

from collections.abc import Mapping
from typing import Any

from glmfit.errors import FormulaError
from glmfit.formula.holdings import Path, digest, holdings


class Watch:
    def __init__(self, code: str, scope: Mapping[str, Any], words: frozenset[str]) -> None:
        self.code, self.scope, self.words = code, scope, words
        self.digests = self._digests()

    def _digests(self) -> dict[Path, Any]:
        return {path: digest(value) for path, value in holdings(self.scope, self.words)}

    def _changed(self) -> list[Path]:
        now = self._digests()
        return [path for path, was in self.digests.items() if now.get(path) != was]

    def excuse_changes(self) -> None:
        """After a run: what the code changes by itself, such as a counter or a cache, is no setting."""
        changed = set(self._changed())
        self.digests = {path: was for path, was in self.digests.items() if path not in changed}

    def require_unchanged(self) -> None:
        if changed := self._changed():
            raise changed_since_fit(self.code, " → ".join(map(str, changed[0])))


def changed_since_fit(code: str, what: str) -> FormulaError:
    return FormulaError(
        f"{what} has changed since the fit, so {code} is no longer the term that was fitted. Put it back as it was, "
        "or refit. A number or list that the formula names directly is remembered, and may change freely."
    )

"""The names that a reader sees for variables and their levels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from glmfit.errors import as_mapping, listing, plain, suggestion
from glmfit.formula.factor import Factor
from glmfit.formula.spec import Spec


@dataclass(frozen=True)
class DisplayNames:
    """Keys are a variable, a transformed variable as printed, or a pair (variable, level)."""

    given: Mapping[Any, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, labels: Any, specs: Iterable[Spec]) -> "DisplayNames":
        known = [name for spec in specs for f in spec.factors for name in (f.label, f.name, *f.expression.columns)]
        return cls.among(labels, known, "model")

    @classmethod
    def among(cls, labels: Any, known: list[str], owner: str) -> "DisplayNames":
        """One dictionary may serve a whole paper, so it is refused only if none of its keys is known."""
        if labels is None:
            return cls()
        given = as_mapping(labels, "labels", "{'lwt': 'Weight', ('race', 'white'): 'White'}")
        named = [key[0] if isinstance(key, tuple) else key for key in given]
        if named and not set(named) & set(known):
            raise ValueError(
                f"labels= names no variable of the {owner}.{suggestion(named[0], known)} "
                f"Its variables are {listing(dict.fromkeys(known), 12)}."
            )
        return cls({(k[0], str(k[-1])) if isinstance(k, tuple) else k: str(text) for k, text in given.items()})

    def variable(self, name: str) -> str:
        return self.given.get(name, name)

    def factor(self, factor: Factor) -> str:
        return self.given.get(factor.name, self.variable(factor.label))

    def level(self, name: str, level: Any) -> str:
        level = plain(level)
        return self.given.get((name, str(level)), f"{level:.10g}" if isinstance(level, float) else str(level))

    def setting(self, values: Mapping[str, Any]) -> str:
        return ", ".join(f"{self.variable(name)} = {self.level(name, value)}" for name, value in values.items())

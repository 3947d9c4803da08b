"""The names that a reader sees for variables and their levels."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from glmfit.errors import as_mapping, listing, plain, suggestion
from glmfit.formula.factor import Factor
from glmfit.formula.outcome import Outcome
from glmfit.formula.spec import Spec
from glmfit.inference.model import Model
from glmfit.report.code_words import code_words, outer_call

_BASES = {"poly": "polynomial"} | dict.fromkeys(("bs", "cr", "cc", "ns", "rcs"), "spline")
# Code has a call, a power or a spaced operator. A column's own name, such as "weight (kg)", is left as it is.
_CODE = re.compile(r"^[\w.]+\(.*\)$| (\*\*?|[<>=!]=) ")


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters as they are."""
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class DisplayNames:
    """Keys are a variable, the outcome, a transformed variable as written, or a pair (variable, level)."""

    given: Mapping[Any, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, labels: Any, specs: Iterable[Spec], others: Iterable[str] = ()) -> "DisplayNames":
        known = list(others)
        for spec in specs:
            known += [name for f in spec.factors for name in (f.label, f.name, *f.expression.columns)]
            known += [spec.outcome.name, *spec.outcome.expressions[0].columns, *spec.roles.values(), "Intercept"]
            known += spec.group_columns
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

    def term(self, name: str) -> str:
        """A variable or a piece of a formula, of which only the text is known."""
        return self.given.get(name, code_words(name, self.given) if _CODE.search(name) else name)

    def factor(self, factor: Factor) -> str:
        expression = factor.expression
        if factor.name in self.given or factor.label in self.given or not expression.reads_values:
            return self.given.get(factor.name, self.variable(factor.label))
        function, argument = outer_call(expression.code)
        if function in _BASES:
            return f"{code_words(argument, self.given)}, {_BASES[function]}"
        return code_words(expression.code, self.given)

    def crossing(self, spec: Spec, factors: Iterable[int]) -> str:
        """The name of a term."""
        return " × ".join(self.factor(spec.factors[i]) for i in factors) or self.variable("Intercept")

    def outcome(self, outcome: Outcome) -> str:
        """With the value that is the event, unless that goes without saying."""
        event = outcome.classes[1] if outcome.kind == "event" else None
        name = self.factor(Factor(outcome.expressions[0]))
        return DisplayNames({**self.given, outcome.name: name}).event(outcome.name, event)

    def versus(self, model: Model, outcome: Any) -> str:
        """One class of the outcome, and what its coefficients set it against."""
        name, classes = model.spec.outcome.name, model.spec.outcome.classes
        base = self.level(name, classes[0]) if model.predictor.has_reference else "the rest"
        return f"{self.level(name, outcome)} vs {base}"

    def by_class(self, spec: Spec) -> "DisplayNames":
        """With the labels of the outcome's classes under "outcome" too, as a frame calls their column."""
        own = {key: text for key, text in self.given.items() if isinstance(key, tuple) and key[0] == spec.outcome.name}
        return DisplayNames({**{("outcome", key[1]): text for key, text in own.items()}, **self.given})

    def event(self, name: str, value: Any) -> str:
        is_plain = value is None or (value == 1 and (name, str(plain(value))) not in self.given)
        return self.term(name) if is_plain else f"{self.term(name)} = {self.level(name, value)}"

    def contrast(self, name: str, text: str, joint: str = " - ") -> str:
        """Two levels, which a frame of effects writes as "b - a"."""
        if text.count(" - ") != 1:
            return text
        return joint.join(self.given.get((name, level), level) for level in text.split(" - "))

    def effect(self, name: str, contrast: str) -> str:
        """A marginal effect, named as the coefficient of a linear model would be."""
        if contrast in ("dy/dx", "1 - 0", "True - False", ""):
            return self.term(name)
        return f"{self.term(name)}: {self.contrast(name, contrast, ' vs ')}"

    def level(self, name: str, level: Any) -> str:
        level = plain(level)
        return self.given.get((name, str(level)), f"{level:.10g}" if isinstance(level, float) else str(level))

    def setting(self, values: Mapping[str, Any]) -> str:
        return ", ".join(f"{self.variable(name)} = {self.level(name, value)}" for name, value in values.items())

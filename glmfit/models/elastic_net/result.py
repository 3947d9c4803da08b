"""PenaltyPath: the coefficients of an elastic net at each penalty, and their cross-validation."""

from dataclasses import asdict, dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.errors import choose
from glmfit.schema import COUNT, FINITE, FLAG, INTEGER, NUMBER, SIZE, TEXT, MayLack, Nullable, check, one_of, require

RULES = ("min", "1se")
# An alpha that is copied from a table has six digits.
_AS_PRINTED = 1e-5


@dataclass(frozen=True)
class CrossValidation:
    folds: int
    #: None where the user gave the folds.
    seed: int | None
    means: list[float]
    errors: list[float]
    #: The place on the path that each rule chooses.
    choices: dict[str, int]


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    l1_ratio: float
    alphas: list[float]
    #: The coefficients that are anywhere other than 0; their values at each alpha; their columns' standard deviations.
    used: Array
    values: Array
    spreads: Array
    deviances: list[float]
    validation: CrossValidation | None
    #: Where on the path the model is, and the rule that chose it, if one did.
    place: int = 0
    rule: str | None = None
    #: The cautions that hold at every place.
    cautions: list[str] = field(default_factory=list)
    #: The columns, other than an intercept, that the penalty leaves alone.
    unpenalised: list[int] = field(default_factory=list)
    standardises: bool = True

    def validation_for(self, task: str) -> CrossValidation:
        if self.validation is None:
            raise ValueError(f"{task} needs cross-validation. Refit without alpha=, or with a list of alphas.")
        return self.validation

    def at(self, choice: Any) -> "PenaltyPath":
        """At a rule's choice, or at one of the alphas."""
        if not isinstance(choice, Real):
            choose("rule", choice, RULES)
            return replace(self, place=self.validation_for(f"The rule {choice!r}").choices[choice], rule=choice)
        gaps = np.abs(np.array(self.alphas) - float(choice))
        place = int(gaps.argmin())
        if not gaps[place] <= _AS_PRINTED * self.alphas[place]:
            raise ValueError(
                f"alpha={choice!r} is not on the path; the nearest is {self.alphas[place]:.6g}. "
                f"Take a value from fit.path.index, or refit with alpha={choice!r}."
            )
        return replace(self, place=place, rule=None)

    def saved(self) -> dict[str, Any]:
        return asdict(self) | {name: getattr(self, name).tolist() for name in ("used", "values", "spreads")}

    @classmethod
    def read(cls, saved: Any, _: Any, coefficients: int) -> "PenaltyPath":
        check(saved, _SHAPE, "the path")
        path = cls(**saved | {"validation": saved["validation"] and CrossValidation(**saved["validation"])})
        validation, steps = path.validation, len(path.alphas)
        lengths, places = {len(path.values), len(path.deviances)}, [path.place]
        if validation is not None:
            lengths |= {len(validation.means), len(validation.errors)}
            places += validation.choices.values()
        require(lengths == {steps} and max(places) < steps, "the path does not match its penalties")
        fits = all(len(part) == len(path.used) for part in (path.spreads, *path.values))
        require(fits and max(path.used, default=0) < coefficients, "the path does not match the coefficients")
        require(validation or not path.rule, "the path has a rule but no cross-validation")
        require(max(path.unpenalised, default=0) < coefficients, "the path's unpenalised columns are not in the model")
        values, spreads = np.array(path.values, dtype=float), np.array(path.spreads, dtype=float)
        return replace(path, used=np.array(path.used, dtype=int), values=values, spreads=spreads)


_SHAPE = {
    "l1_ratio": SIZE,
    "alphas": [SIZE],
    "used": [COUNT],
    "values": [[FINITE]],
    "spreads": [SIZE],
    "deviances": [NUMBER],
    "validation": Nullable(
        {
            "folds": COUNT,
            "seed": Nullable(INTEGER),
            "means": [NUMBER],
            "errors": [NUMBER],
            "choices": {"min": COUNT, "1se": COUNT},
        }
    ),
    "place": COUNT,
    "rule": Nullable(one_of(*RULES)),
    "cautions": [TEXT],
    "unpenalised": MayLack([COUNT]),
    "standardises": MayLack(FLAG),
}

"""Model: everything that a fit found. All but its `training` is plain values that can be saved."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.sandwich import Errors
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.errors import DataError
from glmfit.families import Family
from glmfit.formula.model_frame import SampleCounts
from glmfit.formula.spec import Spec
from glmfit.inference.separation import Separation
from glmfit.models.predictor import GlmPredictor, Predictor
from glmfit.objectives.firth import Limit, Plain
from glmfit.objectives.likelihood import Likelihood
from glmfit.separation.faces import Faces, evident_faces, separated_faces
from glmfit.solvers.newton import Iteration, Solution


@dataclass(frozen=True, eq=False)
class Training:
    """The rows, and the objective on them. b are the coefficients of the working columns."""

    #: In the design's own columns: one block for each chunk of the frame, and the same rows in cache-sized blocks.
    chunks: Source[Block]
    blocks: Source[Block]
    basis: Basis
    #: On all the rows, in working columns.
    likelihood: Likelihood
    #: What was maximised: that likelihood, plain or penalised, or its limit under separation.
    objective: Plain
    solution: Solution
    #: b → params along the last axis. A linear map.
    expand: Callable[[Array], Array]
    #: b without the predictors.
    null_coef: Array
    #: What moving the intercept has added to b: to match the outcome's mean (FLIC), and to undo a sampling.
    mean_shift: Array | float = 0.0
    sampling_shift: Array | float = 0.0

    @property
    def shift(self) -> Array:
        """The reported b less the solution's."""
        return np.zeros_like(self.null_coef) + self.mean_shift + self.sampling_shift

    def at_maximum(self) -> tuple[Likelihood, Array]:
        """The likelihood without any penalty, and the b at which it describes the fit."""
        objective, coef = self.objective, self.solution.coef + self.mean_shift
        return objective.likelihood, coef + objective.shift if isinstance(objective, Limit) else coef

    @cached_property
    def functionals(self) -> Array:
        """The row t for each coefficient, such that it equals t @ b."""
        return self.expand(np.eye(len(self.solution.coef))).T


@dataclass(frozen=True, eq=False)
class CoefficientIndex:
    """What each coefficient is."""

    names: list[str]
    #: Its column of the design, or −1 for a cut point.
    columns: Array
    #: Its class, where each class has its own coefficients.
    outcomes: list[Any] | None = None

    @classmethod
    def by_class(cls, spec: Spec, classes: Sequence[Any]) -> "CoefficientIndex":
        """Each of the classes has a coefficient for every column."""
        outcomes = [outcome for outcome in classes for _ in range(spec.width)]
        return cls(spec.names * len(classes), np.tile(np.arange(spec.width), len(classes)), outcomes)

    @cached_property
    def index(self) -> pd.Index:
        if self.outcomes is None:
            return pd.Index(self.names)
        classes = list(dict.fromkeys(self.outcomes))
        width = len(self.names) // len(classes)
        codes = np.divmod(np.arange(len(self.names)), width)
        return pd.MultiIndex([classes, self.names[:width]], codes, names=["outcome", "term"], verify_integrity=False)

    def keys(self, chosen: Any) -> dict[str, list[Any]]:
        """The key columns of a table of some coefficients."""
        keys = {"outcome": self.outcomes, "term": self.names}
        return {name: [values[j] for j in chosen] for name, values in keys.items() if values is not None}

    def labels(self, spec: Spec) -> list[str]:
        return [name if column < 0 else spec.labels[column] for name, column in zip(self.names, self.columns)]


@dataclass(frozen=True, eq=False)
class Model:
    #: "glm", "multinomial", "one_vs_rest", "ordinal" or "conditional_logit".
    kind: str
    title: str
    #: What is modelled, such as "Event: low = 1 in 59 of 189 rows".
    subject: str
    #: The name of an exponentiated coefficient, or None where it has no meaning.
    ratio: str | None
    spec: Spec
    sample: SampleCounts
    predictor: Predictor
    naming: CoefficientIndex
    #: As reported: NaN where aliased, ±inf or NaN where separated and not penalised.
    params: Array
    #: As computed with: always finite.
    values: Array
    #: The covariance of `values` is root' root.
    root: Array
    errors: Errors
    #: Rows of coefficients that change no fitted value: one for each aliased coefficient.
    aliases: Array
    #: Rows that span what the overlapping rows leave open, under separation.
    undetermined: Array
    #: A separating direction; empty without separation.
    direction: Array
    #: "ml" or "firth".
    method: str
    converged: bool
    separation: Separation
    rank: int
    dispersion: float
    history: tuple[Iteration, ...]
    #: What the reader must know, each a few sentences.
    cautions: tuple[str, ...]
    #: Why there are no standard errors, or "".
    no_inference: str
    training: Training | None
    #: Results that need the rows, kept once computed: fit statistics by name, and profile limits and tests.
    memo: dict[str, Any] = field(default_factory=dict)
    #: What is known of `faces` without the training rows.
    known_faces: Faces | None = None

    @property
    def family(self) -> Family | None:
        return self.predictor.family if isinstance(self.predictor, GlmPredictor) else None

    @property
    def is_limit(self) -> bool:
        """Whether some estimates are infinite."""
        return bool(self.separation) and self.method == "ml"

    @property
    def observations(self) -> list[float]:
        """How many single trials there are, and how many are separated."""
        return self.memo.get("observations", [self.sample.used, self.separation.count])

    @cached_property
    def bse(self) -> Array:
        return np.where(np.isfinite(self.params), np.sqrt(np.einsum("ij,ij->j", self.root, self.root)), np.nan)

    @cached_property
    def faces(self) -> Faces:
        """What bounds the separating directions of a model whose estimates are infinite."""
        if self.known_faces is not None:
            return self.known_faces
        cone, marked = (self.undetermined, self.direction), self.separation.marked
        if self.training is None or marked is None or len(self.undetermined) == 1:
            saved = np.array(self.memo.get("faces", []), dtype=float).reshape(-1, len(self.params))
            return Faces(np.vstack([evident_faces(self.params, *cone), saved]), *cone)
        return Faces(separated_faces(marked, self.training.likelihood, self.values, *cone), *cone)

    def rows_for(self, task: str) -> Training:
        """The training rows, or an error that says what needed them."""
        if self.training is None:
            raise DataError(
                f"{task} needs the training rows, which this model does not hold (a saved model never does). "
                "Pass data where the call takes them, or refit."
            )
        return self.training

    def without_rows(self) -> "Model":
        """The model alone, light enough to send to a worker."""
        faces = self.faces if self.is_limit else None
        return replace(self, training=None, separation=replace(self.separation, marked=None), known_faces=faces)

    def require_inference(self, task: str) -> None:
        if self.no_inference:
            raise ValueError(f"{task} is not available: {self.no_inference}")

    def require_finite(self, task: str) -> None:
        if self.is_limit:
            raise ValueError(
                f"{task} is not available, as some estimates are infinite. {self.separation} "
                "Refit with firth=True where the model has it, or merge or remove those terms."
            )

    def remembered(self, key: str, compute: Callable[[], Any]) -> Any:
        if key not in self.memo:
            self.memo[key] = compute()
        return self.memo[key]


def touches(rows: Array, directions: Array) -> Array:
    """For each row, whether any of the directions changes its product with the coefficients."""
    return (np.abs(rows @ directions.T) > 1e-8 * (np.abs(rows) @ np.abs(directions).T)).any(axis=-1)


def as_mapping(value: Any, option: str, example: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"{option}= takes a dict, as in {option}={example}, but got {value!r}.")
    return value

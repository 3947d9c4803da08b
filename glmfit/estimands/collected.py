"""Collected: averages with their keys and Jacobians, on their way to becoming Estimates."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.jacobian import Jacobian
from glmfit.covariance.survey import with_sampled_covariates
from glmfit.deferred import Deferred
from glmfit.errors import DataError, DataWarning, warn
from glmfit.estimands.averages import Sums
from glmfit.estimands.estimates import Estimates, key_table
from glmfit.formula.screening import SampleCounts
from glmfit.inference.coefficients import touches
from glmfit.inference.model import Model

if TYPE_CHECKING:
    from glmfit.estimands import absorbed
else:
    absorbed = Deferred("glmfit.estimands.absorbed")


@dataclass
class Collected:
    """Averages with their keys and Jacobians, one for each outcome of each result."""

    model: Model
    new_rows: SampleCounts | None = None
    keys: list[dict[str, Any]] = field(default_factory=list)
    values: list[Array] = field(default_factory=list)
    jacobians: list[Array] = field(default_factory=list)
    #: For each value, whether it only holds the place of a variable that has no estimate.
    blank: list[bool] = field(default_factory=list)

    def add(self, keys: Sequence[dict[str, Any]], sums: Sums, weight: float, strata: Mapping[str, Any]) -> None:
        outcomes = [{"outcome": outcome} for outcome in self.model.predictor.outcomes or ()] or [{}]
        for key in keys:
            for own in (key | outcome for outcome in outcomes):
                # A variable may itself be called "term" or "outcome".
                self.keys.append(own | {f"{name}_" if name in own else name: v for name, v in strata.items()})
        self.blank += [False] * sums[0].size
        self.values.append(sums[0].ravel() / weight)
        self.jacobians.append(sums[1].reshape(sums[0].size, -1) / weight)

    def add_blank(self, key: dict[str, Any], strata: Mapping[str, Any]) -> None:
        count = len(self.model.predictor.outcomes or [0])
        effects, survey = self.model.spec.absorbed, self.model.spec.survey
        width = len(self.model.coefficients) + (0 if effects is None else len(effects.known_levels().effects))
        width += 0 if survey is None else survey.width
        self.add([key], (np.full(count, np.nan), np.zeros((count, width))), 1, strata)
        self.blank[-count:] = [True] * count

    def estimates(self, level: float) -> Estimates:
        """What the fit does not determine is NaN."""
        model, values, jacobian = self.model, np.concatenate(self.values), np.vstack(self.jacobians)
        if model.is_limit and (np.isnan(values) & ~np.array(self.blank)).any():
            warn(
                "Some averages are NaN, as they have no limit: they depend on how the infinite estimates grow. "
                "Use Firth's method where the model has it, merge levels, or choose other rows with by= or at=.",
                DataWarning,
            )
        coefficients, aliased = model.coefficients, model.is_aliased
        covariance, survey = model.covariance, model.spec.survey
        if survey is not None:
            jacobian, in_units = np.hsplit(jacobian, [len(coefficients)])
        if model.spec.absorbed is not None:
            jacobian, covariance = absorbed.joint_errors(model, *np.hsplit(jacobian, [len(coefficients)]))
            values[np.isnan(jacobian).any(axis=1)] = np.nan
        elif aliased.any():
            crossed = [j for term in model.spec.terms if len(term.factors) > 1 for j in term.columns]
            empty_cells = coefficients.aliases[np.isin(coefficients.index.columns[aliased], crossed)]
            if (unknown := touches(jacobian, empty_cells)).any():
                warn(
                    "Some averages are NaN, as they need a combination of levels that has no rows. "
                    "Merge levels, drop the interaction, or choose other rows with by= or at=.",
                    DataWarning,
                )
            unknown |= jacobian[:, aliased].any(axis=1) & (np.abs(values) == 0)
            values[unknown], jacobian[unknown] = np.nan, np.nan
        if survey is not None:
            jacobian, covariance = with_sampled_covariates(covariance, survey, jacobian, in_units)
        errors = covariance.errors(jacobian)
        # An error of 0 means that all the rows are at a limit, where the delta method says nothing.
        errors[~np.isfinite(values) | ((errors == 0) & model.is_limit)] = np.nan
        keys = key_table(self.keys)
        return Estimates(
            keys, values, errors, Jacobian.of(jacobian), covariance, level, model=model, new_rows=self.new_rows
        )


@dataclass
class Inestimable:
    """The variables that have no effect of the kind asked for. One of them does not spoil a table of all."""

    #: Whether the variables were asked for by name, in which case the error is raised.
    is_named: bool
    errors: dict[str, DataError] = field(default_factory=dict)

    @contextmanager
    def tolerated(self, name: str) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            if self.is_named:
                raise
            self.errors.setdefault(name, error)

    def causes(self, collected: Collected) -> dict[str, DataError]:
        """Raises the first if there is nothing else to show."""
        if all(collected.blank) and self.errors:
            raise next(iter(self.errors.values()))
        return self.errors


def without_repeats(compared: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """A term such as (end - start).dt.days belongs to two variables, and is kept for the first."""
    kept: dict[str, list[Any]] = {}
    seen: set[str] = set()
    for name, found in compared.items():
        own = [one for one in found if one.term not in seen]
        seen.update(one.term for one in own)
        if own or not found:
            kept[name] = own
    return kept

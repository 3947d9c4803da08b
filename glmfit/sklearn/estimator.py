"""What both estimators share: from X and y to a glmfit model, and from new rows to its predictions."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Container, Mapping
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from glmfit.api.classes import multinomial
from glmfit.api.elastic_net import elastic_net
from glmfit.api.fit import Fit
from glmfit.api.glm import glm
from glmfit.api.penalised import PenalisedFit
from glmfit.arrays import Array
from glmfit.design.threads import numerical
from glmfit.errors import (
    ConvergenceWarning,
    DataError,
    DataWarning,
    FormulaError,
    counted,
    listing,
    warn,
)
from glmfit.families import Family, NegativeBinomial, resolve_family
from glmfit.formula.frames import as_frame
from glmfit.formula.parse import parse
from glmfit.formula.quoting import bare_name, hide_names, quote, without_strings
from glmfit.formula.sparse import WithMatrix, dense_batches, matrix_names
from glmfit.models.elastic_net.fitting import keeps_approach
from glmfit.models.glm.negative_binomial import best_theta
from glmfit.models.glm.problem import fractional_counts
from glmfit.sklearn.advice import suggesting_alpha
from glmfit.sklearn.weights import read_weights

# θ is nearly orthogonal to the coefficients, so a few rounds settle it far within its standard error.
_THETA_ROUNDS, _THETA_TOLERANCE = 50, 1e-6


class Estimator(BaseEstimator):
    formula: str | None
    link: Any
    alpha: float | None
    l1_ratio: float
    standardise: bool
    options: Mapping[str, Any] | None
    result_: Fit | PenalisedFit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.formula is None
        return tags

    def _read(self, x: Any, reset: bool) -> Any:
        """X as a frame's named columns, an array or a sparse matrix. Only a formula can take labels."""
        if self.formula is not None and hasattr(x, "columns"):
            validate_data(self, x, reset=reset, skip_check_array=True)
            return as_frame(x).columns()
        if self.formula is not None and sparse.issparse(x):
            raise TypeError(
                "A formula cannot take a sparse matrix. Leave out formula=, so that every column enters as a number, "
                "or pass a data frame with each factor as one column."
            )
        try:
            return validate_data(
                self,
                x,
                reset=reset,
                accept_sparse=("csr", "csc", "coo"),
                dtype=float,
                ensure_min_samples=2 if reset else 1,
            )
        except ValueError as error:
            if "string to float" not in str(error):
                raise
            raise DataError(
                f"X holds text ({error}). To use it as a factor, pass a data frame and give formula=, as in "
                "formula='.' for every column."
            ) from error

    def _names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return matrix_names(self.n_features_in_)

    def _columns(self, x: Any) -> Mapping[str, Any]:
        return x if isinstance(x, Mapping) else dict(zip(self._names(), x.T))

    def _target(self, y: Any, dtype: Any) -> Array:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return column_or_1d(check_array(y, dtype=dtype, ensure_2d=False, input_name="y"), warn=True)

    def _model_input(self, x: Any, y: Any) -> tuple[str, Mapping[str, Any]]:
        """The formula with its outcome, and the data."""
        if sparse.issparse(x):
            check_consistent_length(x, y)
            names = self._names()
            for option, value in (self.options or {}).items():
                if option != "unpenalised" and isinstance(value, str) and value in names:
                    raise ValueError(
                        f"With a sparse X, {option!r} takes each row's value, and not the column {value!r}."
                    )
            name = _outcome_name(names)
            return f"{name} ~ 1", WithMatrix({name: y}, x, names)
        columns = self._columns(x)
        formula, name = self._full_formula(columns)
        parse(formula)  # It refuses a bar, which glm() would take.
        return formula, ChainMap({name: y}, columns)  # type: ignore[arg-type]

    def _full_formula(self, columns: Mapping[str, Any]) -> tuple[str, str]:
        """The formula with its outcome, and the outcome's name."""
        if self.formula is not None and "~" in without_strings(hide_names(self.formula)[0]).strip()[1:]:
            outcome = parse(self.formula).outcome
            if len(outcome) > 1 or (name := bare_name(outcome[0])) is None:
                raise FormulaError(
                    f"The outcome is the y that is passed to fit, so the left of {self.formula!r} can only name it. "
                    "Transform y itself, or use TransformedTargetRegressor."
                )
            return self.formula, name
        name = _outcome_name(columns)
        return f"{quote(name)} ~ {(self.formula or '.').strip().removeprefix('~').strip()}", name

    def _fit(self, x: Any, y: Any, sample_weight: Any, family: Any, **options: Any) -> Self:
        formula, data = self._model_input(x, y)
        if fixed := sorted({"event", "reference"} & set(self.options or ())):
            raise ValueError(f"options cannot set {fixed[0]!r}, as scikit-learn fixes the classes' order. Recode y.")
        options |= {"missing": "raise", **(self.options or {})}
        if sample_weight is not None:
            if options.get("var_weights") is not None:
                raise ValueError("sample_weight and class_weight are the model's var_weights, which options sets too.")
            options["var_weights"] = read_weights(sample_weight)
        result = copy_context().run(self._result, formula, data, family, options)
        # A fit to a sparse matrix cannot be asked for again by its formula, so it does not remember its call.
        self.result_ = type(result)(result._model) if sparse.issparse(x) else result
        model = result._model
        # In a fold, a rare indicator may be 0 throughout. The fit has warned of it, and its effect is taken as 0.
        unaliased = replace(model.coefficients, aliases=model.coefficients.aliases[:0])
        self._scorer = type(result)(replace(model.without_rows(), coefficients=unaliased))
        linear = model.predictor.linear(
            np.where(np.isinf(model.coefficients.params), model.coefficients.params, model.coefficients.values)
        )
        has_intercept = int(model.spec.has_intercept)
        self.coef_, self.intercept_ = linear[:, has_intercept:], linear[:, :has_intercept].sum(axis=1)
        return self

    def _result(self, formula: str, data: Any, family: Any, options: dict[str, Any]) -> Any:
        """Runs in a context of its own, which keeps these settings from any other fit."""
        fractional_counts.set(True)
        keeps_approach.set(self.formula is not None)
        if self.alpha != 0:
            return self._penalised(formula, data, family, options)
        # With alpha=0 every term is unpenalised. Ignoring the option lets a search over alpha include 0.
        options.pop("unpenalised", None)
        if family == "multinomial":
            return suggesting_alpha(partial(multinomial, formula, data, **options))
        return suggesting_alpha(partial(glm, formula, data, family, self.link, **options))

    def _penalised(self, formula: str, data: Any, family: Any, options: dict[str, Any]) -> Any:
        fit = partial(
            elastic_net, formula, data, l1_ratio=self.l1_ratio, alpha=self.alpha, standardise=self.standardise
        )
        family = family if family == "multinomial" else resolve_family(family, self.link)
        if not isinstance(family, NegativeBinomial):
            return fit(family, **options)
        theta = options.pop("theta", None if family.estimates_theta else family.theta)
        if theta is not None:
            return fit(NegativeBinomial(theta, family.link), **options)
        # The coefficients and θ are fitted in turn, as they are without a penalty.
        theta = 1.0
        for _ in range(_THETA_ROUNDS):
            result = fit(NegativeBinomial(theta, family.link), **options)
            rows, values = result._model.rows_for("θ"), result._model.coefficients.values
            better = best_theta(rows, family.with_theta(theta), values)
            if better is None or abs(better / theta - 1) < _THETA_TOLERANCE:
                return result
            theta = better
        warn("The negative binomial's θ did not settle. Give it, as in options={'theta': 2}.", ConvergenceWarning)
        return result

    def _predicted(self, x: Any, scale: str = "response") -> Array:
        check_is_fitted(self)
        family = self._scorer._model.family
        is_unbounded = scale == "response" and family is not None and family.link.limits != family.mean_range
        means = self._scores(self._read(x, reset=False), "link" if is_unbounded else scale)
        if len(rows := np.flatnonzero(np.isnan(means).reshape(len(means), -1).any(axis=1))):
            raise DataError(
                f"There is no prediction for {counted(len(rows), 'row')} of X, at {listing(rows)}: a value is missing "
                "(NaN), or the fit does not determine one. Impute missing values first, as with SimpleImputer."
            )
        return _possible_means(family, means) if is_unbounded else means

    @numerical
    def _scores(self, x: Any, scale: Any) -> Array:
        model = self._scorer._model
        if self.formula is None and model.spec.width == 1 + x.shape[1] and not (model.is_limit or model.spec.offsets):
            # The design is X itself.
            linear = model.predictor.linear(model.coefficients.values)
            eta = (x @ linear[:, 1:].T + linear[:, 0]).T
            scores = (eta if scale == "link" else model.predictor.mean(eta)).T
            return scores[:, 0] if model.predictor.outcomes is None else scores
        batches = [x] if isinstance(x, Mapping) else dense_batches(x, self._names())
        return np.concatenate([self._scorer.predict(batch, scale).to_numpy() for batch in batches])


def _outcome_name(taken: Container[str]) -> str:
    name = "y"
    while name in taken:
        name += "_"
    return name


@numerical
def _possible_means(family: Family, eta: Array) -> Array:
    """scikit-learn needs a prediction for every row, so one beyond the family's range is put at its edge."""
    means, (lowest, highest) = family.link.inverse(eta), family.mean_range
    if (outside := ~((means >= lowest) & (means <= highest))).any():
        edges = np.array(family.mean_range)
        means[outside] = edges[np.abs(eta[outside, None] - family.link.apply(edges)).argmin(axis=1)]
        warn(
            f"The {family.link.name} link gives {counted(int(outside.sum()), 'row')} of X a mean that the "
            f"{family.name} family cannot have, so the edge of its range is predicted. Consider another link.",
            DataWarning,
        )
    return means

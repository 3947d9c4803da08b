"""scikit-learn estimators over glmfit's models: `from glmfit.sklearn import GLMClassifier, GLMRegressor`."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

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
    optional,
    plain,
    warn,
)
from glmfit.families import Binomial, Family, Link, NegativeBinomial, resolve_family
from glmfit.formula.columns import match_levels
from glmfit.formula.frames import as_frame
from glmfit.formula.parse import parse
from glmfit.formula.quoting import bare_name, hide_names, quote, without_strings
from glmfit.models.glm.negative_binomial import best_theta
from glmfit.models.glm.problem import fractional_counts
from glmfit.typing import Data, FamilyName, LinkName

if not TYPE_CHECKING:
    optional("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

# θ is nearly orthogonal to the coefficients, so a few rounds settle it far within its standard error.
_THETA_ROUNDS, _THETA_TOLERANCE = 50, 1e-6


class _Estimator(BaseEstimator):
    formula: str | None
    link: Any
    alpha: float | None
    l1_ratio: float
    options: Mapping[str, Any] | None
    result_: Fit | PenalisedFit

    def _columns(self, x: Any, reset: bool) -> Mapping[str, Any]:
        """X as named columns. Only a formula can take labels, so without one it must all be numbers."""
        if self.formula is not None and hasattr(x, "columns"):
            validate_data(self, x, reset=reset, skip_check_array=True)
            return as_frame(x).columns()
        try:
            x = validate_data(self, x, reset=reset, dtype=float, ensure_min_samples=2 if reset else 1)
        except ValueError as error:
            if "string to float" not in str(error):
                raise
            raise DataError(
                f"X holds text ({error}). To use it as a factor, pass a data frame and give formula=, as in "
                "formula='.' for every column."
            ) from error
        return dict(zip(getattr(self, "feature_names_in_", [f"x{j}" for j in range(x.shape[1])]), x.T))

    def _target(self, y: Any, dtype: Any) -> Array:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        return column_or_1d(check_array(y, dtype=dtype, ensure_2d=False, input_name="y"), warn=True)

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
        name = "y"
        while name in columns:
            name += "_"
        return f"{quote(name)} ~ {(self.formula or '.').strip().removeprefix('~').strip()}", name

    def _fit(self, columns: Mapping[str, Any], y: Any, sample_weight: Any, family: Any, **options: Any) -> Self:
        formula, name = self._full_formula(columns)
        if fixed := sorted({"event", "reference"} & set(self.options or ())):
            raise ValueError(f"options cannot set {fixed[0]!r}, as scikit-learn fixes the classes' order. Recode y.")
        options |= {"missing": "raise", **(self.options or {})}
        if sample_weight is not None:
            if options.get("var_weights") is not None:
                raise ValueError("sample_weight is the model's var_weights, which options sets too. Leave out one.")
            options["var_weights"] = _weights(sample_weight)
        data = ChainMap({name: y}, columns)  # type: ignore[arg-type]
        result: Any
        token = fractional_counts.set(True)
        try:
            if self.alpha != 0:
                result = self._penalised(formula, data, family, options)
            elif family == "multinomial":
                result = multinomial(formula, data, **options)
            else:
                result = glm(formula, data, family, self.link, **options)
        finally:
            fractional_counts.reset(token)
        self.result_ = result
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

    def _penalised(self, formula: str, data: Any, family: Any, options: dict[str, Any]) -> Any:
        fit = partial(elastic_net, formula, data, l1_ratio=self.l1_ratio, alpha=self.alpha)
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
        means = self._scorer.predict(self._columns(x, reset=False), "link" if is_unbounded else scale).to_numpy(
            copy=True
        )
        if len(rows := np.flatnonzero(np.isnan(means).reshape(len(means), -1).any(axis=1))):
            raise DataError(
                f"There is no prediction for {counted(len(rows), 'row')} of X, at {listing(rows)}: a value is missing "
                "(NaN), or the fit does not determine one. Impute missing values first, as with SimpleImputer."
            )
        return _possible_means(family, means) if is_unbounded else means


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


def _weights(sample_weight: Any) -> Array:
    weights = check_array(sample_weight, dtype=float, ensure_2d=False, input_name="sample_weight")
    if not weights.any():
        raise DataError("Every sample weight is zero, so there is nothing to fit.")
    return np.asarray(weights)


class GLMClassifier(ClassifierMixin, _Estimator):
    """Logistic regression for two classes, and multinomial regression for more.

    Args:
        formula: The terms, such as `"age + race * smoke"`, in the columns of X (`x0`, `x1`, ... for an array).
            By default every column enters as a number.
        link: For two classes, any binomial link of `glmfit.glm`, such as `"probit"`; by default the logit.
        alpha: The penalty of `glmfit.elastic_net`. 0 (the default) is none, and `None` cross-validates it.
        l1_ratio: The lasso's share of the penalty, from 0 to 1 (the default).
        options: Further keywords of the model, such as `{"firth": True}`.

    Attributes:
        result_: The glmfit result, with its summary and tables.
        classes_: The classes. With two, the second is the event; with more, the first is the reference.
        coef_: The coefficients without the intercept: one row for two classes, else one for each class.
        intercept_: The intercept of each row.

    Example:
        >>> from glmfit.sklearn import GLMClassifier
        >>> data = glmfit.datasets.load("pima")
        >>> model = GLMClassifier("glu + bmi").fit(data, data["diabetes"])
        >>> model.result_.nobs
        200
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        link: LinkName | Link | None = None,
        alpha: float | None = 0.0,
        l1_ratio: float = 1.0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula, self.link, self.alpha, self.l1_ratio, self.options = formula, link, alpha, l1_ratio, options

    def fit(self, X: Data | ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. Rows are matched by position.

        Args:
            X: A data frame, or an array of numbers.
            y: The class of each row.
            sample_weight: The model's `var_weights`; by default 1.

        Returns:
            The estimator itself.

        Example:
            >>> data = glmfit.datasets.load("pima")
            >>> model = GLMClassifier("glu + bmi").fit(data, data["diabetes"])
            >>> model.classes_.tolist()
            ['No', 'Yes']
        """
        columns, y = self._columns(X, reset=True), self._target(y, None)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = None if sample_weight is None else _weights(sample_weight)
        present = np.unique(codes[weights > 0] if weights is not None and weights.shape == codes.shape else codes)
        if len(present) < 2:
            raise DataError(f"y has only one class, {listing(self.classes_[present])}. A classifier needs two or more.")
        labels = pd.Categorical.from_codes(codes, self.classes_)
        if len(self.classes_) == 2:
            return self._fit(columns, labels, sample_weight, "binomial", event=plain(self.classes_[1]))
        if self.link is not None:
            raise ValueError(f"Only binary classification is supported. link={self.link!r} is only for two classes.")
        self._fit(columns, labels, sample_weight, "multinomial")
        linear = np.zeros((len(self.classes_), self.coef_.shape[1] + 1))
        linear[self._positions(self._scorer._model.predictor.linear_names)] = np.c_[self.intercept_, self.coef_]
        self.intercept_, self.coef_ = linear[:, 0], linear[:, 1:]
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.link is None
        return tags

    def _positions(self, classes: Any) -> list[int]:
        return match_levels(classes, self.classes_.tolist())

    def decision_function(self, X: Data | ArrayLike) -> Array:
        """Scores on the scale of the link.

        Args:
            X: The rows, with the columns that `fit` had.

        Returns:
            With two classes, the linear predictor, which is above 0 for the second. With more, log-probabilities.

        Example:
            >>> data = glmfit.datasets.load("pima")
            >>> model = GLMClassifier("glu + bmi").fit(data, data["diabetes"])
            >>> model.decision_function(data[:2]).round(2)
            array([-2.43,  1.01])
        """
        eta = self._predicted(X, "link")
        model = self._scorer._model
        if eta.ndim == 1:
            return eta - model.family.link.apply(np.array(0.5))
        scores = np.full((len(eta), len(self.classes_)), -np.inf)
        scores[:, self._positions(model.predictor.outcomes)] = 0
        scores[:, self._positions(model.predictor.linear_names)] = eta
        return special.log_softmax(scores, axis=1)

    def predict_proba(self, X: Data | ArrayLike) -> Array:
        """The probability of each class.

        Args:
            X: The rows, with the columns that `fit` had.

        Returns:
            An array with a column for each of `classes_`.

        Example:
            >>> data = glmfit.datasets.load("pima")
            >>> model = GLMClassifier("glu + bmi").fit(data, data["diabetes"])
            >>> model.predict_proba(data[:1]).round(2)
            array([[0.92, 0.08]])
        """
        means = self._predicted(X)
        if means.ndim == 1:
            return np.column_stack([1 - means, means])
        # A class whose rows all have weight 0 is not in the model.
        chances = np.zeros((len(means), len(self.classes_)))
        chances[:, self._positions(self._scorer._model.predictor.outcomes)] = means
        return chances

    def predict(self, X: Data | ArrayLike) -> Array:
        """The most probable class.

        Args:
            X: The rows, with the columns that `fit` had.

        Returns:
            One of `classes_` for each row.

        Example:
            >>> data = glmfit.datasets.load("pima")
            >>> model = GLMClassifier("glu + bmi").fit(data, data["diabetes"])
            >>> model.predict(data[:2]).tolist()
            ['No', 'Yes']
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class GLMRegressor(RegressorMixin, _Estimator):
    """A generalised linear model of the mean.

    Args:
        formula: The terms, in the columns of X (`x0`, `x1`, ... for an array). They may include `offset(...)`.
            By default every column enters as a number.
        family: Any family of `glmfit.glm`; by default `"gaussian"`.
        link: Any link of `glmfit.glm` that the family allows; by default the family's own.
        alpha: The penalty of `glmfit.elastic_net`. 0 (the default) is none, and `None` cross-validates it.
        l1_ratio: The lasso's share of the penalty, from 0 to 1 (the default).
        options: Further keywords of the model, such as `{"vcov": "HC3"}`.

    Attributes:
        result_: The glmfit result, with its summary and tables.
        coef_: The coefficients without the intercept.
        intercept_: The intercept.

    Example:
        >>> from glmfit.sklearn import GLMRegressor
        >>> data = glmfit.datasets.load("quine")
        >>> model = GLMRegressor("Eth + Sex", family="quasipoisson").fit(data, data["Days"])
        >>> model.result_.nobs
        146
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: FamilyName | Family = "gaussian",
        link: LinkName | Link | None = None,
        alpha: float | None = 0.0,
        l1_ratio: float = 1.0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula, self.family, self.link = formula, family, link
        self.alpha, self.l1_ratio, self.options = alpha, l1_ratio, options

    def fit(self, X: Data | ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. Rows are matched by position.

        Args:
            X: A data frame, or an array of numbers.
            y: The outcome of each row.
            sample_weight: The model's `var_weights`; by default 1.

        Returns:
            The estimator itself.

        Example:
            >>> data = glmfit.datasets.load("quine")
            >>> model = GLMRegressor("Eth + Sex", family="quasipoisson").fit(data, data["Days"])
            >>> model.coef_.round(2)
            array([-0.56,  0.17])
        """
        if self.family == "multinomial":
            raise ValueError("family='multinomial' models classes. Use GLMClassifier.")
        columns, y = self._columns(X, reset=True), self._target(y, float)
        is_proportion = isinstance(resolve_family(self.family), Binomial) and ((y > 0) & (y < 1)).any()
        if is_proportion and sample_weight is None and "var_weights" not in (self.options or {}):
            # The binomial family takes proportions only with weights.
            sample_weight = np.ones(len(y))
        self._fit(columns, y, sample_weight, self.family)
        self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian" or self.link not in (None, "identity")
        return tags

    def predict(self, X: Data | ArrayLike) -> Array:
        """The predicted mean.

        Args:
            X: The rows, with the columns that `fit` had.

        Returns:
            One number for each row.

        Example:
            >>> data = glmfit.datasets.load("quine")
            >>> model = GLMRegressor("Eth + Sex", family="quasipoisson").fit(data, data["Days"])
            >>> model.predict(data[:1]).round(1)
            array([23.2])
        """
        return self._predicted(X)

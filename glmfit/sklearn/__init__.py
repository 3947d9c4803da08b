"""scikit-learn estimators over glmfit's models: `from glmfit.sklearn import GLMClassifier, GLMRegressor`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from glmfit.arrays import Array, weighted
from glmfit.errors import DataError, listing, optional, plain
from glmfit.families import Binomial, Family, Link, resolve_family
from glmfit.formula.columns import as_labels, match_levels, read_column
from glmfit.inference.class_weights import ClassWeights
from glmfit.typing import Data, FamilyName, LinkName

if not TYPE_CHECKING:
    optional("sklearn", "sklearn")

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from glmfit.sklearn.estimator import Estimator
from glmfit.sklearn.weights import class_factors, read_weights

__all__ = ["GLMClassifier", "GLMRegressor"]


class GLMClassifier(ClassifierMixin, Estimator):
    """Logistic regression for two classes, and multinomial regression for more.

    Args:
        formula: The terms, such as `"age + race * smoke"`, in the columns of X (`x0`, `x1`, ... for an array).
            By default every column enters as a number.
        link: For two classes, any binomial link of `glmfit.glm`, such as `"probit"`; by default the logit.
        alpha: The penalty of `glmfit.elastic_net`. 0 (the default) is none, and `None` cross-validates it.
        l1_ratio: The lasso's share of the penalty, from 0 to 1 (the default).
        standardise: Whether the penalty is on the standardised columns (the default), or on them as they are.
        class_weight: A dict from a class to the factor on its rows' weights, or `"balanced"` to give every class the
            same total. By default none. Predicted probabilities are then those of the reweighted classes.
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
        standardise: bool = True,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula, self.link, self.class_weight, self.options = formula, link, class_weight, options
        self.alpha, self.l1_ratio, self.standardise = alpha, l1_ratio, standardise

    def fit(self, X: Data | ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. Rows are matched by position.

        Args:
            X: A data frame, an array of numbers, or a sparse matrix.
            y: The class of each row.
            sample_weight: The model's `var_weights`; by default 1.

        Returns:
            The estimator itself.

        Example:
            >>> from glmfit.sklearn import GLMClassifier
            >>> data = glmfit.datasets.load("pima")
            >>> model = GLMClassifier("glu + bmi").fit(data, data["diabetes"])
            >>> model.classes_.tolist()
            ['No', 'Yes']
        """
        x, y = self._read(X, reset=True), self._target(y, None)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = None if sample_weight is None else read_weights(sample_weight)
        if self.class_weight is None:
            return self._fit_classes(x, codes, weights)
        factors = class_factors(self.class_weight, self.classes_.tolist(), codes, weights)
        model = self._fit_classes(x, codes, weighted(factors[codes], weights)).result_._model
        own = ClassWeights(tuple(factors[self._positions(model.spec.outcome.classes)].tolist()), weights is None)
        # It forgets its call, which would take the class weights for the rows' own.
        self.result_ = type(self.result_)(replace(model, estimation=replace(model.estimation, class_weights=own)))
        return self

    def _fit_classes(self, x: Any, codes: Array, weights: Array | None) -> Self:
        present = np.unique(codes[weights != 0] if weights is not None and weights.shape == codes.shape else codes)
        if len(present) < 2:
            raise DataError(f"y has only one class, {listing(self.classes_[present])}. A classifier needs two or more.")
        labels = pd.Categorical.from_codes(codes, self.classes_)
        if len(as_labels(read_column("y", labels)).levels) < len(self.classes_):
            raise DataError(
                f"y has classes that are blank, or differ only in their spaces or encoding: {listing(self.classes_)}. "
                "Give each class one label."
            )
        if len(self.classes_) == 2:
            return self._fit(x, labels, weights, "binomial", event=plain(self.classes_[1]))
        if self.link is not None:
            raise ValueError(f"Only binary classification is supported. link={self.link!r} is only for two classes.")
        self._fit(x, labels, weights, "multinomial")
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
            >>> from glmfit.sklearn import GLMClassifier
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
            >>> from glmfit.sklearn import GLMClassifier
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
            >>> from glmfit.sklearn import GLMClassifier
            >>> data = glmfit.datasets.load("pima")
            >>> model = GLMClassifier("glu + bmi").fit(data, data["diabetes"])
            >>> model.predict(data[:2]).tolist()
            ['No', 'Yes']
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class GLMRegressor(RegressorMixin, Estimator):
    """A generalised linear model of the mean.

    Args:
        formula: The terms, in the columns of X (`x0`, `x1`, ... for an array). They may include `offset(...)`.
            By default every column enters as a number.
        family: Any family of `glmfit.glm`; by default `"gaussian"`.
        link: Any link of `glmfit.glm` that the family allows; by default the family's own.
        alpha: The penalty of `glmfit.elastic_net`. 0 (the default) is none, and `None` cross-validates it.
        l1_ratio: The lasso's share of the penalty, from 0 to 1 (the default).
        standardise: Whether the penalty is on the standardised columns (the default), or on them as they are.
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
        standardise: bool = True,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula, self.family, self.link, self.options = formula, family, link, options
        self.alpha, self.l1_ratio, self.standardise = alpha, l1_ratio, standardise

    def fit(self, X: Data | ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. Rows are matched by position.

        Args:
            X: A data frame, an array of numbers, or a sparse matrix.
            y: The outcome of each row.
            sample_weight: The model's `var_weights`; by default 1.

        Returns:
            The estimator itself.

        Example:
            >>> from glmfit.sklearn import GLMRegressor
            >>> data = glmfit.datasets.load("quine")
            >>> model = GLMRegressor("Eth + Sex", family="quasipoisson").fit(data, data["Days"])
            >>> model.coef_.round(2)
            array([-0.56,  0.17])
        """
        if self.family == "multinomial":
            raise ValueError("family='multinomial' models classes. Use GLMClassifier.")
        x, y = self._read(X, reset=True), self._target(y, float)
        is_proportion = isinstance(resolve_family(self.family), Binomial) and ((y > 0) & (y < 1)).any()
        if is_proportion and sample_weight is None and "var_weights" not in (self.options or {}):
            # The binomial family takes proportions only with weights.
            sample_weight = np.ones(len(y))
        self._fit(x, y, sample_weight, self.family)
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
            >>> from glmfit.sklearn import GLMRegressor
            >>> data = glmfit.datasets.load("quine")
            >>> model = GLMRegressor("Eth + Sex", family="quasipoisson").fit(data, data["Days"])
            >>> model.predict(data[:1]).round(1)
            array([23.2])
        """
        return self._predicted(X)

"""The Model of an elastic net, at any place on its path."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance
from glmfit.fitting.elastic_net import FittedPath
from glmfit.formula.terms import Term
from glmfit.inference.coefficients import Coefficients
from glmfit.inference.model import Estimation, Model
from glmfit.inference.row_results import RowResults
from glmfit.inference.separation import Separation
from glmfit.inference.statistics import statistic
from glmfit.models.elastic_net import KIND
from glmfit.models.elastic_net.problem import NetProblem
from glmfit.models.elastic_net.result import PenaltyPath
from glmfit.models.index import CoefficientIndex
from glmfit.models.wording import Wording

NO_INFERENCE = (
    "a penalty shrinks and selects the coefficients, so standard errors, intervals and p-values would not mean what "
    "they say. For those, fit a model that was chosen beforehand with glmfit.logit, glm or multinomial."
)


def penalised_model(problem: NetProblem, fitted: FittedPath, cautions: list[str]) -> Model:
    """Its coefficients are all 0 until it is `placed`."""
    model_frame, index = problem.model_frame, problem.predictor.index(problem.model_frame.spec)
    size, penalty = len(index.names), {0.0: "Ridge", 1.0: "Lasso"}.get(fitted.path.l1_ratio, "Elastic-net")
    return Model(
        kind=KIND,
        wording=Wording(f"{penalty} {problem.title}", problem.subject, problem.ratio),
        spec=model_frame.spec,
        sample=model_frame.sample,
        predictor=problem.predictor,
        coefficients=Coefficients(index, np.zeros(size), np.zeros(size), np.zeros((0, size)), 0),
        covariance=Covariance.none(size),
        estimation=Estimation("penalised", converged=not fitted.failed, no_inference=NO_INFERENCE),
        separation=Separation.none(size),
        details=replace(fitted.path, cautions=cautions),
        rows=model_frame.chunks,
        results=RowResults(statistics={"null_deviance": fitted.null_deviance}),
    )


def net_of(model: Model) -> PenaltyPath:
    assert isinstance(model.details, PenaltyPath)
    return model.details


def placed(model: Model, choice: Any) -> Model:
    """The model at a rule's choice, or at one of the path's alphas."""
    net, params = net_of(model).at(choice), np.zeros(len(model.coefficients))
    params[net.used] = net.values[net.place]
    coefficients = replace(model.coefficients, params=params, values=params, rank=int(np.count_nonzero(params)))
    results = replace(model.results, statistics=model.results.statistics | {"deviance": net.deviances[net.place]})
    return replace(model, coefficients=coefficients, details=net, results=results)


def against_first_class(model: Model) -> Model:
    """Odds are always against some class, and these coefficients have none."""
    index, width = model.coefficients.index, model.spec.width
    if index.outcomes is None:
        return model
    by_class = model.coefficients.params.reshape(-1, width)
    params = (by_class[1:] - by_class[0]).ravel()
    index = CoefficientIndex(index.names[width:], index.columns[width:], index.outcomes[width:])
    coefficients = Coefficients(index, params, params, np.zeros((0, len(params))), model.coefficients.rank)
    covariance = replace(model.covariance, root=model.covariance.root[:, width:])
    return replace(model, coefficients=coefficients, covariance=covariance)


def penalised(model: Model) -> Array:
    """Which coefficients the penalty acts on."""
    columns = model.coefficients.index.columns
    return (columns >= model.spec.has_intercept) & ~np.isin(columns, net_of(model).unpenalised)


def unpenalised_terms(model: Model) -> list[Term]:
    """Apart from the intercept."""
    columns = set(net_of(model).unpenalised)
    return [term for term in model.spec.terms if term.start in columns] if columns else []


def path_frame(model: Model) -> pd.DataFrame:
    net = net_of(model)
    values = np.zeros((len(net.alphas), len(model.coefficients)))
    values[:, net.used] = net.values
    return pd.DataFrame(values, pd.Index(net.alphas, name="alpha"), model.coefficients.index.for_pandas.view())


def sizes(model: Model) -> Array:
    """How many penalised columns of the design are in the model, for any class, at each alpha."""
    net = net_of(model)
    columns, counts = model.coefficients.index.columns[net.used], penalised(model)[net.used]
    return np.array([len(np.unique(columns[counts & (values != 0)])) for values in net.values])


def curve_frame(model: Model, task: str) -> pd.DataFrame:
    net, validation, null = net_of(model), net_of(model).validation_for(task), statistic(model, "null_deviance")
    return pd.DataFrame(
        {
            "alpha": net.alphas,
            "nonzero": sizes(model),
            "explained": 1 - np.array(net.deviances) / null,
            "cv_deviance": validation.means,
            "std_error": validation.errors,
        }
    )


def selected_variables(model: Model) -> list[str]:
    columns = set(model.coefficients.index.columns[model.coefficients.params != 0].tolist())
    return model.spec.columns_of(term for term in model.spec.terms if columns.intersection(term.columns))


def effect_sizes(model: Model) -> tuple[Array, Array]:
    """The slopes that are ever in the model, and their paths for one standard deviation."""
    net = net_of(model)
    keep = model.coefficients.index.columns[net.used] >= model.spec.has_intercept
    return net.used[keep], (net.values * net.spreads)[:, keep]

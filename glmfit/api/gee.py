"""The way from a GLM's model frame to a Model by generalised estimating equations."""

from dataclasses import replace

import numpy as np

from glmfit.api.options import Options
from glmfit.api.pipeline import find_maximum
from glmfit.families import Family
from glmfit.fitting.gee import gee_maximum
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.qic import qic
from glmfit.formula.model_frame import ModelFrame
from glmfit.inference.estimation import estimate
from glmfit.inference.model import Model
from glmfit.models.gee.correlation import positions_shown
from glmfit.models.gee.equations import EstimatingEquations
from glmfit.models.gee.problem import cluster_sizes
from glmfit.models.gee.result import GeeResult
from glmfit.models.glm.problem import glm_problem
from glmfit.report.fit_cautions import explained_separation, with_fit_cautions


def fit_gee(model_frame: ModelFrame, family: Family, options: Options) -> Model:
    """The fit to independent rows comes first. It settles aliasing, separation and θ, and gives the start."""
    assert options.correlation is not None
    # This also refuses a Dask frame before it is fitted.
    sizes = cluster_sizes(model_frame)
    independent = find_maximum(glm_problem(model_frame, family, options.is_ppml(family)), options)
    maximum = gee_maximum(options.correlation, sizes, _verdict, independent)
    model, equations = estimate(maximum, options.vcov, options.bread), maximum.objective.likelihood
    if isinstance(equations, EstimatingEquations):
        labels, matrix = equations.correlation.shown()
        if not model.is_firth:
            model = replace(model, estimation=replace(model.estimation, method="gee"))
    else:
        labels = positions_shown(sizes.max())
        matrix = np.eye(len(labels))
    criterion = np.nan if model.is_limit or model.estimation.no_inference else qic(independent, maximum)
    return with_fit_cautions(replace(model, details=GeeResult(labels, matrix.tolist(), criterion)))


def _verdict(independent: Maximum) -> str:
    return str(explained_separation(estimate(independent, "CR0")))

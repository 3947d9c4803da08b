"""A saved Model, field by field. The names on the left are the format's, and stay when those on the right change."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.sandwich import Errors
from glmfit.formula.model_frame import SampleCounts
from glmfit.inference.model import CoefficientIndex, Model
from glmfit.inference.separation import Separation
from glmfit.saving.coherence import check_coherent, check_spec
from glmfit.saving.design import read_design, write_design
from glmfit.saving.response import read_response, write_response
from glmfit.saving.shape import check_model
from glmfit.solvers.newton import Iteration


def write_model(model: Model) -> dict[str, Any]:
    sample, naming, errors, separation = model.sample, model.naming, model.errors, model.separation
    return {
        "kind": model.kind,
        "title": model.title,
        "subject": model.subject,
        "ratio": model.ratio,
        "method": model.method,
        "converged": model.converged,
        "rank": model.rank,
        "dispersion": model.dispersion,
        "cautions": list(model.cautions),
        "no_inference": model.no_inference,
        "rows": {
            "given": sample.given,
            "used": sample.used,
            "dropped": sample.dropped,
            "missing": dict(sample.missing),
            "nobs": sample.nobs,
        },
        "design": write_design(model.spec, sample.used),
        "response": write_response(model.predictor),
        "coefficients": {
            "names": list(naming.names),
            "columns": naming.columns.tolist(),
            "outcomes": naming.outcomes,
            "estimates": model.params.tolist(),
            "values": model.values.tolist(),
            "aliases": model.aliases.tolist(),
        },
        "covariance": {
            "kind": errors.kind,
            "description": errors.description,
            "df": errors.df,
            "root": model.root.tolist(),
        },
        "separation": {
            "kind": separation.kind,
            "terms": list(separation.terms),
            "labels": list(separation.labels),
            "count": separation.count,
            "cause": separation.cause,
            "undetermined": model.undetermined.tolist(),
            "direction": model.direction.tolist(),
        },
        "history": [[s.value, s.decrement, s.step_size, s.evaluations, s.formed_curvature] for s in model.history],
        "computed": dict(model.memo),
    }


def read_model(fields: Mapping[str, Any], functions: Mapping[str, Any]) -> Model:
    check_model(fields)
    rows, named, errors, verdict = (fields[part] for part in ("rows", "coefficients", "covariance", "separation"))
    spec, size = read_design(fields["design"], functions), len(named["names"])
    check_spec(spec)
    predictor = read_response(fields["response"], spec.outcome.classes, functions)

    def vector(values: Any) -> Array:
        return np.array(values, dtype=float).reshape(size)

    def matrix(values: Any) -> Array:
        return np.array(values, dtype=float).reshape(len(values), size)

    if predictor.linear(vector(named["values"])).shape[-1] != spec.width:
        raise ValueError("the coefficients do not match the terms")
    model = Model(
        kind=fields["kind"],
        title=fields["title"],
        subject=fields["subject"],
        ratio=fields["ratio"],
        spec=spec,
        sample=SampleCounts(rows["given"], rows["used"], rows["dropped"], rows["missing"], rows["nobs"]),
        predictor=predictor,
        naming=CoefficientIndex(named["names"], vector(named["columns"]).astype(int), named["outcomes"]),
        params=vector(named["estimates"]),
        values=vector(named["values"]),
        root=matrix(errors["root"]),
        errors=Errors(errors["kind"], errors["description"], errors["df"]),
        aliases=matrix(named["aliases"]),
        undetermined=matrix(verdict["undetermined"]),
        direction=vector(verdict["direction"]) if verdict["direction"] else np.zeros(0),
        method=fields["method"],
        converged=fields["converged"],
        separation=Separation(
            verdict["kind"], tuple(verdict["terms"]), verdict["count"], verdict["cause"], tuple(verdict["labels"])
        ),
        rank=fields["rank"],
        dispersion=fields["dispersion"],
        history=tuple(Iteration(*step) for step in fields["history"]),
        cautions=tuple(fields["cautions"]),
        no_inference=fields["no_inference"],
        training=None,
        memo=dict(fields["computed"]),
    )
    check_coherent(model)
    return model

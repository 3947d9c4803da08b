"""A saved Model, field by field. The names on the left are the format's, and stay when those on the right change."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance
from glmfit.formula.screening import SampleCounts
from glmfit.inference.class_weights import ClassWeights
from glmfit.inference.coefficients import Coefficients
from glmfit.inference.model import Estimation, Model
from glmfit.inference.pooling import pooled_covariance
from glmfit.inference.row_results import RowResults
from glmfit.inference.separation import Separation
from glmfit.models.index import CoefficientIndex
from glmfit.models.kind import kind_named
from glmfit.models.wording import Wording
from glmfit.saving.coherence import check_coherent, check_spec
from glmfit.saving.degrees_of_freedom import read_degrees, write_degrees
from glmfit.saving.design import read_design, write_design
from glmfit.saving.response import read_response, write_response
from glmfit.saving.schema import MODEL
from glmfit.schema import check
from glmfit.solvers.newton import Iteration

# JSON's keys are text, so these results are saved as lists of [key, value].
_BY_NAME = ("statistics", "is_binary", "quartiles", "level_counts", "term_tests")
_BY_KEY = ("spreads", "profile_tests", "joint_tests", "profile_limits")


def write_model(model: Model) -> dict[str, Any]:
    wording, sample, estimation, separation = model.wording, model.sample, model.estimation, model.separation
    coefficients, index, covariance = model.coefficients, model.coefficients.index, model.covariance
    computed: dict[str, Any] = {name: dict(sorted(getattr(model.results, name).items())) for name in _BY_NAME}
    computed |= {name: _nested(list, sorted(getattr(model.results, name).items())) for name in _BY_KEY}
    pooled = {"imputations": list(map(write_model, model.imputations))} if model.imputations else {}
    own = estimation.class_weights
    reweighted = {} if own is None else {"class_weights": {"factors": list(own.factors), "alone": own.are_alone}}
    return {
        "kind": model.kind.name,
        "title": wording.title,
        "subject": wording.subject,
        "fitted_by": wording.fitted_by,
        "facts": list(wording.facts),
        "ratio": wording.ratio,
        "method": estimation.method,
        "converged": estimation.converged,
        "rank": coefficients.rank,
        "dispersion": covariance.dispersion,
        "cautions": list(wording.cautions),
        "no_inference": estimation.no_inference,
        "rows": {
            "given": sample.given,
            "used": sample.used,
            "dropped": sample.dropped,
            "missing": dict(sample.missing),
            "nobs": sample.nobs,
            "outside": sample.outside,
        },
        "observations": list(estimation.observations),
        "design": write_design(model.spec, sample.used),
        "response": write_response(model.predictor),
        "coefficients": {
            "names": list(index.names),
            "columns": index.columns.tolist(),
            "outcomes": index.outcomes,
            "estimates": coefficients.params.tolist(),
            "values": coefficients.values.tolist(),
            "aliases": coefficients.aliases.tolist(),
        },
        "intercept": {"recentred": estimation.is_recentred, "sampling_shift": estimation.sampling_shift},
        **({"shrinkage": estimation.shrinkage} if estimation.shrinkage != 1 else {}),
        "covariance": {
            "kind": covariance.kind,
            "description": covariance.description,
            "df": covariance.df,
            "root": covariance.root.tolist(),
            "satterthwaite": write_degrees(covariance.satterthwaite),
        },
        "separation": {
            "kind": separation.kind,
            "terms": list(separation.terms),
            "labels": list(separation.labels),
            "count": separation.count,
            "cause": separation.cause,
            "undetermined": separation.undetermined.tolist(),
            "direction": separation.direction.tolist(),
            "faces": None if separation.faces is None else separation.faces.tolist(),
        },
        "history": list(map(list, estimation.history)),
        "details": model.details and model.details.saved(),
        "computed": computed,
        **reweighted,
        **pooled,
    }


def read_model(fields: Mapping[str, Any], functions: Mapping[str, Any]) -> Model:
    check(fields, MODEL, "model")
    rows, named, errors, verdict = (fields[part] for part in ("rows", "coefficients", "covariance", "separation"))
    kind, spec, size = kind_named(fields["kind"]), read_design(fields["design"], functions), len(named["names"])
    check_spec(spec)

    def vector(values: Any) -> Array:
        return np.array(values, dtype=float).reshape(size)

    def matrix(values: Any) -> Array:
        return np.array(values, dtype=float).reshape(len(values), size)

    index = CoefficientIndex(named["names"], vector(named["columns"]).astype(int), named["outcomes"])
    computed = {name: fields["computed"][name] for name in _BY_NAME}
    computed |= {name: {_nested(tuple, key): value for key, value in fields["computed"][name]} for name in _BY_KEY}
    imputations = tuple(read_model(own, functions) for own in fields.get("imputations", ()))
    reweighted = fields.get("class_weights")
    model = Model(
        kind=kind,
        wording=Wording(
            fields["title"],
            fields["subject"],
            fields["ratio"],
            tuple(fields["cautions"]),
            fields["fitted_by"],
            tuple(fields["facts"]),
        ),
        spec=spec,
        sample=SampleCounts(
            rows["given"], rows["used"], rows["dropped"], rows["missing"], rows["nobs"], rows.get("outside", 0)
        ),
        predictor=read_response(fields["response"], kind, spec.outcome.classes, functions),
        coefficients=Coefficients(
            index, vector(named["estimates"]), vector(named["values"]), matrix(named["aliases"]), fields["rank"]
        ),
        covariance=Covariance(
            matrix(errors["root"]),
            errors["kind"],
            errors["description"],
            errors["df"],
            fields["dispersion"],
            satterthwaite=read_degrees(errors["satterthwaite"], size),
        ),
        estimation=Estimation(
            method=fields["method"],
            converged=fields["converged"],
            history=tuple(Iteration(*step) for step in fields["history"]),
            no_inference=fields["no_inference"],
            observations=tuple(fields["observations"]),
            is_recentred=fields["intercept"]["recentred"],
            sampling_shift=fields["intercept"]["sampling_shift"],
            shrinkage=fields.get("shrinkage", 1.0),
            class_weights=reweighted and ClassWeights(tuple(reweighted["factors"]), reweighted["alone"]),
        ),
        separation=Separation(
            kind=verdict["kind"],
            terms=tuple(verdict["terms"]),
            count=verdict["count"],
            cause=verdict["cause"],
            labels=tuple(verdict["labels"]),
            undetermined=matrix(verdict["undetermined"]),
            direction=vector(verdict["direction"]) if verdict["direction"] else np.zeros(0),
            faces=None if verdict["faces"] is None else matrix(verdict["faces"]),
        ),
        details=None if imputations else kind.read_details and kind.read_details(fields["details"], spec, size),
        results=RowResults(**computed),
        imputations=imputations,
    )
    check_coherent(model)
    return replace(model, covariance=pooled_covariance(imputations)) if imputations else model


def _nested(container: type, value: Any) -> Any:
    """The value with its lists and tuples, at any depth, all as one of the two."""
    return container(_nested(container, part) for part in value) if isinstance(value, list | tuple) else value

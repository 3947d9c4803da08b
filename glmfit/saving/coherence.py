"""Whether the parts of a loaded model agree with each other, so that it cannot fail later."""

import ast
from collections.abc import Sized

import numpy as np

from glmfit.formula.columns import Numbers
from glmfit.formula.expression import Expression
from glmfit.formula.factor import Factor
from glmfit.formula.rows import Rows
from glmfit.formula.spec import Spec
from glmfit.inference.class_predictors import (
    CumulativePredictor,
    MatchedPredictor,
    OneVsRestPredictor,
    SoftmaxPredictor,
)
from glmfit.inference.model import Model
from glmfit.models.elastic_net.result import net_of
from glmfit.models.predictor import GlmPredictor
from glmfit.saving.shape import require

#: Those that every version saves.
_STATISTICS = {"llf", "deviance", "llnull", "null_deviance", "pearson_chi2", "tjur"}
_PREDICTORS: dict[str, type | tuple[type, ...]] = {
    "glm": GlmPredictor,
    "multinomial": SoftmaxPredictor,
    "one_vs_rest": OneVsRestPredictor,
    "ordinal": CumulativePredictor,
    "conditional_logit": MatchedPredictor,
    "elastic_net": (GlmPredictor, SoftmaxPredictor),
}


def check_spec(spec: Spec) -> None:
    outcome, classes = spec.outcome, len(spec.outcome.classes)
    sizes = {"event": classes == 2, "classes": classes >= 2}
    require(sizes.get(outcome.kind, not classes) and classes == len(set(outcome.classes)), "the classes are wrong")
    require(1 <= len(outcome.expressions) <= 1 + (outcome.kind == "counts"), "the outcome is wrong")
    used = {name for expression in spec.expressions for name in expression.columns}
    require(used == spec.kinds.keys() >= spec.categories.keys(), "the columns do not match the terms")
    require(all(0 < len(known) == len(set(known)) for known in spec.categories.values()), "the categories are wrong")
    for factor in (*spec.factors, *spec.offsets):
        _check_factor(spec, factor)
    members = [term.factors for term in spec.terms]
    require(sorted(members) == sorted(spec.written), "the written terms do not match the terms")
    require({i for member in members for i in member} == set(range(len(spec.factors))), "a factor is in no term")
    for term in spec.terms:
        require(
            term.name == (":".join(spec.factors[i].name for i in term.factors) or "Intercept"), "a term is misnamed"
        )
        for i, contrast in (pair for part in term.parts for pair in part):
            levels = spec.factors[i].levels
            require(i in term.factors and (contrast is None) == (levels is None), f"{term.name} is wrongly coded")
            if contrast is not None and levels is not None:
                width, reference = len(contrast.suffixes), contrast.reference
                rows = width + (reference is not None)
                shape = (rows, width) if contrast.matrix is None else np.shape(contrast.matrix)
                fits = shape == (len(levels), width) and (reference is None or reference < rows == len(levels))
                require(fits, f"a contrast of {term.name} does not match its levels")


def _check_factor(spec: Spec, factor: Factor) -> None:
    expression, levels = factor.expression, factor.levels
    require(factor.width >= 1, f"{factor.name} has no columns")
    if levels is not None:
        require(2 <= len(levels) == len(set(levels)) and factor.width == 1, f"the levels of {factor.name} are wrong")
    if expression.is_bare and factor not in spec.offsets:
        is_number = spec.kinds[expression.columns[0]] in ("integer", "float")
        require(is_number == (levels is None) and factor.width == 1, f"{factor.name} does not match its column")
    elif _takes_any_number(spec, expression):
        rows = Rows({name: Numbers(np.array([1.0, 2.0])) for name in expression.columns}, range(2))
        data = expression.evaluate(rows).data
        width = len(data) if isinstance(data, np.ndarray) else 1
        require(width == factor.width, f"{factor.name} does not give {factor.width} columns")


def _takes_any_number(spec: Spec, expression: Expression) -> bool:
    """Whether the code has learned something, and could fail only if that is damaged."""
    return (
        bool(expression.state)
        and expression.rowwise
        and not expression.live_names
        and all(spec.kinds[name] in ("integer", "float") for name in expression.columns)
        and not any(isinstance(node, ast.Subscript) for node in ast.walk(expression.tree))
        and not expression.words & {"astype", "map"}
    )


def check_coherent(model: Model) -> None:
    spec, naming, predictor, sample = model.spec, model.naming, model.predictor, model.sample
    require(isinstance(predictor, _PREDICTORS[model.kind]), "the response does not match the kind of model")
    require((predictor.outcomes is None) == (spec.outcome.kind != "classes"), "the response does not match the outcome")
    require((model.method == "penalised") == (model.kind == "elastic_net"), "the method does not match the model")
    require(model.kind != "conditional_logit" or "strata" in spec.roles, "it names no strata")
    require(0 < sample.used <= sample.given and sample.nobs > 0, "the counts of rows are wrong")
    require(model.rank <= len(naming.names), "the rank is more than the number of coefficients")
    require(model.no_inference or model.errors.df >= 0, "the degrees of freedom are wrong")
    require(len(model.root) or not model.rank, "it has no covariance")
    require(np.isfinite(model.values).all() or not model.converged, "a coefficient has no value")

    first = int(model.kind in ("ordinal", "conditional_logit"))
    columns = list(range(first, spec.width))
    classes = list(dict.fromkeys(naming.outcomes or []))
    by_class = isinstance(predictor, SoftmaxPredictor | OneVsRestPredictor)
    require(by_class == (naming.outcomes is not None), "the coefficients do not match the classes")
    if by_class:
        require(classes == list(spec.outcome.classes[-len(classes) :]), "the coefficients do not match the classes")
        require(naming.outcomes == [c for c in classes for _ in columns], "the coefficients do not match the classes")
        columns *= len(classes)
    columns += [-1] * (len(spec.outcome.classes) - 1 if model.kind == "ordinal" else 0)
    require(naming.columns.tolist() == columns, "the coefficients do not match the terms")
    if model.kind == "elastic_net":
        _check_net(model)
    else:
        require(len(model.aliases) <= np.isnan(model.params).sum(), "the aliases do not match the estimates")
        require(model.memo.keys() >= _STATISTICS, "it lacks a fit statistic")
        require(not model.is_limit or (len(model.direction) and len(model.undetermined)), "the separation is wrong")
    require(all(len(face) == len(naming.names) for face in model.memo.get("faces", ())), "the separation is wrong")
    for factor in spec.factors:
        counts = model.memo.get(f"counts {factor.name}")
        require(counts is None or len(counts) == len(factor.levels or (0, 1)), f"the counts of {factor.name} are wrong")
    apart = len(classes) if model.kind == "one_vs_rest" else 1
    for tests in (result for name, result in model.memo.items() if name.startswith("term tests ")):
        require(all(len(values) == apart for values in tests.values()), "the tests of terms are wrong")


def _check_net(model: Model) -> None:
    net, size = net_of(model), len(model.params)
    validation, steps = net["validation"], len(net["alphas"])
    along: list[Sized] = [
        net["values"],
        net["deviances"],
        *([validation["means"], validation["errors"]] if validation else []),
    ]
    places = [net["place"], *(validation["choices"].values() if validation else ())]
    require(all(len(part) == steps for part in along) and max(places) < steps, "the path does not match its penalties")
    across = [net["spreads"], *net["values"]]
    fits = all(len(part) == len(net["used"]) for part in across) and max(net["used"], default=0) < size
    require(fits, "the path does not match the coefficients")
    require(validation or not net["rule"], "the path has a rule but no cross-validation")
    require(model.no_inference and model.memo.keys() >= {"deviance", "null_deviance"}, "it lacks a fit statistic")

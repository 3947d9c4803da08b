"""Whether the parts of a loaded model agree with each other, so that it cannot fail later."""

import ast
from typing import Any, cast

import numpy as np

from glmfit.estimands.level_counts import exposure_key
from glmfit.formula.columns import NUMERIC_KINDS, Numbers
from glmfit.formula.expression import Expression
from glmfit.formula.factor import Factor
from glmfit.formula.rows import Rows
from glmfit.formula.spec import Spec
from glmfit.formula.terms import term_name
from glmfit.inference.model import Model
from glmfit.inference.statistics import NAMES
from glmfit.models.kind import Ability
from glmfit.schema import require


def check_spec(spec: Spec) -> None:
    outcome, classes = spec.outcome, len(spec.outcome.classes)
    sizes = {"event": classes == 2, "classes": classes >= 2}
    require(sizes.get(outcome.kind, not classes) and classes == len(set(outcome.classes)), "the classes are wrong")
    require(1 <= len(outcome.expressions) <= (2 if outcome.kind == "counts" else 1), "the outcome is wrong")
    used = {name for expression in spec.expressions for name in expression.columns}
    require(used == spec.kinds.keys() >= spec.categories.keys(), "the columns do not match the terms")
    require(all(0 < len(known) == len(set(known)) for known in spec.categories.values()), "the categories are wrong")
    for factor in (*spec.factors, *spec.offsets):
        _check_factor(spec, factor)
    members = [term.factors for term in spec.terms]
    in_terms = {i for term in spec.all_terms for i in term.factors}
    require(sorted(members) == sorted(spec.written), "the written terms do not match the terms")
    require(in_terms == set(range(len(spec.factors))), "a factor is in no term")
    for term in spec.all_terms:
        require(term.name == term_name(term.factors, spec.factors), "a term is misnamed")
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
        require(factor.reference < len(levels), f"the reference of {factor.name} is not a level")
    if expression.is_bare and factor not in spec.offsets:
        is_number = spec.kinds[expression.columns[0]] in NUMERIC_KINDS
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
        and all(spec.kinds[name] in NUMERIC_KINDS for name in expression.columns)
        and not any(isinstance(node, ast.Subscript) for node in ast.walk(expression.tree))
        and not expression.words & {"astype", "map"}
    )


def check_coherent(model: Model) -> None:
    spec, predictor, sample, estimation = model.spec, model.predictor, model.sample, model.estimation
    coefficients, index, expected = model.coefficients, model.coefficients.index, predictor.index(spec)
    require((predictor.outcomes is None) == (spec.outcome.kind != "classes"), "the response does not match the outcome")
    require(
        (estimation.method == "penalised") == model.can(Ability.PENALTY_PATH), "the method does not match the model"
    )
    require(model.can(Ability.MEANS) or spec.strata, "it names no strata")
    require((model.kind.name == "absorbed") == (spec.absorbed is not None), "its kind does not match the formula")
    is_mixed = Ability.RANDOM_EFFECTS in model.kind.abilities
    require(is_mixed == bool(spec.random), "its kind does not match the formula")
    if is_mixed and not model.imputations:
        require(len(cast(Any, model.details).root) == len(model.covariance.root), "the variances' errors are wrong")
    require(0 < sample.used <= sample.given and sample.nobs > 0, "the counts of rows are wrong")
    require(coefficients.rank <= len(coefficients), "the rank is more than the number of coefficients")
    require(estimation.no_inference or model.covariance.df >= 0, "the degrees of freedom are wrong")
    require(estimation.no_inference or model.can(Ability.STANDARD_ERRORS), "it claims standard errors")
    require(len(model.covariance.root) or not coefficients.rank, "it has no covariance")
    require(np.isfinite(coefficients.values).all() or not estimation.converged, "a coefficient has no value")
    require(index.outcomes == expected.outcomes, "the coefficients do not match the classes")
    require(index.columns.tolist() == expected.columns.tolist(), "the coefficients do not match the terms")
    require(len(coefficients.aliases) <= np.isnan(coefficients.params).sum(), "the aliases do not match the estimates")
    alike = (one.kind is model.kind and one.coefficients.index.names == index.names for one in model.imputations)
    require(len(model.imputations) != 1 and all(alike), "the imputations do not match the model")
    separation = model.separation
    require(
        not model.is_limit or (len(separation.direction) and len(separation.undetermined)), "the separation is wrong"
    )

    results = model.results
    deviances = ("deviance", "null_deviance") if model.can(Ability.PENALTY_PATH) else ()
    needed = NAMES if model.can(Ability.LIKELIHOOD) else deviances
    require(results.statistics.keys() >= set(needed), "it lacks a fit statistic")
    require(
        ("dispersion_p" in results.statistics) == ("weighted_dispersion" in results.statistics),
        "it lacks a fit statistic",
    )
    require(all(j < len(coefficients) for key, _ in results.profile_limits for j, _ in key), "a profile is wrong")
    for factor in spec.factors:
        for counts in map(results.level_counts.get, (factor.name, exposure_key(factor))):
            is_complete = counts is None or len(counts) == len(factor.levels or (0, 1))
            require(is_complete, f"the counts of {factor.name} are wrong")
    apart = len(predictor.linear_names) if model.kind.fits_classes_apart else 1
    for tests in results.term_tests.values():
        require(all(len(values) == apart for values in tests.values()), "the tests of terms are wrong")

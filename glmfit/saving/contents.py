"""What a saved model takes from its rows before it lets them go."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from glmfit.covariance.listed import Listed
from glmfit.design.threads import numerical
from glmfit.diagnostics.dispersion import dispersion, find_with_dispersion
from glmfit.estimands.coefficients import coefficient_estimates
from glmfit.estimands.increments import Increments
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.level_counts import level_counts, level_exposures
from glmfit.estimands.limits import saveable_faces
from glmfit.estimands.ratios import ratios
from glmfit.estimands.variances import clustering, components, with_intervals
from glmfit.hypotheses.anova import anova, term_p_values
from glmfit.hypotheses.distributions import DEFAULT_LEVEL
from glmfit.inference import statistics
from glmfit.inference.model import Model
from glmfit.inference.pooling import pooled_covariance
from glmfit.models.kind import Ability
from glmfit.saving.degrees_of_freedom import saveable
from glmfit.separation.faces import evident_faces


@numerical
def for_saving(model: Model) -> Model:
    """The model without its rows, and with all that its summary and its default table of ratios need of them.

    Other cached results are left out, but for those that the manual promises to keep: further profiles, and spreads.
    """
    asked = model.results
    # A loaded model makes Wald tests itself.
    term_tests = {test: found for test, found in asked.term_tests.items() if test != "wald"}
    if model.typical_rows is None:
        return replace(model, results=replace(asked, term_tests=term_tests))
    model = replace(
        model, results=replace(asked, is_binary={}, level_counts={}, term_tests={}, statistics=dict(asked.statistics))
    )
    model = _with_saveable_degrees(model)
    find_with_dispersion(model, statistics.NAMES)
    for name in statistics.NAMES:
        statistics.statistic(model, name)
    dispersion(model)
    # Pooled intervals are Wald's, so no imputation needs its own profiles.
    method = choose_method(model, "wald" if model.mosaic and not model.imputations else None)
    coefficient_estimates(model, DEFAULT_LEVEL, method)
    with suppress(ValueError):  # The table may need values that only the user can choose.
        estimates = ratios(model, [], Increments({}, {}), {}, DEFAULT_LEVEL, method).estimates
        model.covariance.df_of(estimates.jacobian)
    for term in model.spec.terms:
        if len(term.factors) == 1:
            level_counts(model, term.factors[0])
            level_exposures(model, term.factors[0])
    if model.can(Ability.LIKELIHOOD) and not model.estimation.no_inference:
        tests = {method.joint_test(model), *term_tests} - {"wald"}
        for test in sorted(tests) if any(len(term.columns) > 1 for term in model.spec.terms) else ():
            term_p_values(model, test)
    if any(isinstance(one.covariance.satterthwaite, Listed) for one in model.imputations or [model]):
        anova(model, "wald")
    if model.spec.random and model.maximum is not None and not model.mosaic:
        for quantities in filter(None, (components(model.spec), clustering(model))):
            with_intervals(model, quantities, DEFAULT_LEVEL, None)
    without_rows = replace(model.without_rows(), imputations=tuple(map(for_saving, model.imputations)))
    if not model.is_limit:
        return without_rows
    evident = evident_faces(model.coefficients.params, model.separation.undetermined, model.separation.direction)
    return replace(
        without_rows, separation=replace(without_rows.separation, faces=np.vstack([evident, saveable_faces(model)]))
    )


def _with_saveable_degrees(model: Model) -> Model:
    if model.imputations:
        each = tuple(map(_with_saveable_degrees, model.imputations))
        return replace(model, imputations=each, covariance=pooled_covariance(each))
    degrees = saveable(model.covariance.satterthwaite, model.covariance.most_df)
    return replace(model, covariance=replace(model.covariance, satterthwaite=degrees))

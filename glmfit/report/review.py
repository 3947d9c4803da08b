"""The findings behind `check()`: a verdict and a sentence on each thing that commonly goes wrong."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from glmfit.design.threads import numerical
from glmfit.diagnostics.collinearity import vif
from glmfit.diagnostics.dispersion import dispersion
from glmfit.diagnostics.influence import influential_rows
from glmfit.diagnostics.linearity import linearity
from glmfit.diagnostics.sample_size import limiting_sample
from glmfit.errors import counted, listing
from glmfit.estimands.mixed import result_of
from glmfit.formula.random import effect_slices
from glmfit.hypotheses.parallel_lines import proportional_odds_test
from glmfit.hypotheses.restricted import likelihood_obstacle
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.models.mixed.conditional_variance import typical_information
from glmfit.models.mixed.likelihood import MixedLikelihood
from glmfit.progress import progress
from glmfit.report import numbers
from glmfit.report.cautions import overdispersion
from glmfit.report.labels import DisplayNames, capitalised
from glmfit.report.mixed import few_groups

OK, ATTENTION, SKIPPED = "ok", "attention", "not checked"
# The usual rules of thumb, which docs/checks.md lists.
#: Events for each slope.
FEW_EVENTS = 10
#: A term's variance inflation for each degree of freedom.
HIGH_VIF = 5
TEST_LEVEL = 0.05
#: How far one row may move a coefficient, in standard errors.
LARGE_SHIFT = 1
# A Pearson ratio from here on looks like overdispersion, so a verdict of none is explained.
_LARGE_PEARSON = 1.5
#: With fewer points, quadrature errs by about as much as Laplace's approximation.
FEW_POINTS = 5
#: By link, the sum of a typical group's weights below which Laplace's approximation biases a variance by about 5%.
#: Each is that of eight binary outcomes at even odds, but counts need less.
LAPLACE_INFORMATION = {"logit": 2.0, "probit": 5.0, "cloglog": 4.0, "log": 0.5}

#: A status and its sentence, or None where the check has no meaning for the model.
Verdict = tuple[str, str] | None


class Finding(NamedTuple):
    check: str
    status: str
    detail: str


@numerical
def review(model: Model) -> list[Finding]:
    model.rows_for("check()")
    checks: dict[str, Callable[[Model], Verdict]] = {
        "convergence": _convergence,
        "separation": _separation,
        "sample size": _sample_size,
        "dispersion": _dispersion,
        "collinearity": _collinearity,
        "linearity": _linearity,
        "influence": _influence,
    }
    if model.can(Ability.PROPORTIONAL_ODDS):
        checks["proportional odds"] = _proportional_odds
    if model.can(Ability.RANDOM_EFFECTS):
        checks |= {"groups": _groups, "integration": _integration}
    need_errors = (_collinearity, _linearity, _influence, _proportional_odds)
    findings = []
    for name, check in progress(checks.items(), "Checking"):
        if check in need_errors and (model.is_limit or model.estimation.no_inference):
            verdict: Verdict = SKIPPED, "It needs finite estimates with standard errors."
        else:
            verdict = check(model)
        findings += [Finding(name, *verdict)] if verdict else []
    return findings


def _convergence(model: Model) -> Verdict:
    if model.estimation.no_inference:
        return ATTENTION, capitalised(model.estimation.no_inference)
    if model.is_limit:
        return SKIPPED, "The likelihood has no maximum: it rises without end as the separated terms grow."
    return OK, f"Converged in {counted(len(model.estimation.history) - 1, 'iteration')}."


def _separation(model: Model) -> Verdict:
    if not model.can(Ability.SEPARATION):
        return SKIPPED, "This model has no test of it."
    if model.separation:
        return ATTENTION, f"{model.separation}" + (" Firth's method was used." if model.is_firth else "")
    return None if model.family is not None and model.family.link.limits is None else (OK, "None.")


def _sample_size(model: Model) -> Verdict:
    if (found := limiting_sample(model)) is None:
        return None
    size, what, slopes = found
    each = size / slopes
    text = f"{size:,.0f} {what} for {counted(slopes, 'coefficient')}: {np.floor(10 * each) / 10:,.1f} each."
    if each >= FEW_EVENTS:
        return OK, text
    offers_firth = not model.is_firth and model.family is not None and model.family.firth_links
    firth = ", or firth=True" if offers_firth else ""
    return ATTENTION, f"{text} Below {FEW_EVENTS}, effects tend to be overstated. Use fewer terms{firth}."


def _dispersion(model: Model) -> Verdict:
    if (found := dispersion(model)) is None:
        return None
    if found.is_excessive:
        return ATTENTION, overdispersion(model)[0]
    size = f"the Pearson chi2 is {found.pearson:.2f} times its degrees of freedom"
    if found.pearson < _LARGE_PEARSON:
        return OK, f"No clear overdispersion: {size}."
    return OK, (
        f"No clear overdispersion (score test, {numbers.p_statement(found.p_value)}), although {size}. "
        "That ratio is unreliable with few rows, or with means near 0."
    )


def _collinearity(model: Model) -> Verdict:
    spec = model.spec
    terms = [term for term in spec.terms if term.factors]
    if len(aliased := np.array(model.coefficients.index.names)[np.isnan(model.coefficients.params)]):
        return (
            ATTENTION,
            f"Aliased, with no estimate: {listing(dict.fromkeys(aliased), 4, False)}. Remove redundant terms.",
        )
    if len(terms) < 2:
        return None
    # Powers and interactions of one variable are collinear by construction, and harmlessly.
    uses = [name for term in terms for name in spec.columns_of([term])]
    alone = [all(uses.count(name) == 1 for name in spec.columns_of([term])) for term in terms]
    frame = vif(model)[alone]
    if not len(frame):
        return SKIPPED, "Every variable is in several terms, which are collinear by construction. See vif()."
    factors = (frame.set_index("term")["gvif_scaled"] ** 2).sort_values(ascending=False)
    if factors.iloc[0] <= HIGH_VIF:
        return OK, f"The largest variance inflation is {factors.iloc[0]:.2f} ({factors.index[0]})."
    high = listing([f"{name} ({value:,.1f})" for name, value in factors[factors > HIGH_VIF].items()], 4, False)
    return ATTENTION, f"Variance is inflated for {high}, so their separate effects are imprecise. See vif()."


def _linearity(model: Model) -> Verdict:
    if not all(factor.expression.rowwise for factor in model.spec.factors):
        return SKIPPED, "A term's value depends on the other rows."
    p_values = linearity(model).dropna().set_index("term")["p_value"].sort_values()
    if not len(p_values):
        return None
    # Bonferroni's level, so that many straight variables raise no alarm.
    curved = p_values[p_values < TEST_LEVEL / len(p_values)]
    if not len(curved):
        return OK, f"No clear curvature in {listing(p_values.index, 4, False)} (smallest p = {p_values.iloc[0]:.2g})."
    named = [f"{name} ({numbers.p_statement(p)})" for name, p in curved.items()]
    return ATTENTION, f"Not linear: {listing(named, 4, False)}. Try a spline, such as bs({curved.index[0]}, df=4)."


def _proportional_odds(model: Model) -> Verdict:
    cuts = len(model.predictor.linear_names)
    if cuts < 2 or model.coefficients.rank == cuts:
        return None
    if obstacle := likelihood_obstacle(model.spec.sampling):
        return SKIPPED, f"Its score test is not valid with {obstacle}. Compare separate logits at each cut."
    p_values = proportional_odds_test(model).set_index("term")["p_value"]
    overall, each = p_values.iloc[0], p_values.iloc[1:].sort_values()
    if not overall < TEST_LEVEL:
        return OK, f"No clear difference in the effects between the cut points ({numbers.p_statement(overall)})."
    return ATTENTION, (
        f"Effects differ between the cut points ({numbers.p_statement(overall)}), most clearly for {each.index[0]}. "
        "See proportional_odds_test(), or use multinomial()."
    )


def _groups(model: Model) -> Verdict:
    if few := few_groups(model, DisplayNames()):
        return ATTENTION, f"{few[0]} For those terms, see what cluster= gives."
    return OK, f"At least {min(result_of(model).counts):,} groups for each variance."


def _integration(model: Model) -> Verdict:
    likelihood, coef = model.maximum_for("check()").fitted_point()
    assert isinstance(likelihood, MixedLikelihood)
    if likelihood.points >= FEW_POINTS:
        return OK, f"Adaptive quadrature with {likelihood.points} points."
    loadings, terms = result_of(model).loadings, model.spec.random
    # A variance of 0 leaves nothing to integrate.
    sizes = [
        (size, term.name)
        for size, term, own in zip(typical_information(likelihood, coef), terms, effect_slices(terms))
        if loadings[own].any()
    ]
    size, name = min(sizes, default=(np.inf, ""))
    if size >= LAPLACE_INFORMATION.get(likelihood.link.name, LAPLACE_INFORMATION["logit"]):
        return OK, "The groups are large enough for Laplace's approximation."
    is_single = len(likelihood.structure.factors) == 1
    remedy = "Leave out quadrature=, or raise it." if is_single else "See how a model of that factor alone changes."
    return ATTENTION, (
        f"The groups of {name} are too small for Laplace's approximation, which then biases the variances and "
        f"coefficients. {remedy}"
    )


def _influence(model: Model) -> Verdict:
    if not model.can(Ability.LEVERAGE):
        return SKIPPED, "It is defined for logit() and glm() fits of independent rows."
    if not (model.bse > 0).any():
        return SKIPPED, "It is measured in standard errors, and there are none."
    rows, largest = influential_rows(model, LARGE_SHIFT)
    if not rows:
        return OK, f"No row moves a coefficient by a standard error (largest Cook's distance {largest:.2g})."
    shift, label, name = rows[0]
    worst = f"moves {name} by {shift:.1f} standard errors" if shift < np.inf else "alone determines a coefficient"
    others = f" Influential too: {listing([row.label for row in rows[1:]], 5)}." if rows[1:] else ""
    return ATTENTION, f"Row {listing([label])} {worst}.{others} See influence()."

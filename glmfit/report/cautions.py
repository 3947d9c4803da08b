"""What the reader of any table or curve from a model must be told."""

from glmfit.diagnostics.dispersion import dispersion
from glmfit.inference.model import Model
from glmfit.inference.pooling import averaged_text
from glmfit.report.coefficient_labels import in_words
from glmfit.report.labels import DisplayNames

# The variance-weighted ratio is mentioned only if it exceeds Pearson's by a digit that is printed.
_VISIBLY_MORE = 0.1


def cautions(model: Model, words: DisplayNames, on_new_rows: bool = False) -> tuple[str, ...]:
    """Those of the fit, and overdispersion. That costs one pass over counts, which is remembered and saved."""
    # A correction for sampling adds the last caution, which warns against the fit's own rows.
    own = model.wording.cautions[:-1] if on_new_rows and model.estimation.sampling_shift else model.wording.cautions
    return (
        *(in_words(text, model, words) for text in own),
        *reweighting(model),
        *overdispersion(model),
    )


def reweighting(model: Model) -> list[str]:
    """A caution for unequal class weights, unless the intercept has since been set for a population."""
    weights = model.estimation.class_weights
    if weights is None or len(set(weights.factors)) == 1 or model.estimation.sampling_shift:
        return []
    return [
        "After class_weight, the probabilities are for reweighted classes, and are not risks. Measures of performance "
        "count the real rows."
    ]


def overdispersion(model: Model) -> list[str]:
    """A caution for counts that surely vary more than their family allows, and by enough to matter."""
    if model.imputations:
        # It is so if it is so in most of them.
        each = [text for one in model.imputations for text in overdispersion(one)]
        return [averaged_text(each)] if 2 * len(each) >= len(model.imputations) else []
    found = dispersion(model)
    if found is None or model.family is None or not found.is_excessive:
        return []
    other = "'quasipoisson' or 'negative_binomial'" if model.family.name == "Poisson" else "'quasibinomial'"
    size = f"the Pearson chi2 is {found.pearson:.2f} times its degrees of freedom"
    if found.inflation > found.pearson + _VISIBLY_MORE:
        size += f", and the larger counts vary {found.inflation:.1f} times as much as they should"
    remedy = f"Use family={other}, or vcov='HC1'."
    if model.spec.random:
        remedy = "Add a random effect for each row"
        remedy += ", or use family='negative_binomial'." if model.family.name == "Poisson" else "."
    return [f"Overdispersion: {size}, so these standard errors are too small. {remedy}"]

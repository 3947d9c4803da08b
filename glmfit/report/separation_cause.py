"""The cause of a separation in plain words, such as "all 13 rows with NV = 1 have HG = 1"."""

from collections.abc import Sequence

from glmfit.design.source import Source
from glmfit.diagnostics.separated_subsets import Subset, separated_subsets
from glmfit.errors import listing
from glmfit.formula.outcome import Outcome
from glmfit.formula.spec import Spec
from glmfit.models.wording import say_outcome
from glmfit.separation.rows import Marked

# A sentence names this many subsets.
_MOST_SHOWN = 3


def separation_cause(marked: Source[Marked], spec: Spec, columns: Sequence[int]) -> str:
    """`columns` are those of the design that the other rows leave undetermined."""
    terms = [term for term in spec.terms if term.factors and any(j in term.columns for j in columns)]
    count, subsets = separated_subsets(marked, spec, terms)
    variables = listing(spec.columns_of(terms), 5, quote=False) or "the intercept"
    several = "a combination of " if len(spec.columns_of(terms)) > 1 else ""
    name = spec.outcome.name
    claim = f"rules out a class of {name}" if len(spec.outcome.classes) > 2 else f"predicts {name} perfectly"
    overall = f"{several}{variables} {claim} in {count:,} of the rows"
    if not subsets:
        return overall
    largest = sorted(subsets, key=lambda subset: -subset.rows)[:_MOST_SHOWN]
    shown = "; ".join(_in_words(subset, spec.outcome) for subset in largest)
    is_whole = len(subsets) <= _MOST_SHOWN and sum(subset.rows for subset in subsets) >= count
    return shown if is_whole else f"{overall} ({shown})"


def _in_words(subset: Subset, outcome: Outcome) -> str:
    rows, condition, values, is_ruled_out = subset
    said = " or ".join(say_outcome(outcome, y) for y in values)
    if rows == 1:
        return f"the one row with {condition} {'does not have' if is_ruled_out else 'has'} {said}"
    if is_ruled_out:
        return f"none of the {rows:,} rows with {condition} has {said}"
    return f"all {rows:,} rows with {condition} have {said}"

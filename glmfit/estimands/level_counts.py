"""What a table of ratios shows beside them: events and rows in each level, and joint tests."""

from collections.abc import Mapping, Sequence

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.threads import numerical
from glmfit.estimands.increments import factor_values, is_flag
from glmfit.hypotheses import anova as hypotheses
from glmfit.hypotheses.profile import likelihood_ratio, restricted
from glmfit.inference.model import Model, touches


def counts_events(model: Model) -> bool:
    """Whether there are events to count. Sampling weights are left out of counts, and trials are mixed with them."""
    kind = model.spec.outcome.kind
    return kind == "event" or (kind == "counts" and "prob_weights" not in model.spec.roles)


def level_counts(model: Model, i: int) -> list[list[float]] | None:
    """[events, size] for each level of a factor or a 0/1 column. None for other numbers, or without the rows."""
    factor, key = model.spec.factors[i], f"counts {model.spec.factors[i].name}"
    has_events = counts_events(model)
    by_trials = has_events and model.spec.outcome.kind == "counts"
    size = len(factor.levels or (0, 1))

    def tally(block: Block) -> Array:
        codes = factor_values(factor, block).reshape(-1).astype(np.intp)
        units = block.averaging_weights if by_trials else block.frequencies
        events = (block.y if units is None else block.y * units) if has_events else np.zeros(len(block))
        return np.column_stack([np.bincount(codes, events, size), np.bincount(codes, units, size)])

    if key not in model.memo and model.training is not None and (factor.levels or is_flag(model, i)):
        model.memo[key] = model.training.chunks.sum(tally).tolist()
    return model.memo.get(key)


def term_p_values(model: Model, test: str) -> dict[str, list[float]]:
    """Each term's type II p-value, or one for each class that is fitted apart. Empty where none can be had."""
    key = f"term tests {test}"
    if key not in model.memo and not model.no_inference and (test == "wald" or model.training is not None):
        found = hypotheses.anova(model, test).groupby("term", sort=False)["p_value"]
        model.memo[key] = {name: values.tolist() for name, values in found}
    return model.memo.get(key, {})


@numerical
def joint_p_value(model: Model, sums: Sequence[Mapping[int, float]], test: str, position: int) -> float:
    """That these weighted sums of the design's columns all have the coefficient 0, or NaN where it cannot be had.

    It is for all classes together, or for the one at `position` if they are fitted apart.
    """
    naming = model.naming
    outcomes = list(dict.fromkeys(naming.outcomes or [None]))
    by_column = np.array([[weights.get(column, 0.0) for column in naming.columns.tolist()] for weights in sums])
    owners = np.repeat(np.arange(len(outcomes)), len(naming.names) // len(outcomes))
    tested = [position] if model.kind == "one_vs_rest" else range(len(outcomes))
    rows = np.vstack([by_column * (owners == k) for k in tested])
    if model.no_inference or not rows.any() or (model.is_limit and touches(rows, model.undetermined).any()):
        return np.nan
    if not len(held := _estimable(model, rows)):
        return np.nan
    if test == "wald":
        return float(hypotheses.wald_test(model, held)["p_value"].iloc[0])
    key = "joint test " + ", ".join(" ".join(f"{j}:{row[j]:.12g}" for j in np.flatnonzero(row)) for row in rows)
    if key not in model.memo and (training := model.training) is not None:
        chi2 = likelihood_ratio(model, restricted(model, held @ training.functionals), training.solution)
        model.memo[key] = float(hypotheses.test_frame(model, {}, [chi2], [len(held)])["p_value"].iloc[0])
    return model.memo.get(key, np.nan)


def _estimable(model: Model, rows: Array) -> Array:
    """Independent rows that span all the combinations of these that no aliased coefficient enters."""
    used = np.flatnonzero(rows.any(axis=0))
    # In standard errors, so that neither the columns' units nor rounding in a difference passes for a direction.
    sizes = np.nan_to_num(model.bse[used])
    sizes[sizes == 0] = 1
    _, values, axes = np.linalg.svd(rows[:, used] * sizes, full_matrices=False)
    axes = axes[values > 1e-9 * values[0]]
    if len(aliases := (model.aliases[:, used] / sizes)[model.aliases[:, used].any(axis=1)]):
        _, values, mixes = np.linalg.svd(aliases / np.linalg.norm(aliases, axis=1)[:, None] @ axes.T)
        axes = mixes[np.count_nonzero(values > 1e-9) :] @ axes
    held = np.zeros((len(axes), len(model.params)))
    held[:, used] = axes / sizes
    return held * np.isfinite(model.params)

"""Figures of a fit's health: residuals, influence, separation, a profile likelihood and convergence."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.jacobian import combination
from glmfit.design.source import only
from glmfit.design.threads import numerical
from glmfit.diagnostics import collinearity, residuals
from glmfit.diagnostics.calibration import agreement
from glmfit.diagnostics.influence import influence_frame
from glmfit.diagnostics.scored import Judged, has_class_probabilities
from glmfit.errors import listing, suggestion
from glmfit.estimands import variables
from glmfit.formula.columns import as_labels
from glmfit.formula.spec import Spec
from glmfit.hypotheses.distributions import DEFAULT_LEVEL, critical_value
from glmfit.hypotheses.profile import profile_curve, profile_limits
from glmfit.hypotheses.restricted import require_likelihood
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.report.coefficient_labels import coefficient_labels
from glmfit.report.labels import DisplayNames
from glmfit.report.plots import performance
from glmfit.report.plots.canvas import (
    ABOVE,
    GUIDE,
    axes,
    colour,
    figure,
    label_points,
    legend,
    literal,
    thinned,
    whole_ticks,
)

# Of many rows, a sample shows the crowd, and this many of the most extreme on each axis are all kept.
_EXTREMES = 500
# With this many iterations, their markers would run together.
_MOST_MARKERS = 60
# A profile is drawn this far beyond its limits, as a multiple; or this many standard errors out, where it has none.
_PAST_LIMITS, _WITHOUT_LIMIT = 1.25, 4
# The overview shows calibration in tenths of risk, as calibration() does by default.
_RISK_GROUPS = 10


def numeric_variable(spec: Spec, name: Any, option: str) -> str:
    (name,) = variables.names_of(spec, [name], option)
    if not variables.is_numeric(spec, name):
        raise ValueError(f"{option} needs a numeric variable, but {name!r} is a factor.")
    return name


def binned_residuals(model: Model, against: str | None, bins: int | None, ax: Any) -> Any:
    name = None if against is None else numeric_variable(model.spec, against, "against=")
    frame = residuals.binned_residuals(model, None if name is None else lambda block: block.rows.floats(name), bins)
    ax = axes(
        ax, name or ("Fitted risk" if has_class_probabilities(model) else "Fitted mean"), "Mean residual (band: ±2 SE)"
    )
    ax.fill_between(frame["x"], -frame["reach"], frame["reach"], color="0.5", alpha=0.16, linewidth=0)
    ax.axhline(0, **GUIDE)
    outside = frame["residual"].abs() > frame["reach"]
    ax.scatter(frame["x"], frame["residual"], s=22, color=np.where(outside, colour(1), colour(0)), zorder=3)
    return ax


def influence(model: Model, label: int, ax: Any) -> Any:
    frame = influence_frame(model, dfbetas=False)
    leverage, distance = frame["leverage"].to_numpy(), frame["cooks_distance"].to_numpy()
    ranked = np.argsort(-np.nan_to_num(distance))
    shown = np.unique([*thinned(len(frame)), *ranked[:_EXTREMES], *np.argsort(-leverage)[:_EXTREMES]])
    ax = axes(ax, "Leverage", "Cook's distance")
    ax.scatter(leverage[shown], distance[shown], s=16, color=colour(0), alpha=0.55, linewidths=0)
    ax.margins(0.08)
    points = np.column_stack([leverage, distance])
    label_points(ax, [(frame.index[row], points[row]) for row in ranked[:label]], points[shown])
    return ax


def convergence(model: Model, ax: Any) -> Any:
    ax = axes(ax, "Iteration", "Newton decrement")
    decrements = np.array([step.decrement for step in model.estimation.history])
    size = 4 if len(decrements) < _MOST_MARKERS else 0
    ax.semilogy(np.where(decrements > 0, decrements, np.nan), "o-", color=colour(0), markersize=size)
    whole_ticks(ax)
    return ax


def profile(model: Model, term: Any, level: float, ax: Any) -> Any:
    index = list(model.coefficients.index.for_pandas)
    if term not in index:
        raise ValueError(f"{term!r} is no coefficient.{suggestion(term, index)} They are {listing(index, 12)}.")
    require_likelihood(model, "A profile", "coefficients()")
    if not np.isfinite(model.coefficients.params[j := index.index(term)]):
        raise ValueError(f"{term!r} has no finite estimate to profile around. Refit with firth=True, or remove it.")
    centre, error, cut = model.coefficients.params[j], model.bse[j], critical_value(level, model.covariance.df) ** 2
    limits = np.array(profile_limits(model, combination({j: 1}), level))
    far = _WITHOUT_LIMIT * error
    ends = centre + _PAST_LIMITS * np.where(np.isfinite(limits), limits - centre, [-far, far])
    values = np.append(np.linspace(ends[0], centre, 15, endpoint=False), np.linspace(centre, ends[1], 16))
    name = "Penalised likelihood-ratio" if model.is_firth else "Likelihood-ratio"
    ax = axes(ax, f"Coefficient of {coefficient_labels(model, DisplayNames())[j]}", f"{name} χ²")
    (own,) = ax.plot(values, profile_curve(model, j, values), color=colour(0), linewidth=2)
    wald_reach = _PAST_LIMITS * np.sqrt(cut) * error
    near = np.linspace(min(ends[0], centre - wald_reach), max(ends[1], centre + wald_reach), 200)
    (wald,) = ax.plot(near, ((near - centre) / error) ** 2, color=colour(1), linestyle=":")
    guide = ax.axhline(cut, **GUIDE)
    ax.plot(limits, [cut, cut], "o", color=colour(0))
    ax.set_ylim(0, 1.9 * cut)
    legend(ax, [(own, "Profile"), (wald, "Wald's approximation"), (guide, f"{100 * level:g}% limit")], **ABOVE, ncols=3)
    return ax


@numerical
def separation(model: Model, against: str | None, ax: Any) -> Any:
    block = only(model.rows_for("plot_separation()"), "plot_separation()")
    if not model.separation or model.separation.marked is None:
        raise ValueError("This fit has no separation, so there are no separated rows to show.")
    spec = model.spec
    # Matched sets are held in another order, so the rows are found by their labels.
    marks = [] if model.spec.strata else model.separation.marked.collect(lambda pair: pair[1])
    marked = np.concatenate(marks) if marks else block.rows.index.isin(model.separation.rows)
    undetermined = set(model.coefficients.index.columns[model.separation.undetermined.any(axis=0)].tolist())
    involved = spec.columns_of(term for term in spec.terms if undetermined.intersection(term.columns))
    name = against if against is not None else involved[0] if len(involved) == 1 else None
    rows = np.union1d(thinned(len(block)), np.flatnonzero(marked)[thinned(int(marked.sum()))])
    block, marked, rng = block.take(rows), marked[rows], np.random.default_rng(0)

    def jittered(values: Array) -> Array:
        return values + rng.uniform(-0.12, 0.12, len(values))

    ax = axes(ax, name or f"Separating combination of {listing(involved, 3, False)}", spec.outcome.name)
    if name is None:
        x = block.design.dot(model.predictor.linear(model.separation.direction))
        x = x[np.abs(x).max(axis=1).argmax()]
    elif (
        variables.is_numeric(spec, variables.names_of(spec, [name], "against=")[0])
        and len(set(block.rows.floats(name))) > 2
    ):
        x = block.rows.floats(name)
    else:
        levels = variables.levels_of(model.rows_for("plot_separation()"), name)
        x = jittered(as_labels(block.rows[name]).codes_in(levels))
        ax.set_xticks(range(len(levels)), map(literal, levels))
    y = jittered(block.y) if spec.outcome.classes else block.y
    if spec.outcome.classes:
        ax.set_yticks(range(len(spec.outcome.classes)), map(literal, spec.outcome.classes))
    groups = (~marked, "0.55", "Overlapping"), (marked, colour(1), "Separated")
    drawn = [
        (ax.scatter(x[m], y[m], s=20, color=ink, alpha=0.7, linewidths=0), text) for m, ink, text in groups if m.any()
    ]
    legend(ax, drawn, **ABOVE, ncols=2)
    return ax


@numerical
def _calibration(model: Model, ax: Any) -> None:
    scored = Judged.of(model, None, "A plot").by_outcome(None, "A plot")
    found = {k: agreement(one, _RISK_GROUPS, DEFAULT_LEVEL, False) for k, one in scored.items()}
    performance.calibration_curves(found, ax)


def _collinearity(model: Model, ax: Any) -> None:
    factors = collinearity.vif(model).set_index("term")["gvif_scaled"].replace(np.inf, np.nan).nlargest(12)[::-1] ** 2
    axes(ax, "Variance inflation, GVIF^(1/df)", "").barh(range(len(factors)), factors, color=colour(0), height=0.55)
    ax.set_yticks(range(len(factors)), [literal(name[:24]) for name in factors.index])


def overview(model: Model, given: Any) -> Any:
    """Up to four panels, the most telling first."""
    is_sound, is_glm = not (model.is_limit or model.estimation.no_inference), model.family is not None
    has_terms = sum(bool(term.factors) for term in model.spec.terms) > 1
    panels: list[tuple[Any, str, Callable[[Any], Any]]] = [
        (model.separation, "Separation", lambda ax: separation(model, None, ax)),
        (is_glm, "Binned residuals", lambda ax: binned_residuals(model, None, None, ax)),
        (
            has_class_probabilities(model) and not model.estimation.sampling_shift,
            "Calibration",
            lambda ax: _calibration(model, ax),
        ),
        (model.can(Ability.LEVERAGE) and is_sound, "Influence", lambda ax: influence(model, 3, ax)),
        (is_sound and has_terms, "Collinearity", lambda ax: _collinearity(model, ax)),
        (True, "Convergence", lambda ax: convergence(model, ax)),
    ]
    chosen = [(title, draw) for applies, title, draw in panels if applies][:4]
    rows = 2 if len(chosen) == 4 else 1
    grid = np.ravel(
        figure((4.4 * len(chosen) / rows, 3.3 * rows), rows, len(chosen) // rows)[1] if given is None else given
    )
    if len(grid) < len(chosen):
        raise ValueError(f"The figure of a check has {len(chosen)} panels. Give as many Axes, or none.")
    for ax, (title, draw) in zip(grid, chosen):
        draw(ax)
        ax.set_title(title, loc="left", fontweight="bold", fontsize="medium", pad=20 if title == "Separation" else 6)
    return grid[0].figure

"""An elastic net's path, and its cross-validation."""

from typing import Any

import numpy as np

from glmfit.inference import penalised as path
from glmfit.inference.model import Model
from glmfit.report.coefficient_labels import coefficient_labels
from glmfit.report.labels import DisplayNames
from glmfit.report.plots.canvas import ABOVE, BESIDE, GUIDE, axes, colour, legend

# As many as there are colours.
_MOST_NAMED = 7
RULE_NAMES = {"min": "least deviance", "1se": "one-standard-error rule"}


def _penalty_axes(model: Model, ax: Any, label: str) -> Any:
    """Axes on which the penalty falls to the right, with a line at each choice."""
    ax, net = axes(ax, "alpha", label, (6.8, 3.8)), path.net_of(model)
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    choices = net.validation.choices if net.validation else {}
    for (rule, place), style in zip(choices.items(), ("--", ":")):
        legend(
            ax,
            [(ax.axvline(net.alphas[place], **GUIDE | {"linestyle": style}), RULE_NAMES[rule])],
            **ABOVE,
            ncols=2,
        )
    return ax


def plot_path(model: Model, ax: Any, standardised: bool) -> Any:
    net, index = path.net_of(model), model.coefficients.index
    labels, outcomes = coefficient_labels(model, DisplayNames()), index.outcomes
    ax = _penalty_axes(model, ax, "Coefficient for one standard deviation" if standardised else "Coefficient")
    used, effect = path.effect_sizes(model)
    values = effect if standardised else path.path_frame(model).to_numpy()[:, used]
    # Those that matter along most of the path get a colour and a name.
    order = np.argsort(-np.abs(effect).sum(axis=0), kind="stable")
    ax.axhline(0, color="0.55", linewidth=0.5)
    if len(order) > _MOST_NAMED:
        ax.plot(net.alphas, values[:, order[_MOST_NAMED:]], color="0.8", linewidth=0.7)
    for k, i in enumerate(order[:_MOST_NAMED]):
        (line,) = ax.plot(net.alphas, values[:, i], color=colour(k), marker="." if len(values) < 5 else "")
        name = labels[used[i]] if outcomes is None else f"{outcomes[used[i]]}: {labels[used[i]]}"
        legend(ax, [(line, name)], **BESIDE)
    return ax


def plot_cv(model: Model, ax: Any) -> Any:
    frame = path.curve_frame(model, "plot_cv()")
    ax = _penalty_axes(model, ax, "Cross-validated deviance")
    ax.errorbar(frame["alpha"], frame["cv_deviance"], frame["std_error"], fmt=".", color=colour(0), ecolor="0.8")
    return ax

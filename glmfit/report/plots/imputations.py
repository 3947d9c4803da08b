"""Checks of imputations: whether the chains have settled, and how the imputed values compare with the observed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.errors import listing, suggestion
from glmfit.estimands.variables import listed
from glmfit.formula.columns import Column, as_labels, gaps_of, ordered_levels
from glmfit.formula.frames import Frame
from glmfit.report.plots.canvas import axes, colour, figure, legend, literal, whole_ticks
from glmfit.resampling.imputation.imputed import Filling, Imputed

_ACROSS, _PANEL = 3, (3.4, 2.6)
# Enough quantiles for a distribution function to look smooth.
_SHARES = np.linspace(0, 1, 201)


def _panels(frame: Frame, imputed: Imputed, variables: Any) -> tuple[Any, Iterator[tuple[Any, str, Column, Filling]]]:
    known = [name for name in frame.names if name in imputed.fillings]
    names = known if variables is None else listed(variables)
    if not names:
        raise ValueError("No value was imputed, so there is nothing to plot.")
    if others := [name for name in names if name not in known]:
        raise ValueError(
            f"{others[0]!r} has no imputed values.{suggestion(others[0], known)} Choose among {listing(known, 12)}."
        )
    across = min(len(names), _ACROSS)
    down = -(-len(names) // across)
    whole, grid = figure((across * _PANEL[0], down * _PANEL[1]), down, across)
    for spare in np.ravel(grid)[len(names) :]:
        spare.remove()
    rows = frame.rows(names, {})
    return whole, ((ax, name, rows[name], imputed.fillings[name]) for ax, name in zip(np.ravel(grid), names))


def chains(frame: Frame, imputed: Imputed, variables: Any) -> Any:
    whole, panels = _panels(frame, imputed, variables)
    for ax, name, _, filling in panels:
        axes(ax, "Sweep", "Mean of imputed values" if filling.level is None else f"Share imputed as {filling.level}")
        ax.plot(np.arange(1, imputed.sweeps + 1), filling.trace.T, color=colour(0), linewidth=0.7, alpha=0.5)
        whole_ticks(ax)
        ax.set_title(literal(name), fontsize="medium")
    return whole


def values(frame: Frame, imputed: Imputed, variables: Any) -> Any:
    whole, panels = _panels(frame, imputed, variables)
    for k, (ax, name, column, filling) in enumerate(panels):
        draw = _distributions if filling.level is None else _level_shares
        observed, drawn = draw(ax, name, column, filling)
        if not k:
            legend(ax, [(observed, "Observed"), (drawn, "Each imputation")])
    return whole


def _distributions(ax: Any, name: str, column: Any, filling: Filling) -> tuple[Any, Any]:
    x = column.floats()
    axes(ax, name, "Cumulative share")
    drawn = ax.plot(
        np.quantile(np.append(x, filling.tails)[filling.donors], _SHARES, axis=1),
        _SHARES,
        color=colour(1),
        linewidth=0.7,
        alpha=0.4,
    )
    return ax.plot(np.nanquantile(x, _SHARES), _SHARES, color=colour(0), linewidth=2)[0], drawn[0]


def _level_shares(ax: Any, name: str, column: Column, filling: Filling) -> tuple[Any, Any]:
    labels = as_labels(column)
    levels = ordered_levels(labels, name)
    codes, places = labels.codes_in(levels), np.arange(len(levels))

    def shares(some: Array) -> Array:
        return np.bincount(some, minlength=len(levels)) / len(some)

    axes(ax, f"Share of {name}", "")
    observed = ax.barh(places, shares(np.delete(codes, gaps_of(column))), 0.6, color=colour(0), alpha=0.5)
    drawn = ax.plot(
        np.array([shares(codes[own]) for own in filling.donors]).T, places, "|", color=colour(1), markersize=10
    )
    ax.set_yticks(places, list(map(literal, levels)))
    ax.invert_yaxis()
    return observed[0], drawn[0]

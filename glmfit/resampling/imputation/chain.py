"""One chain of equations: each incomplete variable in turn is drawn given all the others (van Buuren 2018).

A variable's cases are the rows, or the clusters if it is constant within them. A row's fellows are the other rows of
its cluster, whose means carry the cluster's effect.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from glmfit.arrays import Array
from glmfit.design.groups import Groups
from glmfit.design.matrix import cell_sums
from glmfit.design.threads import in_order, numerical
from glmfit.progress import progress
from glmfit.resampling.imputation.matching import match
from glmfit.resampling.imputation.posterior import Regression, block_of, draw_among, draw_linear
from glmfit.resampling.imputation.unseen import move_within_seen
from glmfit.resampling.imputation.variables import Variable

# Clusters get an indicator each if there are at most this many, or this many for each other predictor: the means of
# so few would give a row's own value away. They must also have this many rows on average, to estimate it from.
_FEW_CLUSTERS, _CLUSTERS_PER_PREDICTOR, _LARGE_CLUSTER = 30, 4, 10
# A mean is shrunk as if so many more fellows were average. Where sizes differ, the regression blends the two.
_SHRINKAGES = 0.25, 3.0
# In a cluster with more gaps than this, any two say little of each other.
_MOST_TURNS = 4
# With fewer rows the work is mostly Python's, and threads only wait for each other.
_ROWS_FOR_THREADS = 5_000


@dataclass(frozen=True, eq=False)
class Equations:
    """Which predictors there are. A panel has a row for each: 1, the variables, and then what the clusters add."""

    variables: Sequence[Variable]
    groupings: Sequence[Groups] = ()
    #: Further predictors of single rows, which end the panel.
    further: Sequence[Array] = ()

    @cached_property
    def spans(self) -> dict[Variable, Array]:
        ends = 1 + np.cumsum([variable.width for variable in self.variables])
        return {variable: np.arange(end - variable.width, end) for variable, end in zip(self.variables, ends)}

    @cached_property
    def width(self) -> int:
        """Of the intercept and the variables."""
        return 1 + sum(variable.width for variable in self.variables)

    @cached_property
    def indicated(self) -> list[Groups]:
        most = max(_FEW_CLUSTERS, _CLUSTERS_PER_PREDICTOR * self.width)
        return [groups for groups in self.groupings if groups.count <= min(most, len(groups.codes) / _LARGE_CLUSTER)]

    @cached_property
    def averaged(self) -> list[tuple[Groups, Array]]:
        """Groupings in which each variable's mean over a row's fellows is a predictor, with each row's divisor."""
        return [
            (groups, groups.sizes[groups.codes] - 1 + added)
            for groups in self.groupings
            if groups not in self.indicated
            for added in (_SHRINKAGES if np.ptp(groups.sizes) else _SHRINKAGES[:1])
        ]

    @cached_property
    def parts(self) -> dict[str, Array]:
        """The rows of the panel that code each named variable; and under "", those that indicate the clusters."""
        start = 1 + (self.width - 1) * (1 + len(self.averaged))
        indicators = start + np.arange(sum(groups.count for groups in self.indicated))
        return {variable.name: span for variable, span in self.spans.items() if variable.name} | {"": indicators}

    def means_of(self, variable: Variable) -> list[Array]:
        """Where those means are, for each of `averaged`."""
        return [self.spans[variable] + (k + 1) * (self.width - 1) for k in range(len(self.averaged))]

    @cached_property
    def incomplete(self) -> list[Variable]:
        """The fullest come first, so that the first sweep knows most when it reaches the emptiest."""
        return sorted((variable for variable in self.variables if len(variable.gaps)), key=lambda one: len(one.gaps))

    @cached_property
    def turns(self) -> dict[Variable, list[Array]]:
        """The cases that are drawn together. Fellows take turns, as two that were drawn at once would not be alike."""
        finest = max((groups for groups, _ in self.averaged), key=lambda groups: groups.count, default=None)
        turns = {}
        for variable in self.incomplete:
            turn = np.zeros(len(variable.unknown), np.intp)
            if finest is not None and variable.clusters is None:
                own = Groups(finest.codes[variable.unknown], finest.count)
                turn[own.order] = (np.arange(len(turn)) - own.starts[own.codes[own.order]]) % _MOST_TURNS
            turns[variable] = [variable.unknown[turn == k] for k in np.unique(turn)]
        return turns


class Chain:
    def __init__(self, equations: Equations, rng: np.random.Generator) -> None:
        self.equations, self.rng, size = equations, rng, equations.variables[0].size
        means = np.zeros(((equations.width - 1) * (1 + len(equations.averaged)), size))
        indicators = [(g.codes == np.arange(g.count)[:, None]) - g.sizes[:, None] / size for g in equations.indicated]
        self.panel = np.vstack([np.ones(size), means, *indicators, *equations.further])
        #: For each incomplete variable, the row that gives each case its value.
        self.donors = {variable: variable.known_donors.copy() for variable in equations.incomplete}
        self.regressions: dict[Variable, Regression] = {}
        #: As in `Filling`, at each variable's last draw.
        self.unseen: dict[Variable, dict[str, float]] = {}
        for variable in equations.variables:
            rows = np.flatnonzero((donors := variable.known_donors[variable.case_of]) >= 0)
            self._place(variable, rows, donors[rows])

    def _place(self, variable: Variable, rows: Array, donors: Array) -> None:
        span = self.equations.spans[variable]
        self.panel[span[0] : span[-1] + 1, rows] = variable.coded(donors)
        for (groups, divisors), into in zip(self.equations.averaged, self.equations.means_of(variable)):
            own = self.panel[span]
            self.panel[into] = (cell_sums(groups.codes, own, groups.count)[:, groups.codes] - own) / divisors

    def fill(self, variable: Variable, cases: Array, donors: Array) -> None:
        self.donors[variable][cases] = donors
        rows = variable.rows_of(cases)
        self._place(variable, rows, self.donors[variable][variable.case_of[rows]])

    def drawn(self, variable: Variable) -> Array:
        """The donor of each gap."""
        return self.donors[variable][variable.case_of[variable.gaps]]

    def predictors(self, variable: Variable, without: Sequence[Array]) -> Array:
        """For each of the variable's cases. `without` has rows of the panel to leave out."""
        equations = self.equations
        is_used = np.ones(len(self.panel), bool)
        is_used[np.concatenate([equations.spans[variable], *without])] = False
        is_used[equations.width :] &= variable.clusters is None
        predictors, places = variable.by_case(self.panel[is_used]), np.cumsum(is_used) - 1
        parts = ((name, places[rows]) for name, rows in equations.parts.items() if len(rows) and is_used[rows[0]])
        moved = move_within_seen(predictors, variable.known, variable.unknown, parts)
        self.unseen[variable] = {name: len(cases) / predictors.shape[1] for name, cases in moved.items()}
        return predictors

    def chances(self, variable: Variable, predictors: Array, codes: Array, asked: Array) -> Array:
        """Each level's chance at the `asked` predictors, by a new draw of the regression of these codes."""
        if variable not in self.regressions:
            self.regressions[variable] = Regression.of_classes(len(variable.shares), variable.method == "ordinal")
        regression = self.regressions[variable]
        regression.draw(block_of(predictors, codes * 1.0 if variable.method == "logit" else codes), self.rng)
        return regression.chances(asked)

    def sweep(self, is_first: bool) -> None:
        """The first uses only what is filled so far. A random start would stay for good in two copies of a column."""
        equations = self.equations
        for k, variable in enumerate(equations.incomplete):
            unfilled = equations.incomplete[k + 1 :] if is_first else []
            without = [span for one in unfilled for span in (equations.spans[one], *equations.means_of(one))]
            for cases in equations.turns[variable]:
                self.fill(variable, cases, self._draw(variable, cases, self.predictors(variable, without)))

    def _draw(self, variable: Variable, cases: Array, predictors: Array) -> Array:
        rows = variable.known_donors[variable.known]
        known, unknown = predictors.take(variable.known, axis=1), predictors.take(cases, axis=1)
        if variable.method != "matching":
            chances = self.chances(variable, known, variable.values[rows], unknown)
            return variable.level_donors[draw_among(chances, self.rng)]
        found = draw_linear(known, variable.values[rows], self.rng)
        # Not by BLAS, whose rounding depends on a row's place, and would part rows that are tied.
        return rows[match(np.einsum("j,jn->n", found.mode, known), found.coef @ unknown, self.rng)]


class Draws(NamedTuple):
    #: The row that fills each gap: (m, gaps).
    donors: Array
    #: After each sweep, `Variable.mean_of` the imputed values: (m, sweeps).
    trace: Array
    #: As in `Filling`, of the first chain.
    unseen: dict[str, float]


def run_chains(
    start: Callable[[np.random.Generator], Chain], equations: Equations, m: int, sweeps: int, seed: int | None
) -> dict[Variable, Draws]:
    """Each chain has a generator of its own, so neither the number of threads nor m changes it."""
    incomplete, size = equations.incomplete, equations.variables[0].size

    @numerical
    def run(seeds: np.random.SeedSequence) -> tuple[list[Array], Array, dict[Variable, dict[str, float]]]:
        chain, trace = start(np.random.default_rng(seeds)), np.empty((len(incomplete), sweeps))
        for sweep in range(sweeps):
            chain.sweep(is_first=not sweep)
            trace[:, sweep] = [variable.mean_of(chain.drawn(variable)) for variable in incomplete]
        donors = [chain.drawn(variable).astype(np.min_scalar_type(len(variable.values))) for variable in incomplete]
        return donors, trace, chain.unseen

    children = np.random.SeedSequence(seed).spawn(m)
    results = in_order(run, children) if size >= _ROWS_FOR_THREADS else map(run, children)
    donors, traces, unseen = zip(*(next(results) for _ in progress(children, "Imputing")))
    return {
        variable: Draws(
            np.array([own[k] for own in donors]), np.array([trace[k] for trace in traces]), unseen[0].get(variable, {})
        )
        for k, variable in enumerate(incomplete)
    }

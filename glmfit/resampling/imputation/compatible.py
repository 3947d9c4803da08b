"""Imputations that agree with the model to be fitted (Bartlett, Seaman, White and Carpenter 2015).

A gap in x is drawn from p(x | the other variables) × p(y | the model's terms at that x), so that interactions and
curves hold in the imputed rows as they do in the others. Levels are weighed one by one. A number is chosen among its
present value and some proposals from the first factor, in proportion to the second, which leaves that target invariant.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.matrix import cell_sums, select
from glmfit.families import Binomial
from glmfit.formula.columns import Column
from glmfit.formula.crossing import Crossing
from glmfit.formula.rows import Rows
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term
from glmfit.models.glm.predictor import GlmPredictor
from glmfit.models.multinomial.predictor import SoftmaxPredictor
from glmfit.models.predictor import Predictor
from glmfit.resampling.imputation.chain import Chain, Equations
from glmfit.resampling.imputation.matching import nearest_run
from glmfit.resampling.imputation.posterior import Regression, block_of, draw_among, draw_linear
from glmfit.resampling.imputation.variables import Variable

# A measured outcome can put a row far into a tail, which few proposals reach. An event or a class says too little.
_PROPOSALS, _PROPOSALS_FOR_CLASSES = 40, 8
# A proposal's residual comes from this share of the rows, but at least so many, with the nearest predictions. So it
# has their skewness and spread.
_NEAR_SHARE, _FEWEST_NEAR = 0.3, 50
# A common value is taken as it is, and not moved with the prediction, so those rows must be nearer.
_NEAR_SHARE_OF_HEAPED = 0.05
# This share of its SD is replaced by normal noise, so that a tail can reach beyond the rows that show it.
_SMOOTHING = 0.3
# The design is built for about this many proposed rows at a time.
_BATCH_ROWS = 100_000
# Among standardised columns, a direction with less variance than this is an alias.
_ALIASED = 1e-10


@dataclass(frozen=True, eq=False)
class Analysis:
    """The model to agree with."""

    spec: Spec
    predictor: Predictor
    #: Its rows, with any values in the gaps, and without sampling weights.
    block: Block
    #: Its variables, with their gaps and tails.
    columns: Mapping[str, Column]
    #: The variables that hold its outcome.
    outcomes: list[Variable]

    @cached_property
    def whitening(self) -> tuple[Array, Array]:
        """The design's means, and the map from its centred columns to uncorrelated ones of unit variance."""
        design = self.block.design.toarray()
        centre, sizes = design.mean(axis=0), np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), np.inf)
        standard = (design - centre) / sizes
        variances, axes = np.linalg.eigh(standard.T @ standard / len(design))
        is_kept = variances > _ALIASED
        return centre, (axes[:, is_kept] / np.sqrt(variances[is_kept])).T / sizes

    @cached_property
    def has_fixed_cases(self) -> bool:
        """Whether the rows are in matched sets that all have as many cases."""
        if self.spec.strata is None:
            return False
        return not np.ptp(np.bincount(Crossing.of(self.block.rows, [self.spec.strata]).groups.codes, self.block.y))

    def fellows_on_link_scale(self, equations: Equations) -> list[Array]:
        """A group's effect on a rate is linear in the logarithm of its other rows' rate, and not in that rate."""
        block, family = self.block, self.regression().predictor.family
        if family is None or family.link.name != "log" or block.y.min() < 0:
            return []
        exposure = np.ones(len(block)) if block.offset is None else np.exp(block.offset - block.offset.max())
        amounts, found = np.array([block.y / block.y.mean(), exposure / exposure.mean()]), []
        for groups, divisors in equations.averaged:
            added = divisors - (groups.sizes[groups.codes] - 1)
            events, sizes = cell_sums(groups.codes, amounts, groups.count)[:, groups.codes] - amounts + added
            found.append(np.log(events / sizes))
        return [values - values.mean() for values in found]

    def regression(self) -> Regression:
        """One whose likelihood describes the outcome, also where the model's own only serves to estimate a mean."""
        predictor, family, kind = self.predictor, self.predictor.family, self.spec.outcome.kind
        if predictor.outcomes is not None:
            return Regression(predictor if predictor.is_ordered else SoftmaxPredictor(predictor.outcomes))
        if family is None or (kind != "number" and family.link.limits != (0, 1)):
            family = Binomial()
        return Regression(GlmPredictor(family), has_dispersion=kind != "event")


class CompatibleChain(Chain):
    """Beside its own terms, the model is given the other variables, and what the clusters add to the panel."""

    def __init__(self, equations: Equations, analysis: Analysis, rng: np.random.Generator) -> None:
        super().__init__(equations, rng)
        self.analysis, self.model = analysis, analysis.regression()
        # A row's fellows' outcomes inform both factors, unless they give its own away.
        self.of_outcome = [equations.spans[one] for one in analysis.outcomes]
        if analysis.has_fixed_cases:
            self.of_outcome += [span for one in analysis.outcomes for span in equations.means_of(one)]
        in_terms = [equations.spans[one] for one in equations.variables if one.name in analysis.columns]
        self.is_added = ~np.isin(np.arange(len(self.panel)), np.concatenate([[0], *self.of_outcome, *in_terms]))

    def sweep(self, is_first: bool) -> None:
        if is_first:
            super().sweep(is_first)
            return
        block, (centre, whitening) = self.analysis.block, self.analysis.whitening
        design = self.analysis.spec.design(self._rows(np.arange(len(block))))
        predictors = np.vstack(
            [self.panel[0], design.dot(whitening) - (whitening @ centre)[:, None], self.panel[self.is_added]]
        )
        self.model.draw(block_of(predictors, block.y, block.offset, block.weights), self.rng)
        for variable in self.equations.incomplete:
            for cases in self.equations.turns[variable]:
                self.fill(variable, cases, self._draw_with_outcome(variable, cases))

    def _rows(self, rows: Array) -> Rows:
        """The model's variables in these rows, as they are filled now."""
        donors = {one.name: own[one.case_of[rows]] for one, own in self.donors.items()}
        columns = {name: column.take(donors.get(name, rows)) for name, column in self.analysis.columns.items()}
        return Rows(columns, range(len(rows)))

    def _draw_with_outcome(self, variable: Variable, unknown: Array) -> Array:
        predictors, donors = self.predictors(variable, self.of_outcome), self.donors[variable]
        values = variable.values[donors]
        if variable.method == "matching":
            candidates = np.vstack([donors[unknown], self._proposals(variable, unknown, predictors, donors)])
            log_prior = np.zeros(candidates.shape)
        else:
            candidates = np.repeat(variable.level_donors[:, None], len(unknown), axis=1)
            log_prior = np.log(self.chances(variable, predictors, values, predictors[:, unknown]))
        log_weights = log_prior + self._log_likelihoods(variable, unknown, candidates)
        # Where no candidate is possible, the first is taken.
        weights = np.nan_to_num(np.exp(log_weights - log_weights.max(axis=0)))
        return candidates[draw_among(weights, self.rng), np.arange(len(unknown))]

    def _proposals(self, variable: Variable, unknown: Array, predictors: Array, donors: Array) -> Array:
        """Donors (proposals, cases) whose values are nearest to a drawn prediction plus a similar case's residual."""
        rng, values = self.rng, variable.values[donors]
        found = draw_linear(predictors, values, rng)
        fitted, targets = found.mode @ predictors, found.coef @ predictors[:, unknown]
        # Shuffled first, so that the order of the rows decides nothing among ties.
        order = rng.permutation(len(fitted))
        order = order[np.argsort(fitted[order])]
        share = _NEAR_SHARE_OF_HEAPED if variable.is_heaped.any() else _NEAR_SHARE
        size = min(max(_FEWEST_NEAR, int(share * len(order))), len(order))
        shape = _PROPOSALS_FOR_CLASSES if self.analysis.spec.outcome.classes else _PROPOSALS, len(targets)
        similar = order[nearest_run(fitted[order], targets, size) + rng.integers(size, size=shape)]
        residuals = (values - fitted)[similar]
        smoothed = np.sqrt(1 - _SMOOTHING**2) * residuals + _SMOOTHING * residuals.std() * rng.standard_normal(shape)
        nearest = nearest_run(variable.values[variable.ascending], targets + found.spread * smoothed, 1)
        return np.where(variable.is_heaped[donors[similar]], donors[similar], variable.ascending[nearest])

    def _log_likelihoods(self, variable: Variable, unknown: Array, candidates: Array) -> Array:
        """Of the outcomes of each unknown case's rows, under each of its candidates."""
        rows = variable.rows_of(unknown)
        cases = np.searchsorted(unknown, variable.case_of[rows])
        eta, candidates = self._eta_without(variable, rows), candidates[:, cases]
        batches = np.array_split(candidates, min(1 + candidates.size // _BATCH_ROWS, len(candidates)))
        found = np.vstack([self._log_density(variable, rows, eta, some) for some in batches])
        return found if variable.clusters is None else cell_sums(cases, found, len(unknown))

    def _coefficients(self) -> tuple[Array, Array]:
        """The drawn coefficients of the design's own columns, and of the panel's rows."""
        centre, whitening = self.analysis.whitening
        intercept, of_terms, of_added = np.hsplit(self.model.linear, [1, 1 + len(whitening)])
        of_design, of_panel = of_terms @ whitening, np.zeros((len(intercept), len(self.panel)))
        of_panel[:, 0], of_panel[:, self.is_added] = intercept[:, 0] - of_design @ centre, of_added
        return of_design, of_panel

    def _terms_with(self, variable: Variable) -> tuple[Term, ...]:
        spec = self.analysis.spec
        return spec.terms_with(spec.factors_with([variable.name]))

    def _eta_without(self, variable: Variable, rows: Array) -> Array:
        """The part of these rows' linear predictors that the variable does not change."""
        of_design, of_panel = self._coefficients()
        of_design[:, [j for term in self._terms_with(variable) for j in term.columns]] = 0
        of_panel[:, self.equations.spans[variable]] = 0
        eta = self.analysis.spec.design(self._rows(rows)).dot(of_design) + of_panel @ self.panel[:, rows]
        return self.model.predictor.with_offset(eta, select(self.analysis.block.offset, rows))

    def _log_density(self, variable: Variable, rows: Array, eta: Array, candidates: Array) -> Array:
        """`candidates` has a column for each of the rows, and so has the result."""
        spec, block, (of_design, of_panel) = self.analysis.spec, self.analysis.block, self._coefficients()
        each, donors = np.tile(np.arange(len(rows)), len(candidates)), candidates.ravel()
        if terms := self._terms_with(variable):
            proposed = {variable.name: self.analysis.columns[variable.name].take(donors)}
            changed = self._rows(rows).take(each).having(spec.columns_of(terms), proposed)
            change = spec.design(changed, terms).dot(of_design)
        else:
            change = of_panel[:, self.equations.spans[variable]] @ variable.coded(donors)
        found = self.model.log_density(
            eta[:, each] + change, block.y[rows][each], select(select(block.weights, rows), each)
        )
        return found.reshape(candidates.shape)

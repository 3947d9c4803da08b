"""The model frame of a fit: the rows are screened, the Spec is learned from them, and their blocks are built."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, get_args

from glmfit.arrays import Array, weight_of
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, Source, only
from glmfit.errors import DataError, FormulaError, choose, listing
from glmfit.formula.bars import split_random
from glmfit.formula.columns import CATEGORICAL_KINDS, NUMERIC_KINDS, Labels, as_labels, declared_order, merge_levels
from glmfit.formula.expression import Expression
from glmfit.formula.factor import Factor, learn_factor
from glmfit.formula.frames import Frame, as_frame
from glmfit.formula.learning import learn, require_no_lag
from glmfit.formula.left_out import levels_left_out
from glmfit.formula.outcome import ResponseType, learn_outcome, row_counts
from glmfit.formula.parse import expand, parse
from glmfit.formula.quoting import quote
from glmfit.formula.random import RandomTerm, written_effects
from glmfit.formula.roles import read_options
from glmfit.formula.rows import Rows
from glmfit.formula.sampling import option_of
from glmfit.formula.screening import ChunkCounts, SampleCounts, sample_counts, screened_chunk
from glmfit.formula.sparse import WithMatrix
from glmfit.formula.spec import Spec
from glmfit.formula.survey_design import with_places
from glmfit.formula.terms import Term, learn_terms
from glmfit.formula.watch import start_watch
from glmfit.typing import Missing

#: The information matrix of this many coefficients takes 200 MB, and each factorisation seconds.
MOST_COLUMNS = 5_000
# A factor is an identifier if it has more levels than this, and a level for more than this share of the rows.
_IDENTIFIER_LEVELS, _IDENTIFIER_SHARE = 100, 0.9


@dataclass(frozen=True, eq=False)
class ModelFrame:
    spec: Spec
    #: One block for each chunk of the frame.
    chunks: Source[Block]
    sample: SampleCounts

    def with_terms(self, terms: Sequence[Term]) -> "ModelFrame":
        spec = self.spec.with_terms(terms)
        return replace(self, spec=spec, chunks=self.chunks.kept(partial(redesigned, spec)))

    def reweighted(self, factors: Array) -> "ModelFrame":
        """With each row repeated so many times its own frequency. A row with 0 is left out."""
        block = only(self.chunks, "Resampling").repeated(factors)
        counts = replace(self.sample, used=len(block), nobs=round(weight_of(len(block), block.frequencies)))
        return ModelFrame(self.spec, MemorySource([block]), counts)


def redesigned(spec: Spec, block: Block) -> Block:
    return replace(block, design=spec.design(block.rows.having(spec.variables, {})))


def build_model_frame(
    formula: str,
    data: Any,
    response: ResponseType,
    scope: Mapping[str, Any],
    per_row: Mapping[str, Any],
    missing: str = "drop",
    most_columns: int = MOST_COLUMNS,
    intercept: bool | None = None,
    takes_random: bool = False,
) -> ModelFrame:
    """Learn the Spec and build the blocks. `per_row` has the options that give a value for each row, by role."""
    _check_arguments(formula, data, missing)
    fixed, bars = split_random(formula)
    if bars and not takes_random:
        raise FormulaError(
            f"{formula!r} has a random effect, which this model cannot. logit(), ordinal() and glm() take them, "
            "without absorbed effects. Or pass cluster= for clustered errors, or write I(a | b) for 'a or b'."
        )
    frame, parsed, effects = as_frame(data), parse(fixed), list(map(written_effects, bars))
    groups = {f"random:{name}": name for bar in bars for name in bar.group}
    roles, given, surveyed = read_options({**per_row, **groups}, frame)
    outcome = tuple(Expression.resolve(code, frame, scope) for code in parsed.outcome)
    offsets = [Expression.resolve(code, frame, scope) for code in parsed.offsets]
    for role, template in (("offset", "{}"), ("exposure", "log({})")):
        if role in roles:
            offsets.append(Expression(template.format(quote(roles[role])), (roles[role],)))
    reserved = dict.fromkeys([*(name for e in (*outcome, *offsets) for name in e.columns), *roles.values()])
    of_design = [] if surveyed is None else surveyed.columns
    dot = [name for name in frame.names if name not in reserved and name not in of_design] if parsed.has_dot else []
    has_intercept, written = expand(parsed, tuple(map(quote, dot)), tuple(map(quote, reserved)) if dot else ())
    codes = {
        code: i for i, code in enumerate(dict.fromkeys(code for term in chain(written, *effects) for code in term))
    }
    expressions = [Expression.resolve(code, frame, scope) for code in codes]
    if repeated := [
        e.code for e in expressions if e.is_bare and outcome[0].is_bare and e.columns == outcome[0].columns
    ]:
        raise FormulaError(
            f"{repeated[0]} is the outcome, and cannot be a predictor too. Remove it from the right of ~."
        )

    inputs = list(dict.fromkeys(name for expression in (*expressions, *offsets) for name in expression.columns))
    names = list(dict.fromkeys([*reserved, *inputs]))
    every = (*outcome, *expressions, *offsets)

    def screen(source: Frame) -> Source[tuple[Rows, ChunkCounts]]:
        raw = source.read([name for name in names if name not in given], given)
        return raw.kept(partial(screened_chunk, names, roles, outcome, every))

    screened = screen(frame)
    counts = screened.collect(lambda pair: pair[1])
    sample = sample_counts(counts, missing)
    # An empty partition has no dtypes to trust, and not every function in a formula takes it.
    chunks = screened.split(lambda pair: [pair[0]] if pair[0].size else [])
    kinds = _kinds(inputs, counts)
    categories = _categories([*expressions, *offsets], kinds, chunks)
    if not chunks.in_memory:
        # The outcome's code needs them too, though the Spec keeps only those of the predictors.
        shared = categories | _categories(outcome, next(count.kinds for count in counts if count.used), chunks)
        chunks = chunks.kept(partial(_with_categories, shared)) if shared else chunks

    # All imputations learn from one mosaic of their rows, so that they share levels and knots.
    training = chunks if frame.mosaic is None else screen(frame.mosaic).kept(lambda pair: pair[0])
    training.together([partial(learn, e, frequencies=roles.get("freq_weights")) for e in every])
    if sample.used < sample.given and chunks.in_memory:
        for expression in every:
            require_no_lag(expression, only(chunks, expression.code), sample.given - sample.used)

    def factor_of(expression: Expression, rows: Source[Rows]) -> tuple[Factor, Any]:
        if expression.is_bare and kinds[expression.columns[0]] in NUMERIC_KINDS:
            return Factor(expression), None
        return learn_factor(expression, rows, most_columns, partial(row_counts, outcome, roles))

    outcome_of = partial(learn_outcome, outcome, response=response, trials="trials" in roles)
    *learned, learned_outcome = training.together([*(partial(factor_of, e) for e in expressions), outcome_of])
    factors = tuple(factor for factor, _ in learned)
    if not (len(outcome) == 2 or roles.keys() & {"freq_weights", "trials", "var_weights"}):
        _refuse_identifiers(factors, sample.used)
    members = [tuple(codes[code] for code in term) for term in written]
    if has_intercept if intercept is None else intercept:
        members.insert(0, ())
    if not members:
        raise FormulaError(f"The formula {formula!r} has no terms. Keep the intercept, or add a predictor.")

    def coded(members: Sequence[tuple[int, ...]]) -> tuple[Term, ...]:
        return learn_terms(members, factors, [contrast for _, contrast in learned], most_columns)

    random = tuple(
        RandomTerm(bar.group, coded([tuple(codes[code] for code in term) for term in own]), bar.is_correlated)
        for bar, own in zip(bars, effects)
    )
    spec = Spec(
        formula=formula,
        outcome=learned_outcome,
        factors=factors,
        terms=coded(members),
        written=tuple(members),
        offsets=tuple(map(Factor, offsets)),
        kinds=kinds,
        roles={role: name for role, name in roles.items() if option_of(role) not in ("subset", "survey", "random")},
        sampling_scale=sample.nobs / sum(count.sampling_total for count in counts),
        categories=categories,
        left_out=levels_left_out(factors, screened.map(lambda pair: pair[0])) if sample.used < sample.inside else {},
        random=random,
        survey=None if surveyed is None else surveyed.design(only(chunks, "survey=")),
    )
    if twice := [name for name, count in Counter(spec.names).items() if count > 1]:
        raise FormulaError(f"Two coefficients would both be named {twice[0]!r}. Rename a column.")
    blocks = chunks.kept(partial(spec.block, warns=True))
    if surveyed is not None:
        blocks = blocks.kept(with_places)
    for expression in every:
        start_watch(expression, chunks)
    if isinstance(data, WithMatrix):
        spec, block = data.joined(spec, only(blocks, "A sparse matrix"), most_columns)
        blocks = MemorySource([block])
    return ModelFrame(spec, blocks, sample)


def _check_arguments(formula: Any, data: Any, missing: str) -> None:
    if not isinstance(formula, str):
        message = f"The formula comes first, as text like 'y ~ x', but got a {type(formula).__name__}."
        if isinstance(data, str):
            message += " Swap the formula and the data."
        elif hasattr(formula, "shape"):
            message += (
                " With a frame X and an outcome y, pass ('y ~ .', X.assign(y=y)). For fit(X, y), use "
                "glmfit.sklearn's GLMClassifier or GLMRegressor."
            )
        raise FormulaError(message)
    choose("missing", missing, get_args(Missing))
    if missing == "impute":
        # A call that can pool has replaced it by now.
        raise DataError("This call cannot pool imputations. Use missing='drop', or fill the values in first.")


def _kinds(names: Sequence[str], counts: Sequence[ChunkCounts]) -> dict[str, str]:
    kinds = {}
    for name in names:
        found = {count.kinds[name] for count in counts if count.used}
        if len(found) > 1 and found != set(NUMERIC_KINDS):
            raise DataError(
                f"Column {name!r} differs between partitions ({listing(sorted(found))}). Give it one dtype."
            )
        kinds[name] = min(found)
    return kinds


def _categories(expressions: Sequence[Expression], kinds: Mapping[str, str], chunks: Source[Rows]) -> dict[str, Any]:
    used = {name for e in expressions if e.reads_values for name in e.columns}
    names = sorted(name for name in used if kinds[name] in CATEGORICAL_KINDS)
    found = chunks.collect(lambda rows: [declared_order(as_labels(rows.columns[n])) for n in names]) if names else []
    return {name: merge_levels([(part[k] or [], part[k]) for part in found], name) for k, name in enumerate(names)}


def _with_categories(categories: Mapping[str, list[Any]], rows: Rows) -> Rows:
    """A partition with the categories of all of them, so that code such as grade.cat.codes means the same in each."""
    columns = {name: rows[name] for name in rows.columns}
    for name, levels in categories.items():
        labels = as_labels(columns[name])
        columns[name] = Labels(labels.codes_in(levels), levels, labels.origin)
    return Rows(columns, rows.index)


def _refuse_identifiers(factors: Sequence[Factor], rows: int) -> None:
    for factor in factors:
        if factor.levels is not None and len(factor.levels) > max(_IDENTIFIER_LEVELS, _IDENTIFIER_SHARE * rows):
            raise DataError(
                f"{factor.name} has {len(factor.levels):,} levels in {rows:,} rows, so it is an identifier and would "
                f"fit every row by itself. Remove it, as in 'y ~ . - {quote(factor.label)}'."
            )

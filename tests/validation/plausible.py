"""The models that a user might fit to a table, judged from the types and values of its columns alone."""

import keyword
from dataclasses import dataclass

import pandas as pd

import glmfit

MOST_TERMS, MOST_LEVELS, MOST_CLASSES = 6, 12, 7
#: A user gives each coefficient at least this many rows.
ROWS_PER_COEFFICIENT = 4
#: For each kind of outcome, the entry points and their options.
MODELS = {
    "binary": [(glmfit.logit, {})] * 4 + [(glmfit.probit, {})],
    "count": [(glmfit.glm, {"family": family}) for family in ("poisson", "negative_binomial")],
    "amount": [(glmfit.glm, {"family": "gamma", "link": "log"}), (glmfit.glm, {"family": "gaussian"})],
    "ordinal": [(glmfit.ordinal, {})],
    "multinomial": [(glmfit.multinomial, {})],
}
#: The ways to treat groups of rows that each kind of outcome has.
GROUPINGS = {
    "binary": ["clustered", "GEE", "mixed", "mixed", "absorbed"],
    "count": ["clustered", "GEE", "mixed", "mixed", "absorbed"],
    "amount": ["clustered", "GEE", "absorbed"],
    "ordinal": ["clustered", "mixed"],
    "multinomial": ["clustered"],
}


@dataclass
class Plan:
    kind: str
    #: "plain", or one of the groupings.
    rows: str
    function: object
    formula: str
    options: dict
    outcome: str
    columns: list
    #: The column of the random or absorbed effects.
    group: str | None

    @property
    def is_imputed(self):
        return "missing" in self.options

    @property
    def label(self):
        return "imputed" if self.is_imputed else self.rows

    def fit(self, table):
        return self.function(self.formula, table, **self.options)

    def __str__(self):
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"{self.function.__name__}({self.formula!r}, table{options})"


def quoted(name):
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"Q({name!r})"


def is_number(column):
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def outcome_kinds(column):
    values = column.dropna()
    distinct = values.nunique()
    if distinct <= 2:
        return ["binary"] if not is_number(column) or values.isin([0, 1]).all() else []
    if not is_number(column):
        return ["multinomial"] if distinct <= MOST_CLASSES else []
    is_whole = (values % 1 == 0).all()
    fits = {
        "ordinal": is_whole and distinct <= MOST_CLASSES and len(values) >= 5 * distinct,
        "count": is_whole and 0 <= values.min() <= 10,
        "amount": values.min() > 0 and distinct > MOST_CLASSES,
    }
    return [kind for kind in fits if fits[kind]]


def is_grouping(column):
    """Five or more labels or whole numbers, which repeat."""
    values = column.dropna()
    return 5 <= values.nunique() <= len(values) / 2 and (not is_number(column) or (values % 1 == 0).all())


def predictors(table, candidates, equations, rng):
    """A few of the columns, and the terms made of them: now and then a logarithm, a spline or an interaction."""
    room, columns, terms = len(table) / ROWS_PER_COEFFICIENT / equations - 1, [], []
    for name in map(str, rng.permutation(candidates)):
        column, term, chance = table[name], quoted(name), rng.random()
        distinct = column.nunique()
        width = 1 if is_number(column) else distinct - 1
        if is_number(column) and distinct > MOST_LEVELS and chance < 0.1:
            term, width = f"rcs({term}, 4)", 3
        elif is_number(column) and distinct > MOST_LEVELS and chance < 0.2 and column.min() > 0:
            term = f"np.log({term})"
        if width < MOST_LEVELS and (width <= room or not terms) and len(terms) < MOST_TERMS:
            room, columns, terms = room - width, [*columns, name], [*terms, term]
    if len(terms) > 1 and room > 2 * MOST_LEVELS and rng.random() < 0.2:
        terms[:2] = [f"{terms[0]} * {terms[1]}"]
    return columns, terms


def plans(table, rng, most=2):
    """Models for different kinds of outcome. The first treats groups or gaps, where the table has any."""
    names = [name for name in table if name != "rownames" and table[name].nunique() > 1]
    names = [name for name in map(str, rng.permutation(names)[:40]) if table[name].notna().mean() >= 0.5]
    outcomes = {kind: name for name in names for kind in outcome_kinds(table[name])}
    # Nearly every table has an amount, so the other kinds go first more often.
    kinds = sorted(outcomes, key=lambda kind: rng.random() + 0.5 * (kind == "amount") - 0.3 * (kind == "binary"))
    for turn, kind in enumerate(kinds[:most]):
        others = [name for name in names if name != outcomes[kind]]
        # Labels, and the numbers with the most values, are the likeliest to be groups.
        groups = [name for name in others if is_grouping(table[name])]
        group = max(groups, key=lambda name: (not is_number(table[name]), table[name].nunique()), default=None)
        rows = str(rng.choice(GROUPINGS[kind])) if group and (turn == 0 or rng.random() < 0.3) else "plain"
        candidates = [name for name in others if rows == "plain" or name != group]
        equations = table[outcomes[kind]].nunique() - 1 if kind == "multinomial" else 1
        columns, terms = predictors(table, candidates, equations, rng)
        if not terms:
            continue
        function, options = MODELS[kind][rng.integers(len(MODELS[kind]))]
        if table[columns].isna().any(axis=None) and rng.random() < (0.7 if rows == "plain" else 0.2):
            options = options | {"missing": "impute"}
        if rows == "mixed":
            has_slope = is_number(table[columns[-1]]) and rng.random() < 0.25
            terms.append(f"({f'1 + {quoted(columns[-1])}' if has_slope else 1} | {quoted(group)})")
        elif rows != "plain":
            options = options | {"cluster": group}
        if rows == "absorbed":
            terms[-1] += f" | {quoted(group)}"
        if rows == "GEE":
            options = options | {"correlation": "exchangeable"}
            if function is glmfit.probit or options.get("family") == "negative_binomial":
                function, options = MODELS[kind][0][0], options | MODELS[kind][0][1]
        if kind == "binary" and not is_number(table[outcomes[kind]]):
            options = options | {"event": table[outcomes[kind]].value_counts().index[-1]}
        formula = f"{quoted(outcomes[kind])} ~ {' + '.join(terms)}"
        effects = group if rows in ("mixed", "absorbed") else None
        yield Plan(kind, rows, function, formula, options, outcomes[kind], columns, effects)

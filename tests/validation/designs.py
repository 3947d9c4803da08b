"""Random small designs, each checked against an independent linear program and a high-precision score.

python -m tests.validation.designs [first seed] [count]
"""

import os
import sys
import warnings
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

import mpmath
import numpy as np
import pandas as pd
from scipy.optimize import linprog

import glmfit

OUR_WARNINGS = (glmfit.SeparationWarning, glmfit.DataWarning, glmfit.ConvergenceWarning)
SHAPES = ["even", "outliers", "heavy tails"]


@dataclass
class Case:
    frame: pd.DataFrame
    formula: str
    family: str
    link: str
    options: dict
    #: Integer columns, by coefficient: the design before scaling, and a well-conditioned one with the same span.
    exact: dict
    tame: dict


def shaped(values, shape, rng):
    """Even values as they are; or with one or two that are up to 1e8 times the rest; or Cauchy's or log-normal ones."""
    if shape == "even" or rng.random() < 0.3:
        return values
    if shape == "outliers":
        wild = rng.choice(len(values), rng.integers(1, 3))
        values[wild] = rng.integers(1, 10, len(wild)) * rng.choice([-1, 1]) * 10 ** rng.integers(2, 9)
        return values
    tails = rng.standard_cauchy(len(values)) if rng.random() < 0.5 else rng.lognormal(0, 3, len(values))
    return np.rint(np.clip(5 * tails, -1e9, 1e9)).astype(int)


def draw(seed, shape="even"):
    rng = np.random.default_rng([9, seed])
    rows = int(rng.integers(4, 41))
    frame, exact, tame = {}, {"Intercept": np.ones(rows, int)}, {"Intercept": np.ones(rows, int)}
    for j in range(rng.integers(1, 5)):
        spread = rng.choice([1, 2, 5, 50])
        values = tame[f"x{j}"] = shaped(rng.integers(-spread * rng.integers(0, 2), spread + 1, rows), shape, rng)
        # Beside a value of 1e8, a near copy would differ by less than its rounding.
        if j and rng.random() < 0.2 and np.abs(tame["x0"]).max() <= 1000:
            values = values + 10 ** int(rng.integers(2, 6)) * tame["x0"]
        if rng.random() < 0.2:
            values = values + 10 ** int(rng.integers(2, 7))
        exact[f"x{j}"] = values
        frame[f"x{j}"] = values * 10.0 ** (int(rng.integers(-8, 13)) if rng.random() < 0.5 else 0)
    if rng.random() < 0.5:
        frame["g"] = rng.choice(list("abcde")[: rng.integers(2, 6)], rows)
    terms = list(frame)
    options = {"firth": [False, "auto"][seed % 2]}
    used = np.ones(rows, bool)
    if rng.random() < 0.3:
        frame["w"] = rng.choice([0, 1, 2, 5, 100], rows, p=[0.1, 0.4, 0.2, 0.2, 0.1])
        options["freq_weights"], used = "w", frame["w"] > 0
    for level in sorted(set(frame["g"][used]))[1:] if "g" in frame else ():
        exact[f"g[T.{level}]"] = tame[f"g[T.{level}]"] = (frame["g"] == level) * 1
    columns = np.array(list(tame.values()), dtype=float)
    # Half the time the outcome ignores how far out a value is, as it would a slip of the pen.
    columns = np.clip(columns, -50, 50) if shape != "even" and rng.random() < 0.5 else columns
    eta = rng.normal(0, rng.choice([0.2, 0.7, 3]), len(columns)) @ (
        columns / np.maximum(columns.std(axis=1), 1)[:, None]
    )
    family, link = ([("binomial", "logit")] * 3 + [("binomial", "probit"), ("poisson", "log")])[rng.integers(5)]
    eta -= eta.mean()
    frame["y"] = (
        rng.poisson(np.exp(np.minimum(eta - 1, 3))) if family == "poisson" else (eta > rng.logistic(size=rows)) * 1
    )
    exact, tame = ({name: values[used] for name, values in part.items()} for part in (exact, tame))
    return Case(pd.DataFrame(frame), "y ~ " + " + ".join(terms), family, link, options, exact, tame)


def separated_rows(x, sides):
    """Maximise Σ t subject to side × x·d ≥ t and 0 ≤ t ≤ 1, with x·d = 0 where the side is 0."""
    rows, width = x.shape
    result = linprog(
        np.append(np.zeros(width), -np.ones(rows)),
        A_ub=np.hstack([-sides[:, None] * x, np.eye(rows)]),
        b_ub=np.zeros(rows),
        A_eq=np.hstack([x, np.zeros((rows, rows))])[sides == 0],
        b_eq=np.zeros((sides == 0).sum()),
        bounds=[(None, None)] * width + [(0, 1)] * rows,
    )
    return result.x[width:] > 0.5 if result.success else exactly_separated_rows(x, sides)


def exactly_separated_rows(x, sides):
    """That program by the simplex method, with Bland's rule and integer pivots. Slow, but without a tolerance."""
    rows, width = x.shape
    both, eye = np.hstack([x, -x]), np.eye(rows)
    level = np.hstack([both, np.zeros((rows, rows + 1))])[sides == 0]
    table = np.vstack(
        [
            np.hstack([-sides[:, None] * both, eye, np.zeros((rows, 1))]),
            np.hstack([0 * both, eye, np.ones((rows, 1))]),
            level,
            -level,
            np.concatenate([np.zeros(2 * width), -np.ones(rows), [0]]),
        ]
    )
    table, divisor = table.astype(np.int64).astype(object), 1
    free = list(range(2 * width + rows))
    basic = list(range(len(free), len(free) + len(table) - 1))
    while entering := [j for j in range(len(free)) if table[-1, j] < 0]:
        j = min(entering, key=free.__getitem__)
        limits = [(Fraction(table[i, -1], table[i, j]), basic[i], i) for i in range(len(basic)) if table[i, j] > 0]
        i = min(limits)[2]
        row, column = table[i].copy(), table[:, j].copy()
        table = (table * row[j] - np.outer(column, row)) // divisor
        table[i], table[:, j] = row, -column
        table[i, j], divisor = divisor, row[j]
        free[j], basic[i] = basic[i], free[j]
    return np.isin(2 * width + np.arange(rows), [name for name, value in zip(basic, table[:, -1]) if value])


def elimination(x):
    """In exact arithmetic: the columns that depend on earlier ones, and all those that a null vector touches."""
    rows = [[Fraction(int(value)) for value in row] for row in x]
    pivots, dependent = [], []
    for j in range(x.shape[1]):
        k = len(pivots)
        if (i := next((i for i in range(k, len(rows)) if rows[i][j]), None)) is None:
            dependent.append(j)
            continue
        rows[k], rows[i] = rows[i], rows[k]
        rows[k] = [value / rows[k][j] for value in rows[k]]
        rows = [row if i == k else [a - row[j] * b for a, b in zip(row, rows[k])] for i, row in enumerate(rows)]
        pivots.append(j)
    return dependent, {*dependent, *(j for j, row in zip(pivots, rows) if any(row[d] for d in dependent))}


@mpmath.workdps(60)
def distance_to_maximum(case, x, eta, y, weights, firth):
    """The length of a Newton step from the fitted η, in standard errors, at 60 digits."""
    x = mpmath.matrix(x.tolist())
    residuals, fisher, slopes = [], [], []
    for e, outcome, w in zip(eta, y.tolist(), weights.tolist()):
        if case.link == "log":
            mu = slope = variance = mpmath.exp(e)
            residual, log_slope = outcome - mu, 1
        else:
            cdf = mpmath.ncdf if case.link == "probit" else mpmath.sigmoid
            mu, rest = cdf(e), cdf(-e)
            variance, residual = mu * rest, rest if outcome else -mu
            slope = mpmath.npdf(e) if case.link == "probit" else variance
            log_slope = -2 * e - slope * (rest - mu) / variance if case.link == "probit" else rest - mu
        residuals.append(w * residual * slope / variance)
        fisher.append(w * slope**2 / variance)
        slopes.append(log_slope)
    information = x.T * mpmath.matrix([[f * v for v in x[i, :]] for i, f in enumerate(fisher)])
    # Beside outliers, a column's information can be under 1e-60.
    units = mpmath.diag([information[j, j] ** -0.5 for j in range(x.cols)])
    covariance = units * (units * information * units) ** -1 * units
    for i in range(x.rows) if firth else ():
        residuals[i] += fisher[i] * (x[i, :] * covariance * x[i, :].T)[0] * slopes[i] / 2
    score = x.T * mpmath.matrix(residuals)
    return float(mpmath.sqrt((score.T * covariance * score)[0]))


def check(seed, shape="even"):
    """What kind of case it was, the distance to the maximum, and a list of disagreements."""
    case = draw(seed, shape)
    used = case.frame[case.frame.w > 0] if "w" in case.frame else case.frame
    y = used.y.to_numpy()
    with warnings.catch_warnings(action="error"):
        for category in OUR_WARNINGS:
            warnings.simplefilter("ignore", category)
        try:
            fit = glmfit.glm(case.formula, case.frame, case.family, case.link, **case.options)
        except glmfit.DataError as error:
            is_degenerate = (
                not y.any() or (case.family == "binomial" and y.all()) or ("g" in used and used.g.nunique() < 2)
            )
            return "refused", 0.0, [] if is_degenerate else [f"refused: {error}"]
        if seed % 10 < 2:
            str(fit)
    names, faults = list(case.exact), []
    # Which column of a dependent set is left out is a convention, so those that the fit left out go last.
    left_out = fit.params.index[fit.params.isna()].difference(fit.separation.terms)
    names.sort(key=lambda name: name in left_out)
    aliased, _ = elimination(np.column_stack([case.exact[name] for name in names]))
    names = [name for j, name in enumerate(names) if j not in aliased]
    exact, tame = (np.column_stack([part[name] for name in names]) for part in (case.exact, case.tame))
    if fit.nobs - fit.df_resid != len(names):
        return "aliased", 0.0, [f"rank {fit.nobs - fit.df_resid}, not {len(names)}"]
    # An aliased column that the near-collinear ones are built on would change the span of the tame design.
    tame = exact if aliased and np.linalg.matrix_rank(np.hstack([tame, exact])) > np.linalg.matrix_rank(tame) else tame
    sides = -1.0 * (y == 0) if case.family == "poisson" else 2.0 * y - 1
    separated = separated_rows(tame.astype(float), sides)
    if list(fit.separation.rows) != list(used.index[separated]):
        # HiGHS's tolerances fail beside outliers, so exact arithmetic settles a dispute.
        separated = exactly_separated_rows(exact, sides)
    kind = "complete" if separated.all() else "quasi-complete" if separated.any() else "none"
    terms = sorted(names[j] for j in elimination(exact[~separated])[1]) if separated.any() else []
    found = fit.separation
    if (found.kind, list(found.rows), sorted(found.terms)) != (kind, list(used.index[separated]), terms):
        faults.append(
            f"{found.kind} in {len(found.rows)} rows, {found.terms}; not {kind} in {separated.sum()}, {terms}"
        )
    if not fit.converged:
        faults.append("flat to within rounding" if "flat" in fit._model.estimation.no_inference else "did not converge")
    rows = np.ones(len(y), bool) if fit.method == "firth" else ~separated
    if faults or not rows.any():
        return kind, 0.0, faults
    if fit.method == "ml" and separated.any():
        eta = [mpmath.mpf(value) for value in fit.predict(scale="link")[rows]]
    else:
        with mpmath.workdps(60):
            # The maximum is Firth's own, before the fallback moves its intercept.
            maximum = fit._model.maximum
            params = pd.Series(maximum.problem.expand(maximum.solution.coef), fit.params.index)[names]
            eta = list(mpmath.matrix(fit.design_matrix()[names].to_numpy().tolist()) * mpmath.matrix(list(params)))
    x = np.delete(exact[rows], elimination(exact[rows])[0], axis=1)
    weights = used.w.to_numpy() if "w" in used else np.ones(len(y), int)
    distance = distance_to_maximum(case, x, eta, y[rows], weights[rows], fit.method == "firth")
    # With near-collinear columns, even the nearest doubles to the maximum are some way from it.
    terms = np.abs(fit.design_matrix()[fit.params.index].to_numpy()) @ np.abs(fit._model.coefficients.values)
    distance = max(distance - np.finfo(float).eps * np.sqrt(weights @ (terms**2 * np.maximum(y, 1))), 0)
    return kind, distance, [f"{distance:.1e} standard errors from the maximum"] if distance > 1e-6 else []


def reported(check, seed):
    """An error that escapes is a disagreement like any other."""
    try:
        return check(seed)
    except Exception as error:
        return "error", 0.0, [repr(error)]


def run(seeds, check=check):
    """How many cases were of each kind, the largest distance to a maximum, and the disagreements by seed."""
    results = [reported(check, seed) for seed in seeds]
    faults = {seed: found for seed, (_, _, found) in zip(seeds, results) if found}
    return Counter(kind for kind, _, _ in results), max(distance for _, distance, _ in results), faults


def check_in_turn(seed):
    return check(seed, SHAPES[seed % len(SHAPES)])


def report(seeds, check):
    os.environ["GLMFIT_THREADS"] = "1"
    kinds, distance, faults = run(seeds, check=check)
    print(f"{len(seeds):,} designs: {dict(kinds)}. Furthest from a maximum: {distance:.1e} standard errors.")
    print(f"{len(faults)} disagree.", *(f"{seed}: {found}" for seed, found in faults.items()), sep="\n")
    return bool(faults)


def main(first=0, count=10_000):
    return report(range(first, first + count), check_in_turn)


if __name__ == "__main__":
    raise SystemExit(main(*map(int, sys.argv[1:])))

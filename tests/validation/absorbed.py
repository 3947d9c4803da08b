"""Bias and coverage with absorbed effects: python -m tests.validation.absorbed."""

import numpy as np
import pandas as pd
from scipy.special import expit

import glmfit


def short_panel(r, periods, people=300):
    """A logit whose slope is 1, and the true average effect in these rows."""
    person = np.arange(people).repeat(periods)
    level = r.normal(size=people)[person]
    x = r.normal(size=len(person)) + level / 2
    risk = expit(x + level)
    return pd.DataFrame({"person": person, "x": x, "y": r.random(len(x)) < risk}), np.mean(risk * (1 - risk))


def flows(r, origins, destinations=30, is_count=False):
    """A mean whose slope is 0.5. The predictor and the noise are each correlated within an origin."""
    origin, destination = np.divmod(np.arange(origins * destinations), destinations)
    level = r.normal(0, 0.5, origins)[origin] + r.normal(0, 0.5, destinations)[destination]
    trend = np.linspace(-1, 1, destinations)[destination]
    x = r.normal(0, 0.7, len(origin)) + level / 2 + r.normal(0, 0.5, origins)[origin] * trend
    noise = np.exp(r.normal(0, 0.5, origins)[origin] * trend - trend**2 / 8) * r.gamma(4, 0.25, len(x))
    mean = np.exp(0.5 * x + level + 1) * noise
    return pd.DataFrame(
        {"origin": origin, "destination": destination, "x": x, "y": r.poisson(mean) if is_count else mean}
    )


def policy(r, regions, treated=3, years=12):
    """Counts whose log mean rises by 0.5 in the treated regions' later years, and drifts within each region."""
    region, year = np.indices((regions, years)).reshape(2, -1)
    x, drift = (region < treated) & (year >= years // 2), r.normal(0, 0.1, (regions, years)).cumsum(axis=1).ravel()
    y = r.poisson(np.exp(2 + 0.5 * x + drift + 0.05 * year))
    return pd.DataFrame({"region": region, "year": year, "x": x * 1, "y": y})


def judged(table, truth):
    row = table.to_frame().iloc[0]
    return row.estimate / truth - 1, row.conf_low < truth < row.conf_high


def report(name, results):
    bias, coverage = np.mean(results, axis=0)
    print(f"{name:62} bias {bias:+6.1%}   coverage {coverage:5.1%}")


def study(repeats=500, seed=0):
    r = np.random.default_rng(seed)
    for periods in (4, 5, 8, 16):
        results = {"uncorrected": [], "corrected": [], "average effect": []}
        for _ in range(repeats):
            data, effect = short_panel(r, periods)
            plain, fit = (glmfit.logit("y ~ x | person", data, bias_correction=asked) for asked in (False, True))
            results["uncorrected"].append(judged(plain.coefficients(), 1))
            results["corrected"].append(judged(fit.coefficients(), 1))
            results["average effect"].append(judged(fit.marginal_effects(), effect))
        for name, found in results.items():
            report(f"Logit, 300 people, {periods} periods, {name}", found)
    for origins, is_count in ((10, False), (40, False), (40, True)):
        samples = [flows(r, origins, is_count=is_count) for _ in range(repeats)]
        for vcov in ("CR1", "CR2"):
            fits = (
                glmfit.glm("y ~ x | origin + destination", data, "poisson", cluster="origin", vcov=vcov)
                for data in samples
            )
            name = f"Two-way {'Poisson' if is_count else 'PPML'}, {origins} clusters, {vcov}"
            report(name, [judged(fit.coefficients(), 0.5) for fit in fits])
    for regions in (6, 20):
        samples = [policy(r, regions) for _ in range(repeats)]
        for vcov in ("CR1", "CR2"):
            fits = (glmfit.glm("y ~ x | region + year", d, "poisson", cluster="region", vcov=vcov) for d in samples)
            report(f"Two-way Poisson, 3 of {regions} treated, {vcov}", [judged(f.coefficients(), 0.5) for f in fits])


if __name__ == "__main__":
    study()

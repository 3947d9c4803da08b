"""Random mixed models against lme4: python -m tests.validation.mixed_designs FOLDER [first seed, and count]

The first run writes the data to the folder and fits them with R, so Rscript and lme4 must be on the path.
"""

import subprocess
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import glmfit
from glmfit.families import LINKS

TERMS = (
    "(1 | g)",
    "(1 | g)",
    "(1 + t | g)",
    "(1 + t || g)",
    "(1 + t + z | g)",
    "(1 | top/g)",
    "(1 | g) + (1 | item)",
    "(1 + t | g) + (1 | item)",
)
OUTCOMES = ("logit", "logit", "logit", "trials", "poisson", "poisson", "probit", "cloglog")
# lme4 stops its own search, and that for the modes, within about this much.
SLACK = 1e-3
LME4 = """
suppressMessages(library(lme4))
folder <- commandArgs(TRUE)[1]
cases <- read.csv(file.path(folder, "cases.csv"))
out <- file(file.path(folder, "lme4.tsv"), "w")
for (i in seq_len(nrow(cases))) {
  data <- read.csv(file.path(folder, paste0(cases$seed[i], ".csv")))
  family <- if (cases$family[i] == "poisson") poisson() else binomial(cases$link[i])
  control <- glmerControl(calc.derivs = FALSE, check.nobs.vs.nRE = "ignore", check.scaleX = "ignore")
  fit <- try(suppressMessages(suppressWarnings(glmer(cases$formula[i], data, family, control = control))), TRUE)
  if (inherits(fit, "try-error")) next
  blocks <- VarCorr(fit)
  named <- sapply(seq_along(blocks), function(k) paste(names(blocks)[k], rownames(blocks[[k]])[1]))
  entries <- sapply(blocks, function(block) paste(sprintf("%.17g", block), collapse = " "))
  fields <- c(cases$seed[i], sprintf("%.17g", logLik(fit)), paste(sprintf("%.17g", fixef(fit)), collapse = " "))
  writeLines(paste(c(fields, paste(named, entries, sep = "=", collapse = ";")), collapse = "\\t"), out)
  flush(out)
}
"""


def design(seed):
    """Uneven groups, some of one row; variances from 0 to large; correlations up to ±1; and unscaled columns."""
    rng = np.random.default_rng(seed)
    terms, outcome = rng.choice(TERMS), rng.choice(OUTCOMES)
    groups, typical = rng.choice([5, 12, 30, 80]), rng.choice([3, 6, 15])
    g = np.repeat(np.arange(groups), 1 + rng.negative_binomial(2, 2 / (2 + typical + 40 / groups), groups))
    rows = pd.DataFrame(rng.normal(size=(len(g), 3)), columns=["x", "t", "z"])
    rows = rows.assign(g=g, top=g // 3 % 8, item=rng.integers(0, rng.choice([4, 15]), len(g)))
    sizes = rng.choice([0, 0.3, 0.8, 1.5, 3], 4) * (0.5 if outcome == "poisson" else 1)
    first, second = rng.normal(size=(2, groups))
    rho = rng.choice([0, 0.5, -1, 1])
    eta = rng.choice([-1.5, 0, 0.5]) + 0.6 * rows.x + 0.3 * rows.t + sizes[0] * first[g]
    eta += ("t " in terms) * sizes[1] / 2 * (rho * first + np.sqrt(1 - rho**2) * second)[g] * rows.t
    eta += ("item" in terms) * sizes[2] * rng.normal(size=15)[rows.item]
    eta += ("top" in terms) * sizes[3] * rng.normal(size=8)[rows.top]
    link = outcome if outcome in LINKS else "log" if outcome == "poisson" else "logit"
    mean, trials = LINKS[link].inverse(eta.to_numpy()), rng.integers(1, 20, len(g)) if outcome == "trials" else 1
    rows["y"] = rng.poisson(mean) if outcome == "poisson" else rng.binomial(trials, mean)
    rows = rows.assign(others=trials - rows.y, x=rows.x * rng.choice([1, 1, 100]), t=rows.t + rng.choice([0, 0, 5]))
    formula = f"{'cbind(y, others)' if outcome == 'trials' else 'y'} ~ x + t + {terms}"
    return rows, formula, "poisson" if outcome == "poisson" else "binomial", link


def from_lme4(folder, seeds):
    if not (folder / "lme4.tsv").exists():
        folder.mkdir(exist_ok=True)
        cases = []
        for seed in seeds:
            rows, *case = design(seed)
            rows.to_csv(folder / f"{seed}.csv", index=False)
            cases.append([seed, *case])
        pd.DataFrame(cases, columns=["seed", "formula", "family", "link"]).to_csv(folder / "cases.csv")
        (folder / "fit.R").write_text(LME4)
        subprocess.run(["Rscript", folder / "fit.R", folder], check=True)
    lines = (line.split("\t") for line in (folder / "lme4.tsv").read_text().splitlines())
    return {int(seed): (float(llf), np.array(beta.split(), float), blocks) for seed, llf, beta, blocks in lines}


def value_at(fit, beta, blocks):
    """Our log-likelihood at lme4's estimates."""
    maximum, spec = fit._model.maximum, fit._model.spec
    likelihood, covariance = maximum.likelihood, np.zeros_like(fit._model.details.loadings)
    starts = dict(zip((t.group[-1] for t in spec.random), np.cumsum([0, *(t.width for t in spec.random)])))
    for block in blocks.split(";"):
        (group, effect), entries = block.split("=")[0].split(), np.array(block.split("=")[1].split(), float)
        start, width = starts[group.split(":")[0].split(".")[0]] + (effect == "t"), round(len(entries) ** 0.5)
        covariance[start : start + width, start : start + width] = entries.reshape(width, width)
    undo = np.linalg.inv(likelihood.loadings.scaling)
    lower = np.linalg.cholesky(undo @ covariance @ undo.T + 1e-11 * np.eye(len(undo)))
    with np.errstate(all="ignore"):
        return likelihood.log_likelihood(np.append(beta, lower[likelihood.loadings.is_free]))


def verdict(seed, theirs):
    rows, formula, family, link = design(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = glmfit.glm(formula, rows, family, link, quadrature=1)
            default = glmfit.glm(formula, rows, family, link)
            str(default), default.variance_components(), default.marginal_effects()
        except glmfit.DataError as error:
            return f"refused: {str(error)[:60]}"
        except Exception as error:
            return f"FAULT: {error!r}"
    messages = [str(item.message) for item in caught if item.category is not glmfit.SeparationWarning]
    if others := [message for message in messages if not message.endswith("in place of the random ones.")]:
        return f"FAULT: {others[0][:60]}"
    return f"{compared(fit, theirs)}{'; warned of a variance without bound' if messages else ''}"


def compared(fit, theirs):
    if fit.separation:
        return "separated"
    if theirs is None:
        return "fitted, where lme4 failed"
    if fit.llf >= theirs[0] - SLACK:
        return "higher than lme4" if fit.llf > theirs[0] + 10 * SLACK else "level with lme4"
    # Under another link lme4 takes the expected curvature for Laplace's, and under any its modes can stop short.
    if fit.llf >= value_at(fit, *theirs[1:]) - SLACK:
        return f"as high as at lme4's estimates, under the {fit.family.link.name} link"
    return "FAULT: lower than lme4"


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:] or (0, 1000))
    seeds = range(first, first + count)
    known, counts, slowest = from_lme4(Path(sys.argv[1]), seeds), Counter(), (0.0, 0)
    for seed in seeds:
        began = time.perf_counter()
        counts[found := verdict(seed, known.get(seed))] += 1
        slowest = max(slowest, (spent := time.perf_counter() - began, seed))
        if found.startswith("FAULT") or spent > 30:
            print(seed, found, f"{spent:.0f} s", flush=True)
    print(*(f"{number:5} {name}" for name, number in sorted(counts.items())), sep="\n")
    print(f"Slowest: seed {slowest[1]}, {slowest[0]:.1f} s")

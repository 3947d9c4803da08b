"""Write the fixtures that today's format version lacks: `python -m tests.data.saved.make`.

The files stand for those that users have saved, so one that exists is never written again.
"""

import json
import warnings
from pathlib import Path

import glmfit
from glmfit.saving.file import VERSION
from tests.support import dataset

FOLDER = Path(__file__).parent
#: For each file: the data set, the model, its formula and its options.
MODELS = {
    "logit": ("birthwt", "logit", "low ~ bs(age, df=4) + log(lwt) + C(race, Sum) * smoke", {"vcov": "HC1"}),
    "firth": ("endometrial", "logit", "HG ~ NV + center(PI) + I(EH / EH.mean())", {}),
    "separated": ("endometrial", "logit", "HG ~ NV + pd.cut(PI, [-1, 15, 60]) + EH", {"firth": False}),
    "negative_binomial": ("quine", "glm", "Days ~ Eth + Age", {"family": "negative_binomial"}),
    "gamma": ("trees", "glm", "Volume ~ poly(Girth, 2) + offset(log(Height))", {"family": "gamma", "link": "log"}),
    "multinomial": ("womenlf", "multinomial", "partic ~ cr(hincome, df=3, constraints='center') + children", {}),
    "one_vs_rest": ("womenlf", "one_vs_rest", "partic ~ standardize(hincome) + children", {}),
    "ordinal": (
        "housing",
        "ordinal",
        "Sat ~ Infl + Cont",
        {"order": ["Low", "Medium", "High"], "freq_weights": "Freq"},
    ),
    "conditional_logit": ("infert", "conditional_logit", "case ~ spontaneous + C(induced)", {"strata": "stratum"}),
    "elastic_net": ("birthwt", "elastic_net", "low ~ age + lwt + race + smoke", {"alpha": [0.1, 0.02, 0.001]}),
}
#: Those that version 1 could not hold.
LATER = {
    "clustered": ("contraception", "logit", "use ~ age + urban", {"cluster": "district"}),
    "gee": ("contraception", "logit", "use ~ age + urban", {"cluster": "district", "correlation": "exchangeable"}),
    "absorbed": ("quine", "glm", "Days ~ Eth + Sex | Age", {"family": "poisson", "vcov": "HC1"}),
    "spline": ("birthwt", "logit", "low ~ rcs(lwt, 3) + ns(age, df=2)", {}),
    "mixed": ("contraception", "logit", "use ~ age + urban + (1 + urban | district)", {}),
    "mixed_ordinal": ("wine", "ordinal", "rating ~ temp + (1 | judge)", {}),
    "survey": ("nhanes2", "logit", "highbp ~ race + region", {"survey": glmfit.Survey("weight", "stratum", "psu")}),
    "pooled": ("pima_missing", "logit", "diabetes ~ glu + skin", {"missing": "impute"}),
    "rare_levels": ("birthwt", "logit", "low ~ C(ftv, min_count=10) + lwt", {}),
}
EVERY = MODELS | LATER


def fitted(name):
    data, model, formula, options = EVERY[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", glmfit.SeparationWarning)
        return getattr(glmfit, model)(formula, dataset(data), **options)


def numbers(fit, name):
    """What a later release must reproduce from the file, as text so that infinities are valid JSON."""
    found = {
        "params": fit.params,
        "predictions": fit.predict(dataset(EVERY[name][0]).iloc[::23], scale="link"),
        "means": fit.predict(dataset(EVERY[name][0])).iloc[::23],
        "ratios": fit.ratios().to_frame()["estimate"],
    }
    if name != "elastic_net":
        found |= {"bse": fit.bse, "limits": fit.conf_int()}
    return {key: list(map(repr, values.to_numpy().ravel().tolist())) for key, values in found.items()}


def write(names):
    for name in (name for name in names if not (FOLDER / f"v{VERSION}_{name}.json").exists()):
        fit = fitted(name)
        fit.save(FOLDER / f"v{VERSION}_{name}.json", groups="|" in fit.formula)
        with (FOLDER / f"v{VERSION}_expected.jsonl").open("a") as file:
            file.write(json.dumps({"name": name} | numbers(fit, name)) + "\n")


if __name__ == "__main__":
    write(EVERY)

"""Write the version 1 fixtures: `python -m tests.data.saved.make`.

The files stand for those that users have saved. Once version 1 is released they must never be written again.
"""

import json
import warnings
from pathlib import Path

import glmfit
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


def fitted(name):
    data, model, formula, options = MODELS[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", glmfit.SeparationWarning)
        return getattr(glmfit, model)(formula, dataset(data), **options)


def numbers(fit, name):
    """What a later release must reproduce from the file, as text so that infinities are valid JSON."""
    found = {
        "params": fit.params,
        "predictions": fit.predict(dataset(MODELS[name][0]).iloc[::23], scale="link"),
        "means": fit.predict(dataset(MODELS[name][0])).iloc[::23],
        "ratios": fit.ratios().to_frame()["estimate"],
    }
    if name != "elastic_net":
        found |= {"bse": fit.bse, "limits": fit.conf_int()}
    return {key: list(map(repr, values.to_numpy().ravel().tolist())) for key, values in found.items()}


if __name__ == "__main__":
    fits = {name: fitted(name) for name in MODELS}
    for name, fit in fits.items():
        fit.save(FOLDER / f"v1_{name}.json")
    lines = (json.dumps({"name": name} | numbers(fit, name)) + "\n" for name, fit in fits.items())
    (FOLDER / "v1_expected.jsonl").write_text("".join(lines))

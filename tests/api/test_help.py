"""`help()`, an editor and docs/api.md each cover the whole public interface."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import matplotlib.pyplot as plt
import numpy as np
import pytest

import glmfit
from glmfit.inference.separation import Separation
from glmfit.report.checks import Check
from glmfit.report.performance.calibration import Calibration
from glmfit.report.performance.classification import Classification
from glmfit.report.performance.discrimination import Roc
from glmfit.report.performance.sheets import Curve
from glmfit.report.ratio_curve import RatioCurve
from glmfit.sklearn import GLMClassifier, GLMRegressor

ROOT = Path(__file__).parents[2]
#: Calls return these, so their constructors are not for users.
RESULTS = [
    glmfit.Fit,
    glmfit.PenalisedFit,
    glmfit.Table,
    glmfit.Imputations,
    glmfit.Assessment,
    Curve,
    Roc,
    RatioCurve,
    Calibration,
    Classification,
    Check,
    Separation,
]
TOP = {name: getattr(glmfit, name) for name in glmfit.__all__ if name != "datasets"}
TOP |= {"datasets.load": glmfit.datasets.load} | {cls.__name__: cls for cls in (*RESULTS, GLMClassifier, GLMRegressor)}


def members(cls):
    """glmfit's public methods and properties, but for those that a public base class already explains."""
    bases = [base for base in cls.__mro__[1:] if base in TOP.values()]
    for name, member in inspect.getmembers(cls):
        function = member.fget if isinstance(member, property) else member
        if name.startswith("_") or not inspect.isroutine(function):
            continue
        is_ours = (getattr(function, "__module__", None) or "").startswith("glmfit")
        is_explained = any(inspect.getdoc(getattr(base, name, None)) == inspect.getdoc(member) for base in bases)
        if is_ours and not is_explained:
            yield f"{cls.__name__}.{name}", member


PUBLIC = TOP | {name: member for cls in TOP.values() if inspect.isclass(cls) for name, member in members(cls)}
CALLS = {name: call for name, call in PUBLIC.items() if not isinstance(call, property)}


def parameters(call):
    if isinstance(call, property) or call in RESULTS or (inspect.isclass(call) and issubclass(call, Exception)):
        return {}
    return {name: one for name, one in inspect.signature(call).parameters.items() if name != "self"}


def hints(call):
    if isinstance(call, property):
        return get_type_hints(call.fget)
    return get_type_hints(call) | (get_type_hints(call.__init__) if inspect.isclass(call) else {})


def choices(hint):
    return get_args(hint) if get_origin(hint) is Literal else [one for part in get_args(hint) for one in choices(part)]


def section(call, heading):
    """The entries under a heading of the docstring, by name."""
    found = re.search(rf"^{heading}:\n((?:    .*\n?)+)", inspect.getdoc(call), re.MULTILINE)
    return dict(re.findall(r"^    (\w+): (.*(?:\n        .*)*)", found[1] if found else "", re.MULTILINE))


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_explains_each_argument_and_the_result(name):
    call = PUBLIC[name]
    assert inspect.getdoc(call)
    assert section(call, "Args").keys() == parameters(call).keys()
    if inspect.isroutine(call) and hints(call)["return"] is not type(None):
        assert "\nReturns:\n" in inspect.getdoc(call)


@pytest.mark.parametrize("name", CALLS)
def test_the_docstring_gives_the_choices_and_defaults(name):
    call = CALLS[name]
    for argument, text in section(call, "Args").items():
        default = parameters(call)[argument].default
        if default is not None and default is not inspect.Parameter.empty:
            assert "default" in text, argument
        # The links depend on the family, and only glm() lists all the families.
        if argument not in ("family", "link") or name in ("glm", "ordinal", "elastic_net"):
            for choice in choices(hints(call)[argument]):
                assert (f'`"{choice}"`' if isinstance(choice, str) else f"`{choice}`") in text, argument


@pytest.mark.parametrize("cls", RESULTS, ids=lambda cls: cls.__name__)
def test_a_results_attributes_are_typed(cls):
    assert section(cls, "Attributes").keys() <= get_type_hints(cls).keys()


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")
@pytest.mark.parametrize("name", ["glmfit", *CALLS])
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    names = {"glmfit": glmfit, "np": np}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(CALLS.get(name, glmfit)), names, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example)
    plt.close("all")
    assert attempted and not failed


@pytest.mark.parametrize("name", PUBLIC)
def test_arguments_and_results_have_real_types(name):
    call = PUBLIC[name]
    for argument in [*parameters(call), *([] if inspect.isclass(call) else ["return"])]:
        assert hints(call)[argument] is not Any, argument


def test_type_hints_resolve_without_the_optional_extras():
    code = """
import inspect, sys, typing
sys.modules.update(dict.fromkeys(["matplotlib", "docx", "dask", "sklearn", "polars", "pyarrow"]))
import glmfit
from glmfit.report import checks, performance
found = [getattr(glmfit, name) for name in glmfit.__all__] + [checks.Check, performance.Roc]
found += [getattr(member, "fget", member) for one in found for _, member in inspect.getmembers(one)]
ours = [one for one in found if inspect.isfunction(one) and one.__module__.startswith("glmfit")]
print(len([typing.get_type_hints(one) for one in ours]))
"""
    assert int(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout) > 100


def test_shared_options_have_one_default_and_one_type():
    shared = {name: one for name, one in parameters(glmfit.logit).items() if one.kind is one.KEYWORD_ONLY}
    for call in TOP.values():
        if inspect.isfunction(call):
            assert all(one == shared[name] for name, one in parameters(call).items() if name in shared), call


def reference_entry(name):
    """How docs/api.md writes a call: its arguments and defaults, with `...` for the options that the models share."""
    call = PUBLIC[name]
    if isinstance(call, property) or (inspect.isclass(call) and not parameters(call)):
        return name
    is_model = "missing" in parameters(call)
    shared = parameters(glmfit.logit).keys() - {"formula", "data"} if is_model else ()
    own = [one.replace(annotation=one.empty) for key, one in parameters(call).items() if key not in shared]
    return name + str(inspect.Signature(own)).replace("'", '"')[:-1] + (", ...)" if is_model else ")")


def test_the_reference_page_lists_every_call_with_its_signature():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    listed = set(re.findall(r"^\| `([^`]+)` \|", page, re.MULTILINE))
    # What both kinds of fit have is listed once, under Fit.
    names = [
        name for name in PUBLIC if not (name.startswith("PenalisedFit.") and name.removeprefix("Penalised") in PUBLIC)
    ]
    options = [one for one in parameters(glmfit.logit).values() if one.kind is one.KEYWORD_ONLY]
    written = {f"{one.name}={one.default!r}".replace("'", '"') for one in options}
    assert listed == set(map(reference_entry, names)) | written

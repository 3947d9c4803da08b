import ast
import subprocess
import sys
from pathlib import Path

import pytest

import glmfit
from glmfit.errors import optional

PACKAGE = Path(glmfit.__file__).parent
# From the bottom up: a layer imports only from itself and those before it.
LAYERS = [
    "arrays",
    "typing",
    "deferred",
    "errors",
    "progress",
    "schema",
    "datasets",
    "families",
    "design",
    "formula",
    "objectives",
    "solvers",
    "models",
    "separation",
    "fitting",
    "covariance",
    "inference",
    "hypotheses",
    "estimands",
    "diagnostics",
    "resampling",
    "saving",
    "report",
    "api",
    "sklearn",
    "__init__",
]
PEERS = {"statsmodels", "glum", "pyfixest", "rustystats", "firthmodels", "marginaleffects", "dask_glm"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_imports_run_one_way():
    for path in PACKAGE.rglob("*.py"):
        layer = LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for package, *rest in imports(path):
            assert package not in PEERS, path
            assert package != "glmfit" or (rest and rest[0] in LAYERS[: layer + 1]), (path, rest)


def test_a_first_fit_imports_nothing_slow_or_optional():
    code = "import sys, glmfit; glmfit.logit('low ~ age + race', glmfit.datasets.load('birthwt')); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "glmfit" in loaded
    assert not {
        "glmfit.report.table",
        "scipy.special",
        "scipy.stats",
        "scipy.optimize",
        "matplotlib",
        "docx",
        "dask",
        "sklearn",
        "polars",
    } & set(loaded)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(ImportError, match=r'pip install ".\[word\]"'):
        optional("docx", "word")

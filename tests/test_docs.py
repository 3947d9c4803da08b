"""The manual's examples run, and the README shows what they print."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if "```python" in page.read_text("utf-8")
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    if page.name == "README.md":
        assert capsys.readouterr().out == "".join(blocks(page, "text"))
    assert len(names) > 2


def test_quick_start(capsys):
    runpy.run_path(str(ROOT / "docs" / "quickstart.py"))
    printed = capsys.readouterr().out
    for words in ("Logistic regression: low", "Odds ratios", "Marginal effects", "all 13 rows with NV = 1 have HG = 1"):
        assert words in printed
    assert max(map(len, printed.splitlines())) <= 100

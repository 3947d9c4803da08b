import io
import pickle
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import glmfit

LEVELS = ["007", "1e5", "<b>x</b>", "5%_a|b & c", "$1 to $2", "[x]*\\ ~^#{}", "bell\x07\nring", "≥ 65"]


@pytest.fixture
def table(data):
    return glmfit.logit("y ~ x + odd", data.assign(odd=np.resize(LEVELS, len(data)))).odds_ratios()


def test_text_keeps_labels_as_they_are(table):
    assert all(f"\n  {level} " in str(table) for level in LEVELS[:6])
    assert "bell  ring" in str(table)


def test_html_is_well_formed_and_holds_the_labels_as_text(table):
    root = ElementTree.fromstring(table.to_html())
    assert set(LEVELS[:6]) <= {"".join(cell.itertext()) for cell in root.iter("td")}
    assert root.find(".//b") is None
    assert not any(text.count("$") > 1 for text in root.itertext())


def test_markdown_rows_all_have_the_same_cells(table):
    text = table.to_markdown()
    assert {len(re.split(r"(?<!\\)\|", line)) for line in text.splitlines() if line.startswith("|")} == {7}
    assert all(escaped in text for escaped in (r"\<b>", r"\$1 to \$2", r"5%\_a\|b", "007", "1e5"))


def test_latex_escapes(table):
    text = table.with_title("50% of $x").to_latex()
    assert all(part in text for part in (r"\caption{50\% of \$x}", r"\toprule", r"5\%\_a$|$b \& c", r"$\geq$ 65"))


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("Śląskie", r"\'{S}l{\fontencoding{T1}\selectfont\k{a}}skie"),
        ("Hà Nội", r"H\`{a} N\d{\^{o}}i"),
        ("Ha\u0300", r"H\`{a}"),
        ("«x", r"{\fontencoding{T1}\selectfont\guillemotleft}x"),
        ("5 € – CO₂", r"5 \texteuro{} \textendash{} CO\textsubscript{2}"),
        ("Ωμ", r"$\Omega$$\mu$"),
        ("東", r"\glmfitchar{東}{{\scriptsize[U+6771]}\allowbreak{}}"),
    ],
)
def test_latex_spells_out_other_characters(table, text, want):
    written = table.with_title(text).to_latex()
    assert f"{{{want}}}\n" in written
    assert (r"\providecommand" in written) == (r"\glmfitchar" in want)


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex", "lualatex"])
def test_latex_compiles(table, data, tmp_path, engine):
    if not shutil.which(engine):
        pytest.skip(f"needs {engine}")
    fit = glmfit.logit("y ~ x * g", data)
    codes = [*range(0xA0, 0x460), *range(0x1E00, 0x2300), 0x6771, 0xFFFD, 0x1F600]
    titled = [table.with_title(" ".join(map(chr, codes[i : i + 200]))) for i in range(0, len(codes), 200)]
    tables = (table, fit.summary(), fit.check(), glmfit.compare([fit, fit]), *titled)
    body = r"\clearpage".join(t.to_latex() for t in tables) + r"\listoftables"
    source = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + body + r"\end{document}"
    (tmp_path / "t.tex").write_text(source, encoding="utf-8")
    # The second run reads the list of tables.
    for _ in range(2):
        done = subprocess.run([engine, "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout[-1000:]
    assert b"Missing character" not in (tmp_path / "t.log").read_bytes()


def test_word_holds_the_same_cells(table, tmp_path):
    docx = pytest.importorskip("docx")
    table.to_docx(tmp_path / "t.docx")
    (written,) = docx.Document(str(tmp_path / "t.docx")).tables
    assert [cell.text for cell in written.rows[0].cells] == ["", "events/N (%)", "odds ratio", "95% CI", "p"]
    assert {*LEVELS[:6], "bell  ring"} <= {row.cells[0].text for row in written.rows}


def test_word_appends_to_an_open_document(table, data):
    document = pytest.importorskip("docx").Document()
    table.to_docx(document)
    glmfit.crude_and_adjusted("y ~ x + g", data).to_docx(document)
    document.save(io.BytesIO())
    assert [cell.text for cell in document.tables[1].rows[0].cells][2:] == ["Crude", "Crude", "Adjusted", "Adjusted"]


def test_text_fits_100_columns(data):
    name = "a_long_name_" * 12
    frame = data.rename(columns={"x": name}).assign(g=data.g * 90, z=data.z * 1e-9)
    fit = glmfit.logit(f"y ~ {name} * g + z", frame)
    tables = [fit, fit.odds_ratios(), fit.marginal_effects(by="g"), fit.check(), glmfit.compare([fit] * 7)]
    assert max(len(line) for table in tables for line in str(table).splitlines()) <= 100
    assert "Model 7" in str(tables[-1])


def test_numbers_line_up_on_their_points(endometrial):
    lines = str(glmfit.logit("HG ~ PI + EH", endometrial)).splitlines()
    assert len({line.index(".") for line in lines if line.startswith(("Intercept", "PI", "EH"))}) == 1


def test_a_long_table_shows_its_ends_and_exports_all(data):
    table = glmfit.logit("y ~ x", data).predictions()
    assert len(str(table).splitlines()) < 25
    assert table.to_html().count("<tr") == len(data) + 1


def test_tables_pickle(data):
    fit = glmfit.logit("y ~ x + g", data)
    made = [fit.summary(), fit.odds_ratios(), fit.anova(), fit.predictions(), fit.roc(), fit.calibration(), fit.check()]
    assert [str(pickle.loads(pickle.dumps(table))) for table in made] == list(map(str, made))


def test_text_formats_write_their_file(table, tmp_path):
    for export in (table.to_latex, table.to_markdown):
        assert export(tmp_path / "t") == export() == (tmp_path / "t").read_text("utf-8")
    assert table.to_html(str(tmp_path / "t")) == table.to_html()
    assert "≥ 65" in ElementTree.fromstring((tmp_path / "t").read_text("ascii")).itertext()


@pytest.fixture
def wide(data):
    return glmfit.compare([glmfit.logit("y ~ x * g", data)] * 5)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("size", ["10pt", "12pt"])
def test_latex_stays_on_the_page(wide, data, size, tmp_path):
    long = glmfit.glm("size ~ C(k)", data.assign(k=data.index % 70), "gamma", "log").ratios()
    fit = glmfit.logit("y ~ x * g", data)
    named = glmfit.compare({"A model with a long name " * 3: fit, "Other": fit}, labels={"x": "A long label " * 9})
    body = "".join(table.to_latex() for table in (wide, long, named, fit.check(), fit.summary(), fit.predictions()))
    source = rf"\documentclass[{size}]{{article}}\usepackage{{booktabs}}\begin{{document}}{body}"
    (tmp_path / "t.tex").write_text(source + r"\typeout{tables=\thetable}\end{document}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", "t.tex"], cwd=tmp_path, capture_output=True)
    assert b"tables=6" in done.stdout and not re.findall(rb"Overfull.*|Float too large.*", done.stdout)
    assert re.findall(r"\\quad (\d+) &", long.to_latex()) == list(map(str, range(70)))
    assert re.findall(r"Model (\d)", wide.to_latex()) == list("12345")


def test_word_stays_on_the_page(wide):
    document = pytest.importorskip("docx").Document()
    wide.to_docx(document)
    page = document.sections[0]
    room = page.page_width - page.left_margin - page.right_margin
    assert all(sum(column.width for column in t.columns) <= 1.001 * room for t in document.tables)
    names = [cell.text for t in document.tables for cell in t.rows[0].cells[1::2]]
    assert names == [f"Model {k}" for k in range(1, 6)] and len(document.tables) > 1

import shutil
import subprocess

import pytest
from pypdf import PdfReader

from reports.core.document import Cell, Column, Table
from reports.core.formatting import build_estimate_cell
from reports.core.tables import extract_columns, format_latex

MARKUP = r"[a]_b & 5% \input{x} $^~#"
ESTIMATE = {"value": 0.123456, "low": 0.1, "high": 0.2}
TABLE = Table(
    [Column("Trip"), Column("Count", True), Column("Offset", True), Column("PR-AUC", True)],
    [
        [MARKUP, "12,345", "−0.50", build_estimate_cell(ESTIMATE)],
        [Cell("007", strong=True), "3", "", build_estimate_cell(None)],
    ],
    f"F at β = 2, x26 × z27, {MARKUP}",
    name="scores",
)


def test_columns_hold_unrounded_numbers_and_unchanged_text():
    assert extract_columns(TABLE) == {
        "Trip": [MARKUP, "007"],
        "Count": [12345, 3],
        "Offset": [-0.5, None],
        "PR-AUC": [0.123456, None],
        "PR-AUC low": [0.1, None],
        "PR-AUC high": [0.2, None],
    }


def test_latex_markup_is_escaped():
    escaped = r"{[}a{]}\_b \& 5\% \textbackslash{}input\{x\} \$\^{}\textasciitilde{}\#"
    assert format_latex(TABLE).count(escaped) == 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(tmp_path):
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    source = f"{preamble}\n{format_latex(TABLE, 'Simulated data')}\\end{{document}}"
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"]
    subprocess.run(command, cwd=tmp_path, check=True)
    text = PdfReader(tmp_path / "paper.pdf").pages[0].extract_text()
    assert all(expected in text for expected in ("Simulated data", "12,345", "0.10 to 0.20"))

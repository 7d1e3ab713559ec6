"""Export a document's tables: as typed columns for a CSV file, and as LaTeX."""

import re
from collections.abc import Sequence

from reports.core.document import Cell, Document, Table

MAX_UNWRAPPED_LENGTH = 50
"""In LaTeX, a column with a longer sentence is set as paragraphs."""

_FORMATTED_NUMBER = re.compile(r"−?\d{1,3}(,\d{3})*(\.\d+)?")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # These would be arguments of \\.
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": "$<$", ">": "$>$", "−": "$-$", "≥": r"$\geq$", "β": r"$\beta$", "×": r"$\times$"}
    | {"\xa0": "~", "\n": " ", "\r": " "}
)


def find_named_tables(document: Document) -> list[Table]:
    """Return the tables of `document` that have a `name`, in order."""
    blocks = (block for section in document.sections for block in section.blocks)
    return [block for block in blocks if isinstance(block, Table) and block.name]


def extract_columns(table: Table) -> dict[str, Sequence[str | float | None]]:
    """Return the table's data by column title, with numbers as numbers.

    A column whose cells have `values` becomes one unrounded column for each key, such as
    "PR-AUC", "PR-AUC low" and "PR-AUC high". A cell that lacks the key gives None.
    """
    columns: dict[str, Sequence[str | float | None]] = {}
    for index, column in enumerate(table.columns):
        cells = [row[index] for row in table.cells]
        texts = [f"{cell.text} ({cell.note})" if cell.note else cell.text for cell in cells]
        if keys := dict.fromkeys(key for cell in cells for key in cell.values):
            for key in keys:
                title = column.title if key == "value" else f"{column.title} {key}"
                columns[title] = [cell.values.get(key) for cell in cells]
        elif column.numeric and all(map(_FORMATTED_NUMBER.fullmatch, filter(None, texts))):
            columns[column.title] = [_parse_number(text) if text else None for text in texts]
        else:
            columns[column.title] = texts
    return columns


def format_latex(table: Table, stamp: str = "") -> str:
    """Return the table as a LaTeX float, which needs the packages `booktabs` and `graphicx`.

    Args:
        table: Its `name` gives the label `tab:NAME`.
        stamp: A warning to start the caption with. Default "", for none.
    """
    rows = table.cells
    alignments = ["r" if column.numeric else "l" for column in table.columns]
    column_types = [
        r"p{0.5\linewidth}"
        if any(
            len(row[index].text) > MAX_UNWRAPPED_LENGTH and " " in row[index].text for row in rows
        )
        else alignment
        for index, alignment in enumerate(alignments)
    ]
    header = [Cell(column.title) for column in table.columns]
    header_line, *row_lines = (
        " & ".join(map(_format_latex_cell, row, alignments, strict=True)) + r" \\"
        for row in (header, *rows)
    )
    caption = f"{stamp}. {table.caption}" if stamp else table.caption
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{caption.translate(_LATEX_ESCAPES)}}}",
        rf"\label{{tab:{table.name}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(column_types)}}}",
        r"\toprule",
        header_line,
        r"\midrule",
        *row_lines,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _format_latex_cell(cell: Cell, alignment: str) -> str:
    text, note = cell.text.translate(_LATEX_ESCAPES), cell.note.translate(_LATEX_ESCAPES)
    if cell.strong:
        text = rf"\textbf{{{text}}}"
    if not note:
        return text
    stacked = rf"{text}\\[-2pt]{{\scriptsize {note}}}"
    return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}{stacked}\end{{tabular}}"


def _parse_number(text: str) -> float:
    digits = text.replace(",", "").replace("−", "-")
    return float(digits) if "." in digits else int(digits)

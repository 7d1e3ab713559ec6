"""CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import polars as pl

from signals.io.atomic import write_atomically

_FORMULA_PATTERN = r"\s*[=+\-@]"
_NUMBER_PATTERN = r"^[+-][0-9]+\.?[0-9]*$"


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Write `table` as UTF-8 with a byte-order mark, which Excel needs to detect the encoding.

    Text that a spreadsheet would evaluate as a formula is escaped with a leading apostrophe.
    """
    text = pl.col(pl.String)
    is_formula = text.str.contains(f"^{_FORMULA_PATTERN}") & ~text.str.contains(_NUMBER_PATTERN)
    escaped = table.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep())
    with write_atomically(path) as temporary_path:  # polars' own writer does not report ENOSPC.
        temporary_path.write_text(escaped.write_csv(), encoding="utf-8-sig", newline="")


def unescape_formula(cell: str) -> str:
    """Remove the leading apostrophe that `write_csv` added to `cell`, if any."""
    return re.sub(f"^'(?={_FORMULA_PATTERN})", "", cell)

"""Table reading, for the small ones that people type: events, verdicts, claims, lookups."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from signals.errors import InputError
from signals.io.archives import get_file_info, open_file
from signals.io.header import SEPARATORS, CellGrid, LineBuffer, check_width, find_header
from signals.io.numerals import detect_decimal_mark, normalize_numbers
from signals.io.streams import iter_byte_blocks, translate_file_errors
from signals.io.text import decode_blocks, iter_line_blocks
from signals.io.workbooks import WORKBOOK_MAGICS, read_worksheets

MAX_TABLE_BYTES = 64 << 20

_Row = tuple[int, list[str]]


def read_table(
    path: Path,
    expected_names: Collection[str],
    positions: Collection[int] = (),
    encoding: str | None = None,
) -> pl.DataFrame:
    """Return the rows under a table's header, and the `line` of each.

    Names are in lower_snake_case. Cells are stripped text or null, with numbers spelt like 1234.5.

    Args:
        path: Delimited text or a workbook.
        expected_names: The header is the row that has most of these names.
        positions: If no row has any, the columns to return, counted from 1. Default none.
        encoding: The encoding of text. Default: UTF-8, UTF-16 or Windows-1252.
    """

    def score_row(grid: CellGrid, index: int) -> float:
        return len({to_snake_case(cell) for cell in grid.get_row(index) or ()} & expected) / len(
            expected
        )

    expected = set(expected_names)
    with prefix_errors(path):
        grids = _create_grids(_read_content(path), encoding)
        grid, index, score = find_header(list(grids), score_row)
        if score:
            (_, header), *rows = grids[grid](index)
            names = [to_snake_case(cell) for cell in header]
            if duplicates := [name for name in expected_names if names.count(name) > 1]:
                raise InputError(f"Two columns are called {duplicates[0]!r}.")
            return _create_table(names, rows, grid.separator)
        splits = (read_rows(0) for read_rows in grids.values())
        rows = max(splits, key=lambda rows: min((len(cells) for _, cells in rows), default=0))
        width = max((len(cells) for _, cells in rows), default=0)
        if not positions or width < max(positions):
            raise InputError(
                f"No row is a header that names {', '.join(list(expected_names)[:4])}."
            )
        return _create_table(
            [str(i) if i in positions else "" for i in range(1, width + 1)], rows, ""
        )


def to_numbers(cells: pl.Series) -> pl.Series:
    """Return text `cells` as floats, null where a cell is not a finite number."""
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers.set(~numbers.is_finite().fill_null(False), None)


def to_snake_case(name: str) -> str:
    """Return `name` in lower_snake_case, so that `eventID` and `Event ID` are `event_id`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Prefix the message of any `InputError` with `location`, a file or a line."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from error


def _read_content(path: Path) -> bytes:
    content = b""
    with translate_file_errors(), open_file(path) as file:
        for block in iter_byte_blocks(file, get_file_info(path).size):
            content += block
            if len(content) > MAX_TABLE_BYTES:
                raise InputError(f"It is over {MAX_TABLE_BYTES >> 20} MiB, the limit for a table.")
    return content


def _create_grids(
    content: bytes, encoding: str | None
) -> dict[CellGrid, Callable[[int], list[_Row]]]:
    """Return each worksheet, or the text as each separator splits it, with a reader of rows."""
    if content.startswith(WORKBOOK_MAGICS):
        worksheets = read_worksheets(content).values()
        return {
            CellGrid.from_worksheet(worksheet): partial(_read_worksheet_rows, worksheet)
            for worksheet in worksheets
        }
    text = b"".join(iter_line_blocks(decode_blocks([content], encoding)))
    lines = LineBuffer(text)
    return {
        CellGrid.from_text(lines, separator): partial(_read_text_rows, text, lines, separator)
        for separator in [s for s in SEPARATORS if s.encode() in text] or [","]
    }


def _read_worksheet_rows(worksheet: pl.DataFrame, first: int) -> list[_Row]:
    rows = enumerate(worksheet.slice(first).fill_null("").iter_rows(), first + 1)
    return [(line, list(cells)) for line, cells in rows if any(cells)]


def _read_text_rows(text: bytes, lines: LineBuffer, separator: str, first: int) -> list[_Row]:
    body = io.StringIO(text[lines.get_offset(first) :].decode())
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    try:
        rows = [(first + reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise InputError(f"A quote is not closed before line {first + reader.line_num}.") from error
    # A table that was pasted from Markdown ends in a code fence.
    return [(line, row) for line, row in rows if "".join(row).strip() not in ("", "```")]


def _create_table(names: list[str], rows: list[_Row], separator: str) -> pl.DataFrame:
    check_width(len(names))
    for line, cells in rows:
        if "".join(cells[len(names) :]).strip():
            raise InputError(f"Line {line} has more cells than the header has names.")
        if separator and any(_contains_rows(cell, separator, len(names)) for cell in cells):
            raise InputError(f"A quote is not closed before line {line}.")
    columns = {}
    for index, name in enumerate(names):
        if name and name not in columns:
            column = [cells[index] if index < len(cells) else "" for _, cells in rows]
            columns[name] = pl.Series(column, dtype=pl.String)
    mark = detect_decimal_mark(pl.concat(columns.values()), separator)
    table = pl.DataFrame({name: normalize_numbers(cells, mark) for name, cells in columns.items()})
    lines = pl.Series("line", [line for line, _ in rows], pl.Int64)
    return table.select(pl.all().replace("", None)).with_columns(lines)


def _contains_rows(cell: str, separator: str, width: int) -> bool:
    """Return whether `cell` contains whole rows, as it does after an unclosed quote."""
    return any(line.count(separator) == max(width - 1, 1) for line in cell.split("\n")[1:])

"""Source tables: a table of readings from any container, and the header that names its columns."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import polars as pl

from signals.errors import InputError
from signals.io.header import CellGrid, check_width, find_header
from signals.logs.columns.classification import is_unit
from signals.logs.columns.recognition import RecognizedFormat, Recognizer
from signals.logs.parse.metadata import (
    Metadata,
    find_column_units,
    parse_metadata,
    split_title_lines,
)
from signals.trip import AXES

MAX_ROWS = 50_000_000
MAX_DAMAGED_SHARE = 0.05
"""With more bad rows or cells than this, a file is not damaged but has another layout."""

_NUMBER = re.compile(r"\s*[-+−]?[\d.,]*\d[.,]?(e[-+]?\d+)?\s*", re.IGNORECASE)
_MAX_ROWS_BELOW_HEADER = 8
_MAX_WORD_COUNT = 20_000
"""Past this many, the text is prose, and no more of it is tried as a header."""

type Block = tuple[pl.DataFrame, int]
"""Rows whose columns are named by their index, and the count of damaged rows left out."""
type TableReader = Callable[[Recognizer], SourceTable]
"""Opens a table. Raises `InputError` if the recognizer rejects its header."""


@dataclass(frozen=True)
class SourceTable:
    """A recognized table whose rows have yet to be loaded."""

    recognized: RecognizedFormat
    blocks: Iterator[Block]
    metadata: Metadata = field(default_factory=Metadata)
    name: str | None = None
    """The table's own name, in a file that holds several."""
    companions: Mapping[str, TableReader] = field(default_factory=dict)
    """The tables that go with it: any of gps, gravity and calendar."""


@dataclass(frozen=True)
class TableHeader:
    """A recognized header, and its position in a grid."""

    recognized: RecognizedFormat
    grid: CellGrid
    width: int
    row_index: int
    data_index: int
    """The index of the first row of data."""
    metadata: Metadata = field(default_factory=Metadata)


def find_table_header(grids: Sequence[CellGrid], recognize: Recognizer) -> TableHeader:
    """Return the first row that is a log's header, or its first row if the format has none.

    Args:
        grids: The table as each separator splits it.
        recognize: Identifies a header, or raises `InputError`.

    Raises:
        InputError: There is none. The message is that of the row most like a header.
    """
    attempts: list[TableHeader] = []
    remaining_words = _MAX_WORD_COUNT

    def score_row(grid: CellGrid, index: int) -> float:
        nonlocal remaining_words
        cells = grid.get_row(index) or []
        remaining_words -= sum(not cell[-1:].isdigit() or cell[:1].isalpha() for cell in cells)
        if remaining_words < 0:
            return 0
        if grid.separator != " ":
            check_width(len(cells))
        with suppress(InputError):
            attempts.append(header := _parse_header(grid, index, recognize))
            if _matches_data(header):
                # Any sentence can be split at its spaces, so such a header needs a time column.
                has_time = "time" in header.recognized.candidates.indices
                return 1 if has_time or grid.separator != " " else 0.9999
        word_count = sum(bool(cell.strip()) and not is_number(cell) for cell in cells)
        below = grid.get_row(_find_first_data_row(grid, index + 1)) or []
        number_count = sum(map(is_number, below)) if abs(len(below) - len(cells)) <= 1 else 0
        score = 10 * min(word_count, number_count) + (grid.separator != " ") * word_count
        return score / (score + 1)

    grid, index, score = find_header(grids, score_row)
    # The first rows may be damaged. If all are, parsing them gives the more useful message.
    named = [h for h in attempts if h.recognized.format.header and h.grid.separator != " "]
    if likely := attempts[-1:] if score == 1 else [*filter(_matches_data, attempts), *named]:
        return _apply_title_rows(likely[0], recognize)
    _parse_header(grid, index, recognize)
    raise InputError("No row holds numbers in the columns that its header or format names.")


def create_frame_reader(
    frame: pl.DataFrame, damaged_count: int = 0, metadata: Metadata | None = None
) -> TableReader:
    """Return a reader of `frame`, which lost `damaged_count` rows and may have `metadata`."""

    def read_frame(recognize: Recognizer) -> SourceTable:
        check_width(frame.width)
        recognized = recognize(frame.columns)
        blocks = iter([(select_by_index(frame, recognized), damaged_count)])
        return SourceTable(recognized, blocks, metadata or Metadata())

    return read_frame


def select_by_index(frame: pl.DataFrame, recognized: RecognizedFormat) -> pl.DataFrame:
    """Return the columns of `frame` that `recognized` gives a role, named by their index."""
    return pl.DataFrame([frame.to_series(i).alias(str(i)) for i in recognized.candidates.roles])


def check_row_count(row_count: int) -> None:
    """Raise `InputError` if `row_count` exceeds `MAX_ROWS`."""
    if row_count > MAX_ROWS:
        raise InputError(f"It has more than {MAX_ROWS:,} rows, the limit for one file. Split it.")


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number in any locale."""
    return bool(_NUMBER.fullmatch(cell))


def get_numeric_dtype(role: str) -> type[pl.DataType]:
    """Return the float type that is precise enough for a column with `role`."""
    return pl.Float32 if role in (*AXES, "speed", "course") else pl.Float64


def _parse_header(grid: CellGrid, index: int, recognize: Recognizer) -> TableHeader:
    names, units = grid.get_row(index) or [], grid.get_row(index + 1) or []
    if grid.separator == " ":
        names = _rejoin_names(names, len(grid.get_row(_find_first_data_row(grid, index + 1)) or ()))
    has_units = not any(map(is_number, units)) and any(map(is_unit, units))
    recognized = recognize(_append_units(names, units) if has_units else names)
    has_header = recognized.format.header
    data_index = _find_first_data_row(grid, index + 1 + has_units) if has_header else index
    return TableHeader(recognized, grid, len(names), index, data_index)


def _apply_title_rows(header: TableHeader, recognize: Recognizer) -> TableHeader:
    """Return `header` with the metadata and units that the other rows above the data state."""
    if header.data_index <= 1:
        return header
    indices = (index for index in range(header.data_index) if index != header.row_index)
    lines = [header.grid.get_line(index) for index in indices]
    names = header.recognized.candidates.names
    if header.recognized.format.x is None and any(units := find_column_units(lines, names)):
        with suppress(InputError):
            header = replace(header, recognized=recognize(_append_units(names, units)))
    return replace(header, metadata=parse_metadata(split_title_lines(lines)))


def _append_units(names: Iterable[str], units: Iterable[str]) -> list[str]:
    pairs = zip_longest(names, units)
    return [f"{n} ({unit})" if is_unit(unit or "") else n for n, unit in pairs if n is not None]


def _rejoin_names(words: list[str], width: int) -> list[str]:
    """Join names that were split at their own spaces, as "# t" and "Acc X (g)" are."""
    if len(words) <= width:
        return words
    line = " ".join(words).lstrip("#%;/ ")
    for inner_space in (r"^$", r" (?=[(\[])", r"(?i) (?=[(\[]|[xyz]\b)"):
        if len(names := re.sub(inner_space, "\t", line).split(" ")) == width:
            return [name.replace("\t", " ") for name in names]
    return words


def _find_first_data_row(grid: CellGrid, start: int) -> int:
    """Skip blank rows, further rows of the header, and markers such as [data]."""
    for index in range(start, start + _MAX_ROWS_BELOW_HEADER):
        cells = grid.get_row(index)
        if cells is None or any(map(is_number, cells)):
            return index
    return start


def _matches_data(header: TableHeader) -> bool:
    """Return whether numbers stand below the header. A title may use the same words."""
    roles = header.recognized.candidates.roles
    cells = header.grid.get_row(header.data_index) or []
    if not header.recognized.format.header:
        return is_number(cells[max(i for i, role in roles.items() if role in (*AXES, "time"))])
    if header.grid.separator == " " and sum(map(is_number, cells)) < len(cells) / 3:
        return False
    values = [cells[i] for i, role in roles.items() if i < len(cells) and role in (*AXES, "value")]
    is_sparse = len(cells) >= header.width and not any(cell.strip() for cell in values)
    return is_sparse or any(map(is_number, values or cells))

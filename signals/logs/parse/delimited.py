"""Delimited text: the header is found, then each block is parsed, fast if its rows are clean."""

import io
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from signals.errors import InputError
from signals.io.header import SEPARATORS, CellGrid, LineBuffer
from signals.io.numerals import detect_decimal_mark, normalize_numbers
from signals.io.text import iter_line_blocks
from signals.logs.columns.recognition import TEXT_ROLES, Recognizer
from signals.logs.parse.headerless import find_headerless_table
from signals.logs.parse.source_table import (
    MAX_DAMAGED_SHARE,
    Block,
    SourceTable,
    TableHeader,
    find_table_header,
    get_numeric_dtype,
    is_number,
)

_HEAD_BYTES = 256 << 10
_MAX_NUMPY_BYTES = 48 << 10
_REFERENCE_ROWS = 20


def read_delimited(text: Iterator[bytes], recognize: Recognizer) -> SourceTable:
    """Return the table in the UTF-8 blocks `text` whose header `recognize` accepts."""
    blocks = iter_line_blocks(text)
    first = next(blocks, b"")
    lines = LineBuffer(first)
    header = find_text_header(lines, first, recognize)
    parser = _BlockParser(header)
    parsed = parser.parse_block(first, [lines[index] for index in range(header.data_index)])
    remaining = (parser.parse_block(block) for block in blocks if block)
    return SourceTable(header.recognized, itertools.chain([parsed], remaining), header.metadata)


def find_text_header(lines: LineBuffer, text: bytes, recognize: Recognizer) -> TableHeader:
    """Return the header that `recognize` accepts among the `lines` of UTF-8 `text`."""
    # Where semicolons separate the cells, commas may be in both the names and the numbers.
    ordered = dict.fromkeys((";", *SEPARATORS, " "))
    separators = [s for s in ordered if text.find(s.encode(), 0, _HEAD_BYTES) >= 0]
    grids = [CellGrid.from_text(lines, separator) for separator in separators or [","]]
    return find_headerless_table(lines) or find_table_header(grids, recognize)


class _BlockParser:
    """Parses a block of lines into the columns that have a role."""

    def __init__(self, header: TableHeader) -> None:
        self.separator, self.width = header.grid.separator, header.width
        self.roles = header.recognized.candidates.roles
        self.decimal_mark: str | None = None
        sample = [header.grid.get_row(header.data_index + offset) or [] for offset in range(3)]
        self.has_decimal_comma = self.separator == ";" and any(
            "," in cell and is_number(cell) for row in sample for cell in row
        )
        self.schema: dict[str, type[pl.DataType]] = {}
        for index in range(self.width):
            role = self.roles.get(index, "unknown")
            is_date = role in ("time", "calendar") and any(
                row[index] and not is_number(row[index]) for row in sample if index < len(row)
            )
            is_text = role in TEXT_ROLES or is_date
            self.schema[str(index)] = pl.String if is_text else get_numeric_dtype(role)

    def parse_block(self, block: bytes, header_lines: Sequence[bytes] = ()) -> Block:
        """Parse `block`, which begins with `header_lines` that are not data."""
        start = sum(map(len, header_lines))
        if start == len(block):
            return pl.DataFrame(), 0
        block, truncated_count = self._clear_truncated_cell(block, start)
        if (frame := self._parse_strictly(block, start, len(header_lines))) is not None:
            return frame, truncated_count
        frame, damaged_count = self._parse_leniently(block[start:])
        return frame, truncated_count + damaged_count

    def _parse_strictly(self, block: bytes, start: int, skip_lines: int) -> pl.DataFrame | None:
        """Return None unless every row has every cell and every number is spelt plainly."""
        if self.has_decimal_comma and block.find(b".", start) >= 0:
            return None
        if self.separator == " ":
            block, start, skip_lines = block[start:].replace(b" \n", b"\n"), 0, 0
        is_numeric = pl.String not in self.schema.values()
        if len(block) < _MAX_NUMPY_BYTES and is_numeric and block[start:].strip():
            with suppress(ValueError):
                return self._parse_with_numpy(block[start:])
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                skip_lines=skip_lines,
                separator=self.separator,
                decimal_comma=self.has_decimal_comma,
                schema=self.schema,
                columns=list(self.roles) if len(self.roles) < self.width else None,
            )
        except pl.exceptions.PolarsError:
            return None
        if frame.width < self.width or frame.to_series(-1).has_nulls():
            body = np.frombuffer(block, np.uint8, offset=start)
            if np.count_nonzero(body == ord(self.separator)) != len(frame) * (self.width - 1):
                return None
        return frame

    def _parse_with_numpy(self, rows: bytes) -> pl.DataFrame:
        """NumPy parses a minute of rows in the time that polars takes to plan its query."""
        dtype = [(name, "f4" if kind is pl.Float32 else "f8") for name, kind in self.schema.items()]
        table = np.loadtxt(io.BytesIO(rows), dtype, None, self.separator, ndmin=1)
        return pl.DataFrame([pl.Series(str(i), table[str(i)].copy()) for i in self.roles])

    def _parse_leniently(self, block: bytes) -> Block:
        lines = pl.Series([block.decode()]).str.split("\n").explode()
        lines = lines.filter(lines.str.contains(r"[^\s,;|\x00]"))
        rows = self._split_cells(lines, has_quotes=b'"' in block)

        # Some loggers omit empty cells at the end of a row. If few rows are short, they have lost
        # cells from anywhere, and the remaining ones may be in the wrong columns.
        max_damaged_count = max(2, MAX_DAMAGED_SHARE * len(rows))
        is_short = rows.list.len() < self.width
        is_long = rows.list.slice(self.width).list.join("").str.strip_chars() != ""
        if is_long.sum() > max_damaged_count:
            raise InputError(
                f"Rows such as {lines.filter(is_long)[0][:80]!r} have more than the header's "
                f"{self.width} cells."
            )
        is_damaged = is_long | is_short if is_short.sum() <= max_damaged_count else is_long
        rows = rows.filter(~is_damaged)
        columns = {str(index): rows.list.get(index, null_on_oob=True) for index in self.roles}
        numeric = [str(i) for i, role in self.roles.items() if role not in TEXT_ROLES] or [*columns]
        self.decimal_mark = self.decimal_mark or detect_decimal_mark(
            pl.concat(columns[name].gather_every(len(rows) // 500 + 1) for name in numeric),
            self.separator,
        )
        for name in numeric:
            if self.decimal_mark == "," or columns[name].cast(pl.Float64, strict=False).has_nulls():
                columns[name] = normalize_numbers(columns[name], self.decimal_mark)
        return pl.DataFrame(columns), int(is_damaged.sum())

    def _split_cells(self, lines: pl.Series, has_quotes: bool) -> pl.Series:
        if self.separator == " ":
            lines = lines.str.strip_chars().str.replace_all(r"\s\s+", " ")
        if not has_quotes:
            return lines.str.split(self.separator)
        cell_pattern = rf' *(?:"[^"]*")*[^{self.separator}]*[{self.separator}]'
        rows = (lines + self.separator).str.extract_all(cell_pattern)
        unquoted = pl.element().str.head(-1).str.replace(r'^ *"(.*)" *$', "$1")
        return rows.list.eval(unquoted.str.replace_all('""', '"', literal=True))

    def _clear_truncated_cell(self, block: bytes, start: int) -> tuple[bytes, int]:
        """Empty the last cell of a last row that was cut off, since 0. is not 0.9812.

        The cells before it stay, because they may be all that was written of a crash.
        """
        if block.endswith(b"\n"):
            return block, 0
        separator = self.separator.encode()
        *above, last = block[start:].rsplit(b"\n", _REFERENCE_ROWS + 1)[-_REFERENCE_ROWS - 1 :]
        rows = [line.split(separator) for line in above if line.strip()]
        cells = last.split(separator)
        has_all_cells = len(cells) >= min(map(len, rows), default=0)
        if has_all_cells and _is_complete_cell(cells[-1], [row[-1] for row in rows]):
            return block, 0
        cleared = separator.join(cells[:-1] + [b""] * max(1, self.width - len(cells) + 1))
        return block[: len(block) - len(last)] + cleared + b"\n", 1


def _is_complete_cell(cell: bytes, above: list[bytes]) -> bool:
    """Return whether it is as long as the cells above, or larger than truncation could make it."""
    cell, *above = (text.strip(b" -").replace(b",", b".") for text in (cell, *above))
    if len(cell) >= min(map(len, above), default=0):
        return True
    is_decimal = all(text.replace(b".", b"", 1).isdigit() for text in (cell, *above))
    return is_decimal and float(cell) > max(map(float, above)) + 1

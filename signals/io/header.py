"""Header detection: which row of a table names its columns, and which separator splits it."""

import csv
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from signals.errors import InputError

MAX_COLUMNS = 1_000
MAX_HEADER_ROWS = 500
"""How far down a file its header may be."""
SEPARATORS = (",", ";", "\t", "|")

_LOOK_AHEAD_ROWS = 20


class LineBuffer:
    """The first lines of UTF-8 `text`, split off only as they are indexed."""

    def __init__(self, text: bytes) -> None:
        self.source = io.BytesIO(text)
        self.lines: list[bytes] = []

    def __getitem__(self, index: int) -> bytes:
        while len(self.lines) <= index:
            self.lines.append(self.source.readline())
        return self.lines[index]

    def get_offset(self, index: int) -> int:
        """Return the byte offset of the line at `index`."""
        return sum(len(self[above]) for above in range(index))


@dataclass(eq=False)
class CellGrid:
    """A table's first rows as cells: a worksheet, or text split at one separator."""

    split_row: Callable[[int], list[str] | None]
    separator: str = ""
    rows: dict[int, list[str] | None] = field(default_factory=dict)

    @classmethod
    def from_text(cls, lines: LineBuffer, separator: str) -> Self:
        """Return `lines` split at `separator`."""

        def split_row(index: int) -> list[str] | None:
            if not lines[index]:
                return None
            line = lines[index].decode().strip(" \n" if separator == " " else "\n")
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])

        return cls(split_row, separator)

    @classmethod
    def from_worksheet(cls, cells: pl.DataFrame) -> Self:
        """Return the first rows of a worksheet's text `cells`."""
        rows = cells.head(MAX_HEADER_ROWS + _LOOK_AHEAD_ROWS).fill_null("").rows()
        return cls(lambda index: list(rows[index]) if index < len(rows) else None)

    def get_row(self, index: int) -> list[str] | None:
        """Return the cells of the row at `index`, or None past the last."""
        if index not in self.rows:
            self.rows[index] = self.split_row(index)
        return self.rows[index]

    def get_line(self, index: int) -> str:
        """Return the row at `index` as one string."""
        return (self.separator or "\t").join(self.get_row(index) or ())


def find_header(
    grids: Sequence[CellGrid], score_row: Callable[[CellGrid, int], float]
) -> tuple[CellGrid, int, float]:
    """Return the grid, index and score of the first row with the highest score.

    Args:
        grids: The table as each separator splits it.
        score_row: How like a header a non-empty row is. The search ends at a score of 1.
    """
    best: tuple[CellGrid, int, float] | None = None
    for index in range(MAX_HEADER_ROWS):
        for grid in grids:
            if not any(cell.strip() for cell in grid.get_row(index) or ()):
                continue
            score = score_row(grid, index)
            if score >= 1:
                return grid, index, score
            if best is None or score > best[2]:
                best = grid, index, score
        if all(grid.get_row(index) is None for grid in grids):
            break
    if best is None:
        raise InputError("It is empty.")
    return best


def check_width(column_count: int) -> None:
    """Raise `InputError` if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise InputError(f"It has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}.")

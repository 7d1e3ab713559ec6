"""Grouping rows by trip, vehicle and device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from signals.logs.names import normalize_identifier

_MIN_VECTORIZED_RUNS = 100


class TripLabel(NamedTuple):
    """The cells that identify a row's trip."""

    trip: str | None = None
    vehicle: str | None = None
    device: str | None = None


class TripGrouper:
    """Assigns each row a trip. An empty cell, or a repeated header, continues the row above.

    Args:
        header: The names of the table's text columns.
    """

    def __init__(self, header: Sequence[str]) -> None:
        self.header = set(header)
        self.indices: dict[TripLabel, int] = {}
        self.last_label = TripLabel()
        self.runs: list[tuple[np.ndarray, np.ndarray]] = []

    def add_rows(self, columns: dict[str, pl.Series]) -> None:
        """Add the next block, given the text `columns` for any of `TripLabel`'s fields."""
        if not columns:
            return
        row_count = len(next(iter(columns.values())))
        is_start = np.zeros(row_count, bool)
        is_start[0] = True
        for cells in columns.values():
            if cells.has_nulls() or (cells != cells[0]).any():
                is_start[1:] |= cells[1:].ne_missing(cells[:-1]).to_numpy()
        starts = np.flatnonzero(is_start)
        first_rows = pl.DataFrame({role: cells.gather(starts) for role, cells in columns.items()})
        self.runs.append((self._index_runs(first_rows), np.diff(starts, append=row_count)))

    def get_labels(self) -> tuple[list[TripLabel], np.ndarray | None]:
        """Return the labels in order of appearance, and each row's index unless there is one."""
        labels = sorted(self.indices, key=self.indices.__getitem__)
        if len(labels) <= 1:
            return labels or [TripLabel()], None
        return labels, np.concatenate([np.repeat(*run) for run in self.runs])

    def _index_runs(self, first_rows: pl.DataFrame) -> np.ndarray:
        def index_rows(rows: pl.DataFrame) -> np.ndarray:
            labels = (TripLabel(**row) for row in rows.to_dicts())
            return np.fromiter(map(self._index_label, labels), np.int32)

        if len(first_rows) < _MIN_VECTORIZED_RUNS or any(
            (cells.str.strip_chars().fill_null("") == "").any() for cells in first_rows
        ):
            return index_rows(first_rows)
        # Interleaved trips change at every row, and without empty cells the order does not matter.
        distinct = first_rows.unique(maintain_order=True)
        distinct = distinct.with_columns(index=index_rows(distinct))
        index_rows(first_rows.tail(1))
        joined = first_rows.join(distinct, first_rows.columns, maintain_order="left")
        return joined["index"].to_numpy()

    def _index_label(self, cells: TripLabel) -> int:
        previous = self.last_label
        trip, vehicle, device = (
            "" if cell in self.header else normalize_identifier(cell or "") for cell in cells
        )
        is_same_trip = trip in ("", previous.trip)
        label = self.last_label = TripLabel(
            trip or previous.trip,
            vehicle or (previous.vehicle if is_same_trip else None),
            device or (previous.device if is_same_trip else None),
        )
        # The rows above a trip's first full label belong to it too.
        is_partial = previous in self.indices and previous in (TripLabel(), TripLabel(label.trip))
        if is_partial and label not in self.indices:
            self.indices[label] = self.indices.pop(previous)
        return self.indices.setdefault(label, len(self.indices))

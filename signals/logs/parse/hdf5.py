"""HDF5 logs: each group of equally long datasets is a table, and so is each compound dataset."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from signals.errors import InputError
from signals.io.header import MAX_COLUMNS, check_width
from signals.io.streams import translate_file_errors
from signals.logs.columns.recognition import Recognizer
from signals.logs.parse.metadata import Entry, parse_metadata
from signals.logs.parse.source_table import Block, SourceTable, TableReader, check_row_count
from signals.trip import AXES

_BLOCK_ROWS = 500_000
_ERRORS = (KeyError, RuntimeError, TypeError, ValueError, OverflowError, pl.exceptions.PolarsError)
_NAME_ATTRIBUTES = ("columns", "column_names", "names", "labels", "channels")


class _StoredColumn(NamedTuple):
    dataset: Any
    row_axis: int
    selector: int | str | None
    """The column's field in a compound dataset, or its index in a matrix."""

    @property
    def row_count(self) -> int:
        return self.dataset.shape[self.row_axis]

    def read_rows(self, rows: slice) -> np.ndarray:
        if isinstance(self.selector, int):
            values = self.dataset[(rows, self.selector)[:: -1 if self.row_axis else 1]]
        else:
            values = (
                self.dataset[rows] if self.selector is None else self.dataset[rows, self.selector]
            )
        if values.dtype.kind in "SO":
            return np.array([_decode(value) for value in values.ravel()])
        return values.astype(values.dtype.newbyteorder("="))


@contextmanager
def open_hdf5_tables(file: IO[bytes]) -> Iterator[dict[str, TableReader]]:
    """Yield a reader for each table in the seekable `file`, by its path."""
    import h5py

    tables: dict[str, dict[str, _StoredColumn]] = {}
    scalars: list[Entry] = []

    def visit_node(name: str, node: Any) -> None:
        if not isinstance(node, h5py.Dataset) or node.shape is None:
            return
        if node.size == 1 and not node.dtype.names:
            scalars.append((name.rpartition("/")[2], _decode(np.ravel(node[()])[0])))
        elif node.shape:
            table = name if node.dtype.names else name.rpartition("/")[0]
            tables.setdefault(table, {}).update(_list_columns(node))

    with translate_file_errors(*_ERRORS):
        root = h5py.File(file, "r")
    with root:
        with translate_file_errors(*_ERRORS):
            root.visititems(visit_node)
        yield {name: partial(_read_table, columns, scalars) for name, columns in tables.items()}


def _list_columns(dataset: Any) -> dict[str, _StoredColumn]:
    name = dataset.name.rpartition("/")[2]
    row_axis = int(dataset.ndim == 2 and dataset.shape[0] < min(dataset.shape[1], 5))
    selectors: list[Any]
    if dataset.dtype.names:
        names = selectors = list(dataset.dtype.names)
    elif dataset.ndim == 1:
        names, selectors = [name], [None]
    elif dataset.ndim == 2 and (width := dataset.shape[1 - row_axis]) <= MAX_COLUMNS:
        names, selectors = _name_matrix_columns(dataset, name, width), list(range(width))
    else:
        return {}
    units = _read_attribute(dataset, ("units", "unit", "Units", "Unit"))
    units = units if len(units) == len(names) else (units[:1] or [""]) * len(names)
    return {
        f"{column} ({unit})" if unit else column: _StoredColumn(dataset, row_axis, selector)
        for column, unit, selector in zip(names, units, selectors, strict=False)
    }


def _name_matrix_columns(dataset: Any, name: str, width: int) -> list[str]:
    names = _read_attribute(dataset, _NAME_ATTRIBUTES)
    if (items := name.replace("_values", "_items")) != name and items in dataset.parent:
        names = [_decode(item) for item in dataset.parent[items][: MAX_COLUMNS + 1]]  # pandas
    if len(names) == width:
        return [f"{name}_{column}" if column in AXES else column for column in names]
    return {1: [name], 3: [f"{name}_{axis}" for axis in AXES]}.get(width, [])


def _read_attribute(node: Any, keys: tuple[str, ...]) -> list[str]:
    """Return the first of the attributes `keys` that `node` has, scalar or array, as strings."""
    value = next((node.attrs[key] for key in keys if key in node.attrs), None)
    is_empty = value is None or getattr(value, "shape", ()) is None
    return [] if is_empty else [_decode(item) for item in np.ravel(value)]


def _list_attributes(node: Any) -> Iterator[Entry]:
    """Yield the single-valued attributes of `node` and of the groups above it."""
    for key in node.attrs:
        if len(values := set(_read_attribute(node, (key,)))) == 1:
            yield key, values.pop()
    if node.name != "/":
        yield from _list_attributes(node.parent)


def _read_table(
    table: dict[str, _StoredColumn], scalars: list[Entry], recognize: Recognizer
) -> SourceTable:
    check_width(len(table))
    recognized = recognize(list(table))
    columns, candidates = list(table.values()), recognized.candidates
    sensor = candidates.sensors[0] if candidates.sensors else {}
    required = [*sensor.values(), *candidates.indices.get("time", ())[:1]] or [0]
    row_count = columns[required[0]].row_count

    def iter_blocks() -> Iterator[Block]:
        check_row_count(row_count)
        for index in required:
            if columns[index].row_count != row_count:
                raise InputError(
                    f"Its dataset {candidates.names[index]!r} has {columns[index].row_count:,} "
                    f"rows, and {candidates.names[required[0]]!r} has {row_count:,}."
                )
        indices = [index for index in candidates.roles if columns[index].row_count == row_count]
        with translate_file_errors(*_ERRORS):
            for start in range(0, row_count, _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                yield pl.DataFrame({str(i): columns[i].read_rows(rows) for i in indices}), 0

    with translate_file_errors(*_ERRORS):
        metadata = parse_metadata([*_list_attributes(columns[required[0]].dataset), *scalars])
    return SourceTable(recognized, iter_blocks(), metadata)


def _decode(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)

"""Flattening: nested columns, as JSON and Parquet have them, into flat tables.

An object's fields become columns. A list of objects or of rows becomes a table of its own, which
inherits the scalars around it. Lists of numbers that are equally long are columns of one table.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from signals.errors import InputError
from signals.io.header import check_width
from signals.logs.columns.classification import classify_column
from signals.logs.columns.recognition import LABEL_ROLES, NAVIGATION_ROLES, classify_header
from signals.logs.parse.metadata import Entry
from signals.logs.parse.source_table import check_row_count
from signals.trip import AXES

MAX_TABLES = 1_000

_INHERITED_ROLES = ("time", "date", "rate", "interval", "unit", "channel", *LABEL_ROLES)
_NAMES_BY_WIDTH = {2: ("time", "value"), 3: AXES, 4: ("time", *AXES)}


class FlatTable(NamedTuple):
    """A table without nested columns, and the constant scalars around it."""

    frame: pl.DataFrame
    entries: Sequence[Entry]


class _ChildTable(NamedTuple):
    key: str
    columns: list[pl.Series]
    lengths: np.ndarray
    """How many of its rows each row of the parent has."""


def flatten_tables(
    frame: pl.DataFrame, name: str = "", entries: Sequence[Entry] = ()
) -> dict[str, FlatTable]:
    """Return each table in `frame` by the path of keys that leads to it.

    Args:
        frame: Columns of any depth.
        name: The path of `frame` itself. Default "".
        entries: The metadata of the objects around `frame`. Default none.
    """
    if not any(dtype.is_nested() for dtype in frame.dtypes):
        return {name: FlatTable(frame, [*_list_header_record(frame), *entries])}
    columns = _coalesce_duplicates([column for cells in frame for column in _unnest(cells)])
    check_width(len(columns))
    scalars = [cells for cells in columns if not cells.dtype.is_nested()]
    lists = [cells for cells in columns if cells.dtype.is_nested() and cells.list.len().max()]
    own_frame = _create_frame(scalars)
    tables = {name: FlatTable(own_frame, [*_list_header_record(own_frame), *entries])}
    if lists:
        constants = [cells.drop_nulls() for cells in scalars]
        entries = [*((c.name, str(c[0])) for c in constants if c.n_unique() == 1), *entries]
    inherited = [
        cells.shrink_dtype() if cells.dtype.is_integer() else cells
        for cells in scalars
        if _is_inherited(cells)
    ]
    for key, child_columns, lengths in _list_children(lists):
        parents = np.repeat(np.arange(len(frame), dtype=np.uint32), lengths)
        child = _create_frame([*child_columns, *(cells.gather(parents) for cells in inherited)])
        child_name = _make_unique(f"{name}/{key}".strip("/") or "rows", tables)
        tables |= flatten_tables(child, child_name, entries)
        if len(tables) > MAX_TABLES:
            raise InputError(f"It holds more than {MAX_TABLES:,} tables, which is the limit.")
    return _stack_series(tables, entries)


def _list_header_record(frame: pl.DataFrame) -> list[Entry]:
    """Return the values that only the first of many records has."""
    sparse = (cells for cells in frame if cells.null_count() == len(cells) - 1 > 0)
    return [(cells.name, str(cells[0])) for cells in sparse if cells[0] is not None]


def _stack_series(tables: dict[str, FlatTable], entries: Sequence[Entry]) -> dict[str, FlatTable]:
    """Join series of times and values, one under each channel's name, into one long table."""
    series = {
        name: frame
        for name, (frame, _) in tables.items()
        if "value" in frame and not classify_header(tuple(frame.columns)).sensors
    }
    if not classify_header(tuple(series)).sensors:
        return tables
    labelled = [frame.with_columns(channel=pl.lit(name)) for name, frame in series.items()]
    stacked = FlatTable(pl.concat(labelled, how="diagonal_relaxed"), entries)
    return {name: table for name, table in tables.items() if name not in series} | {"": stacked}


def _unnest(cells: pl.Series) -> list[pl.Series]:
    """Return the fields of objects, and the three components of vectors."""
    name = cells.name.strip()
    if cells.dtype == pl.Array:
        cells = cells.arr.to_list()
    if cells.dtype == pl.Struct:
        fields = cells.struct.unnest().get_columns() if cells.struct.fields else []
        return [part for field in fields for part in _unnest(field.alias(f"{name}.{field.name}"))]
    if isinstance(cells.dtype, pl.List) and not cells.dtype.inner.is_nested() and len(cells) > 1:
        is_axis = (column_class := classify_column(name)) and column_class.role in (*AXES, "time")
        if cells.list.len().max() == 3 and (not is_axis or name.lower() == "acceleration"):
            return _split_rows(cells, [f"{name}.{axis}" for axis in AXES])
    return [cells.alias(name)]


def _coalesce_duplicates(columns: list[pl.Series]) -> list[pl.Series]:
    """Merge the columns that one key became, where chunks of a file were parsed differently."""
    merged: dict[tuple[str, bool], pl.Series] = {}
    for cells in columns:
        key = cells.name, cells.dtype.is_nested()
        merged[key] = (
            pl.select(pl.coalesce(merged[key], cells)).to_series() if key in merged else cells
        )
    return list(merged.values())


def _split_rows(rows: pl.Series, names: Sequence[str]) -> list[pl.Series]:
    return [rows.list.get(index, null_on_oob=True).alias(name) for index, name in enumerate(names)]


def _list_children(lists: list[pl.Series]) -> list[_ChildTable]:
    children = []
    parallel: dict[bytes, list[pl.Series]] = defaultdict(list)
    for cells in lists:
        lengths = cells.list.len().fill_null(0).to_numpy().astype(np.int64)
        check_row_count(lengths.sum())
        items = (cells if lengths.all() else cells.filter(lengths > 0)).explode()
        if items.dtype == pl.Struct:
            children.append(_ChildTable(cells.name, items.struct.unnest().get_columns(), lengths))
        elif not items.dtype.is_nested():
            parallel[lengths.tobytes()].append(items)
        elif (
            names := _find_row_names(items, lists)
        ) is AXES:  # Their times may be in another list.
            parallel[lengths.tobytes()] += _split_rows(items, [f"{cells.name}.{a}" for a in AXES])
        elif names:
            children.append(_ChildTable(cells.name, _split_rows(items, names), lengths))
    for lengths_bytes, columns in parallel.items():
        prefixes = {cells.name.rpartition(".")[0] for cells in columns}
        key = prefixes.pop() if len(prefixes) == 1 else ""
        children.append(_ChildTable(key, columns, np.frombuffer(lengths_bytes, np.int64)))
    return children


def _find_row_names(rows: pl.Series, lists: list[pl.Series]) -> tuple[str, ...] | None:
    """Return column names from a list of as many names, from the first row, or by the width."""
    if rows.dtype != pl.List:
        return None
    width = int(rows.list.len().fill_null(0).to_numpy().max())
    check_width(width)
    check_row_count(width * len(rows) // 10)
    named = (c for c in lists if c.dtype == pl.List(pl.String) and c.list.len().max() == width)
    # The names of the columns come before a list of their units.
    if headers := sorted(named, key=lambda cells: "unit" in cells.name.lower()):
        names, *others = ([str(name) for name in cells.drop_nulls()[0]] for cells in headers)
        if others and "unit" in headers[-1].name.lower():
            return tuple(f"{name} ({unit})" for name, unit in zip(names, others[-1], strict=False))
        return tuple(names)
    if (first := rows[0]) is not None and first.dtype == pl.String:
        header = tuple(str(name) for name in first)
        if classify_header(header).sensors:
            return header
    return _NAMES_BY_WIDTH.get(width)


def _is_inherited(cells: pl.Series) -> bool:
    name = cells.name
    column_class = classify_column(name.rpartition(".")[2]) or classify_column(name)
    # One position for a whole recording says nothing of its course.
    roles = _INHERITED_ROLES + NAVIGATION_ROLES * (len(cells) > 1)
    return column_class is not None and column_class.role in roles


def _create_frame(columns: list[pl.Series]) -> pl.DataFrame:
    named: dict[str, pl.Series] = {}
    for cells in columns:
        named[_make_unique(cells.name, named)] = cells
    return pl.DataFrame(named)


def _make_unique(name: str, existing: Collection[str]) -> str:
    while name in existing:
        name += "'"
    return name

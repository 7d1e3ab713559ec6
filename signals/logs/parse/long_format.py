"""Pivoting: long tables, which have a row for each axis or for each sensor at each time."""

import itertools
from dataclasses import replace

import numpy as np
import polars as pl

from signals.errors import InputError
from signals.io.header import check_width
from signals.logs.columns import tokens
from signals.logs.columns.classification import is_unit, parse_unit
from signals.logs.columns.recognition import (
    LABEL_ROLES,
    NAVIGATION_ROLES,
    ColumnCandidates,
    classify_header,
    create_missing_column_error,
)
from signals.logs.parse.clocks import select_clock
from signals.logs.parse.source_table import (
    Block,
    SourceTable,
    TableReader,
    check_row_count,
    create_frame_reader,
)
from signals.logs.settings import LogSettings

_SENSOR_TOKENS = tokens.ACCELERATION | tokens.OTHER_SENSORS | {"gravity"}
_TEXT_DTYPES = (pl.String, pl.Categorical)
_MAX_UNMATCHED_SHARE = 0.1


def pivot_long_table(
    table: SourceTable, settings: LogSettings
) -> SourceTable | dict[str, TableReader]:
    """Return the wide tables that a long `table` holds, by name, or else `table` itself.

    `settings` decide how times are parsed, for channels that must be matched by time.
    """
    candidates = table.recognized.candidates
    may_be_long = candidates.is_long or "channel" in candidates.indices
    if not may_be_long or not (first := next(table.blocks, None)):
        return table
    table = replace(table, blocks=itertools.chain([first], table.blocks))
    if candidates.is_long:
        frame, damaged_count = _collect_blocks(table)
        wide = _pivot_channels(frame, _infer_long_roles(frame, candidates), settings)
        return {"": create_frame_reader(wide, damaged_count, table.metadata)}
    keys = (i for i in candidates.indices["channel"] if _names_sensors(first[0], candidates, i))
    if (key := next(keys, None)) is None:
        return table
    frame, damaged_count = _collect_blocks(table)
    return {
        str(name): create_frame_reader(
            _name_columns(rows, candidates), damaged_count, table.metadata
        )
        for (name,), rows in _partition(frame, [str(key)]).items()
    }


def _collect_blocks(table: SourceTable) -> Block:
    frames, damaged_count = [], 0
    for frame, block_damaged_count in table.blocks:
        frames.append(frame)
        damaged_count += block_damaged_count
        check_row_count(sum(map(len, frames)))
    if not any(map(len, frames)):
        raise InputError("It has a header and no rows.")
    return pl.concat(filter(len, frames), how="vertical_relaxed", rechunk=False), damaged_count


def _partition(frame: pl.DataFrame, keys: list[str]) -> dict[tuple[object, ...], pl.DataFrame]:
    """Return each channel's rows. A channel is a column in all but layout, with the same limit."""
    stride = 1 if len(frame) > 300_000 else len(frame) // 5000 + 1
    check_width(frame[keys].gather_every(stride).n_unique())
    parts = {tuple(rows[key][0] for key in keys): rows for rows in frame.partition_by(keys)}
    if any(isinstance(cell, str) and cell != cell.strip(" \t") for key in parts for cell in key):
        return _partition(_strip_columns(frame, keys), keys)
    # A name that was garbled on a few rows must not come before the true one.
    return {key: parts[key].drop(keys) for key in sorted(parts, key=lambda key: -len(parts[key]))}


def _strip_columns(frame: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    return frame.with_columns(pl.col(columns).cast(pl.String).str.strip_chars())


def _names_sensors(frame: pl.DataFrame, candidates: ColumnCandidates, index: int) -> bool:
    """Return whether a column says which sensor each row is from, and not what it measured."""
    if str(index) not in frame or frame[str(index)].dtype not in _TEXT_DTYPES:
        return False
    has_reading = frame[str(next(iter(candidates.sensors[0].values())))].is_not_null()
    keys = frame[str(index)].filter(has_reading).drop_nulls().unique().head(50)
    key_tokens = [set(tokens.tokenize(key)) for key in keys]
    sensors = [key for key in key_tokens if key & _SENSOR_TOKENS and not key & {"hard", "harsh"}]
    return bool(sensors) and (len(sensors) > 1 or len(key_tokens) == 1 or not key_tokens[0])


def _name_columns(rows: pl.DataFrame, candidates: ColumnCandidates) -> pl.DataFrame:
    """Return the columns that `rows` fill, under their own names."""
    filled = (c for c in rows if c.count() and (c.dtype != pl.String or (c != "").any()))
    return pl.DataFrame({candidates.names[int(cells.name)]: cells for cells in filled})


def _infer_long_roles(frame: pl.DataFrame, candidates: ColumnCandidates) -> ColumnCandidates:
    """If only one of the channel and the value is named, infer the other from its cardinality."""
    indices = dict(candidates.indices)
    unknown = (i for i in indices.get("unknown", ()) if not frame[str(i)].dtype.is_nested())
    if cardinalities := {index: frame[str(index)].n_unique() for index in unknown}:
        indices.setdefault("value", (max(cardinalities, key=cardinalities.__getitem__),))
        indices.setdefault(
            "channel", (min(cardinalities, key=lambda i: abs(cardinalities[i] - 3)),)
        )
    if not {"value", "channel"} <= indices.keys():
        raise create_missing_column_error("accel_x", candidates.names)
    return replace(candidates, indices=indices)


def _pivot_channels(
    frame: pl.DataFrame, candidates: ColumnCandidates, settings: LogSettings
) -> pl.DataFrame:
    """Return a row for each reading of the first axis, with the other channels' of about that time.

    An axis that is sampled at times of its own keeps them, in rows where the others are null.
    """
    names, streams = _split_channels(frame, candidates)
    channels = classify_header(names)
    if not channels.sensors:
        shown = names if len(names) < len(frame) / 5 and any(names) else candidates.names
        raise create_missing_column_error("accel_x", shown)
    value = str(candidates.indices["value"][0])
    live = (s for s in channels.sensors if streams[next(iter(s.values()))][value].n_unique() > 1)
    sensor = next(live, channels.sensors[0]) if channels.sensors[1:] else channels.sensors[0]
    navigation = [
        channels.indices[role][0] for role in NAVIGATION_ROLES if role in channels.indices
    ]
    labels = [str(index) for role in LABEL_ROLES for index in candidates.indices.get(role, ())[:1]]
    keys = [
        str(i) for i, role in candidates.roles.items() if role in ("time", "date", *LABEL_ROLES)
    ]

    def read_times(rows: pl.DataFrame) -> np.ndarray:
        clock = select_clock(rows, candidates, settings)
        return clock.read_times(rows) if clock else np.arange(len(rows), dtype=float)

    if not keys:  # Without a clock, the nth readings of all axes belong together.
        row_count = min(len(streams[index]) for index in sensor.values())
        return pl.DataFrame({names[i]: streams[i][value].head(row_count) for i in sensor.values()})
    wide = streams[next(iter(sensor.values()))][keys]
    for index in [*sensor.values(), *navigation]:
        stream, is_axis, name = streams[index], index not in navigation, f"channel {index}"
        values = stream[value]
        if not stream[keys].equals(wide[keys]):
            times = read_times(wide), read_times(stream)
            values = _match_by_time(wide, stream, times, labels, value, is_axis)
        matched_count = min(values.count(), stream[value].count())
        if is_axis and matched_count < (1 - _MAX_UNMATCHED_SHARE) * max(len(wide), len(stream)):
            rows = stream.select(*keys, pl.col(value).alias(name))
            wide = pl.concat([wide, rows], how="diagonal_relaxed")
            wide = wide[np.argsort(read_times(wide), kind="stable")]
        else:
            wide = wide.with_columns(values.alias(name))
    key_names = {key: candidates.names[int(key)] for key in keys}
    channel_names = {f"channel {index}": name for index, name in enumerate(names)}
    return pl.DataFrame({(key_names | channel_names)[cells.name]: cells for cells in wide})


def _split_channels(
    frame: pl.DataFrame, candidates: ColumnCandidates
) -> tuple[tuple[str, ...], list[pl.DataFrame]]:
    """Return each channel's name, with its unit, and its rows. A name may span several columns."""
    keys = [str(index) for index in sorted(candidates.indices["channel"])]
    keys = [key for key in keys if frame[key].dtype in _TEXT_DTYPES] or keys
    # Under the heading "axis", even 0 or lat is a direction.
    is_axis = [tokens.tokenize(candidates.names[int(key)]) for key in keys] == [("axis",)]
    header_unit = parse_unit("x", "accel " + candidates.names[candidates.indices["value"][0]]) or ""
    streams = {}
    for key, rows in _partition(frame, keys).items():
        name = "accel " * is_axis + " ".join(str(part).strip() for part in key if part is not None)
        units = [*(str(rows[str(i)][0]) for i in candidates.indices.get("unit", ())), header_unit]
        streams[name + next((f" ({unit})" for unit in units if is_unit(unit)), "")] = rows
    return tuple(streams), list(streams.values())


def _match_by_time(
    base: pl.DataFrame,
    stream: pl.DataFrame,
    times: tuple[np.ndarray, np.ndarray],
    labels: list[str],
    value: str,
    is_axis: bool,
) -> pl.Series:
    """Return the stream's value for each row of `base`, or null where it has none near."""
    # An axis must belong to the same sample. A speed or a position is valid until the next.
    steps = np.diff(np.unique(times[0 if is_axis else 1]))
    step = np.nanquantile(steps, 0.25 if is_axis else 0.5) if np.isfinite(steps).any() else 0
    if is_axis and len(stream) == len(base) and (np.abs(times[0] - times[1]) <= step).all():
        return stream[value]
    left = _strip_columns(base, labels).select(*labels, time=pl.Series(times[0]))
    right = _strip_columns(stream, labels).select(*labels, value, time=pl.Series(times[1]))
    joined = (
        left.with_row_index()
        .sort("time")
        .join_asof(
            right.drop_nans("time").sort("time"),
            on="time",
            by=labels or None,
            strategy="nearest" if is_axis else "backward",
            tolerance=float(step * (0.75 if is_axis else 3)),
            check_sortedness=False,
        )
    )
    return joined.sort("index")[value]

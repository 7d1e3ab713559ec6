"""Calibration: what is known of the logger that wrote a table, applied to its columns."""

from dataclasses import dataclass

import numpy as np

from signals.clock import Clock
from signals.errors import InputError
from signals.logs.clean.companions import join_gps_table, read_gravity_table
from signals.logs.clean.gravity import RestSample, is_gravity
from signals.logs.clean.odometry import SPEED_UNITS
from signals.logs.clean.sentinels import compute_extremes, resolve_sentinels
from signals.logs.clean.time_base import anchor_to_calendar, convert_to_seconds
from signals.logs.clean.units import ONE_G, UnitDeclaration
from signals.logs.clean.wraparound import unwrap_unsigned
from signals.logs.columns.classification import implies_g, parse_unit
from signals.logs.columns.recognition import DELTA_V_FORMAT, RecognizedFormat
from signals.logs.parse.loading import LoadedTable, Readings
from signals.logs.parse.metadata import Metadata, parse_number
from signals.logs.parse.numbers import OVERFLOW
from signals.logs.parse.source_table import SourceTable
from signals.logs.settings import LogFormat, LogSettings
from signals.trip import AXES

_MIN_COUNTS_PER_G = 8
_MAX_DELTA_V = 250
"""In any unit of speed, a larger value is a code for invalid data."""


@dataclass(frozen=True)
class Calibration:
    """The properties that all trips of one table share."""

    recognized: RecognizedFormat
    column_names: dict[str, str]
    """The column that has each role."""
    clock: Clock
    wraps_daily: bool
    """Whether the log wrote times of day, which go back at midnight."""
    axes: tuple[bool, bool, bool]
    """Whether each axis holds readings."""
    unit: UnitDeclaration
    speed_unit: str | None
    up: np.ndarray | None
    """(3,) gravity, if it is logged in a table of its own."""
    overflow_level: float | None
    """The magnitude that stands for an overflow word, or None if there is none."""
    is_delta_v: bool
    """Whether the axes hold delta-V in m/s, and not acceleration."""
    unwrapped_count: int
    notes: tuple[str, ...]


def calibrate_table(loaded: LoadedTable, table: SourceTable, settings: LogSettings) -> Calibration:
    """Convert times to seconds, apply signs and scale, and join the companion tables, in place.

    Args:
        loaded: The table's columns as arrays.
        table: Its format, metadata and companions.
        settings: The user's settings, which override both.
    """
    log_format, columns, accel = table.recognized.format, loaded.columns, loaded.readings.accel
    axis_names = [columns.names[axis] for axis in AXES if axis in columns.names]
    has_column = [axis in columns.names for axis in AXES]
    holds_delta_v = table.recognized.name == DELTA_V_FORMAT

    extremes = compute_extremes(accel)
    if unwrapped_count := 0 if holds_delta_v else unwrap_unsigned(accel, extremes):
        extremes = compute_extremes(accel)
    if holds_delta_v:
        accel[np.abs(accel) > _MAX_DELTA_V] = np.nan
        unit = UnitDeclaration(("g",), is_certain=True)
        counts_per_unit = 1 / SPEED_UNITS[_find_delta_v_unit(axis_names[0], table, settings)]
    else:
        unit, counts_per_unit = _declare_unit(loaded, table, settings, axis_names[0])
    one_g = ONE_G[unit.stated[0]] * counts_per_unit if unit.is_certain else None
    has_overflows = not holds_delta_v and resolve_sentinels(accel, extremes, has_column, one_g)
    axes = _find_recorded_axes(loaded)
    for values, sign in zip(accel, log_format.signs, strict=True):
        if sign != counts_per_unit:
            values *= np.float32(sign / counts_per_unit)
    _convert_to_degrees(loaded.readings, log_format)

    clock = convert_to_seconds(loaded, table, settings, holds_delta_v)
    gps_speed_unit = join_gps_table(loaded, table, clock, settings)
    stated_speed_unit = columns.units.get("speed") or table.metadata.speed_unit
    # A format that finds its columns by their names only gives the default.
    format_units = [log_format.speed_unit, stated_speed_unit][:: 1 if log_format.x else -1]
    wraps_daily = clock.style == "time of day"
    clock, notes = anchor_to_calendar(loaded, table, clock, settings)
    return Calibration(
        table.recognized,
        columns.names,
        clock,
        wraps_daily,
        axes,
        unit,
        next(filter(None, [settings.speed_unit, gps_speed_unit, *format_units]), None),
        read_gravity_table(table, settings),
        OVERFLOW / counts_per_unit if has_overflows else None,
        holds_delta_v,
        unwrapped_count,
        notes,
    )


def _declare_unit(
    loaded: LoadedTable, table: SourceTable, settings: LogSettings, axis_name: str
) -> tuple[UnitDeclaration, float]:
    """Return what is stated about the unit, and the counts in one such unit."""
    log_format, metadata = table.recognized.format, table.metadata
    if settings.counts_per_unit:
        unit = settings.unit or log_format.unit or "g"
        return UnitDeclaration((unit,), None, True, True), settings.counts_per_unit
    is_scaled = log_format.counts_per_unit != 1
    if settings.unit:
        return UnitDeclaration((settings.unit,), None, True, is_scaled), log_format.counts_per_unit
    header_units = {loaded.columns.units[axis] for axis in AXES if axis in loaded.columns.units}
    if len(header_units) > 1:
        raise InputError(
            f"Its axes are in different units: {' and '.join(sorted(header_units))}. If the header "
            "is wrong, set unit under [logs]."
        )
    if not log_format.unit and (counts_per_g := _select_scale(loaded, metadata, axis_name)):
        return UnitDeclaration(("g",), is_scaled=True), counts_per_g
    stated = tuple(filter(None, [log_format.unit, *(header_units or [metadata.unit])]))
    is_plain = table.recognized.name == "plain"
    default = log_format.default_unit or ("g" if is_plain or implies_g(axis_name) else None)
    declaration = UnitDeclaration(stated, default, bool(log_format.unit), is_scaled)
    return declaration, log_format.counts_per_unit


def _select_scale(loaded: LoadedTable, metadata: Metadata, axis_name: str) -> float | None:
    """Return the counts per g that the file states, if the readings are counts and agree."""
    candidates = list(metadata.scale_candidates)
    if (factor := parse_number(axis_name.lower())) and factor > 0:  # as in "ax (0.01 g)"
        candidates += [factor, 1 / factor]
    if not (candidates := [scale for scale in candidates if scale >= _MIN_COUNTS_PER_G]):
        return None
    sample = RestSample.from_readings(loaded.readings.accel)
    # Metadata also describes the sensor of a log that is already in physical units.
    if (sample.values != np.round(sample.values)).any():
        return None
    nearest = min([*candidates, ONE_G["mg"]], key=lambda scale: abs(sample.level / scale - 1))
    if is_gravity(sample.level / nearest):
        return nearest if nearest in candidates else None
    return None if parse_unit("x", axis_name) else metadata.counts_per_g


def _find_delta_v_unit(name: str, table: SourceTable, settings: LogSettings) -> str:
    if unit := settings.speed_unit or parse_unit("speed", name) or table.metadata.speed_unit:
        return unit
    raise InputError(f"Its delta-V column {name!r} states no unit. Set speed_unit under [logs].")


def _find_recorded_axes(loaded: LoadedTable) -> tuple[bool, bool, bool]:
    """Return which axes hold readings, and set the others to zero."""
    names = loaded.columns.names
    recorded = [axis in names for axis in AXES]
    for index, values in enumerate(loaded.readings.accel):
        if np.isnan(values[0]) and np.isnan(values).all():
            values[:], recorded[index] = 0, False
    if not any(recorded):
        name = next(names[axis] for axis in AXES if axis in names)
        raise InputError(f"Its column {name!r} holds no numbers.")
    return recorded[0], recorded[1], recorded[2]


def _convert_to_degrees(readings: Readings, log_format: LogFormat) -> None:
    """Apply the format's scale. Receivers that write integers count in 1e-7 degrees."""
    if "latitude" not in readings.navigation or "longitude" not in readings.navigation:
        return
    coordinates = readings.navigation["latitude"], readings.navigation["longitude"]
    sample = np.abs(np.nan_to_num([values[:: len(readings) // 20 + 1] for values in coordinates]))
    scales = (1e7, 1e7) if 1.8e8 < sample.max() <= 1.8e9 else log_format.counts_per_degree
    for values, scale in zip(coordinates, scales, strict=True):
        if scale != 1:
            values /= scale

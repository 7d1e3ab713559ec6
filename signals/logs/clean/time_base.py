"""Time base: a table's time column converted to seconds, and anchored to the calendar."""

import math
import re
from contextlib import suppress

import numpy as np
import polars as pl

from signals.clock import DAY_S, EPOCH_RANGE_S, TICKS_PER_SECOND, Clock
from signals.errors import InputError
from signals.logs.clean.companions import read_calendar_table
from signals.logs.columns.classification import parse_unit
from signals.logs.columns.tokens import tokenize
from signals.logs.parse.dates import DateParser
from signals.logs.parse.loading import LoadedTable
from signals.logs.parse.metadata import parse_number
from signals.logs.parse.source_table import SourceTable
from signals.logs.parse.time_units import (
    convert_serial_days,
    detect_ticks_per_second,
    detect_time_unit,
    unpack_digits,
)
from signals.logs.parse.time_zones import find_utc_offset
from signals.logs.settings import LogSettings

_PACKED_TIME_TOKENS = {"utc", "hhmmss"}
_UNIT_MULTIPLIER = re.compile(r"[(\[_ x](\d*\.\d+|1/\d+|10+) ?[mµun]?s(ec)?\b")
"""As in "Time (0.1 ms)" and "t_10ms"."""
_MAX_FIRST_ELAPSED_S = 60
"""A clock that starts later has been running since before the recording."""


def convert_to_seconds(
    loaded: LoadedTable, table: SourceTable, settings: LogSettings, is_pulse: bool
) -> Clock:
    """Convert `loaded.readings.time` to seconds in place, and return the clock's format.

    Args:
        loaded: The table's columns as arrays.
        table: Its format and metadata.
        settings: The user's settings, which override both.
        is_pulse: Whether the table covers only a crash pulse, so that large times are in ms.
    """
    readings = loaded.readings
    rate_hz = settings.rate_hz or _get_column_rate(loaded) or table.metadata.rate_hz
    if not np.isfinite(readings.time[0]) and not np.isfinite(readings.time).any():
        readings.time = _generate_times(loaded, rate_hz) + table.metadata.first_time_s
        return Clock()
    try:
        clock = loaded.clock or _scale_ticks(loaded, table, settings, rate_hz, is_pulse)
    except InputError:
        if not settings.rate_hz:
            raise
        readings.time.fill(0)
        return Clock()
    if rate_hz and not settings.rate_hz:
        _spread_messages(readings.time, rate_hz)
    return clock


def anchor_to_calendar(
    loaded: LoadedTable, table: SourceTable, clock: Clock, settings: LogSettings
) -> tuple[Clock, tuple[str, ...]]:
    """Add the recording's date, in place, to times that lack one.

    Args:
        loaded: The table's columns, with times in seconds.
        table: Its format, metadata and companions.
        clock: The format of the times so far.
        settings: The user's settings.

    Returns:
        The new format, and a note if the file states a date that is ambiguous.
    """
    if clock.style == "number" and (anchored := _anchor_to_columns(loaded, table)):
        return anchored, ()
    metadata, time = table.metadata, loaded.readings.time
    stated = metadata.start or (metadata.date if clock.style == "time of day" else None)
    if clock.style == "date" or not stated or not np.isfinite(time).any():
        return clock, ()
    log_format = table.recognized.format
    parser = DateParser(
        settings.day_first if log_format.day_first is None else log_format.day_first
    )
    try:
        stated_s = parser.parse_column(pl.Series([stated]))[0]
    except InputError as error:
        return clock, (f"Its date is left out. {error}".rstrip("."),)
    if stated_s is None or parser.clock is None or parser.clock.style != "date":
        return clock, ()

    first_s, has_time_of_day = time[np.isfinite(time).argmax()], ":" in stated
    if clock.style == "time of day":
        offset_s = 0 if log_format.utc else clock.utc_offset_s
        if offset_s is None and parser.clock.utc_offset_s is not None:
            time -= (offset_s := parser.clock.utc_offset_s)
            first_s -= offset_s
        # The stated time may be local while the clock is UTC, so take the nearest day.
        days = round((stated_s - first_s) / DAY_S) if has_time_of_day else stated_s // DAY_S
        time += days * DAY_S
        return Clock("date", utc_offset_s=offset_s), ()
    if not has_time_of_day or first_s > EPOCH_RANGE_S[0]:
        return clock, ()
    time += stated_s - first_s * (first_s > _MAX_FIRST_ELAPSED_S)
    return parser.clock, ()


def _get_column_rate(loaded: LoadedTable) -> float | None:
    """Return the rate in Hz from a rate or interval column, if that is constant."""
    for role in loaded.timing.keys() & {"rate", "interval"}:
        low, high = np.fmin.reduce(loaded.timing[role]), np.fmax.reduce(loaded.timing[role])
        if 0 < low == high < np.inf:
            unit = parse_unit("time", loaded.columns.names[role]) or "s"
            return high if role == "rate" else TICKS_PER_SECOND[unit] / high
    return None


def _generate_times(loaded: LoadedTable, rate_hz: float | None) -> np.ndarray:
    """Return times for a table that has none, from its rate or from each row's interval."""
    if rate_hz:
        return np.arange(len(loaded.readings)) / rate_hz
    if "interval" in loaded.timing:
        unit = parse_unit("time", loaded.columns.names["interval"]) or "s"
        return np.nancumsum(loaded.timing["interval"]) / TICKS_PER_SECOND[unit]
    name = loaded.columns.names.get("time")
    cause = f"Its time column {name!r} is empty" if name else "It has no time column"
    raise InputError(f"{cause}. If its rows are evenly spaced, set rate_hz under [logs].")


def _scale_ticks(
    loaded: LoadedTable,
    table: SourceTable,
    settings: LogSettings,
    rate_hz: float | None,
    is_pulse: bool,
) -> Clock:
    readings, columns, log_format = loaded.readings, loaded.columns, table.recognized.format
    unit = settings.time_unit or log_format.time_unit or columns.units.get("time")
    if unit:
        ticks_per_second = TICKS_PER_SECOND[unit]
        multiplier = _UNIT_MULTIPLIER.search(columns.names["time"].lower())
        if multiplier and not (settings.time_unit or log_format.time_unit):
            ticks_per_second /= parse_number(multiplier[1]) or 1
    else:
        is_packed = log_format.packed_time or _PACKED_TIME_TOKENS & {
            *tokenize(columns.names["time"])
        }
        converted = unpack_digits(readings.time, bool(is_packed))
        if converted := converted or convert_serial_days(readings.time):
            readings.time, clock = converted
            return clock
        time = loaded.get_longest_trip_time()
        if is_pulse and 5 < np.nanmax(time) <= 2000:
            ticks_per_second = 1e3
        else:
            stated_ticks, may_be_slow = table.metadata.ticks_per_second, bool(readings.navigation)
            ticks_per_second = detect_ticks_per_second(time, stated_ticks, rate_hz, may_be_slow)
    if ticks_per_second != 1:
        readings.time /= ticks_per_second
    units = (u for u, ticks in TICKS_PER_SECOND.items() if math.isclose(ticks, ticks_per_second))
    return Clock(unit=next(units, "s"))


def _spread_messages(time: np.ndarray, rate_hz: float) -> None:
    """Space out, at the stated rate, the readings of messages that each have one time."""
    if np.count_nonzero(time[1:] == time[:-1]) <= len(time) / 2:
        return
    starts = np.flatnonzero(np.diff(time, prepend=-np.inf))
    sizes = np.diff(starts, append=len(time))
    # A coarse clock whose ticks hold more rows than the rate allows contradicts the rate.
    if len(starts) < 3 or np.nanmedian(np.diff(time[starts]) / sizes[:-1]) * rate_hz > 0.95:
        time += (np.arange(len(time)) - np.repeat(starts, sizes)) / rate_hz


def _anchor_to_columns(loaded: LoadedTable, table: SourceTable) -> Clock | None:
    """Anchor elapsed times by a start-time column, an epoch column or a calendar table."""
    time, timing = loaded.readings.time, loaded.timing
    if origin := loaded.columns.clock and loaded.columns.clock.origin:
        origin_clock = origin.parser.clock
        unit = "s" if origin_clock else detect_time_unit(timing["origin"][:1])
        origins = timing.pop("origin")
        starts = np.flatnonzero(np.append(True, origins[1:] != origins[:-1]))
        offsets_s = origins[starts] / TICKS_PER_SECOND[unit]
        offsets_s -= np.where(time[starts] > _MAX_FIRST_ELAPSED_S, time[starts], 0)
        del origins
        time += np.repeat(offsets_s, np.diff(starts, append=len(time)))
        return origin_clock or Clock("date", utc_offset_s=0)
    if "calendar" not in timing and "calendar" not in table.companions:
        return None
    events = read_calendar_table(table)
    if "calendar" in timing:
        with suppress(InputError):
            epochs = timing["calendar"] / TICKS_PER_SECOND[detect_time_unit(timing["calendar"])]
            events = events.head(1).with_columns(elapsed=0.0, epoch=np.nanmedian(epochs - time))
    events = events.filter(pl.col("event").fill_null("START") == "START", pl.col("epoch") > 9e8)
    events = events.drop_nulls("elapsed").drop_nans(["elapsed", "epoch"]).sort("elapsed")
    if events.is_empty():
        return None
    # The elapsed time stands still while a recording is paused.
    elapsed, epochs = events["elapsed"].to_numpy(), events["epoch"].to_numpy()
    time += (epochs - elapsed)[np.maximum(np.searchsorted(elapsed, time, side="right") - 1, 0)]
    return Clock("date", utc_offset_s=find_utc_offset(events["zone"][0] or "", epochs[0]))

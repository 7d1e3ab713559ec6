"""Log reading: one file into trips."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cache, partial

import numpy as np

from signals.clock import DAY_S
from signals.errors import InputError
from signals.logs.bundles import open_source_tables
from signals.logs.clean.calibration import Calibration, calibrate_table
from signals.logs.clean.cleaning import TripCleaner
from signals.logs.clean.segmentation import split_segments
from signals.logs.clean.timestamps import check_continuous
from signals.logs.discovery.classification import classify_content
from signals.logs.discovery.naming import load_vehicle_table
from signals.logs.discovery.partitions import get_partition_day
from signals.logs.discovery.source import LogContent, LogFile
from signals.logs.names import normalize_identifier, normalize_trip_name
from signals.logs.parse.loading import LoadedTable, load_table
from signals.logs.parse.source_table import SourceTable
from signals.logs.rotation import Recording, join_rotated
from signals.logs.settings import LogSettings
from signals.trip import Trip

_MAX_FOOTER_ROWS = 2

# Once glibc has freed a block this large, it keeps that much for reuse. Otherwise it returns the
# memory after every file, and faulting it in again takes a quarter as long as parsing.
np.empty(24 << 20, np.uint8)


class NotALogError(InputError):
    """The file has a log's name, but plainly holds no readings, so a scan has lost nothing."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind


def read_log(source: LogFile | LogContent, settings: LogSettings) -> Iterator[Trip]:
    """Yield the trips in a file.

    Args:
        source: The file, or its content if that has been fetched.
        settings: The `[logs]` settings.

    Raises:
        InputError: The file, or some of it, cannot be read. Readable trips are yielded first.
    """
    content = source if isinstance(source, LogContent) else LogContent(source)
    if content.problem:
        raise InputError(content.problem)
    load_adjacent = cache(partial(_load_adjacent_recordings, content, settings))
    errors: list[str] = []
    has_trips = False
    try:
        with open_source_tables(content, settings, errors.append) as tables:
            for table in tables:
                try:
                    for trip in _read_table(table, content.log, load_adjacent, settings, errors):
                        has_trips = True
                        yield trip
                except InputError as error:
                    errors.append(f"Trip {table.name!r}: {error}" if table.name else str(error))
    except InputError as error:
        errors.append(str(error))
    if not errors:
        return
    # A log's name on an empty file means that a logger wrote nothing.
    if not has_trips and (kind := classify_content(content, settings)) and kind != "empty":
        raise NotALogError(errors[0], kind)
    total = f" In all, {len(errors):,} of its trips cannot be read." * (len(errors) > 1)
    raise InputError(errors[0] + total)


def describe_read_error(error: Exception) -> str:
    """Return why a log was skipped, for an `error` of any type, so that a scan can go on."""
    if isinstance(error, OSError):
        return f"It cannot be read: {error.strerror or error}."
    return str(error) if isinstance(error, InputError) else f"Reading it failed: {error!r}"


def _read_table(
    table: SourceTable,
    log: LogFile,
    load_adjacent: Callable[[], list[Recording]],
    settings: LogSettings,
    errors: list[str],
) -> Iterator[Trip]:
    """Yield a table's trips. If it has several, the error of one is appended to `errors`."""
    loaded, calibration = _load_calibrated(table, log, settings)
    cleaner = TripCleaner(calibration, loaded.readings)
    vehicles = load_vehicle_table(settings)
    has_one_trip = len(loaded.labels) == 1
    groups = list(loaded.iter_trips())
    device_counts = Counter(
        (label.trip, label.vehicle) for label, rows in groups if len(rows) > _MAX_FOOTER_ROWS
    )
    for label, readings in groups:
        is_short = device_counts and len(readings) <= _MAX_FOOTER_ROWS
        if is_short and np.isnan(readings.time + readings.accel[0]).all():
            continue  # a total, or a remark
        name = label.trip or table.name or log.name
        file_name = normalize_identifier(log.path.name)
        if name != log.name and normalize_trip_name(name) == normalize_trip_name(file_name):
            name = log.name
        vehicle = label.vehicle or vehicles.get(name) or log.vehicle
        if label.device and device_counts[label.trip, label.vehicle] > 1:
            name = f"{name}/{label.device}"
            vehicle = vehicles.get(name) or vehicle or label.device
        counts: Counter[str] = Counter()
        if label == loaded.labels[-1]:
            counts.update(
                cut_off_rows=loaded.damaged_count, unwrapped_values=calibration.unwrapped_count
            )
        try:
            if label in loaded.errors:
                raise InputError(loaded.errors[label])
            segments = split_segments(readings, calibration, settings.rate_hz, counts)
            if has_one_trip:
                check_continuous(segments)
            recording = Recording((label.vehicle, label.device, table.name), calibration, segments)
            for segment in join_rotated(recording, load_adjacent):
                yield cleaner.clean_segment(segment, name, vehicle, counts)
                counts = Counter()
        except InputError as error:
            if has_one_trip:
                raise
            errors.append(f"Trip {name!r}: {error}")


def _load_calibrated(
    table: SourceTable, log: LogFile, settings: LogSettings
) -> tuple[LoadedTable, Calibration]:
    """Load a table's rows. Times of day get the date of the log's partition, if it has one."""
    loaded = load_table(table, settings)
    calibration = calibrate_table(loaded, table, settings)
    if calibration.clock.style == "time of day" and (day := get_partition_day(log.path)):
        loaded.readings.time += (day - date(1970, 1, 1)).days * DAY_S
        clock = replace(calibration.clock, style="date")
        calibration = replace(calibration, clock=clock, wraps_daily=True)
    return loaded, calibration


def _load_adjacent_recordings(content: LogContent, settings: LogSettings) -> list[Recording]:
    """Load the logs that may continue `content`. Their faults are reported when they are read."""
    recordings = []
    for adjacent in content.load_adjacent():
        # The file after a crash is the likeliest to be corrupt, which must not cost this log.
        with suppress(Exception), open_source_tables(adjacent, settings, lambda _: None) as tables:
            for table in tables:
                loaded, calibration = _load_calibrated(table, adjacent.log, settings)
                for label, readings in loaded.iter_trips():
                    with suppress(InputError):
                        segments = split_segments(
                            readings, calibration, settings.rate_hz, Counter()
                        )
                        sensor = label.vehicle, label.device, table.name
                        recordings.append(Recording(sensor, calibration, segments))
    return recordings

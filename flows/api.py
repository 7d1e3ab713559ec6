"""Reading logs from Python: as trips, as model inputs, or as a labelled window store."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from flows.config import Config, load_config
from flows.fleet.api import StrPath, build_inventory
from signals.context import cut_inputs
from signals.errors import InputError
from signals.io.locations import parse_location
from signals.logs import reading
from signals.logs.outcome import LogOutcome
from signals.store import Store
from signals.trip import Trip
from signals.windows import cut, find_peaks

_WARNING_SKIP_PREFIXES = (str(Path(__file__).with_suffix("")),)


@dataclass(frozen=True, eq=False)
class WindowSet:
    """Unlabelled windows, and the origin of each."""

    X: np.ndarray
    """float32 of shape (n, 51, 3) in g, or (n, 51, 15) with context."""
    trip: np.ndarray
    """Trip names, of shape (n,)."""
    vehicle: np.ndarray
    """Vehicle names, of shape (n,). Where the vehicle is unknown, the trip's name."""
    time: np.ndarray
    """The time of each window's peak in seconds on the log's clock, of shape (n,)."""


def read_log(
    path: Any,
    *,
    format: str | None = None,
    rate_hz: float | None = None,
    unit: str | None = None,
    config: StrPath | None = None,
) -> list[Trip]:
    """Read and clean accelerometer logs.

    Args:
        path: A file, directory or object-storage URL, a polars or pandas frame, or an (n, 3)
            array. Or a list of either paths or data, or a mapping from trip names to data.
        format: The name of a log format. By default it is detected.
        rate_hz: The sampling rate, which an array needs. By default it is from the log's clock.
        unit: The unit of acceleration. By default it is detected.
        config: A TOML file with any other setting. Default None.

    Returns:
        The trips at 10 Hz, in g and in the vehicle's frame, without gravity. A log gives several
        if it has a trip column or a clock reset.

    Raises:
        InputError: No trip could be read. If only some fail, each gives a `UserWarning`.
    """
    return list(_iterate_trips(path, _load_config(config, format, rate_hz, unit)))


def extract_windows(
    trips: Any,
    *,
    context: bool = False,
    format: str | None = None,
    rate_hz: float | None = None,
    unit: str | None = None,
    config: StrPath | None = None,
) -> WindowSet:
    """Cut a window at every volatility peak, as training and scanning do.

    Args:
        trips: A `Trip`, a list of them, or anything that `read_log` accepts.
        context: Whether to append the context channels. Default False.
        format, rate_hz, unit, config: As in `read_log`.
    """
    if isinstance(trips, Trip):
        trips = [trips]
    if not (isinstance(trips, list | tuple) and trips and all(isinstance(t, Trip) for t in trips)):
        trips = _iterate_trips(trips, _load_config(config, format, rate_hz, unit))
    parts = []
    for trip in trips:
        peaks, _ = find_peaks(trip)
        X = cut_inputs(trip, peaks) if context else cut(trip, peaks)
        names = (np.full(len(peaks), name) for name in (trip.name, trip.vehicle or trip.name))
        parts.append((X, *names, trip.time[peaks]))
    return WindowSet(*map(np.concatenate, zip(*parts, strict=True)))


def ingest(
    trips: Any,
    events: StrPath,
    *,
    format: str | None = None,
    rate_hz: float | None = None,
    unit: str | None = None,
    config: StrPath | None = None,
) -> Store:
    """Cut labelled windows for training, as `virem ingest` does, without writing a file.

    Args:
        trips: Anything that `read_log` accepts.
        events: The path of the events table.
        format, rate_hz, unit, config: As in `read_log`.

    Returns:
        The window store. Its `windows` has the arguments of `fit`: `X` or `inputs`, `y`,
        `vehicle`, `weight`, `graded` and `near_crash`.
    """
    from flows.study.ingest import ingest_study, load_study

    settings = _load_config(config, format, rate_hz, unit)
    events_file = parse_location(events)
    inventory = build_inventory(trips, settings.logs, [events_file])
    store = ingest_study(load_study(inventory, events_file, settings), settings)
    _warn_skipped(store.skipped)
    if len(store.missed):
        message = f"{len(store.missed)} crashes match no window. See `store.missed`."
        warnings.warn(message, stacklevel=2)
    return store


def _load_config(
    path: StrPath | None, log_format: str | None, rate_hz: float | None, unit: str | None
) -> Config:
    log_options = {"format": log_format, "rate_hz": rate_hz, "unit": unit}
    return load_config(None if path is None else Path(path), logs=log_options)


def _iterate_trips(source: Any, config: Config) -> Iterator[Trip]:
    """Yield the readable trips of `source`, holding one log in memory at a time."""
    logs = build_inventory(source, config.logs).logs
    skipped, trip_count = {}, 0
    for log in logs:
        trips: list[Trip] = []
        outcome = LogOutcome()
        with outcome.record_errors():
            trips.extend(reading.read_log(log, config.logs))
        if outcome.problem:
            skipped[str(log.path)] = outcome.problem
        trip_count += len(trips)
        yield from trips
    if not trip_count:
        file, reason = next(iter(skipped.items()), (logs[0].path, "It contains no readings."))
        raise InputError(f"No log could be read. {file}: {reason}")
    _warn_skipped(skipped)


def _warn_skipped(skipped: dict[str, str]) -> None:
    for file, reason in skipped.items():
        warnings.warn(f"Skipped {file}: {reason}", skip_file_prefixes=_WARNING_SKIP_PREFIXES)

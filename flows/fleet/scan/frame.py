"""The result of `scan` in Python: a polars frame whose rows carry the events that `draw` plots."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import Any, Self

import polars as pl

from flows.fleet.results.publish import Scan
from flows.storage.directory import open_review_database, require_scanned
from signals.errors import InputError
from virem.detection.event import Event
from virem.detection.lists import EventList

_ROW_METHODS = (
    *("__getitem__", "head", "tail", "limit", "slice", "filter", "remove", "sample", "unique"),
    *("sort", "reverse", "top_k", "bottom_k", "select", "drop", "with_columns", "join", "clone"),
    *("row", "rows", "iter_rows", "to_dicts"),
)


@dataclass(frozen=True, eq=False)
class _EventSource:
    events: Mapping[str, tuple[Event, EventList]] = field(default_factory=dict)
    directory: Path | None = None
    """If the scan wrote one, the events' traces are loaded from it when they are drawn."""


class _RowDict(dict):
    _source: _EventSource


class _RowTuple(tuple):
    _source: _EventSource


class ScanFrame(pl.DataFrame):
    """A polars frame with the columns of one of a scan's lists.

    `draw` accepts the rows that indexing, filtering, sorting or iteration takes from it.

    Attributes:
        near_crashes: The rows of near_crashes.csv. Only the frame that `scan` returns has it.
        sensor_faults: Likewise, the rows of sensor_faults.csv.
    """

    near_crashes: ScanFrame
    sensor_faults: ScanFrame
    _source = _EventSource()

    @classmethod
    def from_scan(cls, scan: Scan, directory: Path | None) -> Self:
        events = {listed.id: (listed.event, listed.event_list) for listed in scan.queue}
        source = _EventSource(events, directory and directory.absolute())
        frame = _attach_source(scan.detections, source)
        frame.near_crashes = _attach_source(scan.near_crashes, source)
        frame.sensor_faults = _attach_source(scan.sensor_faults, source)
        return frame


def get_event(detection: Any, scan_directory: Path | None) -> tuple[Event, EventList]:
    """Return the event that a row, a frame's first row or an id names, with its trace and list."""
    event_id = _get_event_id(detection)
    source = getattr(detection, "_source", _EventSource())
    if scan_directory is None and event_id in source.events:
        event, event_list = source.events[event_id]
        if event.trace is None and source.directory:
            with open_review_database(source.directory) as database:
                event = replace(event, trace=database.events.load_trace(event_id))
        return event, event_list
    if scan_directory is None:
        raise InputError(
            f"The {type(detection).__name__} does not carry the event {event_id!r}. Pass a row of "
            f"scan's result, such as result.filter(id={event_id!r}), or its directory as out."
        )
    require_scanned(scan_directory)
    with open_review_database(scan_directory) as database:
        if not (record := database.events.load(event_id).get(event_id)):
            raise InputError(f"There is no detection {event_id!r} in {scan_directory}.")
        event_list, _ = record.resolve_list(database.reviews.load(event_id).verdicts.get(event_id))
        return replace(record.event, trace=database.events.load_trace(event_id)), event_list


def _get_event_id(detection: Any) -> str:
    if isinstance(detection, str | tuple):
        return str(detection if isinstance(detection, str) else detection[0])
    try:
        ids = detection["id"]
        return ids if isinstance(ids, str) else str(next(iter(ids)))
    except Exception as error:  # Each kind of frame and mapping raises its own type.
        raise InputError(
            f"There is no detection to draw: this {type(detection).__name__} has no row with an id."
        ) from error


def _attach_source(value: Any, source: _EventSource) -> Any:
    """Return frames and rows, alone or in a list or iterator, as copies that refer to `source`."""
    carrier: ScanFrame | _RowDict | _RowTuple
    match value:
        case pl.DataFrame():
            carrier = ScanFrame(value)
        case dict():
            carrier = _RowDict(value)
        case tuple():
            carrier = _RowTuple(value)
        case list():
            return [_attach_source(row, source) for row in value]
        case Iterator():
            return (_attach_source(row, source) for row in value)
        case _:
            return value
    carrier._source = source
    return carrier


def _propagate_source(method: Callable[..., Any]) -> Callable[..., Any]:
    """polars returns a plain frame from the methods of a subclass, and copies no attribute."""

    @wraps(method)
    def call_method(self: ScanFrame, /, *arguments: Any, **options: Any) -> Any:
        return _attach_source(method(self, *arguments, **options), self._source)

    return call_method


for _name in _ROW_METHODS:
    setattr(ScanFrame, _name, _propagate_source(getattr(pl.DataFrame, _name)))

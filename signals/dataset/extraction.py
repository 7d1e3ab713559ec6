"""Window extraction for the store: a trip's events, and its candidates for the normal sample."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from signals.clock import Clock
from signals.context import INPUT_SHAPE, build_inputs, extract_context
from signals.dataset.events import LabelledEvent
from signals.dataset.labels import UNMATCHED, find_touching_peaks, match_events
from signals.dataset.sampling import compute_priorities
from signals.impact import compute_peak_g
from signals.store import split_inputs
from signals.store_file import CONTEXT_DTYPE
from signals.trip import RATE_HZ, Repairs, Trip
from signals.windows import LENGTH, SHAPE, collect_window_flags, find_peaks, get_recorded_extent

WINDOW_DTYPE = np.dtype(
    [
        ("priority", "f8"),
        ("time", "f8"),
        ("sample", "i8"),
        ("trip", "i4"),
        ("volatility", "f4"),
        ("X", "f4", SHAPE),
        ("context", CONTEXT_DTYPE, (LENGTH, INPUT_SHAPE[1] - SHAPE[1])),
        ("peak_g", "f4"),
        ("first", "i2"),
        ("last", "i2"),
        ("flags", "u4"),  # Wide enough to leave no padding, which numpy copies field by field.
    ]
)
"""A window record. `WindowCollector` sets `trip` to an index into its trips."""
CUT_BATCH_SIZE = 2048
"""Windows cut at once. Cutting takes about 20 kB of temporary arrays for each."""


@dataclass(frozen=True, slots=True)
class TripMetadata:
    """A trip without its samples."""

    name: str
    vehicle: str | None
    fingerprint: str
    axes: tuple[bool, ...]
    clock: Clock
    hours: float = 0.0
    rate_hz: float = RATE_HZ
    repairs: tuple[int, ...] = astuple(Repairs())
    clip: bool = False


@dataclass(frozen=True, eq=False)
class TripWindows:
    """The windows that one trip offers to the store."""

    metadata: TripMetadata
    events: dict[LabelledEvent, np.ndarray]
    """For each event of the trip, an array of one `WINDOW_DTYPE` record, or of none."""
    reserved_samples: np.ndarray
    """The sample indices of the peaks that must not be drawn as normal driving."""
    normal: np.ndarray
    """The `WINDOW_DTYPE` records of normal driving that could still enter the sample."""


def extract_trip_windows(
    trip: Trip, events: Sequence[LabelledEvent], capacity: int, min_priority: float
) -> TripWindows:
    """Label a trip's peaks, and cut only the windows that may be kept.

    Args:
        trip: The recording.
        events: The events that name this trip.
        capacity: The size of the sample of normal windows.
        min_priority: The priority that a normal window must exceed to enter the sample.
    """
    peaks, volatility = find_peaks(trip)
    events = [event for event in events if event.matches_vehicle(trip.vehicle)]
    peak_by_event, reserved_mask = _label_peaks(trip, events, trip.time[peaks], volatility)
    priority = compute_priorities(trip.fingerprint, peaks, volatility)
    normal_indices = np.flatnonzero(~reserved_mask & (priority > min_priority))
    if len(normal_indices) > capacity:  # The first window beyond the capacity sets the threshold.
        ranking = np.argpartition(-priority[normal_indices], capacity)
        normal_indices = normal_indices[ranking[: capacity + 1]]

    matched = {event: index for event, index in peak_by_event.items() if index != UNMATCHED}
    indices = np.concatenate([np.fromiter(matched.values(), np.intp), normal_indices])
    records = np.zeros(len(indices), WINDOW_DTYPE)
    records["priority"], records["volatility"] = priority[indices], volatility[indices]
    records["sample"], records["time"] = peaks[indices], trip.time[peaks[indices]]
    for start in range(0, len(records), CUT_BATCH_SIZE):
        _cut_records(records[start : start + CUT_BATCH_SIZE], trip, peaks, volatility)

    # Copies, since a view that is kept to the end would keep every normal window alive.
    event_records = {event: records[:0].copy() for event in events}
    event_records |= {event: records[[row]] for row, event in enumerate(matched)}
    metadata = _get_metadata(trip, events)
    return TripWindows(metadata, event_records, peaks[reserved_mask], records[len(matched) :])


def _cut_records(
    records: np.ndarray, trip: Trip, peaks: np.ndarray, volatility: np.ndarray
) -> None:
    """Fill `records` in place from their `sample`, given all the trip's peaks."""
    samples = records["sample"].copy()
    inputs = build_inputs(extract_context(trip, samples, peaks, volatility))
    records["X"], records["context"] = split_inputs(inputs)
    records["flags"], records["peak_g"] = (
        collect_window_flags(trip, samples),
        compute_peak_g(trip, samples),
    )
    records["first"], records["last"] = get_recorded_extent(trip, samples)


def _get_metadata(trip: Trip, events: Sequence[LabelledEvent]) -> TripMetadata:
    vehicles = [trip.vehicle, *(event.vehicle for event in events)]
    return TripMetadata(
        trip.name,
        next(filter(None, vehicles), None),
        trip.fingerprint,
        trip.axes,
        trip.clock,
        trip.hours,
        trip.native_rate_hz,
        tuple(vars(trip.repairs).values()),
        trip.clip,
    )


def _label_peaks(
    trip: Trip, events: Sequence[LabelledEvent], times: np.ndarray, volatility: np.ndarray
) -> tuple[dict[LabelledEvent, int], np.ndarray]:
    """Return each event's peak index, and a mask of the peaks that events take or touch.

    A baseline is normal driving throughout, so its other peaks may still be sampled, and it takes
    no peak that touches a crash or a near-crash.
    """
    peak_by_event = dict.fromkeys(events, UNMATCHED)
    spans = {event: span for event in events if (span := event.resolve_span(trip))}
    reserved_mask = np.zeros(len(times), bool)
    for event, (start, end) in spans.items():
        if event.kind != "normal":
            reserved_mask |= find_touching_peaks(times, [start], [end])
    unreserved_times = np.where(reserved_mask, np.nan, times)
    for event, (start, end) in spans.items():
        candidate_times = unreserved_times if event.kind == "normal" else times
        peak_by_event[event] = int(match_events(candidate_times, volatility, [start], [end])[0])
    reserved_mask[[index for index in peak_by_event.values() if index != UNMATCHED]] = True
    return peak_by_event, reserved_mask

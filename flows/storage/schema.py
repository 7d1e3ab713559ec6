"""The stored columns of events, logs and trips, and their conversion to and from records.

Column names are written out, so renaming a field changes no file. `migrations` creates the tables.
"""

import json
from collections.abc import Sequence
from functools import cache, lru_cache
from struct import Struct, pack
from typing import Any

import numpy as np

from signals.clock import Clock
from signals.context import INPUT_SHAPE
from signals.windows import SHAPE
from virem.detection.event import Event, EventKey, ImpactMetrics, Probabilities
from virem.detection.evidence import Evidence
from virem.detection.lists import EventList
from virem.selection.index import TripSummary
from virem.selection.records import EventRecord, FaultEpisode

LOG_COLUMNS = """file, name, vehicle, signature, digest, modified_ns, cache_key, min_score,
    scan_number, present, problem, kind, coverage_fault"""
"""In the order of `LogRecord`."""
TRIP_COLUMNS = """file, trip, vehicle, fingerprint, clock, start_s, end_s, hours, slow,
    probed_count, unfamiliar_count, frozen, clipping, loose, clip"""
"""In the order of `TripSummary`."""
DRIVING_COLUMNS = """week, hours, km, counted_hours, counted_km, counted_hours_without_km, braking,
    acceleration, cornering"""
"""In the order of `Driving`."""
MANOEUVRE_COLUMNS = """vehicle, trip, time, time_unit, date, kind, duration_s, sustained_g,
    speed_kmh, latitude, longitude"""
"""In the order of `Manoeuvre`."""
EVENT_COLUMNS = """fingerprint, peak_index, time_s, trip, vehicle, clock, axes,
    peak_g, peak_is_lower_bound, delta_v_kmh, delta_v_is_lower_bound, direction, direction_deg,
    speed_kmh, latitude, longitude, flags, hit_count,
    p_levels, p_near_crash, p_artefact, guarantee, evidence, model_input,
    file, log_digest, log_checksum, model_checksum, event_list, id, reason, log_state, first_scan,
    duplicate_of, episode, profile, annotation_key, aligned_window"""
"""`p_levels` is little-endian float64 from L4 up, and the two arrays little-endian float32.
`clock`, `evidence`, `episode` and `profile` are JSON. `event_list` is an `EventList`."""

_INPUT_DTYPE = np.dtype("<f4")
_EVENT_LISTS = {event_list.value: event_list for event_list in EventList}

_encode_clock = cache(Clock.to_json)
_decode_clock = cache(Clock.from_json)


def encode_event(record: EventRecord) -> tuple[Any, ...]:
    """Return the values of `EVENT_COLUMNS`. The trace is stored separately."""
    event = record.event
    levels, p_near_crash, p_artefact = event.probabilities
    return (
        *(*event.key, event.trip, event.vehicle, _encode_clock(event.clock), event.axes),
        *event.metrics,
        *(pack(f"<{len(levels)}d", *levels), p_near_crash, p_artefact, event.guarantee),
        json.dumps(event.evidence),
        event.model_input.astype(_INPUT_DTYPE, copy=False).tobytes(),
        *(record.file, record.log_digest, record.log_checksum, record.model_checksum),
        *(int(record.event_list), record.id, record.reason, record.log_state, record.first_scan),
        record.duplicate_of,
        json.dumps(record.episode) if record.episode else None,
        json.dumps(record.profile) if record.profile else None,
        record.annotation_key,
        None
        if event.aligned_window is None
        else event.aligned_window.astype(_INPUT_DTYPE).tobytes(),
    )


def decode_event(row: Sequence[Any]) -> EventRecord:
    """Invert `encode_event`. The event's `trace` is None, and its `model_input` is read-only."""
    # fmt: off
    (
        fingerprint, peak_index, time_s, trip, vehicle, clock, axes,
        peak_g, peak_is_lower_bound, delta_v_kmh, delta_v_is_lower_bound, direction, direction_deg,
        speed_kmh, latitude, longitude, flags, hit_count,
        p_levels, p_near_crash, p_artefact, guarantee, evidence, model_input,
        file, log_digest, log_checksum, model_checksum, event_list, event_id, reason, log_state,
        first_scan, duplicate_of, episode, profile, annotation_key, aligned_window,
    ) = row
    metrics = ImpactMetrics(
        peak_g, bool(peak_is_lower_bound), delta_v_kmh, bool(delta_v_is_lower_bound), direction,
        direction_deg, speed_kmh, latitude, longitude, flags, hit_count,
    )
    levels = _get_level_format(len(p_levels)).unpack(p_levels)
    event = Event(
        EventKey(fingerprint, peak_index, time_s), trip, vehicle, _decode_clock(clock), axes,
        metrics, Probabilities(levels, p_near_crash, p_artefact), guarantee,
        _decode_evidence(evidence), np.ndarray(INPUT_SHAPE, _INPUT_DTYPE, model_input), None,
        aligned_window and np.ndarray(SHAPE, _INPUT_DTYPE, aligned_window),
    )
    return EventRecord(
        event, file, log_digest, log_checksum, model_checksum, _EVENT_LISTS[event_list], event_id,
        reason, log_state, first_scan, duplicate_of, episode and FaultEpisode(*json.loads(episode)),
        _decode_profile(profile), annotation_key,
    )
    # fmt: on


def encode_trip(trip: TripSummary) -> tuple[Any, ...]:
    return (*trip[:4], _encode_clock(trip.clock), *trip[5:])


def decode_trip(row: Sequence[Any]) -> TripSummary:
    return TripSummary._make((*row[:4], _decode_clock(row[4]), *row[5:]))


@cache
def _get_level_format(byte_count: int) -> Struct:
    return Struct(f"<{byte_count // 8}d")


@lru_cache(maxsize=4096)
def _decode_evidence(text: str) -> tuple[Evidence, ...]:
    return tuple([Evidence(code, side, tuple(values)) for code, side, values in json.loads(text)])


@cache
def _decode_profile(text: str | None) -> dict[str, str | None]:
    return json.loads(text or "{}")

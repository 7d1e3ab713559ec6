"""Summary of a log: how it was interpreted, as JSON values and sentences."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from signals.impact import is_peak_lower_bound
from signals.trip import AXES, RATE_HZ, SLOW_HZ, Flag, Interpretation, Trip

_MAJORITY_SHARE = 0.5
_REPAIR_LABELS = {
    "duplicate_times": "Duplicate times, spaced out unless the rows are copies",
    "shuffled_times": "Shuffled times, put in order",
    "clock_resets": "Clock resets, at which the trip was split",
    "gaps": "Gaps over 0.5 s, left empty",
    "empty_cells": "Empty or unreadable cells",
    "cut_off_rows": "Cut-off or garbled rows",
    "frozen_samples": "Samples from a frozen sensor, flagged",
    "clipped_samples": "Samples clipped at the sensor's limit, flagged",
    "startup_samples": "Samples in a start-up transient, flagged",
    "suspect_spikes": "Suspect spikes, flagged and kept",
    "rebuilt_times": "Times rebuilt from row order and rate, flagged",
    "unwrapped_values": "Values restored after an integer overflow",
}


def summarize_trips(trips: Iterable[Trip]) -> dict[str, Any]:
    """Return the figures of a file's `trips` together, with each one's own under "trips"."""
    summaries = [_summarize_trip(trip) for trip in trips]
    longest = max(summaries, key=lambda trip: trip["samples"])
    most_violent = max(summaries, key=lambda trip: trip["peak_g"])
    repairs: Counter[str] = Counter()
    for trip in summaries:
        repairs.update(trip["repairs"])
    repair_lines = [
        f"{text}: {repairs[kind]:,}" for kind, text in _REPAIR_LABELS.items() if repairs[kind]
    ]
    return {
        **{key: longest[key] for key in ("format", "columns", "unit", "rate_hz")},
        "samples": sum(trip["samples"] for trip in summaries),
        "duration_s": round(sum(trip["duration_s"] for trip in summaries), 3),
        **{key: value for key, value in most_violent.items() if key.startswith("peak_")},
        **{key: all(trip[key] for trip in summaries) for key in ("heading_known", "side_known")},
        "repairs": dict(repairs),
        "issues": repair_lines
        + list(dict.fromkeys(note for trip in summaries for note in trip["notes"])),
        "trips": summaries,
    }


def describe_coverage_fault(trip: Trip) -> str | None:
    """Return why a crash could be missing from `trip`, as words to follow its name, or None."""
    interpretation = trip.interpretation
    if interpretation is None:
        return None
    if interpretation.dead_axes:
        axes = " and ".join(interpretation.dead_axes)
        return f"has a dead {axes} axis" if len(axes) == 1 else f"has dead {axes} axes"
    if not trip.clip and not all(trip.axes[:2]):
        return f"has no {'y' if trip.axes[0] else 'x'} axis"
    if (share := trip.repairs.frozen_samples / interpretation.samples) >= _MAJORITY_SHARE:
        return f"has a frozen sensor for {min(share, 0.99):.0%} of its length"
    run_count = len(trip.run_starts)
    is_isolated = (
        run_count > 10
        and np.count_nonzero(np.diff(trip.run_starts) == 1) > _MAJORITY_SHARE * run_count
    )
    is_sparse = trip.flags is not None and np.mean(trip.flags & Flag.INTERPOLATED) > _MAJORITY_SHARE
    if trip.native_rate_hz > SLOW_HZ and (
        is_isolated or (is_sparse and not trip.repairs.empty_cells)
    ):
        return "is fast enough to show a crash only in its bursts"
    return None


def _summarize_trip(trip: Trip) -> dict[str, Any]:
    interpretation, clock = trip.interpretation, trip.clock
    assert interpretation is not None
    peaks_g = trip.native_peak
    if peaks_g is None:
        peaks_g = np.sqrt(np.einsum("ij,ij->i", trip.accel, trip.accel))
    peak = peaks_g.argmax()
    forward, left, up = (np.round(interpretation.rotation, 3) + 0).tolist()
    return {
        "trip": trip.name,
        "piece": trip.piece,
        "vehicle": trip.vehicle,
        "format": interpretation.format,
        "columns": interpretation.columns,
        "clock": clock.unit if clock.style == "number" else clock.style,
        "start": clock.format_time(trip.time[0]),
        "duration_s": round(float(trip.time[-1] - trip.time[0]) + 1 / RATE_HZ, 3),
        "samples": interpretation.samples,
        "rate_hz": trip.native_rate_hz,
        "unit": interpretation.unit,
        "unit_from": interpretation.unit_from,
        "speed_unit": interpretation.speed_unit,
        "gravity": interpretation.gravity,
        "rest_g": (np.round(interpretation.rest_g, 3) + 0).tolist(),
        "forward": forward,
        "left": left,
        "up": up,
        "forward_from": interpretation.forward_from,
        "side_from": interpretation.side_from,
        "heading_known": trip.heading_known,
        "side_known": trip.side_known,
        "peak_g": round(float(peaks_g[peak]), 3),
        "peak_time": round(float(trip.time[peak]), 3),
        "peak_clock": clock.format_time(trip.time[peak]),
        "peak_clock_unit": clock.symbol,
        "peak_is_lower_bound": bool(is_peak_lower_bound(trip, np.array([peak]))[0]),
        "repairs": vars(trip.repairs),
        "notes": list(_iter_notes(trip, interpretation)),
        "fingerprint": trip.fingerprint,
    }


def _iter_notes(trip: Trip, interpretation: Interpretation) -> Iterator[str]:
    yield from interpretation.notes
    if trip.slow:
        yield "Slower than 10 Hz and interpolated, so it is liable to miss impacts"
    if fault := describe_coverage_fault(trip):
        yield f"It {fault}, so a crash could be missed"
    for axis, recorded in zip(AXES, trip.axes, strict=True):
        if not recorded:
            yield f"The {axis} axis is missing"
    if interpretation.moved:
        yield "The sensor or the vehicle turned over, and gravity was followed through each turn"
    if not trip.heading_known:
        yield "Heading unknown: no speed or format tells forward, so impacts get no direction"
    elif not trip.side_known:
        yield "Side unknown: no course or format tells left from right, so impacts get no side"
    if trip.speed is not None and any(pose.heading_assumed for pose in trip.poses):
        yield "Heading unconfirmed: forward is taken to be x, and the speed is too even to tell"
    if "speed" in interpretation.columns and not interpretation.speed_unit:
        yield "Speed is left out: it is empty, or its unit is unknown (set speed_unit)"

"""View models of the review app: results as the JSON that its page shows. All of it is text."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from reports.core.document import Picture
from reports.scan import description, pictures
from reports.scan.cautions import build_cautions, build_level_caveat, describe_extent
from reports.scan.evidence import format_evidence
from reports.scan.precedents import build_precedent_notes, build_profile_notes, render_precedents
from reports.scan.results import EventDetails, ListedEvent, ScanResults
from signals.trip import AXES
from virem.detection.lists import EventList
from virem.selection.claims import ClaimCase
from virem.selection.reviews import Reviews

Json = dict[str, Any]

LIST_NAMES = {
    EventList.CRASHES: "crash",
    EventList.NEAR_CRASHES: "near-crash",
    EventList.SENSOR_FAULTS: "sensor-fault",
}
MAX_ACCELERATION_GAP_S = 0.55
"""A line is broken across a longer step between samples. Likewise `MAX_SPEED_GAP_S`."""
MAX_SPEED_GAP_S = 2.2


def build_queue_view(results: ScanResults) -> Json:
    """Return what the review page needs of a scan: its summary, and a row for each event."""
    summary = results.summary
    return {
        "extent": describe_extent(summary),
        "simulated": summary.simulated,
        "caveats": [asdict(caveat) for caveat in build_level_caveat(summary)],
        "cautions": [asdict(caution) for caution in build_cautions(results)],
        "events": [build_row_view(event) for event in results.queue],
    }


def build_row_view(listed: ListedEvent) -> Json:
    """Return an event's row in the queue."""
    event, timestamp = listed.event, listed.timestamp
    # The page applies promotion by a verdict itself, so that an undo reverses it.
    event_list = listed.event_list if listed.claims else listed.record.event_list
    return {
        "id": listed.id,
        "list": LIST_NAMES.get(event_list, "crash"),
        "trip": event.trip,
        "vehicle": event.vehicle,
        "time": listed.time_text,
        "date": timestamp and timestamp.date().isoformat(),
        "level": event.probabilities.level,
        "magnitude": _format_magnitude(listed),
        "new": listed.new,
        **_build_status(listed.verdict, listed.reviewer, bool(listed.note), listed.claims),
    }


def build_status_view(event_id: str, reviews: Reviews) -> Json:
    """Return the fields of an event's row that a verdict, a note or a claim changes."""
    return {"id": event_id} | _build_status(
        reviews.verdicts.get(event_id),
        reviews.get_reviewer(event_id),
        event_id in reviews.notes,
        reviews.cases_by_event.get(event_id, ()),
    )


def build_event_view(details: EventDetails) -> Json:
    """Return an event's page, without its review."""
    listed, trace, event = details.listed, details.trace, details.listed.event
    axis_mask = [axis in event.axes for axis in AXES]
    remarks = [
        *build_profile_notes(listed.record.profile),
        *description.build_remarks(listed),
        *build_precedent_notes(details.precedents),
    ]
    diagrams = []
    if listed.event_list == EventList.CRASHES:
        diagrams.append(pictures.render_direction(event.metrics))
    if trace and len(trace.track) > 1:
        diagrams.append(pictures.render_track(trace))
    if details.attribution is not None:
        diagrams.append(pictures.render_attribution(details.attribution, axis_mask))
    return build_row_view(listed) | {
        "description": description.describe_impact(listed),
        "measurements": list(map(asdict, description.build_measurement_facts(listed, trace))),
        "identity": list(map(asdict, description.build_identity_facts(listed))),
        "evidence": [
            [
                format_evidence([fact], side)
                for fact in event.evidence
                if fact.supports_crash == side
            ]
            for side in (True, False)
        ],
        "remarks": list(map(asdict, remarks)),
        "pictures": _serialize_pictures(diagrams),
        "precedents": _serialize_pictures(render_precedents(details.precedents)),
        "traces": _build_traces(details, axis_mask),
    }


def _format_magnitude(listed: ListedEvent) -> str:
    if listed.event_list == EventList.CRASHES:
        return f"ΔV {description.format_delta_v(listed)} km/h"
    peak_count = listed.episode.event_count
    repeats = f", {peak_count:,} peaks" if peak_count > 1 else ""
    return f"{description.format_peak_g(listed.event.metrics)} g{repeats}"


def _build_status(
    verdict: str | None, reviewer: str | None, has_note: bool, cases: Sequence[ClaimCase]
) -> Json:
    return {
        "verdict": verdict,
        "byClaim": bool(verdict and not reviewer),
        "hasNote": has_note,
        "undecidedClaim": any(case.needs_decision for case in cases),
        "disagreement": any(case.disagreement for case in cases),
    }


def _serialize_pictures(diagrams: Sequence[Picture]) -> list[Json]:
    return [{"svg": picture.svg, "alt": picture.alt} for picture in diagrams]


def _build_traces(details: EventDetails, axis_mask: Sequence[bool]) -> Json:
    """Return the chart's data: the event's trace, or its 10 Hz window if no trace was stored."""
    trace, speed = details.trace, None
    time, accel = pictures.get_acceleration(details.listed.event, trace)
    if trace and len(trace.speed_kmh):
        gap_mask = np.diff(trace.speed_time) > MAX_SPEED_GAP_S
        speed = {
            "time": _insert_gaps(trace.speed_time, gap_mask, 3),
            "kmh": _insert_gaps(trace.speed_kmh, gap_mask, 1),
        }
    gap_mask = np.diff(time) > MAX_ACCELERATION_GAP_S
    return {
        "complete": trace is not None,
        "time": _insert_gaps(time, gap_mask, 6),
        "accel": [
            _insert_gaps(values, gap_mask, 3) if is_recorded else None
            for values, is_recorded in zip(accel.T, axis_mask, strict=True)
        ],
        "speed": speed,
    }


def _insert_gaps(values: np.ndarray, gap_mask: np.ndarray, decimals: int) -> list[float | None]:
    """Return the rounded values, with None after each row where `gap_mask` is true."""
    rounded = np.nan_to_num(values.astype(float)).round(decimals).astype(object)
    return np.insert(rounded, np.flatnonzero(gap_mask) + 1, None).tolist()

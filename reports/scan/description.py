"""The text of one event, shared by its card, the review app, the terminal and notifications.

A sentence states what the log recorded. It attributes nothing to the vehicle or the driver that
the trace does not show.
"""

from functools import cache
from math import ceil, floor

import numpy as np

from reports.core.document import Fact, Paragraph
from reports.core.formatting import format_decimal, format_probability
from reports.scan.evidence import format_evidence
from reports.scan.results import ListedEvent
from signals.driving import THRESHOLDS_G
from signals.impact import GRIP_G
from signals.levels import GRADED, MEANINGS
from signals.trip import Flag
from signals.windows import CENTRE
from virem.detection.event import Event, ImpactMetrics
from virem.detection.evidence import STANDSTILL_KMH
from virem.detection.lists import EventList
from virem.detection.trace import EventTrace
from virem.selection.records import FaultEpisode

MISSING = "–"
MAX_SPEED_GAP_S = 2.0
"""Nothing is said about the speed across a longer gap between its samples."""
MIN_STALE_S = 5.0
"""A speed that freezes within this time of the peak, and for this long, may be the last fix."""

_FLAG_TEXTS = {
    "interpolated": "some samples are interpolated",
    "clipped": "the sensor reached its limit",
    "spike": "a lone spike could be a glitch or a real impact",
    "frozen": "the sensor was frozen",
    "startup": "the logger had just started",
    "slow": "the log is slower than 10 Hz",
    "padded": "the recording starts or stops within 2.5 s of the peak",
    "retimed": "the clock failed, so its time was rebuilt from the order of the rows",
    "duplicate": "another log holds the same impact",
}
_LOG_STATE_TEXTS = {
    "changed": "its log has changed since it was scanned",
    "unreadable": "its log can no longer be read",
    "missing": "its log is gone",
    "not scanned": "its log was not part of the latest scan",
}
_REASON_TEXTS = {
    "delta-V": "It is listed for its delta-V, whatever its score.",
    "violence": "It is listed for its peak acceleration, whatever its score.",
    "rollover": "It is listed as a possible rollover, whatever its score.",
}


def format_status(listed: ListedEvent) -> str:
    if listed.category == "confirmed":
        return "confirmed" if listed.reviewer or not listed.claims else "confirmed by a claim"
    if listed.verdict:
        return f"judged {listed.verdict}"
    return "claim to confirm" if listed.claims else "new" if listed.new else "unreviewed"


def format_level(level: str) -> str:
    return f"{level}, {MEANINGS[level]}" if level in GRADED else "ungraded"


def format_peak_g(metrics: ImpactMetrics) -> str:
    return f"{'≥ ' * metrics.peak_is_lower_bound}{format_decimal(metrics.peak_g)}"


def format_delta_v(listed: ListedEvent) -> str:
    """Return delta-V in km/h, or `MISSING` for a sensor fault, whose readings are not motion."""
    if listed.category == "sensor-fault":
        return MISSING
    return format_measured_delta_v(listed.event.metrics)


def format_measured_delta_v(metrics: ImpactMetrics) -> str:
    return f"{'≥ ' * metrics.delta_v_is_lower_bound}{format_decimal(metrics.delta_v_kmh, 1)}"


def format_position(metrics: ImpactMetrics) -> str | None:
    if metrics.latitude is None or metrics.longitude is None:
        return None
    return f"{metrics.latitude:.5f}, {metrics.longitude:.5f}"


def format_date(listed: ListedEvent) -> str:
    """Return the date and time to the second with its zone, or else the log's own time."""
    if (timestamp := listed.timestamp) is None:
        return listed.time_text
    clock = listed.event.clock
    zone = "" if clock.style == "date" and clock.utc_offset_s is None else "UTC"
    if clock.utc_offset_s:
        hours, minutes = divmod(abs(clock.utc_offset_s) // 60, 60)
        zone += f"{'+' if clock.utc_offset_s > 0 else '−'}{hours:02}:{minutes:02}"
    return f"{timestamp:%Y-%m-%d %H:%M:%S} {zone}".rstrip()


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def describe_impact(listed: ListedEvent) -> str:
    """Return one or two sentences on what the sensor recorded."""
    event, metrics = listed.event, listed.event.metrics
    text = f"The sensor recorded {format_peak_g(metrics)} g"
    is_impact = listed.category not in ("sensor-fault", "near-crash")
    if is_impact and metrics.direction:
        text += f" from the {metrics.direction}"
    if metrics.speed_kmh is not None:
        text += f" at a logged speed of {metrics.speed_kmh:.0f} km/h"
    if is_impact and _follows_hard_braking(event):
        text += ", after hard braking"
    if is_impact:
        text += f". Delta-V was {format_delta_v(listed)} km/h"
        if metrics.hit_count > 1:
            text += f", in one of {metrics.hit_count} hits"
    if event.recorded_extent[1] <= CENTRE + 5:
        text += ". The recording stops there"
    if listed.category == "sensor-fault":
        text += ". The model takes it for a sensor fault"
    return f"{text}.".replace("≥", "at least")


def describe_episode(episode: FaultEpisode) -> str:
    if episode.event_count == 1:
        return "1 peak"
    duration_s = episode.end_s - episode.start_s
    duration = f"{duration_s:.0f} s" if duration_s < 120 else f"{duration_s / 60:,.0f} min"
    return f"{episode.event_count:,} peaks in {duration}"


def describe_speed_after(trace: EventTrace) -> str | None:
    """Describe the logged speed from the peak on. Return None if there is none."""
    first = int(trace.speed_time.searchsorted(0))
    times_s, speeds_kmh = trace.speed_time[first:], np.abs(trace.speed_kmh[first:])
    if not len(times_s):
        return None
    stationary = speeds_kmh < STANDSTILL_KMH
    if stationary.any():
        stop = int(stationary.argmax())
        text = f"stopped within {max(ceil(times_s[stop]), 1)} s"
        before_kmh = np.abs(trace.speed_kmh[:first][trace.speed_time[:first] >= -MAX_SPEED_GAP_S])
        if not stop and len(before_kmh) and before_kmh.max() < STANDSTILL_KMH:
            text = f"already under {STANDSTILL_KMH:g} km/h"
        if stationary[stop:].all():
            return text
        return f"{text}, moving by {ceil(times_s[stop + stationary[stop:].argmin()])} s"
    contiguous = np.logical_and.accumulate(np.diff(times_s, prepend=0) <= MAX_SPEED_GAP_S)
    times_s, speeds_kmh = times_s[contiguous], speeds_kmh[contiguous]
    if not len(times_s) or times_s[-1] < 1:
        return None
    repeats = np.logical_and.accumulate(speeds_kmh[::-1] == speeds_kmh[-1])[::-1]
    stale_from_s = times_s[repeats][0]
    if stale_from_s <= MIN_STALE_S <= times_s[-1] - stale_from_s:
        return f"unchanged at {speeds_kmh[-1]:.0f} km/h from {ceil(stale_from_s)} s, perhaps stale"
    return f"{speeds_kmh.min():.0f} km/h or more for {floor(times_s[-1] + 0.05)} s"


def build_measurement_facts(listed: ListedEvent, trace: EventTrace | None = None) -> list[Fact]:
    """Return the probabilities and measurements that apply to the event's list."""
    metrics, probabilities = listed.event.metrics, listed.event.probabilities
    values: dict[str, str | None] = {"P(crash)": format_probability(probabilities.crash)}
    if listed.event_list == EventList.NEAR_CRASHES:
        values["P(near-crash)"] = format_probability(probabilities.near_crash)
    if listed.event_list == EventList.SENSOR_FAULTS:
        values["P(sensor fault)"] = format_probability(probabilities.artefact)
        values["Episode"] = describe_episode(listed.episode)
    else:
        values["Level, if a crash"] = format_level(probabilities.level)
    values["Peak"] = f"{format_peak_g(metrics)} g"
    if (delta_v := format_delta_v(listed)) != MISSING:
        values["Delta-V"] = f"{delta_v} km/h"
    if metrics.speed_kmh is not None:
        values["Logged speed before"] = f"{metrics.speed_kmh:.0f} km/h"
    values["Logged speed after"] = describe_speed_after(trace) if trace else None
    return [Fact(label, value) for label, value in values.items() if value]


def build_identity_facts(listed: ListedEvent) -> list[Fact]:
    """Return the id, the vehicle, the date if the log's time is a number, and the position."""
    event = listed.event
    values = {
        "Id": listed.id,
        "Vehicle": event.vehicle,
        "Date": format_date(listed) if listed.timestamp and event.clock.symbol else None,
        "Latitude, longitude": format_position(event.metrics),
    }
    return [Fact(label, value) for label, value in values.items() if value]


def build_evidence_notes(event: Event) -> list[Paragraph]:
    return [
        Paragraph(f"{text}.", lead)
        for lead, supports_crash in (("For a crash:", True), ("Against:", False))
        if (text := format_evidence(event.evidence, supports_crash))
    ]


def build_remarks(listed: ListedEvent) -> list[Paragraph]:
    """Return the level probabilities, the data quality and any special reason for listing."""
    remarks, by_level = [], listed.event.probabilities.by_level
    if len(by_level) > 1 and listed.event_list == EventList.CRASHES:
        texts = [f"{level}: {format_decimal(p)}" for level, p in by_level.items()]
        remarks.append(Paragraph(f"{'; '.join(texts)}.", "Probability of each level."))
    if problems := list_quality_problems(listed):
        remarks.append(Paragraph(f"{'; '.join(problems)}.", "Data quality:"))
    if listed.reason in _REASON_TEXTS and listed.category == "unreviewed":
        remarks.append(Paragraph(_REASON_TEXTS[listed.reason]))
    return remarks


def list_quality_problems(listed: ListedEvent) -> list[str]:
    """Return a clause on each flag of the event, an unknown heading and the state of its log."""
    metrics = listed.event.metrics
    problems = [_FLAG_TEXTS.get(flag, flag.replace("_", " ")) for flag in list_flags(listed)]
    if metrics.direction is None and metrics.delta_v_kmh >= 1:
        problems.append("the logger's heading is unknown, so x and y need not be forward and left")
    if listed.record.log_state in _LOG_STATE_TEXTS:
        problems.append(_LOG_STATE_TEXTS[listed.record.log_state])
    return problems


def list_flags(listed: ListedEvent) -> tuple[str, ...]:
    return _decode_flags(listed.event.metrics.flags) + ("duplicate",) * bool(listed.also_in)


@cache
def _decode_flags(bits: int) -> tuple[str, ...]:
    return tuple(str(flag.name).lower() for flag in Flag(bits))


def _follows_hard_braking(event: Event) -> bool:
    """Whether the deceleration just before the peak was harsh, yet within the tyres' grip."""
    start, stop = CENTRE - 9, CENTRE - 2
    if event.metrics.direction is None or event.recorded_extent[0] > start:
        return False
    return bool(THRESHOLDS_G["braking"] < -np.median(event.window[start:stop, 0]) < GRIP_G)

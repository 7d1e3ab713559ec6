"""The content of the incident report. It names one event, and no other vehicle."""

from datetime import UTC
from pathlib import PurePath
from typing import NamedTuple
from zoneinfo import ZoneInfo

from reports.core.document import (
    Block,
    Card,
    Document,
    Fact,
    Facts,
    Highlights,
    Notice,
    Paragraph,
    Section,
)
from reports.core.formatting import format_probability
from reports.incident.limits import build_limits
from reports.incident.local_time import LocalTime, resolve_local_time
from reports.incident.motion import build_speed_table, render_pulse
from reports.scan import description, pictures
from reports.scan.results import ListedEvent
from signals.levels import MEANINGS
from virem.detection.trace import EventTrace
from virem.selection.claims import ClaimCase

# These bound the report to two pages.
MAX_NAME_LENGTH = 60
MAX_NOTE_LENGTH = 400
MAX_CLAIM_NOTE_LENGTH = 150
MAX_CLAIMS = 2

_CHECKSUM_NAMES = {"sha256": "SHA-256", "xxh128": "XXH128"}
_CATEGORY_NOUNS = {
    "unreviewed": "crash",
    "near-crash": "near-crash",
    "sensor-fault": "sensor fault",
}


class Incident(NamedTuple):
    listed: ListedEvent
    trace: EventTrace | None
    verdict_time: str | None
    """When the reviewer gave the verdict, in UTC."""
    simulated: bool
    version: str
    """Of virem."""


def build_incident_document(incident: Incident, zone: ZoneInfo | None = None) -> Document:
    """Return the report. `zone` defaults to that of the event's position, or else of its log."""
    listed, event = incident.listed, incident.listed.event
    local_time = resolve_local_time(event, zone)
    time_text = local_time.format_text() if local_time else f"{listed.time_text} on the log's clock"
    source = f"Vehicle {event.vehicle}" if event.vehicle else f"Trip {event.trip}"
    limits = Notice("Limits of the measurement", build_limits(listed, incident.trace))
    return Document(
        f"Incident report {listed.id}",
        f"{_shorten(source)}, {time_text}",
        [
            Section("Event", _build_event_blocks(incident, local_time)),
            Section("Motion", _build_motion_blocks(listed, incident.trace)),
            Section(
                "Verdict and claim", [Facts(_build_review_facts(incident))], keep_together=True
            ),
            Section("Source", [Facts(_build_source_facts(incident)), limits]),
        ],
        "Simulated data" if incident.simulated else "",
    )


def _build_event_blocks(incident: Incident, local_time: LocalTime | None) -> list[Block]:
    listed, event, metrics = incident.listed, incident.listed.event, incident.listed.event.metrics
    facts = [] if event.vehicle else [Fact("Vehicle", "not named in the log")]
    if local_time is None:
        facts.append(Fact("Local time", "not known", "The log has no date."))
    else:
        facts.append(Fact("Local time", local_time.format_text(), local_time.source))
        if local_time.timestamp.utcoffset():
            facts.append(Fact("UTC", f"{local_time.timestamp.astimezone(UTC):%Y-%m-%d %H:%M:%S}"))
    if position := description.format_position(metrics):
        facts.append(Fact("Position", position, "Latitude and longitude."))
    else:
        facts.append(Fact("Position", "not logged"))
    if listed.category != "sensor-fault":
        facts.append(_build_direction_fact(listed))
    if incident.trace and (speed_after := description.describe_speed_after(incident.trace)):
        facts.append(Fact("Logged speed afterwards", speed_after))
    summary = Paragraph(description.describe_impact(listed), _describe_status(listed))
    return [summary, _build_highlights(listed), Facts(facts)]


def _describe_status(listed: ListedEvent) -> str:
    if listed.category == "confirmed":
        level = "" if listed.verdict == "crash" else f"{listed.verdict} "
        return f"Confirmed {level}crash." if listed.reviewer else "Crash confirmed by a claim."
    if listed.verdict:
        return f"Judged {'a near-crash' if listed.verdict == 'near-crash' else 'no crash'}."
    return f"Possible {_CATEGORY_NOUNS[listed.category]}, not reviewed."


def _build_highlights(listed: ListedEvent) -> Highlights:
    metrics = listed.event.metrics
    speed = "not logged" if metrics.speed_kmh is None else f"{metrics.speed_kmh:.0f} km/h"
    facts = [Fact("Logged speed before", speed)]
    if listed.category != "sensor-fault":
        facts.append(Fact("Delta-V", f"{description.format_delta_v(listed)} km/h"))
    facts.append(Fact("Peak acceleration", f"{description.format_peak_g(metrics)} g"))
    return Highlights(facts)


def _build_direction_fact(listed: ListedEvent) -> Fact:
    metrics, label = listed.event.metrics, "Direction of force"
    if metrics.direction is None:
        return Fact(label, "not known")
    if metrics.direction_deg is None:
        return Fact(label, f"from the {metrics.direction}", "The log cannot tell left from right.")
    hour = round(metrics.direction_deg / 30) % 12 or 12
    note = f"{metrics.direction_deg:.0f}° clockwise from straight ahead, or {hour} o'clock."
    return Fact(label, f"from the {metrics.direction}", note)


def _build_motion_blocks(listed: ListedEvent, trace: EventTrace | None) -> list[Block]:
    event, blocks, approach = listed.event, list[Block](), []
    if trace and (table := build_speed_table(event, trace)):
        blocks.append(table)
    if trace and len(trace.speed_kmh):
        approach.append(pictures.render_speed(trace, width=330))
    else:
        blocks.append(Paragraph("No speed is available for this event."))
    if trace and len(trace.track) > 1:
        approach.append(pictures.render_track(trace))
    if approach:
        blocks.append(Card("30 s before and after", pictures=approach))
    if listed.category == "sensor-fault":
        return [*blocks, Card("The readings", pictures=[render_pulse(event, trace, 460)])]
    pulse = [render_pulse(event, trace, 364), pictures.render_direction(event.metrics)]
    return [*blocks, Card("The pulse", pictures=pulse)]


def _build_review_facts(incident: Incident) -> list[Fact]:
    listed, probabilities = incident.listed, incident.listed.event.probabilities
    if listed.verdict and listed.reviewer:
        meaning = (
            f"{listed.verdict}, {MEANINGS[listed.verdict]}" if listed.verdict in MEANINGS else ""
        )
        verdict = meaning.removeprefix("crash, ") or str(listed.verdict)
        author = f"By {_shorten(listed.reviewer)}, {incident.verdict_time} UTC."
        facts = [Fact("Verdict", verdict.replace("normal", "normal driving"), author)]
    else:
        facts = [Fact("Verdict", "none: no reviewer has judged this event")]
    if listed.note:
        facts.append(Fact("Reviewer's note", _shorten(listed.note, MAX_NOTE_LENGTH)))
    facts += [*map(_build_claim_fact, listed.claims[:MAX_CLAIMS])] or [Fact("Claim", "none")]
    if len(listed.claims) > MAX_CLAIMS:
        facts.append(Fact("Other claims", f"{len(listed.claims) - MAX_CLAIMS} are not shown"))
    assessment = f"P(crash) {format_probability(probabilities.crash)}"
    if len(probabilities.levels) > 1:
        assessment += f"; if a crash, {description.format_level(probabilities.level)}"
    if listed.record.model_checksum is not None:  # Version 1 stored no probabilities.
        facts.append(Fact("Model's estimate", assessment, "From the log alone."))
    notes = description.build_evidence_notes(listed.event)
    return facts + [Fact(note.lead.rstrip(":"), note.text) for note in notes]


def _build_claim_fact(case: ClaimCase) -> Fact:
    claim = case.claim
    status = (
        "confirmed as this event" if case.status == "confirmed" else "open, and may be this event"
    )
    text = f"{status}; reported time {claim.time_text}"
    if claim.level != "crash":
        text += f"; claimed level {claim.level}"
    if case.disagreement:
        text += "; it disagrees with the verdict"
    label = _shorten(f"Claim {claim.reference or ''}")
    return Fact(label, text, _shorten(claim.note or "", MAX_CLAIM_NOTE_LENGTH))


def _build_source_facts(incident: Incident) -> list[Fact]:
    listed, record = incident.listed, incident.listed.record
    return [
        Fact("Log file", _shorten(PurePath(record.file).name)),
        Fact("Trip, and time in the log", f"{_shorten(listed.event.trip)}, {listed.time_text}"),
        _build_checksum_fact("Log", record.log_checksum),
        _build_checksum_fact("Model", record.model_checksum),
        Fact("Written by", f"virem {incident.version}"),
    ]


def _build_checksum_fact(subject: str, checksum: str | None) -> Fact:
    if not checksum:
        return Fact(f"{subject} checksum", "not recorded")
    algorithm, _, digest = checksum.partition(":")
    return Fact(f"{subject} checksum ({_CHECKSUM_NAMES[algorithm]})", digest)


def _shorten(text: str, max_length: int = MAX_NAME_LENGTH) -> str:
    return description.truncate_text(" ".join(text.split()), max_length)

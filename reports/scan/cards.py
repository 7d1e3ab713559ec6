"""Event cards: the traces, the direction of impact and the measurements of one crash each."""

from collections.abc import Sequence

import numpy as np

from reports.core.document import Card, Fact, Paragraph, Picture, Section
from reports.core.svg import render_trace
from reports.scan import description, pictures
from reports.scan.claims import describe_claim_on_event
from reports.scan.precedents import build_precedent_notes, build_profile_notes, render_precedents
from reports.scan.results import EventDetails
from signals.levels import GRADED
from signals.trip import AXES
from virem.explain.attribution import SEGMENT_EDGES

MAX_NOTE_LENGTH = 300

_LEGEND = Paragraph(
    "Yellow marks the times that raised the score, and the grid divides it among the axes and "
    "times. The vehicle is seen from above, heading up the page. Traces are averaged to 10 Hz, so "
    "the peak of a faster log can lie far above its trace."
)


def build_cards_section(cards: Sequence[EventDetails]) -> list[Section]:
    return [Section("Crash details", [_LEGEND, *map(_build_card, cards)])] if cards else []


def _build_card(details: EventDetails) -> Card:
    listed, event = details.listed, details.listed.event
    position = description.format_position(event.metrics)
    source = f"{event.trip} at {listed.time_text}" + (f", position {position}" if position else "")
    note = description.truncate_text(listed.note or "", MAX_NOTE_LENGTH)
    return Card(
        title=f"{event.vehicle or event.trip} at {description.format_date(listed)}",
        text=description.describe_impact(listed),
        pictures=_render_pictures(details),
        facts=[
            *description.build_measurement_facts(listed, details.trace),
            Fact("Status", description.format_status(listed)),
            Fact("Id", listed.id),
        ],
        notes=[
            *[Paragraph(f"{source}.", "Trip:")] * bool(event.vehicle or position),
            *map(describe_claim_on_event, listed.claims),
            *description.build_evidence_notes(event),
            *build_profile_notes(listed.record.profile),
            *description.build_remarks(listed),
            *([Paragraph(note, "Note:")] if note else []),
            *build_precedent_notes(details.precedents),
        ],
        references=render_precedents(details.precedents),
        badge=listed.level if listed.level in GRADED else "",
        anchor=listed.id,
    )


def _render_pictures(details: EventDetails) -> list[Picture]:
    event, trace, attribution = details.listed.event, details.trace, details.attribution
    axes = [axis in event.axes for axis in AXES]
    window, (first, last) = event.window.copy(), event.recorded_extent
    window[:first] = window[last + 1 :] = np.nan
    emphasis = None
    if attribution is not None:
        by_segment = attribution.sum(axis=1).clip(min=0)
        emphasis = np.repeat(by_segment / max(by_segment.max(), 1e-12), np.diff(SEGMENT_EDGES))
    return [
        render_trace(window, axes, emphasis=emphasis, width=200, height=pictures.HEIGHT),
        *([pictures.render_speed(trace)] if trace and len(trace.speed_kmh) else []),
        pictures.render_direction(event.metrics),
        *([] if attribution is None else [pictures.render_attribution(attribution, axes)]),
    ]

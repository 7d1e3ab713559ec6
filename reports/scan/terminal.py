"""The overview of a scan as plain text and one table, for the terminal."""

import shlex
from pathlib import Path
from typing import NamedTuple

from reports.core.formatting import format_count, format_probability
from reports.scan import description, overview
from reports.scan.cautions import describe_extent
from reports.scan.results import ListedEvent, ScanResults

MAX_EVIDENCE_LINES = 3


class TerminalOverview(NamedTuple):
    opening_lines: list[str]
    header: list[str]
    rows: list[list[str]]
    """The worst crashes. Empty if there are none."""
    closing_lines: list[str]
    next_step: str


def build_terminal_overview(
    results: ScanResults, scan_directory: Path, max_rows: int
) -> TerminalOverview:
    """Return the text that `virem scan` prints, with at most `max_rows` crashes."""
    counts, finding = results.counts, overview.describe_finding(results)
    events = overview.select_worst_events(results, max_rows)
    source = (
        "Vehicle" if all(listed.event.vehicle and listed.timestamp for listed in events) else "Trip"
    )
    evidence_lines = [
        f"{_get_source(listed, source)} at {description.format_date(listed)}. "
        + " ".join(f"{note.lead} {note.text}" for note in notes)
        for listed in events[:MAX_EVIDENCE_LINES]
        if not listed.verdict and (notes := description.build_evidence_notes(listed.event))
    ]
    lists = (
        f"{format_count(counts['listed'], 'detection')} ({counts['new']:,} new), "
        f"{format_count(counts['near_crashes'], 'near-crash', 'near-crashes')} and "
        f"{format_count(counts['sensor_faults'], 'sensor fault')}."
    )
    return TerminalOverview(
        [f"{describe_extent(results.summary)}.", f"{finding.lead} {finding.text}".rstrip()],
        [source, "Time", "Status", "Level", "P(crash)", "Delta-V km/h"],
        [
            [
                _get_source(listed, source),
                description.format_date(listed),
                "confirmed" if listed.verdict else "new" if listed.new else "to review",
                overview.format_crash_level(listed),
                format_probability(listed.event.probabilities.crash),
                description.format_delta_v(listed),
            ]
            for listed in events
        ],
        [*evidence_lines, f"Listed: {lists} Logs read by this scan: {counts['read']:,}."],
        f"Next step: {overview.describe_next_step(results, shlex.quote(str(scan_directory)))}",
    )


def _get_source(listed: ListedEvent, source: str) -> str:
    return str(listed.event.vehicle if source == "Vehicle" else listed.event.trip)

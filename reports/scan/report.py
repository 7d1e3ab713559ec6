"""The scan report: an overview for a manager, then the events, the loggers and the fleet."""

import json
from pathlib import Path

from reports.core.document import (
    Block,
    Column,
    Document,
    Fact,
    Heading,
    Highlights,
    Notice,
    Paragraph,
    Section,
    Table,
)
from reports.core.formatting import format_count, format_list
from reports.core.render import write_report
from reports.scan import overview
from reports.scan.cards import build_cards_section
from reports.scan.cautions import build_cautions, build_level_caveat, describe_extent
from reports.scan.event_sections import (
    build_event_overview,
    build_event_sections,
    build_truncation_note,
)
from reports.scan.fleet.loggers import find_logger_faults
from reports.scan.fleet.section import build_fleet_sections
from reports.scan.fleet.statistics import FleetStatistics
from reports.scan.method import build_method_section
from reports.scan.metrics import build_metrics
from reports.scan.results import ScanResults, ScanSummary
from signals.io.atomic import write_atomically

MAX_NOTES = 25
MAX_SKIPPED_ROWS = 25


def write_scan_report(results: ScanResults, fleet: FleetStatistics, directory: Path) -> Path:
    """Write report.html, report.pdf and metrics.json, and return the path of the first.

    A shareable report holds aggregates only.
    """
    summary = results.summary
    with write_atomically(directory / "metrics.json") as temporary_path:
        temporary_path.write_text(json.dumps(build_metrics(results), indent=1, default=str))
    sections = [_build_summary_section(results), build_method_section(results)]
    if not summary.shareable:
        sections[1:1] = [
            *build_event_sections(results),
            *build_fleet_sections(results, fleet),
            *_build_skipped_section(summary),
        ]
        sections += build_cards_section(results.cards)
    stamp = "Simulated data" if summary.simulated else ""
    return write_report(
        Document("Crash scan", describe_extent(summary), sections, stamp), directory
    )


def _build_summary_section(results: ScanResults) -> Section:
    summary = results.summary
    blocks: list[Block] = [_build_highlights(results)]
    finding = overview.describe_finding(results)
    has_crashes = results.counts["confirmed"] or results.counts["likely"]
    if not has_crashes:
        blocks.append(finding)
    next_step = overview.describe_next_step(results)
    if next_step.endswith("DIR"):
        next_step += ", where DIR holds this report."
    blocks.append(Paragraph(next_step, "Next step."))
    if not summary.shareable and (
        worst := overview.select_worst_events(results, overview.WORST_EVENT_COUNT)
    ):
        titles = overview.WORST_EVENT_COLUMNS
        card_ids = {card.listed.id for card in results.cards}
        title = "Worst crashes" if has_crashes else "Highest-ranked events"
        blocks += [Heading(title), build_event_overview(worst, titles, card_ids, sortable=False)]
    if has_crashes and finding.text:
        blocks.append(Paragraph(finding.text))
    if results.detections:
        blocks += build_level_caveat(summary)
    cautions = build_cautions(results, named=not summary.shareable)
    if not summary.shareable:
        cautions += map(Paragraph, [*summary.notes, *results.open_claims][:MAX_NOTES])
    if cautions:
        blocks.append(Notice("Needs attention", cautions))
    if kinds := [f"{kind} ({count:,})" for kind, count in summary.other_files.items()]:
        lead = f"{format_count(results.counts['other_files'], 'other file')}, not scanned:"
        blocks.append(Paragraph(f"{format_list(kinds)}.", lead))
    return Section("Summary", blocks)


def _build_highlights(results: ScanResults) -> Highlights:
    counts = results.counts
    verdicts = [str(listed.verdict) for listed in results.by_category["confirmed"]]
    likely_levels = [listed.level for listed in results.likely_crashes]
    faults = find_logger_faults(results)
    return Highlights(
        [
            Fact(
                "Confirmed crashes",
                f"{counts['confirmed']:,}",
                overview.format_level_counts(verdicts),
            ),
            Fact(
                "Likely crashes, to review",
                f"{counts['likely']:,}",
                overview.format_level_counts(likely_levels),
            ),
            Fact("Near-crashes", f"{counts['near_crashes']:,}"),
            Fact(
                "Loggers to check",
                f"{len({fault.source for fault in faults}):,}",
                ", ".join(dict.fromkeys(fault.kind for fault in faults)),
            ),
        ]
    )


def _build_skipped_section(summary: ScanSummary) -> list[Section]:
    rows = list(summary.skipped.items())
    table = Table([Column("File"), Column("Reason")], rows[:MAX_SKIPPED_ROWS], sortable=True)
    note = build_truncation_note(len(rows), MAX_SKIPPED_ROWS, "skipped.csv")
    return [Section("Skipped files", [table, *note])] if rows else []

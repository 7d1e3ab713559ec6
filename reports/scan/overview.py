"""The overview of a scan: its finding, its worst crashes and the next step.

The report's first screen and the terminal both show it.
"""

from collections import Counter
from collections.abc import Sequence
from heapq import nlargest

from reports.core.document import Paragraph
from reports.core.formatting import format_count, format_list
from reports.scan.cautions import list_coverage_gaps
from reports.scan.results import ListedEvent, ScanResults, estimate_harm
from signals.levels import GRADED

WORST_EVENT_COUNT = 5
WORST_EVENT_COLUMNS = ("Status", "Level", "P(crash)", "Speed (km/h)", "Delta-V (km/h)")


def describe_finding(results: ScanResults) -> Paragraph:
    """Return the count of crashes. A count of zero comes with every gap in the coverage."""
    counts = results.counts
    crashes = [
        format_count(counts[kind], f"{kind} crash", f"{kind} crashes")
        for kind in ("confirmed", "likely")
        if counts[kind]
    ]
    sentences = []
    if unlikely_count := counts["unreviewed"] - counts["likely"]:
        sentences.append(
            f"Also listed, below the model's threshold: {format_count(unlikely_count, 'event')}."
        )
    if dismissed_count := counts["listed"] - counts["confirmed"] - counts["unreviewed"]:
        sentences.append(f"Judged no crash: {format_count(dismissed_count, 'detection')}.")
    if crashes:
        return Paragraph(" ".join(sentences), f"{format_list(crashes)}.")
    if gaps := list_coverage_gaps(results):
        sentences.insert(0, f"A crash could be missing because of {format_list(gaps)}.")
        return Paragraph(" ".join(sentences), "No likely crash was found, but there are gaps.")
    return Paragraph(" ".join(sentences), "No likely crash was found.")


def describe_next_step(results: ScanResults, directory: str = "DIR") -> str:
    """Return the most urgent action, with `directory` as the `--out` of its command."""
    summary, by_category = results.summary, results.by_category
    review_command = f"virem review --out {directory}"
    if unreviewed := by_category["unreviewed"]:
        return f"Review {format_count(len(unreviewed), 'detection')}: {review_command}"
    if results.open_claims:
        return f"Resolve {format_count(len(results.open_claims), 'claim')}: {review_command}"
    if summary.skipped:
        return "Fix the files in skipped.csv, and scan again."
    if faults := [listed for listed in by_category["sensor-fault"] if not listed.verdict]:
        return f"Check {format_count(len(faults), 'sensor fault')} for a crash: {review_command}"
    if summary.silent or summary.blind_spots or summary.frozen_trips:
        return "Check the loggers that are silent, frozen or defective."
    if confirmed := by_category["confirmed"]:
        event_id = "ID" if summary.shareable else confirmed[0].id
        return f"Write an incident report: virem incident {event_id} --out {directory}"
    return "Scan again when there are new logs."


def select_worst_events(results: ScanResults, count: int) -> list[ListedEvent]:
    """Return the `count` confirmed or unreviewed crashes with the highest expected harm."""
    events = [*results.by_category["confirmed"][:count], *results.by_category["unreviewed"]]
    return nlargest(count, events, key=estimate_harm)


def format_crash_level(listed: ListedEvent) -> str:
    """Return the level, marked with "?" if it is the model's and not a verdict's."""
    if listed.level not in GRADED:
        return "ungraded"
    return listed.level if listed.verdict in GRADED else f"{listed.level}?"


def format_level_counts(levels: Sequence[str]) -> str:
    """Return text such as "1 L1, 3 L3, 2 ungraded", the most severe first."""
    counts = Counter(level if level in GRADED else "ungraded" for level in levels)
    return ", ".join(f"{count:,} {level}" for level, count in sorted(counts.items()))

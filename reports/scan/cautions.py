"""A scan's coverage in words: what was scanned, and each way in which a crash could be missing."""

from collections.abc import Sequence
from itertools import groupby

from reports.core.document import Paragraph
from reports.core.formatting import format_count, format_list
from reports.scan.results import RemovedEvent, ScanResults, ScanSummary

MAX_NAMES = 8
REMOVAL_REASONS = {
    "rescored": "scored again, and now below the threshold",
    "threshold": "below the threshold, which has been raised",
    "top": "not in the top N",
    "duplicate": "listed from another log that holds the same impact",
    "merged": "merged into a neighbouring event",
    "retracted": "listed only for a verdict, note or claim that has been retracted",
    "near-crash": "moved to near_crashes.csv",
    "sensor-fault": "moved to sensor_faults.csv",
}


def describe_extent(summary: ScanSummary) -> str:
    """Return the dates, logs, vehicles and hours that were scanned."""
    log_count = summary.logs - len(summary.waiting)
    text = format_count(log_count, "log")
    if summary.skipped:
        text += f" ({len(summary.skipped):,} skipped)"
    if summary.vehicles:
        text += f" from {format_count(summary.vehicles, 'vehicle')}"
    if summary.hours >= 1:
        text += f", {format_count(summary.hours, 'hour')}"
    else:
        text += f", {format_count(round(summary.hours * 60, 1), 'minute')}"
    text += " in clips" if summary.clip_hours > 0.9 * summary.hours else " of driving"
    if summary.shareable:
        return text
    if summary.date_range is None:
        return f"{text}, undated" if summary.undated_trips else text
    dates = " to ".join(dict.fromkeys(map(str, summary.date_range)))
    undated = f", {format_count(summary.undated_trips, 'trip')} undated"
    return f"{dates}: {text}{undated if summary.undated_trips else ''}"


def list_coverage_gaps(results: ScanResults) -> list[str]:
    """Return a noun phrase for each part of the input in which a crash would not be listed."""
    summary = results.summary
    faults = sum(not listed.verdict for listed in results.by_category["sensor-fault"])
    gaps = [
        (len(summary.skipped), "file", "that could not be scanned"),
        (len(summary.blind_spots), "log", "with a dead, frozen or slow sensor"),
        (summary.frozen_trips, "trip", "in which the sensor froze for a time"),
        (summary.slow_trips, "trip", "logged below 10 Hz"),
        (len(summary.waiting), "file", "still being written"),
        (len(summary.silent), "vehicle", "with no recent data"),
        (faults, "violent reading", "taken for a sensor fault"),
    ]
    return [f"{format_count(count, noun)} {clause}" for count, noun, clause in gaps if count]


def build_cautions(results: ScanResults, *, named: bool = True) -> list[Paragraph]:
    """Return the warnings about a scan. With `named=False` they name no vehicle, trip or event."""

    def format_names(names: Sequence[str]) -> str:
        return f" ({abbreviate_list(names)})" if named else ""

    summary = results.summary
    faults = [listed for listed in results.by_category["sensor-fault"] if not listed.verdict]
    fault_sources = sorted({listed.event.vehicle or listed.event.trip for listed in faults})
    cautions = [
        (
            len(summary.silent),
            "silent vehicle",
            f"no recent data{format_names(list(summary.silent))}. A logger may be off, or lost "
            "in a crash.",
        ),
        (len(summary.skipped), "skipped file", "skipped.csv says why each could not be scanned."),
        (
            len(summary.blind_spots),
            "defective log",
            "a dead axis, a frozen sensor or a slow rate could hide a crash"
            f"{format_names(summary.blind_spots)}. Check the logger.",
        ),
        (
            summary.frozen_trips,
            "partly frozen trip",
            "no impact is recorded while a sensor is frozen.",
        ),
        (
            len(faults),
            "unreviewed sensor fault",
            f"violent readings that do not look like a crash{format_names(fault_sources)}. Check "
            "the logger, and see sensor_faults.csv.",
        ),
        (
            len(summary.waiting),
            "unfinished file",
            "still being written, and left for a later scan.",
        ),
        (
            len(summary.unfamiliar),
            "unfamiliar source",
            f"the driving is unlike the model's training data{format_names(summary.unfamiliar)}. "
            "Distrust those scores, and check the unit and the mounting with virem inspect.",
        ),
        (summary.slow_trips, "slow trip", "a log below 10 Hz can miss an impact altogether."),
        (
            results.low_score_count,
            "violent impact",
            "listed despite a low score, because a severe crash can look like a sensor fault.",
        ),
        (summary.passed_over, "unlisted event", "above the model's own threshold."),
        (
            results.without_log_count,
            "detection",
            "kept from an earlier scan, though the log is gone, changed or not in this scan.",
        ),
    ]
    paragraphs = [
        Paragraph(text, f"{format_count(count, noun)}:") for count, noun, text in cautions if count
    ]
    return paragraphs + _describe_removals(summary.removed, named)


def build_level_caveat(summary: ScanSummary) -> list[Paragraph]:
    """Return the caveat on the model's levels, unless it gives none."""
    if len(summary.levels) == 1:
        return []
    text = (
        "A level with a question mark is the model's. A log shows no injury or damage, so use it "
        "to choose what to look at first, and grade from video or inspection."
    )
    if summary.card.simulated:
        text += " This model was trained on simulated crashes."
    return [Paragraph(text, "Levels are estimates.")]


def abbreviate_list(names: Sequence[str]) -> str:
    """Join the first `MAX_NAMES` names, and count the rest."""
    omitted_count = len(names) - MAX_NAMES
    return format_list([*names[:MAX_NAMES], *[f"{omitted_count:,} more"] * (omitted_count > 0)])


def _describe_removals(removed: Sequence[RemovedEvent], named: bool) -> list[Paragraph]:
    paragraphs = []
    by_reason = sorted(removed, key=lambda event: event.reason)
    for reason, events in groupby(by_reason, key=lambda event: event.reason):
        names = [f"{event.id} in {event.trip} at {event.time}" for event in events]
        text = REMOVAL_REASONS[reason] + f" ({abbreviate_list(names)})" * named
        lead = f"{format_count(len(names), 'unreviewed event')} left the list:"
        paragraphs.append(Paragraph(f"{text}.", lead))
    return paragraphs

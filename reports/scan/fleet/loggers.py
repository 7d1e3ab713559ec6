"""Loggers that need attention: silent, frozen, clipping, loose, or with sensor faults."""

from collections import Counter
from typing import NamedTuple

from reports.core.formatting import format_count
from reports.scan.results import ScanResults
from signals.driving import get_week

UNNAMED_VEHICLE = "(not named)"

_TRIP_FAULT_TEXTS = {
    "frozen": "Its readings did not change for a time in {}",
    "clipping": "It reached the limit of its range in {}",
    "loose": "It moved in its mount, or turned over, in {}",
}


class LoggerFault(NamedTuple):
    vehicle: str | None
    kind: str
    """silent, sensor fault, frozen, clipping or loose."""
    text: str

    @property
    def source(self) -> str:
        return self.vehicle or UNNAMED_VEHICLE


def find_logger_faults(results: ScanResults) -> list[LoggerFault]:
    """Return the silent loggers, the longest first, and then the faults of each latest week.

    A sensor fault of an earlier week counts until it has been reviewed.
    """
    silent = sorted(results.summary.silent.items(), key=lambda item: str(item[1] or ""))
    faults = [
        LoggerFault(
            vehicle, "silent", f"Its data ends on {end:%Y-%m-%d}" if end else "It has no data"
        )
        for vehicle, end in silent
    ]
    weeks = sorted(results.weeks, key=lambda week: (week.vehicle or "", week.driving.week))
    latest = {week.vehicle: week for week in weeks}
    latest_weeks = {(vehicle, week.driving.week) for vehicle, week in latest.items()}
    episode_counts = Counter(
        event.vehicle
        for listed in results.by_category["sensor-fault"]
        for event in [listed.event]
        if not listed.verdict
        or (event.vehicle, get_week(event.clock, event.key.time_s)) in latest_weeks
    )
    for vehicle, count in episode_counts.most_common():
        text = f"It gave violent readings unlike a crash in {format_count(count, 'episode')}"
        faults.append(LoggerFault(vehicle, "sensor fault", text))
    for kind, template in _TRIP_FAULT_TEXTS.items():
        for vehicle, week in latest.items():
            if trip_count := getattr(week, kind):
                period = f" of the week of {week.driving.week}" if week.driving.week else ""
                text = template.format(format_count(trip_count, "trip")) + period
                faults.append(LoggerFault(vehicle, kind, text))
    return faults

"""Writing one event's incident report from the review database, with no log and no model."""

from importlib.metadata import version
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from flows.fleet.results.loading import load_summary
from flows.fleet.results.queue import load_queue
from flows.storage.directory import open_review_database, require_scanned
from reports.core.render import write_report
from reports.incident.report import Incident, build_incident_document
from signals.errors import InputError
from virem.selection.verdicts import resolve_verdicts

INCIDENT_DIRECTORY = "incidents"


def write_incident(scan_directory: Path, event_id: str, timezone: str | None = None) -> Path:
    """Write `incidents/ID.pdf` in a scan's directory, and return its path. It takes no lock.

    Args:
        scan_directory: The directory that `virem scan` wrote.
        event_id: The id of an event in any list, or of one that has left the lists.
        timezone: An IANA name such as "Europe/Berlin". Default None, for the zone of the event's
            position, or else of its log.

    Raises:
        InputError: The directory holds no scan, or the id or the time zone is unknown.
    """
    require_scanned(scan_directory)
    zone = _parse_timezone(timezone) if timezone else None
    with open_review_database(scan_directory) as database:
        if not (queue := event_id and load_queue(database, event_id)):
            raise InputError(
                f"{scan_directory} has no event with the id {event_id!r}. "
                "The ids are in the first column of detections.csv."
            )
        summary, listed = load_summary(database), queue[0]
        verdict = resolve_verdicts(database.reviews.list_verdicts(event_id)).get(event_id)
        incident = Incident(
            listed,
            database.events.load_trace(event_id),
            verdict.recorded_at if verdict else None,
            simulated=bool(summary and summary.simulated),
            version=version("virem"),
        )
    document = build_incident_document(incident, zone)
    return write_report(document, scan_directory / INCIDENT_DIRECTORY, listed.id, with_html=False)


def _parse_timezone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        message = f"The time zone must be an IANA name such as Europe/Berlin, got {name!r}."
        raise InputError(message) from error

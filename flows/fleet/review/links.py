"""Links to the review app, and from an event to a map and to the fleet's video."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from flows.config.review import ReviewSettings
from flows.runtime.access import HOST
from reports.scan.results import ListedEvent

PORT_FILE = ".review-port"
"""Holds the port of the app that is serving a scan's directory."""


def get_review_url(scan_directory: Path, settings: ReviewSettings) -> str | None:
    """Return the app's address, with no token. None if no app runs and `settings.port` is 0."""
    port = settings.port
    with suppress(OSError, ValueError):
        port = int((scan_directory / PORT_FILE).read_text("ascii"))
    return f"http://{HOST}:{port}/" if port else None


def build_event_links(listed: ListedEvent, settings: ReviewSettings) -> dict[str, str]:
    """Fill in the map and video templates. Omit one that names a value which the event lacks."""
    event = listed.event
    values = {
        "id": listed.id,
        "vehicle": event.vehicle,
        "trip": event.trip,
        "time": event.time,
        "seconds": round(event.key.time_s, 3),
        "date": listed.timestamp and listed.timestamp.isoformat(timespec="seconds"),
        "latitude": event.metrics.latitude,
        "longitude": event.metrics.longitude,
    }
    quoted = {name: quote(str(v), safe="") for name, v in values.items() if v is not None}
    links = {}
    for name, template in ("map", settings.map_url), ("video", settings.video_url):
        if template:
            with suppress(KeyError):
                links[name] = template.format_map(quoted)
    return links

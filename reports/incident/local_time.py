"""The local time of an event, and the source of its time zone."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import tzfpy

from virem.detection.event import Event


class LocalTime(NamedTuple):
    timestamp: datetime
    """Naive if the log states no zone and none was given."""
    source: str
    """A sentence on where the zone comes from."""

    def format_text(self) -> str:
        """Return text such as "Wednesday 20 January 2027, 14:31:07 CET (UTC+01:00)"."""
        timestamp = self.timestamp
        text = f"{timestamp:%A} {timestamp.day} {timestamp:%B %Y, %H:%M:%S}"
        if timestamp.tzinfo is None:
            return f"{text}, zone not known"
        name, offset = str(timestamp.tzname()), f"UTC{timestamp:%:z}"
        if name == "UTC":
            return f"{text} UTC"
        return f"{text} {name} ({offset})" if name.isalpha() else f"{text} {offset}"


def resolve_local_time(event: Event, zone: ZoneInfo | None = None) -> LocalTime | None:
    """Return an event's time in `zone`, or else in the zone of its position or of its log.

    A date with no zone is never converted: it is taken to be in `zone`, or is left naive, since a
    logger's clock may show local time or UTC. Returns None if the log is undated.
    """
    clock = event.clock
    if (wall_time := clock.to_datetime(event.key.time_s)) is None:
        return None
    position_zone = _find_position_zone(event)
    if clock.style == "date" and clock.utc_offset_s is None:
        if zone:
            source = f"The log states no zone. Its clock is taken to be set to {zone}."
            return LocalTime(wall_time.replace(tzinfo=zone), source)
        hint = f" The position is in {position_zone}." if position_zone else ""
        return LocalTime(wall_time, f"As the logger's clock showed. The log states no zone.{hint}")
    log_zone = timezone(timedelta(seconds=clock.utc_offset_s or 0))
    candidates: list[tuple[tzinfo | None, str]] = [
        (zone, f"{zone}, as requested."),
        (position_zone, f"{position_zone}, the zone at the position."),
        (log_zone if clock.utc_offset_s else None, "The offset that the log states."),
        (UTC, "The log gives neither a local zone nor a position."),
    ]
    local_zone, source = next(candidate for candidate in candidates if candidate[0])
    return LocalTime(wall_time.replace(tzinfo=log_zone).astimezone(local_zone), source)


def _find_position_zone(event: Event) -> ZoneInfo | None:
    """Return None for a position at sea, which is an invalid fix such as 0, 0."""
    metrics = event.metrics
    if metrics.latitude is not None and metrics.longitude is not None:
        name = tzfpy.get_tz(metrics.longitude, metrics.latitude)
        with suppress(ZoneInfoNotFoundError):  # The system's zone database may be older.
            return ZoneInfo(name) if name and not name.startswith("Etc/") else None
    return None

"""Event records: an event with its source, its id and its position in a scan's lists."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from virem.detection.event import Event
from virem.detection.lists import EventList
from virem.selection.verdicts import CRASH_VERDICTS


class FaultEpisode(NamedTuple):
    """A chain of one logger's sensor faults. Times are in seconds on the log's clock."""

    event_count: int
    start_s: float
    end_s: float


class EventRecord(NamedTuple):
    """An event in a log. `select_events` sets the fields from `event_list` to `episode`."""

    event: Event
    file: str
    log_digest: str
    """The hash by which a scan detects that the log has changed."""
    log_checksum: str = ""
    """Of the log's own file, as "sha256:HEX" or "xxh128:HEX". Empty for a log in memory."""
    model_checksum: str | None = ""
    """Of the model that gave the probabilities: "" if unknown, and None if no model has."""
    event_list: EventList = EventList.NONE
    """Before selection, the list under the model's own thresholds. See also `resolve_list`."""
    id: str = ""
    reason: str = ""
    """score, delta-V, violence, rollover, claim, verdict, note or earlier scan. For an event
    that has left the lists, its `RemovalReason`."""
    log_state: str = "current"
    """current, changed, unreadable, missing or not scanned."""
    first_scan: int = 0
    """The number of the scan that first listed the event."""
    duplicate_of: str | None = None
    """The id of the same impact in another log."""
    episode: FaultEpisode | None = None
    """The episode that a sensor fault represents."""
    profile: Mapping[str, str | None] = {}
    """The likeliest severity, conflict and reaction, if the model has a profiler."""
    annotation_key: str = ""
    """A hash of the inputs of `profile` and of the event's precedents."""

    def resolve_list(self, verdict: str | None, is_claimed: bool = False) -> tuple[EventList, str]:
        """Return the event's list and reason, given that a crash verdict or a claim promotes it.

        Args:
            verdict: The event's current verdict, or None.
            is_claimed: Whether an open or confirmed claim is matched to it. Default False.
        """
        if self.event_list != EventList.CRASHES and (is_claimed or verdict in CRASH_VERDICTS):
            return EventList.CRASHES, "claim" if is_claimed else "verdict"
        return self.event_list, self.reason


class Precedent(NamedTuple):
    """A labelled crash that resembles an event."""

    trip: str
    time: str
    level: str
    conflict: str
    distance: float
    distant: bool
    simulated: bool
    window: np.ndarray

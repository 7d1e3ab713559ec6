"""Stable event ids, which survive renaming or extending a log, and changing the model.

An id is a hash of the time and of the samples before the peak, so independent scans agree on it.
A known event is recognised by approximate matching, which rounding errors do not affect.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Mapping, Sequence

import numpy as np

from signals.trip import RATE_HZ
from signals.windows import CENTRE, SHAPE
from virem.detection.event import Event
from virem.detection.merging import MERGE_S
from virem.selection.records import EventRecord

ID_PREFIX = "ev-"
"""It keeps a spreadsheet from parsing an id as a number or a date."""
HARDER_PEAK_RATIO = 1.2
"""An impact whose peak g is this many times another's is a different or more complete one."""

_PREFIX_STEPS = np.arange(10, CENTRE)
_MAX_LAG = 10
_QUANTUM_G = np.pi / 1000
"""Not a multiple of any logger's resolution, so that no step lies on a rounding boundary."""
_EXACT_KEYS: tuple[Callable[[EventRecord], Hashable], ...] = (
    lambda record: (record.file, record.event.key),
    lambda record: record.event.key,
    lambda record: (record.event.key.fingerprint, record.event.key.peak_index),
)


def assign_ids(
    records: Sequence[EventRecord], known: Mapping[str, EventRecord], dismissed_ids: Container[str]
) -> list[str]:
    """Return a distinct id for each record: that of the matching known event, or a new one.

    Args:
        records: The events to identify. Their `id` fields are ignored.
        known: The events that already have an id, by id.
        dismissed_ids: Events judged no crash. A harder impact beside one does not inherit its id.
    """
    ids = [""] * len(records)
    unmatched, pending_rows = dict(known), list(range(len(records)))
    for get_key in _EXACT_KEYS:
        if not (unmatched and pending_rows):
            break
        ids_by_key = defaultdict(list)
        for event_id, record in unmatched.items():
            ids_by_key[get_key(record)].append(event_id)
        for row in pending_rows:
            if matches := ids_by_key.get(get_key(records[row])):
                ids[row] = matches.pop()
                del unmatched[ids[row]]
        pending_rows = [row for row in pending_rows if not ids[row]]
    if not pending_rows:
        return ids

    pending_rows.sort(key=lambda row: records[row].file)
    events = [records[row].event for row in pending_rows]
    matcher, used_ids = _ApproximateMatcher(unmatched, dismissed_ids), set(known)
    for row, event, steps in zip(pending_rows, events, _compute_steps(events), strict=True):
        ids[row] = matcher.pop_match(event, steps) or _generate_id(event, steps, used_ids)
        used_ids.add(ids[row])
    return ids


def stack_windows(events: Sequence[Event]) -> np.ndarray:
    """Return the events' windows as a float32 array of shape (n, 51, 3)."""
    return np.array([event.window for event in events], np.float32).reshape(-1, *SHAPE)


class _ApproximateMatcher:
    """The known events that nothing matched exactly, in order of time."""

    def __init__(self, records: Mapping[str, EventRecord], dismissed_ids: Container[str]) -> None:
        self.ids = sorted(records, key=lambda event_id: records[event_id].event.key.time_s)
        events = [records[event_id].event for event_id in self.ids]
        self.times_s = np.array([event.key.time_s for event in events])
        self.fingerprints = np.array([event.key.fingerprint for event in events], str)
        self.is_truncated = np.array([event.recorded_extent[1] == CENTRE for event in events], bool)
        # An event at the start of its log has no prefix, and gains one if an earlier file arrives.
        self.lacks_prefix = np.array(
            [event.recorded_extent[0] > _PREFIX_STEPS[0] for event in events], bool
        )
        self.vehicles = np.array([event.vehicle or "" for event in events], str)
        self.prefixes = _compute_steps(events)[:, _PREFIX_STEPS]
        self.max_peak_g = np.where(
            [event_id in dismissed_ids for event_id in self.ids],
            [HARDER_PEAK_RATIO * event.metrics.peak_g for event in events],
            np.inf,
        )
        self.is_available = np.ones(len(events), bool)

    def pop_match(self, event: Event, steps: np.ndarray) -> str | None:
        """Return the id of the nearest event with the same fingerprint or the same prefix."""
        fingerprint, _, time_s = event.key
        start, stop = self.times_s.searchsorted((time_s - MERGE_S, time_s + MERGE_S))
        if start == stop:
            return None
        rows = np.arange(start, stop)
        lags = np.rint((time_s - self.times_s[rows]) * RATE_HZ).astype(int)
        shifted = steps[_PREFIX_STEPS - lags.clip(-_MAX_LAG, _MAX_LAG)[:, None]]
        is_close = np.isclose(shifted, self.prefixes[rows], rtol=0.01, atol=0.001)
        is_close[:, -1] |= self.is_truncated[rows]  # A growing log's last bin may be incomplete.
        is_continued = self.lacks_prefix[rows] & (self.vehicles[rows] == (event.vehicle or ""))
        is_continued &= (
            time_s > MERGE_S
        )  # Unrelated logs whose clocks start at 0 share early times.
        is_match = (is_close.all(axis=1) | is_continued) & (np.abs(lags) <= _MAX_LAG)
        is_match |= self.fingerprints[rows] == fingerprint
        is_match &= self.is_available[rows] & (event.metrics.peak_g <= self.max_peak_g[rows])
        if not is_match.any():
            return None
        nearest = rows[is_match][np.abs(lags[is_match]).argmin()]
        self.is_available[nearest] = False
        return self.ids[nearest]


def _compute_steps(events: Sequence[Event]) -> np.ndarray:
    """Return the (n, 50) norms of the first differences, which offset and mounting leave alone."""
    return np.linalg.norm(np.diff(stack_windows(events), axis=1), axis=2)


def _generate_id(event: Event, steps: np.ndarray, used_ids: Container[str]) -> str:
    quantized = np.rint(steps[_PREFIX_STEPS] / _QUANTUM_G).astype("<i8")
    digest = hashlib.sha256(f"{event.key.time_s:.3f}".encode() + quantized.tobytes())
    while (event_id := ID_PREFIX + digest.hexdigest()[:12]) in used_ids:
        digest.update(event.trip.encode())  # One recording has two names.
    return event_id

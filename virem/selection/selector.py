"""Event selection: which events are in each of a scan's lists, and why. It is pure.

An unreviewed event leaves its list only after its own recording has been scored again. If its log
is gone or has changed, it stays.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf, nextafter
from operator import attrgetter
from typing import Literal

from virem.detection.lists import EventList, assign_event_lists
from virem.detection.merging import MERGE_S
from virem.selection.duplicates import mark_duplicates
from virem.selection.episodes import merge_episodes
from virem.selection.identity import assign_ids
from virem.selection.index import ScanIndex, TripSummary
from virem.selection.policy import SelectionPolicy
from virem.selection.records import EventRecord
from virem.selection.reviews import Reviews
from virem.selection.verdicts import CRASH_VERDICTS, DISMISSALS

type RemovalReason = Literal[
    "rescored", "threshold", "top", "duplicate", "merged", "near-crash", "sensor-fault", "retracted"
]
"""Why an event left the crash list. What is "retracted" is the review that alone listed it."""

_SAME_PEAK_S = 1.0
_REVIEW_REASONS = ("claim", "verdict", "note")
_get_content = attrgetter(
    "key", "trip", "vehicle", "clock", "metrics", "probabilities", "guarantee", "evidence"
)


@dataclass(frozen=True, eq=False)
class ReviewState:
    """What is known before a selection. The defaults are those of a first scan."""

    index: ScanIndex
    records: Mapping[str, EventRecord] = field(default_factory=dict)
    """Every event that has ever been listed, by id."""
    reviews: Reviews = field(default_factory=lambda: Reviews({}, {}, []))
    missing_files: Collection[str] = ()
    """The files of `records` that no longer exist."""
    scan_number: int = 1

    @cached_property
    def retention_reasons(self) -> dict[str, str]:
        """For each event that stays listed whatever its score: claim, verdict or note."""
        return (
            dict.fromkeys(self.reviews.notes, "note")
            | dict.fromkeys(self.reviews.verdicts, "verdict")
            | dict.fromkeys(self.reviews.claimed_ids, "claim")
        )

    @cached_property
    def dismissed_ids(self) -> set[str]:
        return {key for key, verdict in self.reviews.verdicts.items() if verdict in DISMISSALS}

    @cached_property
    def trips(self) -> dict[str, TripSummary]:
        """The present trips, by fingerprint."""
        return {trip.fingerprint: trip for trip in self.index.present_trips}

    def is_promoted(self, event_id: str) -> bool:
        """Whether a claim or a verdict says that the event is a crash."""
        is_claimed = self.retention_reasons.get(event_id) == "claim"
        return is_claimed or self.reviews.verdicts.get(event_id) in CRASH_VERDICTS


@dataclass(frozen=True, eq=False)
class Selection:
    records: dict[str, EventRecord]
    """By id: the listed events, their duplicates, and every other event of the review state."""
    threshold: float
    """The minimum P(crash) that was applied. Under a top N, the model's own."""
    passed_over_count: int = 0
    """The number of events that reach the model's own threshold and that the policy leaves out."""
    removals: dict[str, RemovalReason] = field(default_factory=dict)
    """The events that left the crash list, by id."""


def select_events(
    candidates: Sequence[EventRecord], state: ReviewState, policy: SelectionPolicy
) -> Selection:
    """Assign the events of the present logs, and those listed before, to a scan's lists.

    Args:
        candidates: The scored events of the present logs, each with the list that the model's own
            thresholds give it. They must include all that `policy` could select.
        state: The scanned logs, the events listed before, and the reviews of them.
        policy: The rule for the crash list.
    """
    ranked = sorted(candidates, key=lambda record: -record.event.probabilities.crash)
    ids = assign_ids(ranked, state.records, state.dismissed_ids)
    threshold, is_above = _apply_policy(ranked, ids, state, policy)
    selected = _select_candidates(ranked, ids, is_above, state, policy)
    passed_over_count = sum(
        not above
        and record.event.probabilities.crash >= policy.card.threshold
        and (event_id not in selected or selected[event_id].event_list != EventList.CRASHES)
        for record, event_id, above in zip(ranked, ids, is_above, strict=True)
    )
    faults = [
        event_id
        for event_id, record in selected.items()
        if record.event_list == EventList.SENSOR_FAULTS and not state.is_promoted(event_id)
    ]
    selected |= _retain_earlier_events(selected, state)

    retained_ids = state.retention_reasons
    listed_ids = {event_id for event_id, record in state.records.items() if record.event_list}
    selected |= mark_duplicates(selected, state.trips, retained_ids, listed_ids)
    selected |= merge_episodes(
        [selected[event_id] for event_id in faults if selected[event_id].event_list], retained_ids
    )

    removals = _explain_removals(selected, state, policy, threshold)
    records = {
        event_id: record._replace(
            event_list=EventList.NONE, reason=removals.get(event_id, ""), duplicate_of=None
        )
        if record.event_list or record.duplicate_of
        else record
        for event_id, record in state.records.items()
        if event_id not in selected
    } | {
        event_id: record
        for event_id, record in selected.items()
        if record.event_list or record.duplicate_of or event_id in state.records
    }
    return Selection(records, threshold, passed_over_count, removals)


def find_decisive_reviews(
    records: Mapping[str, EventRecord], state: ReviewState, policy: SelectionPolicy
) -> list[tuple[str, str, str | None]]:
    """Return the reviews in `state` that could make a selection differ from its result `records`.

    While these, the candidates and the policy stay the same, selecting again changes nothing. A
    review of an event that a threshold or a guarantee lists anyway is not among them.
    """
    return sorted(
        (event_id, reason, state.reviews.verdicts.get(event_id))
        for event_id, reason in state.retention_reasons.items()
        if policy.is_ranked
        or not (record := records.get(event_id))
        or not record.event_list
        or record.duplicate_of
        or record.reason in (*_REVIEW_REASONS, "earlier scan")
        or (
            record.event_list == EventList.SENSOR_FAULTS
            and (state.is_promoted(event_id) or not record.episode)
        )
    )


def _apply_policy(
    ranked: Sequence[EventRecord], ids: Sequence[str], state: ReviewState, policy: SelectionPolicy
) -> tuple[float, list[bool]]:
    """Return the threshold, and whether the policy lists each event as a crash for its score."""
    scores = [record.event.probabilities.crash for record in ranked]
    if not policy.is_ranked:
        return policy.threshold, [score >= policy.threshold for score in scores]

    # A sensor fault does not fill a quota, since it would then be announced as a crash.
    rows = [
        row for row, record in enumerate(ranked) if record.event_list != EventList.SENSOR_FAULTS
    ]
    threshold, last_row = policy.threshold, len(ranked)
    if policy.top is not None:
        counted_rows = [row for row in rows if ids[row] not in state.reviews.verdicts]
        quota = policy.top
    else:
        counted_rows = [
            row for row in rows if not (ranked[row].event.guarantee or state.is_promoted(ids[row]))
        ]
        threshold, quota = 0.0, policy.count_allowed_alarms(state.index.hours)
    if not quota:
        top_score = scores[counted_rows[0]] if counted_rows else 0.0
        threshold = max(nextafter(top_score, inf), policy.card.threshold)
        last_row = sum(score >= threshold for score in scores) - 1
    elif len(counted_rows) >= quota:
        last_row = counted_rows[quota - 1]
        threshold = threshold if policy.top else scores[last_row]
    chosen = {row for row in rows if row <= last_row}
    return threshold, [row in chosen for row in range(len(ranked))]


def _select_candidates(
    ranked: Sequence[EventRecord],
    ids: Sequence[str],
    is_above: Sequence[bool],
    state: ReviewState,
    policy: SelectionPolicy,
) -> dict[str, EventRecord]:
    """Return the candidates that their score, a guarantee or a review puts in a list."""
    selected = {}
    other_lists = assign_event_lists([record.event for record in ranked], policy.card, inf)
    for record, event_id, above, other_list in zip(ranked, ids, is_above, other_lists, strict=True):
        event_list = EventList.CRASHES if above else other_list
        reason: str = "score" if above else record.event.guarantee or "score"
        previous, retention = state.records.get(event_id), state.retention_reasons.get(event_id)
        if previous and retention:
            record = _keep_reviewed_peak(record, previous)
            kept_list = previous.event_list or event_list or EventList.CRASHES
            if event_list not in (EventList.CRASHES, kept_list):
                event_list, reason = kept_list, retention
        if not event_list:
            continue
        if previous and _get_content(previous.event) == _get_content(record.event):
            record = record._replace(
                event=previous.event,
                profile=previous.profile,
                annotation_key=previous.annotation_key,
            )
        selected[event_id] = record._replace(
            event_list=event_list,
            id=event_id,
            reason=reason,
            first_scan=previous.first_scan if previous else state.scan_number,
        )
    return selected


def _keep_reviewed_peak(record: EventRecord, reviewed: EventRecord) -> EventRecord:
    """Keep a review on the peak that it was given for, if a model now prefers a neighbour."""
    key, reviewed_key = record.event.key, reviewed.event.key
    is_near = abs(key.time_s - reviewed_key.time_s) <= _SAME_PEAK_S
    if is_near or key.peak_index == reviewed_key.peak_index:
        return record
    event = replace(
        reviewed.event,
        key=reviewed_key._replace(fingerprint=key.fingerprint),
        trip=record.event.trip,
        vehicle=record.event.vehicle,
        clock=record.event.clock,
    )
    return record._replace(event=event, model_checksum=reviewed.model_checksum)


def _retain_earlier_events(selected: Collection[str], state: ReviewState) -> dict[str, EventRecord]:
    """Return the other events that stay: reviewed ones, and those that were not scored again."""
    rescored_digests = {
        log.digest
        for log in state.index.logs.values()
        if log.present and not (log.problem or log.kind)
    }
    retained = {}
    for event_id, record in state.records.items():
        if event_id in selected:
            continue
        trip = state.trips.get(record.event.key.fingerprint)
        is_rescored = trip is not None or record.log_digest in rescored_digests
        reason = state.retention_reasons.get(event_id)
        if reason or (record.event_list and not is_rescored):
            record = _relocate_record(record, trip, state) if trip else record
            retained[event_id] = record._replace(
                event_list=record.event_list or EventList.CRASHES,
                reason=reason or "earlier scan",
                log_state=_get_log_state(record, state),
                duplicate_of=None,
            )
    return retained


def _relocate_record(record: EventRecord, trip: TripSummary, state: ReviewState) -> EventRecord:
    """Return the record under the file, trip and vehicle that its recording now has."""
    if trip.file != record.file and _get_log_state(record, state) == "current":
        return record
    event = record.event
    if (event.trip, event.vehicle, event.clock) != (trip.trip, trip.vehicle, trip.clock):
        event = replace(event, trip=trip.trip, vehicle=trip.vehicle, clock=trip.clock)
    return record._replace(
        event=event, file=trip.file, log_digest=state.index.logs[trip.file].digest
    )


def _get_log_state(record: EventRecord, state: ReviewState) -> str:
    log = state.index.logs.get(record.file)
    if log is None or not log.present:
        return "missing" if record.file in state.missing_files else "not scanned"
    if log.digest == record.log_digest:
        return "current"
    return "unreadable" if log.problem else "changed"


def _explain_removals(
    selected: Mapping[str, EventRecord],
    state: ReviewState,
    policy: SelectionPolicy,
    threshold: float,
) -> dict[str, RemovalReason]:
    crash_times_s = defaultdict(list)
    for record in selected.values():
        if record.event_list == EventList.CRASHES:
            crash_times_s[record.event.key.fingerprint].append(record.event.key.time_s)

    def explain_removal(previous: EventRecord, current: EventRecord | None) -> RemovalReason:
        fingerprint, _, time_s = previous.event.key
        if current and current.duplicate_of and not current.event_list:
            return "duplicate"
        if previous.reason in _REVIEW_REASONS:
            return "retracted"
        is_same_model = previous.model_checksum == policy.model_checksum
        if policy.top and (is_same_model or not current):
            return "top"
        if is_same_model and previous.event.probabilities.crash < threshold:
            return "threshold"
        if current:
            return "near-crash" if current.event_list == EventList.NEAR_CRASHES else "sensor-fault"
        is_merged = any(abs(other - time_s) <= MERGE_S for other in crash_times_s[fingerprint])
        return "merged" if is_merged else "rescored"

    return {
        event_id: explain_removal(previous, current)
        for event_id, previous in state.records.items()
        if previous.event_list == EventList.CRASHES
        and not ((current := selected.get(event_id)) and current.event_list == EventList.CRASHES)
    }

"""The review queue: the listed events with their review state, the most harmful first."""

from collections import defaultdict
from collections.abc import Collection

from flows.storage.review_database import ReviewDatabase
from reports.scan.results import ListedEvent
from virem.detection.lists import EventList
from virem.selection.harm import compute_expected_harm
from virem.selection.records import EventRecord
from virem.selection.reviews import Reviews
from virem.selection.verdicts import DISMISSALS


def load_queue(database: ReviewDatabase, only_id: str | None = None) -> list[ListedEvent]:
    """Return the queue of a review database, or only the event `only_id`, even if it is unlisted.

    An unreviewed event stops being new when a verdict has been given since it was listed, on
    any event, and a scan has listed further events after that verdict. A scan that lists
    nothing, or that nobody has reviewed before, changes nothing.
    """
    events, log = database.events, database.reviews
    records = events.load_copies(only_id) if only_id else events.load()
    reviewed_scan = log.get_reviewed_scan(events.get_newest_listing_scan())
    return build_queue(records.values(), log.load(only_id), reviewed_scan, only_id)


def build_queue(
    records: Collection[EventRecord],
    reviews: Reviews | None = None,
    reviewed_scan: int = 0,
    only_id: str | None = None,
) -> list[ListedEvent]:
    """Return unreviewed events, then crashes, then dismissed events, each by list and harm.

    Near-crashes are ordered by their probability instead of their harm.

    Args:
        records: The events, with their duplicates.
        reviews: The verdicts, notes and claims. Default None, for no review.
        reviewed_scan: Unreviewed events that a later scan first listed are new. Default 0.
        only_id: Return this event alone, even if it is not listed. Default None.
    """
    reviews = reviews or Reviews({}, {}, [])
    retained_ids = reviews.retained_ids  # A scan may have unlisted an event as it was reviewed.
    copies, queue = _find_copy_files(records), []
    for record in records:
        event_id, event = record.id, record.event
        # An event that is listed only for a claim leaves the queue when that claim is closed.
        is_listed = event_id in retained_ids or (record.event_list and record.reason != "claim")
        if not (event_id == only_id if only_id else is_listed):
            continue
        verdict, note = reviews.verdicts.get(event_id), reviews.notes.get(event_id)
        cases = reviews.cases_by_event.get(event_id, ())
        event_list, reason = record.resolve_list(verdict, bool(cases))
        if not event_list:
            event_list, reason = EventList.CRASHES, "verdict" if verdict else "note"
        is_crash = event_list == EventList.CRASHES
        harm = compute_expected_harm(
            event.probabilities.by_level,
            event.metrics.delta_v_kmh * is_crash,
            is_crash and event.guarantee is not None,
            cases[0].claim.level if cases else None,
        )
        queue.append(
            ListedEvent(
                record,
                event_list,
                reason,
                harm,
                verdict is None and record.first_scan > reviewed_scan,
                verdict,
                note.text if note else None,
                verdict and reviews.get_reviewer(event_id),
                cases,
                copies.get(event_id, ()),
            )
        )
    return sorted(queue, key=_get_sort_key)


def _find_copy_files(records: Collection[EventRecord]) -> dict[str, list[str]]:
    """Return the other files that hold the same impact, for each event that has any."""
    original_ids = {record.duplicate_of for record in records}
    groups = defaultdict(list)
    for record in records:
        if record.duplicate_of or record.id in original_ids:
            groups[record.duplicate_of or record.id].append(record)
    return {
        record.id: sorted(other.file for other in group if other is not record)
        for group in groups.values()
        for record in group
    }


def _get_sort_key(listed: ListedEvent) -> tuple[bool, bool, int, float, str]:
    verdict, event_list, record = listed.verdict, listed.event_list, listed.record
    is_near_crash = event_list == EventList.NEAR_CRASHES
    priority = record.event.probabilities.near_crash if is_near_crash else listed.harm
    return bool(verdict), verdict in DISMISSALS, -event_list, -priority, record.id

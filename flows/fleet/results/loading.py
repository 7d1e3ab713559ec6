"""Loading of a scan's results from the review database, and storage of its summary."""

import json

from pydantic import TypeAdapter, ValidationError

from flows.fleet.results.queue import load_queue
from flows.storage.review_database import ReviewDatabase
from reports.scan.claims import describe_pending_claims
from reports.scan.results import (
    EventDetails,
    ListedEvent,
    ScanResults,
    ScanSummary,
    select_card_events,
)

_SUMMARY_KEY = "summary"
_PUBLISHED_REVISION_KEY = "last verdict published"
_SUMMARY_ADAPTER = TypeAdapter(ScanSummary)


def serialize_summary(summary: ScanSummary) -> str:
    return json.dumps(vars(summary) | {"card": vars(summary.card)}, default=str)


def save_summary(database: ReviewDatabase, summary: ScanSummary) -> None:
    database.set_value(_SUMMARY_KEY, serialize_summary(summary))


def load_summary_json(database: ReviewDatabase) -> str:
    return database.get_value(_SUMMARY_KEY) or "null"


def load_summary(database: ReviewDatabase) -> ScanSummary | None:
    """Return the last scan's summary, or None if it stored none that this release can read."""
    try:
        return _SUMMARY_ADAPTER.validate_python(json.loads(load_summary_json(database)))
    except ValidationError:
        return None


def mark_published(database: ReviewDatabase, revision: int) -> None:
    """Record that the result files reflect the review log up to `revision`."""
    database.set_value(_PUBLISHED_REVISION_KEY, str(revision))


def has_unpublished_reviews(database: ReviewDatabase) -> bool:
    """Whether a verdict, a note or a claim is newer than the result files."""
    is_current = database.get_value(_PUBLISHED_REVISION_KEY) == str(database.reviews.get_revision())
    return bool(database.get_last_scan()[0]) and not is_current


def load_results(
    database: ReviewDatabase, summary: ScanSummary, *, for_report: bool = False
) -> ScanResults:
    """Return the results. The cards and the manoeuvres are loaded only `for_report`."""
    queue = load_queue(database)
    card_events = select_card_events(queue) if for_report else []
    return ScanResults(
        summary,
        queue,
        [load_event_details(database, listed) for listed in card_events],
        database.load_weeks(),
        describe_pending_claims(database.reviews.load().cases),
        database.manoeuvres.load() if for_report else (),
    )


def load_event_details(database: ReviewDatabase, listed: ListedEvent) -> EventDetails:
    events, event_id = database.events, listed.id
    trace, attribution = events.load_trace(event_id), events.load_attribution(event_id)
    return EventDetails(listed, trace, attribution, events.load_precedents(event_id))

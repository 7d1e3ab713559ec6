"""View model of one event's review: its verdict, note and claims, and their history."""

from collections.abc import Sequence
from dataclasses import asdict

from reports.review.views import Json, build_status_view
from reports.scan.claims import describe_claim_on_event
from virem.selection.reviews import Reviews
from virem.selection.verdicts import UNREVIEWED, Note, Verdict


def build_review_view(
    event_id: str, reviews: Reviews, verdicts: Sequence[Verdict], notes: Sequence[Note]
) -> Json:
    """Return the part of an event's page that changes without a scan.

    Args:
        event_id: The event.
        reviews: The current review state.
        verdicts: All of the event's verdict rows, in order of revision.
        notes: All of its note rows, in order of revision.
    """
    records: list[Note | Verdict] = [*notes, *verdicts]
    return {
        "status": build_status_view(event_id, reviews),
        "reviewer": reviews.get_reviewer(event_id),
        "note": notes[-1].text if notes else "",
        "verdictRevision": verdicts[-1].revision if verdicts else 0,
        "noteRevision": notes[-1].revision if notes else 0,
        "claims": [
            asdict(describe_claim_on_event(case)) | {"disagreement": case.disagreement}
            for case in reviews.cases_by_event.get(event_id, ())
        ],
        "history": [_describe_record(r) for r in sorted(records, key=lambda r: r.revision)],
    }


def _describe_record(record: Note | Verdict) -> Json:
    author, quote = record.reviewer or "spreadsheet", None
    if isinstance(record, Note):
        kind, title, quote = "note", "Note" if record.text else "Note deleted", record.text
    elif record.claim_id:
        kind, title, author = "claim", f"Matched as {record.value}", "a claim"
    elif record.undoes:
        kind, title = "undo", "Undo of " + record.value.replace(UNREVIEWED, "unsure")
    else:
        kind, title = "verdict", "Verdict " + record.value.replace(UNREVIEWED, "unsure")
    time = f"{record.recorded_at} UTC"
    return {"kind": kind, "title": title, "author": author, "time": time, "quote": quote}

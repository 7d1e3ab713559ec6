"""View model of the claims page."""

from collections import defaultdict
from collections.abc import Sequence

from reports.review.views import Json, build_row_view
from reports.scan.claims import describe_case
from reports.scan.results import ListedEvent
from virem.selection.claims import DEFAULT_WITHIN_S, Claim, ClaimCase, ClaimVersion

_STATUS_ORDER = ("open", "confirmed", "rejected", "withdrawn")


def build_claims_view(
    cases: Sequence[ClaimCase], versions: Sequence[ClaimVersion], events: Sequence[ListedEvent]
) -> list[Json]:
    """Return an item for each claim: the undecided ones first, then by status, the newest first.

    Args:
        cases: The current state of each claim.
        versions: Every version of every claim, in order of revision.
        events: The events that the claims are matched to.
    """
    rows = {event.id: build_row_view(event) for event in events}
    histories: defaultdict[int, list[str]] = defaultdict(list)
    statuses: dict[int, str] = {}
    for version in versions:
        action = _name_change(statuses.get(version.claim_id), version.status)
        author = f" by {version.reviewer}" if version.reviewer else ""
        histories[version.claim_id].append(f"{action}{author}, {version.recorded_at} UTC")
        statuses[version.claim_id] = version.status
    ordered = sorted(
        cases,
        key=lambda c: (not c.needs_decision, _STATUS_ORDER.index(c.status), -c.version.claim_id),
    )
    return [
        {
            "id": case.version.claim_id,
            "revision": case.version.revision,
            "status": case.status,
            "canReopen": case.version.status != "open",
            "needsDecision": case.needs_decision,
            "disagreement": case.disagreement,
            "description": _describe_match(case),
            "event": rows.get(case.event_id or ""),
            "cells": _build_cells(case.claim),
            "history": histories[case.version.claim_id],
        }
        for case in ordered
    ]


def _describe_match(case: ClaimCase) -> str | None:
    if case.status == "open" or case.disagreement:
        return describe_case(case, "the event below", "The claim")
    return None


def _name_change(previous_status: str | None, status: str) -> str:
    if previous_status is None:
        return "Added"
    if previous_status == status:
        return "Edited"
    return "Reopened" if status == "open" else status.capitalize()


def _build_cells(claim: Claim) -> dict[str, str]:
    """Return the form's fields, which parse back to `claim`."""
    # With no range, a date alone or a midnight is parsed as that whole day.
    is_default = claim.within_s == DEFAULT_WITHIN_S and " 00:00:00" not in claim.time_text
    minutes = str(claim.within_s / 60).removesuffix(".0")
    return {
        "reference": claim.reference or "",
        "vehicle": claim.vehicle or "",
        "trip": claim.trip or "",
        "time": claim.time_text,
        "within_minutes": "" if claim.date_only or is_default else minutes,
        "level": claim.level,
        "note": claim.note or "",
    }

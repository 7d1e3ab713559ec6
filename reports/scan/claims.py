"""Text that describes a claim's case, for the report, the terminal and the review app."""

from collections.abc import Iterable

from reports.core.document import Paragraph
from virem.selection.claims import ClaimCase


def describe_case(
    case: ClaimCase, event_name: str | None = None, subject: str | None = None
) -> str:
    """Return a sentence on the state of a claim.

    Args:
        case: The claim's case.
        event_name: How to refer to its event. Default None, which uses the event's id.
        subject: How to refer to the claim. Default None, which uses its full name.
    """
    claim, match, event = case.claim, case.match, event_name or case.event_id
    subject = subject or f"The {claim.name}"
    if case.status in ("rejected", "withdrawn"):
        return f"{subject} is {case.status}."
    if case.disagreement:
        claimed = "a crash" if claim.level == "crash" else claim.level
        return f"{subject} says {claimed}, but {event} was judged {case.verdict}."
    if case.status == "confirmed":
        return f"{subject} is {event}."
    if match is None:
        return f"{subject} has not been searched for yet."
    if match.event_id is None:
        return f"{subject} is kept for later scans: {match.reason}."
    objection = f", but {match.reason}" if match.reason else ""
    action = "Confirm or reject the claim" if case.verdict else "Give the event a verdict"
    return f"{subject} may be {event}{objection}. {action}."


def describe_pending_claims(cases: Iterable[ClaimCase]) -> list[str]:
    """Return a sentence on each claim that needs a decision."""
    return [describe_case(case) for case in cases if case.needs_decision]


def describe_claim_on_event(case: ClaimCase) -> Paragraph:
    """Return the paragraph that an event's card shows for a claim that is matched to it."""
    claim = case.claim
    text = describe_case(case, "this event")
    if claim.level != "crash" and not case.disagreement:
        text += f" Claimed level: {claim.level}."
    if claim.note:
        text += f" Claim note: “{claim.note}”"
    lead = "Claim confirmed." if case.status == "confirmed" else "Claim to confirm."
    return Paragraph(text, "Disagreement." if case.disagreement else lead)

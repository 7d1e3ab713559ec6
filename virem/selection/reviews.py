"""The current state of the review: verdicts, notes and claim cases, resolved from their logs."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from virem.selection.claims import ClaimCase
from virem.selection.verdicts import UNREVIEWED, Note, Verdict


@dataclass(frozen=True)
class Reviews:
    reviewer_verdicts: dict[str, Verdict]
    """The last verdict that a reviewer gave each event, retractions included."""
    notes: dict[str, Note]
    """The current note of each event that has one."""
    cases: list[ClaimCase]

    @cached_property
    def verdicts(self) -> dict[str, str]:
        """The verdict on each reviewed event: a reviewer's, or else a confirmed claim's level."""
        verdicts = {
            event_id: verdict.value
            for event_id, verdict in self.reviewer_verdicts.items()
            if verdict.value != UNREVIEWED
        }
        for case in sorted(self.cases, key=lambda case: case.claim.level):  # L1 first, crash last
            verdict = self.reviewer_verdicts.get(case.event_id or "")
            is_overruled = verdict is not None and verdict.revision > case.version.revision
            if case.status == "confirmed" and case.event_id and not is_overruled:
                verdicts.setdefault(case.event_id, case.claim.level)
        return verdicts

    @cached_property
    def cases_by_event(self) -> dict[str, list[ClaimCase]]:
        """The open and confirmed claims of each event that has any."""
        grouped = defaultdict(list)
        for case in self.cases:
            if case.event_id:
                grouped[case.event_id].append(case)
        return dict(grouped)

    @property
    def claimed_ids(self) -> set[str]:
        return set(self.cases_by_event)

    @property
    def retained_ids(self) -> set[str]:
        """The events that stay listed whatever their score: those with a verdict, note or claim."""
        return {*self.verdicts, *self.notes, *self.cases_by_event}

    def get_reviewer(self, event_id: str) -> str | None:
        """Return who gave the event's verdict. None if it has none, or a claim supplies it."""
        verdict = self.reviewer_verdicts.get(event_id)
        if verdict is None or verdict.value == UNREVIEWED:
            return None
        return verdict.reviewer or "spreadsheet"

"""Claim matching: which event is the crash that a claim reports, and the status of its case.

A claim never writes a verdict. A confirmed claim supplies the level of an event only while no
reviewer has judged that event.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from virem.selection.verdicts import CRASH_VERDICTS, DISMISSALS, UNREVIEWED, Verdict

type ClaimStatus = Literal["open", "confirmed", "rejected", "withdrawn"]

DEFAULT_WITHIN_S = 1800.0
MIN_PEAK_G = 0.2
MIN_PEAK_G_BY_LEVEL = {"L1": 1.5, "L2": 0.75}
"""Three quarters of the 10th percentile of peak g in SHRP2's crashes of that level."""


class Claim(NamedTuple):
    """A crash that is known from outside the logs, by vehicle or trip and approximate time."""

    vehicle: str | None
    trip: str | None
    time: float | str
    """A number on the log's clock, or an ISO date and time."""
    within_s: float
    date_only: bool = False
    """No time of day was given, so `time` is noon and `within_s` spans the day."""
    level: str = "crash"
    """One of `CRASH_VERDICTS`."""
    reference: str | None = None
    note: str | None = None

    @property
    def location(self) -> tuple[object, ...]:
        """The fields that determine which part of the logs is searched."""
        return self.vehicle, self.trip, self.time, self.within_s

    @property
    def time_text(self) -> str:
        return str(self.time).split()[0] if self.date_only else str(self.time)

    @property
    def name(self) -> str:
        title = f"claim {self.reference}" if self.reference else "claim"
        preposition = "on" if self.date_only else "at"
        return f"{title} for {self.vehicle or self.trip} {preposition} {self.time_text}"


class ClaimVersion(NamedTuple):
    """One row of the append-only claim log: a claim as it was imported, edited or decided."""

    revision: int
    claim_id: int
    status: ClaimStatus
    event_id: str | None
    """The event that a reviewer confirmed the claim for."""
    reviewer: str | None
    recorded_at: str
    claim: Claim


class ClaimMatch(NamedTuple):
    """The result of searching the logs for a claim."""

    event_id: str | None
    certain: bool
    reason: str
    """Why the match is not certain, or why there is none."""
    revision: int = 0
    """The review log's revision at the search. A later verdict on the event responds to it."""
    search_key: str = ""
    """A hash of the search's inputs. The search is repeated only when it changes."""


class ClaimCandidate(NamedTuple):
    """A scored event inside a claim's time range."""

    event_id: str
    score: float
    peak_g: float
    clipped: bool
    violent: bool


class ClaimCase(NamedTuple):
    """A claim's current state, resolved from its last version, its match and the verdicts."""

    version: ClaimVersion
    match: ClaimMatch | None
    status: ClaimStatus
    event_id: str | None
    """The confirmed or suggested event. None if the claim is rejected or withdrawn."""
    verdict: str | None
    """A reviewer's verdict on that event."""

    @property
    def claim(self) -> Claim:
        return self.version.claim

    @property
    def disagreement(self) -> bool:
        """Whether the verdict denies the crash, or grades it differently from the claim."""
        levels = {self.verdict, self.claim.level} - {None, "crash"}
        return self.verdict in DISMISSALS or len(levels) > 1

    @property
    def needs_decision(self) -> bool:
        """Whether it is open, or disagrees with a verdict and no reviewer has accepted that."""
        return self.status == "open" or (self.disagreement and self.version.status == "open")


def match_claim(
    claim: Claim,
    candidates: Sequence[ClaimCandidate],
    verdicts: Mapping[str, str],
    threshold: float,
    previous_event_id: str | None = None,
) -> ClaimMatch:
    """Choose the event that best fits a claim.

    The match is certain if exactly one candidate is plausible. Otherwise it is a suggestion.
    Once a suggestion is dismissed, only a plausible event replaces it.

    Args:
        claim: The claim to match.
        candidates: The events in its time range, in any order.
        verdicts: The verdicts by event id. An event that is judged a crash ranks first.
        threshold: The model's own threshold on `ClaimCandidate.score`.
        previous_event_id: The event that the last search chose. Default None.
    """
    ranked = sorted(
        candidates, key=lambda c: (verdicts.get(c.event_id) not in CRASH_VERDICTS, -c.score)
    )
    objections = {
        candidate.event_id: _find_objection(
            claim, candidate, verdicts.get(candidate.event_id), threshold
        )
        for candidate in ranked
        if candidate.peak_g >= MIN_PEAK_G
    }
    match [event_id for event_id, objection in objections.items() if not objection]:
        case [event_id]:
            return ClaimMatch(event_id, True, "")
        case [event_id, runner_up, *_]:
            return ClaimMatch(event_id, False, f"{runner_up} fits it too")
    if previous_event_id and verdicts.get(previous_event_id) in DISMISSALS:
        return ClaimMatch(previous_event_id, False, "it was judged no crash")
    if not objections:
        return ClaimMatch(None, False, f"the logs show no peak of {MIN_PEAK_G} g near that time")
    event_id = next(iter(objections))
    return ClaimMatch(event_id, False, objections[event_id])


def resolve_case(
    version: ClaimVersion, match: ClaimMatch | None, verdicts: Mapping[str, Verdict]
) -> ClaimCase:
    """Return a claim's current state.

    A status that a reviewer set is final. An open claim counts as confirmed if its match is
    certain and no verdict contradicts that, or if its match has since been judged a crash.

    Args:
        version: The claim's last version.
        match: The result of its last search, or None before the first.
        verdicts: The reviewers' verdicts by event id, from `resolve_verdicts`.
    """
    status, event_id = version.status, version.event_id
    if status == "open" and match:
        event_id = match.event_id
    verdict = verdicts.get(event_id or "")
    if status == "open" and match and _is_confirmed(match, verdict):
        status = "confirmed"
    value = verdict.value if verdict and verdict.value != UNREVIEWED else None
    return ClaimCase(version, match, status, event_id, value)


def _is_confirmed(match: ClaimMatch, verdict: Verdict | None) -> bool:
    if verdict is None:
        return match.certain
    if verdict.revision > match.revision:
        return verdict.value in CRASH_VERDICTS
    return match.certain and verdict.value not in DISMISSALS


def _find_objection(
    claim: Claim, candidate: ClaimCandidate, verdict: str | None, threshold: float
) -> str:
    """Return why `candidate` is implausible for `claim`, or "" if it is plausible."""
    if verdict in DISMISSALS:
        return "it was judged no crash"
    if candidate.violent:
        return ""
    if candidate.peak_g < MIN_PEAK_G_BY_LEVEL.get(claim.level, 0) and not candidate.clipped:
        return f"{candidate.peak_g} g is mild for an {claim.level}"
    if candidate.score < threshold and verdict is None:
        return "the model does not score it as a crash"
    return ""

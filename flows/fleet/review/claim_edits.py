"""Claim edits: merging an imported table into the recorded claims, without duplicating any."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from flows.storage.reviews import ReviewLog
from signals.logs.names import normalize_trip_name
from virem.selection.claims import Claim, ClaimVersion


def edit_claim(log: ReviewLog, base: ClaimVersion, claim: Claim, reviewer: str) -> None:
    """Replace the content of `base`. A confirmed claim is reopened if its location changes."""
    if base.status == "confirmed" and claim.location != base.claim.location:
        base = base._replace(status="open", event_id=None)
    log.save_claim(claim, reviewer, base, status=base.status, event_id=base.event_id)


def merge_claims(log: ReviewLog, claims: Sequence[Claim], reviewer: str) -> tuple[int, int]:
    """Record each of `claims` as a new claim or as an edit of a recorded one.

    Only the cells that differ from a claim's last import are applied, so importing an old file
    again reverts no edit that was made in the app, and reopens no claim.

    Returns:
        The number of claims that were added, and the number that were updated.
    """
    added_count = updated_count = 0
    with log.open_transaction():
        current = {version.claim_id: version for version in log.list_claim_versions()}
        baseline = {claim_id: version.claim for claim_id, version in current.items()}
        baseline |= log.get_imported_rows()
        identities = _identify_claims(claims, baseline)
        for claim in claims:
            if (claim_id := identities.get(claim)) is None:
                log.save_imported_row(log.save_claim(claim, reviewer), claim)
                added_count += 1
                continue
            base, previous = current[claim_id], baseline[claim_id]
            # An empty cell deletes no reference or note.
            row = claim._replace(
                reference=claim.reference or previous.reference, note=claim.note or previous.note
            )
            cells = zip(row, previous, base.claim, strict=True)
            merged = Claim._make(kept if new == old else new for new, old, kept in cells)
            if merged != base.claim:
                edit_claim(log, base, merged, reviewer)
                updated_count += 1
            log.save_imported_row(claim_id, row)
    return added_count, updated_count


def _identify_claims(claims: Sequence[Claim], recorded: dict[int, Claim]) -> dict[Claim, int]:
    """Pair rows with the ids of recorded claims, one to one, by ever weaker criteria."""
    criteria: tuple[Callable[[Claim, Claim], bool], ...] = (
        lambda a, b: a == b,
        lambda a, b: _has_same_reference(a, b) and _has_same_names(a, b),
        _has_same_reference,
        lambda a, b: not (a.reference and b.reference) and a.location == b.location,
        lambda a, b: not (a.reference and b.reference) and _has_same_names(a, b) and _is_near(a, b),
    )
    unpaired, identities = dict(recorded), {}
    for is_same in criteria:
        for claim in claims:
            if claim not in identities:
                matches = (key for key, other in unpaired.items() if is_same(claim, other))
                if (claim_id := next(matches, None)) is not None:
                    identities[claim] = claim_id
                    del unpaired[claim_id]
    return identities


def _has_same_reference(a: Claim, b: Claim) -> bool:
    return a.reference is not None and a.reference.casefold() == (b.reference or "").casefold()


def _has_same_names(a: Claim, b: Claim) -> bool:
    """Whether they share a vehicle or a trip, and contradict each other in neither."""
    pairs = [pair for pair in ((a.vehicle, b.vehicle), (a.trip, b.trip)) if pair[0] and pair[1]]
    return {len({normalize_trip_name(str(name)) for name in pair}) for pair in pairs} == {1}


def _is_near(a: Claim, b: Claim) -> bool:
    """Whether the time of either lies inside the other's range. Time zones are ignored."""
    return abs(_to_seconds(a.time) - _to_seconds(b.time)) <= max(a.within_s, b.within_s)


def _to_seconds(time: float | str) -> float:
    if isinstance(time, str):
        return datetime.fromisoformat(time).replace(tzinfo=UTC).timestamp()
    return time

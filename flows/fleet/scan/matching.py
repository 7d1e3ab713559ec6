"""Claim search: score the logs in each open claim's time range, and store the best match."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from flows.fleet.scan.configuration import ScanConfiguration
from flows.fleet.scan.lookup import find_log_events
from flows.storage.checksums import hash_values
from flows.storage.directory import ScanDirectory
from signals.logs.names import normalize_trip_name
from signals.trip import Flag
from virem.detection.lists import EventList
from virem.selection.claims import Claim, ClaimCandidate, ClaimMatch, match_claim
from virem.selection.index import ScanIndex, TripSummary
from virem.selection.records import EventRecord


class ClaimRange(NamedTuple):
    """The part of one trip that a claim covers, in seconds on the trip's clock."""

    trip: TripSummary
    start: float
    end: float


def find_claim_ranges(claim: Claim, trips: Sequence[TripSummary]) -> Iterator[ClaimRange]:
    """Yield the range to search in each of `trips` that could hold the claimed crash."""
    moment = datetime.fromisoformat(claim.time) if isinstance(claim.time, str) else claim.time
    for trip in trips:
        vehicle_fits = _is_same_name(claim.vehicle, trip.vehicle) or (
            claim.trip and not trip.vehicle
        )
        if vehicle_fits and _is_same_name(claim.trip, trip.trip):
            centre = trip.clock.to_seconds(moment, near=trip.start_s)
            start, end = centre - claim.within_s, centre + claim.within_s
            if start <= trip.end_s and trip.start_s <= end:
                yield ClaimRange(trip, start, end)


def match_claims(
    directory: ScanDirectory, configuration: ScanConfiguration, scan: int
) -> list[str]:
    """Search again for each open claim whose logs or verdicts have changed.

    Returns a message for each claim that is now matched with certainty.
    """
    database = directory.database
    revision, reviews = database.reviews.get_revision(), database.reviews.load()
    if not (open_cases := [case for case in reviews.cases if case.status == "open"]):
        return []
    index, messages = directory.cache.load_index(), []
    trips_by_name = _index_by_name(index.trips)
    verdicts_by_recording = defaultdict(list)
    for event_id, verdict in reviews.reviewer_verdicts.items():
        fingerprint = database.events.load()[event_id].event.key.fingerprint
        verdicts_by_recording[fingerprint].append(verdict.revision)
    for case in open_cases:
        claim, previous = case.claim, case.match
        trips = trips_by_name[normalize_trip_name(claim.trip or claim.vehicle or "")]
        ranges = list(find_claim_ranges(claim, trips))
        fingerprints = sorted({claim_range.trip.fingerprint for claim_range in ranges})
        recordings = [(key, sorted(verdicts_by_recording[key])) for key in fingerprints]
        search_key = hash_values(configuration.cache_key, claim.level, recordings)
        if previous and (previous.search_key == search_key or (previous.event_id and not ranges)):
            continue
        if reason := _find_range_error(index, ranges):
            match, record = ClaimMatch(None, False, reason), None
        else:
            records = _score_ranges(directory, configuration, index, ranges)
            candidates = [_to_candidate(record) for record in records.values()]
            threshold = configuration.model.card.threshold
            match = match_claim(claim, candidates, reviews.verdicts, threshold, case.event_id)
            record = records.get(match.event_id or "")
        if record and record.id not in database.events.load():
            database.events.save(
                [record._replace(event_list=EventList.CRASHES, reason="claim", first_scan=scan)]
            )
        is_same_event = previous is not None and previous.event_id == match.event_id
        if record and match.certain and not is_same_event:
            messages.append(_describe_match(claim, record))
        # A verdict that responded to the earlier match of the same event still counts.
        match = match._replace(
            revision=previous.revision if previous and is_same_event else revision
        )
        database.reviews.save_match(case.version, match._replace(search_key=search_key))
    return messages


def _to_candidate(record: EventRecord) -> ClaimCandidate:
    event, metrics = record.event, record.event.metrics
    clipped = bool(metrics.flags & Flag.CLIPPED)
    violent = event.guarantee is not None and record.event_list == EventList.CRASHES
    return ClaimCandidate(record.id, event.probabilities.crash, metrics.peak_g, clipped, violent)


def _describe_match(claim: Claim, record: EventRecord) -> str:
    event = record.event
    time = event.clock.append_unit(event.time)
    return f"The {claim.name} is {record.id}: {event.metrics.peak_g} g in {event.trip} at {time}."


def _find_range_error(index: ScanIndex, ranges: Sequence[ClaimRange]) -> str:
    """Return why `ranges` cannot be searched, or "" if they can."""
    if not ranges:
        return "no scanned log of that vehicle or trip covers that time"
    simultaneous = {
        (trip.file, trip.trip): trip.fingerprint
        for trip, start, end in ranges
        if index.logs[trip.file].present and trip.start_s <= (start + end) / 2 <= trip.end_s
    }
    if len(set(simultaneous.values())) > 1:
        return "several trips have that time on their clocks. Add a trip column"
    return ""


def _score_ranges(
    directory: ScanDirectory,
    configuration: ScanConfiguration,
    index: ScanIndex,
    ranges: Sequence[ClaimRange],
) -> dict[str, EventRecord]:
    """Return the event of every peak in `ranges`, by id."""
    logs, scored = index.logs, {}
    # Present logs come last, so that they replace their renamed or shorter versions.
    for trip, start, end in sorted(ranges, key=lambda item: logs[item.trip.file].present):
        for record in find_log_events(directory, configuration, trip.file):
            fingerprint, _, time_s = record.event.key
            if fingerprint == trip.fingerprint and start <= time_s <= end:
                scored[round(time_s, 1), record.event.metrics.peak_g] = record
    return {record.id: record for record in scored.values()}


def _index_by_name(trips: Sequence[TripSummary]) -> defaultdict[str, list[TripSummary]]:
    index: defaultdict[str, list[TripSummary]] = defaultdict(list)
    for trip in trips:
        for name in {normalize_trip_name(name) for name in (trip.vehicle, trip.trip) if name}:
            index[name].append(trip)
    return index


def _is_same_name(claimed: str | None, logged: str | None) -> bool:
    return claimed is None or (
        logged is not None and normalize_trip_name(claimed) == normalize_trip_name(logged)
    )

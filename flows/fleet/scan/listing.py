"""Listing: run the pure selection on the cached events, and store its result."""

import json
from collections.abc import Mapping

from flows.fleet.scan.annotation import annotate_events
from flows.fleet.scan.configuration import ScanConfiguration
from flows.storage.checksums import hash_values
from flows.storage.directory import ScanDirectory
from signals.io.archives import file_exists
from signals.io.locations import parse_location
from virem.selection.policy import SelectionPolicy
from virem.selection.records import EventRecord
from virem.selection.selector import ReviewState, Selection, find_decisive_reviews, select_events

_SELECTION_KEY = "selection"


def update_lists(
    directory: ScanDirectory, configuration: ScanConfiguration, scan_number: int
) -> Selection:
    """Select and annotate the listed events, and save them before anyone can see their ids.

    The selection is not repeated if none of its inputs has changed.
    """
    cache, database, policy = directory.cache, directory.database, configuration.policy
    state = _load_state(directory, scan_number)
    previous = dict(state.records)
    scan_key = hash_values(list(state.index.logs.values()), sorted(state.missing_files), policy)

    def get_selection_key(records: Mapping[str, EventRecord]) -> str:
        return hash_values(scan_key, find_decisive_reviews(records, state, policy))

    key, *outcome = json.loads(database.get_value(_SELECTION_KEY) or "[null]")
    if key == get_selection_key(previous):
        selection = Selection(dict(previous), *outcome)
    else:
        database.set_value(_SELECTION_KEY, "[null]")
        files = {previous[key].file for key in state.retention_reasons if key in previous}
        candidates = cache.load_candidates(find_cutoff_score(directory, policy), files)
        selection = select_events(candidates, state, policy)

    records = selection.records
    records |= annotate_events(records.values(), database.events, configuration)

    def load_trace(record: EventRecord) -> bytes | None:
        is_stored = record.id in previous and previous[record.id].event is record.event
        return None if is_stored else cache.load_trace(record)

    database.events.save((r for r in records.values() if r != previous.get(r.id)), load_trace)
    saved = get_selection_key(records), selection.threshold, selection.passed_over_count
    database.set_value(_SELECTION_KEY, json.dumps(saved))
    return selection


def count_required_events(directory: ScanDirectory, policy: SelectionPolicy) -> int:
    """Return how many of the highest-scoring events `policy` may need. 0 for a threshold."""
    if not policy.is_ranked:
        return 0
    cache, verdicts = directory.cache, directory.database.reviews.load().verdicts
    guaranteed_count = cache.count_guaranteed_events() if policy.top is None else 0
    return policy.count_required_events(cache.load_index().hours, len(verdicts), guaranteed_count)


def find_cutoff_score(directory: ScanDirectory, policy: SelectionPolicy) -> float:
    """Return the lowest P(crash) that `policy` could list, judging by the cached events."""
    required_count = count_required_events(directory, policy)
    return directory.cache.find_ranked_score(required_count) if required_count else policy.threshold


def _load_state(directory: ScanDirectory, scan_number: int) -> ReviewState:
    index, database = directory.cache.load_index(), directory.database
    records = database.events.load()
    missing_files = {
        file
        for file in {record.file for record in records.values()}
        if not (file in index.logs and index.logs[file].present)
        and not file_exists(parse_location(file))
    }
    return ReviewState(index, records, database.reviews.load(), missing_files, scan_number)

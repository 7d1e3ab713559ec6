"""A scan that stores nothing: detection and selection, with no database and no output file."""

from itertools import chain

from flows.fleet.results.queue import build_queue
from flows.fleet.scan.annotation import add_profiles
from flows.fleet.scan.configuration import ScanConfiguration
from flows.fleet.scan.scoring import ScanJob, iter_scan_results
from flows.fleet.scan.summary import summarize_scan, summarize_weeks
from flows.fleet.scan.updating import require_readable_log
from reports.scan.results import ScanResults
from signals.logs.files import Inventory
from virem.detection.lists import EventList
from virem.selection.index import ScanIndex
from virem.selection.selector import ReviewState, select_events


def scan_in_memory(
    inventory: Inventory, configuration: ScanConfiguration, cluster: str | None = None
) -> ScanResults:
    """Return the results of a first scan of `inventory`. Each event carries its trace.

    Args:
        inventory: The discovered logs, or the frames and arrays.
        configuration: The model and the settings.
        cluster: The address of a Dask scheduler. Default None, for this machine.

    Raises:
        InputError: No log could be scanned.
    """
    jobs, policy, required_count = list(map(ScanJob, inventory.logs)), configuration.policy, 0
    for min_score in policy.min_scores:
        batches = iter_scan_results(jobs, configuration, min_score, 1, required_count, cluster)
        results = sorted(chain.from_iterable(batches), key=lambda result: result.log.file)
        trips = [trip for result in results for trip in result.trips]
        index = ScanIndex({result.log.file: result.log for result in results}, trips)
        require_readable_log(index)
        records = [record for result in results for record in result.records]
        guaranteed_count = sum(record.event.guarantee is not None for record in records)
        required_count = policy.count_required_events(index.hours, 0, guaranteed_count)
        if required_count <= sum(
            record.event_list != EventList.SENSOR_FAULTS
            and record.event.probabilities.crash >= min_score
            for record in records
        ):
            break

    selection = select_events(records, ReviewState(index), policy)
    summary = summarize_scan(index, configuration, selection, 1, index.logs, [], inventory.others)
    queue = build_queue(add_profiles(list(selection.records.values()), configuration.model))
    weeks = summarize_weeks(index, chain.from_iterable(result.driving for result in results))
    return ScanResults(summary, queue, cards=[], weeks=weeks, open_claims=[])

"""Fault episodes: a logger's consecutive sensor faults share one row of the list."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator

from virem.detection.lists import EventList
from virem.selection.records import EventRecord, FaultEpisode

MAX_EPISODE_GAP_S = 300.0


def merge_episodes(
    faults: Iterable[EventRecord], retained_ids: Container[str]
) -> dict[str, EventRecord]:
    """Chain the faults of each logger that are less than `MAX_EPISODE_GAP_S` apart.

    An episode is represented by a retained fault if it has one, and otherwise by the fault with
    the highest P(crash), which is the one that a reviewer should see. Other faults leave the list,
    unless they are retained.

    Args:
        faults: The sensor faults, with their ids, in any order.
        retained_ids: The events with a verdict or a note.

    Returns:
        Every fault, by id. A representative has `episode` set.
    """
    merged = {}
    for chain in _iter_chains(faults):
        episode = FaultEpisode(len(chain), chain[0].event.key.time_s, chain[-1].event.key.time_s)
        representative = max(
            chain, key=lambda fault: (fault.id in retained_ids, fault.event.probabilities.crash)
        )
        for fault in chain:
            if fault is representative:
                merged[fault.id] = fault._replace(episode=episode)
            elif fault.id in retained_ids:
                merged[fault.id] = fault
            else:
                merged[fault.id] = fault._replace(event_list=EventList.NONE, reason="merged")
    return merged


def _iter_chains(faults: Iterable[EventRecord]) -> Iterator[list[EventRecord]]:
    chains_by_logger: defaultdict[Hashable, list[list[EventRecord]]] = defaultdict(list)
    for fault in sorted(faults, key=lambda fault: fault.event.key.time_s):
        chains = chains_by_logger[_get_logger(fault)]
        if chains and fault.event.key.time_s - chains[-1][-1].event.key.time_s < MAX_EPISODE_GAP_S:
            chains[-1].append(fault)
        else:
            chains.append([fault])
    for chains in chains_by_logger.values():
        yield from chains


def _get_logger(fault: EventRecord) -> Hashable:
    """Times of different trips are comparable only if they are dates of one vehicle."""
    event = fault.event
    if event.vehicle and event.clock.to_datetime(event.key.time_s):
        return event.vehicle
    return fault.file, event.trip, event.vehicle

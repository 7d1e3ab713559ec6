"""Non-maximum suppression: from scored peaks to events."""

import numpy as np

MERGE_S = 8.0
"""A peak this close to one of higher priority is part of its event."""


def merge_peaks(times_s: np.ndarray, priority_order: np.ndarray) -> np.ndarray:
    """Return, for each peak of a trip, the index of the peak that leads its event.

    The first peak in `priority_order` takes its neighbours, then the first that is left, and so
    on. Events therefore do not chain along a rough road.

    Args:
        times_s: float array of shape (n,), ascending.
        priority_order: int array of shape (n,), the peaks' indices from the highest priority down.
    """
    starts = np.searchsorted(times_s, times_s - MERGE_S)
    stops = np.searchsorted(times_s, times_s + MERGE_S, side="right")
    leaders = np.where(stops - starts == 1, starts, -1)
    for index in priority_order[leaders[priority_order] < 0].tolist():
        if leaders[index] < 0:
            neighbours = leaders[starts[index] : stops[index]]
            neighbours[neighbours < 0] = index
    return leaders

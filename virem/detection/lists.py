"""The decision rule: which of a scan's three lists an event belongs to."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from virem.card import ModelCard
from virem.detection.event import Event

MISSED_CRASH_COST = 4.0
"""Losing a violent crash to another list costs as much as this many false alarms."""
MIN_FAULT_PEAK_G = 1.3
"""A milder artefact could not pass for a police-reportable crash, and is not listed."""


class EventList(IntEnum):
    """The lists, in rising order of priority."""

    NONE = 0
    NEAR_CRASHES = 1
    SENSOR_FAULTS = 2
    CRASHES = 3


def assign_lists(
    p_crash: ArrayLike,
    p_near_crash: ArrayLike,
    p_artefact: ArrayLike,
    guaranteed: ArrayLike,
    peak_g: ArrayLike,
    *,
    threshold: float,
    near_crash_threshold: float,
) -> np.ndarray:
    """Return the `EventList` of each event. An event with a guarantee never gets `NONE`.

    Args:
        p_crash, p_near_crash, p_artefact, peak_g: float arrays of shape (n,).
        guaranteed: bool array of shape (n,).
        threshold: The minimum P(crash) of a crash. Infinity leaves only the guaranteed ones.
        near_crash_threshold: The minimum P(near-crash) of a near-crash.
    """
    crash, near_crash, artefact = map(np.asarray, (p_crash, p_near_crash, p_artefact))
    guaranteed = np.asarray(guaranteed, bool)
    likeliest = MISSED_CRASH_COST * crash >= np.maximum(near_crash, artefact)
    conditions = {
        EventList.CRASHES: (crash >= threshold) | (guaranteed & likeliest),
        EventList.SENSOR_FAULTS: (guaranteed & (artefact >= near_crash))
        | ((artefact >= 0.5) & (np.asarray(peak_g) >= MIN_FAULT_PEAK_G)),
        EventList.NEAR_CRASHES: guaranteed | (near_crash >= near_crash_threshold),
    }
    return np.select(list(conditions.values()), list(conditions), EventList.NONE)


def assign_event_lists(
    events: list[Event], card: ModelCard, threshold: float | None = None
) -> list[EventList]:
    """Apply `assign_lists` to events. `threshold` defaults to the model's own."""
    lists = assign_lists(
        [event.probabilities.crash for event in events],
        [event.probabilities.near_crash for event in events],
        [event.probabilities.artefact for event in events],
        [event.guarantee is not None for event in events],
        [event.metrics.peak_g for event in events],
        threshold=card.threshold if threshold is None else threshold,
        near_crash_threshold=card.near_crash_threshold,
    )
    return [EventList(value) for value in lists.tolist()]

"""Precedents: the labelled crashes in a window store that most resemble an event."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from flows.fleet.scan.model import ScanModel
from flows.runtime.outputs import STORE_FILE
from signals.levels import get_level_names
from signals.store import Store
from signals.store_file import is_store
from signals.trip import AXES, RATE_HZ
from signals.windows import CENTRE
from virem.detection.event import Event
from virem.selection.identity import stack_windows
from virem.selection.records import Precedent

if TYPE_CHECKING:
    from virem.explain.precedents import PrecedentMatch

PRECEDENT_COUNT = 3
MAX_NORMAL_WINDOWS = 100
"""γ-NN is fitted on both classes, but only its crashes are searched."""


def load_precedent_store(path: Path | None, model: ScanModel) -> Store | None:
    """Return the store at `path`, or else the model's training store if it is beside the model."""
    if path:
        return Store.read(path, MAX_NORMAL_WINDOWS)
    if model.directory and is_store(sibling := model.directory.resolve().parent / STORE_FILE):
        store = Store.read(sibling, MAX_NORMAL_WINDOWS)
        if not set(store.trips.fingerprint).isdisjoint(model.card.recordings_seen):
            return store
    return None


def find_event_precedents(store: Store | None, events: Sequence[Event]) -> list[list[Precedent]]:
    """Return for each event the nearest other crashes, on the axes that both logs have."""
    precedents: list[list[Precedent]] = [[] for _ in events]
    if store is None or store.windows.y.all() or not store.windows.y.any():
        return precedents
    from virem.explain.precedents import find_precedents

    labelled, X = store.windows, stack_windows(events)
    for axes in {event.axes for event in events}:
        mask = np.array([axis in axes for axis in AXES]) & store.axes
        rows = [row for row, event in enumerate(events) if event.axes == axes]
        nearest = find_precedents(
            labelled.X * mask, labelled.y, X[rows] * mask, PRECEDENT_COUNT + 1
        )
        for row, matches in zip(rows, nearest, strict=True):
            others = [match for match in matches if not _is_same_event(store, match, events[row])]
            precedents[row] = [_build_precedent(store, match) for match in others[:PRECEDENT_COUNT]]
    return precedents


def _is_same_event(store: Store, match: PrecedentMatch, event: Event) -> bool:
    names = store.trips.name[store.trips.fingerprint == event.key.fingerprint]
    offset_s = abs(store.windows.time[match.row] - event.key.time_s)
    return store.windows.trip[match.row] in names and offset_s <= 2 * CENTRE / RATE_HZ


def _build_precedent(store: Store, match: PrecedentMatch) -> Precedent:
    windows, row = store.windows, match.row
    return Precedent(
        trip=str(windows.trip[row]),
        time=store.format_time(windows, row),
        level=get_level_names(store.levels if windows.graded[row] else 1)[windows.y[row] - 1],
        conflict=str(windows.conflict[row]),
        distance=match.distance,
        distant=match.distant,
        simulated=bool(store.simulated),
        window=windows.X[row],
    )

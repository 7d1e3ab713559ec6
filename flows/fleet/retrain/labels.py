"""The labels that retraining learns from: a fleet's verdicts, and any labelled study."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flows.fleet.retrain.fleet import ScannedFleet
from flows.fleet.retrain.normal_driving import sample_normal_driving
from flows.fleet.scan.configuration import SavedSettings
from flows.storage.directory import is_scanned, open_scan_directory
from flows.storage.review_database import ReviewDatabase
from flows.study.ingest import find_study, ingest_study
from signals.context import INPUT_SHAPE
from signals.dataset.events import LabelledEvent
from signals.dataset.extraction import WINDOW_DTYPE, TripMetadata
from signals.dataset.folds import assign_folds
from signals.dataset.tables import build_trips_table, build_windows_table
from signals.dataset.vocabulary import parse_level
from signals.levels import GRADED
from signals.logs.discovery.source import LogFile
from signals.simulator import is_simulated
from signals.store import Store, Trips, Windows, split_inputs
from signals.trip import AXES
from virem.detection.lists import EventList
from virem.model import VIREM
from virem.selection.records import EventRecord
from virem.selection.verdicts import DISMISSALS

_LEVEL_BY_VERDICT = dict.fromkeys(DISMISSALS, 0) | {name: y for y, name in enumerate(GRADED, 1)}


class ReviewedEvent(NamedTuple):
    record: EventRecord
    verdict: str


class Feedback(NamedTuple):
    """The arguments of `learn_from_verdicts`, with one row for each labelled event."""

    inputs: np.ndarray
    y: np.ndarray
    graded: np.ndarray
    near_crash: np.ndarray
    artefact: np.ndarray


@dataclass(frozen=True, eq=False)
class FleetLabels:
    study: Store | None = None
    reviewed: Store | None = None
    """The events with a verdict, and a sample of normal driving. Its `baseline` column marks the
    events that were judged normal."""
    events: Sequence[ReviewedEvent] = ()

    @cached_property
    def store(self) -> Store | None:
        """The study and the reviewed events together, or None if there are neither."""
        if (reviewed := self.reviewed) is None:
            return self.study
        # Unlike a study's baseline, a dismissed alarm is not a sample of ordinary driving.
        windows = replace(reviewed.windows, baseline=np.zeros(len(reviewed.windows), bool))
        reviewed = replace(reviewed, windows=windows)
        return self.study.merge(reviewed) if self.study else reviewed

    def build_feedback(self, excluded_folds: Collection[int] = ()) -> Feedback:
        """Return the verdicts and the study's events, except those in `excluded_folds`."""
        folds = assign_folds(record.event.vehicle or record.event.trip for record, _ in self.events)
        events = [
            e for e, fold in zip(self.events, folds, strict=True) if fold not in excluded_folds
        ]
        verdicts = np.array([verdict for _, verdict in events], str)
        is_fault = np.array([r.event_list == EventList.SENSOR_FAULTS for r, _ in events], bool)
        feedback = Feedback(
            _stack_inputs(events),
            np.array([_LEVEL_BY_VERDICT.get(verdict, 1) for verdict in verdicts], np.int64),
            verdicts != "crash",
            verdicts == "near-crash",
            is_fault & (verdicts == "normal"),
        )
        if self.study is None:
            return feedback
        windows = self.study.windows
        is_event = (windows.y > 0) | windows.near_crash
        windows = windows[is_event & ~np.isin(windows.fold, list(excluded_folds))]
        study = windows.inputs, windows.y, windows.graded, windows.near_crash, windows.y < 0
        return Feedback._make(map(np.concatenate, zip(feedback, study, strict=True)))


def read_labels(fleet: ScannedFleet) -> FleetLabels:
    """Ingest the fleet's study if it has one, and load its verdicts with some normal driving."""
    config, study = fleet.config, None
    if (schedule := config.schedule) and schedule.study_events:
        inputs = find_study(schedule.study_trips, schedule.study_events, config, [schedule.out])
        study = ingest_study(inputs, config)
    if not is_scanned(fleet.scan_directory):
        return FleetLabels(study)
    with open_scan_directory(fleet.scan_directory) as directory:
        saved = SavedSettings.load_last(directory.database)
        if not (saved and (events := _load_reviewed_events(directory.database))):
            return FleetLabels(study)
        model = VIREM.load(fleet.get_current_model(), config.train.device)
        normal = sample_normal_driving(
            directory, saved.logs, model, config.store.max_normal_windows
        )
    return FleetLabels(study, _add_reviewed_events(normal, events), events)


def _load_reviewed_events(database: ReviewDatabase) -> list[ReviewedEvent]:
    """Return the events with a verdict. A recording with two names gives each event once."""
    records, verdicts = database.events.load(), database.reviews.load().verdicts
    events = (ReviewedEvent(records[event_id], verdicts[event_id]) for event_id in sorted(verdicts))
    return list({event.record.event.key[:2]: event for event in events}.values())


def _add_reviewed_events(normal: Store, events: Sequence[ReviewedEvent]) -> Store:
    unread = {record.event.key.fingerprint: record for record, _ in events}
    for fingerprint in normal.trips.fingerprint:
        unread.pop(fingerprint, None)
    trips = Trips.concatenate([normal.trips, _build_unread_trips(unread.values())])
    windows = Windows.concatenate([_build_event_windows(events, trips), normal.windows])
    return replace(
        normal,
        windows=windows,
        trips=trips,
        simulated=any(is_simulated(Path(file)) for file in set(trips.file)),
        label_origin="scan",
        levels=len(GRADED) if windows.graded[windows.y > 0].any() else 1,
    )


def _build_unread_trips(records: Collection[EventRecord]) -> Trips:
    """Return the trips of which only an event is known. The sampled trips carry their hours."""
    logs = [LogFile(Path(record.file), Path(record.file).stem) for record in records]
    metadata = [
        TripMetadata(
            event.trip,
            event.vehicle,
            event.key.fingerprint,
            tuple(axis in event.axes for axis in AXES),
            event.clock,
        )
        for event in (record.event for record in records)
    ]
    return build_trips_table(logs, metadata)


def _build_event_windows(reviewed: Sequence[ReviewedEvent], trips: Trips) -> Windows:
    trip_indices = {fingerprint: index for index, fingerprint in enumerate(trips.fingerprint)}
    events = [record.event for record, _ in reviewed]
    rows = np.zeros(len(events), WINDOW_DTYPE)
    rows["trip"] = [trip_indices[event.key.fingerprint] for event in events]
    rows["time"] = [event.key.time_s for event in events]
    rows["flags"] = [event.metrics.flags for event in events]
    rows["peak_g"] = [event.metrics.peak_g for event in events]
    rows["X"], rows["context"] = split_inputs(_stack_inputs(reviewed))
    labels = [
        LabelledEvent(record.event.trip, record.event.key.time_s, None, *parse_level(verdict))
        for record, verdict in reviewed
    ]
    return build_windows_table(trips, rows, labels, np.empty(0))


def _stack_inputs(events: Sequence[ReviewedEvent]) -> np.ndarray:
    inputs = [record.event.model_input for record, _ in events]
    return np.array(inputs, np.float32).reshape(-1, *INPUT_SHAPE)

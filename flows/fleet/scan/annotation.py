"""Annotation of listed events: current probabilities, profiles, precedents and attributions.

The review database stores them, so the model is loaded only if an event or the model is new.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from flows.fleet.scan.configuration import ScanConfiguration
from flows.fleet.scan.model import PROFILE_FILE, ScanModel
from flows.fleet.scan.precedents import find_event_precedents
from flows.storage.checksums import hash_file, hash_values
from flows.storage.events import EventTable
from virem.explain.attribution import compute_shapley_values
from virem.selection.identity import stack_windows
from virem.selection.records import EventRecord


def annotate_events(
    records: Iterable[EventRecord], table: EventTable, configuration: ScanConfiguration
) -> dict[str, EventRecord]:
    """Save the precedents of the listed events whose annotation is stale, and return those events.

    They are returned by id, with their profile and with the current model's probabilities.
    """
    key = _compute_annotation_key(configuration)
    stale = [record for record in records if record.event_list and record.annotation_key != key]
    if not stale:
        return {}
    model = configuration.model
    stale = add_profiles(rescore_records(stale, model), model)
    precedents = find_event_precedents(configuration.precedent_store, [r.event for r in stale])
    table.save_precedents({record.id: p for record, p in zip(stale, precedents, strict=True)})
    return {record.id: record._replace(annotation_key=key) for record in stale}


def rescore_records(records: Sequence[EventRecord], model: ScanModel) -> list[EventRecord]:
    """Return `records` with `model`'s probabilities. Only those of another model are scored."""
    updated = list(records)
    if rows := [
        row for row, record in enumerate(records) if record.model_checksum != model.checksum
    ]:
        from virem.detection.detector import rescore_events

        events = rescore_events([records[row].event for row in rows], model.load_estimator())
        for row, event in zip(rows, events, strict=True):
            updated[row] = records[row]._replace(event=event, model_checksum=model.checksum)
    return updated


def add_profiles(records: list[EventRecord], model: ScanModel) -> list[EventRecord]:
    """Return `records` with the output of the model's profiler, or with none if it has none."""
    if not (records and model.directory and model.profile_outputs):
        return [record._replace(profile={}) if record.profile else record for record in records]
    from virem.structured.profile import Profiler

    X = stack_windows([record.event for record in records]) * model.load_estimator().axes_
    profiler = Profiler.load(model.directory)
    assert profiler is not None
    names, profiles = model.profile_outputs, profiler.predict(X).tolist()
    return [
        record._replace(profile={n: value or None for n, value in zip(names, profile, strict=True)})
        for record, profile in zip(records, profiles, strict=True)
    ]


def attribute_events(event_ids: Iterable[str], table: EventTable, model: ScanModel) -> None:
    """Compute and save the Shapley values of P(crash) for the events that have none."""
    if ids := [event_id for event_id in event_ids if table.load_attribution(event_id) is None]:
        estimator = model.load_estimator()
        inputs = np.stack([table.load()[event_id].event.model_input for event_id in ids])
        values = compute_shapley_values(lambda X: estimator.predict_at_least(X)[:, 0], inputs)
        table.save_attributions(dict(zip(ids, values, strict=True)))


def _compute_annotation_key(configuration: ScanConfiguration) -> str:
    model, store = configuration.model, configuration.precedent_store
    profiler = (
        model.directory and model.profile_outputs and hash_file(model.directory / PROFILE_FILE)
    )
    windows = store.windows if store else None
    labels = windows and [windows.trip.tolist(), windows.time.tolist(), windows.y.tolist()]
    return hash_values(model.checksum, profiler, labels)[:12]

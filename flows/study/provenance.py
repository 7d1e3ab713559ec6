"""Provenance of a report: its data, training, test and run. Counts only."""

import hashlib
import platform
from collections.abc import Iterable
from dataclasses import asdict
from importlib.metadata import version

import numpy as np

from flows.study.evaluation import Evaluation
from reports.analysis.results import Data, Extent, Provenance, Run, TestSet, Training
from signals.levels import get_level_names
from signals.store import LabelColumns, Store
from signals.trip import AXES, SLOW_HZ, Flag
from virem.encoder.pretraining import load_pretrained, match_signatures
from virem.evaluation.cross_validation import can_reproduce_model
from virem.paths import MODEL_FILE

FORMAT_VERSION = 1
PACKAGES = ("virem", "torch", "numpy", "scipy", "scikit-learn", "polars")


def collect_provenance(evaluation: Evaluation) -> Provenance:
    """Return the parts of metrics.json that describe the data, the model and the run."""
    return {
        "version": FORMAT_VERSION,
        "data": _describe_data(evaluation.store, evaluation.tested),
        "training": _describe_training(evaluation),
        "test": _describe_test(evaluation),
        "run": _describe_run(evaluation),
    }


def _measure_extent(store: Store) -> Extent:
    return {
        "hours": store.hours,
        "groups": len(store.vehicles),
        "trips": len(store.trips),
        "windows": len(store.windows),
        "crashes": store.crashes,
    }


def _describe_data(store: Store, tested: Store) -> Data:
    windows, trips = store.windows, store.trips
    crash_mask = windows.y > 0
    _, starter_card = load_pretrained("real")
    seen_by_starter = match_signatures(windows.X[windows.is_event], starter_card["crashes_seen"])

    def compute_flag_share(flag: Flag, mask: np.ndarray) -> float:
        return float(np.average(windows.flags[mask] & flag > 0, weights=windows.weight[mask]))

    return {
        **_measure_extent(store),
        "simulated": store.simulated,
        "continuous": store.continuous,
        "grouped_by": store.grouped_by,
        "label_origin": store.label_origin,
        "axes": _list_axis_names(store.axes),
        "events": _count_events(store, tested),
        "normal_windows": int((~crash_mask).sum()),
        "normal_windows_in_logs": float(windows.weight[~crash_mask].sum()),
        "trips_lacking_an_axis": int((~trips.axes.all(axis=1)).sum()),
        "slow_trips": int((trips.rate_hz < SLOW_HZ).sum()),
        "skipped_files": len(store.skipped),
        "duplicate_trips": len(store.duplicates),
        "repairs": {
            name: {"count": total, "trips": int(np.count_nonzero(column))}
            for (name, total), column in zip(
                asdict(store.repairs).items(), trips.repairs.T, strict=True
            )
        },
        "flags": {
            str(flag.name).lower(): {
                "crashes": compute_flag_share(flag, crash_mask),
                "normal": compute_flag_share(flag, ~crash_mask),
            }
            for flag in Flag
        },
        "has_context": bool(windows.context.any()),
        "events_seen_by_starter": int(seen_by_starter.sum()),
    }


def _count_events(store: Store, tested: Store) -> dict[str, dict[str, int]]:
    """Count the events table's rows by label and outcome. The first three sum to the fourth."""
    tables_by_outcome: dict[str, list[LabelColumns]] = {
        "with_window": [store.windows],
        "no_peak": [store.missed],
        "unusable": [store.unmatched[~store.unmatched.missed]],
        "listed": [store.windows, store.unmatched],
        "tested": [tested.windows, tested.missed],
    }
    labels = {
        outcome: np.concatenate(
            [np.where(table.baseline, "baseline", table.label) for table in tables]
        )
        for outcome, tables in tables_by_outcome.items()
    }
    return {
        kind: {
            outcome: int((outcome_labels == kind).sum())
            for outcome, outcome_labels in labels.items()
        }
        for kind in (*get_level_names(4), "crash", "near-crash", "baseline")
        if (labels["listed"] == kind).any()
    }


def _describe_training(evaluation: Evaluation) -> Training:
    model, card = evaluation.model, evaluation.cards[0]
    return {
        "preset": model.preset,
        "method": model.describe_method(),
        "pretraining": model.pretraining_,
        "folds": card.folds_seen,
        "levels": list(get_level_names(model.levels_)),
        "axes": _list_axis_names(model.axes_),
        "recorded": bool(card.vehicles_seen),
        "hours": card.hours,
        "groups": len(card.vehicles_seen),
        "grouped_by": card.grouped_by,
        "windows": card.windows,
        "crashes": sum(card.crashes.values()),
        "crashes_by_level": card.crashes,
        "windows_per_crash": 1 / card.crash_rate if card.crash_rate else None,
        "threshold": card.threshold,
        "near_crash_threshold": card.near_crash_threshold,
        "generic": card.generic,
        "simulated": card.simulated,
        "notes": card.notes,
    }


def _describe_test(evaluation: Evaluation) -> TestSet:
    truth = evaluation.truth
    thresholds = [evaluation.cards[index].threshold for index in np.unique(evaluation.scored_by)]
    return {
        **_measure_extent(evaluation.tested),
        "crashes_without_peak": int((evaluation.tested.missed.y > 0).sum()),
        "ungraded_crashes": int((~truth.graded).sum()),
        "groups_with_crashes": len(set(truth.groups[truth.y > 0])),
        "windows_per_crash": float(truth.weight.sum() / truth.get_class_weights(1)[0].sum()),
        "folds": np.unique(evaluation.tested.windows.fold).tolist(),
        "refits": len(evaluation.models) - 1,
        "thresholds": thresholds,
        "refits_reproduce": can_reproduce_model(evaluation.cards[0], evaluation.store),
    }


def _describe_run(evaluation: Evaluation) -> Run:
    store = evaluation.store
    weights = (evaluation.model_directory / MODEL_FILE).read_bytes()
    recordings = "\n".join(sorted(store.trips.fingerprint)).encode()
    return {
        "settings": {
            "store": store.settings.get("store", {}),
            "train": evaluation.cards[0].settings,
            "report": evaluation.settings.model_dump(mode="json"),
        },
        "device": str(evaluation.model.device_),
        "versions": {"python": platform.python_version()}
        | {package: version(package) for package in PACKAGES},
        "sha256": {
            "events table": store.events_sha256,
            "recordings": hashlib.sha256(recordings).hexdigest(),
            "model": hashlib.sha256(weights).hexdigest(),
        },
    }


def _list_axis_names(present: Iterable[bool]) -> list[str]:
    return [axis for axis, is_present in zip(AXES, present, strict=True) if is_present]

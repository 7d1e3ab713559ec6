"""Grouped train-test splits of a store, by the permanent fold of each vehicle."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from signals.dataset.folds import FOLD_COUNT
from signals.errors import InputError
from signals.store import Store
from virem.base import Examples
from virem.card import ModelCard
from virem.encoder.pretraining import match_signatures
from virem.evaluation.metrics import GroundTruth

MIN_HELD_OUT_FRACTION = 0.1
MIN_HELD_OUT_CRASHES = 50


@dataclass(frozen=True, eq=False)
class Split:
    training: Examples
    tested: np.ndarray
    """A mask of the test windows that it scores. None of their groups is in `training`."""


def drop_folds(store: Store, folds: Collection[int]) -> Store:
    """Return the store without the vehicles in `folds`."""
    return store.select_folds(set(range(FOLD_COUNT)) - set(folds))


def choose_held_out_folds(store: Store, chosen: list[int] | None = None) -> list[int]:
    """Return the test folds, such that both sides have crashes and normal driving.

    If `chosen` is given, it is validated and returned.
    """
    windows = store.windows
    crash_counts = np.bincount(windows.fold, windows.y > 0, FOLD_COUNT)
    normal_counts = np.bincount(windows.fold, windows.y == 0, FOLD_COUNT)

    def is_trainable(held_out: list[int]) -> bool:
        return bool(
            np.delete(crash_counts, held_out).any() and np.delete(normal_counts, held_out).any()
        )

    if chosen is not None:
        if not is_trainable(chosen):
            raise InputError(
                f"Holding out folds {chosen} leaves no crashes, or no normal driving, to train on."
            )
        return chosen

    chosen = []
    for fold in range(FOLD_COUNT):
        if crash_counts[fold] + normal_counts[fold] and is_trainable([*chosen, fold]):
            chosen.append(fold)
        if (
            crash_counts[chosen].sum() >= MIN_HELD_OUT_FRACTION * crash_counts.sum()
            and normal_counts[chosen].any()
        ):
            break
    if not crash_counts[chosen].any() or not normal_counts[chosen].any():
        raise InputError(_explain_too_few_groups(store))
    return chosen


def select_unseen_vehicles(store: Store, card: ModelCard) -> Store:
    """Return the part of `store` that `find_unseen_vehicles` names."""
    return store.select_vehicles(find_unseen_vehicles(store, card))


def find_unseen_vehicles(store: Store, card: ModelCard) -> set[str]:
    """Return the vehicles that the model of `card` has not seen, under any name or file format."""
    recordings = set(card.recordings_seen)
    trips = zip(store.trips.vehicle, store.trips.fingerprint, strict=True)
    seen = {vehicle for vehicle, fingerprint in trips if fingerprint in recordings}
    windows = store.windows
    event_rows = np.flatnonzero(windows.is_event)
    seen.update(
        windows.vehicle[event_rows[match_signatures(windows.X[event_rows], card.crashes_seen)]]
    )
    return set(store.vehicles) - seen - set(card.vehicles_seen)


def should_cross_validate(store: Store, held_out: Store, requested: bool | None = None) -> bool:
    """Return `requested` or, if None, whether `held_out` has too few crashes of any level."""
    if requested is not None:
        return requested
    full_truth, held_out_truth = build_ground_truth(store), build_ground_truth(held_out)
    levels = range(1, store.levels + 1)
    return held_out.crashes < MIN_HELD_OUT_CRASHES or any(
        full_truth.is_measurable(level) and not held_out_truth.is_measurable(level)
        for level in levels
    )


def plan_test_folds(
    store: Store, chosen: list[int] | None, cross_validate: bool | None
) -> list[list[int]]:
    """Return, for each fit of a method, the folds that it leaves out and is tested on."""
    held_out = choose_held_out_folds(store, chosen)
    part = store.select_folds(held_out)
    if should_cross_validate(store, part, cross_validate):
        return [[fold] for fold in np.unique(store.windows.fold).tolist()]
    if not part.windows.y.any():
        raise InputError(f"Folds {held_out} hold no crash to test on. Hold out others.")
    return [held_out]


def iterate_splits(
    store: Store, rounds: list[list[int]], tested_folds: np.ndarray
) -> Iterator[Split]:
    """Yield a split for each round of `plan_test_folds`, given the fold of each test window."""
    for folds in rounds:
        rows = drop_folds(store, folds).windows
        examples = Examples(
            rows.inputs, rows.y, rows.vehicle, rows.weight, rows.graded, rows.near_crash, rows.y < 0
        )
        yield Split(examples, np.isin(tested_folds, folds))


def build_ground_truth(store: Store) -> GroundTruth:
    """Return the labels of the store's windows, followed by those of its missed events."""
    windows, missed = store.windows, store.missed
    truth = GroundTruth.from_labels(windows.y, windows.vehicle, windows.weight, windows.graded)
    return truth.append_missed(missed.y, missed.vehicle, missed.graded)


def _explain_too_few_groups(store: Store) -> str:
    windows = store.windows
    group = "trip" if store.grouped_by == "trip" else "vehicle"
    crash_group_count = len(set(windows.vehicle[windows.y > 0]))
    return (
        f"Too few {group}s to split: {crash_group_count} of {len(store.vehicles)} had a crash. "
        f"Training and testing each need crashes and normal driving from {group}s of their own, in "
        f"different folds. Add logs from more {group}s."
    )

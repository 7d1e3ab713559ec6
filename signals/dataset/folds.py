"""Permanent folds: a vehicle's fold depends on its name alone, so new data never moves it."""

import hashlib
from collections.abc import Iterable

import numpy as np

FOLD_COUNT = 5


def assign_folds(vehicles: Iterable[str]) -> np.ndarray:
    """Return each vehicle's fold, from 0 to `FOLD_COUNT` - 1. Names are case-insensitive."""
    names = list(vehicles)
    fold_by_name = {name: _hash_to_fold(name) for name in set(names)}
    return np.array([fold_by_name[name] for name in names], np.int8)


def _hash_to_fold(vehicle: str) -> int:
    return int.from_bytes(hashlib.sha256(vehicle.casefold().encode()).digest()[:8]) % FOLD_COUNT

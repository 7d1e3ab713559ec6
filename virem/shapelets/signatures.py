"""Crash signatures: the most discriminative shapelets of each level, with their best matches."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.metrics import roc_auc_score

from signals.windows import CENTRE
from virem.shapelets import LENGTH_FRACTIONS, Shapelets

HARD_NEGATIVE_COUNT = 1000
MAX_CRASHES = 3000


@dataclass(frozen=True, eq=False)
class Signature:
    level: int
    shapelet: np.ndarray
    """Shape (length, 3), in g."""
    row: int
    """Index of the best-matching window of that level."""
    start: int
    distance: float
    """RMS difference from that window at sample `start`, in g."""


def find_signatures(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray, seed: int = 0, steps: int = 300
) -> list[Signature]:
    """Return the shapelet with the highest ROC AUC against hard negatives, per level and length.

    Args:
        X: Windows of shape (n, 51, 3).
        y: Levels of shape (n,).
        groups: Vehicle of each row, of shape (n,).
        seed: Random seed. Default 0.
        steps: Training iterations. Default 300.
    """
    amplitude = np.ptp(X, axis=1).max(axis=1)
    normals = np.flatnonzero(y == 0)
    hard_negatives = normals[np.argsort(-amplitude[normals])[:HARD_NEGATIVE_COUNT]]
    crashes = np.random.default_rng(seed).permutation(y.nonzero()[0])[:MAX_CRASHES]
    rows = np.append(hard_negatives, crashes)
    X, y = X[rows], y[rows]
    model = Shapelets(count=10, steps=steps, random_state=seed).fit(X, y, groups[rows])
    responses = model.transform(X).T

    signatures = []
    for level in np.unique(y[y > 0]).tolist():
        level_rows, compared = np.flatnonzero(y == level), np.isin(y, (0, level))
        level_shapelets = np.flatnonzero(model.shapelet_levels_ == level)
        for candidates in np.split(level_shapelets, len(LENGTH_FRACTIONS)):
            aucs = [roc_auc_score(y[compared] > 0, row[compared]) for row in responses[candidates]]
            shapelet = model.shapelets_[candidates[np.argmax(aucs)]]
            # Only subsequences that contain the peak are matched.
            first, last = max(0, CENTRE + 1 - len(shapelet)), CENTRE + len(shapelet)
            row, start, distance = find_best_match(shapelet, X[level_rows, first:last])
            signatures.append(
                Signature(level, shapelet, int(rows[level_rows[row]]), first + start, distance)
            )
    return signatures


def find_best_match(shapelet: np.ndarray, X: np.ndarray) -> tuple[int, int, float]:
    """Return the row, start and RMS distance of the subsequence of X nearest to `shapelet`."""
    subsequences = sliding_window_view(np.atleast_3d(X), len(shapelet), axis=1)
    errors = np.square(subsequences - shapelet.T).mean(axis=(2, 3))
    row, start = np.unravel_index(errors.argmin(), errors.shape)
    return int(row), int(start), float(np.sqrt(errors.min()))

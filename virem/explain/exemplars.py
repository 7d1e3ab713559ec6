"""Exemplars: the windows and shapelets that a report shows for each class."""

from dataclasses import replace

import numpy as np

from signals.levels import get_level_names
from signals.store import Windows
from virem.shapelets.signatures import Signature, find_signatures

MIN_SIGNATURE_CRASHES = 5


def find_quartile_rows(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the distinct rows at the three weighted quartiles of `values`, of shape (n,)."""
    order = np.argsort(values)
    cumulative = weight[order].cumsum()
    return order[np.unique(np.searchsorted(cumulative / cumulative[-1], (0.25, 0.5, 0.75)))]


def find_signatures_by_level(windows: Windows, seed: int) -> list[tuple[str, int, Signature]]:
    """Return (level name, crash count, signature) for each signature learnt from `windows`.

    Levels with fewer than `MIN_SIGNATURE_CRASHES` crashes are omitted. If that omits every level,
    all crashes are pooled into one.
    """
    if np.count_nonzero(windows.y) < MIN_SIGNATURE_CRASHES:
        return []
    level_size = np.bincount(windows.y, windows.graded)[windows.y] * windows.graded
    rows = np.flatnonzero((windows.y == 0) | (level_size >= MIN_SIGNATURE_CRASHES))
    y, names = windows.y[rows], get_level_names(4)
    if not y.any():
        rows, y, names = np.arange(len(windows)), windows.y.clip(max=1), get_level_names(1)
    return [
        (
            names[signature.level - 1],
            int((y == signature.level).sum()),
            replace(signature, row=int(rows[signature.row])),
        )
        for signature in find_signatures(windows.X[rows], y, windows.vehicle[rows], seed)
    ]

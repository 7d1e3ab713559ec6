"""Near-duplicate detection: windows of different logs that hold the same part of one recording.

Logs overlap when clips are cut around neighbouring events, or when a drive is exported twice. The
duplicates differ by each log's rounding, and by the offset and tilt that cleaning removed. Only the
road noise around the peak distinguishes a duplicate from a similar impact, so a window without
noise has no duplicates. A k-d tree proposes candidate pairs, and each pair is then verified.
"""

from collections.abc import Mapping

import numpy as np

from signals.trip import RATE_HZ, Trip
from signals.windows import CENTRE, LENGTH

MAX_DIFFERENCE_G = 0.008
"""The largest difference between duplicates. Readings rounded to 0.01 g are within it."""
MIN_NOISE_G = 0.002
MAX_DIFFERENCE_TO_NOISE = 0.35
"""Duplicates differ by less than this fraction of their noise, and other driving by all of it."""
MAX_ROTATION_DEG = 10
MIN_SHARED_SAMPLES = 15
ANCHOR_SEARCH_S = 2.5

_KEY_STEP_COUNT = 8
_NEIGHBOUR_COUNT = 8
_PAIR_BATCH_SIZE = 4096
_ANCHOR_TOLERANCE = 1e-3
_SAMPLE_INDICES = np.arange(LENGTH)


def cut_aligned_window(trip: Trip, time_s: float) -> np.ndarray | None:
    """Average a resampled trip's native samples into a window whose bins depend on its content.

    A trip's own 10 Hz bins start at its first row, so two overlapping logs have different samples.
    These bins start at the largest step between native samples, which offset, rotation and clock
    do not move.

    Args:
        trip: Any trip.
        time_s: The time of a peak, on the trip's clock.

    Returns:
        (51, 3) float32 in g, NaN outside the trip. None if the trip was not resampled.
    """
    if trip.native is None:
        return None
    time, accel = trip.native.time, trip.native.accel
    start, stop = time.searchsorted([time_s - ANCHOR_SEARCH_S, time_s + ANCHOR_SEARCH_S])
    steps = np.square(np.diff(accel[:, start:stop])).sum(axis=0)
    if not len(steps):
        return None
    anchor = start + 1 + np.argmax(steps >= (1 - _ANCHOR_TOLERANCE) * steps.max())
    # The offset keeps usual rates, such as 25 Hz, away from a rounding boundary.
    bin_length = max(int(trip.native_rate_hz / RATE_HZ + 0.3), 1)
    first = max(CENTRE - anchor // bin_length, 0)
    end = min(CENTRE + (len(time) - anchor) // bin_length, LENGTH)
    samples = accel[
        :, anchor + (first - CENTRE) * bin_length : anchor + (end - CENTRE) * bin_length
    ]
    window = np.full((LENGTH, 3), np.nan, np.float32)
    window[first:end] = (trip.native.rotation @ samples.reshape(3, -1, bin_length).mean(axis=2)).T
    return window


def label_duplicate_windows(
    X: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    log_ids: np.ndarray,
    query_count: int | None = None,
    aligned: Mapping[int, np.ndarray] | None = None,
) -> np.ndarray:
    """Return (n,) labels that are equal for duplicates and distinct otherwise.

    Args:
        X: (n, 51, 3) windows in g.
        first, last: (n,) the first and last sample of each window that are not padding.
        log_ids: (n,) each window's log. Two windows of one log are never duplicates.
        query_count: Find duplicates of only the first so many windows. By default, of all.
        aligned: `cut_aligned_window` of those rows that have one. By default, none.
    """
    from scipy.sparse import coo_array  # It is slow to import, and reading a log does not need it.
    from scipy.sparse.csgraph import connected_components

    query_count = len(X) if query_count is None else query_count
    pairs = _find_duplicate_pairs(X, first, last, log_ids, query_count)
    if aligned:
        rows = np.array(sorted(aligned))
        windows = np.stack([aligned[row] for row in rows.tolist()])
        is_recorded = np.isfinite(windows[..., 0])
        extent = is_recorded.argmax(axis=1), LENGTH - 1 - is_recorded[:, ::-1].argmax(axis=1)
        aligned_pairs = _find_duplicate_pairs(
            np.nan_to_num(windows), *extent, log_ids[rows], rows.searchsorted(query_count)
        )
        pairs = np.concatenate([pairs, rows[aligned_pairs]])
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(X), len(X)))
    return connected_components(graph, directed=False)[1]


def verify_duplicate_pairs(
    X: np.ndarray, first: np.ndarray, last: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """For each of (m, 2) pairs of rows, whether an offset and a small rotation make them equal."""
    # A log's outermost sample may be an incomplete bin. The peak is always compared.
    start = np.minimum(first + (first > 0), CENTRE)[pairs].max(axis=1, keepdims=True)
    end = np.maximum(last - (last < LENGTH - 1), CENTRE)[pairs].min(axis=1, keepdims=True)
    shared_mask = (start <= _SAMPLE_INDICES) & (end >= _SAMPLE_INDICES)
    a, b = (_subtract_mean(X[rows], shared_mask) for rows in pairs.T)

    # Orthogonal Procrustes. The ridge term keeps an axis that the logger lacks unrotated.
    left, _, right = np.linalg.svd(a.mT @ b + 1e-9 * np.eye(3))
    rotation = left @ right
    min_trace = 1 + 2 * np.cos(np.radians(MAX_ROTATION_DEG))
    difference = np.abs(a @ rotation - b).max(axis=(1, 2))
    noise = np.minimum(_estimate_noise(a, shared_mask), _estimate_noise(b, shared_mask))
    return (
        (np.trace(rotation, axis1=1, axis2=2) >= min_trace)
        & (shared_mask.sum(axis=1) >= MIN_SHARED_SAMPLES)
        & (noise >= MIN_NOISE_G)
        & (difference <= np.minimum(MAX_DIFFERENCE_G, MAX_DIFFERENCE_TO_NOISE * noise))
    )


def _find_duplicate_pairs(
    X: np.ndarray, first: np.ndarray, last: np.ndarray, log_ids: np.ndarray, query_count: int
) -> np.ndarray:
    pairs = _propose_pairs(X, first, last, query_count)
    pairs = pairs[log_ids[pairs[:, 0]] != log_ids[pairs[:, 1]]]
    batches = np.array_split(pairs, 1 + len(pairs) // _PAIR_BATCH_SIZE)
    return np.concatenate(
        [batch[verify_duplicate_pairs(X, first, last, batch)] for batch in batches]
    )


def _propose_pairs(
    X: np.ndarray, first: np.ndarray, last: np.ndarray, query_count: int
) -> np.ndarray:
    """Return (m, 2) rows whose step lengths are similar just before the peak, or just after it."""
    from scipy.spatial import KDTree

    pairs = [np.empty((0, 2), np.intp)]
    for start in CENTRE - _KEY_STEP_COUNT, CENTRE:
        keys = np.linalg.norm(np.diff(X[:, start : start + _KEY_STEP_COUNT + 1], axis=1), axis=2)
        is_recorded = (first <= start) & (last >= start + _KEY_STEP_COUNT)
        # Frozen windows all have the same key, which would degenerate the tree.
        rows = np.flatnonzero(is_recorded & (np.count_nonzero(keys, axis=1) > _KEY_STEP_COUNT // 2))
        query_rows = rows[rows < query_count]
        if len(query_rows):
            _, neighbours = KDTree(keys[rows], balanced_tree=False).query(
                keys[query_rows],
                1 + _NEIGHBOUR_COUNT,
                eps=1,
                distance_upper_bound=8 * MAX_DIFFERENCE_G,
            )
            row, rank = np.nonzero(neighbours < len(rows))
            pairs.append(np.column_stack([query_rows[row], rows[neighbours[row, rank]]]))
    return np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)


def _subtract_mean(X: np.ndarray, shared_mask: np.ndarray) -> np.ndarray:
    mask = shared_mask[..., None]
    return (X - X.mean(axis=1, dtype=float, keepdims=True, where=mask)) * mask


def _estimate_noise(X: np.ndarray, shared_mask: np.ndarray) -> np.ndarray:
    """Return the median second difference, which neither a pulse nor smooth driving affects."""
    mask = shared_mask[:, 2:] & shared_mask[:, :-2]
    second_differences = np.where(mask, np.linalg.norm(np.diff(X, 2, axis=1), axis=2), np.inf)
    return np.sort(second_differences)[np.arange(len(X)), mask.sum(axis=1) // 2]

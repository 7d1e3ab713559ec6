"""Shapley attribution of a score to the axes and time segments of a window."""

from collections.abc import Callable

import numpy as np

from signals.windows import LENGTH

SEGMENT_EDGES = np.array([0, 15, 23, 28, 36, LENGTH])
"""Sample indices that divide a window into segments. The middle segment contains the peak."""
SEGMENT_COUNT = len(SEGMENT_EDGES) - 1

_SEGMENT_OF_SAMPLE = np.repeat(np.arange(SEGMENT_COUNT), np.diff(SEGMENT_EDGES))


def compute_shapley_values(
    score: Callable[[np.ndarray], np.ndarray], X: np.ndarray, permutation_count: int = 6
) -> np.ndarray:
    """Estimate the Shapley value of each segment and axis by antithetic permutation sampling.

    An absent segment is zero. Context channels are never masked, so a row's values sum to its
    score minus the score of a zero window in the same context.

    Args:
        score: Maps an array of rows like those of X to one score per row.
        X: Windows of shape (n, 51, 3), or model inputs of shape (n, 51, channels).
        permutation_count: Number of permutations, half of them reversed. Default 6.

    Returns:
        Array of shape (n, SEGMENT_COUNT, 3).
    """
    feature_count = SEGMENT_COUNT * 3
    rng = np.random.default_rng(0)
    ranks = rng.permuted(np.tile(np.arange(feature_count), (permutation_count // 2, 1)), axis=1)
    ranks = np.concatenate([ranks, feature_count - 1 - ranks])
    coalitions = ranks[:, None] < np.arange(feature_count + 1)[:, None]
    masks = coalitions.reshape(-1, SEGMENT_COUNT, 3)[:, _SEGMENT_OF_SAMPLE]
    masks = np.pad(masks, ((0, 0), (0, 0), (0, X.shape[2] - 3)), constant_values=True)

    scores = score((X[:, None] * masks).reshape(-1, *X.shape[1:]))
    increments = np.diff(scores.reshape(len(X), len(ranks), feature_count + 1), axis=2)
    contributions = np.take_along_axis(increments, ranks[None], axis=2)
    return contributions.mean(axis=1).reshape(-1, SEGMENT_COUNT, 3)

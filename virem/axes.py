"""Balancing of missing axes between the classes."""

import numpy as np

from signals.context import CHANNEL_AXES


def balance_missing_axes(X: np.ndarray, crash: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Zero randomly chosen axes, so that each is missing equally often in both classes.

    Otherwise a model could learn the label from the type of logger.

    Args:
        X: Windows of shape (n, 51, 3), or model inputs.
        crash: Boolean labels of shape (n,).
        weight: Sample weights of shape (n,).
    """
    present = np.stack([X[:, :, axis].any(axis=1) for axis in range(3)], axis=1)
    normal_fraction, crash_fraction = (
        np.average(present, 0, weight * mask) for mask in (~crash, crash)
    )
    class_fraction = np.where(crash[:, None], crash_fraction, normal_fraction)
    draw = np.random.default_rng(0).random((len(X), 1))
    dropped = present & (draw * class_fraction > np.minimum(normal_fraction, crash_fraction))
    kept = np.column_stack([~dropped, np.ones(len(X), bool)])
    return X * kept[:, None, CHANNEL_AXES[: X.shape[2]]] if dropped.any() else X

import numpy as np
import pytest

from virem.axes import balance_missing_axes


def test_axes_are_missing_equally_often_in_both_classes():
    X, crash = np.ones((2000, 51, 3), np.float32), np.arange(2000) < 200
    X[:100, :, 2] = 0
    present = balance_missing_axes(X, crash, np.ones(2000)).any(axis=1)
    for rows in (crash, ~crash):
        assert present[rows].mean(axis=0) == pytest.approx([1, 1, 0.5], abs=0.05)

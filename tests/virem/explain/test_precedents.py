import numpy as np

from signals.simulator import Fleet, simulate_windows
from virem.explain.precedents import find_precedents


def test_mirrored_crash_matches_original_and_outlier_is_distant():
    X, y, _ = simulate_windows(Fleet(crashes=(15, 15, 15, 15), normal_windows=50), 0)
    crashes = np.flatnonzero(y)[:10]
    outlier = np.random.default_rng(0).normal(0, 20, (1, 51, 3))
    *mirrored, outlier_matches = find_precedents(
        X, y, np.vstack([X[crashes] * (1, -1, 1), outlier]), 3
    )
    assert [matches[0].row for matches in mirrored] == crashes.tolist()
    assert not any(matches[0].distant for matches in mirrored)
    assert [(y[match.row] > 0, match.distant) for match in outlier_matches] == [(True, True)] * 3

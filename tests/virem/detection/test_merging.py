import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from virem.detection.merging import MERGE_S, merge_peaks


def merge_peaks_slowly(times_s, priority_order):
    leaders = {}
    for leader in priority_order:
        if leader not in leaders:
            neighbours = np.flatnonzero(np.abs(times_s - times_s[leader]) <= MERGE_S)
            leaders = dict.fromkeys(neighbours, leader) | leaders
    return [leaders[index] for index in range(len(times_s))]


@given(st.integers(0, 1000))
def test_merging_matches_the_slow_version(seed):
    rng = np.random.default_rng(seed)
    times_s, priority_order = rng.exponential(7, 30).cumsum(), rng.permutation(30)
    assert merge_peaks(times_s, priority_order).tolist() == merge_peaks_slowly(
        times_s, priority_order
    )

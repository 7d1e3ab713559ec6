import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from signals.dataset.labels import UNMATCHED, find_touching_peaks, match_events

TIMES = np.array([10.0, 13.0, 16.0, 30.0])
VOLATILITY = np.array([1.0, 2.0, 9.0, 5.0])


def test_range_matches_its_highest_peak_within_one_second():
    peak_index = match_events(TIMES, VOLATILITY, [9, 9, 9, 17.1], [11.9, 14.9, 15, 28.9])
    assert peak_index.tolist() == [0, 1, 2, UNMATCHED]


def test_single_time_matches_within_two_and_a_half_seconds():
    times = [27.5, 27.4, 32.5, 32.6]
    assert match_events(TIMES, VOLATILITY, times, times).tolist() == [3, UNMATCHED, 3, UNMATCHED]


def test_window_overlapping_an_event_is_not_normal():
    assert find_touching_peaks(TIMES, [12.5], [13.4]).tolist() == [True, True, False, False]


@given(st.integers(0, 10**6), st.floats(0, 100), st.sampled_from([0, 0.1, 3, 20]))
def test_matched_peak_is_never_normal(seed, start, length):
    rng = np.random.default_rng(seed)
    times, volatility = np.sort(rng.uniform(0, 120, 30)), rng.random(30)
    (peak_index,) = match_events(times, volatility, [start], [start + length])
    assert (
        peak_index == UNMATCHED or find_touching_peaks(times, [start], [start + length])[peak_index]
    )

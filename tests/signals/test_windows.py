from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from signals.trip import Flag, Trip
from signals.windows import CENTRE, collect_window_flags, compute_volatility, cut, find_peaks


def trip_of(accel, starts=(0,), **more):
    accel = np.asarray(accel, np.float32)
    return Trip("t", np.arange(len(accel)) / 10, accel, np.array(starts), **more)


def slow_peaks(trip):
    peaks = []
    for start, stop in pairwise([*trip.run_starts, len(trip.accel)]):
        a = trip.accel[start:stop].astype(float)
        steps = [0, *(np.diff(a, axis=0) ** 2).sum(1), 0]
        if len(a) == 1:
            steps = [(a**2).sum()] * 2
        rank = [(steps[t] + steps[t + 1], (a[t] ** 2).sum(), -t) for t in range(len(a))]
        peaks += [
            start + t
            for t in range(len(a))
            if rank[t][0] > 0 and rank[t] == max(rank[max(t - 25, 0) : t + 26])
        ]
    return peaks


@given(st.integers(0, 10**6), st.integers(1, 400), st.integers(0, 5), st.floats(0, 1))
def test_peaks_match_the_definition_through_ties_and_gaps(seed, n, gaps, density):
    rng = np.random.default_rng(seed)
    accel = rng.integers(-2, 3, (n, 3)) * (rng.random((n, 1)) < density)
    trip = trip_of(accel, np.unique([0, *rng.integers(0, n, gaps)]))
    peaks, heights = find_peaks(trip)
    assert peaks.tolist() == slow_peaks(trip)
    assert np.array_equal(heights, compute_volatility(trip)[peaks])
    assert np.array_equal(cut(trip, peaks)[:, CENTRE], trip.accel[peaks])


def test_a_crash_in_the_last_sample_gets_a_padded_window():
    accel = np.zeros((200, 3))
    accel[-1, 0] = -18
    trip = trip_of(accel)
    peaks, _ = find_peaks(trip)
    assert peaks.tolist() == [199]
    assert cut(trip, peaks)[0, :, 0].tolist() == [0] * 25 + [-18] + [0] * 25
    assert collect_window_flags(trip, peaks).tolist() == [Flag.PADDED]


def test_a_step_across_a_gap_is_not_volatility():
    trip = trip_of(np.repeat([[0, 0, 0], [1, 0, 0]], 60, axis=0), starts=(0, 60))
    assert not len(find_peaks(trip)[0])


def test_padding_mirrors_the_run_and_never_reads_the_next():
    accel = np.random.default_rng(0).normal(size=(100, 3))
    trip = trip_of(accel, starts=(0, 40, 47))
    expected = np.pad(trip.accel[40:47], ((22, 22), (0, 0)), mode="reflect")
    assert np.array_equal(cut(trip, np.array([43]))[0], expected)


def test_a_window_carries_the_flags_of_its_samples():
    flags = np.zeros(300, np.uint8)
    flags[[100, 110]] = Flag.CLIPPED, Flag.SPIKE
    found = collect_window_flags(trip_of(np.zeros((300, 3)), flags=flags), np.array([80, 120, 200]))
    assert found.tolist() == [Flag.CLIPPED, Flag.CLIPPED | Flag.SPIKE, 0]

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from signals.overlap import cut_aligned_window, label_duplicate_windows, verify_duplicate_pairs
from signals.windows import CENTRE, LENGTH, cut
from tests.signals.logs.drives import AXES, CRASH_S, create_log, read_trip

seeds = st.integers(0, 10_000)


def create_impact(seed, g=3.0, noise=0.01):
    X = np.random.default_rng(seed).normal(0, noise, (LENGTH, 3))
    X[CENTRE : CENTRE + 3, 0] -= g * np.array([1, 0.3, -0.1])
    return X


def rotate(X, degrees, axis="y"):
    return Rotation.from_euler(axis, degrees, degrees=True).apply(X)


def are_duplicates(a, b, extent=(0, LENGTH - 1), logs=(0, 1)):
    """The second window was recorded only within `extent`, and is mirrored outside it."""
    first, last = extent
    b = np.pad(b[first : last + 1], ((first, LENGTH - 1 - last), (0, 0)), "reflect")
    extents = np.array([0, first]), np.array([LENGTH - 1, last])
    return len(set(label_duplicate_windows(np.float32([a, b]), *extents, np.array(logs)))) == 1


@given(
    seeds,
    st.integers(2, 5),
    st.floats(-5, 5),
    st.sampled_from([(0, 50), (0, 25), (24, 50), (15, 35)]),
)
def test_duplicate_is_found_despite_offset_rounding_tilt_and_padding(seed, decimals, tilt, extent):
    X = create_impact(seed)
    assert are_duplicates(X, rotate(X.round(decimals), tilt) + np.array([0.05, -0.02, 0.1]), extent)


def test_duplicate_is_found_without_a_vertical_axis_but_not_in_its_own_log():
    X = create_impact(0) * [1, 1, 0]
    assert are_duplicates(X, X.round(3))
    assert not are_duplicates(X, X, logs=(7, 7))


@given(seeds, st.sampled_from([0.0005, 0.002, 0.01, 0.1]))
def test_same_pulse_on_other_driving_is_not_a_duplicate(seed, noise):
    assert not are_duplicates(
        create_impact(seed, noise=noise), create_impact(seed + 1, noise=noise)
    )
    rough = create_impact(seed, noise=0.1)
    assert not are_duplicates(rough, rough + create_impact(seed + 1, 0, max(noise, 0.005)))


@given(seeds)
def test_another_impact_on_the_same_driving_is_not_a_duplicate(seed):
    X = create_impact(seed)
    others = create_impact(seed, 3.03), X.clip(-2, 2), X * [1, -1, 1], rotate(X, 20, "z"), -X
    assert not any(are_duplicates(X, other) for other in others)
    assert not are_duplicates(X, create_impact(seed, 3.03), (0, CENTRE))


@pytest.mark.parametrize("g", [0, 3])
def test_window_without_noise_has_no_duplicates(g):
    smooth = np.sin(np.arange(LENGTH) / 20)[:, None] * [0.3, 0.1, 0]
    for X in create_impact(0, g, noise=0), create_impact(0, g, noise=0) + smooth:
        assert not are_duplicates(X, X)


def create_windows(size, duplicate_count):
    """Equal pulses on different noise. The last `duplicate_count` repeat the first ones."""
    rng = np.random.default_rng(0)
    X = (rng.normal(0, 0.01, (size, LENGTH, 3)) + create_impact(0, noise=0)).astype(np.float32)
    X[size - duplicate_count :] = X[:duplicate_count].round(3) + 0.03
    return X, np.zeros(size, int), np.full(size, LENGTH - 1), np.arange(size)


def test_tree_search_equals_exhaustive_search():
    X, first, last, log = create_windows(150, 30)
    pairs = np.array(list(combinations(range(150), 2)))
    labels = label_duplicate_windows(X, first, last, log)
    expected = verify_duplicate_pairs(X, first, last, pairs)
    assert expected.sum() == 30
    np.testing.assert_array_equal(labels[pairs[:, 0]] == labels[pairs[:, 1]], expected)
    assert len(set(label_duplicate_windows(X, first, last, log, query_count=10))) == 140
    assert not len(label_duplicate_windows(X[:0], first[:0], last[:0], log[:0]))


def test_many_duplicates_share_one_label_among_frozen_windows():
    X, first, last, log = create_windows(3000, 200)
    X[1000:1040], X[1500:2500] = X[1000], 0
    assert len(set(label_duplicate_windows(X, first, last, log))) == 3000 - 200 - 39


@pytest.mark.parametrize("rate_hz", [25, 100, 200])
def test_overlapping_fast_logs_are_duplicates_whatever_their_phase_and_clock(tmp_path, rate_hz):
    def add_noise(seed):
        noise = np.random.default_rng(seed).normal(0, 0.03, (3, 120 * rate_hz))
        return create_log(rate_hz).with_columns(
            (pl.col(axis) + values).round(3) for axis, values in zip(AXES, noise, strict=True)
        )

    log, crash_row = add_noise(0), int(CRASH_S * rate_hz)
    clips = [log, log[51 * rate_hz + 1 :], log[crash_row - rate_hz - 2 :], add_noise(1)]
    windows, aligned = [], {}
    for index, clip in enumerate(clips):
        clip.with_columns(pl.col("time") - clip["time"][0]).write_csv(tmp_path / "clip.csv")
        trip = read_trip(tmp_path / "clip.csv")
        peak = np.linalg.norm(trip.accel, axis=1).argmax(keepdims=True)
        windows.append(cut(trip, peak)[0])
        aligned[index] = cut_aligned_window(trip, trip.time[peak[0]])
    arguments = np.array(windows), np.zeros(4, int), np.full(4, LENGTH - 1), np.arange(4)
    assert label_duplicate_windows(*arguments).tolist() == [0, 1, 2, 3]
    assert label_duplicate_windows(*arguments, aligned=aligned).tolist() == [0, 0, 0, 1]

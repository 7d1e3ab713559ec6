import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signals.context import Channel, pad_context
from signals.impact import (
    GRIP_G,
    MAX_DELTA_V_KMH,
    compute_bearing,
    compute_velocity_change,
    describe_side,
)

KMH = 9.80665 * 0.1 * 3.6


def build_window(x=(), y=(), start=25):
    X = np.zeros((1, 51, 3), np.float32)
    X[0, start : start + len(x), 0] = x
    X[0, start : start + len(y), 1] = y
    return X


def draw_windows(seed):
    rng = np.random.default_rng(seed)
    return (rng.standard_t(2, (40, 51, 3)) * rng.uniform(0.01, 1, (40, 1, 1))).astype(np.float32)


def compute_velocity_change_slowly(window):
    horizontal = window[:, :2].astype(float)
    sums = [horizontal[max(t - 1, 0) : t + 2].sum(axis=0) for t in range(51)]
    sizes = [np.hypot(*vector) for vector in sums]
    eligible = [t for t in range(51) if abs(t - 25) <= 1 or sizes[t] > 3 * GRIP_G]
    middle = max(eligible, key=sizes.__getitem__)
    along = horizontal @ sums[middle] / sizes[middle]
    first, last = max(middle - 1, 0), min(middle + 1, 50)
    while first > 0 and along[first - 1] > GRIP_G:
        first -= 1
    while last < 50 and along[last + 1] > GRIP_G:
        last += 1
    change = horizontal[first : last + 1].sum(axis=0) * KMH
    return change * min(1, MAX_DELTA_V_KMH / np.hypot(*change))


@given(st.integers(0, 1000))
def test_agrees_with_the_slow_version(seed):
    X = draw_windows(seed)
    expected = [compute_velocity_change_slowly(window) for window in X]
    np.testing.assert_allclose(compute_velocity_change(X), expected, atol=1e-3)


@pytest.mark.parametrize("pulse", [[-18.0], [-9, -9], [-2, -14, -2], [-2, -4, -6, -4, -2]])
@pytest.mark.parametrize("start", [5, 24, 44])
def test_a_collision_is_its_integral_wherever_it_lies(pulse, start):
    assert compute_velocity_change(build_window(pulse, start=start))[0] == pytest.approx(
        [-18 * KMH, 0]
    )


def test_seconds_of_hard_braking_are_not_an_impact():
    assert abs(compute_velocity_change(build_window([-0.9] * 40, start=5))[0, 0]) < 10


def test_a_reading_that_sticks_counts_once():
    assert compute_velocity_change(build_window([-8] * 26))[0, 0] == pytest.approx(-8 * KMH)


def test_mirrored_padding_does_not_count_twice():
    X = pad_context(build_window([-10, 0, -10]))
    X[:, 27:, Channel.PADDED] = 1
    assert compute_velocity_change(X)[0, 0] == pytest.approx(-10 * KMH)


@pytest.mark.parametrize(
    ("x", "y", "degrees", "words", "without_left"),
    [
        (-3, 0, 0, "front", "front"),
        (-3, 3, 45, "front right", "front"),
        (0, 3, 90, "right", "side"),
        (3, 0, 180, "rear", "rear"),
        (0, -3, 270, "left", "side"),
    ],
)
def test_the_force_comes_from_opposite_the_push(x, y, degrees, words, without_left):
    (actual,) = compute_bearing(compute_velocity_change(build_window([x], [y])))
    assert actual == pytest.approx(degrees)
    assert (describe_side(actual), describe_side(actual, left_known=False)) == (words, without_left)


@pytest.mark.parametrize(("channel", "kmh"), [("093", -64.1), ("094", -66.6), ("099", -66.5)])
def test_a_barrier_test(real_data, channel, kmh):
    (path,) = real_data("nhtsa-10146.zip").rglob(f"*.{channel}")
    g = np.loadtxt(path)[:, 1]
    for phase in range(0, 1000, 250):
        padded = np.zeros(51_000)
        padded[24_000 + phase :][: len(g)] = g
        change = compute_velocity_change(build_window(padded.reshape(51, -1).mean(axis=1), start=0))
        assert change[0, 0] == pytest.approx(kmh, rel=0.05)

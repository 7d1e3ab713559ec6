from dataclasses import replace

import numpy as np
import pytest

from signals.context import (
    INPUT_SHAPE,
    MEAN_CHANNELS,
    Attribute,
    Channel,
    cut_inputs,
    pad_context,
)
from signals.trip import Pose, Trip
from signals.windows import cut, find_peaks, rotate_heading


@pytest.fixture
def trip():
    rng = np.random.default_rng(0)
    accel = rng.normal(0, 0.1, (900, 3)).astype(np.float32)
    speed = rng.uniform(0, 30, 900).astype(np.float32)
    return Trip("trip", np.arange(900) / 10, accel, np.array([0, 400, 403]), speed=speed)


@pytest.mark.parametrize("heading_known", [True, False])
def test_first_channels_equal_the_window(trip, heading_known):
    trip = replace(trip, poses=(Pose(heading_known=heading_known),))
    peaks, _ = find_peaks(trip)
    inputs = cut_inputs(trip, peaks)
    assert inputs.shape == (len(peaks), *INPUT_SHAPE)
    np.testing.assert_allclose(inputs[..., :3], cut(trip, peaks), atol=1e-6)


def test_blocks_match_a_loop_over_samples(trip):
    peaks, _ = find_peaks(trip)
    for peak, model_input in zip(peaks, cut_inputs(trip, peaks), strict=True):
        run_index = trip.run_starts.searchsorted(peak, side="right")
        start, end = [*trip.run_starts, len(trip.time)][run_index - 1 : run_index + 1]
        for block_index, block in enumerate(model_input):
            first = peak - 127 + 5 * block_index
            if first < start or first + 5 > end:
                assert not block[Channel.MEAN_X : Channel.TILT + 1].any()
                continue
            samples = trip.accel[first : first + 5]
            np.testing.assert_allclose(block[MEAN_CHANNELS], samples.mean(axis=0), atol=1e-6)
            vertical_jerk = np.sqrt(np.mean(np.diff(samples[:, 2]) ** 2))
            assert block[Channel.VERTICAL_JERK] == pytest.approx(vertical_jerk, abs=1e-6)
            assert block[Channel.SPEED] == pytest.approx(3.6 * trip.speed[first + 2] + 1)


def test_inputs_are_invariant_to_an_unknown_heading(trip):
    trip = replace(trip, poses=(Pose(heading_known=False),))
    rotated = replace(trip, accel=rotate_heading(trip.accel[None], np.float32([1.1]))[0])
    peaks, _ = find_peaks(trip)
    np.testing.assert_allclose(cut_inputs(rotated, peaks), cut_inputs(trip, peaks), atol=1e-4)


def test_turns_give_tilt_nearby_and_a_count_further_away(trip):
    poses = Pose(), Pose(100, up=(0, 1, 0)), Pose(610, up=(0, 0, -1))
    (model_input,) = cut_inputs(replace(trip, poses=poses), np.array([600]))
    assert model_input[[0, -1], Channel.TILT] == pytest.approx([0, np.pi / 2])
    assert model_input[Attribute.TURN_COUNT, Channel.ATTRIBUTES] == 1


def test_no_peaks_give_an_empty_array(trip):
    assert cut_inputs(trip, np.zeros(0, np.intp)).shape == (0, *INPUT_SHAPE)


def test_bare_windows_get_a_missing_context():
    inputs = pad_context(np.ones((2, 51, 3), np.float32))
    assert inputs[..., :3].all()
    assert not inputs[..., 3:].any()

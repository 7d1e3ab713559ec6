import numpy as np
import pytest
import torch

from signals.context import Attribute, Channel, cut_inputs
from signals.context_features import (
    FEATURE_COUNT,
    GATE_FEATURE_COUNT,
    compute_gate_features,
    compute_shape_features,
    compute_size,
    pad_inputs,
    scale_inputs,
)
from signals.trip import Trip
from signals.windows import find_peaks, rotate_heading


def build_inputs(heading=0.0):
    rng = np.random.default_rng(0)
    accel = rng.standard_t(3, (1, 1500, 3)) * 0.1
    accel = rotate_heading(accel, np.array([heading]))[0].astype(np.float32)
    speed = np.repeat(rng.uniform(0, 30, 150), 10).astype(np.float32)
    trip = Trip("trip", np.arange(1500) / 10, accel, np.array([0, 700]), speed=speed)
    return torch.from_numpy(cut_inputs(trip, find_peaks(trip)[0]))


def compute_all_features(inputs):
    return compute_shape_features(inputs), compute_gate_features(inputs, compute_size(inputs))


@pytest.mark.parametrize("factor", [0.25, 8.0])
def test_scaling_changes_only_the_size(factor):
    inputs = build_inputs()
    scaled = scale_inputs(inputs, torch.full([len(inputs)], factor))
    torch.testing.assert_close(compute_size(scaled), factor * compute_size(inputs))
    torch.testing.assert_close(compute_all_features(scaled), compute_all_features(inputs))


def test_an_unknown_heading_changes_no_feature():
    inputs, rotated = build_inputs(), build_inputs(heading=2.0)
    for X in inputs, rotated:
        X[:, Attribute.HEADING_UNKNOWN, Channel.ATTRIBUTES] = 1
    expected = compute_all_features(inputs)
    torch.testing.assert_close(compute_all_features(rotated), expected, atol=5e-3, rtol=0)


@pytest.mark.parametrize("value", [0, 1, 800])
def test_features_of_a_constant_window_are_finite(value):
    shape, gate = compute_all_features(torch.full((2, 51, 3), float(value)))
    assert (shape.shape[1], gate.shape[1]) == (FEATURE_COUNT, GATE_FEATURE_COUNT)
    assert shape.isfinite().all()
    assert gate.isfinite().all()


def test_a_bare_window_equals_an_input_with_no_context():
    X = build_inputs()[..., :3]
    torch.testing.assert_close(compute_shape_features(X), compute_shape_features(pad_inputs(X)))

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter1d

from signals import faults
from signals.faults import FAULTS

every = pytest.mark.parametrize("name", FAULTS)


def rng(seed=0):
    return torch.Generator().manual_seed(seed)


@pytest.fixture
def X():
    return torch.randn(400, 51, 3, generator=rng(9), dtype=torch.float64)


@every
def test_a_fault_is_seeded_and_leaves_its_input_and_a_missing_axis_alone(name, X):
    X[..., 2] = 0
    fault, before = FAULTS[name], X.clone()
    damaged = fault.apply(X, fault.strengths[-1], rng())
    assert torch.equal(damaged, fault.apply(X, fault.strengths[-1], rng()))
    assert torch.equal(X, before)
    assert not damaged[..., 2].any()


@every
def test_the_default_strengths_do_ever_more_damage(name, X):
    X = 2 * X.cumsum(dim=1)
    damage = [(FAULTS[name].apply(X, s, rng()) - X).norm() for s in FAULTS[name].strengths]
    assert 0 < damage[0] < damage[2] < damage[4]


@pytest.mark.parametrize("name", sorted(set(FAULTS) - {"clipping"}))
def test_no_strength_is_no_fault(name, X):
    torch.testing.assert_close(FAULTS[name].apply(X, 0.0, rng()), X)


def test_strengths_mean_what_their_units_say(X):
    def change(name, strength):
        return FAULTS[name].apply(X, strength, rng()) - X

    assert change("noise", 0.05).std() == pytest.approx(0.05, rel=0.02)
    assert change("dropouts", 0.2)[:, 1:].any(dim=2).double().mean() == pytest.approx(0.2, abs=0.01)
    assert np.allclose(change("spikes", 2).norm(dim=2).sum(dim=1), 2)
    assert np.allclose(change("offset", 0.3).norm(dim=2), 0.3)
    assert np.allclose((change("gain", 0.2) / X).abs(), 0.2)
    assert (X + change("clipping", 0.5)).abs().max() == pytest.approx(0.5)
    assert ((X + change("lost_axis", 1)).any(dim=1).sum(dim=1) == 2).all()


def test_rotation_keeps_lengths_and_turns_a_flat_log_by_its_angle(X):
    torch.testing.assert_close(faults.rotate_mount(X, 40, rng()).norm(dim=2), X.norm(dim=2))
    X[..., 2] = 0
    assert np.allclose(torch.cosine_similarity(faults.rotate_mount(X, 60, rng()), X, dim=2), 0.5)


def test_smoothing_is_a_gaussian_filter(X):
    expected = gaussian_filter1d(X.numpy(), 1.5, axis=1, truncate=8)
    assert np.allclose(
        faults.apply_low_pass(X, 0.15, rng())[:, 12:-12], expected[:, 12:-12], atol=1e-5
    )


def test_mirroring_pads_as_the_cutter_does(X):
    actual = faults.pad_by_mirroring(X, torch.tensor(20), torch.tensor(28))
    expected = np.pad(X[:, 20:29], ((0, 0), (20, 22), (0, 0)), "reflect")
    np.testing.assert_array_equal(actual, expected)


def test_stretching_resamples_a_smooth_signal():
    t = torch.arange(51.0).view(1, 51, 1).expand(1, 51, 3) - 25
    stretched = faults.stretch_time(torch.sin(t / 4), torch.tensor(0.8), torch.tensor(0.3))
    torch.testing.assert_close(stretched, torch.sin((0.8 * t + 0.3) / 4), atol=1e-3, rtol=0)

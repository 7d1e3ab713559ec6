import numpy as np
import pytest
import torch

from virem.evaluation.metrics import GroundTruth, Scorer
from virem.evaluation.robustness import (
    FaultSweep,
    apply_fault,
    draw_importance_sample,
    find_breaking_point,
)


def test_the_sample_keeps_every_crash_and_estimates_any_total_without_bias():
    rng = np.random.default_rng(0)
    crash, p, weight = np.arange(5000) < 50, rng.beta(0.05, 3, 5000), rng.uniform(1, 20, 5000)
    subsets = np.array([~crash, ~crash & (p > 0.1), ~crash & (p < 1e-6)])
    totals, sizes = [], []
    for seed in range(200):
        rows, new_weight = draw_importance_sample(crash, p, weight, 800, seed)
        assert crash[rows].sum() == 50
        totals.append(subsets[:, rows] @ new_weight)
        sizes.append(len(rows) - 50)
    assert np.mean(totals, axis=0) == pytest.approx(subsets @ weight, rel=0.02)
    assert np.mean(sizes) == pytest.approx(800, rel=0.02)


@pytest.mark.parametrize(
    ("strengths", "scores", "expected"),
    [
        ([0, 1, 2, 4], [0.8, 0.8, 0.76, 0.6], 2.5),
        ([0, 1, 2, 4], [0.8, 0.64, 0.8, 0.1], 0.5),
        ([8, 4, 2, 1], [1.0, 1.0, 0.8, 0.1], 3),
        ([0, 1, 2, 4], [0.8, 0.9, 0.75, 0.73], None),
    ],
)
def test_the_breaking_point_is_where_a_tenth_is_first_lost(strengths, scores, expected):
    assert find_breaking_point(strengths, np.array(scores)[:, None])["value"] == pytest.approx(
        expected
    )


@pytest.fixture
def sweep():
    """Crashes reach 1 g and normal driving 0.5 g, and the model is their peak."""
    y = np.arange(300) < 30
    X = torch.zeros(300, 51, 3)
    X[:, 25, 0] = torch.tensor(np.where(y, 1.0, 0.5))

    def predict_peak(X):
        return X.abs().amax(dim=(1, 2))[:, None].numpy()

    return FaultSweep(
        predict_peak, X, Scorer(GroundTruth.from_labels(y, np.arange(300) % 10), 100), seed=0
    )


def test_clipping_lowers_pr_auc_once_both_classes_saturate(sweep):
    result = sweep.run("clipping", [0.5, 2, 0.75])
    (level,) = result["levels"]
    assert result["strengths"] == [2, 0.75, 0.5]
    assert [estimate["value"] for estimate in level["pr_auc"]] == pytest.approx([1, 1, 1, 0.1])
    assert 0.5 < level["tenth_lost_at"]["value"] < 0.75


def test_sweep_is_seeded_and_does_not_modify_its_inputs(sweep):
    before = sweep.inputs.clone()
    first = sweep.run("noise", [0.01, 1])
    point = first["levels"][0]["tenth_lost_at"]
    assert first == sweep.run("noise", [0.01, 1])
    assert 0.01 < point["earliest"] <= point["value"] <= point["latest"] < 1
    assert torch.equal(sweep.inputs, before)


def test_reference_draws_scale_the_whole_sweep(sweep):
    scaled = FaultSweep(sweep.predict, sweep.inputs, sweep.scorer, 0, sweep.clean_draws / 2)
    (level,) = scaled.run("clipping", [2, 0.5])["levels"]
    assert [estimate["value"] for estimate in level["pr_auc"]] == pytest.approx([0.5, 0.5, 0.05])


def test_a_fault_changes_the_window_channels_only():
    inputs = torch.rand(4, 51, 15, generator=torch.Generator().manual_seed(0))
    noisy = apply_fault(inputs, "noise", 0.1, seed=0)
    assert torch.equal(noisy[..., :3], apply_fault(inputs[..., :3], "noise", 0.1, seed=0))
    assert (noisy != inputs).flatten(0, 1).any(dim=0).tolist() == [True] * 3 + [False] * 12

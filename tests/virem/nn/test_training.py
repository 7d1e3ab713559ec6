from functools import partial

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from signals.faults import FAULTS
from virem.base import Examples
from virem.encoder.augmentation import augment
from virem.encoder.fine_tuning import compute_logits
from virem.encoder.kinematic import KinematicEncoder
from virem.encoder.latents import LatentScaler
from virem.nn.elbo import Objective, calibrate_head, compute_level_rates, maximize_elbo
from virem.nn.prior import ExtremePrior
from virem.nn.training import Sampler, TrainingSet, compute_weighted_quantile
from virem.nn.variational import Variational
from virem.presets import PRESETS


def test_a_batch_is_unbiased_whatever_the_chances():
    rng = torch.Generator().manual_seed(0)
    value, weight, chance = torch.rand(3, 200, generator=rng, dtype=torch.float64) + 0.1
    weight[:5] = chance[:5] = 0
    rows, correction = Sampler(weight, chance * value**2, rng).draw(200_000)
    assert np.isclose((value[rows] * correction).mean(), value @ weight / weight.sum(), rtol=1e-3)
    assert rows.min() == 5


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_weighted_quantiles_match_numpy(share):
    values, weight = torch.rand(2, 99, generator=torch.Generator().manual_seed(0))
    expected = np.quantile(values, share, weights=weight, method="inverted_cdf")
    assert compute_weighted_quantile(values, weight, share) == expected


def test_folds_keep_vehicles_whole_and_each_has_crashes():
    rng = np.random.default_rng(0)
    groups, y = rng.integers(30, size=2000), (rng.random(2000) < 0.005).astype(int)
    fold = Examples(y, y, groups, np.ones(2000), y >= 0, y < 0, y < 0).assign_folds(4, seed=0)
    assert all(len(set(fold[groups == group])) == 1 for group in range(30))
    assert set(fold[y > 0]) == {0, 1, 2, 3}


def test_ungraded_crashes_do_not_count_as_mild_ones():
    y, graded = torch.tensor([0] * 6 + [1, 1, 1, 2]), torch.tensor([1] * 6 + [0, 0, 1, 1]).bool()
    shares = compute_level_rates(
        TrainingSet(y, y, torch.ones(10).double(), graded, y < 0, y < 0, y), 2
    )
    assert shares.tolist() == pytest.approx([0.4, 0.2], abs=1e-3)


def test_views_faults_and_the_loss_stay_on_the_device_of_their_input():
    """A meta tensor refuses to mix with one that was made on the CPU by mistake."""
    X, rng = torch.zeros(8, 51, 3, device="meta"), torch.Generator()
    for fault in FAULTS.values():
        assert fault.apply(X, 0.1, rng).is_meta
    encoder, inputs = KinematicEncoder().to("meta"), augment(X, X[:, 0, 0] > 0, rng)
    assert compute_logits(encoder.ensemble, inputs).is_meta
    assert encoder.apply_gate(inputs).is_meta
    network = Variational(
        LatentScaler(), ExtremePrior(2), PRESETS["default"].build_head(2, 4), 2
    ).to("meta")
    y = torch.zeros(8, dtype=torch.long, device="meta")
    rows, weight = Sampler(y + 1, y + 1, rng).draw(8)
    logits = X[rows, :4, 0]
    (weight * network.compute_loss(logits, y, y > 0, 100, rng)).sum().backward()
    assert network(logits).is_meta


def test_no_training_step_reads_a_value_back():
    """A fake tensor has no values, so anything that would wait for a GPU raises."""
    with FakeTensorMode():
        y, rng = torch.zeros(8, dtype=torch.long), torch.Generator()
        network = Variational(
            LatentScaler(), ExtremePrior(2), PRESETS["default"].build_head(2, 4), 2
        )
        logits = TrainingSet(torch.zeros(8, 4), y, y.double(), y > 0, y > 0, y > 0, y)
        scaler = network.inference
        objective = Objective(
            logits, scaler.compute_draw_weights, 2, 0.1, partial(scaler.compute_penalty, network)
        )
        maximize_elbo(network, objective, 100, rng)
        calibrate_head(network, objective, rng)
        with pytest.raises(Exception, match=r"local_scalar_dense|data-dependent"):
            bool(y.sum())

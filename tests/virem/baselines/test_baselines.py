from typing import ClassVar

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score, roc_auc_score
from torch.nn.functional import binary_cross_entropy

from signals.context import Channel, pad_context
from signals.errors import InputError
from virem.baselines import (
    GBDT,
    MAML,
    DeepSVDD,
    FeatureTrees,
    GridSearchClassifier,
    OversampledMLP,
    PeakRule,
    SHRP2Triggers,
)
from virem.baselines.mlps import compute_focal_loss


def make_window(axis, *values):
    X = np.zeros((1, 51, 3), np.float32)
    X[0, 25 : 25 + len(values), axis] = values
    return X


def make_spikes(heights, axis=0):
    return np.concatenate([make_window(axis, height) for height in heights])


@pytest.mark.parametrize(
    ("axis", "values", "fires"),
    [
        (0, [-0.66], True),
        (0, [-0.64], False),
        (0, [0.51], True),
        (0, [0.49], False),
        (1, [0.76, 0.8], True),
        (1, [-0.76, -0.8], True),
        (1, [3], False),
        (1, [0.8, -0.8], False),
        (2, [5, 5], False),
    ],
)
def test_triggers_fire_at_published_thresholds(axis, values, fires):
    model = SHRP2Triggers().fit(make_spikes([0, 1]), [0, 4])
    assert model.predict(make_window(axis, *values)).tolist() == [fires]


def test_peak_rule_maximises_f1():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 200, p=[0.7, 0.2, 0.1])
    peak, weight = rng.lognormal(y, 0.6).astype(np.float32), np.where(y > 0, 1, 3)
    predicted = (
        PeakRule().fit(make_spikes(peak), y, sample_weight=weight).predict(make_spikes(peak))
    )
    for level in 1, 2:
        scores = [
            f1_score(y >= level, peak >= threshold, sample_weight=weight)
            for threshold in peak[y > 0]
        ]
        assert f1_score(y >= level, predicted >= level, sample_weight=weight) == max(scores)


def test_grid_search_selects_informative_axis():
    y = np.arange(60) % 4 == 0
    assert PeakRule().fit(make_spikes(y + 0.1, axis=2), y).get_tuned_params() == {"axes": 3}


def test_grid_search_validates_on_held_out_groups():
    class RecordingClassifier(GridSearchClassifier):
        GRID: ClassVar = {"sign": (-1, 1)}
        calls: ClassVar = []

        def _train(self, examples, seed, sign):
            def predict(X):
                self.calls.append((set(examples.X[:, 1]), set(X[:, 1])))
                return 0.5 + sign * (X[:, :1] - 0.5) / 2

            self.last_examples = examples
            return predict

    groups, y = np.arange(90) // 10, np.arange(90) % 5 == 0
    model = RecordingClassifier(random_state=0).fit(np.column_stack([y, groups]), y, groups)
    assert model.best_params_ == {"sign": 1}
    assert [(len(trained), len(scored), trained & scored) for trained, scored in model.calls] == [
        (6, 3, set())
    ] * 2
    assert len(model.last_examples) == 90


def test_single_crash_skips_grid_search():
    assert PeakRule().fit(make_spikes([0.1, 0.2, 0.3, 2]), [0, 0, 0, 1]).best_params_ == {"axes": 2}


def test_focal_loss_matches_weighted_cross_entropy():
    p, crash = torch.tensor([0.1, 0.6, 0.99]), torch.tensor([True, False, True])
    cross_entropy = binary_cross_entropy(p, torch.ones(3), reduction="none")
    assert torch.allclose(compute_focal_loss(p.log(), crash, 0.5, 0), cross_entropy / 2)
    expected = torch.tensor([0.25, 0.75, 0.25]) * (1 - p) ** 2 * cross_entropy
    assert torch.allclose(compute_focal_loss(p.log(), crash, 0.25, 2), expected)


@pytest.mark.parametrize(
    ("model", "rate"),
    [
        (OversampledMLP({"ratio": [0.2]}, steps=40), 0.2 / 1.2),
        (OversampledMLP({"ratio": [0.01]}, steps=40), 0.05),
        (MAML({"inner_rate": [0.001]}, steps=40), 0.05),
    ],
)
def test_network_predicts_training_rate_for_constant_input(model, rate):
    y = np.arange(200) % 2
    model.set_params(random_state=0).fit(np.zeros((200, 2)), y, sample_weight=np.where(y, 1, 19))
    assert model.predict_at_least(np.zeros((1, 2))).item() == pytest.approx(rate, rel=0.15)


def test_deep_svdd_detects_unseen_outlier_type():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 20 == 0
    X, unseen = rng.normal(size=(2, 400, 6))
    X[y, :3] += 8
    unseen[y, 3:] -= 8
    model = DeepSVDD({"rate": [1e-4]}, levels=2, steps=10, random_state=0).fit(X, y)
    at_least = model.predict_at_least(unseen)
    assert roc_auc_score(y, at_least[:, 0]) > 0.95
    assert not at_least[:, 1].any()


def test_gbdt_recovers_probabilities_with_ungraded_crashes():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=8000)
    y = np.where(rng.random(8000) < 0.1 + 0.5 * x, 1 + (rng.random(8000) < 0.75), 0)
    model = GBDT({"learning_rate": [0.2], "l2_regularization": [1]})
    model.fit(x[:, None], y, graded=rng.random(8000) < 0.5)
    expected = np.array([[0.1, 0.075], [0.6, 0.45]])
    assert model.predict_at_least([[0], [1]]) == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize("model", [SHRP2Triggers(), PeakRule(), FeatureTrees()])
def test_window_methods_reject_tables(model):
    with pytest.raises(InputError, match="windows of shape"):
        model.fit(np.zeros((4, 153)), [0, 0, 1, 1])


def test_feature_trees_use_context_and_accept_bare_windows():
    y = np.arange(100) % 2
    inputs = pad_context(make_spikes(np.ones(100)))
    inputs[:, :, Channel.SPEED] = 50
    inputs[y == 1, 26:, Channel.SPEED] = 1
    model = FeatureTrees({"max_iter": [5], "max_leaf_nodes": [2]}, random_state=0).fit(inputs, y)
    assert model.score(inputs, y) == 1
    assert model.predict(inputs[..., :3]).shape == (100,)

import numpy as np
import pytest
import torch

from signals.context import pad_context
from signals.simulator import Fleet, simulate_windows
from virem import VIREM
from virem.card import ModelCard
from virem.encoder.pretraining import load_replay
from virem.starter.feedback import learn_from_verdicts

STARTER = VIREM.load("starter")


def build_clanks(count, seed):
    """A trailer's hitch: a longitudinal double knock, which the starter takes for a crash."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0, 0.02, (count, 51, 3))
    X[:, 25:30, 0] += np.outer(rng.uniform(0.7, 1, count), [1, 0.2, 0, -0.7, -0.2])
    return pad_context(X.astype(np.float32))


def learn(inputs, level):
    y = np.full(len(inputs), level)
    return learn_from_verdicts(inputs, y, y >= 0, y < 0, y < 0)


def compute_listed_share(model, inputs):
    return np.mean(model.predict_at_least(inputs)[:, 0] >= ModelCard.from_model(model).threshold)


def test_dismissals_remove_their_kind_and_keep_the_crashes():
    model, unseen = learn(build_clanks(15, seed=0), 0), build_clanks(100, seed=1)
    assert compute_listed_share(STARTER, unseen) > 0.8
    assert compute_listed_share(model, unseen) < 0.1
    replay = load_replay(torch.device("cpu"))
    X, y, _ = simulate_windows(Fleet(crashes=(10, 10, 40, 40), normal_windows=10))
    for crashes in replay.x[replay.y >= 3].numpy(), X[y >= 3]:
        assert compute_listed_share(model, crashes) >= compute_listed_share(STARTER, crashes) - 0.05
    assert ModelCard.from_model(model).adaptation == {"verdicts": 15}


@pytest.mark.parametrize("count", [1, 10])
def test_a_graded_verdict_raises_the_grade_of_its_kind(count):
    model, unseen = learn(build_clanks(count, seed=0), 3), build_clanks(20, seed=1)
    assert (model.predict_at_least(unseen)[:, 2] > STARTER.predict_at_least(unseen)[:, 2]).all()

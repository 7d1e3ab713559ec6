import numpy as np
import pytest
import torch

from signals.context_features import scale_inputs
from signals.simulator import Fleet, simulate_windows
from virem import VIREM
from virem.encoder.pretraining import load_replay


@pytest.fixture(scope="module", params=["starter", "trained"])
def model(request):
    if request.param == "starter":
        return VIREM.load("starter")
    fleet = Fleet(crashes=(20, 20, 10, 10), normal_windows=600)
    return VIREM(steps=30, random_state=0).fit(*simulate_windows(fleet))


@pytest.mark.parametrize("has_context", [False, True])
def test_scaling_an_input_up_lowers_no_probability(model, has_context):
    inputs = load_replay(torch.device("cpu")).x[::15]
    scaled = [scale_inputs(inputs, torch.full([len(inputs)], k)) for k in np.geomspace(0.1, 20, 12)]
    channel_count = 15 if has_context else 3
    at_least = np.array([model.predict_outcomes(X[..., :channel_count])[:, :-2] for X in scaled])
    assert np.diff(at_least, axis=0).min() > -1e-3
    above_floor = at_least[:-1, :, 0] > 0.01
    assert np.diff(at_least / at_least[..., :1], axis=0)[above_floor].min() > -1e-3


def test_outcomes_are_probabilities_of_exclusive_classes(model):
    outcomes = model.predict_outcomes(load_replay(torch.device("cpu")).x[::5])
    assert outcomes.min() >= 0
    assert outcomes[:, [0, -2, -1]].sum(axis=1).max() <= 1 + 1e-6


def test_training_on_clean_windows_forgets_neither_artefacts_nor_severe_crashes(model):
    replay = load_replay(torch.device("cpu"))
    outcomes = model.predict_outcomes(replay.x)
    assert np.median(outcomes[replay.artefact, -1]) > 0.5
    assert np.median(outcomes[replay.y == 4, 3]) > 0.5

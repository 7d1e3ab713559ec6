import numpy as np
import pytest

from flows.study.public_data import load_sources
from signals.simulator import Fleet, simulate_windows
from signals.trip import Trip
from signals.windows import cut, find_peaks, rotate_heading
from virem import VIREM
from virem.card import ModelCard
from virem.encoder.pretraining import compute_signatures, match_signatures


def test_a_signature_survives_rounding_and_a_turn_but_matches_no_other_window():
    X, _, _ = simulate_windows(Fleet(crashes=(50, 50, 10, 10), normal_windows=300, hard_share=1))
    signatures = compute_signatures(X[:200]).tolist()
    rewritten = rotate_heading(X, np.full(len(X), 2.0)).round(4)
    assert match_signatures(rewritten, signatures).tolist() == [True] * 200 + [False] * (
        len(X) - 200
    )


def test_new_events_are_fine_tuned_from_the_starter_and_inherit_its_signatures():
    X, y, groups = simulate_windows(Fleet(crashes=(5, 5, 5, 5), normal_windows=100))
    model = VIREM(steps=2).fit(X, y, groups)
    assert model.pretraining_ == "real"
    assert (
        ModelCard.from_model(model).crashes_seen
        == ModelCard.from_model(VIREM.load("starter")).crashes_seen
    )


@pytest.mark.parametrize("noise_g", [0, 1e-4])
def test_events_that_the_starter_saw_get_simulated_weights(real_data, noise_g):
    windows, y = [], []
    for clip in load_sources(real_data("synshrp2.zip"), None, None).clips[:60]:
        trip = Trip("clip", np.arange(len(clip.accel)) / 10, clip.accel)
        peaks, volatility = find_peaks(trip)
        windows.append(cut(trip, peaks)[volatility.argmax()])
        y.append(clip.label < 5)
    X = np.random.default_rng(0).normal(windows, noise_g)
    model = VIREM(steps=2).fit(X, y)
    assert model.pretraining_ == "simulated"
    assert not ModelCard.from_model(model).crashes_seen

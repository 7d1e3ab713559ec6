import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from signals.errors import InputError
from signals.simulator import PAPER, simulate_windows
from virem import VIREM

FLEET = replace(PAPER, vehicles=40, crashes=(40, 40, 20, 20), normal_windows=5_000)


@pytest.fixture(scope="module")
def model():
    return VIREM(steps=100, random_state=0).fit(*simulate_windows(FLEET, seed=0))


@pytest.fixture(scope="module")
def unseen():
    return simulate_windows(FLEET, seed=1)[:2]


def draw_ordinal_table(n, seed):
    """logit P(y ≥ m) = α_m + a nonlinear score, and those probabilities."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    at_least = expit((1.5 * X[:, :1] + np.tanh(2 * X[:, 1:2])) + [-3, -4, -5.5])
    return X, (rng.random((n, 1)) < at_least).sum(axis=1), at_least


def test_known_probabilities_are_recovered_through_weights_and_ungraded_crashes():
    X, y, _ = draw_ordinal_table(40_000, seed=0)
    rows = np.arange(len(y))
    kept = (y > 0) | (rows % 4 == 0)
    model = VIREM(encoder="mlp", steps=150, random_state=0)
    model.fit(X[kept], y[kept], None, np.where(y > 0, 1, 4)[kept], (rows % 3 > 0)[kept])
    X, _, truth = draw_ordinal_table(2_000, seed=1)
    predicted = model.predict_at_least(X)
    assert np.abs(predicted - truth).mean() < 0.01
    assert predicted.mean(axis=0) == pytest.approx(truth.mean(axis=0), rel=0.15)


def test_the_default_beats_peak_g_and_is_calibrated_on_other_vehicles(model, unseen):
    X, y = unseen
    at_least, peak = model.predict_at_least(X), np.linalg.norm(X, axis=2).max(axis=1)
    error = [1 - average_precision_score(y > 0, score) for score in (at_least[:, 0], peak)]
    assert error[0] < error[1] / 2
    assert at_least.sum(axis=0) == pytest.approx([120, 80, 40, 20], rel=0.3)


def test_the_latents_are_evidence_and_severity(model, unseen):
    X, y = unseen
    evidence, severity = model.transform(X).T
    assert roc_auc_score(y > 0, evidence) > 0.98
    assert roc_auc_score(y[y > 0] > 2, severity[y > 0]) > 0.85
    z = np.linspace(-8, 8, 801)[:, None].repeat(2, axis=1)
    for latent, score in enumerate(model.scores_):
        assert (np.diff(model.latent_effects(z, score)[:, latent]) > 0).all()
    assert model.prior_density(z).sum(axis=0) * 0.02 == pytest.approx([1, 1], abs=0.02)


def test_the_gate_passes_few_normal_windows_and_what_it_drops_ranks_last(model, unseen):
    X, y = unseen
    passed, p_crash = model.screen(X), model.predict_at_least(X)[:, 0]
    assert 0.01 < passed[y == 0].mean() < 0.3
    assert passed[y > 0].mean() > 0.93
    assert set(p_crash[~passed]) == {p_crash.min()}


def test_the_vertical_axis_counts_if_it_was_trained_on_and_not_otherwise(unseen):
    X, y = unseen[0][:1500].copy(), np.arange(1500) % 30 == 0
    X[y, 25, 2] += 3
    alarmed = VIREM(steps=60, random_state=0).fit(X[:900], y[:900]).predict(X[900:])
    assert (alarmed == y[900:]).mean() > 0.99
    flat = VIREM(steps=10, random_state=0).fit(X * [1, 1, 0], y)
    assert flat.axes_ == (True, True, False)
    np.testing.assert_allclose(flat.predict_proba(X), flat.predict_proba(X * [1, 1, 0]))


def test_a_wrong_unit_or_leftover_gravity_is_unfamiliar(model, unseen):
    X = unseen[0][:1000]
    assert model.is_unfamiliar(X).mean() < 0.05
    assert model.is_unfamiliar(X * [1, 1, 0]).mean() < 0.05
    assert model.is_unfamiliar(9.81 * X).mean() > 0.5
    assert model.is_unfamiliar(X + np.array([0, 0, 1])).all()


def test_windows_that_hold_gravity_are_refused(model, unseen):
    X, y = unseen[0][:300] + np.array([0, 0, 1]), np.arange(300) % 10 == 0
    for use in VIREM().fit, lambda X, y: model.predict_proba(X):
        with pytest.raises(InputError, match=r"rest at 1\.0\d, so they still hold gravity"):
            use(X, y)


def test_near_crash_labels_are_learnt_and_calibrated(unseen):
    X, y = unseen[0][:3000], unseen[1][:3000]
    near_crash = (np.abs(X[..., 1]).max(axis=1) > 0.3) & (y == 0)
    model = VIREM(steps=60, random_state=0).fit(X, y, near_crash=near_crash)
    passed = model.screen(X)
    assert passed[near_crash].mean() > 0.7
    before, after = (
        roc_auc_score(near_crash[passed], scores[passed])
        for scores in (VIREM.load("starter").predict_near_crash(X), model.held_out_near_crash_)
    )
    assert after > before + 0.05
    assert model.predict_near_crash(X).sum() == pytest.approx(near_crash.sum(), rel=0.25)


def test_a_saved_model_predicts_the_same_and_keeps_its_card(model, unseen, tmp_path):
    X = unseen[0][:500]
    paper = VIREM(preset="paper", latents=3, steps=2, random_state=0).fit(X, unseen[1][:500])
    for fitted in model, paper:
        fitted.card_ = {"notes": ["kept"]}
        fitted.save(tmp_path)
        loaded = VIREM.load(tmp_path)
        np.testing.assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
        np.testing.assert_array_equal(loaded.is_unfamiliar(X), fitted.is_unfamiliar(X))
        assert (loaded.get_params(), loaded.card_) == (fitted.get_params(), fitted.card_)


def test_a_missing_damaged_or_newer_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a model's folder"):
        VIREM.load(tmp_path)
    (tmp_path / "model.safetensors").write_text("something else")
    with pytest.raises(InputError, match="damaged"):
        VIREM.load(tmp_path)
    save_file({}, tmp_path / "model.safetensors", {"virem": json.dumps({"version": 99})})
    with pytest.raises(InputError, match="newer virem"):
        VIREM.load(tmp_path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, 'encoder="mlp"'),
        ({"preset": "best"}, "Unknown preset"),
        ({"latents": 3}, "2 latents"),
        ({"encoder": "mlp", "steps": 0}, "steps"),
        ({"encoder": "mlp", "device": "tpu"}, "Unknown device"),
        ({"encoder": "mlp", "device": "cuda:99"}, "no such GPU"),
    ],
)
def test_settings_that_cannot_work_say_why(settings, message):
    with pytest.raises(InputError, match=message):
        VIREM(**settings).fit(*draw_ordinal_table(200, seed=0)[:2])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_from_the_gpu_predicts_the_same_on_the_cpu(unseen, tmp_path):
    model = VIREM(device="cuda", random_state=0).fit(*simulate_windows(FLEET, seed=0))
    model.save(tmp_path)
    on_cpu = VIREM.load(tmp_path, device="cpu").predict_proba(unseen[0])
    np.testing.assert_allclose(model.predict_proba(unseen[0]), on_cpu, atol=0.02)

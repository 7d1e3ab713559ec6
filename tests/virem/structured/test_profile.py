import json

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from signals.errors import InputError
from signals.windows import CENTRE
from virem.structured.profile import (
    APPROACH_COLUMNS,
    PROFILE_FILE,
    Profiler,
    compute_profile_features,
    find_majority_profile,
)


def make_events(seed, n=90):
    """Return windows and profiles in which only striking events have prior braking."""
    rng = np.random.default_rng(seed)
    striking, crash = rng.random((2, n)) < 0.5
    X = rng.normal(0, 0.02, (n, 51, 3)).astype(np.float32)
    X[:, 10:CENTRE, 0] -= 0.5 * striking[:, None]
    X[:, CENTRE, 0] += np.where(striking, -1, 1) * np.where(crash, 3, 0.4)
    labels = ("crash", "near-crash"), ("striking", "struck"), ("braked", "none")
    columns = zip((crash, striking, striking), labels, strict=True)
    return X, np.column_stack([np.where(mask, *pair) for mask, pair in columns])


@pytest.fixture(scope="module")
def profiler():
    return Profiler.fit(*make_events(0), groups=np.arange(90) % 9)


def test_profiler_learns_and_round_trips(profiler, tmp_path):
    X, truth = make_events(1)
    assert (profiler.predict(X) == truth).all(axis=1).mean() > 0.95
    assert Profiler.load(tmp_path) is None
    profiler.save(tmp_path)
    np.testing.assert_array_equal(Profiler.load(tmp_path).predict(X), profiler.predict(X))
    assert profiler.predict(X[:0]).shape == (0, 3)


def test_approach_features_use_only_samples_before_peak():
    X, _ = make_events(0)
    changed = X.copy()
    changed[:, CENTRE:] = 1
    differs = (compute_profile_features(X) != compute_profile_features(changed)).any(axis=0)
    assert not differs[APPROACH_COLUMNS].any()
    assert differs[len(APPROACH_COLUMNS) :].any()


def test_unlabelled_output_is_predicted_empty():
    X, truth = make_events(0, 40)
    truth[:, 2] = ""
    np.testing.assert_array_equal(Profiler.fit(X, truth, np.zeros(40)).predict(X), truth)


def test_corrupt_or_newer_file_is_rejected(profiler, tmp_path):
    profiler.save(tmp_path)
    path = tmp_path / PROFILE_FILE
    save_file(load_file(path), path, {"virem": json.dumps({"version": 99})})
    with pytest.raises(InputError, match="newer"):
        Profiler.load(tmp_path)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(InputError, match="damaged"):
        Profiler.load(tmp_path)


def test_majority_profile_is_complete_and_counts_partial_matches():
    rows = [["a", "x", "p"]] * 2 + [["b", "y", "q"]] + [["b", "", ""]] * 3
    assert find_majority_profile(np.array(rows)).tolist() == ["b", "y", "q"]

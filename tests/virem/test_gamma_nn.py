import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

from signals.errors import InputError
from virem import gamma_nn
from virem.gamma_nn import GammaNN


def make_gaussian_classes(seed, row_count=600, rates=(0.9, 0.1)):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(rates), row_count, p=rates)
    return (rng.normal(size=(row_count, 4)) + 0.8 * y[:, None]).astype(np.float32), y


def vote_by_brute_force(X, positive, queries, k, gamma):
    distances = cdist(queries, X) * np.where(positive, gamma, 1)
    return positive[distances.argsort(axis=1)[:, :k]].mean(axis=1) > 0.5


@pytest.mark.parametrize("k", [1, 3, 7])
def test_gamma_one_equals_knn(k):
    (X, y), (queries, _) = make_gaussian_classes(0), make_gaussian_classes(1)
    expected = KNeighborsClassifier(k).fit(X, y).predict(queries)
    assert expected.any()
    np.testing.assert_array_equal(GammaNN(k, gamma=1).fit(X, y).predict(queries), expected)


@pytest.mark.parametrize("gamma", [0.3, 0.7, 1])
def test_predictions_match_vote_on_scaled_distances(gamma):
    (X, y), (queries, _) = make_gaussian_classes(0, rates=(0.7, 0.2, 0.1)), make_gaussian_classes(1)
    graded = np.arange(len(y)) % 4 > 0
    votes = GammaNN(5, gamma).fit(X, y, graded=graded).predict_at_least(queries) > 0.5
    known = graded | (y == 0)
    np.testing.assert_array_equal(votes[:, 0], vote_by_brute_force(X, y > 0, queries, 5, gamma))
    severe = vote_by_brute_force(X[known], y[known] > 1, queries, 5, gamma)
    np.testing.assert_array_equal(votes[:, 1], severe & votes[:, 0])


@pytest.mark.parametrize("normal_count", [8000, 500])
def test_tuning_reduces_gamma_and_increases_f1_for_rare_crashes(normal_count, monkeypatch):
    monkeypatch.setattr(gamma_nn, "MAX_TUNING_NORMALS", normal_count)
    train, (X, y) = (
        make_gaussian_classes(0, 2000, (0.97, 0.03)),
        make_gaussian_classes(1, 8000, (0.97, 0.03)),
    )
    tuned, plain = GammaNN(random_state=0).fit(*train), GammaNN(gamma=1).fit(*train)
    assert tuned.gamma_[0] < 1
    assert f1_score(y, tuned.predict(X)) > f1_score(y, plain.predict(X))


def test_nearest_crashes_are_sorted_by_distance():
    (X, y), (queries, _) = make_gaussian_classes(0), make_gaussian_classes(1, 5)
    weight = np.arange(len(y)) % 3
    distances, rows = GammaNN(gamma=1).fit(X, y, None, weight).nearest_crashes(queries, 3)
    expected = np.where((y > 0) & (weight > 0), cdist(queries, X), np.inf)
    np.testing.assert_array_equal(rows, expected.argsort(axis=1)[:, :3])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :3], rtol=1e-5)


@pytest.mark.parametrize("settings", [{"k": 2}, {"gamma": 0}, {"gamma": [0.5, 2]}])
def test_invalid_parameters_are_rejected(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} must be .* got"):
        GammaNN(**settings).fit(*make_gaussian_classes(0))

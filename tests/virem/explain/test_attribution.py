import numpy as np

from virem.explain.attribution import SEGMENT_EDGES, compute_shapley_values

X = np.random.default_rng(0).normal(size=(4, 51, 3))


def test_additive_score_is_attributed_exactly():
    expected = np.add.reduceat(X**2, SEGMENT_EDGES[:-1], axis=1)
    np.testing.assert_allclose(
        compute_shapley_values(lambda rows: (rows**2).sum(axis=(1, 2)), X), expected
    )


def test_values_sum_to_difference_from_zero_window():
    def compute_score(rows):
        return np.tanh(np.abs(rows).max(axis=(1, 2))) + 1

    np.testing.assert_allclose(
        compute_shapley_values(compute_score, X).sum(axis=(1, 2)), compute_score(X) - 1
    )


def test_interaction_is_split_equally():
    values = compute_shapley_values(lambda rows: rows[:, 25, 0] * rows[:, 3, 1], X)
    expected = np.zeros_like(values)
    expected[:, 2, 0] = expected[:, 0, 1] = X[:, 25, 0] * X[:, 3, 1] / 2
    np.testing.assert_allclose(values, expected, atol=1e-12)


def test_context_is_never_masked():
    gain = np.arange(1.0, 5)[:, None, None]
    inputs = np.concatenate([X, gain * np.ones((1, 51, 1))], axis=2)
    values = compute_shapley_values(lambda rows: rows[:, 25, 0] * rows[:, 0, 3], inputs)
    expected = np.zeros_like(values)
    expected[:, 2, 0] = X[:, 25, 0] * gain.ravel()
    np.testing.assert_allclose(values, expected, atol=1e-12)

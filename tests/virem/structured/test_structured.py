from itertools import product

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from signals.errors import InputError
from virem.structured import Factor, StructuredSVM, compute_hamming_distance

FACTORS = [Factor((0, 1), range(4)), Factor((1, 2)), Factor((2,), [4])]


def make_chain_data(seed, row_count=400):
    """Return X that determines outputs 0 and 1. Output 2 depends on output 1 only."""
    rng = np.random.default_rng(seed)
    first, second = rng.integers(2, size=row_count), rng.integers(3, size=row_count)
    X = np.column_stack([first, np.eye(3)[second], np.zeros(row_count)]) + rng.normal(
        0, 0.2, (row_count, 5)
    )
    return 10 * X + 50, np.column_stack([first, second, (second + 1) % 3])


def compute_reference_score(model, x, y, sizes=(2, 3, 3)):
    total = 0
    for factor, weights in zip(FACTORS, model.weights_, strict=True):
        covered = list(factor.outputs)
        assignment = np.ravel_multi_index(np.take(y, covered), np.take(sizes, covered))
        total += weights[-1, assignment] + sum(
            x[column] * weights[i, assignment] for i, column in enumerate(factor.inputs)
        )
    return total


def test_inference_matches_brute_force():
    model = StructuredSVM(FACTORS, alpha=0.01, steps=1).fit(*make_chain_data(0))
    rng = np.random.default_rng(0)
    model.weights_ = [rng.normal(size=weights.shape) for weights in model.weights_]
    X, combinations = rng.normal(size=(100, 5)), list(product(range(2), range(3), range(3)))
    scores = np.array([[compute_reference_score(model, x, y) for y in combinations] for x in X])
    np.testing.assert_allclose(model.decision_function(X), scores)
    np.testing.assert_array_equal(model.predict(X), np.array(combinations)[scores.argmax(axis=1)])


def test_single_output_matches_multiclass_svm():
    X, Y = make_chain_data(0, 150)
    X, y = X + np.random.default_rng(0).normal(0, 4, X.shape), Y[:, 1]
    scaled = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(5)
    exact = LinearSVC(multi_class="crammer_singer", C=1 / (0.05 * len(y)), tol=1e-8, random_state=0)
    expected = exact.fit(scaled, y).decision_function(scaled)
    actual = StructuredSVM(alpha=0.05, steps=2000, random_state=0).fit(X, y).decision_function(X)
    np.testing.assert_allclose(actual, expected, atol=0.05)


def test_compatibility_table_predicts_dependent_output():
    independent = [Factor((0,), range(4)), Factor((1,), range(4)), Factor((2,), [4])]
    assert (
        StructuredSVM(FACTORS, random_state=0).fit(*make_chain_data(0)).score(*make_chain_data(1))
        > 0.95
    )
    assert (
        StructuredSVM(independent, alpha=0.01, random_state=0)
        .fit(*make_chain_data(0))
        .score(*make_chain_data(1))
        < 0.5
    )


def test_factor_ignores_other_columns():
    X, Y = make_chain_data(0)
    model = StructuredSVM([Factor((0, 1, 2), [0, 1])], alpha=0.01, random_state=0).fit(X, Y)
    masked = X * [1, 1, 0, 0, 0]
    np.testing.assert_array_equal(model.decision_function(masked), model.decision_function(X))


def test_unknown_labels_are_not_a_class():
    X, Y = make_chain_data(0)
    Y[np.random.default_rng(0).random(Y.shape) < 0.4] = -1
    model = StructuredSVM(FACTORS, alpha=0.01, random_state=0).fit(X, Y)
    assert model.score(*make_chain_data(1)) > 0.9
    assert compute_hamming_distance(np.array([0, -1, 2]), np.array([1, 1, 2])) == 1
    Y[:, 2] = -1
    assert (model.fit(X, Y).predict(X)[:, 2] == -1).all()


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ([Factor((0, 1))], "cover"),
        ([Factor((0, 1, 2, 3))], "cover"),
        ([Factor((0, 1, 2), [5])], "columns"),
    ],
)
def test_invalid_factors_are_rejected(factors, message):
    with pytest.raises(InputError, match=message):
        StructuredSVM(factors).fit(*make_chain_data(0))


def test_too_many_combinations_are_rejected():
    X = make_chain_data(0)[0]
    with pytest.raises(InputError, match="combinations"):
        StructuredSVM().fit(X, np.arange(3 * len(X)).reshape(-1, 3))

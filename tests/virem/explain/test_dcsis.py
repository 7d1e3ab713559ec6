from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from virem.explain import dcsis


def compute_reference_correlation(u, v):
    def double_centre(values):
        a = np.abs(values[:, None] - values[None, :])
        return a - a.mean(axis=0) - a.mean(axis=1, keepdims=True) + a.mean()

    A, B = double_centre(u.astype(float)), double_centre(v.astype(float))
    scale = np.sqrt((A * A).mean() * (B * B).mean())
    return np.sqrt(max((A * B).mean(), 0) / scale) if scale else 0


@given(st.integers(0, 10**6), st.sampled_from([20, 33, 127, 128]))
def test_distance_correlations_match_definition(seed, n):
    rng = np.random.default_rng(seed)
    U = rng.standard_t(1.5, (n, 6)).astype(np.float32)
    U[:, 0], U[:, 1], U[:, 2] = 0, U[:, 1].round(), U[:, 2] + 100
    V = np.column_stack([np.abs(U[:, 3]) ** 0.5, rng.normal(size=n), np.ones(n)])
    expected = [[compute_reference_correlation(u, v) for u in U.T] for v in V.T]
    actual = dcsis.compute_distance_correlations(torch.tensor(U), torch.tensor(V))
    assert actual.numpy() == pytest.approx(np.array(expected), abs=1e-5)


def test_candidates_are_inputs_and_pairwise_products():
    primes = [2, 3, 5, 7]
    products = [a * b for a, b in combinations(primes, 2)]
    assert dcsis.build_candidates(torch.tensor([primes])).tolist() == [primes + products]
    assert dcsis.build_candidates(torch.zeros(1, 153)).shape == (1, 153 + 11_628)


def test_planted_product_is_recovered_with_coefficient():
    X = torch.randn(512, 153, generator=torch.Generator().manual_seed(0))
    targets = torch.stack([-2 * X[:, 75] * X[:, 86] + 0.5 * X[:, 3], X[:, 40] ** 2], dim=1)
    product, square = dcsis.screen_candidates(X, targets, torch.arange(512).view(4, 128))
    assert (product.terms[0].inputs, product.terms[0].vote_count) == ((75, 86), 4)
    assert product.terms[0].coefficient == pytest.approx(-2, abs=0.1)
    assert square.input_correlations.argmax() == 40


def test_constant_target_selects_no_terms():
    X = torch.randn(64, 6, generator=torch.Generator().manual_seed(0))
    (actual,) = dcsis.screen_candidates(X, torch.ones(64, 1), torch.arange(64).view(2, 32))
    assert actual.terms == []


def test_correlations_stay_on_input_device():
    U, V = torch.empty(128, 300, device="meta"), torch.empty(128, 2, device="meta")
    actual = dcsis.compute_distance_correlations(dcsis.build_candidates(U[:, :20]), V)
    assert (actual.device.type, actual.shape) == ("meta", (2, 210))


@pytest.mark.parametrize(("crash_count", "expected_count"), [(11, 6), (500, 32)])
def test_groups_are_stratified_without_repeated_rows(crash_count, expected_count):
    crash = np.arange(5000) < crash_count
    groups = dcsis.draw_groups(crash, np.ones(5000), 8, seed=0)
    assert crash[groups].sum(axis=1).tolist() == [expected_count] * 8
    assert [len(set(rows)) for rows in groups] == [dcsis.GROUP_SIZE] * 8

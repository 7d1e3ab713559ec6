import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signals.dataset.sampling import Reservoir, compute_priorities, compute_weights

ROW_DTYPE = np.dtype([("priority", float), ("number", int)])


def fill_reservoir(priority, capacity, batch_count=1):
    rows = np.array(list(zip(priority, range(len(priority)), strict=True)), ROW_DTYPE)
    reservoir = Reservoir(capacity, ROW_DTYPE)
    for batch in np.array_split(rows, batch_count):
        reservoir.offer(batch)
    return reservoir.get_sample()["number"], reservoir.threshold


@given(st.integers(0, 10**6), st.integers(0, 400), st.integers(1, 60), st.integers(1, 9))
def test_reservoir_matches_a_full_sort(seed, row_count, capacity, batch_count):
    priority = np.random.default_rng(seed).pareto(1, row_count)
    kept_indices, threshold = fill_reservoir(priority, capacity, batch_count)
    order = np.argsort(-priority)
    assert sorted(kept_indices) == sorted(order[:capacity])
    assert threshold == (priority[order[capacity]] if row_count > capacity else 0)


def test_weights_give_unbiased_counts_though_volatile_windows_are_favoured():
    volatility = np.random.default_rng(0).lognormal(-4, 1.5, 1000)
    volatile = volatility > np.quantile(volatility, 0.9)
    counts, shares = [], []
    for recording in range(300):
        kept_indices, threshold = fill_reservoir(
            compute_priorities(str(recording), np.arange(1000) * 26, volatility), 100
        )
        counts.append(
            np.bincount(
                volatile[kept_indices], compute_weights(volatility[kept_indices], threshold)
            )
        )
        shares.append(volatile[kept_indices].mean())
    assert np.mean(counts, axis=0) == pytest.approx([900, 100], rel=0.025)
    assert np.mean(shares) > 0.3


def test_weights_are_one_below_the_capacity():
    volatility = np.array([1e-9, 0.1, 30])
    kept_indices, threshold = fill_reservoir(compute_priorities("a", np.arange(3), volatility), 3)
    assert compute_weights(volatility[kept_indices], threshold).tolist() == [1, 1, 1]

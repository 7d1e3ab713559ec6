"""Cluster bootstrap, which resamples whole vehicles because their windows are dependent."""

from typing import TypedDict

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, gammaincinv

CONFIDENCE = 0.95
TAIL_PROBABILITY = (1 - CONFIDENCE) / 2
_MAX_GROUPS = 2000


class Estimate(TypedDict):
    value: float
    low: float
    high: float


class Bootstrap:
    """Fixed resamples of groups, so that all statistics computed from one instance are paired.

    A resample is stored as a draw count per group, so a total is one matrix product.

    Args:
        groups: Group of each row, of shape (n,).
        resamples: Number of resamples. Default 1000.
        seed: Random seed. Default 0.
    """

    def __init__(self, groups: np.ndarray, resamples: int = 1000, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        unique_groups, group = np.unique(groups, return_inverse=True)
        # Merging independent groups at random preserves the variance of a total.
        group_count = min(len(unique_groups), _MAX_GROUPS)
        self.group_index = (rng.permutation(len(unique_groups)) % group_count)[group]
        drawn = rng.multinomial(group_count, np.full(group_count, 1 / group_count), resamples)
        self.draw_counts = np.vstack([np.ones(group_count), drawn]).T.copy()

    def compute_totals(self, values: np.ndarray) -> np.ndarray:
        """Return the observed sum of `values`, then its sum in each resample: (1 + resamples,).

        `values` has shape (n,), or (1 + variants, n) for the observed values followed by
        alternative outcomes. Resamples cycle through the variants, and so include their variance.
        """
        group_totals = [
            np.bincount(self.group_index, variant, len(self.draw_counts))
            for variant in np.atleast_2d(values)
        ]
        totals = np.array(group_totals) @ self.draw_counts
        column = np.arange(totals.shape[1])
        variant_count = len(totals) - 1
        return totals[(column > 0) * (1 + column % variant_count) if variant_count else 0, column]

    def compute_histogram(self, values: np.ndarray, bins: np.ndarray, bin_count: int) -> np.ndarray:
        """Return `compute_totals` for each bin index in `bins`: (bin_count, 1 + resamples)."""
        nonzero = np.flatnonzero(values)
        cells = (values[nonzero], (bins[nonzero], self.group_index[nonzero]))
        by_group = csr_array(cells, shape=(bin_count, len(self.draw_counts)), dtype=float)
        return by_group @ self.draw_counts

    def estimate_proportion(self, weight: np.ndarray, hit: np.ndarray) -> Estimate:
        """Estimate the fraction of `weight` in the rows of the boolean mask `hit`.

        The percentile interval is degenerate at 0 and 1, so it is widened to the Clopper-Pearson
        interval at the effective sample size.
        """
        totals = self.compute_totals(weight * hit), self.compute_totals(weight)
        draws = divide_or_nan(*totals).clip(0, 1)
        weight = get_observed(weight)
        effective_count = weight.sum() ** 2 / np.square(weight).sum()
        hits, misses = draws[0] * effective_count, (1 - draws[0]) * effective_count
        low = betaincinv(hits, misses + 1, TAIL_PROBABILITY) if hits else 0
        high = betaincinv(hits + 1, misses, 1 - TAIL_PROBABILITY) if misses else 1
        return _widen_interval(estimate_interval(draws), low, high)

    def estimate_rate(self, weight: np.ndarray, hit: np.ndarray, exposure: np.ndarray) -> Estimate:
        """Estimate the `weight` in the rows of the boolean mask `hit`, per unit of `exposure`.

        The upper bound is at least that of the Fay-Feuer gamma interval, so it is positive even
        with no hits.
        """
        draws = divide_or_nan(self.compute_totals(weight * hit), self.compute_totals(exposure))
        hit_weights = weight[get_observed(hit) & (weight > 0)]
        extra_weight = hit_weights.max() if len(hit_weights) else weight[weight > 0].mean()
        counts = np.append(hit_weights, extra_weight)
        scale = np.square(counts).sum() / counts.sum()
        high = scale * gammaincinv(counts.sum() / scale, 1 - TAIL_PROBABILITY) / exposure.sum()
        return _widen_interval(estimate_interval(draws), draws[0], high)


def get_observed(values: np.ndarray) -> np.ndarray:
    """Return the observed row of `values`, which has shape (n,) or (1 + variants, n)."""
    return np.atleast_2d(values)[0]


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide elementwise, giving NaN where `denominator` is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def estimate_interval(draws: np.ndarray) -> Estimate:
    """Return the observed statistic `draws[0]` with the percentile interval of `draws`."""
    low, high = np.nanquantile(draws, [TAIL_PROBABILITY, 1 - TAIL_PROBABILITY])
    return _widen_interval({"value": float(draws[0]), "low": low, "high": high}, draws[0], draws[0])


def _widen_interval(estimate: Estimate, low: float, high: float) -> Estimate:
    return estimate | {
        "low": float(min(estimate["low"], low)),
        "high": float(max(estimate["high"], high)),
    }

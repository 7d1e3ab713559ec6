"""Poisson rates: exact intervals, empirical-Bayes shrinkage and a test for a change of rate."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc, gammaincinv, gammaln

TAIL_PROBABILITY = 0.025
"""Of each side of a 95% interval."""
TREND_P_VALUE = 0.005
"""One-sided. It is strict because a fleet tests many vehicles, and manoeuvres come in bursts."""

_SHAPE_GRID = np.geomspace(0.05, 500, 60)
_LOG_SHAPE_PRIOR = np.log(3), 1.5
"""The mean and deviation of a normal hyperprior. It decides only in a fleet of a few vehicles."""
_MEAN_ITERATIONS = 20


class RateEstimate(NamedTuple):
    """Arrays of shape (n,): events per unit of exposure, with a 95% interval."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def estimate_rates(counts: np.ndarray, exposures: np.ndarray) -> RateEstimate:
    """Return `counts / exposures` with Garwood's exact interval. Both have shape (n,)."""
    values, inverse = np.unique(counts, return_inverse=True)
    low = np.where(values > 0, gammaincinv(np.maximum(values, 1), TAIL_PROBABILITY), 0)
    high = gammaincinv(values + 1, 1 - TAIL_PROBABILITY)
    return RateEstimate(counts / exposures, low[inverse] / exposures, high[inverse] / exposures)


def shrink_rates(counts: np.ndarray, exposures: np.ndarray) -> RateEstimate:
    """Estimate rates by empirical Bayes in the gamma-Poisson model.

    With count ~ Poisson(rate · exposure) and rate ~ Gamma(α, β), the posterior mean is
    (α + count) / (β + exposure): the fleet's rate for a small exposure, and the observed rate for
    a large one.

    Args:
        counts: int array of shape (n,).
        exposures: Positive float array of shape (n,).
    """
    if len(counts) < 2 or not counts.any():
        return estimate_rates(counts, exposures)
    shape, rate = fit_gamma_prior(counts, exposures)
    shapes, rates = shape + counts, rate + exposures
    low, high = (gammaincinv(shapes, p) / rates for p in (TAIL_PROBABILITY, 1 - TAIL_PROBABILITY))
    return RateEstimate(shapes / rates, low, high)


def fit_gamma_prior(counts: np.ndarray, exposures: np.ndarray) -> tuple[float, float]:
    """Return the shape α and rate β that maximise the penalised negative binomial likelihood."""
    shapes = _SHAPE_GRID[:, None]
    means = np.full_like(shapes, counts.sum() / exposures.sum())
    for _ in range(_MEAN_ITERATIONS):  # The fixed point of the score equation for the mean.
        weights = 1 / (shapes + means * exposures)
        means = (weights @ counts / (weights @ exposures))[:, None]
    expected = means * exposures
    log_likelihood = (
        gammaln(shapes + counts)
        - gammaln(shapes)
        - shapes * np.log1p(expected / shapes)
        - counts * np.log1p(shapes / expected)
    ).sum(axis=1)
    centre, deviation = _LOG_SHAPE_PRIOR
    best = (log_likelihood - ((np.log(_SHAPE_GRID) - centre) / deviation) ** 2 / 2).argmax()
    return float(_SHAPE_GRID[best]), float(_SHAPE_GRID[best] / means[best, 0])


def classify_trend(
    earlier_count: int, earlier_exposure: float, recent_count: int, recent_exposure: float
) -> str | None:
    """Return "rising", "falling" or "unclear" by the conditional binomial test of two rates.

    Returns None if either period has no exposure.
    """
    if not (earlier_exposure and recent_exposure):
        return None
    total = earlier_count + recent_count
    share = recent_exposure / (earlier_exposure + recent_exposure)
    if recent_count and bdtrc(recent_count - 1, total, share) < TREND_P_VALUE:
        return "rising"
    return "falling" if bdtr(recent_count, total, share) < TREND_P_VALUE else "unclear"

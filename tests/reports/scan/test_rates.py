import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import binomtest, nbinom, poisson

from reports.scan.fleet.rates import (
    TREND_P_VALUE,
    classify_trend,
    estimate_rates,
    fit_gamma_prior,
    shrink_rates,
)


@pytest.fixture(scope="module")
def fleet():
    """The true rates, the counts and the exposures of 2,000 vehicles of very unequal mileage."""
    rng = np.random.default_rng(0)
    rates, exposures = rng.gamma(4, 2, 2000), rng.lognormal(-1, 1.5, 2000)
    return rates, rng.poisson(rates * exposures), exposures


def test_each_end_of_the_exact_interval_leaves_its_tail_probability():
    counts = np.array([0, 1, 7, 300, 7])
    _, low, high = estimate_rates(counts, np.ones(5))
    np.testing.assert_allclose(poisson.cdf(counts, high), 0.025)
    np.testing.assert_allclose(poisson.sf(counts[1:] - 1, low[1:]), 0.025)
    assert low[0] == 0


def test_the_prior_matches_a_general_optimizer(fleet):
    _, counts, exposures = fleet

    def compute_loss(log_parameters):
        shape, rate = np.exp(log_parameters)
        return -nbinom.logpmf(counts, shape, rate / (rate + exposures)).sum()

    expected = np.exp(minimize(compute_loss, [0, 0]).x)
    assert fit_gamma_prior(counts, exposures) == pytest.approx(expected, rel=0.1)


def test_shrunk_rates_are_calibrated_and_find_the_worst_vehicles_better(fleet):
    rates, counts, exposures = fleet
    shrunk, low, high = shrink_rates(counts, exposures)
    assert np.mean((low < rates) & (rates < high)) == pytest.approx(0.95, abs=0.02)
    worst_by_shrunk, worst_by_raw = (np.argsort(-x)[:50] for x in (shrunk, counts / exposures))
    assert rates[worst_by_shrunk].mean() > 1.2 * rates[worst_by_raw].mean()


@pytest.mark.parametrize("counts", [[], [3], [0, 0], [5, 5], [0, 1000]])
def test_degenerate_fleets_get_finite_ordered_estimates(counts):
    value, low, high = shrink_rates(np.array(counts, int), np.ones(len(counts)))
    assert np.all((low <= value) & (value < high) & np.isfinite(high))


def test_the_trend_matches_scipys_binomial_test():
    for recent_count in range(0, 60, 3):
        p_values = {
            trend: binomtest(recent_count, 40 + recent_count, 1 / 3, alternative).pvalue
            for trend, alternative in (("rising", "greater"), ("falling", "less"))
        }
        expected = next((trend for trend, p in p_values.items() if p < TREND_P_VALUE), "unclear")
        assert classify_trend(40, 2.0, recent_count, 1.0) == expected
    assert (classify_trend(0, 1, 0, 1), classify_trend(0, 0, 9, 1)) == ("unclear", None)

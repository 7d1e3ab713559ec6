import numpy as np
import pytest
from scipy.special import expit, logit

from virem.card import ModelCard
from virem.cone.search import find_optimal_threshold
from virem.evaluation.thresholds import choose_threshold, compute_false_alarm_curve

rng = np.random.default_rng(0)
CRASH = rng.random(300) < 0.2
P_CRASH = (0.3 * CRASH + 0.7 * rng.random(300)).round(2)
WEIGHT = np.where(CRASH, 1, rng.uniform(1, 5, 300))


@pytest.mark.parametrize("budget", [0, 100, 2000, 1e9])
def test_false_alarm_budget_is_met_and_nearly_used(budget):
    p, weight = P_CRASH[~CRASH], WEIGHT[~CRASH]
    card = ModelCard(false_alarms=compute_false_alarm_curve(p, weight, hours=50))
    rate = weight[p >= card.find_threshold(budget)].sum() / 50 * 1000
    assert min(budget, weight.sum() * 20) - 600 <= rate <= budget


def draw_sample(seed, size, bias=0):
    """Return probabilities offset by `bias` in log-odds, about 1% crash labels, and weights."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-9, 3.5, size)
    return expit(log_odds + bias), rng.random(size) < expit(log_odds), np.ones(size)


def choose_operating_point(p, crash, weight, beta=2):
    return choose_threshold(p, crash, weight, np.arange(len(p)) % 80, beta)


def compute_f2(threshold, p, crash, _):
    alarm = p >= threshold
    return 5 * (alarm & crash).sum() / (4 * crash.sum() + alarm.sum())


@pytest.mark.parametrize("bias", [0, -3, 3])
def test_plug_in_threshold_generalises_better_than_empirical_optimum(bias):
    samples, test_sample = (
        [draw_sample(seed, 5000, bias) for seed in range(30)],
        draw_sample(99, 300_000, bias),
    )
    plug_in = [choose_operating_point(*values)["threshold"] for values in samples]
    empirical = [find_optimal_threshold(*values, 2)[0] for values in samples]
    plug_in_f2, empirical_f2 = (
        np.mean([compute_f2(threshold, *test_sample) for threshold in values])
        for values in (plug_in, empirical)
    )
    assert plug_in_f2 > empirical_f2 - (0.03 if bias else 0)
    assert logit(plug_in).std() < (1.2 if bias else 0.5) * logit(empirical).std()


def test_resampled_thresholds_cover_those_of_independent_samples():
    points = [choose_operating_point(*draw_sample(seed, 5000)) for seed in range(30)]
    thresholds = np.array([point["threshold"] for point in points])
    covered = [
        (p["resampled"][0] <= thresholds) & (thresholds <= p["resampled"][-1]) for p in points
    ]
    assert np.mean(covered) > 0.85


@pytest.mark.parametrize("scores", [(0.9, 0.1), (0.002, 0.001), (1, 0), (0.5, 0.5)])
def test_single_crash_is_above_threshold(scores):
    crash = np.arange(200) == 0
    point = choose_operating_point(np.where(crash, *scores), crash, np.ones(200))
    assert scores[1] <= point["threshold"] <= scores[0]
    assert point["f_beta"] == pytest.approx(1 if scores[0] > scores[1] else 5 / 204)
    assert np.isfinite(point["resampled"]).all()

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import average_precision_score, brier_score_loss, f1_score, log_loss

from virem.evaluation import curves
from virem.evaluation.bootstrap import Bootstrap, estimate_interval
from virem.evaluation.metrics import METRICS, MIN_EVENTS, GroundTruth, Scorer


def make_predictions(seed, n=400, groups=12):
    """Weighted rows of four levels, some ungraded, with predictions that have many ties."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.4) * rng.integers(1, 5, n)
    graded = (y != 1) | (rng.random(n) < 0.5)
    at_least = (0.05 + 0.6 * rng.random((n, 1)) + 0.3 * (y[:, None] > np.arange(4))).round(1)
    weight = np.where(y > 0, 1, rng.integers(1, 30, n))
    return GroundTruth.from_labels(y, rng.integers(groups, size=n), weight, graded), at_least.clip(
        0.05, 0.95
    )


def compute_reference_scores(truth, at_least, level, repeats):
    weight = truth.weight * repeats * (truth.graded | (level == 1))
    y, p, options = truth.y >= level, at_least[:, level - 1], {"sample_weight": weight}
    base = np.full(len(y), np.average(y, weights=weight))
    return [
        average_precision_score(y, p, **options),
        f1_score(y, p >= 0.5, **options),
        1 - brier_score_loss(y, p, **options) / brier_score_loss(y, base, **options),
        log_loss(y, base, **options) / log_loss(y, p, **options),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_every_resample_matches_scikit_learn(seed):
    truth, at_least = make_predictions(seed)
    scorer = Scorer(truth, resamples=2, seed=seed)
    draws = scorer.compute_draws(at_least)
    for draw, repeats in enumerate(scorer.bootstrap.draw_counts[scorer.bootstrap.group_index].T):
        expected = [
            compute_reference_scores(truth, at_least, level, repeats) for level in range(1, 5)
        ]
        assert draws[:, :, draw] == pytest.approx(np.array(expected))


def test_a_crash_without_a_window_is_never_found():
    y = np.repeat([1, 0], [30, 70])
    truth = GroundTruth.from_labels(y).append_missed([1] * 10, range(10), [True] * 10)
    (scores,) = Scorer(truth).compute_scores(y[:, None].astype(float))
    assert scores["events"] == 40
    assert scores["pr_auc"]["value"] == pytest.approx(30 / 40)
    assert scores["f1"]["value"] == pytest.approx(60 / 70)


@pytest.mark.parametrize(
    ("crashes", "groups", "measured"),
    [(MIN_EVENTS, 5, True), (MIN_EVENTS - 1, 5, False), (40, 1, False), (0, 5, False)],
)
def test_too_few_crashes_or_groups_give_no_metric(crashes, groups, measured):
    y = np.arange(100) < crashes
    p = np.random.default_rng(0).random((100, 1))
    (scores,) = Scorer(GroundTruth.from_labels(y, np.arange(100) % groups)).compute_scores(p)
    assert scores["events"] == crashes
    assert all((scores[name] is not None) == measured for name in METRICS)


def test_differences_are_paired():
    truth, at_least = make_predictions(0)
    slightly_worse = at_least.copy()
    slightly_worse[np.flatnonzero(truth.y)[:12]] = 0.05
    scorer = Scorer(truth)
    better, worse = (scorer.compute_scores(p)[0]["pr_auc"] for p in (at_least, slightly_worse))
    gain = scorer.compute_differences(at_least, slightly_worse)[0]["pr_auc"]
    assert gain["value"] == pytest.approx(better["value"] - worse["value"])
    assert better["low"] < worse["high"]
    assert gain["low"] > 0


def test_intervals_have_nominal_coverage_with_correlated_rows():
    covered = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(40), 25)
        hit = rng.random(1000) < rng.beta(1, 1, 40)[groups]
        share = Bootstrap(groups, 300, seed).estimate_proportion(np.ones(1000), hit)
        covered.append(share["low"] <= 0.5 <= share["high"])
    assert 0.9 <= np.mean(covered) <= 0.99


def test_pooling_very_many_groups_keeps_the_interval():
    values = np.random.default_rng(0).normal(size=20_000)
    bootstrap = Bootstrap(np.arange(len(values)))
    mean = estimate_interval(
        bootstrap.compute_totals(values) / bootstrap.compute_totals(np.ones_like(values))
    )
    assert mean["high"] - mean["low"] == pytest.approx(2 * 1.96 / len(values) ** 0.5, rel=0.1)


@given(st.integers(1, 40), st.floats(0, 1))
def test_proportion_interval_contains_the_exact_binomial_interval(n, fraction):
    hits = round(n * fraction)
    share = Bootstrap(np.arange(n), 100).estimate_proportion(np.ones(n), np.arange(n) < hits)
    exact = stats.binomtest(hits, n).proportion_ci()
    assert share["low"] <= exact.low + 1e-9
    assert share["high"] >= exact.high - 1e-9


@pytest.mark.parametrize("weight", [1, 20])
def test_no_false_alarm_still_has_an_upper_bound(weight):
    rate = Bootstrap(np.arange(50)).estimate_rate(
        np.full(50, weight), np.zeros(50, bool), np.full(50, 2.0)
    )
    assert rate == pytest.approx({"value": 0, "low": 0, "high": weight * -np.log(0.025) / 100})


def test_calibrated_probabilities_lie_on_the_diagonal_with_sampled_normals():
    rng = np.random.default_rng(0)
    p = rng.beta(0.3, 1, 40_000)
    y = rng.random(len(p)) < p
    kept = y | (rng.random(len(p)) < 0.25)
    scorer = Scorer(GroundTruth.from_labels(y[kept], weight=np.where(y[kept], 1, 4)), 100)
    bands = curves.compute_reliability(scorer, p[kept], 1)
    assert len(bands) == len(curves.RELIABILITY_EDGES) + 1
    for band in bands:
        assert band["observed"]["value"] == pytest.approx(band["predicted"], abs=0.03)


def test_the_curves_count_what_each_threshold_admits():
    y, scores = [1, 0, 1, 0, 0, 1], np.array([0.9, 0.8, 0.7, 0.7, 0.2, 0.1])
    truth = GroundTruth.from_labels(y, weight=[1, 2, 1, 3, 5, 1]).append_missed([1], [0], [True])
    scorer = Scorer(truth, 100)
    points = curves.compute_precision_recall(scorer, scores, 1)
    assert [point["recall"] for point in points] == [1 / 4, 2 / 4, 3 / 4]
    assert [point["precision"]["value"] for point in points] == [1, 2 / 7, 3 / 13]
    points = curves.compute_recall_curve(scorer, scores, 1, truth.get_class_weights(1)[1])
    assert [point["false_alarms"] for point in points] == [0, 5, 10]

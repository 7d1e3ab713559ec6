import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, fbeta_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from signals.errors import InputError
from signals.simulator import Fleet, simulate_windows
from virem import VIREM
from virem.cone import CONE
from virem.cone.search import CostSearch, compute_costs, find_optimal_threshold, search_costs

SEEDS = st.integers(0, 10**6)
BETAS = st.sampled_from([0.3, 1, 2, 5])


def make_logistic_data(seed, n=4000):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    p = expit(2 * X[:, 0] - 4)
    return X, (rng.random(n) < p).astype(int), p


def compute_f_beta(alarms, crash, weight, beta):
    return (1 + beta**2) * (alarms & crash) @ weight / (beta**2 * crash @ weight + alarms @ weight)


@given(SEEDS, BETAS)
def test_bound_holds_after_every_trial_for_exact_learner(seed, beta):
    rng = np.random.default_rng(seed)
    crash, weight = np.arange(60) < rng.integers(2, 30), rng.uniform(0.5, 3, 60)
    hit_rate, false_rate = rng.random((2, 40, 1))
    rules = rng.random((40, 60)) < np.where(crash, hit_rate, false_rate)

    def find_cheapest_rule(t):
        return rules[
            ((rules != crash) @ (weight * np.where(crash, *compute_costs(t, beta)))).argmin()
        ]

    best = compute_f_beta(rules, crash, weight, beta).max()
    cones = search_costs(find_cheapest_rule, crash, weight, beta, max_trials=8, tolerance=0).cones
    for trial_count in range(1, len(cones) + 1):
        search = CostSearch(cones[:trial_count])
        assert (
            search.best.f - 1e-9
            <= best
            <= search.compute_envelope(np.array(search.envelope_argmax)) + 1e-9
        )
        assert search.bound >= min(1, search.compute_envelope(np.linspace(0, 1, 501)).max()) - 1e-9
    for cone in cones:
        assert cone.f == pytest.approx(
            compute_f_beta(find_cheapest_rule(cone.t), crash, weight, beta)
        )


@given(SEEDS, BETAS)
def test_optimal_threshold_matches_exhaustive_search(seed, beta):
    _, y, p = make_logistic_data(seed, 400)
    crash, p, weight = y > 0, p.round(2), np.where(y, 1.0, 1 + seed % 50)
    threshold, search = find_optimal_threshold(p, crash, weight, beta)
    best = compute_f_beta(p >= np.unique(p)[:, None], crash, weight, beta).max()
    assert compute_f_beta(p >= threshold, crash, weight, beta) == pytest.approx(search.best.f)
    assert best - 0.002 <= search.best.f <= best + 1e-9 <= search.bound + 2e-9


def test_threshold_decreases_with_beta():
    _, y, p = make_logistic_data(0)
    thresholds = [
        find_optimal_threshold(p, y > 0, np.ones(len(y)), beta)[0] for beta in (0.5, 1, 2, 5)
    ]
    assert np.all(np.diff(thresholds) < 0)


@pytest.mark.parametrize(
    "learner", [LogisticRegression(), LinearSVC(), make_pipeline(StandardScaler(), LinearSVC())]
)
def test_costs_increase_f_beta_and_preserve_calibration(learner):
    X, y, p = make_logistic_data(0)
    model = CONE(learner, beta=3).fit(X, y)
    score = fbeta_score(y, model.predict(X), beta=3)
    assert score == pytest.approx(model.search_.best.f)
    assert score > fbeta_score(y, learner.fit(X, y).predict(X), beta=3) + 0.1
    assert model.predict(X).mean() > 2 * y.mean()
    assert np.abs(model.predict_proba(X)[:, 1] - p).mean() < 0.01


def test_search_matches_19_point_grid_within_9_fits():
    X, y, _ = make_logistic_data(1, 1500)
    grid = [
        f1_score(y, LogisticRegression().fit(X, y, np.where(y, *compute_costs(t, 1))).predict(X))
        for t in np.linspace(0.05, 0.95, 19)
    ]
    search = CONE(LogisticRegression()).fit(X, y).search_
    assert len(search.cones) <= 9
    assert search.best.f > max(grid) - 0.01


def test_trials_use_held_out_probabilities_when_available():
    X, y, groups = simulate_windows(Fleet(crashes=(6, 6, 6, 0), normal_windows=60), 0)
    model = CONE(VIREM(steps=20, random_state=0), beta=2, max_fits=1).fit(X, y, groups)
    alarms = model.estimator_.held_out_ >= 0.5
    assert model.search_.best.f == pytest.approx(fbeta_score(y > 0, alarms, beta=2))
    assert (model.predict_at_least(X) <= model.estimator_.predict_at_least(X) + 1e-9).all()


def test_unweighted_estimator_and_zero_beta_are_rejected():
    X, y, _ = make_logistic_data(0, 300)
    with pytest.raises(InputError, match="sample_weight"):
        CONE(KNeighborsClassifier()).fit(X, y)
    with pytest.raises(InputError, match="beta"):
        CONE(LogisticRegression(), beta=0).fit(X, y)

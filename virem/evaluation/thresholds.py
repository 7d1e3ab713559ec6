"""Alarm thresholds from the cross-validated P(crash) of a model's own training windows."""

from dataclasses import asdict
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from virem.cone.search import Cone, find_optimal_threshold
from virem.evaluation.bootstrap import Bootstrap, divide_or_nan

MAX_CURVE_POINTS = 200
RESAMPLE_COUNT = 400
THRESHOLD_QUANTILE_COUNT = 40


class OperatingPoint(TypedDict, total=False):
    """The result of `choose_threshold`. It is empty if the threshold was set another way."""

    beta: float
    threshold: float
    f_beta: float
    bound: float
    cones: list[dict[str, float]]
    resampled: list[float]
    """Evenly spaced quantiles of the threshold over bootstrap resamples of the groups."""


def choose_threshold(
    p_crash: np.ndarray, crash: np.ndarray, weight: np.ndarray, groups: np.ndarray, beta: float
) -> OperatingPoint:
    """Choose the plug-in threshold for F_β, clipped to the range of the bootstrap optima.

    The empirical optimum has high variance, because F_β is flat near its maximum F. For calibrated
    probabilities the optimum is F / (1 + β²), which is stable. Clipping to the central 80% of the
    bootstrap optima guards against miscalibration.

    Args:
        p_crash: Held-out probabilities of shape (n,).
        crash: Boolean labels of shape (n,).
        weight: Sample weights of shape (n,).
        groups: Vehicle of each row, of shape (n,).
        beta: Weight of recall relative to precision.
    """
    p_crash = p_crash.astype(np.float64)
    empirical, search = find_optimal_threshold(p_crash, crash, weight, beta)
    bootstrap = Bootstrap(groups, RESAMPLE_COUNT)
    optima, f_scores = _bootstrap_optima(p_crash, crash, weight, bootstrap, beta)
    low, median, high = np.quantile(optima, [0.1, 0.5, 0.9])
    low, high = min(low, empirical), max(high, empirical)
    threshold = float(np.clip(search.best.f / (1 + beta**2), low, high))

    # In each resample, the clipping range shifts with the optimum in log-odds.
    shift = _clip_logit(optima) - _clip_logit(median)
    ranges = (expit(_clip_logit(end) + shift) for end in (low, high))
    resampled = np.clip(f_scores / (1 + beta**2), *ranges)
    return {
        "beta": beta,
        "threshold": threshold,
        "f_beta": Cone.from_predictions(search.best.t, beta, p_crash >= threshold, crash, weight).f,
        "bound": search.bound,
        "cones": [asdict(cone) for cone in search.cones],
        "resampled": np.quantile(
            resampled, (np.arange(THRESHOLD_QUANTILE_COUNT) + 0.5) / THRESHOLD_QUANTILE_COUNT
        ).tolist(),
    }


def compute_false_alarm_curve(
    p_crash: np.ndarray, weight: np.ndarray, hours: float
) -> list[list[float]]:
    """Return [threshold, false alarms per 1,000 hours] pairs, by decreasing threshold.

    `p_crash` and `weight` have shape (n,), and describe the normal windows of `hours` of driving.
    """
    # A score of 1 with zero weight adds a threshold above every normal window.
    values, rank = np.unique(-np.append(p_crash.astype(np.float64), 1), return_inverse=True)
    thresholds = -(values + np.append(values[1:], values[-1])) / 2
    alarms = np.bincount(rank, np.append(weight, 0)).cumsum()
    kept = np.unique(np.geomspace(1, len(thresholds), MAX_CURVE_POINTS).round().astype(int) - 1)
    return np.column_stack([thresholds, 1000 * alarms / hours])[kept].tolist()


def _bootstrap_optima(
    p_crash: np.ndarray, crash: np.ndarray, weight: np.ndarray, bootstrap: Bootstrap, beta: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the optimal threshold and its F_β in each resample that contains a crash."""
    values, crash_scores = np.unique(p_crash), np.unique(p_crash[crash])[::-1]
    thresholds = (crash_scores + values[(values.searchsorted(crash_scores) - 1).clip(0)]) / 2
    bins = np.searchsorted(-crash_scores, -p_crash)
    true_positives, false_positives = (
        bootstrap.compute_histogram(weight * mask, bins, len(crash_scores) + 1)[:-1].cumsum(axis=0)
        for mask in (crash, ~crash)
    )
    positives = true_positives[-1]
    denominator = beta**2 * positives + true_positives + false_positives
    f_beta = divide_or_nan((1 + beta**2) * true_positives, denominator)[:, positives > 0]
    return thresholds[f_beta.argmax(axis=0)], f_beta.max(axis=0)


def _clip_logit(p: ArrayLike) -> np.ndarray:
    return logit(np.clip(p, 1e-12, 1 - 1e-12))

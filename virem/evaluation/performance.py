"""Detection performance: scores, clean and noisy; alarms beside the trigger's; and curves."""

from typing import TypedDict

import numpy as np

from signals.faults import PAPER_NOISE_G
from signals.levels import get_level_names
from virem.baselines.rules import SHRP2Triggers
from virem.evaluation import curves
from virem.evaluation.alarms import AlarmCounter, AlarmSummary, Confusion, FalseAlarmUnit
from virem.evaluation.bootstrap import Estimate
from virem.evaluation.cross_validation import Predictions
from virem.evaluation.metrics import LevelScores, Scorer
from virem.evaluation.near_crashes import NearCrashPerformance, measure_near_crashes
from virem.evaluation.robustness import apply_fault


class Scores(TypedDict):
    clean: list[LevelScores]
    noisy: list[LevelScores]
    noise_g: float


class AlarmComparison(TypedDict):
    model: AlarmSummary
    trigger: AlarmSummary
    gain_in_recall: Estimate | None
    counted: FalseAlarmUnit
    one_false_alarm: float
    """The smallest cost of a false alarm, in the unit `counted`."""


class LevelCurves(TypedDict):
    level: str
    events: int
    precision_recall: list[curves.PrecisionPoint]
    reliability: list[curves.ReliabilityBand]
    recall: list[curves.RecallPoint]
    recall_of_peak_g: list[curves.RecallPoint]


class Performance(TypedDict):
    scores: Scores
    alarms: AlarmComparison
    confusion: Confusion
    curves: list[LevelCurves]
    near_crashes: NearCrashPerformance | None


def measure_performance(
    predictions: Predictions, grade: np.ndarray, resamples: int, seed: int
) -> Performance:
    """Score the predictions, and compare their alarms with SHRP2's trigger.

    Args:
        predictions: The models and their test windows.
        grade: int array of shape (windows,), each window's level if it raises an alarm.
        resamples, seed: Of the bootstrap. The seed also fixes the noise.
    """
    levels, windows = predictions.levels, predictions.tested.windows
    scorer = Scorer(predictions.truth, resamples, seed)
    noisy_inputs = apply_fault(predictions.inputs, "noise", PAPER_NOISE_G, seed)
    counter = AlarmCounter.from_store(predictions.tested, scorer)
    counted, cost = counter.compute_false_alarm_costs()
    trigger_mask = SHRP2Triggers().fit(windows.X, windows.y).predict(windows.X) > 0
    return {
        "scores": {
            "clean": scorer.compute_scores(predictions.at_least),
            "noisy": scorer.compute_scores(predictions.predict(noisy_inputs)),
            "noise_g": PAPER_NOISE_G,
        },
        "alarms": {
            "model": counter.summarize(predictions.alarm_variants, levels),
            "trigger": counter.summarize(trigger_mask, levels),
            "gain_in_recall": counter.estimate_recall_gain(
                predictions.alarm_variants, trigger_mask
            ),
            "counted": counted,
            "one_false_alarm": float(cost[cost > 0].min()),
        },
        "confusion": counter.compute_confusion(predictions.alarm, grade, levels),
        "curves": _compute_curves(predictions, scorer, cost),
        "near_crashes": measure_near_crashes(predictions, trigger_mask, resamples, seed),
    }


def _compute_curves(
    predictions: Predictions, scorer: Scorer, cost: np.ndarray
) -> list[LevelCurves]:
    """Alarms are raised on P(crash), so recall at every level is traced along that score."""
    at_least, windows = predictions.at_least, predictions.tested.windows
    return [
        {
            "level": name,
            "events": scorer.truth.count_events(level),
            "precision_recall": curves.compute_precision_recall(
                scorer, at_least[:, level - 1], level
            ),
            "reliability": curves.compute_reliability(scorer, at_least[:, level - 1], level),
            "recall": curves.compute_recall_curve(scorer, at_least[:, 0], level, cost),
            "recall_of_peak_g": curves.compute_recall_curve(scorer, windows.peak_g, level, cost),
        }
        for level, name in enumerate(get_level_names(predictions.levels), start=1)
        if scorer.truth.is_measurable(level) and (windows.y >= level).any()
    ]

"""Near-crash detection: performance among the windows that are not crashes."""

from dataclasses import replace
from typing import TypedDict

import numpy as np

from signals.store import LabelColumns, Store
from virem.detection.lists import EventList
from virem.evaluation.alarms import AlarmCounter, AlarmSummary, FalseAlarmUnit
from virem.evaluation.bootstrap import Estimate, estimate_interval
from virem.evaluation.cross_validation import Predictions
from virem.evaluation.curves import (
    PrecisionPoint,
    RecallPoint,
    compute_precision_recall,
    compute_recall_curve,
)
from virem.evaluation.metrics import Scorer
from virem.evaluation.splits import build_ground_truth


class NearCrashPerformance(TypedDict):
    """Near-crashes are the positives, and normal windows the negatives."""

    events: int
    thresholds: list[float]
    pr_auc: Estimate | None
    """None if the near-crashes are too few, and the curves are then empty."""
    model: AlarmSummary
    trigger: AlarmSummary
    counted: FalseAlarmUnit
    one_false_alarm: float
    precision_recall: list[PrecisionPoint]
    recall: list[RecallPoint]
    recall_of_peak_g: list[RecallPoint]


def measure_near_crashes(
    predictions: Predictions, trigger_mask: np.ndarray, resamples: int, seed: int
) -> NearCrashPerformance | None:
    """Return None if the test lacks either class, or the model has no near-crash output.

    Args:
        predictions: The models and their test windows.
        trigger_mask: bool array of shape (windows,), where the reference trigger fires.
        resamples, seed: Of the bootstrap.
    """
    rows = np.flatnonzero(predictions.tested.windows.y == 0)
    store, scores = _relabel_near_crashes(predictions.tested), predictions.p_near_crash[rows]
    if not store.windows.y.any() or store.windows.y.all() or not scores.any():
        return None
    scorer = Scorer(build_ground_truth(store), resamples, seed)
    counter = AlarmCounter.from_store(store, scorer)
    unit, cost = counter.compute_false_alarm_costs()
    cards = [predictions.cards[index] for index in np.unique(predictions.scored_by)]
    performance: NearCrashPerformance = {
        "events": scorer.truth.count_events(1),
        "thresholds": [card.near_crash_threshold for card in cards],
        "pr_auc": None,
        "model": counter.summarize(predictions.lists[rows] == EventList.NEAR_CRASHES, 1),
        "trigger": counter.summarize(trigger_mask[rows], 1),
        "counted": unit,
        "one_false_alarm": float(cost[cost > 0].min()),
        "precision_recall": [],
        "recall": [],
        "recall_of_peak_g": [],
    }
    if scorer.truth.is_measurable(1):
        performance |= {
            "pr_auc": estimate_interval(scorer.compute_pr_auc(scores, 1)),
            "precision_recall": compute_precision_recall(scorer, scores, 1),
            "recall": compute_recall_curve(scorer, scores, 1, cost),
            "recall_of_peak_g": compute_recall_curve(scorer, store.windows.peak_g, 1, cost),
        }
    return performance


def _relabel_near_crashes(store: Store) -> Store:
    """Return the store without its crashes, and with y = 1 for its near-crashes."""
    return replace(store, windows=_relabel(store.windows), unmatched=_relabel(store.unmatched))


def _relabel[Table: LabelColumns](table: Table) -> Table:
    table = table[table.y == 0]
    return replace(table, y=table.near_crash.astype(np.int8), near_crash=np.zeros(len(table), bool))

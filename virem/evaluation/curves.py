"""Precision-recall curves, recall against false alarms, and reliability diagrams."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from virem.evaluation.bootstrap import Estimate
from virem.evaluation.metrics import MIN_EVENTS, MISSED_SCORE, Scorer

MAX_CURVE_POINTS = 80
RELIABILITY_EDGES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9)


class PrecisionPoint(TypedDict):
    recall: float
    precision: Estimate


class RecallPoint(TypedDict):
    false_alarms: float
    recall: Estimate


class ReliabilityBand(TypedDict):
    windows: int
    predicted: float
    observed: Estimate


def compute_precision_recall(
    scorer: Scorer, scores: np.ndarray, level: int
) -> list[PrecisionPoint]:
    """Return the precision-recall curve of (windows,) `scores` for `level` or worse."""
    positive, negative = scorer.truth.get_class_weights(level)
    return [
        {
            "recall": float(positive[alarm].sum() / positive.sum()),
            "precision": scorer.bootstrap.estimate_proportion(
                (positive + negative) * alarm, positive > 0
            ),
        }
        for alarm in _iterate_alarm_masks(scorer.truth.pad_scores(scores), positive)
    ]


def compute_recall_curve(
    scorer: Scorer, scores: np.ndarray, level: int, cost: np.ndarray
) -> list[RecallPoint]:
    """Return the recall of `level` or worse, and the false alarms, at falling thresholds.

    `cost` is what an alarm on each row adds to the count of false alarms.
    """
    positive = scorer.truth.get_class_weights(level)[0]
    return [
        {
            "false_alarms": float(cost @ alarm),
            "recall": scorer.bootstrap.estimate_proportion(positive, alarm),
        }
        for alarm in _iterate_alarm_masks(scorer.truth.pad_scores(scores), positive)
    ]


def compute_reliability(
    scorer: Scorer, probability: np.ndarray, level: int
) -> list[ReliabilityBand]:
    """Return the mean prediction and the observed frequency in each band of probability.

    A band with too few windows is merged with the next, and the last with the previous one.
    """
    positive, negative = scorer.truth.get_class_weights(level)
    p = scorer.truth.pad_scores(probability)
    weight = (positive + negative) * (p >= 0)
    edges = [0.0]
    for edge in RELIABILITY_EDGES:
        below, above = weight[(p >= edges[-1]) & (p < edge)], weight[p >= edge]
        if min(np.count_nonzero(below), np.count_nonzero(above)) >= MIN_EVENTS:
            edges.append(edge)
    bands = np.digitize(p, edges)
    return [
        {
            "windows": int(np.count_nonzero(band_weight)),
            "predicted": float(np.average(p, weights=band_weight)),
            "observed": scorer.bootstrap.estimate_proportion(band_weight, positive > 0),
        }
        for band_weight in (weight * (bands == band) for band in range(1, len(edges) + 1))
    ]


def _iterate_alarm_masks(scores: np.ndarray, positive: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the alarms at thresholds that descend through the positives' scores."""
    thresholds = np.unique(scores[(positive > 0) & (scores != MISSED_SCORE)])[::-1]
    for index in (
        np.linspace(0, len(thresholds) - 1, min(len(thresholds), MAX_CURVE_POINTS))
        .round()
        .astype(int)
    ):
        yield scores >= thresholds[index]

"""Threshold rules, as used by fleets.

A rule has no probability model. It outputs r / (1 + r), where r is the reading divided by the
threshold. That ranks windows, and is at least 0.5 exactly where the rule fires.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import precision_recall_curve

from signals.impact import compute_window_peak_g
from virem.base import Examples, OrdinalClassifier, require_windows
from virem.baselines.tuning import Grid, GridSearchClassifier, Predictor

BRAKING_G = 0.65
ACCELERATION_G = 0.5
LATERAL_G = 0.75

_REMEDY = "Threshold rules need accelerations in g."


class SHRP2Triggers(OrdinalClassifier):
    """SHRP2's triggers: braking over 0.65 g, acceleration over 0.5 g, lateral over 0.75 g.

    The lateral trigger must hold for 0.2 s. Nothing is fitted, and P(y ≥ 2) is always 0.

    Args:
        levels (int or None, default None): Number of crash levels. None uses the largest label.
    """

    def __init__(self, levels: int | None = None) -> None:
        self.levels = levels

    def _fit(self, examples: Examples) -> None:
        require_windows(examples.X, _REMEDY)

    def _at_least(self, X: np.ndarray) -> np.ndarray:
        x, y = X[..., 0], X[..., 1]
        sustained_lateral = np.maximum(*(np.minimum(a[:, :-1], a[:, 1:]) for a in (y, -y)))
        ratios = np.hstack([-x / BRAKING_G, x / ACCELERATION_G, sustained_lateral / LATERAL_G])
        score = _squash_ratio(ratios.max(axis=1, keepdims=True))
        return np.pad(score, ((0, 0), (0, self.levels_ - 1)))


class PeakRule(GridSearchClassifier):
    """Threshold on peak g for each level, chosen to maximise the training F1.

    The grid chooses between the two horizontal `axes` and all three. For the parameters, see
    `GridSearchClassifier`.
    """

    GRID: ClassVar[Grid] = {"axes": (2, 3)}

    def _fit(self, examples: Examples) -> None:
        require_windows(examples.X, _REMEDY)
        super()._fit(examples)

    def _train(self, examples: Examples, seed: int, **params: Any) -> Predictor:
        peak_g = compute_window_peak_g(examples.X[..., : params["axes"]])
        thresholds = np.full(self.levels_, np.inf)
        for column in range(examples.y.max()):
            weight = examples.weight * (examples.graded | (column == 0))
            precision, recall, candidates = precision_recall_curve(
                examples.y > column, peak_g, sample_weight=weight
            )
            f1 = 2 * precision * recall / (precision + recall + 1e-12)
            thresholds[column] = candidates[f1[:-1].argmax()]
        return _ThresholdPredictor(params["axes"], np.maximum.accumulate(thresholds.clip(1e-6)))


@dataclass(frozen=True, eq=False)
class _ThresholdPredictor:
    axes: int
    thresholds_g: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return _squash_ratio(
            compute_window_peak_g(X[..., : self.axes])[:, None] / self.thresholds_g
        )


def _squash_ratio(ratio: np.ndarray) -> np.ndarray:
    return ratio / (1 + ratio)

"""Classification metrics for each level or worse: the paper's four, weighted, with intervals."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NotRequired, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from signals.levels import get_level_names
from virem.evaluation.bootstrap import Bootstrap, Estimate, divide_or_nan, estimate_interval

Metric = Literal["pr_auc", "f1", "brier_skill", "r_nll"]
Condition = Literal["clean", "noisy"]

CONDITIONS: tuple[Condition, ...] = ("clean", "noisy")
METRICS: dict[Metric, str] = {
    "pr_auc": "PR-AUC",
    "f1": "F1",
    "brier_skill": "Brier skill",
    "r_nll": "R-NLL",
}
MIN_EVENTS = 10
"""With fewer crashes than this, a metric is withheld."""
MISSED_SCORE = -1.0
"""The score of an event that has no window. No threshold reaches it."""
_PROBABILITY_EPSILON = 1e-7


class LevelScores(TypedDict):
    """The metrics for a level or worse. Each is None if the events are too few."""

    level: str
    events: int
    pr_auc: Estimate | None
    f1: Estimate | None
    brier_skill: NotRequired[Estimate | None]
    r_nll: NotRequired[Estimate | None]


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The labels of each window, followed by those of the `missed` events without a window."""

    y: np.ndarray
    groups: np.ndarray
    weight: np.ndarray
    graded: np.ndarray
    missed: int = 0

    @classmethod
    def from_labels(
        cls,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        graded: ArrayLike | None = None,
    ) -> Self:
        """Build from arrays of shape (n,).

        Args:
            y: 0 for normal, rising with severity.
            groups: The unit of resampling. Default None, for a group per row.
            weight: Inverse sampling probabilities. Default None, for ones.
            graded: False for a crash of unknown level. Default None, for all graded.
        """
        y = np.asarray(y, np.int64)
        return cls(
            y,
            np.arange(len(y)) if groups is None else np.asarray(groups),
            np.ones(len(y)) if weight is None else np.asarray(weight, np.float64),
            np.ones(len(y), bool) if graded is None else np.asarray(graded, bool) | (y == 0),
        )

    def append_missed(self, y: ArrayLike, groups: ArrayLike, graded: ArrayLike) -> Self:
        """Add events that matched no peak. They are false negatives for every method."""
        missed = self.from_labels(y, groups, graded=graded)
        if not len(missed.y):
            return self
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(missed, name)])
            for name in ("y", "groups", "weight", "graded")
        }
        return replace(self, **columns, missed=self.missed + len(missed.y))

    def pad_scores(self, scores: np.ndarray) -> np.ndarray:
        """Append `MISSED_SCORE` to the windows' `scores` for each event without a window."""
        return np.concatenate([scores, np.full(self.missed, MISSED_SCORE)])

    def get_class_weights(self, level: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's weight as a positive and as a negative for "`level` or worse".

        An ungraded crash is a positive for the first level, and neither for the others.
        """
        weight = self.weight * (self.graded | (level == 1))
        return weight * (self.y >= level), weight * (self.y < level)

    def get_class_masks(self, levels: int) -> dict[str, np.ndarray]:
        """Return a row mask for "normal", for each exact level, and for an ungraded "crash"."""
        graded = self.graded & (levels > 1)
        return {
            "normal": self.y == 0,
            **{
                name: graded & (self.y == m)
                for m, name in enumerate(get_level_names(levels), start=1)
            },
            "crash": (self.y > 0) & ~graded,
        }

    def count_events(self, level: int) -> int:
        return int(np.count_nonzero(self.get_class_weights(level)[0]))

    def has_enough_events(self, weight: np.ndarray) -> bool:
        """Return whether `MIN_EVENTS` rows, of more than one group, have a positive `weight`."""
        groups = self.groups[weight > 0]
        return bool(len(groups) >= MIN_EVENTS and (groups != groups[0]).any())

    def is_measurable(self, level: int) -> bool:
        positive, negative = self.get_class_weights(level)
        return self.has_enough_events(positive) and bool(negative.any())


class Scorer:
    """Scores (windows, levels) arrays of P(y ≥ m) against one truth, mildest level first.

    Args:
        truth: The labels, groups and weights.
        resamples: The number of bootstrap resamples. Default 1000.
        seed: Of the bootstrap. Default 0.
    """

    def __init__(self, truth: GroundTruth, resamples: int = 1000, seed: int = 0) -> None:
        self.truth = truth
        self.bootstrap = Bootstrap(truth.groups, resamples, seed)

    def compute_scores(self, at_least: np.ndarray) -> list[LevelScores]:
        return self._summarize(self.compute_draws(at_least))

    def compute_differences(self, at_least: np.ndarray, other: np.ndarray) -> list[LevelScores]:
        """Return the scores of `at_least` minus those of `other`, on the same resamples."""
        return self._summarize(self.compute_draws(at_least) - self.compute_draws(other))

    def compute_draws(self, at_least: np.ndarray) -> np.ndarray:
        """Return (levels, metrics, 1 + resamples): as observed, then in each resample."""
        return np.array(
            [self._compute_level_draws(p, m) for m, p in enumerate(at_least.T, start=1)]
        )

    def compute_pr_auc(self, scores: np.ndarray, level: int) -> np.ndarray:
        """Return the average precision of non-negative `scores`, as observed and resampled."""
        scores = self.truth.pad_scores(scores)
        class_weights = self.truth.get_class_weights(level)
        # Recall moves only at a positive's score, so those are all the thresholds needed.
        negated_thresholds = np.unique(-scores[(class_weights[0] > 0) & (scores != MISSED_SCORE)])
        bins = np.searchsorted(negated_thresholds, -scores)
        true_positives, false_positives = (
            self.bootstrap.compute_histogram(weight, bins, len(negated_thresholds) + 1)[:-1]
            for weight in class_weights
        )
        precision = np.nan_to_num(
            divide_or_nan(
                true_positives.cumsum(axis=0), (true_positives + false_positives).cumsum(axis=0)
            )
        )
        return divide_or_nan(
            (precision * true_positives).sum(axis=0),
            self.bootstrap.compute_totals(class_weights[0]),
        )

    def _compute_level_draws(self, probability: np.ndarray, level: int) -> list[np.ndarray]:
        """Return the draws of `METRICS`. Brier skill and R-NLL are relative to the base rate."""
        total = self.bootstrap.compute_totals
        positive, negative = self.truth.get_class_weights(level)
        p = self.truth.pad_scores(probability).clip(_PROBABILITY_EPSILON, 1 - _PROBABILITY_EPSILON)
        positive_total, negative_total = total(positive), total(negative)
        base_rate = divide_or_nan(
            positive_total,
            (negative_total + positive_total) * (positive_total > 0) * (negative_total > 0),
        )

        true_positives, false_positives = total(positive * (p >= 0.5)), total(negative * (p >= 0.5))
        brier = total(positive * (1 - p) ** 2 + negative * p**2)
        log_loss = total(-positive * np.log(p) - negative * np.log1p(-p))
        return [
            self.compute_pr_auc(probability, level),
            divide_or_nan(2 * true_positives, true_positives + false_positives + positive_total),
            1 - brier / (negative_total * base_rate),
            divide_or_nan(
                -positive_total * np.log(base_rate) - negative_total * np.log1p(-base_rate),
                log_loss,
            ),
        ]

    def _summarize(self, draws: np.ndarray) -> list[LevelScores]:
        rows: list[LevelScores] = []
        for level, name in enumerate(get_level_names(len(draws)), start=1):
            measurable = self.truth.is_measurable(level)
            pr_auc, f1, brier, r_nll = (
                estimate_interval(values) if measurable else None for values in draws[level - 1]
            )
            events = self.truth.count_events(level)
            rows.append(
                LevelScores(
                    level=name, events=events, pr_auc=pr_auc, f1=f1, brier_skill=brier, r_nll=r_nll
                )
            )
        return rows

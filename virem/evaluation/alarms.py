"""Operating-point statistics: crashes found, false alarms and grades, at a threshold."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, Self, TypedDict

import numpy as np

from signals.levels import get_level_names
from signals.store import Store
from virem.evaluation.bootstrap import Estimate, divide_or_nan, estimate_interval, get_observed
from virem.evaluation.metrics import MIN_EVENTS, Scorer

NegativeClass = Literal["per_near_crash", "per_baseline", "per_other_window"]
FalseAlarmUnit = Literal["per_1000_hours", NegativeClass]


class Tally(TypedDict):
    count: float
    of: float
    share: Estimate | None
    """None if the rows are too few."""


class LevelTally(Tally):
    level: str


class ConflictTally(Tally):
    conflict: str


class AlarmSummary(TypedDict):
    found: list[LevelTally]
    found_by_conflict: list[ConflictTally]
    """The commonest first, and "" last. Empty if no crash has a type of conflict."""
    precision: Tally
    false_alarms: float
    per_1000_hours: Estimate | None
    per_near_crash: Tally
    per_baseline: Tally
    per_other_window: Tally


class Confusion(TypedDict):
    rows: dict[str, list[float]]
    """The weighted predictions for each true class: no alarm, then each level, mildest first."""
    exact: Tally
    within_one: Tally


@dataclass(frozen=True, eq=False)
class AlarmCounter:
    """Counts the alarms of any method, given as one boolean for each window.

    Further rows of booleans, for resampled thresholds, widen the
    intervals. The fields have a value for each row of the scorer's truth.
    """

    scorer: Scorer
    near_crash: np.ndarray
    baseline: np.ndarray
    conflict: np.ndarray
    hours: np.ndarray | None
    """The exposure of each row. None for clips, which have no rate per hour."""

    @classmethod
    def from_store(cls, store: Store, scorer: Scorer) -> Self:
        """Build from a store, and a scorer of its ground truth."""
        windows, missed = store.windows, store.missed
        return cls(
            scorer,
            np.concatenate([windows.near_crash, missed.near_crash]),
            np.concatenate([windows.baseline, missed.baseline]),
            np.concatenate([windows.conflict, missed.conflict]),
            _distribute_hours(store, scorer.truth.groups) if store.continuous else None,
        )

    def summarize(self, alarm: np.ndarray, levels: int) -> AlarmSummary:
        """Return the recall at each of `levels`, the precision and the false-alarm rates."""
        truth, bootstrap = self.scorer.truth, self.scorer.bootstrap
        alarm = self._pad_missed(alarm)
        crash, normal = truth.get_class_weights(1)
        per_hour = (
            None
            if self.hours is None
            else bootstrap.estimate_rate(normal, alarm, self.hours / 1000)
        )
        negatives = {
            name: self._tally(weight, alarm)
            for name, weight in self._get_negative_weights().items()
        }
        return {
            "found": [
                {"level": name, **self._tally(truth.get_class_weights(level)[0], alarm)}
                for level, name in enumerate(get_level_names(levels), start=1)
            ],
            "found_by_conflict": [
                {"conflict": name, **self._tally(crash * (self.conflict == name), alarm)}
                for name in self._list_conflict_types()
            ],
            "precision": self._tally((crash + normal) * alarm, crash > 0),
            "false_alarms": float(normal[get_observed(alarm)].sum()),
            "per_1000_hours": per_hour,
            "per_near_crash": negatives["per_near_crash"],
            "per_baseline": negatives["per_baseline"],
            "per_other_window": negatives["per_other_window"],
        }

    def estimate_recall_gain(self, alarm: np.ndarray, other: np.ndarray) -> Estimate | None:
        """Return the recall of `alarm` minus that of `other`, on the same resamples."""
        truth, total = self.scorer.truth, self.scorer.bootstrap.compute_totals
        crash = truth.get_class_weights(1)[0]
        difference = total(crash * self._pad_missed(alarm)) - total(crash * self._pad_missed(other))
        return (
            estimate_interval(divide_or_nan(difference, total(crash)))
            if truth.is_measurable(1)
            else None
        )

    def compute_false_alarm_costs(self) -> tuple[FalseAlarmUnit, np.ndarray]:
        """Return the best false-alarm unit that the data supports, and each row's cost in it."""
        if self.hours is not None:
            return "per_1000_hours", 1000 * self.scorer.truth.get_class_weights(1)[
                1
            ] / self.hours.sum()
        negatives = self._get_negative_weights()
        has_enough = (
            name for name, weight in negatives.items() if np.count_nonzero(weight) >= MIN_EVENTS
        )
        name = next(has_enough, max(negatives, key=lambda name: negatives[name].sum()))
        return name, negatives[name] / negatives[name].sum()

    def compute_confusion(self, alarm: np.ndarray, grade: np.ndarray, levels: int) -> Confusion:
        """Return the confusion matrix. `grade` is each window's level if it raises an alarm."""
        truth = self.scorer.truth
        predicted_level = np.pad(alarm * grade, (0, truth.missed))
        classes = truth.get_class_masks(levels)
        kinds = {"normal": classes.pop("normal") & ~self.near_crash, "near-crash": self.near_crash}
        detected_weight = truth.weight * (truth.y > 0) * ~classes["crash"] * (predicted_level > 0)
        return {
            "rows": {
                kind: np.bincount(predicted_level[rows], truth.weight[rows], levels + 1).tolist()
                for kind, rows in (kinds | classes).items()
                if rows.any()
            },
            "exact": self._tally(detected_weight, predicted_level == truth.y),
            "within_one": self._tally(detected_weight, abs(predicted_level - truth.y) <= 1),
        }

    def _list_conflict_types(self) -> list[str]:
        crashes = Counter(self.conflict[self.scorer.truth.y > 0])
        by_frequency = sorted(crashes, key=lambda name: (not name, -crashes[name], name))
        return by_frequency if any(crashes) else []

    def _get_negative_weights(self) -> dict[NegativeClass, np.ndarray]:
        normal = self.scorer.truth.get_class_weights(1)[1]
        return {
            "per_near_crash": normal * self.near_crash,
            "per_baseline": normal * self.baseline,
            "per_other_window": normal * ~(self.near_crash | self.baseline),
        }

    def _tally(self, weight: np.ndarray, hit: np.ndarray) -> Tally:
        has_enough = self.scorer.truth.has_enough_events(get_observed(weight))
        return {
            "count": float(get_observed(weight)[get_observed(hit)].sum()),
            "of": float(get_observed(weight).sum()),
            "share": self.scorer.bootstrap.estimate_proportion(weight, hit) if has_enough else None,
        }

    def _pad_missed(self, alarm: np.ndarray) -> np.ndarray:
        return np.pad(np.atleast_2d(alarm), ((0, 0), (0, self.scorer.truth.missed)))


def _distribute_hours(store: Store, vehicles: np.ndarray) -> np.ndarray:
    """Spread each vehicle's hours over its rows, and those of a vehicle with none over all."""
    names, vehicle_indices = np.unique(
        np.concatenate([vehicles, store.trips.vehicle]), return_inverse=True
    )
    row_vehicles, trip_vehicles = np.split(vehicle_indices, [len(vehicles)])
    vehicle_hours = np.bincount(trip_vehicles, store.trips.hours, len(names))
    hours = vehicle_hours[row_vehicles] / np.bincount(row_vehicles)[row_vehicles]
    return hours * store.hours / hours.sum()

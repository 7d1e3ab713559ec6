from dataclasses import replace

import numpy as np
import pytest

from virem.evaluation.alarms import AlarmCounter
from virem.evaluation.metrics import GroundTruth, Scorer

# kind: y, graded, weight, windows, of which with an alarm, their predicted level
KINDS = {
    "normal": (0, True, 10, 100, 3, 1),
    "near-crash": (0, True, 1, 20, 5, 2),
    "baseline": (0, True, 1, 12, 0, 1),
    "L4": (1, True, 1, 10, 4, 3),
    "L1": (4, True, 1, 10, 10, 4),
    "ungraded": (1, False, 1, 4, 2, 1),
}


def make_counter(hours):
    """Return a counter, alarms and levels for `KINDS`, plus one L1 crash with no window."""
    rows = [
        (kind, y, graded, weight, number < alarm_count, predicted_level)
        for kind, (y, graded, weight, windows, alarm_count, predicted_level) in KINDS.items()
        for number in range(windows)
    ]
    kind, y, graded, weight, alarm, predicted_level = map(np.array, zip(*rows, strict=True))
    truth = GroundTruth.from_labels(y, np.arange(len(y)) % 7, weight, graded).append_missed(
        [4], [0], [True]
    )
    kind = np.append(kind, "missed")
    conflict = np.select(
        [kind == "L4", kind == "ungraded", kind == "normal"], ["side", "", "other"], "struck"
    )
    row_hours = hours and np.full(len(kind), hours / len(kind))
    return (
        AlarmCounter(
            Scorer(truth, 200), kind == "near-crash", kind == "baseline", conflict, row_hours
        ),
        alarm,
        predicted_level,
    )


def test_false_alarms_are_weighted_and_include_near_crashes():
    counter, alarm, _ = make_counter(hours=500)
    summary = counter.summarize(alarm, 4)
    assert summary["false_alarms"] == 35
    assert summary["per_1000_hours"]["value"] == pytest.approx(70)
    assert summary["per_near_crash"]["share"]["value"] == 5 / 20
    assert summary["precision"]["share"]["value"] == 16 / 51
    assert [(row["count"], row["of"]) for row in summary["found"]] == [(16, 25), *[(10, 11)] * 3]


def test_clips_have_no_rate_per_hour():
    counter, alarm, _ = make_counter(hours=None)
    summary = counter.summarize(alarm, 4)
    assert summary["per_1000_hours"] is None
    assert summary["per_baseline"]["share"]["value"] == 0 < summary["per_baseline"]["share"]["high"]
    name, cost = counter.compute_false_alarm_costs()
    assert (name, cost[:-1][alarm].sum()) == ("per_near_crash", pytest.approx(5 / 20))


def test_the_confusion_accounts_for_every_row():
    counter, alarm, predicted_level = make_counter(hours=500)
    confusion = counter.compute_confusion(alarm, predicted_level, 4)
    assert confusion["rows"] == {
        "normal": [982, 30, 0, 0, 0],
        "near-crash": [15, 0, 5, 0, 0],
        "L4": [6, 0, 0, 4, 0],
        "L1": [1, 0, 0, 0, 10],
        "crash": [2, 2, 0, 0, 0],
    }
    assert (confusion["exact"]["count"], confusion["exact"]["of"]) == (10, 14)


def test_the_gain_over_another_method_is_the_difference_in_recall():
    counter, alarm, _ = make_counter(hours=500)
    assert counter.estimate_recall_gain(alarm, np.zeros_like(alarm))["value"] == 16 / 25
    assert counter.estimate_recall_gain(alarm, alarm) == {"value": 0, "low": 0, "high": 0}


def test_recall_by_conflict_counts_crashes_only_and_missed_ones_too():
    counter, alarm, _ = make_counter(hours=500)
    tallies = counter.summarize(alarm, 4)["found_by_conflict"]
    assert [(row["conflict"], row["count"], row["of"]) for row in tallies] == [
        ("struck", 10, 11),
        ("side", 4, 10),
        ("", 2, 4),
    ]
    assert tallies[-1]["share"] is None
    without_conflicts = replace(counter, conflict=np.full(len(counter.conflict), ""))
    assert without_conflicts.summarize(alarm, 4)["found_by_conflict"] == []


def test_threshold_variants_widen_intervals_and_keep_point_estimates():
    counter, alarm, _ = make_counter(hours=500)
    fixed = counter.summarize(alarm, 4)
    assert counter.summarize(np.array([alarm] * 5), 4) == fixed
    varied = counter.summarize(
        np.array([alarm, alarm, np.ones_like(alarm), np.zeros_like(alarm)]), 4
    )
    assert varied["per_near_crash"]["share"] == {"value": 5 / 20, "low": 0, "high": 1}
    assert varied["per_1000_hours"]["value"] == fixed["per_1000_hours"]["value"]
    assert varied["per_1000_hours"]["high"] > 5 * fixed["per_1000_hours"]["high"]
    assert varied["precision"]["share"]["value"] == fixed["precision"]["share"]["value"]

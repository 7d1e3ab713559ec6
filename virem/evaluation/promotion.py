"""Champion-challenger test, which decides whether a candidate replaces the current model.

A study's labels are independent of both models, so they are used if there are enough. Verdicts
are biased towards the current model, which found every crash among them. On verdicts, both
models therefore rank only the reviewed events, as in pooled evaluation in information retrieval.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from signals.levels import get_level_names
from signals.store import Store
from virem.card import ModelCard
from virem.evaluation.metrics import MIN_EVENTS, GroundTruth, Scorer
from virem.evaluation.splits import build_ground_truth
from virem.model import VIREM

MIN_RECALL = 0.8
"""Minimum recall of the confirmed crashes at the candidate's own threshold."""


class PairedScores(NamedTuple):
    """PR-AUC of both models for one level or worse."""

    level: str
    crashes: int
    new: float
    current: float


def find_promotion_blocker(
    training: Store, study: Store | None, reviewed: Store | None, grades: bool
) -> str | None:
    """Return why no candidate trained on `training` could be promoted, or None.

    Args:
        training: Training windows.
        study: Held-out windows with a study's labels, if any.
        reviewed: Held-out windows labelled by verdicts, if any.
        grades: Whether the current model grades crashes.
    """
    if not _is_testable(study):
        labelled = _select_reviewed(reviewed) if reviewed else None
        crash_count = 0 if labelled is None else int((labelled.windows.y > 0).sum())
        dismissed_count = 0 if labelled is None else len(labelled.windows) - crash_count
        if min(crash_count, dismissed_count) < MIN_EVENTS:
            return (
                f"a fair comparison needs {MIN_EVENTS} crashes among the held-out vehicles that it "
                f"has not seen, and they have {max(crash_count, study.crashes if study else 0)}"
                + f", with {dismissed_count} of the {MIN_EVENTS} dismissed events needed"
                * bool(crash_count)
            )
    crash = training.windows.y > 0
    if not crash.any() or crash.all():
        return "the training vehicles lack either crashes or normal driving"
    graded_count = int(training.windows.graded[crash].sum())
    if grades and graded_count < MIN_EVENTS:
        return (
            f"it grades crashes, and a new one needs {MIN_EVENTS} graded crashes to learn that "
            f"from, where the training vehicles have {graded_count}"
        )
    return None


def evaluate_candidate(
    candidate: VIREM, current: VIREM, study: Store | None, reviewed: Store | None
) -> tuple[bool, str, list[PairedScores]]:
    """Test that `candidate` is no worse in PR-AUC, for any crash and on average over the levels.

    `study` and `reviewed` are as in `find_promotion_blocker`, which must have returned None.

    Returns:
        Whether to promote it, the reason, and both models' scores by level.
    """
    if study and _is_testable(study):
        tested, description = study, "held-out crashes"
    else:
        assert reviewed is not None
        tested = _select_reviewed(reviewed)
        description = "reviewed crashes of the held-out vehicles"
    scores = _score_models(candidate, current, tested.windows.inputs, build_ground_truth(tested))
    gains = [row.new - row.current for row in scores]
    if gains[0] < 0:
        return False, f"the new one is worse at finding the {description}", scores
    if sum(gains) < 0:
        return False, f"the new one is worse at grading the {description}", scores
    if tested is not study and reviewed and (fault := _find_threshold_fault(candidate, reviewed)):
        return False, fault, scores
    return True, f"it is no worse on the {tested.crashes} {description}", scores


def _is_testable(study: Store | None) -> bool:
    return study is not None and study.crashes >= MIN_EVENTS and not study.windows.y.all()


def _select_reviewed(reviewed: Store) -> Store:
    windows = reviewed.windows
    return replace(
        reviewed, windows=windows[(windows.y > 0) | windows.near_crash | windows.baseline]
    )


def _score_models(
    candidate: VIREM, current: VIREM, X: np.ndarray, truth: GroundTruth
) -> list[PairedScores]:
    scorer = Scorer(truth, resamples=0)
    predictions = [model.predict_at_least(X) for model in (candidate, current)]
    rows = []
    for level, name in enumerate(get_level_names(min(candidate.levels_, current.levels_)), start=1):
        if (crash_count := truth.count_events(level)) >= MIN_EVENTS:
            new, old = (scorer.compute_pr_auc(p[:, level - 1], level)[0] for p in predictions)
            rows.append(PairedScores(name, crash_count, float(new), float(old)))
    return rows


def _find_threshold_fault(candidate: VIREM, reviewed: Store) -> str | None:
    """Return why the candidate's threshold gives too low a recall or too many alarms, or None."""
    windows, reviewed_count = reviewed.windows, len(_select_reviewed(reviewed).windows)
    alarm = (
        candidate.predict_at_least(windows.inputs)[:, 0]
        >= ModelCard.from_model(candidate).threshold
    )
    if (recall := alarm[windows.y > 0].mean()) < MIN_RECALL:
        return f"the new one would list only {recall:.0%} of the held-out confirmed crashes"
    if (listed := windows.weight[alarm].sum()) > 2 * reviewed_count:
        return f"the new one would list {listed:,.0f} events where {reviewed_count:,} were reviewed"
    return None

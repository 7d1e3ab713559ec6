"""Training and evaluation of event profiles on a window store."""

from typing import TypedDict

import numpy as np

from signals.levels import get_level_names
from signals.store import Windows
from virem.card import ModelCard
from virem.evaluation.bootstrap import Bootstrap, Estimate, divide_or_nan, estimate_interval
from virem.evaluation.cross_validation import Predictions
from virem.evaluation.metrics import MIN_EVENTS
from virem.evaluation.splits import select_unseen_vehicles
from virem.structured.profile import OUTPUTS, Profiler, find_errors, find_majority_profile

MIN_TRAINING_EVENTS = 20


class ProfileScores(TypedDict):
    exact_match: Estimate
    hamming: Estimate
    accuracy: dict[str, Estimate]


class ProfileEvaluation(TypedDict):
    events: int
    crashes: int
    scores: dict[str, ProfileScores]
    """By method. Empty with fewer than `MIN_EVENTS` events, or with one vehicle."""


def select_described_events(windows: Windows) -> Windows:
    """Return the crashes and near-crashes that have a conflict or a reaction label."""
    event = (windows.y > 0) | windows.near_crash
    return windows[event & ((windows.conflict != "") | (windows.reaction != ""))]


def build_profile_labels(events: Windows, graded: bool) -> np.ndarray:
    """Return string labels of shape (n, 3). If `graded`, ungraded crashes have severity ""."""
    names = get_level_names(4) if graded else ("crash",) * 4
    severity = np.array(["near-crash", *names])[events.y]
    severity[~events.graded & graded] = ""
    return np.column_stack([severity, events.conflict, events.reaction]).astype(str)


def fit_profiler(windows: Windows, graded: bool, seed: int) -> Profiler | None:
    """Fit a profiler, or return None with fewer than `MIN_TRAINING_EVENTS` described events."""
    events = select_described_events(windows)
    if len(events) < MIN_TRAINING_EVENTS:
        return None
    return Profiler.fit(events.X, build_profile_labels(events, graded), events.vehicle, seed)


def evaluate_profiler(
    profiler: Profiler, predictions: Predictions, resamples: int, seed: int
) -> ProfileEvaluation:
    """Score the profiler and its baselines on the test vehicles of `predictions`.

    For each cross-validation model, all three are refitted on that model's training vehicles.
    """
    store, graded = predictions.store, predictions.model.levels_ > 1
    events, predicted = [], []
    for model_index in np.unique(predictions.scored_by):
        is_tested = predictions.scored_by == model_index
        tested = select_described_events(predictions.tested.windows[is_tested])
        unseen = select_unseen_vehicles(
            store, ModelCard.from_model(predictions.models[model_index])
        )
        seen = store.select_vehicles({*store.vehicles} - {*unseen.vehicles})
        training = select_described_events(seen.windows)
        joint = fit_profiler(training, graded, seed) if model_index else profiler
        if joint and len(tested):
            events.append(tested)
            predicted.append({"joint": joint.predict(tested.X)})
            if len(training) >= MIN_TRAINING_EVENTS:
                predicted[-1] |= predict_baselines(training, tested.X, graded, seed)
    if not events:
        return {"events": 0, "crashes": 0, "scores": {}}

    tested, scores = Windows.concatenate(events), {}
    if len(tested) >= MIN_EVENTS and len(set(tested.vehicle)) > 1:
        truth = build_profile_labels(tested, graded)
        bootstrap = Bootstrap(tested.vehicle, resamples, seed)
        scores = {
            name: score_profiles(truth, np.vstack([fold[name] for fold in predicted]), bootstrap)
            for name in predicted[0]
            if all(name in fold for fold in predicted)
        }
    return {"events": len(tested), "crashes": int((tested.y > 0).sum()), "scores": scores}


def predict_baselines(
    training: Windows, X: np.ndarray, graded: bool, seed: int
) -> dict[str, np.ndarray]:
    """Return the (n, 3) profiles that independent classifiers and the majority predict for X."""
    labels = build_profile_labels(training, graded)
    independent = Profiler.fit(training.X, labels, training.vehicle, seed, joint=False)
    return {
        "independent": independent.predict(X),
        "majority": np.tile(find_majority_profile(labels), (len(X), 1)),
    }


def score_profiles(truth: np.ndarray, predicted: np.ndarray, bootstrap: Bootstrap) -> ProfileScores:
    """Return exact-match accuracy, Hamming distance and per-output accuracy of (n, 3) labels."""
    errors, known, total = find_errors(truth, predicted), truth != "", bootstrap.compute_totals
    events = total(np.ones(len(truth)))
    return {
        "exact_match": estimate_interval(total(errors.sum(axis=1) == 0) / events),
        "hamming": estimate_interval(total(errors.sum(axis=1)) / events),
        "accuracy": {
            name: estimate_interval(1 - divide_or_nan(total(is_wrong), total(is_known)))
            for name, is_wrong, is_known in zip(OUTPUTS, errors.T, known.T, strict=True)
            if is_known.sum() >= MIN_EVENTS
        },
    }

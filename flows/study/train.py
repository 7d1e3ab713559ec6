"""The train stage: hold out some folds, fit on the rest, and write the model with its card."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from flows.config import Config
from flows.config.study import TrainSettings
from signals.store import Store, Windows
from virem.card import ModelCard
from virem.evaluation.metrics import MIN_EVENTS
from virem.evaluation.profiles import fit_profiler
from virem.evaluation.splits import choose_held_out_folds, drop_folds, should_cross_validate
from virem.evaluation.thresholds import choose_threshold, compute_false_alarm_curve
from virem.model import VIREM

NEAR_CRASH_BETA = 1.0
"""The near-crash threshold maximises F1: a miss and a false listing cost the same."""


def train_model(store: Store, model_directory: Path, settings: TrainSettings) -> VIREM:
    """Fit on all but the held-out folds, and save the model and any profiler."""
    training = drop_folds(store, choose_held_out_folds(store, settings.held_out_folds))
    model = fit_model(training, settings)
    model.save(model_directory)
    if profiler := fit_profiler(training.windows, model.levels_ > 1, settings.seed):
        profiler.save(model_directory)
    return model


def resolve_train_settings(store: Store, config: Config) -> TrainSettings:
    """Return `config.train`, with no folds held out if the report will be cross-validated."""
    settings = config.train
    if settings.held_out_folds is None:
        held_out = store.select_folds(choose_held_out_folds(store))
        if should_cross_validate(store, held_out, config.report.cross_validate):
            return settings.model_copy(update={"held_out_folds": []})
    return settings


def fit_model(store: Store, settings: TrainSettings) -> VIREM:
    """Fit a model on all of the store's windows, and attach its card."""
    windows = store.windows
    model = VIREM(
        preset=settings.preset,
        levels=store.levels if windows.graded[windows.y > 0].any() else 1,
        steps=settings.steps,
        device=settings.device,
        random_state=settings.seed,
    )
    model.fit(
        windows.inputs,
        windows.y,
        groups=windows.vehicle,
        sample_weight=windows.weight,
        graded=windows.graded,
        near_crash=windows.near_crash,
    )
    _build_card(store, model, settings).attach(model)
    return model


def _build_card(store: Store, model: VIREM, settings: TrainSettings) -> ModelCard:
    """Extend the card that fitting left, with thresholds from out-of-fold probabilities."""
    card, windows, p_crash = ModelCard.from_model(model), store.windows, model.held_out_
    crash_mask, sampled_trips = windows.y > 0, set(windows.trip)
    trips = zip(store.trips.name, store.trips.fingerprint, strict=True)
    point = choose_threshold(p_crash, crash_mask, windows.weight, windows.vehicle, settings.beta)
    near_crash_threshold = _choose_near_crash_threshold(
        windows, model.held_out_near_crash_, ~crash_mask & (p_crash < point["threshold"])
    )
    normal_scores = p_crash[~crash_mask], windows.weight[~crash_mask]
    curve = compute_false_alarm_curve(*normal_scores, store.hours) if store.continuous else []
    return replace(
        card,
        folds_seen=np.unique(store.trips.fold).tolist(),
        vehicles_seen=store.vehicles,
        recordings_seen=sorted(fingerprint for name, fingerprint in trips if name in sampled_trips),
        grouped_by=store.grouped_by,
        hours=store.hours,
        windows=len(windows),
        crashes=dict(sorted(Counter(windows.label[crash_mask]).items())),
        crash_rate=float(np.average(crash_mask, weights=windows.weight)),
        threshold=point["threshold"],
        near_crash_threshold=near_crash_threshold or card.near_crash_threshold,
        operating_point=dict(point),
        false_alarms=curve,
        simulated=store.simulated,
        label_origin=store.label_origin,
        settings=settings.model_dump(mode="json"),
        notes=["It was trained on simulated driving."] if store.simulated else [],
    )


def _choose_near_crash_threshold(
    windows: Windows, p_near_crash: np.ndarray, mask: np.ndarray
) -> float | None:
    """Choose among the windows in `mask`. Return None if they cannot support a choice."""
    scores, labels = p_near_crash[mask], windows.near_crash[mask]
    if min(labels.sum(), (~labels).sum()) < MIN_EVENTS or not np.ptp(scores):
        return None
    weight, groups = windows.weight[mask], windows.vehicle[mask]
    return choose_threshold(scores, labels, weight, groups, NEAR_CRASH_BETA)["threshold"]

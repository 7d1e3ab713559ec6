"""The retrain stage: try a model trained on the labels alone, or else fine-tune the starter."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from flows.config import Config
from flows.fleet.retrain.fleet import ScannedFleet
from flows.fleet.retrain.labels import Feedback, FleetLabels, read_labels
from flows.runtime import console
from flows.runtime.outputs import MODEL_DIRECTORY, STORE_FILE
from flows.storage.checksums import hash_file
from flows.storage.model_registry import ModelRegistry
from flows.study.train import train_model
from signals.context import Channel
from signals.store import Store, split_inputs
from virem.card import ModelCard
from virem.evaluation.promotion import PairedScores, evaluate_candidate, find_promotion_blocker
from virem.evaluation.splits import drop_folds, select_unseen_vehicles
from virem.model import VIREM
from virem.paths import MODEL_FILE, STARTER_DIRECTORY

DEFAULT_HELD_OUT_FOLDS = [0]
VERTICAL_DROPOUT = 0.15
"""The fraction of training windows whose vertical axis is removed."""

_VERTICAL_CHANNELS = [2, Channel.MEAN_Z, Channel.VERTICAL_JERK]


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str
    scores: list[PairedScores] = field(default_factory=list)

    def __str__(self) -> str:
        outcome = "A new model is promoted" if self.promoted else "The model stays"
        return f"{outcome}: {self.reason}."


def retrain_model(fleet: ScannedFleet, labels: FleetLabels | None = None) -> Decision:
    """Learn from the fleet's labels, and promote the result if it should replace the current model.

    Args:
        fleet: The scan's directory and the configuration.
        labels: By default they are read with `read_labels`.
    """
    labels = labels or read_labels(fleet)
    with ModelRegistry.open_locked(fleet.registry_directory) as registry:
        current = VIREM.load(fleet.get_current_model(), fleet.config.train.device)
        card = ModelCard.from_model(current)
        trained = _train_candidate(labels, current, fleet.config, registry)
        may_fine_tune = card.generic and (card.adaptation or fleet.config.scan.model is None)
        if trained.promoted or not may_fine_tune or labels.store is None:
            return trained
        tuned = _promote_fine_tuned(labels.build_feedback(), registry)
    reason = f"{tuned.reason}. No model trained on the labels alone replaces it: {trained.reason}"
    return Decision(tuned.promoted, reason, trained.scores)


def save_fleet_model(model: VIREM, directory: Path) -> None:
    """Save a model for promotion. It must also scan logs that have no vertical axis."""
    replace(ModelCard.from_model(model), vertical_optional=True).attach(model)
    model.save(directory)


def _promote_fine_tuned(feedback: Feedback, registry: ModelRegistry) -> Decision:
    """It needs no held-out test: it differs from the starter only by what reviewers have said."""
    name = _compute_model_name(hash_file(STARTER_DIRECTORY / MODEL_FILE), feedback)
    if reason := _describe_repetition(name, registry):
        return Decision(False, reason)
    with registry.open_staging_directory() as staging_directory:
        _fine_tune_starter(feedback).save(staging_directory / MODEL_DIRECTORY)
        registry.promote(staging_directory, name)
    return Decision(True, f"the starter has learnt from {len(feedback.y):,} labelled events")


def _fine_tune_starter(feedback: Feedback) -> VIREM:
    if not len(feedback.y):
        return VIREM.load(STARTER_DIRECTORY, "cpu")
    from virem.starter.feedback import learn_from_verdicts

    with console.show_progress("Learning from the verdicts"):
        return learn_from_verdicts(*feedback)


def _train_candidate(
    labels: FleetLabels, current: VIREM, config: Config, registry: ModelRegistry
) -> Decision:
    """Train on all but the permanently held-out folds, and compare both models on those."""
    if (store := labels.store) is None:
        return Decision(False, "there are no verdicts, claims or labelled study to learn from")
    folds = config.train.held_out_folds or DEFAULT_HELD_OUT_FOLDS
    settings = config.train.model_copy(update={"held_out_folds": folds})
    card = ModelCard.from_model(current)
    study, reviewed = (
        part and select_unseen_vehicles(part.select_folds(folds), card)
        for part in (labels.study, labels.reviewed)
    )
    training = drop_folds(store, folds)
    if reason := find_promotion_blocker(training, study, reviewed, current.levels_ > 1):
        return Decision(False, reason)

    windows = store.windows
    columns = (
        windows.X,
        windows.context,
        windows.y,
        windows.graded,
        windows.near_crash,
        windows.fold,
    )
    name = _compute_model_name(settings.model_dump_json(exclude={"device"}), columns)
    if reason := _describe_repetition(name, registry):
        return Decision(False, reason)

    with registry.open_staging_directory() as staging_directory:
        model_directory = staging_directory / MODEL_DIRECTORY
        with console.show_progress("Training"):
            candidate = train_model(_apply_vertical_dropout(store), model_directory, settings)
        save_fleet_model(candidate, model_directory)
        store.write(staging_directory / STORE_FILE)
        if card.adaptation:  # It has learnt the held-out verdicts, so it is rebuilt without them.
            current = _fine_tune_starter(labels.build_feedback(folds))
        is_no_worse, reason, scores = evaluate_candidate(candidate, current, study, reviewed)
        if is_no_worse:
            registry.promote(staging_directory, name)
        else:
            reason += (
                f". It is kept as {registry.keep_candidate(staging_directory)}, for `virem promote`"
            )
        return Decision(is_no_worse, reason, scores)


def _compute_model_name(settings: str, columns: Iterable[np.ndarray]) -> str:
    """Name a model by its settings and data, since weights differ from one device to another."""
    digest = hashlib.sha256(settings.encode())
    for column in columns:
        digest.update(column.tobytes())
    return digest.hexdigest()[:12]


def _describe_repetition(name: str, registry: ModelRegistry) -> str | None:
    if name in registry.promoted[-1:]:
        return "nothing has changed since it was made"
    if name in registry.withdrawn:
        return "the same data and settings gave the model that was rolled back"
    return None


def _apply_vertical_dropout(store: Store) -> Store:
    if not store.axes[2]:
        return store
    inputs = store.windows.inputs.copy()
    is_kept = np.random.default_rng(0).random(len(inputs)) >= VERTICAL_DROPOUT
    inputs[..., _VERTICAL_CHANNELS] *= is_kept[:, None, None]
    X, context = split_inputs(inputs)
    return replace(store, windows=replace(store.windows, X=X, context=context))

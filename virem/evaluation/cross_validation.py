"""Out-of-sample predictions: each window is scored by a model that never saw its vehicle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from signals.errors import InputError
from signals.store import Store
from virem.card import ModelCard
from virem.detection.guarantees import LARGE_DELTA_V_KMH, find_guarantees, may_be_guaranteed
from virem.detection.lists import EventList, assign_lists
from virem.evaluation.metrics import GroundTruth
from virem.evaluation.splits import (
    build_ground_truth,
    find_unseen_vehicles,
    select_unseen_vehicles,
    should_cross_validate,
)
from virem.evaluation.thresholds import THRESHOLD_QUANTILE_COUNT
from virem.model import VIREM

MIN_SHARED_CRASH_FRACTION = 0.9
"""Of a model's training crashes, in the store. A few may have been relabelled since."""

Refit = Callable[[list[int]], Sequence[VIREM]]
"""Maps folds to a model for each, fitted on the rest of the store."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """The test windows of a store, and the models that score them."""

    store: Store
    tested: Store
    """The vehicles that the first model, or a refit, has not seen."""
    models: Sequence[VIREM]
    """The model under report, followed by any refits."""
    scored_by: np.ndarray
    """For each tested window, the index of the model that scores it."""

    @property
    def model(self) -> VIREM:
        return self.models[0]

    @property
    def levels(self) -> int:
        """The number of levels that both the labels and the model have."""
        return min(self.store.levels, self.model.levels_)

    @cached_property
    def cards(self) -> list[ModelCard]:
        return [ModelCard.from_model(model) for model in self.models]

    @cached_property
    def truth(self) -> GroundTruth:
        return build_ground_truth(self.tested)

    @cached_property
    def inputs(self) -> Tensor:
        """The (windows, 51, 15) model inputs of the tested windows, on the model's device."""
        return torch.as_tensor(self.tested.windows.inputs, device=self.model.device_)

    @cached_property
    def at_least(self) -> np.ndarray:
        """(windows, levels): P(y ≥ m)."""
        return self.predict(self.inputs)

    @property
    def p_near_crash(self) -> np.ndarray:
        return self._scan_results[0]

    @property
    def lists(self) -> np.ndarray:
        """The `EventList` to which a scan with its model would assign each window."""
        return self._scan_results[1][0]

    @property
    def alarm_variants(self) -> np.ndarray:
        """(1 + variants, windows): the alarms at each model's threshold, then at resampled ones.

        Refits share most of their training data, so their thresholds are moved together.
        """
        return self._scan_results[1] == EventList.CRASHES

    @property
    def alarm(self) -> np.ndarray:
        """The windows that are listed as crashes."""
        return self.lists == EventList.CRASHES

    @cached_property
    def _scan_results(self) -> tuple[np.ndarray, np.ndarray]:
        inputs, peak_g = self.inputs.numpy(force=True), self.tested.windows.peak_g
        p_near_crash = np.zeros(len(inputs))
        lists = np.zeros((1 + THRESHOLD_QUANTILE_COUNT, len(inputs)), np.int8)
        for index in np.unique(self.scored_by):
            mask = self.scored_by == index
            p_near_crash[mask], lists[:, mask] = _apply_scan_rule(
                self.models[index], inputs[mask], peak_g[mask]
            )
        return p_near_crash, lists

    def predict(self, inputs: Tensor, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return P(y ≥ m) for `inputs`, which replace those `rows` of the tested windows."""
        at_least = np.zeros((len(inputs), self.levels))
        scored_by = self.scored_by[rows]
        for index in np.unique(scored_by):
            mask = scored_by == index
            batch = inputs if mask.all() else inputs[mask]
            probabilities = self.models[index].at_least_on_device(batch).numpy(force=True)
            # A refit whose training folds had no graded crash gives only the first column.
            at_least[mask, : probabilities.shape[1]] = probabilities[:, : self.levels]
        return at_least


def predict_out_of_sample(
    store: Store, model: VIREM, cross_validate: bool | None, refit: Refit
) -> Predictions:
    """Test on the vehicles that `model` has not seen, and cross-validate if they are too few.

    Args:
        store: The labelled windows.
        model: The model under report.
        cross_validate: None decides by the number of held-out crashes.
        refit: Called only if `can_reproduce_model`, with the folds that `model` has seen.
    """
    card = ModelCard.from_model(model)
    held_out, reproducible = select_unseen_vehicles(store, card), can_reproduce_model(card, store)
    model_index_by_vehicle, models = dict.fromkeys(held_out.vehicles, 0), [model]
    if reproducible and should_cross_validate(store, held_out, cross_validate):
        seen = store.select_vehicles(set(store.vehicles) - set(held_out.vehicles))
        if folds := np.unique(seen.windows.fold).tolist():
            models += refit(folds)
        for index, fold in enumerate(folds, start=1):
            # A refit may have seen some of its fold's events in pre-training.
            vehicles = find_unseen_vehicles(
                seen.select_folds([fold]), ModelCard.from_model(models[index])
            )
            model_index_by_vehicle |= dict.fromkeys(vehicles, index)
        # A vehicle without windows needs no model, but its hours and missed crashes count.
        model_index_by_vehicle |= dict.fromkeys(set(seen.vehicles) - set(seen.windows.vehicle), 0)

    tested = store.select_vehicles(model_index_by_vehicle)
    windows = tested.windows
    if not (windows.y > 0).any() or not (windows.y == 0).any():
        remedy = (
            "Use a store with more vehicles, or set report.cross_validate = true."
            if reproducible
            else "It cannot be cross-validated, because training on this store would not give this "
            "model. Use a store of other vehicles, or report on a model from `virem train`."
        )
        raise InputError(
            f"The model has seen {len(store.vehicles) - len(tested.vehicles):,} of the store's "
            f"{len(store.vehicles):,} vehicles or trips in training or pre-training. Those that it "
            f"has not seen have no crash, or no normal driving, to test it on. {remedy}"
        )
    scored_by = np.array([model_index_by_vehicle[vehicle] for vehicle in windows.vehicle])
    return Predictions(store, tested, models, scored_by)


def can_reproduce_model(card: ModelCard, store: Store) -> bool:
    """Return whether `virem train`, applied to vehicles of `store`, gave the model of `card`.

    The starter and a model fitted in Python record no training settings.
    """
    if not card.settings:
        return False
    seen_count = store.crashes - select_unseen_vehicles(store, card).crashes
    return seen_count >= MIN_SHARED_CRASH_FRACTION * sum(card.crashes.values())


def _apply_scan_rule(
    model: VIREM, inputs: np.ndarray, peak_g: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return P(near-crash), and the (1 + variants, n) lists at the model's threshold variants."""
    card, outcomes = ModelCard.from_model(model), model.predict_outcomes(inputs)
    guaranteed = may_be_guaranteed(inputs[..., :3], LARGE_DELTA_V_KMH)
    passes_gate = guaranteed | model.screen(inputs[..., :3])
    guaranteed[guaranteed] = find_guarantees(inputs[guaranteed], LARGE_DELTA_V_KMH) > 0
    variants = card.operating_point.get("resampled", [card.threshold] * THRESHOLD_QUANTILE_COUNT)
    columns = outcomes[:, 0], outcomes[:, -2], outcomes[:, -1], guaranteed, peak_g
    lists = [
        assign_lists(*columns, threshold=threshold, near_crash_threshold=card.near_crash_threshold)
        for threshold in (card.threshold, *variants)
    ]
    return outcomes[:, -2], np.where(passes_gate, lists, EventList.NONE)

from dataclasses import replace

import numpy as np
import pytest

from flows.study.train import _choose_near_crash_threshold
from signals.errors import InputError
from virem import VIREM
from virem.card import ModelCard
from virem.evaluation.splits import choose_held_out_folds, select_unseen_vehicles


@pytest.fixture(scope="module")
def card(small_model):
    return ModelCard.from_model(VIREM.load(small_model))


def test_no_vehicle_is_on_both_sides_of_the_split(small_store, card):
    held_out = select_unseen_vehicles(small_store, card)
    assert sorted(card.vehicles_seen + held_out.vehicles) == small_store.vehicles
    assert not set(held_out.windows.fold) & set(card.folds_seen)
    assert held_out.crashes > 0


def test_the_card_describes_the_training_vehicles_only(small_store, card):
    training = small_store.select_vehicles(card.vehicles_seen)
    assert card.hours == pytest.approx(training.hours)
    assert card.crashes["L1"] == (training.windows.y == 4).sum()
    assert card.crash_rate == pytest.approx((training.windows.y > 0).mean())
    assert card.simulated
    assert card.find_threshold(0) > card.find_threshold(1e5)


def test_near_crash_threshold_separates_the_classes_or_is_not_chosen(small_store):
    windows = small_store.windows
    scores, mask = np.where(windows.near_crash, 0.3, 0.1), windows.y == 0
    assert 0.1 < _choose_near_crash_threshold(windows, scores, mask) <= 0.3
    assert _choose_near_crash_threshold(windows, 0 * scores, mask) is None
    assert _choose_near_crash_threshold(windows, scores, mask & ~windows.near_crash) is None


def test_a_vehicle_under_a_new_name_is_still_seen(small_store, card):
    tables = {name: getattr(small_store, name) for name in ("windows", "unmatched", "trips")}
    renamed = {
        name: replace(table, vehicle="new " + table.vehicle) for name, table in tables.items()
    }
    held_out = select_unseen_vehicles(replace(small_store, **renamed), card)
    assert held_out.vehicles == [
        f"new {name}" for name in select_unseen_vehicles(small_store, card).vehicles
    ]


def test_the_held_out_folds_grow_until_they_hold_crashes(small_store):
    windows = small_store.windows
    late_folds_only = replace(small_store, windows=windows[(windows.y == 0) | (windows.fold >= 3)])
    assert choose_held_out_folds(small_store) == [0]
    assert 3 in choose_held_out_folds(late_folds_only)
    assert 4 not in choose_held_out_folds(late_folds_only)
    with pytest.raises(InputError, match="leaves no crashes"):
        choose_held_out_folds(late_folds_only, [3, 4])


def test_one_vehicle_is_too_few_to_split(small_store, virem, tmp_path):
    small_store.select_vehicles(small_store.vehicles[:1]).write(tmp_path / "w.h5")
    result = virem("train", tmp_path / "w.h5", "--out", tmp_path / "model")
    assert result.status == 2
    assert "Too few vehicles to split" in result.err
    assert not (tmp_path / "model").exists()


def test_training_is_reproducible_by_seed(small_store, virem, tmp_path):
    store, model, config = tmp_path / "w.h5", tmp_path / "model", tmp_path / "quick.toml"
    small_store.write(store)
    config.write_text("[train]\npreset = 'paper'\nsteps = 5")

    def train_with_seed(seed):
        assert virem("train", store, "--out", model, "--config", config, "--seed", seed).status == 0
        return (model / "model.safetensors").read_bytes()

    assert train_with_seed(1) == train_with_seed(1) != train_with_seed(2)
    assert "something else" in virem("train", store, "--out", tmp_path).err

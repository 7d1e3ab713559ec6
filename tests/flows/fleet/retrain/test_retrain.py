from dataclasses import replace

import numpy as np
import pytest

from flows.config import load_config
from flows.config.study import TrainSettings
from flows.fleet.retrain import stage
from flows.fleet.retrain.fleet import ScannedFleet
from flows.fleet.retrain.labels import FleetLabels, read_labels
from flows.fleet.review.stage import import_verdicts
from flows.fleet.scan.stage import scan_logs
from flows.study.train import train_model
from signals.simulator import Fleet, write_fleet
from signals.store import Store
from virem import VIREM
from virem.card import ModelCard
from virem.evaluation.promotion import evaluate_candidate, find_promotion_blocker


def get_current_model(config):
    return ScannedFleet.from_config(config).get_current_model()


def retrain_on_study(store, config):
    return stage.retrain_model(ScannedFleet.from_config(config), FleetLabels(study=store))


def replace_columns(store, **columns):
    return replace(store, windows=replace(store.windows, **columns))


def shuffle_training_folds(store):
    """Nothing can be learnt from its training folds. Fold 0 is as it was."""
    X, training = store.windows.X.copy(), store.windows.fold != 0
    X[training] = np.random.default_rng(0).permutation(X[training])
    return replace_columns(store, X=X)


@pytest.fixture(scope="module")
def untrained_model(small_store, tmp_path_factory):
    directory = tmp_path_factory.mktemp("untrained")
    train_model(
        shuffle_training_folds(small_store), directory, TrainSettings(preset="paper", steps=1)
    )
    return directory


@pytest.fixture
def configure_fleet(tmp_path, small_study):
    def configure(model):
        file = tmp_path / "fleet.toml"
        file.write_text(
            f"[train]\npreset = 'paper'\nsteps = 30\n[scan]\nmodel = '{model}'\n"
            f"[schedule]\ntrips = ['.']\nout = 'fleet'\nstudy_trips = ['{small_study.trips}']\n"
            f"study_events = '{small_study.events}'"
        )
        return file, load_config(file)

    return configure


def test_better_model_is_promoted_and_can_be_rolled_back(
    configure_fleet, virem, untrained_model, small_store
):
    file, config = configure_fleet(untrained_model)
    assert virem("rollback", file).status == 2
    assert "is promoted" in virem("retrain", file).out
    promoted = get_current_model(config)
    assert ModelCard.from_model(VIREM.load(promoted)).folds_seen == [1, 2, 3, 4]
    assert Store.read(promoted.with_name("windows.h5")).crashes == small_store.crashes

    assert virem("rollback", file).status == 0
    assert get_current_model(config) == untrained_model
    assert "rolled back" in retrain_on_study(small_store, config).reason
    assert get_current_model(config) == untrained_model


def test_worse_model_is_not_promoted(configure_fleet, virem, small_model, small_store):
    file, config = configure_fleet(small_model)
    decision = retrain_on_study(shuffle_training_folds(small_store), config)
    assert not decision.promoted
    assert decision.scores[0].new < decision.scores[0].current
    assert get_current_model(config) == small_model

    assert (
        virem(
            "promote", ScannedFleet.from_config(config).registry_directory / "candidate/model", file
        ).status
        == 0
    )
    assert get_current_model(config) != small_model


def test_under_ten_held_out_crashes_keep_the_model(configure_fleet, untrained_model, small_store):
    windows = small_store.windows
    held_out_crash = (windows.y > 0) & (windows.fold == 0)
    small_test_set = replace(
        small_store,
        windows=windows[~held_out_crash | (held_out_crash.cumsum() <= 9)],
        unmatched=small_store.unmatched[small_store.unmatched.y == 0],
    )
    decision = retrain_on_study(small_test_set, configure_fleet(untrained_model)[1])
    assert not decision.promoted
    assert "they have 9" in decision.reason


def test_graded_model_is_never_replaced_by_an_ungraded_one(
    configure_fleet, untrained_model, small_store
):
    y = small_store.windows.y
    ungraded = replace(replace_columns(small_store, y=y.clip(0, 1), graded=y == 0), levels=1)
    decision = retrain_on_study(ungraded, configure_fleet(untrained_model)[1])
    assert not decision.promoted
    assert "graded crashes" in decision.reason


def test_files_of_a_killed_training_are_deleted(configure_fleet, untrained_model, small_store):
    _, config = configure_fleet(untrained_model)
    stale_file = (
        ScannedFleet.from_config(config).registry_directory
        / ".candidate"
        / "model"
        / "half-written"
    )
    stale_file.parent.mkdir(parents=True)
    stale_file.touch()
    assert get_current_model(config) == untrained_model
    assert retrain_on_study(small_store, config).promoted
    assert not list(ScannedFleet.from_config(config).registry_directory.rglob("half-written"))


def test_verdicts_on_scanned_trips_join_the_study(
    configure_fleet, untrained_model, small_store, tmp_path
):
    _, config = configure_fleet(untrained_model)
    out = config.fleet.scan_directory
    trips, _ = write_fleet(Fleet(crashes=(0, 0, 0, 2), normal_trips=1), tmp_path / "new", seed=1)
    settings = config.scan.model_copy(update={"top": 2})
    detections = scan_logs([trips], out, settings, config.logs, report=False).detections
    (tmp_path / "verdicts.csv").write_text(f"id,verdict\n{detections['id'][0]},L1")
    import_verdicts(tmp_path / "verdicts.csv", out)

    store = read_labels(ScannedFleet.from_config(config)).store
    assert store.crashes == small_store.crashes + 1
    assert (store.label_origin, store.continuous) == ("scan", False)


def test_promoted_model_scans_logs_with_no_vertical_axis(
    configure_fleet, virem, untrained_model, tmp_path
):
    file, config = configure_fleet(untrained_model)
    assert "is promoted" in virem("retrain", file).out
    flat = Fleet(crashes=(0, 0, 0, 1), normal_trips=1, without_vertical=1)
    trips, _ = write_fleet(flat, tmp_path / "flat")
    settings = config.scan.model_copy(update={"false_alarms": 5, "model": None})
    result = scan_logs([trips], config.fleet.scan_directory, settings, config.logs, report=False)
    assert not result.skipped


def test_rolled_back_model_is_known_by_its_data_and_not_its_weights(
    configure_fleet, virem, untrained_model
):
    file, config = configure_fleet(untrained_model)
    virem("retrain", file)
    virem("rollback", file)
    cpu_config = config.model_copy(
        update={"train": config.train.model_copy(update={"device": "cpu"})}
    )
    assert "rolled back" in stage.retrain_model(ScannedFleet.from_config(cpu_config)).reason


def test_verdicts_alone_are_a_test_only_among_the_events_that_were_judged(small_store, small_model):
    windows, model = small_store.windows, VIREM.load(small_model)
    unjudged = replace_columns(small_store, near_crash=windows.y < 0, baseline=windows.y < 0)
    assert "dismissed events" in find_promotion_blocker(small_store, None, unjudged, grades=True)

    judged = replace_columns(
        unjudged, baseline=(windows.y == 0) & (np.arange(len(windows)) % 2 == 0)
    )
    assert find_promotion_blocker(small_store, None, judged, grades=True) is None
    is_unjudged = (windows.y == 0) & ~judged.windows.baseline
    crash_like = np.where(is_unjudged[:, None, None], windows.X[windows.y.argmax()], windows.X)
    before, after = (
        evaluate_candidate(model, model, None, s)
        for s in (judged, replace_columns(judged, X=crash_like))
    )
    assert before[2] == after[2]

from dataclasses import replace

import numpy as np
import pytest

from flows.config import Config, load_config
from flows.config.report import ReportSettings
from flows.config.study import TrainSettings
from flows.study.evaluation import evaluate_model
from flows.study.provenance import collect_provenance
from flows.study.train import resolve_train_settings, train_model
from reports.analysis.caveats import _check_leakage
from signals.errors import InputError
from signals.logs.files import discover_logs
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from virem import VIREM
from virem.card import ModelCard
from virem.detection.detector import detect_events
from virem.detection.lists import assign_event_lists
from virem.encoder.pretraining import compute_signatures
from virem.evaluation.cross_validation import predict_out_of_sample
from virem.evaluation.profiles import evaluate_profiler, select_described_events
from virem.evaluation.splits import MIN_HELD_OUT_CRASHES, should_cross_validate
from virem.structured.profile import Profiler


@pytest.fixture(scope="module")
def paper_model(small_store, tmp_path_factory):
    """A model of the paper preset, whose refits are fast."""
    directory = tmp_path_factory.mktemp("model")
    train_model(small_store, directory, TrainSettings(preset="paper", steps=3))
    return directory


def test_few_crashes_are_each_tested_once_by_a_model_that_never_saw_the_vehicle(
    small_store, paper_model
):
    evaluation = evaluate_model(small_store, paper_model, ReportSettings())
    windows = small_store.windows
    assert evaluation.truth.count_events(1) == small_store.crashes
    assert len(evaluation.models) > 2
    for index, model in enumerate(evaluation.models):
        mask, card = evaluation.scored_by == index, ModelCard.from_model(model)
        expected = model.predict_at_least(windows.X[mask])
        assert mask.any()
        assert not set(windows.vehicle[mask]) & set(card.vehicles_seen)
        assert evaluation.at_least[mask] == pytest.approx(expected, abs=1e-5)
        assert evaluation.alarm[mask][expected[:, 0] >= card.threshold].all()


def test_lists_and_probabilities_are_those_of_a_scan(small_study, small_store, small_model):
    evaluation = evaluate_model(small_store, small_model, ReportSettings(cross_validate=False))
    windows, settings = evaluation.tested.windows, LogSettings()
    logs = discover_logs([small_study.trips], settings).logs
    trips = [trip for log in logs if log.name in windows.trip for trip in read_log(log, settings)]
    results = detect_events(trips, evaluation.model, min_score=1)
    events = [event for result in results for event in result.events]
    row_by_peak = {
        peak: row for row, peak in enumerate(zip(windows.trip, windows.time, strict=True))
    }
    events = [event for event in events if (event.trip, event.key.time_s) in row_by_peak]
    rows = [row_by_peak[event.trip, event.key.time_s] for event in events]
    assert evaluation.alarm[rows].sum() > 0.8 * evaluation.alarm.sum() > 0
    assert evaluation.lists[rows].tolist() == assign_event_lists(events, evaluation.cards[0])
    expected = [(event.probabilities.crash, event.probabilities.near_crash) for event in events]
    actual = np.column_stack([evaluation.at_least[rows, 0], evaluation.p_near_crash[rows]])
    np.testing.assert_allclose(actual, expected, atol=0.02)  # The store's context is float16.


def test_without_cross_validation_only_unseen_vehicles_are_tested(small_store, paper_model):
    evaluation = evaluate_model(small_store, paper_model, ReportSettings(cross_validate=False))
    seen = set(ModelCard.from_model(evaluation.model).vehicles_seen)
    assert len(evaluation.models) == 1
    assert set(evaluation.tested.vehicles) == set(small_store.vehicles) - seen


def test_a_store_with_nothing_unseen_is_refused(small_store, paper_model):
    training = small_store.select_folds([3, 4])
    with pytest.raises(InputError, match="has not seen"):
        evaluate_model(training, paper_model, ReportSettings(cross_validate=False))


@pytest.mark.parametrize("origin", ["starter", "another store"])
def test_irreproducible_model_is_not_cross_validated(small_store, paper_model, tmp_path, origin):
    model = VIREM.load(paper_model)
    card = ModelCard.from_model(model)
    changes = {"settings": {}} if origin == "starter" else {"crashes": {"L1": 1000}}
    replace(card, **changes).attach(model)
    model.save(tmp_path)
    evaluation = evaluate_model(small_store, tmp_path, ReportSettings(cross_validate=True))
    assert len(evaluation.models) == 1
    assert set(evaluation.tested.vehicles) == set(small_store.vehicles) - set(card.vehicles_seen)
    metrics = collect_provenance(evaluation)
    assert f"Not tested: {len(card.vehicles_seen)} vehicles" in str(list(_check_leakage(metrics)))
    with pytest.raises(InputError, match="would not give this model"):
        evaluate_model(small_store.select_vehicles(card.vehicles_seen), tmp_path, ReportSettings())


def test_events_that_a_refit_saw_in_pretraining_are_not_tested(small_store, paper_model):
    model, windows = VIREM.load(paper_model), small_store.windows
    card = ModelCard.from_model(model)
    row = np.flatnonzero((windows.y == 4) & np.isin(windows.fold, card.folds_seen))[0]
    refit = VIREM.load(paper_model)
    ModelCard(crashes_seen=compute_signatures(windows.X[[row]]).tolist()).attach(refit)
    predictions = predict_out_of_sample(small_store, model, True, lambda f: [refit] * len(f))
    assert set(small_store.vehicles) - set(predictions.tested.vehicles) == {windows.vehicle[row]}


def test_a_cross_validated_run_saves_a_model_of_all_crashes_which_scores_none(
    small_store, tmp_path
):
    settings = TrainSettings(preset="paper", steps=3)
    model = train_model(
        small_store, tmp_path, resolve_train_settings(small_store, Config(train=settings))
    )
    assert sum(ModelCard.from_model(model).crashes.values()) == (small_store.windows.y > 0).sum()
    evaluation = evaluate_model(small_store, tmp_path, ReportSettings())
    assert evaluation.scored_by.min() == 1
    for index, refit in enumerate(evaluation.models[1:], start=1):
        scored = small_store.windows.vehicle[evaluation.scored_by == index]
        assert set(scored).isdisjoint(ModelCard.from_model(refit).vehicles_seen)
    tested = evaluate_profiler(Profiler.load(tmp_path), evaluation, 100, 0)
    assert tested["events"] == len(select_described_events(small_store.windows))

    chosen = settings.model_copy(update={"held_out_folds": [1]})
    assert resolve_train_settings(small_store, Config(train=chosen)) == chosen
    held_out = Config(train=settings, report=ReportSettings(cross_validate=False))
    assert resolve_train_settings(small_store, held_out) == settings


def test_one_unmeasurable_level_triggers_cross_validation(small_store):
    without_l1 = replace(small_store, windows=small_store.windows[small_store.windows.y < 4])
    assert without_l1.crashes >= MIN_HELD_OUT_CRASHES
    assert should_cross_validate(small_store, without_l1)
    assert not should_cross_validate(without_l1, without_l1)


def test_a_misspelt_fault_is_refused_before_any_work():
    with pytest.raises(InputError, match="no fault 'nosie'"):
        load_config(report={"faults": {"nosie": [0.1]}})

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from flows.config import Config
from flows.config.report import ReportSettings
from flows.config.study import TrainSettings
from flows.study import compare as stage
from reports.comparison import build_terminal_summary
from virem.baselines import SHRP2Triggers
from virem.evaluation.comparison import METHODS
from virem.evaluation.splits import choose_held_out_folds, iterate_splits, plan_test_folds


def make_config(cross_validate, shareable=False):
    report = ReportSettings(cross_validate=cross_validate, resamples=100, shareable=shareable)
    return Config(train=TrainSettings(steps=5), report=report)


@pytest.fixture(scope="module")
def store_file(small_store, tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "windows.h5"
    small_store.write(path)
    return path


def test_command_reports_requested_methods(virem, store_file, small_store, tmp_path):
    process = virem("compare", store_file, "--method", "peak-g, Triggers", "--out", tmp_path)
    assert process.status == 0
    assert "On simulated data" in process.out
    results = json.loads((tmp_path / "metrics.json").read_text())
    assert results["test"]["crashes"] == small_store.crashes
    peak, triggers = results["methods"]
    assert [len(method["scores"]["noisy"]) for method in (peak, triggers)] == [4, 1]
    assert "brier_skill" not in peak["scores"]["clean"][0]
    assert peak["scores"]["clean"] != peak["scores"]["noisy"]

    peak_pr_auc, trigger_pr_auc = (
        method["scores"]["clean"][0]["pr_auc"] for method in (peak, triggers)
    )
    difference = triggers["less_first"]["clean"][0]["pr_auc"]
    assert difference["value"] == pytest.approx(trigger_pr_auc["value"] - peak_pr_auc["value"])
    assert difference["high"] - difference["low"] < sum(
        estimate["high"] - estimate["low"] for estimate in (peak_pr_auc, trigger_pr_auc)
    )

    windows = small_store.windows
    score = SHRP2Triggers().fit(windows.X, windows.y).predict_at_least(windows.X)[:, 0]
    on_windows = average_precision_score(windows.y > 0, score, sample_weight=windows.weight)
    matched_fraction = (windows.y > 0).sum() / small_store.crashes
    assert trigger_pr_auc["value"] == pytest.approx(on_windows * matched_fraction)

    for method in peak, triggers:
        curve = method["curves"][0]
        area = np.diff([0, *curve["recall"]]) @ curve["precision"]
        assert area == pytest.approx(method["scores"]["clean"][0]["pr_auc"]["value"], abs=0.01)
    assert (tmp_path / "figures/panels" / "precision-recall-L1.svg").read_text().count(
        "Peak g"
    ) == 1

    table = pl.read_csv(tmp_path / "tables/scores-clean-L4.csv")
    assert difference["value"] in table["Δ PR-AUC"]
    assert (tmp_path / "figures/precision-recall.pdf").exists()

    saved = pl.read_csv(tmp_path / "predictions.csv").drop_nulls("time")
    assert saved["triggers.p_crash"].to_numpy() == pytest.approx(score)
    assert saved["trip"].to_list() == windows.trip.tolist()
    assert "peak-g.p_at_least_L1" in saved.columns
    assert "triggers.p_at_least_L1" not in saved.columns

    page = (tmp_path / "report.html").read_text()
    assert "Simulated data" in page
    assert "SHRP2 triggers" in page
    assert not any(vehicle in page for vehicle in small_store.vehicles)
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")


def test_parallel_run_matches_sequential_and_shareable_omits_predictions(
    small_store, tmp_path, monkeypatch
):
    names, scores = ["paper-v1", "triggers", "peak-g", "gamma-nn"], []
    for cores in 1, 2:
        monkeypatch.setattr(stage, "count_usable_cores", lambda cores=cores: cores)
        results = stage.compare_methods(
            small_store, names, tmp_path, make_config(False, shareable=True)
        )
        assert [method["name"] for method in results["methods"]] == names
        scores.append(
            [method["scores"]["noisy"][0]["pr_auc"]["value"] for method in results["methods"]]
        )
    assert scores[1] == pytest.approx(scores[0], abs=0.01)
    assert not list(tmp_path.glob("*.csv"))


@pytest.mark.parametrize("cross_validate", [True, False])
def test_each_window_is_tested_once_on_an_unseen_vehicle(small_store, cross_validate):
    rounds = plan_test_folds(small_store, None, cross_validate)
    folds = range(5) if cross_validate else choose_held_out_folds(small_store)
    tested = small_store.select_folds(folds)
    splits = list(iterate_splits(small_store, rounds, tested.windows.fold))
    assert (sum(split.tested for split in splits) == 1).all()
    for split in splits:
        assert not set(split.training.groups) & set(tested.windows.vehicle[split.tested])
        assert len(split.training) + split.tested.sum() == len(small_store.windows)


def test_ungraded_store_has_one_level_and_few_crashes_give_no_ranking(small_store, tmp_path):
    windows = small_store.windows
    kept = (windows.y == 0) | (np.cumsum(windows.y > 0) % 10 == 0)
    windows = replace(windows, y=windows.y.clip(max=1), graded=windows.y == 0)[kept]
    unmatched = small_store.unmatched[small_store.unmatched.y == 0]
    store = replace(small_store, windows=windows, unmatched=unmatched, levels=1)
    results = stage.compare_methods(store, ["paper-v1", "triggers"], tmp_path, make_config(False))
    conclusion, header, rows = build_terminal_summary(results)
    assert "too few crashes" in conclusion
    assert [row[1] for row in rows] == ["too few"] * 2
    assert header[1:3] == ["Any crash", "Noisy"]


def test_unknown_method_is_rejected_before_writing(virem, store_file, tmp_path):
    process = virem("compare", store_file, "--method", "forest", "--out", tmp_path / "out")
    assert process.status == 2
    assert "got 'forest'" in process.err
    assert not (tmp_path / "out").exists()


def test_all_methods_accept_common_settings_and_appear_in_help(virem):
    help_words = virem("compare", "--help").out.replace(",", " ").replace(".", " ").split()
    for name, method in METHODS.items():
        assert name in help_words
        assert method.build_estimator(levels=3, steps=7, device="cpu", random_state=1).levels == 3

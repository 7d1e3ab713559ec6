"""The threshold, the signatures and the profile, from training to the report."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from flows.config.report import ReportSettings
from flows.study.evaluation import evaluate_model
from flows.study.particulars import collect_signatures
from reports.analysis.profile import build_profile_section
from reports.analysis.signatures import build_signatures_section
from reports.analysis.threshold import build_threshold_section
from reports.core.document import Document
from reports.core.render import write_report
from virem import VIREM
from virem.card import ModelCard
from virem.evaluation import profiles
from virem.evaluation.bootstrap import Bootstrap
from virem.explain import exemplars
from virem.shapelets.signatures import find_signatures
from virem.structured.profile import PROFILE_FILE, Profiler


@pytest.fixture
def evaluation(small_store, small_model, monkeypatch):
    monkeypatch.setattr(exemplars, "find_signatures", partial(find_signatures, steps=5))
    return evaluate_model(
        small_store, small_model, ReportSettings(cross_validate=False, resamples=100)
    )


def test_beta_sets_the_search_and_moves_no_probability(small_store, small_model, virem, tmp_path):
    windows = small_store.windows
    undescribed = replace(windows, conflict=0 * windows.conflict, reaction=0 * windows.reaction)
    replace(small_store, windows=undescribed).write(tmp_path / "windows.h5")
    (tmp_path / "quick.toml").write_text("train.steps = 50")
    arguments = tmp_path / "windows.h5", "--config", tmp_path / "quick.toml", "--beta"
    assert virem("train", *arguments, 0, "--out", tmp_path / "model").status == 2
    assert virem("train", *arguments, 0.1, "--out", tmp_path / "model").status == 0

    default, strict = VIREM.load(small_model), VIREM.load(tmp_path / "model")
    assert [ModelCard.from_model(model).operating_point["beta"] for model in (default, strict)] == [
        2,
        0.1,
    ]
    assert ModelCard.from_model(strict).threshold >= ModelCard.from_model(default).threshold
    np.testing.assert_array_equal(strict.predict_proba(windows.X), default.predict_proba(windows.X))
    assert (small_model / PROFILE_FILE).exists()
    assert not (tmp_path / "model" / PROFILE_FILE).exists()


def test_the_report_has_cones_signatures_and_the_profile_beside_its_peers(evaluation, tmp_path):
    metrics = {
        "operating_point": ModelCard.from_model(evaluation.model).operating_point,
        "profile": profiles.evaluate_profiler(
            Profiler.load(evaluation.model_directory), evaluation, 100, 0
        ),
        "data": {"grouped_by": "vehicle"},
    }
    metrics["training"] = {"levels": ["L4", "L3", "L2", "L1"], "grouped_by": "vehicle"}
    assert (
        metrics["operating_point"]["threshold"] == ModelCard.from_model(evaluation.model).threshold
    )
    assert metrics["profile"]["events"] == len(
        profiles.select_described_events(evaluation.tested.windows)
    )
    hamming = {
        name: item["hamming"]["value"] for name, item in metrics["profile"]["scores"].items()
    }
    assert max(hamming["joint"], hamming["independent"]) < hamming["majority"]
    assert build_signatures_section(metrics) is None
    assert "Severity" in str(build_profile_section(metrics))
    assert "Severity" not in str(
        build_profile_section(metrics | {"training": {"levels": ["crash"]}})
    )

    metrics["particulars"] = {"signatures": collect_signatures(evaluation)}
    sections = [
        build(metrics)
        for build in (build_threshold_section, build_signatures_section, build_profile_section)
    ]
    assert "Independent" in write_report(Document("", "", sections), tmp_path).read_text()
    expected_panels = {
        f"signature-L{level}-{length}" for level in range(1, 5) for length in (10, 20, 31)
    }
    assert {path.stem for path in (tmp_path / "figures/panels").iterdir()} == {
        "cones",
        *expected_panels,
    }


def test_crashes_are_pooled_for_signatures_if_few_are_graded(evaluation):
    windows = evaluation.store.windows
    graded = (windows.y == 0) | (np.arange(len(windows)) == windows.y.argmax())
    windows = replace(windows, graded=graded, y=np.where(graded, windows.y, 1))
    result = collect_signatures(
        replace(evaluation, store=replace(evaluation.store, windows=windows))
    )
    assert [(item["level"], item["crashes"]) for item in result] == [
        ("crash", (windows.y > 0).sum())
    ] * 3
    assert collect_signatures(replace(evaluation, settings=ReportSettings(signatures=False))) == []


def test_scores_count_only_what_the_events_table_says():
    truth = np.array([["L1", "side", ""], ["L2", "side", "none"]] * 10)
    result = np.array([["L1", "side", "both"], ["L1", "other", "none"]] * 10)
    scores = profiles.score_profiles(truth, result, Bootstrap(np.arange(20), 10))
    assert (scores["exact_match"]["value"], scores["hamming"]["value"]) == (0.5, 1)
    assert [item["value"] for item in scores["accuracy"].values()] == [0.5, 0.5, 1]

"""Precedents and the profile, as a scan shows them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from signals.store import Store
from virem.structured.profile import OUTPUTS, Profiler


@pytest.fixture
def study(small_store, small_model, tmp_path):
    """A store with its model beside it, as `virem run` leaves them."""
    small_store.write(tmp_path / "study" / "windows.h5")
    shutil.copytree(small_model, tmp_path / "study" / "model")
    return tmp_path / "study"


def read_precedents(out):
    return json.loads((out / "metrics.json").read_text())["precedents"]


def test_cards_show_the_profile_and_other_crashes_from_the_training_store(
    study, small_store, small_study, virem, tmp_path
):
    windows, out = small_store.windows, tmp_path / "scan"
    row = windows.y.argmax()
    log = shutil.copy(small_study.trips / f"{windows.trip[row]}.csv", tmp_path / "renamed.csv")
    assert virem("scan", log, "--model", study / "model", "--top", 1, "--out", out).status == 0

    (detection,) = pl.read_csv(out / "detections.csv").to_dicts()
    (expected,) = Profiler.load(study / "model").predict(windows.X[[row]]).tolist()
    assert [detection[f"profile_{name}"] for name in OUTPUTS] == expected
    precedents = read_precedents(out)[detection["id"]]
    assert len(precedents) == 3
    assert {precedent["trip"] for precedent in precedents} <= set(windows.trip[windows.y > 0]) - {
        windows.trip[row]
    }
    assert np.all(np.diff([precedent["distance"] for precedent in precedents]) >= 0)
    page = (out / "report.html").read_text()
    assert all(
        text in page for text in ("Likeliest profile", "simulated crashes", precedents[0]["trip"])
    )


def test_store_of_another_study_is_used_only_on_request(study, small_store, scan_environment):
    trips = replace(small_store.trips, fingerprint="other " + small_store.trips.fingerprint)
    replace(small_store, trips=trips).write(study / "windows.h5")
    scan_environment.run_scan(model=study / "model", report=True)
    assert not any(read_precedents(scan_environment.output_directory).values())
    scan_environment.run_scan(store=study / "windows.h5", report=True)
    assert [
        len(precedents)
        for precedents in read_precedents(scan_environment.output_directory).values()
    ] == [
        3,
        3,
    ]
    assert "profile_conflict" not in scan_environment.read_rows()["a"]


def test_missing_store_is_rejected_before_scanning(scan_environment, virem):
    process = virem(
        "scan",
        scan_environment.log_directory,
        "--model",
        scan_environment.model_directory,
        "--store",
        "no.h5",
        "--out",
        scan_environment.output_directory,
    )
    assert (process.status, scan_environment.output_directory.exists()) == (2, False)
    assert "no.h5" in process.err


def test_only_the_crashes_and_a_few_normal_windows_are_read(study, small_store):
    windows, crashes = (
        Store.read(study / "windows.h5", max_normal_windows=5).windows,
        small_store.windows.y > 0,
    )
    assert np.count_nonzero(windows.y == 0) == 5
    np.testing.assert_array_equal(windows.X[windows.y > 0], small_store.windows.X[crashes])
    np.testing.assert_array_equal(windows.trip[windows.y > 0], small_store.windows.trip[crashes])

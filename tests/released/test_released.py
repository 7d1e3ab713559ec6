"""What each released format version stored still opens, and means the same.

The files were written from a small simulated fleet. The scan of version 1 is opened in
tests/flows/storage/test_migrations.py.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from flows.fleet.review.stage import import_verdicts
from flows.storage.directory import open_scan_directory
from signals.store import Store
from virem import VIREM
from virem.card import ModelCard
from virem.structured.profile import Profiler


@pytest.mark.parametrize("version", ["1", "2"])
def test_the_store_the_model_and_the_profile_give_what_they_gave(version):
    folder = Path(__file__).with_name(version)
    expected = json.loads((folder / "expected.json").read_text())
    store, model = Store.read(folder / "windows.h5"), VIREM.load(folder / "model")
    assert (len(store.windows), store.crashes) == (expected["windows"], expected["crashes"])
    assert store.hours == pytest.approx(expected["hours"])
    assert store.windows.weight.sum() == pytest.approx(expected["weight"])

    X = store.windows.X[::6]
    np.testing.assert_allclose(model.predict_at_least(X), expected["at_least"], atol=1e-3)
    assert ModelCard.from_model(model).threshold == expected["threshold"]
    assert Profiler.load(folder / "model").predict(X).tolist() == expected["profiles"]


def test_the_scan_of_version_2_keeps_its_verdicts_and_claims_and_takes_more(tmp_path):
    """It is of three logs. Event a has a verdict from a spreadsheet, and b one from a claim."""
    a, b = "ev-bda42c87f38e", "ev-577eb5b4974c"
    out = shutil.copytree(Path(__file__).with_name("2") / "scan", tmp_path / "scan")
    with open_scan_directory(out) as directory:
        assert directory.database.reviews.load().verdicts == {a: "L2", b: "L3"}
        assert [case.claim.vehicle for case in directory.database.reviews.load().cases] == [
            "van2",
            "van9",
        ]
        assert directory.database.events.load()[a].file == "/fleet/logs/van1/a.csv"
        assert len(directory.database.events.load_trace(a).time) == 501
        assert [drive.trip for drive in directory.cache.load_index().trips] == ["a", "b", "c"]

    (tmp_path / "sheet.csv").write_text(f"id,verdict\n{a},L1\n")
    import_verdicts(tmp_path / "sheet.csv", out)
    assert dict(pl.read_csv(out / "detections.csv")["id", "verdict"].rows()) == {a: "L1", b: "L3"}

"""The public Python interface, used as the manual describes it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import flows
import virem
from signals.context import INPUT_SHAPE
from signals.store import Store

ROOT = Path(__file__).parents[2]
LOG = ROOT / "data/trips/trip-00001.csv"


def test_import_is_lazy_and_models_need_only_the_numerical_stack():
    program = """
import importlib, pkgutil, sys
sys.modules.update(polars=None, pydantic=None, prefect=None, rich=None, matplotlib=None)
import virem
assert not {"flows", "numpy", "torch"} & sys.modules.keys()
assert virem.__version__ and virem.VIREM
for module in pkgutil.walk_packages(virem.__path__, "virem."):
    importlib.import_module(module.name)
assert "flows" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)


def test_public_names_resolve_and_are_listed():
    for name in virem.__all__:
        assert getattr(virem, name).__name__ == name
        assert name in dir(virem)
    assert (virem.scan, virem.draw) == (flows.scan, flows.draw)
    assert not hasattr(virem, "scna")


def test_read_log_gives_same_trip_for_string_path_frame_and_array():
    (expected,) = virem.read_log(LOG)
    assert (expected.name, expected.accel.shape) == ("trip-00001", (360, 3))
    frame = pl.read_csv(LOG)
    array = frame.select("accel_x", "accel_y", "accel_z").to_numpy()
    for source in str(LOG), frame, pd.read_csv(LOG):
        np.testing.assert_array_equal(virem.read_log(source)[0].accel, expected.accel)
    (trip,) = virem.read_log(array, rate_hz=10)
    np.testing.assert_allclose(trip.accel, expected.accel, atol=0.05)


def test_unreadable_log_warns_in_directory_and_raises_alone(tmp_path):
    LOG.copy_into(tmp_path)
    broken = tmp_path / "broken.csv"
    broken.write_text("time,accel_x,accel_y,accel_z\n0,a,b,c\n")
    with pytest.warns(UserWarning, match="Skipped .*broken.csv") as caught:
        assert len(virem.read_log(str(tmp_path))) == 1
    assert caught[0].filename == __file__
    with pytest.raises(virem.InputError, match=r"broken\.csv"):
        virem.read_log(broken)
    with pytest.raises(virem.InputError, match=r"missing\.csv"):
        virem.extract_windows(str(tmp_path / "missing.csv"))


def test_windows_are_centred_on_their_time_and_context_extends_them():
    (trip,) = virem.read_log(LOG)
    windows, inputs = virem.extract_windows(str(LOG)), virem.extract_windows(trip, context=True)
    assert inputs.X.shape == (len(windows.X), *INPUT_SHAPE)
    np.testing.assert_array_equal(inputs.X[..., :3], windows.X)
    np.testing.assert_array_equal(
        windows.X[:, 25], trip.accel[trip.time.searchsorted(windows.time)]
    )
    assert set(zip(windows.trip, windows.vehicle, strict=True)) == {(trip.name, trip.vehicle)}


def test_ingested_windows_train_a_pipeline_that_scores_extracted_windows(tmp_path):
    store = virem.ingest(str(ROOT / "data/trips"), str(ROOT / "data/events.csv"))
    labelled, unlabelled = store.windows, virem.extract_windows(ROOT / "data/trips")
    rows = dict(zip(zip(unlabelled.trip, unlabelled.time, strict=True), unlabelled.X, strict=True))
    for trip, time, window in zip(labelled.trip, labelled.time, labelled.X, strict=True):
        np.testing.assert_array_equal(rows[trip, time], window)

    peak_g = FunctionTransformer(lambda X: np.abs(X).max(axis=1))
    pipeline = make_pipeline(peak_g, LogisticRegression()).fit(labelled.X, labelled.y > 0)
    best = pipeline.decision_function(unlabelled.X).argmax()
    assert unlabelled.trip[best] in labelled.trip[labelled.y > 0]

    store.write(str(tmp_path / "windows.h5"))
    assert Store.read(str(tmp_path / "windows.h5")).crashes == store.crashes

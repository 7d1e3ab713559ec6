import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import h5py
import numpy as np
import polars as pl
import pytest

from flows.config import Config
from flows.runtime.outputs import check_store_path
from flows.study.ingest import find_study, ingest_study
from signals.clock import Clock
from signals.context import pad_context
from signals.errors import InputError
from signals.impact import compute_window_peak_g
from signals.store import Store, split_inputs
from signals.store_file import REPAIR_NAMES

VERSION_1_STORE = Path(__file__).parents[2] / "released/1/windows.h5"


def test_store_round_trips(small_store, tmp_path):
    small_store.write(tmp_path / "w.h5")
    for name, value in vars(Store.read(tmp_path / "w.h5")).items():
        written = getattr(small_store, name)
        if name in ("windows", "unmatched", "trips"):
            np.testing.assert_equal(vars(value), vars(written))
        else:
            assert value == written
    assert small_store.simulated


def test_read_errors_name_their_cause(small_store, tmp_path):
    path = tmp_path / "w.h5"
    with pytest.raises(InputError, match="does not exist"):
        Store.read(path)
    small_store.write(path)
    with h5py.File(path, "r+") as file:
        file.attrs["version"] = 99
    with pytest.raises(InputError, match="newer virem"):
        Store.read(path)
    path.write_text("time,accel_x")
    with pytest.raises(InputError, match="not a window store"):
        Store.read(path)


@pytest.mark.parametrize("fraction", [0.0005, 0.002, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("damage", ["cut off", "zeroed", "one bit"])
def test_corrupt_store_is_rejected_and_may_be_overwritten(small_store, tmp_path, damage, fraction):
    path = tmp_path / "w.h5"
    small_store.write(path)
    content = bytearray(path.read_bytes())
    offset = int(fraction * len(content))
    tails = {"cut off": b"", "zeroed": bytes(len(content) - offset)}
    content[offset:] = tails.get(damage, bytes([content[offset] ^ 1]) + content[offset + 1 :])
    path.write_bytes(content)
    for max_normal_windows in (None, 5):
        with pytest.raises(InputError, match=r"w\.h5 is damaged"):
            Store.read(path, max_normal_windows)
    check_store_path(path)


@pytest.mark.parametrize("version", ["1", "2"])
def test_released_format_is_migrated_in_memory_only(tmp_path, version):
    released_path = VERSION_1_STORE.parents[1] / version / "windows.h5"
    path = Path(shutil.copy(released_path, tmp_path))
    store = Store.read(path)
    assert path.read_bytes() == released_path.read_bytes()
    with h5py.File(path) as file:
        for table in file:
            for name, column in file[table].items():
                expected = column.asstr()[()] if column.dtype == object else column[()]
                actual = getattr(getattr(store, table), name)
                if name == "repairs":
                    actual, expected = actual.sum(axis=1), expected.sum(axis=1)
                np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(store.windows.inputs, pad_context(store.windows.X))
    if version == "1":
        np.testing.assert_array_equal(store.windows.peak_g, compute_window_peak_g(store.windows.X))
    store.write(path)
    np.testing.assert_equal(vars(Store.read(path).windows), vars(store.windows))

    content = released_path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(InputError, match="damaged"):
        Store.read(path)


def test_repair_counts_are_read_by_name(small_store, tmp_path, monkeypatch):
    repairs = np.tile([7, 3], (len(small_store.trips), 1))
    with monkeypatch.context() as patch:
        patch.setattr("signals.store_file.REPAIR_NAMES", ("gaps", "clock_resets"))
        replace(small_store, trips=replace(small_store.trips, repairs=repairs)).write(
            tmp_path / "w"
        )
    counts = dict(zip(REPAIR_NAMES, Store.read(tmp_path / "w").trips.repairs[0], strict=True))
    assert counts == dict.fromkeys(REPAIR_NAMES, 0) | {"gaps": 7, "clock_resets": 3}


def test_context_beyond_the_float16_range_stays_finite():
    assert np.isfinite(split_inputs(np.full((1, 51, 15), 1e6, np.float32))[1]).all()


def test_a_full_disk_gives_one_message_and_keeps_the_earlier_store(small_study, tmp_path):
    resource = pytest.importorskip("resource")
    path = Path(shutil.copy(VERSION_1_STORE, tmp_path))
    arguments = "ingest", small_study.trips, "--events", small_study.events, "--out", path
    result = subprocess.run(
        [sys.executable, "-c", "from flows.cli import main; main()", *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "too large" in result.stderr
    assert "Traceback" not in result.stderr
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == VERSION_1_STORE.read_bytes()


def test_peak_g_is_measured_at_the_native_rate(tmp_path):
    accel = np.random.default_rng(0).normal(0, 0.01, (6000, 3))
    accel[3002:3004, 0] = -8
    log = pl.DataFrame(accel, ["accel_x", "accel_y", "accel_z"])
    log.with_columns(time=np.arange(6000) / 100).write_csv(tmp_path / "fast.csv")
    (tmp_path / "events.csv").write_text("trip,time,level\nfast,30,L1\n")
    study = find_study([tmp_path / "fast.csv"], tmp_path / "events.csv", Config())
    windows = ingest_study(study, Config()).windows
    assert windows.peak_g[0] == pytest.approx(8, abs=0.05)
    assert compute_window_peak_g(windows.X)[0] < 2


def test_merge_keeps_a_shared_recording_once(small_store):
    merged = small_store.select_folds([0, 1, 2]).merge(small_store.select_folds([2, 3, 4]))
    assert len(merged.windows) == len(small_store.windows)
    assert (merged.crashes, merged.vehicles) == (small_store.crashes, small_store.vehicles)
    assert merged.hours == pytest.approx(small_store.hours)


def test_numeric_times_are_formatted_in_seconds(small_store):
    clocks = np.full(len(small_store.trips), Clock(unit="ms").to_json(), object)
    store = replace(small_store, trips=replace(small_store.trips, clock=clocks))
    assert store.format_time(store.windows, 0) == f"{store.windows.time[0]:.1f} s"


def test_dated_times_are_formatted_as_dates(small_study, small_store, tmp_path):
    windows = small_store.windows
    name, start = windows.trip[windows.y.argmax()], datetime(2027, 1, 2, 8)
    log = pl.read_csv(small_study.trips / f"{name}.csv")
    elapsed = pl.duration(milliseconds=(pl.col("time") * 1000).round())
    log.with_columns(time=start + elapsed).write_csv(tmp_path / "dated.csv")
    timestamp = start + timedelta(seconds=round(windows.time[windows.y.argmax()], 3))
    (tmp_path / "events.csv").write_text(f"trip,time,level\ndated,{timestamp},L1\n")
    study = find_study([tmp_path / "dated.csv"], tmp_path / "events.csv", Config())
    ingest_study(study, Config()).write(tmp_path / "windows.h5")
    store = Store.read(tmp_path / "windows.h5")
    assert store.format_time(store.windows, 0) == timestamp.isoformat(" ", "milliseconds")

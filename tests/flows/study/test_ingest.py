import shutil
import zlib

import numpy as np
import pytest

from flows.config import Config
from flows.config.study import StoreSettings
from flows.study.ingest import find_study, ingest_study
from signals.context import Channel, cut_inputs
from signals.dataset.folds import assign_folds
from signals.dataset.tables import NO_PEAK, NO_TRIP, SAME_WINDOW
from signals.logs.reading import read_log
from signals.store import Store
from signals.trip import Flag
from signals.windows import CENTRE


class IngestHarness:
    """Writes quiet logs with spikes at given times, and runs `virem ingest` on them."""

    def __init__(self, directory, virem):
        self.logs, self.events, self.out = (
            directory / "logs",
            directory / "e.csv",
            directory / "w.h5",
        )
        self.virem = virem

    def write_log(self, name, spikes=(), seconds=200, times=None, **columns):
        time = np.arange(seconds * 10) / 10 if times is None else times
        accel = np.random.default_rng(zlib.crc32(name.encode())).normal(0, 0.02, (len(time), 3))
        for sample, g in dict(spikes).items():
            accel[round(sample * 10), 0] = g
        extra = "".join(f",{value}" for value in columns.values())
        lines = [f"{t:.1f},{x:.4f},{y:.4f},{z + 1:.4f}{extra}" for t, x, y, z in np.c_[time, accel]]
        path = self.logs / f"{name}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            "\n".join([",".join(["time,accel_x,accel_y,accel_z", *columns]), *lines, ""])
        )
        return path

    def run_command(self, *rows, header="trip,time,level"):
        self.events.write_text("\n".join([header, *rows]))
        return self.virem("ingest", self.logs, "--events", self.events, "--out", self.out)

    def ingest(self, *rows, **options):
        self.result = self.run_command(*rows, **options)
        assert self.result.status == 0, self.result.err
        return Store.read(self.out)


@pytest.fixture
def harness(tmp_path, virem):
    return IngestHarness(tmp_path, virem)


def test_each_event_takes_its_highest_peak_and_its_other_peaks_are_dropped(harness):
    harness.write_log("a", {50: -1, 54: -3, 58: -1, 100: -0.8, 150: -2})
    windows = harness.ingest(
        "a,49,56,L2", "a,99,101,near-crash", "a,150,151,crash", header="trip,start,end,level"
    ).windows
    events = windows[(windows.y > 0) | windows.near_crash]
    assert events.time.tolist() == [54, 100, 150]
    assert (events.y.tolist(), events.graded.tolist()) == ([3, 0, 1], [True, True, False])
    assert events.X[:, CENTRE, 0] == pytest.approx([-3, -0.8, -2], abs=0.02)
    assert windows.time[(windows.time >= 46.5) & (windows.time <= 58.5)].tolist() == [54]
    assert (windows.weight == 1).all()


def test_stored_inputs_equal_the_scans_to_float16_precision(harness, monkeypatch):
    monkeypatch.setattr("signals.dataset.extraction.CUT_BATCH_SIZE", 7)
    path = harness.write_log("a", {50: -3, 199: -2}, speed=12.3)
    windows = harness.ingest("a,50,L1").windows
    (log,) = find_study([path], harness.events, Config()).logs
    (trip,) = read_log(log, Config().logs)
    expected = cut_inputs(trip, trip.time.searchsorted(windows.time))
    assert len(windows) > 7
    assert expected[..., Channel.SPEED].any()
    np.testing.assert_array_equal(windows.X, expected[..., :3])
    np.testing.assert_allclose(windows.inputs, expected, rtol=2**-11, atol=1e-7)


def test_a_crash_in_the_last_sample_gets_a_window(harness):
    harness.write_log("a", {199.9: -18})
    store = harness.ingest("a,199.9,crash")
    crash = store.windows[store.windows.y > 0]
    assert crash.X[0, CENTRE : CENTRE + 2, 0].min() == pytest.approx(-18, abs=0.02)
    assert crash.flags[0] & Flag.PADDED
    assert store.levels == 1


def test_a_baseline_marks_one_window_and_leaves_the_rest_as_normal(harness):
    harness.write_log("a", {50: -3})
    harness.write_log("b", {120: 0.4})
    header = "trip,start,end,level"
    plain = harness.ingest("a,50,51,L1", header=header).windows
    marked = harness.ingest("a,50,51,L1", "b,0,200,normal", "a,0,60,normal", header=header).windows
    assert len(marked) == len(plain)
    assert marked.baseline.sum() == 2
    assert marked.time[marked.baseline & (marked.trip == "b")].tolist() == [120]


def test_every_event_is_accounted_for(harness):
    harness.write_log("a", {50: -3}, vehicle="van")
    store = harness.ingest("a,50,L3", "a,51,L1", "a,900,L2", "[b]\x1b,5,L4")
    assert store.windows.y[store.windows.y > 0].tolist() == [4]
    assert store.unmatched.reason.tolist() == [SAME_WINDOW, NO_PEAK, NO_TRIP]
    missed = store.missed
    assert (missed.y.tolist(), missed.vehicle.tolist()) == ([3], ["van"])
    assert store.select_folds(assign_folds(["van"])).crashes == 2
    assert "Crashes listed: 4" in harness.result.out
    assert r"[b]\x1b" in harness.result.err


def test_the_vehicle_comes_from_the_log_or_the_events_and_else_the_trip_is_the_group(harness):
    harness.write_log("a", {50: -3}, vehicle="van")
    harness.write_log("b", {50: -3})
    harness.write_log("c")
    store = harness.ingest("a,50,L1,", "b,50,L1,bus", header="trip,time,level,vehicle")
    assert store.trips.vehicle.tolist() == ["van", "bus", "c"]
    assert store.grouped_by == "both"
    assert np.array_equal(store.windows.fold, assign_folds(store.windows.vehicle))
    assert store.hours == pytest.approx(600 / 3600)


def test_duplicate_recording_is_kept_once_with_the_labels_of_both(harness):
    shutil.copy(harness.write_log("a", {50: -3, 53: -1, 120: -2}), harness.logs / "b.csv")
    store = harness.ingest(
        "b,50,54,L1", "a,120,121,L3", "b,120,121,L3", header="trip,start,end,level"
    )
    windows = store.windows
    assert store.duplicates == {"b": "a"}
    assert store.trips.name.tolist() == ["a"]
    assert windows.y[windows.y > 0].tolist() == [4, 2]
    assert np.abs(windows.X[windows.y == 0]).max() < 0.2
    assert store.crashes == 2


@pytest.mark.parametrize("extra_rows", [[], ["clip,50,54,L3"]])
def test_an_impact_in_two_logs_that_overlap_is_counted_once(harness, extra_rows):
    header, *lines = harness.write_log("drive", {50: -3, 54: -1, 70: -2}).read_text().splitlines()
    (harness.logs / "clip.csv").write_text("\n".join([header, *lines[485:800]]))
    store = harness.ingest("drive,50,54,L1", *extra_rows, header="trip,start,end,level")
    violent = store.windows[store.windows.peak_g > 0.5]
    assert [*zip(violent.trip, violent.time, violent.y, strict=True)] == [
        ("drive", 50, 4),
        ("clip", 70, 0),
        ("drive", 70, 0),
    ]
    assert (store.crashes, store.unmatched.reason.tolist()) == (1, [SAME_WINDOW] * len(extra_rows))


def test_trips_with_one_name_in_two_files_stay_distinct(harness):
    harness.write_log("van", {50: -3}, trip="1", vehicle="van")
    harness.write_log("bus", {50: -2}, trip="1", vehicle="bus")
    store = harness.ingest("1,50,L1,bus", header="trip,time,level,vehicle")
    assert store.trips.name.tolist() == ["bus/1", "van/1"]
    assert store.windows.trip[store.windows.y > 0].tolist() == ["bus/1"]
    assert "could be in" in harness.run_command("1,50,L1").err


def test_the_pieces_of_a_trip_stay_together_and_its_repairs_are_counted(harness):
    harness.write_log("a", {150: -3}, times=np.r_[0:1000, 0:1000] / 10)
    store = harness.ingest("a,50,L1")
    assert store.trips.vehicle.tolist() == ["a", "a"]
    assert store.repairs.clock_resets == 1
    assert store.windows.time[store.windows.y > 0].tolist() == [50]


def test_unreadable_file_is_skipped_and_others_are_read(harness):
    harness.write_log("a", {50: -3})
    (harness.logs / "bad.csv").write_text("time,pressure\n1,2\n")
    result = harness.run_command("a,50,L1")
    assert result.status == 3
    assert "bad.csv" in result.err
    assert list(Store.read(harness.out).skipped) == [str(harness.logs / "bad.csv")]


def test_short_trips_around_crashes_are_classified_as_clips(harness):
    harness.write_log("a", {20: -3}, seconds=40)
    assert not harness.ingest("a,20,L1").continuous
    harness.write_log("a", {20: -3}, seconds=400)
    assert harness.ingest("a,20,L1").continuous


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (["trip,time", "a,50"], "no level column"),
        (["trip,time,level", "a,50,L7"], "L7"),
        (["trip,time,level", "z,50,L1"], "names 'z', and the logs hold 'a'"),
        (["trip,time,level,vehicle", "a,50,L1,bus"], "another vehicle"),
        (["trip,time,level", "a,5000,L1"], "own clock"),
        (["trip,time,level", "a,50,near-crash"], "lists no crash"),
    ],
)
def test_bad_input_gets_one_message_and_overwrites_nothing(harness, table, message):
    harness.write_log("a", {50: -3}, vehicle="van")
    harness.ingest("a,50,L1")
    before = harness.out.read_bytes()
    result = harness.run_command(*table[1:], header=table[0])
    assert result.status == 2
    assert result.err.count("Error: ") == 1
    assert message in result.err
    assert harness.out.read_bytes() == before


def test_a_file_that_is_not_a_store_is_not_overwritten(harness):
    harness.write_log("a", {50: -3})
    harness.out.write_text("mine")
    assert harness.run_command("a,50,L1").status == 2
    assert harness.out.read_text() == "mine"


def test_capped_store_keeps_every_event_and_the_total_weight(small_study, small_store):
    config = Config(store=StoreSettings(max_normal_windows=300))
    study = find_study([small_study.trips], small_study.events, config)
    capped, uncapped = ingest_study(study, config).windows, small_store.windows
    events = (uncapped.y > 0).sum() + uncapped.near_crash.sum()
    assert len(uncapped) > 2 * len(capped) == 2 * (events + 300)
    assert np.array_equal(capped.X[:events], uncapped.X[:events])
    assert capped.weight.sum() == pytest.approx(len(uncapped), rel=0.1)

    study.logs.reverse()
    reordered = ingest_study(study, config).windows
    assert {*zip(reordered.trip, reordered.time, reordered.weight, strict=True)} == {
        *zip(capped.trip, capped.time, capped.weight, strict=True)
    }


def test_all_68_real_crashes_are_accounted_for(real_data, virem, tmp_path):
    directory = real_data("100car.zip")
    events = next(directory.rglob("100CarEventVideoReducedData_v1_5.txt"))
    logs, out = events.with_name("timeseries"), tmp_path / "w.h5"
    assert virem("ingest", logs, "--format", "100car", "--events", events, "--out", out).status == 0
    store = Store.read(out)
    assert (store.crashes, store.levels, store.grouped_by) == (68, 1, "vehicle")
    assert (store.continuous, store.axes) == (False, (True, True, False))
    windows = store.windows
    overlapping = windows[np.isin(windows.trip, ["8875", "8876"]) & (windows.peak_g > 0.5)]
    assert (overlapping.trip.tolist(), overlapping.y.tolist()) == (["8876"], [1])

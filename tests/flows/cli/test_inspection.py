import json
from importlib.metadata import version

import polars as pl
import pytest

from tests.signals.logs.drives import AXES, CRASH_S, create_log


def test_json_has_the_peak_at_the_logs_own_rate_without_gravity(virem, tmp_path):
    log = create_log(100, angles=(0, 30, 0)).filter(~pl.col("time").is_between(5, 9, "left"))
    log = log.select(pl.col(AXES) * 9.80665, timestamp_ms=pl.col("time") * 1000)
    log.write_csv(tmp_path / "a.csv")
    finished = virem("inspect", tmp_path / "a.csv", "--json")
    shown = json.loads(finished.out)
    assert finished.status == 0
    assert [shown[key] for key in ("rate_hz", "duration_s", "samples")] == [100, 120, 11_600]
    assert (shown["unit"], shown["peak_time"], shown["peak_clock"]) == ("m/s2", CRASH_S, "70000")
    assert shown["peak_g"] == pytest.approx(3, abs=0.05)
    assert shown["issues"] == ["Gaps over 0.5 s, left empty: 1"]


def test_it_says_what_is_unknown_and_shows_names_as_typed(virem, tmp_path):
    log = create_log(5).rename({axis: f"a{axis[-1]}" for axis in AXES})
    log.with_columns(trip=pl.lit("[bold]a")).write_csv(tmp_path / "a.csv")
    shown = virem("inspect", tmp_path / "a.csv").out
    for text in ("[bold]a", "liable to miss impacts", "Heading unknown", "size of gravity"):
        assert text in shown


def test_many_trips_are_listed(virem, tmp_path):
    trips = [create_log(seconds=9).with_columns(trip=pl.lit(f"t{n:02}")) for n in range(22)]
    pl.concat(trips).write_csv(tmp_path / "a.csv")
    shown = virem("inspect", tmp_path / "a.csv").out
    assert "t19" in shown
    assert "and 2 more" in shown


def test_a_bad_file_is_named_with_its_cause(virem, tmp_path):
    (tmp_path / "a.csv").write_text("time,speed\n0,1\n")
    finished = virem("inspect", tmp_path / "a.csv")
    assert finished.status == 2
    assert "a.csv: It has no column accel_x" in finished.err


def test_version_option_prints_the_installed_version(virem):
    result = virem("--version")
    assert (result.status, result.out) == (0, f"virem {version('virem')}\n")

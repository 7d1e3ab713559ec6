"""Logs and windows for the speed benchmarks, generated once in a scratch directory."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from recordings import unpack_recording

from signals.logs.files import find_logs
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from signals.simulator import PAPER, simulate_trips, simulate_windows
from signals.trip import GRAVITY

HOURS_PER_CRASH = 100
METRES_PER_DEGREE = 111_320
DITHER_G = 0.004
"""Independent noise on each log, so that slices of one recording are not taken for duplicates."""
FLEET_CONFIG = "[schedule]\ntrips = ['trips']\nout = 'out'\nsettle_s = 0\n"


def write_logs(
    scratch: Path,
    source: str,
    count: int,
    minutes: int = 60,
    rate_hz: int = 10,
    suffix: str = "csv",
    gps: bool = False,
) -> Path:
    """Return a directory with `trips/`, `events.csv` and `fleet.toml`, and create it if needed.

    Args:
        scratch: The parent directory.
        source: The driving that each log is a random slice of: "simulated", "real" (UAH-DriveSet),
            "shrp2" or "phone". A phone's log has its speed. At 100 Hz it is always a rough road.
        count: The number of logs.
        minutes: The length of each. Default 60.
        rate_hz: 10, the default, or 100.
        suffix: "csv", the default, or "parquet".
        gps: Whether to add speed and position. It needs a source with speed. Default False.
    """
    directory = scratch / f"{source}-{count}x{minutes}min-{rate_hz}hz-{suffix}{'-gps' * gps}"
    if (directory / "events.csv").exists():
        return directory
    (directory / "trips").mkdir(parents=True, exist_ok=True)
    driving = _load_rough_road(scratch) if rate_hz == 100 else _load_driving(source, scratch)
    rng, samples = np.random.default_rng(0), np.arange(60 * minutes * rate_hz)
    crash_indices = range(0, count, HOURS_PER_CRASH * 60 // minutes)
    pulse = np.repeat([1.5, 3, 0.5], rate_hz // 10)
    for index in range(count):
        rows = driving.take(rng.integers(len(driving)) + samples, axis=0, mode="wrap")
        dither = DITHER_G * rng.standard_normal((len(rows), 3), np.float32)
        x, y, z = (rows[:, :3] + rng.normal(0, 0.02, 3) + dither).T
        if index in crash_indices:
            x[len(x) // 2 :][: len(pulse)] -= pulse
        columns = {"time": samples / rate_hz, "accel_x": x, "accel_y": y, "accel_z": z + 1}
        if gps:
            columns |= _simulate_fixes(rows[:, 3], rate_hz)
        elif source == "phone":
            columns["speed"] = rows[:, 3]
        log, path = pl.DataFrame(columns), directory / f"trips/{index:05}.{suffix}"
        if suffix == "csv":
            log.write_csv(path, float_precision=3)
        else:
            log.with_columns(pl.col("^accel.*$").round(3)).write_parquet(path)
    (directory / "fleet.toml").write_text(FLEET_CONFIG)
    crashes = "".join(f"{index:05},{30 * minutes}.1,L2\n" for index in crash_indices)
    (directory / "events.csv").write_text("trip,time,level\n" + crashes)
    return directory


def write_windows(scratch: Path, count: int) -> Path:
    """Return a file of simulated windows with the VI-REM paper's proportion of crashes."""
    path = scratch / f"windows-{count}.npz"
    if not path.exists():
        scale = count / (PAPER.normal_windows + sum(PAPER.crashes))
        l4, l3, l2, l1 = (round(scale * crash_count) for crash_count in PAPER.crashes)
        fleet = replace(PAPER, crashes=(l4, l3, l2, l1), normal_windows=count - l4 - l3 - l2 - l1)
        np.savez(path, *simulate_windows(fleet))
    return path


@cache
def _load_driving(source: str, scratch: Path) -> np.ndarray:
    """Return 10 Hz rows of x, y and z in g without gravity, and for "phone" the speed in m/s."""
    if source == "shrp2":
        return _load_shrp2_driving(scratch)
    if source == "simulated":
        fleet = replace(PAPER, crashes=(0, 0, 0, 0), normal_trips=60, trip_minutes=20)
        simulated = simulate_trips(replace(fleet, hard_share=0.02))
        return np.concatenate([result.trip.accel for result in simulated])
    if source == "phone":
        settings, path = LogSettings(), unpack_recording("crash-free.zip", scratch) / "cars"
    else:
        settings, path = LogSettings(format="uah"), unpack_recording("uah-driveset.zip", scratch)
    trips = [trip for log in find_logs([path], settings) for trip in read_log(log, settings)]
    if source == "phone":
        return np.concatenate([np.c_[t.accel, t.speed] for t in trips if t.speed is not None])
    return np.concatenate([trip.accel for trip in trips])


def _load_shrp2_driving(scratch: Path) -> np.ndarray:
    """Concatenate the 10 s before each SynSHRP2 event, each less its own mean."""
    axes = pl.col("Lon_Acc", "Lat_Acc", "Ver_Acc")
    signals = pl.read_parquet(unpack_recording("synshrp2.zip", scratch) / "signals.parquet")
    driving = signals.filter(pl.col("TimeStamp") < 0).select(axes - axes.mean().over("Event_ID"))
    return driving.fill_nan(None).drop_nulls().to_numpy()


def _load_rough_road(scratch: Path) -> np.ndarray:
    """Return ten minutes at 100 Hz from a mounted phone: x, y and z without gravity, and speed."""
    path = unpack_recording("roadtest.zip", scratch) / "quiet/driving/fixed-rsq_q1-00.parquet"
    _, x, y, z, speed = pl.read_parquet(path).to_numpy().T
    return np.column_stack([x / GRAVITY, y / GRAVITY, z / GRAVITY - 1, speed.clip(0)])


def _simulate_fixes(speed: np.ndarray, rate_hz: int) -> dict[str, np.ndarray]:
    """Return one GPS fix a second, held until the next, with a real speed on a synthetic road."""
    speed = speed[::rate_hz]
    heading = np.sin(speed.cumsum() / 3_000)
    north, east = (np.cumsum(speed * f(heading)) / METRES_PER_DEGREE for f in (np.cos, np.sin))
    fixes = {"speed": speed, "latitude": 45 + north, "longitude": 5 + east * np.sqrt(2)}
    return {name: values.round(6).repeat(rate_hz) for name, values in fixes.items()}

"""A simulated drive with known motion, and helpers that write and read logs of it."""

from functools import lru_cache

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

from signals.logs.files import find_logs
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from signals.trip import GRAVITY

CRASH_S = 70.0
EPOCH = 1_800_000_000
AXES = ["accel_x", "accel_y", "accel_z"]


def simulate_motion(rate=10, seconds=120, crash_g=3.0):
    """Return time, and (n, 3) g without gravity: each step's mean of a drive with one crash."""
    t, accel = _simulate_at_1_khz(seconds, crash_g)
    return t[:: 1000 // rate].copy(), accel.reshape(-1, 1000 // rate, 3).mean(axis=1)


@lru_cache(maxsize=8)
def _simulate_at_1_khz(seconds, crash_g):
    t = np.arange(seconds * 1000) / 1000

    def create_pulse(center_s, width_s):
        return np.where(abs(phase := (t - center_s) / width_s) < 0.5, np.cos(np.pi * phase) ** 2, 0)

    x = (
        0.25 * create_pulse(10, 9)
        - 0.4 * create_pulse(31, 5)
        + 0.2 * create_pulse(52, 10)
        - 0.3 * create_pulse(100, 6)
    )
    y = 0.3 * create_pulse(21, 7) - 0.3 * create_pulse(42, 6) + 0.2 * create_pulse(85, 8)
    accel = np.stack([x, y, 0.3 * create_pulse(60, 0.5)], axis=1)
    accel += crash_g * create_pulse(CRASH_S + 0.06, 0.2)[:, None] * [-0.8, 0.6, 0]
    accel += 0.01 * np.sin(t[:, None] * [7.3, 5.9, 9.1] + np.sin(t[:, None] * [1.1, 1.7, 0.7]))
    return t, accel


def create_log(rate=10, seconds=120, crash_g=3.0, gravity=True, angles=(0, 0, 0), gps=False):
    """Return a plain log, from a sensor rotated by yaw, pitch and roll `angles` in degrees."""
    time, accel = simulate_motion(rate, seconds, crash_g)
    readings = (
        Rotation.from_euler("ZYX", angles, degrees=True).inv().apply(np.add(accel, [0, 0, gravity]))
    )
    log = pl.DataFrame({"time": time, **dict(zip(AXES, readings.round(5).T, strict=True))})
    if not gps:
        return log
    speed = 15 + np.cumsum(accel[:, 0]) * GRAVITY / rate
    course = -np.cumsum(accel[:, 1] * GRAVITY / speed) / rate
    return log.with_columns(speed=speed.round(3), course=(np.degrees(course) % 360).round(2))


def iter_trips(path, **settings):
    settings = LogSettings(**settings)
    return (trip for log in find_logs([path], settings) for trip in read_log(log, settings))


def read_trips(path, **settings):
    return list(iter_trips(path, **settings))


def read_trip(path, **settings):
    (trip,) = read_trips(path, **settings)
    return trip


def get_repair_counts(trip):
    return {kind: count for kind, count in vars(trip.repairs).items() if count}


def set_cells(log, rows, **values):
    is_selected = pl.int_range(pl.len()).is_in(list(rows))
    return log.with_columns(
        **{name: pl.when(is_selected).then(value).otherwise(name) for name, value in values.items()}
    )


def format_dates(pattern):
    return (
        (EPOCH * 1000 + pl.col("time") * 1000).round().cast(pl.Datetime("ms")).dt.strftime(pattern)
    )


def assert_matches_motion(trip, rate=10, seconds=120, tolerance_g=0.03):
    """Assert that `trip` holds `simulate_motion()`, whatever its clock."""
    assert trip.native_rate_hz == pytest.approx(rate, rel=1e-3)
    assert len(trip.time) == seconds * 10
    assert np.abs(trip.accel - simulate_motion(seconds=seconds)[1] * trip.axes).max() < tolerance_g


def create_synshrp2_files(events):
    """Return the text of each file in SynSHRP2's layout, with L1 to L4 and a near-crash in turn."""
    grades = ["I - Most Severe", "II - Police-reportable Crash", "III  - Minor Crash"]
    grades += ["IV - Low-risk Tire Strike", "Not a Crash"]
    table = "Event_ID,Event_start,Reaction_start,Impact,Event_end,Event_type,Crash_severity,"
    table += "Incident_type,Conflict_type,Narrative\n"
    files = {}
    for n in range(events):
        noise = np.random.default_rng(n).normal(0, 0.02, (3, 300))
        log = create_log(crash_g=[6, 4, 2.5, 1.5, 0.5][n % 5], gps=True)[480:780].select(
            TimeStamp=(pl.col("time") * 1000).round().cast(int) - 68_000,
            Lon_Acc=pl.col("accel_x") + noise[0],
            Lat_Acc=-pl.col("accel_y") + noise[1],
            Ver_Acc=-pl.col("accel_z") + noise[2],
            Speed=pl.when(pl.col("time") >= 61).then((pl.col("speed") * 3.6).floor()),
            Ped_BS=0,
            W_Lane=None,
        )
        files[f"Kinematic_Signals/{100 + n}.json"] = log.write_json()
        kind = "Near-Crash" if n % 5 == 4 else "Crash"
        table += f'{100 + n},0,,2000,4000,{kind},{grades[n % 5]},Other,lead,"It ""hit"", hard."\n'
    return files | {"Tabular_records.csv": table}

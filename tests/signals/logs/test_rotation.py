import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from signals.logs.discovery.source import LogContent
from signals.logs.files import find_logs, restore_log
from signals.logs.reading import read_log
from signals.logs.settings import LogSettings
from signals.trip import GRAVITY
from tests.signals.logs.drives import AXES, EPOCH, create_log, format_dates, read_trips

SETTINGS = LogSettings()
LOG = create_log(100, crash_g=12)
PEAK_ROW = 7006


def measure_impacts(trips):
    """Return the delta-V in km/h of each trip that reads over 2 g."""
    impacts = []
    for trip in trips:
        magnitude = np.linalg.norm(trip.accel, axis=1)
        if magnitude.max() > 2:
            peak_s = trip.time[magnitude.argmax()]
            time, accel = trip.samples_between(peak_s - 0.4, peak_s + 0.4)
            impacts.append(np.linalg.norm(np.trapezoid(accel, time, axis=0)) * GRAVITY * 3.6)
    return impacts


def assert_one_whole_impact(directory):
    expected_kmh = 12 * 0.1 * GRAVITY * 3.6
    assert measure_impacts(read_trips(directory)) == [pytest.approx(expected_kmh, rel=0.03)]


def restart_clock(log):
    return log.with_columns(pl.col("time") - pl.col("time").first())


@pytest.mark.parametrize(
    "names",
    [
        ("part-9.csv", "part-10.csv"),
        ("log.csv", "log (1).csv"),
        ("accel.log.1", "accel.log"),
        ("LOG_0041_20270105235900.csv", "LOG_0042_20270106000000.csv"),
        ("vehicle=v1/date=2027-01-05/part-3.csv", "vehicle=v1/date=2027-01-06/part-0.csv"),
    ],
)
def test_impact_split_between_files_is_read_once_and_whole(save, tmp_path, names):
    save(LOG[:PEAK_ROW], names[0])
    save(LOG[PEAK_ROW:], names[1])
    assert_one_whole_impact(tmp_path)
    assert sum(trip.interpretation.samples for trip in read_trips(tmp_path)) == len(LOG)


SPLITS = {
    "restarted clock": (LOG[:PEAK_ROW], restart_clock(LOG[PEAK_ROW:])),
    "repeated rows": (LOG[:PEAK_ROW], LOG[PEAK_ROW - 150 :]),
    "quiet tail": (LOG[: PEAK_ROW - 9], LOG[PEAK_ROW - 9 :]),
    "power lost": (LOG[:PEAK_ROW], LOG[PEAK_ROW : PEAK_ROW + 12]),
    "short files": tuple(LOG[start : start + 1000] for start in range(6, len(LOG), 1000)),
}


@pytest.mark.parametrize("parts", SPLITS.values(), ids=SPLITS)
def test_impact_is_whole_however_the_files_meet(save, tmp_path, parts):
    for index, part in enumerate(parts):
        save(part.with_columns(pl.col(AXES) * GRAVITY), f"{index}.csv")
    assert_one_whole_impact(tmp_path)


def test_impact_at_midnight_is_whole(save, tmp_path):
    log = LOG.with_columns(pl.col("time") - EPOCH % 86_400 - 70.06)
    log = log.with_columns(time=format_dates("%H:%M:%S%.3f"))
    save(log[:PEAK_ROW], "1.csv")
    save(log[PEAK_ROW:], "2.csv")
    assert_one_whole_impact(tmp_path)


def test_fleet_that_rotates_on_the_hour_is_joined_by_logger(save, tmp_path):
    for van, log in {"van1": create_log(100, crash_g=0), "van2": LOG, "van3": LOG}.items():
        save(log[:PEAK_ROW], f"20270105T1200_{van}.csv")
        if van != "van3":
            save(log[PEAK_ROW:], f"20270105T1300_{van}.csv")
    impacts = {trip.name[-4:]: measure_impacts([trip]) for trip in read_trips(tmp_path)[:3]}
    assert impacts["van1"] == []
    assert impacts["van2"][0] > 41 > 25 > impacts["van3"][0]
    assert read_trips(tmp_path)[2].time[-1] < 70.1


@pytest.mark.parametrize(
    "later",
    [
        LOG[PEAK_ROW:].with_columns(vehicle=2),
        LOG[PEAK_ROW:].with_columns(pl.col("time") + 60, vehicle=1),
        LOG.with_columns(pl.col("accel_x") + 0.01, vehicle=1),
    ],
    ids=["other vehicle", "gap", "other drive"],
)
def test_unrelated_logs_are_not_joined(save, tmp_path, later):
    save(LOG[:PEAK_ROW].with_columns(vehicle=1), "1.csv")
    save(later, "2.csv")
    assert [trip.interpretation.samples for trip in read_trips(tmp_path)] == [PEAK_ROW, len(later)]


@settings(max_examples=15, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.integers(60, 500), min_size=2, max_size=5), st.integers(0, 999))
def test_no_row_is_lost_wherever_files_end(tmp_path_factory, row_counts, seed):
    directory, rng = tmp_path_factory.mktemp("rotated"), np.random.default_rng(seed)
    accel = rng.normal(0, 0.01, (3, sum(row_counts))) + np.array([[0], [0], [1]])
    accel[0] += 2 * (rng.random(accel.shape[1]) < 0.02)
    time = EPOCH + np.arange(accel.shape[1]) / 10
    log = pl.DataFrame({"time": time, **dict(zip(AXES, accel, strict=True))})
    for index, end in enumerate(np.cumsum(row_counts)):
        log[end - row_counts[index] : end].write_csv(directory / f"{index}.csv")
    read_times = np.concatenate([trip.time for trip in read_trips(directory)])
    assert set(np.rint((read_times - EPOCH) * 10)) == set(range(len(log)))


def read_version(log):
    content = LogContent(log)
    trips = list(read_log(content, SETTINGS))
    return content.version, [trip.fingerprint for trip in trips]


def test_version_covers_adjacent_logs_only_if_an_end_is_active(save, tmp_path):
    save(LOG[:4000], "0.csv")
    save(LOG[4000:PEAK_ROW], "1.csv")
    (quiet, _), (active, _) = map(read_version, find_logs([tmp_path], SETTINGS))

    save(LOG[PEAK_ROW:], "2.csv")
    first, second, third = find_logs([tmp_path], SETTINGS)
    assert first.has_signature(quiet.signature)
    assert not second.has_signature(active.signature)
    assert not LogContent(second).has_version(active)

    version, fingerprints = read_version(third)
    restored = restore_log(third.location, third.name, None, SETTINGS, version.signature)
    assert read_version(restored)[1] == fingerprints
    second.path.unlink()
    first.path.unlink()
    assert find_logs([tmp_path], SETTINGS)[0].has_signature(version.signature)


def test_steady_vibration_is_neither_active_nor_a_pulse(save, tmp_path):
    log = create_log(crash_g=0)
    for index in range(2):
        vibration = 1.2 * np.cos(np.arange(len(log)) * 2 * np.pi * 100 / (len(log) - 1))
        save(log.with_columns(pl.col("accel_x") + vibration), f"{index}.csv")
    for log_file in find_logs([tmp_path], SETTINGS):
        assert read_version(log_file)[0].signature == log_file.get_signature()


def test_corrupt_later_file_does_not_affect_the_earlier_one(save, tmp_path):
    save(LOG[:PEAK_ROW], "0.csv")
    save(b"PAR1" + bytes(999), "1.csv")
    earlier, _ = find_logs([tmp_path], SETTINGS)
    assert len(measure_impacts(read_log(earlier, SETTINGS))) == 1

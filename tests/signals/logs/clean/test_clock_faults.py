"""A clock that fails during an impact loses no row and no delta-V."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signals.errors import InputError
from signals.trip import Flag
from tests.signals.logs.drives import (
    CRASH_S,
    EPOCH,
    create_log,
    format_dates,
    read_trip,
    read_trips,
    set_cells,
)

LOGS = {rate: create_log(rate, seconds=90, crash_g=12) for rate in (10, 100)}
TIME = pl.col("time")
IN_PULSE = TIME.is_between(CRASH_S, CRASH_S + 0.25)
AFTER_ONSET = TIME >= CRASH_S
AFTER_PEAK = TIME >= CRASH_S + 0.06
ROW = pl.int_range(pl.len())


def replace_where(condition, value, time=TIME):
    return pl.when(condition).then(value).otherwise(time)


FAULTS = {
    "zero": replace_where(IN_PULSE, 0),
    "minus one": replace_where(IN_PULSE, -1),
    "null": replace_where(IN_PULSE, None),
    "infinite": replace_where(IN_PULSE, np.inf),
    "all ones": replace_where(IN_PULSE, 2**32 - 1),
    "garbage": replace_where(IN_PULSE, (ROW.hash(1) % 10**6).cast(float)),
    "an hour ahead": replace_where(IN_PULSE, TIME + 3600),
    "three seconds behind": replace_where(IN_PULSE, TIME - 3),
    "stalls and catches up": replace_where(IN_PULSE, CRASH_S),
    "stamped on arrival": replace_where(TIME.is_between(CRASH_S, CRASH_S + 0.3), CRASH_S + 0.3),
    "null to the end": replace_where(AFTER_ONSET, None),
    "zero to the end": replace_where(AFTER_ONSET, 0),
    "stops": replace_where(AFTER_ONSET, CRASH_S),
    "null from the start": replace_where(~AFTER_PEAK, None),
    "only once a second": replace_where(TIME % 1 != 0, None),
}


def assert_keeps_the_impact(trip, rate, origin=0):
    expected = LOGS[10].select("accel_x", "accel_y").to_numpy()
    assert trip.interpretation.samples == len(LOGS[rate])
    assert np.abs(trip.accel[:, :2] - expected).max() < 0.1
    assert np.allclose(trip.time - origin, LOGS[10]["time"], atol=2e-3)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("rate", "origin"), [(10, 0), (100, EPOCH)])
def test_times_are_rebuilt_and_flagged(save, fault, rate, origin):
    trip = read_trip(save(LOGS[rate].with_columns(time=FAULTS[fault] + origin)))
    assert_keeps_the_impact(trip, rate, origin)
    assert (trip.flags[699:703] & Flag.RETIMED).any()
    assert trip.repairs.rebuilt_times


@pytest.mark.parametrize("unset", ["", "0000-00-00 00:00:00.000", "1970-01-01 00:00:00.000"])
@pytest.mark.parametrize("condition", [IN_PULSE, AFTER_ONSET, ~AFTER_PEAK], ids=range(3))
def test_a_calendar_clock_that_is_unset(save, unset, condition):
    time = replace_where(condition, pl.lit(unset), format_dates("%F %T%.3f"))
    assert_keeps_the_impact(read_trip(save(LOGS[10].with_columns(time=time))), 10, EPOCH)


@pytest.mark.parametrize("condition", [IN_PULSE, TIME > 30], ids=range(2))
@pytest.mark.parametrize("ticks", [1, 1000])
def test_an_epoch_clock_that_reads_zero(save, condition, ticks):
    time = replace_where(condition, 0, ((TIME + EPOCH) * ticks).round(2))
    assert_keeps_the_impact(read_trip(save(LOGS[10].with_columns(time=time))), 10, EPOCH)


@pytest.mark.parametrize("value", [None, 0, EPOCH + CRASH_S])
@pytest.mark.parametrize("condition", [IN_PULSE, AFTER_ONSET], ids=range(2))
def test_a_clock_in_whole_seconds_that_fails(save, value, condition):
    time = replace_where(condition, value, TIME.floor() + EPOCH)
    trip = read_trip(save(LOGS[100].with_columns(time=time)))
    assert trip.interpretation.samples == len(LOGS[100])
    assert trip.accel[690:710, 0].sum() / 10 == pytest.approx(-0.96, rel=0.25)


@pytest.mark.parametrize(
    ("name", "ticks", "period", "minimum"),
    [
        ("millis", 1e3, 2**16, 0),
        ("time", 1e3, 2**16, 0),
        ("micros", 1e6, 2**32, 0),
        ("micros", 1e6, 2**32, -(2**31)),
        ("seconds", 1, 60, 0),
        ("seconds", 1, 7 * 86_400, 0),
        ("ms", 1e3, 1000, 0),
    ],
)
def test_a_counter_that_wraps_in_the_impact(save, name, ticks, period, minimum):
    counter = ((TIME - CRASH_S - 0.06) * ticks).round(4) % period + minimum
    trip = read_trip(save(LOGS[100].with_columns(time=counter).rename({"time": name})))
    assert_keeps_the_impact(trip, 100, trip.time[0])


@pytest.mark.parametrize("jump_s", [-CRASH_S - 0.06, -5, 3, 3600, EPOCH])
def test_a_jump_inside_the_impact_leaves_one_pulse(save, jump_s):
    trips = read_trips(save(LOGS[100].with_columns(TIME + AFTER_PEAK * jump_s)))
    assert sum(trip.interpretation.samples for trip in trips) == len(LOGS[100])
    assert np.abs(trips[0].accel[:740, 0] - LOGS[10]["accel_x"][:740].to_numpy()).max() < 0.1
    assert np.allclose(np.diff(trips[0].time[:740]), 0.1)


@pytest.mark.parametrize("rate", [10, 100])
def test_a_clock_that_pauses_in_the_impact_does_not_compress_it(save, rate):
    time = TIME - (TIME - CRASH_S + 0.1).clip(0, 0.3)
    assert_keeps_the_impact(read_trip(save(LOGS[rate].with_columns(time.round(3)))), rate)


def test_a_short_burst_in_a_long_10_hz_log_keeps_its_delta_v(save):
    log = create_log(100, seconds=300, crash_g=12)
    trip = read_trip(save(log.filter((ROW % 10 == 0) | TIME.is_between(69.9, 70.2))))
    assert trip.accel[690:710, 0].sum() / 10 == pytest.approx(-0.96, abs=0.05)


def test_a_log_with_one_time_names_the_setting(save):
    path = save(set_cells(LOGS[10], range(1, 900), time=None))
    with pytest.raises(InputError, match=r"Only 1 of its 900 rows.*rate_hz"):
        read_trip(path)
    assert_keeps_the_impact(read_trip(path, rate_hz=10), 10)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 899),
            st.sampled_from([1, 2, 7, 60]),
            st.sampled_from([None, 0, -1, 35.0, 1e9, TIME - 1, TIME + 0.25, TIME + 500]),
        ),
        max_size=3,
    )
)
def test_no_row_is_dropped_for_its_time(tmp_path_factory, faults):
    log = LOGS[10]
    for start, length, value in faults:
        log = set_cells(log, range(start, start + length), time=value)
    path = tmp_path_factory.getbasetemp() / "clock.csv"
    log.write_csv(path)
    trips = read_trips(path)
    assert sum(trip.interpretation.samples for trip in trips) == len(log)
    assert all((np.diff(trip.time) > 0).all() for trip in trips)
    assert min(trip.accel[:, 0].min() for trip in trips) < -3

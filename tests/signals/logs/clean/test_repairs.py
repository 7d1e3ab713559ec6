import numpy as np
import polars as pl
import pytest

from signals.errors import InputError
from signals.trip import Flag
from tests.signals.logs.drives import (
    AXES,
    EPOCH,
    create_log,
    format_dates,
    get_repair_counts,
    read_trip,
    read_trips,
    set_cells,
)

TIME = pl.col("time")
LOG = create_log()


def find_flagged_rows(trip, flag):
    return np.flatnonzero(trip.flags & flag).tolist()


@pytest.mark.parametrize(
    ("rows", "kinds"),
    [
        (np.r_[:300, 299, 299, 300:1200], {"duplicate_times"}),
        (np.repeat(np.arange(1200), 2), {"duplicate_times"}),
        (np.r_[:300, 250:1200], {"duplicate_times", "shuffled_times"}),
        (np.r_[:300, 301, 300, 302:1200], {"shuffled_times"}),
        (np.r_[:300, 900, 300:900, 901:1200], {"shuffled_times"}),
        (np.r_[:300, 600:900, 300:600, 900:1200], {"shuffled_times"}),
        (np.arange(1200)[::-1], {"shuffled_times"}),
        (np.random.default_rng(0).permutation(1200), {"shuffled_times"}),
    ],
)
def test_repeated_and_misplaced_rows(save, rows, kinds):
    trip = read_trip(save(LOG[rows.tolist()]))
    assert np.array_equal(trip.accel, read_trip(save(LOG)).accel)
    assert set(get_repair_counts(trip)) == kinds
    assert trip.repairs.duplicate_times == len(rows) - 1200


@pytest.mark.parametrize("row", [299, 300])
def test_two_readings_at_one_time_are_both_kept(save, row):
    log = set_cells(LOG[[*range(300), *range(299, 1200)]], [row], accel_x=-18.0)
    assert read_trip(save(log)).accel[row, 0] == pytest.approx(-18, abs=0.02)


@pytest.mark.parametrize(
    ("start", "jump"), [(0, -59), (5000, -5060), (0, -2), (0, -2.03), (EPOCH, -EPOCH), (0, EPOCH)]
)
def test_a_clock_reset_splits_the_trip_and_drops_nothing(save, start, jump):
    first, second = read_trips(save(LOG.with_columns(TIME + start + (TIME >= 60) * jump)))
    assert [(t.name, t.piece, len(t.time)) for t in (first, second)] == [
        ("trip", n, 600) for n in (0, 1)
    ]
    assert get_repair_counts(first) == {"clock_resets": 1}
    assert second.accel[100, 0] < -1.5


def test_midnight_is_no_reset(save):
    log = LOG.with_columns(TIME + 16 * 3600 - 60).with_columns(time=format_dates("%T%.3f"))
    trip = read_trip(save(log))
    assert np.allclose(np.diff(trip.time), 0.1)
    assert trip.clock.format_time(trip.time[605]) == "00:00:00.500"


def test_the_day_in_a_column_of_its_own(save):
    log = LOG.with_columns(TIME + (TIME >= 60) * 86_400)
    trip = read_trip(
        save(log.with_columns(Date=format_dates("%d.%m.%Y"), time=format_dates("%T%.3f")))
    )
    assert np.allclose(trip.time - EPOCH, log["time"])


def test_a_clock_in_whole_seconds_is_spaced_out(save):
    log = LOG[3:-4]
    trip = read_trip(save(log.with_columns(time=format_dates("%F %T"))))
    assert np.allclose(trip.time - EPOCH, log["time"])
    assert np.array_equal(trip.accel, read_trip(save(log)).accel)


def test_readings_stamped_in_batches_are_spaced_out(save):
    log = create_log(50)
    row = pl.int_range(pl.len())
    trip = read_trip(save(log.with_columns(time=row // 5 / 10 + row % 5 / 2000)))
    assert np.abs(trip.accel - read_trip(save(log)).accel).max() < 0.02


@pytest.mark.parametrize(
    ("time", "setting", "value"),
    [
        (format_dates("%F %H:%M"), "rate_hz", 10),
        (pl.int_range(pl.len()), "rate_hz", 10),
        (pl.int_range(pl.len()), "time_unit", "0.1s"),
        (format_dates("02/01/2027 %T%.f"), "day_first", True),
    ],
)
def test_an_ambiguous_clock_names_the_setting_that_decides_it(save, time, setting, value):
    path = save(LOG.with_columns(time=time))
    with pytest.raises(InputError, match=setting):
        read_trip(path)
    assert np.allclose(np.diff(read_trip(path, **{setting: value}).time), 0.1, atol=1e-5)


@pytest.mark.parametrize("rate", [10, 50])
def test_short_holes_are_bridged_and_long_ones_are_gaps(save, rate):
    log = create_log(rate).filter(~TIME.is_between(20.01, 20.39), ~TIME.is_between(40.01, 44.99))
    trip = read_trip(save(log.with_columns(TIME + (TIME >= 80) * 300 * 86_400)))
    assert get_repair_counts(trip) == {"gaps": 2}
    assert find_flagged_rows(trip, Flag.INTERPOLATED) == [201, 202, 203]
    assert trip.run_starts.tolist() == [0, 401, 751]
    assert len(trip.time) == 1151


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "n/a", "#DIV/0!", "-9999", "1e39", "0.1.2"])
def test_an_empty_cell_is_filled_and_the_rest_of_its_row_is_kept(save, cell):
    log = set_cells(LOG.cast(pl.String), [500], accel_x=pl.lit("-18"), accel_y=pl.lit(cell))
    trip = read_trip(save(log))
    assert trip.accel[500, :2] == pytest.approx([-18, 0], abs=0.1)
    assert trip.repairs.empty_cells == 1
    assert find_flagged_rows(trip, Flag.INTERPOLATED) == [500]


def test_a_lone_empty_time_is_filled(save):
    trip = read_trip(save(set_cells(LOG, [700], time=None)))
    assert np.allclose(trip.time, LOG["time"])
    assert trip.accel[700, 0] < -1.5


@pytest.mark.parametrize("kept", range(1, 27))
def test_a_cut_off_last_row_gives_no_false_reading(save, kept):
    last = "120.0,-9.12345,0.01234,0.98123"
    trip = read_trip(save(LOG.write_csv(float_precision=5) + last[:kept]))
    assert trip.repairs.cut_off_rows == 1
    assert np.abs(trip.accel[-1, 1:]).max() < 0.1
    assert trip.accel[-1, 0] == pytest.approx(-9.12 if kept >= 15 else 0, abs=0.05)


def test_a_crash_in_the_last_cell_of_a_file_with_no_last_newline(save):
    trip = read_trip(save(LOG.write_csv(float_precision=5) + "120,0,0,-18"))
    assert trip.accel[-1, 2] == pytest.approx(-19, abs=0.02)


@pytest.mark.parametrize("row", ["50.0,0.1,15.0", "50.0,0.1,0.250.1,0.1,0.2,1.0,15.0"])
def test_a_garbled_row_is_dropped(save, row):
    lines = LOG.with_columns(speed=15.0, note=pl.lit("a")).write_csv().splitlines()
    lines[501] = row
    trip = read_trip(save("\n".join(lines)))
    assert get_repair_counts(trip) == {"cut_off_rows": 1}
    assert np.abs(trip.accel[500]).max() < 0.2


def test_decimal_commas_between_commas_are_refused(save):
    with pytest.raises(InputError, match="more than the header's 4 cells"):
        read_trip(save(LOG.write_csv().replace(".", ",")))


@pytest.mark.parametrize("rows", [range(300, 340), range(301, 321), range(309, 329)])
def test_a_frozen_sensor_is_flagged(save, rows):
    trip = read_trip(save(set_cells(LOG, rows, accel_x=0.1, accel_y=0.0, accel_z=1.0)))
    assert get_repair_counts(trip) == {"frozen_samples": len(rows)}
    assert find_flagged_rows(trip, Flag.FROZEN) == list(rows)


@pytest.mark.parametrize(("rate", "rail"), [(100, 1.37), (100, 2.0), (10, 2.0)])
def test_clipping_is_flagged_at_any_rail(save, rate, rail):
    log = create_log(rate, crash_g=4)
    trip = read_trip(save(log.with_columns(pl.col("accel_x").clip(-rail, rail))))
    assert trip.repairs.clipped_samples == (log["accel_x"] <= -rail).sum() > 0
    assert 700 in find_flagged_rows(trip, Flag.CLIPPED)


def test_a_startup_ramp_is_not_an_impact(save):
    ramp = ((TIME - 20) / 0.5).clip(0, 1)
    trip = read_trip(save(LOG.with_columns(pl.col(AXES) * ramp)))
    assert np.abs(trip.accel[:205]).max() < 1e-6
    assert get_repair_counts(trip) == {"startup_samples": 205}


@pytest.mark.parametrize("row", [0, 1, 500, 1199])
@pytest.mark.parametrize("gravity", [True, False])
def test_one_sample_of_18_g_is_flagged_and_never_removed(save, gravity, row):
    trip = read_trip(save(set_cells(create_log(gravity=gravity), [row], accel_x=-18.6)))
    assert trip.accel[row, 0] == pytest.approx(-18.6, abs=0.02)
    assert find_flagged_rows(trip, Flag.SPIKE) == [row]


@pytest.mark.parametrize("rows", [[0, 1], [1198, 1199]])
def test_a_few_rows_on_another_clock_are_retimed(save, rows):
    log = set_cells(LOG.with_columns(TIME + EPOCH), rows, time=TIME - EPOCH, accel_x=-5.0)
    trip = read_trip(save(log))
    assert trip.accel[rows, 0] == pytest.approx([-5, -5], abs=0.1)
    assert np.allclose(trip.time - EPOCH, LOG["time"], atol=1e-3)


def test_a_very_long_recording_is_split_in_a_calm_block(save, monkeypatch):
    log = create_log(100)
    monkeypatch.setattr("signals.logs.clean.segmentation.MAX_SEGMENT_ROWS", 7200)
    first, second = read_trips(save(log))
    assert first.interpretation.samples + second.interpretation.samples == len(log)
    assert abs(second.time[0] - 70) > 1
    assert (second.piece, get_repair_counts(first)) == (1, {})

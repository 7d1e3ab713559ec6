"""Public recordings, checked against their published ground truth."""

import numpy as np
import polars as pl
import pytest

from signals.dataset.events import read_events
from signals.logs.files import find_logs
from signals.logs.settings import LogSettings
from signals.trip import Flag
from tests.signals.logs.drives import read_trip, read_trips


def find_single_file(directory, pattern):
    (path,) = directory.rglob(pattern)
    return path


def test_every_100car_event_lies_in_its_log(real_data):
    directory = real_data("100car.zip")
    logs = find_single_file(directory, "timeseries")
    trips = {trip.name: trip for trip in read_trips(logs)}
    table = find_single_file(directory, "100CarEvent*.txt")
    events = read_events(table, LogSettings(), find_logs([logs], LogSettings()))
    assert (len(trips), sum(event.kind == "crash" for event in events)) == (828, 68)
    assert all(event.resolve_span(trips[event.trip]) for event in events)
    assert np.abs(trips["8415"].accel).max() > 30
    assert trips["8415"].repairs.suspect_spikes


def test_uah_driveset(real_data):
    trips = read_trips(real_data("uah-driveset.zip"))
    assert len({trip.name for trip in trips}) == 21
    assert all(20 < np.nanmax(trip.speed) < 45 and trip.hours > 0.1 for trip in trips)


def test_pittsburgh(real_data):
    trips = [read_trip(path) for path in real_data("phones.zip").rglob("trip?_sensors.csv")]
    assert len(trips) == 5
    for trip in trips:
        assert (trip.flags & Flag.SLOW).all()
        # The phone stood upright, facing the driver, and negates its axes: +x reads left.
        assert trip.interpretation.rotation[0][2] > 0.9
        assert not trip.side_known or trip.interpretation.rotation[1][0] > 0.9


def test_the_austin_phone_agrees_with_the_car(real_data):
    phone = read_trip(find_single_file(real_data("phones.zip"), "dataset1_phone.csv"))
    path = find_single_file(real_data("phones.zip"), "dataset1_car.csv")
    car = pl.read_csv(path, infer_schema_length=None)
    time = car["Time"].str.to_datetime().dt.epoch("us") / 1e6

    def compute_correlation(actual, expected):
        signals = actual, np.interp(phone.time, time, expected)
        return np.corrcoef([np.convolve(values, np.ones(10), "valid") for values in signals])[0, 1]

    forward = compute_correlation(phone.accel[:, 0], car["Acceleration Gs"])
    left = compute_correlation(phone.accel[:, 1], -car["Lateral Gs"])
    print(f"Correlation: longitudinal {forward:.3f}, lateral {left:.3f}")
    assert forward >= 0.9
    assert left >= 0.75
    assert read_trip(path).interpretation.rotation[1][1] == pytest.approx(-1, abs=0.01)


@pytest.mark.parametrize(
    ("channel", "delta_v"), [("093", -64.1), ("094", -66.6), ("099", -66.5), ("100", -65.8)]
)
def test_barrier_pulses_keep_their_delta_v_at_any_phase(real_data, save, channel, delta_v):
    path = find_single_file(real_data("nhtsa-10146.zip"), f"v10146.{channel}")
    trips = [read_trip(path)]
    for phase in range(0, 1000, 125):
        x = np.pad(np.loadtxt(path)[:, 1], (15_000 + phase, 15_000))
        log = {"time": np.arange(len(x)) / 1e4, "accel_x": x, "accel_y": 0.0, "accel_z": 1.0}
        trips.append(read_trip(save(pl.DataFrame(log))))
    errors = [trip.accel[:, 0].sum() * 0.980665 * 3.6 / delta_v - 1 for trip in trips]
    print(f"Largest error in delta-V: {np.abs(errors).max():.2%}")
    assert np.abs(errors).max() < 0.02

from datetime import date, datetime, timedelta

import pytest

from reports.scan.fleet.loggers import find_logger_faults
from reports.scan.fleet.section import build_vehicle_cells
from reports.scan.fleet.statistics import compute_fleet_statistics
from reports.scan.fleet.tables import build_fleet_tables
from tests.reports.scan.examples import build_listed, build_results, build_week
from virem.detection.lists import EventList


def build_tables(**arguments):
    results = build_results(**arguments)
    return build_fleet_tables(results, compute_fleet_statistics(results))


def test_rates_are_per_distance_and_clips_and_absent_vehicles_have_none():
    weeks = [build_week("a", braking=4), build_week("clips", counted_hours=0, counted_km=0)]
    table = build_tables(weeks=weeks, silent={"a": None, "z": None})["fleet.csv"]
    assert table["vehicle", "rates_per", "braking_events", "braking_rate", "silent"].rows() == [
        ("a", "1,000 km", 4, 8, True),
        ("clips", None, None, None, False),
        ("z", None, None, None, True),
    ]
    assert table["braking_low", "braking_high"].row(0) == pytest.approx((2.18, 20.48), abs=0.01)


def test_one_vehicle_without_distance_puts_every_rate_per_hour():
    tables = build_tables(weeks=[build_week("a", braking=4), build_week("b", km=0, braking=8)])
    assert tables["fleet.csv"]["rates_per", "braking_rate"].rows() == [("hour", 0.4), ("hour", 0.8)]
    assert tables["vehicles.csv"]["vehicle", "rates_per"].rows() == [("b", "hour"), ("a", "hour")]


def test_a_short_unlucky_drive_does_not_outrank_a_long_bad_record():
    weeks = [build_week(f"usual {n}", km=5000, braking=20 + 2 * n) for n in range(6)]
    weeks += [build_week("bad", km=2000, cornering=40), build_week("brief", km=30, braking=1)]
    fleet = compute_fleet_statistics(build_results(weeks=weeks))
    rows = [build_vehicle_cells(row, fleet) for row in fleet.vehicles.to_dicts()]
    assert [(row["Vehicle"].text, row["Per 1,000 km"].text) for row in rows[:2]] == [
        ("bad", "20"),
        ("brief", "33.3"),
    ]
    assert [row["Adjusted rate"].strong for row in rows] == [True] + [False] * 7


def test_vehicles_and_weeks_both_sum_to_the_totals():
    verdicts = "L2", "crash", "normal", "near-crash", None
    queue = [build_listed(n, verdict=verdict) for n, verdict in enumerate(verdicts)]
    queue += [
        build_listed(5, EventList.NEAR_CRASHES, vehicle=None),
        build_listed(6, EventList.SENSOR_FAULTS),
    ]
    weeks = [build_week(vehicle, "2027-01-04", braking=3) for vehicle in ("a", "b", None)]
    fleet = compute_fleet_statistics(build_results(queue, weeks))
    expected = {"crashes": 2, "unreviewed": 1, "near_crashes": 2, "sensor_faults": 1, "harsh": 9}
    for column, total in expected.items():
        sums = (frame[column].sum() for frame in (fleet.vehicles, fleet.weeks, fleet.vehicle_weeks))
        assert {*sums, fleet.totals[column]} == {total}
    assert fleet.weeks["week", "crashes"].rows() == [("2027-01-04", 0), ("2027-01-18", 2)]


def test_the_trend_compares_rates_and_not_counts():
    weeks = []
    for index in range(12):
        monday, factor = str(date(2027, 1, 4) + timedelta(weeks=index)), 3 if index >= 8 else 1
        weeks += [
            build_week("harsher", monday, braking=5 * factor),
            build_week("further", monday, km=500 * factor, braking=5 * factor),
            build_week("calmer", monday, braking=15 // factor),
            *[build_week("new", monday, braking=9)] * (factor > 1),
        ]
    trends = dict(build_tables(weeks=weeks)["vehicles.csv"]["vehicle", "trend"].rows())
    assert trends == {"harsher": "rising", "further": "unclear", "calmer": "falling", "new": None}


def test_a_logger_is_reported_for_its_latest_week_and_its_unreviewed_sensor_faults():
    weeks = [build_week("a", "2027-02-08", (0, 0, 2)), build_week("a", "2027-01-18", (1, 0, 0))]
    queue = [
        build_listed(n, EventList.SENSOR_FAULTS, verdict, vehicle="a")
        for n, verdict in enumerate([None, "normal"])
    ]
    results = build_results(queue, weeks, silent={"b": datetime(2027, 1, 9)})
    silent, sensor_fault, loose = find_logger_faults(results)
    assert silent == ("b", "silent", "Its data ends on 2027-01-09")
    assert sensor_fault.text.endswith("in 1 episode")
    assert loose.text.endswith("in 2 trips of the week of 2027-02-08")

import os
from datetime import date, datetime

import pytest

from signals.errors import InputError
from signals.logs.discovery.partitions import DateRange
from signals.logs.files import discover_logs, find_logs
from signals.logs.settings import LogSettings
from tests.signals.logs.drives import create_log, format_dates, read_trip

SETTINGS = LogSettings()


@pytest.mark.parametrize(
    ("path", "name", "vehicle"),
    [
        ("vehicle=van17/date=2027-01-05/part-0.parquet", "van17/2027-01-05/part-0", "van17"),
        (
            "dt=2027-01-05/Vehicle_ID=A%2FB%201/00000000.parquet",
            "2027-01-05/A/B 1/00000000",
            "A/B 1",
        ),
        ("device=7/vin=WF0/data_0.csv", "7/WF0/data_0", "WF0"),
        ("vehicle=van17/monday.csv", "monday", "van17"),
        ("vehicle=van17/trip=42/part-0.csv", "42", "van17"),
        ("vehicle=van17/ride/Accelerometer.csv", "ride", "van17"),
        ("run=3/logs/0001.csv", "0001", None),
        ("vehicle=__HIVE_DEFAULT_PARTITION__/a1.csv", "__HIVE_DEFAULT_PARTITION__/a1", None),
    ],
)
def test_partitions_give_the_trip_name_and_vehicle(save, tmp_path, path, name, vehicle):
    save("", path)
    for root in tmp_path, tmp_path / path:
        assert [(log.name, log.vehicle) for log in find_logs([root], SETTINGS)] == [(name, vehicle)]


def test_table_metadata_is_not_read(save, tmp_path):
    for name in "_delta_log/0.json", "_temporary/0/part-0.parquet", "_metadata", ".part-0.crc":
        save("1", name)
    assert find_logs([tmp_path], SETTINGS) == []


def test_date_partition_puts_times_of_day_on_the_calendar(save):
    log = create_log().with_columns(time=format_dates("%H:%M:%S%.3f"))
    trip = read_trip(save(log, "vehicle=van17/date=2027-03-09/part-0.csv"))
    assert trip.vehicle == "van17"
    assert trip.clock.format_time(trip.time[0]).startswith("2027-03-09")
    assert "08:00:00" in trip.clock.format_time(trip.time[0])


@pytest.mark.parametrize(
    ("path", "is_selected"),
    [
        ("date=2027-01-04/a.csv", False),
        ("date=2027-01-05/20270301.csv", True),
        ("event_date=20270106/a.csv", True),
        ("date=2027-01-07/a.csv", False),
        ("year=2027/month=1/day=7/a.csv", False),
        ("year=2027/month=01/a.csv", True),
        ("year=2026/a.csv", False),
        ("2027/01/07/a.csv", False),
        ("2027-03-01/van17_20270106T1200.csv", True),
        ("van17_20270107120000.csv", False),
        ("trip-20279999.csv", True),
    ],
)
def test_date_range_selects_by_path_and_else_by_modification_date(
    save, tmp_path, path, is_selected
):
    modified = datetime(2027, 1, 6, 23, 59).timestamp()
    os.utime(save("", path), (modified, modified))
    selected_dates = DateRange(date(2027, 1, 5), date(2027, 1, 6))
    inventory = discover_logs([tmp_path], SETTINGS, dates=selected_dates)
    assert (len(inventory.logs), len(inventory.out_of_range)) == (is_selected, not is_selected)


def test_date_range_does_not_change_names_and_is_explained_when_empty(save, tmp_path):
    save("", "2027-01-04/van.csv")
    save("", "2027-01-05/van.csv")
    (log,) = discover_logs([tmp_path], SETTINGS, dates=DateRange(since=date(2027, 1, 5))).logs
    assert log.name == "2027-01-05/van"
    inventory = discover_logs([tmp_path], SETTINGS, dates=DateRange(until=date(2027, 1, 3)))
    with pytest.raises(InputError, match=r"outside the date range \(2\)"):
        inventory.require_logs([tmp_path])
    with pytest.raises(InputError, match="since must not be after until"):
        DateRange(date(2027, 1, 5), date(2027, 1, 4))

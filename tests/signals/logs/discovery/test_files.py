import gzip
import io
import json
import os

import numpy as np
import polars as pl
import pytest

from signals.errors import InputError
from signals.logs.files import discover_logs, find_logs
from signals.logs.reading import NotALogError, read_log
from signals.logs.settings import LogSettings
from tests.signals.logs.discovery.exports import create_phyphox_export, create_zip
from tests.signals.logs.drives import AXES, assert_matches_motion, create_log, read_trip, read_trips

TEXT = create_log().write_csv()
NOISE = np.random.default_rng(0).bytes(9000)


def test_each_log_is_found_once_and_other_files_are_excluded(save, tmp_path):
    for name in ["a.csv", "deep/er/b.CSV.gz", "c.zip", ".d.csv", ".git/e.csv", "README.txt"]:
        save("", name)
    for name in ["labels.csv", "photo.jpg", "out/.virem-output", "out/f.csv", "~$book.xlsx"]:
        save("", name)
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    logs = find_logs([tmp_path, tmp_path / "a.csv"], LogSettings(), [tmp_path / "labels.csv"])
    assert [log.name for log in logs] == ["a", "c", "b"]
    with pytest.raises(InputError, match="does not exist"):
        find_logs([tmp_path / "nowhere"], LogSettings())


def test_ambiguous_trip_names_are_extended(save, tmp_path):
    for name in [
        "van1/mon.csv",
        "van2/mon.csv",
        "van2/tue.csv",
        "van2/tue.parquet",
        "van2/wed.csv",
    ]:
        save("", name)
    names = [log.name for log in find_logs([tmp_path], LogSettings())]
    assert names == ["van1/mon", "van2/mon", "tue.csv", "tue.parquet", "wed"]


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("van17/2027-01-02.csv", "{vehicle}/*.csv"), ("van17_2027_01.csv", "{vehicle}_*")],
)
def test_vehicle_pattern_gives_the_vehicle(save, name, pattern):
    assert read_trip(save(create_log(seconds=9), name), vehicle_pattern=pattern).vehicle == "van17"


def test_vehicle_column_takes_precedence_over_vehicle_table(save, tmp_path):
    log = create_log(seconds=9)
    save(log, "007.csv")
    save(log.with_columns(trip=12), "b.csv")
    save(log.with_columns(vehicle=5), "c.csv")
    table = save("Trip;Vehicle\n007.csv;01\n12;02\nc;03\n", "fleet.csv")
    assert [trip.vehicle for trip in read_trips(tmp_path, vehicle_table=table)] == ["01", "02", "5"]


def test_fingerprint_depends_on_readings(save):
    assert (
        read_trip(save(create_log())).fingerprint
        != read_trip(save(create_log(crash_g=3.01))).fingerprint
    )


def test_log_is_found_under_any_name(save, tmp_path):
    names = ["accel.log.1", "accel.log.2.gz", "LOG0001", "license-AB12CDE.csv", "van3/events.csv"]
    names += ["README.txt", "trip.csv.bak", "skipped.csv", "notes.md", "20270115.001"]
    for name in names:
        save(
            gzip.compress(TEXT.encode()) if name.endswith("gz") else "A title\n" * 300 + TEXT, name
        )
    save(create_log().write_json(), "export.json")
    save(create_log().write_ndjson(), "stream.1")
    create_log().write_parquet(tmp_path / "part-0000")
    trips = read_trips(tmp_path)
    assert len(trips) == len(names) + 3
    for trip in trips:
        assert_matches_motion(trip)


@pytest.mark.parametrize("name", ["fleet.json", "history.json", "metrics.json", "fleet.csv"])
def test_log_named_like_an_output_file_is_read(save, tmp_path, name):
    save(create_log().write_json() if name.endswith("json") else create_log().write_csv(), name)
    assert_matches_motion(read_trip(tmp_path))


PROSE = "The logger was fitted on 3 March 2027, in van 17. Its x and y axes read 0.02 g.\n" * 30
EVENTS = "trip,time,level\n" + "".join(f"{n},{n}.5,L2\n" for n in range(200))
OTHER_FILES = {
    "video": {"cam.mp4": NOISE, "MOV0001": b"\0\0\0\x18ftypmp42" + NOISE, "fake.avi": "a film"},
    "image": {"van.JPG": NOISE, "logo.svg": '<svg d="' + "1.5 -2.5 " * 99 + '"/>'},
    "document": {"README.md": PROSE, "manual.pdf": b"%PDF-1.4" + NOISE},
    "text": {"README": PROSE, "LICENSE.txt": PROSE, "notes.txt": PROSE.encode("utf-16")},
    "settings or code": {"fleet.toml": "[logs]\n", "box.json": json.dumps({"rate": 10, "x": 1})},
    "table of events": {"events.csv": EVENTS, "detections.csv": "id,trip,p_crash\na,b,0.5\n"},
    "virem's own": {"metrics.json": json.dumps([{"fold": 0.5}] * 99), "ledger.sqlite": NOISE},
    "hidden": {".DS_Store": NOISE, "Thumbs.db": NOISE},
    "empty": {"_SUCCESS": ""},
}


def test_files_without_readings_are_counted_by_kind(save, tmp_path):
    for files in OTHER_FILES.values():
        for name, content in files.items():
            save(content, name)
    inventory = discover_logs([tmp_path], LogSettings())
    assert inventory.logs == []
    assert inventory.others == {kind: len(files) for kind, files in OTHER_FILES.items()}


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("crashes.csv", EVENTS.replace(",", ";"), "table of events"),
        ("vans.csv", "plate,make,year\n" + "AB12CDE,Ford,2019\n" * 99, "other table"),
        ("upload.log", "2027-01-15 08:00:00.123 INFO sent 3 files\n" * 99, "text"),
        ("todo.txt", PROSE, "text"),
    ],
)
def test_other_file_with_a_log_extension_is_classified_on_reading(save, name, content, kind):
    with pytest.raises(NotALogError) as error:
        read_trip(save(content, name))
    assert error.value.kind == kind


def test_events_workbook_is_not_a_log(tmp_path):
    pl.read_csv(EVENTS.encode()).write_excel(tmp_path / "events.xlsx")
    assert discover_logs([tmp_path], LogSettings()).others == {"table of events": 1}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("LOG7", create_log().write_csv(include_header=False)),
        (
            "serial.cap",
            "".join(f"P:{x:.3f} Q:{y:.3f} R:{z:.3f}\n" for _, x, y, z in create_log().rows()),
        ),
        ("counts.txt", "p q r\n" + "12 40 4096\n" * 99),
        ("box.json", json.dumps([{"p": x, "q": y} for _, x, y, _ in create_log().rows()])),
        (
            "dead.json",
            create_log().with_columns(**dict.fromkeys(AXES)).cast({"time": int}).write_json(),
        ),
        ("trace.xml", "".join(f'<s p="{x}" q="{y}"/>\n' for _, x, y, _ in create_log().rows())),
        ("00000001.MF4", NOISE),
        ("trip.csv", NOISE),
        ("trip.csv", "oops"),
        ("trip.txt", ""),
        ("logs.7z", NOISE),
        ("logs.tar.gz", gzip.compress(NOISE)),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_unreadable_file_that_may_hold_readings_raises(save, tmp_path, name, content):
    save(content, name)
    with pytest.raises(InputError) as error:
        read_trip(tmp_path)
    assert not isinstance(error.value, NotALogError)
    assert discover_logs([tmp_path], LogSettings(ignore=[name])).others == {"ignored by setting": 1}


def test_archive_is_read_as_a_directory(save, tmp_path):
    create_log().write_parquet(parquet := io.BytesIO())
    inner = create_zip({"LOG1": TEXT, "b.parquet": parquet.getvalue()})
    files = {"van1\\mon.csv": TEXT, "../van2/mon.csv": TEXT, "more.zip": inner, "README": PROSE}
    save(
        create_zip(files | {"__MACOSX/._a.csv": NOISE, "out/.virem-output": "", "out/a.csv": ""}),
        "x.ZIP",
    )
    inventory = discover_logs([tmp_path], LogSettings(vehicle_pattern="{vehicle}/mon.csv"))
    assert inventory.others == {"text": 1, "hidden": 1, "virem's own": 1}
    names = [(log.name, log.vehicle) for log in inventory.logs]
    assert names == [("LOG1", None), ("b", None), ("van1/mon", "van1"), ("van2/mon", "van2")]
    for trip in [*read_trips(tmp_path), read_trip(tmp_path / "x.ZIP/more.zip/LOG1")]:
        assert_matches_motion(trip)


def test_extracted_archive_member_counts_once(save, tmp_path):
    changed = TEXT.replace("0.00392", "0.00393")
    assert len(changed) == len(TEXT) != TEXT.find("0.00392") + 1
    save(create_zip({"a.csv": TEXT, "b.csv": changed}), "export.zip")
    for name in "ab":
        save(TEXT, f"export (1)/{name}.csv")
    inventory = discover_logs([tmp_path], LogSettings())
    assert [log.name for log in inventory.logs] == ["a", "export (1)/b", "export/b"]
    assert inventory.others == {"copy in an archive": 1}


def test_zipped_export_is_named_after_the_archive_and_keeps_its_companions(save):
    files = create_phyphox_export()
    trip = read_trip(save(create_zip(files), "ride.zip"))
    assert (trip.name, round(trip.speed[0])) == ("ride", 15)


def test_archive_limits_are_enforced(save, monkeypatch):
    nested = create_zip({"a.csv": TEXT})
    for _ in range(2):
        nested = create_zip({"in.zip": nested})
    assert_matches_motion(read_trip(save(nested, "three.zip")))
    encrypted = bytearray(create_zip({"a.csv": TEXT}))
    encrypted[encrypted.rfind(b"PK\x01\x02") + 8] |= 1
    monkeypatch.setattr("signals.io.archives.MAX_MEMBERS", 50)
    errors = {
        "inside 3 others": create_zip({"in.zip": nested}),
        "250 times": create_zip({f"{n}.csv": bytes(9 << 20) for n in range(4)}),
        "more than 50 files": create_zip({f"{n}.csv": "" for n in range(51)}),
        "password": bytes(encrypted),
        "not a zip file": nested[:-30],
    }
    for index, (message, content) in enumerate(errors.items()):
        with pytest.raises(InputError, match=message):
            read_trip(save(content, f"{index}.zip"))
    monkeypatch.setattr("signals.io.archives.MAX_NESTED_ARCHIVE_BYTES", 99)
    with pytest.raises(InputError, match="an archive inside another"):
        read_trip(save(nested, "large.zip"))


@pytest.mark.parametrize(
    "name",
    [
        "Watchdog-van7.csv",
        "WatchVan.csv",
        "Location-3.csv",
        "Compass.csv",
        "meta/a.csv",
        "RAW_7.csv",
    ],
)
def test_log_named_like_another_sensor_of_an_export_is_read(save, tmp_path, name):
    export = create_log().select(
        time=0, seconds_elapsed="time", z="accel_z", y="accel_y", x="accel_x"
    )
    for sensor in "Accelerometer", "WatchAccelerometer", "GyroscopeUncalibrated", "Gravity":
        save(export, f"{sensor}.csv")
    save("", "RAW_ACCELEROMETERS.txt")
    save("1.0 50.0 40.5 -3.4\n" * 99, "RAW_GPS.txt")
    path = save(TEXT, name)
    inventory = discover_logs([tmp_path], LogSettings())
    assert path in [log.path for log in inventory.logs]
    assert inventory.others == {"another sensor's": 4}


def test_unlistable_subdirectory_is_reported_and_the_rest_is_read(save, tmp_path, monkeypatch):
    save(TEXT, "locked/a.csv")
    save(TEXT, "open/b.csv")
    scandir = os.scandir

    def scandir_with_permissions(path):  # File modes do not stop root.
        if path.name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir_with_permissions)
    locked, readable = find_logs([tmp_path], LogSettings())
    assert_matches_motion(*read_log(readable, LogSettings()))
    with pytest.raises(InputError, match="cannot be listed: Permission denied"):
        list(read_log(locked, LogSettings()))
    with pytest.raises(InputError, match="locked cannot be read: Permission denied"):
        find_logs([tmp_path / "locked"], LogSettings())


def test_broken_link_is_reported_and_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    (tmp_path / "link.csv").symlink_to("absent")
    assert discover_logs([tmp_path], LogSettings()).others == {"pipe or device": 1}
    with pytest.raises(InputError, match="No such file"):
        read_trip(tmp_path)

from dataclasses import replace
from datetime import datetime, time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from signals.clock import Clock
from signals.dataset.events import LabelledEvent, read_events
from signals.errors import InputError
from signals.logs.discovery.source import LogFile
from signals.logs.settings import LogSettings
from signals.trip import Trip

CLEAN_TABLE = "trip,time,level,vehicle\n007,1234.5,L1,Müller\nb,12.345,near-crash,02\nc,3,crash,\n"
EXPECTED_EVENTS = [
    LabelledEvent("007", 1234.5, None, "crash", 4, "Müller"),
    LabelledEvent("b", 12.345, None, "near-crash", None, "02"),
    LabelledEvent("c", 3, None, "crash"),
]
GERMAN_TABLE = CLEAN_TABLE.replace(",", ";").replace(".", ",")
EPOCH = 1_800_000_000  # 2027-01-15 08:00 UTC


@pytest.fixture
def parse_events(tmp_path):
    def read(content, logs=(), name="events [1].csv", **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        events = read_events(tmp_path / name, LogSettings(**settings), logs)
        return [replace(event, line=0) for event in events]

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN_TABLE,
        GERMAN_TABLE,
        GERMAN_TABLE.replace("1234,5", "1.234,5").encode("cp1252"),
        GERMAN_TABLE.replace("1234,5", "1\xa0234,5"),
        CLEAN_TABLE.replace("1234.5", '"1,234.5"').encode("utf-8-sig"),
        CLEAN_TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN_TABLE.replace(",", " , ").replace("\n", "\r").replace("ü", "u\u0308"),
        "Crashes, by trip\nlevel,all\n\n" + CLEAN_TABLE.replace("\nb", "\n\n,,,\nb") + ",,,\n",
        CLEAN_TABLE.replace("trip,time,level", "TRIP,Time,Level").replace("L1", "l1"),
        CLEAN_TABLE.replace("\n", ',"a note,\nover two lines"\n'),
    ],
    ids=range(10),
)
def test_encoding_and_dialect_do_not_change_the_events(parse_events, content):
    assert parse_events(content) == EXPECTED_EVENTS


@pytest.mark.parametrize(
    ("name", "encoding"), [("挎祷仓薄", "utf-8"), ("Рори ✅", "utf-8"), ("Bië Néfé", "cp1252")]
)
def test_non_ascii_name_in_the_last_row_is_decoded(parse_events, name, encoding):
    table = "trip,time,level\n" + "a,1,L1\n" * 999 + f"{name},1,L1\n"
    assert parse_events(table.encode(encoding))[-1].trip == name


def test_workbook_is_read(parse_events, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "events.xlsx") as workbook:
        workbook.add_worksheet("Notes").write("A1", "The events are on the next sheet")
        sheet = workbook.add_worksheet()
        sheet.write_row("B3", ["Trip", "Time", "Level"])
        timestamps = [1234.5, datetime(2027, 1, 2, 10, 0, 1, 500_000), time(10, 0, 3)]
        for row, (trip, timestamp) in enumerate(
            zip(["007", 8319, "c"], timestamps, strict=True), 3
        ):
            style = workbook.add_format({"num_format": "0.0" if row == 3 else "hh:mm:ss"})
            sheet.write_row(row, 1, [trip, None, "L2"])
            sheet.write(row, 2, timestamp, style)
    events = [(event.trip, event.start) for event in parse_events(None, name="events.xlsx")]
    assert events == [("007", 1234.5), ("8319", timestamps[1]), ("c", 36_003)]


def test_shrp2(parse_events):
    table = """eventID,eventStart,eventEnd,impactProximity,eventSeverity1,crashSeverity1
        11,1000,5000,3000,Crash,II - Police-reportable Crash
        12,,,3000,crash,IV-low-risk tire strike
        13,1000,5000,,Near-Crash,Not a Crash
        14,,,,Balanced-Sample Baseline,
    """
    events = parse_events(table, [LogFile(Path("/logs/File_ID_7_11.csv"), "File_ID_7_11")])
    assert [(e.trip, e.start, e.end, e.kind, e.level, e.unit) for e in events] == [
        ("File_ID_7_11", 1000, 5000, "crash", 3, "ms"),
        ("12", 3000, None, "crash", 1, "ms"),
        ("13", 1000, 5000, "near-crash", None, "ms"),
        ("14", None, None, "normal", None, "ms"),
    ]


def test_100car(parse_events):
    row = "1\t5\t10\t50\tCrash\t.\t.\t \tnature\tRear-end, struck\ta\tb\tc\tBraked, steered\n"
    assert parse_events(row * 2, format="100car")[1] == LabelledEvent(
        "1", 10, 50, "crash", None, "5", "struck", "both", unit="0.1s"
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "empty"),
        ("a,b\n1,2\n", "No row is a header"),
        ("trip,level\na,L1\n", "no time column"),
        ("trip,time,level\na,1,L1\nb,2,L5\n", "line 3: Unknown level 'L5'"),
        ("trip,time,level\na,1,1\n", "Unknown level '1'"),
        ("trip,time,level\na,,L1\n", "has no time"),
        ("trip,time,level\n,1,L1\n", "trip is empty"),
        ("trip,time,level\na,1,5,L1\n", "Line 2 has more cells"),
        ('trip,time,level\na,"1,234",L1\n', "'1,234' is not"),
        ("trip,time,level\na,02/01/2027 10:00,L1\n", "day_first"),
        ("trip,time,level\na,0027-01-02 10:00,L1\n", "not a date"),
        ("trip,start,end,level\na,9,2,L1\n", "does not come after"),
        ('trip,time,level,note\na,1,L1,"oops\nb,2,L1,\n', "quote is not closed"),
        ("trip,time,level,Level\na,1,L1,L2\n", "Two columns"),
    ],
)
def test_ambiguous_or_malformed_table_is_rejected(parse_events, table, message):
    with pytest.raises(InputError, match=message):
        parse_events(table)


@given(st.floats(0, 1), st.integers(0, 9), st.text('\n\r,;" \0x-.:1/', max_size=4))
def test_mutated_table_gives_events_or_an_input_error(
    tmp_path_factory, fraction, length, insertion
):
    text = CLEAN_TABLE + "d,2027-01-31 10:00:00+01:00,L3,\n"
    offset = int(fraction * len(text))
    path = tmp_path_factory.getbasetemp() / "mutated-events.csv"
    path.write_text(text[:offset] + insertion + text[offset + length :], encoding="utf-8")
    try:
        events = read_events(path, LogSettings())
    except InputError:
        return
    assert len(events) >= 2


def test_trip_names_resolve_ignoring_case_padding_and_extension(parse_events):
    paths = {"007": "007", "Monday": "Monday", "v1/a": "v1/a", "v2/a": "v2/a"}
    logs = [LogFile(Path(f"/logs/{path}.csv"), name) for name, path in paths.items()]
    rows = ["7,", "monday.CSV,", "logs\\v1\\a.csv,", "a,v2", "absent,"]
    table = "trip,vehicle,time,level\n" + "".join(f"{row},1,L1\n" for row in rows)
    assert [event.trip for event in parse_events(table, logs)] == [*paths, "absent"]
    with pytest.raises(InputError, match="could be 'v1/a' or 'v2/a'"):
        parse_events("trip,time,level\na,1,L1\n", logs)


def make_trip(start, clock):
    return Trip("a", start + np.arange(6000) / 10, np.zeros((6000, 3), np.float32), clock=clock)


@pytest.mark.parametrize(
    ("start", "clock", "column", "cell"),
    [
        (0, Clock(), "time", "70"),
        (0, Clock(), "time", "0:01:10"),
        (0, Clock(unit="ms"), "time", "70000"),
        (0, Clock(unit="ms"), "time (s)", "70"),
        (EPOCH, Clock(unit="ms"), "time", EPOCH + 70),
        (EPOCH, Clock(unit="ns"), "time", (EPOCH + 70) * 10**9),
        (EPOCH, Clock(), "time", "2027-01-15T09:01:10+01:00"),
        (EPOCH, Clock("date"), "time", "70"),
        (EPOCH, Clock("date"), "time", "46402.33414351852"),
        (EPOCH, Clock("date"), "time", "15 Jan 2027 08:01:10"),
        (EPOCH, Clock("date", utc_offset_s=-18_000), "time", "1/15/2027 3:01:10 AM"),
        (EPOCH, Clock("date", utc_offset_s=-18_000), "time", "03:01:10"),
        (EPOCH, Clock("date"), "date,time", "15.01.2027,08:01:10"),
        (86_390, Clock("time of day"), "time", "2027-01-16 00:01:00"),
    ],
)
def test_event_time_is_converted_to_the_trip_clock(parse_events, start, clock, column, cell):
    (event,) = parse_events(f"trip,{column},level\na,{cell},L1\n")
    assert event.resolve_span(make_trip(start, clock)) == pytest.approx((start + 70,) * 2, abs=1e-3)
    assert event.resolve_span(replace(make_trip(start + 5000, clock), piece=1)) is None


def test_time_that_fits_two_units_is_rejected(parse_events):
    table, trip = (
        pl.DataFrame({"trip": "a", "time": 70, "level": "L1"}),
        make_trip(0, Clock(unit="ms")),
    )
    with pytest.raises(InputError, match="event_time_unit"):
        parse_events(table.write_csv())[0].resolve_span(trip)
    assert parse_events(table.write_csv(), event_time_unit="s")[0].resolve_span(trip) == (70, 70)


def test_shrp2_missing_times_and_second_parts(parse_events):
    table = """eventID,eventStart,eventEnd,impactProximity,eventSeverity1,crashSeverity1,\
eventSeverity2,crashSeverity2,incidentType1,incidentType2
        1,1000,5000,(null),Crash-Relevant,Not a Crash,Crash,III - Minor Crash,Other,struck
        2,-99,-99,3000,Crash,IV - Low-risk Tire Strike,Crash,I - Most Severe,,
        3,1000,-1,-1,Crash,II - Police-reportable Crash,Near-Crash,Not a Crash,,
        4,(null),(null),-99,Additional Baseline,(null),Not Applicable,Not Applicable,,
        5,1000,5000,-99.0,Non-Subject Conflict,Not a Crash,Near-Crash,Not a Crash,,
    """
    events = parse_events(table)
    assert [(e.start, e.end, e.kind, e.level) for e in events] == [
        (1000, 5000, "crash", 2),
        (3000, None, "crash", 4),
        (None, None, "crash", 3),
        (None, None, "normal", None),
        (1000, 5000, "near-crash", None),
    ]
    assert events[0].conflict == "struck"


@pytest.mark.parametrize("start", [0, 1_234_500])
def test_synshrp2(parse_events, start):
    table = f"""Event_ID,Event_start,Reaction_start,Impact,Event_end,Event_type,Crash_severity,\
Incident_type,Conflict_type,Narrative
        7,{start},,{start + 2000},{start + 4000},Crash,III  - Minor Crash,striking,lead,"A, b"
        8,{start},{start + 900},,{start + 3000},Near-Crash,Not a Crash,Other,lead,
    """
    crash, near = parse_events(table)
    assert (crash.trip, crash.kind, crash.level, crash.conflict) == ("7", "crash", 2, "striking")
    clip = Trip(
        "7", np.arange(-200, 100) / 10, np.zeros((300, 3), np.float32), clock=Clock(unit="ms")
    )
    assert (crash.resolve_span(clip), near.resolve_span(clip), near.kind) == (
        (0, 4),
        (0, 3),
        "near-crash",
    )


def test_minus_one_is_a_sentinel_only_in_shrp2(parse_events):
    assert parse_events("trip,time,level,impact\na,-1,L1,front\n")[0].start == -1

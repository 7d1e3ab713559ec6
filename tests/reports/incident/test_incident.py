from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from pypdf import PdfReader

from reports.core.render import write_report
from reports.incident.local_time import resolve_local_time
from reports.incident.motion import build_speed_table, render_pulse
from reports.incident.report import Incident, build_incident_document
from signals.clock import Clock
from tests.reports.scan.examples import MARKUP, TRACE, build_listed
from virem.detection.evidence import Evidence
from virem.detection.lists import EventList
from virem.selection.claims import Claim, ClaimCase, ClaimVersion

CHECKSUMS = {"log_checksum": f"sha256:{'ab' * 32}", "model_checksum": f"sha256:{'cd' * 32}"}
NO_POSITION = {"latitude": None, "longitude": None}


def build_case(reference="C-17", note="Rear bumper"):
    claim = Claim("van-secret", None, "2027-01-20 14:30", 1800, False, "L3", reference, note)
    version = ClaimVersion(1, 1, "confirmed", "ev-0", None, "2027-01-21 09:00:00", claim)
    return ClaimCase(version, None, "confirmed", "ev-0", "L2")


def render_pages(directory, listed, trace=TRACE):
    incident = Incident(listed, trace, "2027-01-21 08:00:00", False, "1.2.3")
    path = write_report(build_incident_document(incident), directory, with_html=False)
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def test_the_report_has_every_item_and_no_other_vehicle(tmp_path):
    listed = build_listed(verdict="L2", note=MARKUP, claims=[build_case()], **CHECKSUMS)
    pages = render_pages(tmp_path, listed._replace(also_in=["/private/other-van.csv"]))
    text = " ".join(pages)
    for expected in (
        "van-secret, Wednesday 20 January 2027, 14:31:07 CET (UTC+01:00)",
        "48.12345, 11.54321",
        "Track, north up",
        "Logged speed (km/h) 50 50 50",
        "Logged speed (mph) 31 31 31",
        "The pulse",
        "30.0 km/h Delta-V",
        "320° clockwise from straight ahead, or 11 o'clock",
        "L2, police-reportable By pat, 2027-01-21 08:00:00 UTC",
        f"note {MARKUP}",
        "Claim C-17 confirmed as this event",
        "claimed level L3; it disagrees with the verdict",
        "The log has 10 readings a second. The sensor reached its limit",
        f"Log checksum (SHA-256) {'ab' * 32}",
        f"Model checksum (SHA-256) {'cd' * 32}",
    ):
        assert expected in text
    assert len(pages) == 2
    assert "other-van" not in text
    assert "private" not in text
    assert [path.name for path in tmp_path.iterdir()] == ["report.pdf"]


def test_the_longest_content_fits_two_pages(tmp_path):
    long_text = "WWWWWWW WWWW\n" * 1000
    evidence = tuple(Evidence("drove_on", n % 2, (50, 30)) for n in range(10))
    listed = build_listed(
        **dict.fromkeys(("vehicle", "trip", "file", "note", "reviewer"), long_text),
        **{"verdict": "L1", "flags": 127, "log_state": "missing", "axes": "xy", **CHECKSUMS},
        claims=[build_case(long_text, long_text)] * 9,
        evidence=evidence,
    )
    assert len(render_pages(tmp_path, listed)) == 2


def test_missing_data_is_stated_and_a_sensor_fault_has_no_delta_v(tmp_path):
    unknown = {"speed_kmh": None, "vehicle": None, "time_s": 4.0, **NO_POSITION}
    text = " ".join(
        render_pages(tmp_path, build_listed(0, EventList.SENSOR_FAULTS, **unknown), None)
    )
    for expected in ("The log has no date", "Position not logged", "no reviewer", "not recorded"):
        assert expected in text
    assert "Delta-V" not in text


@pytest.mark.parametrize(
    ("overrides", "zone", "expected"),
    [
        ({}, None, "14:31:07 CET (UTC+01:00)"),
        ({"time_s": 1_815_000_000.0}, None, "00:40:00 CEST (UTC+02:00)"),
        ({}, "America/New_York", "08:31:07 EST (UTC-05:00)"),
        ({"latitude": -23.55, "longitude": -46.63}, None, "10:31:07 UTC-03:00"),
        (NO_POSITION, None, "13:31:07 UTC"),
        ({"latitude": 0.0, "longitude": -30.0}, None, "13:31:07 UTC"),
        ({"clock": Clock("date", utc_offset_s=19_800), **NO_POSITION}, None, "19:01:07 UTC+05:30"),
        ({"clock": Clock("date", utc_offset_s=0)}, None, "14:31:07 CET (UTC+01:00)"),
        ({"clock": Clock("date")}, None, "13:31:07, zone not known"),
        ({"clock": Clock("date")}, "Europe/Berlin", "13:31:07 CET (UTC+01:00)"),
    ],
)
def test_the_local_time_and_its_zone(overrides, zone, expected):
    local_time = resolve_local_time(build_listed(**overrides).event, zone and ZoneInfo(zone))
    assert local_time.format_text().endswith(f"2027, {expected}")


def test_the_speed_table_holds_no_value_from_a_gap_or_from_a_later_time():
    times_s = TRACE.speed_time[(TRACE.speed_time < -8) | (TRACE.speed_time > -4.5)]
    trace = replace(TRACE, speed_time=times_s, speed_kmh=-10 * times_s)
    speeds, _, accelerations = build_speed_table(build_listed().event, trace).rows
    assert speeds[1:] == ["150", "100", "–", "–", "40", "30", "20", "15", "10", "5"]
    assert accelerations[-5:] == ["0.00", "−0.60", "−0.60", "−0.60", "−0.60"]


def test_a_fast_pulse_is_decimated_without_losing_its_peak():
    time = np.arange(-4000, 4000) / 10_000
    accel = np.zeros((len(time), 3))
    accel[4001, 0] = -40
    picture = render_pulse(build_listed().event, replace(TRACE, time=time, accel=accel), 300)
    assert len(picture.svg) < 60_000
    assert ",91.4 " in picture.svg, "the y coordinate of the minimum"

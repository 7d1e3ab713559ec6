import json
from datetime import datetime
from pathlib import Path

import pytest
from pypdf import PdfReader

from reports.scan.cautions import build_cautions
from reports.scan.event_tables import build_event_tables
from reports.scan.fleet.statistics import compute_fleet_statistics
from reports.scan.overview import describe_finding, describe_next_step
from reports.scan.report import write_scan_report
from reports.scan.results import RemovedEvent
from reports.scan.terminal import build_terminal_overview
from signals.driving import summarize_driving
from tests.reports.scan.examples import MARKUP, TRIP, build_listed, build_results, build_week
from virem.detection.event import Probabilities
from virem.detection.evidence import Evidence
from virem.detection.lists import EventList
from virem.selection.records import FaultEpisode

GAPS = {
    "skipped": {"/private/bad.csv": "It is empty."},
    "waiting": ["/private/growing.csv"],
    "silent": {"van-secret": datetime(2027, 3, 4, 5, 6), "van-new": None},
    "blind_spots": ["van-secret has a dead x axis"],
    "frozen_trips": 2,
    "slow_trips": 1,
}


def write_report(results, directory):
    return write_scan_report(results, compute_fleet_statistics(results), directory)


def read_pdf_pages(directory):
    pages = PdfReader(directory / "report.pdf").pages
    return [" ".join(page.extract_text().split()) for page in pages]


def build_mixed_results(**overrides):
    evidence = Evidence("saturated", True), Evidence("stuck_axis", False)
    queue = [build_listed(n, delta_v_kmh=8.0 + n, evidence=evidence) for n in range(3)]
    queue += [
        build_listed(3, verdict="L1", vehicle="van-wrecked"),
        build_listed(4, verdict="normal"),
        build_listed(5, EventList.NEAR_CRASHES, direction="front"),
        build_listed(6, EventList.SENSOR_FAULTS, delta_v_kmh=77.7, episode=FaultEpisode(8, 0, 240)),
    ]
    weeks = [
        build_week(vehicle, monday, braking=6)
        for vehicle in ("van-secret", "van-wrecked")
        for monday in ("2027-01-11", "2027-01-18")
    ]
    overrides |= {
        "unfamiliar": ["van-secret"],
        "notes": ["The claim for van-secret is ev-0."],
        "removed": [RemovedEvent("ev-9", "van-trip", "7712 s", "threshold")],
    }
    return build_results(queue, weeks, summarize_driving(TRIP).manoeuvres, **GAPS | overrides)


def test_the_first_screen_has_the_dates_the_counts_the_worst_and_the_next_step(tmp_path, open_page):
    page = open_page(write_report(build_mixed_results(), tmp_path))
    pdf_pages = read_pdf_pages(tmp_path)
    for expected in (
        "2027-01-04 to 2027-03-09",
        "1 Confirmed crashes 1 L1 3 Likely crashes, to review 3 L2",
        "Next step. Review 3 detections: virem review",
        "van-wrecked 2027-01-20 13:31:07 UTC ev-3 confirmed L1",
    ):
        assert expected in pdf_pages[0]
    titles = page.locator("h2").all_inner_texts()
    assert titles[1:5] == ["Confirmed crashes", "To review", "Near-crashes", "Sensor faults"]
    for text in (" ".join(page.inner_text("body").split()), " ".join(pdf_pages)):
        for expected in (
            MARKUP,
            "8 peaks in 4 min",
            "2027-03-04",
            "A caveat.",
            "2027-01-20 13:31:04",
        ):
            assert expected in text
        assert "For a crash: the sensor was at its limit. Against: an axis stayed" in text
        assert "77.7" not in text

    queue_section = page.locator("#section-3")
    for _ in range(2):
        queue_section.get_by_role("button", name="Delta-V").click()
    assert queue_section.locator("tbody tr > :last-child").all_inner_texts() == [
        "10.0",
        "9.0",
        "8.0",
    ]
    queue_section.get_by_role("link").first.click()
    assert "ev-2" in page.inner_text(".card:target")
    assert page.locator(".card:target img").count() == 4

    page.get_by_role("link", name="van-wrecked").click()
    assert "ev-3" in page.inner_text(".card:target")

    page.set_viewport_size({"width": 1280, "height": 800})
    page.evaluate("scrollTo(0, 0)")
    worst_rows = page.locator("#section-1 tbody").bounding_box()
    assert worst_rows["y"] + worst_rows["height"] < 800


@pytest.mark.parametrize("gap", [*GAPS, "sensor fault"])
def test_a_finding_of_no_crash_never_stands_alone_beside_a_gap(gap):
    assert describe_finding(build_results()).lead == "No likely crash was found."
    if gap in GAPS:
        results = build_results(**{gap: GAPS[gap]})
    else:
        results = build_results([build_listed(0, EventList.SENSOR_FAULTS)])
    finding = build_terminal_overview(results, Path("scan"), 5).opening_lines[1]
    assert finding.startswith("No likely crash was found, but there are gaps. A crash could be")


def test_a_top_n_does_not_make_an_event_a_likely_crash_but_a_guarantee_does():
    unlikely = Probabilities((0.01, 0, 0, 0), 0, 0)
    queue = [build_listed(0, probabilities=unlikely)]
    assert describe_finding(build_results(queue, top=1)).lead == "No likely crash was found."
    queue.append(build_listed(1, probabilities=unlikely, guarantee="delta-V"))
    assert describe_finding(build_results(queue, top=1)).lead == "1 likely crash."


def test_the_next_step_follows_the_review():
    def describe(*verdicts):
        queue = [build_listed(n, verdict=verdict) for n, verdict in enumerate(verdicts)]
        return describe_next_step(build_results(queue), "out")

    assert describe("L3", None).endswith("virem review --out out")
    assert describe("L3", "L1").endswith("virem incident ev-1 --out out")
    assert describe("normal").startswith("Scan again")


def test_an_event_that_left_the_list_is_named_with_its_reason():
    removed = [
        RemovedEvent("ev-1", "a", "3 s", "top"),
        RemovedEvent("ev-2", "b", "4 s", "duplicate"),
    ]
    assert [caution.text for caution in build_cautions(build_results(removed=removed))] == [
        "listed from another log that holds the same impact (ev-2 in b at 4 s).",
        "not in the top N (ev-1 in a at 3 s).",
    ]


def test_each_list_has_its_own_columns_and_order():
    queue = [
        build_listed(
            n, event_list, probabilities=Probabilities((0.1 * n, 0, 0, 0), 0.5 - 0.1 * n, 0)
        )
        for n, event_list in enumerate([EventList.CRASHES, EventList.NEAR_CRASHES] * 2)
    ]
    crashes, near_crashes, faults = build_event_tables(build_results(queue)).values()
    assert crashes["id", "p_crash", "p_near_crash"].rows() == [("ev-2", 0.2, 0.3), ("ev-0", 0, 0.5)]
    assert near_crashes["id"].to_list() == ["ev-1", "ev-3"]
    for table in (near_crashes, faults):
        assert table.columns[:3] == ["id", "trip", "time"]
        assert not {"delta_v_kmh", "level", "p_L1"} & {*table.columns}


def test_the_report_is_bounded_for_a_large_scan(tmp_path):
    templates = [build_listed(0, event_list) for event_list in list(EventList)[1:]]
    templates.append(build_listed(0, verdict="L3"))
    queue = [
        listed._replace(record=listed.record._replace(id=f"ev-{number}"))
        for number, listed in enumerate(templates * 2500)
    ]
    weeks = [
        build_week(f"van {n}", f"2027-01-{day:02}", braking=n % 9)
        for n in range(300)
        for day in (4, 11)
    ]
    html = write_report(build_results(queue, weeks), tmp_path).read_text()
    assert len(html) < 1_000_000
    assert len(PdfReader(tmp_path / "report.pdf").pages) < 30
    assert "the first 100 of 2,500. See detections.csv" in html
    assert json.loads((tmp_path / "metrics.json").read_text())["listed"] == 5000


def test_an_ungraded_event_with_two_axes_and_no_metadata(tmp_path):
    unknown = dict.fromkeys(("direction", "direction_deg", "speed_kmh", "latitude", "vehicle"))
    listed = build_listed(
        axes="xy", time_s=5.0, probabilities=Probabilities((0.9,), 0, 0), **unknown
    )
    write_report(
        build_results([listed], [], levels=["crash"], date_range=None, undated_trips=1), tmp_path
    )
    first_page = read_pdf_pages(tmp_path)[0]
    assert "undated" in first_page
    assert f"{MARKUP} 5.0 s ev-0 new ungraded" in first_page


def test_a_shareable_report_holds_aggregates_only(tmp_path):
    html = write_report(build_mixed_results(shareable=True), tmp_path).read_text()
    assert {path.name for path in tmp_path.iterdir()} == {
        "report.html",
        "report.pdf",
        "metrics.json",
    }
    assert "2 silent vehicles" in html
    content = html + " ".join(read_pdf_pages(tmp_path)) + (tmp_path / "metrics.json").read_text()
    for secret in ("ev-0", "ev-9", "#let", "7712", "van-", "private", "48.12", "2027-0", "<img"):
        assert secret not in content

"""The review app's pages, in Chromium."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import polars as pl
from playwright.sync_api import expect

from flows.fleet.review.stage import republish_results
from flows.storage.directory import open_scan_directory
from tests.flows.fleet.review.steps import (
    expect_message,
    load_reviews,
    move_to_other_lists,
    submit_claims,
    wait_for_event,
)
from tests.polling import wait_until

NOON = datetime(2027, 1, 20, 12, tzinfo=UTC).timestamp()
MARKUP = "<img src=x onerror=alert(1)>"
TABLET = {"width": 820, "height": 1100}
VERDICT_KEYS = {
    "1": "L1",
    "2": "L2",
    "3": "L3",
    "4": "L4",
    "c": "crash",
    "m": "near-crash",
    "n": "normal",
}


def test_verdicts_need_no_model_or_logs_wait_for_no_scan_and_survive_a_killed_server(
    scan_environment, open_tab, tmp_path
):
    for seed in range(4, 10):  # One log each, since repeated pulses can be a sensor fault.
        scan_environment.write_log(f"van{seed}/trip{seed}.csv", {30: 7 + seed / 4}, seed=seed)
    model = shutil.copytree(scan_environment.model_directory, tmp_path / "model")
    event_ids = [event.id for event in scan_environment.run_scan(model=model).queue]
    shutil.rmtree(model)
    shutil.rmtree(scan_environment.log_directory)
    expected = dict(zip(event_ids, VERDICT_KEYS.values(), strict=False))

    without_torch = "import sys; sys.modules['torch'] = None; from flows.cli import main; main()"
    command = [
        sys.executable,
        "-c",
        without_torch,
        "review",
        "--out",
        scan_environment.output_directory,
        "--port",
        "0",
    ]
    environment = {**os.environ, "BROWSER": "true"}
    with (
        open_scan_directory(scan_environment.output_directory),
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server,
    ):
        try:
            page = open_tab(server.stdout.readline().split()[2])
            for event_id, key in zip(expected, VERDICT_KEYS, strict=True):
                wait_for_event(page, event_id)
                page.keyboard.press(key)
            wait_for_event(page, event_ids[-1])
        finally:
            server.kill()
    assert load_reviews(scan_environment).verdicts == expected
    page.keyboard.press("1")
    expect_message(page, "Not saved")

    def read_published():
        table = pl.read_csv(scan_environment.output_directory / "detections.csv").drop_nulls(
            "verdict"
        )
        return dict(table["id", "verdict"].rows())

    wait_until(lambda: read_published() == expected)
    with open_scan_directory(scan_environment.output_directory):
        assert (scan_environment.output_directory / "report.html").is_file()


def test_filters_and_position_survive_clearing_a_reload_and_another_page(
    scan_environment, start_server, open_tab
):
    scan_environment.write_log(
        "van4/d.csv", {10 + 10 * n: 13 + n / 4 for n in range(25)}, seconds=270, seed=4
    )
    queue = scan_environment.run_scan().queue
    a, b = (
        next(event.id for event in queue if event.id == scan_environment.read_rows()[t]["id"])
        for t in "ab"
    )
    page = open_tab(f"{start_server()}#event={a}")
    vehicle, level = page.locator("#filters [name=vehicle]"), page.locator("#filters [name=level]")
    current_row = page.locator("#rows [aria-current]")
    vehicle.select_option("van2")
    wait_for_event(page, b)
    page.get_by_role("button", name="Clear filters").click()
    wait_for_event(page, a)
    expect(current_row).to_be_in_viewport()

    page.keyboard.press("4")
    expect(page.locator("#event")).not_to_have_attribute("data-id", a)
    level.select_option("L4")
    expect(page.locator("#rows b")).to_have_text(["van1"])
    wait_for_event(page, a)
    page.reload()
    wait_for_event(page, a)
    page.get_by_role("link", name="Fleet", exact=True).click()
    page.reload()
    expect(page.locator("#fleet")).to_contain_text("van1")
    page.get_by_role("link", name="Review", exact=True).click()
    wait_for_event(page, a)
    expect(level).to_have_value("L4")

    page.evaluate("location.hash = '#vehicle=van2&status=unreviewed'")
    wait_for_event(page, b)
    expect(page.locator("#rows b")).to_have_text(["van2"])
    page.evaluate("location.hash = '#event=ev-0'")
    expect_message(page, "No event in this scan has that id")


def test_markup_charts_links_and_dates_on_a_tablet(scan_environment, start_server, open_tab):
    position = {"speed": 15.0, "latitude": 48.1, "longitude": 11.5}
    scan_environment.write_log(
        f"van 4/{MARKUP}.csv", {40: 20}, seconds=90, seed=4, start=NOON, **position
    )
    event_id = scan_environment.run_scan().queue[0].id
    shutil.rmtree(scan_environment.log_directory)
    links = {"map_url": "https://map/{latitude}", "video_url": "https://video/{vehicle}?{date}"}
    page = open_tab(start_server(**links), reviewer=MARKUP, charts=True, ready="#chart svg")
    page.set_viewport_size(TABLET)
    wait_for_event(page, event_id)
    assert page.evaluate("document.documentElement.scrollWidth") == TABLET["width"]
    expect(page.locator("#title")).to_contain_text(MARKUP)
    page.keyboard.type(f"t{MARKUP}\n")
    expect(page.locator("#history li")).to_contain_text(f"Note by {MARKUP}")
    expect(page.locator("#history q")).to_have_text(MARKUP)
    video_url = "https://video/van%204?2027-01-20T12%3A00%3A40"
    assert page.get_attribute("#video-link", "href") == video_url
    expect(page.get_by_alt_text("track")).to_be_visible()
    count_points = "document.getElementById('chart').data.map((line) => line.x.length)"
    assert page.evaluate(count_points) == [601] * 4
    page.keyboard.type("zz")
    expect(page.get_by_role("button", name="0.5 s")).to_have_attribute("aria-pressed", "true")
    assert page.evaluate(count_points) == [13] * 4

    vehicle = page.locator("#filters [name=vehicle]")
    vehicle.select_option("van2")
    expect(page.locator("#title")).to_contain_text("b at 40.0 s")
    expect(page.locator("#links a")).to_have_count(0)
    page.get_by_label("From", exact=True).fill("2027-01-20")
    expect(page.locator("#empty")).to_contain_text("No event passes")
    vehicle.select_option("")
    expect(page.locator("#rows b")).to_have_text(["van 4"])


def test_a_verdict_promotes_a_sensor_fault_or_a_near_crash(
    scan_environment, start_server, open_tab
):
    scan_environment.run_scan()
    fault_id, near_crash_id = move_to_other_lists(scan_environment)
    page = open_tab(f"{start_server()}#event={fault_id}")
    counts = page.locator("#lists b")
    wait_for_event(page, fault_id)
    expect(counts).to_have_text(["0", "1", "1"])
    expect(page.locator("#rows .magnitude")).to_contain_text("8 peaks")
    expect(page.locator("#event")).not_to_contain_text("Delta-V")
    page.keyboard.press("1")
    expect(counts).to_have_text(["1", "1", "0"])
    page.keyboard.press("u")
    expect(counts).to_have_text(["0", "1", "1"])
    page.get_by_role("radio", name="Near-crashes").click()
    wait_for_event(page, near_crash_id)
    page.keyboard.press("3")
    expect_message(page, "is L3")
    page.get_by_role("radio", name="Likely crashes").click()
    expect(page.locator("#rows .level")).to_have_text(["L3"])

    with page.expect_download() as download:
        page.get_by_role("button", name="Incident PDF").click()
    assert download.value.suggested_filename == f"{near_crash_id}.pdf"
    assert download.value.path().read_bytes().startswith(b"%PDF")


def test_the_queue_and_the_fleet_page_follow_scans(scan_environment, start_server, open_tab):
    page = open_tab(start_server(), ready="#empty:visible")
    expect(page.locator("#empty")).to_contain_text("Nothing has been scanned yet")
    (scan_environment.log_directory / "van3/broken.csv").write_text(
        "time,accel_x,accel_y,accel_z\n"
    )
    scan_environment.run_scan(trips=scan_environment.log_directory / "van3")
    expect(page.locator("#empty")).to_contain_text("No likely crash")
    expect(page.locator("#empty")).to_contain_text("skipped.csv")
    page.keyboard.type("1ujzf")
    expect(page.locator("#fleet")).to_contain_text("van3")
    event_id = scan_environment.run_scan().queue[0].id
    expect(page.locator("#fleet")).to_contain_text("van2")
    page.keyboard.press("f")
    wait_for_event(page, event_id)


def test_claims_are_added_edited_confirmed_rejected_and_withdrawn(
    scan_environment, start_server, open_tab
):
    scan_environment.write_log("van4/d.csv", {15: 0.3}, seed=4, start=NOON)
    scan_environment.run_scan(threshold=1)
    submit_claims(
        scan_environment, f"reference,vehicle,date,level,note\nC-1,van4,2027-01-20,L2,{MARKUP}\n"
    )
    page = open_tab(f"{start_server()}#claims", ready="#claim-list li")
    first, second = (page.locator("#claim-list li", has_text=name) for name in ("C-1", "C-2"))

    def click(claim, label, expected_status):
        claim.get_by_role("button", name=label).click()
        expect(claim.locator(".status")).to_have_text(expected_status)

    expect(first).to_contain_text("is mild for an L2")
    click(first, "Confirm", "confirmed")
    expect(first.locator("q")).to_have_text(MARKUP)
    assert list(load_reviews(scan_environment).verdicts.values()) == ["L2"]
    click(first, "Reopen", "open")
    click(first, "Reject", "rejected")
    scan_environment.run_scan(threshold=1)
    assert (load_reviews(scan_environment).verdicts, "d" in scan_environment.read_rows()) == (
        {},
        False,
    )

    page.get_by_role("button", name="Add a claim").click()
    form = page.locator("#claim-dialog")
    for name, text in {"reference": "C-2", "vehicle": "van9", "time": "soon"}.items():
        form.locator(f"[name={name}]").fill(text)
    form.get_by_role("button", name="Save").click()
    expect(form).to_contain_text("'soon' is not a time")
    form.locator("[name=time]").fill("20")
    form.get_by_role("button", name="Save").click()
    second.get_by_role("button", name="Edit").click()
    form.locator("[name=vehicle]").fill("van1")
    form.get_by_role("button", name="Save").click()
    expect(second).to_contain_text("van1")
    with open_scan_directory(scan_environment.output_directory) as directory:
        republish_results(directory)
    expect(second.locator(".status")).to_have_text("confirmed")
    second.get_by_role("button", name="Edit").click()
    form.locator("[name=event_id]").fill(scan_environment.read_rows()["b"]["id"])
    form.get_by_role("button", name="Save").click()
    expect(second.locator(".claim-event")).to_contain_text("b at 40.0 s")
    click(second, "Withdraw", "withdrawn")
    reviews = load_reviews(scan_environment)
    assert (reviews.verdicts, [case.claim.reference for case in reviews.cases]) == (
        {},
        ["C-1", "C-2"],
    )

from datetime import UTC, datetime

import polars as pl
from playwright.sync_api import expect

from flows.storage.directory import open_review_database
from signals.clock import DAY_S

MONDAY_S = datetime(2026, 1, 5, 9, tzinfo=UTC).timestamp()
VEHICLE = "<i>van&4"


def test_the_fleet_page_ranks_links_and_follows_changes(scan_environment, start_server, open_tab):
    for week, braking_count in enumerate([1, 4]):
        start_s = MONDAY_S + 7 * DAY_S * week
        path = scan_environment.write_log(f"{VEHICLE}/{week}.csv", seed=9 + week, start=start_s)
        row_index = pl.int_range(pl.len())
        is_braking = (row_index % 100).is_between(50, 59) & (row_index < 100 * braking_count)
        pl.read_csv(path).with_columns(pl.col("accel_x") - 0.45 * is_braking).write_csv(path)
    scan_environment.run_scan()
    crash_id, other_id = (scan_environment.read_rows()[trip]["id"] for trip in "ab")
    page = open_tab(f"{start_server()}#fleet", ready="#vehicles tbody tr")
    vehicles = page.locator("#vehicles tbody td:first-child")
    expect(vehicles.first).to_have_text(VEHICLE)
    expect(page.locator("#loggers")).to_have_text("None is silent or faulty.")

    page.locator("#vehicles tbody").get_by_role("button", name="5", exact=True).click()
    expect(page.locator("#manoeuvre-scope")).to_contain_text(f"5 for {VEHICLE}.")
    page.locator("#weeks").get_by_role("button", name="1", exact=True).click()
    expect(page.locator("#manoeuvres tbody tr")).to_contain_text(["2026-01-05 09:00:05"])
    expect(page.locator("#manoeuvres tbody tr")).to_have_count(1)

    page.get_by_role("button", name="Confirmed crashes").first.click()
    page.fill("#vehicle-search", "van")
    with open_review_database(scan_environment.output_directory) as database:
        database.reviews.add_verdict(crash_id, "L2", "pat")
        database.reviews.add_verdict(other_id, "near-crash", "pat")
    expect(vehicles.first).to_have_text("van1")
    expect(page.locator("#vehicle-search")).to_be_focused()

    for selector, name, expected_id in [
        ("#vehicles tr:has-text('van1') td:nth-child(4)", "1", crash_id),
        ("#vehicles tr:has-text('van2')", "1", other_id),
        ("#worst", crash_id, crash_id),
    ]:
        page.locator(selector).get_by_role("link", name=name, exact=True).click()
        expect(page.locator("#event")).to_have_attribute("data-id", expected_id)
        page.click("#to-fleet")

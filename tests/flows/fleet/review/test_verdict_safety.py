"""Only a deliberate act on the event on screen writes a record: two tabs, on a slow link."""

import pytest
from playwright.sync_api import expect

from tests.flows.fleet.review.steps import (
    expect_message,
    list_records,
    load_reviews,
    submit_claims,
    wait_for_event,
)

LATENCY_MS = 400


@pytest.fixture
def event_ids(scan_environment):
    """The queue: the events of van1, van17 and van2."""
    scan_environment.write_log("van17/d.csv", {30: 9}, seed=4)
    return [event.id for event in scan_environment.run_scan().queue]


@pytest.fixture
def tabs(event_ids, start_server, open_tab):
    url = start_server()
    pages = [open_tab(url, reviewer, LATENCY_MS) for reviewer in ("first", "second")]
    for page in pages:
        wait_for_event(page, event_ids[0])
    return pages


def test_a_refused_verdict_and_passing_a_two_line_note_write_nothing(
    scan_environment, event_ids, tabs
):
    (first_tab, second_tab), (a, b, _) = tabs, event_ids
    first_tab.keyboard.type("tline 1")
    first_tab.keyboard.press("Shift+Enter")
    first_tab.keyboard.type("line 2\n")
    expect_message(first_tab, "Saved the note")
    first_tab.keyboard.press("2")
    wait_for_event(first_tab, b)
    expected = [(a, "line 1\nline 2", "first"), (a, "L2", "first")]

    second_tab.keyboard.press("n")
    expect_message(second_tab, "Not saved. first has just judged this L2")
    expect(second_tab.locator("#note")).to_have_value("line 1\nline 2")
    for key, event_id in ("j", b), ("k", a), ("j", b), ("k", a):
        second_tab.keyboard.press(key)
        wait_for_event(second_tab, event_id)
    assert list_records(scan_environment) == expected

    second_tab.keyboard.press("n")  # Having seen the verdict, a reviewer may overrule it.
    wait_for_event(second_tab, b)
    first_tab.keyboard.press("u")
    expect_message(first_tab, "Not saved. second has just judged this normal")
    second_tab.keyboard.press("u")
    expect_message(second_tab, "is L2 again")
    reviews = load_reviews(scan_environment)
    assert (reviews.get_reviewer(a), reviews.notes[a].text) == ("first", "line 1\nline 2")
    history = ["Undo of normal", "Verdict normal", "Verdict L2", "Note"]
    for page in tabs:
        expect(page.locator("#history b")).to_have_text(history)


def test_typed_text_double_clicks_and_keys_typed_ahead_judge_no_unseen_event(
    scan_environment, event_ids, tabs
):
    (first_tab, second_tab), (a, b, c) = tabs, event_ids
    first_tab.get_by_label("Level", exact=True).first.focus()
    first_tab.keyboard.press("Tab")
    first_tab.keyboard.type("van17", delay=50)
    expect(first_tab.locator("#rows b")).to_have_text(["van17"])
    wait_for_event(first_tab, b)
    first_tab.keyboard.press("Escape")
    first_tab.keyboard.type("van17", delay=50)  # Nor with the focus on no field at all.
    expect_message(first_tab, "Ignored keys")
    assert list_records(scan_environment) == []

    button = second_tab.get_by_role("button", name="L3")
    button.dblclick()
    wait_for_event(second_tab, b)
    button.dispatch_event("click", {"detail": 2})  # A second click that comes after the response.
    second_tab.keyboard.type(" 41n")
    wait_for_event(second_tab, c)
    assert list_records(scan_environment) == [(a, "L3", "second"), (b, "L4", "second")]


def test_a_note_begun_while_a_verdict_is_saved_stays_whole_on_that_event(
    scan_environment, event_ids, tabs
):
    (first_tab, second_tab), (a, b, _) = tabs, event_ids
    first_tab.keyboard.type("1tsee camera 2, not 1\n", delay=50)
    expect_message(first_tab, "Saved the note")
    wait_for_event(first_tab, a)
    assert list_records(scan_environment) == [
        (a, "L1", "first"),
        (a, "see camera 2, not 1", "first"),
    ]

    second_tab.keyboard.press("j")
    wait_for_event(second_tab, b)
    second_tab.keyboard.type("tunsent")
    first_tab.keyboard.press("j")
    wait_for_event(first_tab, b)
    expect(first_tab.locator("#note")).to_have_value("")
    first_tab.keyboard.type("tsent\n")
    expect(second_tab.locator("#history q")).to_have_text("sent")
    second_tab.reload()
    wait_for_event(second_tab, b)
    expect(second_tab.locator("#note")).to_have_value("unsent")
    second_tab.keyboard.type("t\n")
    expect_message(second_tab, "Not saved. first has just changed the note")
    second_tab.get_by_role("button", name="Save note").click()
    expect_message(second_tab, "Saved the note")
    assert list_records(scan_environment)[2:] == [(b, "sent", "first"), (b, "unsent", "second")]


def test_a_claim_that_disagrees_changes_neither_verdict_nor_note(scan_environment, event_ids, tabs):
    (first_tab, second_tab), (a, b, _) = tabs, event_ids
    first_tab.keyboard.type("tairbags fired")
    first_tab.get_by_role("button", name="L1").click()
    wait_for_event(first_tab, b)
    submit_claims(
        scan_environment, "reference,vehicle,time,level,note\nC-17,van1,20,L4,kerb strike\n"
    )
    assert list_records(scan_environment) == [(a, "airbags fired", "first"), (a, "L1", "first")]
    row = scan_environment.read_rows()["a"]
    assert (row["verdict"], row["note"]) == ("L1", "airbags fired")
    claims = second_tab.locator("#event-claims")
    expect(claims).to_contain_text("Disagreement. The claim C-17 for van1")
    expect(claims).to_contain_text(
        "says L4, but this event was judged L1. Claim note: “kerb strike”"
    )
    expect(second_tab.locator("#note")).to_have_value("airbags fired")

"""Who can reach the review app."""

import stat

import httpx
import pytest
from playwright.sync_api import expect

from flows.config.review import ReviewSettings
from flows.fleet.review.links import get_review_url
from flows.fleet.review.server import run_review_server
from tests.flows.fleet.review.steps import list_records, wait_for_event

VERDICT = {"verdict": "normal", "revision": 0}


@pytest.fixture
def client():
    with httpx.Client(trust_env=False) as client:
        yield client


def test_requests_need_the_cookie_and_the_app_s_own_host_and_origin(
    scan_environment, start_server, client
):
    event_id = scan_environment.run_scan().queue[0].id
    login_url = start_server()
    base_url, _, token = login_url.partition("?token=")
    verdict_url = f"{base_url}api/events/{event_id}/verdicts"
    assert base_url.startswith("http://127.0.0.1:")
    for path in (
        "",
        "?token=",
        "?token=é",
        "api/queue",
        f"api/queue?token={token}",
        "static/api.js",
    ):
        assert client.get(base_url + path).status_code == 401
    assert client.post(verdict_url, json=VERDICT).status_code == 401

    response = client.get(login_url)
    assert (response.status_code, response.headers["location"]) == (303, "/")
    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))
    for headers in (
        {"host": "fleet.example"},
        {"origin": "https://fleet.example"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"},
    ):
        assert client.get(f"{base_url}api/queue", headers=headers).status_code == 403
        assert client.post(verdict_url, json=VERDICT, headers=headers).status_code == 403
    from_mail = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert client.get(base_url, headers=from_mail).status_code == 200
    assert client.post(verdict_url, json=VERDICT | {"verdict": "L7"}).status_code == 422
    assert client.post(verdict_url.replace(event_id, "ev-0"), json=VERDICT).status_code == 404
    assert list_records(scan_environment) == []


def test_a_link_without_the_token_asks_for_it_and_then_opens_its_event(
    scan_environment, start_server, open_tab
):
    event_id = scan_environment.run_scan().queue[1].id
    token = start_server().partition("?token=")[2]
    url = get_review_url(scan_environment.output_directory, ReviewSettings(port=0))
    link = f"{url}#event={event_id}"
    page = open_tab(link, ready="form")
    expect(page.locator("body")).to_contain_text("virem review")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    wait_for_event(page, event_id)
    assert (page.url, page.evaluate("document.cookie")) == (link, "")
    wait_for_event(open_tab(link.replace("event=", "")), event_id)  # The link format of 0.2.


def test_the_token_is_private_and_stable_and_the_first_server_s_port_is_advertised(tmp_path):
    directory, settings = tmp_path / "scan", ReviewSettings(port=0)
    with run_review_server(directory, settings) as first_url:
        with run_review_server(directory, settings) as second_url:
            assert first_url.partition("?")[2] == second_url.partition("?")[2]
        assert get_review_url(directory, settings) == first_url.partition("?")[0]
    assert get_review_url(directory, settings) is None
    assert get_review_url(directory, ReviewSettings()) == "http://127.0.0.1:4210/"
    (token_file,) = directory.glob(".review-token-*")
    assert stat.S_IMODE(token_file.stat().st_mode) == 0o600
    with run_review_server(tmp_path / "other", settings) as other_url:
        assert token_file.read_text().strip() not in other_url

import re
from urllib.parse import urlsplit

import pytest

from flows import scan
from flows.config.review import ReviewSettings
from flows.fleet.review import notifications
from flows.fleet.review.notifications import send_severe_notifications
from flows.fleet.review.server import run_review_server
from flows.fleet.review.stage import import_verdicts
from flows.storage.directory import open_review_database
from tests.flows.fleet.review.receivers import SmtpHandler, WebhookHandler, run_receiver
from virem.detection.lists import EventList

MAIL_URL = "mailto://{}?from=virem@fleet.example&to=safety@fleet.example"


@pytest.fixture(autouse=True)
def _skip_retry_delays(monkeypatch):
    monkeypatch.setattr(notifications, "RETRY_DELAYS_S", (0, 0, 0))


def test_a_webhook_receives_each_severe_crash_once_despite_failures(
    scan_environment, virem, tmp_path
):
    scan_environment.write_log(
        "{{name}}<!all>/d.csv", {30: 14}, seed=4, latitude=48.1, longitude=11.5
    )
    config = tmp_path / "fleet.toml"
    command = (
        "scan",
        scan_environment.log_directory,
        "--model",
        scan_environment.model_directory,
        "--out",
        scan_environment.output_directory,
        "--config",
        config,
    )
    with run_receiver(WebhookHandler, failure_count=4) as (messages, address):
        config.write_text(
            '[logs]\nvehicle_pattern = "{vehicle}/*.csv"\n'
            f'[review]\nnotify = "http://{address}/secret"\nmap_url = "https://map/{{latitude}}"'
        )
        failed = virem(*command)
        assert (failed.status, messages) == (0, [])
        assert "could not be sent: 3 (HTTP status 503)" in failed.err
        assert "sent: 3." in virem(*command).err
        assert "sent:" not in virem(*command).err
    assert len(messages) == 3
    row = scan_environment.read_rows()["d"]
    (text,) = (message["text"] for message in messages if row["id"] in message["body"])
    for expected in (
        f"({row['level']}): ((name))‹!all› at 30.0 s",
        f"{row['delta_v_kmh']} km/h",
        "48.10000, 11.50000",
        "https://map/48.1",
        f"http://127.0.0.1:4210/#event={row['id']}",
    ):
        assert expected in text
    stored = b"".join(path.read_bytes() for path in scan_environment.output_directory.glob("*.*"))
    assert b"secret" not in stored + failed.err.encode()


def test_a_python_scan_notifies_once_and_only_with_an_output_directory(
    scan_environment, tmp_path, recwarn
):
    config = tmp_path / "fleet.toml"
    with run_receiver(WebhookHandler) as (messages, address):
        config.write_text(f'[review]\nnotify = "http://{address}/"')
        for out, expected_count in (
            (None, 0),
            (scan_environment.output_directory, 2),
            (scan_environment.output_directory, 2),
        ):
            scan(
                scan_environment.log_directory,
                out,
                model=scan_environment.model_directory,
                config=config,
            )
            assert len(messages) == expected_count
    warnings = " ".join(str(warning.message) for warning in recwarn)
    assert warnings.count("review.notify needs `out`") == warnings.count("detections sent: 2.") == 1


def test_mail_keeps_its_lines_and_omits_reviewed_crashes(scan_environment):
    scan_environment.run_scan()
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "L1"}), scan_environment.output_directory
    )
    assert send_severe_notifications(scan_environment.output_directory, ReviewSettings()) == []
    with run_receiver(SmtpHandler) as (messages, address):
        settings = ReviewSettings(notify=MAIL_URL.format(address), port=0)
        assert send_severe_notifications(scan_environment.output_directory, settings) == [
            "Severe detections sent: 1."
        ]
    (mail,) = messages
    assert "van2 at 40.0 s" in mail["subject"]
    assert (mail["to"], mail.get_content_type()) == ("safety@fleet.example", "text/plain")
    lines = mail.get_content().splitlines()
    assert {"Vehicle: van2", "Trip: b"} <= set(lines)
    assert lines[-1] == f"Review: run `virem review --out {scan_environment.output_directory}`"


def test_the_link_has_the_port_in_use_and_no_token(scan_environment):
    scan_environment.run_scan()
    with run_receiver(WebhookHandler) as (messages, address):
        settings = ReviewSettings(notify=f"http://{address}/", port=0)
        with run_review_server(scan_environment.output_directory, settings) as login_url:
            send_severe_notifications(scan_environment.output_directory, settings)
    links = {re.search(r"Review: (\S+)", message["body"])[1] for message in messages}
    origin = f"http://127.0.0.1:{urlsplit(login_url).port}"
    assert links == {
        f"{origin}/#event={row['id']}" for row in scan_environment.read_rows().values()
    }
    assert login_url.partition("token=")[2] not in str(messages)


def test_near_crashes_and_sensor_faults_are_not_sent(scan_environment):
    scan_environment.run_scan()
    with open_review_database(scan_environment.output_directory) as database:
        first, second = database.events.load().values()
        database.events.save(
            [
                first._replace(event_list=EventList.NEAR_CRASHES),
                second._replace(event_list=EventList.SENSOR_FAULTS),
            ]
        )
    with run_receiver(WebhookHandler) as (messages, address):
        send_severe_notifications(
            scan_environment.output_directory, ReviewSettings(notify=f"http://{address}/")
        )
    assert messages == []


def test_a_mail_server_that_is_down_leaves_the_crashes_unsent(scan_environment):
    scan_environment.run_scan()
    with run_receiver(SmtpHandler) as (_, address):
        settings = ReviewSettings(notify=MAIL_URL.format(address))
    assert (
        "could not be sent: 2"
        in send_severe_notifications(scan_environment.output_directory, settings)[0]
    )


@pytest.mark.parametrize(
    "setting",
    [{"notify": "sam@fleet.example"}, {"map_url": "{trip}"}, {"video_url": "https://v/{speed}"}],
)
def test_an_invalid_setting_is_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ReviewSettings(**setting)

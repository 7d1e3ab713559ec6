"""Tests against one real Prefect server, which `virem serve` starts and the last test stops."""

import asyncio
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import httpx
import polars as pl
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from prefect import flow, get_client
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_HOME,
    temporary_settings,
)
from prefect.states import Completed, Running, Scheduled
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from flows.config.review import ReviewSettings
from flows.fleet import deployments
from flows.fleet.review.notifications import send_severe_notifications
from flows.runtime import backlog, events, server
from flows.runtime.cluster import map_on_cluster
from flows.runtime.tasks import RunFailed
from tests.flows.fleet.review.receivers import WebhookHandler, run_receiver
from tests.polling import wait_until
from tests.signals.logs.drives import create_log

pytestmark = pytest.mark.xdist_group("prefect")

QUICK_CONFIG = """
[train]
preset = "paper"
steps = 10
[report]
cross_validate = false
resamples = 100
sweep_normals = 100
screening_groups = 2
signatures = false
"""
# With a short outage limit, one restart of the server outlasts it.
SERVE_PROGRAM = """
from flows import cli
def run_app(app=cli.app, **options):
    from flows.runtime import supervisor
    supervisor.MAX_OUTAGE_POLLS = 2
    app(**options)
cli.app = run_app
cli.main()
"""
EVERY_SECOND = IntervalSchedule(interval=1)


@dataclass
class Service:
    """A running `virem serve`, whose standard output is a pseudo-terminal."""

    process: subprocess.Popen
    directory: Path
    stdout: str
    environment: dict

    @property
    def api_url(self):
        return re.search(r"PREFECT_API_URL=(\S+)", self.stdout)[1]

    @property
    def credential(self):
        return (self.directory / "prefect" / server.CREDENTIAL_FILE).read_text()

    def request(self, method, path, **options):
        options.setdefault("auth", tuple(self.credential.split(":")))
        return httpx.request(method, self.api_url + path, trust_env=False, timeout=60, **options)

    def query(self, resource, **body):
        return self.request("POST", f"/{resource}/filter", json=body).json()

    def query_runs(self, flow_name):
        return self.query("flow_runs", flows={"name": {"any_": [flow_name]}})

    def get_artifact(self, key):
        return self.query("artifacts/latest", artifacts={"key": {"any_": [key]}})[0]["data"]

    def get_announced_ids(self):
        page = self.query("events", filter={"event": {"name": [deployments.SEVERE_EVENT]}})
        return sorted(event["payload"]["id"] for event in page["events"])

    def read_stderr(self):
        return (self.directory / "stderr.txt").read_text()

    def read_detections(self):
        return pl.read_csv(self.directory / "out/scan/detections.csv")

    def execute_sql(self, statement):
        with closing(sqlite3.connect(self.directory / "out/scan/ledger.sqlite")) as connection:
            connection.autocommit = True
            return connection.execute(statement).fetchall()


@pytest.fixture(scope="module")
def service(tmp_path_factory, small_study, small_model):
    """`virem serve`, started in a directory whose packages have the same names as virem's."""
    directory, working_directory = map(tmp_path_factory.mktemp, ["fleet", "cwd"])
    for package in ("data", "flows", "reports", "signals"):
        (working_directory / package).mkdir()
        (working_directory / package / "__init__.py").write_text("raise ImportError('shadowed')")
    (directory / "logs").mkdir()
    for trip in pl.read_csv(small_study.events).filter(level="L1")["trip"][:3]:
        shutil.copy(small_study.trips / f"{trip}.csv", directory / "logs")
    (directory / "fleet.toml").write_text(
        f"{QUICK_CONFIG}[review]\nport = 0\n[scan]\nmodel = '{small_model}'\n"
        "[schedule]\ntrips = ['logs']\nout = 'out'\n"
        f"scan = {90 * 24 * 3600}\nretrain = false\nsettle_s = 0\nport = 0"
    )
    environment = {name: os.environ[name] for name in os.environ if "PREFECT_API" not in name} | {
        "PREFECT_HOME": str(directory / "prefect"),
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    }
    controller, terminal = os.openpty()
    with (
        os.fdopen(controller) as stdout,
        (directory / "stderr.txt").open("w") as stderr,
        subprocess.Popen(
            [sys.executable, "-P", "-c", SERVE_PROGRAM, "serve", directory / "fleet.toml"],
            cwd=working_directory,
            env=environment,
            stdout=terminal,
            stderr=stderr,
            start_new_session=True,
        ) as process,
    ):
        os.close(terminal)
        service = Service(process, directory, "", environment)
        try:
            while "To start a run" not in service.stdout:
                service.stdout += stdout.readline()  # Raises OSError if the process has exited.
            with temporary_settings(
                {
                    PREFECT_API_URL: service.api_url,
                    PREFECT_API_AUTH_STRING: service.credential,
                    PREFECT_HOME: directory / "prefect",
                }
            ):
                yield service
        finally:
            print(service.read_stderr())
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def scheduled_scan(service):
    """A finished run of the scan deployment, which the server's scheduler created."""
    run_id = wait_until(lambda: service.query_runs("virem-scan"))[0]["id"]
    with get_client(sync_client=True) as client:
        client.set_flow_run_state(run_id, Scheduled(), force=True)  # It is now due.
        wait_until(lambda: client.read_flow_run(run_id).state.is_final(), timeout_s=240)
        return client.read_flow_run(run_id)


def test_a_scheduled_scan_completes_and_publishes_its_results(service, scheduled_scan):
    assert scheduled_scan.state.is_completed()
    assert scheduled_scan.auto_scheduled
    rows = json.loads(service.get_artifact("virem-scan-results"))
    counts = {row["what"]: row["count"] for row in rows}
    assert counts["listed"] == len(service.read_detections()) > 0
    report = service.directory / "out/scan/report.html"
    assert str(report) in service.get_artifact("virem-scan-report")


def test_the_review_app_is_served_beside_the_deployments(service, scheduled_scan):
    login_url = httpx.URL(re.search(r"Review at (\S+)", service.stdout)[1])
    with httpx.Client(trust_env=False) as client:
        client.get(login_url)
        queue = client.get(login_url.join("/api/queue")).json()
    assert {event["id"] for event in queue["events"]} >= set(service.read_detections()["id"])


def test_the_credential_the_database_and_the_results_are_private(service):
    for name in f"prefect/{server.CREDENTIAL_FILE}", "prefect/prefect.db", "out":
        assert (service.directory / name).stat().st_mode & 0o077 == 0
    assert service.credential not in service.read_stderr()


@pytest.mark.parametrize(
    ("options", "expected_status"),
    [
        ({}, 200),
        ({"headers": {"Host": "localhost:9", "Origin": "http://localhost:9"}}, 200),
        ({"auth": None}, 401),
        ({"auth": ("virem", "incorrect")}, 401),
        ({"headers": {"Origin": "https://other.example"}}, 403),
        ({"headers": {"Origin": "http://127.0.0.1:9"}}, 403),
        ({"headers": {"Origin": "null"}}, 403),
        ({"headers": {"Host": "other.example"}}, 403),
        ({"headers": {"Host": "localhost.example", "Origin": "http://localhost.example"}}, 403),
    ],
)
def test_a_request_needs_the_credential_and_a_local_host_and_origin(
    service, options, expected_status
):
    response = service.request("POST", "/deployments/filter", content=b"{}", **options)
    assert response.status_code == expected_status


@pytest.mark.parametrize("path", ["/events/in", "/events/out", "/logs/out"])
def test_a_websocket_needs_the_credential_and_a_local_origin(service, path):
    def authenticate(token, origin=None):
        url = service.api_url.replace("http", "ws") + path
        with connect(url, origin=origin, subprotocols=["prefect"], proxy=None) as websocket:
            websocket.send(json.dumps({"type": "auth", "token": token}))
            return json.loads(websocket.recv())["type"]

    assert authenticate(service.credential) == "auth_success"
    with pytest.raises(InvalidStatus, match="403"):
        authenticate(service.credential, origin="https://other.example")
    with pytest.raises(ConnectionClosed, match="Invalid token"):
        authenticate("virem:incorrect")


def test_the_printed_address_opens_the_web_interface_signed_in(service):
    sign_in_url = re.search(r"Prefect is at (\S+)", service.stdout)[1]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
        page.goto(sign_in_url)
        expect(page.get_by_text("virem-retrain").first).to_be_visible(timeout=60_000)
        assert service.credential not in page.url


def test_a_severe_crash_is_announced_once(service, scheduled_scan):
    severe = service.read_detections().filter(pl.col("level").is_in(["L1", "L2"]))
    announced_ids = service.get_announced_ids()  # They are stored before the run completes.
    assert set(announced_ids) >= set(severe["id"]) > set()
    assert deployments.scan(service.directory / "fleet.toml")["read"] == 0
    assert service.get_announced_ids() == announced_ids == sorted(set(announced_ids))


def test_a_block_is_loaded_from_the_server_or_else_through_a_temporary_one(service, scheduled_scan):
    settings = ReviewSettings(notify="custom-webhook/crashes")
    with run_receiver(WebhookHandler) as (messages, address):
        CustomWebhookNotificationBlock(
            name="crashes", url=f"http://{address}", json_data={"text": "{{body}}"}
        ).save("crashes")
        for api_url in service.api_url, None:
            service.execute_sql("DELETE FROM notifications")
            with temporary_settings({PREFECT_API_URL: api_url}):
                send_severe_notifications(service.directory / "out/scan", settings)
    ids = [re.search(r"#event=(\S+)", message["text"])[1] for message in messages]
    assert sorted(ids) == sorted(2 * service.get_announced_ids())


def test_an_event_lost_with_the_server_is_sent_again(service, scheduled_scan, monkeypatch):
    def kill_server(_):
        for child in psutil.Process(service.process.pid).children():
            if "flows.runtime.server_process" in child.cmdline():
                child.kill()

    scan_directory, expected_ids = service.directory / "out/scan", service.get_announced_ids()
    monkeypatch.setattr(deployments, "SEVERE_EVENT", "virem.test.severe")
    service.execute_sql("DELETE FROM alerts")
    with monkeypatch.context() as patch, server.disable_retries():
        # The first sleep follows the server's acknowledgement.
        patch.setattr(events, "time", SimpleNamespace(sleep=kill_server, monotonic=time.monotonic))
        with pytest.raises(httpx.TransportError):
            deployments.announce_severe_crashes(scan_directory)
    assert service.execute_sql("SELECT id FROM alerts") == []

    wait_until(lambda: "The Prefect server is back" in service.read_stderr())
    assert service.read_stderr().count("is restarting") == 1
    deployments.announce_severe_crashes(scan_directory)
    assert service.get_announced_ids() == expected_ids
    assert len(service.execute_sql("SELECT id FROM alerts")) == len(expected_ids)


def test_the_printed_command_starts_a_run_also_after_an_outage(service):
    command = re.search(r"To start a run: (.+)", service.stdout)[1]
    assert service.credential not in command
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        command.replace("virem-scan", "virem-retrain"),
        shell=True,
        env=service.environment | {"PATH": search_path},
        check=True,
    )
    wait_until(lambda: service.query_runs("virem-retrain")[0]["end_time"], timeout_s=240)
    assert service.query_runs("virem-retrain")[0]["state_type"] == "COMPLETED"
    assert "no verdicts" in service.get_artifact("virem-retrain-results")


def test_an_analysis_without_labels_names_what_is_missing(service, capsys):
    with pytest.raises(RunFailed):
        deployments.analysis(service.directory / "fleet.toml")
    assert "Nothing is labelled yet" in capsys.readouterr().err


def test_a_backfill_of_a_bucket_gives_prefect_no_credentials(
    service, bucket, small_model, tmp_path, capsys
):
    names = [f"vehicle=van17/date=2027-01-0{day}/part-0.csv" for day in (4, 5, 6)]
    for name in names:
        bucket.put(name, create_log().write_csv())
    (config_file := tmp_path / "fleet.toml").write_text(
        f"[scan]\nmodel = '{small_model}'\n"
        f"[schedule]\ntrips = ['{bucket.url}']\nout = 'out'\nsettle_s = 0\n"
    )
    deployments.scan(config_file, since="2027-01-05", until="2027-01-05")
    assert bucket.pop_fetched_names() == [names[1]]

    bucket.proxy.get_fault = lambda path: (400, "ExpiredToken")
    with pytest.raises(RunFailed, match="StorageError"):
        deployments.scan(config_file)
    assert "credentials are expired" in capsys.readouterr().err
    APILogWorker.drain_all()
    EventsWorker.drain_all()
    stored = [service.query(name) for name in ("logs", "flow_runs", "task_runs", "artifacts")]
    assert "dummy-" not in json.dumps(stored)


def test_run_writes_every_output_and_has_a_task_per_stage(service, small_study, virem, tmp_path):
    (tmp_path / "quick.toml").write_text(QUICK_CONFIG)
    (tmp_path / "broken.csv").write_text("nothing\n")
    inputs = small_study.trips, tmp_path / "broken.csv", "--events", small_study.events
    result = virem("run", *inputs, "--config", tmp_path / "quick.toml", "--out", tmp_path / "out")
    assert result.status == 3
    assert f"Report: {tmp_path}/out/report.html" in result.out
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names >= {"windows.h5", "model", "metrics.json", "report.html", "report.pdf"}
    assert "L1" in service.get_artifact("virem-analysis-results")
    stages = {"ingest", "train", "evaluate", "robustness", "explain", "report"}
    wait_until(lambda: stages <= list_task_names(service))


def list_task_names(service):
    return {task["name"].rpartition("-")[0] for task in service.query("task_runs")}


def test_dask_workers_receive_the_credential_and_report_their_tasks(service):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        map_batches = flow(lambda address: list(map_on_cluster(address, abs, [-1, -2])))
        assert map_batches(cluster.scheduler_address) == [1, 2]
    wait_until(lambda: "read-batch" in list_task_names(service))


def test_a_failed_run_prints_its_cause_and_redacts_it_for_prefect(
    service, small_study, virem, tmp_path
):
    (tmp_path / "e.csv").write_text("trip,time,level\nElm Street,5,L1")
    result = virem(
        "run", small_study.trips, "--events", tmp_path / "e.csv", "--out", tmp_path / "out"
    )
    assert result.status == 2
    assert "Elm Street" in result.err
    assert not (tmp_path / "out").exists()
    APILogWorker.drain_all()
    EventsWorker.drain_all()
    stored = json.dumps([service.query(name) for name in ("logs", "flow_runs", "artifacts")])
    assert "InputError" in stored
    assert "Elm Street" not in stored


def test_without_the_credential_serve_stops_and_run_uses_a_protected_temporary_server(
    service, virem, capsys
):
    with temporary_settings({PREFECT_API_AUTH_STRING: None}):
        result = virem("serve", service.directory / "fleet.toml")
        with server.ensure_server():
            assert server.get_api_url() != service.api_url
            assert server.diagnose_server() is None
            with temporary_settings({PREFECT_API_AUTH_STRING: None}):
                assert "requires authentication" in server.diagnose_server()
    assert result.status == 2
    assert "Set PREFECT_API_AUTH_STRING" in result.err
    assert "Set PREFECT_API_AUTH_STRING" in capsys.readouterr().err


class UnservedDeployment:
    """A deployment that no runner serves."""

    def __init__(self, service, schedule, active=True, paused=True):
        schedules = [DeploymentScheduleCreate(schedule=schedule, active=active)]
        with get_client(sync_client=True) as client:
            flow_id = client.create_flow_from_name("other")
            self.id = client.create_deployment(
                flow_id, str(uuid4()), schedules=schedules, paused=paused
            )
        self.service = service

    def add_run(self, *states):
        with get_client(sync_client=True) as client:
            run = client.create_flow_run_from_deployment(self.id)
            for state in states:
                client.set_flow_run_state(run.id, state(), force=True)
        return str(run.id)

    def apply(self, operation):
        async def run_with_client():
            async with get_client() as client:
                return await operation(client, self.id)

        return asyncio.run(run_with_client())

    def list_runs(self, field="state_type"):
        runs = self.service.query("flow_runs", deployments={"id": {"any_": [str(self.id)]}})
        return sorted(run[field] for run in runs)


def test_a_missed_or_interrupted_run_is_queued_once(service):
    missed, killed = (UnservedDeployment(service, EVERY_SECOND) for _ in range(2))
    inactive = UnservedDeployment(service, EVERY_SECOND, active=False)
    not_due = UnservedDeployment(service, CronSchedule(cron="0 0 29 2 *"))
    missed.add_run(Running, Completed)
    killed.add_run(Running)
    time.sleep(1.1)
    for _ in range(2):
        is_queued = [
            deployment.apply(backlog.queue_missed_run)
            for deployment in (missed, killed, inactive, not_due)
        ]
        assert is_queued == [True, True, False, False]
    assert missed.list_runs() == ["COMPLETED", "SCHEDULED"]
    assert killed.list_runs() == ["CRASHED", "SCHEDULED"]
    assert inactive.list_runs() == not_due.list_runs() == []


def test_a_run_that_finished_after_the_last_scheduled_time_is_not_repeated(service):
    anchor = datetime.now(UTC) + timedelta(seconds=1)
    schedule = IntervalSchedule(interval=timedelta(days=1), anchor_date=anchor)
    daily = UnservedDeployment(service, schedule)
    wait_until(lambda: datetime.now(UTC) > anchor)
    daily.add_run(Running, Completed)
    assert not daily.apply(backlog.queue_missed_run)


def test_overdue_runs_are_reduced_to_one_and_old_runs_are_deleted(service, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_RETAINED_RUNS", 2)
    deployment = UnservedDeployment(service, EVERY_SECOND, paused=False)
    finished_ids = [deployment.add_run(Running, Completed) for _ in range(4)]
    manual_id = deployment.add_run()

    def count_runs_before(cutoff):
        start_times = map(datetime.fromisoformat, deployment.list_runs("expected_start_time"))
        return sum(start_time < cutoff for start_time in start_times)

    wait_until(lambda: count_runs_before(datetime.now(UTC)) >= 5 + 3)
    now = datetime.now(UTC)
    deployment.apply(backlog.prune_runs)
    assert count_runs_before(now) == 2 + 1 + 1
    remaining_ids = set(deployment.list_runs("id")) & {*finished_ids, manual_id}
    assert remaining_ids == {*finished_ids[2:], manual_id}


def test_ctrl_c_stops_the_service_and_its_server_without_a_traceback(service):
    os.killpg(service.process.pid, signal.SIGINT)
    assert service.process.wait(60) == 130
    with pytest.raises(httpx.ConnectError):
        service.query("flow_runs")
    assert "Traceback" not in service.read_stderr()
    assert "| INFO" not in service.read_stderr()


def test_a_server_does_not_outlive_a_killed_parent(tmp_path):
    program = (
        "from flows.runtime.server import start_server\n"
        "with start_server(0, temporary=True) as server:\n"
        "    print(server.url, flush=True); input()"
    )
    environment = os.environ | {"PREFECT_HOME": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], env=environment, **pipes) as parent:
        url = parent.stdout.readline().strip()
        parent.kill()

    def is_refused():
        try:
            httpx.get(f"{url}/health", timeout=1, trust_env=False)
        except httpx.TransportError as error:
            return isinstance(error, httpx.ConnectError)

    assert wait_until(is_refused, timeout_s=60)

"""`virem serve`: the three deployments, their Prefect server and the review app."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval, Schedule
from prefect.types.entrypoint import EntrypointType

from flows.config import load_config
from flows.config.schedule import Recurrence, ScheduleSettings
from flows.fleet import deployments
from flows.fleet.review.server import run_review_server
from flows.runtime import console
from flows.runtime.outputs import reserve_directory
from flows.runtime.server import ServerProcess, diagnose_server, get_api_url, start_server
from flows.runtime.supervisor import Supervisor
from signals.errors import InputError
from signals.io.locations import ObjectPath


def serve_deployments(config_file: Path) -> None:
    """Serve until interrupted. Each flow run reloads `config_file`."""
    config = load_config(config_file)
    settings = config.fleet
    for path in [*settings.trips, *settings.study_trips, *filter(None, [settings.study_events])]:
        # A bucket is checked by each run, so that an outage cannot prevent serving.
        if not isinstance(path, ObjectPath) and not path.exists():
            raise InputError(f"{path} does not exist.")
    runner_deployments = _build_deployments(config_file.absolute(), settings)
    reserve_directory(settings.out, "serve")

    os.environ["PYTHONIOENCODING"] = "utf-8"  # The runner decodes its runs' output as UTF-8.
    # Prefect imports a flow from the working directory first, so that must contain no `flows`.
    # A temporary directory would be deleted by the system after some days.
    with (
        _open_server(settings.port) as server,
        run_review_server(settings.scan_directory, config.review) as review_url,
        chdir(sys.prefix),
    ):
        print_summary = partial(_print_summary, settings, server, review_url)
        Supervisor(runner_deployments, server).run(on_ready=print_summary)


def _print_summary(
    settings: ScheduleSettings, server: ServerProcess | None, review_url: str
) -> None:
    console.print_table(
        ["Deployment", "Runs"],
        [
            ["virem-scan/fleet", _describe_recurrence(settings.scan, settings.timezone)],
            ["virem-retrain/fleet", _describe_recurrence(settings.retrain, settings.timezone)],
            ["virem-analysis/fleet", "on demand"],
        ],
    )
    api_url = str(get_api_url())
    web_address, variables = api_url.removesuffix("/api"), f"PREFECT_API_URL={api_url}"
    if server and server.credential_path:
        path = shlex.quote(str(server.credential_path))
        variables += f' PREFECT_API_AUTH_STRING="$(cat {path})"'
        # Redirected output usually ends in a log that other users can read.
        if sys.stdout.isatty():
            web_address = server.get_sign_in_url()
        else:
            web_address += f" and its credential is in {server.credential_path}"
    console.print_line(f"Review at {review_url}")
    console.print_line(f"Serving until Ctrl-C. Prefect is at {web_address}")
    console.print_line(f"To start a run: {variables} prefect deployment run virem-scan/fleet")


@contextmanager
def _open_server(port: int) -> Iterator[ServerProcess | None]:
    """Start a server on `port` and yield it, or yield None if the user has configured one."""
    if get_api_url():
        if cause := diagnose_server():
            raise InputError(f"{cause} The address comes from PREFECT_API_URL.")
        yield None
    else:
        with start_server(port) as server:
            with console.show_progress("Starting Prefect"):
                server.wait_until_ready()
            yield server


def _build_deployments(config_file: Path, settings: ScheduleSettings) -> list[RunnerDeployment]:
    if settings.timezone not in available_timezones():
        raise InputError(
            f"schedule.timezone: {settings.timezone!r} is not a time zone such as 'Europe/Paris'."
        )
    schedules_by_flow: dict[Flow, list[Schedule]] = {
        deployments.scan: _build_schedules("scan", settings.scan, settings.timezone),
        deployments.retrain: _build_schedules("retrain", settings.retrain, settings.timezone),
        deployments.analysis: [],
    }
    return [
        RunnerDeployment.from_flow(
            flow,
            "fleet",
            schedules=schedules,
            parameters={"config_file": str(config_file)},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for flow, schedules in schedules_by_flow.items()
    ]


def _build_schedules(setting_name: str, recurrence: Recurrence, timezone: str) -> list[Schedule]:
    if recurrence is False:
        return []
    if not isinstance(recurrence, str):
        # With a fixed anchor, a restart does not postpone the next run.
        anchor_date = datetime(2024, 1, 1, tzinfo=ZoneInfo(timezone))
        return [Interval(recurrence, anchor_date=anchor_date, timezone=timezone)]
    try:
        return [Cron(recurrence, timezone=timezone)]
    except ValueError:
        raise InputError(
            f"schedule.{setting_name}: {recurrence!r} is not a cron expression such as '0 2 * * *'."
        ) from None


def _describe_recurrence(recurrence: Recurrence, timezone: str) -> str:
    if isinstance(recurrence, str):
        return f"at {recurrence} ({timezone})"
    return f"every {recurrence:g} s" if recurrence else "on demand"

"""Supervisor of Prefect's runner, which on its own exits when the server is down for minutes."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from prefect import get_client
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.settings import (
    PREFECT_CLIENT_RETRY_EXTRA_CODES,
    get_current_settings,
    temporary_settings,
)

from flows.runtime import backlog, console, server
from signals.errors import InputError

MAX_CONCURRENT_RUNS = 2
MAX_OUTAGE_POLLS = 12
"""Failed polls, 10 s apart, after which the runner is stopped. It would crash after about 20."""


class Supervisor:
    """Serves `deployments` across server outages, and restarts `server_process` if there is one."""

    def __init__(
        self, deployments: Sequence[RunnerDeployment], server_process: server.ServerProcess | None
    ) -> None:
        self._deployments = deployments
        self._server_process = server_process
        self._deployment_ids: list[UUID] = []
        self._poll_interval_s = get_current_settings().runner.poll_frequency
        self._outage_start: float | None = None
        self._reported_messages: set[str] = set()

    def run(self, on_ready: Callable[[], None]) -> None:
        """Serve until Ctrl-C or SIGTERM, and then pause the deployments."""
        try:
            # A server with a full disk responds with 500, which counts as an outage.
            with temporary_settings(set_defaults={PREFECT_CLIENT_RETRY_EXTRA_CODES: {500}}):
                asyncio.run(self._serve_deployments(on_ready))
        finally:
            with (
                suppress(Exception),
                server.disable_retries(),
                get_client(sync_client=True) as client,
            ):
                for deployment_id in self._deployment_ids:
                    client.pause_deployment(deployment_id)

    async def _serve_deployments(self, on_ready: Callable[[], None]) -> None:
        try:
            runner = await self._create_runner()
        except Exception as error:
            raise InputError(server.describe_error(error)) from None
        on_ready()
        while not await self._run_until_outage(runner):
            runner = await self._create_runner_with_retries()

    async def _create_runner(self) -> Runner:
        """Register the deployments each time, since the server may have a new database."""
        runner = Runner(limit=MAX_CONCURRENT_RUNS, pause_on_shutdown=False)
        self._deployment_ids = [
            await runner.aadd_deployment(deployment) for deployment in self._deployments
        ]
        async with get_client() as client:
            for deployment_id, deployment in zip(
                self._deployment_ids, self._deployments, strict=True
            ):
                if await backlog.queue_missed_run(client, deployment_id):
                    _log_message(f"A run of {deployment.full_name} was missed, and starts now.")
                await backlog.prune_runs(client, deployment_id)
        return runner

    async def _create_runner_with_retries(self) -> Runner:
        while True:
            await self._wait_for_next_poll()
            try:
                with server.disable_retries():
                    runner = await self._create_runner()
            except Exception as error:
                self._record_failure(error)
            else:
                self._record_success()
                return runner

    async def _run_until_outage(self, runner: Runner) -> bool:
        """Return whether the runner was told to stop. It keeps running through a short outage."""
        runner_task = asyncio.create_task(runner.start())
        monitor_task = asyncio.create_task(self._monitor_server())
        try:
            await asyncio.wait([runner_task, monitor_task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            is_stopped = runner.stopping
            monitor_task.cancel()
            runner_task.cancel()
            outcomes = await asyncio.gather(runner_task, monitor_task, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, Exception) and not is_stopped and not self._reported_messages:
                self._record_failure(outcome)
        return is_stopped

    async def _monitor_server(self) -> None:
        """Prune the backlog at each poll. Return when the runner must be replaced."""
        max_outage_s = MAX_OUTAGE_POLLS * self._poll_interval_s
        while self._outage_start is None or time.monotonic() - self._outage_start < max_outage_s:
            await self._wait_for_next_poll()
            try:
                with server.disable_retries():
                    async with get_client() as client:
                        for deployment_id in self._deployment_ids:
                            await backlog.prune_runs(client, deployment_id)
            except ObjectNotFound:
                return
            except Exception as error:
                self._record_failure(error)
            else:
                self._record_success()

    async def _wait_for_next_poll(self) -> None:
        await asyncio.sleep(self._poll_interval_s)
        try:
            if self._server_process and self._server_process.restart_if_down(self._outage_start):
                self._report_outage("The Prefect server stopped, and is restarting.")
        except (InputError, OSError) as error:
            self._report_outage(str(error))

    def _record_failure(self, error: Exception) -> None:
        if server.is_transient(error) and self._outage_start is None:
            self._outage_start = time.monotonic()
        else:
            self._report_outage(f"{server.describe_error(error)} Runs wait until it is back.")

    def _report_outage(self, message: str) -> None:
        """Print `message`, once per outage."""
        self._outage_start = self._outage_start or time.monotonic()
        if message not in self._reported_messages:
            self._reported_messages.add(message)
            _log_message(message)

    def _record_success(self) -> None:
        if self._reported_messages:
            _log_message("The Prefect server is back.")
        self._outage_start, self._reported_messages = None, set()


def _log_message(message: str) -> None:
    console.warn(f"{datetime.now():%Y-%m-%d %H:%M:%S} {message}")

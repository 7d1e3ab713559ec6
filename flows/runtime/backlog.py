"""Backlog of a deployment's flow runs: those that were missed, interrupted or are overdue."""

from contextlib import suppress
from datetime import UTC, datetime
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.server.schemas.schedules import SCHEDULE_TYPES
from prefect.states import Crashed
from pydantic import TypeAdapter

MAX_RETAINED_RUNS = 1_000
"""Per deployment. Prefect itself never deletes a run."""

_ACTIVE_STATES = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
_FINISHED_STATES = [StateType.COMPLETED, StateType.FAILED]
_TERMINAL_STATES = [*_FINISHED_STATES, StateType.CRASHED, StateType.CANCELLED]


async def queue_missed_run(client: PrefectClient, deployment_id: UUID) -> bool:
    """Queue one run if any was missed or interrupted, and return whether one is now due.

    Call it before serving starts: it marks every active run as crashed.
    """
    for run in await _read_runs(client, deployment_id, _ACTIVE_STATES):
        await client.set_flow_run_state(run.id, Crashed(message="Serving stopped."), force=True)
    deployment = await client.read_deployment(deployment_id)
    if await _read_overdue_runs(client, deployment_id):
        return True
    if is_missed := await _has_missed_schedule(client, deployment):
        await client.create_flow_run_from_deployment(deployment_id, tags=["catch-up"])
    return is_missed


async def prune_runs(client: PrefectClient, deployment_id: UUID) -> None:
    """Delete all overdue scheduled runs but one, and terminal runs beyond `MAX_RETAINED_RUNS`."""
    await client.read_deployment(deployment_id)  # Raises ObjectNotFound if the server lost it.
    overdue = [run for run in await _read_overdue_runs(client, deployment_id) if run.auto_scheduled]
    expired = await _read_runs(client, deployment_id, _TERMINAL_STATES, offset=MAX_RETAINED_RUNS)
    for run in [*overdue[1:], *expired]:
        with suppress(ObjectNotFound):
            await client.delete_flow_run(run.id)


async def _has_missed_schedule(client: PrefectClient, deployment: DeploymentResponse) -> bool:
    """Return whether a scheduled time has passed since the last finished run started."""
    runs = await _read_runs(client, deployment.id, _FINISHED_STATES, FlowRunSort.START_TIME_DESC)
    since = runs[0].start_time if runs else deployment.created
    assert since is not None
    for deployment_schedule in deployment.schedules:
        # Only the server's schedule classes can list their dates.
        schedule = TypeAdapter[SCHEDULE_TYPES](SCHEDULE_TYPES).validate_python(
            deployment_schedule.schedule.model_dump()
        )
        if deployment_schedule.active and await schedule.get_dates(1, since, datetime.now(UTC)):
            return True
    return False


async def _read_overdue_runs(client: PrefectClient, deployment_id: UUID) -> list[FlowRun]:
    """Return the runs whose start time has passed, oldest first."""
    runs = await _read_runs(
        client, deployment_id, [StateType.SCHEDULED], FlowRunSort.EXPECTED_START_TIME_ASC
    )
    now = datetime.now(UTC)
    return [run for run in runs if (run.next_scheduled_start_time or now) <= now]


async def _read_runs(
    client: PrefectClient,
    deployment_id: UUID,
    states: list[StateType],
    order: FlowRunSort = FlowRunSort.EXPECTED_START_TIME_DESC,
    offset: int = 0,
) -> list[FlowRun]:
    """Return one page of runs. The server's default page size is 200."""
    run_filter = filters.FlowRunFilter(
        deployment_id=filters.FlowRunFilterDeploymentId(any_=[deployment_id]),
        state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=states)),
    )
    return await client.read_flow_runs(flow_run_filter=run_filter, sort=order, offset=offset)

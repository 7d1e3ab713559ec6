"""Confirmed delivery of Prefect events.

The server acknowledges an event when it has queued it in memory, and loses it if it then dies. So
an event counts as delivered only once the server's database returns it.
"""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import batched
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.events import Event

DELIVERY_TIMEOUT_S = 60
POLL_INTERVAL_S = 0.25
PAGE_SIZE = 50
"""The maximum number of events that one query returns."""


def deliver_events(events: Sequence[Event]) -> Iterator[Event]:
    """Send the `events` that the server lacks, and yield each one when the server has stored it.

    Events are identified by `id`, so a retry with the same ids triggers no automation twice.

    Raises:
        TimeoutError: If an event is not stored within `DELIVERY_TIMEOUT_S` of being sent.
    """
    with get_client(sync_client=True) as client:
        for batch in batched(events, PAGE_SIZE, strict=False):
            pending = {event.id: event for event in batch}
            yield from map(pending.pop, _find_stored_ids(client, list(pending)))
            if pending:
                body = [event.model_dump(mode="json") for event in pending.values()]
                client.request("POST", "/events", json=body)
            deadline = time.monotonic() + DELIVERY_TIMEOUT_S
            while pending:
                if time.monotonic() > deadline:
                    raise TimeoutError(
                        f"Prefect did not store {len(pending)} events within "
                        f"{DELIVERY_TIMEOUT_S} s. The next run sends them again."
                    )
                time.sleep(POLL_INTERVAL_S)
                yield from map(pending.pop, _find_stored_ids(client, list(pending)))


def _find_stored_ids(client: SyncPrefectClient, event_ids: list[UUID]) -> set[UUID]:
    until = datetime.now(UTC) + timedelta(days=1)  # The server's clock may be behind this one.
    event_filter = {"id": {"id": list(map(str, event_ids))}, "occurred": {"until": str(until)}}
    response = client.request(
        "POST", "/events/filter", json={"filter": event_filter, "limit": PAGE_SIZE}
    )
    return {UUID(event["id"]) for event in response.json()["events"]}

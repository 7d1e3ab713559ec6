"""Notifications: each severe crash is sent once, to a webhook, a mailbox or a Prefect block."""

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from inspect import isawaitable
from pathlib import Path
from typing import cast

from flows.config.review import ReviewSettings
from flows.fleet.results.severe import open_severe_crashes
from flows.fleet.review.links import build_event_links, get_review_url
from flows.runtime import console
from flows.storage.directory import is_scanned
from reports.scan import description
from reports.scan.results import ListedEvent

RETRY_DELAYS_S = (0, 2, 8)
"""Delay before each attempt. After the last, the remaining messages wait for the next scan."""
WEBHOOK_TIMEOUT_S = 10

# A webhook block expands {{placeholders}}, and chat services read <…> as a mention or a link.
_MARKUP_REPLACEMENTS = str.maketrans("{}<>", "()‹›")


class DeliveryError(Exception):
    """The mail server or service did not accept a message."""


@contextmanager
def notify_after_scan(
    scan_directory: Path, settings: ReviewSettings, warn: Callable[[str], None] = console.warn
) -> Iterator[None]:
    """Send notifications after the block, even if it fails, and pass the outcome to `warn`."""
    try:
        yield
    finally:
        is_interrupted = isinstance(sys.exception(), KeyboardInterrupt | SystemExit)
        if settings.notify and is_scanned(scan_directory) and not is_interrupted:
            for line in send_severe_notifications(scan_directory, settings):
                warn(line)


def send_severe_notifications(scan_directory: Path, settings: ReviewSettings) -> list[str]:
    """Send each severe crash that is unreviewed and unsent. Return status lines for the user."""
    if settings.notify is None:
        return []
    destination = settings.notify.get_secret_value()
    with open_severe_crashes(scan_directory) as (database, crashes), ExitStack() as stack:
        sent_ids = database.alerts.get_sent_ids()
        pending = [crash for crash in crashes if crash.verdict is None and crash.id not in sent_ids]
        if pending and "://" not in destination:
            stack.enter_context(_open_block_storage())
        for sent_count, crash in enumerate(pending):
            subject, body = build_message(crash, scan_directory, settings)
            if cause := _send_with_retries(destination, subject, body):
                return [
                    f"Severe detections that could not be sent: {len(pending) - sent_count:,} "
                    f"({cause}). Check review.notify. The next scan tries again."
                ]
            database.alerts.mark_sent(crash.id)
    return [f"Severe detections sent: {len(pending):,}."] if pending else []


def build_message(
    crash: ListedEvent, scan_directory: Path, settings: ReviewSettings
) -> tuple[str, str]:
    """Return the subject and the plain-text body. Neither contains a credential."""
    detection, level = crash.event, crash.event.probabilities.level
    if review_url := get_review_url(scan_directory, settings):
        review_step = f"{review_url}#event={crash.id}"
    else:
        review_step = f"run `virem review --out {scan_directory.absolute()}`"
    fields = {
        "Vehicle": detection.vehicle or "not named",
        "Trip": detection.trip,
        "Time": crash.time_text,
        **{
            fact.label: fact.value
            for fact in [
                *description.build_measurement_facts(crash),
                *description.build_identity_facts(crash),
            ]
        },
        **{name.title(): url for name, url in build_event_links(crash, settings).items()},
        "Review": review_step,
    }
    lines = [
        description.describe_impact(crash),
        *(f"{note.lead} {note.text}" for note in description.build_evidence_notes(detection)),
        "",
        *(f"{label}: {value}" for label, value in fields.items()),
    ]
    name = " ".join((detection.vehicle or detection.trip).split())
    subject = f"Possible severe crash ({level}): {name} at {crash.time_text}"
    return subject.translate(_MARKUP_REPLACEMENTS), "\n".join(lines).translate(_MARKUP_REPLACEMENTS)


def _send_with_retries(destination: str, subject: str, body: str) -> str | None:
    """Return None on success, or else the type of the last error, whose text may quote a secret."""
    if destination.lower().startswith(("http://", "https://")):
        send = _post_to_webhook
    else:
        send = _send_with_apprise if "://" in destination else _send_with_block
    for delay_s in RETRY_DELAYS_S:
        time.sleep(delay_s)
        try:
            send(destination, subject, body)
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP status {status}" if status else type(error).__name__
        else:
            return None
    return cause


def _post_to_webhook(destination: str, subject: str, body: str) -> None:
    import httpx

    payload = {"text": f"{subject}\n{body}", "subject": subject, "body": body}
    httpx.post(destination, json=payload, timeout=WEBHOOK_TIMEOUT_S).raise_for_status()


def _send_with_apprise(destination: str, subject: str, body: str) -> None:
    from apprise import Apprise, NotifyFormat

    # Without body_format, the text would be sent as HTML, which collapses its line breaks.
    if not Apprise(destination).notify(body, subject, body_format=NotifyFormat.TEXT):
        raise DeliveryError


def _send_with_block(destination: str, subject: str, body: str) -> None:
    from prefect.blocks.abstract import NotificationBlock
    from prefect.blocks.core import Block
    from prefect.blocks.notifications import SendgridEmail
    from prefect.utilities.asyncutils import run_coro_as_sync

    block = cast(NotificationBlock, Block.load(destination))
    if isinstance(block, SendgridEmail):  # It sends its body as HTML.
        body = html.escape(body).replace("\n", "<br>\n")
    with block.raise_on_failure():
        result = block.notify(body, subject)
        if isawaitable(result):  # A user-defined block may be asynchronous.
            run_coro_as_sync(result)


@contextmanager
def _open_block_storage() -> Iterator[None]:
    """With no server configured, start one. The one that Prefect would start has no credential."""
    from flows.runtime.server import get_api_url, start_server

    if get_api_url():
        yield
    else:
        with start_server(port=0, temporary=True):
            yield

"""The three flows that `virem serve` and prefect.yaml deploy."""

import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from prefect import flow
from prefect.events import Event, Resource

from flows.config import Config, load_config
from flows.runtime import console
from flows.runtime.events import deliver_events
from flows.runtime.outputs import reserve_directory
from flows.runtime.tasks import RunFailed, attach_results, wrap_as_task
from signals.errors import InputError, StorageError
from signals.logs.discovery.partitions import DateRange

SEVERE_EVENT = "virem.detection.severe"

# The stages are imported inside the flows: the process that serves them needs no torch.


@flow(name="virem-scan", persist_result=False)
def scan(config_file: Path, since: date | None = None, until: date | None = None) -> dict[str, int]:
    """Scan the new and changed logs with the current model, optionally from `since` to `until`."""
    with _prepare_run(config_file) as config:
        from flows.fleet.retrain.fleet import ScannedFleet
        from flows.fleet.review.notifications import notify_after_scan
        from flows.fleet.scan.stage import scan_logs
        from flows.storage.directory import is_scanned

        fleet = config.fleet
        try:
            with notify_after_scan(fleet.scan_directory, config.review):
                result = wrap_as_task("scan", scan_logs)(
                    fleet.trips,
                    fleet.scan_directory,
                    config.scan.model_copy(
                        update={"model": ScannedFleet.from_config(config).get_model_setting()}
                    ),
                    config.logs,
                    device=config.train.device,
                    cluster=config.cluster,
                    settle_s=fleet.settle_s,
                    dates=DateRange(since, until),
                    exclude=[fleet.out, *filter(None, [fleet.study_events])],
                )
        finally:  # Also after a failure: a locked output file must not suppress an event.
            if is_scanned(fleet.scan_directory):
                wrap_as_task("announce", announce_severe_crashes)(fleet.scan_directory)
        counts = result.counts | result.results.levels
        attach_results(
            "scan",
            [{"what": name, "count": count} for name, count in counts.items()],
            result.report,
        )
        for note in result.notes:
            console.warn(note)
        console.print_line(
            f"Scanned: {result.counts['new']:,} new detections. Report: {result.report}"
        )
        return result.counts


@flow(name="virem-retrain", persist_result=False)
def retrain(config_file: Path) -> bool:
    """Retrain on the labels, and promote the new model if it is no worse."""
    with _prepare_run(config_file) as config:
        from flows.fleet.retrain import stage
        from flows.fleet.retrain.fleet import ScannedFleet
        from flows.fleet.retrain.labels import read_labels

        fleet = ScannedFleet.from_config(config)
        labels = wrap_as_task("ingest", read_labels)(fleet)
        decision = wrap_as_task("retrain", stage.retrain_model)(fleet, labels)
        scores = [row._asdict() for row in decision.scores]
        rows = [{"decision": str(decision)} | row for row in scores or [{}]]
        attach_results("retrain", rows, fleet.get_current_model(), title="Model in use")
        console.print_line(str(decision))
        return decision.promoted


@flow(name="virem-analysis", persist_result=False)
def analysis(config_file: Path, out: Path | None = None) -> None:
    """Run the full analysis on all labelled data. `out` is relative to schedule.out."""
    with _prepare_run(config_file) as config:
        from flows.fleet.retrain.fleet import ScannedFleet
        from flows.fleet.retrain.labels import read_labels
        from flows.study.flow import run_analysis
        from signals.store import Store

        def load_labelled_store() -> Store:
            if (store := read_labels(ScannedFleet.from_config(config)).store) is None:
                raise InputError(
                    "Nothing is labelled yet. Record some verdicts, or set "
                    "schedule.study_trips and schedule.study_events."
                )
            return store

        run_analysis(load_labelled_store, config.fleet.out / (out or "analysis"), config, "run")


def announce_severe_crashes(scan_directory: Path) -> None:
    """Emit `SEVERE_EVENT` for each severe crash, and mark it announced once Prefect stores it."""
    from flows.fleet.results.severe import open_severe_crashes

    with open_severe_crashes(scan_directory) as (database, crashes):
        announced_ids = database.alerts.get_announced_ids()
        events = [
            _build_severe_event(crash.id, crash.event.probabilities.level)
            for crash in crashes
            if crash.id not in announced_ids
        ]
        for event in deliver_events(events):
            database.alerts.mark_announced(event.payload["id"], event.payload["level"])


@contextmanager
def _prepare_run(config_file: Path) -> Iterator[Config]:
    """Yield the configuration. If the run fails, print the cause, and redact it for Prefect."""
    try:
        config = load_config(config_file)
        reserve_directory(config.fleet.out, "serve")
        yield config
    except Exception as exception:
        failure = RunFailed.from_error(exception)
        error = failure.error
        if isinstance(error, InputError | StorageError | OSError):
            console.print_error(error)
        else:
            console.warn("".join(traceback.format_exception(error)))
        raise failure from None


def _build_severe_event(detection_id: str, level: str) -> Event:
    """Return a detection's Prefect event. Its id is deterministic, so a retry is idempotent."""
    return Event(
        id=uuid.uuid5(uuid.NAMESPACE_OID, f"{SEVERE_EVENT}/{detection_id}"),
        event=SEVERE_EVENT,
        resource=Resource(
            {"prefect.resource.id": f"virem.detection.{detection_id}", "virem.level": level}
        ),
        payload={"id": detection_id, "level": level},
    )

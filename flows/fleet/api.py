"""The Python interface of the scan. Importing it is cheap: each function imports what it needs."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from datetime import date
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from flows.config import Config, load_config
from flows.config.scan import COMMAND, POLICY_SETTINGS
from signals.errors import InputError
from signals.logs.discovery.partitions import DateRange

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from flows.fleet.results.publish import Scan
    from flows.fleet.scan.frame import ScanFrame
    from signals.logs.files import Inventory
    from signals.logs.settings import LogSettings
    from virem.model import VIREM

type StrPath = str | PathLike[str]


def scan(
    trips: Any,
    out: StrPath | None = None,
    *,
    model: VIREM | StrPath | None = None,
    threshold: float | None = None,
    false_alarms: float | None = None,
    top: int | None = None,
    since: date | str | None = None,
    until: date | str | None = None,
    format: str | None = None,
    rate_hz: float | None = None,
    unit: str | None = None,
    config: StrPath | None = None,
    device: str = "auto",
) -> ScanFrame:
    """Detect the crashes in accelerometer logs.

    Each warning of `virem scan`, such as a skipped file, is issued as a `UserWarning`.

    Args:
        trips: A file, directory or object-storage URL, a polars or pandas frame, or an (n, 3)
            array. Or a list of either paths or data, or a mapping from trip names to data.
        out: A directory to write and keep up to date, as `virem scan` does, which also sends
            severe crashes to `review.notify`. Default None: nothing is written or sent.
        model: A fitted `VIREM`, its directory, or "starter". By default, the model in use in
            `out`, or else the starter.
        threshold: The minimum P(crash), from 0 to 1. By default, the model's own.
        false_alarms: A budget of false alarms per 1,000 hours, in place of `threshold`.
        top: The number of unreviewed events to list, in place of `threshold`.
        since, until: The first and last date of the files to read, such as "2027-01-05". By
            default, all dates.
        format: The name of a log format. By default it is detected.
        rate_hz: The sampling rate, which an array needs. By default it is from the log's clock.
        unit: The unit of acceleration. By default it is detected.
        config: A TOML file with any other setting. Default None.
        device: "auto" (the default), "cpu", "cuda" or "cuda:N".

    Returns:
        A polars frame with the columns of detections.csv, the most likely crash first. Its
        attributes `near_crashes` and `sensor_faults` are frames of the other two lists.
    """
    from flows.fleet.scan.frame import ScanFrame

    directory, dates = None if out is None else Path(out), DateRange.parse(since, until)
    model_path, estimator = (model, None) if isinstance(model, str | PathLike) else (None, model)
    settings = load_scan_config(
        None if config is None else Path(config),
        format,
        {"rate_hz": rate_hz, "unit": unit},
        model=model_path and Path(model_path),
        threshold=threshold,
        false_alarms=false_alarms,
        top=top,
    )
    if directory:
        result = _scan_into_directory(trips, dates, directory, settings, estimator, device)
    else:
        if settings.review.notify:
            warnings.warn("review.notify needs `out`, which records what was sent.", stacklevel=2)
        result = _scan_without_directory(trips, dates, settings, estimator, device)
    skipped = [f"Skipped {file}: {reason}" for file, reason in result.skipped.items()]
    for message in [*result.notes, *skipped]:
        warnings.warn(message, stacklevel=2)
    return ScanFrame.from_scan(result, directory)


def draw(
    detection: pl.DataFrame | Mapping[str, Any] | str,
    out: StrPath | None = None,
    *,
    seconds: float = 2.5,
) -> Figure:
    """Plot one event's acceleration and speed.

    Args:
        detection: A row of a frame that `scan` returned, or such a frame, whose first row is
            drawn. With `out`, also an id, or any row or frame with an `id` column.
        out: A scan's directory, to draw the event as it is stored there. Default None.
        seconds: How much to show on either side of the peak, up to 30. Default 2.5.

    Returns:
        A matplotlib figure, which a notebook displays.
    """
    from flows.fleet.scan.frame import get_event
    from reports.scan.figure import plot_event
    from virem.detection.lists import EventList

    event, event_list = get_event(detection, None if out is None else Path(out))
    return plot_event(event, seconds, sensor_fault=event_list == EventList.SENSOR_FAULTS)


def load_scan_config(
    path: Path | None,
    log_format: str | None,
    log_options: Mapping[str, Any] | None = None,
    **scan_options: Any,
) -> Config:
    """Load a configuration file, and apply the options that are not None.

    A threshold, budget or top N among `scan_options` replaces whichever of them the file sets.
    """
    config = load_config(path, logs={"format": log_format, **(log_options or {})})
    overrides = load_config(None, scan=scan_options).scan.model_dump(exclude_unset=True)
    if overrides.keys() & POLICY_SETTINGS:
        overrides = dict.fromkeys(POLICY_SETTINGS) | overrides
    return config.model_copy(update={"scan": config.scan.model_copy(update=overrides)})


def build_inventory(
    trips: Any, settings: LogSettings, exclude: Iterable[Path] = (), dates: DateRange | None = None
) -> Inventory:
    """Return the logs that the `trips` argument of `scan` names, except those under `exclude`."""
    from signals.logs.discovery.in_memory import create_memory_logs, is_in_memory_log
    from signals.logs.files import Inventory, discover_logs

    if is_in_memory_log(trips):
        trips = {"data": trips}
    elif isinstance(trips, str) or not isinstance(trips, Iterable):
        trips = [trips]
    by_name = trips if isinstance(trips, Mapping) else dict(enumerate(trips))
    values = list(by_name.values())
    if values and all(map(is_in_memory_log, values)):
        if dates:
            raise InputError("since and until select files, but trips holds frames or arrays.")
        return Inventory(create_memory_logs(by_name, settings), Counter())
    if by_name is trips or not all(isinstance(value, str | PathLike) for value in values):
        types = ", ".join(sorted({type(value).__name__ for value in values})) or "nothing"
        raise InputError(f"trips must be either paths, or frames and (n, 3) arrays, got {types}.")
    inventory = discover_logs(values, settings, exclude, dates)
    inventory.require_logs(values)
    return inventory


def _scan_without_directory(
    trips: Any, dates: DateRange, config: Config, estimator: VIREM | None, device: str
) -> Scan:
    from flows.fleet.results.publish import describe_results
    from flows.fleet.scan.configuration import ScanConfiguration
    from flows.fleet.scan.in_memory import scan_in_memory
    from flows.fleet.scan.model import ScanModel

    inventory = build_inventory(trips, config.logs, dates=dates)
    model = None if estimator is None else ScanModel.from_estimator(estimator)
    configuration = ScanConfiguration.load(config.scan, config.logs, device, model)
    return describe_results(scan_in_memory(inventory, configuration, config.cluster))


def _scan_into_directory(
    trips: Any,
    dates: DateRange,
    directory: Path,
    config: Config,
    estimator: VIREM | None,
    device: str,
) -> Scan:
    from flows.fleet.review.notifications import notify_after_scan
    from flows.fleet.scan.model import ScanModel
    from flows.fleet.scan.stage import scan_inventory
    from flows.runtime.outputs import check_output_directory

    check_output_directory(directory, COMMAND)
    settings = config.scan
    with ExitStack() as stack:
        if estimator is not None:  # A directory identifies its model by the checksum of a file.
            model_directory = Path(stack.enter_context(TemporaryDirectory()))
            ScanModel.from_estimator(estimator).load_estimator().save(model_directory)
            settings = settings.model_copy(update={"model": model_directory})
        stack.enter_context(notify_after_scan(directory, config.review, warnings.warn))
        inventory = build_inventory(trips, config.logs, [directory], dates)
        return scan_inventory(
            inventory, directory, settings, config.logs, device=device, cluster=config.cluster
        )

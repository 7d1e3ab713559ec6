"""Log discovery: the logs under some paths or URLs, and a count of the other files."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from signals.errors import InputError
from signals.io.archives import get_file_info
from signals.io.locations import ObjectPath, parse_location
from signals.logs.discovery.naming import assign_trip_names, get_path_vehicle, load_vehicle_table
from signals.logs.discovery.partitions import DateRange, find_date, get_partition_dates
from signals.logs.discovery.sequences import find_adjacent_logs
from signals.logs.discovery.source import LogFile, get_adjacent_paths
from signals.logs.discovery.traversal import Traversal, probe_companions
from signals.logs.settings import LogSettings

type Location = str | os.PathLike[str]

_OUT_OF_RANGE_KIND = "outside the date range"


@dataclass(frozen=True)
class Inventory:
    logs: list[LogFile]
    """The files that may hold readings, sorted by path."""
    others: Counter[str]
    """The number of files of each kind that are not to be read."""
    out_of_range: list[LogFile] = field(default_factory=list)
    """The logs that a date range excludes. They still exist, so their earlier results stand."""

    def require_logs(self, paths: Iterable[Location]) -> None:
        """Raise `InputError` if there are no logs. `paths` are named in the message."""
        if self.logs:
            return
        message = f"There are no logs in {', '.join(str(parse_location(p)) for p in paths)}."
        if self.others:
            message += f" Other files there: {format_file_counts(self.others)}."
        if self.out_of_range:
            message += " A log's date is the one in its path, or else its modification date."
        raise InputError(message)


def format_file_counts(counts: Mapping[str, int]) -> str:
    """Format counts of files by kind, most frequent first."""
    ordered = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(f"{kind} ({count:,})" for kind, count in ordered)


def find_logs(
    paths: Iterable[Location], settings: LogSettings, exclude: Iterable[Location] = ()
) -> list[LogFile]:
    """Return the `logs` of `discover_logs`, which describes the parameters."""
    return discover_logs(paths, settings, exclude).logs


def discover_logs(
    paths: Iterable[Location],
    settings: LogSettings,
    exclude: Iterable[Location] = (),
    dates: DateRange | None = None,
) -> Inventory:
    """Find the logs in files, directories, zip archives and object storage.

    Args:
        paths: Local paths, and s3://, gs:// or az:// URLs. Directories are searched recursively.
        settings: The `[logs]` settings.
        exclude: Files and directories to leave out. By default, none.
        dates: Keep only the logs of these dates. By default, all. Names do not depend on it.

    Raises:
        InputError: One of `paths` does not exist or cannot be read.
        StorageError: An object store is unreachable or rejects the credentials.
    """
    excluded = [parse_location(path) for path in (*exclude, settings.vehicle_table) if path]
    traversal = Traversal(settings, excluded)
    for path in map(parse_location, paths):
        # `resolve` would replace a symbolic link's name, which names the trip.
        traversal.visit_root(path if isinstance(path, ObjectPath) else Path(os.path.abspath(path)))  # noqa: PTH100
    files = sorted(traversal.iter_logs(), key=lambda file: file.info.path.parts)
    names = assign_trip_names([file.info.path for file in files], settings)
    vehicles = load_vehicle_table(settings)
    unlinked = [
        LogFile(
            info.path,
            name,
            vehicles.get(name) or get_path_vehicle(info.path, settings.vehicle_pattern),
            info=info,
            companions=companions,
            problem=problem,
        )
        for (info, companions, problem), name in zip(files, names, strict=True)
    ]
    inventory = Inventory([], traversal.other_counts)
    for log, indices in zip(unlinked, find_adjacent_logs(unlinked), strict=True):
        in_range = not dates or log.problem or dates.overlaps(_get_log_dates(log))
        linked = log.with_adjacent(unlinked[index] for index in indices) if indices else log
        (inventory.logs if in_range else inventory.out_of_range).append(linked)
    if inventory.out_of_range:
        inventory.others[_OUT_OF_RANGE_KIND] = len(inventory.out_of_range)
    return inventory


def restore_log(
    location: Location, name: str, vehicle: str | None, settings: LogSettings, signature: str = ""
) -> LogFile:
    """Rebuild a log that an earlier discovery found, from what was stored of it.

    Args:
        location, name, vehicle: Those of the `LogFile`.
        settings: The `[logs]` settings.
        signature: The stored `LogVersion.signature`, which lists the adjacent logs that were read.
    """
    path, info = parse_location(location), None
    with suppress(OSError):  # Reading it reports the cause.
        info = get_file_info(path)
    log = LogFile(path, name, vehicle, info=info, companions=probe_companions(path, settings))
    adjacent_paths = get_adjacent_paths(signature)
    return log.with_adjacent(restore_log(p, name, vehicle, settings) for p in adjacent_paths)


def _get_log_dates(log: LogFile) -> DateRange:
    """Return the dates of a log's partitions, else of its path, else its modification date."""
    modified = date.fromtimestamp(log.modified_ns // 10**9)
    path_dates = get_partition_dates(log.path.parts[:-1]) or find_date(log.path.as_posix())
    return path_dates or DateRange(modified, modified)

"""Trip and vehicle names from file paths and the vehicle table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from signals.errors import InputError
from signals.io.tables import prefix_errors, read_table
from signals.logs.discovery.partitions import (
    get_partition_vehicle,
    parse_partition,
    parse_partitions,
)
from signals.logs.names import (
    filter_names,
    matches_any_pattern,
    normalize_identifier,
    strip_extension,
)
from signals.logs.settings import LogFormat, LogSettings

# The file names that Spark, Hive, Arrow, DuckDB and polars give to the parts of a table.
_GENERATED_STEM = re.compile(r"(part|data)([-_.\d].*)?|[\da-f_.-]+", re.IGNORECASE)


def assign_trip_names(paths: Sequence[Path], settings: LogSettings) -> list[str]:
    """Return for each path its shortest candidate name that no other path could have."""
    formats = [layout for layout in settings.candidates.values() if layout.trip_name]
    patterns = [pattern for layout in formats for pattern in layout.files]
    export_names = filter_names({path.name for path in paths}, patterns)

    def iter_candidates(path: Path) -> Iterator[str]:
        layout = settings.named_format
        if not layout and path.name in export_names:
            layout = find_format_by_name(path, settings)
        return _iter_name_candidates(path.parts, layout)

    names = [next(iter_candidates(path)) for path in paths]
    counts = Counter(names)
    ambiguous = [index for index, name in enumerate(names) if counts[name] > 1]
    # Longer candidates are generated only for the files that could share one with those.
    file_names = {paths[index].name for index in ambiguous}
    candidates = {
        index: list(iter_candidates(path))
        for index, path in enumerate(paths if ambiguous else ())
        if path.name in file_names
    }
    counts = Counter(name for choices in candidates.values() for name in set(choices))
    for index in ambiguous:
        unique = (name for name in candidates[index] if counts[name] == 1)
        names[index] = next(unique, f"{candidates[index][-1]} ({index + 1})")
    return names


def get_path_vehicle(path: Path, pattern: str | None) -> str | None:
    """Return the vehicle from `pattern`, as in "{vehicle}/*.csv", or else from a partition."""
    if pattern is not None:
        expression = re.escape(pattern).replace(r"\*", "[^/]*").replace(r"\{vehicle\}", "([^/]+?)")
        if match := re.search(f"/{expression}$", path.as_posix(), re.IGNORECASE):
            return normalize_identifier(match[1])
    return get_partition_vehicle(path.parts[:-1]) if "=" in str(path) else None


def load_vehicle_table(settings: LogSettings) -> dict[str, str]:
    """Return the vehicle of each trip in `settings.vehicle_table`."""
    if (path := settings.vehicle_table) is None:
        return {}
    if not path.exists():
        raise InputError(f"The vehicle_table {path} does not exist.")
    return _read_vehicle_table(path, path.stat().st_mtime_ns, settings.encoding)


def find_format_by_name(path: Path, settings: LogSettings) -> LogFormat | None:
    """Return the first format whose `files` patterns match the file's name."""
    formats = settings.candidates.values()
    return next(
        (layout for layout in formats if matches_any_pattern(path.name, layout.files)), None
    )


def _iter_name_candidates(parts: tuple[str, ...], layout: LogFormat | None) -> Iterator[str]:
    """Yield the possible names of a file's trip, shortest first."""
    directories, partition_depth = _normalize_directories(parts[1:-1])
    segments = [*directories, normalize_identifier(strip_extension(parts[-1]))]
    min_depth = 1
    if layout and layout.trip_name and (match := layout.trip_name.search("/".join(segments))):
        segments = [*match.string[: match.start()].split("/")[:-1], match[match.lastindex or 0]]
    elif partition_depth and _GENERATED_STEM.fullmatch(segments[-1]):
        partitions = parse_partitions(parts[:-1])
        if trip := partitions.get("trip") or partitions.get("tripid"):
            yield trip
        min_depth += partition_depth
    for depth in range(min_depth, len(segments) + 1):
        yield "/".join(segments[-depth:])
    for depth in range(1, len(parts)):
        yield normalize_identifier("/".join(parts[-depth:]))


@lru_cache(maxsize=1)
def _normalize_directories(directories: tuple[str, ...]) -> tuple[list[str], int]:
    """Return the directories' names, and the number of trailing ones that are partitions."""
    partitions = list(map(parse_partition, directories))
    names = [
        partition[1] if partition else normalize_identifier(re.sub(r"(?i)\.zip$", "", directory))
        for directory, partition in zip(directories, partitions, strict=True)
    ]
    return names, len(list(takewhile(bool, reversed(partitions))))


@lru_cache(maxsize=1)
def _read_vehicle_table(path: Path, _modified_ns: int, encoding: str | None) -> dict[str, str]:
    table = read_table(path, ["trip", "vehicle"], encoding=encoding)
    vehicles: dict[str, str] = {}
    with prefix_errors(path):
        if "trip" not in table or "vehicle" not in table:
            raise InputError(
                f"A vehicle_table needs the columns trip and vehicle, got {table.columns}."
            )
        for trip, vehicle in table.select("trip", "vehicle").drop_nulls().iter_rows():
            trip, vehicle = (
                normalize_identifier(strip_extension(trip)),
                normalize_identifier(vehicle),
            )
            if vehicles.setdefault(trip, vehicle) != vehicle:
                raise InputError(
                    f"The trip {trip!r} has two vehicles, {vehicles[trip]!r} and {vehicle!r}."
                )
    return vehicles

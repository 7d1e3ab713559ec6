"""Format recognition: which columns could have each role, by a format or by their names."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from signals.errors import InputError
from signals.logs.columns.classification import (
    DERIVED_RANK,
    UNDIRECTED_RANK,
    UNNAMED_RANK,
    ColumnClass,
    classify_column,
    is_delta_v,
)
from signals.logs.columns.tokens import ACCELERATION, tokenize
from signals.logs.names import matches_any_pattern
from signals.logs.settings import Column, Layout, LogFormat, LogSettings
from signals.trip import AXES

LABEL_ROLES = ("trip", "vehicle", "device")
NAVIGATION_ROLES = ("speed", "latitude", "longitude", "course")
TEXT_ROLES = (*LABEL_ROLES, "date", "channel", "unit", "zone", "unknown")
DELTA_V_FORMAT = "delta-v"

_DECLARABLE_ROLES = ("time", "calendar", *AXES, *NAVIGATION_ROLES, "trip", "vehicle")
_UNDECLARED_FORMAT = LogFormat(mounting="unknown")
_PLAIN_NAME = re.compile(r"accel[ _-][xy](?![a-z])", re.IGNORECASE)
_MAX_CANDIDATES = 6


@dataclass(frozen=True)
class ColumnCandidates:
    """The columns that could have each role, best first by their names."""

    names: tuple[str, ...]
    sensors: tuple[dict[str, int], ...]
    """The index of each axis that a sensor has, in the order x, y, z."""
    indices: dict[str, tuple[int, ...]]
    """The candidates for each other role."""

    @cached_property
    def roles(self) -> dict[int, str]:
        """The role of each column that must be read, by index."""
        roles = {index: role for role, indices in self.indices.items() for index in indices}
        roles |= {index: axis for sensor in self.sensors for axis, index in sensor.items()}
        return dict(sorted(roles.items()))

    @property
    def is_long(self) -> bool:
        """Whether each row has one value, of the channel that it names."""
        named_count = len({"value", "channel"} & self.indices.keys())
        is_inferable = {"time", "unknown"} <= self.indices.keys() and len(self.names) < 6
        return not self.sensors and named_count + is_inferable >= 2

    def get_sensor_name(self, sensor: dict[str, int]) -> str:
        """Return the name of the first axis of `sensor`."""
        return self.names[next(iter(sensor.values()))]

    def filter_present(self, columns: Collection[str]) -> dict[str, list[int]]:
        """Return `indices` with only those among a block's `columns`."""
        return {
            role: present
            for role, indices in self.indices.items()
            if (present := [index for index in indices if str(index) in columns])
        }


@dataclass(frozen=True)
class RecognizedFormat:
    """A table's format, with its name, and its columns."""

    name: str
    format: LogFormat
    candidates: ColumnCandidates


Recognizer = Callable[[Sequence[str]], RecognizedFormat]
"""Identifies a table by its header, or raises `InputError`."""


def recognize_format(
    header: Sequence[str], file_name: str, settings: LogSettings
) -> RecognizedFormat:
    """Return the format of a table, or raise `InputError` if it has no acceleration.

    Args:
        header: The table's header, or its first row if it has none.
        file_name: The name that formats' `files` patterns are matched against.
        settings: The user's `format`, `formats` and `rate_hz`.
    """
    header = tuple(header)
    by_file_name = None
    for name, log_format in settings.candidates.items():
        is_named = bool(settings.format) or matches_any_pattern(file_name, log_format.files)
        if log_format.x is None:
            by_file_name = by_file_name or ((name, log_format) if is_named else None)
        elif is_named or _is_distinctive(log_format, header):
            candidates = locate_columns(log_format, header)
            required = ("x", "y") if settings.rate_hz else ("x", "y", "time")
            located = candidates.roles.values()
            absent = [
                column for r in required if r not in located and (column := getattr(log_format, r))
            ]
            if not absent:
                return RecognizedFormat(name, log_format, candidates)
            if settings.format:
                raise create_missing_column_error(f"{absent[0]!r}, as format {name} has", header)

    candidates = classify_header(header)
    if not candidates.sensors and not candidates.is_long:
        raise create_missing_column_error("accel_x", header)
    sensor = candidates.sensors[0] if candidates.sensors else {}
    # A title such as "Acceleration X" names one axis too, but no clock.
    if len(sensor) == 1 and not (
        {"time", "interval"} & candidates.indices.keys() or settings.format
    ):
        raise create_missing_column_error("time" if "x" in sensor else "accel_x", header)
    axis_name = candidates.get_sensor_name(sensor) if sensor else ""
    if is_delta_v(axis_name):
        return RecognizedFormat(DELTA_V_FORMAT, settings.known_formats[DELTA_V_FORMAT], candidates)
    if by_file_name:
        return RecognizedFormat(*by_file_name, candidates)
    if _PLAIN_NAME.match(axis_name):
        return RecognizedFormat("plain", settings.known_formats["plain"], candidates)
    return RecognizedFormat("recognised header", _UNDECLARED_FORMAT, candidates)


def locate_columns(layout: Layout, header: Sequence[str]) -> ColumnCandidates:
    """Return the columns that `layout` declares, and any optional ones that `header` names."""
    header = tuple(header)
    keys = _normalize_names(header) if layout.header else ("",) * len(header)
    declared = {
        role: column for role in _DECLARABLE_ROLES if (column := getattr(layout, role, None))
    }
    located = {
        r: i for r, column in declared.items() if (i := _find_index(column, keys)) is not None
    }
    indices = {role: (index,) for role, index in located.items() if role not in AXES}
    if layout.header and located:
        for role, candidates in classify_header(header).indices.items():
            unclaimed = tuple(index for index in candidates if index not in located.values())
            if unclaimed and role not in declared and role not in ("unknown", "value"):
                indices[role] = unclaimed  # type: ignore[assignment]
    names = (cell.strip() if layout.header else f"column {i + 1}" for i, cell in enumerate(header))
    sensor = {axis: located[axis] for axis in AXES if axis in located}
    return ColumnCandidates(tuple(names), (sensor,) if "x" in sensor else (), dict(indices))


@lru_cache(maxsize=256)
def classify_header(header: tuple[str, ...]) -> ColumnCandidates:
    """Return the candidates for each role, by the names in `header` alone."""
    names = _qualify_repeated_axes([cell.strip() for cell in header])
    lettered = enumerate(_letter_numbered_axes(names))
    classes = {i: classify_column(name) or ColumnClass("unknown") for i, name in lettered if name}
    indices = defaultdict(list)
    for index in sorted(classes, key=lambda index: classes[index].rank):
        indices[classes[index].role].append(index)
    axes = {index: classes[index] for axis in AXES for index in indices.pop(axis, ())}
    accelerations = {index: axis for index, axis in axes.items() if not is_delta_v(names[index])}
    sensors = _group_sensors(accelerations) or _group_sensors(axes)
    if undirected := [index for index in axes if axes[index].rank == UNDIRECTED_RANK]:
        indices["value"] += undirected
    for unused in ("other", *(["value"] if sensors else [])):
        indices.pop(unused, None)
    best = {role: tuple(candidates[:_MAX_CANDIDATES]) for role, candidates in indices.items()}
    return ColumnCandidates(tuple(names), sensors, best)


def create_missing_column_error(column: str, header: Sequence[str]) -> InputError:
    """Return the error for a table that lacks `column`, which quotes its `header`."""
    names = [cell.strip() for cell in header if cell.strip()]
    shown = ", ".join(repr(name[:30]) for name in names[:8]) + (", …" if len(names) > 8 else "")
    return InputError(
        f"It has no column {column}, only {shown}. Name its format with --format, or describe "
        "its columns under [logs.formats.NAME]."
    )


def _group_sensors(axes: dict[int, ColumnClass]) -> tuple[dict[str, int], ...]:
    """Group the axes whose names differ only in direction. Failing that, take the best of each."""
    families: dict[object, dict[str, int]] = defaultdict(dict)
    occurrences: Counter[ColumnClass] = Counter()
    for index, axis in axes.items():
        families[axis.family, axis.rank, occurrences[axis]][axis.role] = index
        occurrences[axis] += 1
    sensors = [family for family in families.values() if {"x", "y"} <= family.keys()]
    grouped = {index for sensor in sensors for index in sensor.values()}
    mixed = {axes[index].role: index for index in reversed(axes) if index not in grouped}
    if {"x", "y"} <= mixed.keys():
        sensors.append(mixed)
    elif "z" in mixed and axes[mixed["z"]].rank < UNNAMED_RANK:
        sensors = [{"z": mixed["z"]} | sensor for sensor in sensors]
    sensors = sensors or [
        family for family in families.values() if _is_partial_sensor(family, axes)
    ]
    sensors.sort(key=lambda sensor: min(axes[index].rank for index in sensor.values()))
    return tuple({a: s[a] for a in AXES if a in s} for s in sensors[:_MAX_CANDIDATES])


def _is_partial_sensor(family: dict[str, int], axes: dict[int, ColumnClass]) -> bool:
    """Return whether `family` has one horizontal axis, and z or an unmistakable name."""
    axis = axes[next(iter(family.values()))]
    is_unmistakable = axis.rank < DERIVED_RANK or axis.family == ("delta-v",)
    return family.keys() != {"z"} and (len(family) > 1 or is_unmistakable)


def _qualify_repeated_axes(names: list[str]) -> list[str]:
    """If several columns are just "x", prefix each with the name before it, as ROS means them."""
    if [name.lower() for name in names].count("x") < 2:
        return names
    qualified, prefix = [], ""
    for name in names:
        if name.lower() in (*AXES, "w"):
            qualified.append(f"{prefix} {name}".strip())
        else:
            prefix = name if classify_column(name) in (None, ColumnClass("other")) else ""
            qualified.append(name)
    return qualified


def _letter_numbered_axes(names: list[str]) -> list[str]:
    """Rename adjacent `accel[0]` to `accel[2]`, or `acc1` to `acc3`, to x, y and z."""
    lettered = list(names)
    for index, name in enumerate(names):
        if (match := re.fullmatch(r"(.*\D)([01])(\]?)", name)) is None:
            continue
        stem, first, suffix = match.groups()
        words = set(tokenize(stem))
        triple = [f"{stem}{int(first) + offset}{suffix}" for offset in range(3)]
        if words & ACCELERATION and not words & {*AXES} and lettered[index : index + 3] == triple:
            lettered[index : index + 3] = [f"{stem} {axis}" for axis in AXES]
    return lettered


def _is_distinctive(log_format: LogFormat, header: tuple[str, ...]) -> bool:
    """Return whether the header alone identifies the format. A column "x" could be any sensor's."""
    if log_format.signature:
        return set(log_format.signature) <= set(header)
    if log_format.x is None or isinstance(log_format.x, int) or log_format.x == "x":
        return False
    return _find_index(log_format.x, _normalize_names(header)) is not None


def _find_index(column: Column, keys: tuple[str, ...]) -> int | None:
    if isinstance(column, int):
        return column - 1 if column <= len(keys) else None
    names = _normalize_names((column,) if isinstance(column, str) else tuple(column))
    return next((keys.index(name) for name in names if name in keys), None)


@lru_cache(maxsize=256)
def _normalize_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", n).lower()) for n in names)

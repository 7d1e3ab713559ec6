"""Path metadata: Hive partitions such as vehicle=van17/date=2027-01-05, and dates in names."""

import calendar
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from signals.errors import InputError
from signals.logs.names import normalize_identifier

_PARTITION = re.compile(r"([A-Za-z_]\w*)=(.+)")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_VEHICLE_KEYS = ("vehicle", "vehicleid", "vin", "device", "deviceid")
_DATE = re.compile(r"(?<!\d)(20\d\d)([-_/.]?)(\d\d)\2(\d\d)(?:\d{4}|\d{6})?(?!\d)")


@dataclass(frozen=True)
class DateRange:
    """An inclusive range of dates. A bound that is None is open."""

    since: date | None = None
    until: date | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise InputError(f"since must not be after until, got {self.since} and {self.until}.")

    @classmethod
    def parse(cls, since: date | str | None, until: date | str | None) -> Self:
        """Create a range from dates, or from ISO 8601 strings such as "2027-01-05"."""
        return cls(_parse_bound("since", since), _parse_bound("until", until))

    def __bool__(self) -> bool:
        return bool(self.since or self.until)

    def overlaps(self, other: DateRange) -> bool:
        starts = (self.since or date.min, other.since or date.min)
        return max(starts) <= min(self.until or date.max, other.until or date.max)


def parse_partition(directory_name: str) -> tuple[str, str] | None:
    """Return the key, in lower case without underscores, and the decoded value of `key=value`."""
    if match := _PARTITION.fullmatch(directory_name):
        return match[1].lower().replace("_", ""), normalize_identifier(unquote(match[2]))
    return None


@lru_cache(maxsize=4)
def parse_partitions(directories: tuple[str, ...]) -> dict[str, str]:
    """Return the non-null partition values of a path's directories, by key."""
    partitions = filter(None, map(parse_partition, directories))
    return {key: value for key, value in partitions if value != _NULL_PARTITION}


def get_partition_vehicle(directories: tuple[str, ...]) -> str | None:
    partitions = parse_partitions(directories)
    return next((partitions[key] for key in _VEHICLE_KEYS if key in partitions), None)


def get_partition_dates(directories: tuple[str, ...]) -> DateRange | None:
    """Return the day, month or year that a path's partitions specify."""
    partitions = parse_partitions(directories)
    for key, value in partitions.items():
        if key.endswith(("date", "day", "dt", "ds")) and (dates := find_date(value)):
            return dates
    with suppress(KeyError, ValueError):
        year = int(partitions["year"])
        if "month" not in partitions:
            return DateRange(date(year, 1, 1), date(year, 12, 31))
        month = int(partitions["month"])
        first_day = int(partitions.get("day", 1))
        last_day = int(partitions.get("day", calendar.monthrange(year, month)[1]))
        return DateRange(date(year, month, first_day), date(year, month, last_day))
    return None


def get_partition_day(path: Path) -> date | None:
    """Return the date of a file whose partitions specify a single day."""
    dates = get_partition_dates(path.parts[:-1])
    return dates.since if dates and dates.since == dates.until else None


def find_date(text: str) -> DateRange | None:
    """Return the last valid date in `text`, written as 2027-01-05, 2027/01/05 or 20270105."""
    for year, _, month, day in reversed(_DATE.findall(text)):
        with suppress(ValueError):
            parsed = date(int(year), int(month), int(day))
            return DateRange(parsed, parsed)
    return None


def _parse_bound(name: str, value: date | str | None) -> date | None:
    try:
        return None if value is None else date.fromisoformat(str(value))
    except ValueError:
        raise InputError(f"{name} must be a date such as 2027-01-05, got {value!r}.") from None

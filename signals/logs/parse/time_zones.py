"""Time zones as people and loggers write them: abbreviations, IANA names and offsets."""

import re
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from signals.errors import InputError

_ABBREVIATIONS_BY_OFFSET = {
    "-10:00": "HST",
    "-09:00": "AKST",
    "-08:00": "PST AKDT",
    "-07:00": "MST PDT",
    "-06:00": "MDT",
    "-05:00": "EST CDT",
    "-04:00": "EDT",
    "-03:00": "BRT ART",
    "+00:00": "WET",
    "+01:00": "CET MEZ WEST WAT",
    "+02:00": "CEST MESZ EET SAST CAT",
    "+03:00": "EEST MSK EAT",
    "+05:00": "PKT",
    "+07:00": "WIB ICT",
    "+08:00": "AWST HKT SGT PHT",
    "+09:00": "JST KST",
    "+09:30": "ACST",
    "+10:00": "AEST",
    "+10:30": "ACDT",
    "+11:00": "AEDT",
    "+12:00": "NZST",
    "+13:00": "NZDT",
}
"""CST, IST, BST and AST are absent, because each is in common use for several offsets."""
_OFFSETS = {
    name: offset for offset, names in _ABBREVIATIONS_BY_OFFSET.items() for name in names.split()
} | {"UTC": "+00:00", "GMT": "+00:00"}
_GENERIC_ZONES = {"ET": "New_York", "CT": "Chicago", "MT": "Denver", "PT": "Los_Angeles"}
_NAMED_ZONE = r"(?i)(:\d\d(?:[.,]\d+)?(?: ?[AP]M)?)(?: +| ?[(\[])([a-z]{2,5}|\w+/[\w/+-]+)[)\]]?$"


def replace_zone_names(cells: pl.Series) -> pl.Series:
    """Return text `cells` with each final zone abbreviation replaced by its UTC offset.

    A zone that has no fixed offset is left in place.
    """
    names = cells.str.extract(_NAMED_ZONE, 2).str.to_uppercase()
    offsets = names.replace_strict(_OFFSETS, default=None, return_dtype=pl.String)
    replaced = cells.str.replace(_NAMED_ZONE, "${1}") + offsets
    return replaced.zip_with(replaced.is_not_null(), cells)


def split_zone_name(cell: str) -> tuple[str, str | None]:
    """Return `cell` without the name of a zone after its time, and that name or None."""
    match = re.search(_NAMED_ZONE, cell)
    if match is None or match[2].upper() in ("AM", "PM", "UHR", "HRS", "LOCAL"):
        return cell, None
    return cell[: match.end(1)], match[2]


def get_named_zone(name: str, cell: str) -> ZoneInfo:
    """Return the zone with an IANA or generic `name`, or raise `InputError` that quotes `cell`."""
    city = _GENERIC_ZONES.get(name.upper())
    if city or "/" in name:
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(f"America/{city}" if city else name)
    raise InputError(
        f"In {cell!r} the time zone {name!r} is ambiguous or unknown. Write its offset from UTC, "
        "such as -06:00, or a name such as America/Chicago."
    )


def find_utc_offset(zone: str, epoch_s: float) -> int:
    """Return the seconds east of UTC at `epoch_s`, or 0 if `zone` does not give them.

    `zone` is an IANA name, or any text that ends in an offset.
    """
    if offset := re.search(r"([-+])(\d\d):(\d\d)$", zone):
        return int(offset[1] + "1") * (3600 * int(offset[2]) + 60 * int(offset[3]))
    with suppress(KeyError, ValueError, OSError, OverflowError):
        if delta := datetime.fromtimestamp(epoch_s, ZoneInfo(zone)).utcoffset():
            return int(delta.total_seconds())
    return 0

"""Metadata: the rate, scale, units and date that a file states outside its table.

Title rows, JSON keys and HDF5 attributes all become (key, value) entries. The results are claims:
calibration checks them against the clock and against gravity.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from signals.clock import TICKS_PER_SECOND
from signals.logs.columns.classification import is_unit, parse_unit
from signals.logs.parse.dates import DATE_PATTERN
from signals.trip import GRAVITY

Entry = tuple[str, str]

_MAX_TEXT_LENGTH = 300
_NUMBER = re.compile(r"(?<![a-z\d.])([-+]?\d*[.,]?\d+(?:e[-+]?\d+)?)(?: ?/ ?(\d+))?")
_ASSIGNMENT = re.compile(r"=|(?<!\d):|:(?!\d)")
_PAIR_BOUNDARY = re.compile(r"[,;\t|](?= *[^\W\d][^,;\t|:=]*(?:=|(?<!\d):))| (?=\w+=)")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d.*")
_OTHER_SUBJECT = re.compile(
    r"gps|gnss|gyr|mag\b|magnet|angular|yaw|baro|temp\b|temperature|heart|video|frame|audio|baud"
    r"|bit ?rate|\bcan\b|filter|lpf|cut ?off|bandwidth|upload|report|cpu|threshold|trigger"
)
_TICK_KEY = re.compile(
    r"tick|time ?(base|scale)|(time|stamp|clock|counter).*(unit|resolution|rate|freq|lsb|\bin\b)"
    r"|unit.*time"
)
_RATE_KEY = re.compile(r"rate\b|freq|\b(odr|hz|sps)\b|per sec")
_INTERVAL_KEY = re.compile(
    r"(sampl|log|record|data|acc|time|^)\w* ?(interval|period|step|increment)|^(dt|delta t)\b"
)
_SCALE_KEY = re.compile(
    r"\b(one|1) ?g\b|per g\b|lsb|count|sensitiv|scale|gain|resolution|factor|divi[sd]|multipl|calib"
)
_COUNT = r"(?:lsb|count|digit|bit|code|unit)s?"
_START_KEY = re.compile(r"start|beg[ia]n|recorded|first sample|log (date|time)")
_OTHER_DATE_KEY = re.compile(r"calib|firmware|build|version|export|download|expir|birth|\bend|stop")


@dataclass(frozen=True)
class Metadata:
    """What a file states about a table. None means not stated."""

    rate_hz: float | None = None
    ticks_per_second: float | None = None
    first_time_s: float = 0
    unit: str | None = None
    speed_unit: str | None = None
    counts_per_g: float | None = None
    """Only if the entry says which way round the scale is meant."""
    scale_candidates: tuple[float, ...] = ()
    """Every counts per g that the entries could mean."""
    start: str | None = None
    """The date and time at which the recording began, as written."""
    date: str | None = None
    """Any date that may be the recording's, as written."""


def split_title_lines(lines: Sequence[str]) -> list[Entry]:
    """Return the entries of `lines` such as "rate: 100 Hz", "Rate,100,Hz" or "Logged at 100 Hz"."""
    lines = [line[:_MAX_TEXT_LENGTH].replace('"', "").strip(" \t\n#/%;*,!") for line in lines]
    entries = []
    for line, following in pairwise([*lines, ""]):
        if _ASSIGNMENT.search(line):
            parts = (_ASSIGNMENT.split(part, 1) for part in _PAIR_BOUNDARY.split(line))
            entries += [(part[0], part[-1]) for part in parts]
            continue
        separator = next((s for s in "\t;|," if s in line), ",")
        keys, values = line.split(separator), following.split(separator)
        if len(keys) == len(values) > 1 and not any(map(str.isdigit, line)):
            entries += zip(keys, values, strict=True) if _NUMBER.match(values[0]) else ()
        if len(keys) > 1:
            entries.append((keys[0], " ".join(keys[1:])))
        elif boundary := re.search(r"(?<= in )\D|\d", line):
            entries.append((line[: boundary.start()], line[boundary.start() :]))
    return entries


def parse_metadata(entries: Iterable[Entry]) -> Metadata:
    """Return the metadata in (key, value) `entries`. The first statement of each field wins."""
    fields: dict[str, Any] = {}
    candidates: list[float] = []
    for raw_key, raw_value in entries:
        words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[GH])|[\W_]+", " ", raw_key[:_MAX_TEXT_LENGTH])
        key, value = words.lower().strip(), raw_value[:_MAX_TEXT_LENGTH].strip()
        if _OTHER_SUBJECT.search(key) and not re.search("speed|veloc|acc|start", key):
            continue
        for field, parsed in (*_parse_dates(key, value), *_parse_quantities(key, value.lower())):
            if field == "scale_candidates":
                candidates.append(parsed)
            elif parsed:
                fields.setdefault(field, parsed)
    if counts_per_g := fields.get("counts_per_g"):
        candidates.append(counts_per_g)
    start_date, start_time = fields.pop("start_date", None), fields.pop("start_time", None)
    if start_time and (day := start_date or fields.get("date")) and ":" not in day:
        fields.setdefault("start", f"{day} {start_time}")
    fallback_rate_hz = fields.pop("any_rate_hz", None)
    return Metadata(**{"rate_hz": fallback_rate_hz} | fields, scale_candidates=tuple(candidates))


def find_column_units(lines: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the unit that title `lines` give each of the column `names`, or "".

    A line may begin with the column's name, or stand at its position in a VBO file's [header]
    section. A [channel units] section covers the last columns.
    """
    sections: dict[str, list[str]] = {"": []}
    section = sections[""]
    units_by_name = {}
    for line in filter(None, (line.strip(" \t\n#/;,").lower() for line in lines)):
        if line.startswith("["):
            section = sections.setdefault(line, [])
            continue
        name, unit = [*re.split(r"[\s:=,;]+(?=\S+$)", line[:_MAX_TEXT_LENGTH], maxsplit=1), ""][:2]
        section.append(next(filter(is_unit, (unit, name)), ""))
        units_by_name[name.removesuffix(" in")] = unit if is_unit(unit) else ""
    channel_units = sections.get("[channel units]", [])[: len(names)]
    trailing = [""] * (len(names) - len(channel_units)) + channel_units
    positional = sections.get("[header]", [])
    positional = positional if len(positional) == len(names) else trailing
    return [
        units_by_name.get(name.strip().lower()) or by_position or by_section
        for name, by_position, by_section in zip(names, positional, trailing, strict=True)
    ]


def parse_number(text: str) -> float | None:
    """Return the first number in lower-case `text`, which may be a fraction such as 1/1024."""
    if (match := _NUMBER.search(text)) is None:
        return None
    grouped = re.fullmatch(r"[1-9]\d{0,2},000", match[1])
    number = float(match[1].replace(",", "" if grouped else ".")) / (float(match[2] or 1) or 1)
    return number if math.isfinite(number) else None


def _parse_dates(key: str, value: str) -> Iterator[tuple[str, Any]]:
    if _OTHER_DATE_KEY.search(key):
        return
    is_start = bool(_START_KEY.search(key))
    if (date := DATE_PATTERN.search(value)) and (is_start or re.search("creat|date|^$", key)):
        has_time = bool(time := _TIME_OF_DAY.search(value, date.end()))
        text = f"{date[0]} {time[0]}" if time else date[0]
        yield "date", text
        if is_start:
            yield "start" if has_time else "start_date", text
    elif is_start and _TIME_OF_DAY.fullmatch(value):
        yield "start_time", value


def _parse_quantities(key: str, value: str) -> Iterator[tuple[str, Any]]:
    text = f"{key} {value}"
    number = parse_number(value)
    if key == "time of first sample":
        yield "first_time_s", number
        return
    if number is not None and number <= 0:
        return
    hertz = re.search(r"(k ?)?hz\b|sps\b|(per |/ ?)s(ec(ond)?)?\b(?![/^*²])", text)
    scaled = number and number * (1e3 if hertz and hertz[1] else 1)
    time_unit = None if "/s" in value else parse_unit("time", text)
    if _TICK_KEY.search(key) or "tick" in value:
        if scaled and (hertz or (not time_unit and scaled > 1)):
            yield "ticks_per_second", scaled
        elif time_unit or number:
            yield "ticks_per_second", TICKS_PER_SECOND[time_unit or "s"] / (number or 1)
    elif number and _INTERVAL_KEY.search(key) and not hertz:
        yield "rate_hz", TICKS_PER_SECOND[time_unit or ("s" if number < 1 else "ms")] / number
    elif number and _RATE_KEY.search(key):
        is_interval = time_unit and not hertz  # "Sample rate: 10 ms"
        yield "rate_hz", TICKS_PER_SECOND[time_unit or "s"] / number if is_interval else scaled
    elif rate := re.search(r"([\d.]+ ?)(k)?hz\b", value):
        yield "any_rate_hz", (parse_number(rate[1]) or 0) * (1e3 if rate[2] else 1)
    elif number and (_SCALE_KEY.search(text) or re.search("range|fsr|unit", key)):
        yield from _parse_scale(key, value, number)
    elif re.search(r"unit|acc|speed|veloc|\bin$", key):
        yield from _parse_units(key, value)


def _parse_scale(key: str, value: str, number: float) -> Iterator[tuple[str, Any]]:
    text = f"{key} {value}".replace("/", " per ")
    one_g = 1e3 if re.search(r"(\b|\d)mg\b", text) else GRAVITY if "m per s" in text else 1
    if is_unit(value):  # The number is the 2 of m/s2.
        yield from _parse_units(key, value)
    elif re.search(rf"\b(one|1) ?g\b|{_COUNT} +per +g\b", text):
        counts = parse_number(re.sub(r"\b1 ?g\b", "", value))
        yield "counts_per_g", counts if counts and counts > 0 else None
    elif re.search(rf"(g|s\W?[2²]) +per +{_COUNT}|{_COUNT} [\d.]+ ?m?g\b", text):
        yield "counts_per_g", one_g / number
    elif re.search("range|full scale|fsr", key):
        yield from (("scale_candidates", 2.0 ** (bits - 1) / number) for bits in range(8, 25, 2))
    else:
        for scale in (number, 1 / number, 1e3 / number, GRAVITY / number):
            yield "scale_candidates", scale


def _parse_units(key: str, value: str) -> Iterator[tuple[str, Any]]:
    is_speed = bool(re.search("speed|veloc|delta ?v", key))
    parts = [value] if is_unit(value) else re.split(r"[\s,;=]+", value)
    for part in filter(is_unit, parts):
        if unit := parse_unit("x", f"accel {part}"):
            yield "unit", unit
        elif (unit := parse_unit("time", part)) and "/" not in part and not is_speed:
            yield "ticks_per_second", TICKS_PER_SECOND[unit]
        else:
            yield "speed_unit", parse_unit("speed", part)

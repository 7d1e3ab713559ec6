"""Column classification: the role and the unit that a column's name gives it."""

import re
from functools import lru_cache
from typing import NamedTuple

from signals.logs.columns import tokens
from signals.logs.columns.tokens import tokenize
from signals.trip import AXES

DERIVED_RANK = 4
"""Added to the rank of an axis that is filtered, computed from GPS, or an extreme."""
UNNAMED_RANK = 10
"""Added to the rank of an axis whose name does not say that it is acceleration."""
UNDIRECTED_RANK = 2 * UNNAMED_RANK
"""The rank of "Acceleration", which is longitudinal if another column is lateral."""

_ACCEL_UNITS = {
    "cm/s2": r"cm ?(/|per )?s(ec)? ?(2|s)|gal",
    "ft/s2": r"(ft ?(per )?|f ?p)s(ec)? ?(2|s)",
    "m/s2": r"(m|meters|metres) ?(p ?|per )?s(ec|econd)? ?(2|s|sq|squared)",
    "mg": r"m ?g|milli ?gs?",
}
_SPEED_UNITS = {
    "km/h": r"km ?(p ?|per )?h(r|our)?|kph",
    "mph": r"mph|mi h|miles (per )?hour",
    "knots": r"kn|kts?|knots?",
    "m/s": r"(m|meters|metres) ?(p ?|per )?s(ec|econd)?",
}
_TIME_UNIT_TOKENS = frozenset().union(*tokens.TIME_UNITS.values())
_ANY_UNIT = re.compile(
    "|".join(
        [*_ACCEL_UNITS.values(), *_SPEED_UNITS.values(), "gs?|deg|degrees", *_TIME_UNIT_TOKENS]
    )
)
_DELTA_V = re.compile(
    r"\b(delta ?v(el|elocity)?|[dδ] ?v|(vel|velocity|speed) (change|inc\w*)|change in velocity)"
    r"[xyz]?\b"
)
_USUAL_CLOCKS = (("time",), ("timestamp",), ("time", "stamp"), ("datetime",), ("date", "time"))
_COORDINATES = {"latitude": {"latitude", "lat"}, "longitude": {"longitude", "lon", "lng", "long"}}
_COORDINATE_QUALIFIERS = tokens.SATELLITES | tokens.split_tokens(
    "pos deg degree degrees wgs x y e dd data payload value fix coords loc"
)
_CLOCK_PARTS = {part: part for part in ("year", "month", "day", "hour", "minute")}
_CLOCK_PARTS |= {"hours": "hour", "hr": "hour", "hh": "hour", "min": "minute", "mm": "minute"}
_RATES = tokens.split_tokens("hz rate frequency freq odr fs")
_INTERVALS = tokens.split_tokens("interval period dt")
_RATE_QUALIFIERS = tokens.ACCELERATION | tokens.split_tokens("sample sampling output data imu meta")


class ColumnClass(NamedTuple):
    """What a column's name says about it."""

    role: str
    rank: int = 0
    """Of two columns that hold equally good readings, the lower is selected."""
    family: tuple[str, ...] = ()
    """The tokens that it shares with the same sensor's other columns."""


@lru_cache(maxsize=8192)
def classify_column(name: str) -> ColumnClass | None:
    """Return the class of `name`: None if it says nothing, and the role "other" if it is unused."""
    if not (words := tokenize(name)):
        return None
    return (
        _classify_delta_v(words)
        or _classify_navigation(words)
        or _classify_axis(words)
        or _classify_clock(words)
        or _classify_label(words)
    )


@lru_cache(maxsize=8192)
def parse_unit(role: str, name: str) -> str | None:
    """Return the unit that `name` states for a column with `role`, or None."""
    words = tokenize(name)
    if role == "time":
        units = tokens.TIME_UNITS.items()
        return next((unit for word in words[::-1] for unit, names in units if word in names), None)
    if role == "speed":
        return _extract_unit(words, _SPEED_UNITS)[0]
    if role not in AXES:
        return None
    unit, words = _extract_unit(words, _ACCEL_UNITS)
    # `G(x)` and `gx` are only names, and may be a gyroscope's. `x (g)` and `G Lat` are in g.
    has_g = {"g", "gs"} & set(words[1:] if {*words} & {*AXES} else words)
    return unit or ("g" if has_g and not implies_g(name) else None)


def implies_g(name: str) -> bool:
    """Return whether `name`, such as `gFx` or `G-force X`, is in g unless gravity disagrees."""
    words = tokenize(name)
    return "gf" in words or ("force" in words and words.count("g") == 1 and words[-1] != "g")


def is_delta_v(name: str) -> bool:
    """Return whether `name` is that of a change in velocity."""
    return bool(_DELTA_V.search(" ".join(tokenize(name))))


def is_unit(cell: str) -> bool:
    """Return whether `cell` is nothing but a unit of time, acceleration, speed or angle."""
    return bool(_ANY_UNIT.fullmatch(" ".join(tokenize(cell))))


def rank_sensor(name: str) -> int:
    """Return the rank of the axis called `name`, or 0 if only a format makes it one."""
    return (classify_column(name) or ColumnClass("")).rank


def _extract_unit(
    words: tuple[str, ...], units: dict[str, str]
) -> tuple[str | None, tuple[str, ...]]:
    """Return the unit that is spelt first in `words`, and the remaining words."""
    text = " ".join(words)
    matches = [
        (m, unit) for unit, pattern in units.items() if (m := re.search(rf"\b({pattern})\b", text))
    ]
    if not matches:
        return None, words
    match, unit = min(matches, key=lambda pair: pair[0].start())
    return unit, (*text[: match.start()].split(), *text[match.end() :].split())


def _find_axes(words: set[str]) -> list[str]:
    lettered = [axis for axis in AXES if axis in words]
    return lettered or [axis for axis in AXES if words & tokens.DIRECTIONS[axis]]


def _classify_delta_v(words: tuple[str, ...]) -> ColumnClass | None:
    text = " ".join(words)
    if not (match := _DELTA_V.search(text)):
        return None
    if {*words} & {"max", "maximum", "peak", "total", "resultant", "time"}:
        return ColumnClass("other")
    axes = _find_axes({*words, match[0][-1]}) or ["x"]
    return ColumnClass(axes[0], UNNAMED_RANK + DERIVED_RANK, ("delta-v",))


def _classify_axis(words: tuple[str, ...]) -> ColumnClass | None:
    unit, words = _extract_unit(words, _ACCEL_UNITS)
    present = set(words)
    if present & {"including", "with", "without"}:
        present.discard("gravity")
    axes = _find_axes(present)
    if not axes and present - {"g", "gs"} == {"acceleration"}:
        return ColumnClass("x", UNDIRECTED_RANK)
    if len(axes) != 1:
        return None
    if present & (tokens.OTHER_SENSORS | tokens.OTHER_QUANTITIES):
        return ColumnClass("other")
    axis, is_lettered = axes[0], axes[0] in present
    has_g = bool({"g", "gs"} & present) and not (is_lettered and words[0] == "g")
    is_named = bool(unit or has_g or present & tokens.ACCELERATION or "a" in present)
    is_spelt_out = present & {"longitudinal", "lateral", "vertical", "forward"}
    if not (is_named or is_lettered or is_spelt_out):
        return None
    family = tuple(word for word in words if word != axis and word not in tokens.DIRECTIONS[axis])
    rank = UNNAMED_RANK * (not is_named)
    rank += DERIVED_RANK * bool(present & (tokens.DERIVED | {"min", "max", "peak"}))
    rank += 2 * bool(present & tokens.WITHOUT_GRAVITY)
    rank += "total" not in present and family != ("accel",)
    family = tuple(word for word in family if word not in ("g", "gs"))
    return ColumnClass(axis, rank, (*family, "xyz") if is_lettered else family)


def _classify_navigation(words: tuple[str, ...]) -> ColumnClass | None:
    present = {word for word in words if not word.isdigit()}
    for role, names in _COORDINATES.items():
        if role in present and not present & (tokens.ACCELERATION | {"g", "accuracy", "error"}):
            return ColumnClass(role, len(words))
        if present & names and not present - names - _COORDINATE_QUALIFIERS:
            return ColumnClass(role, len(words) + 5)
    unit, remaining = _extract_unit(words, _SPEED_UNITS)
    # "KPH" is a speed, but "ms" is a time.
    is_bare_unit = unit and words != ("ms",) and {*remaining} <= tokens.SATELLITES | {"obd", "sog"}
    if present & tokens.SPEEDS or (is_bare_unit and "ms" not in present):
        if present & tokens.NOT_SPEEDS:
            return ColumnClass("other")
        rank = max(len(remaining), 1) + ("speed" not in present) + 3 * ("wheel" in present)
        return ColumnClass("speed", rank)
    if present & {"accuracy", "acc", "error", "magnetic", "mag", "rate", *AXES}:
        return None
    is_gps_heading = "heading" in present and present & tokens.SATELLITES
    if present & {"course", "bearing", "cog"} or is_gps_heading:
        return ColumnClass("course", len(words))
    return None


def _classify_clock(words: tuple[str, ...]) -> ColumnClass | None:
    present = set(words)
    unitless = tuple(word for word in words if word not in _TIME_UNIT_TOKENS and word != "in")
    if present & {"timezone", "tz"} or {"time", "zone"} <= present:
        return ColumnClass("zone")
    if len(words) == 1 and words[0] in _CLOCK_PARTS:
        return ColumnClass(_CLOCK_PARTS[words[0]])
    if present & _RATES and present <= _RATES | _RATE_QUALIFIERS:
        return ColumnClass("rate")
    qualifiers = {word for word in unitless if not word.isdigit()} - _INTERVALS
    if present & _INTERVALS and present & _TIME_UNIT_TOKENS and qualifiers <= _RATE_QUALIFIERS:
        return ColumnClass("interval")
    if present & tokens.NOT_CLOCKS or present & {"unit", "units", "resolution"}:
        return ColumnClass("other") if present & (tokens.NOT_CLOCKS | tokens.CLOCKS) else None
    family = tuple(word for word in unitless if word not in tokens.CLOCKS | tokens.DATES)
    if present & tokens.DATES and not present & (tokens.CLOCKS - {"utc"}):
        return ColumnClass("date", len(words), family)
    if unitless in _USUAL_CLOCKS:
        return ColumnClass("time", _USUAL_CLOCKS.index(unitless), family)
    is_counter = present & (_TIME_UNIT_TOKENS - {"s", "min", "us"}) and (
        not unitless or present & {"since", "offset", "counter", "count", "boot", "sample"}
    )
    is_t = words[0] == "t" and all(word.isdigit() for word in unitless[1:]) and words[-1].isalpha()
    if present & tokens.CLOCKS or is_t or is_counter or words[-1] == "at":
        is_indirect = present & {"gps", "gnss", "lap", "server", "received", "location"}
        return ColumnClass("time", 10 + len(family) + 10 * bool(is_indirect), family)
    return None


def _classify_label(words: tuple[str, ...]) -> ColumnClass | None:
    present = set(words)
    subject = present - tokens.IDENTIFIERS
    if subject in ({"trip"}, {"vehicle"}):
        return ColumnClass(subject.pop(), len(words))
    ends_in_identifier = words[-1] in {"id", "imei", "serial"}
    if present & tokens.DEVICES and (subject <= tokens.DEVICES or ends_in_identifier):
        return ColumnClass("device", len(words))
    if subject and subject <= tokens.POSSIBLE_DEVICES and present & (tokens.IDENTIFIERS - {"name"}):
        return ColumnClass("device", len(words) + 5)
    if words[-1] in ("unit", "units") and (len(present) == 1 or present & tokens.ACCELERATION):
        return ColumnClass("unit")
    unitless = set(_extract_unit(words, _ACCEL_UNITS)[1]) - {"g"}
    is_value = unitless & tokens.VALUES or unitless <= tokens.ACCELERATION
    if is_value and not present & (tokens.OTHER_SENSORS | {"type"}):
        return ColumnClass("value", len(words) + ("value" not in present))
    if present & tokens.CHANNELS and len(words) <= 3:
        return ColumnClass("channel", len(words))
    return None

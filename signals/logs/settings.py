"""Settings of logs and their events table, from the user or from a format's TOML file."""

import codecs
import tomllib
from functools import cache
from pathlib import Path
from re import Pattern
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator, model_validator

from signals.errors import InputError

Unit = Literal["g", "m/s2", "mg", "ft/s2", "cm/s2"]
TimeUnit = Literal["s", "ms", "us", "ns", "0.1s", "10ms", "0.1ms", "min"]
SpeedUnit = Literal["m/s", "km/h", "mph", "knots"]
Sign = Literal[1, -1]
Column = str | PositiveInt | list[str]
"""A column's name, its position counted from 1, or names to try in turn."""


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Layout(_Section):
    """The columns that hold a file's clock, speed and position."""

    header: bool = True
    time: Column | None = None
    speed: Column | None = None
    speed_unit: SpeedUnit | None = None
    latitude: Column | None = None
    longitude: Column | None = None
    course: Column | None = None


class GpsFile(Layout):
    """A file beside the log that holds speed and position, on the same clock."""

    file: str


class EventsLayout(_Section):
    """The columns of a study's own events table, if its header does not name them."""

    time_unit: TimeUnit | None = None
    columns: dict[
        Literal["trip", "vehicle", "time", "start", "end", "level", "conflict", "reaction"],
        PositiveInt,
    ] = {}


class LogFormat(Layout):
    """One logger's files. docs/reference/formats.md explains each field."""

    files: list[str] = []
    signature: list[str] = []
    ignore: list[str] = []
    trip_name: Pattern[str] | None = None
    time_unit: TimeUnit | None = None
    packed_time: bool = False
    utc: bool = False
    day_first: bool | None = None
    calendar: Column | None = None
    calendar_file: str | None = None
    x: Column | None = None
    y: Column | None = None
    z: Column | None = None
    signs: tuple[Sign, Sign, Sign] = (1, 1, 1)
    unit: Unit | None = None
    default_unit: Unit | None = None
    counts_per_unit: float = Field(1, gt=0)
    counts_per_degree: tuple[float, float] = (1, 1)
    mounting: Literal["exact", "vehicle", "free", "unknown"] = "vehicle"
    trip: Column | None = None
    vehicle: Column | None = None
    clips: bool = False
    gps: GpsFile | None = None
    gravity_file: str | None = None
    events: EventsLayout = EventsLayout()


class LogSettings(_Section):
    """The `[logs]` section of the configuration. What is left out is read from the files."""

    format: str | None = None
    formats: dict[str, LogFormat] = {}
    encoding: str | None = None
    ignore: list[str] = []
    unit: Unit | None = None
    counts_per_unit: float | None = Field(None, gt=0)
    time_unit: TimeUnit | None = None
    speed_unit: SpeedUnit | None = None
    rate_hz: float | None = Field(None, gt=0)
    day_first: bool | None = None
    event_time_unit: TimeUnit | None = None
    vehicle_pattern: str | None = None
    vehicle_table: Path | None = None

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "ascii")
        except LookupError:
            raise InputError(f"{name!r} is not an encoding, such as cp1251 or shift_jis.") from None
        return name and codecs.lookup(name).name

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.format is not None and self.format.lower() not in self.known_formats:
            raise InputError(
                f"There is no log format called {self.format!r}. Choose from "
                f"{', '.join(self.known_formats)}, or describe it under [logs.formats.NAME]."
            )
        if self.vehicle_pattern is not None and self.vehicle_pattern.count("{vehicle}") != 1:
            raise InputError(
                "vehicle_pattern needs {vehicle} once, as in '{vehicle}/*.csv', got "
                f"{self.vehicle_pattern!r}."
            )
        return self

    @property
    def known_formats(self) -> dict[str, LogFormat]:
        """Every format by name. The user's come first, and may replace built-in ones."""
        custom = {name.lower(): layout for name, layout in self.formats.items()}
        return custom | _load_built_in_formats() | custom if custom else _load_built_in_formats()

    @property
    def candidates(self) -> dict[str, LogFormat]:
        """The formats that a file may be in."""
        log_format = self.named_format
        return {str(self.format).lower(): log_format} if log_format else self.known_formats

    @property
    def named_format(self) -> LogFormat | None:
        """The format that the `format` setting selects, or None."""
        return None if self.format is None else self.known_formats[self.format.lower()]


@cache
def _load_built_in_formats() -> dict[str, LogFormat]:
    return {
        path.stem: LogFormat(**tomllib.loads(path.read_text(encoding="utf-8")))
        for path in sorted(Path(__file__).with_name("formats").glob("*.toml"))
    }

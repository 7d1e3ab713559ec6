"""Clock format: how a log writes its times, so that results can write them the same way."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import Literal, Self

TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9, "min": 1 / 60}
TICKS_PER_SECOND |= {"0.1s": 10.0, "10ms": 100.0, "0.1ms": 1e4}
DAY_S = 86_400
SPREADSHEET_EPOCH_DAY = 25_569
"""The day on which a spreadsheet's count reaches 1970."""

_EPOCH = datetime(1970, 1, 1)
EPOCH_RANGE_S = (1e8, 1e10)
"""A number in this range counts from 1970, and not from the start of a trip."""
_SYMBOLS = {"us": "µs", "0.1s": "× 0.1 s", "10ms": "× 10 ms", "0.1ms": "× 0.1 ms"}


@dataclass(frozen=True)
class Clock:
    """A trip's times are seconds: the log's number in seconds, or its date counted from 1970."""

    style: Literal["number", "date", "time of day"] = "number"
    unit: str = "s"
    utc_offset_s: int | None = None
    """The zone that the dates were written in, if they named one."""

    def to_json(self) -> str:
        """Return the text that stores and scan caches keep."""
        return json.dumps(vars(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Return the clock that `to_json` wrote as `text`."""
        return cls(**json.loads(text))

    def format_time(self, seconds: float) -> str:
        """Return `seconds` as the log would spell it, to the millisecond."""
        if self.style == "number":
            ticks = TICKS_PER_SECOND[self.unit]
            if ticks >= 1e3:
                return str(round(seconds * 1e3) * int(ticks / 1e3))
            return str(round(float(seconds * ticks), 3 if ticks >= 1 else 5))
        local = _EPOCH + timedelta(seconds=round(seconds + (self.utc_offset_s or 0), 3))
        if self.style == "time of day":
            return local.time().isoformat("milliseconds")
        if self.utc_offset_s is not None:
            local = local.replace(tzinfo=timezone(timedelta(seconds=self.utc_offset_s)))
        return local.isoformat(" ", "milliseconds")

    @property
    def symbol(self) -> str:
        """The unit of what `format_time` returns. Dates and times of day need none."""
        return _SYMBOLS.get(self.unit, self.unit) if self.style == "number" else ""

    def append_unit(self, formatted: str) -> str:
        """Return `formatted`, a result of `format_time`, followed by its unit if it has one."""
        return f"{formatted} {self.symbol}".rstrip()

    def to_datetime(self, seconds: float) -> datetime | None:
        """Return the local date and time at `seconds`, or None if the clock has no calendar."""
        if self.style == "time of day" or not EPOCH_RANGE_S[0] < seconds < EPOCH_RANGE_S[1]:
            return None
        return _EPOCH + timedelta(seconds=seconds + (self.utc_offset_s or 0))

    def to_seconds(self, moment: float | datetime, near: float = 0) -> float:
        """Return a time in the trip's seconds.

        Args:
            moment: A number in the log's unit, or a date, which by default has the log's zone.
            near: A time in the trip, which gives the day if the clock has no date. Default 0.
        """
        if not isinstance(moment, datetime):
            return moment / TICKS_PER_SECOND[self.unit]
        local_s = moment.replace(tzinfo=UTC).timestamp()
        if self.style == "time of day":
            if moment.tzinfo and self.utc_offset_s is not None:
                local_s = moment.timestamp() + self.utc_offset_s
            return self.find_next_time_of_day(local_s, near)
        if moment.tzinfo is None or (self.style == "date" and self.utc_offset_s is None):
            return local_s - (self.utc_offset_s or 0)
        return moment.timestamp()

    def find_next_time_of_day(self, since_midnight: float, near: float) -> float:
        """Return when the clock next reads `since_midnight`, from a minute before `near`."""
        earliest = near - 60
        return earliest + (since_midnight - (self.utc_offset_s or 0) - earliest) % DAY_S

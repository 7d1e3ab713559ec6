"""Clock selection: which column keeps the best time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from signals.clock import DAY_S, EPOCH_RANGE_S, TICKS_PER_SECOND, Clock
from signals.errors import InputError
from signals.logs.columns.classification import ColumnClass, classify_column, parse_unit
from signals.logs.columns.recognition import ColumnCandidates
from signals.logs.columns.tokens import TIME_UNITS, tokenize
from signals.logs.parse.dates import DateParser, prepend_dates, to_epoch_seconds
from signals.logs.parse.numbers import (
    check_parsed,
    convert_to_numbers,
    convert_to_text,
    copy_to_array,
    parse_numbers,
)
from signals.logs.parse.time_units import (
    MAX_RATE_HZ,
    compute_median,
    detect_time_unit,
    unpack_digits,
)
from signals.logs.settings import LogSettings

_TRIAL_ROWS = 20_000
_COUNTS_PER_SECOND = {"hour": 1 / 3600, "minute": 1 / 60, "ms": 1e3, "us": 1e6, "ns": 1e9}
_CALENDAR_PARTS = ("year", "month", "day", "hour", "minute")


@dataclass
class ClockColumn:
    """Reads one column of times, block by block."""

    index: int
    name: str
    parser: DateParser
    date_index: int | None = None
    """The column that has the date, for a time of day."""
    origin: Self | None = field(default=None, repr=False)
    """The column with the date at which each recording began, for an elapsed time."""
    part_indices: dict[str, int] = field(default_factory=dict)
    """For a column of seconds, those of the hour, the minute and so on, or of a finer unit."""

    def read_times(self, frame: pl.DataFrame) -> np.ndarray:
        """Return the times in `frame`: seconds if `parser.clock` is then set, else raw numbers."""
        cells = frame[str(self.index)]
        if self.part_indices:
            cells = self._sum_parts(frame)
        elif cells.dtype.is_temporal():
            cells = self._convert_temporal(cells)
        elif not cells.dtype.is_numeric():
            text = convert_to_text(cells, self.name).str.strip_chars()
            if self.date_index is not None:
                text = prepend_dates(text, convert_to_text(frame[str(self.date_index)], "date"))
            sample = text.head(100) if text[0] else text.filter(text != "").head(100)
            is_numeric = parse_numbers(sample).count() >= sum(map(bool, sample)) / 2
            is_numeric &= not self.parser.clock
            cells = parse_numbers(text) if is_numeric else self.parser.parse_column(text)
            check_parsed(text, cells, self.name, "seconds or a date")
        return copy_to_array(cells, "time")

    def _sum_parts(self, frame: pl.DataFrame) -> pl.Series:
        def read_part(index: int) -> pl.Expr:
            return pl.lit(convert_to_numbers(frame[str(index)], "time", self.name)).fill_nan(None)

        parts = {part: read_part(index) for part, index in self.part_indices.items()}
        seconds = read_part(self.index)
        seconds += sum(parts[unit] / n for unit, n in _COUNTS_PER_SECOND.items() if unit in parts)
        self.parser.clock = Clock("time of day" if "hour" in parts else "number")
        if {"year", "month", "day", "hour"} <= parts.keys():
            digits = (parts["year"] % 100 + 2000) * 10_000 + parts["month"] * 100 + parts["day"]
            text = digits.cast(pl.Int64, strict=False).cast(pl.String)
            seconds += text.str.to_date("%Y%m%d", strict=False).dt.epoch("s")
            self.parser.clock = Clock("date")
        return pl.select(seconds).to_series()

    def _convert_temporal(self, cells: pl.Series) -> pl.Series:
        if cells.dtype == pl.Duration:
            self.parser.clock = Clock()
            return cells.dt.total_nanoseconds() / 1e9
        if cells.dtype == pl.Time:
            self.parser.clock = Clock("time of day")
            return cells.to_physical() / 1e9
        if self.parser.clock is None:
            has_zone = getattr(cells.dtype, "time_zone", None) and cells.count()
            offset_s = int(cells.drop_nulls()[0].utcoffset().total_seconds()) if has_zone else None
            self.parser.clock = Clock("date", utc_offset_s=offset_s)
        return to_epoch_seconds(cells)


def select_clock(
    frame: pl.DataFrame, candidates: ColumnCandidates, settings: LogSettings
) -> ClockColumn | None:
    """Return the clock that runs most steadily, or None if there is none.

    Args:
        frame: The table's first block.
        candidates: The columns that are named like a clock.
        settings: The user's `day_first` and `time_unit`.
    """
    columns = list(_iter_clock_columns(frame, candidates, settings))
    if len(columns) <= 1:
        return columns[0] if columns else None
    head = frame.head(_TRIAL_ROWS)
    trials = {}
    for column in columns:
        with suppress(InputError):
            trials[column.index] = _ClockTrial.from_column(column, head, settings)
    parsed = [column for column in columns if column.index in trials]
    usable = [column for column in parsed if trials[column.index].is_usable]
    # A counter of unknown ticks, which the metadata may explain, is better than a constant.
    if not usable:
        varying = (c for c in columns if c not in parsed and frame[str(c.index)].n_unique() > 1)
        constant = [c for c in parsed if not trials[c.index].steps.any()]
        return next(
            iter([*(c for c in parsed if c not in constant), *varying, *constant, *columns])
        )
    min_backward = min(trials[column.index].backward_count for column in usable)
    min_irregular = min(trials[column.index].irregular_share for column in usable)

    def rank_clock(column: ClockColumn) -> tuple[bool, bool, int]:
        trial = trials[column.index]
        slips = trial.backward_count > min_backward + max(2, len(head) / 2000)
        return slips, trial.irregular_share > min_irregular + 0.05, trial.backward_count

    best = min(usable, key=rank_clock)
    if not trials[best.index].is_calendar:
        origins = (c for c in parsed if trials[c.index].is_origin_of(trials[best.index]))
        best.origin = next(origins, None)
    return best


def _iter_clock_columns(
    frame: pl.DataFrame, candidates: ColumnCandidates, settings: LogSettings
) -> Iterator[ClockColumn]:
    def get_family(index: int) -> tuple[str, ...]:
        return (classify_column(candidates.names[index]) or ColumnClass("")).family

    present = candidates.filter_present(frame.columns)
    dates = present.get("date", [])
    # Some loggers call the time since they started "interval".
    elapsed = [index for index in present.get("interval", ()) if _is_increasing(frame[str(index)])]
    for index in (*present.get("time", ()), *elapsed, *dates):
        family = get_family(index)
        date_index = min(
            {*dates} - {index}, key=lambda d: (get_family(d) != family, d), default=None
        )
        column = ClockColumn(
            index, candidates.names[index], DateParser(settings.day_first), date_index
        )
        if {*tokenize(column.name)[-1:]} & (TIME_UNITS["s"] - {"s"}):
            column.part_indices = _find_parts(frame, candidates, index)
        yield column


def _is_increasing(cells: pl.Series) -> bool:
    steps = np.diff(convert_to_numbers(cells.head(_TRIAL_ROWS), "time", ""))
    return bool(np.count_nonzero(steps > 0) > 4 * np.count_nonzero(steps < 0) + 2)


def _find_parts(frame: pl.DataFrame, candidates: ColumnCandidates, index: int) -> dict[str, int]:
    """Return the columns that complete one of seconds, as minute does second, and nsecs secs."""
    present = candidates.filter_present(frame.columns)
    parts = {part: present[part][0] for part in _CALENDAR_PARTS if part in present}
    seconds = convert_to_numbers(frame[str(index)].head(_TRIAL_ROWS), "time", "")
    if "minute" not in parts or np.nanmax(seconds, initial=0) > 61:
        parts = {}
    stem = tokenize(candidates.names[index])[:-1]
    for other in () if (seconds % 1 > 0).any() else present.get("time", ()):
        unit = parse_unit("time", candidates.names[other])
        if unit in ("ms", "us", "ns") and tokenize(candidates.names[other])[:-1] == stem:
            fractions = convert_to_numbers(frame[str(other)].head(_TRIAL_ROWS), "time", "")
            if np.nanmax(fractions, initial=0) < _COUNTS_PER_SECOND[unit]:
                return parts | {unit: other}
    return parts


@dataclass(frozen=True)
class _ClockTrial:
    """How a clock ran in a table's first rows."""

    steps: np.ndarray
    is_usable: bool
    backward_count: int
    irregular_share: float
    is_calendar: bool

    @classmethod
    def from_column(cls, column: ClockColumn, head: pl.DataFrame, settings: LogSettings) -> Self:
        time = column.read_times(head)
        if not np.isfinite(time).any():
            raise InputError(f"Its column {column.name!r} is empty.")
        clock = column.parser.clock
        if clock is None and (unpacked := unpack_digits(time, is_declared=False)):
            time, clock = unpacked
        if clock is None:
            unit = settings.time_unit or parse_unit("time", column.name) or detect_time_unit(time)
            time = time / TICKS_PER_SECOND[unit]
        elif clock.style == "time of day":
            time = time + DAY_S * np.cumsum(np.diff(time, prepend=time[0]) < -DAY_S / 2)
        steps = np.diff(time)
        step_s = compute_median(steps[steps > 0]) if (steps > 0).any() else np.inf
        regular_count = np.count_nonzero((steps > step_s / 2) & (steps < 1.5 * step_s))
        return cls(
            steps,
            0.5 / MAX_RATE_HZ < step_s <= 1.5,
            int((steps < 0).sum()),
            1 - regular_count / max(len(steps), 1),
            np.nanmax(time) > EPOCH_RANGE_S[0],
        )

    def is_origin_of(self, other: Self) -> bool:
        """Return whether this is a date that changes exactly where `other` restarts."""
        return self.is_calendar and np.array_equal(self.steps != 0, other.steps < 0)

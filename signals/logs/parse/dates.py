"""Date parsing: dates and times of day, however they are spelt, as seconds."""

import re
from datetime import UTC, datetime, timedelta, timezone

import polars as pl

from signals.clock import DAY_S, Clock
from signals.errors import InputError
from signals.io.tables import to_numbers
from signals.logs.parse.time_zones import get_named_zone, replace_zone_names, split_zone_name

DATE_PATTERN = re.compile(
    r"(?P<ymd>\d{4}([-/.])\d\d?\2\d\d?)|(?P<either>\d\d?([-/.])\d\d?\4(\d{4}|\d\d))"
    r"|(?P<dmy>\d\d?([- ])[a-z]{3,9}\7(\d{4}|\d\d))|(?P<mdy>[a-z]{3,9} \d\d?,? \d{4})",
    re.IGNORECASE,
)
_TIME_PATTERN = re.compile(
    r"(?P<lead>T|_|,? +|)\d\d?:\d\d(?P<seconds>:\d\d)?(?P<fraction>[.,]\d+)?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(Z|UTC|GMT|(?P<sign>[-+])(?P<hours>[01]\d):?(?P<minutes>[0-5]\d)?))?",
    re.IGNORECASE,
)
_NORMALIZATIONS = {
    r"^(?i:mon|tue|wed|thu|fri|sat|sun)[A-Za-z]*\.?,? +": "",
    # C's and Java's formats, with the year last
    r"^([A-Za-z]{3}) +(\d\d?) (\d\d?:.+) (\d{4})$": "${1} ${2} ${4} ${3}",
    r"^(\d{4})(\d\d)(\d\d)[T_ -](\d\d):?(\d\d):?(\d\d)": "${1}-${2}-${3} ${4}:${5}:${6}",
    r"^(\d{4}[-/]\d\d[-/]\d\d[T_ ]\d\d)[-.](\d\d)[-.](\d\d)": "${1}:${2}:${3}",
    r"(\d:\d\d:\d\d)[,:_](\d+)": "${1}.${2}",
    r"^(\d\d?:\d\d),(\d+)$": "${1}.${2}",
    r"(GMT|UTC) ?([-+])(\d)(:\d\d)?$": "${2}0${3}${4}",
    r"(GMT|UTC) ?([-+]\d\d)": "${2}",
    r"(\d{4}) (at|@) ": "${1} ",
    r"^\d days? ": "",
}
# A zone's name after an offset is redundant. One that has no fixed offset leaves local time.
_REMAINING_ZONE_NAME = r" ?(\([^()]*\)|\[[^\[\]]*\])$| ([A-Z]{1,4}T|\w+/[\w/+-]+)$"
_DATE_LIKE = r"\d:\d\d|\d[-/.]\d\d?[-/.]\d|[A-Za-z]{3}.*\d\d"
_UTC_OFFSET = r":\d\d(?:[.,]\d+)? ?(?:[AP]M ?)?(Z|(?:UTC|GMT)[-+\d: ]*|[-+][\d:]+)"
_MAX_EPOCH_S = 5e9
_MIN_FAST_PATH_ROWS = 500
_MAX_FORMATS_PER_COLUMN = 8
_TICKS_BY_TIME_UNIT = {"ms": 1e3, "us": 1e6, "ns": 1e9, "d": 1 / DAY_S}


class DateParser:
    """Parses one column block by block, and keeps the format that the earlier blocks showed.

    Args:
        day_first: Whether 02/01/2027 is in January. None infers it from the dates.
    """

    def __init__(self, day_first: bool | None) -> None:
        self.day_first = day_first
        self.clock: Clock | None = None

    def parse_column(self, cells: pl.Series) -> pl.Series:
        """Return text `cells` as seconds since 1970 or since midnight, null where neither."""
        seconds = pl.Series(dtype=pl.Float64).clear(len(cells))
        unparsed = cells.drop_nulls()
        for _ in range(_MAX_FORMATS_PER_COLUMN):
            if unparsed.is_empty():
                break
            sample = unparsed[0]
            normalized_sample, normalized = _normalize(sample, cells)
            if inferred := self._infer_format(normalized_sample, normalized):
                pattern, clock = inferred
                self.clock = self.clock or clock
                if clock.style == self.clock.style:
                    parsed = _parse_fast(normalized, normalized_sample, pattern, clock, self.clock)
                    if parsed.null_count() == cells.null_count():
                        return parsed
                    seconds = seconds.zip_with(seconds.is_not_null(), parsed)
                    unparsed = cells.filter(seconds.is_null())
            unparsed = unparsed.filter((unparsed != sample) & unparsed.str.contains(_DATE_LIKE))
        return seconds

    def _infer_format(self, sample: str, cells: pl.Series) -> tuple[str, Clock] | None:
        date = DATE_PATTERN.match(sample)
        remainder = sample[date.end() :] if date else sample
        time = _TIME_PATTERN.fullmatch(remainder)
        if time is None:
            is_date = date and not remainder
            return (self._infer_date_format(date, cells), Clock("date")) if is_date else None  # type: ignore[arg-type]
        if not date and time["fraction"] and not time["seconds"]:
            return "%M:%S", Clock("time of day")
        pattern = self._infer_date_format(date, cells) if date else ""
        pattern += time["lead"] + ("%I:%M" if time["half"] else "%H:%M")
        pattern += ":%S%.f" if time["seconds"] else ""
        pattern += re.sub(r"\w+", "%p", time["half"] or "")
        pattern += re.sub(r"[-+].*", "%#z", time["zone"] or "")
        offset_s = None
        if time["zone"]:
            offset_s = 3600 * int(time["hours"] or 0) + 60 * int(time["minutes"] or 0)
            offset_s *= -1 if time["sign"] == "-" else 1
        return pattern, Clock("date" if date else "time of day", utc_offset_s=offset_s)

    def _infer_date_format(self, date: re.Match[str], cells: pl.Series) -> str:
        year = "%Y" if re.search(r"\d{4}", date[0]) else "%y"
        if date["ymd"]:
            fields = [year, "%m", "%d"]
        elif date["dmy"]:
            fields = ["%d", "%B", year]
        elif date["mdy"]:
            fields = ["%B", "%d", year]
        else:
            fields = ["%d", "%m", year] if self._is_day_first(cells) else ["%m", "%d", year]
        return re.sub(r"\w+", lambda _: fields.pop(0), date[0])

    def _is_day_first(self, cells: pl.Series) -> bool:
        if self.day_first is not None:
            return self.day_first
        fields = cells.str.extract_groups(r"^([0-9]{1,2})([-/.])([0-9]{1,2})[-/.]").struct.unnest()
        first, second = fields["1"].cast(pl.Int8), fields["3"].cast(pl.Int8)
        is_day_first = (first > 12).any() or (fields["2"] == ".").any()
        if is_day_first != (second > 12).any():
            self.day_first = is_day_first
        elif (first != second).any():
            raise InputError(
                f"In dates such as {cells.filter(first != second)[0]!r} the day cannot be told "
                "from the month. Set day_first = true or false under [logs]."
            )
        return is_day_first


def to_epoch_seconds(dates: pl.Series) -> pl.Series:
    """Return Date or Datetime `dates` as seconds since 1970, null where centuries away."""
    seconds = dates.to_physical() / _TICKS_BY_TIME_UNIT[getattr(dates.dtype, "time_unit", "d")]
    if -_MAX_EPOCH_S < (seconds.min() or 0) <= (seconds.max() or 0) < _MAX_EPOCH_S:  # type: ignore[operator]
        return seconds
    return seconds.set((seconds.abs() > _MAX_EPOCH_S).fill_null(False), None)


def prepend_dates(times: pl.Series, dates: pl.Series) -> pl.Series:
    """Return text `times` with the same row's cell of `dates` before each bare time of day."""
    joined = dates.str.strip_chars().str.strip_suffix(" 00:00:00") + " " + times
    is_bare = times.str.contains(r"^\d\d?:\d\d") & joined.is_not_null()
    return joined.zip_with(is_bare, times).alias(times.name)


def parse_time_cells(cells: pl.Series, day_first: bool | None) -> list[float | datetime | None]:
    """Parse a typed table's times: a number, a datetime, or a time of day's seconds for each cell.

    Args:
        cells: Text, in which numbers, dates with and without a zone, and times of day may mix.
        day_first: Whether 02/01/2027 is in January. None infers it from the dates.

    Raises:
        InputError: A date or a time zone is ambiguous.
    """
    times: list[float | datetime | None] = to_numbers(cells).to_list()
    splits = [split_zone_name(cell or "") for cell in replace_zone_names(cells)]
    texts = pl.Series([text or None for text, _ in splits], dtype=pl.String)
    is_time_of_day = texts.str.contains(r"^\d\d?:").cast(pl.String).fill_null("")
    groups = is_time_of_day + texts.str.extract(_UTC_OFFSET).fill_null("")
    parser = DateParser(day_first)
    for group in groups.unique(maintain_order=True):
        rows = (groups == group).arg_true()
        parser.clock = None
        for row, seconds in zip(rows, parser.parse_column(texts.gather(rows)), strict=True):
            if seconds is not None and parser.clock is not None:
                times[row] = _create_time(seconds, parser.clock, splits[row][1], cells[row])
    return times


def _normalize(sample: str, cells: pl.Series) -> tuple[str, pl.Series]:
    """Apply to both the normalizations that `sample` needs."""
    for pattern, replacement in _NORMALIZATIONS.items():
        if re.search(pattern, sample):
            template = re.sub(r"\$\{(\d)\}", r"\\g<\1>", replacement)
            sample = re.sub(pattern, template, sample, count=1)
            cells = cells.str.replace(pattern, replacement)
    if split_zone_name(sample)[1] not in (None, "UTC", "GMT"):
        sample, cells = replace_zone_names(pl.Series([sample]))[0], replace_zone_names(cells)
    if re.search(_REMAINING_ZONE_NAME, sample) and not sample.endswith("GMT"):
        sample = re.sub(_REMAINING_ZONE_NAME, "", sample)
        cells = cells.str.replace(_REMAINING_ZONE_NAME, "")
    return sample, cells


def _create_time(seconds: float, clock: Clock, zone: str | None, cell: str) -> float | datetime:
    if clock.style != "date":
        if zone or clock.utc_offset_s:
            raise InputError(f"The time {cell!r} has a time zone and no date. Add the date.")
        return seconds
    time = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    if clock.utc_offset_s is not None:
        return time.astimezone(timezone(timedelta(seconds=clock.utc_offset_s)))
    if zone is None:
        return time.replace(tzinfo=None)
    offset = time.replace(tzinfo=get_named_zone(zone, cell)).utcoffset()
    return time.replace(tzinfo=timezone(offset or timedelta()))


def _parse_fast(
    cells: pl.Series, sample: str, pattern: str, clock: Clock, column_clock: Clock
) -> pl.Series:
    """Try the sample's own fixed-width pattern first, on which polars is six times as fast."""
    time = _TIME_PATTERN.search(sample[sample.find(":") - 2 :] if sample.find(":") > 1 else "")
    decimals = len(time["fraction"] or ".") - 1 if time else -1
    if time is None or decimals not in (0, 3, 6, 9) or len(cells) < _MIN_FAST_PATH_ROWS:
        return _parse_pattern(cells, pattern, clock, column_clock)
    fixed = pattern.replace("%.f", f".%{decimals}f" if decimals else "")
    fixed = fixed.replace("%#z", re.sub(r"^[^-+]*", "", time["zone"] or ""))
    seconds = _parse_pattern(cells, fixed, clock, column_clock)
    if clock.utc_offset_s:
        seconds -= clock.utc_offset_s
    if seconds.null_count() > cells.null_count():
        rows = seconds.is_null().arg_true()
        seconds.scatter(rows, _parse_pattern(cells.gather(rows), pattern, clock, column_clock))
    return seconds


def _parse_pattern(cells: pl.Series, pattern: str, clock: Clock, column_clock: Clock) -> pl.Series:
    """Parse cells of the format `clock`. If it has no zone, it has that of `column_clock`."""
    if pattern == "%M:%S":  # how a spreadsheet saves a time that has a fraction
        cells, pattern = "0:" + cells, "%H:%M:%S%.f"
    if clock.style == "time of day":
        cells, pattern = "1970-01-01 " + cells, "%Y-%m-%d " + pattern
    dates = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    seconds = to_epoch_seconds(dates)
    has_column_zone = clock.utc_offset_s is None and column_clock.utc_offset_s
    return seconds - column_clock.utc_offset_s if has_column_zone else seconds

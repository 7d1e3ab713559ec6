"""Parsing claims from a table: a CSV file, a workbook, or the review app's form."""

import math
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from flows.fleet.results.spreadsheet import parse_verdict
from signals.clock import DAY_S, EPOCH_RANGE_S
from signals.errors import InputError
from signals.io.tables import prefix_errors, read_table, to_numbers
from signals.logs.parse.dates import parse_time_cells
from signals.logs.settings import LogSettings
from virem.selection.claims import DEFAULT_WITHIN_S, Claim
from virem.selection.index import TripSummary
from virem.selection.verdicts import CRASH_VERDICTS

_COLUMNS = ("vehicle", "trip", "date", "time", "level", "within_minutes", "note")
_REFERENCE_COLUMNS = ("reference", "ref", "claim", "claim_id", "claim_number", "claim_reference")


def read_claims(path: Path, settings: LogSettings) -> list[Claim]:
    """Read a table that has `vehicle` or `trip`, and `time` or `date`. Repeated rows count once."""
    table = read_table(path, ("vehicle", "trip", "time", "date"), encoding=settings.encoding)
    for alternatives in (("vehicle", "trip"), ("time", "date")):
        if not set(alternatives) & set(table.columns):
            raise InputError(f"{path} needs a column called {' or '.join(alternatives)}.")
    if table.is_empty():
        raise InputError(f"{path} lists no claim.")
    claims = []
    for row in _parse_columns(table, settings):
        with prefix_errors(f"{path}, line {row['line']}"):
            claims.append(_build_claim(row))
    return list(dict.fromkeys(claims))


def parse_claim(cells: dict[str, str], settings: LogSettings) -> Claim:
    """Parse one claim from text cells that are named like the columns of a claims table."""
    row = {name: [cell.strip() or None] for name, cell in cells.items()}
    return _build_claim(*_parse_columns(pl.DataFrame(row).cast(pl.String), settings))


def require_dates(claims: Sequence[Claim], trips: Sequence[TripSummary]) -> None:
    """Raise `InputError` for a claim with no calendar date if all of `trips` have one."""
    if trips and all(trip.is_dated for trip in trips):
        for claim in claims:
            if not isinstance(claim.time, str) and claim.time < EPOCH_RANGE_S[0]:
                raise InputError(
                    f"The {claim.name} has no date, and the logs have calendar times. "
                    "Write its time like 2027-01-02 14:30."
                )


def _parse_columns(table: pl.DataFrame, settings: LogSettings) -> list[dict[str, Any]]:
    missing = [name for name in (*_COLUMNS, *_REFERENCE_COLUMNS) if name not in table]
    table = table.with_columns(pl.lit(None, pl.String).alias(name) for name in missing)
    # A workbook adds midnight to a date cell, and a day in 1899 to a time cell.
    day = pl.col("date").str.replace(r"[ T]00:00(:00(\.0+)?)?$", "")
    time_of_day = pl.col("time").str.replace(r"^1899-12-3[01][ T]", "")
    table = table.with_columns(
        time=pl.concat_str(day, time_of_day, separator=" ", ignore_nulls=True).replace("", None),
        minutes=to_numbers(table["within_minutes"]),
        reference=pl.coalesce(_REFERENCE_COLUMNS),
    )
    moments = parse_time_cells(table["time"], settings.day_first)
    return [row | {"moment": moment} for row, moment in zip(table.to_dicts(), moments, strict=True)]


def _build_claim(row: dict[str, Any]) -> Claim:
    moment, minutes = row["moment"], row["minutes"]
    if not (row["vehicle"] or row["trip"]):
        raise InputError("a claim needs a vehicle or a trip.")
    if moment is None:
        raise InputError(f"{row['time'] or ''!r} is not a time. Write it like 2027-01-02 14:30.")
    if row["within_minutes"] and not 0 < (minutes or 0) < math.inf:
        raise InputError(f"within_minutes must be above 0, got {row['within_minutes']!r}.")
    if (level := parse_verdict(row["level"] or "crash")) not in CRASH_VERDICTS:
        raise InputError(f"a claim is a crash, so its level cannot be {row['level']!r}.")

    within_s = minutes * 60.0 if minutes else DEFAULT_WITHIN_S
    # Exports write a date with no time of day as midnight.
    date_only = isinstance(moment, datetime) and moment.time() == time() and not minutes
    if date_only:
        moment, within_s = moment + timedelta(hours=12), DAY_S / 2 + within_s
    if isinstance(moment, datetime):
        moment = moment.isoformat(" ")
    return Claim(
        row["vehicle"],
        row["trip"],
        moment,
        within_s,
        date_only,
        level,
        row["reference"],
        row["note"],
    )

"""Aggregation of a scan's driving and events by vehicle and by week."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from reports.scan.fleet.rates import RateEstimate, classify_trend, estimate_rates, shrink_rates
from reports.scan.results import ScanResults
from signals.driving import THRESHOLDS_G, Driving, get_week

MANOEUVRES = tuple(THRESHOLDS_G)
EVENT_COLUMNS = {
    "confirmed": "crashes",
    "unreviewed": "unreviewed",
    "near-crash": "near_crashes",
    "sensor-fault": "sensor_faults",
}
"""By category of event."""
FAULT_COLUMNS = ("frozen_trips", "clipping_trips", "loose_trips")
MAX_SHARE_WITHOUT_KM = 0.1
"""Rates are per distance if no vehicle lacks a distance for more than this share of its hours."""
RECENT_WEEKS, BASELINE_WEEKS = 4, 8
"""A trend compares the latest weeks, at most half of all, with the weeks before them."""

_KEY_SCHEMA = {"vehicle": pl.String, "week": pl.String}
_DRIVING_SCHEMA = (
    {"vehicle": pl.String}
    | dict.fromkeys(FAULT_COLUMNS, pl.Int64)
    | dict.fromkeys(Driving._fields, pl.Float64)
    | {"week": pl.String}
    | dict.fromkeys(MANOEUVRES, pl.Int64)
)
_SHARE_WITHOUT_KM = pl.col("counted_hours_without_km") / pl.col("counted_hours")


@dataclass(frozen=True, eq=False)
class FleetStatistics:
    """Each frame has the columns of `Driving`, `EVENT_COLUMNS` and `FAULT_COLUMNS`, summed.

    It also has `harsh`, the number of harsh manoeuvres; `exposure`, in `rate_unit`; and their ratio
    `harsh_rate`, with `harsh_low` and `harsh_high`. The last four are null without exposure.
    """

    rate_unit: str
    """"1,000 km" or "hour". It is the same for every rate, so that all are comparable."""
    vehicle_weeks: pl.DataFrame
    """The latest week first. `week` is "" for undated driving."""
    vehicles: pl.DataFrame
    """By `rank`. It adds `adjusted_rate`, `adjusted_low`, `adjusted_high` and `trend`."""
    weeks: pl.DataFrame
    """The dated weeks of the whole fleet, the earliest first."""
    totals: dict[str, Any]


def compute_fleet_statistics(results: ScanResults) -> FleetStatistics:
    records = _build_records(results)
    vehicles = _sum_by(records, "vehicle")
    lacks_km = (pl.col("counted_hours") > 0) & (_SHARE_WITHOUT_KM > MAX_SHARE_WITHOUT_KM)
    rate_unit = "hour" if vehicles.select(lacks_km.any()).item() else "1,000 km"
    vehicle_weeks = _add_rates(_sum_by(records, "vehicle", "week"), rate_unit)
    weeks = _add_rates(_sum_by(records.filter(pl.col("week") != ""), "week"), rate_unit)
    vehicles = _rank_vehicles(_add_rates(vehicles, rate_unit))
    trends = _compute_trends(vehicle_weeks)
    return FleetStatistics(
        rate_unit,
        vehicle_weeks.sort("week", "vehicle", descending=[True, False]),
        vehicles.with_columns(
            trend=pl.Series(map(trends.get, vehicles["vehicle"]), dtype=pl.String)
        ),
        weeks,
        _add_rates(records.drop("vehicle", "week").sum(), rate_unit).row(0, named=True),
    )


def build_rate_columns(frame: pl.DataFrame, count_column: str) -> list[pl.Series]:
    """Return the columns NAME_rate, NAME_low and NAME_high for the counts in `count_column`."""
    estimate = estimate_rates(frame[count_column].to_numpy(), frame["exposure"].to_numpy())
    return _to_columns(estimate, count_column)


def _build_records(results: ScanResults) -> pl.DataFrame:
    """Return a row for each vehicle's week of driving, of events, and for each silent vehicle."""
    driving_rows = [(*week[:-1], *week.driving) for week in results.weeks]
    frames = [pl.DataFrame(driving_rows, _DRIVING_SCHEMA, orient="row")]
    for category, column in EVENT_COLUMNS.items():
        events = (listed.event for listed in results.by_category[category])  # type: ignore[index]
        counts = Counter(
            (event.vehicle, get_week(event.clock, event.key.time_s)) for event in events
        )
        rows = [(*key, count) for key, count in counts.items()]
        frames.append(pl.DataFrame(rows, _KEY_SCHEMA | {column: pl.Int64}, orient="row"))
    absent = set(results.summary.silent) - {week.vehicle for week in results.weeks}
    frames.append(pl.DataFrame([(vehicle, "") for vehicle in absent], _KEY_SCHEMA, orient="row"))
    return pl.concat(frames, how="diagonal")


def _sum_by(records: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return records.group_by(keys).agg(pl.exclude(*_KEY_SCHEMA).sum()).sort(keys)


def _add_rates(frame: pl.DataFrame, rate_unit: str) -> pl.DataFrame:
    exposure = pl.when(pl.col("counted_hours") > 0).then("counted_hours")
    if rate_unit != "hour":
        has_km = (pl.col("counted_km") >= 1) & (_SHARE_WITHOUT_KM <= MAX_SHARE_WITHOUT_KM)
        exposure = pl.when(has_km).then(pl.col("counted_km") / (1 - _SHARE_WITHOUT_KM) / 1000)
    frame = frame.with_columns(harsh=pl.sum_horizontal(MANOEUVRES), exposure=exposure)
    return frame.with_columns(build_rate_columns(frame, "harsh"))


def _rank_vehicles(vehicles: pl.DataFrame) -> pl.DataFrame:
    """Rank the named vehicles that have exposure by their shrunk rate, the highest first."""
    ranked = vehicles.drop_nulls(["vehicle", "exposure"])
    estimate = shrink_rates(ranked["harsh"].to_numpy(), ranked["exposure"].to_numpy())
    ranked = ranked.select("vehicle", *_to_columns(estimate, "adjusted"))
    rank = pl.col("adjusted_rate").rank("min", descending=True)
    return (
        vehicles.join(ranked, "vehicle", how="left")
        .with_columns(rank=pl.when(pl.col("adjusted_rate").sum() > 0).then(rank))
        .sort("rank", "crashes", "vehicle", descending=[False, True, False], nulls_last=True)
    )


def _compute_trends(vehicle_weeks: pl.DataFrame) -> dict[str | None, str | None]:
    dated = vehicle_weeks.filter(pl.col("week") != "", pl.col("exposure").is_not_null())
    if dated.is_empty():
        return {}
    first, last = (
        date.fromisoformat(str(week)) for week in (dated["week"].min(), dated["week"].max())
    )
    recent_count = min(RECENT_WEEKS, ((last - first).days // 7 + 1) // 2)
    baseline_end = last - timedelta(weeks=recent_count)
    baseline_start = baseline_end - timedelta(weeks=BASELINE_WEEKS - 1)
    is_recent = pl.col("week") > str(baseline_end)
    periods = (
        dated.filter(pl.col("week") >= str(baseline_start))
        .group_by("vehicle")
        .agg(
            pl.col("harsh", "exposure").filter(~is_recent).sum().name.prefix("earlier_"),
            pl.col("harsh", "exposure").filter(is_recent).sum(),
        )
    )
    return {vehicle: classify_trend(*sums) for vehicle, *sums in periods.iter_rows()}


def _to_columns(estimate: RateEstimate, prefix: str) -> list[pl.Series]:
    return [
        pl.Series(f"{prefix}_{suffix}", np.asarray(values, float), nan_to_null=True)
        for suffix, values in zip(("rate", "low", "high"), estimate, strict=True)
    ]

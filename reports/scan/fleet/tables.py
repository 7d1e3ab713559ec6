"""The fleet's CSV tables: vehicles.csv, fleet.csv and manoeuvres.csv."""

import polars as pl

from reports.scan.fleet.statistics import (
    EVENT_COLUMNS,
    FAULT_COLUMNS,
    MANOEUVRES,
    FleetStatistics,
    build_rate_columns,
)
from reports.scan.results import ScanResults
from signals.driving import Manoeuvre

VEHICLES_FILE = "vehicles.csv"
WEEKS_FILE = "fleet.csv"
MANOEUVRES_FILE = "manoeuvres.csv"

_MANOEUVRE_SCHEMA = dict.fromkeys(Manoeuvre._fields, pl.String) | dict.fromkeys(
    ("duration_s", "sustained_g", "speed_kmh", "latitude", "longitude"), pl.Float64
)


def build_fleet_tables(results: ScanResults, fleet: FleetStatistics) -> dict[str, pl.DataFrame]:
    """Return each table by file name."""
    has_rate = pl.col("exposure").is_not_null()
    totals: list[str | pl.Expr] = [
        "hours",
        pl.when(pl.col("km") > 0).then("km"),
        *EVENT_COLUMNS.values(),
        pl.when(has_rate).then(pl.lit(fleet.rate_unit)).alias("rates_per"),
    ]
    counts = {
        kind: pl.when(pl.col("counted_hours") > 0).then(kind).alias(f"{kind}_events")
        for kind in MANOEUVRES
    }
    silent = pl.col("vehicle").is_in(list(results.summary.silent)).fill_null(False).alias("silent")
    vehicles = fleet.vehicles.select(
        "vehicle",
        "rank",
        *totals,
        *counts.values(),
        *("harsh_rate", "adjusted_rate", "adjusted_low", "adjusted_high", "trend"),
        *FAULT_COLUMNS,
        silent,
    )
    rate_columns: list[pl.Expr | pl.Series] = []
    for kind in MANOEUVRES:
        rate_columns += [counts[kind], *build_rate_columns(fleet.vehicle_weeks, kind)]
    weeks = fleet.vehicle_weeks.select(
        "vehicle",
        pl.col("week").replace("", None),
        *totals,
        *rate_columns,
        *FAULT_COLUMNS,
        silent,
    )
    rounded = pl.col(pl.Float64).round(3)
    return {
        VEHICLES_FILE: vehicles.with_columns(rounded),
        WEEKS_FILE: weeks.with_columns(rounded),
        MANOEUVRES_FILE: pl.DataFrame(results.manoeuvres, _MANOEUVRE_SCHEMA, orient="row"),
    }

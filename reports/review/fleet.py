"""View models of the app's fleet page.

A table's cell may have a `query`, the filters of the queue that it links to, or a `scope`, the
vehicle and week whose details it selects on the page.
"""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import date, timedelta
from typing import Any

import polars as pl

from reports.core.document import Cell, Column, Picture
from reports.core.formatting import format_number
from reports.scan import overview
from reports.scan.cautions import build_cautions
from reports.scan.event_sections import build_event_overview
from reports.scan.fleet import section
from reports.scan.fleet.charts import render_sparklines, render_weekly_charts
from reports.scan.fleet.loggers import find_logger_faults
from reports.scan.fleet.statistics import FleetStatistics, compute_fleet_statistics
from reports.scan.results import ScanResults
from signals.driving import Manoeuvre

type Json = dict[str, Any]

_QUERIES = {
    "crashes": {"status": "crash"},
    "unreviewed": {"status": "unreviewed"},
    "near_crashes": {"list": "all", "level": "near-crash"},
    "sensor_faults": {"list": "sensor-fault"},
}
"""By column of the fleet's statistics."""


def build_fleet_view(results: ScanResults, vehicle: str | None = None) -> Json:
    """Return the fleet page, with the weeks of `vehicle`, or by default of the whole fleet."""
    fleet = compute_fleet_statistics(results)
    weeks = fleet.weeks
    if vehicle:
        weeks = fleet.vehicle_weeks.filter(pl.col("week") != "", vehicle=vehicle).sort("week")
    return {
        "finding": asdict(overview.describe_finding(results)),
        "totals": _build_totals(fleet),
        "worst": _build_worst_table(results),
        "loggers": [
            {"source": fault.source, "kind": fault.kind, "text": fault.text}
            | {"query": _build_fault_query(fault.vehicle, fault.kind)}
            for fault in find_logger_faults(results)
        ],
        "cautions": [
            *map(asdict, build_cautions(results)),
            *({"text": text} for text in results.open_claims),
        ],
        "vehicleNames": fleet.vehicles["vehicle"].drop_nulls().sort().to_list(),
        "vehicles": _build_vehicle_table(fleet),
        "notes": [asdict(note) for note in section.build_fleet_notes(fleet)],
        "charts": [_serialize_picture(p) for p in render_weekly_charts(weeks, fleet.rate_unit)],
        "weeks": _build_week_table(weeks, fleet, vehicle),
    }


def build_manoeuvre_view(manoeuvres: Sequence[Manoeuvre], total_count: int) -> Json:
    """Return the table of `manoeuvres`, which are the first of `total_count`."""
    rows = [[*map(_serialize_cell, section.build_manoeuvre_cells(row))] for row in manoeuvres]
    return _serialize_table(section.MANOEUVRE_COLUMNS, rows) | {"totalCount": total_count}


def _build_totals(fleet: FleetStatistics) -> list[Json]:
    totals, vehicle_count = fleet.totals, fleet.vehicles["vehicle"].count()
    distance = f"{format_number(round(totals['km']))} km" if totals["km"] else "not logged"
    titles = section.COUNT_TITLES | {"sensor_faults": "Sensor faults"}
    return [
        {"label": "Vehicles", "text": f"{vehicle_count:,}" if vehicle_count else "not named"},
        {"label": "Hours", "text": format_number(totals["hours"])},
        {"label": "Distance", "text": distance},
        *(
            {"label": titles[column], "text": f"{totals[column]:,}"}
            | {"query": query if totals[column] else None}
            for column, query in _QUERIES.items()
        ),
    ]


def _build_worst_table(results: ScanResults) -> Json:
    events = overview.select_worst_events(results, overview.WORST_EVENT_COUNT)
    table = build_event_overview(events, overview.WORST_EVENT_COLUMNS, (), sortable=False)
    rows: list[list[Json]] = []
    for listed, (source, time, *cells) in zip(events, table.cells, strict=True):
        vehicle_query = {"vehicle": listed.event.vehicle} if listed.event.vehicle else None
        rows.append(
            [
                {"text": listed.id, "query": {"event": listed.id}},
                _serialize_cell(source) | {"query": vehicle_query},
                {"text": time.text},
                *map(_serialize_cell, cells),
            ]
        )
    return _serialize_table([Column("Id"), *table.columns], rows)


def _build_vehicle_table(fleet: FleetStatistics) -> Json:
    sparklines, rows = render_sparklines(fleet), []
    for row in fleet.vehicles.iter_rows(named=True):
        vehicle, cells = row["vehicle"], _serialize_cells(section.build_vehicle_cells(row, fleet))
        if vehicle:
            cells["Vehicle"]["query"] = {"vehicle": vehicle}
        # The queue cannot be filtered to the events that have no vehicle.
        if vehicle or len(fleet.vehicles) == 1:
            _link_counts(cells, row, vehicle)
        if vehicle in sparklines and "Trend" in cells:
            picture = _serialize_picture(sparklines[vehicle])
            cells["Trend"] |= {"picture": picture, "scope": {"vehicle": vehicle, "target": "weeks"}}
        rows.append([*cells.values()])
    totals = _serialize_cells(section.build_vehicle_cells(fleet.totals, fleet))
    _link_counts(totals, fleet.totals, None)
    table = _serialize_table(section.build_columns([*totals]), rows)
    return table | {"footer": [*totals.values()] if len(rows) > 1 else None}


def _build_week_table(weeks: pl.DataFrame, fleet: FleetStatistics, vehicle: str | None) -> Json:
    rows = []
    for row in weeks.reverse().iter_rows(named=True):
        cells = _serialize_cells(section.build_total_cells(row, fleet))
        _link_counts(cells, row, vehicle, row["week"])
        rows.append([{"text": row["week"]}, *cells.values()])
    titles = ["Week of", *section.build_total_cells(fleet.totals, fleet)]
    return _serialize_table(section.build_columns(titles), rows)


def _link_counts(cells: dict[str, Json], row: Json, vehicle: str | None, week: str = "") -> None:
    """Link each nonzero count in `cells` to the events or manoeuvres that it counts."""
    filters = {"vehicle": vehicle}
    if week:
        filters |= {"from": week, "to": str(date.fromisoformat(week) + timedelta(days=6))}
    for column, title in section.COUNT_TITLES.items():
        if row[column] and column in _QUERIES:
            cells[title]["query"] = filters | _QUERIES[column]
        elif row[column]:
            cells[title]["scope"] = {"vehicle": vehicle, "week": week, "target": "manoeuvres"}


def _build_fault_query(vehicle: str | None, kind: str) -> Json | None:
    query = {"vehicle": vehicle} if vehicle else {}
    return query | (_QUERIES["sensor_faults"] if kind == "sensor fault" else {}) or None


def _serialize_table(columns: Sequence[Column], rows: list[list[Json]]) -> Json:
    return {"columns": [asdict(column) for column in columns], "rows": rows}


def _serialize_cells(cells: dict[str, Cell]) -> dict[str, Json]:
    return {title: _serialize_cell(cell) for title, cell in cells.items()}


def _serialize_cell(cell: Cell) -> Json:
    return {"text": cell.text, "note": cell.note, "order": cell.order, "strong": cell.strong}


def _serialize_picture(picture: Picture) -> Json:
    return {"svg": picture.svg, "alt": picture.alt}

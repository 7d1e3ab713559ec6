"""The scan report's sections on the loggers and the fleet. The app shares their cells and text."""

from dataclasses import replace
from heapq import nlargest
from math import inf
from typing import Any

from reports.core.document import Block, Cell, Column, Figure, Heading, Paragraph, Section, Table
from reports.core.formatting import format_decimal, format_number
from reports.scan.description import MISSING
from reports.scan.event_sections import build_truncation_note
from reports.scan.fleet.charts import render_weekly_charts
from reports.scan.fleet.loggers import UNNAMED_VEHICLE, find_logger_faults
from reports.scan.fleet.statistics import BASELINE_WEEKS, RECENT_WEEKS, FleetStatistics
from reports.scan.fleet.tables import MANOEUVRES_FILE, VEHICLES_FILE
from reports.scan.results import ScanResults
from signals.driving import MIN_DURATION_S, THRESHOLDS_G, Manoeuvre

MAX_LOGGER_ROWS = 50
MAX_VEHICLE_ROWS = 50
MAX_MANOEUVRE_ROWS = 10

COUNT_TITLES = {
    "crashes": "Confirmed crashes",
    "unreviewed": "To review",
    "near_crashes": "Near-crashes",
    "harsh": "Harsh count",
}
MANOEUVRE_COLUMNS = [
    *map(Column, ("Vehicle", "Time", "Manoeuvre")),
    *(Column(title, numeric=True) for title in ("Held (g)", "Duration (s)", "Speed (km/h)")),
]
RANKING_NOTE = Paragraph(
    "Vehicles are ranked by their adjusted rate of harsh manoeuvres: an empirical-Bayes estimate "
    "that moves a vehicle with little driving towards the fleet's rate. It is bold if its 95% "
    "interval, under it, lies above the fleet's rate. The trend compares up to "
    f"{RECENT_WEEKS} recent weeks with up to {BASELINE_WEEKS} before them. Harsh means over "
    + ", ".join(f"{g} g of {kind}" for kind, g in THRESHOLDS_G.items())
    + f", for {MIN_DURATION_S} s. Routes and loads differ, so a rank is no verdict on a driver.",
    "Ranking.",
)
NO_RATE_NOTE = Paragraph(
    "Harsh manoeuvres are not counted in clips around events, or where the logger's heading is "
    "unknown."
)

_TREND_TEXTS = {"rising": "↑\xa0rising", "falling": "↓\xa0falling", "unclear": "unclear"}


def build_fleet_sections(results: ScanResults, fleet: FleetStatistics) -> list[Section]:
    sections = []
    if faults := find_logger_faults(results):
        rows = [(fault.source, fault.kind, fault.text) for fault in faults[:MAX_LOGGER_ROWS]]
        table = Table([*map(Column, ("Vehicle", "Fault", "Details"))], rows, sortable=True)
        note = build_truncation_note(len(faults), MAX_LOGGER_ROWS, VEHICLES_FILE)
        sections.append(Section("Loggers to check", [table, *note]))
    # With no vehicle, date or rate, the section would only repeat the summary.
    if fleet.vehicles["vehicle"].count() or len(fleet.weeks) or fleet.totals["exposure"]:
        sections.append(Section("Fleet", _build_fleet_blocks(results, fleet)))
    return sections


def build_vehicle_cells(row: dict[str, Any], fleet: FleetStatistics) -> dict[str, Cell]:
    """Return the cells of a row of `fleet.vehicles` or of `fleet.totals`, by column title.

    Columns that would be empty for the whole fleet are left out.
    """
    cells = {"Vehicle": Cell(row.get("vehicle", "Total") or UNNAMED_VEHICLE)}
    is_ranked = fleet.vehicles["rank"].count() > 1
    if is_ranked:
        cells["Rank"] = _build_number_cell(row.get("rank"))
    cells |= build_total_cells(row, fleet)
    if is_ranked:
        cells["Adjusted rate"] = _build_adjusted_rate_cell(row, fleet.totals["harsh_rate"])
    if fleet.vehicles["trend"].count():
        trend = row.get("trend", "")
        cells["Trend"] = Cell(_TREND_TEXTS.get(trend, MISSING), strong=trend == "rising")
    if "vehicle" not in row:
        cells |= {title: Cell("") for title, cell in cells.items() if cell.text == MISSING}
    return cells


def build_total_cells(row: dict[str, Any], fleet: FleetStatistics) -> dict[str, Cell]:
    """Return the exposure, the counts and the observed rate of any row of `fleet`, by title."""
    cells = {"Hours": _build_number_cell(row["hours"])}
    if fleet.totals["km"]:
        text = format_decimal(row["km"], int(row["km"] < 10)) if row["km"] else MISSING
        cells["Distance (km)"] = Cell(text, order=row["km"] or None)
    for column, title in COUNT_TITLES.items():
        if column != "harsh":
            cells[title] = _build_number_cell(row[column], strong=column == "crashes")
        elif fleet.totals["counted_hours"]:
            cells[title] = _build_number_cell(row[column] if row["counted_hours"] else None)
            cells[f"Per {fleet.rate_unit}"] = _build_number_cell(row["harsh_rate"])
    return cells


def build_columns(titles: list[str]) -> list[Column]:
    return [Column(title, numeric=title not in ("Vehicle", "Week of", "Trend")) for title in titles]


def build_manoeuvre_cells(manoeuvre: Manoeuvre) -> list[Cell]:
    """Return a row for `MANOEUVRE_COLUMNS`."""
    log_time = f"{manoeuvre.time} {manoeuvre.time_unit or ''}".rstrip()
    speed_kmh = None if manoeuvre.speed_kmh is None else round(manoeuvre.speed_kmh)
    return [
        Cell(manoeuvre.vehicle or UNNAMED_VEHICLE),
        Cell(manoeuvre.date or log_time, manoeuvre.trip),
        Cell(manoeuvre.kind),
        Cell(format_decimal(manoeuvre.sustained_g), order=manoeuvre.sustained_g),
        Cell(format_decimal(manoeuvre.duration_s, 1), order=manoeuvre.duration_s),
        _build_number_cell(speed_kmh),
    ]


def build_fleet_notes(fleet: FleetStatistics) -> list[Paragraph]:
    has_uncounted = fleet.totals["counted_hours"] < 0.99 * fleet.totals["hours"]
    return [RANKING_NOTE] * bool(fleet.totals["counted_hours"]) + [NO_RATE_NOTE] * has_uncounted


def _build_fleet_blocks(results: ScanResults, fleet: FleetStatistics) -> list[Block]:
    rows = [build_vehicle_cells(row, fleet) for row in fleet.vehicles[:MAX_VEHICLE_ROWS].to_dicts()]
    first_card_ids = {card.listed.event.vehicle: card.listed.id for card in results.cards[::-1]}
    for row, vehicle in zip(rows, fleet.vehicles["vehicle"], strict=False):
        row["Vehicle"] = replace(row["Vehicle"], link=first_card_ids.get(vehicle, ""))
    if len(rows) > 1:
        totals = build_vehicle_cells(fleet.totals, fleet).items()
        rows.append({title: Cell(cell.text, strong=True) for title, cell in totals})
    blocks: list[Block] = [
        Table(build_columns(list(rows[0])), [list(row.values()) for row in rows]),
        *build_truncation_note(len(fleet.vehicles), MAX_VEHICLE_ROWS, VEHICLES_FILE),
        *build_fleet_notes(fleet),
    ]
    if charts := render_weekly_charts(fleet.weeks, fleet.rate_unit):
        blocks.append(
            Figure(charts, "The whole fleet by week. fleet.csv has each vehicle's weeks.")
        )
    if hardest := nlargest(MAX_MANOEUVRE_ROWS, results.manoeuvres, key=lambda row: row.sustained_g):
        blocks += [
            Heading("The hardest manoeuvres"),
            Table(MANOEUVRE_COLUMNS, [*map(build_manoeuvre_cells, hardest)]),
            *build_truncation_note(len(results.manoeuvres), MAX_MANOEUVRE_ROWS, MANOEUVRES_FILE),
        ]
    return blocks


def _build_number_cell(value: float | None, strong: bool = False) -> Cell:
    if value is None:
        return Cell(MISSING)
    return Cell(format_number(value), order=value, strong=strong and value > 0)


def _build_adjusted_rate_cell(row: dict[str, Any], fleet_rate: float | None) -> Cell:
    if (rate := row.get("adjusted_rate")) is None:
        return Cell(MISSING)
    low, high = row["adjusted_low"], row["adjusted_high"]
    interval = f"{format_number(low)} to {format_number(high)}"
    return Cell(format_number(rate), interval, rate, strong=low > (fleet_rate or inf))

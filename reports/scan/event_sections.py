"""The scan report's tables of events: crashes, near-crashes and sensor faults."""

from collections.abc import Callable, Collection, Sequence

from reports.core.document import Block, Cell, Column, Paragraph, Section, Table
from reports.core.formatting import format_probability
from reports.scan import description
from reports.scan.description import MISSING
from reports.scan.evidence import format_evidence
from reports.scan.overview import format_crash_level
from reports.scan.results import ListedEvent, ScanResults

MAX_CRASH_ROWS = 100
MAX_OTHER_ROWS = 25

_MANOEUVRE_BY_DIRECTION = {"front": "braking", "rear": "accelerating"}

type _CellBuilder = Callable[[ListedEvent], Cell | str]


def build_event_sections(results: ScanResults) -> list[Section]:
    """Return a section for each category that has events. Confirmed crashes come first."""
    by_category, card_ids = results.by_category, {card.listed.id for card in results.cards}
    near_crashes = sorted(
        by_category["near-crash"],
        key=lambda listed: (not listed.verdict, -listed.event.probabilities.near_crash),
    )
    faults = sorted(
        by_category["sensor-fault"],
        key=lambda listed: (bool(listed.verdict), -listed.event.probabilities.crash),
    )
    specifications = [
        (
            "Confirmed crashes",
            "A reviewer or a claim has confirmed these. The most severe come first.",
            (by_category["confirmed"], MAX_CRASH_ROWS, "detections.csv"),
            ["Confirmed by", "Level", "From", "Speed (km/h)", "Peak (g)", "Delta-V (km/h)"],
        ),
        (
            "To review",
            "Detections with no verdict, in order of expected harm: a likely severe crash comes "
            "before a certain minor one.",
            (by_category["unreviewed"], MAX_CRASH_ROWS, "detections.csv"),
            ["Status", "Level", "From", "P(crash)", "Peak (g)", "Delta-V (km/h)"],
        ),
        (
            "Near-crashes",
            "Evasive manoeuvres with no sign of an impact, the likeliest first. A log does not "
            "show whether there was a conflict, so some are only hard driving.",
            (near_crashes, MAX_OTHER_ROWS, "near_crashes.csv"),
            ["Status", "Manoeuvre", "P(near-crash)", "Speed (km/h)", "Peak (g)"],
        ),
        (
            "Sensor faults",
            "Violent readings that the model takes for a fault of the sensor or its mounting, one "
            "row per episode, the most like a crash first. They send no notification. A crash "
            "verdict makes one a confirmed crash.",
            (faults, MAX_OTHER_ROWS, "sensor_faults.csv"),
            ["Status", "Episode", "Evidence against a crash", "P(crash)", "Peak (g)"],
        ),
    ]
    return [
        Section(
            title,
            [
                Paragraph(introduction),
                build_event_overview(events[:max_rows], titles, card_ids, sortable=True),
                *build_truncation_note(len(events), max_rows, file_name),
            ],
        )
        for title, introduction, (events, max_rows, file_name), titles in specifications
        if events
    ]


def build_event_overview(
    events: Sequence[ListedEvent], titles: Sequence[str], card_ids: Collection[str], sortable: bool
) -> Table:
    """Return a table of each event's vehicle or trip, its time and id, and the columns `titles`."""
    has_vehicles = any(listed.event.vehicle for listed in events)
    columns = [
        Column("Vehicle" if has_vehicles else "Trip"),
        Column("Time"),
        *(Column(title, numeric=title.endswith(")")) for title in titles),
    ]
    rows = [
        [
            _build_source_cell(listed),
            Cell(
                description.format_date(listed),
                listed.id,
                order=listed.event.key.time_s,
                link=listed.id if listed.id in card_ids else "",
            ),
            *(_CELL_BUILDERS[title](listed) for title in titles),
        ]
        for listed in events
    ]
    return Table(columns, rows, sortable=sortable)


def build_truncation_note(row_count: int, max_rows: int, file_name: str) -> list[Block]:
    if row_count <= max_rows:
        return []
    return [Paragraph(f"These are the first {max_rows} of {row_count:,}. See {file_name}.")]


def _build_source_cell(listed: ListedEvent) -> Cell:
    """A vehicle and a date identify an event. Otherwise it needs its trip."""
    vehicle, trip = listed.event.vehicle, listed.event.trip
    return Cell(vehicle, "" if listed.timestamp else trip) if vehicle else Cell(trip)


def _build_probability_cell(probability: float) -> Cell:
    return Cell(format_probability(probability), order=probability)


def _build_speed_cell(listed: ListedEvent) -> Cell:
    speed_kmh = listed.event.metrics.speed_kmh
    return Cell(MISSING if speed_kmh is None else f"{speed_kmh:.0f}", order=speed_kmh)


def _build_confirmation_cell(listed: ListedEvent) -> Cell:
    claims = ", ".join(
        f"claim {case.claim.reference or ''}".rstrip()
        for case in listed.claims
        if case.status == "confirmed"
    )
    return Cell(listed.reviewer, claims) if listed.reviewer else Cell(claims or MISSING)


def _describe_manoeuvre(listed: ListedEvent) -> str:
    """Name the manoeuvre by the direction of the force: one from the front is braking."""
    parts = (listed.event.metrics.direction or "").split()
    return ", ".join(_MANOEUVRE_BY_DIRECTION.get(part, "swerving") for part in parts) or MISSING


_CELL_BUILDERS: dict[str, _CellBuilder] = {
    "Status": lambda listed: Cell(
        description.format_status(listed), strong=listed.category == "confirmed"
    ),
    "Level": format_crash_level,
    "From": lambda listed: listed.event.metrics.direction or MISSING,
    "Episode": lambda listed: description.describe_episode(listed.episode),
    "Manoeuvre": _describe_manoeuvre,
    "P(crash)": lambda listed: _build_probability_cell(listed.event.probabilities.crash),
    "P(near-crash)": lambda listed: _build_probability_cell(listed.event.probabilities.near_crash),
    "Speed (km/h)": _build_speed_cell,
    "Peak (g)": lambda listed: Cell(
        description.format_peak_g(listed.event.metrics), order=listed.event.metrics.peak_g
    ),
    "Delta-V (km/h)": lambda listed: Cell(
        description.format_delta_v(listed), order=listed.event.metrics.delta_v_kmh
    ),
    "Confirmed by": _build_confirmation_cell,
    "Evidence against a crash": lambda listed: (
        format_evidence(listed.event.evidence, supports_crash=False) or MISSING
    ),
}

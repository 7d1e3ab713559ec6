"""The appendix on data quality: the outcome for each event and file, and the repairs."""

from collections.abc import Iterator, Sequence

from reports.analysis.phrases import format_label
from reports.analysis.results import Data, Metrics, Particulars
from reports.core.document import Block, Column, Fact, Facts, Paragraph, Section, Table
from reports.core.formatting import format_count, format_list, format_number, format_percent

MAX_LISTED_ROWS = 12

_OUTCOME_TITLES = {
    "listed": "In the table",
    "with_window": "With a window",
    "no_peak": "No peak",
    "unusable": "Left out",
    "tested": "Tested",
}
_FLAG_TITLES = {
    "interpolated": "Interpolated samples",
    "clipped": "Clipping",
    "spike": "A suspect spike",
    "frozen": "A frozen sensor",
    "startup": "A start-up transient",
    "slow": "A log slower than 10 Hz",
    "padded": "Padding, at a gap or the log's end",
    "retimed": "A time rebuilt from row order",
}


def build_quality_section(metrics: Metrics) -> Section:
    data = metrics["data"]
    blocks = [
        _build_overview(data),
        _build_events_table(data),
        *_build_repair_blocks(data),
        *_build_flag_tables(data),
    ]
    if "particulars" in metrics:
        blocks += _build_list_tables(metrics["particulars"])
    return Section("Data quality", blocks)


def _build_overview(data: Data) -> Facts:
    kept_count, total_count = data["normal_windows"], round(data["normal_windows_in_logs"])
    facts = {
        "Logs": f"{format_count(data['trips'], 'trip')}, {format_count(data['hours'], 'hour')}",
        "Axes recorded": format_list(data["axes"]),
        "Normal windows kept": f"{format_number(kept_count)} of {format_number(total_count)}",
        "Trips that lack an axis": format_number(data["trips_lacking_an_axis"]),
        "Repeated recordings, counted once": format_number(data["duplicate_trips"]),
        "Files that could not be read": format_number(data["skipped_files"]),
    }
    return Facts([Fact(*item) for item in facts.items()])


def _build_events_table(data: Data) -> Table:
    return Table(
        [Column("Event"), *(Column(title, True) for title in _OUTCOME_TITLES.values())],
        [
            [format_label(kind), *(format_number(row[outcome]) for outcome in _OUTCOME_TITLES)]
            for kind, row in data["events"].items()
        ],
        "Every event in the events table. One with no peak in its time range counts as missed. "
        "One is left out if its trip is absent, or if another event has the same window.",
        name="events",
    )


def _build_repair_blocks(data: Data) -> Iterator[Block]:
    rows = [
        [
            name.replace("_", " ").capitalize(),
            format_number(repair["count"]),
            format_number(repair["trips"]),
        ]
        for name, repair in data["repairs"].items()
        if repair["count"]
    ]
    if not rows:
        yield Paragraph("Reading the logs found nothing to repair or flag.")
        return
    columns = [Column("Finding"), Column("Count", True), Column("Trips", True)]
    yield Table(
        columns,
        rows,
        "Repairs and flags from reading the logs. No spike is removed.",
        name="repairs",
    )


def _build_flag_tables(data: Data) -> Iterator[Block]:
    rows = [
        [
            _FLAG_TITLES.get(name, name),
            format_percent(shares["crashes"]),
            format_percent(shares["normal"]),
        ]
        for name, shares in data["flags"].items()
        if any(shares.values())
    ]
    if rows:
        yield Table(
            [Column("Window with"), Column("Of crashes", True), Column("Of normal windows", True)],
            rows,
            "Flagged windows. The model may have learnt a flag that is far more frequent in one "
            "class as a shortcut.",
            name="flags",
        )


def _build_list_tables(particulars: Particulars) -> Iterator[Table]:
    unmatched = [
        [event["trip"], format_label(event["label"]), str(event["line"]), event["reason"]]
        for event in particulars["unmatched"]
    ]
    skipped, duplicates = particulars["skipped"].items(), particulars["duplicates"].items()
    tables: list[tuple[str, str, Sequence[str], Sequence[Sequence[str]]]] = [
        (
            "unmatched-events",
            "Events without a window",
            ("Trip", "Event", "Line", "Reason"),
            unmatched,
        ),
        ("skipped-files", "Files that could not be read", ("File", "Reason"), list(skipped)),
        ("duplicates", "Repeated recordings", ("Trip", "Same as"), list(duplicates)),
    ]
    for name, caption, titles, rows in tables:
        if len(rows) > MAX_LISTED_ROWS:
            caption += f": the first {MAX_LISTED_ROWS} of {len(rows):,}. metrics.json has them all"
        if rows:
            yield Table(list(map(Column, titles)), rows[:MAX_LISTED_ROWS], f"{caption}.", name=name)

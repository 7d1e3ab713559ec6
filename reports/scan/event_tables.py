"""The tables of a scan's three lists: detections.csv, near_crashes.csv and sensor_faults.csv."""

from collections.abc import Sequence
from functools import cache

import polars as pl

from reports.scan.description import list_flags
from reports.scan.evidence import format_evidence
from reports.scan.results import ListedEvent, ScanResults, ScanSummary
from virem.detection.lists import EventList

FILE_NAMES = {
    EventList.CRASHES: "detections.csv",
    EventList.NEAR_CRASHES: "near_crashes.csv",
    EventList.SENSOR_FAULTS: "sensor_faults.csv",
}

_METRIC_TYPES = {
    "peak_g": pl.Float64,
    "peak_is_lower_bound": pl.Boolean,
    "delta_v_kmh": pl.Float64,
    "delta_v_is_lower_bound": pl.Boolean,
    "direction": pl.String,
    "direction_deg": pl.Int64,
    "speed_kmh": pl.Float64,
    "latitude": pl.Float64,
    "longitude": pl.Float64,
}
_LEADING_COLUMNS = {
    EventList.CRASHES: ("p_crash", "level", "peak_g", "delta_v_kmh"),
    EventList.NEAR_CRASHES: ("p_near_crash", "p_crash", "peak_g", "speed_kmh"),
    EventList.SENSOR_FAULTS: ("p_artefact", "p_crash", "peak_g"),
}
_IMPACT_COLUMNS = "^(level|p_L.|delta_v_.*|hits|profile_.*)$"
_OMITTED_COLUMNS = {
    EventList.CRASHES: ("p_artefact",),
    EventList.NEAR_CRASHES: ("p_artefact", _IMPACT_COLUMNS),
    EventList.SENSOR_FAULTS: ("p_near_crash", _IMPACT_COLUMNS, "^direction.*$"),
}
_SORT_COLUMNS = {
    EventList.CRASHES: ("p_crash", "delta_v_kmh"),
    EventList.NEAR_CRASHES: ("p_near_crash", "peak_g"),
    EventList.SENSOR_FAULTS: ("p_crash", "peak_g"),
}


def build_event_tables(results: ScanResults) -> dict[str, pl.DataFrame]:
    """Return each list's table by file name, with the most likely event first."""
    return {
        name: build_event_table(results.select_list(event_list), results.summary, event_list).sort(
            *_SORT_COLUMNS[event_list], "id", descending=[True, True, False]
        )
        for event_list, name in FILE_NAMES.items()
    }


def build_event_table(
    queue: Sequence[ListedEvent], summary: ScanSummary, event_list: EventList = EventList.CRASHES
) -> pl.DataFrame:
    """Return a row for each event, in the order given, with the columns of `event_list`."""
    events = [listed.event for listed in queue]
    metrics = [event.metrics for event in events]
    probabilities = [event.probabilities for event in events]
    by_level = [row.by_level for row in probabilities]
    levels = summary.levels if len(summary.levels) > 1 else []
    describe_evidence = cache(format_evidence)
    probability_columns = {
        "p_crash": [row.crash for row in probabilities],
        **{f"p_{level}": [row.get(level) for row in by_level] for level in levels},
        "p_near_crash": [row.near_crash for row in probabilities],
        "p_artefact": [row.artefact for row in probabilities],
    }
    columns = {
        "id": [listed.id for listed in queue],
        "trip": [event.trip for event in events],
        "time": [event.time for event in events],
        "vehicle": [event.vehicle for event in events],
        **{name: [getattr(row, name) for row in metrics] for name in _METRIC_TYPES},
        "hits": [row.hit_count for row in metrics],
        "evidence_for": [describe_evidence(event.evidence, True) for event in events],
        "evidence_against": [describe_evidence(event.evidence, False) for event in events],
        "time_unit": [event.clock.symbol or None for event in events],
        "level": [row.level for row in probabilities],
        **probability_columns,
        **{
            f"profile_{key}": [row.record.profile.get(key) for row in queue]
            for key in summary.profile
        },
        "flags": [" ".join(list_flags(listed)) or None for listed in queue],
        "listed_for": [listed.reason for listed in queue],
        "suggested_verdict": [listed.suggested_verdict for listed in queue],
        "verdict_source": [_get_verdict_source(listed) for listed in queue],
        "log": [listed.record.log_state for listed in queue],
        "file": [listed.record.file for listed in queue],
        "also_in": ["; ".join(listed.also_in) or None for listed in queue],
        "note": [listed.note for listed in queue],
        "verdict": [listed.verdict for listed in queue],
    }
    types = _METRIC_TYPES | dict.fromkeys(probability_columns, pl.Float64) | {"hits": pl.Int64}
    if event_list == EventList.SENSOR_FAULTS:
        columns["episode_peaks"] = [listed.episode.event_count for listed in queue]
        columns["episode_s"] = [round(row.episode.end_s - row.episode.start_s, 1) for row in queue]
        types |= {"episode_peaks": pl.Int64, "episode_s": pl.Float64}
    schema = {name: types.get(name, pl.String) for name in columns}
    table = pl.DataFrame(columns, schema, strict=False)
    leading = ("id", "trip", "time", *_LEADING_COLUMNS[event_list], "verdict", "note")
    # recorded_verdict distinguishes an edited verdict cell from an exported one.
    return table.with_columns(pl.col(probability_columns).round(6)).select(
        *leading, pl.exclude(*leading, *_OMITTED_COLUMNS[event_list]), recorded_verdict="verdict"
    )


def convert_time_column(table: pl.DataFrame, queue: Sequence[ListedEvent]) -> pl.DataFrame:
    """Convert `time` from text to numbers, datetimes or times of day, if all rows are of one kind.

    Datetimes that name a zone are converted to UTC. Among mixed kinds, numbers keep their log's
    unit, and dates and times of day become seconds.
    """
    texts = table["time"]
    for dtype in (pl.Int64, pl.Float64) if len(texts) else (pl.Float64,):
        if not (numbers := texts.cast(dtype, strict=False)).has_nulls():
            return table.with_columns(numbers)
    candidates = (
        texts.str.to_datetime("%F %T%.f", time_unit="ms", strict=False),
        texts.str.to_datetime("%F %T%.f%:z", time_unit="ms", time_zone="UTC", strict=False),
        texts.str.to_time("%T%.f", strict=False),
    )
    for converted in candidates:
        if not converted.has_nulls():
            return table.with_columns(converted)
    seconds_by_id = {listed.id: listed.event.key.time_s for listed in queue}
    seconds = table["id"].replace_strict(seconds_by_id, return_dtype=pl.Float64)
    return table.with_columns(numbers.fill_null(seconds))


def _get_verdict_source(listed: ListedEvent) -> str | None:
    return listed.verdict and ("reviewer" if listed.reviewer else "claim")

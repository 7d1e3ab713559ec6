"""Phrases and table cells that several sections of the study report share."""

from collections.abc import Sequence

from reports.analysis.results import Data, Extent, Metrics, Training
from reports.core.document import Cell
from reports.core.formatting import (
    TOO_FEW,
    format_count,
    format_crash_count,
    format_interval,
    format_number,
    format_percent,
    format_probability,
)
from virem.evaluation.alarms import FalseAlarmUnit, Tally

FALSE_ALARM_TITLES: dict[FalseAlarmUnit, str] = {
    "per_1000_hours": "False alarms per 1,000 hours",
    "per_near_crash": "Alarms per near-crash",
    "per_baseline": "Alarms per baseline",
    "per_other_window": "Alarms per other window",
}


def get_group_noun(source: Data | Training) -> str:
    """Return the noun for the unit of splitting."""
    return {"vehicle": "vehicle", "trip": "trip", "both": "group"}[source["grouped_by"]]


def list_tested_levels(metrics: Metrics) -> list[str]:
    """Return the levels for which the test has a crash of that level or worse, mildest first."""
    return [row["level"] for row in metrics["scores"]["clean"] if row["events"]]


def describe_extent(extent: Extent, data: Data) -> str:
    """Return a phrase such as "12 crashes in 3 hours of driving from 5 vehicles"."""
    source = "simulated " * data["simulated"] + ("driving" if data["continuous"] else "clips")
    return (
        f"{format_crash_count(extent['crashes'])} in {format_count(extent['hours'], 'hour')} of "
        f"{source} from {format_count(extent['groups'], get_group_noun(data))}"
    )


def describe_explained_model(metrics: Metrics) -> str:
    """Say which model and windows the explanations describe."""
    if metrics["test"]["refits"]:
        return "This describes the saved model, on windows that include its training data."
    return "This describes the saved model, on the test windows."


def format_tally(tally: Tally) -> str:
    return f"{format_number(round(tally['count']))} of {format_number(round(tally['of']))}"


def format_thresholds(thresholds: Sequence[float]) -> str:
    """Format the threshold of one model, or the range of those of several refits."""
    bounds = dict.fromkeys(map(format_probability, (min(thresholds), max(thresholds))))
    return " to ".join(bounds) + " by fold" * (len(bounds) > 1)


def format_label(label: str) -> str:
    return "Crash, ungraded" if label == "crash" else label.capitalize()


def build_tally_cell(tally: Tally) -> Cell:
    """Return a proportion with its counts and interval, or only the counts if they are too few."""
    counts = {"count": tally["count"], "total": tally["of"]}
    if (share := tally["share"]) is None:
        return Cell(format_tally(tally), f"{TOO_FEW} for a rate", values={"value": None, **counts})
    return Cell(
        f"{format_tally(tally)}, {format_percent(share['value'])}",
        format_interval(share, format_percent),
        values={"value": share["value"], "low": share["low"], "high": share["high"], **counts},
    )

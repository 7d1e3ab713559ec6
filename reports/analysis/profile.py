"""The appendix on structured prediction of an event's profile."""

from reports.analysis.phrases import get_group_noun
from reports.analysis.results import Metrics
from reports.core.document import Cell, Column, Paragraph, Section, Table
from reports.core.formatting import (
    build_estimate_cell,
    format_count,
    format_crash_count,
    format_percent,
)

_METHOD_TITLES = {
    "joint": "Joint profile",
    "independent": "Independent classifiers",
    "majority": "Majority profile",
}


def build_profile_section(metrics: Metrics) -> Section | None:
    if not (result := metrics["profile"]):
        return None
    group = get_group_noun(metrics["data"])
    events = f"{format_count(result['events'], 'event')} of held-out {group}s"
    text = (
        "A structural SVM predicts an event's severity, type of conflict and driver's reaction "
        "jointly. A scan with this model lists that profile beside each detection."
    )
    if not (scores := result["scores"]):
        return Section("Event profiles", [Paragraph(f"{text} Too few to score: {events}.")])
    outputs = {name: name.capitalize() for name in scores["joint"]["accuracy"]}
    if "severity" in outputs and len(metrics["training"]["levels"]) == 1:
        outputs["severity"] = "Crash or not"
    rows: list[list[Cell | str]] = [
        [
            _METHOD_TITLES[name],
            build_estimate_cell(score["exact_match"], format_percent),
            build_estimate_cell(score["hamming"]),
            *(build_estimate_cell(score["accuracy"][output], format_percent) for output in outputs),
        ]
        for name, score in scores.items()
    ]
    caption = (
        f"Profiles of {events} ({format_crash_count(result['crashes'])}, and the rest "
        "near-crashes), with 95% intervals. Hamming distance is the number of wrong outputs, so "
        "lower is better. The last columns give each output's accuracy."
    )
    titles = "Exact match", "Hamming distance", *outputs.values()
    columns = [Column("Method"), *(Column(title, numeric=True) for title in titles)]
    return Section(
        "Event profiles", [Paragraph(text), Table(columns, rows, caption, name="profiles")]
    )

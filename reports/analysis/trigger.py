"""Tables that compare the model with SHRP2's threshold trigger."""

from reports.analysis.phrases import FALSE_ALARM_TITLES, build_tally_cell, format_thresholds
from reports.analysis.results import Metrics
from reports.core.document import Cell, Column, Table
from reports.core.formatting import (
    TOO_FEW,
    build_estimate_cell,
    format_count,
    format_decimal,
    format_interval,
    format_level_or_worse,
    format_number,
)
from virem.baselines.rules import ACCELERATION_G, BRAKING_G, LATERAL_G
from virem.evaluation.alarms import AlarmSummary, NegativeClass
from virem.evaluation.bootstrap import Estimate

METHOD_COLUMNS = Column("This model", numeric=True), Column("SHRP2's trigger", numeric=True)


def build_trigger_table(metrics: Metrics) -> Table:
    """Return each method's recall by level and its false alarms."""
    alarms = metrics["alarms"]
    methods = alarms["model"], alarms["trigger"]
    rows: list[list[Cell | str]] = [
        [
            f"Recall, {format_level_or_worse(model['level']).replace('Any', 'any')}",
            build_tally_cell(model),
            build_tally_cell(trigger),
        ]
        for model, trigger in zip(methods[0]["found"], methods[1]["found"], strict=True)
        if model["of"]
    ]
    rows += build_false_alarm_rows(metrics, methods)
    includes_variation = "resampled" in metrics["operating_point"]
    caption = (
        f"The model and SHRP2's trigger (braking beyond {BRAKING_G} g, acceleration beyond "
        f"{ACCELERATION_G} g, or lateral beyond {LATERAL_G} g for 0.2 s) on the same windows, with "
        "95% intervals. The model's threshold on P(crash), "
        f"{format_thresholds(metrics['test']['thresholds'])}, was set on training data alone"
        f"{', and the intervals include its variation' * includes_variation}. "
        f"{_describe_recall_gain(alarms['gain_in_recall'])}"
    )
    return Table([Column("Measure"), *METHOD_COLUMNS], rows, caption, name="alarms")


def build_false_alarm_rows(
    metrics: Metrics, methods: tuple[AlarmSummary, AlarmSummary]
) -> list[list[Cell | str]]:
    """Return a row for each unit of false alarms that the data supports."""
    rows: list[list[Cell | str]] = []
    units: list[NegativeClass] = ["per_near_crash"]
    if metrics["data"]["continuous"]:
        hours = format_count(metrics["test"]["hours"], "hour")
        cells = (build_estimate_cell(m["per_1000_hours"], format_number) for m in methods)
        rows.append([f"{FALSE_ALARM_TITLES['per_1000_hours']}, from {hours}", *cells])
    else:
        units += ["per_baseline", "per_other_window"]
    return rows + [
        [FALSE_ALARM_TITLES[unit], *(build_tally_cell(method[unit]) for method in methods)]
        for unit in units
        if methods[0][unit]["of"]
    ]


def build_conflict_tables(metrics: Metrics) -> list[Table]:
    """Return the recall by conflict type, or no table if the events table gives no types."""
    alarms = metrics["alarms"]
    tallies = alarms["model"]["found_by_conflict"], alarms["trigger"]["found_by_conflict"]
    rows: list[list[Cell | str]] = [
        [
            model["conflict"].capitalize() or "Not given",
            build_tally_cell(model),
            build_tally_cell(trigger),
        ]
        for model, trigger in zip(*tallies, strict=True)
    ]
    columns = [Column("Type of conflict"), *METHOD_COLUMNS]
    caption = "Recall by the events table's type of conflict, with 95% intervals."
    return [Table(columns, rows, caption, name="recall-by-conflict")] if rows else []


def _describe_recall_gain(gain: Estimate | None) -> str:
    if gain is None:
        return f"The crashes are {TOO_FEW} to compare the two."

    def format_points(fraction: float) -> str:
        return format_decimal(100 * fraction, 0)

    return (
        f"Its recall minus the trigger's is {format_points(gain['value'])} percentage points "
        f"({format_interval(gain, format_points)})."
    )

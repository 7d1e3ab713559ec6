"""The first page: the main result, its caveats, and the comparison with SHRP2's trigger."""

from reports.analysis.caveats import list_caveats
from reports.analysis.curves import render_recall_by_level, render_recall_curve
from reports.analysis.phrases import FALSE_ALARM_TITLES, format_tally, get_group_noun
from reports.analysis.results import Metrics
from reports.analysis.trigger import build_trigger_table
from reports.core.document import Fact, Figure, Highlights, Notice, Paragraph, Section
from reports.core.formatting import (
    build_estimate_cell,
    format_count,
    format_crash_count,
    format_interval,
    format_level_or_worse,
    format_number,
    format_percent,
)
from virem.evaluation.alarms import AlarmSummary
from virem.evaluation.metrics import METRICS


def build_summary_section(metrics: Metrics) -> Section:
    return Section(
        "Summary",
        [
            Paragraph(describe_result(metrics)),
            *_describe_cross_validation(metrics),
            _build_highlights(metrics),
            *_build_overview(metrics),
            Notice("Limitations", list_caveats(metrics)),
            build_trigger_table(metrics),
        ],
    )


def build_terminal_table(metrics: Metrics) -> tuple[list[str], list[list[str]]]:
    """Return the header and rows of the scores by level, for a terminal or a flow run."""
    rows = []
    for clean, noisy in zip(metrics["scores"]["clean"], metrics["scores"]["noisy"], strict=True):
        if clean["events"]:
            cells = [build_estimate_cell(clean[name]) for name in METRICS]
            texts = [cell.text for cell in (*cells, build_estimate_cell(noisy["pr_auc"]))]
            texts[0] += f" ({cells[0].note.replace(' to ', '–')})" if cells[0].note else ""
            rows.append([format_level_or_worse(clean["level"]), f"{clean['events']:,}", *texts])
    return ["Level", "Crashes", *METRICS.values(), "Noisy"], rows


def describe_result(metrics: Metrics) -> str:
    """Return the crashes found and the false alarms, of the model and of the trigger."""
    model, trigger = metrics["alarms"]["model"], metrics["alarms"]["trigger"]
    data, test = metrics["data"], metrics["test"]
    groups = "simulated " * data["simulated"] + f"{get_group_noun(data)}s"
    if metrics["training"]["recorded"]:
        groups += " that it had not seen"
    bias = " These events were themselves found by such a trigger."
    return (
        f"On {groups}, the model found {format_number(model['found'][0]['count'])} of "
        f"{format_crash_count(test['crashes'])} {_describe_false_alarms(metrics, model)}"
        f"{_describe_false_alarm_interval(metrics, model)}. SHRP2's threshold trigger found "
        f"{format_number(trigger['found'][0]['count'])} {_describe_false_alarms(metrics, trigger)}."
        f"{bias if data['label_origin'] == 'trigger' else ''}"
    )


def _describe_cross_validation(metrics: Metrics) -> list[Paragraph]:
    if not (refit_count := metrics["test"]["refits"]):
        return []
    refits = format_count(refit_count, "refit")
    return [Paragraph(f"The results are cross-validated, with {refits} of the saved model.")]


def _describe_false_alarms(metrics: Metrics, method: AlarmSummary) -> str:
    unit = metrics["alarms"]["counted"]
    if unit == "per_1000_hours":
        false_alarms = format_count(round(method["false_alarms"]), "false alarm")
        return f"with {false_alarms} in {format_count(metrics['test']['hours'], 'hour')}"
    nouns = {"per_near_crash": "near-crashes", "per_baseline": "baselines"}
    return f"and flagged {format_tally(method[unit])} {nouns.get(unit, 'other windows')}"


def _describe_false_alarm_interval(metrics: Metrics, method: AlarmSummary) -> str:
    unit = metrics["alarms"]["counted"]
    if unit == "per_1000_hours":
        rate, exposure = method[unit], metrics["test"]["hours"] / 1000
    else:
        rate, exposure = method[unit]["share"], method[unit]["of"]
    if rate is None:
        return ""
    interval = format_interval(rate, lambda value: format_number(round(value * exposure)))
    return f" (95% interval {interval})"


def _build_highlights(metrics: Metrics) -> Highlights:
    model, unit = metrics["alarms"]["model"], metrics["alarms"]["counted"]
    cells = {
        "Recall, any crash": build_estimate_cell(model["found"][0]["share"], format_percent),
        FALSE_ALARM_TITLES[unit]: (
            build_estimate_cell(model[unit], format_number)
            if unit == "per_1000_hours"
            else build_estimate_cell(model[unit]["share"], format_percent)
        ),
        "Precision": build_estimate_cell(model["precision"]["share"], format_percent),
        "PR-AUC, any crash": build_estimate_cell(metrics["scores"]["clean"][0]["pr_auc"]),
    }
    return Highlights([
        Fact(title, cell.text, f"95% interval {cell.note}" if cell.note else "for an estimate")
        for title, cell in cells.items()
    ])  # fmt: skip


def _build_overview(metrics: Metrics) -> list[Figure]:
    if not metrics["curves"]:
        return []
    pictures = [
        render_recall_curve(
            metrics["alarms"],
            metrics["curves"][0],
            level=metrics["curves"][0]["level"],
            name="overview-false-alarms",
            title="Recall against false alarms",
            is_large=True,
        )
    ]
    if len(metrics["curves"]) > 1:
        pictures.append(render_recall_by_level(metrics["alarms"]))
    caption = (
        f"The model and SHRP2's trigger on {format_crash_count(metrics['test']['crashes'])}, with "
        "95% intervals. A lower threshold moves along a curve, up and to the right."
    )
    return [Figure(pictures, caption, name="overview")]

"""The near-crash section: near-crashes against normal driving."""

from reports.analysis.curves import render_precision_recall, render_recall_curve
from reports.analysis.phrases import build_tally_cell, format_tally, format_thresholds
from reports.analysis.results import Metrics
from reports.analysis.trigger import METHOD_COLUMNS, build_false_alarm_rows
from reports.core.document import Block, Cell, Column, Figure, Paragraph, Section, Table
from reports.core.formatting import build_estimate_cell, format_count


def build_near_crash_section(metrics: Metrics) -> Section | None:
    if not (result := metrics["near_crashes"]):
        return None
    methods = result["model"], result["trigger"]
    near_crashes = format_count(result["events"], "near-crash", "near-crashes")
    introduction = Paragraph(
        f"The test has {near_crashes}, which are scored here against normal driving, without the "
        "crashes. A window that is no crash alarm is listed as a near-crash from P(near-crash) = "
        f"{format_thresholds(result['thresholds'])}, as in a scan's near_crashes.csv. The model "
        f"listed {format_tally(methods[0]['found'][0])}, and raised a crash alarm on "
        f"{round(metrics['alarms']['model']['per_near_crash']['count']):,} others."
    )
    rows: list[list[Cell | str]] = [
        ["Recall", *(build_tally_cell(method["found"][0]) for method in methods)],
        ["Precision", *(build_tally_cell(method["precision"]) for method in methods)],
        *build_false_alarm_rows(metrics, methods),
        ["PR-AUC", build_estimate_cell(result["pr_auc"]), "–"],
    ]
    caption = "Near-crash detection by the model and by SHRP2's trigger, with 95% intervals."
    table = Table([Column("Measure"), *METHOD_COLUMNS], rows, caption, name="near-crashes")
    blocks: list[Block] = [introduction, table]
    if result["pr_auc"]:
        level = methods[0]["found"][0]["level"]
        pictures = [
            render_recall_curve(
                result,
                result,
                level=level,
                name="recall-false-alarms-near-crash",
                title="Recall against false alarms",
                is_large=True,
            ),
            render_precision_recall(
                result["precision_recall"],
                level=level,
                name="precision-recall-near-crash",
                title="Precision against recall",
                is_large=True,
            ),
        ]
        caption = (
            "Near-crashes ranked by P(near-crash), with 95% intervals. The ring can lie below the "
            "curve, since a near-crash that raises a crash alarm is not listed as a near-crash."
        )
        blocks.append(Figure(pictures, caption, name="near-crash-curves"))
    return Section("Near-crashes", blocks)

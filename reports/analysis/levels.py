"""Performance by level: the four metrics, the confusion matrix, and the curves."""

from reports.analysis.curves import render_precision_recall, render_recall_curve, render_reliability
from reports.analysis.phrases import format_label, format_tally, list_tested_levels
from reports.analysis.results import Metrics
from reports.analysis.trigger import build_conflict_tables
from reports.core.document import Block, Cell, Column, Figure, Paragraph, Picture, Section, Table
from reports.core.formatting import (
    build_estimate_cell,
    format_interval,
    format_level_or_worse,
    format_list,
    format_number,
    format_percent,
)
from signals.levels import MEANINGS
from virem.evaluation.metrics import METRICS, Condition


def build_levels_section(metrics: Metrics) -> Section:
    levels = list_tested_levels(metrics)
    introduction = "Near-crashes count as normal driving here."
    if len(levels) > 1:
        meanings = format_list([f"{level} ({MEANINGS[level]})" for level in levels])
        introduction = (
            f"Crashes are graded {meanings}. Each row is a binary problem: that level or worse, "
            f"against all else. {introduction}"
        )
    blocks: list[Block] = [
        Paragraph(introduction),
        _build_scores_table(metrics),
        _build_confusion_table(metrics),
        *build_conflict_tables(metrics),
        *_build_curve_figures(metrics),
    ]
    return Section("Performance by level", blocks)


def _build_scores_table(metrics: Metrics) -> Table:
    scores = metrics["scores"]
    conditions: dict[Condition, str] = {"clean": "Clean", "noisy": f"Noise, {scores['noise_g']} g"}
    rows: list[list[Cell | str]] = [
        [
            format_level_or_worse(row["level"]),
            title,
            format_number(row["events"]),
            *(build_estimate_cell(row[name]) for name in METRICS),
        ]
        for condition, title in conditions.items()
        for row in scores[condition]
        if row["events"]
    ]
    numeric_columns = [Column(title, numeric=True) for title in ("Crashes", *METRICS.values())]
    caption = (
        "Scores on the test windows, with 95% intervals. Higher is better. PR-AUC is the average "
        "precision, and F1 is at a probability of 0.5. Brier skill and R-NLL are relative to "
        "always predicting the crash rate, which scores 0 and 1."
    )
    return Table(
        [Column("Level"), Column("Signal"), *numeric_columns], rows, caption, name="scores"
    )


def _build_confusion_table(metrics: Metrics) -> Table:
    confusion = metrics["confusion"]
    classes = ["normal", *(row["level"] for row in metrics["scores"]["clean"])]
    shown_indices = [
        index
        for index, name in enumerate(classes)
        if name in ("normal", *confusion["rows"])
        or any(counts[index] for counts in confusion["rows"].values())
    ]
    rows: list[list[Cell | str]] = []
    for label, counts in confusion["rows"].items():
        correct_class = "normal" if label == "near-crash" else label
        cells = [
            Cell(format_number(round(counts[index])), strong=classes[index] == correct_class)
            for index in shown_indices
        ]
        rows.append([format_label(label), *cells])
    caption = "Confusion matrix at the model's threshold, weighted. Correct cells are in bold."
    accuracies = [
        f"{format_tally(tally)} ({format_interval(tally['share'], format_percent)})"
        for tally in (confusion["exact"], confusion["within_one"])
        if tally["share"]
    ]
    if accuracies:
        caption += (
            f" Of the graded crashes found, {accuracies[0]} got their exact level, and "
            f"{accuracies[1]} were within one."
        )
    titles = [f"Predicted {classes[index]}" if index else "No alarm" for index in shown_indices]
    columns = [Column("Label"), *(Column(title, numeric=True) for title in titles)]
    return Table(columns, rows, caption, name="confusion")


def _build_curve_figures(metrics: Metrics) -> list[Figure]:
    pictures: list[Picture] = []
    for curves in metrics["curves"]:
        level = curves["level"]
        title = f"{format_level_or_worse(level)} (n = {format_number(curves['events'])})"
        pictures += [
            render_precision_recall(
                curves["precision_recall"],
                level=level,
                name=f"precision-recall-{level}",
                title=title,
            ),
            render_reliability(curves),
            render_recall_curve(
                metrics["alarms"],
                curves,
                level=level,
                name=f"recall-false-alarms-{level}",
                title=format_level_or_worse(level),
            ),
        ]
    caption = (
        "Left: precision against recall. Middle: reliability, where calibrated probabilities lie "
        "on the diagonal. Right: recall against false alarms as the threshold on P(crash) falls. "
        "The ring is the model's alarms, the cross is SHRP2's trigger, and the dashed line is a "
        "threshold on peak g. Bands and bars are 95% intervals."
    )
    return [Figure(pictures, caption, columns=3, name="curves")] if pictures else []

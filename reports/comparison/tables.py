"""Tables of the comparison report: scores by level, and each method's parameters and times."""

from dataclasses import replace
from typing import Any

from reports.comparison.results import Comparison, list_level_names, rank_methods, rank_pr_aucs
from reports.core.document import Cell, Column, Paragraph, Table
from reports.core.formatting import (
    build_estimate_cell,
    format_crash_count,
    format_decimal,
    format_interval,
)
from virem.evaluation.bootstrap import Estimate
from virem.evaluation.metrics import METRICS, Condition, LevelScores, Metric

NOT_APPLICABLE = "–"


def build_level_tables(results: Comparison, condition: Condition) -> list[Table | Paragraph]:
    reference = results["methods"][0]
    titles = [*METRICS.values(), "Δ PR-AUC", "Δ F1"]
    blocks: list[Table | Paragraph] = []
    for level, name in enumerate(list_level_names(results)):
        events = format_crash_count(results["test"]["events"][level])
        methods = rank_methods(results, condition, level)
        if not rank_pr_aucs(results, condition, level):
            blocks.append(Paragraph(f"Too few crashes to measure: {events}.", f"{name}."))
            continue
        rows: list[list[Cell | str]] = []
        for method in methods:
            differences = [] if method is reference else method["less_first"][condition]
            rows.append(
                [
                    method["label"],
                    *(
                        build_score_cell(method["scores"][condition], level, metric)
                        for metric in METRICS
                    ),
                    *(
                        _build_difference_cell(differences, level, metric)
                        for metric in ("pr_auc", "f1")
                    ),
                ]
            )
        columns = [Column(name), *(Column(title, numeric=True) for title in titles)]
        caption = (
            f"{name}, {condition}: {events}. Higher is better, and F1 is taken at 0.5. Δ is the "
            f"difference from {reference['label']}, in bold if its 95% interval excludes 0."
        )
        table_name = f"scores-{condition}-{methods[0]['scores'][condition][level]['level']}"
        blocks.append(Table(columns, rows, caption, sortable=True, name=table_name))
    return blocks


def build_methods_table(results: Comparison) -> Table:
    rows: list[list[Cell | str]] = [
        [
            method["label"],
            Cell(method["about"], _format_tuned_params(method["tuned"])),
            Cell(format_decimal(method["fit_s"], 1), order=method["fit_s"]),
            Cell(
                format_decimal(milliseconds := 1000 * method["predict_s_per_1000"], 1),
                order=milliseconds,
            ),
        ]
        for method in results["methods"]
    ]
    return Table(
        [
            Column("Method"),
            Column("Description"),
            Column("Fit, s", True),
            Column("Score, ms", True),
        ],
        rows,
        "Small type gives the parameters that the grid search chose. Fit time includes the search. "
        f"Scoring time is per 1,000 windows, on {results['run']['device']}. Rules give no "
        "probabilities, so they have no Brier skill or R-NLL.",
        sortable=True,
        name="methods",
    )


def _format_tuned_params(tuned: list[dict[str, Any]]) -> str:
    """Format each parameter with all the values that the splits chose for it."""
    values = {name: sorted({split[name] for split in tuned}) for name in tuned[0]}
    return "; ".join(f"{name} {', '.join(map(str, chosen))}" for name, chosen in values.items())


def build_score_cell(scores: list[LevelScores], level: int, metric: Metric) -> Cell:
    if level >= len(scores) or metric not in scores[level]:
        return Cell(NOT_APPLICABLE)
    return build_estimate_cell(scores[level][metric])


def is_significant(difference: Estimate) -> bool:
    return difference["low"] > 0 or difference["high"] < 0


def format_signed(value: float) -> str:
    return ("+" if round(value, 2) > 0 else "") + format_decimal(value)


def _build_difference_cell(differences: list[LevelScores], level: int, metric: Metric) -> Cell:
    if level >= len(differences) or (difference := differences[level][metric]) is None:
        return Cell(NOT_APPLICABLE)
    return replace(
        build_estimate_cell(difference),
        text=format_signed(difference["value"]),
        note=format_interval(difference, format_signed),
        strong=is_significant(difference),
    )

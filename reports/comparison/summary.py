"""First page of the comparison report: ranking, protocol and limitations."""

from collections.abc import Iterator

from reports.comparison.figures import build_ranking_figure
from reports.comparison.results import Comparison, list_level_names, rank_methods, rank_pr_aucs
from reports.comparison.tables import build_score_cell, format_signed, is_significant
from reports.core.document import Notice, Paragraph, Section
from reports.core.formatting import (
    format_count,
    format_crash_count,
    format_decimal,
    format_interval,
)
from virem.evaluation.metrics import MIN_EVENTS, Condition


def build_terminal_summary(results: Comparison) -> tuple[str, list[str], list[list[str]]]:
    """Return the conclusion, and the header and rows of a table of PR-AUC by level."""
    names = [name.replace(" or worse", "+") for name in list_level_names(results)]
    rows = [
        [
            method["label"],
            *(
                build_score_cell(method["scores"]["clean"], level, "pr_auc").text
                for level in range(len(names))
            ),
            build_score_cell(method["scores"]["noisy"], 0, "pr_auc").text,
            format_decimal(method["fit_s"], 1),
        ]
        for method in rank_methods(results, "clean", 0)
    ]
    return describe_ranking(results, "clean"), ["PR-AUC", *names, "Noisy", "Fit, s"], rows


def build_summary_section(results: Comparison) -> Section:
    conclusions = [
        Paragraph(describe_ranking(results, "clean")),
        Paragraph(describe_ranking(results, "noisy"), "With noise."),
    ]
    measured = rank_pr_aucs(results, "clean", 0)
    return Section(
        "Summary",
        [
            *([*conclusions, build_ranking_figure(results)] if measured else conclusions[:1]),
            Paragraph(_describe_protocol(results)),
            Notice("Limitations", list(_list_caveats(results))),
        ],
    )


def describe_ranking(results: Comparison, condition: Condition) -> str:
    reference, estimates = results["methods"][0], rank_pr_aucs(results, condition, 0)
    if not estimates:
        return f"There are too few crashes to rank the methods. A score needs {MIN_EVENTS}."
    best_method, best = estimates[0]
    data = "On simulated data, the" if results["data"]["simulated"] else "The"
    lead = (
        f"{data} highest PR-AUC for any crash is {format_decimal(best['value'])} "
        f"({format_interval(best)}), from {best_method['label']}."
    )
    best_other = next((method for method, _ in estimates if method is not reference), None)
    if (
        best_other is None
        or (difference := best_other["less_first"][condition][0]["pr_auc"]) is None
    ):
        return lead
    significance = "significant" if is_significant(difference) else "not significant"
    value, interval = format_signed(difference["value"]), format_interval(difference, format_signed)
    return (
        f"{lead} {best_other['label']} minus {reference['label']} is {value} ({interval}), "
        f"which is {significance} at the 5% level."
    )


def _describe_protocol(results: Comparison) -> str:
    test = results["test"]
    group = "vehicle" if results["data"]["grouped_by"] == "vehicle" else "trip"
    design = (
        f"by {len(test['folds'])}-fold cross-validation over"
        if len(test["folds"]) > 1
        else "on the same held-out"
    )
    return (
        f"Every method was tested {design} {format_count(test['groups'], group)}, with "
        f"{format_crash_count(test['crashes'])} among {format_count(test['windows'], 'window')}. "
        f"Each was tuned and trained without its test {group}s. Intervals are 95%, from a "
        f"bootstrap over {group}s. Differences are paired, so they can be significant even where "
        "two intervals overlap."
    )


def _list_caveats(results: Comparison) -> Iterator[Paragraph]:
    data, missed = results["data"], results["test"]["crashes_without_peak"]
    if data["simulated"]:
        yield Paragraph(
            "It favours the default VI-REM, which is pre-trained on the same simulator with other "
            "settings.",
            "This data is simulated.",
        )
    if data["grouped_by"] != "vehicle":
        yield Paragraph(
            "A vehicle may be in both the training and the test set.",
            "Some or all splits are by trip.",
        )
    if data["label_origin"] != "independent":
        yield Paragraph(
            "That overstates recall, most of all for methods like the one that found them.",
            f"Crashes were found by a {data['label_origin']}.",
        )
    if not data["continuous"]:
        yield Paragraph(
            "Precision does not transfer to continuous driving.",
            "The logs are clips around events.",
        )
    if missed:
        yield Paragraph(
            "They count as false negatives for every method.",
            f"No peak in the log: {format_crash_count(missed)}.",
        )
    yield Paragraph(
        "The default VI-REM and the feature trees also use the window's context, if the store has "
        "it. Noise is added to the window only, which favours those two.",
        "Inputs differ between methods.",
    )
    yield Paragraph(
        "The intervals cover the sampling of test data, not the variance of training.",
        "Each method ran with one seed.",
    )

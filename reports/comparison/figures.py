"""Figures of the comparison report."""

from matplotlib.axes import Axes

from reports.comparison.results import Comparison, rank_methods
from reports.core.charts import UNIT_LIMITS, render_chart, split_estimates
from reports.core.document import Figure, Picture
from reports.core.formatting import format_level_or_worse, format_list
from reports.core.palette import ACCENT_COLOUR, GRID_COLOUR, LEVEL_COLOURS, TEXT_COLOUR
from virem.evaluation.comparison import MethodResult
from virem.evaluation.metrics import CONDITIONS

LINE_STYLES = (
    (TEXT_COLOUR, "-"),
    ("#e07b00", "-"),
    ("#3d8fe0", "-"),
    ("#b8401f", "--"),
    ("#2f9c80", "-."),
    ("#8455b5", ":"),
)
"""Colour and dash of each labelled curve. Further methods are drawn in grey."""


def build_ranking_figure(results: Comparison) -> Figure:
    methods = rank_methods(results, "clean", 0)
    styles = (-0.15, ACCENT_COLOUR, "o"), (0.15, LEVEL_COLOURS["L4"], "s")

    def draw(axes: Axes) -> None:
        for condition, (shift, colour, marker) in zip(CONDITIONS, styles, strict=True):
            estimates = [method["scores"][condition][0]["pr_auc"] for method in methods]
            value, low, high = split_estimates(list(filter(None, estimates)))
            positions = [row + shift for row in range(len(methods))]
            axes.hlines(positions, low, high, colour)
            axes.plot(value, positions, marker, color=colour, label=condition.capitalize())
        axes.set_yticks(range(len(methods)), [method["label"] for method in methods])
        axes.set(xlim=(0, 1), ylim=(len(methods) - 0.5, -0.5))

    labels = format_list([method["label"] for method in methods])
    picture = render_chart(
        draw,
        name="ranking",
        alt=f"PR-AUC for any crash, highest first: {labels}.",
        x="PR-AUC, any crash",
        y="",
        size=(4.4, 0.9 + 0.2 * len(methods)),
    )
    return Figure(
        [picture], "Each method's PR-AUC for any crash, with its 95% interval.", 1, "ranking"
    )


def build_precision_recall_figures(results: Comparison) -> list[Figure]:
    """Return a figure with one panel per measurable level, or an empty list if there is none."""
    reference = results["methods"][0]
    others = [method for method in rank_methods(results, "clean", 0) if method is not reference]
    labelled, unlabelled = (
        [reference, *others[: len(LINE_STYLES) - 1]],
        others[len(LINE_STYLES) - 1 :],
    )
    levels = dict.fromkeys(
        curve["level"] for method in results["methods"] for curve in method["curves"]
    )
    caption = "Precision against recall on clean windows."
    if unlabelled:
        caption += f" The grey lines are {format_list([method['label'] for method in unlabelled])}."
    panels = [_render_curves(level, labelled, unlabelled) for level in levels]
    return [Figure(panels, caption, name="precision-recall")] if panels else []


def _render_curves(
    level: str, labelled: list[MethodResult], unlabelled: list[MethodResult]
) -> Picture:
    def draw(axes: Axes) -> None:
        for index, method in enumerate([*labelled, *unlabelled]):
            colour, dash = LINE_STYLES[index] if index < len(labelled) else (GRID_COLOUR, "-")
            for curve in (curve for curve in method["curves"] if curve["level"] == level):
                axes.step(
                    [0, *curve["recall"]],
                    [curve["precision"][0], *curve["precision"]],
                    dash,
                    color=colour,
                    linewidth=1.1,
                    zorder=50 - index,
                    label=method["label"] if index < len(labelled) else None,
                )
        axes.grid(False)
        axes.set(xlim=UNIT_LIMITS, ylim=UNIT_LIMITS)

    return render_chart(
        draw,
        name=f"precision-recall-{level}",
        title=format_level_or_worse(level),
        x="Recall (share of crashes)",
        y="Precision (share of alarms)",
        alt=f"Each method's precision against recall: {format_level_or_worse(level)}. "
        "The table of this level gives the area under each curve.",
        size=(3.3, 2.7),
        legend_columns=3,
    )

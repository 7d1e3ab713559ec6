"""Robustness: each level's PR-AUC against the strength of each sensor fault."""

from matplotlib.axes import Axes

from reports.analysis.results import Metrics
from reports.core.charts import THIRD_WIDTH_SIZE, UNIT_LIMITS, render_chart, split_estimates
from reports.core.document import Block, Cell, Column, Figure, Paragraph, Picture, Section, Table
from reports.core.formatting import format_decimal, format_level_or_worse, format_number
from reports.core.palette import LEVEL_COLOURS, LEVEL_MARKERS, MUTED_COLOUR
from virem.evaluation.robustness import BreakingPoint, FaultResult

STRENGTH_TITLES = {
    "noise": "Standard deviation",
    "dropouts": "Lost",
    "spikes": "Size of the spike",
    "offset": "Size of the offset",
    "gain": "Error",
    "rotation": "Angle",
    "clipping": "Sensor's range",
    "smoothing": "Filter width",
    "shift": "Shift",
    "lost_axis": "Affected",
}


def build_robustness_section(metrics: Metrics) -> Section | None:
    faults, noise_g = metrics["robustness"]["faults"], metrics["scores"]["noise_g"]
    if not faults or not metrics["curves"]:
        return None
    introduction = Paragraph(
        "Each fault was applied to the test windows at rising strength, after training and with a "
        "fixed seed. It changes the 5.1 s window and leaves its context clean, so a fault of the "
        "whole log may cost a model that uses the context more. Noise is tested on every window. "
        "The other faults are tested on every crash and a weighted sample of "
        f"{format_number(metrics['robustness']['normal_windows'])} normal windows, and scaled so "
        "that the clean score is that of all windows."
    )
    pictures = [_render_sweep(name, fault, noise_g) for name, fault in faults.items()]
    caption = (
        "PR-AUC against the strength of each fault, with 95% intervals. Strengths are evenly "
        f"spaced, whatever their values. A dotted line marks the {noise_g} g of noise in the table "
        "of scores."
    )
    figure = Figure(pictures, caption, columns=3, name="robustness")
    blocks: list[Block] = [introduction, figure, _build_breaking_point_table(metrics)]
    return Section("Robustness to sensor faults", blocks)


def _build_breaking_point_table(metrics: Metrics) -> Table:
    level_columns = [
        Column(format_level_or_worse(row["level"]), numeric=True)
        for row in metrics["scores"]["clean"]
        if row["pr_auc"]
    ]
    rows: list[list[Cell | str]] = [
        [
            f"{fault['label']} ({fault['unit']})",
            "Yes" if fault["seen_in_training"] else "No",
            *(
                _build_breaking_point_cell(row["tenth_lost_at"], fault["strengths"][-1])
                for row in fault["levels"]
                if row["tenth_lost_at"]
            ),
        ]
        for fault in metrics["robustness"]["faults"].values()
    ]
    caption = (
        "The strength at which PR-AUC has fallen by 10% of its clean value, interpolated, with 95% "
        "intervals. “Holds” means that it had not at the strongest fault tested."
    )
    columns = [Column("Fault"), Column("Seen in training"), *level_columns]
    return Table(columns, rows, caption, name="breaking-points")


def _build_breaking_point_cell(point: BreakingPoint, strongest: float) -> Cell:
    value, low, high = point["value"], point["earliest"], point["latest"]
    text = f"holds at {strongest:g}" if value is None else format_number(value)
    upper_bound = f"past {strongest:g}" if high is None else format_number(high)
    interval = "" if low is None else f"{format_number(low)} to {upper_bound}"
    holds_at = strongest if value is None else None
    return Cell(
        text, interval, values={"value": value, "low": low, "high": high, "holds at": holds_at}
    )


def _render_sweep(name: str, fault: FaultResult, noise_g: float) -> Picture:
    scores_by_level = {row["level"]: row["pr_auc"] for row in fault["levels"] if row["pr_auc"]}
    strengths = fault["strengths"]

    def draw(axes: Axes) -> None:
        positions = range(len(strengths) + 1)
        for level, scores in scores_by_level.items():
            value, low, high = split_estimates(scores)
            colour, marker = LEVEL_COLOURS[level], LEVEL_MARKERS[level]
            axes.fill_between(positions, low, high, color=colour, alpha=0.1, linewidth=0)
            (line,) = axes.plot(positions, value, color=colour, marker=marker, ms=2.6, linewidth=1)
            if len(scores_by_level) > 1:
                title = format_level_or_worse(level)
                line.set_label(title.replace(" or worse", "+").replace(" crash", ""))
        if name == "noise" and noise_g in strengths:
            position = 1 + strengths.index(noise_g)
            axes.axvline(position, color=MUTED_COLOUR, linestyle=":", linewidth=1)
        labels, stride = ["none", *(f"{value:g}" for value in strengths)], 1 + len(strengths) // 7
        axes.set_xticks(positions[::stride], labels[::stride], size=6.5)
        axes.set_ylim(UNIT_LIMITS)

    changes = "; ".join(
        f"{format_level_or_worse(level)} from {format_decimal(scores[0]['value'])} to "
        f"{format_decimal(scores[-1]['value'])}"
        for level, scores in scores_by_level.items()
    )
    return render_chart(
        draw,
        name=f"fault-{name}",
        title=fault["label"],
        x=f"{STRENGTH_TITLES.get(name, 'Strength')} ({fault['unit']})",
        y="PR-AUC",
        alt=f"{fault['label']}, from none to {strengths[-1]:g} {fault['unit']}. PR-AUC: {changes}.",
        size=THIRD_WIDTH_SIZE,
    )

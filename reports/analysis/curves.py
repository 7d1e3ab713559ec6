"""Performance charts: precision-recall, reliability, and recall against false alarms."""

from collections.abc import Sequence
from math import floor, log10
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from reports.analysis.phrases import FALSE_ALARM_TITLES
from reports.core.charts import THIRD_WIDTH_SIZE, UNIT_LIMITS, render_chart, split_estimates
from reports.core.document import Picture
from reports.core.formatting import format_level_or_worse, format_number, format_percent
from reports.core.palette import (
    ACCENT_COLOUR,
    LEVEL_COLOURS,
    MUTED_COLOUR,
    NORMAL_COLOUR,
    TEXT_COLOUR,
)
from virem.evaluation.alarms import AlarmSummary, FalseAlarmUnit
from virem.evaluation.bootstrap import Estimate
from virem.evaluation.curves import PrecisionPoint, RecallPoint
from virem.evaluation.near_crashes import NearCrashPerformance
from virem.evaluation.performance import AlarmComparison, LevelCurves

LARGE_SIZE = (3.3, 2.15)
TRIGGER_BAR_COLOUR = "#c3c9d3"


def render_precision_recall(
    points: Sequence[PrecisionPoint], *, level: str, name: str, title: str, is_large: bool = False
) -> Picture:
    """Plot precision against recall, in the colour of `level` unless the chart `is_large`."""

    def draw(axes: Axes) -> None:
        recall = [0, *(point["recall"] for point in points)]
        precision = [point["precision"] for point in [points[0], *points]]
        colour = ACCENT_COLOUR if is_large else LEVEL_COLOURS[level]
        _plot_steps(axes, recall, precision, colour, "pre")
        _set_unit_limits(axes)

    midpoint = min(points, key=lambda point: abs(point["recall"] - 0.5))
    return render_chart(
        draw,
        name=name,
        title=title,
        x="Recall",
        y="Precision",
        alt=f"{title}: at {format_percent(midpoint['recall'])} recall, precision is "
        f"{format_percent(midpoint['precision']['value'])}.",
        size=LARGE_SIZE if is_large else THIRD_WIDTH_SIZE,
    )


def render_reliability(curves: LevelCurves) -> Picture:
    level, bands = curves["level"], curves["reliability"]
    predicted = [band["predicted"] for band in bands]
    observed, low, high = split_estimates([band["observed"] for band in bands])

    def draw(axes: Axes) -> None:
        axes.plot((0, 1), (0, 1), color=NORMAL_COLOUR, linewidth=0.8)
        axes.vlines(predicted, low, high, color=LEVEL_COLOURS[level], linewidth=0.9)
        axes.plot(predicted, observed, "o", color=LEVEL_COLOURS[level])
        _set_unit_limits(axes)

    return render_chart(
        draw,
        name=f"reliability-{level}",
        title=format_level_or_worse(level),
        x="Predicted probability",
        y="Observed frequency",
        alt=f"Reliability: {format_level_or_worse(level)}. The highest band has a mean prediction "
        f"of {format_percent(predicted[-1])} and a frequency of {format_percent(observed[-1])}.",
        size=THIRD_WIDTH_SIZE,
    )


def render_recall_curve(
    alarms: AlarmComparison | NearCrashPerformance,
    curves: LevelCurves | NearCrashPerformance,
    *,
    level: str,
    name: str,
    title: str,
    is_large: bool = False,
) -> Picture:
    """Plot recall at `level` against false alarms. A large chart also has a legend."""
    unit = alarms["counted"]
    points = {
        "model": _get_operating_point(alarms["model"], unit, level),
        "trigger": _get_operating_point(alarms["trigger"], unit, level),
    }
    max_cost = max(points["model"][0], points["trigger"][0], alarms["one_false_alarm"])
    x_limit = 8 * max_cost if unit == "per_1000_hours" else 1

    def extend_to_limits(curve: list[RecallPoint]) -> tuple[list[float], list[Estimate]]:
        cost = [0, *(point["false_alarms"] for point in curve)]
        recall = [Estimate(value=0, low=0, high=0), *(point["recall"] for point in curve)]
        return [*cost, max(x_limit, cost[-1])], [*recall, recall[-1]]

    def draw(axes: Axes) -> None:
        colour = ACCENT_COLOUR if is_large else LEVEL_COLOURS[level]
        _plot_steps(axes, *extend_to_limits(curves["recall"]), colour, "post")
        cost, recall = extend_to_limits(curves["recall_of_peak_g"])
        values = [estimate["value"] for estimate in recall]
        axes.step(cost, values, "--", where="post", color=MUTED_COLOUR, linewidth=0.8)
        for point, marker in zip(points.values(), "ox", strict=True):
            axes.plot(*point, marker, color=TEXT_COLOUR, ms=4.5, mfc="white", clip_on=False)
        if is_large:
            labels = "Model", "Peak g", "Model's threshold", "Trigger"
            for line, label in zip(axes.lines, labels, strict=True):
                line.set_label(label)
        _set_symlog_scale(axes, alarms["one_false_alarm"], x_limit)
        axes.set_ylim(UNIT_LIMITS)

    description = "; ".join(
        f"the {method} finds {format_percent(recall)} at {format_number(cost)}"
        for method, (cost, recall) in points.items()
    )
    return render_chart(
        draw,
        name=name,
        title=title,
        x=FALSE_ALARM_TITLES[unit],
        y="Recall",
        alt=f"{title}, in {FALSE_ALARM_TITLES[unit].lower()}: {description}.",
        size=LARGE_SIZE if is_large else THIRD_WIDTH_SIZE,
    )


def render_recall_by_level(alarms: AlarmComparison) -> Picture:
    model, trigger = (
        {format_level_or_worse(row["level"]): row["share"] for row in rows if row["share"]}
        for rows in (alarms["model"]["found"], alarms["trigger"]["found"])
    )

    def draw(axes: Axes) -> None:
        series = [
            ("Model", model, ACCENT_COLOUR, -0.19),
            ("Trigger", trigger, TRIGGER_BAR_COLOUR, 0.19),
        ]
        for label, recalls, colour, offset in series:
            positions = np.arange(len(recalls)) + offset
            value, low, high = split_estimates(list(recalls.values()))
            axes.bar(positions, value, 0.36, color=colour, label=label)
            axes.vlines(positions, low, high, color=TEXT_COLOUR, linewidth=0.8)
        axes.set_xticks(range(len(model)), model, size=6.5)
        axes.set_ylim(0, UNIT_LIMITS[1])
        axes.xaxis.grid(False)

    description = "; ".join(
        f"{level}, {format_percent(recall['value'])} against "
        f"{format_percent(trigger[level]['value'])}"
        for level, recall in model.items()
    )
    return render_chart(
        draw,
        name="overview-levels",
        title="Recall by level",
        x="Level",
        y="Recall",
        alt=f"The model's recall against the trigger's: {description}.",
        size=LARGE_SIZE,
    )


def _get_operating_point(
    method: AlarmSummary, unit: FalseAlarmUnit, level: str
) -> tuple[float, float]:
    """Return the false alarms in `unit`, and the recall at `level`."""
    tally = next(row for row in method["found"] if row["level"] == level)
    if unit == "per_1000_hours":
        estimate = method[unit]
        rate = estimate["value"] if estimate else 0
    else:
        rate = method[unit]["count"] / method[unit]["of"]
    return rate, tally["count"] / tally["of"]


def _set_symlog_scale(axes: Axes, one_false_alarm: float, x_limit: float) -> None:
    """Make x logarithmic from about one false alarm up, and linear from there to zero."""
    first_decade = 10.0 ** round(log10(one_false_alarm))
    axes.set_xscale("symlog", linthresh=first_decade, linscale=0.8)
    decades = first_decade * 10.0 ** np.arange(floor(log10(x_limit / first_decade) + 1e-9) + 1)
    character_count = sum(len(format_number(tick)) for tick in decades)
    is_crowded = character_count > 7 * axes.figure.bbox.width / axes.figure.dpi
    axes.set(xticks=[0, *decades[:: -2 if is_crowded else -1]], xlim=(0, x_limit))


def _plot_steps(
    axes: Axes, x: list[float], y: Sequence[Estimate], colour: str, step: Literal["pre", "post"]
) -> None:
    value, low, high = split_estimates(y)
    axes.fill_between(x, low, high, step=step, color=colour, alpha=0.18, linewidth=0)
    axes.plot(x, value, drawstyle=f"steps-{step}", color=colour)


def _set_unit_limits(axes: Axes) -> None:
    axes.set(xlim=UNIT_LIMITS, ylim=UNIT_LIMITS, xticks=np.linspace(0, 1, 6))

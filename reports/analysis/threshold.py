"""The appendix on the alarm threshold and CONE's search for it."""

import numpy as np
from matplotlib.axes import Axes

from reports.analysis.phrases import get_group_noun
from reports.analysis.results import Metrics
from reports.core.charts import FULL_WIDTH_SIZE, render_chart
from reports.core.document import Figure, Paragraph, Section
from reports.core.formatting import format_count, format_decimal, format_probability
from reports.core.palette import ACCENT_COLOUR, NORMAL_COLOUR, TEXT_COLOUR
from virem.cone.search import Cone, CostSearch


def build_threshold_section(metrics: Metrics) -> Section | None:
    if not (point := metrics["operating_point"]):
        return None
    search, beta = CostSearch(tuple(Cone(**cone) for cone in point["cones"])), f"{point['beta']:g}"
    text = (
        f"The saved model's threshold on P(crash) is {format_probability(point['threshold'])}. It "
        f"was chosen on the training data for the F-measure with β = {beta}, where it gives "
        f"Fβ = {format_decimal(point['f_beta'], 3)} and no threshold can exceed "
        f"{format_decimal(point['bound'], 3)}."
    )
    if resampled := point.get("resampled"):
        text += (
            " The sample's optimum has a high variance, so the threshold is the optimum for "
            "calibrated probabilities, Fβ / (1 + β²), clipped to the range that the data supports. "
            f"With the training {get_group_noun(metrics['training'])}s resampled, it ranges from "
            f"{format_probability(resampled[0])} to {format_probability(resampled[-1])}."
        )
    text += " Another --beta changes the threshold, and no probability."
    picture = render_chart(
        lambda axes: _draw_cones(axes, search),
        name="cones",
        alt=f"{format_count(len(search.cones), 'trial')} of costs and their cones. {text}",
        x="Cost of a false alarm, t",
        y=f"Fβ on the training data, β = {beta}",
        size=FULL_WIDTH_SIZE,
    )
    caption = (
        "CONE's search (Bascol et al., 2019). The trial at t takes the threshold of least cost "
        "when a false alarm costs t and a miss 1 + β² − t. Each trial gives a cone. No score can "
        "exceed the maximum of their lower envelope, and the next trial is made near it. "
        "Elsewhere a trial may lie above the envelope. The first trials are numbered."
    )
    figure = Figure([picture], caption, columns=1, name="threshold-search")
    return Section("The alarm threshold", [Paragraph(text), figure])


def _draw_cones(axes: Axes, search: CostSearch) -> None:
    costs, scores = zip(*((cone.t, cone.f) for cone in search.cones), strict=True)
    grid = np.union1d(np.linspace(0, 1, 401), costs)
    for cone in search.cones:
        axes.plot(grid, cone.compute_bound(grid), color=NORMAL_COLOUR, linewidth=0.6)
    envelope = search.compute_envelope(grid)
    axes.fill_between(
        grid, envelope, 2, color=ACCENT_COLOUR, alpha=0.1, lw=0, label="Inside a cone"
    )
    axes.plot(grid, envelope, color=ACCENT_COLOUR, label="Envelope")
    axes.plot(costs, scores, "o", color=TEXT_COLOUR, label="Trial")
    axes.plot(search.best.t, search.best.f, "*", color=ACCENT_COLOUR, markersize=9, label="Best")
    for number, cone in enumerate(search.cones[:3], start=1):
        axes.annotate(str(number), (cone.t, cone.f), (-2, -11), textcoords="offset points")
    axes.set(xlim=(0, 1), ylim=(max(0, min(scores) - 0.05), min(1.01, max(scores) + 0.15)))

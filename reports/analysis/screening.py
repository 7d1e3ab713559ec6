"""Feature screening by DC-SIS: the feature-by-time maps, and the tables of selected terms."""

import numpy as np
from matplotlib.axes import Axes

from reports.analysis.phrases import describe_explained_model
from reports.analysis.results import Metrics
from reports.core.charts import render_chart
from reports.core.document import Cell, Column, Figure, Paragraph, Picture, Section, Table
from reports.core.formatting import build_estimate_cell, format_decimal, format_list, format_number
from reports.core.palette import AXIS_NAMES, TEXT_COLOUR
from reports.core.svg import WINDOW_TIMES_S
from signals.trip import AXES
from virem.evaluation.bootstrap import Estimate
from virem.explain.latents import ScreenedTarget

MAP_SIZE = (3.3, 1.25)


def build_map_section(metrics: Metrics) -> Section | None:
    screening, recorded_axes = metrics["screening"], metrics["data"]["axes"]
    targets = _name_levels(metrics) | _name_latents(metrics)
    if not targets:
        return None
    text = (
        "The maps show how strongly the model's output depends on each axis at each time, by "
        "distance correlation, which is 0 for independence and at most 1. For a level, the target "
        "is the log-odds of that level or worse, on normal windows and crashes of that level. For "
        "a latent, it is the latent's mean, on normal windows and all crashes. Neighbouring "
        "samples are correlated, so read a map by region. The window's context is not screened. "
        f"{describe_explained_model(metrics)}"
    )
    max_correlation = max(np.max(target["map"]) for target in targets.values())
    pictures = [
        _render_map(name, target, recorded_axes, max_correlation)
        for name, target in targets.items()
    ]
    caption = (
        "Each input's distance correlation with the target, by axis and time. Dots mark the inputs "
        "of the terms that screening selected most often."
    )
    if len(recorded_axes) < len(AXES):
        caption += " Grey is an axis that was not recorded."
    if omitted := [t["target"] for t in screening["levels"] if t["events"] and t["terms"] is None]:
        caption += f" Too few crashes for a map: {format_list(omitted)}."
    figure = Figure(pictures, caption, name="feature-time-map")
    return Section("Features by time", [Paragraph(text), figure])


def build_terms_section(metrics: Metrics) -> Section | None:
    screening = metrics["screening"]
    targets = _name_levels(metrics) | _name_latents(metrics)
    if not targets:
        return None
    text = (
        "Distance correlation screening (DC-SIS) ranked the window's "
        f"{format_number(screening['inputs'])} inputs and their "
        f"{format_number(screening['products'])} pairwise products in each of "
        f"{screening['groups']} groups of up to {screening['group_size']} windows, and selected "
        f"the best {screening['kept']} of each group."
    )
    rows: list[list[Cell | str]] = [
        [
            Cell(name, strong=rank == 0),
            " × ".join(
                f"{factor['axis']}({format_decimal(factor['seconds'], 1)} s)"
                for factor in term["inputs"]
            ),
            format_number(target["events"]),
            format_number(term["chosen"]),
            _build_correlation_cell(term["correlation"]),
            Cell(format_decimal(term["coefficient"], 3), values={"value": term["coefficient"]}),
        ]
        for name, target in targets.items()
        for rank, term in enumerate(target["terms"] or ())
    ]
    caption = (
        "The terms selected most often for each target. x(0.1 s) is axis x, 0.1 s after the peak. "
        "The correlation is the mean over the groups, with its range. The coefficient is from a "
        "linear regression of the target on these terms, per g or g²."
    )
    titles = "Crashes", "Groups selecting it", "Correlation", "Coefficient"
    columns = [Column("Target"), Column("Term"), *(Column(title, numeric=True) for title in titles)]
    table = Table(columns, rows, caption, name="screened-terms")
    return Section("Screened terms", [Paragraph(text), table])


def _build_correlation_cell(correlation: Estimate) -> Cell:
    cell = build_estimate_cell(correlation)
    return Cell(f"{cell.text} ({cell.note})", values=cell.values)


def _name_levels(metrics: Metrics) -> dict[str, ScreenedTarget]:
    targets = metrics["screening"]["levels"]
    return {target["target"].capitalize(): target for target in targets if target["terms"]}


def _name_latents(metrics: Metrics) -> dict[str, ScreenedTarget]:
    targets = metrics["screening"]["latents"]
    return {f"Latent {target['target']}": target for target in targets if target["terms"]}


def _render_map(
    name: str, target: ScreenedTarget, recorded_axes: list[str], max_correlation: float
) -> Picture:
    values = np.array(target["map"])
    values[[axis not in recorded_axes for axis in AXES]] = np.nan
    terms = target["terms"] or []
    selected_inputs = {
        (factor["seconds"], AXES.index(factor["axis"]))
        for term in terms
        for factor in term["inputs"]
    }

    def draw(axes: Axes) -> None:
        axes.grid(False)
        axes.set_facecolor("#e3e5e9")
        mesh = axes.pcolormesh(
            WINDOW_TIMES_S,
            range(3),
            values,
            cmap="YlGnBu",
            vmin=0,
            vmax=max_correlation,
            edgecolors="face",
            linewidth=0.1,
        )
        times, rows = np.transpose(sorted(selected_inputs))
        axes.scatter(times, rows, s=7, color="white", edgecolors=TEXT_COLOUR, linewidths=0.5)
        axes.set_yticks(range(3), AXIS_NAMES)
        axes.invert_yaxis()
        colour_bar = axes.figure.colorbar(
            mesh, label="Correlation", aspect=9, pad=0.02, drawedges=False
        )
        assert colour_bar.solids is not None
        colour_bar.solids.set(rasterized=False, edgecolor="face")
        colour_bar.outline.set_visible(False)

    axis, sample = np.unravel_index(np.nanargmax(values), values.shape)
    return render_chart(
        draw,
        name=f"map-{target['target']}",
        title=name,
        x="Time from the peak (s)",
        y="",
        alt=f"Distance correlation of each input with {name}. It is highest, at "
        f"{format_decimal(values[axis, sample])}, for {AXIS_NAMES[axis]} at "
        f"{format_decimal(WINDOW_TIMES_S[sample], 1)} s.",
        size=MAP_SIZE,
    )

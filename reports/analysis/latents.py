"""The appendix on latents: their densities over the fitted prior, and each monotone f_j."""

import numpy as np
from matplotlib.axes import Axes

from reports.analysis.phrases import describe_explained_model
from reports.analysis.results import Metrics
from reports.core.charts import FULL_WIDTH_SIZE, render_chart
from reports.core.document import Block, Figure, Paragraph, Picture, Section
from reports.core.formatting import format_decimal, format_list, format_number
from reports.core.palette import (
    ACCENT_COLOUR,
    LEVEL_COLOURS,
    LEVEL_MARKERS,
    MUTED_COLOUR,
    NORMAL_COLOUR,
    TEXT_COLOUR,
)
from virem.explain.latents import LatentSummary

CLASS_COLOURS = LEVEL_COLOURS | {"normal": NORMAL_COLOUR}
SCORE_STYLES = {
    "crash": ("Crash", ACCENT_COLOUR, "-"),
    "severity": ("Severity, given a crash", TEXT_COLOUR, "--"),
}
PANEL_SIZE = (3.3, 2.0)


def build_latents_section(metrics: Metrics) -> Section:
    latents = metrics["latents"]
    is_monotone = bool(latents[0]["effects"])
    text = f"The model encodes each window as {format_number(len(latents))} latent variables. "
    if is_monotone:
        text += "A monotone function of each adds to the log-odds. "
    caption = (
        "Each latent's density by class, over the fitted prior (dashed), on a logarithmic scale. "
        "A class with too few windows is omitted."
    )
    blocks: list[Block] = [
        Paragraph(text + describe_explained_model(metrics)),
        Figure(list(map(_render_densities, latents)), caption, name="latent-densities"),
    ]
    if is_monotone:
        pictures = [_render_effects(latent, latents) for latent in latents]
        caption = "The monotone function f by which each latent adds to the log-odds."
        blocks.append(Figure(pictures, caption, name="latent-effects"))
    if len(latents) > 1 and latents[0]["classes"]:
        points = metrics.get("particulars", {}).get("latents", {})
        caption = (
            "The first two latents. Crosses span the 10th to the 90th percentile of each class, "
            "and grey lines are contours of the prior, a factor of ten apart."
        )
        picture = _render_plane(latents[0], latents[1], points)
        blocks.append(Figure([picture], caption, columns=1, name="latent-plane"))
    return Section("Latents", blocks)


def _render_densities(latent: LatentSummary) -> Picture:
    def draw(axes: Axes) -> None:
        for name, distribution in latent["classes"].items():
            curve, colour = (latent["grid"], distribution["density"]), CLASS_COLOURS[name]
            if name == "normal":
                axes.fill_between(*curve, alpha=0.4, linewidth=0, color=colour, label=name)
            else:
                mode, marker = [np.argmax(distribution["density"])], LEVEL_MARKERS[name]
                axes.plot(*curve, marker=marker, markevery=mode, ms=4, color=colour, label=name)
        axes.plot(
            latent["grid"], latent["prior"], "--", color=MUTED_COLOUR, linewidth=1, label="prior"
        )
        max_density = max(
            [
                *latent["prior"],
                *(max(distribution["density"]) for distribution in latent["classes"].values()),
            ]
        )
        axes.set(yscale="log", ylim=(max_density / 2000, max_density * 1.5))

    return render_chart(
        draw,
        name=f"latent-{latent['latent']}",
        x=f"Latent {latent['latent']} (no unit)",
        y="Density",
        alt=f"The density of {latent['latent']} by level, over its prior. "
        f"{_describe_medians(latent)}",
        size=PANEL_SIZE,
        legend_columns=7,
    )


def _render_effects(latent: LatentSummary, latents: list[LatentSummary]) -> Picture:
    """All `latents` share the y scale, so that their effects can be compared."""
    all_effects = [values for other in latents for values in other["effects"].values()]

    def draw(axes: Axes) -> None:
        for score, values in latent["effects"].items():
            title, colour, dash = SCORE_STYLES[score]
            axes.plot(latent["grid"], values, dash, color=colour, label=title)
        axes.update_datalim([(0, np.min(all_effects)), (0, np.max(all_effects))], updatex=False)

    ranges = format_list([
        f"from {format_decimal(values[0], 1)} to {format_decimal(values[-1], 1)} for {score}"
        for score, values in latent["effects"].items()
    ])  # fmt: skip
    return render_chart(
        draw,
        name=f"effect-{latent['latent']}",
        x=f"Latent {latent['latent']} (no unit)",
        y="f (log-odds)",
        alt=f"What {latent['latent']} adds to the log-odds as it rises: {ranges}.",
        size=PANEL_SIZE,
    )


def _render_plane(
    first: LatentSummary, second: LatentSummary, points: dict[str, list[list[float]]]
) -> Picture:
    def draw(axes: Axes) -> None:
        axes.grid(False)
        prior = np.log10(np.outer(second["prior"], first["prior"]) + 1e-300)
        contour_levels = prior.max() - np.arange(5, 0, -1)
        axes.contour(
            first["grid"],
            second["grid"],
            prior,
            contour_levels,
            colors=NORMAL_COLOUR,
            linewidths=0.5,
            linestyles="-",
        )
        for name, coordinates in points.items():
            x, y = np.transpose(coordinates)[:2]
            marker = LEVEL_MARKERS.get(name, ".")
            axes.plot(
                x, y, marker, color=CLASS_COLOURS[name], ms=2.8, markeredgewidth=0, alpha=0.45
            )
        for name, x_distribution in first["classes"].items():
            y_distribution, colour = second["classes"][name], CLASS_COLOURS[name]
            x, y, marker = (
                x_distribution["median"],
                y_distribution["median"],
                LEVEL_MARKERS.get(name, "o"),
            )
            axes.plot((x_distribution["p10"], x_distribution["p90"]), (y, y), color=colour)
            axes.plot((x, x), (y_distribution["p10"], y_distribution["p90"]), color=colour)
            axes.plot(x, y, marker, color=colour, ms=6, markeredgecolor="white", label=name)

    return render_chart(
        draw,
        name="latent-plane",
        x=f"Latent {first['latent']} (no unit)",
        y=f"Latent {second['latent']} (no unit)",
        alt=f"The levels in the first two latents. {_describe_medians(first)} "
        f"{_describe_medians(second)}",
        size=FULL_WIDTH_SIZE,
        legend_columns=6,
    )


def _describe_medians(latent: LatentSummary) -> str:
    medians = [
        f"{format_decimal(distribution['median'], 1)} for {name}"
        for name, distribution in latent["classes"].items()
    ]
    return f"The median of {latent['latent']} is {format_list(medians)}." if medians else ""

"""Matplotlib charts in the reports' style. `reports.core.svg` avoids matplotlib's import time."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from threading import Lock
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reports.core.document import Picture
from reports.core.palette import GRID_COLOUR, MUTED_COLOUR, SANS_FONTS, TEXT_COLOUR
from virem.evaluation.bootstrap import Estimate

HALF_WIDTH_SIZE = (3.3, 2.45)
THIRD_WIDTH_SIZE = (2.2, 1.85)
FULL_WIDTH_SIZE = (4.6, 2.7)
"""Sizes in inches, for figures of two columns, three and one. Wider is unreadable on a phone."""
UNIT_LIMITS = (-0.02, 1.02)
"""Limits for an axis from 0 to 1, with a margin so that lines at 0 and 1 are not clipped."""

_STYLE: dict[str, Any] = {
    "font.sans-serif": list(SANS_FONTS),
    "font.size": 7.5,
    "text.color": TEXT_COLOUR,
    "text.parse_math": False,
    "figure.constrained_layout.w_pad": 0.06,
    "svg.fonttype": "none",
    "svg.hashsalt": "virem",
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.labelcolor": MUTED_COLOUR,
    "axes.edgecolor": MUTED_COLOUR,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": GRID_COLOUR,
    "grid.linewidth": 0.4,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.2,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 0.9,
    **{f"{axis}tick.color": MUTED_COLOUR for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
}
_STYLE_LOCK = Lock()  # matplotlib's rcParams are global to the process.


@contextmanager
def apply_chart_style() -> Iterator[None]:
    """Set matplotlib's rcParams to the reports' style within the block."""
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]):
        yield


def render_chart(
    draw: Callable[[Axes], object],
    *,
    name: str,
    alt: str,
    x: str,
    y: str,
    title: str = "",
    size: tuple[float, float] = HALF_WIDTH_SIZE,
    legend_columns: int = 5,
) -> Picture:
    """Render a chart as SVG.

    Args:
        draw: Plots on the axes. Artists that it labels are listed in a legend below them.
        name, alt: See `Picture`.
        x, y: The axis labels.
        title: Default "", for none.
        size: The width and height in inches. Default `HALF_WIDTH_SIZE`.
        legend_columns: The maximum number of legend entries in a row. Default 5.
    """
    with apply_chart_style(), warnings.catch_warnings():
        # Text is not converted to paths, so the browser or Typst chooses its font.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(size, layout="constrained")
        axes = figure.add_subplot(xlabel=x, ylabel=y, title=title)
        draw(axes)
        _format_log_ticks(axes)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(loc="outside lower center", ncols=legend_columns, borderpad=0)
        svg = StringIO()
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    text = svg.getvalue()
    return Picture(text[text.index("<svg") :], alt, name)


def split_estimates(estimates: Sequence[Estimate]) -> tuple[list[float], list[float], list[float]]:
    """Return the values, the lower bounds and the upper bounds of `estimates`."""
    return (
        [estimate["value"] for estimate in estimates],
        [estimate["low"] for estimate in estimates],
        [estimate["high"] for estimate in estimates],
    )


def _format_log_ticks(axes: Axes) -> None:
    """Label logarithmic axes in decimals, since the default labels need `text.parse_math`."""
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() in ("log", "symlog"):
            axis.set_major_formatter(lambda value, _: f"{value:,.12g}".replace("-", "−"))
            axis.minorticks_off()

"""A rectangular plot area with linear scales and labelled axes, on an SVG canvas."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reports.core.palette import GRID_COLOUR, MUTED_COLOUR
from reports.core.svg import SvgCanvas, compute_ticks

LEFT_MARGIN, RIGHT_MARGIN, TOP_MARGIN, BOTTOM_MARGIN = 32, 8, 16, 23


@dataclass(frozen=True)
class PlotArea:
    canvas: SvgCanvas
    x_range: tuple[float, float]
    y_range: tuple[float, float]

    def scale_x(self, values: ArrayLike) -> np.ndarray:
        return np.interp(values, self.x_range, (LEFT_MARGIN, self.canvas.width - RIGHT_MARGIN))

    def scale_y(self, values: ArrayLike) -> np.ndarray:
        return np.interp(values, self.y_range, (self.canvas.height - BOTTOM_MARGIN, TOP_MARGIN))

    def draw_axes(
        self, x_label: str, y_label: str, x_ticks: Iterable[tuple[float, str]] | None = None
    ) -> None:
        """Draw the grid, the ticks and the labels. `x_ticks` defaults to round numbers."""
        canvas = self.canvas
        (left, right), (bottom, top) = self.scale_x(self.x_range), self.scale_y(self.y_range)
        for value, text in _build_ticks(self.y_range):
            y = float(self.scale_y(value))
            canvas.add_line((left, right), (y, y), GRID_COLOUR, stroke_width=0.5)
            canvas.add_text(left - 3, y + 2.5, text, "end")
        canvas.add_line((left, right), (bottom, bottom), MUTED_COLOUR, stroke_width=0.6)
        for value, text in x_ticks or _build_ticks(self.x_range):
            x = float(self.scale_x(value))
            canvas.add_line((x, x), (bottom, bottom + 2.5), MUTED_COLOUR, stroke_width=0.6)
            canvas.add_text(x, bottom + 10.5, text)
        canvas.add_text((left + right) / 2, canvas.height - 3, x_label)
        canvas.add_text(-(top + bottom) / 2, 8, y_label, transform="rotate(-90)")

    def draw_line(
        self,
        xs: ArrayLike,
        ys: ArrayLike,
        colour: str,
        max_gap: float = np.inf,
        **style: float | str,
    ) -> None:
        """Draw a line in data coordinates, broken where x steps by more than `max_gap`."""
        breaks = np.flatnonzero(np.diff(xs) > max_gap) + 1
        segments = (np.split(values, breaks) for values in (self.scale_x(xs), self.scale_y(ys)))
        for segment_xs, segment_ys in zip(*segments, strict=True):
            self.canvas.add_line(segment_xs, segment_ys, colour, **style)

    def draw_legend_entry(self, x: float, text: str, colour: str, **style: float | str) -> None:
        """Draw a sample line and its name above the plot, `x` points from its left edge."""
        x, y = LEFT_MARGIN + x, TOP_MARGIN - 8
        self.canvas.add_line((x, x + 12), (y, y), colour, **style)
        self.canvas.add_text(x + 15, y + 2.5, text, "start")


def _build_ticks(limits: tuple[float, float]) -> list[tuple[float, str]]:
    return [(value, f"{value + 0:g}".replace("-", "−")) for value in compute_ticks(*limits)]

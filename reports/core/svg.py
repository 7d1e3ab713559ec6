"""Small plots written directly as SVG, for pages with too many of them for matplotlib."""

from collections.abc import Iterable
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from reports.core.document import Picture
from reports.core.palette import (
    AXIS_COLOURS,
    AXIS_DASHES,
    AXIS_NAMES,
    GRID_COLOUR,
    MUTED_COLOUR,
    SANS_FONTS,
    TEXT_COLOUR,
)
from signals.trip import RATE_HZ
from signals.windows import CENTRE, LENGTH

WINDOW_TIMES_S = (np.arange(LENGTH) - CENTRE) / RATE_HZ


class SvgCanvas:
    """A canvas with coordinates in points from its top left corner. A page is 480 points wide."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self.elements: list[str] = []

    def add_element(self, tag: str, text: str = "", **attributes: float | str) -> None:
        """Add an SVG element. Underscores in attribute names become hyphens."""
        markup = "".join(
            f' {name.replace("_", "-")}="{escape(v) if isinstance(v, str) else f"{v:.4g}"}"'
            for name, v in attributes.items()
        )
        self.elements.append(f"<{tag}{markup}>{escape(text)}</{tag}>")

    def add_line(
        self, xs: Iterable[float], ys: Iterable[float], colour: str, **attributes: float | str
    ) -> None:
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        self.add_element(
            "polyline", "", **{"fill": "none", "stroke": colour, "points": points, **attributes}
        )

    def add_text(
        self, x: float, y: float, text: str, anchor: str = "middle", **attributes: float | str
    ) -> None:
        self.add_element(
            "text",
            text,
            **{"x": x, "y": y, "text_anchor": anchor, "fill": MUTED_COLOUR, **attributes},
        )

    def to_picture(self, alt: str, name: str = "") -> Picture:
        start_tag = (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {self.width} {self.height}" '
            f'font-family="{", ".join(SANS_FONTS)}, sans-serif" font-size="7.5" '
            'stroke-linejoin="round">'
        )
        return Picture(f"{start_tag}{''.join(self.elements)}</svg>", alt, name)


def render_trace(
    window: np.ndarray,
    axes: ArrayLike = (True, True, True),
    *,
    title: str = "",
    name: str = "",
    emphasis: np.ndarray | None = None,
    overlay: tuple[int, np.ndarray] | None = None,
    width: float = 240,
    height: float = 130,
) -> Picture:
    """Plot a window, with one line for each recorded axis.

    Args:
        window: float array of shape (51, 3), in g. NaN at either end is left blank.
        axes: bool array of shape (3,), the recorded axes. Default all.
        title: Default "", for none.
        name: See `Picture`. Default "".
        emphasis: float array of shape (51,) in [0, 1], drawn as shading. Default None.
        overlay: A start index and a (length, 3) pattern, drawn as a wide band. Default None.
        width, height: In points. Default 240 by 130.
    """
    canvas = SvgCanvas(width, height)
    left, right, top, bottom = 34, width - 4, 28 if title else 16, height - 23
    samples = window if overlay is None else np.vstack([window, overlay[1]])
    low, high = min(np.nanmin(samples), -0.2), max(np.nanmax(samples), 0.2)
    low, high = low - 0.05 * (high - low), high + 0.05 * (high - low)
    xs = np.linspace(left, right, LENGTH)

    def scale_y(g: np.ndarray) -> np.ndarray:
        return bottom + (g - low) / (high - low) * (top - bottom)

    if emphasis is not None:
        step = xs[1] - xs[0]
        for x, share in zip(xs[emphasis > 0.05], emphasis[emphasis > 0.05], strict=True):
            box = {"x": x - step / 2, "y": top, "width": step, "height": bottom - top}
            canvas.add_element("rect", "", **box, fill="#f5d547", opacity=0.6 * share)

    ticks = compute_ticks(low, high)
    for g, y in zip(ticks, scale_y(ticks), strict=True):
        canvas.add_line((left, right), (y, y), GRID_COLOUR, stroke_width=0.5)
        canvas.add_text(left - 3, y + 2.5, _format_tick(g), "end")
    canvas.add_line((left, right), (bottom, bottom), MUTED_COLOUR, stroke_width=0.6)
    for second, x in zip(WINDOW_TIMES_S[5::RATE_HZ], xs[5::RATE_HZ], strict=True):
        canvas.add_line((x, x), (bottom, bottom + 2.5), MUTED_COLOUR, stroke_width=0.6)
        canvas.add_text(x, bottom + 10.5, _format_tick(second))
    canvas.add_text((left + right) / 2, height - 3, "Time from the peak (s)")
    canvas.add_text(-(top + bottom) / 2, 8, "Acceleration (g)", transform="rotate(-90)")
    if title:
        canvas.add_text(
            left, 9, title, "start", fill=TEXT_COLOUR, font_weight="bold", font_size=8.5
        )

    recorded_axes, known_mask = np.flatnonzero(axes), ~np.isnan(window).any(axis=1)
    window = window[known_mask]
    if overlay is not None:
        start, pattern = overlay
        for axis in recorded_axes[::-1]:
            band = xs[start : start + len(pattern)], scale_y(pattern[:, axis])
            canvas.add_line(*band, AXIS_COLOURS[axis], stroke_width=4, opacity=0.3)
    for axis in recorded_axes[::-1]:
        stroke: dict[str, float | str] = {
            "stroke_width": 1.1,
            "stroke_dasharray": AXIS_DASHES[axis],
        }
        legend_x = left + (0, 60, 103)[axis]
        canvas.add_line(xs[known_mask], scale_y(window[:, axis]), AXIS_COLOURS[axis], **stroke)
        canvas.add_line((legend_x, legend_x + 12), (top - 8, top - 8), AXIS_COLOURS[axis], **stroke)
        canvas.add_text(legend_x + 15, top - 5.5, AXIS_NAMES[axis], "start")

    ranges = "; ".join(
        f"{AXIS_NAMES[axis]} from {window[:, axis].min():.2f} to {window[:, axis].max():.2f} g"
        for axis in recorded_axes
    )
    return canvas.to_picture(f"{title or 'Acceleration'}, over five seconds: {ranges}.", name)


def compute_ticks(low: float, high: float) -> np.ndarray:
    """Return up to six ticks in [low, high], spaced by 1, 2 or 5 times a power of ten."""
    power = 10 ** np.floor(np.log10((high - low) / 5))
    step = next(power * m for m in (1, 2, 5, 10) if power * m >= (high - low) / 5.5)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step


def _format_tick(value: float) -> str:
    return f"{value + 0:g}".replace("-", "−")

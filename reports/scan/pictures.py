"""SVG pictures of an event: its speed, its track, its direction of impact and its attribution."""

from collections.abc import Sequence

import numpy as np

from reports.core.document import Picture
from reports.core.formatting import format_decimal, format_list, format_percent
from reports.core.palette import (
    ACCENT_COLOUR,
    AXIS_NAMES,
    GRID_COLOUR,
    MUTED_COLOUR,
    PANEL_COLOUR,
    TEXT_COLOUR,
)
from reports.core.svg import WINDOW_TIMES_S, SvgCanvas, compute_ticks
from reports.scan.description import MAX_SPEED_GAP_S
from reports.scan.plot_area import PlotArea
from signals.driving import project_to_km
from virem.detection.event import Event, ImpactMetrics
from virem.detection.trace import SPAN_S, EventTrace
from virem.explain.attribution import SEGMENT_EDGES

HEIGHT = 118
TIME_LABEL = "Time from the peak (s)"
SEGMENT_NAMES = ("well before", "just before", "at", "just after", "well after")
MIN_LABELLED_SHARE = 0.03

_BEARINGS_DEG: dict[str | None, list[float]] = {"front": [0], "rear": [180], "side": [90, 270]}
"""For a log that cannot tell left from right, so that a side impact is drawn on both sides."""
_ARROW_OUTLINE = ((0, 0), (6, 9), (2, 9), (2, 19), (-2, 19), (-2, 9), (-6, 9))


def get_acceleration(
    event: Event, trace: EventTrace | None, span_s: float = SPAN_S
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n,) times and (n, 3) readings within `span_s` of the peak.

    They come from `trace` at the log's own rate, or from the 10 Hz window if that is None.
    """
    if trace is None:
        first, last = event.recorded_extent
        time, accel = WINDOW_TIMES_S[first : last + 1], event.window[first : last + 1]
    else:
        time, accel = trace.time, trace.accel
    selected = np.abs(time) <= span_s
    return time[selected], accel[selected]


def render_speed(trace: EventTrace, width: float = 150) -> Picture:
    """Render the logged speed for `SPAN_S` either side of the peak. `trace` must have speed."""
    times_s, speeds_kmh = trace.speed_time[::2], np.abs(trace.speed_kmh[::2])
    y_range = 0, 1.08 * max(speeds_kmh.max(), 10)
    plot = PlotArea(SvgCanvas(width, HEIGHT), (-SPAN_S, SPAN_S), y_range)
    plot.draw_axes(TIME_LABEL, "Logged speed (km/h)")
    plot.draw_line((0, 0), y_range, MUTED_COLOUR, stroke_width=0.6)
    plot.draw_line(times_s, speeds_kmh, TEXT_COLOUR, MAX_SPEED_GAP_S, stroke_width=1.1)
    return plot.canvas.to_picture(
        f"Speed, from {speeds_kmh[0]:.0f} km/h at {times_s[0]:.0f} s to {speeds_kmh[-1]:.0f} km/h "
        f"at {times_s[-1]:.0f} s from the peak."
    )


def render_track(trace: EventTrace) -> Picture:
    """Render the path driven, north up, with the peak marked. `trace` must have a track."""
    canvas = SvgCanvas(130, HEIGHT)
    peak = int(np.abs(trace.track_time).argmin())
    metres = 1000 * project_to_km(trace.track, trace.track[peak])
    low, high = metres.min(axis=0), metres.max(axis=0)
    scale = min(np.array([110, 74]) / np.maximum(high - low, 20))
    xs, ys = ((metres - (low + high) / 2) * [scale, -scale] + [65, 57]).T
    canvas.add_text(65, 9, "Track, north up")
    canvas.add_line(xs[: peak + 1], ys[: peak + 1], ACCENT_COLOUR, stroke_width=1.8)
    canvas.add_line(xs[peak:], ys[peak:], MUTED_COLOUR, stroke_width=1.3, stroke_dasharray="2.5 2")
    canvas.add_element("circle", cx=xs[0], cy=ys[0], r=2, fill="white", stroke=ACCENT_COLOUR)
    canvas.add_element("circle", cx=xs[peak], cy=ys[peak], r=3.2, fill=TEXT_COLOUR, stroke="white")
    scale_bar_m = compute_ticks(0, 110 / scale)[1]
    canvas.add_line((4, 4 + scale_bar_m * scale), (HEIGHT - 12, HEIGHT - 12), MUTED_COLOUR)
    canvas.add_text(4, HEIGHT - 3, f"{scale_bar_m:g} m", "start")
    canvas.add_text(126, HEIGHT - 3, "○ start  ● peak", "end")
    return canvas.to_picture(
        f"The track. It ends {np.hypot(*metres[-1]):.0f} m from the position at the peak."
    )


def render_direction(metrics: ImpactMetrics) -> Picture:
    """Render the vehicle from above, heading up the page, with the direction of the force."""
    canvas = SvgCanvas(96, HEIGHT)
    x, y = 48, 58
    canvas.add_text(x, 9, "Direction of force")
    body = {"x": x - 11, "y": y - 21, "width": 22, "height": 42, "rx": 7}
    canvas.add_element("rect", "", **body, fill=PANEL_COLOUR, stroke=MUTED_COLOUR)
    for near, far in ((-5, -11), (11, 15)):  # The windscreen and the rear window.
        corners = f"{x - 7},{y + near} {x - 8.5},{y + far} {x + 8.5},{y + far} {x + 7},{y + near}"
        canvas.add_element(
            "polygon", points=corners, fill=GRID_COLOUR, stroke=MUTED_COLOUR, stroke_width=0.5
        )
    canvas.add_element(
        "polygon", points=f"{x - 3},{y - 14} {x},{y - 19} {x + 3},{y - 14}", fill=MUTED_COLOUR
    )
    bearings = _BEARINGS_DEG.get(metrics.direction, [])
    for degrees in bearings if metrics.direction_deg is None else [metrics.direction_deg]:
        across, along = np.abs([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
        tip = y - 2 - min(11 / max(across, 1e-9), 21 / max(along, 1e-9))
        canvas.add_element(
            "polygon",
            points=" ".join(f"{x + dx},{tip - dy:.1f}" for dx, dy in _ARROW_OUTLINE),
            transform=f"rotate({degrees} {x} {y})",
            fill=TEXT_COLOUR,
        )
    caption = f"from the {metrics.direction}" if metrics.direction else "not known"
    canvas.add_text(x, HEIGHT - 3, caption, fill=TEXT_COLOUR)
    return canvas.to_picture(f"The vehicle from above. The direction of force is {caption}.")


def render_attribution(attribution: np.ndarray, axes: Sequence[bool]) -> Picture:
    """Render the share of the score from each time segment and axis of a (5, 3) attribution."""
    canvas = SvgCanvas(138, HEIGHT)
    left, top, width, height = 38, 20, 19.5, 22
    centre = left + width * len(attribution) / 2
    attribution = attribution.clip(min=0)
    canvas.add_text(centre, 9, "What drove the score (%)")
    if attribution.sum() < 1e-4:
        canvas.add_text(centre, HEIGHT / 2, "No single part did.")
        return canvas.to_picture("No single axis or time raised this event's score.")

    shares = attribution / attribution.sum()
    for (segment, axis), share in np.ndenumerate(shares):
        x, y = left + segment * width, top + axis * height
        box = {"x": x, "y": y, "width": width, "height": height, "stroke_width": 0.5}
        box["fill_opacity"] = 0.55 * share**0.7
        canvas.add_element("rect", "", **box, stroke=GRID_COLOUR, fill=ACCENT_COLOUR)
        if share >= MIN_LABELLED_SHARE or not axes[axis]:
            label = f"{100 * share:.0f}" if axes[axis] else "–"
            canvas.add_text(x + width / 2, y + height / 2 + 2.5, label, fill=TEXT_COLOUR)
    for axis, name in enumerate(AXIS_NAMES):
        canvas.add_text(left - 3, top + (axis + 0.5) * height + 2.5, name, "end")
    for segment, edge in enumerate(SEGMENT_EDGES[1:-1], start=1):
        label = format_decimal(WINDOW_TIMES_S[edge], 1)
        canvas.add_text(left + segment * width, top + 3 * height + 10, label, font_size=6.5)
    canvas.add_text(centre, HEIGHT - 3, TIME_LABEL)

    largest = sorted(np.ndenumerate(shares), key=lambda item: -item[1])[:3]
    parts = [
        f"{AXIS_NAMES[axis]} {SEGMENT_NAMES[segment]} the peak ({format_percent(share)})"
        for (segment, axis), share in largest
        if share >= MIN_LABELLED_SHARE
    ]
    return canvas.to_picture(f"The score was driven by {format_list(parts)}.")

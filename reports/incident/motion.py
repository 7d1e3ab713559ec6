"""The motion around an incident: a table of the speed before it, and a picture of its pulse."""

import numpy as np

from reports.core.document import Column, Picture, Table
from reports.core.formatting import format_decimal
from reports.core.palette import AXIS_COLOURS, AXIS_DASHES, AXIS_NAMES
from reports.core.svg import SvgCanvas
from reports.scan.description import MISSING
from reports.scan.pictures import HEIGHT, TIME_LABEL, get_acceleration
from reports.scan.plot_area import PlotArea
from signals.trip import AXES
from virem.detection.event import Event
from virem.detection.trace import EventTrace

TABLE_TIMES_S = np.array([-15, -10, -7, -5, -4, -3, -2, -1.5, -1, -0.5])
MAX_SAMPLE_AGE_S = 0.5
"""A cell holds the last speed, and the mean acceleration, within this time before its column."""
MIN_FAST_RATE_HZ = 40
"""From this rate a pulse has a shape, and the picture shows 1 s either side instead of 2.5 s."""

_KM_PER_MILE = 1.609344
_MAX_PULSE_POINTS = 2000
_MAX_GAP_S = 0.55


def estimate_rate_hz(trace: EventTrace) -> float:
    """Return the sampling rate at the peak, where a trace keeps every sample."""
    peak = int(trace.time.searchsorted(0))
    steps_s = np.diff(trace.time[max(peak - 100, 0) : peak + 100])
    return float(1 / np.median(steps_s)) if len(steps_s) else 0.0


def build_speed_table(event: Event, trace: EventTrace) -> Table | None:
    """Tabulate speed and acceleration at `TABLE_TIMES_S`. Return None if neither is known."""
    rows = []
    speeds_kmh = [_select_recent(trace.speed_time, trace.speed_kmh, t)[-1:] for t in TABLE_TIMES_S]
    if any(map(len, speeds_kmh)):
        rows += [
            [f"Logged speed ({unit})", *(_format_mean(kmh / scale, 0) for kmh in speeds_kmh)]
            for unit, scale in (("km/h", 1), ("mph", _KM_PER_MILE))
        ]
    if event.metrics.direction is not None:
        accel = [_select_recent(trace.time, trace.accel, time_s) for time_s in TABLE_TIMES_S]
        rows.append(["Forward acceleration (g)", *(_format_mean(g[:, 0], 2) for g in accel)])
    columns = [Column(f"−{-time_s:g}", numeric=True) for time_s in TABLE_TIMES_S]
    return Table([Column(TIME_LABEL), *columns], rows) if rows else None


def render_pulse(event: Event, trace: EventTrace | None, width: float) -> Picture:
    """Render the acceleration around the peak, at the log's own rate if `trace` is given."""
    span_s = 1.0 if trace and estimate_rate_hz(trace) >= MIN_FAST_RATE_HZ else 2.5
    time, accel = get_acceleration(event, trace, span_s)
    low, high = accel.min(initial=-0.2), accel.max(initial=0.2)
    margin = 0.05 * (high - low)
    plot = PlotArea(SvgCanvas(width, HEIGHT), (-span_s, span_s), (low - margin, high + margin))
    plot.draw_axes(TIME_LABEL, "Acceleration (g)")
    names = AXIS_NAMES if event.metrics.direction else AXES
    indices = [index for index, axis in enumerate(AXES) if axis in event.axes]
    for index in reversed(indices):
        rows, colour = _select_extremes(accel[:, index]), AXIS_COLOURS[index]
        style: dict[str, float | str] = {
            "stroke_width": 1.0,
            "stroke_dasharray": AXIS_DASHES[index],
        }
        plot.draw_line(time[rows], accel[rows, index], colour, _MAX_GAP_S, **style)
        plot.draw_legend_entry(62 * indices.index(index), names[index], colour, **style)
    return plot.canvas.to_picture(
        f"Acceleration for {span_s} s either side of the peak, from {low:.1f} to {high:.1f} g."
    )


def _select_recent(times_s: np.ndarray, values: np.ndarray, end_s: float) -> np.ndarray:
    bounds_s = np.array([end_s - MAX_SAMPLE_AGE_S, end_s]) + 1e-3
    return values[slice(*times_s.searchsorted(bounds_s))]


def _format_mean(values: np.ndarray, decimals: int) -> str:
    return format_decimal(float(values.mean()), decimals) if len(values) else MISSING


def _select_extremes(values: np.ndarray) -> np.ndarray:
    """Return the indices of each block's minimum and maximum, or all of a short series."""
    if len(values) <= _MAX_PULSE_POINTS:
        return np.arange(len(values))
    blocks = np.array_split(np.arange(len(values)), _MAX_PULSE_POINTS // 2)
    return np.unique([rows[[values[rows].argmin(), values[rows].argmax()]] for rows in blocks])

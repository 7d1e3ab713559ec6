"""One event as a matplotlib figure, for a notebook."""

from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

from reports.core.charts import apply_chart_style
from reports.core.formatting import format_probability
from reports.core.palette import AXIS_COLOURS, AXIS_NAMES, TEXT_COLOUR
from reports.scan.description import MAX_SPEED_GAP_S, format_measured_delta_v, format_peak_g
from reports.scan.pictures import TIME_LABEL, get_acceleration
from signals.trip import AXES
from virem.detection.event import Event

_LINE_STYLES = ("-", "--", ":")


class NotebookFigure(Figure):
    """A figure that displays itself as a cell's result, whichever backend is in use."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png", dpi=130)
        return buffer.getvalue()


def plot_event(event: Event, seconds: float, *, sensor_fault: bool = False) -> Figure:
    """Plot an event's acceleration, and its speed if the log has any.

    Args:
        event: The event. If its `trace` is None, its 10 Hz window is plotted.
        seconds: How much acceleration to show on either side of the peak.
        sensor_fault: Whether to title it as a sensor fault, with no delta-V. Default False.
    """
    trace, probabilities = event.trace, event.probabilities
    time, accel = get_acceleration(event, trace, seconds)
    has_speed = trace is not None and len(trace.speed_kmh) > 0
    title = (
        f"{event.trip} at {event.clock.append_unit(event.time)}: "
        f"{'sensor fault' if sensor_fault else probabilities.level}, "
        f"P(crash) {format_probability(probabilities.crash)}, peak {format_peak_g(event.metrics)} g"
    )
    if not sensor_fault:
        title += f", delta-V {format_measured_delta_v(event.metrics)} km/h"
    with apply_chart_style():
        figure = NotebookFigure((7, 2.6), layout="constrained")
        ratios = [2, 1] if has_speed else [1]
        (panels,) = figure.subplots(1, len(ratios), squeeze=False, width_ratios=ratios)
        for index, axis in enumerate(AXES):
            if axis in event.axes:
                panels[0].plot(
                    *_break_at_gaps(time, accel[:, index]),
                    label=AXIS_NAMES[index],
                    color=AXIS_COLOURS[index],
                    linestyle=_LINE_STYLES[index],
                    zorder=5 - index,
                )
        panels[0].set(xlabel=TIME_LABEL, ylabel="Acceleration (g)")
        panels[0].legend()
        if trace and has_speed:
            panels[1].plot(*_break_at_gaps(trace.speed_time, trace.speed_kmh), color=TEXT_COLOUR)
            panels[1].set(xlabel=TIME_LABEL, ylabel="Speed (km/h)", ylim=(0, None))
        figure.suptitle(title, fontweight="bold")
    return figure


def _break_at_gaps(time: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Insert NaN at each gap, so that no line is drawn across it."""
    gaps = np.flatnonzero(np.diff(time) > MAX_SPEED_GAP_S) + 1
    return np.insert(time, gaps, np.nan), np.insert(values, gaps, np.nan)

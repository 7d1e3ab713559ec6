"""The fleet's trend by week: its rate of harsh manoeuvres, and its crashes."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from reports.core.document import Picture
from reports.core.formatting import format_number
from reports.core.palette import ACCENT_COLOUR, GRID_COLOUR, LEVEL_COLOURS, NORMAL_COLOUR
from reports.core.svg import SvgCanvas
from reports.scan.fleet.statistics import FleetStatistics
from reports.scan.plot_area import PlotArea

MAX_WEEKS = 26
MAX_SPARKLINE_WEEKS = 12
MAX_WEEK_LABELS = 5
_SIZE = 240, 130


def render_weekly_charts(weeks: pl.DataFrame, rate_unit: str) -> list[Picture]:
    """Render the latest `MAX_WEEKS` of a frame like `FleetStatistics.weeks`, if it has several."""
    if len(weeks) < 2:
        return []
    last_monday = date.fromisoformat(weeks["week"][-1])
    weeks = _index_weeks(weeks, last_monday, MAX_WEEKS)
    first_index = weeks["index"][0]
    x_range = first_index - 0.5, 0.5
    ticks = [
        (index, f"{last_monday + timedelta(weeks=index):%d %b}".lstrip("0"))
        for index in range(0, first_index - 1, (first_index - 1) // MAX_WEEK_LABELS)
    ]
    pictures = [_render_crashes(weeks, x_range, ticks)]
    if len(rated := weeks.drop_nulls("harsh_rate")):
        pictures.append(_render_rates(rated, rate_unit, x_range, ticks))
    return pictures


def render_sparklines(fleet: FleetStatistics) -> dict[str, Picture]:
    """Render each named vehicle's weekly rate of harsh manoeuvres, all on one scale."""
    if len(fleet.weeks) < 2:
        return {}
    weeks = fleet.vehicle_weeks.filter(pl.col("week") != "").drop_nulls(["vehicle", "harsh_rate"])
    weeks = _index_weeks(weeks, date.fromisoformat(fleet.weeks["week"][-1]), MAX_SPARKLINE_WEEKS)
    max_rate = weeks["harsh_rate"].quantile(0.98) or 1
    first_index = weeks["index"].to_numpy().min(initial=-1)
    series = weeks.sort("index").group_by("vehicle").agg("index", "harsh_rate")
    pictures = {}
    for vehicle, indices, rates in series.iter_rows():
        canvas = SvgCanvas(72, 20)
        xs, ys = (
            np.interp(indices, (first_index, 0), (2, 70)),
            np.interp(rates, (0, max_rate), (18, 2)),
        )
        canvas.add_line((2, 70), (18, 18), GRID_COLOUR)
        canvas.add_line(xs, ys, ACCENT_COLOUR, stroke_width=1.3)
        canvas.add_element("circle", cx=xs[-1], cy=ys[-1], r=1.8, fill=ACCENT_COLOUR)
        pictures[vehicle] = canvas.to_picture(
            f"Weekly rates: {', '.join(map(format_number, rates))}."
        )
    return pictures


def _index_weeks(weeks: pl.DataFrame, last_monday: date, max_weeks: int) -> pl.DataFrame:
    """Add `index`, which is 0 for `last_monday` and -1 for the week before, and drop older rows."""
    index = (pl.col("week").str.to_date() - last_monday).dt.total_days() // 7
    return weeks.with_columns(index=index).filter(pl.col("index") > -max_weeks)


def _render_crashes(
    weeks: pl.DataFrame, x_range: tuple[float, float], ticks: list[tuple[int, str]]
) -> Picture:
    confirmed, unreviewed = weeks["crashes"].to_numpy(), weeks["unreviewed"].to_numpy()
    plot = PlotArea(SvgCanvas(*_SIZE), x_range, (0, 1.05 * max((confirmed + unreviewed).max(), 3)))
    plot.draw_axes("Week starting", "Crashes", ticks)
    bar_width = min(0.7 * float(np.diff(plot.scale_x([-0.5, 0.5]))[0]), 24)
    series = [
        ("confirmed", LEVEL_COLOURS["L2"], 0 * confirmed, confirmed),
        ("to review", NORMAL_COLOUR, confirmed, confirmed + unreviewed),
    ]
    for position, (name, colour, bottoms, tops) in enumerate(series):
        plot.draw_legend_entry(62 * position, name, colour, stroke_width=5)
        for index, bottom, top in zip(weeks["index"], bottoms, tops, strict=True):
            plot.draw_line((index, index), (bottom, top), colour, stroke_width=bar_width)
    return plot.canvas.to_picture(
        f"Crashes by week: {confirmed.sum():,} confirmed and {unreviewed.sum():,} to review."
    )


def _render_rates(
    weeks: pl.DataFrame, rate_unit: str, x_range: tuple[float, float], ticks: list[tuple[int, str]]
) -> Picture:
    indices, rates, lows, highs = (
        weeks["index", "harsh_rate", "harsh_low", "harsh_high"].to_numpy().T
    )
    # One short week has a very wide interval, which must not flatten the others.
    y_max = 1.05 * max(rates.max(), min(highs.max(), 2 * np.median(highs)))
    plot = PlotArea(SvgCanvas(*_SIZE), x_range, (0, y_max))
    plot.draw_axes("Week starting", f"Per {rate_unit}", ticks)
    plot.draw_legend_entry(0, "harsh manoeuvres, with 95% intervals", ACCENT_COLOUR)
    plot.draw_line(indices, rates, ACCENT_COLOUR, max_gap=1, stroke_width=1.1)
    for index, rate, low, high in zip(indices, rates, lows, highs, strict=True):
        plot.draw_line((index, index), (low, high), ACCENT_COLOUR, stroke_width=2.5, opacity=0.25)
        x, y = float(plot.scale_x(index)), float(plot.scale_y(rate))
        plot.canvas.add_element("circle", cx=x, cy=y, r=1.8, fill=ACCENT_COLOUR)
    return plot.canvas.to_picture(
        f"Harsh manoeuvres per {rate_unit} by week, from {format_number(rates[0])} in the first "
        f"to {format_number(rates[-1])} in the last."
    )

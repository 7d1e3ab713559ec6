"""Sparse and partial signals: turning points, delta-V tables, missing axes and large offsets."""

import json

import numpy as np
import polars as pl
import pytest

from signals.errors import InputError
from signals.logs.summary import describe_coverage_fault
from signals.trip import GRAVITY
from tests.signals.logs.drives import (
    AXES,
    assert_matches_motion,
    create_log,
    format_dates,
    read_trip,
    simulate_motion,
)

TIME = pl.col("time")


def select_turning_points(time, values, tolerance):
    """Return the indices that the Ramer-Douglas-Peucker algorithm keeps."""
    errors = np.abs(values - np.interp(time, time[[0, -1]], values[[0, -1]]))
    if errors.max() <= tolerance:
        return np.array([0, len(time) - 1])
    split = errors.argmax()
    left = select_turning_points(time[: split + 1], values[: split + 1], tolerance)
    return np.union1d(left, split + select_turning_points(time[split:], values[split:], tolerance))


def create_curves():
    log = create_log(100, crash_g=12)
    return pl.concat(
        log.select("time", channel=pl.lit(axis), value=pl.col(axis) * GRAVITY)[
            select_turning_points(log["time"].to_numpy(), log[axis].to_numpy(), 0.05)
        ]
        for axis in AXES
    )


CURVES = create_curves()
DIAGNOSTICS = [
    f"DiagnosticAcceleration{name}Id" for name in ("ForwardBraking", "SideToSide", "UpDown")
]
CURVE_LAYOUTS = {
    "long.csv": CURVES.sort("time"),
    "wide.csv": CURVES.pivot("channel", index="time").sort("time"),
    "series.json": json.dumps({a: CURVES.filter(channel=a)["time", "value"].rows() for a in AXES}),
    "geotab.json": CURVES.select(
        data="value",
        dateTime=format_dates("%FT%T%.3fZ"),
        device=pl.struct(id=pl.lit("b1")),
        diagnostic=pl.struct(id=pl.col("channel").replace(AXES, DIAGNOSTICS)),
    ).write_json(),
}


@pytest.mark.parametrize("name", CURVE_LAYOUTS)
def test_turning_points_are_joined_by_straight_lines(save, name):
    trip = read_trip(save(CURVE_LAYOUTS[name], name).parent)
    assert np.abs(trip.accel - simulate_motion(crash_g=12)[1]).max() < 0.07


@pytest.mark.parametrize(
    ("header", "ticks", "unit_kmh"),
    [
        ('"Time (msec)","Delta-V, Longitudinal (km/h)","Delta-V, Lateral (km/h)"', 1e3, 1),
        ("t_ms,dv_x_mph,dv_y_mph", 1e3, 1.609344),
        ("Time,Longitudinal Velocity Change (MPH),Lateral Velocity Change (MPH)", 1e3, 1.609344),
        ("time,ΔVx (m/s),ΔVy (m/s)", 1, 3.6),
        ("Time (ms),DeltaV (kph)", 1e3, 1),
        ('Time (ms),"Delta-V, Longitudinal (MPH [km/h])"', 1e3, 1.609344),
    ],
)
def test_a_table_of_cumulative_delta_v(save, header, ticks, unit_kmh):
    time = np.arange(26) / 100
    delta_v_kmh = np.outer(np.sin(np.pi / 2 * (time / 0.12).clip(0, 1)) ** 2, [-44, 8])
    has_y = header.count("V") + header.count("dv") > 1
    cell = "{0:.1f} [{1:.0f}]" if "[" in header else "{0:.1f}"
    rows = [
        [f"{t * ticks:g}", *(cell.format(v / unit_kmh, v) for v in values[: 1 + has_y])]
        for t, values in zip(time, delta_v_kmh, strict=True)
    ]
    trip = read_trip(save("\n".join([header, *map(",".join, rows), ""])))
    assert trip.accel.sum(axis=0) * 0.36 * GRAVITY == pytest.approx([-44, -8 * has_y, 0], abs=0.2)
    assert trip.clip


@pytest.mark.parametrize("cell", ["", "inf", "Invalid", "255"])
@pytest.mark.parametrize("row", [0, 6, 29])
def test_an_invalid_cell_in_a_delta_v_table_in_a_german_locale(save, cell, row):
    cells = [f"{-4 * np.clip(index - 1, 0, 11)},0" for index in range(30)]
    cells[row] = cell
    rows = "".join(f"{10 * index};{value};0,0\n" for index, value in enumerate(cells))
    trip = read_trip(save(f"Time (ms);Delta-V, X (km/h);Delta-V, Y (km/h)\n{rows}"))
    assert trip.accel[:, 0].sum() * 0.36 * GRAVITY == pytest.approx(-44, abs=0.1)


def test_delta_v_needs_a_unit_and_yields_to_acceleration(save):
    path = save(create_log().select("time", delta_v=pl.col("accel_x").cum_sum() * GRAVITY / 10))
    with pytest.raises(InputError, match="speed_unit"):
        read_trip(path)
    assert read_trip(path, speed_unit="m/s").accel[:, 0].min() < -1.5
    assert_matches_motion(read_trip(save(create_log().with_columns(dv_x=TIME, dv_y=TIME))))


@pytest.mark.parametrize("axes", ["xz", "yz", "x", "y"])
def test_a_log_that_lacks_a_horizontal_axis(save, axes):
    trip = read_trip(save(create_log().select("time", *(f"accel_{axis}" for axis in axes))))
    assert trip.axes == tuple(axis in axes for axis in "xyz")
    assert_matches_motion(trip)
    assert describe_coverage_fault(trip) == f"has no {'y' if 'x' in axes else 'x'} axis"


@pytest.mark.parametrize(
    ("axis", "offset_g"),
    [("z", g) for g in (-0.5, -0.22, 0.5, 1.2, 2.9, -3.3)] + [("x", -0.9), ("y", 2.5)],
)
@pytest.mark.parametrize(("suffix", "one_g"), [("", 1), (" (m/s2)", GRAVITY)])
def test_a_large_offset_on_one_axis_is_removed(save, axis, offset_g, suffix, one_g):
    log = create_log(gps=True).with_columns(pl.col(f"accel_{axis}") + offset_g)
    log = log.with_columns(pl.col(AXES) * one_g).rename({name: name + suffix for name in AXES})
    assert_matches_motion(read_trip(save(log)))


def test_a_sensor_that_sticks_for_most_of_the_log_keeps_its_rest(save):
    log = create_log(seconds=240, crash_g=12)
    stuck = pl.when(TIME > 70).then(pl.col(AXES).get(700)).otherwise(pl.col(AXES))
    trip = read_trip(save(log.with_columns(stuck)))
    assert np.abs(trip.accel[:701] - simulate_motion(crash_g=12)[1][:701]).max() < 0.05

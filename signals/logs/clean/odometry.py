"""Odometry: the vehicle's acceleration according to its speed and position, once a second."""

from dataclasses import dataclass

import numpy as np

from signals.trip import RATE_HZ

SPEED_UNITS = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704, "knots": 1852 / 3600}
"""The m/s in each unit."""

_METERS_PER_DEGREE = 111_195
_MAX_DURATION_S = 4 * 3600
_MIN_MOVING_M_S = 3.0
"""Below this speed a course is noise."""
_MAX_GROUND_SPEED_M_S = 100


@dataclass(frozen=True)
class Odometry:
    """Each array has one value a second, which is a mean over the two seconds around it."""

    accel: np.ndarray
    """(3, n) the accelerometer's reading in g."""
    longitudinal: np.ndarray
    """(n,) the rate of change of speed."""
    lateral: np.ndarray | None
    """(n,) speed times the yaw rate to the left."""
    speed_scale: float | None
    """The m/s in one unit of the log's speed, by the distance between its positions."""


def compute_odometry(
    time: np.ndarray, accel: np.ndarray, navigation: dict[str, np.ndarray]
) -> Odometry | None:
    """Return the odometry, or None if the trip has neither speed nor position.

    Args:
        time: (n,) seconds at 10 Hz.
        accel: (3, n) in g, without gravity.
        navigation: (n,) arrays by role: any of speed, latitude, longitude and course.
    """
    has_position = "latitude" in navigation and "longitude" in navigation
    second_count = min((len(time) - 1) // RATE_HZ, _MAX_DURATION_S)
    if second_count < 4 or not (has_position or "speed" in navigation):
        return None
    rows = slice(0, second_count * RATE_HZ + 1, RATE_HZ)
    fixes = {role: values[rows].astype(float) for role, values in navigation.items()}
    spans_s = _compute_central_differences(time[rows])
    spans_s[spans_s > 2.5] = np.nan

    speed_scale = None
    course = np.radians(fixes["course"]) if "course" in fixes else None
    if has_position:
        north = _compute_central_differences(fixes["latitude"]) * _METERS_PER_DEGREE
        east = _compute_central_differences(fixes["longitude"]) * _METERS_PER_DEGREE
        east *= np.cos(np.radians(fixes["latitude"]))
        ground_speed = np.sqrt(north**2 + east**2) / spans_s
        ground_speed[ground_speed > _MAX_GROUND_SPEED_M_S] = np.nan
        is_moving = ground_speed > _MIN_MOVING_M_S
        if course is None:
            course = np.where(is_moving, np.arctan2(east, north), np.nan)
        if "speed" not in fixes:
            fixes["speed"] = ground_speed
        elif np.count_nonzero(is_valid := is_moving & (fixes["speed"] > 0)) >= 10:
            speed_scale = float(np.median(ground_speed[is_valid] / fixes["speed"][is_valid]))

    speed, lateral = fixes["speed"], None
    if course is not None:
        clockwise = _compute_central_differences(course)
        clockwise -= 2 * np.pi * np.round(clockwise / (2 * np.pi))
        lateral = np.where(speed > _MIN_MOVING_M_S, -speed * clockwise / spans_s, np.nan)
    blocks = accel[:, : second_count * RATE_HZ].reshape(3, second_count, RATE_HZ)
    sums = blocks @ np.ones(RATE_HZ, np.float32)
    means = np.zeros((3, second_count + 1))
    means[:, 1:-1] = (sums[:, :-1] + sums[:, 1:]) / (2 * RATE_HZ)
    return Odometry(means, _compute_central_differences(speed) / spans_s, lateral, speed_scale)


def find_speed_unit(scale: float | None) -> str | None:
    """Return the unit of about `scale` m/s, or None. Knots are too near mph to be inferred."""
    units = ("m/s", "km/h", "mph")
    return next((unit for unit in units if scale and 0.8 < scale / SPEED_UNITS[unit] < 1.25), None)


def _compute_central_differences(values: np.ndarray) -> np.ndarray:
    differences = np.full(len(values), np.nan)
    differences[1:-1] = values[2:] - values[:-2]
    return differences

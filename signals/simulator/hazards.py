"""Hard negatives caused by the road surface, the occupants and the logger."""

import numpy as np

from signals.simulator.driving import add_braking, add_corner, add_traffic
from signals.simulator.scene import DECIMATION, Parameter, SceneBatch, differentiate
from signals.trip import RATE_HZ

TYRE_FOOTPRINT_M = 0.25


def add_road_obstacle(
    s: SceneBatch,
    height: Parameter,
    edge: Parameter,
    length: Parameter,
    side: Parameter = 0,
    start: Parameter = 0,
    axles: tuple[Parameter, Parameter] = (1, 1),
    skew: Parameter = 0,
) -> None:
    """Add a trapezoidal bump or hole, crossed by the front and then the rear axle.

    Args:
        s: The batch to modify. The other arguments are scalars or have shape (n, 1).
        height: Height in metres, negative for a hole.
        edge: Length of each slope, in metres.
        length: Length of the flat top, in metres.
        side: 1 for the left wheels only, -1 for the right wheels only, 0 (default) for both.
        start: Time at which the front axle reaches it, in seconds. Default 0.
        axles: Factors on `height` for the front and rear axle. Default (1, 1).
        skew: Distance by which the left wheels lead the right, in metres. Default 0.
    """
    speed = s.onset_speed.clip(0.7)
    edge_duration = (edge + TYRE_FOOTPRINT_M) / speed
    for axle, delay in enumerate((0, s.lognormal(2.7, 0.08) / speed)):
        left, right = (
            differentiate(
                s.trapezoid(start + delay + lag, edge_duration, length / speed, edge_duration)
            )
            * (height * axles[axle] * (side != excluded_side))
            for lag, excluded_side in ((0, -1), (skew / speed, 1))
        )
        s.road[axle] += (left + right) / 2
        s.road[2] += (left - right) / 2
        # Climbing converts kinetic energy, and the dampers dissipate part of it.
        climb = (left + right) / 4 + np.abs(left + right) * s.uniform(0, 0.15)
        s.impact[0] -= climb * (1 / speed + s.uniform(0.02, 0.08))
        s.vibration += s.uniform(0, 0.06) * np.abs(left + right)


def simulate_pothole(s: SceneBatch) -> None:
    s.onset_speed = s.lognormal(13, 0.45).clip(3, 33)
    add_traffic(s)
    depth = s.lognormal(0.028, 0.5).clip(max=0.09)
    side = s.sign()
    add_road_obstacle(s, -depth, 0.05, s.uniform(0.1, 0.9), side, axles=(1, s.uniform(0.4, 1)))
    add_road_obstacle(s, -depth * s.bernoulli(0.3), 0.05, 0.4, s.sign(), start=s.uniform(-2, 2))
    s.impact[1] += side * depth * s.normal(2) * s.pulse(0.02, 0.08)


def simulate_speed_bump(s: SceneBatch) -> None:
    """Brake, then cross a short bump slowly or a long hump faster."""
    is_hump = s.bernoulli(0.5)
    s.onset_speed = np.where(is_hump, s.lognormal(7, 0.3), s.lognormal(3.3, 0.4))
    s.pedal -= s.uniform(0, 0.3) * s.trapezoid(s.uniform(-4, -2.5), 0.8, s.uniform(0.5, 1.5), 0.7)
    s.pedal += s.uniform(0, 0.18) * s.trapezoid(s.uniform(0.3, 2), 1, 2, 1.5)
    edge = np.where(is_hump, s.uniform(1, 2), s.uniform(0.15, 0.5))
    top_length = is_hump * s.bernoulli(0.4) * s.uniform(1, 4)
    add_road_obstacle(
        s, s.uniform(0.04, 0.095), edge, top_length, skew=s.bernoulli(0.4) * s.normal(0.25)
    )


def simulate_rail_crossing(s: SceneBatch) -> None:
    s.onset_speed = s.uniform(5, 22)
    add_traffic(s)
    add_road_obstacle(s, s.uniform(0, 0.15), s.uniform(3, 8), s.uniform(2, 6), start=-0.4)
    add_road_obstacle(s, s.normal(0.022), 0.05, 1.45, skew=s.normal(0.5))
    s.roughness *= 1 + s.uniform(1, 4) * s.trapezoid(-0.2, 0.2, s.uniform(0.2, 1), 0.3)


def simulate_driveway(s: SceneBatch) -> None:
    """Turn across a gutter and up a ramp at an angle."""
    s.onset_speed = s.lognormal(3.3, 0.35)
    side = s.sign()
    s.pedal -= s.uniform(0, 0.25) * s.trapezoid(-4, 1, s.uniform(1, 2.5), 1)
    s.pedal += s.normal(0.07) * s.trapezoid(0, 1, 2, 1)
    add_corner(s, side * s.uniform(0.05, 0.3), s.uniform(-3, -0.5))
    skew = side * s.uniform(0, 1.2)
    add_road_obstacle(s, -s.uniform(0.015, 0.07), s.uniform(0.2, 0.9), s.uniform(0, 0.4), skew=skew)
    add_road_obstacle(s, s.uniform(0, 0.12), s.uniform(0.8, 2), 60, start=0.3, skew=skew)


def simulate_road_joint(s: SceneBatch) -> None:
    """Cross a bridge joint, a steel plate or a dip at speed."""
    s.onset_speed = s.uniform(10, 34)
    add_traffic(s)
    add_road_obstacle(s, s.normal(0.016), 0.05, s.lognormal(8, 1.2), skew=s.normal(0.3))
    add_road_obstacle(
        s, s.bernoulli(0.6) * s.normal(0.05), s.uniform(3, 10), s.uniform(0, 8), start=-0.2
    )


def simulate_rough_road(s: SceneBatch) -> None:
    """Drive on gravel, cobbles, broken asphalt or a rumble strip."""
    s.onset_speed = s.lognormal(10, 0.5).clip(2, 30)
    add_traffic(s)
    envelope = s.trapezoid(s.uniform(-4.5, 0), s.uniform(0.2, 1), s.lognormal(4, 0.7), 0.8)
    s.roughness *= 1 + s.lognormal(2, 0.45) * envelope
    s.vibration += s.bernoulli(0.3) * s.lognormal(0.05, 0.5) * envelope


def simulate_braking_on_bumps(s: SceneBatch) -> None:
    s.onset_speed = s.uniform(6, 22)
    add_braking(s, s.uniform(0.25, 0.7), s.uniform(-1.8, -0.2), s.uniform(0.3, 2))
    add_road_obstacle(
        s, s.normal(0.028), s.uniform(0.05, 1), s.uniform(0, 1), s.sign() * s.bernoulli(0.5)
    )


def simulate_door_slam(s: SceneBatch) -> None:
    """Close a door or the boot of a stationary vehicle."""
    s.onset_speed = np.zeros_like(s.onset_speed)
    is_boot = s.bernoulli(0.25)
    for start, amplitude in (0, 1), (s.uniform(-3, 3), s.bernoulli(0.4)):
        pulse = amplitude * s.lognormal(0.07, 0.55) * s.pulse(start, s.uniform(0.03, 0.08))
        s.impact += (
            np.stack([s.normal(0.2) + is_boot / 2, s.sign() * ~is_boot, s.normal(0.3) - is_boot])
            * pulse
        )
        s.vibration += amplitude * s.lognormal(0.04, 0.6) * s.decay(start, 0.05)
    boarding = s.bernoulli(0.6) * s.trapezoid(s.uniform(-4, -1), 0.4, 0, 0.6)
    s.road += np.stack([s.normal(0.02), s.normal(0.02), s.normal(0.04)]) * boarding


def simulate_logger_knock(s: SceneBatch) -> None:
    """Strike the logger, which oscillates on its mount."""
    _add_background_driving(s)
    oscillation = np.sin(2 * np.pi * s.uniform(5, 20) * s.time) * s.decay(0, s.uniform(0.02, 0.12))
    amplitude = s.lognormal(0.35, 0.7)
    s.sensor_offset += _draw_direction(s) * amplitude * oscillation[:, ::DECIMATION]


def simulate_sensor_fault(s: SceneBatch) -> None:
    """Add a one-sample spike, a noise burst, an offset step or frozen readings."""
    _add_background_driving(s)
    fault_type, time = s.uniform(0, 1), s.reading_time
    single_sample = (time >= 0) & (time < 1 / RATE_HZ)
    interval = (time >= 0) & (time < s.uniform(0.2, 2.5))
    noise = s.rng.standard_normal(s.sensor_offset.shape, np.float32)
    s.sensor_offset += _draw_direction(s) * (
        (fault_type < 0.45)
        * np.where(s.bernoulli(0.15), s.lognormal(40, 0.3), s.lognormal(1, 0.8))
        * single_sample
        + ((fault_type >= 0.45) & (fault_type < 0.6)) * s.lognormal(0.15, 0.6) * noise * interval
        + ((fault_type >= 0.6) & (fault_type < 0.75)) * s.lognormal(0.15, 0.7) * interval
    )
    s.frozen = (fault_type >= 0.75) & (time < 0) & (time > -s.uniform(0.5, 4))


def _add_background_driving(s: SceneBatch) -> None:
    add_traffic(s)
    moving = s.bernoulli(0.75)
    s.onset_speed *= moving
    s.pedal *= moving


def _draw_direction(s: SceneBatch) -> np.ndarray:
    """Draw unit vectors of shape (3, n, 1), half of them parallel to an axis."""
    direction = np.stack([s.normal(1) for _ in range(3)])
    amplitude = np.abs(direction)
    direction *= (amplitude == amplitude.max(axis=0)) | s.bernoulli(0.5)
    return direction / np.linalg.norm(direction, axis=0)

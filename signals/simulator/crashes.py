"""Crash scenarios: an approach, impacts and an aftermath, scaled by `SceneBatch.level`."""

import numpy as np

from signals.simulator.driving import add_braking, add_corner, add_swerve, add_traffic
from signals.simulator.hazards import add_road_obstacle
from signals.simulator.scene import DECIMATION, Parameter, SceneBatch
from signals.trip import GRAVITY

# Median delta-V (m/s) and standard deviation of its logarithm, from L4 to L1. The distributions
# overlap, because levels grade damage and injury, which delta-V only partly determines.
DELTA_V_BY_LEVEL = {1: (0.45, 0.6), 2: (0.95, 0.65), 3: (2.5, 0.45), 4: (4.9, 0.42)}


def simulate_striking(s: SceneBatch) -> None:
    """Strike the vehicle ahead or a fixed object."""
    s.conflict = "striking"
    delta_v = _draw_delta_v(s)
    s.onset_speed = delta_v * s.uniform(0.9, 2) + s.bernoulli(0.3) * s.uniform(0, 6)
    _add_evasion(s, braking=0.7, steering=0.2)
    s.pedal += ~s.braked * s.uniform(0, 0.14) * s.trapezoid(s.uniform(-3.5, -1.5), 0.7, 1, 0.5)
    _add_collision(s, delta_v, np.pi + s.normal(0.2))
    _add_aftermath(s, delta_v)


def simulate_struck(s: SceneBatch) -> None:
    """Receive a rear impact while stationary or slowing, sometimes with a secondary impact."""
    s.conflict = "struck"
    delta_v = _draw_delta_v(s)
    standing = s.bernoulli(0.55)
    s.onset_speed = ~standing * s.lognormal(3, 0.9).clip(max=25)
    s.reversing = standing & s.bernoulli(0.12)  # mirrors x: the vehicle ahead reverses
    s.braked = ~standing & s.bernoulli(0.7)
    add_braking(s, s.braked * s.lognormal(0.4, 0.45), -s.uniform(0.8, 3), s.uniform(0.5, 3))
    just_stopped = standing & s.bernoulli(0.35)
    s.pedal -= just_stopped * s.lognormal(0.35, 0.4) * s.trapezoid(-4, 0.8, 2, s.uniform(0.3, 1))
    s.pedal -= standing * s.lognormal(0.25, 0.6).clip(max=0.7) * s.trapezoid(0, 0.1, 1, 1)
    _add_collision(s, delta_v, s.normal(0.15))
    pushed = (delta_v > 1.5) & s.bernoulli(0.25)
    _add_impact(
        s, pushed * delta_v * s.uniform(0.2, 0.6), np.pi + s.normal(0.2), s.uniform(0.4, 1.3)
    )
    _add_aftermath(s, delta_v)


def simulate_rigid_impact(s: SceneBatch) -> None:
    """Strike a wall or vehicle head-on or side-on, with a pulse of one or two samples."""
    delta_v = (s.lognormal(2, 0.35) * _draw_delta_v(s)).clip(max=24)
    longitudinal = s.bernoulli(0.75)
    s.conflict = "other"
    s.onset_speed = delta_v * np.where(longitudinal, 0.9, s.uniform(0, 1))
    bearing = np.where(longitudinal, np.pi, s.sign() * np.pi / 2) + s.normal(0.08)
    direction = np.stack([np.cos(bearing), np.sin(bearing), s.normal(0.03)])
    s.impact += direction * delta_v * s.pulse(0, s.uniform(0.06, 0.13))
    s.vibration += delta_v * s.lognormal(0.01, 0.9) * s.decay(0, 0.08)


def simulate_parking_bump(s: SceneBatch) -> None:
    """Strike a vehicle, post or wall at parking speed, mostly in reverse."""
    s.conflict = "other"
    delta_v = _draw_delta_v(s).clip(max=3) * 0.85
    s.onset_speed = delta_v * s.uniform(0.8, 1.5)
    s.reversing = s.bernoulli(0.65)
    s.pedal += s.uniform(0.01, 0.08) * s.trapezoid(s.uniform(-4, -2), 0.7, 1, 0.8)
    add_corner(s, s.normal(0.1), -3)
    _add_collision(s, delta_v, np.pi + s.normal(0.3))
    s.pedal -= s.uniform(0.1, 0.35) * s.ramp(s.uniform(0.1, 0.8), 0.4)


def simulate_side_impact(s: SceneBatch) -> None:
    """Collide with another vehicle at an angle, as at a junction."""
    s.conflict = "side"
    delta_v = _draw_delta_v(s)
    s.onset_speed = s.lognormal(6, 0.6).clip(max=25) + delta_v / 2
    add_traffic(s)
    _add_evasion(s, braking=0.5, steering=0.35)
    _add_collision(s, delta_v, s.sign() * s.uniform(1.1, 2.7))
    _add_aftermath(s, delta_v)


def simulate_sideswipe(s: SceneBatch) -> None:
    """Scrape along another vehicle or a barrier."""
    s.conflict = "side"
    delta_v, side = _draw_delta_v(s) * 0.55, s.sign()
    s.onset_speed = s.lognormal(12, 0.6).clip(2, 33)
    _add_evasion(s, braking=0.35, steering=0.45)
    _add_impact(s, delta_v * 0.7, side * s.uniform(1.6, 2.2), 0)
    duration = s.uniform(0.25, 1.1)
    scrape = s.trapezoid(0, 0.1, duration, 0.2) * np.exp(0.6 * s.smooth_noise(8))
    scrape *= 0.5 * delta_v / (duration * GRAVITY)
    s.impact[0] -= s.uniform(0.3, 1) * scrape
    s.impact[1] += side * scrape
    s.vibration += s.uniform(0.3, 1.2) * scrape
    add_swerve(s, side * s.lognormal(0.2, 0.6), s.uniform(0.1, 0.6))
    _add_aftermath(s, delta_v)


def simulate_animal_strike(s: SceneBatch) -> None:
    """Strike a small mass at speed, which may pass under the wheels."""
    s.conflict = "other"
    delta_v = _draw_delta_v(s) * 0.4
    s.onset_speed = s.uniform(9, 30)
    _add_evasion(s, braking=0.65, steering=0.3)
    _add_impact(s, delta_v, np.pi + s.normal(0.4), 0, duration=s.lognormal(0.07, 0.3))
    height = s.bernoulli(0.45) * s.lognormal(0.05, 0.45)
    add_road_obstacle(
        s, height, 0.1, 0.15, s.sign(), start=0.06, axles=(s.bernoulli(0.8), s.bernoulli(0.7))
    )
    add_braking(
        s,
        ~s.braked * s.bernoulli(0.6) * s.lognormal(0.3, 0.4),
        s.uniform(0.3, 1),
        s.uniform(0.5, 3),
    )


def simulate_kerb_strike(s: SceneBatch) -> None:
    """Strike a kerb with the wheels of one side, ride on it and drop off."""
    s.conflict = "road departure"
    turning, side = s.bernoulli(0.65), s.sign()
    s.onset_speed = np.where(turning, s.lognormal(4.8, 0.35), s.lognormal(9, 0.5)) * s.level**0.6
    inside = s.bernoulli(0.75)
    add_corner(
        s, turning * np.where(inside, side, -side) * s.lognormal(0.22, 0.4), s.uniform(-2.8, -1)
    )
    s.pedal -= s.bernoulli(0.5) * s.uniform(0.05, 0.25) * s.trapezoid(-4.5, 1, s.uniform(1, 3), 1)
    s.pedal += (
        s.bernoulli(0.55) * s.uniform(0.03, 0.18) * s.trapezoid(s.uniform(-2, 1.5), 1, 2, 1.5)
    )
    _add_evasion(s, braking=0.08 * s.level, steering=0.08 * s.level)

    rear_only = turning & inside & s.bernoulli(0.6)
    front, rear = ~rear_only, rear_only | s.bernoulli(0.55)
    lag = 2.7 / s.onset_speed.clip(1.5)
    start = -lag * rear_only
    height = s.uniform(0.09, 0.17) * np.where(s.bernoulli(0.65), 1, s.uniform(0.25, 0.8))
    add_road_obstacle(
        s, height, s.uniform(0.05, 0.45), s.lognormal(0.9, 0.9), side, start, (front, rear)
    )
    delta_v = _draw_delta_v(s) / s.level
    rear_factor = rear * np.where(front, s.uniform(0.3, 0.9), 1)
    for factor, time in (front, start), (rear_factor, start + lag):
        bearing = -side * s.uniform(1.7, 2.7)
        _add_impact(s, factor * delta_v * 0.75, bearing, time, s.lognormal(0.13, 0.3))
    add_swerve(s, ~turning * -side * s.lognormal(0.12, 0.6), s.uniform(0.1, 0.6))
    add_braking(
        s,
        s.bernoulli(0.2 * s.level) * s.lognormal(0.2, 0.5),
        s.uniform(0.3, 1.2),
        s.uniform(0.3, 2),
    )


def simulate_kerb_mount(s: SceneBatch) -> None:
    """Drive over a kerb or an island with both front wheels."""
    s.conflict = "road departure"
    s.onset_speed = s.lognormal(3.5, 0.5) * s.level
    add_traffic(s)
    _add_evasion(s, braking=0.3, steering=0.15)
    height = s.uniform(0.09, 0.18) * np.where(s.bernoulli(0.25), -1, 1)
    add_road_obstacle(s, height, s.uniform(0.05, 0.25), s.lognormal(2, 1), skew=s.normal(0.7))
    delta_v = (height > 0) * _draw_delta_v(s) / s.level
    _add_impact(s, delta_v, np.pi + s.normal(0.5), 0, s.lognormal(0.13, 0.3))
    add_braking(
        s, s.bernoulli(0.5) * s.lognormal(0.22, 0.5), s.uniform(0.3, 1.2), s.uniform(0.3, 2)
    )


def simulate_wheel_stop(s: SceneBatch) -> None:
    """Park against a kerb, which the tyres partly climb and rebound from."""
    s.conflict = "other"
    s.onset_speed = _draw_delta_v(s).clip(0.25, 1.3) * 1.3
    s.reversing = s.bernoulli(0.35)
    s.pedal -= s.uniform(0, 0.15) * s.trapezoid(-4, 1, s.uniform(1.5, 3), 0.8)
    duration = s.uniform(0.2, 0.4)
    _add_impact(s, s.onset_speed * s.uniform(0.9, 1.3), np.pi + s.normal(0.35), 0, duration)
    climb = s.uniform(0.01, 0.05) * s.onset_speed * GRAVITY
    lift = climb * (s.pulse(0, duration / 2) - s.pulse(duration / 2, duration))
    s.road += np.stack([~s.reversing, s.reversing, s.normal(0.8)]) * lift
    s.pedal -= 0.15 * s.ramp(0.2, 0.5)


def simulate_road_departure(s: SceneBatch) -> None:
    """Drift or skid over a verge or into a ditch. Severe departures include an impact."""
    s.conflict = "road departure"
    s.onset_speed = s.lognormal(8 + 2 * s.level, 0.45).clip(2, 33)
    side, skid = s.sign(), s.bernoulli(0.4)
    s.steered, s.braked = skid | s.bernoulli(0.6), s.bernoulli(0.65)
    add_corner(s, s.bernoulli(0.4) * -side * s.lognormal(0.3, 0.4), s.uniform(-4, -2))
    swerve_start = np.where(skid, s.uniform(-2.5, -0.8), s.uniform(-0.2, 0.7))
    add_swerve(s, s.steered * -side * s.lognormal(0.33, 0.45), swerve_start)
    add_braking(s, s.braked * s.lognormal(0.33, 0.4), s.uniform(-1.5, 0.8), s.uniform(0.8, 4))
    s.slip_angle += skid * s.bernoulli(0.6) * s.normal(1.3) * s.ramp(-1, s.uniform(1.5, 3.5))

    off_road = s.trapezoid(s.uniform(-0.6, 0), 0.2, s.lognormal(1.8, 0.55), 0.5)
    roughness = s.lognormal(2.2 + 0.7 * s.level, 0.5)
    s.roughness *= 1 + roughness * off_road
    s.pedal -= s.uniform(0.02, 0.2) * off_road
    s.impact[:2] += (
        0.018 * roughness * off_road * np.stack([s.smooth_noise(6), 1.5 * s.smooth_noise(5)])
    )
    s.impact[1] -= side * s.uniform(0, 0.2) * off_road  # the verge slopes away
    add_road_obstacle(
        s, s.sign() * s.lognormal(0.08, 0.5), s.lognormal(0.4, 0.8), s.lognormal(6, 0.9), side
    )
    ditch = s.bernoulli(0.15 * s.level) * s.lognormal(0.1 * s.level, 0.4)
    add_road_obstacle(
        s, -ditch, s.uniform(1.5, 4), 0.5, start=s.uniform(0, 0.8), skew=s.normal(1.5)
    )

    delta_v = s.bernoulli(0.35 if s.level < 3 else 0.9) * _draw_delta_v(s)
    _add_impact(s, delta_v * 0.8, np.pi + s.normal(0.8), s.uniform(0, 1.2))
    _add_aftermath(s, delta_v)


def simulate_rollover(s: SceneBatch) -> None:
    """Slide sideways, trip, and roll by one to eight quarter turns."""
    s.conflict = "road departure"
    s.onset_speed, side = s.uniform(10, 24), s.sign()
    s.steered, s.braked = s.bernoulli(0.9), s.bernoulli(0.5)
    add_swerve(s, s.steered * side * s.uniform(0.5, 0.85), s.uniform(-2.5, -1.2))
    add_braking(s, s.braked * s.uniform(0.3, 0.7), s.uniform(-1.5, -0.5), 0.5)
    _add_impact(s, s.lognormal(2.5, 0.4), side * s.uniform(1.5, 2.1), 0, s.uniform(0.2, 0.45))

    quarter_turns = np.ceil(s.lognormal(2, 0.7)).clip(max=8)
    duration = 0.9 + 0.4 * quarter_turns
    angle = (side * quarter_turns * np.pi / 2 * s.ramp(0, duration))[:, ::DECIMATION]
    s.sensor_offset[1:] += np.stack([np.sin(angle), np.cos(angle) - 1])
    for _ in range(4):
        landing = s.lognormal(1.2, 0.6) * s.pulse(s.uniform(0.4, duration), s.uniform(0.08, 0.2))
        s.impact += np.stack([s.normal(0.6), s.normal(1), s.normal(1)]) * landing
        s.vibration += 0.3 * landing
    s.vibration += 0.3 * s.trapezoid(0, 0.2, duration - 0.5, 0.5)
    s.pedal -= 0.55 * s.ramp(0, 0.3)
    s.slip_angle += s.uniform(1, 9) * side * s.ramp(0, duration)


def _draw_delta_v(s: SceneBatch) -> np.ndarray:
    return (s.lognormal(*DELTA_V_BY_LEVEL[s.level]) * s.fleet.delta_v).clip(max=22)


def _add_evasion(s: SceneBatch, braking: float, steering: float) -> None:
    """Add braking and steering before the impact, each with the given probability."""
    s.braked, s.steered = s.bernoulli(braking), s.bernoulli(steering)
    lead_time = s.lognormal(0.9, 0.55).clip(max=3.5)
    add_braking(s, s.braked * s.lognormal(0.55, 0.35), -lead_time, lead_time + s.uniform(-0.3, 1))
    add_swerve(s, s.steered * s.sign() * s.lognormal(0.3, 0.5), -s.uniform(0.3, 1.5))


def _add_impact(
    s: SceneBatch,
    delta_v: np.ndarray,
    bearing: Parameter,
    start: Parameter,
    duration: Parameter | None = None,
) -> None:
    """Add an impact pulse of `delta_v` (m/s) towards `bearing` (0 is forwards, π/2 is left).

    The default `duration` falls with `delta_v`, since bumpers deform for longer than the body
    structure. The vertical component and the vibration also fall, relative to `delta_v`.
    """
    if duration is None:
        duration = s.lognormal(0.12 + 0.13 / (1 + delta_v), 0.3)
    duration = duration * s.fleet.pulse_length
    elasticity = 1 / (1 + (delta_v / 2.5) ** 2) ** 0.6
    direction = np.stack([np.cos(bearing), np.sin(bearing), elasticity * s.normal(0.2)])
    s.impact += direction * delta_v * s.pulse(start, duration)
    amplitude = delta_v * elasticity * s.lognormal(0.085, 0.6)
    s.vibration += amplitude * s.decay(start, duration * s.uniform(0.4, 1))


def _add_collision(s: SceneBatch, delta_v: np.ndarray, bearing: np.ndarray) -> None:
    """Add the main impact, the tyres' lateral reaction and sometimes a second impact."""
    _add_impact(s, delta_v, bearing, 0)
    lateral_delta_v = delta_v * np.sin(bearing) * s.uniform(0.4, 1)
    slide_duration = 0.25 + np.abs(lateral_delta_v) / (0.55 * GRAVITY)
    s.impact[1] -= lateral_delta_v * s.pulse(0.1, slide_duration)
    second_delta_v = s.bernoulli(0.08 * s.level) * delta_v * s.uniform(0.15, 0.7)
    _add_impact(s, second_delta_v, bearing + s.normal(1), s.lognormal(0.7, 0.55))


def _add_aftermath(s: SceneBatch, delta_v: np.ndarray) -> None:
    """Add braking to a stop and, after severe impacts, a spin or a road departure."""
    intensity = (delta_v / 7).clip(max=1)
    stops = s.bernoulli(0.65 + intensity)
    stopping = stops * s.ramp(s.uniform(0.2, 1.5 - intensity), s.uniform(0.3, 0.9))
    s.pedal -= stopping * (s.pedal + s.lognormal(0.22 + 0.25 * intensity, 0.35)).clip(0)
    s.slip_angle += s.bernoulli(0.7 * intensity) * s.normal(1.8) * s.ramp(0, s.uniform(1, 2.5))
    s.roughness *= 1 + s.bernoulli(0.5 * intensity) * s.uniform(1, 4) * s.ramp(s.uniform(0, 1), 0.3)

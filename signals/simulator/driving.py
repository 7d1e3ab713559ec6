"""Driver scenarios: ordinary driving, harsh manoeuvres and near-crashes."""

import numpy as np

from signals.simulator.scene import PHYSICS_HZ, Parameter, SceneBatch
from signals.trip import GRAVITY


def draw_next_speed(speed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the speed of ordinary driving one scene later, in m/s."""
    draw, change = rng.random(speed.shape), rng.normal(0, 1, speed.shape)
    change *= np.where(draw > 0.6, 4.5, 1)
    moving = np.where((draw < 0.22) & (speed < 16), 0, (speed + change).clip(2, 34))
    standing = np.where(draw < 0.4, 0, 10 + change)
    return np.where(speed > 0, moving, standing.clip(0)).astype(np.float32)


def add_ordinary_driving(s: SceneBatch, start_speed: np.ndarray, end_speed: np.ndarray) -> None:
    """Add a change from `start_speed` to `end_speed` (m/s), sometimes with a corner."""
    duration = (np.abs(end_speed - start_speed) / s.lognormal(1.6, 0.35)).clip(2, 8.5)
    rise, fall = s.uniform(0.4, 2), s.uniform(0.3, 2)
    start = s.uniform(-4.2, 5.8 - duration - (rise + fall) / 2)
    envelope = s.trapezoid(start, rise, duration - (rise + fall) / 2, fall)
    envelope *= np.exp(0.15 * s.smooth_noise(1))
    shift_depth = (end_speed > start_speed) * s.uniform(0, 1)
    envelope *= 1 - shift_depth * _make_gear_change(s, start + s.uniform(1.5, 4))
    # Overshoot a stop, so that the brake is still applied when the speed reaches zero.
    change = (end_speed - start_speed) * (1 + (end_speed == 0) * s.uniform(0, 0.12))
    s.pedal += envelope * change * (PHYSICS_HZ / GRAVITY) / envelope.sum(axis=1, keepdims=True)
    speed_gain = (s.pedal * (s.time < 0)).sum(axis=1, keepdims=True) * (GRAVITY / PHYSICS_HZ)
    s.onset_speed = start_speed + speed_gain
    add_corner(s, s.bernoulli(0.35) * s.sign() * s.lognormal(0.16, 0.45), s.uniform(-4, 1))


def add_corner(s: SceneBatch, lateral_g: Parameter, start: Parameter) -> None:
    turning = s.trapezoid(start, s.uniform(0.8, 2), s.uniform(0.3, 3), s.uniform(0.8, 2))
    s.steering += lateral_g * turning * (1 + 0.1 * s.smooth_noise(1.5))


def add_traffic(s: SceneBatch) -> None:
    """Add the mild braking, acceleration and cornering that surround an event."""
    envelope = s.trapezoid(
        s.uniform(-5, 1), s.uniform(0.5, 2), s.uniform(0.5, 4), s.uniform(0.5, 2)
    )
    s.pedal += s.bernoulli(0.55) * s.normal(0.11) * envelope
    add_corner(s, s.bernoulli(0.3) * s.normal(0.17), s.uniform(-4, 1))


def add_braking(s: SceneBatch, peak_g: Parameter, start: Parameter, duration: Parameter) -> None:
    """Add hard braking. Demand above the tyres' grip adds anti-lock oscillation."""
    pressure = s.trapezoid(start, s.lognormal(0.38, 0.35), duration, s.lognormal(0.55, 0.5))
    demand = peak_g * pressure * (1 + s.uniform(0.02, 0.14) * s.smooth_noise(2.5))
    grip = np.where(s.bernoulli(0.15), s.uniform(0.3, 0.65), s.uniform(0.75, 1))
    slipping = ((demand - grip) * 10 + 0.5).clip(0, 1)
    judder = s.uniform(0, 0.12) * np.sin(2 * np.pi * s.uniform(4, 12) * s.time)
    s.pedal -= np.minimum(demand, grip) * (1 + slipping * (judder + 0.06 * s.smooth_noise(6)))
    s.steering += demand * (s.normal(0.05) + s.uniform(0.01, 0.06) * s.smooth_noise(3))


def add_swerve(s: SceneBatch, lateral_g: Parameter, start: Parameter) -> None:
    """Add a damped steering oscillation of two to four half periods."""
    half_period = s.lognormal(0.85, 0.36)
    phase = ((s.time - start) / half_period).clip(0, np.floor(s.uniform(2, 5)))
    wave = np.sin(np.pi * phase) * np.exp(-s.uniform(0.1, 0.8) * (phase - 0.5).clip(0))
    s.steering += lateral_g * wave * s.ramp(start, half_period / 3) * (1 + 0.12 * s.smooth_noise(3))


def simulate_near_crash(s: SceneBatch) -> None:
    s.onset_speed = s.lognormal(11, 0.6).clip(1.5, 35)
    add_traffic(s)
    s.braked = s.bernoulli(0.88)
    s.steered = ~s.braked | s.bernoulli(0.3)
    reaction_time = s.uniform(-0.6, 0)
    s.pedal -= s.bernoulli(0.4) * s.uniform(0.1, 0.3) * s.trapezoid(s.uniform(-3, -1), 0.7, 1.5, 1)
    add_braking(s, s.braked * s.lognormal(0.48, 0.38), reaction_time, s.lognormal(0.55, 0.9))
    s.pedal -= (
        s.bernoulli(0.5) * s.uniform(0.05, 0.35) * s.trapezoid(0.3, 0.7, s.uniform(0.3, 3), 1)
    )
    add_swerve(
        s, s.steered * s.sign() * s.lognormal(0.27, 0.5), reaction_time + s.uniform(-0.3, 0.6)
    )


def simulate_hard_stop(s: SceneBatch) -> None:
    """Brake hard until standstill, which excites the body's surge mode."""
    peak_g = s.lognormal(0.42, 0.4).clip(max=0.95)
    duration = s.lognormal(1.1, 0.6).clip(0.25, 3.5)
    s.onset_speed = s.uniform(0.02, 0.1)
    s.reversing = s.bernoulli(0.1) & (peak_g * duration < 0.4)
    add_braking(s, peak_g, -duration, duration + 2)
    s.pedal *= 1 - s.bernoulli(0.5) * s.uniform(0, 0.7) * s.ramp(-s.uniform(0.2, 0.7), 0.6)
    s.pedal += (
        s.bernoulli(0.3) * s.uniform(0.05, 0.2) * (s.time < -duration) * s.ramp(-duration - 2, 1)
    )
    add_corner(s, s.bernoulli(0.3) * s.normal(0.2), s.uniform(-4, -1))


def simulate_brake_tap(s: SceneBatch) -> None:
    s.onset_speed = s.lognormal(8, 0.8).clip(1, 33)
    add_traffic(s)
    peak_g = s.lognormal(0.35, 0.45).clip(max=0.9)
    second_tap = s.uniform(0.7, 2), s.bernoulli(0.3) * peak_g * s.uniform(0.4, 1.1)
    for start, amplitude in (-0.2, peak_g), second_tap:
        s.pedal -= amplitude * s.trapezoid(
            start, s.uniform(0.2, 0.5), s.uniform(0, 0.3), s.uniform(0.2, 0.6)
        )


def simulate_hard_corner(s: SceneBatch) -> None:
    s.onset_speed = s.uniform(6, 25)
    add_traffic(s)
    turning = s.bernoulli(0.5)
    add_corner(s, turning * s.sign() * s.uniform(0.35, 0.75), s.uniform(-3, 0))
    add_swerve(s, ~turning * s.sign() * s.lognormal(0.32, 0.4), s.uniform(-1, 0))


def simulate_launch(s: SceneBatch) -> None:
    """Accelerate from standstill, with a gear change that excites the driveline."""
    start, shift = s.uniform(-3.5, -0.2), s.uniform(0, 1)
    peak_g = s.lognormal(0.24, 0.35)
    s.onset_speed = np.zeros_like(peak_g)
    s.pedal += (
        peak_g
        * s.trapezoid(start, s.uniform(0.2, 1), s.uniform(2, 5), 2)
        * (1 - _make_gear_change(s, shift))
    )
    _add_driveline_oscillation(s, peak_g * s.uniform(0, 0.8), shift + 0.5)
    add_corner(s, s.bernoulli(0.4) * s.normal(0.25), s.uniform(-2, 1))


def simulate_parking(s: SceneBatch) -> None:
    """Move slowly forwards or backwards, with a jerk from the clutch or gearbox."""
    s.onset_speed = s.uniform(0, 1.5)
    s.reversing = s.bernoulli(0.5)
    s.pedal += s.uniform(0.02, 0.12) * s.trapezoid(s.uniform(-3, 0), s.uniform(0.2, 0.8), 1, 0.6)
    s.pedal -= s.lognormal(0.15, 0.5) * s.ramp(s.uniform(0, 2), s.uniform(0.25, 0.8))
    _add_driveline_oscillation(s, s.sign() * s.lognormal(0.06, 0.6), s.uniform(-1, 1))
    add_corner(s, s.normal(0.1), -3)


def _make_gear_change(s: SceneBatch, start: Parameter) -> np.ndarray:
    return s.trapezoid(start, s.uniform(0.1, 0.3), s.uniform(0, 0.5), s.uniform(0.15, 0.5))


def _add_driveline_oscillation(s: SceneBatch, peak_g: Parameter, start: Parameter) -> None:
    wave = np.sin(2 * np.pi * s.uniform(2, 5) * (s.time - start))
    s.impact[0] += peak_g * wave * s.decay(start, s.uniform(0.1, 0.35))

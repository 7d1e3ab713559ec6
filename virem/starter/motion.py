"""Simulated motion that the real clips lack: severe crashes, rollovers and track driving."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from signals.impact import KMH_PER_G_SECOND
from virem.starter.sources import FAST_RATE_HZ, Label, Recording

DURATION_S, ONSET_S = 34, 14
ROLL_ON_SHARE = 0.35
"""Of the severe crashes, after which the vehicle does not brake to a stop."""
L1_G, L2_G = 2.0, 1.3
"""SHRP2 grades a crash above these, horizontal and over 0.1 s, at least L1 and at least L2."""

_TIME_S = np.arange(DURATION_S * FAST_RATE_HZ) / FAST_RATE_HZ - ONSET_S
_ONSET = ONSET_S * FAST_RATE_HZ


@dataclass(frozen=True)
class Turn:
    """A steady rotation of the sensor, or of the whole vehicle."""

    start_s: float
    duration_s: float
    rotation_vector: np.ndarray
    """In radians, about the axes that the sensor had before."""


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def draw_turn(rng: Generator, start_s: float, duration_s: float, min_degrees: float = 20) -> Turn:
    """Draw a turn about a random axis, of up to 180°."""
    axis = rng.normal(size=3) * [1, 1, 0.5]
    angle = np.radians(rng.uniform(min_degrees, 180))
    return Turn(start_s, duration_s, angle * axis / np.linalg.norm(axis))


def simulate_severe_crash(pulse: Recording, rng: Generator) -> Recording:
    """Put a pulse between an approach and a run-out. Some are scaled, turned or drawn out."""
    accel = pulse.accel * [1, rng.choice([-1, 1]), 1]
    if rng.random() < 0.4:
        accel = Rotation.from_euler("z", rng.uniform(-np.pi, np.pi)).apply(accel)
    if rng.random() < 0.12:  # Crash cushions, guard rails and soft ground stop a vehicle slowly.
        shape = np.sin(np.linspace(0, np.pi, rng.integers(30, 200)))[:, None] ** rng.choice([1, 2])
        direction = accel.sum(axis=0) / np.linalg.norm(accel.sum(axis=0))
        accel = shape * direction * rng.uniform(2.1, 5)
    elif rng.random() < 0.35:
        accel = accel * draw_log_uniform(rng, 1.4, 6) / _compute_peak_g(accel)
    accel[:, 2] += (
        np.hypot(*accel[:, :2].T)
        * (rng.normal(0, 0.15) + rng.uniform(0, 0.4) * rng.normal(size=len(accel)))
        * (rng.random() < 0.7)
    )

    motion, onset = _simulate_approach(rng), _ONSET + rng.integers(10)
    motion[onset : onset + len(accel)] += accel
    if rng.random() < 0.2:
        second = onset + rng.integers(30, 200)
        motion[second : second + len(accel)] += rng.uniform(0.1, 0.6) * accel[:, [1, 0, 2]]
    delta_v_kmh = accel[:, 0].sum() * KMH_PER_G_SECOND / FAST_RATE_HZ
    remaining_kmh = rng.choice([0, rng.uniform(0, 30), rng.uniform(0, 100)])
    onset_kmh, end = max(remaining_kmh - delta_v_kmh, 0), onset + len(accel)
    if rng.random() < ROLL_ON_SHARE:
        motion[end:, :2] += _draw_manoeuvres(len(motion) - end, rng)
        speed_kmh = _integrate_speed(motion, onset_kmh + rng.uniform(0, 30)).clip(0)
    else:
        speed_kmh = _add_run_out(motion, onset_kmh, end, rng)
    peak_g = _compute_peak_g(accel)
    label = Label.L1 if peak_g >= L1_G else Label.L2 if peak_g >= L2_G else Label.L3
    event_s = ONSET_S - 0.5, ONSET_S + 0.5 + len(accel) / FAST_RATE_HZ
    return Recording(pulse.name, FAST_RATE_HZ, motion, speed_kmh, label, event_s)


def simulate_rollover(rng: Generator) -> tuple[Recording, Turn]:
    """Simulate a vehicle that trips, strikes the ground as it rolls, and ends off its wheels."""
    motion, side = _simulate_approach(rng), rng.choice([-1, 1])
    quarter_count = rng.choice([1, 1, 2, 2, 2, 3, 5, 6])
    duration_s = np.sqrt(quarter_count) * rng.uniform(0.6, 1.8)
    strike_times_s = [0, *rng.uniform(0.2, 1, rng.integers(1, quarter_count + 3)) * duration_s]
    for time_s in strike_times_s:
        width_s = rng.uniform(0.05, 0.4)
        direction = rng.normal([-0.3, -side * 0.7, 0.3], 0.5)
        size_g = rng.uniform(1.3, 3) * (0.3 / width_s) ** rng.uniform(0, 0.6)
        shape = np.sin(np.pi * ((_TIME_S - time_s) / width_s).clip(0, 1)) ** 2
        motion += size_g * shape[:, None] * direction / np.linalg.norm(direction)
    speed_kmh = _add_run_out(motion, rng.uniform(20, 110), _ONSET, rng)
    angle = side * (quarter_count * np.pi / 2 + rng.normal(0, 0.12))
    event_s = ONSET_S - 0.5, ONSET_S + duration_s + 0.5
    recording = Recording("rollover", FAST_RATE_HZ, motion, speed_kmh, Label.L1, event_s)
    return recording, Turn(ONSET_S, duration_s, np.array([angle, 0, 0]))


def simulate_track_driving(rng: Generator) -> Recording:
    """Simulate smooth braking, cornering or a slalom at the limit of racing tyres."""
    motion = np.zeros((len(_TIME_S), 3))
    grip_g = rng.uniform(0.8, 1.8)
    for start_s in 0, *rng.uniform(-14, 16, rng.integers(4)):
        duration_s, ramp_s = rng.uniform(1.8, 7), rng.uniform(0.3, 1.5)
        envelope = np.minimum(_TIME_S - start_s, start_s + duration_s - _TIME_S) / ramp_s
        shape = np.sin(np.pi / 2 * envelope.clip(0, 1)) ** 2 * grip_g * rng.uniform(0.7, 1)
        if rng.random() < 0.4:
            motion[:, 0] -= shape * min(1, 1.5 / grip_g)
        else:
            slalom_hz = rng.choice([0, rng.uniform(0.2, 0.7)])
            motion[:, 1] += rng.choice([-1, 1]) * shape * np.cos(2 * np.pi * slalom_hz * _TIME_S)
    motion /= np.maximum(np.linalg.norm(motion, axis=1, keepdims=True) / grip_g, 1)
    speed_kmh = motion[:, 0].cumsum() * KMH_PER_G_SECOND / FAST_RATE_HZ
    speed_kmh += rng.uniform(0, 90) - speed_kmh.min()
    event_s = ONSET_S - 1, ONSET_S + 7
    return Recording("track", FAST_RATE_HZ, motion, speed_kmh, Label.NEAR_CRASH, event_s)


def _compute_peak_g(accel: np.ndarray) -> float:
    means = uniform_filter1d(accel[:, :2], FAST_RATE_HZ // 10, axis=0, mode="constant")
    return float(np.hypot(*means.T).max())


def _simulate_approach(rng: Generator) -> np.ndarray:
    """Return ordinary manoeuvres up to the onset, with emergency braking in half of the draws."""
    motion = np.zeros((len(_TIME_S), 3))
    motion[:_ONSET, :2] = _draw_manoeuvres(_ONSET, rng)
    if rng.random() < 0.5:
        ramp = (_TIME_S[:_ONSET] + rng.uniform(0.3, 2.5)) / rng.uniform(0.01, 0.5)
        motion[:_ONSET, :2] += ramp.clip(0, 1)[:, None] * [
            -rng.uniform(0, 0.9),
            rng.normal(0, 0.15),
        ]
    return motion


def _add_run_out(motion: np.ndarray, onset_kmh: float, start: int, rng: Generator) -> np.ndarray:
    """Brake `motion` to rest from sample `start`, in place, and return its speed in km/h."""
    deceleration_g = rng.uniform(0.2, 0.8)
    remaining_kmh = max(_integrate_speed(motion, onset_kmh)[-1], 0)
    stop = start + round(remaining_kmh / KMH_PER_G_SECOND / deceleration_g * FAST_RATE_HZ)
    motion[start:stop, 0] -= deceleration_g
    if rng.random() < 0.6:
        skid = uniform_filter1d(rng.normal(size=(len(motion), 3)), rng.integers(10, 60), axis=0)
        motion[start:stop] += rng.uniform(0, 1.2) * skid[start:stop] * [0.5, 1, 0.5]
    speed_kmh = _integrate_speed(motion, onset_kmh).clip(0)
    speed_kmh[stop:] = 0
    return speed_kmh


def _draw_manoeuvres(length: int, rng: Generator) -> np.ndarray:
    """Return (length, 2) gentle accelerations that change every few seconds."""
    knots = rng.normal(0, rng.uniform(0, 0.1), (2, 7))
    positions = np.linspace(0, knots.shape[1] - 1, length)
    return np.stack([np.interp(positions, range(len(axis)), axis) for axis in knots], axis=1)


def _integrate_speed(motion: np.ndarray, onset_kmh: float) -> np.ndarray:
    change_kmh = motion[:, 0].cumsum() * KMH_PER_G_SECOND / FAST_RATE_HZ
    return onset_kmh + change_kmh - change_kmh[_ONSET]

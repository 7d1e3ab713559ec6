"""Batches of 12 s driving scenes, and the distributions and waveforms that scenarios use.

A per-scene parameter has shape (n, 1) and a signal has shape (n, STEP_COUNT), so they broadcast.
Scenarios are formulas over one `SceneBatch`, which they name `s`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from signals.simulator.fleet import Fleet
from signals.trip import GRAVITY, RATE_HZ

PHYSICS_HZ = 50
DECIMATION = PHYSICS_HZ // RATE_HZ
SCENE_S = 12
STEP_COUNT = SCENE_S * PHYSICS_HZ
READING_COUNT = SCENE_S * RATE_HZ
ONSET_S = 5.0
MIN_TURN_RADIUS_M = 5.0

Parameter = float | np.ndarray
Scenario = Callable[["SceneBatch"], None]

_TIME = np.arange(STEP_COUNT, dtype=np.float32) / PHYSICS_HZ
_TAPER = np.sin(np.pi / 2 * np.minimum(np.minimum(_TIME, SCENE_S - _TIME) / 0.8, 1)) ** 2


@dataclass(frozen=True, eq=False)
class Motion:
    """Inputs to the vehicle and logger models. Every array has shape (..., scenes, time)."""

    speed: np.ndarray
    tyres: np.ndarray
    """Longitudinal and lateral tyre force, in g."""
    impact: np.ndarray
    """Impact acceleration along x, y and z, in g."""
    road: np.ndarray
    """Vertical road velocity in m/s: front axle, rear axle, and left minus right."""
    road_noise: np.ndarray
    """Standard deviation of the random part of `road`."""
    vibration: np.ndarray
    """Standard deviation of broadband structural vibration, in g."""
    sensor_offset: np.ndarray
    """Added to the 10 Hz readings without filtering, in g."""
    frozen: np.ndarray
    """10 Hz mask of readings that repeat the previous one."""
    powered: np.ndarray
    """10 Hz mask of readings that are recorded."""


class SceneBatch:
    """A batch of scenes that one scenario modifies in place. Time is relative to the onset.

    Distributions are named as in `numpy.random`, and return one draw per scene. Waveforms are
    named as in `scipy.signal`, take seconds, and return one signal per scene.
    """

    def __init__(self, count: int, fleet: Fleet, rng: np.random.Generator, level: int = 0) -> None:
        self.count, self.fleet, self.rng, self.level = count, fleet, rng, level
        self.time = _TIME - ONSET_S - self.uniform(-0.5, 0.5) / RATE_HZ
        self.reading_time = self.time[:, ::DECIMATION]

        self.onset_speed = self.uniform(3, 30)
        self.pedal, self.steering, self.slip_angle, self.vibration = np.zeros(
            (4, count, STEP_COUNT), np.float32
        )
        self.impact, self.road = np.zeros((2, 3, count, STEP_COUNT), np.float32)
        self.sensor_offset = np.zeros((3, count, READING_COUNT), np.float32)
        self.frozen = np.zeros((count, READING_COUNT), bool)
        base_roughness = self.lognormal(0.017 * fleet.roughness, 0.4)
        self.roughness = base_roughness * np.exp(0.35 * self.smooth_noise(0.5))
        self.reversing = np.zeros((count, 1), bool)
        self.power_loss_time = np.full((count, 1), np.inf)

        self.conflict = ""
        self.braked = np.zeros((count, 1), bool)
        self.steered = np.zeros((count, 1), bool)

    def uniform(self, low: Parameter, high: Parameter) -> np.ndarray:
        return low + (high - low) * self.rng.random((self.count, 1), np.float32)

    def normal(self, std: Parameter) -> np.ndarray:
        return std * self.rng.standard_normal((self.count, 1), np.float32)

    def lognormal(self, median: Parameter, log_std: float) -> np.ndarray:
        """Draw values whose logarithm has standard deviation `log_std`."""
        return median * np.exp(self.normal(log_std))

    def bernoulli(self, probability: Parameter) -> np.ndarray:
        return self.uniform(0, 1) < probability

    def sign(self) -> np.ndarray:
        """Draw 1 (left) or -1 (right)."""
        return np.copysign(1, self.uniform(-1, 1))

    def ramp(self, start: Parameter, duration: Parameter) -> np.ndarray:
        """Return a smoothstep from 0 to 1."""
        phase = ((self.time - start) / duration).clip(0, 1)
        return phase * phase * (3 - 2 * phase)

    def trapezoid(
        self, start: Parameter, rise: Parameter, duration: Parameter, fall: Parameter
    ) -> np.ndarray:
        """Return a smooth trapezoid that stays at 1 for `duration` seconds."""
        return self.ramp(start, rise) - self.ramp(start + rise + duration, fall)

    def pulse(self, start: Parameter, duration: Parameter) -> np.ndarray:
        """Return a randomly skewed acceleration pulse, in g, with a delta-V of 1 m/s."""
        phase = ((self.time - start) / duration).clip(0, 1)
        phase += self.uniform(-0.6, 0.6) * phase * (1 - phase)
        return differentiate(phase * phase * (3 - 2 * phase)) / GRAVITY

    def decay(self, start: Parameter, half_life: Parameter) -> np.ndarray:
        """Return an exponential decay that is 0 before `start` and 1 at it."""
        age = (self.time - start) / half_life
        return (age >= 0) * np.exp2(-age.clip(0, 30))

    def smooth_noise(self, knots_per_s: float) -> np.ndarray:
        """Return low-pass Gaussian noise of unit variance."""
        basis = _build_gaussian_basis(knots_per_s)
        return self.rng.standard_normal((self.count, len(basis)), np.float32) @ basis

    def add_power_loss(self, probability: float) -> None:
        """Stop each logger 0.2 to 2 s after the onset, with the given probability."""
        self.power_loss_time = np.where(self.bernoulli(probability), self.uniform(0.2, 2), np.inf)

    def compute_motion(self) -> Motion:
        """Integrate the speed, and limit the driver's inputs by speed and tyre grip."""
        pedal = self.pedal * _TAPER
        speed_change = (pedal + self.impact[0]) * (GRAVITY / PHYSICS_HZ)
        change_before_onset = (speed_change * (self.time < 0)).sum(axis=1, keepdims=True)
        unbounded_speed = self.onset_speed - change_before_onset + speed_change.cumsum(axis=1)
        # Braking cannot make the speed negative.
        speed = unbounded_speed - np.minimum.accumulate(unbounded_speed, axis=1).clip(max=0)

        drift = (speed / 6).clip(max=1) * _TAPER
        pedal *= (speed > 0) | (pedal > 0)
        pedal += (
            drift
            * self.lognormal(0.016, 0.5)
            * (self.smooth_noise(0.5) + 0.3 * self.smooth_noise(2))
        )
        steering = self.steering + self.lognormal(0.016, 0.5) * (
            self.smooth_noise(0.3) + 0.5 * self.smooth_noise(1.5)
        )
        max_lateral_g = speed**2 / (MIN_TURN_RADIUS_M * GRAVITY)
        steering = np.minimum(np.maximum(steering, -max_lateral_g), max_lateral_g) * _TAPER

        tyres = np.stack(
            [pedal * np.cos(self.slip_angle), steering - pedal * np.sin(self.slip_angle)]
        )
        tyres /= np.maximum(np.sqrt((tyres**2).sum(axis=0)) / self.uniform(0.85, 1.05), 1)
        impact = self.impact * _TAPER
        for longitudinal in tyres[0], impact[0]:
            longitudinal[self.reversing[:, 0]] *= -1
        return Motion(
            speed=speed,
            tyres=tyres,
            impact=impact,
            road=self.road * _TAPER,
            road_noise=self.roughness * np.sqrt(speed * (speed / 4).clip(max=1)),
            vibration=self.vibration,
            sensor_offset=self.sensor_offset,
            frozen=self.frozen,
            powered=self.reading_time < self.power_loss_time,
        )


def differentiate(signal: np.ndarray) -> np.ndarray:
    """Return the backward difference per second, which integrates exactly to the total change."""
    change = np.zeros_like(signal)
    np.subtract(signal[:, 1:], signal[:, :-1], out=change[:, 1:])
    return change * PHYSICS_HZ


@cache
def _build_gaussian_basis(knots_per_s: float) -> np.ndarray:
    knots = np.arange(-1, SCENE_S * knots_per_s + 2)[:, None]
    basis = np.exp(-((_TIME * knots_per_s - knots) ** 2))
    basis[basis < 1e-6] = 0  # subnormal floats slow down matrix products
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)

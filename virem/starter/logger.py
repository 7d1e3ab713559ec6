"""A randomised logger: its mount, range, rate, speed signal and power supply."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from signals.trip import RATE_HZ
from virem.starter.motion import Turn, draw_log_uniform

UP = np.array([0, 0, 1], np.float32)
RANGES_G = (2, 2, 4, 4, 8, 16, 16, 200)
AXIS_MASKS = np.array([[1, 1, 0], [1, 0, 1], [1, 0, 0]], np.float32)


class RawLog(NamedTuple):
    """A log before it is read."""

    time: np.ndarray
    accel: np.ndarray
    """(n, 3) in g, in the sensor's frame."""
    speed_kmh: np.ndarray | None
    is_aligned: bool
    """Whether the columns claim the vehicle's frame."""


@dataclass(eq=False)
class Scene:
    """What a logger experiences. Times count from the first sample."""

    rate_hz: int
    accel: np.ndarray
    """(n, 3) in g, in the vehicle's frame and without gravity."""
    speed_kmh: np.ndarray
    max_rate_hz: int
    """The highest rate at which the scene's vibration is real."""
    turns: list[Turn] = field(default_factory=list)
    overrides: list[tuple[slice, np.ndarray | None]] = field(default_factory=list)
    """Samples that the electronics replace: (3,) readings, NaN for an intact axis. None holds
    the reading of the first of them."""

    def get_slice(self, start_s: float, duration_s: float) -> slice:
        """Return the samples of a time range, and at least one."""
        start = min(max(round(start_s * self.rate_hz), 0), len(self.accel) - 1)
        return slice(start, start + max(round(duration_s * self.rate_hz), 1))


def record_scene(scene: Scene, event_s: float, rng: Generator) -> RawLog:
    """Record a scene with a random logger. Its faults fall around `event_s`, whatever is there."""
    readings = scene.accel + UP
    for turn in sorted(scene.turns, key=lambda turn: turn.start_s):
        rows = scene.get_slice(turn.start_s, turn.duration_s)
        progress = np.arange(1, len(readings[rows]) + 1) / (rows.stop - rows.start)
        path = Rotation.from_rotvec(-progress[:, None] * turn.rotation_vector).as_matrix()
        readings[rows] = np.einsum("nij,nj->ni", path, readings[rows])
        readings[rows.stop :] = readings[rows.stop :] @ path[-1].T

    mount = rng.choice(["aligned", "yawed", "arbitrary"], p=[0.5, 0.05, 0.45])
    has_gravity = bool(scene.turns) or mount == "arbitrary" or rng.random() < 0.7
    if not has_gravity:
        readings -= UP
    if mount == "arbitrary":
        rotation = Rotation.random(rng=rng)
    else:
        yaw = rng.uniform(-np.pi, np.pi) * (mount == "yawed")
        rotation = Rotation.from_rotvec(rng.normal([0, 0, yaw], 0.04 * rng.random()))
    readings = readings @ rotation.as_matrix().astype(np.float32)
    if rng.random() < 0.4:
        readings += rng.standard_normal(readings.shape, np.float32) * draw_log_uniform(
            rng, 0.002, 0.04
        )
    range_g = rng.choice(RANGES_G)
    readings = readings.clip(-range_g, range_g)
    for rows, values in scene.overrides:
        held = readings[rows.start] if values is None else values
        readings[rows] = np.where(np.isnan(held), readings[rows], held)
    if not has_gravity and rng.random() < 0.35:
        readings *= AXIS_MASKS[rng.choice(len(AXIS_MASKS), p=[0.7, 0.15, 0.15])]

    time, readings, rows = _decimate(scene, readings, rng)
    speed_kmh = _draw_logged_speed(scene, event_s, rng)
    powered = _draw_power(time - event_s, rng)
    speed_kmh = None if speed_kmh is None else speed_kmh[rows][powered]
    return RawLog(time[powered], readings[powered], speed_kmh, mount != "arbitrary")


def _decimate(
    scene: Scene, readings: np.ndarray, rng: Generator
) -> tuple[np.ndarray, np.ndarray, slice]:
    rate_hz = min(
        rng.choice([5, 10, 20, 25, 50, 100], p=[0.05, 0.3, 0.08, 0.07, 0.2, 0.3]), scene.max_rate_hz
    )
    step = scene.rate_hz // rate_hz
    count = len(readings) // step
    # A slow logger takes one reading of 0.1 s, and no logger averages for longer.
    width = min(step, scene.rate_hz // RATE_HZ)
    means = readings[: count * step].reshape(count, step, 3)[:, :width].mean(axis=1)
    return np.arange(count) / rate_hz, means, slice(0, count * step, step)


def _draw_logged_speed(scene: Scene, event_s: float, rng: Generator) -> np.ndarray | None:
    """Return the speed as late, held, frozen, lost or missing as a receiver gives it."""
    fault = rng.choice(
        ["none", "missing", "frozen", "lost", "zero"], p=[0.6, 0.26, 0.09, 0.03, 0.02]
    )
    if fault == "missing" or np.isnan(scene.speed_kmh).all():
        return None
    rate_hz, rows = scene.rate_hz, np.arange(len(scene.speed_kmh))
    period_s = rng.choice([0.1, 1, draw_log_uniform(rng, 1, 40)], p=[0.3, 0.3, 0.4])
    lag_s = rng.choice([0, rng.uniform(0, 2), rng.uniform(0, 15)], p=[0.55, 0.35, 0.1])
    period = max(round(period_s * rate_hz), 1)
    rows = rows - (rows + rng.integers(period)) % period - round(lag_s * rate_hz)
    failure = round((event_s - rng.choice([0, rng.uniform(0, 40)])) * rate_hz)
    if fault == "frozen":
        rows = rows.clip(max=failure)
    speed_kmh = scene.speed_kmh[rows.clip(0)] * (fault != "zero")
    if fault == "lost":
        speed_kmh[max(failure, 0) :] = np.nan
    return speed_kmh


def _draw_power(time_s: np.ndarray, rng: Generator) -> np.ndarray:
    """Return which samples are recorded, given their times from the event."""
    before_s = rng.choice(
        [np.inf, rng.uniform(1, 14), rng.uniform(0, 1), 0], p=[0.86, 0.1, 0.02, 0.02]
    )
    end_s = rng.choice(
        [np.inf, rng.uniform(1, 14), rng.uniform(0, 1), 0], p=[0.78, 0.1, 0.07, 0.05]
    )
    start_s = -before_s
    if rng.random() < 0.025:
        start_s, end_s = rng.uniform(0, 0.3, 2) * [-1, 1] * rng.integers(2)
    powered = (time_s >= start_s - 0.099) & (time_s <= end_s + 0.001)
    if rng.random() < 0.5 or end_s - start_s < 1:  # It is a gap, and not the end of the log.
        powered |= (time_s < start_s - rng.uniform(1, 10)) | (time_s > end_s + rng.uniform(1, 20))
    return powered

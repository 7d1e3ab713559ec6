"""Simulated sensor artefacts. Each changes a scene at `time_s`, and returns when it occurs."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from virem.starter.logger import UP, Scene
from virem.starter.motion import draw_log_uniform, draw_turn

type Artefact = Callable[[Scene, float, Generator], list[float]]


def add_glitch(scene: Scene, time_s: float, rng: Generator) -> list[float]:
    """One false reading, or a few, on one axis or on all."""
    times_s = _draw_repeats(scene, time_s, rng.choice([0, 0, 0, 2, 8]), rng)
    for start_s in times_s:
        duration_s = rng.choice([0.01, 0.1]) if scene.max_rate_hz > 10 else 0.1
        values = _draw_false_reading(draw_log_uniform(rng, 1.5, 40), rng)
        scene.overrides.append((scene.get_slice(round(start_s, 1), duration_s), values))
    return times_s


def add_dropouts(scene: Scene, time_s: float, rng: Generator) -> list[float]:
    """A loose wire or a bus error, which gives one fixed reading again and again."""
    size_g = rng.choice([2, 4, 8, 16, draw_log_uniform(rng, 1.5, 16)])
    values = _draw_false_reading(size_g, rng)
    times_s = _draw_repeats(scene, time_s, rng.choice([0, 2, 4, 8, 12, 25]), rng)
    for start_s in times_s:
        # A bus error replaces whole readings, which are 0.1 s long in a slow log.
        bounds_s = np.round(
            [start_s, draw_log_uniform(rng, 0.08, 1.2)], 1 + (scene.max_rate_hz > 10)
        )
        scene.overrides.append((scene.get_slice(*bounds_s), values))
    return times_s


def add_stuck_axis(scene: Scene, time_s: float, rng: Generator) -> list[float]:
    """An axis that jumps to one reading and stays there for seconds or minutes."""
    values = _draw_false_reading(rng.choice([2, 4, 8, 16, rng.uniform(1, 8)]), rng)
    duration_s = draw_log_uniform(rng, 1, 150)
    scene.overrides.append((scene.get_slice(time_s, duration_s), values))
    return np.linspace(time_s, time_s + duration_s, round(duration_s / 4) + 2).tolist()


def add_knocks(scene: Scene, time_s: float, rng: Generator) -> list[float]:
    """A door, a bump on the housing or a rattling cradle: ringing with no net delta-V."""
    times_s = _draw_repeats(scene, time_s, rng.choice([0, 1, 2, 6]), rng)
    size_g, frequency_hz = draw_log_uniform(rng, 0.15, 10), draw_log_uniform(rng, 3, 40)
    decay_s = min(draw_log_uniform(rng, 0.5, 12) / frequency_hz, 0.8)
    elapsed_s = np.arange(round(4 * decay_s * scene.rate_hz) + 3) / scene.rate_hz
    direction = rng.normal(size=3) ** 3
    for start_s in times_s:
        sway = np.sin(2 * np.pi * frequency_hz * elapsed_s) * np.exp(-elapsed_s / decay_s)
        shape = np.diff(sway, append=0) if rng.random() < 0.7 else sway
        ringing = shape[:, None] * direction + 0.1 * np.abs(shape)[:, None] * rng.normal(
            size=(len(shape), 3)
        )
        target = scene.accel[scene.get_slice(start_s, len(shape) / scene.rate_hz)]
        target += (ringing * size_g * rng.uniform(0.5, 1) / np.abs(ringing).max())[: len(target)]
    return times_s


def add_fall(scene: Scene, time_s: float, rng: Generator) -> list[float]:
    """A phone that falls freely, turns, lands at `time_s`, and may bounce."""
    fall_s = rng.uniform(0.15, 0.55)
    scene.accel[scene.get_slice(time_s - fall_s, fall_s)] = -UP * rng.uniform(0.85, 1)
    if rng.random() < 0.9:
        turn_start_s = time_s - rng.choice([fall_s, rng.uniform(-0.1, fall_s)])
        scene.turns.append(draw_turn(rng, turn_start_s, rng.uniform(0.02, fall_s + 0.2)))
    landing_s = time_s
    for _ in range(rng.integers(1, 4)):
        rows = scene.get_slice(landing_s, draw_log_uniform(rng, 0.01, 0.12))
        contact_s, restitution = (rows.stop - rows.start) / scene.rate_hz, rng.uniform(0, 0.5)
        direction = UP + rng.normal(0, rng.choice([0.2, 1]), 3)
        impulse = fall_s * (1 + restitution) * direction / np.linalg.norm(direction)
        scene.accel[rows] += impulse / contact_s
        fall_s *= restitution
        scene.accel[scene.get_slice(landing_s + contact_s, 2 * fall_s)] -= UP * (fall_s > 0.02)
        landing_s += contact_s + 2 * fall_s
    return [time_s]


def add_handling(scene: Scene, time_s: float, rng: Generator) -> list[float]:
    """A hand that pulls the logger from its mount, moves it about and puts it down."""
    duration_s = draw_log_uniform(rng, 0.7, 15)
    target = scene.accel[scene.get_slice(time_s, duration_s)]
    elapsed_s = np.arange(len(target))[:, None] / scene.rate_hz
    size_g = draw_log_uniform(rng, 0.05, 0.7)
    for _ in range(3):
        phase = 2 * np.pi * (4 / 30 ** rng.random(3) * elapsed_s + rng.random(3))
        target += size_g * rng.random(3) * np.sin(phase)
    push = target[: round(rng.uniform(0.2, 0.9) * scene.rate_hz)]
    direction = rng.normal(size=3) + UP * rng.choice([-1, 1])
    shape = np.sin(np.linspace(0, np.pi, len(push)))[:, None]
    push += rng.uniform(0, 1.6) * shape * direction / np.linalg.norm(direction)
    if rng.random() < 0.4:  # A phone that removes gravity itself lags behind a turn.
        lag = (elapsed_s / rng.uniform(0.1, 0.5)).clip(max=1) * np.exp(
            -elapsed_s / rng.uniform(0.3, 3)
        )
        target += lag * rng.normal(0, 0.6, 3) * np.linspace(1, 0, len(target))[:, None]
    for start_s in (time_s, *time_s + rng.uniform(0, duration_s, 2))[: rng.choice([0, 0, 1, 2, 3])]:
        scene.turns.append(draw_turn(rng, start_s, rng.uniform(0.3, 1.5)))
    times_s = [time_s, time_s + duration_s]
    for knock_s in times_s[: rng.integers(3)]:
        rows = scene.get_slice(knock_s, draw_log_uniform(rng, 0.01, 0.1))
        impulse = rng.normal(0, draw_log_uniform(rng, 0.01, 0.1), 3)
        scene.accel[rows] += impulse * scene.rate_hz / (rows.stop - rows.start)
    return times_s


ARTEFACTS: dict[Artefact, float] = {
    add_glitch: 0.22,
    add_dropouts: 0.18,
    add_stuck_axis: 0.09,
    add_knocks: 0.15,
    add_fall: 0.18,
    add_handling: 0.18,
}
"""Each with its share of the draws."""


def _draw_repeats(scene: Scene, time_s: float, count: int, rng: Generator) -> list[float]:
    reach_s = draw_log_uniform(rng, 10, 200)
    times_s = time_s + rng.uniform(-reach_s, reach_s, count)
    return [time_s, *times_s[(times_s > 0) & (times_s < len(scene.accel) / scene.rate_hz)]]


def _draw_false_reading(size_g: float, rng: Generator) -> np.ndarray:
    values = np.full(3, size_g * rng.choice([-1, 1]))
    if rng.random() < 0.75:
        values[np.arange(3) != rng.integers(3)] = np.nan
    return values

"""Domain randomisation: every class on the same vibration and the same loggers.

Each scene is written as a raw log and read back by the product's own reader, so that the model
meets the reader's handling of gravity, mounts and clipping as it will in a scan.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from signals.context import build_inputs, extract_context
from signals.impact import KMH_PER_G_SECOND
from signals.trip import RATE_HZ, Trip
from signals.windows import CENTRE, find_peaks
from virem.starter import artefacts, motion
from virem.starter.logger import UP, RawLog, Scene, record_scene
from virem.starter.motion import draw_log_uniform, draw_turn
from virem.starter.sources import FAST_RATE_HZ, Label, Recording

type Reader = Callable[[RawLog], list[Trip]]

HALF_WINDOW_S = CENTRE / RATE_HZ
MAX_LEAD_S = 130
JOLT_G = 1.5
"""A crash-free recording's horizontal jolt of this size comes from the sensor's mount."""


class LabelledLog(NamedTuple):
    """A raw log, and what its peaks are."""

    log: RawLog
    label: Label
    label_times_s: list[float]
    """A peak whose window holds one of these has `label`."""
    ambiguous_s: tuple[float, float]
    """Any other peak in this range has no label."""
    normal_s: tuple[float, float]
    """Any other peak in this range is normal."""


def record_event(
    event: Recording, host: Recording | None, rng: Generator, turn: motion.Turn | None = None
) -> LabelledLog:
    """Lay an event on a host's vibration, with some of the host's driving before and after.

    With no host, the event is the whole log, as in a clip.
    """
    is_crash = event.label < Label.NEAR_CRASH
    event_s = _locate_event(event)
    scene, offset_s = _overlay(event, host, rng)
    time_s = offset_s + event_s
    is_violent = event.label in (Label.L1, Label.L2)
    if turn:
        scene.turns.append(replace(turn, start_s=turn.start_s + offset_s))
    elif rng.random() < (0.25 if is_violent else 0.02):
        _dislodge(scene, time_s, rng)
    elif is_violent and event.rate_hz == FAST_RATE_HZ and rng.random() < 0.12:
        _break_sensor(scene, time_s, rng)
    start_s, end_s = (offset_s + bound for bound in event.event_s)
    ambiguous_s = (start_s - HALF_WINDOW_S, end_s + HALF_WINDOW_S) if is_crash else (start_s, end_s)
    normal_s = offset_s, offset_s + event.duration_s
    return LabelledLog(
        record_scene(scene, time_s, rng), event.label, [time_s], ambiguous_s, normal_s
    )


def record_artefact(host: Recording, rng: Generator) -> LabelledLog:
    """Put a simulated artefact on a host's own driving, or on a parked vehicle."""
    lead_s = draw_log_uniform(rng, 14, MAX_LEAD_S)
    accel, speed_kmh = _draw_segment(host, 2 * lead_s, rng)
    smooth = uniform_filter1d(accel, host.rate_hz + 1, axis=0)
    accel = smooth + draw_log_uniform(rng, 0.05, 1.2) * (accel - smooth)
    add_artefact = rng.choice(list(artefacts.ARTEFACTS), p=list(artefacts.ARTEFACTS.values()))
    if rng.random() < (0.6 if add_artefact is artefacts.add_handling else 0.25):
        accel, speed_kmh = (accel - smooth) * draw_log_uniform(rng, 0.02, 0.3), np.zeros(len(accel))
    elif np.isnan(speed_kmh).all() or rng.random() < 0.6:
        speed_kmh = _integrate_speed(smooth, host.rate_hz, rng)
    scene = Scene(
        FAST_RATE_HZ, *_upsample(accel, speed_kmh, FAST_RATE_HZ // host.rate_hz), host.rate_hz
    )
    times_s = add_artefact(scene, lead_s + rng.random(), rng)
    # A log that ends on a violent reading cannot be told from a crash that cut the power.
    log = record_scene(scene, rng.uniform(0, 2 * lead_s), rng)
    if add_artefact is artefacts.add_handling and rng.random() < 0.4:
        # People handle a phone to stop a recording, or having just started it.
        is_stop = rng.random() < 0.7
        offsets_s = log.time - times_s[0]
        kept = offsets_s < rng.uniform(1.5, 8) if is_stop else offsets_s > -rng.uniform(0, 3)
        speed = None if log.speed_kmh is None else log.speed_kmh[kept]
        log = RawLog(log.time[kept], log.accel[kept], speed, log.is_aligned)
    return LabelledLog(log, Label.ARTEFACT, times_s, (0, 0), (lead_s - 10, lead_s + 20))


def record_driving(host: Recording, rng: Generator) -> LabelledLog:
    """Record a host's own driving again, with its jolts rescaled per axis."""
    duration_s = draw_log_uniform(rng, 30, 400)
    accel, speed_kmh = _draw_segment(host, duration_s, rng)
    smooth = uniform_filter1d(accel, host.rate_hz + 1, axis=0)
    gains = np.exp(rng.uniform(-0.7, 0.5) + rng.uniform(-0.6, 0.6, 3))
    scene = Scene(host.rate_hz, smooth + gains * (accel - smooth), speed_kmh, host.rate_hz)
    log = record_scene(scene, rng.uniform(0, duration_s), rng)
    return LabelledLog(log, Label.NORMAL, [], (0, 0), (0, duration_s))


def cut_labelled_inputs(
    labelled: LabelledLog, read: Reader, max_normal_count: int, rng: Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Read a log, and yield the model inputs and labels of each of its trips."""
    for trip in read(labelled.log):
        peaks, volatility = find_peaks(trip)
        times_s = trip.time[peaks]
        distances_s = np.abs(times_s[:, None] - labelled.label_times_s).min(axis=1, initial=np.inf)
        is_event = distances_s <= HALF_WINDOW_S
        is_normal = ~is_event & _is_within(times_s, labelled.normal_s)
        is_normal &= ~_is_within(times_s, labelled.ambiguous_s)
        normal = rng.permutation(np.flatnonzero(is_normal))[:max_normal_count]
        rows = np.append(rng.permutation(np.flatnonzero(is_event))[:3], normal)
        inputs = build_inputs(extract_context(trip, peaks[rows], peaks, volatility))
        yield inputs, np.where(is_event[rows], labelled.label, label_crash_free(inputs))


def label_crash_free(inputs: np.ndarray) -> np.ndarray:
    """Label the windows of a recording with no event: an artefact if violent, or else normal."""
    size_g = np.linalg.norm(inputs[..., :3] * np.float32([1, 1, 0.8]), axis=2).max(
        axis=1, initial=0
    )
    return np.where(size_g >= JOLT_G, Label.ARTEFACT, Label.NORMAL)


def _locate_event(event: Recording) -> float:
    """Return the time of a crash's sharpest jolt, or of a near-crash's hardest manoeuvre."""
    start, end = (max(round(bound * event.rate_hz), 0) for bound in np.add(event.event_s, (-1, 1)))
    accel = event.accel[start : end + 1]
    if event.label == Label.NEAR_CRASH:
        size = uniform_filter1d(np.hypot(*accel[:, :2].T), event.rate_hz // 2)
    elif event.rate_hz == FAST_RATE_HZ:
        size = uniform_filter1d(np.linalg.norm(accel, axis=1), event.rate_hz // 10)
    else:
        steps = np.square(np.diff(accel, axis=0, prepend=accel[:1], append=accel[-1:])).sum(axis=1)
        size = steps[:-1] + steps[1:]
    return (start + int(size.argmax())) / event.rate_hz


def _overlay(event: Recording, host: Recording | None, rng: Generator) -> tuple[Scene, float]:
    """Return the scene, and the time at which the event's recording starts in it."""
    accel = event.accel * np.float32([1, rng.choice([-1, 1]), 1])
    if event.rate_hz == RATE_HZ:
        accel = accel * np.exp(rng.normal(0, 0.05) + rng.normal(0, [0.03, 0.03, 0.2]))
    if host is None:
        return Scene(event.rate_hz, accel, event.speed_kmh, event.rate_hz), 0.0

    rate_hz = max(event.rate_hz, host.rate_hz)
    accel, speed_kmh = _upsample(accel, event.speed_kmh, rate_hz // event.rate_hz)
    if rate_hz > event.rate_hz:  # A 10 Hz recording hides the ringing that a fast sensor shows.
        jerk = np.linalg.norm(np.diff(event.accel, axis=0, prepend=event.accel[:1]), axis=1)
        ringing = rng.normal(size=(len(jerk), rate_hz // event.rate_hz, 3))
        ringing = (ringing - ringing.mean(axis=1, keepdims=True)) * jerk[:, None, None]
        accel = accel + draw_log_uniform(rng, 0.1, 1.5) * ringing.reshape(-1, 3)

    max_lead_s = MAX_LEAD_S if host.rate_hz == RATE_HZ or rng.random() < 0.3 else 15
    before_s, after_s = (rng.integers(max_lead_s) * (rng.random() < 0.65) for _ in range(2))
    driving, host_kmh = _draw_segment(host, before_s + event.duration_s + after_s + 1, rng)
    smooth = uniform_filter1d(driving, round(rng.uniform(0.5, 2) * host.rate_hz) | 1, axis=0)
    gains = rng.choice(
        [rng.uniform(0.6, 1.3), draw_log_uniform(rng, 0.03, 1)],
        p=[0.55, 0.45] if event.rate_hz == RATE_HZ else [0.3, 0.7],
    )
    vibration = (driving - smooth) * (gains * np.exp(rng.normal(0, 0.2, 3))).astype(np.float32)
    table = np.column_stack([smooth, vibration, host_kmh]).repeat(rate_hz // host.rate_hz, axis=0)
    start = before_s * rate_hz
    table = table[: start + len(accel) + after_s * rate_hz]
    scene_accel, vibration, scene_kmh = table[:, :3], table[:, 3:6], table[:, 6]

    scene_accel[start : start + len(accel)], scene_kmh[start : start + len(accel)] = (
        accel,
        speed_kmh,
    )
    if speed_kmh[-1] < 3:
        scene_accel[start + len(accel) :], scene_kmh[start + len(accel) :] = 0, 0
    # Vibration falls with speed, but an idling engine may keep all of it.
    idle_gain = min(draw_log_uniform(rng, 0.05, 2), 1)
    gain = np.interp(np.nan_to_num(scene_kmh, nan=30), [0, rng.uniform(5, 50)], [idle_gain, 1])
    gain[:start] = 1
    scene = Scene(rate_hz, scene_accel + vibration * gain[:, None], scene_kmh, host.rate_hz)
    return scene, float(before_s)


def _dislodge(scene: Scene, time_s: float, rng: Generator) -> None:
    """Turn the sensor in its mount, or throw it out, as the event happens."""
    if rng.random() < 0.25:
        artefacts.add_fall(scene, time_s + rng.uniform(0.6, 1.2), rng)
    else:
        start_s = time_s + rng.choice([rng.uniform(-0.1, 0.1), rng.uniform(0, 0.6)])
        scene.turns.append(draw_turn(rng, start_s, draw_log_uniform(rng, 0.02, 1)))


def _break_sensor(scene: Scene, time_s: float, rng: Generator) -> None:
    """Make the sensor stick or read zero from the impact on, or drop out just before it."""
    fault = rng.integers(3)
    if fault == 0:
        scene.overrides.append((scene.get_slice(time_s + rng.uniform(-0.02, 0.05), 1e3), None))
    elif fault == 1:
        scene.overrides.append((scene.get_slice(time_s + rng.uniform(0.05, 1), 1e3), 0 * UP))
    else:
        scene.overrides.append((scene.get_slice(time_s - rng.uniform(0.5, 2), 0.3), 0 * UP))


def _draw_segment(
    host: Recording, duration_s: float, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a random stretch of a recording. One that is too short is played back and forth."""
    length, period = round(duration_s * host.rate_hz), 2 * len(host.accel) - 2
    start = rng.integers(max(len(host.accel) - length, len(host.accel) // 2))
    rows = period // 2 - np.abs((start + np.arange(length)) % period - period // 2)
    return host.accel.take(rows, axis=0), host.speed_kmh.take(rows)


def _integrate_speed(accel: np.ndarray, rate_hz: int, rng: Generator) -> np.ndarray:
    change_kmh = (accel[:, 0] - accel[:, 0].mean()).cumsum() * KMH_PER_G_SECOND / rate_hz
    return (rng.uniform(15, 130) + change_kmh - change_kmh[len(accel) // 2]).clip(0)


def _upsample(
    accel: np.ndarray, speed_kmh: np.ndarray, factor: int
) -> tuple[np.ndarray, np.ndarray]:
    return accel.repeat(factor, axis=0), speed_kmh.repeat(factor)


def _is_within(times_s: np.ndarray, bounds_s: tuple[float, float]) -> np.ndarray:
    return (bounds_s[0] <= times_s) & (times_s < bounds_s[1])

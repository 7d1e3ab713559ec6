"""The starter's training set: how many scenes of each kind are drawn from the sources."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from signals.context import cut_inputs
from signals.trip import RATE_HZ
from signals.windows import find_peaks
from virem.starter import motion
from virem.starter.scenes import (
    LabelledLog,
    Reader,
    cut_labelled_inputs,
    label_crash_free,
    record_artefact,
    record_driving,
    record_event,
)
from virem.starter.sources import Label, Recording, Sources, simulate_sources

SCENE_SHARES = {
    "crash": 0.35,
    "near-crash": 0.27,
    "pulse": 0.17,
    "rollover": 0.015,
    "track": 0.015,
    "artefact": 0.15,
    "driving": 0.03,
}
SIMULATED_SHARE = 0.06
HOST_SHARE = 0.7
"""Of the clips, which are laid on another recording's vibration."""
FAST_HOST_SHARE = 0.3
MAX_NORMAL_COUNTS = {"driving": 40, "near-crash": 2}
"""Normal windows kept from a scene. Other kinds keep one."""


class Dataset(NamedTuple):
    """Labelled model inputs, with what each was made from."""

    inputs: np.ndarray
    """float16, of shape (n, 51, 15)."""
    labels: np.ndarray
    kinds: np.ndarray
    """A key of `SCENE_SHARES`, or "recorded" for a crash-free recording as it was read."""
    events: np.ndarray
    """The name of the clip or pulse, or else of the host."""
    hosts: np.ndarray

    def select(self, rows: np.ndarray) -> "Dataset":
        return Dataset(*(column[rows] for column in self))

    @staticmethod
    def concatenate(parts: "list[Dataset]") -> "Dataset":
        return Dataset(*map(np.concatenate, zip(*parts, strict=True)))


def synthesize_dataset(sources: Sources, read: Reader, scene_count: int, seed: int) -> Dataset:
    """Draw `scene_count` scenes, and add the crash-free recordings as they are.

    Simulated sources stand in for those that are empty, and give a share of the scenes in any case.
    """
    rng = np.random.default_rng(seed)
    simulated_count = round(scene_count * (SIMULATED_SHARE if sources.clips else 1))
    simulated = simulate_sources(max(simulated_count // 20, 16), seed)
    mixed = replace(simulated, **{name: value for name, value in vars(sources).items() if value})
    plan = [(mixed, scene_count - simulated_count), (simulated, simulated_count)]
    parts: list[Dataset] = []
    for pool, count in plan if sources.clips else [(mixed, scene_count)]:
        parts += _cut_recordings(pool)
        for kind, share in SCENE_SHARES.items():
            parts += synthesize_scenes(kind, pool, read, round(share * count), rng)
    return Dataset.concatenate(parts)


def synthesize_scenes(
    kind: str, sources: Sources, read: Reader, count: int, rng: Generator
) -> Iterator[Dataset]:
    """Yield the labelled windows of `count` scenes of one kind."""
    draw_host = _build_host_sampler(sources.driving, rng)
    clips = [
        clip for clip in sources.clips if (clip.label == Label.NEAR_CRASH) == (kind == "near-crash")
    ]
    for index in rng.integers(2**20) + np.arange(count):
        host = draw_host()
        labelled: LabelledLog
        if kind == "artefact":
            name, labelled = host.name, record_artefact(host, rng)
        elif kind == "driving":
            name, labelled = host.name, record_driving(host, rng)
        elif kind == "rollover":
            event, turn = motion.simulate_rollover(rng)
            name, labelled = host.name, record_event(event, host, rng, turn)
        elif kind == "track":
            name, labelled = host.name, record_event(motion.simulate_track_driving(rng), host, rng)
        elif kind == "pulse":
            event = motion.simulate_severe_crash(sources.pulses[index % len(sources.pulses)], rng)
            name, labelled = event.name, record_event(event, host, rng)
        else:
            event, has_host = clips[index % len(clips)], rng.random() < HOST_SHARE
            name, labelled = event.name, record_event(event, host if has_host else None, rng)
            host = host if has_host else event
        for inputs, labels in cut_labelled_inputs(
            labelled, read, MAX_NORMAL_COUNTS.get(kind, 1), rng
        ):
            yield _build_part(inputs, labels, kind, name, host.name)


def _cut_recordings(sources: Sources) -> Iterator[Dataset]:
    for name, trip in sources.crash_free:
        inputs = cut_inputs(trip, find_peaks(trip)[0])
        yield _build_part(inputs, label_crash_free(inputs), "recorded", name, name)


def _build_part(inputs: np.ndarray, labels: np.ndarray, *names: str) -> Dataset:
    columns = (np.full(len(labels), name, object) for name in names)
    return Dataset(inputs.clip(-6e4, 6e4).astype(np.float16), labels, *columns)


def _build_host_sampler(hosts: list[Recording], rng: Generator) -> Callable[[], Recording]:
    """Draw hosts by the square root of their length, which evens out the devices."""
    weights = np.sqrt([host.duration_s for host in hosts])
    is_fast = np.array([host.rate_hz > RATE_HZ for host in hosts])
    if is_fast.any() and not is_fast.all():
        weights[is_fast] *= FAST_HOST_SHARE / weights[is_fast].sum()
        weights[~is_fast] *= (1 - FAST_HOST_SHARE) / weights[~is_fast].sum()
    cumulative = weights.cumsum() / weights.sum()
    return lambda: hosts[cumulative.searchsorted(rng.random())]

"""The starter's source material: labelled clips, crash pulses and crash-free recordings."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Self

import numpy as np

from signals.impact import KMH_PER_G_SECOND
from signals.levels import GRADED
from signals.simulator import PRETRAINING, simulate_trips
from signals.trip import RATE_HZ, Trip

FAST_RATE_HZ = 100


class Label(IntEnum):
    """The class of a window. 1 to 4 are the levels, as in every array."""

    NORMAL = 0
    L4 = 1
    L3 = 2
    L2 = 3
    L1 = 4
    NEAR_CRASH = 5
    ARTEFACT = 6


@dataclass(frozen=True, eq=False)
class Recording:
    """Evenly sampled motion in the vehicle's frame, without gravity."""

    name: str
    rate_hz: int
    """10 or 100."""
    accel: np.ndarray
    """(n, 3) in g."""
    speed_kmh: np.ndarray
    """(n,), NaN where unknown."""
    label: Label = Label.NORMAL
    event_s: tuple[float, float] = (0, 0)
    """The start and end of the labelled event, from the first sample."""

    @classmethod
    def from_trip(cls, trip: Trip, name: str) -> Self:
        """Join a trip's runs. A log of 40 Hz or more is interpolated to 100 Hz."""
        speed_kmh = np.full(len(trip.time), np.nan) if trip.speed is None else 3.6 * trip.speed
        if trip.native_rate_hz < 4 * RATE_HZ:
            return cls(name, RATE_HZ, np.ascontiguousarray(trip.accel), speed_kmh)
        time, accel = trip.samples_between(-np.inf, np.inf)
        elapsed = np.diff(time, prepend=time[0]).clip(max=1 / RATE_HZ).cumsum()
        grid = np.arange(0, elapsed[-1], 1 / FAST_RATE_HZ)
        columns = [*accel.T, np.interp(time, trip.time, speed_kmh)]
        table = np.stack([np.interp(grid, elapsed, column) for column in columns], axis=1)
        return cls(name, FAST_RATE_HZ, table[:, :3].astype(np.float32), table[:, 3])

    @property
    def duration_s(self) -> float:
        return len(self.accel) / self.rate_hz


@dataclass(frozen=True, eq=False)
class Sources:
    """All that a starter is trained on."""

    clips: list[Recording] = field(default_factory=list)
    """Crashes and near-crashes at 10 Hz, with about 10 s on either side."""
    pulses: list[Recording] = field(default_factory=list)
    """Severe crashes at 100 Hz, each only as long as its pulse."""
    driving: list[Recording] = field(default_factory=list)
    """Crash-free driving, whose vibration the events are laid on."""
    crash_free: list[tuple[str, Trip]] = field(default_factory=list)
    """Named recordings with no crash, as they were read: driving, and phones in a hand."""


def simulate_sources(clip_count: int, seed: int) -> Sources:
    """Simulate about `clip_count` crashes with their near-crashes, pulses and driving."""
    l4, l3, l2, l1 = (round(share * clip_count) for share in (0.38, 0.38, 0.14, 0.1))
    fleet = replace(
        PRETRAINING,
        vehicles=clip_count,
        crashes=(l4, l3, l2, l1),
        normal_trips=clip_count // 4,
        trip_minutes=3,
        hard_share=0.1,
    )
    sources = Sources(pulses=simulate_pulses(clip_count // 8, np.random.default_rng(seed)))
    labels = {"near-crash": Label.NEAR_CRASH} | {name: Label[name] for name in GRADED}
    for simulated in simulate_trips(fleet, seed):
        trip, name = simulated.trip, f"simulated {simulated.trip.name}"
        recording = Recording.from_trip(trip, name)
        if not simulated.incidents:
            sources.driving.append(recording)
            sources.crash_free.append((name, trip))
        for incident in simulated.incidents:
            start, onset, end = trip.time.searchsorted(incident.time + np.array([-14, 0, 14]))
            onset_s = (onset - start) / RATE_HZ
            clip = recording.accel[start:end], recording.speed_kmh[start:end]
            label = labels[incident.level]
            sources.clips.append(Recording(name, RATE_HZ, *clip, label, (onset_s - 1, onset_s + 2)))
    return sources


def simulate_pulses(count: int, rng: np.random.Generator) -> list[Recording]:
    """Simulate skewed half-sine crash pulses of 60 to 250 ms and 12 to 90 km/h."""
    pulses = []
    for index in range(count):
        phase = np.linspace(0, 1, rng.integers(8, 27)) ** rng.uniform(0.6, 1.6)
        shape = np.sin(np.pi * phase).clip(0) ** rng.uniform(1, 2) * rng.uniform(
            0.7, 1.3, len(phase)
        )
        delta_v_kmh = np.exp(rng.uniform(np.log(12), np.log(90)))
        bearing = rng.normal(0, 0.3) if rng.random() < 0.6 else rng.uniform(-np.pi, np.pi)
        size_g = shape / shape.sum() * FAST_RATE_HZ * delta_v_kmh / KMH_PER_G_SECOND
        accel = size_g[:, None] * [-np.cos(bearing), np.sin(bearing), 0]
        speed_kmh = np.full(len(accel), np.nan)
        pulses.append(Recording(f"simulated pulse {index}", FAST_RATE_HZ, accel, speed_kmh))
    return pulses

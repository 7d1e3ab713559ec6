"""The event: all that is kept of a peak, enough to list, draw and learn it without its log."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from signals.clock import Clock
from signals.context import Channel
from signals.levels import get_level_names
from signals.windows import LENGTH
from virem.detection.evidence import Evidence
from virem.detection.trace import EventTrace

type Guarantee = Literal["rollover", "delta-V", "violence"]


class EventKey(NamedTuple):
    """Where an event is. It does not depend on the log's name or container."""

    fingerprint: str
    """The trip's."""
    peak_index: int
    time_s: float
    """On the trip's clock."""


class ImpactMetrics(NamedTuple):
    """What was measured at an event. A value that the log does not give is None."""

    peak_g: float
    peak_is_lower_bound: bool
    delta_v_kmh: float
    delta_v_is_lower_bound: bool
    direction: str | None
    direction_deg: float | None
    speed_kmh: float | None
    latitude: float | None
    longitude: float | None
    flags: int
    """The `signals.trip.Flag`s of the window."""
    hit_count: int
    """How many peaks above the model's threshold were merged into the event, and at least 1."""


class Probabilities(NamedTuple):
    """A model's output for one event. The remainder to 1 is ordinary driving."""

    levels: tuple[float, ...]
    """P(y = 1), P(y = 2), ...: L4 first. A model with no grades has one."""
    near_crash: float
    artefact: float

    @property
    def crash(self) -> float:
        return min(sum(self.levels), 1.0)

    @property
    def by_level(self) -> dict[str, float]:
        """Map the level names to their probabilities, the most severe first."""
        return dict(zip(get_level_names(len(self.levels))[::-1], self.levels[::-1], strict=True))

    @property
    def level(self) -> str:
        """The name of the median level, given that the event is a crash."""
        levels = self.levels
        half, at_least, index = sum(levels) / 2, levels[-1], len(levels) - 1
        while at_least < half and index:  # NumPy would take ten times as long for four numbers.
            index -= 1
            at_least += levels[index]
        return get_level_names(len(levels))[index]


@dataclass(frozen=True, eq=False)
class Event:
    """A peak with its measurements and probabilities. `virem.detection.lists` says its list."""

    key: EventKey
    trip: str
    vehicle: str | None
    clock: Clock
    axes: str
    """Those that the logger recorded, such as "xyz"."""
    metrics: ImpactMetrics
    probabilities: Probabilities
    guarantee: Guarantee | None
    """Why the event must be in some list whatever its probabilities."""
    evidence: tuple[Evidence, ...]
    model_input: np.ndarray
    """float32 of shape `signals.context.INPUT_SHAPE`."""
    trace: EventTrace | None
    """None if it was not loaded, or was never stored."""
    aligned_window: np.ndarray | None = None
    """`signals.overlap.cut_aligned_window`, which identifies the event in an overlapping log."""

    @property
    def window(self) -> np.ndarray:
        """(51, 3), in g."""
        return self.model_input[:, :3]

    @property
    def recorded_extent(self) -> tuple[int, int]:
        """The first and last sample of the window that are not padding."""
        recorded = self.model_input[:, Channel.PADDED] == 0
        return int(recorded.argmax()), LENGTH - 1 - int(recorded[::-1].argmax())

    @property
    def time(self) -> str:
        """As the log spells it."""
        return self.clock.format_time(self.key.time_s)

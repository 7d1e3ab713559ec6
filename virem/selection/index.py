"""The scan index: every log and trip that has been scanned, without samples or events."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

from signals.clock import Clock
from signals.trip import RATE_HZ, Flag, Trip
from virem.detection.evidence import STANDSTILL_KMH

if TYPE_CHECKING:
    from virem.detection.detector import TripResult

MIN_FROZEN_S = 10
"""A logger is reported as frozen if its readings are constant for this long in a trip."""


class LogRecord(NamedTuple):
    """The outcome of scanning one log."""

    file: str
    name: str
    vehicle: str | None
    signature: str
    """From the metadata of every file that its trips were read from."""
    digest: str
    """From the content of those files."""
    modified_ns: int
    cache_key: str
    min_score: float
    """Every event of the log with at least this P(crash) was kept."""
    scan_number: int
    """Of the scan that read it."""
    present: bool = True
    """Whether it was among the inputs of the latest scan."""
    problem: str | None = None
    """Why some or all of it could not be scanned."""
    kind: str | None = None
    """What the file is, if it turned out not to be a log."""
    coverage_fault: str | None = None
    """Why a crash could be missing from one of its trips, although they were read."""


class TripSummary(NamedTuple):
    """A scanned trip. Times are in seconds on its clock."""

    file: str
    trip: str
    vehicle: str | None
    fingerprint: str
    clock: Clock
    start_s: float
    end_s: float
    hours: float
    slow: bool
    probed_count: int
    unfamiliar_count: int
    frozen: bool
    clipping: bool
    loose: bool
    clip: bool = False

    @property
    def is_dated(self) -> bool:
        return self.clock.to_datetime(self.start_s) is not None

    @classmethod
    def from_result(cls, file: str, result: "TripResult") -> Self:
        trip = result.trip
        return cls(
            file=file,
            trip=trip.name,
            vehicle=trip.vehicle,
            fingerprint=trip.fingerprint,
            clock=trip.clock,
            start_s=float(trip.time[0]),
            end_s=float(trip.time[-1]),
            hours=trip.hours,
            slow=trip.slow,
            probed_count=result.probed_count,
            unfamiliar_count=result.unfamiliar_count,
            frozen=_is_frozen(trip),
            clipping=bool(trip.repairs.clipped_samples),
            loose=bool(trip.interpretation and trip.interpretation.moved),
            clip=trip.clip,
        )


@dataclass(frozen=True, eq=False)
class ScanIndex:
    """It includes logs that were scanned earlier and are no longer present."""

    logs: Mapping[str, LogRecord]
    """By file."""
    trips: Sequence[TripSummary]
    """By file, and in the order of reading within each."""
    waiting: frozenset[str] = frozenset()
    """The files that are still being written, and wait for a later scan."""

    @cached_property
    def present_trips(self) -> list[TripSummary]:
        return [trip for trip in self.trips if self.logs[trip.file].present]

    @cached_property
    def hours(self) -> float:
        """Of the present trips."""
        return sum_hours(self.present_trips)


def _is_frozen(trip: Trip) -> bool:
    """A coarse sensor is constant in a stationary vehicle, so a standstill does not count."""
    if trip.repairs.frozen_samples < MIN_FROZEN_S * trip.native_rate_hz:
        return False
    if trip.speed is None or trip.flags is None:
        return True
    is_stationary = 3.6 * abs(trip.speed[trip.flags & Flag.FROZEN > 0]) < STANDSTILL_KMH
    return bool((~is_stationary).sum() >= MIN_FROZEN_S * RATE_HZ)


def deduplicate_trips(trips: Iterable[TripSummary]) -> list[TripSummary]:
    """Keep one trip per fingerprint, and the longest of a vehicle's trips with one dated start.

    Of equal trips, the last is kept.
    """
    recordings = {trip.fingerprint: trip for trip in sorted(trips, key=lambda trip: trip.hours)}
    distinct = {
        (trip.vehicle, trip.start_s) if trip.vehicle and trip.is_dated else fingerprint: trip
        for fingerprint, trip in recordings.items()
    }
    return list(distinct.values())


def sum_hours(trips: Iterable[TripSummary]) -> float:
    """Return the hours of `trips`. Driving that was logged twice counts once."""
    return sum(trip.hours for trip in deduplicate_trips(trips))

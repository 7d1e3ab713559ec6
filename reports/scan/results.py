"""Typed results of a scan: the input of its report, its tables and the review app."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from signals.driving import Manoeuvre, VehicleWeek
from signals.levels import GRADED
from virem.card import ModelCard
from virem.detection.event import Event
from virem.detection.lists import EventList
from virem.detection.trace import EventTrace
from virem.selection.claims import ClaimCase
from virem.selection.harm import compute_expected_harm
from virem.selection.records import EventRecord, FaultEpisode, Precedent
from virem.selection.verdicts import CRASH_VERDICTS

MAX_CARDS = 30
MIN_CONFIRMED_CARDS = 10
"""This many cards are reserved for confirmed crashes, if there are as many."""

type Category = Literal["confirmed", "unreviewed", "near-crash", "sensor-fault", "dismissed"]
CATEGORIES: tuple[Category, ...] = (
    "confirmed",
    "unreviewed",
    "near-crash",
    "sensor-fault",
    "dismissed",
)


class ListedEvent(NamedTuple):
    """An event in one of a scan's three lists, with its review state."""

    record: EventRecord
    event_list: EventList
    """After promotion by a verdict or a claim. Likewise `reason`."""
    reason: str
    harm: float
    new: bool
    """Unreviewed, and listed since the last review of earlier events."""
    verdict: str | None = None
    note: str | None = None
    reviewer: str | None = None
    """Who gave the verdict. None if a confirmed claim supplies it."""
    claims: Sequence[ClaimCase] = ()
    """The open and confirmed claims that are matched to the event."""
    also_in: Sequence[str] = ()
    """Other files that hold the same impact."""

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def event(self) -> Event:
        return self.record.event

    @property
    def episode(self) -> FaultEpisode:
        """The episode that a sensor fault represents. Any other event is its own episode."""
        time_s = self.event.key.time_s
        return self.record.episode or FaultEpisode(1, time_s, time_s)

    @property
    def category(self) -> Category:
        """What the event counts as: by its verdict, and otherwise by its list."""
        if self.verdict in CRASH_VERDICTS:
            return "confirmed"
        if self.verdict == "near-crash":
            return "near-crash"
        if self.event_list == EventList.SENSOR_FAULTS:
            return "sensor-fault"
        if self.verdict:
            return "dismissed"
        return "near-crash" if self.event_list == EventList.NEAR_CRASHES else "unreviewed"

    @property
    def level(self) -> str:
        """The verdict's level if it has one, and otherwise the model's."""
        return self.verdict if self.verdict in GRADED else self.event.probabilities.level

    @property
    def suggested_verdict(self) -> str | None:
        """The level of an open claim that is matched to the event."""
        return next((case.claim.level for case in self.claims if case.status == "open"), None)

    @property
    def time_text(self) -> str:
        """The time as its log spells it, with its unit."""
        return self.event.clock.append_unit(self.event.time)

    @property
    def timestamp(self) -> datetime | None:
        """The naive date and time on the log's clock, or None if the log is undated."""
        return self.event.clock.to_datetime(self.event.key.time_s)


@dataclass(frozen=True, eq=False)
class EventDetails:
    """The content of one event's card."""

    listed: ListedEvent
    trace: EventTrace | None
    attribution: np.ndarray | None
    """Shape (5, 3): what each time segment of each axis adds to P(crash), if it was computed."""
    precedents: Sequence[Precedent] = ()


class RemovedEvent(NamedTuple):
    """An unreviewed event that the latest scan took out of detections.csv."""

    id: str
    trip: str
    time: str
    reason: str
    """A key of `reports.scan.cautions.REMOVAL_REASONS`."""


@dataclass(frozen=True)
class ScanSummary:
    """A scan's coverage and settings. The review database stores the latest, by field name."""

    scan: int
    logs: int
    read: int
    """How many logs this scan read without error. Unchanged logs are not read again."""
    hours: float
    vehicles: int
    skipped: dict[str, str]
    waiting: list[str]
    silent: dict[str, datetime | None]
    """The vehicles whose data ends well before the fleet's, and when. None if they have no data."""
    unfamiliar: list[str]
    slow_trips: int
    passed_over: int
    notes: list[str]
    """Sentences about claims and edits, which name vehicles and files."""
    threshold: float
    top: int | None
    false_alarms: float | None
    large_delta_v_kmh: float
    card: ModelCard
    levels: list[str]
    """The levels that the model gives, the most severe first."""
    profile: list[str]
    """The outputs of the model's profile, if it has one."""
    simulated: bool
    shareable: bool
    hours_a_week: float | None = None
    """The fleet's mean weekly driving, if its logs are dated."""
    other_files: dict[str, int] = field(default_factory=dict)
    """The number of files of each kind that hold no readings."""
    blind_spots: list[str] = field(default_factory=list)
    """For each log with a dead axis or the like, a clause that begins with its trip's name."""
    removed: list[RemovedEvent] = field(default_factory=list)
    frozen_trips: int = 0
    """In how many trips the sensor was frozen for part of the time."""
    date_range: tuple[date, date] | None = None
    """The first and last date of the dated logs."""
    undated_trips: int = 0
    clip_hours: float = 0.0
    """The part of `hours` that is in clips around events, and so gives no rate."""


@dataclass(frozen=True, eq=False)
class ScanResults:
    summary: ScanSummary
    queue: list[ListedEvent]
    """The events of all three lists, in the order for review."""
    cards: list[EventDetails]
    weeks: list[VehicleWeek]
    open_claims: list[str]
    """A sentence on each claim that is open, or that disagrees with a verdict."""
    manoeuvres: Sequence[Manoeuvre] = ()

    @cached_property
    def by_category(self) -> dict[Category, list[ListedEvent]]:
        return group_by_category(self.queue)

    @cached_property
    def detections(self) -> list[ListedEvent]:
        """The events of detections.csv."""
        return self.select_list(EventList.CRASHES)

    @cached_property
    def likely_crashes(self) -> list[ListedEvent]:
        """The unreviewed detections, less those that only a lenient rule or a claim has listed."""
        threshold = self.summary.card.threshold
        return [
            listed
            for listed in self.by_category["unreviewed"]
            if listed.event.probabilities.crash >= threshold or listed.event.guarantee
        ]

    @cached_property
    def counts(self) -> dict[str, int]:
        summary, by_category = self.summary, self.by_category
        return {
            "logs": summary.logs,
            "read": summary.read,
            "waiting": len(summary.waiting),
            "skipped": len(summary.skipped),
            "other_files": sum(summary.other_files.values()),
            "listed": len(self.detections),
            "new": sum(listed.new for listed in by_category["unreviewed"]),
            "unreviewed": len(by_category["unreviewed"]),
            "confirmed": len(by_category["confirmed"]),
            "likely": len(self.likely_crashes),
            "near_crashes": len(by_category["near-crash"]),
            "sensor_faults": len(by_category["sensor-fault"]),
            "silent_vehicles": len(summary.silent),
        }

    @cached_property
    def level_counts(self) -> Counter[tuple[str, Category]]:
        """The number of detections with each level of the model's and each category."""
        return Counter((row.event.probabilities.level, row.category) for row in self.detections)

    @property
    def levels(self) -> dict[str, int]:
        """The number of detections to which the model gives each level."""
        totals = dict.fromkeys(self.summary.levels, 0)
        for (level, _), count in self.level_counts.items():
            totals[level] = totals.get(level, 0) + count
        return totals

    @cached_property
    def low_score_count(self) -> int:
        """The number of unreviewed detections that only a guarantee has listed."""
        threshold = self.summary.card.threshold
        return sum(listed.event.probabilities.crash < threshold for listed in self.likely_crashes)

    @cached_property
    def without_log_count(self) -> int:
        """The number of detections that are in no log that this scan could read."""
        return sum(listed.record.log_state != "current" for listed in self.detections)

    def select_list(self, event_list: EventList) -> list[ListedEvent]:
        return [listed for listed in self.queue if listed.event_list == event_list]


def group_by_category(events: Iterable[ListedEvent]) -> dict[Category, list[ListedEvent]]:
    """Group events, in their order. Confirmed crashes are sorted, the most harmful first."""
    groups: dict[Category, list[ListedEvent]] = {category: [] for category in CATEGORIES}
    for listed in events:
        groups[listed.category].append(listed)
    groups["confirmed"].sort(key=estimate_harm, reverse=True)
    return groups


def estimate_harm(listed: ListedEvent) -> float:
    """Return the expected harm of an event, taking a confirmed crash and its level as certain."""
    if listed.verdict not in CRASH_VERDICTS:
        return listed.harm
    return compute_expected_harm(
        {listed.level: 1.0}, listed.event.metrics.delta_v_kmh, is_violent=False
    )


def select_card_events(queue: Iterable[ListedEvent]) -> list[ListedEvent]:
    """Return the events that get a card in the report: confirmed crashes, then unreviewed ones."""
    groups = group_by_category(queue)
    confirmed_count = max(MIN_CONFIRMED_CARDS, MAX_CARDS - len(groups["unreviewed"]))
    return [*groups["confirmed"][:confirmed_count], *groups["unreviewed"]][:MAX_CARDS]

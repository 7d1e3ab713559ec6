"""The schema of a study's metrics.json. The parts that `virem` computes are defined there."""

from typing import NotRequired, TypedDict

from virem.evaluation.performance import Performance
from virem.evaluation.profiles import ProfileEvaluation
from virem.evaluation.robustness import Robustness
from virem.evaluation.thresholds import OperatingPoint
from virem.explain.latents import LatentSummary, ScreeningResult

Settings = dict[str, object]
"""A section of the configuration."""


class Extent(TypedDict):
    hours: float
    groups: int
    trips: int
    windows: int
    crashes: int


class Data(Extent):
    simulated: bool
    continuous: bool
    grouped_by: str
    label_origin: str
    axes: list[str]
    events: dict[str, dict[str, int]]
    """For each kind of event, the count of each outcome."""
    normal_windows: int
    normal_windows_in_logs: float
    trips_lacking_an_axis: int
    slow_trips: int
    skipped_files: int
    duplicate_trips: int
    repairs: dict[str, dict[str, int]]
    flags: dict[str, dict[str, float]]
    """For each flag, its share of the crashes and of the normal windows."""
    has_context: bool
    """False for a store of format 1 or 2."""
    events_seen_by_starter: int
    """The crashes and near-crashes that the shipped weights were trained on."""


class Training(TypedDict):
    preset: str
    method: list[str]
    """Paragraphs that describe the model."""
    pretraining: str | None
    """The origin of the initial weights: "real", "simulated" or None."""
    folds: list[int]
    levels: list[str]
    axes: list[str]
    recorded: bool
    """Whether the model says which vehicles it has seen."""
    hours: float
    groups: int
    grouped_by: str
    windows: int
    crashes: int
    crashes_by_level: dict[str, int]
    windows_per_crash: float | None
    threshold: float
    near_crash_threshold: float
    generic: bool
    """Whether it is the shipped model, and so was not trained on a study."""
    simulated: bool
    notes: list[str]


class TestSet(Extent):
    crashes_without_peak: int
    ungraded_crashes: int
    groups_with_crashes: int
    windows_per_crash: float
    folds: list[int]
    refits: int
    thresholds: list[float]
    refits_reproduce: bool
    """If not, the model is never cross-validated, and vehicles that it has seen are left out."""


class Run(TypedDict):
    settings: dict[str, Settings]
    device: str
    versions: dict[str, str]
    sha256: dict[str, str]


class Provenance(TypedDict):
    version: int
    data: Data
    training: Training
    test: TestSet
    run: Run


class Explanation(TypedDict):
    screening: ScreeningResult
    latents: list[LatentSummary]
    operating_point: OperatingPoint
    profile: ProfileEvaluation | None


class LabelledRow(TypedDict):
    trip: str
    vehicle: str
    fold: int
    label: str


class Example(LabelledRow):
    time: str
    """In seconds, or as a date if its log has dates."""
    p_crash: float
    peak_g: float
    padded: bool
    trace: list[list[float]]


class UnmatchedEvent(LabelledRow):
    time: None
    """It has no time on its log's clock: only its line in the events table."""
    line: int
    reason: str


class SignatureMatch(TypedDict):
    level: str
    crashes: int
    trip: str
    time: str
    start: int
    distance_g: float
    shapelet: list[list[float]]
    trace: list[list[float]]


class Particulars(TypedDict):
    typical: dict[str, list[Example]]
    worst_misses: list[Example]
    worst_false_alarms: list[Example]
    signatures: list[SignatureMatch]
    latents: dict[str, list[list[float]]]
    unmatched: list[UnmatchedEvent]
    skipped: dict[str, str]
    duplicates: dict[str, str]
    command: str
    """The command line, or "" if the analysis was not started from one."""
    log_settings: Settings


class Metrics(Provenance, Performance, Explanation):
    robustness: Robustness
    particulars: NotRequired[Particulars]
    """Absent from a shareable report."""

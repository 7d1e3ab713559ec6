"""The model card: what a model was trained on, and the thresholds that follow from that."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self


@dataclass(frozen=True)
class ModelCard:
    """Saved with the model, as `model.card_`. A model fitted in Python has the defaults."""

    folds_seen: list[int] = field(default_factory=list)
    vehicles_seen: list[str] = field(default_factory=list)
    recordings_seen: list[str] = field(default_factory=list)
    """Fingerprints, by which a training trip is known under any other name."""
    crashes_seen: list[list[float]] = field(default_factory=list)
    """The signature of each public event, by which it is known in any file format."""
    grouped_by: str = "vehicle"
    hours: float = 0.0
    windows: int = 0
    crashes: dict[str, int] = field(default_factory=dict)
    """By the name of the level. Ungraded ones are under "crash"."""
    crash_rate: float = 0.0
    """The share of all windows in the training logs that were crashes."""
    threshold: float = 0.5
    """The default: a window is an alarm if P(crash) is at least this."""
    near_crash_threshold: float = 0.5
    """A window that is no alarm is listed as a near-crash from this P(near-crash)."""
    operating_point: dict[str, Any] = field(default_factory=dict)
    """How CONE chose it: `beta`, `threshold`, `f_beta`, `bound`, and the trials' `cones`."""
    false_alarms: list[list[float]] = field(default_factory=list)
    """[threshold, false alarms per 1,000 hours] by falling threshold, cross-validated on the
    training vehicles. Empty unless they were driven continuously."""
    vertical_optional: bool = False
    """Whether it was trained with axes missing, and so can score logs that lack some."""
    generic: bool = False
    """True for the starter, and for the starter after it has learnt from verdicts."""
    adaptation: dict[str, Any] = field(default_factory=dict)
    """The number of `verdicts` that the starter has learnt from. Version 2 also had `hours`."""
    simulated: bool = False
    label_origin: str = "independent"
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Sentences that a reader of this model's results should see."""

    @classmethod
    def from_model(cls, model: Any) -> Self:
        return cls(**model.card_)

    def attach(self, model: Any) -> None:
        model.card_ = asdict(self)

    def find_threshold(self, false_alarms_per_1000h: float) -> float:
        """The lowest threshold that kept the training driving within this budget."""
        in_budget = [
            threshold for threshold, rate in self.false_alarms if rate <= false_alarms_per_1000h
        ]
        return min(in_budget, default=1.0)

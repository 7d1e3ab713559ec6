"""The selection policy: a threshold, a top N or a false-alarm budget."""

from dataclasses import dataclass

from virem.card import ModelCard

THRESHOLD_MARGIN = 0.5
"""Events are kept from this fraction of the threshold, so that a small change reads no log again.
Describing and storing an event costs about as much as parsing three minutes of a 10 Hz log."""
RANKING_MARGINS = (0.1, 0.001, 0.0)
"""The same fractions for a top N or a budget. With 0, every peak is scored."""


@dataclass(frozen=True)
class SelectionPolicy:
    """How the crash list is chosen. Guaranteed and reviewed events are listed in addition."""

    card: ModelCard
    """The model's, which has its own thresholds."""
    threshold: float
    """The minimum P(crash), unless `top` or `false_alarm_budget` is set."""
    top: int | None = None
    """The number of unreviewed events to list."""
    false_alarm_budget: float | None = None
    """Per 1,000 scanned hours. Every event that is not confirmed or guaranteed counts as one."""
    model_checksum: str = ""

    @property
    def is_ranked(self) -> bool:
        """Whether the cutoff depends on the scores of other events."""
        return self.top is not None or self.false_alarm_budget is not None

    @property
    def min_scores(self) -> list[float]:
        """The minimum scores to detect with, each only if the one before gave too few events."""
        margins = RANKING_MARGINS if self.is_ranked else [THRESHOLD_MARGIN]
        return [margin * min(self.threshold, self.card.threshold) for margin in margins]

    def count_allowed_alarms(self, hours: float) -> int:
        return int((self.false_alarm_budget or 0) * hours / 1000)

    def count_required_events(self, hours: float, verdict_count: int, guaranteed_count: int) -> int:
        """Return how many of the highest-scoring events a ranked selection may need."""
        if self.top is not None:
            return self.top + verdict_count
        allowed_count = self.count_allowed_alarms(hours)
        return allowed_count and allowed_count + verdict_count + guaranteed_count

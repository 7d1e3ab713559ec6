"""The `[schedule]` section of the configuration, which `virem serve` runs on."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Recurrence = Literal[False] | Annotated[float, Field(ge=1)] | str
"""False for on demand only, an interval in seconds, or a cron expression."""


class ScheduleSettings(BaseModel):
    """Inputs, output directory and schedules of the deployments."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    trips: list[Path] = Field(min_length=1)
    """The directories or bucket URLs where the fleet's unlabelled logs arrive."""
    out: Path
    study_trips: list[Path] = []
    study_events: Path | None = None
    """With `study_trips`, a labelled study to train on beside the analysts' verdicts."""
    scan: Recurrence = "0 2 * * *"
    retrain: Recurrence = "0 4 * * 0"
    timezone: str = "UTC"
    settle_s: float = Field(120, ge=0)
    """Minimum age of a file's last change. A newer file may be incomplete, and is deferred."""
    port: int = Field(4200, ge=0, le=65535)

    @model_validator(mode="after")
    def _check_study_is_complete(self) -> Self:
        if bool(self.study_trips) != bool(self.study_events):
            raise ValueError("study_trips and study_events must be set together")
        return self

    @property
    def scan_directory(self) -> Path:
        return self.out / "scan"

"""The settings of a scan."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from signals.errors import InputError

COMMAND = "scan"
POLICY_SETTINGS = ("threshold", "false_alarms", "top")
"""At most one of these may be set."""


class ScanSettings(BaseModel):
    """The `[scan]` section of the configuration. By default, the model's own threshold is used."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: Path | None = None
    """A model's directory, or "starter". By default the retrained model, or else the starter."""
    store: Path | None = None
    """Labelled crashes to show as precedents. By default the model's own store, if beside it."""
    threshold: float | None = Field(default=None, ge=0, le=1)
    false_alarms: float | None = Field(default=None, ge=0)
    """A budget per 1,000 hours."""
    top: int | None = Field(default=None, ge=1)
    large_delta_v_kmh: float = Field(default=20, gt=0)
    """An impact this large is in one of the lists, whatever its score."""
    vehicles: list[str] = []
    """Vehicles to expect logs from, besides those that have sent some."""
    silent_days: float = Field(default=3, gt=0, le=3650)
    """A vehicle is silent if its data ends more than this many days before the fleet's."""
    shareable: bool = False

    @model_validator(mode="after")
    def _check_single_policy(self) -> Self:
        names = [name for name in POLICY_SETTINGS if getattr(self, name) is not None]
        if len(names) > 1:
            raise InputError(
                f"Give only one of threshold, false_alarms and top, got {' and '.join(names)}."
            )
        return self

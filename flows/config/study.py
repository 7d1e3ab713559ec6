"""The `[store]` and `[train]` sections of the configuration."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

Fold = Annotated[int, Field(ge=0, le=4)]


class StoreSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    max_normal_windows: int = Field(120_000, ge=100, le=20_000_000)
    continuous: bool | None = None
    """False for clips around events. None infers it from the format and the trips' lengths."""
    label_origin: Literal["independent", "trigger", "scan"] | None = None
    """How the crashes were found. By default "trigger" for clips, else "independent"."""


class TrainSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    preset: Literal["default", "paper", "paper-v1", "paper-v2", "paper-v3"] = "default"
    steps: PositiveInt | None = None
    beta: float = Field(2, ge=0.01, le=100)
    """A missed crash matters β times as much as a false alarm. It sets the default threshold."""
    held_out_folds: list[Fold] | None = None
    """By default fold 0, and further folds only if it holds too few of the crashes."""
    seed: int = Field(0, ge=0, lt=2**32)
    device: str = "auto"

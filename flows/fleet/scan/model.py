"""The model of a scan. Its weights, and torch, are loaded only when an event must be scored."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from safetensors import SafetensorError, safe_open

from flows.storage.checksums import compute_checksum
from flows.storage.model_registry import ModelRegistry
from signals.context import INPUT_SHAPE
from signals.errors import InputError
from signals.levels import get_level_names
from signals.windows import SHAPE
from virem.card import ModelCard
from virem.paths import MODEL_FILE

if TYPE_CHECKING:
    from virem.model import VIREM

PROFILE_FILE = "profile.safetensors"
PROFILE_OUTPUTS = ["severity", "conflict", "reaction"]


@dataclass(frozen=True, eq=False)
class ScanModel:
    card: ModelCard
    level_count: int
    load_estimator: Callable[[], VIREM]
    """It loads the weights on the first call only."""
    directory: Path | None = None
    """None for a model that was never saved."""
    checksum: str = ""

    @classmethod
    def from_directory(cls, directory: Path, device: str = "auto") -> Self:
        """Read a saved model's metadata. Raises `InputError` if it cannot score logs."""
        load_estimator = cache(partial(_load_estimator, directory, device))
        try:
            with safe_open(directory / MODEL_FILE, "np") as file:
                metadata = json.loads(file.metadata()["virem"])
            card, level_count, shape = (
                ModelCard(**metadata["card"]),
                metadata["levels"],
                metadata["shape"],
            )
        except OSError, SafetensorError, KeyError, TypeError, ValueError:
            estimator = load_estimator()  # It migrates the metadata, or names the fault.
            card, level_count, shape = (
                ModelCard.from_model(estimator),
                estimator.levels_,
                estimator.input_shape_,
            )
        _require_window_model(tuple(shape), f"The model in {directory}")
        with (directory / MODEL_FILE).open("rb") as model_file:
            return cls(card, level_count, load_estimator, directory, compute_checksum(model_file))

    @classmethod
    def from_estimator(cls, estimator: VIREM) -> Self:
        if not hasattr(estimator, "input_shape_"):
            raise InputError(f"model must be a fitted VIREM or its directory, got {estimator!r}.")
        _require_window_model(tuple(estimator.input_shape_), "The model")
        return cls(ModelCard.from_model(estimator), estimator.levels_, lambda: estimator)

    @property
    def levels(self) -> list[str]:
        """The names of its levels, the most severe first."""
        return list(get_level_names(self.level_count))[::-1]

    @property
    def profile_outputs(self) -> list[str]:
        """Those of its profiler. Empty if it has none."""
        has_profiler = self.directory and (self.directory / PROFILE_FILE).exists()
        return PROFILE_OUTPUTS if has_profiler else []


def withdraw_adapted_models(registry_directory: Path) -> list[str]:
    """Stop using a starter that version 0.2 adapted without labels. Return the messages to show."""
    messages = []
    while (directory := ModelRegistry.load(registry_directory).current_model) and (
        "hours" in ScanModel.from_directory(directory).card.adaptation
    ):
        ModelRegistry.roll_back(registry_directory)
        messages.append(
            f"The model in {directory} is an adaptation of an earlier starter model, and is no "
            "longer used. Run `virem retrain` to learn the verdicts again."
        )
    return messages[:1]


def _load_estimator(directory: Path, device: str) -> VIREM:
    from virem.model import VIREM

    return VIREM.load(directory, device)


def _require_window_model(shape: tuple[int, ...], subject: str) -> None:
    if shape not in (SHAPE, INPUT_SHAPE):
        raise InputError(
            f"{subject} was fitted on a table of shape {shape}, and cannot score logs."
        )

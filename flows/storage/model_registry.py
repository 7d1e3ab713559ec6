"""A fleet's model registry. Models are immutable, and history.json names the one in use."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock

from flows.runtime.outputs import (
    CANDIDATE_DIRECTORY,
    HISTORY_FILE,
    MODEL_DIRECTORY,
    has_promotions,
    is_served,
    reserve_directory,
)
from signals.errors import InputError
from signals.io.atomic import write_atomically

FORMAT_VERSION = 1


def get_registry_directory(scan_directory: Path) -> Path:
    """Return `models` beside the scan's directory for a served fleet, and otherwise inside it.

    A scan that had models before it was served keeps them where they are.
    """
    directory = scan_directory.absolute()
    inside = directory / "models"
    if directory.name == "scan" and is_served(directory.parent) and not has_promotions(inside):
        return directory.parent / "models"
    return inside


@dataclass
class ModelRegistry:
    """Each model is in `directory/NAME/model`, where NAME is a hash of its training data."""

    directory: Path
    promoted: list[str]
    """Oldest first. The last is in use."""
    withdrawn: list[str]

    @classmethod
    def load(cls, directory: Path) -> Self:
        path = directory / HISTORY_FILE
        if not path.exists():
            return cls(directory, [], [])
        try:
            history = json.loads(path.read_text(encoding="utf-8"))
            version, names = history["version"], (history["promoted"], history["withdrawn"])
        except ValueError, KeyError, TypeError:
            raise InputError(
                f"{path} is damaged. Delete it, and choose a model again with `virem promote`."
            ) from None
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, from a newer virem. Upgrade to open it."
            )
        return cls(directory, *names)

    @classmethod
    @contextmanager
    def open_locked(cls, directory: Path) -> Iterator[Self]:
        """Lock the registry for writing. Readers need no lock."""
        reserve_directory(directory, "retrain")
        with FileLock(directory / ".lock"):
            yield cls.load(directory)

    @property
    def current_model(self) -> Path | None:
        return self.directory / self.promoted[-1] / MODEL_DIRECTORY if self.promoted else None

    @contextmanager
    def open_staging_directory(self) -> Iterator[Path]:
        """Yield a fixed hidden path, so that the files of a killed training are deleted."""
        staging_directory = self.directory / ".candidate"
        shutil.rmtree(staging_directory, ignore_errors=True)
        try:
            yield staging_directory
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)

    def promote(self, staging_directory: Path, name: str) -> None:
        if not (self.directory / name).exists():
            staging_directory.rename(self.directory / name)
        self.promoted.append(name)
        self.withdrawn = [other for other in self.withdrawn if other != name]
        self._save()

    def keep_candidate(self, staging_directory: Path) -> Path:
        """Keep a model that was not promoted, and return its directory."""
        shutil.rmtree(self.directory / CANDIDATE_DIRECTORY, ignore_errors=True)
        return staging_directory.rename(self.directory / CANDIDATE_DIRECTORY) / MODEL_DIRECTORY

    @classmethod
    def roll_back(cls, directory: Path) -> None:
        """Withdraw the model in use. Its files stay."""
        if not cls.load(directory).promoted:
            raise InputError("No retrained model is in use, so there is nothing to roll back.")
        with cls.open_locked(directory) as registry:
            registry.withdrawn.append(registry.promoted.pop())
            registry._save()

    def _save(self) -> None:
        history = {
            "version": FORMAT_VERSION,
            "promoted": self.promoted,
            "withdrawn": self.withdrawn,
        }
        with write_atomically(self.directory / HISTORY_FILE) as temporary_path:
            temporary_path.write_text(json.dumps(history, indent=2), encoding="utf-8")

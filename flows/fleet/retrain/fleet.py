"""The fleet that retraining works on: a served configuration, or a scan's directory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from flows.config import Config, load_config
from flows.runtime.outputs import reserve_directory
from flows.storage.directory import require_scanned
from flows.storage.model_registry import ModelRegistry, get_registry_directory
from virem.paths import STARTER_DIRECTORY, resolve_model_directory


@dataclass(frozen=True)
class ScannedFleet:
    config: Config
    scan_directory: Path

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """Return the fleet of a configuration with a `[schedule]` section."""
        reserve_directory(config.fleet.out, "serve")
        return cls(config, config.fleet.scan_directory)

    @classmethod
    def from_path(cls, path: Path, config_file: Path | None = None) -> Self:
        """Return the fleet of a scan's directory, or of a served fleet's configuration file."""
        if not path.is_dir():
            return cls.from_config(load_config(path))
        require_scanned(path)
        return cls(load_config(config_file), path)

    @property
    def registry_directory(self) -> Path:
        return get_registry_directory(self.scan_directory)

    def get_model_setting(self) -> Path | None:
        """Return the last promoted model, or else the configuration's `scan.model`."""
        return ModelRegistry.load(self.registry_directory).current_model or self.config.scan.model

    def get_current_model(self) -> Path:
        """Return the directory of the model in use."""
        return resolve_model_directory(self.get_model_setting() or STARTER_DIRECTORY)

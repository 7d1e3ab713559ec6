"""Manual promotion of a model that an analyst has chosen."""

import shutil
from pathlib import Path

from flows.fleet.retrain.fleet import ScannedFleet
from flows.fleet.retrain.stage import save_fleet_model
from flows.fleet.scan.model import PROFILE_FILE, ScanModel
from flows.runtime.outputs import MODEL_DIRECTORY, STORE_FILE
from flows.storage.checksums import hash_file
from flows.storage.model_registry import ModelRegistry
from virem.paths import MODEL_FILE, resolve_model_directory


def promote_model(model_directory: Path, fleet: ScannedFleet) -> None:
    """Copy a model into the fleet's registry, with any profiler and store, and put it in use."""
    source = resolve_model_directory(model_directory)
    estimator = ScanModel.from_directory(source, "cpu").load_estimator()
    with (
        ModelRegistry.open_locked(fleet.registry_directory) as registry,
        registry.open_staging_directory() as staging_directory,
    ):
        save_fleet_model(estimator, staging_directory / MODEL_DIRECTORY)
        for path, target_directory in (
            (source / PROFILE_FILE, staging_directory / MODEL_DIRECTORY),
            (source.parent / STORE_FILE, staging_directory),
        ):
            if path.is_file():
                shutil.copy(path, target_directory)
        registry.promote(staging_directory, hash_file(source / MODEL_FILE)[:12])

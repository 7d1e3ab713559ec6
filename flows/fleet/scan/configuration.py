"""A scan's configuration: its settings and model, and the policy and cache key that follow."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pydantic import BaseModel

from flows.config.scan import ScanSettings
from flows.fleet.scan.model import ScanModel
from flows.fleet.scan.precedents import load_precedent_store
from flows.storage.checksums import hash_file, hash_values
from flows.storage.review_database import ReviewDatabase
from signals.errors import InputError
from signals.logs.settings import LogSettings
from signals.store import Store
from virem.paths import STARTER_DIRECTORY, resolve_model_directory
from virem.selection.policy import SelectionPolicy

PIPELINE_VERSION = 3
"""Increment it when a change to reading or detection alters the events of any log. Every log is
then read again at the next scan. tests/flows/fleet/scan/test_pipeline_version.py enforces that."""


class SavedSettings(BaseModel):
    """What the review database records of a scan, so that later commands can continue it."""

    scan: ScanSettings
    logs: LogSettings
    cache_key: str = ""

    @classmethod
    def load_last(cls, database: ReviewDatabase) -> Self | None:
        """Return those of the last finished scan, or None if there has been none."""
        _, settings_json = database.get_last_scan()
        return cls.model_validate_json(settings_json) if settings_json else None


@dataclass(frozen=True, eq=False)
class ScanConfiguration:
    settings: ScanSettings
    log_settings: LogSettings
    model: ScanModel
    precedent_store: Store | None

    @classmethod
    def load(
        cls,
        settings: ScanSettings,
        log_settings: LogSettings,
        device: str = "auto",
        model: ScanModel | None = None,
    ) -> Self:
        """Open the model and the store that `settings` name, unless `model` is given."""
        directory = resolve_model_directory(settings.model or STARTER_DIRECTORY)
        model = model or ScanModel.from_directory(directory, device)
        return cls(settings, log_settings, model, load_precedent_store(settings.store, model))

    @cached_property
    def policy(self) -> SelectionPolicy:
        settings, card = self.settings, self.model.card
        threshold = card.threshold if settings.threshold is None else settings.threshold
        budget = settings.false_alarms
        if budget is not None and card.false_alarms:
            threshold, budget = card.find_threshold(budget), None
        return SelectionPolicy(card, threshold, settings.top, budget, self.model.checksum)

    @cached_property
    def cache_key(self) -> str:
        """A hash of everything but the log's own files that determines a log's events."""
        table = self.log_settings.vehicle_table
        log_settings = self.log_settings.model_dump(
            mode="json", exclude_defaults=True, exclude={"vehicle_table"}
        )
        return hash_values(
            PIPELINE_VERSION,
            self.model.checksum,
            json.dumps(log_settings, sort_keys=True),
            table and hash_file(table),
            float(self.settings.large_delta_v_kmh),
        )

    def to_json(self) -> str:
        saved = SavedSettings(scan=self.settings, logs=self.log_settings, cache_key=self.cache_key)
        return saved.model_dump_json(exclude_defaults=True)


def load_last_configuration(database: ReviewDatabase) -> ScanConfiguration | None:
    """Return that of the last finished scan. None if there is none, or its cache key is stale."""
    if saved := SavedSettings.load_last(database):
        with suppress(InputError, FileNotFoundError):
            configuration = ScanConfiguration.load(saved.scan, saved.logs)
            if configuration.cache_key == saved.cache_key:
                return configuration
    return None

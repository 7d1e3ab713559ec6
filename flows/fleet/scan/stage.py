"""The scan stage: update the scan cache, then the review database, then the result files."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from flows.config.scan import COMMAND, ScanSettings
from flows.fleet.results.loading import load_summary, save_summary
from flows.fleet.results.publish import Scan, publish_results
from flows.fleet.results.queue import load_queue
from flows.fleet.results.spreadsheet import import_direct_edits
from flows.fleet.scan.annotation import attribute_events, rescore_records
from flows.fleet.scan.configuration import SavedSettings, ScanConfiguration
from flows.fleet.scan.listing import update_lists
from flows.fleet.scan.matching import match_claims
from flows.fleet.scan.model import withdraw_adapted_models
from flows.fleet.scan.summary import list_manoeuvres, summarize_scan, summarize_weeks
from flows.fleet.scan.updating import update_cache
from flows.runtime.outputs import check_output_directory
from flows.storage.directory import ScanDirectory, open_scan_directory
from flows.storage.model_registry import ModelRegistry, get_registry_directory
from reports.scan.results import ScanSummary, select_card_events
from signals.errors import InputError
from signals.logs.discovery.partitions import DateRange
from signals.logs.files import Inventory, discover_logs
from signals.logs.settings import LogSettings
from virem.selection.selector import Selection

_OTHER_FILES_KEY = "other files"


def scan_logs(
    trips: Sequence[Path],
    output_directory: Path,
    settings: ScanSettings,
    log_settings: LogSettings,
    *,
    device: str = "auto",
    cluster: str | None = None,
    settle_s: float = 0,
    exclude: Sequence[Path] = (),
    dates: DateRange | None = None,
    report: bool = True,
) -> Scan:
    """Score the logs that are new or changed, and write the results of all of them.

    Args:
        trips: Log files, directories or object-storage URLs.
        output_directory: The scan's directory. It is created if it does not exist.
        settings: The `[scan]` settings. With no model, the directory's current one is used.
        log_settings: The `[logs]` settings.
        device: Where the model runs. Default "auto".
        cluster: The address of a Dask scheduler. Default None, for this machine.
        settle_s: A log that was modified more recently waits for a later scan. Default 0.
        exclude: Paths under `trips` that are not logs. Default none.
        dates: Read only the logs of these dates. Default None, for all.
        report: Whether to write the report as well as the tables. Default True.
    """
    check_output_directory(output_directory, COMMAND)
    inventory = discover_logs(trips, log_settings, [output_directory, *exclude], dates)
    inventory.require_logs(trips)
    return scan_inventory(
        inventory,
        output_directory,
        settings,
        log_settings,
        device=device,
        cluster=cluster,
        settle_s=settle_s,
        report=report,
    )


def scan_inventory(
    inventory: Inventory,
    output_directory: Path,
    settings: ScanSettings,
    log_settings: LogSettings,
    *,
    device: str = "auto",
    cluster: str | None = None,
    settle_s: float = 0,
    report: bool = True,
) -> Scan:
    """Do what `scan_logs` does, for logs that are already discovered or are in memory."""
    messages, registry_directory = [], get_registry_directory(output_directory)
    if settings.model in (None, ModelRegistry.load(registry_directory).current_model):
        messages = withdraw_adapted_models(registry_directory)
        current_model = ModelRegistry.load(registry_directory).current_model
        settings = settings.model_copy(update={"model": current_model})
    configuration = ScanConfiguration.load(settings, log_settings, device)
    with open_scan_directory(output_directory) as directory:
        scan_number = directory.database.get_last_scan()[0] + 1
        files = update_cache(directory, inventory, configuration, scan_number, cluster, settle_s)
        directory.database.set_value(_OTHER_FILES_KEY, json.dumps(inventory.others))
        summary = finalize_scan(
            directory, configuration, scan_number, files, messages, report=report
        )
        scan = publish_results(directory, summary, report)
        directory.database.add_scan(scan_number, configuration.to_json())
        return scan


def finalize_scan(
    directory: ScanDirectory,
    configuration: ScanConfiguration,
    scan_number: int,
    parsed_files: Collection[str] = (),
    messages: Sequence[str] = (),
    *,
    report: bool = True,
) -> ScanSummary:
    """Store in the review database everything that a scan's results are written from.

    Args:
        directory: The locked output directory, whose cache is up to date.
        configuration: The model and the settings.
        scan_number: Events that are listed for the first time record it.
        parsed_files: The logs that this command has read. Default none.
        messages: Sentences for the summary. Default none.
        report: Whether to compute the attributions that the report shows. Default True.
    """
    database, index = directory.database, directory.cache.load_index()
    messages = [
        *messages,
        *import_direct_edits(directory),
        *match_claims(directory, configuration, scan_number),
    ]
    selection = update_lists(directory, configuration, scan_number)
    if any(log.scan_number >= scan_number for log in index.logs.values()):
        database.save_weeks(summarize_weeks(index, directory.cache.iter_driving()))
        database.manoeuvres.replace(list_manoeuvres(index, directory.cache.iter_manoeuvres()))
        if report:  # Only now, since a scan that reads nothing does not load the model.
            cards = select_card_events(load_queue(database))
            attribute_events([card.id for card in cards], database.events, configuration.model)
    other_files = json.loads(database.get_value(_OTHER_FILES_KEY) or "{}")
    summary = summarize_scan(
        index, configuration, selection, scan_number, parsed_files, messages, other_files
    )
    save_summary(database, summary)
    return summary


def restore_summary(directory: ScanDirectory) -> ScanSummary | None:
    """Return the last scan's summary, or None if there has been no scan.

    That of an earlier release is rebuilt, and the events that version 1 stored without
    probabilities are scored: by the scan's model, or by the starter if that is gone.
    """
    database = directory.database
    if (summary := load_summary(database)) or not (saved := SavedSettings.load_last(database)):
        return summary
    for settings in saved.scan, ScanSettings(shareable=saved.scan.shareable):
        with suppress(InputError, FileNotFoundError):
            configuration = ScanConfiguration.load(settings, saved.logs)
            unscored = [r for r in database.events.load().values() if r.model_checksum is None]
            database.events.save(rescore_records(unscored, configuration.model))
            selection = Selection(dict(database.events.load()), configuration.policy.threshold)
            index, scan_number = directory.cache.load_index(), database.get_last_scan()[0]
            summary = summarize_scan(index, configuration, selection, scan_number)
            save_summary(database, summary)
            break
    return summary

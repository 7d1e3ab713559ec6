import re
import shutil
import sqlite3
from contextlib import closing
from datetime import date

import pytest

from flows.fleet.review.stage import import_verdicts
from flows.storage.backups import MAX_BACKUP_COUNT, list_backups


def zero_all_but_the_first_page(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096].ljust(len(data), b"\0"))


def recreate_empty(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("VACUUM")


CORRUPTIONS = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "recreated": recreate_empty,
    "overwritten": lambda path: path.write_text("id,verdict\n" * 100),
    "zeroed": zero_all_but_the_first_page,
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_lost_review_database_is_detected_and_its_backup_restores_every_verdict(
    scan_environment, virem, corruption
):
    scan_environment.run_scan()
    import_verdicts(
        scan_environment.write_spreadsheet({"a": "L2"}), scan_environment.output_directory
    )
    ledger, before = (
        scan_environment.output_directory / "ledger.sqlite",
        scan_environment.read_rows(),
    )
    CORRUPTIONS[corruption](ledger)
    for command in (
        ("scan", scan_environment.log_directory, "--model", scan_environment.model_directory),
        ("review",),
    ):
        process = virem(*command, "--out", scan_environment.output_directory)
        assert (process.status, scan_environment.read_rows()) == (2, before)
        assert process.err.startswith(f"Error: {ledger} ")
    shutil.copy(*re.search(r"copy (.*) to (.*)\.", process.err).groups())
    scan_environment.run_scan()
    assert scan_environment.read_rows() == before


@pytest.mark.parametrize("corruption", ["overwritten", "zeroed"])
def test_damaged_cache_is_named_with_its_remedy(scan_environment, virem, corruption):
    scan_environment.run_scan()
    CORRUPTIONS[corruption](scan_environment.output_directory / "record.sqlite")
    process = virem(
        "scan",
        scan_environment.log_directory,
        "--model",
        scan_environment.model_directory,
        "--out",
        scan_environment.output_directory,
    )
    assert process.status == 2
    assert re.search(r"record.sqlite is damaged .* Delete it", process.err)


def test_backups_are_rotated_and_written_only_after_a_change(scan_environment):
    scan_environment.run_scan()
    (today,) = list_backups(scan_environment.output_directory)
    assert today.name == f"ledger-{date.today()}.sqlite"
    for day in range(10, 20):
        shutil.copy(today, today.with_name(f"ledger-2020-01-{day}.sqlite"))
    today.unlink()
    scan_environment.run_scan()
    assert not today.exists()
    scan_environment.write_log("van4/d.csv", {10: 9}, seed=4)
    scan_environment.run_scan()
    assert (
        len(list_backups(scan_environment.output_directory)),
        list_backups(scan_environment.output_directory)[-1],
    ) == (MAX_BACKUP_COUNT, today)


def test_damaged_backup_is_replaced_by_a_whole_copy(scan_environment):
    scan_environment.run_scan()
    (backup,) = list_backups(scan_environment.output_directory)
    backup.write_text("damaged" * 1000)
    spreadsheet = scan_environment.write_spreadsheet({"a": "L2"})
    import_verdicts(spreadsheet, scan_environment.output_directory)
    with closing(sqlite3.connect(backup)) as connection:
        assert connection.execute("SELECT value FROM verdicts").fetchall() == [("L2",)]

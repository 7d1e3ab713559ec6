import errno
import os
import shutil
import stat
import subprocess
import sys

import pytest

from flows.runtime import console
from flows.runtime.outputs import (
    check_output_directory,
    get_manifest_key,
    reserve_directory,
    stage_outputs,
)
from signals.errors import InputError
from signals.io import atomic
from signals.logs.discovery.output_files import OUTPUT_MARKER


def read_files(directory):
    files = (
        path for path in directory.rglob("*") if path.is_file() and path.name != ".virem-output"
    )
    return {path.relative_to(directory).as_posix(): path.read_text() for path in files}


def write_outputs(directory, command, fail=False, **files):
    with stage_outputs(directory, command) as staging_directory:
        for name, text in files.items():
            (staging_directory / name).write_text(text)
        if fail:
            raise OSError("No space left on device")


def test_a_second_run_replaces_its_own_files_and_leaves_the_users(tmp_path):
    write_outputs(tmp_path, "run", report="old", extra="old")
    (tmp_path / "notes").write_text("mine")
    write_outputs(tmp_path, "run", report="new")
    assert read_files(tmp_path) == {"report": "new", "notes": "mine"}


def test_a_failed_run_changes_nothing(tmp_path):
    write_outputs(tmp_path / "used", "run", report="old")
    for name in ("used", "new"):
        with pytest.raises(OSError, match="space"):
            write_outputs(tmp_path / name, "run", fail=True, report="new")
    assert read_files(tmp_path) == {"used/report": "old"}
    assert not (tmp_path / "new").exists()


BLOCKED_WRITER_PROGRAM = """
import pathlib, sys
from flows.runtime.outputs import stage_outputs
with stage_outputs(pathlib.Path(sys.argv[1]), "run") as staging_directory:
    (staging_directory / "report").write_text("half")
    print(flush=True)
    input()
"""


def test_a_staging_directory_is_removed_only_after_its_process_is_killed(tmp_path):
    command = [sys.executable, "-c", BLOCKED_WRITER_PROGRAM, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write_outputs(tmp_path, "run", report="first")
        assert "half" in read_files(tmp_path).values()
        writer.kill()
    write_outputs(tmp_path, "run", report="second")
    assert {path.name for path in tmp_path.iterdir()} == {"report", ".virem-output"}


def test_a_directory_with_other_files_is_refused(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=r"something else \(report.html\)"):
        check_output_directory(tmp_path, "run")
    with pytest.raises(InputError, match="is a file"):
        check_output_directory(tmp_path / "report.html", "run")
    with pytest.raises(InputError, match="Cannot write"):
        check_output_directory(tmp_path / "report.html" / "out", "run")


@pytest.mark.parametrize("command", ["demo", "scan", get_manifest_key("report", shareable=True)])
def test_the_directory_of_a_run_is_refused_to_other_commands(tmp_path, command):
    write_outputs(tmp_path, "run", report="old")
    check_output_directory(tmp_path, "report")
    with pytest.raises(InputError, match="virem run"):
        check_output_directory(tmp_path, command)


@pytest.mark.parametrize(
    "manifest", [b"", b"\0" * 40, b'{"run": ["rep', b"[]", b'{"run": 1}', b"\xff"]
)
def test_a_corrupt_manifest_is_rewritten(tmp_path, manifest):
    write_outputs(tmp_path, "run", report="old")
    (tmp_path / OUTPUT_MARKER).write_bytes(manifest)
    with pytest.raises(InputError, match="something else"):
        check_output_directory(tmp_path, get_manifest_key("run", shareable=True))
    write_outputs(tmp_path, "run", report="new")
    assert read_files(tmp_path) == {"report": "new"}
    with pytest.raises(InputError, match="virem run"):
        check_output_directory(tmp_path, "scan")


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("scan", ["ledger.sqlite", "record.sqlite", "notes.txt"]),
        ("scan", ["ledger.sqlite", "detections.csv"]),
        ("serve", ["scan/ledger.sqlite", "scan/record.sqlite"]),
        ("serve", ["models/history.json", "models/first/model/model.safetensors"]),
        ("retrain", ["history.json", "first/model/model.safetensors"]),
        ("retrain", ["candidate/model/model.safetensors"]),
        ("run", ["windows.h5", "metrics.json", "report.html"]),
        ("demo", ["windows.h5", "metrics.json", "fleet/events.csv"]),
    ],
)
def test_a_directory_copied_without_its_manifest_is_recognised(
    tmp_path, pytestconfig, command, files
):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(pytestconfig.rootpath / "tests/released/1/windows.h5", tmp_path / name)
    with pytest.raises(InputError, match=f"virem {command}"):
        check_output_directory(tmp_path, "train")
    reserve_directory(tmp_path, command)
    assert command in (tmp_path / OUTPUT_MARKER).read_text()


def test_one_matching_file_name_does_not_identify_a_scan(tmp_path):
    (tmp_path / "ledger.sqlite").write_text("my accounts")
    with pytest.raises(InputError, match="something else"):
        check_output_directory(tmp_path, "scan")


@pytest.fixture
def locked_files(monkeypatch):
    """The files that cannot be renamed or replaced, as on Windows while a program has them open."""
    files, replace = set(), os.replace

    def replace_as_on_windows(source, target):
        if {source, target} & files:
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_as_on_windows)
    monkeypatch.setattr(atomic, "RETRY_DELAYS_S", [0])
    return files


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_locked_file_rolls_back_every_replacement(
    tmp_path, locked_files, monkeypatch, hard_links
):
    def raise_unsupported(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not hard_links:
        monkeypatch.setattr(os, "link", raise_unsupported)
    write_outputs(tmp_path, "scan", a="old", c="old", d="old", e="old")
    before = read_files(tmp_path), (tmp_path / OUTPUT_MARKER).read_text()
    locked_files.add(tmp_path / "c")
    with pytest.raises(OSError, match="open in another program") as error:
        write_outputs(tmp_path, "scan", a="new", b="new", c="new", d="new")
    assert str(error.value).startswith(str(tmp_path / "c"))
    assert (read_files(tmp_path), (tmp_path / OUTPUT_MARKER).read_text()) == before


def test_an_interactive_session_waits_for_a_locked_file(tmp_path, locked_files, monkeypatch):
    write_outputs(tmp_path, "run", a="old", b="old")
    locked_files.add(tmp_path / "b")
    monkeypatch.setattr(console, "is_interactive", lambda: True)
    monkeypatch.setattr(console, "warn", lambda _: locked_files.clear())
    write_outputs(tmp_path, "run", a="new", b="new")
    assert read_files(tmp_path) == {"a": "new", "b": "new"}


def test_a_staging_directory_has_default_permissions(tmp_path):
    (tmp_path / "plain").mkdir()
    with stage_outputs(tmp_path / "out", "run") as staging_directory:
        assert staging_directory.parent.stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.fixture
def _default_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


@pytest.mark.usefixtures("_default_umask")
@pytest.mark.parametrize("create", [reserve_directory, write_outputs])
@pytest.mark.parametrize(
    ("command", "initial_mode", "expected_mode"),
    [
        ("scan", None, 0o700),
        ("run", None, 0o700),
        (get_manifest_key("run", shareable=True), None, 0o755),
        ("scan", 0o755, 0o700),
        ("scan", 0o2775, 0o2770),
        ("scan", 0o1777, 0o1777),
    ],
)
def test_an_output_directory_is_private_unless_shareable(
    tmp_path, create, command, initial_mode, expected_mode
):
    directory = tmp_path / "out"
    if initial_mode:
        directory.mkdir()
        directory.chmod(initial_mode)
    create(directory, command)
    assert stat.S_IMODE(directory.stat().st_mode) == expected_mode


@pytest.mark.usefixtures("_default_umask")
def test_a_directory_shared_with_a_group_stays_shared(tmp_path):
    reserve_directory(tmp_path, "serve")
    tmp_path.chmod(0o2750)
    reserve_directory(tmp_path, "serve")
    write_outputs(tmp_path / "analysis", "run", report="new")
    for path in tmp_path, tmp_path / "analysis", tmp_path / "analysis/report":
        assert path.stat().st_mode & stat.S_IRGRP

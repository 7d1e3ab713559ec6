"""Output directories: private, never another program's, and unchanged by a run that fails.

A hidden manifest maps each command that wrote in a directory to its files. Copying a directory
often loses the manifest, so one without it is identified by its contents.
"""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flows.runtime.staging import commit_files, create_staging_directory
from signals.errors import InputError
from signals.io.atomic import write_atomically
from signals.logs.discovery.output_files import OUTPUT_MARKER, SCAN_FILES
from signals.store_file import is_store
from virem.paths import MODEL_FILE

STORE_FILE = "windows.h5"
MODEL_DIRECTORY = "model"
HISTORY_FILE = "history.json"
CANDIDATE_DIRECTORY = "candidate"
"""Holds the last model that retraining produced and did not promote."""
_SHAREABLE_SUFFIX = " --shareable"

type Manifest = dict[str, list[str]]


def get_manifest_key(command: str, shareable: bool) -> str:
    """Return a distinct key for shareable output, so that it is never mixed with private files."""
    return command + _SHAREABLE_SUFFIX if shareable else command


def check_output_directory(directory: Path, command: str) -> None:
    """Raise `InputError` unless `directory` is new, empty, or was written by `command`."""
    if not directory.exists():
        return _check_parent_writable(directory)
    if not directory.is_dir():
        raise InputError(f"{directory} is a file, not a directory. Choose another output path.")
    if commands := set(_load_manifest(directory)):
        if command in commands or (command == "report" and commands <= {"run", "demo"}):
            return
        raise InputError(
            f"{directory} holds the output of `virem {min(commands)}`. Choose another directory."
        )
    if (directory / OUTPUT_MARKER).is_file() and not command.endswith(_SHAREABLE_SUFFIX):
        return  # The manifest is corrupt, but its presence shows that virem wrote here.
    for entry in _list_visible_entries(directory):
        # A report may be written beside the store and the model that it describes.
        if command != "report" or not (
            is_store(entry) or _is_model(entry) or _load_manifest(entry)
        ):
            raise InputError(
                f"{directory} already holds something else ({entry.name}). "
                "Choose a new or empty directory."
            )


def check_store_path(path: Path) -> None:
    """Raise `InputError` unless `path` is writable, and is either new or a window store."""
    _check_parent_writable(path)
    if path.exists() and not is_store(path):
        raise InputError(f"{path} already exists and is not a window store. Choose another name.")


def is_served(directory: Path) -> bool:
    """Return whether `virem serve` has reserved `directory`."""
    return "serve" in _read_manifest_file(directory) or has_promotions(directory / "models")


def has_promotions(directory: Path) -> bool:
    """Return whether `directory` holds a promotion history and at least one model."""
    models = directory.glob(f"*/{MODEL_DIRECTORY}")
    return (directory / HISTORY_FILE).is_file() and any(map(_is_model, models))


def reserve_directory(directory: Path, command: str) -> None:
    """Create or claim `directory` for a command that keeps state in it and writes incrementally."""
    check_output_directory(directory, command)
    _create_directory(directory, command)
    if command not in _read_manifest_file(directory):
        _write_manifest_file(directory, _load_manifest(directory) | {command: []})


@contextmanager
def stage_outputs(directory: Path, command: str) -> Iterator[Path]:
    """Yield a staging directory, whose files move into `directory` if the block succeeds.

    Files of an earlier run of `command` that this run does not write are removed.
    """
    check_output_directory(directory, command)
    is_new = not directory.exists()
    _create_directory(directory, command)
    try:
        with create_staging_directory(directory) as staging_directory:
            yield staging_directory
            _commit_outputs(staging_directory, directory, command)
    finally:
        if is_new:
            with suppress(OSError):
                directory.rmdir()


def _create_directory(directory: Path, command: str) -> None:
    """Create `directory` for its owner alone, or restrict it if it exists and is still unused.

    The files in it keep default modes, so the directory alone controls access. The setgid bit
    marks a directory that was shared with its group deliberately.
    """
    parent = directory.absolute().parent
    if command.endswith(_SHAREABLE_SUFFIX):
        directory.mkdir(parents=True, exist_ok=True)
    elif not directory.exists():
        is_shared = (parent / OUTPUT_MARKER).exists() and parent.stat().st_mode & stat.S_ISGID
        directory.mkdir(0o770 if is_shared else 0o700, parents=True, exist_ok=True)
    elif not (directory / OUTPUT_MARKER).exists() and not _list_visible_entries(directory):
        mode = stat.S_IMODE(directory.stat().st_mode)
        if not mode & stat.S_ISVTX:  # A sticky directory, such as /tmp, is used by everyone.
            with suppress(OSError):  # It has another owner, or the file system has no modes.
                directory.chmod(mode & ~(0o007 if mode & stat.S_ISGID else 0o077))


def _check_parent_writable(path: Path) -> None:
    parent = next((parent for parent in path.absolute().parents if parent.exists()), None)
    if parent is None:
        raise InputError(f"Cannot write {path}: there is no drive {path.anchor}")
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a writable directory.")


def _list_visible_entries(directory: Path) -> list[Path]:
    return sorted(entry for entry in directory.iterdir() if not entry.name.startswith("."))


def _commit_outputs(staging_directory: Path, directory: Path, command: str) -> None:
    files = (path for path in staging_directory.rglob("*") if path.is_file())
    names = sorted(path.relative_to(staging_directory).as_posix() for path in files)
    manifest = _load_manifest(directory)
    _write_manifest_file(staging_directory, manifest | {command: names})
    commit_files(staging_directory, directory, [OUTPUT_MARKER, *names])
    for stale_name in set(manifest.get(command, [])) - set(names):
        if (directory / stale_name).resolve().is_relative_to(directory.resolve()):
            with suppress(OSError):  # It is already deleted, or open in another program.
                (directory / stale_name).unlink()


def _load_manifest(directory: Path) -> Manifest:
    """Return the stored manifest, or else one inferred from the contents, with no file names."""
    if manifest := _read_manifest_file(directory):
        return manifest
    return {command: []} if (command := _infer_command(directory)) else {}


def _infer_command(directory: Path) -> str | None:
    if _is_scan(directory):
        return "scan"
    if has_promotions(directory) or _is_model(directory / CANDIDATE_DIRECTORY / MODEL_DIRECTORY):
        return "retrain"
    if _is_scan(directory / "scan") or has_promotions(directory / "models"):
        return "serve"
    if (directory / "metrics.json").is_file() and is_store(directory / STORE_FILE):
        return "demo" if (directory / "fleet" / "events.csv").is_file() else "run"
    return None


def _is_scan(directory: Path) -> bool:
    return sum((directory / name).is_file() for name in SCAN_FILES) >= 2


def _is_model(directory: Path) -> bool:
    return (directory / MODEL_FILE).is_file()


def _read_manifest_file(directory: Path) -> Manifest:
    """Return the stored manifest, or an empty one if the file is missing or corrupt."""
    try:
        manifest = json.loads((directory / OUTPUT_MARKER).read_bytes())
        return {command: list(map(str, names)) for command, names in manifest.items()}
    except OSError, ValueError, TypeError, AttributeError:
        return {}


def _write_manifest_file(directory: Path, manifest: Manifest) -> None:
    with write_atomically(directory / OUTPUT_MARKER) as temporary_path:
        temporary_path.write_text(json.dumps(manifest), encoding="utf-8")

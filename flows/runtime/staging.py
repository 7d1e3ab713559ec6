"""Staging directories, whose files replace those of an output directory in one transaction."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from flows.runtime import console
from signals.io.atomic import TEMPORARY_SUFFIX, FileInUse, make_temporary_path, replace_file

_LOCK_FILE = "lock"
_STAGING_DIRECTORY = "draft"


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield an empty hidden directory under `parent`, and remove it afterwards."""
    _remove_abandoned_directories(parent)
    # Not mkdtemp: on Windows, files keep its owner-only permissions when they are moved out.
    container = make_temporary_path(parent / "output")
    container.mkdir()
    try:
        with FileLock(container / _LOCK_FILE):
            (container / _STAGING_DIRECTORY).mkdir()
            yield container / _STAGING_DIRECTORY
    finally:
        shutil.rmtree(container, ignore_errors=True)


def commit_files(staging_directory: Path, output_directory: Path, names: Sequence[str]) -> None:
    """Move the files `names` into `output_directory`, and roll back if any move fails.

    In an interactive session, wait for a locked file to be closed, so that a long run is not lost.
    """
    reported_file = None
    while True:
        try:
            return _move_files(staging_directory, output_directory, names)
        except FileInUse as error:
            if not console.is_interactive():
                raise
            if error.filename != reported_file:
                reported_file = error.filename
                console.warn(f"Waiting for {reported_file} to be closed. Press Ctrl-C to cancel.")


def _move_files(staging_directory: Path, output_directory: Path, names: Sequence[str]) -> None:
    with ExitStack() as rollback:
        for index, name in enumerate(names):
            source, target = staging_directory / name, output_directory / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.exists():
                backup = staging_directory.with_name(f"old-{index}")
                _back_up_file(target, backup)
            else:
                backup = None
            replace_file(source, target)
            rollback.callback(_undo_move, source, target, backup)
        rollback.pop_all()


def _back_up_file(path: Path, backup: Path) -> None:
    if not backup.exists() or not backup.samefile(path):
        backup.unlink(missing_ok=True)
        try:
            backup.hardlink_to(path)
        except OSError:  # FAT and some network drives have no hard links.
            shutil.copy2(path, backup)


def _undo_move(source: Path, target: Path, backup: Path | None) -> None:
    replace_file(target, source)
    if backup:
        replace_file(backup, target)


def _remove_abandoned_directories(parent: Path) -> None:
    """Remove the staging directories of killed commands, whose locks the system has released."""
    for directory in parent.glob(f".*{TEMPORARY_SUFFIX}/{_STAGING_DIRECTORY}"):
        with suppress(Timeout, PermissionError):  # The latter if it is another user's.
            with FileLock(directory.with_name(_LOCK_FILE), blocking=False):
                pass  # Windows cannot remove a lock file that is held.
            shutil.rmtree(directory.parent, ignore_errors=True)

"""Atomic file replacement: a reader sees the old file or the new one, never a partial write."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TEMPORARY_SUFFIX = ".partial"
RETRY_DELAYS_S = (0.05, 0.25, 1.0)
"""Windows cannot rename an open file, and virus scanners briefly open every new file."""


class FileInUse(PermissionError):
    """The target of a rename is locked by another process, or is read-only."""

    def __str__(self) -> str:
        return (
            f"{self.filename} cannot be replaced: it is open in another program, such as Excel, or "
            "is read-only. Close it, and try again."
        )


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = make_temporary_path(path)
    try:
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        replace_file(temporary_path, path)
    except OSError as error:
        if error.errno and error.filename is None:  # A failed write does not name its file.
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def make_temporary_path(path: Path) -> Path:
    """Return a unique hidden path in the directory of `path`, without creating it."""
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}{TEMPORARY_SUFFIX}")


def replace_file(source: Path, target: Path) -> None:
    """Rename `source` to `target`. Raise `FileInUse` if every retry is denied."""
    for delay_s in RETRY_DELAYS_S:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(delay_s)
    try:
        source.replace(target)
    except PermissionError as error:
        raise FileInUse(error.errno, error.strerror, str(target)) from None

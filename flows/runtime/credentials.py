"""Generated secrets, stored in files that only their owner can read."""

import os
import secrets
from pathlib import Path

from filelock import FileLock

from signals.io.atomic import write_atomically


def load_or_create_secret(path: Path, prefix: str = "") -> str:
    """Return the secret in `path`, generating it if the file is missing, empty or not private.

    Args:
        path: The file. It is created with mode 0600.
        prefix: Text that precedes the 256 random bits of a new secret. Empty by default.
    """
    with FileLock(path.with_name(f".{path.name}.lock")):  # Concurrent callers get one secret.
        if not _is_private_secret(path):
            with write_atomically(path) as temporary_path:
                temporary_path.touch(0o600)
                temporary_path.write_text(prefix + secrets.token_urlsafe(32), encoding="ascii")
        return path.read_text(encoding="ascii").strip()


def _is_private_secret(path: Path) -> bool:
    if not path.exists():
        return False
    status = path.stat()
    if os.name == "posix" and (status.st_mode & 0o077 or status.st_uid != os.geteuid()):
        return False
    return bool(path.read_bytes().strip())

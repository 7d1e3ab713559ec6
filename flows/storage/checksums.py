"""Hashes of files and values, by which a change is detected."""

import hashlib
from pathlib import Path
from typing import IO

import xxhash

from signals.io.archives import open_file


def hash_file(path: Path) -> str:
    """Return the XXH3-128 of a file, in hexadecimal."""
    with open_file(path) as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[call-overload]


def hash_values(*values: object) -> str:
    """Return a hash of `values`, whose `repr` must be the same in every process."""
    return xxhash.xxh3_128_hexdigest(repr(values).encode())


def compute_checksum(file: IO[bytes]) -> str:
    """Return "sha256:HEX" of an open file, which `sha256sum` can verify."""
    return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"  # type: ignore[call-overload]
